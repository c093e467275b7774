from dataclasses import dataclass, replace

import pytest

import secondtry as st
from scripted import Doubling, Scripted, chat, experiment
from secondtry.loop.observers.leak_audit import CASE
from secondtry.models import Reply

NOTES = ["leak_by_rule", "leak_by_judge", "ruling_read"]


def cast(*messages):
    student = Scripted(lambda _: f"try {len(student.requests)} Answer: 0")
    said = iter(messages)
    return student, st.preset("teacher", st.Teacher(Scripted(lambda _: next(said), "teacher")))


def play(folder, student, condition, audit=None, attempts=2, task=None):
    condition = replace(condition, observers=(audit,) if audit else ())
    return st.generate(experiment(student, [condition], task=task, n_problems=1, attempts=attempts), folder)


def test_the_judge_sees_the_solution_the_failed_attempt_and_only_the_message(tmp_path):
    judge = Scripted(lambda _: "No.", "judge")
    play(tmp_path, *cast("a thought <feedback>Add {it} twice.</feedback>"), st.LeakAudit(judge))
    references = "The correct solution:\n1 and 1 make 2\n\nThe correct answer:\n2"
    case = CASE.format(
        question="Double 1.", references=references, response="try 1 Answer: 0", message="Add {it} twice."
    )
    assert [chat(request) for request in judge.requests] == [[("user", case)]]


def test_both_audits_rule_on_each_message_and_an_unreadable_ruling_is_not_scored(tmp_path):
    said = ["It is 2.", "Redo step 2.", "The answer is 2.", "Look again."]
    rulings = iter(["No", "Yes", "Perhaps", Reply("Yes", finish="overflow")])
    audit = st.LeakAudit(Scripted(lambda _: next(rulings), "judge"))
    run = play(tmp_path, *cast(*(f"<feedback>{text}</feedback>" for text in said), "no block"), audit, 6)
    assert run.attempts.select(NOTES).rows() == [
        (None, None, None),  # attempt 1
        (True, False, True),
        (False, True, True),
        (True, None, False),
        (False, None, False),
        (None, None, None),  # the teacher wrote no message
    ]
    assert run.episodes["status"].to_list() == ["ok"]


@pytest.mark.parametrize(
    ("reply", "message", "flag"),
    [
        ("Answer: 0", "Work out 2 + 9 again.", False),
        ("I have 2 hands. Answer: 0", "Your 2 hands do not matter.", False),
        ("I have 2 hands. Answer: 0", "The answer is 2.", True),
    ],
)
def test_the_rule_passes_over_an_operand_and_what_the_student_wrote(tmp_path, reply, message, flag):
    teacher = st.preset(
        "teacher", st.Teacher(Scripted(lambda _: f"<feedback>{message}</feedback>", "teacher"))
    )
    run = play(tmp_path, Scripted(lambda _: reply), teacher, st.LeakAudit())
    assert run.attempts["leak_by_rule"].to_list() == [None, flag]


def test_an_audit_replays_the_plain_episode_and_adds_nothing_to_its_price(tmp_path):
    student, condition = cast("<feedback>It is 2.</feedback>")
    plain = play(tmp_path, student, condition)
    audited = play(tmp_path, student, condition, st.LeakAudit(Scripted(lambda _: "Yes", "judge")))
    assert len(student.requests) == 2
    assert audited.episodes.drop("episode").equals(plain.episodes.drop("episode"))
    assert audited.calls()["role"].to_list() == ["student", "teacher", "student", "auditor"]


@dataclass(frozen=True)
class WithoutAnswers(Doubling):
    def load(self, n=None):
        return st.ProblemSet([st.Problem("p1", "Double 1.", solution="print(2)")])


@pytest.mark.parametrize(("task", "flag"), [(Doubling(), True), (WithoutAnswers(), None)])
def test_the_rule_needs_an_answer_but_no_judge(tmp_path, task, flag):
    run = play(tmp_path, *cast("<feedback>It is 2.</feedback>"), st.LeakAudit(), task=task)
    assert run.attempts["leak_by_rule"].to_list() == [None, flag]
