"""A way to retry, as a rewrite of the request that the user's loop makes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from secondtry.base.errors import SecondtryError
from secondtry.models import Model, Sampling

_OUR_ARMS = ("resample", "feedback", "rival", "try_again", "placebo")


@dataclass(frozen=True)
class Retry:
    """Another way to retry, for `policies`. What you leave out stays as your loop has it.

    Args:
        message: A function from your loop's feedback to the text to send instead. If it gives None, nothing
            is sent and the rejected reply is left out too, which is a blind retry.
        keep_reply: Whether the rejected reply stays in view. Without it, the message joins the prompt.
        model: The model for retries. The first attempt keeps its own.
        temperature: The temperature for retries.
        prefix: A function from the rejected reply and your feedback to the text that the next reply starts
            with, such as all that stands before the fault. The model must be able to continue it, and
            `compare_loop` refuses it.

    Example:
        policies = {
            "note": Retry(keep_reply=False),
            "big": Retry(model="large@http://localhost:8000/v1"),
            "big_blind": Retry(message=lambda feedback: None, model="large@http://localhost:8000/v1"),
        }
    """

    message: Callable[[str], str | None] | None = None
    keep_reply: bool = True
    model: str | Model | Callable[[list[dict[str, str]]], Any] | None = None
    temperature: float | None = None
    prefix: Callable[[str, str], str] | None = field(default=None, metadata={"added": True})

    def __post_init__(self) -> None:
        if self.message is not None and not callable(self.message):
            raise SecondtryError(
                f'message is {self.message!r:.60}: give a function, such as lambda feedback: "Try again."'
            )
        if self.prefix is not None and not callable(self.prefix):
            raise SecondtryError(f"prefix is {self.prefix!r:.60}: give a function of a reply and feedback.")
        if self.temperature is not None:
            Sampling(self.temperature)


def _nothing(feedback: str) -> None:
    return None


BLIND = Retry(_nothing, keep_reply=False)


def checked(policies: Mapping[str, Retry] | None) -> dict[str, Retry]:
    if not isinstance(policies or {}, Mapping) or not all(
        isinstance(each, Retry) for each in (policies or {}).values()
    ):
        raise SecondtryError('policies cannot be read: give names, as in {"note": Retry(keep_reply=False)}.')
    if taken := [name for name in policies or {} if name in _OUR_ARMS]:
        raise SecondtryError(f"A policy cannot be named {taken[0]}, which is one of our arms: rename it.")
    return dict(policies or {})
