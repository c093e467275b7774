"""The tables that stand beside a verdict."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import polars as pl

from secondtry.stats.cost import tokens
from secondtry.stats.curves import first_score, last_score
from secondtry.stats.groups import ARM, ordered, scored
from secondtry.verdict.findings import Finding
from secondtry.verdict.wording import Row, money, sentences

_LOSSES = {
    "truncated_attempts": "cut off",
    "overflow_attempts": "overflowed",
    "no_answer_attempts": "no answer",
    "undecided_attempts": "grader unsure",
    "unmatched_attempts": "unlike the reference",
    "repeated_attempts": "same reply again",
    "untaught_attempts": "no feedback",
}


def what_checks_hide(episodes: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    table = episodes.with_columns(_first=pl.Series(first_score(episodes), nan_to_null=True))
    said = pl.col("accepted") if "accepted" in table.columns else pl.lit(None, pl.Boolean)
    stop, solved = pl.col("stop"), pl.col("solved").cast(pl.Boolean)
    table = table.filter(
        scored(table), ~stop.is_in(["never", "unknown"]) & (said.is_not_null() | (stop != "success"))
    )
    passed = said.fill_null(pl.col("attempts_used") < pl.col("max_attempts"))
    status = pl.col("first_status") if "first_status" in table.columns else pl.lit("")
    # A reply that the user's own loop turned down may never have been scored.
    known = (pl.col("_first").is_not_null() & status.ne_missing("rejected")).all()
    counts = table.group_by(keys).agg(
        episodes=pl.len(),
        retried=(pl.col("attempts_used") > 1).sum(),
        passed=passed.sum(),
        passed_but_wrong=(passed & ~solved).sum(),
        repaired=pl.when(known).then((last_score(table) > pl.col("_first")).sum()),
        spoiled=pl.when(known).then((last_score(table) < pl.col("_first")).sum()),
    )
    return ordered(counts, keys)


def losses(episodes: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    table = episodes.with_columns(_ok=scored(episodes), _tokens=tokens(episodes))
    seen = [name for name in _LOSSES if name in table.columns and table[name].sum()]
    counts = table.group_by(keys).agg(
        pl.len().alias("episodes"),
        (~pl.col("_ok")).sum().alias("errors"),
        pl.col("_tokens").filter("_ok").mean().round().cast(pl.Int64).alias("tokens a problem"),
        pl.col("attempts_used").filter("_ok").sum().alias("attempts"),
        *(pl.col(name).filter("_ok").sum().alias(_LOSSES[name]) for name in seen),
    )
    return ordered(counts, keys)


def costs(cost: pl.DataFrame) -> pl.DataFrame:
    from secondtry.plots.export import interval_text

    def amount(name: str) -> pl.Expr:
        sums = (1000 * pl.col(name)).map_elements(money, pl.String)
        rounded = pl.col(name).map_elements(lambda value: f"{float(f'{value:.3g}'):,.12g}", pl.String)
        return pl.when(unit="money").then(sums).otherwise(rounded)

    paid = pl.col("unit") != "seconds"
    gap = "difference_at_equal_cost"
    return cost.select(
        pl.exclude("^.*(cost|solved).*$", "unit"),
        pl.col("unit").replace("money", "money for 1,000"),
        amount("cost").alias("cost"),
        amount("baseline_cost").alias("baseline"),
        amount("per_extra_solved").alias("per extra solved"),
        pl.when(paid).then(interval_text(gap, f"{gap}_low", f"{gap}_high")).alias("points at equal cost"),
    )


def results(summary: pl.DataFrame, findings_of: Callable[[Row], Sequence[Finding]]) -> pl.DataFrame:
    """The scores of a `summary` in percent, with their intervals, and the causes of its doubts."""
    from secondtry.plots.export import interval_text

    stops, baselines = set(summary["stop"]), summary["baseline"].drop_nulls().unique().to_list()
    titles = {"acc_at_1": "acc@1", "acc_at_k": "acc@K" if stops == {"success"} else "last answer"}
    if summary["auc"].count():
        titles["auc"] = "AUC"
    if baselines:
        titles["difference"] = f"minus {baselines[0]}" if len(baselines) == 1 else "minus baseline"
    budgets_differ = summary["max_attempts"].n_unique() > 1
    columns: dict[str, pl.Expr | pl.Series | None] = {
        **{name: pl.col(name) for name in ARM if name in summary.columns and summary[name].count()},
        "stop": pl.col("stop") if len(stops) > 1 else None,
        "n": pl.col("n"),
        "K": pl.col("max_attempts") if budgets_differ else None,
        **{title: interval_text(name, f"{name}_low", f"{name}_high") for name, title in titles.items()},
        "baseline": pl.col("baseline") if len(baselines) > 1 else None,
        "compared at K": pl.col("compared_at") if baselines and budgets_differ else None,
        "verdict": pl.col("verdict").str.replace("_", " ") if baselines else None,
    }
    for name, title in (("reasons", "because"), ("cautions", "caution")):
        if summary[name].count():
            causes = [  # a cure is too long for a table
                [replace(each, cure="") for each in findings_of(row) if each.column(row["verdict"]) == name]
                for row in summary.to_dicts()
            ]
            columns[title] = pl.Series([sentences(each) or None for each in causes], dtype=pl.String)
    return summary.select(**{title: column for title, column in columns.items() if column is not None})
