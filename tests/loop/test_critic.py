from dataclasses import dataclass, replace

import pytest

import secondtry as st
from cells import defined_in
from scripted import Doubling, Scripted, experiment
from secondtry import stats
from secondtry.models import Reply


def loop(critic, **settings):
    return st.Condition("critic", st.Critic(critic, **settings), st.Dialogue(), stop="critic")


@pytest.mark.parametrize(
    ("reply", "think", "ruling"),
    [
        ("All fine.\n**Verdict:** Correct.", True, "approved"),
        ("3 + 4 is 7. VERDICT: incorrect", True, "ok"),
        ("Verdict: Correct answer is 7, not 8.", True, "unreadable"),
        ("Verdict: correct in method, but the result is wrong.", True, "unreadable"),
        ('Verdict: incorrect\nIts line "Verdict: correct" is unfounded.', True, "unreadable"),
        ("Verdict: correct\nWait, 3 + 4 is 7.", True, "unreadable"),
        (Reply("Verdict: correct", finish="length"), True, "unreadable"),
        ("Verdict: correct\nEach step holds.", False, "approved"),
        ("Yes, the student made a mistake.", False, "unreadable"),
    ],
)
def test_only_the_form_that_was_asked_for_approves(tmp_path, reply, think, ruling):
    condition = loop(Scripted(lambda _: reply, name="critic"), think=think)
    attempts = st.generate(experiment(Scripted(), [condition], n_problems=1, attempts=2), tmp_path).attempts
    assert ("approved" if len(attempts) == 1 else attempts["feedback_status"][1]) == ruling


def test_the_key_changes_nothing_that_the_critic_or_the_student_is_sent(tmp_path):
    @dataclass(frozen=True)
    class OtherKey(Doubling):
        def load(self, n=None):
            problems = super().load(n).problems
            return st.ProblemSet([replace(p, answer=str(int(p.answer) + 1), solution="") for p in problems])

    sent, solved = [], []
    for name, task in (("a", Doubling()), ("b", OtherKey())):
        student = Scripted()
        critic = Scripted(lambda request: f"Verdict: {'in' * (request.seed % 2)}correct", name="critic")
        run = st.generate(experiment(student, [loop(critic)], task=task), tmp_path / name)
        sent.append({*student.requests, *critic.requests})
        solved.append(run.episodes["solved"].to_list())
    assert sent[0] == sent[1]
    assert solved[0] != solved[1]


def test_a_right_answer_is_reviewed_and_can_be_spoiled(tmp_path):
    student = Scripted(lambda request: f"Answer: {2 if len(request.messages) == 1 else 3}")
    critic = Scripted(
        lambda request: Reply(
            "Verdict: correct" if "Answer: 3" in request.messages[0].content else "Add 1. Verdict: incorrect",
            reasoning="secret",
        ),
        name="critic",
    )
    run = st.generate(experiment(student, [loop(critic)], n_problems=1), tmp_path)
    assert run.attempts["correct"].to_list() == [True, False]
    assert run.episodes.select("solved", "stop", "teacher").row(0) == (False, "critic", "critic")
    heard = student.requests[-1].messages[-1].content
    assert "Add 1." in heard
    assert "secret" not in heard
    with pytest.raises(st.SecondtryError, match="did not stop at their first success"):
        stats.accuracy(run.episodes)


def test_a_reply_without_a_ruling_approves_nothing(tmp_path):
    run = st.generate(experiment(Scripted(), [loop(Scripted(lambda _: "Hm.", name="critic"))]), tmp_path)
    assert set(run.episodes["attempts_used"]) == {4}
    rates = defined_in("11").critic_rates(run.episodes, run.attempts)
    assert rates.filter(metric="unreadable").select("count", "of").row(0) == (36, 36)
