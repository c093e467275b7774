"""The `paper` profile of notebooks 01 to 04, against the paper's own description of its runs."""

import json
from functools import cache

import polars as pl
import pytest

import secondtry as st
from sandboxed import needs_sandbox
from scripted_server import ScriptedServer
from secondtry.workbook.experiments import experiments_of
from secondtry.workbook.notebooks import find_notebooks

NOTEBOOKS = ("01", "02", "03", "04")
SIZES = {"omni_math": 512, "codeforces": 512, "linguini": 300, "arc_agi_1": 400}
REFERENCES = {
    "omni_math": ["none", "answer", "solution"],
    "codeforces": ["none", "solution"],
    "linguini": ["none", "answer"],
    "arc_agi_1": ["none", "answer"],
}


def experiments(notebook, **overrides):
    """Without the auditor's planted cases, which are our addition."""
    found = experiments_of(find_notebooks([notebook])[0], {"profile": "paper", **overrides})[1]
    return [each for each in found if not each.conditions[0].name.startswith("planted_")]


as_shipped = cache(experiments)


def test_the_matrices_are_the_papers_291_356_episodes(tmp_path):
    matrices = [experiment for experiment in as_shipped("02") if experiment.attempts == 10]
    planned = st.plan(matrices, tmp_path)
    counts = planned.group_by("task").agg(pl.sum("missing"))
    assert dict(counts.rows()) == {task: 13 * 13 * size for task, size in SIZES.items()}
    assert planned["missing"].sum() == 291_356
    # One first attempt for the 13 teachers, then nine messages and nine attempts with each.
    assert planned["max_calls"].sum() == 13 * sum(SIZES.values()) * (1 + 13 * 18)


@pytest.mark.parametrize("notebook", NOTEBOOKS)
def test_every_role_samples_as_in_the_paper(notebook):
    for experiment in as_shipped(notebook):
        limit = 16_000 if experiment.task.name == "arc_agi_1" else 8192
        assert {student.sampling for student in experiment.students} == {st.Sampling(0.7, 0.95, limit)}
        assert all("context_length=32768" in student.model.spec for student in experiment.students)
        for condition in experiment.conditions:
            if isinstance(teacher := condition.source, st.Teacher):
                assert (teacher.sampling, teacher.think) == (st.Sampling(1.0, 0.95, limit), True)
                assert teacher.history == condition.delivery.history
                assert condition.delivery.cleared == (experiment.task.name == "arc_agi_1")


def test_on_code_and_grids_teachers_and_self_refinement_get_the_report():
    for experiment in as_shipped("01"):
        reports = {condition.source.report for condition in experiment.conditions if condition.source}
        granted = {"codeforces": {"structured", "compact"}, "arc_agi_1": {"structured"}}
        assert reports == granted.get(experiment.task.name, {"none"})


def test_one_cell_can_be_asked_for_by_parameters_and_is_a_cell_of_the_whole():
    student, teacher = "vllm:google/gemma-4-E2B-it", "vllm:google/gemma-4-E4B-it"
    cell = experiments("02", tasks=["omni_math"], students=[student], teachers=[teacher])[0]
    whole = as_shipped("02")[0]
    assert (cell.task, cell.n_problems, cell.attempts) == (whole.task, 512, 10)
    assert [s.model.spec for s in cell.students] == [whole.students[0].model.spec]
    assert [c.source.model.spec for c in cell.conditions] == [whole.conditions[1].source.model.spec]
    assert cell.students[0].model.device == cell.conditions[0].source.model.device == "gpus 0"


def made_up_copies(folder):
    """Two problems of our own in each benchmark's schema. The answer is always 7."""
    grids = [{"input": [[1]], "output": [[7]]}]
    tests = [{"input": "", "output": "7"}]
    rows = {
        "omni_math": lambda i: {"problem": f"Sum {i}?", "answer": "7", "solution": "3 + 4", "difficulty": i},
        "codeforces": lambda i: {
            "id": i,
            "statement": "Print",
            "tests": tests,
            "accepted_solution": "print(7)",
        },
        "linguini": lambda i: {"input": f"Numeral {i}?", "target": "7"},
        "arc_agi_1": lambda i: {"id": i, "train": grids, "test": grids},
    }
    for name, row in rows.items():
        lines = [json.dumps(row(i)) for i in (1, 2)]
        (folder / f"{name}.jsonl").write_text("\n".join(lines), encoding="utf-8")
    return [f"{name}:{folder / name}.jsonl" for name in rows]


def play_every_role(body):
    asked = next(message["content"] for message in body["messages"] if message["role"] == "user")
    if asked.startswith("A tutor may"):
        return "No"
    if asked.startswith("You are a tutor"):
        return "A private thought. <feedback>Look again.</feedback>"
    assert "private" not in str(body["messages"])
    # It counts down from 9, and so is right at attempt 3 only if it is shown its last attempt.
    earlier = [message["content"] for message in body["messages"] if message["role"] == "assistant"]
    number = 9 if not earlier else 8 if "9" in earlier[-1] else 7
    if "Test input" in asked:  # it sees no attempt, only that there was one
        number = 7 if "Feedback on" in asked else 9
    if "Python" in asked:
        return f"```python\nprint({number})\n```"
    return f"```json\n[[{number}]]\n```" if "Test input" in asked else rf"The answer is \boxed{{{number}}}"


@pytest.mark.integration
@needs_sandbox
def test_the_grid_of_four_models_runs_against_a_server(tmp_path):
    tasks = made_up_copies(tmp_path)
    with ScriptedServer(play_every_role, record=False) as server:
        runs = {}
        for notebook in NOTEBOOKS:
            models = [f"{server.spec}#{student.label}" for student in as_shipped(notebook)[0].students[:4]]
            given = {"tasks": tasks, "students": models, "teachers": models, "n_problems": 2, "attempts": 3}
            if notebook == "04":
                given |= {"code_tasks": [tasks[1]], "auditor": server.spec}
            runs[notebook] = st.generate(experiments(notebook, **given), tmp_path / "run")

    def arms(notebook, *columns, **only):
        episodes = runs[notebook].episodes.filter(**only)
        return {row[:-1]: row[-1] for row in episodes.group_by("task", *columns).len().rows()}

    for run in runs.values():
        assert set(run.episodes["status"]) == {"ok"}
        afresh = run.episodes["delivery"] == "fresh"
        assert run.episodes["solved"].to_list() == (~afresh).to_list()
    baselines = {"resample": 4 * 2, "self_refinement": 4 * 2, "self_feedback": 4 * 2, "teacher": 16 * 2}
    assert arms("01", "condition", status="ok") == {(t, c): n for t in SIZES for c, n in baselines.items()}
    assert arms("02", condition="teacher") == {(task,): 16 * 2 for task in SIZES}
    granted = [(task, reference) for task in SIZES for reference in REFERENCES[task]]
    assert arms("03", "reference", "history", status="ok") == {
        (*g, h): 16 * 2 for g in granted for h in ("0" if g[0] == "arc_agi_1" else "12345")
    }
    assert arms("04", "reference", condition="teacher_audited") == dict.fromkeys(granted, 16 * 2)
    assert arms("04", "report", condition="teacher", task="codeforces", reference="none") == {
        ("codeforces", level): 16 * 2 for level in ("none", "traceback", "compact", "structured")
    }
    audited = runs["04"].attempts.filter(pl.col("attempt") > 1, condition="teacher_audited")
    assert set(audited["leak_by_judge"]) == {False}
