import contextvars
import random
import threading
import time

import pytest

from secondtry.runs import threads

CASE = contextvars.ContextVar("case", default=None)


def test_work_never_waits_for_other_work_and_leaves_nothing_to_the_next():
    together = threading.Barrier(20, timeout=30)

    def work():
        before = CASE.get()
        CASE.set("used")
        together.wait()
        return before

    for _ in range(3):
        assert [each.result() for each in [threads.in_thread(work) for _ in range(20)]] == [None] * 20
    with pytest.raises(SystemExit):
        threads.in_thread(lambda: exit(1)).result()


def test_no_work_is_lost_to_a_thread_that_is_leaving(monkeypatch):
    monkeypatch.setattr(threads, "_IDLE_SECONDS", 0.0005)
    chance = random.Random(0)
    for number in range(300):
        assert threads.in_thread(lambda number=number: number).result(timeout=30) == number
        time.sleep(chance.uniform(0, 0.001))
