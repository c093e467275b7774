"""Runs a user's loop, and tries whether it does in a thread what it does alone."""

import gc
import random
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from secondtry.base.errors import EpisodeError, SecondtryError
from secondtry.compare.cases import Case, own_copy
from secondtry.compare.own_code import finished
from secondtry.compare.relay import Asked, Relay, Server
from secondtry.runs.foreground import Errands

Loop = Callable[[Case, Server], Any]
_YOUNG_OBJECTS = 100_000
_PARSER_TRIES = 20
_TRIALS, _TOO_MANY = 20, 2  # one difference may be a flaky test of the user's


@contextmanager
def fewer_collections() -> Iterator[None]:
    """Each collection of garbage stops all loops, and a full one walks the classes of their clients."""
    usual = gc.get_threshold()
    gc.freeze()
    gc.set_threshold(usual[0] and max(usual[0], _YOUNG_OBJECTS))
    try:
        yield
    finally:
        gc.set_threshold(*usual)
        gc.unfreeze()


def run_loop(loop: Loop, case: Case, server: Server, heard: list[Asked]) -> Any:
    """Python 3.11's parser fails if threads share it (CPython's gh-106905), as they do in DSPy."""
    for _ in range(_PARSER_TRIES):
        try:
            return finished(loop(own_copy(case), server))
        except SystemError as error:
            if heard or "AST" not in str(error):
                raise
            time.sleep(random.random() / 10)
    return finished(loop(own_copy(case), server))


@dataclass
class ThreadTrial:
    """Plays the first episodes again on the caller's thread, with the replies that they had.

    A SQLite connection, an alarm or a shared file fails in threads, and a loop may take that for the model's
    mistake. No error then shows it, but alone the loop makes another number of calls.
    """

    relay: Relay
    caller: Errands
    gives_up: tuple[type[BaseException], ...]
    left: int = _TRIALS
    differences: int = 0

    def take_turn(self) -> bool:
        self.left -= 1
        return self.left >= 0

    def compare(
        self, loop: Loop, case: Case, names: tuple[str, str], earlier: list[Asked], raised: bool
    ) -> None:
        unused, heard = list(earlier), []

        def hear(asked: Asked) -> None:
            heard.append(asked)
            # A loop's own concurrent calls may come in another order, and a timing may change their text.
            if match := min(unused, key=lambda each: each.messages != asked.messages, default=None):
                unused.remove(match)
                asked.answer.set_result(match.answer.result())
            else:
                asked.answer.set_exception(EpisodeError())

        line, server = self.relay.open(hear, *names)
        try:
            self.caller.run(lambda: run_loop(loop, case, server, heard))
            differs = raised or len(heard) != len(earlier)
        except Exception as error:
            # A loop may also work only in a thread, as one that starts an event loop does in Jupyter.
            differs = len(heard) > len(earlier) or (raised and isinstance(error, self.gives_up))
        finally:
            self.relay.close(line)
        self.differences += differs
        if self.differences >= _TOO_MANY:
            raise SecondtryError(
                "Given the same replies, your loop does otherwise in a thread than alone, as it would with a "
                "SQLite connection, an alarm or a file that cases share: give parallel=False."
            )
