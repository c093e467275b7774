"""Two small jobs to try `compare` on, in a made-up shop: text to SQL, and a customer's order to JSON."""

import json
import random
import re
import sqlite3
from collections import Counter
from contextlib import closing
from datetime import date, timedelta
from typing import Any

from secondtry.base.locations import DATA

__all__ = ["CASES", "ORDER", "order_prompt", "orders", "prompt", "rows", "unfenced"]

CASES = DATA / "examples" / "shop.csv"  # id, question, sql, and a group for questions of one pattern
_SCRIPT = (DATA / "examples" / "shop.sql").read_text(encoding="utf-8")
_READING = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE)
_MOST_STEPS = 1_000_000  # of SQLite's machine, where a right query takes a few thousand
_LONGEST_VALUE = 10_000

_PRODUCTS = ("kettle", "toaster", "blender", "teapot", "rake", "shovel", "stapler", "lamp", "desk", "hammer")
_QUANTITIES = {"three": 3, "half a dozen": 6, "eight": 8, "a dozen": 12, "15": 15, "twenty": 20, "40": 40}
_REQUESTS = ("We need {} by {}.", "Could we have {} by {}?", "Please put us down for {}, no later than {}.")
_DATES = ("{day} {month} {year}", "{month} {day}, {year}", "{day} {month:.3} {year}")
_MONTHS = "January February March April May June July August September October November December"
_SHIPPING = {
    "standard": ("Ordinary post is fine.", "The usual delivery will do.", "Send them the slow, cheap way."),
    "express": ("Send them by your fastest courier.", "We will pay for rush delivery.", "Ship overnight."),
    "pickup": ("We will collect them ourselves.", "Our driver will come for them.", "I'll fetch them."),
}
ORDER = {  # a JSON Schema
    "type": "object",
    "properties": {
        "product": {"enum": list(_PRODUCTS)},
        "quantity": {"type": "integer"},
        "due": {"type": "string", "pattern": "^[0-9]{4}-[0-9]{2}-[0-9]{2}$"},
        "shipping": {"enum": list(_SHIPPING)},
    },
    "required": ["product", "quantity", "due", "shipping"],
    "additionalProperties": False,
}


def prompt(case: dict[str, Any]) -> list[dict[str, str]]:
    """The schema, one worked example, and the case's question."""
    schema = _SCRIPT.partition("\n\n")[0]
    return [
        {"role": "system", "content": f"Answer with one SQLite query and nothing else.\n\n{schema}"},
        {"role": "user", "content": "How many suppliers are there?"},
        {"role": "assistant", "content": "SELECT count(*) FROM suppliers;"},
        {"role": "user", "content": case["question"]},
    ]


def rows(reply: str) -> Counter[tuple[Any, ...]]:
    """The rows that a reply's query gives, in no order. It raises `sqlite3.Error` if the query fails.

    A model wrote the query, so it runs on a copy in memory, may only read, and is stopped if it goes on.
    """
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript(_SCRIPT)
        database.set_authorizer(
            lambda action, *_: sqlite3.SQLITE_OK if action in _READING else sqlite3.SQLITE_DENY
        )
        database.set_progress_handler(lambda: True, _MOST_STEPS)
        database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _LONGEST_VALUE)
        return Counter(database.execute(unfenced(reply)))


def unfenced(reply: str) -> str:
    """The reply's first block of code, or all of it if there is none."""
    fenced = re.search(r"```(?:\w*\n)?(.*?)(?:```|$)", reply, re.DOTALL)
    return fenced[1] if fenced else reply


def orders(n: int, seed: int = 0) -> list[dict[str, Any]]:
    """Cases drawn independently: a customer's message as `question`, and the `order` that it means."""
    draw, cases = random.Random(seed), []
    for number in range(1, n + 1):
        product, amount, shipping = (draw.choice(list(each)) for each in (_PRODUCTS, _QUANTITIES, _SHIPPING))
        due = date(2027, 1, 1) + timedelta(draw.randrange(365))
        when = draw.choice(_DATES).format(day=due.day, month=_MONTHS.split()[due.month - 1], year=due.year)
        request = draw.choice(_REQUESTS).format(f"{amount} {product}s", when)
        message = f"{request} {draw.choice(_SHIPPING[shipping])}"
        order = {"product": product, "quantity": _QUANTITIES[amount], "due": str(due), "shipping": shipping}
        cases.append({"id": f"order{number}", "question": message, "order": order})
    return cases


def order_prompt(case: dict[str, Any]) -> list[dict[str, str]]:
    """The schema, one worked example, and the case's message."""
    rule = f"Answer with the order as JSON and nothing else. It must fit this schema.\n\n{json.dumps(ORDER)}"
    example = {"product": "lamp", "quantity": 2, "due": "2026-11-30", "shipping": "standard"}
    return [
        {"role": "system", "content": rule},
        {"role": "user", "content": "I'd like two lamps by 30 November 2026, with standard shipping."},
        {"role": "assistant", "content": json.dumps(example)},
        {"role": "user", "content": case["question"]},
    ]
