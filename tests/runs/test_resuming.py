import _thread
import asyncio
import itertools
import shutil
import threading
from dataclasses import replace

import polars as pl
import pytest

import secondtry as st
from scripted import Doubling, Scripted, experiment, guess, outcomes
from secondtry.loop.deliveries import dialogue
from secondtry.runs import foreground
from secondtry.runs.store.packing import pack


def unsteady():
    """Never says the same thing twice, as a server that takes no seed."""
    count = itertools.count()
    return Scripted(lambda request: f"Call {next(count)} of {id(count)}. {guess(request)}")


def share_first_attempts(run):
    return (
        run.messages()
        .filter(attempt=1)
        .group_by("problem")
        .agg(pl.col("response").n_unique())["response"]
        .max()
        == 1
    )


def test_a_finished_run_makes_no_call_and_writes_nothing(tmp_path):
    first = st.generate(experiment(Scripted()), tmp_path)
    files = sorted(tmp_path.rglob("*"))
    model = Scripted()
    assert st.generate(experiment(model), tmp_path).episodes.equals(first.episodes)
    assert (model.starts, sorted(tmp_path.rglob("*"))) == (0, files)


@pytest.mark.parametrize(
    "more",
    [
        {"n_problems": 20},
        {"attempts": 6},
        {"repeats": 2},
        {"conditions": ["resample", "self_refinement", "self_feedback"]},
    ],
)
def test_a_larger_run_generates_only_what_is_missing(tmp_path, more):
    in_two, in_one = Scripted(), Scripted()
    st.generate(experiment(in_two), tmp_path / "two")
    planned = st.plan(experiment(in_two, **more), tmp_path / "two")
    before = len(in_two.requests)
    extended = st.generate(experiment(in_two, **more), tmp_path / "two")
    assert outcomes(extended) == outcomes(st.generate(experiment(in_one, **more), tmp_path / "one"))
    assert len(in_two.requests) == len(in_one.requests)
    assert 0 < len(in_two.requests) - before <= planned["max_calls"].item()


def test_a_smaller_run_is_cut_from_a_larger_one(tmp_path):
    st.generate(experiment(Scripted()), tmp_path / "long")
    model, less = Scripted(), {"n_problems": 5, "attempts": 2}
    cut = st.generate(experiment(model, **less), tmp_path / "long")
    assert not model.requests
    assert outcomes(cut) == outcomes(st.generate(experiment(Scripted(), **less), tmp_path / "short"))
    assert cut.messages()["attempt"].max() == cut.calls()["attempt"].max() == 2


def test_a_recording_stays_drawable_after_the_prompts_change_but_is_not_extended(
    tmp_path, monkeypatch, capsys
):
    recorded = st.generate(experiment(Scripted()), tmp_path)
    monkeypatch.setattr(dialogue, "TRY_AGAIN", "{feedback} Once more!")
    model = Scripted()
    assert st.generate(experiment(model), tmp_path).episodes.equals(recorded.episodes)
    assert not model.requests
    assert "since changed" in capsys.readouterr().err

    larger = st.generate(experiment(model, n_problems=14), tmp_path)
    retries = larger.messages().filter(pl.col("attempt") > 1, condition="self_refinement")
    assert all(messages[-1]["content"].endswith("Once more!") for messages in retries["messages"])
    assert "not extended" in capsys.readouterr().err
    sizes = dict(st.load(tmp_path).episodes["condition"].value_counts().rows())
    assert sizes == {"resample": 14, "self_refinement": 12, "self_refinement (other prompts)": 14}


def test_load_names_a_later_namesake_by_the_setting_that_differs(tmp_path):
    for history in (1, 3, None):
        revise = st.Condition("revise", st.Generic(), st.Dialogue(history))
        st.generate(experiment(Scripted(), [revise]), tmp_path)
    named = dict(st.load(tmp_path).episodes.select("history", "condition").rows())
    assert named == {"1": "revise", "3": "revise (history 3)", "all": "revise (history all)"}


def test_of_namesakes_that_were_run_together_none_keeps_the_plain_name(tmp_path):
    both = [st.Condition("revise", st.Generic(), st.Dialogue(history)) for history in (1, 3)]
    st.generate(experiment(Scripted(), ["resample", *both]), tmp_path)
    named = set(st.load(tmp_path).episodes["condition"])
    assert named == {"resample", "revise (history 1)", "revise (history 3)"}


def test_load_names_a_later_student_by_the_setting_that_differs(tmp_path):
    for seed in (0, 1):
        st.generate(replace(experiment(Scripted(), ["resample"]), seed=seed), tmp_path)
    assert set(st.load(tmp_path).episodes["student"]) == {"scripted", "scripted (seed 1)"}


def test_other_weights_under_the_same_name_reuse_nothing(tmp_path):
    before, after = Scripted(), Scripted(weights="v2")
    after.known_identity = after.identity
    st.generate(experiment(before), tmp_path)
    st.generate(experiment(after), tmp_path)
    assert len(after.requests) == len(before.requests)
    assert set(st.load(tmp_path).episodes["student"]) == {"scripted", "scripted (other weights)"}


def test_an_edit_to_the_users_own_source_is_another_condition(tmp_path):
    def said(advice):
        condition = st.Condition("mine", lambda turn: advice, st.Dialogue())
        return set(
            st.generate(experiment(Scripted(), [condition]), tmp_path).messages()["feedback"].drop_nulls()
        )

    assert (said("Slowly."), said("Carefully.")) == ({"Slowly."}, {"Carefully."})


def test_a_builtin_task_is_redrawn_without_loading_its_problems(tmp_path, monkeypatch):
    task = st.open_task("arithmetic")
    recorded = st.generate(experiment(Scripted(lambda _: "The answer is 7."), task=task), tmp_path)
    monkeypatch.setattr(type(task), "load", lambda *_: pytest.fail("the source is out of reach"))
    assert st.generate(experiment(Scripted(), task=task), tmp_path).episodes.equals(recorded.episodes)


def test_a_failed_call_is_never_scored_and_is_retried(tmp_path):
    def flaky(request):
        if len(request.messages) > 1:
            raise st.EpisodeError("the server hiccuped")
        return guess(request)

    broken = st.generate(experiment(Scripted(flaky)), tmp_path / "flaky")
    failed = broken.episodes.filter(status="error")
    assert set(failed["condition"]) == {"self_refinement"}
    assert failed["solved"].is_null().all()
    assert broken.attempts.join(failed, on="episode").is_empty()
    resumed = st.generate(experiment(Scripted()), tmp_path / "flaky")
    assert outcomes(resumed) == outcomes(st.generate(experiment(Scripted()), tmp_path / "clean"))


def test_a_model_that_keeps_failing_ends_the_run(tmp_path):
    def gone(request):
        raise st.EpisodeError("connection refused")

    model = Scripted(gone)
    with pytest.raises(st.SecondtryError, match=r"in a row \(connection refused\)"):
        st.generate(experiment(model, n_problems=5000), tmp_path)
    assert len(model.requests) < 500
    assert not model.running


@pytest.mark.parametrize("twice", [False, True])
def test_an_interrupt_keeps_the_calls_in_flight_and_a_second_drops_them(tmp_path, monkeypatch, twice):
    told = threading.Event()
    monkeypatch.setattr(foreground, "notify", lambda text: told.set())

    class Interrupted(Scripted):
        sent = 0

        async def generate(self, request, on_text=None):
            self.sent += 1
            place = self.sent
            if place == 21:
                _thread.interrupt_main()
            if place >= 21:
                await asyncio.to_thread(told.wait)
                if twice and place == 21:
                    _thread.interrupt_main()
                await asyncio.sleep(60 if twice else 0.01)
            return await super().generate(request)

    model, resumed, clean = Interrupted(), Scripted(), Scripted()
    with pytest.raises(KeyboardInterrupt):
        st.generate(experiment(model), tmp_path / "a")
    assert not model.running
    run = st.generate(experiment(resumed), tmp_path / "a")
    assert outcomes(run) == outcomes(st.generate(experiment(clean), tmp_path / "b"))
    assert 20 < model.sent < len(clean.requests)
    assert len(resumed.requests) == len(clean.requests) - (20 if twice else model.sent)


def test_a_folder_that_reuses_another_is_whole_by_itself_and_takes_no_more(tmp_path):
    st.generate(experiment(Scripted(), n_problems=20), tmp_path / "old")
    mine = st.Condition("mine", st.Generic("Look again."), st.Dialogue())
    run = st.generate(experiment(Scripted(), ["resample", mine]), tmp_path / "new", [tmp_path / "old"])
    files, calls = set(tmp_path.rglob("*")), run.calls()
    st.generate(experiment(Scripted(), ["resample", mine]), tmp_path / "new", [tmp_path / "old"])
    assert set(tmp_path.rglob("*")) == files
    shutil.rmtree(tmp_path / "old")
    again = st.generate(experiment(model := Scripted(), ["resample", mine]), tmp_path / "new")
    assert not model.requests and again.calls().equals(calls)
    assert len(st.load(tmp_path / "new").episodes) == 24
    assert (tmp_path / "new/.gitignore").read_text() == "*\n"


def test_a_run_knows_the_dates_of_the_stored_replies_that_it_rests_on(tmp_path):
    assert st.generate(experiment(Scripted(), ["resample"]), tmp_path).reused is None
    for path in (tmp_path / "calls").iterdir():
        path.rename(path.with_name(f"20250102{path.name[8:]}"))
    for _ in range(2):  # from the calls, and then from the episodes that they led to
        assert st.generate(experiment(Scripted(), ["self_refinement"]), tmp_path).reused[0] == "2025-01-02"


def test_it_runs_inside_a_running_event_loop(tmp_path):
    async def kernel():
        return st.generate(experiment(Scripted()), tmp_path)

    assert len(asyncio.run(kernel()).episodes) == 24


def test_the_cap_on_tokens_stops_a_run_and_loses_no_reply(tmp_path):
    capped, clean = Scripted(), Scripted()
    capped.capacity = 2
    with pytest.raises(st.SecondtryError, match="cap being 100"):
        st.generate(experiment(capped), tmp_path / "a", max_tokens=100)
    assert len(capped.requests) < 15
    run = st.generate(experiment(capped), tmp_path / "a")
    assert outcomes(run) == outcomes(st.generate(experiment(clean), tmp_path / "b"))
    assert len(capped.requests) == len(clean.requests)


def test_two_writers_at_once_leave_one_episode_each_with_shared_first_attempts(tmp_path):
    threads = [
        threading.Thread(target=st.generate, args=(experiment(unsteady()), tmp_path)) for _ in range(2)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    run = st.generate(experiment(unsteady()), tmp_path)
    assert len(run.episodes) == len(st.load(tmp_path).episodes) == 24
    assert share_first_attempts(run)


def test_conditions_made_apart_are_brought_onto_one_first_attempt(tmp_path):
    st.generate(experiment(unsteady(), ["resample"]), tmp_path / "a")
    st.generate(experiment(unsteady(), ["self_refinement"]), tmp_path / "b")
    shutil.copytree(tmp_path / "b", tmp_path / "a", dirs_exist_ok=True)
    mixed = st.load(tmp_path / "a")
    assert mixed.calls()["text"].to_list() == mixed.messages()["response"].to_list()
    for run in (st.generate(experiment(unsteady()), tmp_path / "a"), st.load(tmp_path / "a")):
        assert len(run.episodes) == 24
        assert share_first_attempts(run)


def test_a_run_without_its_text_is_drawn_and_can_take_another_condition(tmp_path):
    recorded = st.generate(experiment(unsteady(), ["resample"]), tmp_path / "full")
    pack(tmp_path / "full", tmp_path / "bare", text_of=[])
    drawn = st.generate(experiment(Scripted(), ["resample"]), tmp_path / "new", reuse=[tmp_path / "bare"])
    assert drawn.episodes.equals(recorded.episodes)
    assert drawn.messages()["response"].is_null().all()
    both = st.generate(experiment(unsteady()), tmp_path / "new", reuse=[tmp_path / "bare"])
    assert both.messages()["response"].null_count() == 0
    assert share_first_attempts(both)


def test_experiments_run_together_share_their_first_attempts(tmp_path):
    model = unsteady()
    asked = [
        experiment(model, ["resample"], attempts=6),
        experiment(model, ["self_refinement"], n_problems=5),
    ]
    run = st.generate(asked, tmp_path)
    assert share_first_attempts(run)
    assert len(model.requests) == len(run.attempts) - 5


def test_two_settings_under_one_name_are_refused(tmp_path):
    students = [st.Student(model := Scripted(), st.Sampling(temperature=t)) for t in (0.5, 1)]
    with pytest.raises(st.SecondtryError, match="both named"):
        st.generate(st.Experiment(Doubling(), students, [st.preset("resample")]), tmp_path)
    assert not model.requests
