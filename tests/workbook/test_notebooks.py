import json
import re
import shutil
import subprocess
import sys

import pytest

from scripted import Doubling
from secondtry import SecondtryError
from secondtry.base.locations import CHECKOUT
from secondtry.base.markup import paragraph
from secondtry.cli import main
from secondtry.workbook.execution import places_of
from secondtry.workbook.experiments import experiments_of
from secondtry.workbook.notebooks import Notebook, find_notebooks
from secondtry.workbook.profiles import read_profile


@pytest.mark.parametrize("name", ["01_retry_baseline", "retry_baseline", "01"])
def test_a_notebook_is_named_with_or_without_its_number(name):
    assert [notebook.name for notebook in find_notebooks([name])] == ["01_retry_baseline"]


@pytest.mark.parametrize("notebook", find_notebooks(), ids=lambda notebook: notebook.name)
def test_a_committed_notebook_is_whole_small_and_clean(notebook):
    text = notebook.path.read_text(encoding="utf-8")
    code = [cell for cell in json.loads(text)["cells"] if cell["cell_type"] == "code"]
    assert all(cell["execution_count"] for cell in code)
    assert not [out for cell in code for out in cell["outputs"] if out.get("name") == "stderr"]
    assert len(text.encode()) < 1_100_000
    assert not re.search(r'injected-parameters|"papermill"|/tmp/|/home/|/root/', text)
    assert str(CHECKOUT) not in text and "There is no such episode" not in text
    assert {"profile", "out"} <= set(notebook.parameters)
    assert all(parameter.default is not ... for parameter in notebook.parameters.values())
    ids = [item.id for _, item in notebook.items()]
    assert len(ids) == len(set(ids)) > 0


@pytest.mark.parametrize(
    ("arguments", "cure"),
    [
        (["run", "retry_baseline", "-p", "atempts", "3"], "did you mean attempts?"),
        (["run", "retry_baselin"], "did you mean retry_baseline?"),
        (["figure", "A:tabel1"], "did you mean A:table1?"),
        (["plan", "retry_baseline", "--profile", "lapto"], "did you mean laptop?"),
        (["plan", "retry_baseline", "-p", "attempts", "many"], "give a whole number."),
        (["run", "retry_baseline", "--out", str(CHECKOUT), "-p", "attempts", "2"], "name another --out."),
    ],
)
def test_an_error_is_one_line_with_its_cure(arguments, cure, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(arguments) == 1
    said = [line for line in capsys.readouterr().err.splitlines() if not line.startswith("Running")]
    assert len(said) == 1
    assert said[0].endswith(cure)


def test_the_defaults_generate_nothing(capsys):
    assert main(["plan"]) == 0
    said = capsys.readouterr().out
    assert "Nothing to generate in the cells that were counted." in said and "13_your_loop, cell" in said
    assert not re.search(r"^  (0\d|10|11)_\w+, cell", said, re.MULTILINE)


@pytest.mark.parametrize(
    ("notebook", "sizes"),
    [
        ("01", "n_problems 100 attempts 2"),
        ("02", "n_problems 5 samples 1"),
        ("04", "n_problems 10"),
        ("08", "n_problems 20"),
        ("01", "attempts 1"),
        ("10", "n_problems 100 n_crossed 3 resample_attempts 4 attempts 1"),
    ],
)
def test_a_lower_size_needs_no_model(notebook, sizes, capsys):
    options = [word for pair in re.findall(r"(\w+) (\d+)", sizes) for word in ("-p", *pair)]
    assert main(["plan", notebook, *options]) == 0
    assert "Nothing to generate." in capsys.readouterr().out


def test_every_link_in_a_notebook_leads_to_a_file():
    for notebook in find_notebooks():
        text = notebook.path.read_text(encoding="utf-8")
        prose = " ".join(
            "".join(cell["source"]) for cell in notebook.cells if cell["cell_type"] == "markdown"
        )
        links = re.findall(r"\]\((?!https?:)([^)#]+)", prose) + re.findall(r'href=\\"(\.\./[^\\]+)', text)
        assert [link for link in links if not (notebook.path.parent / link).exists()] == []


def test_the_plan_counts_only_what_is_missing(capsys, tmp_path):
    def missing(n_problems):
        main(["plan", "retry_baseline", "--out", str(tmp_path), "-p", "n_problems", str(n_problems)])
        total = next(line for line in capsys.readouterr().out.splitlines() if line.startswith("total"))
        episodes, missing = (int(word.replace(",", "")) for word in total.split()[1:3])
        return episodes, missing

    assert missing(5)[1] == 0
    episodes, to_make = missing(5000)
    assert 0 < to_make < episodes


def test_only_a_shipped_notebook_with_its_defaults_replaces_what_is_committed(monkeypatch, tmp_path):
    (original,) = find_notebooks(["01"])
    text = original.path.read_text(encoding="utf-8")
    monkeypatch.setattr("secondtry.workbook.notebooks.NOTEBOOKS", tmp_path)
    monkeypatch.chdir(CHECKOUT / "notebooks")

    def results(text, name=original.path.name, **overrides):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return places_of(Notebook(tmp_path / name), overrides).results.resolve()

    edited = text.replace("n_problems: int = None", "n_problems = 20")
    edited_later = text.replace('"book = Workbook(', '"seed = 1\\n", "book = Workbook(')
    assert results(text) == results(text, profile="laptop") == results(edited, out="..") == CHECKOUT
    assert results(text, attempts=2) == results(edited) == results(edited_later) == CHECKOUT / "out"
    assert results(text, "01_retry_baseline-Copy1.ipynb") == CHECKOUT / "out"
    assert [notebook.name for notebook in find_notebooks()] == [original.name]
    monkeypatch.chdir(tmp_path)
    assert results(text) == tmp_path.resolve() / "out"


def test_a_copy_never_replaces_a_file(monkeypatch, tmp_path, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["copy", "your_model"]) == 0
    assert Notebook(tmp_path / "my_your_model.ipynb").book == "11_your_model"
    assert main(["copy", "11"]) == 1
    assert "exists already" in capsys.readouterr().err


def test_git_ignores_what_a_user_adds_beside_the_notebooks():
    if not shutil.which("git") or not (CHECKOUT / ".git").exists():
        pytest.skip("needs a git checkout")
    own = [
        "my_your_model.ipynb",
        "11_your_model_acme.ipynb",
        "16_new.ipynb",
        "questions.csv",
        "results/a.csv",
    ]
    paths = ["mine.ipynb", "docs/11_your_model.ipynb", *(f"notebooks/{name}" for name in own)]
    shipped = [f"notebooks/{notebook.path.name}" for notebook in find_notebooks()]
    asked = ["git", "check-ignore", "--no-index", *paths, *shipped]
    assert subprocess.run(asked, cwd=CHECKOUT, capture_output=True, text=True).stdout.split() == paths


def test_a_task_of_ones_own_is_named_by_its_module_and_class(tmp_path, monkeypatch):
    code = "from scripted import Doubling\nclass Mine(Doubling):\n    name = 'mine'\nclass Other: pass\n"
    (tmp_path / "my_own_tasks.py").write_text(code, encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", [path for path in sys.path if path])
    profile = read_profile("laptop", "01_retry_baseline")
    assert profile.task("gsm8k:copies").name == "gsm8k"
    for spec, cure in [
        ("my_own_tasks:Mien", "did you mean Mine"),
        ("my_own_tasks:Other", "choose from Doubling, Mine"),
        ("absent:Mine", "put absent.py in"),
        ("gsm8l:copies", "did you mean gsm8k"),
    ]:
        with pytest.raises(SecondtryError, match=cure):
            profile.task(spec)
    for name, parameter in (("01", "tasks"), ("11", "problems")):
        found = experiments_of(find_notebooks([name])[0], {parameter: "my_own_tasks:Mine"})
        assert {experiment.task.label for experiment in found.experiments} == {"mine"}


def test_a_profiles_settings_yield_to_the_tasks_then_the_models(tmp_path):
    shared = (
        "[student]\nmax_tokens = 1\ntop_p = 0.5\ntemperature = 0\n[tasks.doubling.student]\ntop_p = 0.6\n"
    )
    (tmp_path / "profile.toml").write_text(shared, encoding="utf-8-sig")
    (tmp_path / "mine.toml").write_text('[models."hf:a/b".student]\nmax_tokens = 3\n[teacher]\nthinks = true')
    profile = read_profile(str(tmp_path), "mine")
    sampling = profile.student("hf:a/b", Doubling()).sampling
    assert (sampling.temperature, sampling.top_p, sampling.max_tokens) == (0, 0.6, 3)
    with pytest.raises(SecondtryError, match="did you mean think"):
        profile.teacher("hf:a/b", Doubling())


def test_names_in_prose_stay_text():
    assert "<script>" not in paragraph("**<script>**")
    assert "<strong>&lt;script&gt;</strong>" in paragraph("**<script>**")
