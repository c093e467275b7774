# Each target sets up what it needs, in .venv. In an environment of your own, such as conda's, give VENV=$CONDA_PREFIX.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check
SMOKE := $(BIN)/secondtry run --profile smoke --out out/smoke
TORCH := 2.13.0
WORKBOOK_TESTS := tests/workbook tests/compare

.PHONY: notebooks test integration test-engine integration-lib integration-workbook integration-docs lint docs smoke wheel lab

notebooks: $(VENV)/.base
	$(BIN)/secondtry run

test: $(VENV)/.test
	$(BIN)/pytest -n auto

# In parts, which can run side by side.
integration: test-engine integration-lib integration-workbook integration-docs

# These are quick, but `make test` skips them where there is no torch.
test-engine: $(VENV)/.test $(VENV)/.local
	$(BIN)/pytest tests/models/local

integration-lib: $(VENV)/.test $(VENV)/.local $(VENV)/.browser $(VENV)/.ray $(VENV)/.litellm $(VENV)/.loops
	$(BIN)/pytest -m integration --durations=20 $(addprefix --ignore ,$(WORKBOOK_TESTS) tests/docs)

integration-workbook: $(VENV)/.test $(VENV)/.browser $(VENV)/.loops
	$(BIN)/pytest -m integration --durations=20 $(WORKBOOK_TESTS)

integration-docs: $(VENV)/.test $(VENV)/.local $(VENV)/.litellm $(VENV)/.loops
	$(BIN)/pytest -m integration --durations=5 tests/docs

lint: $(VENV)/.lint
	$(BIN)/ruff check lib tests notebooks benchmarks examples
	$(BIN)/ruff format --check lib tests notebooks benchmarks examples
	$(BIN)/mypy

# Any warning fails it, such as a dead link or anchor. It starts afresh, since a cached page is not checked again.
docs: $(VENV)/.docs
	rm -rf build/site
	$(BIN)/sphinx-build --quiet --fail-on-warning --jobs auto --conf-dir docs . build/site
	@echo "Open build/site/index.html"

# One notebook generates in its kernel. The rest generate together, which loads the model once, and then draw.
smoke: $(VENV)/.local
	rm -rf out/smoke
	$(SMOKE) retry_baseline
	$(SMOKE) --shard 1/1
	$(SMOKE)

wheel:
	PYTHON=$(PYTHON) .ci/check-wheel

lab: $(VENV)/.lab
	$(BIN)/jupyter lab --ip=127.0.0.1 --LabApp.default_url=/lab/tree/notebooks/00_tour.ipynb

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "secondtry needs Python 3.11 or newer: name one, as in make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: pyproject.toml | $(BIN)/python
	$(INSTALL) -e .
	@touch $@

$(addprefix $(VENV)/.,test lint docs lab browser ray litellm loops): $(VENV)/.%: $(VENV)/.base
	$(INSTALL) -e '.[$*]'
	@touch $@

# On Linux, pip's usual torch brings gigabytes of CUDA. Without a GPU, take the CPU build: from pip's own
# sources if they have it, or else through uv, which knows where PyTorch publishes it.
$(VENV)/.local: $(VENV)/.base
	@if [ "$$(uname)" = Linux ] && ! nvidia-smi -L >/dev/null 2>&1 && ! $(BIN)/python -c 'import torch' 2>/dev/null; then \
		echo "No GPU: installing the CPU build of torch"; \
		$(BIN)/python -m pip install --quiet --no-compile 'torch==$(TORCH)+cpu' 2>/dev/null || \
		{ $(INSTALL) uv && $(BIN)/uv pip install --quiet --python $(BIN)/python --torch-backend cpu torch; }; \
	fi
	$(INSTALL) -e '.[local]'
	@touch $@
