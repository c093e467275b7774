"""A helper that follows its worked examples to the letter must be understood."""

from dataclasses import replace

import pytest

import secondtry as st
from scripted import Scripted
from secondtry.loop import examples
from secondtry.loop.editors import steps
from secondtry.loop.steps import Answer, Attempt, Prompt
from secondtry.models import Reply

TASK = st.open_task("arithmetic")


def turn_on(index, task=TASK):
    problem = st.Problem("p", examples.EXAMPLE_QUESTIONS[index], examples.EXAMPLE_ANSWERS[index])
    attempt = Attempt(1, Prompt(()), examples.EXAMPLE_RESPONSES[index], "wrong", st.Verdict("wrong"))
    return st.Turn(task, problem, st.Student(Scripted()), attempts=(attempt,))


def imitated(asking):
    """Answer the part's one call with the reply that its examples give to that very question."""
    *shown, question = next(asking).request.messages
    replies = {asked.content: said.content for asked, said in zip(shown[::2], shown[1::2], strict=True)}
    with pytest.raises(StopIteration) as end:
        asking.send(Answer("key", Reply(replies[question.content]), stored=False))
    return end.value.value


def after(turn, message, prefix=""):
    prompt = Prompt((), prefix, {"edit_failed": False})
    retry = replace(turn.last, number=2, prompt=prompt, feedback=st.Feedback(message))
    return replace(turn, attempts=(turn.last, retry))


@pytest.mark.parametrize("index", [0, 1])
@pytest.mark.parametrize("think", [False, True])
def test_the_teachers_examples_are_messages_that_keep_the_answer_back(index, think):
    feedback = imitated(st.Teacher(think=think, worked_example=True)(turn_on(index)))
    assert feedback.text == examples.EXAMPLE_HINTS[index]
    assert examples.EXAMPLE_ANSWERS[index] not in feedback.text


@pytest.mark.parametrize("index", [0, 1])
def test_the_agents_and_the_editors_examples_mend_the_first_step(index):
    turn = turn_on(index)
    feedback = imitated(st.FeedbackAgent(worked_example=True)(turn))
    edit = imitated(st.ModelEditor(worked_example=True)(turn, feedback))
    assert not feedback.notes["masked"]
    assert (edit.status, edit.changes[0].start) == ("exact", 0)
    assert edit.changes[0].text == examples.EXAMPLE_EDITS[index]


def test_the_step_editors_example_is_an_edit():
    response = "\n".join(line[4:] for line in steps.EXAMPLE_STEPS.splitlines())
    turn = turn_on(0, st.open_task("zebra"))
    turn = replace(turn, attempts=(replace(turn.last, response=response),))
    edit = imitated(st.StepEditor(worked_example=True)(turn, st.Feedback(steps.EXAMPLE_FEEDBACK)))
    assert [change.text for change in edit.changes] == ["The Name of House 1 is Rosa.", ""]


def test_the_auditors_and_the_critics_examples_are_read():
    leak = imitated(
        st.LeakAudit(Scripted(), worked_example=True)(after(turn_on(1), examples.EXAMPLE_HINTS[1]))
    )
    assert (leak["leak_by_judge"], leak["leak_by_rule"]) == (False, False)
    edited = after(turn_on(0), examples.EXAMPLE_FIXES[0], examples.EXAMPLE_EDITS[0])
    assert imitated(st.EditAudit(worked_example=True)(edited))["edit_category"] == "appropriate"
    for think in (False, True):
        review = imitated(st.Critic(think=think, worked_example=True)(turn_on(0)))
        assert review.notes == {"approved": False, "feedback_status": "ok"}


def test_there_are_none_by_default_or_for_code():
    assert len(st.Teacher().chat(turn_on(0))) == 1
    assert len(st.Teacher(worked_example=True).chat(turn_on(0, st.open_task("programs")))) == 1
