"""The base of the parts that put one question to one model."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Self

from secondtry.loop.condition import Part
from secondtry.loop.examples import shown
from secondtry.loop.roles import Student, as_model
from secondtry.loop.steps import Steps
from secondtry.loop.turn import Turn
from secondtry.models import Message, Model, Reply, Sampling
from secondtry.tasks.base import Task


@dataclass(frozen=True)
class ModelPart(Part):
    model: Model | str | None = None  # None is the student's own model
    sampling: Sampling = field(default_factory=lambda: Sampling(temperature=0, top_p=1, max_tokens=2048))
    worked_example: bool = field(default=False, kw_only=True)  # small models need them to keep to the form

    def __post_init__(self) -> None:
        if self.model is not None:
            object.__setattr__(self, "model", as_model(self.model))

    def bound(self, task: Task, student: Student) -> Self:
        return replace(self, model=self.model or student.model)

    @property
    def model_name(self) -> str:
        assert self.model, "a part is bound before it is labelled"
        return as_model(self.model).name

    def examples(self) -> Iterable[tuple[str, str]]:
        """Questions like its own, each with a good reply."""
        return ()

    def ask(self, turn: Turn, question: str, role: str) -> Steps[Reply]:
        chat = [*shown(turn.task, self.examples() if self.worked_example else ()), Message("user", question)]
        return turn.ask(self.model or turn.student.model, chat, self.sampling, role)
