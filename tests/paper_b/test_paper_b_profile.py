"""The `paper` profile of notebooks 05 to 08, against the paper's own description of its runs."""

import json
import random
import re
from collections import Counter
from dataclasses import replace
from functools import cache

import polars as pl
import pytest

import secondtry as st
from sandboxed import needs_sandbox
from scripted import Scripted
from scripted_server import ScriptedServer, prefix_of
from secondtry import published, stats
from secondtry.cli import main
from secondtry.models import Reply
from secondtry.runs.arms import Arm
from secondtry.workbook.experiments import experiments_of
from secondtry.workbook.notebooks import find_notebooks
from secondtry.workbook.profiles import Profile

NOTEBOOKS = ("05", "06", "07", "08")
SIZES = {"math_hard": 500, "mmlu_pro": 493, "gpqa": 126, "livecodebench": 167, "zebralogic": 563}
SMALL = ("gemma-3-4b-it", "Qwen2.5-7B-Instruct", "Llama-3.1-8B-Instruct")
BUDGETS = dict.fromkeys(SMALL, 10) | {"gemma-3-27b-it": 5, "Llama-3.1-70B-Instruct": 5}
DELIVERIES = ("multi_turn", "memory", "in_place")


def experiments(notebook, **overrides):
    """Without the auditor's planted cases, which are our addition."""
    found = experiments_of(find_notebooks([notebook])[0], {"profile": "paper", **overrides})[1]
    return [each for each in found if not each.conditions[0].name.startswith("planted_")]


as_shipped = cache(experiments)


def test_the_plan_counts_the_papers_episodes_with_no_model_or_download(tmp_path):
    planned = st.plan([experiment for notebook in NOTEBOOKS for experiment in as_shipped(notebook)], tmp_path)
    # Students times conditions. An arm that two notebooks share is made once.
    arms = dict.fromkeys(SIZES, 5 * 4)
    arms["zebralogic"] += 5 * 2 * 3 + 3 * 2 + 3 * 2 + 1  # top-2 and oracle, branches, incomplete, the audit
    arms["math_hard"] += 1
    assert dict(planned.group_by("task").agg(pl.sum("missing")).rows()) == {
        task: count * SIZES[task] for task, count in arms.items()
    }


def test_the_plan_says_all_that_a_machine_with_one_gpu_lacks(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.get_token", lambda: None)
    monkeypatch.setattr("secondtry.models.vllm._find_vllm", lambda: None)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    (downloaded := tmp_path / "models--google--gemma-3-4b-it/snapshots/abc").mkdir(parents=True)
    (downloaded / "model.safetensors").touch()
    assert main(["plan", "05", "--profile", "paper", "-p", "tasks", "gpqa", "--out", str(tmp_path)]) == 0
    said = capsys.readouterr().out
    assert "more than one GPU:\n  Llama-3.1-70B-Instruct: 4\n\n" in said
    gated = {"meta-llama/Llama-3.1-8B-Instruct", "meta-llama/Llama-3.1-70B-Instruct", "google/gemma-3-27b-it"}
    assert set(re.findall(r"(\S+) is gated.*set HF_TOKEN", said)) == gated
    assert "OPENAI_API_KEY is not set" in said and said.count("but 1 can be seen") == 1
    assert "no vllm command" in said or "does not run on this system" in said


def test_every_published_curve_has_its_arm_at_its_budget():
    run = {
        (e.task.name, e.students[0].label.lower(), c.name, getattr(c.source, "variant", ""), e.attempts)
        for notebook in NOTEBOOKS
        for e in as_shipped(notebook)
        for c in e.conditions
    }
    arms = published.curves().group_by("task", pl.col("student").str.to_lowercase(), "condition", "report")
    assert {(*arm[:3], arm[3] or "", arm[4]) for arm in arms.agg(pl.max("attempt")).rows()} <= run


@pytest.mark.parametrize("notebook", NOTEBOOKS)
def test_every_role_is_set_as_in_the_paper(notebook):
    for experiment in as_shipped(notebook):
        (student,), task = experiment.students, experiment.task
        is_llama, is_puzzle = "Llama" in student.label, task.name == "zebralogic"
        assert student.sampling == st.Sampling(0, 1, 2048, repetition_penalty=1.15 if is_llama else 1.0)
        assert (experiment.attempts, student.regenerations) == (BUDGETS[student.label], 30 * is_puzzle)
        assert task.needs_judge == (task.name in ("math_hard", "mmlu_pro", "gpqa"))
        assert not task.needs_judge or experiment.judge.model.name == "gpt-oss-20b"
        assert not is_puzzle or task.fuzzy_threshold == 50
        for condition in experiment.conditions:
            if is_puzzle and condition.source:
                assert bool(condition.source.reminder) == is_llama
            elif condition.source:
                assert (type(condition.source), condition.source.model_name) == (
                    st.FeedbackAgent,
                    "gpt-5.4-mini",
                )
            if editor := getattr(condition.delivery, "editor", None):
                kind = st.StepEditor if is_puzzle else st.ModelEditor
                assert (type(editor), editor.model_name) == (kind, "gpt-5.4-mini")


def test_without_a_named_editor_the_edits_that_are_scored_are_a_models():
    asked = experiments("08", arithmetic_students=["vllm:google/gemma-3-4b-it"])
    (scored,) = (each for experiment in asked for each in experiment.conditions if each.name == "by_model")
    assert isinstance(scored.delivery.editor, st.ModelEditor)


def test_a_smaller_budget_holds_for_large_students_too():
    assert {experiment.attempts for experiment in experiments("06", attempts=3)} == {3}


PUZZLE = """There are 3 houses.
 - Names: `Eric`, `Alice`, `Bob`
 - Heights: `tall`, `short`, `average`

## Clues:
1. Eric is in the first house.
2. Alice is in the second house.
3. The person who is tall is Eric.
4. The person who is short is Alice.
"""
NAMES, HEIGHTS = ["Eric", "Alice", "Bob"], ["tall", "short", "average"]


def made_up_copies(folder):
    """Two problems of our own in each benchmark's schema. Apart from the puzzle's, the answer is 7."""
    grid = [[str(house), *values] for house, values in enumerate(zip(NAMES, HEIGHTS, strict=True), 1)]
    rows = {
        "math_hard": lambda i: {"problem": f"Sum {i}?", "solution": r"\boxed{7}"},
        "mmlu_pro": lambda i: {"question": f"Count {i}?", "answer": "7"},
        "gpqa": lambda i: {"question": f"Charge {i}?", "answer": "7"},
        "livecodebench": lambda i: {
            "question_id": i,
            "question_content": f"Print it, {i}.",
            "public_test_cases": json.dumps([{"input": "", "output": "7", "testtype": "stdin"}]),
        },
        "zebralogic": lambda i: {
            "id": i,
            "puzzle": PUZZLE,
            "solution": {"header": ["House", "Name", "Height"], "rows": grid},
        },
    }
    for name, row in rows.items():
        lines = [json.dumps(row(i)) for i in (1, 2)]
        (folder / f"{name}.jsonl").write_text("\n".join(lines), encoding="utf-8")
    return {name: folder / f"{name}.jsonl" for name in rows}


def audited(folder, task, student, helper, attempts):
    """Notebook 08's in-place condition as shipped, on a made-up problem. `helper` has every other role."""
    experiment = next(e for e in as_shipped("08") if e.task.name == task and e.conditions[0].observers)
    condition, settings = experiment.conditions[0], {"paper_filter": False} if task == "zebralogic" else {}
    condition = replace(
        condition,
        source=condition.source if settings else replace(condition.source, model=helper),
        delivery=st.InPlace(replace(condition.delivery.editor, model=helper)),
        observers=[replace(condition.observers[0], model=helper)],
    )
    task = replace(experiment.task, path=made_up_copies(folder)[task], **settings)
    students, judge = (
        [replace(experiment.students[0], model=student)],
        replace(experiment.judge, model=helper),
    )
    return st.generate(st.Experiment(task, students, [condition], 1, attempts, judge=judge), folder / "run")


@pytest.mark.parametrize("failure", ["NONE", "I cannot.", "[9] No such step."])
def test_after_a_failed_edit_the_student_goes_on_greedily_from_its_corrected_steps(tmp_path, failure):
    grid = json.dumps({f"House {i}": {"Name": "Bob", "Height": "tall"} for i in (1, 2, 3)})
    student = Scripted(lambda r: f"\nMore.\n{grid}" if r.prefix else f"Bob is first.\nHe is tall.\n{grid}")
    edits = iter(["[1] Eric is first.", "appropriate", failure])
    run = audited(tmp_path, "zebralogic", student, Scripted(lambda _: next(edits), "helper"), attempts=3)
    first, second, third = student.requests
    assert second.prefix == "Eric is first.\nHe is tall.\nFurther reasoning:"
    assert third.prefix == f"{second.prefix}\nMore.\nFurther reasoning:"
    assert (third.messages, third.sampling.temperature) == (first.messages, 0)
    assert run.attempts.select("edit_failed", "edit_category", "edit_subtype").rows()[1:] == [
        (False, "appropriate", None),
        (True, "incomplete", "misapplied"),
    ]


def test_a_failed_edit_of_a_sum_drops_only_the_answer(tmp_path):
    student = Scripted(lambda _: "Start with 1.\nSo it is \\boxed{8}.")
    audited(tmp_path, "math_hard", student, Scripted(lambda _: "no", "helper"), attempts=2)
    assert student.requests[1].prefix == "Start with 1.\nFurther reasoning:"


@pytest.mark.parametrize(
    ("reply", "ruling", "status", "asked"),
    [
        (Reply(r"\boxed{7}"), "no", "correct", 0),
        (Reply(r"\boxed{8}"), "no", "wrong", 1),
        (Reply(r"\boxed{8}"), "yes", "correct", 1),
        (Reply("It is a week's days, and", "length"), "no", "truncated", 1),
        (Reply("It is a week's days, and", "length"), "yes", "correct", 1),
    ],
)
def test_the_judge_gets_every_failed_match(tmp_path, reply, ruling, status, asked):
    judge = Scripted(lambda _: ruling, "judge")
    run = audited(tmp_path, "math_hard", Scripted(lambda _: reply), judge, attempts=1)
    assert (run.attempts["status"].item(), len(judge.requests)) == (status, asked)
    assert all(reply.text in request.messages[0].content for request in judge.requests)


def test_with_open_weights_in_every_role_no_key_is_needed():
    model = "vllm:openai/gpt-oss-120b"
    asked = experiments("08", editor=model, editors=[model], auditor=model)
    asked += experiments("05", teacher=model, editor=model)
    specs = {m.spec for e in asked for c in e.conditions for _, m in Arm(e, e.students[0], c).placed}
    assert all(spec.startswith("vllm:") and "context_length" in spec for spec in specs)


def play_every_role(body):
    """The student is wrong at first, then right by chance. The agent gives the answer away."""
    asked, prefix = body["messages"][0]["content"], prefix_of(body)
    rng = random.Random(json.dumps([body["seed"], body["messages"]]))
    if asked.startswith("An editor was given"):
        return rng.choice(["appropriate", "under_prune"])
    if asked.startswith("A student"):
        return "Look at the start again: the answer is 7."
    if asked.startswith("Here are the numbered steps"):
        return f"[1] The first clue is about House 1, take {rng.random()}."
    if asked.startswith("Here is a student's response"):
        span, fix = ("start = 1", "start = 2") if "program" in asked else ("Start with 1.", "Start with 2.")
        return f"<span>{span}</span><replacement>{fix}</replacement><prune>ALL</prune>"
    if not re.search(r"(Sum|Count|Charge|Print it,) \d|3 houses", asked) or "reference" in asked.lower():
        return "no"
    is_retry = prefix or len(body["messages"]) > 1 or "Your last response" in asked or body["temperature"]
    is_right = is_retry and rng.random() < 0.4
    if "3 houses" in asked:
        names, heights = (
            (NAMES, HEIGHTS) if is_right else (["Eric", "Bob", "Alice"], HEIGHTS[1:] + HEIGHTS[:1])
        )
        grid = {f"House {i + 1}": {"Name": names[i], "Height": heights[i]} for i in range(3)}
        return f"\nI read the clues.\n{json.dumps(grid)}"
    number = 7 if is_right else 8
    if "Python" in asked:
        assert "answer is 7" not in prefix
        return ("" if prefix else "```python\nstart = 1") + f"\nprint({number})\n```"
    assert "answer is 7" not in str(body["messages"])
    answer = rf"\boxed{{{number}}}" if "boxed" in asked else f"<answer>{number}</answer>"
    return ("" if prefix else "Start with 1.") + f"\nSo it is {answer}"


def serve_the_profile(monkeypatch, server, folder):
    """Every model is the server under its own name, and every task a made-up copy. The settings stay."""
    copies, model, task = made_up_copies(folder), Profile.model, Profile.task
    monkeypatch.setattr(
        Profile, "model", lambda self, spec: st.open_model(f"{server.spec}#{model(self, spec).name}")
    )
    unfiltered = {"zebralogic": {"paper_filter": False}}
    specs = {name: f"{name}:{copy}" for name, copy in copies.items()}
    monkeypatch.setattr(
        Profile, "task", lambda self, name: task(self, specs.get(name, name), **unfiltered.get(name, {}))
    )


@pytest.mark.integration
@needs_sandbox
def test_the_whole_grid_runs_against_a_server(monkeypatch, tmp_path):
    with ScriptedServer(play_every_role, record=False) as server:
        serve_the_profile(monkeypatch, server, tmp_path)
        runs, calls = {}, {}
        for notebook in NOTEBOOKS:
            before = server.calls
            runs[notebook] = st.generate(experiments(notebook, n_problems=2, attempts=3), tmp_path / "run")
            calls[notebook] = server.calls - before

    def arms(notebook, *columns):
        return Counter(runs[notebook].episodes.select(columns).rows())

    for run in runs.values():
        assert set(run.episodes["status"]) == {"ok"}
    assert arms("05", "task", "condition") == {
        (t, c): 5 * 2 for t in SIZES for c in ("resample", *DELIVERIES)
    }
    assert arms("06", "report", "condition") == {
        (variant, c): 5 * 2 for variant in ("top2", "top4", "oracle") for c in DELIVERIES
    } | {(None, "resample"): 5 * 2}
    assert arms("07", "condition") == {
        ("revision_prompt",): 3 * 2,
        ("last_exchange",): 3 * 2,
        ("multi_turn",): 3 * 2,
    }

    edits = runs["05"].attempts.filter(pl.col("attempt") > 1, condition="in_place")
    assert set(edits.filter(~pl.col("edit_failed") & pl.col("correct"))["task"]) == set(SIZES)
    assert edits["editor_input_tokens"].min() > 0
    told = runs["06"].attempts.drop_nulls("report")
    assert stats.dynamics(told, "report")["estimate"].count() == 8  # oracle has no CTRR
    # The ablation pays only for its branches, and the episode's own replies are replayed.
    assert calls["07"] == runs["07"].attempts["branch_status"].count()
    assert stats.dynamics(runs["07"].attempts, [], minus_branch=True)["n"].min() > 0
    audited = runs["08"].attempts.drop_nulls("edit_category")
    assert set(audited["task"]) == {"math_hard", "zebralogic"}
    assert audited["student"].str.contains(SMALL[0]).all()
