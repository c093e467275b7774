"""Other ways to retry, and a gate that needs no server."""

import random
import re
import time

import polars as pl
import pytest

import secondtry as st
from own_client import post, user
from scripted_server import ScriptedServer
from secondtry.notebook import show_episodes
from secondtry.runs.store.run import latest

CASES = [{"question": f"Question {i}", "id": i} for i in range(12)]


def script(body):
    """Right at once on a third of the cases, and else only on hearing "Careful"."""
    number = int(body["messages"][0]["content"].split()[1])
    return "good" if number % 3 == 0 or "Careful" in str(body) else f"bad {random.random()}"


def is_good(case, reply):
    return reply == "good"


def by_check(spec, says=lambda: "Wrong.", attempts=3, **more):
    def check(case, reply):
        return None if reply == "good" else says()

    return st.compare(CASES, spec, check=check, attempts=attempts, **{"score": is_good} | more)


def by_loop(spec, says=lambda: "Wrong.", attempts=3, **more):
    def loop(case, server):
        messages = [user(case["question"])]
        for _ in range(attempts):
            if (reply := post(server, messages, temperature=0.7))["content"] == "good":
                break
            messages += [reply, user(says())]
        return reply["content"]

    return st.compare_loop(CASES, spec, loop, **{"score": is_good} | more)


@pytest.mark.parametrize("compare", [by_check, by_loop])
def test_policies_retry_the_same_failures_each_in_its_way_and_at_its_price(tmp_path, compare):
    with ScriptedServer(script) as small, ScriptedServer(lambda _: "good", name="large") as large:
        policies = {
            "careful": st.Retry(lambda said: f"{said} Careful."),
            "note": st.Retry(keep_reply=False),
            "hot": st.Retry(temperature=1.2),
            "big": st.Retry(model=large.spec),
            "big_blind": st.Retry(lambda said: None, model=large.spec),
        }
        prices = {"scripted": (0, 0), "large": (0, 3e6)}
        result = compare(small.spec, attempts=2, policies=policies, prices=prices, folder=tmp_path)
        assert (small.calls, large.calls) == (12 + 5 * 8, 2 * 8)
        assert compare(small.spec, attempts=2, policies=policies, folder=tmp_path).episodes.equals(
            result.episodes
        )
        compare(small.spec, attempts=2, folder=tmp_path)
        assert (small.calls, large.calls) == (12 + 5 * 8, 2 * 8)
    calls = result.run.calls().filter(attempt=2).join(result.episodes.filter(problem="1"), "episode")
    sent = {
        name: ([each["content"] for each in chat if each["role"] == "user"], len(chat), model, temperature)
        for name, chat, model, temperature in calls["condition", "messages", "model", "temperature"].rows()
    }
    assert sent == {
        "resample": (["Question 1"], 1, "scripted", 0.7),
        "feedback": (["Question 1", "Wrong."], 3, "scripted", 0.7),
        "careful": (["Question 1", "Wrong. Careful."], 3, "scripted", 0.7),
        "note": (["Question 1\n\nWrong."], 1, "scripted", 0.7),
        "hot": (["Question 1", "Wrong."], 3, "scripted", 1.2),
        "big": (["Question 1", "Wrong."], 3, "large", 0.7),
        "big_blind": (["Question 1"], 1, "large", 0.7),
    }
    money = dict(result.cost.filter(unit="money")["condition", "cost"].rows())
    assert money == {"feedback": 0, "careful": 0, "note": 0, "hot": 0, "big": 2, "big_blind": 2}


def test_a_prefix_is_continued_shown_and_applied_by_the_printed_code(tmp_path):
    def continuing(body):
        return "od" if body["messages"][-1]["role"] == "assistant" else f"go wrong {random.random()}"

    cut = st.Retry(lambda said: None, prefix=lambda reply, said: reply[:2])
    with ScriptedServer(continuing) as server:
        result = by_check(
            server.spec, policies={"cut": cut, "note": st.Retry(keep_reply=False)}, folder=tmp_path
        )
    retried = result.run.messages().filter(condition="cut", attempt=2, problem="1").row(0, named=True)
    assert (retried["messages"], retried["prefix"], retried["response"]) == (
        [user("Question 1")],
        "go",
        "good",
    )
    assert result.best == "cut"
    shown = show_episodes(result.run, result.episodes.filter(condition="cut").head(1)).data
    assert re.findall(r"\[(\w+)\]", shown) == ["kept", "pruned", "continued"]
    assert "continues from a start" in result.html() and "joins the prompt" in result.html()

    def ask(chat, start=""):
        assert chat == [user("Question")]
        return "od" if start else "go wrong"

    exec(result.code, names := {})
    assert names["answer"]([user("Question")], ask, lambda reply: "Wrong.", cut.message, cut.prefix) == "good"


@pytest.mark.parametrize(
    ("compare", "kind", "prefix", "cure"),
    [
        (by_check, "proxy", "go", "continu"),
        (by_check, "vllm", None, "return text"),
        (by_loop, "vllm", "go", "try cut in compare"),
    ],
)
def test_a_prefix_is_never_imitated(tmp_path, compare, kind, prefix, cure):
    with ScriptedServer(script) as own, ScriptedServer(script, imitate=kind, name="other") as other:
        cut = st.Retry(model=other.spec, prefix=lambda reply, said: prefix)
        with pytest.raises(st.SecondtryError, match=cure):
            compare(own.spec, policies={"cut": cut}, folder=tmp_path)
        assert not other.calls


def test_the_code_for_a_loop_rewrites_its_retry_and_leaves_its_models_alone(tmp_path):
    with ScriptedServer(script) as server:
        careful = st.Retry(lambda said: "Careful.", keep_reply=False, temperature=1.0)
        result = by_loop(server.spec, policies={"careful": careful}, folder=tmp_path)
    assert result.code.startswith("# Keep your loop, with its models and settings, and allow it 3 attempts.")
    assert "with temperature=1.0." in result.code
    exec(result.code, names := {})
    sent = result.run.messages().filter(condition="careful", attempt=2, problem="1")["messages"][0].to_list()
    assert names["retry"]([user("Question 1")], "bad", "Wrong.", careful.message) == sent


def test_two_functions_of_one_name_are_two_models(tmp_path):
    result = by_check(
        lambda chat: "bad", policies={"big": st.Retry(model=lambda chat: "good")}, folder=tmp_path
    )
    assert dict(result.summary["condition", "acc_at_k"].rows()) == {"resample": 0, "feedback": 0, "big": 1}


@pytest.mark.parametrize(
    ("policies", "cure"),
    [
        (lambda: [st.Retry()], "give names"),
        (lambda: {"feedback": st.Retry()}, "rename it"),
        (lambda: {"a": st.Retry("Again.")}, "give a function"),
        (lambda: {"a": st.Retry(lambda said: "")}, "return text, or None"),
        (lambda: {"a": st.Retry(prefix="SELECT")}, "give a function"),
        (lambda: {"a": st.Retry(prefix=lambda reply, said: "b")}, "cannot continue a prefix"),
        (lambda: {"a": st.Retry(temperature=1)}, "its own temperature"),
    ],
)
def test_a_policy_that_cannot_work_is_refused(tmp_path, policies, cure):
    with pytest.raises(st.SecondtryError, match=cure):
        by_check(lambda chat: "bad", policies=policies(), folder=tmp_path)


@pytest.mark.parametrize("compare", [by_check, by_loop])
def test_offline_replays_fewer_attempts_and_timings_and_names_a_missing_call(tmp_path, compare):
    def timed():
        return f"Failed in {random.random():.4f}s, in /tmp/pytest-{time.time_ns()}/a.py"

    with ScriptedServer(script) as server:
        recorded = compare(server.spec, timed, folder=tmp_path)
        server.authorizations.clear()
        asked = {"spec": server.spec, "says": timed, "folder": tmp_path, "offline": True}
        assert compare(**asked).episodes.equals(recorded.episodes)
        assert not server.authorizations
    assert compare(**asked, attempts=2).episodes["attempts_used"].max() == 2
    assert not compare(**asked, score=lambda case, reply: False).episodes["solved"].any()
    with pytest.raises(st.SecondtryError, match=r"begins 'Question \d+' and ends 'Wrong"):
        compare(**asked | {"says": lambda: "Wrong."})
    with pytest.raises(st.SecondtryError, match="holds no call to other"):
        compare(**asked | {"spec": server.spec.replace("scripted", "other")})


@pytest.mark.parametrize("compare", [by_check, by_loop])
def test_a_folders_latest_run_is_that_of_the_latest_code(tmp_path, compare):
    with ScriptedServer(script) as server:
        for words, solved in (("Wrong. Careful.", 12), ("Wrong.", 4), ("Wrong. Careful.", 12)):
            compare(server.spec, lambda words=words: words, folder=tmp_path)
            totals = latest(tmp_path).episodes.group_by("condition").agg(pl.sum("solved"))
            assert dict(totals.rows()) == {"resample": 4, "feedback": solved}
    assert st.load(tmp_path).episodes["condition"].n_unique() == 3
    (tmp_path / "latest/comparison.json").unlink()  # as in a folder that `generate` filled
    assert set(latest(tmp_path).episodes["condition"]) == {"resample", "feedback"}
