"""Runs each page's commands and programs, in order, in a folder that holds the files they name."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from manual import PAGES, blocks, commands
from scripted_server import ScriptedServer
from secondtry.base.locations import CHECKOUT
from served_runs import steady

SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
# These install something, need a cluster or a screen, or repeat a command. The named file runs each.
ELSEWHERE = {
    r"make$": (".ci/run", "lint notebooks"),
    r"make test$|pytest$": (".ci/run", "make test"),
    r"python -m venv |\. \.venv/|pip install |secondtry run$": ("Makefile", "$(INSTALL) -e ."),
    r"sudo apt install bubblewrap$": (".ci/run", "bubblewrap"),
    r"ray start |.* --ray ": ("tests/ray_cluster.py", '"--ray"'),
    r"make lint$": (".ci/run", "lint notebooks"),
    r"make docs$": (".ci/run", "wheel docs"),
    r"\.ci/run$": (".ci/run", "Everything that a change must pass"),
    r".*first_attempts.py .* seed=1001$": ("docs/validation.md", "arithmetic 48 seed=1000"),
    r".*grading.py DATA speed$": ("docs/validation.md", "grading.py DATA --disagreements"),
}
# The benchmarks run at their smallest.
SHORTENED = {
    r"--inspect PATH": "--problems 20",
    r"retry_loop.py slots.*": r"\g<0> --problems 20 --delay 0.01",
    r"local_engine.py.*": f"local_engine.py --model {SMALL_MODEL} --problems 1 --ctranslate2-batch 0",
    r"original_weights.py": rf"\g<0> {SMALL_MODEL} --problems 1",
    r"verdict.py": r"\g<0> --rows 200 --runs 1",
    r"large_run.py": r"\g<0> --problems 2",
    r"redrawing.py": r"\g<0> --items --notebooks your_logs",
    r"memory.py.*": "memory.py --episodes 80 --gigabytes 0.001",
    # Too few runs to pass.
    r"known_truth.py.*": "known_truth.py --runs 8 --loop-runs 1 --case silent | grep 'a silent'",
    r"decisions.py.*": "decisions.py --runs 2 --only best",
    r"episode_browser.py FOLDER": r"\g<0> --episodes 200",
    r"grading.py DATA --": "grading.py DATA gsm8k --",
    r"grading_programs.py DATA": r"\g<0> --most 2",
}
# Slurm's part: the array's tasks, one after the other.
SBATCH = (
    'sbatch() { for i in 1 2; do SLURM_ARRAY_TASK_ID=$i SLURM_ARRAY_TASK_MAX=2 bash "$@" || return; done; }'
)
# What the programs take from the text around them.
PRELUDE = """
source_text, model = "A text.", "hf:my/model"
"""
NAMES_A_MODEL = r"hf:|vllm:|@http|--profile paper"


def answer(body):
    body = {"seed": None} | body  # a user's own loop may send none
    return "no" if "reference" in body["messages"][-1]["content"].lower() else steady(body)


def fill(folder):
    questions = "question,answer\n" + "".join(f"Double {i}.,{2 * i}\n" for i in range(8))
    row = json.dumps({"question": "Sum?", "answer": "7", "response": "The answer is seven-ish."})
    files = {
        "questions.csv": questions,
        "corrected.csv": questions.replace(",2\n", ",3\n"),
        "attempts.csv": dict(blocks(CHECKOUT / "docs/your-logs.md"))["csv"],
        "draws.csv": "problem,draws,correct\nq1,10,3\n",
        "responses.jsonl": row,
        "copies/test.jsonl": row,
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    for name in ("benchmarks", "examples", "data/examples"):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).symlink_to(CHECKOUT / name)
    (folder / "logs").mkdir()
    for name in ("retry.eval", "react.eval"):
        shutil.copy(CHECKOUT / "tests/logs/inspect" / name, folder / "logs")
    shutil.copytree(CHECKOUT / "tests/study/format_1", folder / "study")
    shutil.copytree(CHECKOUT / "data/runs/laptop", folder / "out/runs/laptop")


def steps(page):
    """The page's shell commands, then its Python as one program."""
    for language, block in blocks(page):
        for command in commands(block) if language == "sh" else ():
            if not any(re.match(pattern, command) for pattern in ELSEWHERE):
                yield command
    if programs := [block for language, block in blocks(page) if language == "python"]:
        yield f"python - <<'END'\n{PRELUDE}{''.join(programs)}\nEND"


@pytest.mark.parametrize(("file", "text"), ELSEWHERE.values())
def test_what_is_not_run_here_is_run_elsewhere(file, text):
    assert text in (CHECKOUT / file).read_text(encoding="utf-8")


@pytest.mark.integration
@pytest.mark.skipif(os.name != "posix", reason="the commands are written for bash")
@pytest.mark.parametrize("page", [page for page in PAGES if any(steps(page))], ids=lambda page: page.name)
def test_a_pages_commands_and_programs_run(page, tmp_path, shared):
    fill(tmp_path)
    plain = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    with ScriptedServer(answer, context_length=100_000, record=False) as server:
        stand_ins = {"PYTHONPATH": str(Path(__file__).parent / "stand_ins"), "STAND_IN_SERVER": server.spec}
        for command in steps(page):
            scripted = re.search(NAMES_A_MODEL, command)
            for pattern, short in SHORTENED.items():
                command = re.sub(pattern, short, command)
            if " DATA" in command:
                command = command.replace(" DATA", f" {shared('data')}")
            command = re.sub(r" /(data|shared)/out\b", r" \1/out", command)
            done = subprocess.run(
                ["bash", "-ec", f"{SBATCH}\n{command}"],
                cwd=tmp_path,
                env=plain | stand_ins | {"HF_HUB_OFFLINE": "1"} if scripted else plain,
                capture_output=True,
                text=True,
            )
            assert done.returncode == 0, f"{command}\n{done.stderr[-2000:]}"
            assert scripted or "benchmarks/" in command or "Generating" not in done.stderr, command
