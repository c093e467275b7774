"""Accuracy at equal cost, from the attempt table."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from secondtry.base.errors import SecondtryError
from secondtry.stats.estimates import mean, ratio_of_cells
from secondtry.stats.groups import ARM, By, Groups, Value, names, read_values, require, scored
from secondtry.stats.intervals import SHARE, Floats, Interval, total

# The judge stands in for the answer key, which is no part of any method's cost.
PAID_ROLES = ("student", "teacher", "editor")


def tokens(table: pl.DataFrame) -> pl.Expr:
    """A row's input and output tokens over the paid roles. Unknown where a model's are not given."""

    def column(name: str) -> pl.Expr:
        return pl.col(name) if name in table.columns else pl.lit(None)

    spent = []
    for role in PAID_ROLES:
        known = pl.coalesce(
            column(f"{role}_input_tokens") + column(f"{role}_output_tokens"), column(f"{role}_tokens")
        )
        is_free = column(role).is_null() | (column(role).cast(pl.String) == "rule")
        spent.append(known if role == "student" else pl.coalesce(known, pl.when(is_free).then(0)))
    return pl.sum_horizontal(spent, ignore_nulls=False).cast(pl.Float64)


def cost_of_gain(groups: Groups, extra: Floats, gain: Floats) -> Interval:
    """The cost of one more problem solved, from each cell's extra cost and extra accuracy.

    There is no estimate where nothing is gained, and no interval where the gain cannot be told from 0,
    since the price then has no upper end. It is 0 where the gain also saves.
    """
    gain = np.where(np.isnan(extra), np.nan, gain)
    gains = total(np.nan_to_num(gain), groups.group, groups.size) > 1e-9
    found = ratio_of_cells(groups, extra, gain, None)
    estimate, low, high = np.where(gains, [found.estimate, found.low, found.high], np.nan).clip(min=0)
    return replace(found, estimate=estimate, low=low, high=high)


def per_extra_solved(methods: pl.DataFrame, value: str) -> pl.DataFrame:
    """The extra `value` (`cost` or `seconds`) of each condition, over the extra problems that it solves.

    There is no estimate where it solves no more than one try, and no interval where the gain cannot be
    told from 0, since the price then has no upper end.
    """
    unit = ("task", "student", "problem", "repeat")
    base = methods.filter(condition="one_try").select(*unit, _solved="solved", _spent=value)
    pairs = methods.filter(pl.col("condition") != "one_try").join(base, unit, maintain_order="left")
    groups = Groups.of(pairs, ["task", "student", "condition"])
    extra = read_values(pairs, pl.col(value) - pl.col("_spent"), None)[0]
    gain = read_values(pairs, pl.col("solved").cast(pl.Float64) - pl.col("_solved").cast(pl.Float64), None)[0]
    return cost_of_gain(groups, groups.average(extra), groups.average(gain)).beside(groups.keys)


def price(per_million: Mapping[str, Sequence[float]]) -> pl.Expr:
    """An attempt's cost in money, from the prices of a million input and a million output tokens.

    A key is a model's name, as in the tables, or a role for any model without a price of its own. Tokens
    of a student, teacher or editor that has no price leave the cost unknown, never free. The judge is
    charged only if it is given one.

        accuracy_at_cost(attempts, [0.001, 0.01], cost=price({"student": (0.1, 0.4), "big": (2, 8)}))
    """
    advice = 'give (input, output) by model or role, such as {"student": [0.1, 0.4]}.'
    if not isinstance(per_million, Mapping) or not per_million:
        raise SecondtryError(f"Cannot read the prices: {advice}")
    for name, given in per_million.items():
        if not _is_price(given):
            raise SecondtryError(f"Cannot read the prices of {name}, {given!r}: {advice}")
    models = [name for name in per_million if name not in (*PAID_ROLES, "judge")]
    costs = []
    for role in (*PAID_ROLES, *per_million.keys() & {"judge"}):
        for side, way in enumerate(("input", "output")):
            rate = pl.lit(per_million[role][side] if role in per_million else None, pl.Float64)
            if models and role in PAID_ROLES:
                # An editor that only cuts is still the same model.
                model = pl.col(role).cast(pl.String).str.strip_suffix(", cut only")
                rates = {name: float(per_million[name][side]) for name in models}
                rate = model.replace_strict(rates, default=None, return_dtype=pl.Float64).fill_null(rate)
            count = pl.col(f"{role}_{way}_tokens")
            costs.append(pl.when(count == 0).then(0.0).otherwise(count * rate))
    return pl.sum_horizontal(costs, ignore_nulls=False) / 1e6


def _is_price(given: object) -> bool:
    if not isinstance(given, list | tuple) or len(given) != 2:
        return False
    return all(isinstance(rate, int | float) and 0 <= rate < np.inf for rate in given)


def within_caps(attempts: pl.DataFrame, caps: Sequence[float], *, cost: Value | None = None) -> pl.DataFrame:
    """Score each episode under each `cap` on its cost: `solved` says if the last attempt that fits is right.

    Fix the caps beforehand. Capping the baseline at what each episode of another condition spent favours that
    condition, whose luck then sets the cap. `cost` is a column or an expression such as `price(...)`; by
    default it is the input and output tokens of the student, the teacher and the editor.

    `exhausted` marks an episode that used all its attempts below the cap. With more it might have gone on,
    so give cheap conditions enough of them. The other columns are those of the episode's first attempt.

        difference(within_caps(attempts, [2000, 4000]), "solved", by=[*ARM, "cap"])
    """
    require(attempts, "episode", "attempt", "correct")
    if not len(caps) or not all(cap > 0 for cap in caps):
        raise SecondtryError(f"Cannot use the caps {list(caps)}: give one or more numbers above 0.")
    if cost is None:
        require(attempts, "student_input_tokens", "student_output_tokens")
        counts = [f"{role}_{side}_tokens" for role in PAID_ROLES for side in ("input", "output")]
        cost = pl.sum_horizontal([name for name in counts if name in attempts.columns], ignore_nulls=False)
    rows = attempts.sort("episode", "attempt")
    costs = read_values(rows, cost, None)[0]
    if not (costs >= 0).all():
        arm = rows.filter(~(costs >= 0)).row(0, named=True)
        named = ", ".join(f"{key} {arm[key]}" for key in ("condition", *PAID_ROLES) if arm.get(key))
        raise SecondtryError(
            f"The cost of an attempt is unknown or negative, as for {named or arm['episode']}: "
            "give each of its models a price, or leave out the conditions whose tokens were not counted."
        )
    is_first = rows["episode"].is_first_distinct().to_numpy()
    starts, episode = np.flatnonzero(is_first), np.cumsum(is_first) - 1
    if (rows["attempt"].to_numpy() != np.arange(rows.height) - starts[episode] + 1).any():
        raise SecondtryError(
            "Some episodes lack an attempt or have one twice: filter by whole episodes only."
        )
    # Rounded, so that a sum of prices that equals a cap fits under it.
    running = pl.col("cost").cum_sum().over("episode").round(12)
    spent = pl.DataFrame({"episode": episode, "cost": costs}).select(running).to_series().to_numpy()
    correct, lengths = rows["correct"].cast(pl.Boolean).to_numpy(), np.bincount(episode)
    # After an overflow no further attempt would have come.
    status = rows.get_column("status", default=pl.repeat("", rows.height, eager=True))
    overflowed = status.cast(pl.String).eq_missing("overflow").to_numpy()
    last = starts + lengths - 1
    # An episode that its own check stopped had attempts left, and more would change nothing.
    longest = pl.col("attempt").max().over([name for name in ARM if name in rows.columns] or [pl.lit(0)])
    budget = pl.col("max_attempts") if "max_attempts" in rows.columns else longest
    used_up = rows.select(pl.col("attempt") >= budget).to_series().to_numpy()[last]
    firsts = rows.filter(is_first).drop(
        "attempt", "correct", "status", "seconds", "^.*_tokens$", strict=False
    )
    tables = []
    for cap in pl.Series(caps, strict=False).unique().sort():
        fitting = np.bincount(episode[spent <= cap], minlength=len(starts))
        solved = (fitting > 0) & correct[starts + fitting - 1]
        exhausted = ~solved & used_up & ~overflowed[last] & (spent[last] < cap)
        tables.append(firsts.with_columns(cap=pl.lit(cap), solved=solved, exhausted=exhausted))
    return pl.concat(tables, how="vertical_relaxed")


def accuracy_at_cost(
    attempts: pl.DataFrame, caps: Sequence[float], by: By = ARM, *, cost: Value | None = None
) -> pl.DataFrame:
    """The share solved under each cap: `by`, `cap`, `estimate, low, high, n, exhausted`. See `within_caps`.

    `exhausted` is the share that ran out of attempts first: the most that more attempts could add.
    """
    table, columns = within_caps(attempts, caps, cost=cost), [*names(by), "cap"]
    return mean(table, "solved", columns).with_columns(
        exhausted=mean(table, "exhausted", columns)["estimate"]
    )


def pass_at_k(episodes: pl.DataFrame, attempts: pl.DataFrame, by: By = ARM) -> pl.DataFrame:
    """The chance of a right answer in k draws: `by`, `attempt` (k), `estimate, low, high, n`.

    This is the combinatorial estimator, which uses all of an episode's draws. It holds only where they are
    independent and their number was fixed, so the `stop` must be `never`. Otherwise use `accuracy`.
    """
    columns = names(by)
    require(episodes, "episode", "max_attempts", *columns)
    require(attempts, "episode", "correct")
    if "stop" not in episodes.columns or episodes["stop"].cast(pl.String).ne_missing("never").any():
        raise SecondtryError(
            "pass@k needs a fixed number of draws: keep episodes whose stop is 'never', or use accuracy()."
        )
    if "delivery" in episodes.columns and (episodes["delivery"].cast(pl.String) != "fresh").any():
        raise SecondtryError("pass@k needs independent draws: keep the episodes whose delivery is 'fresh'.")
    right = attempts.group_by("episode").agg(_right=pl.col("correct").sum().cast(pl.Int64))
    table = episodes.filter(scored(episodes)).join(right, "episode", "left", maintain_order="left")
    if table["_right"].null_count():
        raise SecondtryError("Some episodes have no attempts: give both tables of the same run.")
    # An episode that overflowed ended early: the draws it never made count as wrong.
    draws, k = pl.col("max_attempts"), pl.col("attempt")
    wrong_again = ((draws - pl.col("_right") - k + 1) / (draws - k + 1)).clip(lower_bound=0)
    fewest = draws.min().over(columns or [pl.lit(0)])
    table = table.with_columns(attempt=pl.int_ranges(1, fewest + 1)).explode("attempt")
    return mean(table, 1 - wrong_again.cum_prod().over("episode"), [*columns, "attempt"], bounds=SHARE)
