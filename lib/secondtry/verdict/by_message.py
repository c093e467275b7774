"""Which messages work? An arm beside its control, for each kind of its first feedback."""

from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import replace

import numpy as np
import polars as pl

from secondtry.runs.store.run import Run
from secondtry.stats.estimates import difference_table
from secondtry.stats.verdict import judge
from secondtry.verdict import checks
from secondtry.verdict.arms import Arms
from secondtry.verdict.messages import texts_of
from secondtry.verdict.pairs import Pair
from secondtry.verdict.summary import with_faults, worded_findings

OTHERS = "(all other messages)"
# Rarer kinds could never get a verdict, and would only widen the intervals of the rest.
_FEWEST_CASES, _MOST_KINDS = 5, 12


def pairs_by_message(
    arms: Arms, pair: Pair, source: Run | pl.DataFrame | None, kind_of: Callable[[str], object]
) -> dict[str, Pair]:
    """The commonest kind first. There are none unless both sides went on from the same first attempts."""
    if not pair.is_paired or pair.control.is_samples or source is None:
        return {}
    episodes = arms.episodes.with_row_index("_row")
    own, other = (episodes[side.rows] for side in pair.sides)
    said = texts_of(own.filter(pl.col("attempts_used") > 1), source)
    said = said.filter(pl.col("attempt") <= 2, pl.col("feedback") != "").unique("episode", keep="first")
    if said.is_empty():
        return {}
    unit = [name for name in ("task", "problem", "repeat") if name in episodes.columns]
    both = own.join(said.select("episode", "feedback"), "episode", maintain_order="left").join(
        other.select(*unit, "_row"), unit, maintain_order="left"
    )
    rows = both["_row"].to_numpy(), both["_row_right"].to_numpy()
    is_shared = isinstance(source, Run) and pair.control.is_blind
    if not (is_shared or np.array_equal(arms.first[rows[0]], arms.first[rows[1]], equal_nan=True)):
        return {}
    kinds = [str(kind_of(text)) for text in both["feedback"]]
    counts = Counter(kinds).most_common()
    named = [kind for kind, n in counts[:_MOST_KINDS] if n >= _FEWEST_CASES]
    if len(counts) == len(named) + 1:
        named.append(counts[-1][0])
    kinds = [kind if kind in named else OTHERS for kind in kinds]
    found = {}
    for kind in (*named, OTHERS):
        if (chosen := np.array([each == kind for each in kinds], bool)).any():
            sides = [
                side.where(np.isin(side.rows, at[chosen])) for side, at in zip(pair.sides, rows, strict=True)
            ]
            found[kind] = replace(pair, whole=(sides[0], sides[1]))
    return found


def message_table(
    pairs: dict[str, Pair], margin: float, sequential: bool, measures: Collection[str], is_reliable: bool
) -> pl.DataFrame:
    """The intervals hold for all rows together. No row is more reliable than the whole."""
    losses = checks.chosen([*measures, "nothing_right"], checks.OF_LOSSES)
    findings = [worded_findings(pair, checks.findings(pair, losses)) for pair in pairs.values()]
    keys = pl.DataFrame({"message": list(pairs)}, {"message": pl.String})
    seen = difference_table(keys, [pair.seen.among(len(pairs), sequential) for pair in pairs.values()])
    accuracies = {
        name: pl.Series(
            [side.by_problem(side.outcome).mean() for side in (pair.sides[place] for pair in pairs.values())],
            dtype=pl.Float64,
        ).clip(0, 1)
        for place, name in enumerate(("accuracy", "baseline_accuracy"))
    }
    # Bonferroni's correction, as the intervals have: Holm's could call a row helped whose interval holds 0.
    seen = seen.with_columns((pl.col("p_value") * len(pairs)).clip(0, 1))
    return judge(with_faults(seen, findings), "message", margin).select(
        *("message", "n", pl.col("estimate").alias("difference"), "low", "high"),
        pl.col("verdict") if is_reliable else pl.lit("unreliable").alias("verdict"),
        **accuracies,
    )
