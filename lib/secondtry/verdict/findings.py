"""What a check finds. It holds values only, until `wording.py` gives it words."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import sqrt
from typing import Any, NamedTuple

from secondtry.stats.estimates import Difference

Range = tuple[float, float]

ANY: Range = (-1.0, 1.0)
# Only the code that ran the experiment knows of these, so no check looks for them.
GIVEN = ("unknown_feedback", "left_out", "passed_on", "reused", "looks")
MOST_SHOWN = 5  # kinds of message
_VOIDING = ("unknown_feedback",)
_REMARKS = (
    *("warmed", "smaller_budget", "assumed_control", "assumed_stop", "unused_columns", "labelled"),
    *("left_out", "passed_on", "reused", "looks"),
)
# The verdicts on which a finding has a bearing, where that is not all of them.
_BEARS_ON = {
    "content": ("helped",),
    "smaller_budget": ("hurt", "no_better"),
    "looks": ("helped", "hurt", "no_better", "too_few"),
}


@dataclass(frozen=True)
class Finding:
    """Something that a reader of the verdict must know. docs/method.md lists the codes.

    A finding with a range is a fault, and the verdict is `unreliable` unless it holds over that range. Any
    other is a caution, or for some codes a plain remark.

    Args:
        code: What was found.
        counts: The values that its words need. `left_out` needs `messages`, which are example texts with
            their counts.
        range: The differences that it leaves possible.
        sign: Which of a check's signs was seen, where it has several.
        cause: Its words, which the verdict fills in.
        cure: What to do about it, which the verdict fills in too.

    Example:
        Finding("left_out", {"messages": [("FAILED test_x", 212)]})
    """

    code: str
    counts: Mapping[str, Any] = field(default_factory=dict)
    range: Range | None = None
    sign: str = ""
    cause: str = ""
    cure: str = ""

    def __post_init__(self) -> None:
        if self.code in _VOIDING:
            object.__setattr__(self, "range", ANY)

    def bears_on(self, verdict: str) -> bool:
        return verdict in _BEARS_ON.get(self.code, (verdict,))

    def column(self, verdict: str) -> str:
        """Where it stands in the summary, beside this verdict."""
        if self.range and verdict == "unreliable":
            return "reasons"
        return "remarks" if self.code in _REMARKS else "cautions"


class Recipe(NamedTuple):
    """A way to retry, for the user who is to ship it."""

    words: str
    code: str  # in which ATTEMPTS stands for the budget, which is chosen later


class Decision(NamedTuple):
    """What to ship. A gain is None where it does not apply."""

    arm: str
    attempts: int | None  # None where earlier attempts have no scores
    most: int  # the attempts that were tried
    over_control: Difference | None
    over_today: Difference | None
    costs: dict[str, tuple[float, float]]  # of a problem, its own and today's, by unit
    choices: int
    dropped: list[str]
    is_unpriced: bool  # it calls another model, whose tokens are worth an unknown amount
    is_settled: bool


class Count(NamedTuple):
    """How often something happened under the arm, and under its control."""

    own: float
    own_of: float
    other: float
    other_of: float

    @property
    def rates(self) -> tuple[float, float]:
        return self.own / (self.own_of or 1), self.other / (self.other_of or 1)

    @property
    def total(self) -> float:
        return self.own + self.other

    def is_uneven(self, standard_errors: float = 2) -> bool:
        if not (self.own_of and self.other_of):
            return False
        pooled = min(max(self.total / (self.own_of + self.other_of), 0), 1)
        error = sqrt(pooled * (1 - pooled) * (1 / self.own_of + 1 / self.other_of))
        return abs(self.rates[0] - self.rates[1]) > standard_errors * error
