"""A condition: a source that decides what is said, and a delivery that decides how the student sees it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal, Self, TypeAlias

from secondtry.base.errors import SecondtryError
from secondtry.loop.roles import Student
from secondtry.loop.steps import Prompt, Steps
from secondtry.loop.turn import Turn
from secondtry.models import Model
from secondtry.tasks.base import Feedback, Notes, Task

Said: TypeAlias = Feedback | str | None
Source: TypeAlias = Callable[[Turn], Said | Steps[Said]]
Delivery: TypeAlias = Callable[[Turn, Feedback], Prompt | Steps[Prompt]]
# Sees each turn from attempt 2 on, and adds notes to its last attempt; the student never learns of it.
Observer: TypeAlias = Callable[[Turn], Notes | Steps[Notes]]
StopRule: TypeAlias = Callable[[Turn], bool | Steps[bool]]

_COLUMNS = ("teacher", "source", "delivery", "history", "reference", "report", "editor", "stop")


@dataclass(frozen=True)
class Part:
    """The base of sources, deliveries and observers. Your own may be a plain function instead.

    Subclass it to give a part settings that show in the tables. `kind` names it there, `columns` fills
    columns such as `teacher`, and `bound` may refuse a task before any call is made.

        @dataclass(frozen=True)
        class Reflector(Part):
            kind = "reflector"
            model: str

            def columns(self):
                return {"teacher": open_model(self.model).name}

            def __call__(self, turn):
                reply = yield from turn.ask(self.model, f"What is wrong? {turn.last.response}", Sampling())
                return reply.text
    """

    kind: ClassVar[str]  # recorded runs are found by it, so it never changes
    # Raise it when the code changes what is sent, so that stored episodes are not extended. Changes to
    # the UPPER_CASE strings of the part's module are noticed without it.
    version: ClassVar[int] = 1
    borrows: ClassVar[bool] = False  # it needs `Turn.pool`
    blind: ClassVar[bool] = False  # a delivery that shows the student nothing of what was said
    approves: ClassVar[bool] = False  # a source whose feedback has the note "approved"
    plays: ClassVar[bool] = False  # a delivery that takes the place of the whole loop
    makes_attempt: ClassVar[bool] = False  # an observer that has the student answer once more, for the plan

    def bound(self, task: Task, student: Student) -> Self:
        """Fill in what depends on the task or the student, and refuse what cannot work with them."""
        return self

    def check_source(self, source: Source | None) -> None:
        """As a delivery, refuse a source that makes no sense with it."""

    def check_delivery(self, delivery: object) -> None:
        """As an observer, refuse a delivery that leaves it nothing to see."""

    def continuing(self, student: Student) -> Model | None:
        """As a delivery, the model that must be able to continue a prefix."""
        return None

    def columns(self) -> dict[str, str]:
        """Its entries among the outcome table's columns."""
        return {}


def bind(part: Any, task: Task, student: Student) -> Any:
    return part.bound(task, student) if isinstance(part, Part) else part


def kind_of(part: object) -> str:
    if part is None:
        return "none"
    return part.kind if isinstance(part, Part) else getattr(part, "__name__", type(part).__name__)


def columns_of(part: object) -> dict[str, str]:
    return part.columns() if isinstance(part, Part) else {}


@dataclass(frozen=True)
class Condition:
    """One way of retrying: what is said after a failed attempt, and how the student sees it.

    Renaming a condition, or giving it more attempts, keeps its stored episodes.

    Args:
        name: Its name in tables.
        source: What is said: a part such as `Teacher()`, a function of a `Turn` that returns text, or None.
        delivery: How the student sees it: `Fresh()`, `Dialogue()`, `Memory()`, `InPlace(...)` or a function.
        stop: When an episode ends before its budget does. "success" is at the first right answer, "critic"
            when the source approves, and "never" not at all. A function of a `Turn` ends it by returning
            True. Except under "success", only the last answer is scored, and a verdict needs a control
            with the same rule and a `Fresh()` delivery.
        observers: Parts that take notes on each retry, unseen by the student.
        teacher: The model that your own source calls, for the `teacher` column and its price.

    Example:
        def parses(turn):
            return turn.last.response.startswith("{")

        told = Condition("told", lambda turn: "That is not JSON.", Dialogue(), stop=parses)
        control = Condition("resample", None, Fresh(), stop=parses)
    """

    name: str = field(compare=False)
    source: Source | None
    delivery: Delivery
    stop: Literal["success", "critic", "never"] | StopRule = "success"
    observers: tuple[Observer, ...] = ()
    teacher: str = field(default="", compare=False, kw_only=True)

    def __post_init__(self) -> None:
        object.__setattr__(self, "observers", tuple(self.observers))
        if self.stop not in ("success", "critic", "never") and not callable(self.stop):
            raise SecondtryError(f"stop is {self.stop!r}: give success, critic, never or a function.")
        if not callable(self.delivery) or not (self.source is None or callable(self.source)):
            raise SecondtryError(f"The source and the delivery of {self.name} must be parts or functions.")
        if self.stop == "critic" and not getattr(self.source, "approves", self.source is not None):
            raise SecondtryError(
                f"{self.name} stops on approval, which its source never gives: use a critic."
            )
        # A blind retry under a critic needs the critic to stop it, and hears nothing of what it says.
        if isinstance(self.delivery, Part) and not (self.delivery.blind and self.stop == "critic"):
            self.delivery.check_source(self.source)
        for observer in self.observers:
            if isinstance(observer, Part):
                observer.check_delivery(self.delivery)

    def bound(self, task: Task, student: Student) -> Self:
        return replace(
            self,
            source=bind(self.source, task, student),
            delivery=bind(self.delivery, task, student),
            observers=tuple(bind(observer, task, student) for observer in self.observers),
        )

    def columns(self) -> dict[str, str | None]:
        # Rules of two names are two rules, whose episodes are never compared.
        stop = self.stop if isinstance(self.stop, str) else f"check {kind_of(self.stop).strip('<>_')}"
        stop = stop.replace("check check", "check")
        kinds = {"source": kind_of(self.source), "delivery": kind_of(self.delivery), "stop": stop}
        parts = columns_of(self.source) | columns_of(self.delivery)
        if self.teacher:
            parts["teacher"] = self.teacher
        return {**dict.fromkeys(_COLUMNS), **kinds, **parts}
