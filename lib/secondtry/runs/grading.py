"""Runs verifiers beside generation."""

import asyncio
import os
from contextlib import nullcontext

from secondtry.base.errors import EpisodeError
from secondtry.runs.threads import in_thread
from secondtry.tasks.base import Problem, Task, Verdict

# The lib's verifiers bound their own time, far below this. A user's own may not.
GIVE_UP_SECONDS = 1800


class Graders:
    def __init__(self) -> None:
        self._slots = asyncio.Semaphore(os.cpu_count() or 1)
        self._pending = 0

    def busy(self) -> bool:
        return self._pending > 0

    async def verify(self, task: Task, problem: Problem, response: str) -> Verdict:
        self._pending += 1
        try:
            async with nullcontext() if getattr(task, "limits_itself", False) else self._slots:
                result = in_thread(lambda: task.verify(problem, response))
                return await asyncio.wait_for(asyncio.wrap_future(result), GIVE_UP_SECONDS)
        except TimeoutError:
            raise EpisodeError(f"the verifier of {task.label} did not answer in time") from None
        finally:
            self._pending -= 1
