import asyncio
import json
import random
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import polars as pl
import pytest

import secondtry as st
from planted_sql import CASES, EFFECTS, Writer, database, is_planted
from scripted_server import ScriptedServer
from secondtry.compare.own_code import background_loop
from secondtry.plots.export import csv_text


@pytest.fixture
def job():
    """The connection works only on this thread, as a user's would."""
    db = database()

    def db_error(case, sql):
        try:
            db.execute(sql)
        except sqlite3.Error as error:
            return str(error)
        return None

    def same_rows(case, sql):
        return not db_error(case, sql) and db.execute(sql).fetchall() == [(case["id"],)]

    return {"check": db_error, "score": same_rows}


@pytest.mark.parametrize("effect", EFFECTS)
def test_the_planted_verdict_and_nothing_paid_twice(tmp_path, job, effect):
    writer = Writer(effect)
    with ScriptedServer(lambda body: writer.query(body["messages"])) as server:
        result = st.compare(CASES, server.spec, **job, folder=tmp_path, prices=(1, 2))
        calls = server.calls
        again = st.compare(CASES, server.spec, **job, folder=tmp_path, prices=(1, 2))
    assert is_planted(result, effect)
    assert server.calls == calls and again.episodes.equals(result.episodes)
    stored = f"rests on replies stored on {again.run.reused[0]}"
    assert "rests on" not in result.html() and stored in again.paragraphs()[-2] and stored in again.html()
    assert calls == len(result.attempts) - len(CASES)  # the first attempts are shared
    assert st.Comparison(st.load(tmp_path)).difference == result.difference
    assert set(result.cost["unit"]) >= {"tokens", "money"}


def test_the_checks_words_go_back_alone_and_the_control_hears_nothing(tmp_path, job):
    result = st.compare(CASES[:30], Writer("none"), **job, folder=tmp_path, controls=["try_again", "placebo"])
    for row in result.run.messages().filter(attempt=2).to_dicts():
        question, *rest = [message["content"] for message in row["messages"]]
        assert question == f"Which row has the id {row['problem']}?"
        said = {"resample": lambda: [], "try_again": lambda: [rest[0], "Try again."]}  # noqa: B023
        if row["condition"] in said:
            assert rest == said[row["condition"]]()
        else:
            assert rest[1].startswith("no such column: oops")
            assert (rest[1] == job["check"]({}, rest[0])) == (row["condition"] == "feedback")


def test_it_says_what_the_check_hides(tmp_path):
    """The check passes a wrong answer to case 0, and turns down a right one to case 1, which is then lost."""

    def model(messages):
        number = int(messages[0]["content"])
        return "right" if (number, len(messages)) in ((1, 1), (2, 3)) else "wrong"

    result = st.compare(
        [{"question": str(number)} for number in range(3)],
        model,
        check=lambda case, reply: (
            None if (case["question"], reply) in (("0", "wrong"), ("2", "right")) else "No."
        ),
        score=lambda case, reply: reply == "right",
        folder=tmp_path,
    )
    counts = result.checks.filter(condition="feedback").select(pl.col(pl.UInt32, pl.Int64)).row(0, named=True)
    assert counts == {
        "episodes": 3,
        "retried": 2,
        "passed": 2,
        "passed_but_wrong": 1,
        "repaired": 1,
        "spoiled": 1,
    }
    assert "spoiled 1 right one" in " ".join(result.paragraphs())


def test_async_functions_work_inside_a_running_loop(tmp_path, job):
    writer = Writer("helped")

    async def model(messages):
        await asyncio.sleep(0)
        return writer.query(messages)

    async def check(case, sql):
        return "no such column" if "oops" in sql else None

    async def cell():
        return st.compare(CASES, model, check=check, score=job["score"], folder=tmp_path, until="decided")

    result = asyncio.run(cell())
    assert (result.verdict, result.focus["sequential"]) == ("helped", True)


@pytest.mark.parametrize("broken", ["model", "check", "score"])
def test_an_exception_is_an_error_with_its_traceback(tmp_path, job, broken):
    functions = {"model": Writer("none").query, **job}
    sound = functions[broken]

    def fragile(first, *rest):
        if "the id 7?" in json.dumps(first):
            raise KeyError("seven")
        return sound(first, *rest)

    result = st.compare(CASES[:20], **functions | {broken: fragile}, folder=tmp_path)
    errors = result.run.errors()
    assert set(errors["problem"]) == {"7"} and result.focus["n_paired"] == 19
    assert "KeyError: 'seven'" in errors["cause"][0]
    assert 'File "test_compare.py", line' in errors["cause"][0]
    assert "raise KeyError" not in errors["cause"][0]


def test_an_edited_check_prompt_or_model_gives_the_new_result(tmp_path, job):
    settings, calls = {"says": "no such column", "asks": "", "effect": "helped"}, []
    model_settings, writers = {"effect": "helped"}, {effect: Writer(effect) for effect in EFFECTS}

    def model(messages):
        calls.append(len(calls))
        return writers[model_settings["effect"]].query(messages)

    def run():
        before = len(calls)
        result = st.compare(
            CASES[:80],
            model,
            prompt=lambda case: [
                {"role": "system", "content": settings["asks"] or "Be brief."},
                {"role": "user", "content": case["question"]},
            ],
            check=lambda case, sql: job["check"](case, sql) and settings["says"],
            score=job["score"],
            folder=tmp_path,
            concurrency=1,
            model_version=model_settings["effect"],
        )
        return result, len(calls) - before

    (first, paid), (second, paid_again) = run(), run()
    assert (first.verdict, second.verdict, paid_again) == ("helped", "helped", 0)
    settings["says"] = "Bad."
    result, paid_for_retries = run()
    assert is_planted(result, "none") and 0 < paid_for_retries < 0.7 * paid
    settings.update(says="no such column", asks="Be exact.")
    assert run()[1] > 80
    assert not st.load(tmp_path).episodes.select("student", "condition", "problem").is_duplicated().any()
    model_settings["effect"] = "hurt"
    assert run()[0].verdict == "hurt"


@pytest.mark.parametrize("kind", ["list", "polars", "pandas", "csv", "jsonl"])
def test_with_no_functions_our_grader_is_the_check_and_the_score(tmp_path, kind):
    rows = [{"question": f"Double {i}.", "answer": 2 * i} for i in range(1, 41)]
    table = pl.DataFrame(rows)
    (tmp_path / "mine.csv").write_text("\ufeff" + csv_text(table).title().replace(",", ";"), encoding="utf-8")
    table.write_ndjson(tmp_path / "mine.jsonl")
    cases = {"list": rows, "polars": table, "pandas": table.to_pandas()}.get(kind, tmp_path / f"mine.{kind}")

    def model(messages):
        number = int(messages[0]["content"].split()[1].rstrip("."))
        return (
            f"Answer: {2 * number if len(messages) > 1 or number % 4 == 0 else -random.randrange(1, 10**6)}"
        )

    result = st.compare(cases, model, folder=tmp_path / "run")
    assert (result.verdict, result.difference, set(result.summary["stop"])) == ("helped", 0.75, {"success"})


def test_a_file_of_json_keeps_its_names_and_types(tmp_path):
    (path := tmp_path / "cases.jsonl").write_text(
        '{"question": "Rows?", "goldRows": [[1, "a"]]}\n', encoding="utf-8"
    )
    seen = []
    st.compare(
        path, lambda _: "x", score=lambda case, _: seen.append(case["goldRows"]) is None, folder=tmp_path
    )
    assert seen == [[[1, "a"]]]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"cases": []}, "must be a dictionary"),
        ({"cases": [{"text": "Hi"}]}, "has no question"),
        ({"score": None}, "give your own score"),
        ({"check": lambda case, reply: False}, "return None to accept"),
        ({"check": lambda case, reply: ""}, "return None to accept"),
        ({"score": lambda case, reply: None}, "return True or False"),
        ({"score": lambda case, reply: 1.5}, "return True or False"),
        ({"model": lambda messages: {"content": "x"}}, "return the reply's text"),
        ({"prompt": lambda case: 7}, "give text, or messages"),
        ({"controls": ["plasebo"]}, "did you mean placebo"),
        ({"temperature": 0}, "chooses its own temperature"),
        ({"attempts": 1}, "from 2"),
        ({"until": "sure"}, '"decided"'),
        ({"margin": 5}, "give a share"),
        ({"prices": {"studnet": (1, 2)}}, "did you mean student"),
        ({"check": lambda case, reply: 1 / 0}, "Every episode ended in an error"),
    ],
)
def test_a_mistake_is_named_with_its_cure(tmp_path, job, change, message):
    with pytest.raises(st.SecondtryError, match=message):
        st.compare(**{"cases": CASES[:3], "model": Writer("none"), **job, "folder": tmp_path} | change)


def test_the_report_is_small_dated_and_inert(tmp_path):
    def model(messages):
        return f"<script>{random.random()}" + "x" * 10**6 + ("right" if len(messages) > 1 else "")

    cases = [{"question": f"<img src=//x> {number}"} for number in range(8)]
    result = st.compare(
        cases, model, score=lambda case, reply: reply.endswith("right"), folder=tmp_path, attempts=2
    )
    page = result.report(tmp_path / "report.html").read_text(encoding="utf-8")
    assert len(page) < 300_000 and "characters left out" in page
    assert "<script" not in page and "<img src=//" not in page
    assert page.index("Keep the feedback") < page.index("<img") < page.index("The conditions")
    assert next((tmp_path / "writers").iterdir()).name[:4] in page.partition("Keep the")[0]
    assert "<img" in result._repr_html_()


@pytest.mark.parametrize(("said", "cause"), [(None, "never retried"), ("ok", "check accepted 0 of")])
def test_a_check_that_passes_everything_or_nothing_gets_no_verdict(tmp_path, job, said, cause):
    result = st.compare(CASES[:30], Writer("none"), **job | {"check": lambda *_: said}, folder=tmp_path)
    assert result.verdict == "unreliable" and cause in result.reasons[0]


def test_a_gain_that_any_message_brings_is_not_put_down_to_its_words(tmp_path, job):
    writer = Writer("helped", hint="assistant")
    text = str(st.compare(CASES, writer, **job, controls=["try_again"], folder=tmp_path))
    assert text.count("Keep the feedback") == 1
    assert "not clearly ahead of try_again" in " ".join(text.split())


def test_a_control_that_seldom_varies_gets_a_caution(tmp_path, job):
    chance = random.Random(0)

    def model(messages):
        if len(messages) > 1:
            return f"select id from t where id = {messages[0]['content'][21:-1]}"
        return f"select oops{chance.random() < 0.1}"

    result = st.compare(CASES[:60], model, **job, folder=tmp_path, concurrency=1)
    assert "any change of prompt may beat it" in result.focus["cautions"]


class Drifting:
    """A model on which feedback has no effect, and whose skill can change behind its function."""

    def __init__(self):
        self.chance, self.calls, self._dice = 0.2, 0, random.Random(0)

    def __call__(self, messages):
        self.calls += 1
        return f"{'good' if self._dice.random() < self.chance else 'bad'} {self.calls}"


def is_good(case, reply):
    return reply.startswith("good")


def saying(words):
    return lambda case, reply: None if is_good(case, reply) else words


@pytest.mark.parametrize("change", [{"check": saying("Failed again.")}, {"controls": ["try_again"]}])
def test_no_arm_keeps_old_retries_beside_new_ones_of_a_function(tmp_path, change):
    cases = CASES[:20]
    model, job = Drifting(), {"check": saying("Failed."), "score": is_good, "folder": tmp_path}
    st.compare(cases, model, **job)
    model.chance, before = 1, model.calls
    for _ in range(2):
        result = st.compare(cases, model, **job | change)
        retries = result.attempts.filter(attempt=2)
        assert retries["correct"].all() and model.calls - before == len(retries)
    skill = (
        st.compare(cases, model, **job)
        .attempts.filter(attempt=2)
        .group_by("condition")
        .agg(pl.all("correct"))
    )
    assert skill["correct"].n_unique() == 1  # back at the first code, both arms are old or both are new


def test_an_edited_score_costs_a_function_no_call(tmp_path):
    model, job = Drifting(), {"check": saying("Failed."), "folder": tmp_path}
    st.compare(CASES[:30], model, score=is_good, **job)
    before = model.calls
    for digit in "12":
        result = st.compare(CASES[:30], model, score=lambda _, reply, d=digit: reply.endswith(d), **job)
        said = result.run.messages()
        assert (said["correct"] == said["response"].str.ends_with(digit)).all() and model.calls == before


def test_without_a_folder_only_an_unfinished_comparison_is_taken_up(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model, job = Drifting(), {"check": saying("Failed."), "score": is_good}
    with pytest.raises(st.SecondtryError, match="Stopped at"):
        st.compare(CASES[:40], model, **job, token_cap=300, concurrency=1)
    stopped_at = model.calls
    result = st.compare(CASES[:40], model, **job)
    assert 0 < stopped_at < model.calls == len(result.attempts) - 40
    model.chance = 1
    assert st.compare(CASES[:40], model, **job).attempts["correct"].all()
    assert [(folder / ".gitignore").exists() for folder in (tmp_path / "runs").iterdir()] == [True, True]


def test_two_servers_of_one_name_share_no_result(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for said in ("good", "bad"):
        with ScriptedServer(lambda body, said=said: said) as server:
            assert set(st.compare(CASES[:3], server.spec, score=is_good).run.messages()["response"]) == {said}


def test_empty_replies_are_lost_and_not_wrong_under_any_score(tmp_path):
    model = Drifting()
    model.chance = 0.5
    result = st.compare(
        CASES,
        lambda chat: "" if len(chat) > 1 else model(chat),
        check=saying("No."),
        score=is_good,
        folder=tmp_path,
    )
    assert set(result.attempts.filter(condition="feedback", attempt=2)["status"]) == {"no_answer"}
    assert result.verdict == "unreliable"


def test_a_repeated_question_is_one_problem_and_a_missing_value_no_group(tmp_path):
    rows = [{"id": i, "question": f"Question {i % 8}"} for i in range(120)]
    rows[0]["context"] = rows[1]["context"] = "A passage."
    result = st.compare(pd.DataFrame(rows), Drifting(), score=is_good, folder=tmp_path)
    groups = dict(result.episodes.select("problem", "group").rows())
    assert len(groups) == 8 and {name for name, group in groups.items() if group} == {"0", "1"}


def test_a_check_that_states_the_answer_is_reported(tmp_path):
    def run(message):
        return st.compare(
            [{"question": f"Room {i}?", "answer": 500 + i} for i in range(40)],
            lambda chat: chat[-1]["content"].split()[-1] if len(chat) > 1 else str(random.random()),
            check=lambda case, reply: None if reply == str(case["answer"]) else message.format_map(case),
            score=lambda case, reply: reply == str(case["answer"]),
            folder=tmp_path / message[:2],
        )

    assert run("No good").episodes["handed_over_attempts"].sum() == 0
    told = run("Expected {answer}")
    assert told.episodes["handed_over_attempts"].sum() == 40 and "state" in told.focus["cautions"]


def test_an_error_keeps_no_field_of_its_case(tmp_path):
    def score(case, reply):
        if case["id"] == 1:
            raise ValueError(f"Cannot score {case}")
        return True

    cases = [
        case | {"group": "acme@private.example", "to": {"mail": "a@private.example"}} for case in CASES[:3]
    ]
    result = st.compare(cases, Drifting(), score=score, folder=tmp_path)
    result.report(tmp_path / "report.html")
    assert "Cannot score" in result.run.errors()["cause"][0]
    assert not [path for path in tmp_path.rglob("*.*") if b"private.example" in path.read_bytes()]


def test_async_functions_that_start_together_share_one_event_loop(monkeypatch):
    """A client that the user made once is bound to the loop of its first call."""
    make = asyncio.new_event_loop
    monkeypatch.setattr(asyncio, "new_event_loop", lambda: time.sleep(0.05) or make())
    monkeypatch.setitem(background_loop.__globals__, "_LOOPS", [])
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda _: background_loop(), range(4)))) == 1
