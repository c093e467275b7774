"""Every notebook runs to its end where a section has no retry or no data, and then claims no finding."""

import json
import random
import re
import shutil
from contextlib import ExitStack
from functools import partial

import polars as pl
import pytest

from cells import run_cells
from scripted_server import ScriptedServer
from secondtry import Verdict, open_task
from secondtry.base.locations import DATA
from secondtry.workbook.notebooks import OUTPUT, find_notebooks, has_tag, uses
from secondtry.workbook.profiles import read_profile

pytestmark = pytest.mark.integration


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Gives the namespace and every sentence. Figures are drawn but not saved, which takes far longer."""
    monkeypatch.chdir(tmp_path)
    said = []
    monkeypatch.setattr("secondtry.workbook.prose.paragraph", lambda text: said.append(text) or "")
    monkeypatch.setattr("secondtry.notebook.Headline.say", lambda _, text: said.append(text))
    (blank := tmp_path / "out/blank.png").parent.mkdir()
    blank.touch()
    monkeypatch.setattr("secondtry.plots.export.save_figure", lambda *_: [blank.relative_to(tmp_path)])

    def ours(number, **parameters):
        """Without the cells that only show published numbers."""
        (notebook,) = find_notebooks([number])
        cells = [i for i, cell in enumerate(notebook.cells) if uses(cell) or not has_tag(cell, OUTPUT)]
        return run_cells(notebook, cells, **parameters), said

    return ours


@pytest.mark.parametrize("number", ["00", "01", "03", "04", "05", "06", "07", "08", "10", "11"])
def test_with_one_attempt_no_sentence_reports_a_finding(run, number):
    _, said = run(number, attempts=1, n_problems=6)
    assert re.search("Nothing can be compared|2 attempts or more", said[-1])
    assert not [text for text in said if "0.0 [" in text or "no better" in text]


@pytest.mark.parametrize("always_right", [False, True])
@pytest.mark.parametrize("number", ["00", "01", "02", "03", "04", "05", "06", "07", "08", "10", "11"])
def test_the_smoke_profile_with_a_model_that_never_answers_or_never_fails(
    run, number, always_right, tmp_path, monkeypatch
):
    profile = shutil.copytree(DATA / "profiles/smoke", tmp_path / "smoke")
    if always_right:
        notes = {"arithmetic": {}, "zebra": {"cells": "1111", "correct_cells": 4, "total_cells": 4}}
        for name, noted in notes.items():
            monkeypatch.setattr(
                type(open_task(name)), "verify", lambda *_, n=noted: Verdict("correct", notes=n)
            )
    with ScriptedServer(lambda _: "I cannot say.", record=False) as server:
        for file in profile.glob("*.toml"):
            file.write_text(re.sub(r"hf:[\w/.-]+", server.spec, file.read_text()))
        made, said = run(number, profile=str(profile))
    assert set(made["run"].episodes["solved"]) == {always_right}
    assert "smoke profile" in said[-1]
    assert not re.search(r"\bNone\b|\bnan\b", " ".join(said))


def test_a_rule_that_is_scored_against_itself_is_no_evidence_on_models_edits(run):
    with ScriptedServer(lambda _: "1 + 1 = 3. The answer is 3.", record=False) as server:
        made, _ = run("08", arithmetic_students=[server.spec], scored_editor="rule", n_problems=3)
    assert len(made["scored"]) == 3 and made["faulty"].ours.is_empty()


def test_naming_the_second_studys_task_shows_that_study_and_generates_nothing(run):
    made, said = run("01", tasks=["gsm8k"])
    assert made["run"].episodes.is_empty() and "In the second study" in said[-1]


def test_two_attempts_are_not_blamed_on_the_problems(run):
    made, said = run("01", attempts=2)
    assert any("takes three attempts" in text for text in said)
    assert "few problems" not in (made["book"].figures / "claims.csv").read_text(encoding="utf-8")


def test_one_student_is_not_blamed_on_the_problems(run):
    _, said = run("02", teachers=["hf:HuggingFaceTB/SmolLM2-1.7B-Instruct"], samples=0)
    assert "there is only one student" in said[-1]


def test_the_order_of_the_histories_changes_nothing(run):
    made, said = run("03", histories=[None, 1])
    assert made["lifts"]["estimate"].item() < 0 and "remembering every exchange" in said[-1]


@pytest.mark.parametrize(("number", "table"), [("01", "scores"), ("04", "study_lift"), ("05", "study_leads")])
def test_the_second_study_is_shown_even_if_every_first_attempt_is_right(run, number, table):
    made, said = run(number, n_problems=1)
    assert made["study_run"].episodes["attempts_used"].max() == 1 <= len(made[table])
    assert "In the second study" in said[-1]


@pytest.mark.parametrize("number", ["02", "03", "04", "06", "07", "08"])
def test_a_section_without_recordings_gives_every_claim_an_estimate_once_it_is_run(run, number, tmp_path):
    def reply(name, body):
        rng, asked = random.Random(json.dumps([name, body["seed"], body["messages"]])), str(body["messages"])
        puzzle = next((each for each in puzzles if json.dumps(each.question)[1:-1] in json.dumps(body)), None)
        if puzzle:
            rows = list(json.loads(puzzle.answer).values())
            columns = {name: rng.sample([row[name] for row in rows], 3) for name in rows[0]}
            return json.dumps(
                {f"House {i + 1}": {name: each[i] for name, each in columns.items()} for i in range(3)}
            )
        sums = [each.answer for each in stories if each.question in asked]
        return f"The answer is {sums[0] if sums and rng.random() < 0.3 else rng.randrange(900, 999)}."

    profile = shutil.copytree(DATA / "profiles/laptop", tmp_path / "mine")
    settings = read_profile(str(profile), "06_zebra_dynamics")
    puzzles, stories = (settings.task(name).load(40).problems for name in ("zebra", "arithmetic"))
    deliveries = ["multi_turn", "in_place", "resample"]
    with ExitStack() as stack:
        servers = {name: ScriptedServer(partial(reply, name), record=False) for name in "abc"}
        models = [f"{stack.enter_context(server).spec}#{name}" for name, server in servers.items()]
        given = {
            "02": {"students": models, "teachers": models},
            "03": {"students": models[1:2], "teachers": models},
            "04": {"students": models[:1], "teachers": models[:1], "auditor": models[0], "code_tasks": []},
            "06": {"students": models[:1], "reports": ["top4"], "deliveries": deliveries},
            "07": {"students": models[:1], "arithmetic_students": []},
            "08": {"students": models[:1], "arithmetic_students": models[:1], "scored_editor": models[1]},
        }
        made, _ = run(number, profile=str(profile), n_problems=40, **given[number])
    if number == "06":  # a student that shuffles its grid gets a third of the cells right, whatever it hears
        blind = made["both"].filter(condition="resample", measure="CTRR").row(0, named=True)
        assert blind["low"] < 1 / 3 < blind["high"] and made["gains"]["estimate"].count() == 2
    claims = pl.read_csv(made["book"].figures / "claims.csv").filter(source="ours")
    not_run = "report of the test run|net of retries"
    assert claims.filter(pl.col("finding").is_null() & ~pl.col("claim").str.contains(not_run)).is_empty()
