"""Tables for a notebook's reader: what was run, and estimates side by side."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields, is_dataclass
from typing import Any

import polars as pl
from IPython.display import HTML, display

from secondtry.base.markup import paragraph
from secondtry.loop.condition import Condition
from secondtry.loop.roles import Student, as_model
from secondtry.plots.export import interval_text, table_html
from secondtry.runs.experiment import Experiment
from secondtry.runs.store.run import Run

_SIZES = ("task", "problems", "repeats", "attempts")
_ROLE = ("role", "models", "temperature", "tokens a reply")
_NOTE = "The settings of this run. Problems, attempts and tokens are upper limits."


def interval_table(
    estimates: pl.DataFrame, across: str, by: Sequence[str], *, scale: float = 100, digits: int = 1
) -> pl.DataFrame:
    """Estimates with their intervals as text, in one column for each value of `across`.

    Args:
        estimates: A table with `estimate, low, high, n`, such as `stats.mean` gives.
        across: The column whose values become columns.
        by: The columns that name a row. A row's `n` is the largest among its estimates.
        scale: 100 shows shares in percent. For tokens, give 1.
        digits: The decimals to show.

    Example:
        interval_table(stats.accuracy(episodes, ["condition"]), "attempt", ["condition"])
    """
    texts = estimates.with_columns(interval_text(scale=scale, digits=digits), pl.max("n").over(by))
    return texts.pivot(across, index=[*by, "n"], values="estimate")


def retries(run: Run, **notes: pl.DataType | type[pl.DataType]) -> pl.DataFrame:
    """A run's attempts from the second on. Each of `notes` is a column, even if no attempt has that note.

    Example:
        retries(run, edit_failed=pl.Boolean)
    """
    later = run.attempts.filter(pl.col("attempt") > 1)
    return pl.concat([later, pl.DataFrame(schema=notes)], how="diagonal_relaxed")


class Settings:
    """Holds a place near the top of a notebook for the models, sizes and temperatures of its experiments."""

    def __init__(self) -> None:
        self._parts: dict[str, pl.DataFrame] = {}
        waiting = paragraph("The models, sizes and temperatures appear here once the experiment is defined.")
        self._handle = display(HTML(waiting), display_id=True)

    def describe(self, experiments: Iterable[Experiment], part: str) -> None:
        self._parts[part] = settings_of(experiments).select(pl.lit(part).alias("part"), pl.all())
        table = pl.concat(self._parts.values())
        if table["part"].n_unique() == 1:
            table = table.drop("part")
        if (table["repeats"] == "1").all():
            table = table.drop("repeats")
        if self._handle:
            self._handle.update({"text/html": table_html(table, _NOTE), "text/plain": _NOTE}, raw=True)


def settings_of(experiments: Iterable[Experiment]) -> pl.DataFrame:
    """A row for each task and role, or several where the settings differ."""
    rows = [
        (
            *map(str, (each.task.label, each.n_problems or "all", each.repeats, each.attempts)),
            *role,
            given.name,
        )
        for each in experiments
        for student in each.students
        for given in each.conditions
        for role in _roles(each, student, given.bound(each.task, student))
    ]
    table = pl.DataFrame(rows, dict.fromkeys((*_SIZES, *_ROLE, "conditions"), pl.String), orient="row")
    names = pl.col("models", "conditions").unique(maintain_order=True).str.join(", ")
    return table.group_by(pl.exclude("models", "conditions"), maintain_order=True).agg(names)[table.columns]


def _roles(experiment: Experiment, student: Student, condition: Condition) -> Iterator[tuple[str, ...]]:
    temperature = f"{student.sampling.temperature:g}"
    if student.retry_sampling != student.sampling:
        temperature += f" ({student.retry_sampling.temperature:g} when asked the same again)"
    yield "student", student.label, temperature, f"{student.sampling.max_tokens:,}"
    helpers: dict[str, Iterable[object]] = {
        "teacher": [condition.source],
        "editor": [condition.delivery],
        # An audit of leaks without a model is a rule.
        "auditor": [each for each in condition.observers if getattr(each, "model", True)],
        "judge": [experiment.judge] if experiment.task.needs_judge else [],
    }
    for role, parts in helpers.items():
        callers = [caller for part in parts for caller in _callers(part)]
        for each in callers:
            model = as_model(each.model or student.model)
            yield role, model.name, f"{each.sampling.temperature:g}", f"{each.sampling.max_tokens:,}"
        if not callers and (name := condition.columns().get(role)):
            yield role, name, "", ""


def _callers(part: Any) -> Iterator[Any]:
    """Those that call a model, among a part and the parts inside it, as a placebo holds its teacher."""
    if hasattr(part, "sampling") and hasattr(part, "model"):
        yield part
    elif is_dataclass(part):
        for field in fields(part):
            yield from _callers(getattr(part, field.name))
