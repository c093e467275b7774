"""Feedback written into the student's own response, which the student then continues."""

from dataclasses import dataclass
from typing import ClassVar

from secondtry.base.errors import SecondtryError
from secondtry.loop.condition import Source
from secondtry.loop.editors import steps
from secondtry.loop.editors.edit import Edit, WithEditor
from secondtry.loop.editors.puzzles import is_puzzle, states_solution
from secondtry.loop.editors.splicing import prefix_of, splice
from secondtry.loop.leaks import result_spans
from secondtry.loop.roles import Student, as_model
from secondtry.loop.sources.generic import Generic
from secondtry.loop.sources.placebo import Placebo
from secondtry.loop.steps import Grade, Prompt, Steps, steps_of
from secondtry.loop.turn import Turn
from secondtry.models import Model
from secondtry.tasks.base import Feedback, Notes, Verdict


@dataclass(frozen=True)
class InPlace(WithEditor):
    """A delivery that edits the student's own response, cuts what follows, and has the student continue it.

    The student's model must be able to continue a prefix. Where an edit fails, the student sees no feedback
    and starts afresh, unless the editor has `keep_on_failure`.

    Args:
        editor: What turns the feedback into an edit: `ModelEditor`, `StepEditor`, `RuleEditor` or `CutOnly`.

    Example:
        Condition("in place", Rule(), InPlace(RuleEditor()))
    """

    kind: ClassVar[str] = "in_place"

    def continuing(self, student: Student) -> Model:
        return as_model(student.model)

    def check_source(self, source: Source | None) -> None:
        is_generic = isinstance(source, Generic) and source.report == "none"
        if source is None or is_generic or isinstance(source, Placebo):
            raise SecondtryError(
                "An in-place edit needs feedback on the response itself: "
                "give a source such as FeedbackAgent(model) or Rule()."
            )
        super().check_source(source)

    def __call__(self, turn: Turn, feedback: Feedback) -> Steps[Prompt]:
        edit: Edit = yield from steps_of(self.editor(turn, feedback))
        pieces = splice(turn.task, turn.last.response, edit) if edit.changes else []
        if not edit.changes and getattr(self.editor, "keep_on_failure", False):
            pieces = splice(turn.task, turn.last.response, Edit(edit.status, invitation=steps.INVITATION))
        prefix = prefix_of(pieces)
        notes: Notes = {
            "edit_status": edit.status,
            "edit_failed": not edit.changes,
            "handed_over": bool(prefix) and (yield from _holds_answer(turn, prefix)),
        }
        return Prompt(turn.opening, prefix, notes, {"edit": pieces})


def _holds_answer(turn: Turn, prefix: str) -> Steps[bool]:
    if is_puzzle(turn.task):
        stated = states_solution(turn.problem, prefix)
    else:
        stated = not turn.task.is_code and bool(result_spans(prefix, turn.problem.answer))
    if stated:
        return True
    verdict: Verdict = yield Grade(turn.problem, prefix, opening=False)
    return verdict.correct
