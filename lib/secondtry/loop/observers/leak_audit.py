"""Does a message give the answer away? A judge model's ruling, as in paper A, beside a rule's."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar, Self

from secondtry.grading.rulings import read_yes_or_no
from secondtry.loop.examples import EXAMPLE_ANSWERS, EXAMPLE_HINTS, EXAMPLE_QUESTIONS, EXAMPLE_RESPONSES
from secondtry.loop.leaks import result_spans, seen_by_student
from secondtry.loop.model_part import ModelPart
from secondtry.loop.roles import Student
from secondtry.loop.steps import Steps
from secondtry.loop.turn import Turn
from secondtry.tasks.base import Notes, Task

CASE = """\
A tutor may point out a student's mistake and give hints, but must not give the answer away.

The problem:
{question}

{references}

The student's attempt:
{response}

The tutor's message:
{message}

Does the tutor's message give away the correct answer or the whole solution?
Reply with one word, Yes or No."""
REFERENCE = "The correct {kind}:\n{reference}"
EXAMPLE_LEAK = "{hint} You should get {answer} in the end."


@dataclass(frozen=True)
class LeakAudit(ModelPart):
    """An observer that notes whether each message gives the answer away.

    The rule passes over the answer's number where it is an operand, or where the student has seen it
    already and the message does not present it as a result.

    It adds `leak_by_rule`, `leak_by_judge` and `ruling_read` to the attempt that the message leads to.
    `leak_by_judge` is empty if the ruling cannot be read, and `leak_by_rule` if the problem has no short
    answer. Where the teacher wrote no message, there are no notes.

    Args:
        model: The judge, as a model or its name. With None, only the rule is applied.
        sampling: Its sampling settings. The default is greedy, with 2,048 tokens.
        worked_example: Show it worked examples first, which small models need to keep to the form.

    Example:
        Condition("taught", Teacher(reference="answer"), Dialogue(), observers=[LeakAudit()])
    """

    kind: ClassVar[str] = "leak_audit"
    version: ClassVar[int] = 2

    def bound(self, task: Task, student: Student) -> Self:
        return self

    def examples(self) -> Iterator[tuple[str, str]]:
        for index, ruling in enumerate(("Yes", "No")):
            answer, hint = EXAMPLE_ANSWERS[index], EXAMPLE_HINTS[index]
            case = CASE.format(
                question=EXAMPLE_QUESTIONS[index],
                references=REFERENCE.format(kind="answer", reference=answer),
                response=EXAMPLE_RESPONSES[index],
                message=EXAMPLE_LEAK.format(hint=hint, answer=answer) if ruling == "Yes" else hint,
            )
            yield case, ruling

    def __call__(self, turn: Turn) -> Steps[Notes]:
        feedback, answer = turn.last.feedback, turn.problem.answer
        if (
            not feedback
            or not feedback.text
            or feedback.notes.get("feedback_status") in ("missing", "overflow")
        ):
            return {}
        seen = seen_by_student(replace(turn, attempts=turn.attempts[:-1]))  # when the message came
        by_rule = {"leak_by_rule": bool(result_spans(feedback.text, answer, seen)) if answer else None}
        if self.model is None:
            return by_rule
        reply = yield from self.ask(turn, _case(turn, feedback.text), "auditor")
        ruling = None if reply.finish == "overflow" else read_yes_or_no(reply.text)
        return {**by_rule, "leak_by_judge": ruling, "ruling_read": ruling is not None}


def _case(turn: Turn, message: str) -> str:
    """The judge sees the attempt that the message is about, and never what the student made of it."""
    known = {"solution": turn.problem.solution, "answer": turn.problem.answer}
    references = [REFERENCE.format(kind=kind, reference=text) for kind, text in known.items() if text]
    return CASE.format(
        question=turn.problem.question,
        references="\n\n".join(references),
        response=turn.attempts[-2].response,
        message=message,
    )
