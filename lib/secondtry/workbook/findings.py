"""Paired differences and other results in words, for a notebook's prose."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from secondtry.plots.export import format_interval
from secondtry.stats.verdict import MARGIN, judge
from secondtry.workbook.claims import FEWEST_PROBLEMS
from secondtry.workbook.prose import each_row

_VERDICTS = {
    "helped": "Better than {rival}",
    "no_better": "No better than {rival}",
    "hurt": "Worse than {rival}",
    "too_few": "Too few problems to tell",
    "unreliable": "Unreliable, since a fault of the run could explain it",
}
_FEWEST_PLANTED, _MOSTLY = 5, 0.8


def findings(
    differences: pl.DataFrame, label: str, published: int = 0, *, empty: str = "", brief: bool = False
) -> str:
    """A paragraph for each row of a `stats.difference` of shares, led by `label`, such as "On {task}".

    A label may also be a sentence with a place for the difference: "A hint ends {gap} resampling" gives
    "A hint ends 3.0 points below resampling", and then the interval.

    Each says whether the difference can be told from 0, after Holm's correction over all the rows, or else
    whether its interval keeps it under 5 points. With the sign of the `published` finding, 1 or -1, it says
    whether ours points the same way. A difference that a fault could explain is called unreliable, with the
    reasons unless `brief`. Under 30 problems only an exact test counts, and any other row gives just its
    interval. `empty` is said of a table with no rows.
    """
    if differences.is_empty():
        return empty
    judged = judge(differences, by=[])
    if brief:
        judged = judged.with_columns(reasons=pl.lit("Faults of the run could explain it"))
    rows = judged.iter_rows(named=True)
    return "\n\n".join(f"{_evidence(label, row)}, {_finding(row, published)}." for row in rows)


def by_verdict(verdicts: pl.DataFrame, label: str, rival: str) -> str:
    """A paragraph for each verdict that occurs, which names the rows that have it, and any `reasons`.

    Args:
        verdicts: A table with the column `verdict`, such as `stats.verdicts` gives.
        label: A row's name, as in "{condition} on {task}".
        rival: What they were compared with, as in "resampling".
    """
    paragraphs = []
    for verdict, words in _VERDICTS.items():
        if len(rows := verdicts.filter(verdict=verdict)):
            reasons = rows.get_column("reasons", default=pl.Series()).drop_nulls().unique(maintain_order=True)
            paragraphs.append(
                " ".join([f"**{words.format(rival=rival)}:** {each_row(rows, label)}.", *reasons])
            )
    return "\n\n".join(paragraphs)


def check_auditor(attempts: pl.DataFrame, note: str, planted: Mapping[str, object]) -> tuple[bool, str]:
    """Whether an auditor's rates may be shown, and a sentence that says why.

    It passes if, for each kind of planted case, it labels four in five rightly, of five or more.

    Args:
        attempts: Those of the planted conditions.
        note: The column that holds the auditor's label.
        planted: The right label, by condition.
    """
    cases = attempts.filter(pl.col("attempt") > 1)
    labels = {name: cases.filter(condition=name).get_column(note, default=None) for name in planted}
    sizes = {name: len(cases.filter(condition=name)) for name in planted}
    right = {
        name: 0 if said is None else said.to_list().count(planted[name]) for name, said in labels.items()
    }
    counts = " and ".join(f"{right[name]} of {sizes[name]} under `{name}`" for name in planted)
    evidence = f"Of the planted cases, the auditor labels rightly {counts}"
    if min(sizes.values()) < _FEWEST_PLANTED:
        return False, f"{evidence}. **These are too few to check it, so its rates are not shown.**"
    if any(right[name] < _MOSTLY * sizes[name] for name in planted):
        return (
            False,
            f"{evidence}. **It fails this check, so its rates are not shown:** name a stronger `auditor`.",
        )
    return True, f"{evidence}, so it passes."


def _is_too_small(row: Mapping[str, Any]) -> bool:
    return row["low"] is not None and row["n"] < FEWEST_PROBLEMS and row.get("test") != "mcnemar"


def _gap(share: float | None) -> str:
    if share is None:
        return "an unknown way from"
    return f"{abs(100 * share):.1f} points {'below' if share < 0 else 'above'}"


def _evidence(label: str, row: Mapping[str, Any]) -> str:
    problems = f"{row['n']:,} problem{'' if row['n'] == 1 else 's'}"
    if _is_too_small(row):
        reach = f"anywhere from {_gap(row['low'])} to {_gap(row['high'])}"
        ranged = label if "{gap}" in label else f"{label}: {{gap}} 0"
        return f"{ranged.format_map({**row, 'gap': reach})} (95% interval, {problems})"
    if "{gap}" not in label:
        return f"{label.format_map(row)}: {format_interval(row)} points on {problems}"
    sentence = label.format_map({**row, "gap": _gap(row["estimate"])})
    if row["low"] is None:
        return sentence
    return f"{sentence} (95% interval {100 * row['low']:+z.1f} to {100 * row['high']:+z.1f}, {problems})"


def _finding(row: Mapping[str, Any], published: int) -> str:
    if row["estimate"] is None:
        return "as there is no problem to compare on"
    if row["verdict"] == "unreliable":
        return f"which is **unreliable**. {row['reasons'].removesuffix('.')}"
    if _is_too_small(row):
        return "so there are **too few to compare**"
    if row["verdict"] not in ("helped", "hurt"):
        if row["verdict"] == "no_better":
            small = f"**under {100 * MARGIN:.0f} points**"
            if (row.get("fault_low") or row["low"]) > -MARGIN:
                return f"so any difference is {small}"
            return f"so any lead is {small}, and we **cannot tell** if it is behind"
        clear_alone = row["low"] is not None and (row["low"] > 0 or row["high"] < 0)
        return "so we **cannot tell**" + (" by the stricter, corrected test" if clear_alone else "")
    if not published:
        return "which is **beyond chance**"
    way = "same way** as" if row["estimate"] * published > 0 else "other way** from"
    return f"which points the **{way} the paper"
