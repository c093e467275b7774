"""A user's code is never trusted to be unchanged, and a risen grader grades again."""

import functools
import re
import sys
import types
from dataclasses import dataclass

import polars as pl
import pytest

import secondtry as st
from scripted import Doubling, Scripted, experiment, guess, outcomes
from secondtry import stats
from secondtry.base.locations import DATA
from secondtry.runs.generate import _select
from secondtry.runs.replay import replay
from secondtry.runs.selection import Selector
from secondtry.runs.store.folder import Store
from secondtry.runs.store.packing import pack
from secondtry.workbook.experiments import experiments_of
from secondtry.workbook.notebooks import find_notebooks


def through_a_module(monkeypatch):
    monkeypatch.setitem(sys.modules, "helpers", helpers := types.ModuleType("helpers"))
    return lambda: helpers.word(), lambda word: setattr(helpers, "word", lambda: word)


def through_a_dictionary(_):
    words = {}
    return lambda: words["word"], lambda word: words.update(word=word)


def through_a_pattern(_):
    held = types.SimpleNamespace()
    return lambda: held.pattern.pattern, lambda word: setattr(held, "pattern", re.compile(word))


def through_a_partial(_):
    said = functools.partial(dict)
    return lambda: said()["word"], lambda word: said.keywords.update(word=word)


def through_a_cached_function(_):
    words = []
    cached = functools.cache(lambda: words[-1])
    return lambda: cached(), lambda word: (words.append(word), cached.cache_clear())


def through_a_static_method(_):
    class Words:
        pass

    return lambda: Words.word(), lambda word: setattr(Words, "word", staticmethod(lambda: word))


WAYS = [
    through_a_module,
    through_a_dictionary,
    through_a_pattern,
    through_a_partial,
    through_a_cached_function,
    through_a_static_method,
]


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("n_later", [12, 20])
def test_an_edit_that_no_fingerprint_sees_gives_the_new_result(tmp_path, monkeypatch, way, n_later):
    read, write = way(monkeypatch)
    mine = st.Condition("mine", lambda turn: read(), st.Dialogue())
    write("Slowly.")
    st.generate(experiment(Scripted(), ["resample", mine]), tmp_path)
    write("Carefully.")
    run = st.generate(experiment(Scripted(), ["resample", mine], n_problems=n_later), tmp_path)
    assert set(run.messages().filter(condition="mine")["feedback"].drop_nulls()) == {"Carefully."}
    sizes = dict(st.load(tmp_path).episodes["condition"].value_counts().rows())
    assert sizes == {"resample": n_later, "mine": 12, "mine (variant 2)": n_later}


@pytest.mark.parametrize("way", WAYS)
def test_an_edited_verifier_grades_again_and_pays_only_for_new_attempts(tmp_path, monkeypatch, way):
    read, write = way(monkeypatch)
    task = st.WithVerifier(Doubling(), lambda problem, said: said.endswith(read() or f" {problem.answer}"))
    write("")
    strict = st.generate(experiment(Scripted(), task=task), tmp_path)
    write("0")
    model, clean = Scripted(), Scripted()
    edited = st.generate(experiment(model, task=task), tmp_path)
    assert outcomes(strict) != outcomes(edited)
    assert outcomes(edited) == outcomes(st.generate(experiment(clean, task=task), tmp_path / "clean"))
    assert len(model.requests) < len(clean.requests) - 11
    # Each grading keeps a control of its own, so that a verdict on the folder never crosses them.
    assert st.load(tmp_path).episodes.group_by("student", "condition").len()["len"].to_list() == [12] * 4


def test_going_back_to_the_earlier_code_finds_its_episodes(tmp_path, capsys):
    words = ["Slowly."]
    mine = st.Condition("mine", lambda turn: words[-1], st.Dialogue())
    first = st.generate(experiment(Scripted(), [mine]), tmp_path)
    words.append("Carefully.")
    st.generate(experiment(Scripted(), [mine]), tmp_path)
    assert (
        "gives mine other episodes than some that are stored (a request to the student"
        in capsys.readouterr().err
    )
    words.pop()
    assert st.generate(experiment(model := Scripted(), [mine]), tmp_path).episodes.equals(first.episodes)
    assert "Reused 12 stored episodes, and made no new call." in capsys.readouterr().err
    assert not model.starts


@dataclass
class Saying:
    def __call__(self, turn):
        return self._word


def test_conditions_that_differ_in_a_private_attribute_are_two_arms(tmp_path):
    sources = {word: Saying() for word in ("Slowly.", "Carefully.")}
    for word, source in sources.items():
        source._word = word
    conditions = [st.Condition(word, source, st.Dialogue()) for word, source in sources.items()]
    for _ in range(2):
        run = st.generate(experiment(model := Scripted(), conditions), tmp_path)
        said = run.messages().drop_nulls("feedback")
        assert (said["condition"] == said["feedback"]).all() and said["condition"].n_unique() == 2
    assert not model.requests


def test_two_such_conditions_under_one_name_are_refused(tmp_path):
    conditions = [st.Condition("mine", lambda turn, words=[w]: words[0], st.Dialogue()) for w in "ab"]
    with pytest.raises(st.SecondtryError, match="both named"):
        st.generate(experiment(Scripted(), conditions), tmp_path)


def test_a_users_model_is_asked_who_it_is(tmp_path):
    st.generate(experiment(Scripted(lambda _: "Answer: 0")), tmp_path)
    assert st.generate(experiment(Scripted(weights="v2")), tmp_path).episodes["solved"].any()


def test_a_slow_verifier_is_spared_while_its_version_stands(tmp_path):
    graded = []

    def verifier(problem, said):
        graded.append(said)
        return said.endswith(f" {problem.answer}")

    def count(version):
        graded.clear()
        st.generate(experiment(Scripted(), task=st.WithVerifier(Doubling(), verifier, version)), tmp_path)
        return len(graded)

    first = count("1")
    assert (first > 12, count("1"), count("2"), count(""), count("")) == (True, 0, first, first, first)


def test_regrading_runs_the_users_verifier_again(tmp_path):
    run, accepted = st.generate(experiment(Scripted()), tmp_path), [True]
    task = st.WithVerifier(Doubling(), lambda problem, said: accepted[0])
    assert set(st.regrade(run, task, tmp_path)["new_status"]) == {"correct"}
    accepted[0] = False
    assert set(st.regrade(run, task, tmp_path)["new_status"]) == {"wrong"}


def test_when_our_graders_version_rises_stored_text_is_graded_again(tmp_path, monkeypatch, capsys):
    task = st.open_task("arithmetic")

    def generate(folder, **more):
        model = Scripted(lambda _: "The answer is -7.")
        return st.generate(experiment(model, task=task), folder, **more), model

    assert not generate(tmp_path / "run")[0].episodes["solved"].any()
    pack(tmp_path / "run", tmp_path / "bare", text_of=[])
    monkeypatch.setattr(type(task), "version", task.version + 1)
    assert not generate(tmp_path / "run")[1].starts
    monkeypatch.setattr(type(task), "verify", lambda *_: st.Verdict("correct"))
    run, model = generate(tmp_path / "run")
    assert run.episodes["solved"].all() and not model.requests
    capsys.readouterr()
    assert not generate(tmp_path / "other", reuse=[tmp_path / "bare"])[0].episodes["solved"].any()
    assert "could not be checked against today's code: their text was not kept" in capsys.readouterr().err


def test_the_shipped_recording_replays_with_every_model_forbidden():
    selector, replayed = Selector(Store([DATA / "runs" / "laptop"])), 0
    for notebook in find_notebooks():
        for selection in _select(selector, experiments_of(notebook, {})[1], estimate=True):
            assert selection.finished and not selection.earlier_prompts
            assert replay(selector, selection, selection.ids) is None, notebook.name
            replayed += selection.experiment.task.name != "gsm8k"
    assert replayed and len(selector.confirmed) > 4000
    assert set(selector.notices) <= {"gsm8k"}


def test_the_shipped_recording_has_plain_names_and_says_where_an_answer_is_repeated():
    attempts = st.load(DATA / "runs" / "laptop").attempts.filter(attempt=2)
    names = attempts.select(pl.concat_str("student", "condition")).to_series()
    assert not names.str.contains(r"\((variant )?\d+\)").any()
    assert attempts["same_reply"].null_count() == 0
    taught = attempts.filter(task="arithmetic", condition="teacher", teacher="rule")
    assert (len(taught), taught["same_answer"].sum()) == (205, 110)


def test_a_call_in_any_role_is_counted_and_a_reply_is_no_feedback(tmp_path):
    helper = Scripted(lambda _: "Think of pairs.", name="helper")

    def reflect(turn):
        return (yield from turn.ask(helper, "Why?", st.Sampling(), role="reflector"))

    def in_words(turn):
        return (yield from reflect(turn)).text

    condition = st.Condition("mine", in_words, st.Dialogue(), teacher="helper")
    episodes = st.generate(experiment(Scripted(), [condition]), tmp_path).episodes
    assert (episodes["teacher_tokens"] == 4 * (episodes["attempts_used"] - 1)).all()
    assert set(episodes["teacher"]) == {"helper"}
    with pytest.raises(st.SecondtryError, match=r"gave a Reply: return its \.text"):
        st.generate(experiment(Scripted(), [st.Condition("raw", reflect, st.Dialogue())]), tmp_path)


def test_a_stop_rule_of_ones_own_holds_for_a_fresh_prompt_too(tmp_path):
    def is_even(turn):
        return int(turn.last.verdict.answer) % 2 == 0

    blind = st.Condition("resample", None, st.Fresh(), stop=is_even)
    run = st.generate(experiment(Scripted(guess), [blind], n_problems=40), tmp_path)
    ends = run.messages().join(run.episodes.select("episode", "attempts_used"), "episode")
    early = ends.filter(pl.col("attempt") < 4)
    assert ((early["answer"].cast(int) % 2 == 0) == (early["attempt"] == early["attempts_used"])).all()
    assert set(run.episodes["stop"]) == {"check is_even"}
    capped = stats.within_caps(run.attempts, [10**6])
    spent = run.episodes.filter(~pl.col("solved"), attempts_used=4)
    assert capped["exhausted"].sum() == len(spent) < (~capped["solved"]).sum()
    with pytest.raises(st.SecondtryError, match="return True to stop"):
        st.generate(experiment(Scripted(), [st.Condition("x", None, st.Fresh(), lambda _: "No.")]), tmp_path)


def test_a_run_until_decided_stops_early_resumes_and_remembers_its_looks(tmp_path):
    def learner(request):
        right = 2 * int(re.search(r"Double (\d+)", request.messages[0].content)[1])
        return f"Answer: {right}" if len(request.messages) > 1 else guess(request)

    asked = {"n_problems": 2000, "attempts": 2}
    run = st.generate(experiment(Scripted(learner), **asked), tmp_path, until="decided")
    result = st.Comparison(run)
    assert (result.verdict, len(run.episodes) <= 2 * 80) == ("helped", True)
    assert result.high - result.low > 1.4 * (lambda plain: plain.high - plain.low)(
        st.Comparison(run, sequential=False)
    )
    again = st.generate(experiment(model := Scripted(learner), **asked), tmp_path, until="decided")
    assert again.episodes.equals(run.episodes) and not model.requests
    for size in (100, 120):
        grown = st.generate(experiment(model, n_problems=size, attempts=2), tmp_path)
    assert grown.sequential
    assert st.load(tmp_path).sequential
