"""Accuracy by attempt, and the measures derived from it, for episodes that stop at the first success."""

import numpy as np
import polars as pl

from secondtry.base.errors import SecondtryError
from secondtry.stats.estimates import mean_of_rows, ratio_of_cells
from secondtry.stats.groups import ARM, By, Groups, names, ordered, read_values, require, scored
from secondtry.stats.intervals import SHARE, Floats


def check_episodes(episodes: pl.DataFrame) -> None:
    """Refuse episodes from which the attempt of the first success cannot be read."""
    require(episodes, "problem", "solved", "attempts_used", "max_attempts")
    if "stop" in episodes.columns and (episodes["stop"].cast(pl.String) != "success").any():
        raise SecondtryError(
            "Some episodes did not stop at their first success: keep those whose stop is 'success', "
            "or use mean() on their `solved` column or on the attempt table."
        )
    solved, used = pl.col("solved").cast(pl.Int64), pl.col("attempts_used")
    sound = solved.is_in([0, 1]) & used.is_between(solved, "max_attempts") & (pl.col("max_attempts") >= 1)
    broken = episodes.filter(scored(episodes) & ~sound.fill_null(False))
    if broken.height:
        row = broken.select("problem", "solved", "attempts_used", "max_attempts").row(0, named=True)
        raise SecondtryError(f"An episode is incomplete or contradicts itself, {row}: mend it or drop it.")


def first_success(episodes: pl.DataFrame) -> Floats:
    """The attempt that solved each episode: infinity if none did, NaN for an error."""
    check_episodes(episodes)
    used = read_values(episodes, "attempts_used", None)[0]
    return np.where(read_values(episodes, "solved", None)[0] == 0, np.inf, used)


def first_right(episodes: pl.DataFrame) -> Floats:
    """Whether each episode's first attempt was right: NaN for an error, or where the table does not say."""
    at_once = pl.col("solved").cast(pl.Boolean) & (pl.col("attempts_used") == 1)
    if "stop" in episodes.columns:
        stop = pl.col("stop").cast(pl.String).fill_null("success")
        readable = (stop == "success") | ((pl.col("attempts_used") == 1) & (stop != "unknown"))
        at_once = pl.when(readable).then(at_once)
    if "first_status" in episodes.columns:
        at_once = pl.coalesce(pl.col("first_status").cast(pl.String) == "correct", at_once)
    return episodes.select(pl.when(scored(episodes)).then(at_once).cast(pl.Float64)).to_series().to_numpy()


def last_score(table: pl.DataFrame, right: str = "solved") -> pl.Expr:
    """From 0 to 1. `right` is true only for full marks, and `partial_score` holds what lies between."""
    score = pl.col(right).cast(pl.Float64)
    return pl.coalesce("partial_score", score) if "partial_score" in table.columns else score


def first_score(episodes: pl.DataFrame) -> Floats:
    """As `first_right`, with partial scores, which cannot be told from how an episode went on."""
    known = first_right(episodes)
    if "partial_score" not in episodes.columns:
        return known
    stated = pl.col("first_score") if "first_score" in episodes.columns else pl.lit(None, pl.Float64)
    only = pl.when(pl.col("attempts_used") == 1).then(last_score(episodes))
    return np.asarray(read_values(episodes, pl.coalesce(stated, only), None)[0] + 0 * known, np.float64)


def budgets(episodes: pl.DataFrame, groups: Groups) -> Floats:
    """Each group's K: its smallest budget, since beyond that some episodes' outcomes are unknown."""
    return groups.smallest(episodes["max_attempts"].cast(pl.Float64).to_numpy())


def solved_within(success: Floats, attempts: Floats | int) -> Floats:
    return np.where(np.isnan(success), np.nan, success <= attempts)


def area(success: Floats, budget: Floats) -> Floats:
    return np.asarray(np.maximum(budget - success + 1, 0) / budget, np.float64)


def accuracy(episodes: pl.DataFrame, by: By = ARM) -> pl.DataFrame:
    """acc@k, the share of problems solved within k attempts: `by`, `attempt`, `estimate, low, high, n`."""
    success, groups = first_success(episodes), Groups.of(episodes, by)
    budget = budgets(episodes, groups)
    rows = [
        mean_of_rows(groups, solved_within(success, k), SHARE)
        .beside(groups.keys)
        .insert_column(groups.keys.width, pl.lit(k, pl.Int64).alias("attempt"))
        .filter(budget >= k)
        for k in range(1, int(np.nanmax(budget, initial=1)) + 1)
    ]
    return ordered(pl.concat(rows), names(by))


def metrics(episodes: pl.DataFrame, by: By = ARM) -> pl.DataFrame:
    """Paper A's five metrics for each group, a row each: `by`, `metric`, `estimate, low, high, n`.

    The metrics are `acc_at_1`; `acc_at_k`, at the group's budget; `gain`, their difference;
    `normalized_gain`, the gain over 1 - acc@1, whose `n` counts the problems with a failed first attempt;
    and `auc`, the mean of acc@1 to acc@K. For a column each: `.pivot("metric", index=by, values="estimate")`.
    """
    success, groups = first_success(episodes), Groups.of(episodes, by)
    budget = budgets(episodes, groups)[groups.group[groups.cell_of_row]]
    first, last = solved_within(success, 1), solved_within(success, budget)
    results = {
        "acc_at_1": mean_of_rows(groups, first, SHARE),
        "acc_at_k": mean_of_rows(groups, last, SHARE),
        "gain": mean_of_rows(groups, last - first, SHARE),
        "normalized_gain": ratio_of_cells(
            groups, groups.average(last - first), groups.average(1 - first), SHARE
        ),
        "auc": mean_of_rows(groups, area(success, budget), SHARE),
    }
    rows = [
        interval.beside(groups.keys).insert_column(groups.keys.width, pl.lit(name).alias("metric"))
        for name, interval in results.items()
    ]
    return ordered(pl.concat(rows), names(by))


def with_scores(episodes: pl.DataFrame) -> pl.DataFrame:
    """Add each episode's own `acc_at_1`, `acc_at_k` and `gain` (booleans) and `auc` (from 0 to 1).

    Each is at the episode's own budget, so `cut` first where budgets differ.

        difference(with_scores(episodes), "auc", between="history", baseline="1", bounds=(0, 1))
    """
    success = first_success(episodes)
    at = pl.Series(success, nan_to_null=True)
    areas = area(success, read_values(episodes, "max_attempts", None)[0])
    return episodes.with_columns(
        acc_at_1=at == 1,
        acc_at_k=at.is_finite(),
        gain=at.is_finite() & (at > 1),
        auc=pl.Series(areas, nan_to_null=True),
    )


def cut(episodes: pl.DataFrame, attempts: int) -> pl.DataFrame:
    """The episodes as a run with a budget of `attempts` would have left them.

    The token counts of a shortened episode become empty: add up the attempt table's first rows for those.
    """
    check_episodes(episodes)
    if attempts < 1 or (episodes["max_attempts"] < attempts).any():
        largest = episodes["max_attempts"].min()
        raise SecondtryError(f"Cannot cut to {attempts} attempts: choose a budget from 1 to {largest!s}.")
    fits = pl.col("attempts_used") <= attempts
    counts = [name for name in episodes.columns if name.endswith("_attempts") and name != "max_attempts"]
    return episodes.with_columns(
        pl.when(scored(episodes)).then(pl.col("solved").cast(pl.Boolean) & fits).alias("solved"),
        pl.col("attempts_used", "max_attempts").clip(upper_bound=attempts),
        *[pl.when(fits).then(name).alias(name) for name in episodes.columns if name.endswith("_tokens")],
        *[_shortened(name, attempts) for name in counts],
    )


def _shortened(count: str, attempts: int) -> pl.Expr:
    """A success or an overflow is an episode's last attempt. Other kinds are taken to be evenly spread."""
    first = int(count.startswith(("repeated", "untaught", "handed_over")))
    kept = (attempts - first) / (pl.col("attempts_used") - first)
    share = pl.lit(0) if count in ("correct_attempts", "overflow_attempts") else pl.col(count) * kept
    cut_short = pl.col("attempts_used") > attempts
    return pl.when(cut_short).then(share.round().cast(pl.Int64)).otherwise(count).alias(count)
