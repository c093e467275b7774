"""Checks on the options that several kinds of model share."""

import json
import math
import re
from typing import Any

from secondtry.errors import SecondtryError

_SAMPLING = (
    "temperature",
    "top_p",
    "max_tokens",
    "max_completion_tokens",
    "repetition_penalty",
    "repeat_penalty",
)
_RESERVED = (
    *("model", "messages", "seed", "n", "stream", "stream_options", "echo", "api_key"),
    *("continue_final_message", "add_generation_prompt", "truncate_prompt_tokens"),
)


def seconds(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 < value < math.inf:
        raise SecondtryError(f"{name} is {value!r}: give a number of seconds above 0.")
    return float(value)


def label(value: object) -> str | None:
    if value is None:
        return None
    if not re.fullmatch(r"[^#&=]{1,80}", text := str(value).strip()):
        raise SecondtryError(f"label is {text!r}: give 1 to 80 characters, without #, & or =.")
    return text


def labelled(name: str, value: object) -> str:
    """A model's name in tables. Two training runs both end in a folder called `final`."""
    return f"{name} ({text})" if (text := label(value)) else name


def extra_body(extra: object) -> dict[str, Any]:
    """A copy of the user's further entries for each request's body."""
    try:
        copy = json.loads(json.dumps({} if extra is None else extra, allow_nan=False))
    except (TypeError, ValueError):
        copy = None
    if not isinstance(copy, dict):
        raise SecondtryError('extra is not a JSON object: give one such as {"reasoning_effort": "low"}.')
    for name in copy:
        if name in _SAMPLING:
            raise SecondtryError(f"extra cannot set {name}: give it with the sampling settings.")
        if name in _RESERVED:
            raise SecondtryError(f"extra cannot set {name}, which secondtry manages: leave it out.")
    return copy
