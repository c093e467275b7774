"""Where a gain comes from, and what the best teacher is worth on problems that did not choose it."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from secondtry.base.errors import SecondtryError
from secondtry.base.hashing import digest
from secondtry.stats import intervals
from secondtry.stats.curves import budgets, first_success, solved_within
from secondtry.stats.estimates import mean
from secondtry.stats.groups import (
    ARM,
    By,
    Groups,
    baselines,
    names,
    ordered,
    problem_key,
    refuse_twins,
    require,
    scored,
)
from secondtry.stats.intervals import SHARE, Floats, Indices

CHAIN = ("resample", "self_refinement", "placebo", "teacher")
FIRST = "first_attempt"
# The settings that two steps must share, or their difference holds more than what was said.
_ALIKE = {
    ("self_refinement", "placebo"): ("delivery", "history"),
    ("self_refinement", "teacher"): ("delivery", "history"),
    ("placebo", "teacher"): ("delivery", "history", "reference", "report"),
}


def split_gain(
    episodes: pl.DataFrame,
    chain: Sequence[str] = CHAIN,
    by: By = ("task", "student", "teacher"),
    *,
    also: Sequence[tuple[str, str | None]] = (),
) -> pl.DataFrame:
    """Split the gain of the last of `chain`: `by`, `part`, `over`, `start`, `estimate, low, high, n`.

    Each `part` is a condition's acc@K minus `start`, that of the one it stands `over`; the first stands over
    its own `first_attempt`. The parts may be negative, and add up to the part `total`, because all use the
    problems and the budget that all the conditions share. The groups are the last condition's, and the other
    conditions are matched to them as in `difference`. Add `first_status` to `by` for the split within each
    kind of first attempt.

    `also` adds rows after `total`, on the same problems, as pairs of `part` and `over`. Over None, a row is
    the accuracy itself.

        split_gain(episodes, also=[("teacher", "self_refinement"), ("first_attempt", None)])
    """
    if not chain or isinstance(chain, str) or len(set(chain)) < len(chain):
        raise SecondtryError(f"Cannot follow the chain {chain!r}: give a list of different conditions.")
    if any(isinstance(pair, str) or len(pair) != 2 or not pair[0] for pair in also):
        raise SecondtryError(f"Cannot read also={also!r}: give pairs, such as [('teacher', 'resample')].")
    require(episodes, "condition")
    columns = [name for name in names(by) if name != "condition"]
    conditions = names([*chain, *(name for pair in also for name in pair if name and name != FIRST)])
    groups, levels = _levels(episodes, conditions, chain[-1], columns)
    common = ~np.isnan(np.sum(list(levels.values()), axis=0))
    group = groups.group[common]

    def row(part: str, over: str | None) -> pl.DataFrame:
        end = levels[chain[-1] if part == "total" else part][common]
        start = levels[over][common] if over else np.zeros_like(end)
        # A condition cannot end below its own first attempt, so that step is a share like any other.
        is_share = over in (None, FIRST)
        estimator = intervals.bounded_mean if is_share else intervals.paired
        level = intervals.bounded_mean(start, group, groups.size, SHARE).estimate
        keys = groups.keys.with_columns(
            pl.lit(part).alias("part"),
            pl.lit(over, pl.String).alias("over"),
            intervals.nullable("start", level),
        )
        steps = np.full(len(common), np.nan)
        steps[common] = end - start
        interval = estimator(end - start, group, groups.size, SHARE)
        interval = groups.by_cluster(interval, common, steps, SHARE if is_share else (-1, 1))
        return interval.beside(keys).filter(condition=chain[-1])

    pairs = [*zip(chain, [FIRST, *chain], strict=False), ("total", FIRST), *also]
    return ordered(pl.concat([row(*pair) for pair in pairs]).drop("condition"), columns)


def _levels(
    episodes: pl.DataFrame, conditions: list[str], last: str, columns: list[str]
) -> tuple[Groups, dict[str, Floats]]:
    """For each problem of `last`, the accuracy of every condition and of the first attempt, or NaN."""
    arm = [*columns, "condition"]
    known = Groups.of(episodes, arm).keys
    for condition in conditions:  # refuses an unknown name, while all the names are still there to offer
        baselines(known, "condition", condition, [False] * known.height)
    episodes = episodes.filter(pl.col("condition").is_in(conditions))
    refuse_twins(episodes, names([*arm, *(name for name in ARM if name in episodes.columns)]))
    success, groups = first_success(episodes), Groups.of(episodes, arm)
    is_last = groups.keys["condition"].eq_missing(last).to_list()
    partners = {name: baselines(groups.keys, "condition", name, is_last) for name in conditions}
    _refuse_unlike(episodes, groups, partners)
    budget = budgets(episodes, groups)
    shared = np.min([np.where(p >= 0, budget[p], np.inf) for p in partners.values()], axis=0)[groups.group]

    def accuracy_of(partner: Indices, attempts: Floats) -> Floats:
        cells, counterpart = np.full(len(groups.group), np.nan), groups.counterparts(partner)
        for k in np.unique(attempts[counterpart >= 0]):
            here = (counterpart >= 0) & (attempts == k)
            cells[here] = groups.average(solved_within(success, k))[counterpart[here]]
        return cells

    levels = {name: accuracy_of(partner, shared) for name, partner in partners.items()}
    return groups, {FIRST: accuracy_of(partners[conditions[0]], np.ones_like(shared)), **levels}


def _refuse_unlike(episodes: pl.DataFrame, groups: Groups, partners: dict[str, Indices]) -> None:
    numbered = episodes.with_columns(_group=groups.group[groups.cell_of_row])
    for (one, other), settings in _ALIKE.items():
        if one not in partners or other not in partners:
            continue
        for setting in (name for name in settings if name in episodes.columns):
            values = dict(numbered.group_by("_group").agg(pl.col(setting).drop_nulls().unique()).iter_rows())
            for left, right in zip(partners[one], partners[other], strict=True):
                if values.get(left) and values.get(right) and set(values[left]) != set(values[right]):
                    raise SecondtryError(
                        f"{one} and {other} differ in their {setting}, which would pass for an effect of "
                        f"what was said: run both with the same {setting}."
                    )


def best_teacher(
    episodes: pl.DataFrame, among: Sequence[str] = ("teacher", "self_feedback"), by: By = ("task", "student")
) -> pl.DataFrame:
    """The episodes of half the problems, with the teacher that was best on the other half as `best_feedback`.

    The highest of several noisy accuracies flatters its teacher; this one does not. The candidates are the
    teachers of the conditions `among`, compared on the problems that all of them have, and a tie goes to the
    first in table order. `solved` is read as it stands, so `cut` first where budgets differ. Every
    condition's episodes on the scoring half are kept too, so the result suits any estimator:

        difference(best_teacher(episodes), "solved", baseline="self_refinement")
    """
    columns, key = names(by), problem_key(episodes)
    arm = names([*columns, "condition", "teacher"])
    require(episodes, "solved", *key, *arm)
    is_candidate = pl.col("condition").is_in(names(among))
    if episodes.filter(is_candidate).is_empty():
        raise SecondtryError(f"No episode has a condition in {names(among)}: name the teachers' in `among`.")
    problems = episodes.select(key).unique()
    shuffled = problems.with_columns(_hash=pl.Series([digest(*row) for row in problems.rows()])).sort("_hash")
    choosing = shuffled.filter(pl.int_range(pl.len()).over(key[:-1] or [pl.lit(0)]) % 2 == 1)
    trials = episodes.filter(is_candidate, scored(episodes)).join(choosing, key, "semi")
    # A teacher that met only the easier problems would otherwise win.
    candidates = pl.struct(arm).n_unique()
    trials = trials.filter(
        candidates.over(names([*columns, *key])) == candidates.over(columns or [pl.lit(0)])
    )
    scores = mean(trials, "solved", arm).drop_nulls("estimate")
    ranked = scores.sort(pl.col("estimate").round(12), descending=True, maintain_order=True)
    winners = ranked.unique(columns, keep="first", maintain_order=True) if columns else ranked.head(1)
    held_out = episodes.join(choosing, key, "anti", maintain_order="left")
    best = held_out.join(winners, arm, "semi", nulls_equal=True, maintain_order="left")
    return pl.concat([held_out, best.with_columns(condition=pl.lit("best_feedback"))], how="vertical_relaxed")
