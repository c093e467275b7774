"""Each claim on a scale of its own: where it would hold, the published values, and ours."""

from typing import Any

import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from secondtry.plots.panels import label
from secondtry.plots.theme import INK, MUTED, canvas

_COLOURS = {"agrees": "#0072B2", "differs": "#D55E00", "mixed": "#CC79A7", "open": MUTED}
_HOLDS = "#E4EEF5"
_VALUES = ("published_low", "published_high", "low", "high", "second_low", "second_high")


def claims(table: pl.DataFrame) -> Figure:
    """Draw the rows of `claims_table` that have an outcome."""
    with canvas(8.6, 0.9 + 0.48 * len(table)) as figure:
        grid = figure.subplots(len(table), 2, squeeze=False, width_ratios=(1.25, 1))
        for (words, scale), row in zip(grid, table.iter_rows(named=True), strict=True):
            colour = _COLOURS[row["outcome"]]
            words.set_axis_off()
            words.text(0, 0.75, row["outcome"], color=colour, weight="bold", size=9, va="center")
            words.text(0.14, 0.75, label(row["claim"], 200), size=9, va="center")
            quantity = label(row["quantity"] or "", 200)
            words.text(0.14, 0.27, quantity, color=MUTED, size=8, va="center")
            _scale(scale, row)
        handles = [
            Patch(color=_HOLDS, label="where the claim holds"),
            Line2D([], [], color=INK, marker="D", mfc="w", ms=4.5, lw=1, label="published range"),
            Line2D([], [], color=INK, marker="o", ms=5, label="ours, with 95% interval"),
        ]
        if table["second_estimate"].count():
            handles.append(Line2D([], [], color=INK, marker="s", ms=5, label="our second study"))
        figure.legend(handles=handles, loc="outside upper center", ncols=len(handles))
        return figure


def _scale(axes: Axes, row: dict[str, Any]) -> None:
    times = 1 if (row["quantity"] or "").startswith("tokens") else 100
    at = {name: times * value for name, value in row.items() if isinstance(value, float)}
    if not (values := [at[name] for name in _VALUES if name in at]):
        axes.set_axis_off()
        axes.text(0, 0.5, "No values to draw.", color=MUTED, size=8, va="center")
        return
    margin = 0.12 * (max(0, *values) - min(0, *values)) or 1
    left, right = min(0, *values) - margin, max(0, *values) + margin
    if "holds_low" in at:
        axes.axvspan(max(at["holds_low"], left), min(at["holds_high"], right), color=_HOLDS, lw=0)
    if "published_low" in at:
        axes.plot(
            [at["published_low"], at["published_high"]], [0.8, 0.8], "D-", color=INK, mfc="w", ms=4.5, lw=1
        )
    for study, prefix, height, marker in (("first", "", 0.5, "o"), ("second", "second_", 0.2, "s")):
        if f"{prefix}estimate" in at:
            colour = _COLOURS[row[f"{study}_outcome"] or row["outcome"]]
            axes.hlines(height, at[f"{prefix}low"], at[f"{prefix}high"], color=colour, lw=1.6)
            axes.plot(at[f"{prefix}estimate"], height, marker, color=colour, ms=4.5)
    axes.set(xlim=(left, right), ylim=(0, 1), yticks=[])
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.tick_params(labelsize=7.5, pad=1)
    axes.grid(False)
    axes.spines["left"].set_visible(False)
