"""Calls the user's functions, plain or async, and makes a model of one."""

import asyncio
import inspect
import threading
import time
import traceback
from collections.abc import Awaitable, Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from secondtry.base.errors import EpisodeError, SecondtryError
from secondtry.base.hashing import digest
from secondtry.models import Model, Reply, Request, redacted
from secondtry.models.reasoning import split_reasoning
from secondtry.runs.threads import in_thread

_SHORTEST_SECRET = 5  # characters; a shorter value would match by chance
_LOOPS: list[asyncio.AbstractEventLoop] = []  # at most one
_STARTING = threading.Lock()


def background_loop() -> asyncio.AbstractEventLoop:
    """It lasts as long as the process, since an async client stays bound to the loop of its first call."""
    with _STARTING:  # the first cases of a run ask for it at the same moment
        if not _LOOPS:
            _LOOPS.append(asyncio.new_event_loop())
            threading.Thread(target=_LOOPS[0].run_forever, name="secondtry-user", daemon=True).start()
        return _LOOPS[0]


def finished(result: Any) -> Any:
    """What a function returned, once it has been awaited if it has to be."""

    async def wait(awaitable: Awaitable[Any]) -> Any:
        return await awaitable

    if not inspect.isawaitable(result):
        return result
    return asyncio.run_coroutine_threadsafe(wait(result), background_loop()).result()


def failure(whose: str, error: BaseException, case: Mapping[str, Any] | None = None) -> EpisodeError:
    """An exception says nothing of the model. Runs are shared, so no folder, code or case is kept."""
    ours = str(Path(__file__).parents[1])
    places = [(frame.f_code, line) for frame, line in traceback.walk_tb(error.__traceback__)]
    lines = [
        f'  File "{Path(code.co_filename).name}", line {line}, in {code.co_name}'
        for code, line in places
        if not code.co_filename.startswith(ours)
    ]
    shown = [*lines[:4], "  …", *lines[-2:]] if len(lines) > 7 else lines
    cause = without_fields(f"{type(error).__name__}: {error}".removesuffix(": "), case or {})
    return EpisodeError(redacted("\n".join([f"your {whose} raised {cause[:1000]}", "Traceback:", *shown])))


def without_fields(text: str, case: Mapping[str, Any], seen: str = "") -> str:
    """`text` with the name of each of the case's fields for its value, unless the model has `seen` it."""
    fields = [(held, name) for name, value in case.items() for held in _texts(value) if held not in seen]
    for held, name in sorted(fields, key=lambda pair: -len(pair[0])):
        text = text.replace(held, f"[{name}]").replace(repr(held)[1:-1], f"[{name}]")
    return text


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, Mapping | list | tuple | set):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(item)
    elif len(text := str(value)) >= _SHORTEST_SECRET:
        yield text


class FunctionModel(Model):
    """A function from chat messages to text. Only its `version` can tell which model is behind it."""

    def __init__(self, function: Callable[..., Any], version: str, concurrency: int) -> None:
        named = function.func if isinstance(function, partial) else function
        self.name = self.spec = getattr(named, "__name__", type(named).__name__).strip("<>")
        self.capacity, self._function, self._version = concurrency, function, version
        self.unversioned = not version

    def identity(self) -> dict[str, Any]:
        return {"function": digest(self._version)}

    def known_identity(self) -> dict[str, Any]:
        return {} if self.unversioned else self.identity()

    async def require_continuation(self) -> None:
        raise SecondtryError("A function cannot continue a prefix: name a model, such as hf:ORG/NAME.")

    async def generate(self, request: Request, on_text: Callable[[str], None] | None = None) -> Reply:
        messages, began = [dict(vars(message)) for message in request.messages], time.monotonic()

        def call() -> Any:
            try:
                return finished(self._function(messages))
            except Exception as error:  # here, since asyncio drops the traceback of a TimeoutError
                raise failure("model function", error) from None

        said = await asyncio.wrap_future(in_thread(call))
        if isinstance(said, Reply):
            return said
        if said is None:  # as a client gives it for a refusal, or for thinking that used up the budget
            raise EpisodeError("your model function returned None")
        if not isinstance(said, str):
            raise SecondtryError(f"The model function gave {said!r:.60}: return the reply's text.")
        reasoning, text = split_reasoning(said)
        return Reply(text, reasoning=reasoning, seconds=time.monotonic() - began)
