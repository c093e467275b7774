"""A paper's claims, and what each source of evidence makes of them."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import polars as pl

from secondtry.plots.export import NO_VALUE, format_interval
from secondtry.stats.verdict import judge

FEWEST_PROBLEMS = 30  # the smallest size at which the intervals' coverage has been measured
SOURCES = {
    "paper": "Its own numbers",
    "others": "Others' logs",
    "ours": "Our run",
    "second": "Our second study",
}
SCHEMA = {
    **dict.fromkeys(("claim", "item", "quantity", "outcome", "note", "source", "finding"), pl.String),
    **dict.fromkeys(("holds_low", "holds_high", "scale", "estimate", "low", "high"), pl.Float64),
}


class Claim(NamedTuple):
    """A row for `Workbook.claims`.

    Each source of evidence is a table with `estimate, low, high`. Several rows are averaged, first within
    each `task` and then over the tasks.

    Args:
        claim: What the paper says.
        item: The figure or table that shows it, such as "A:table1".
        quantity: What is estimated, with its unit.
        holds: The range in which the quantity lies if the claim is true.
        paper: The estimates from the paper's own numbers.
        others: Those from other studies' logs.
        ours: Those from this run.
        second: Those from the profile's second study.
        stand_ins: The sources that are shown but not judged, as they lack what the claim is about.
        note: What a reader must know to weigh the estimates.
        scale: What they are multiplied by for show: 100 for shares, and 1 for tokens.
    """

    claim: str
    item: str
    quantity: str
    holds: tuple[float, float]
    paper: pl.DataFrame | None = None
    others: pl.DataFrame | None = None
    ours: pl.DataFrame | None = None
    second: pl.DataFrame | None = None
    stand_ins: Collection[str] = ()
    note: str = ""
    scale: float = 100


def claims_table(claims: Sequence[Claim], to_settle: str) -> pl.DataFrame:
    """A row for each claim and source. A claim that nothing tests says what it takes `to_settle` it."""
    rows = []
    for claim in claims:
        evidence = {source: _weighed(claim, source) for source in SOURCES}
        outcome = _outcome({source: found.get("finding") for source, found in evidence.items()})
        note = (
            f"{claim.note} A test takes {to_settle}." if outcome == "untested" and to_settle else claim.note
        )
        shared = claim._asdict() | {"outcome": outcome, "note": " ".join(note.split()) or None}
        shared |= {"holds_low": claim.holds[0], "holds_high": claim.holds[1]}
        rows += [
            {name: (shared | found | {"source": source}).get(name) for name in SCHEMA}
            for source, found in evidence.items()
        ]
    return pl.DataFrame(rows, SCHEMA)


def at_a_glance(table: pl.DataFrame) -> pl.DataFrame:
    """A row for each claim of a `claims_table`, with a column of text for each source."""

    def cell(row: dict[str, Any]) -> str:
        if row["estimate"] is None:
            return row["finding"] or NO_VALUE
        return (
            f"{format_interval(row, row['scale'], 0 if abs(row['estimate']) >= 10 else 1)} {row['finding']}"
        )

    def quantity(row: dict[str, Any]) -> str:
        least, most = (row[end] * row["scale"] for end in ("holds_low", "holds_high"))
        limit = f"under {most:g}" if least < 0 or row["holds_high"] < 1 else f"over {least:g}"
        return f"{row['quantity']}; holds {limit}"

    rows = table.to_dicts()
    texts = {"text": pl.Series(map(cell, rows)), "quantity": pl.Series(map(quantity, rows))}
    cells = table.with_columns(pl.col("source").replace(SOURCES), **texts)
    wide = cells.pivot("source", index=["claim", "quantity", "outcome", "note", "item"], values="text")
    return wide.select("claim", "quantity", *SOURCES.values(), "outcome", "note", "item")


def _weighed(claim: Claim, source: str) -> dict[str, Any]:
    """One source's estimate and its `finding`, or nothing if it has no values."""
    rows = getattr(claim, source)
    if rows is None or (rows := rows.drop_nulls("estimate")).is_empty():
        return {}
    is_measured = source in ("ours", "second") and "n" in rows.columns
    if is_measured and (rows := rows.filter(pl.col("n") >= FEWEST_PROBLEMS)).is_empty():
        return {"finding": "no test" if source in claim.stand_ins else "too few problems"}
    found, (least, most) = _averaged(rows), claim.holds
    if source in claim.stand_ins:
        finding = "no test"
    elif "faults" in rows.columns and "unreliable" in judge(rows, by=[])["verdict"]:
        finding = "unreliable"
    elif found["low"] is None:
        finding = "no interval"
    elif least <= found["low"] and found["high"] <= most:
        finding = "agrees"
    else:
        finding = "differs" if found["high"] < least or most < found["low"] else "cannot tell"
    return found | {"finding": finding}


def _averaged(rows: pl.DataFrame) -> dict[str, Any]:
    """Rows of one task share their problems, so their errors may add in full. Tasks are independent."""
    rows = pl.concat([rows, pl.DataFrame(schema=["task", "low", "high"])], how="diagonal_relaxed")
    estimate, ends = pl.col("estimate"), pl.col("low", "high").cast(pl.Float64)
    tasks = rows.group_by("task", maintain_order=True).agg(estimate.mean(), (ends - estimate).mean())
    reach = pl.when(pl.lit(not rows["low"].null_count())).then((ends**2).sum().sqrt() / pl.len())
    mean, below, above = tasks.select(estimate.mean(), reach).row(0)
    if below is None:
        return {"estimate": mean, "low": None, "high": None}
    return {"estimate": mean, "low": mean - below, "high": mean + above}


def _outcome(findings: dict[str, str | None]) -> str:
    agreeing = {source for source, finding in findings.items() if finding == "agrees"}
    if "differs" in findings.values():
        return "mixed" if agreeing else "differs"
    if agreeing:
        return "paper only" if agreeing == {"paper"} else "agrees"
    return "untested" if set(findings.values()) <= {None, "no test", "too few problems"} else "cannot tell"
