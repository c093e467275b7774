"""Threads for code that may hang. Those of `concurrent.futures` would keep the interpreter from exiting."""

import contextvars
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")
_Job = tuple[contextvars.Context, Callable[[], Any], "Future[Any]"]

_IDLE_SECONDS = 5
# Starting a thread makes the scheduler wait until it runs, so one that has finished is used again.
_idle: list[SimpleQueue[_Job]] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


def in_thread(work: Callable[[], T]) -> "Future[T]":
    """Start `work` at once, in a copy of the caller's context."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()
    try:
        jobs = _idle.pop()
    except IndexError:
        threading.Thread(target=_serve, args=(jobs := SimpleQueue(),), daemon=True).start()
    jobs.put((contextvars.copy_context(), work, future))
    return future


def _serve(jobs: SimpleQueue[_Job]) -> None:
    while True:
        try:
            _run(*jobs.get(timeout=_IDLE_SECONDS))
            _idle.append(jobs)
        except Empty:
            with suppress(ValueError):  # it has just been taken, and a job is on its way
                return _idle.remove(jobs)


def _run(context: contextvars.Context, work: Callable[[], Any], future: "Future[Any]") -> None:
    try:
        future.set_result(context.run(work))
    except BaseException as error:
        future.set_exception(error)
