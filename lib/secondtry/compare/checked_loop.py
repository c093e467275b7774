"""The loop that `compare` runs for a user who gives a check: a chat, which each arm's `Retry` rewrites."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

from rapidfuzz.distance import Prefix

from secondtry.base.errors import SecondtryError
from secondtry.compare.cases import Posed
from secondtry.compare.control import Conversation
from secondtry.compare.own_code import failure
from secondtry.compare.retry import BLIND, Retry
from secondtry.compare.steadying import steadied
from secondtry.loop.condition import Part
from secondtry.loop.deliveries.dialogue import all_feedback
from secondtry.loop.deliveries.fresh import Fresh
from secondtry.loop.editors.splicing import Piece
from secondtry.loop.roles import Student, as_model
from secondtry.loop.steps import Prompt
from secondtry.loop.turn import Turn
from secondtry.models import Message, Model
from secondtry.models.wire import Entry, chat
from secondtry.tasks.base import Feedback


@dataclass(frozen=True)
class Checked(Part):
    """The check's own words."""

    kind: ClassVar[str] = "check"

    def __call__(self, turn: Turn) -> Feedback:
        from secondtry.loop.leaks import result_spans, seen_by_student

        assert isinstance(turn.problem, Posed)
        message = turn.last.verdict.reports["check"]
        answer = turn.problem.answer or turn.problem.stated_answer
        seen = seen_by_student(replace(turn, problem=replace(turn.problem, answer=answer)))
        is_handed_over = answer and result_spans(message, answer, seen)
        return Feedback(message, {"handed_over": True} if is_handed_over else {})


@dataclass(frozen=True)
class Verbatim(Part):
    """The whole chat so far, with nothing of ours added."""

    kind: ClassVar[str] = "dialogue"

    def columns(self) -> dict[str, str]:
        return {"history": "all"}

    def __call__(self, turn: Turn, feedback: Feedback) -> Prompt:
        return _retried(turn, [said.text for said in all_feedback(turn, feedback)], Retry())


@dataclass(frozen=True)
class Blind(Fresh):
    """That chat less its feedback, which leaves the first prompt."""

    def __call__(self, turn: Turn, feedback: Feedback) -> Prompt:
        said = [attempt.verdict.reports.get("check", "") for attempt in turn.attempts]
        prompt = _retried(turn, said, BLIND)
        is_greedy = turn.student.sampling.temperature == 0
        notes = {"warmed_to": turn.student.retry_temperature} if is_greedy else {}
        return replace(prompt, notes=notes, details={"withheld": said[-1]} if said[-1] else {})


@dataclass(frozen=True)
class Policy(Part):
    """That chat as one of the user's `policies` rewrites it."""

    kind: ClassVar[str] = "policy"
    retry: Retry

    def __call__(self, turn: Turn, feedback: Feedback) -> Prompt:
        prompt = _retried(turn, [said.text for said in all_feedback(turn, feedback)], self.retry)
        assert self.retry.model is None or isinstance(self.retry.model, Model)
        prompt = replace(prompt, model=self.retry.model, temperature=self.retry.temperature)
        return self._started(prompt, turn.last.response, feedback.text) if self.retry.prefix else prompt

    def continuing(self, student: Student) -> Model | None:
        return as_model(self.retry.model or student.model) if self.retry.prefix else None  # type: ignore[arg-type]

    def _started(self, prompt: Prompt, reply: str, feedback: str) -> Prompt:
        assert self.retry.prefix
        try:
            prefix = self.retry.prefix(reply, feedback)
        except Exception as error:
            raise failure("policy's prefix", error) from None
        if not isinstance(prefix, str):
            raise SecondtryError(f"A policy's prefix gave {prefix!r:.60}: return text, which may be empty.")
        kept = Prefix.similarity(reply, prefix)
        pieces = {"kept": reply[:kept], "pruned": reply[kept:], "inserted": prefix[kept:]}
        edit = [Piece(fate=fate, text=text) for fate, text in pieces.items() if text]  # type: ignore[typeddict-item]
        return replace(prompt, prefix=prefix, notes={"continued": bool(prefix)}, details={"edit": edit})


def _retried(turn: Turn, feedback: Sequence[str], retry: Retry) -> Prompt:
    def sent(feedback: Sequence[str]) -> tuple[Message, ...]:
        conversation = Conversation(lambda message, is_rebuilt: True, retry)
        messages = [vars(message) for message in turn.opening]
        move = conversation.hear(chat.conversation({"messages": messages}))
        for attempt, said in zip(turn.attempts, feedback, strict=True):
            messages += [
                {"role": "assistant", "content": attempt.response},
                {"role": "user", "content": said},
            ]
            move = conversation.hear(chat.conversation({"messages": messages}))
        return tuple(map(_message, move.sent))

    steady = list(map(steadied, feedback))
    return Prompt(sent(feedback), stored_as=sent(steady) if steady != list(feedback) else ())


def _message(entry: Entry) -> Message:
    return Message(entry.role, entry.text)  # type: ignore[arg-type]
