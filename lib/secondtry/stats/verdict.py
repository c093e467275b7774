"""Did a condition beat the baseline? As a table, and in plain words."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from secondtry.errors import SecondtryError
from secondtry.stats.curves import budgets, first_success, metrics, solved_within
from secondtry.stats.estimates import compare, holm
from secondtry.stats.groups import ARM, CONDITION_PARTS, By, Groups, baselines, names, problem_key, require
from secondtry.stats.intervals import ALPHA, DIFFERENCE_PADDING, SHARE, Floats, total
from secondtry.stats.planning import detectable_effect, problems_needed

MARGIN = 0.05  # the usual size below which a difference does not matter
# At this power for an effect of one margin, an interval is too narrow to hold both 0 and the margin.
_POWER_TO_SETTLE = 1 - ALPHA / 2


def verdicts(
    differences: pl.DataFrame, by: By = ("task", "student"), *, margin: float = MARGIN
) -> pl.DataFrame:
    """Judge the rows of a `difference` of shares. Each group of `by` is one family for Holm's correction.

    Adds `p_holm` and:

    - `verdict`: `helped` or `hurt` where `p_holm` is below 0.05; otherwise `no_better` where the interval
      ends below `margin`; otherwise `too_few`.
    - `problems_needed`, for `too_few`: about how many problems in all would give one of the other three.
    - `detectable_effect`: the smallest true difference that these problems find four times in five.
    """
    require(differences, "estimate", "high", "n", "test", "disagreement")
    judged = _judge(differences, by, margin)
    family_sizes = judged.select(pl.col("p_value").count().over(names(by) or [pl.lit(0)])).to_series()
    needed: list[int | None] = [None] * judged.height
    detectable: list[float | None] = [None] * judged.height
    for place, row in enumerate(judged.iter_rows(named=True)):
        if row["p_value"] is None:
            continue
        n, padding = row["n"], 2 * DIFFERENCE_PADDING
        # Padded like the interval, since a small run that saw no disagreement does not show there is none.
        disagreement = (n * row["disagreement"] + padding) / (n + padding)
        design = {"comparisons": family_sizes[place], "test": row["test"]}
        detectable[place] = detectable_effect(n, disagreement, **design)
        if row["verdict"] == "too_few":
            needed[place] = max(
                n + 1, problems_needed(margin, disagreement, power=_POWER_TO_SETTLE, **design)
            )
    return judged.with_columns(
        problems_needed=pl.Series(needed, dtype=pl.Int64),
        detectable_effect=pl.Series(detectable, dtype=pl.Float64),
    )


def _judge(differences: pl.DataFrame, by: By, margin: float) -> pl.DataFrame:
    if not 0.001 <= margin < 1:
        raise SecondtryError(f"The margin {margin} is out of range: give a share, such as 0.05 for 5 points.")
    significant = pl.col("p_holm") < ALPHA
    return holm(differences, by).with_columns(
        verdict=pl.when(significant & (pl.col("estimate") > 0))
        .then(pl.lit("helped"))
        .when(significant)
        .then(pl.lit("hurt"))
        .when(pl.col("high") < margin)
        .then(pl.lit("no_better"))
        .otherwise(pl.lit("too_few"))
    )


def summary(
    episodes: pl.DataFrame, baseline: str = "resample", *, by: By = ARM, margin: float = MARGIN
) -> pl.DataFrame:
    """One row an arm: its accuracy, and its verdict against the condition `baseline`.

    - `n`, `errors` (episodes), `max_attempts`; `acc_at_1`, `acc_at_k` and `auc`, with `_low` and `_high`.
    - `difference` (with `_low` and `_high`) in acc@k from the baseline's, on the `n_paired` problems that
      both have, at `compared_at` attempts: the smaller of their budgets.
    - `p_value`, `test` and the columns of `verdicts`, corrected within each task and student.
    - `worst_case` and `best_case`: the difference had every error, here and among the `baseline_errors`, gone
      against this arm or for it. `errors_matter` says whether either would change the verdict.

    The baseline's own comparison columns are empty.
    """
    columns = names([*names(by), "condition"])
    success, groups = first_success(episodes), Groups.of(episodes, columns)
    refuse_twins(episodes, columns)
    compared = groups.keys["condition"].ne_missing(baseline)
    partner = baselines(groups.keys, "condition", baseline, compared.to_list())
    budget = np.nan_to_num(budgets(episodes, groups), nan=1).astype(np.int64)
    shared_budget = np.where(partner >= 0, np.minimum(budget, budget[partner]), budget)
    errors = total(np.isnan(success) * 1.0, groups.group[groups.cell_of_row], groups.size).astype(np.int64)
    family = [name for name in columns if name not in ("condition", *CONDITION_PARTS)]

    def differences(own: Floats, other: Floats) -> pl.DataFrame:
        tables = [
            compare(groups, partner, solved_within(own, k), solved_within(other, k), SHARE)
            .with_row_index("_arm")
            .filter(shared_budget == k)
            for k in np.unique(shared_budget)
        ]
        return pl.concat(tables).sort("_arm").drop("_arm")

    seen = verdicts(differences(success, success), family, margin=margin)
    failed, passed = np.where(np.isnan(success), np.inf, success), np.where(np.isnan(success), 1, success)
    worst = _judge(differences(failed, passed), family, margin)
    best = _judge(differences(passed, failed), family, margin)
    baseline_errors = np.where(partner >= 0, errors[partner], 0)
    changes = (worst["verdict"] != seen["verdict"]) | (best["verdict"] != seen["verdict"])
    comparison = seen.select(
        "verdict",
        *renamed("difference"),
        pl.col("n").alias("n_paired"),
        pl.Series("compared_at", shared_budget),
        "p_value",
        "p_holm",
        "test",
        "problems_needed",
        "detectable_effect",
        baseline=pl.lit(baseline),
        margin=pl.lit(margin),
        baseline_errors=baseline_errors,
        worst_case=worst["estimate"],
        best_case=best["estimate"],
        errors_matter=changes & pl.Series(errors + baseline_errors > 0),
    )
    measured = metrics(episodes, columns).partition_by("metric", as_dict=True)
    return groups.keys.with_columns(
        measured["acc_at_1",]["n"],
        pl.Series("errors", errors),
        pl.Series("max_attempts", budget),
        *[c for name in ("acc_at_1", "acc_at_k", "auc") for c in measured[name,].select(renamed(name))],
        *[pl.when(compared).then(column).alias(column.name) for column in comparison],
    )


def renamed(name: str) -> list[pl.Expr]:
    """`estimate, low, high` as `name`, `name_low` and `name_high`."""
    return [pl.col("estimate").alias(name), pl.col("low", "high").name.prefix(f"{name}_")]


def refuse_twins(episodes: pl.DataFrame, by: list[str]) -> None:
    """Two settings of one condition would otherwise pass for repeats, and share one verdict."""
    if "repeat" not in episodes.columns:
        return
    keys = episodes.select(names([*by, *problem_key(episodes), "repeat"])).drop_nulls("repeat")
    twins = keys.filter(keys.is_duplicated())
    if twins.height:
        raise SecondtryError(
            f"Several episodes have {twins.row(0, named=True)}: add the column that tells them apart to `by`."
        )


def verdict_text(table: pl.DataFrame) -> list[str]:
    """A few plain sentences for each arm of a `summary` but the baseline. They are text, not Markdown."""
    require(table, "n", "verdict", "baseline")
    keys = table.columns[: table.columns.index("n")]
    sentences = []
    for row in table.drop_nulls("verdict").iter_rows(named=True):
        others = ", ".join(f"{key} {row[key]}" for key in keys if key != "condition" and row[key] is not None)
        name = f"{row['condition']} ({others})" if others else row["condition"]
        sentences.append(" ".join(filter(None, [_finding(name, row), _errors(row)])))
    return sentences


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _points(share: float) -> str:
    return f"{100 * share:+z.1f}"


def _finding(name: str, row: Mapping[str, Any]) -> str:
    baseline = row["baseline"]
    if not row["n_paired"]:
        return f"{name} cannot be compared with {baseline}: they share no scored problem."
    evidence = (
        f"{_points(row['difference'])} points of accuracy within {_count(row['compared_at'], 'attempt')} "
        f"(95% interval {_points(row['difference_low'])} to {_points(row['difference_high'])}, "
        f"{_count(row['n_paired'], 'problem')})."
    )
    margin = f"{100 * row['margin']:g} points"
    if row["verdict"] in ("helped", "hurt"):
        return f"{name} {row['verdict']}, compared with {baseline}: {evidence}"
    if row["verdict"] == "no_better":
        return f"{name} was no better than {baseline}: {evidence} Any benefit is likely under {margin}."
    text = f"There are too few problems to tell whether {name} beats {baseline}: {evidence}"
    if row["difference_low"] > 0:
        text += (
            " The interval is above 0, but the stricter test, corrected for all comparisons, is not passed."
        )
    if row["detectable_effect"] is not None:
        text += f" This run could reliably find only {100 * row['detectable_effect']:.0f} points or more."
    needed = row["problems_needed"]
    needed += -needed % 10 ** max(len(str(needed)) - 2, 0)  # up to two significant digits
    return f"{text} About {needed:,} problems would show a benefit or rule out one of {margin}."


def _errors(row: Mapping[str, Any]) -> str:
    errors = row["errors"] + row["baseline_errors"]
    if not errors or row["worst_case"] is None:
        return ""
    return (
        f"Errors kept {_count(errors, 'episode')} out. With them the difference could be from "
        f"{_points(row['worst_case'])} to {_points(row['best_case'])} points, which "
        f"{'could' if row['errors_matter'] else 'would not'} change the verdict."
    )
