"""The object that a notebook holds."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl
from IPython.display import display

from secondtry import export
from secondtry.environment import ONLY, RAY
from secondtry.errors import SecondtryError
from secondtry.locations import DATA
from secondtry.running.experiment import Experiment
from secondtry.running.generate import generate
from secondtry.store.run import Run
from secondtry.workbook.items import METADATA_KEY, Item, without_number
from secondtry.workbook.parameters import convert_all, read_parameters
from secondtry.workbook.places import places
from secondtry.workbook.profiles import read_profile
from secondtry.workbook.prose import paragraph

if TYPE_CHECKING:
    from matplotlib.figure import Figure

INJECTED = "# Parameters\n"  # how papermill begins the cell that it injects
COLLECTOR = "__experiments__"  # in the namespace of a dry run
_NAMED_IN_FULL = 4  # more models or tasks than this are counted on a figure's face, not listed


class Collected(Exception):
    """Ends a cell of a dry run once its experiments are known."""


class Workbook:
    """`book = Workbook("01_retry_baseline", globals())`, in the cell after the parameters.

    It checks and converts the parameters in place, and gives those that are None the profile's values.
    """

    def __init__(self, name: str, namespace: dict[str, Any]) -> None:
        self.name = name
        self._collected: list[Experiment] | None = namespace.get(COLLECTOR)
        self.caps: list[int] = []  # on tokens, as a dry run met them
        declared, injected = _parameter_cells(namespace.get("In", []))
        parameters = read_parameters(declared)
        given = [*parameters, *read_parameters(injected)]
        namespace.update(convert_all({key: namespace[key] for key in given}, parameters))
        changed = {key for key, parameter in parameters.items() if namespace[key] != parameter.default}

        self.profile = read_profile(namespace.get("profile") or "laptop", name)
        from_profile = self.profile.values.get("parameters", {})
        unset = {
            key: value for key, value in from_profile.items() if key in parameters and namespace[key] is None
        }
        namespace.update(convert_all(unset, parameters))

        self._places = places(namespace.get("out"), bool(changed - {"out"}) or self.profile.name != "laptop")
        self.figures = self._places.results / "figures" / without_number(name)
        self.run_folder = self._places.scratch / "runs" / self.profile.name
        self.recorded = [DATA / "runs" / self.profile.name]

    def generate(self, experiments: Experiment | Iterable[Experiment], max_tokens: int | None = None) -> Run:
        """Their episodes: the recorded ones, and any that are missing, made now."""
        if self._collected is not None:
            self._collected += [experiments] if isinstance(experiments, Experiment) else experiments
            self.caps += [] if max_tokens is None else [max_tokens]
            raise Collected
        return generate(experiments, self.run_folder, self.recorded, max_tokens, ray=os.environ.get(RAY))

    def source(self, episodes: pl.DataFrame) -> str:
        """The line that says, on a figure or a table, which episodes it comes from."""
        scored = episodes.filter(pl.col("status") != "error")
        sizes = scored.group_by("task", maintain_order=True).agg(pl.col("problem").n_unique())
        parts = [
            _listed("task", (f"{task} (n = {n})" for task, n in sizes.iter_rows())),
            _listed("student", episodes["student"]),
            _listed("teacher", episodes["teacher"].drop_nulls()),
        ]
        if errors := len(episodes) - len(scored):
            parts.append(f"{errors} episodes with an error are left out")
        caution = " (tests the wiring; not a finding)" if self.profile.name == "smoke" else ""
        return f"Measured, {self.profile.name} profile{caution}: {'; '.join(filter(None, parts))}."

    def figure(
        self, name: str, figure: "Figure", data: pl.DataFrame, source: str, paper: str | Sequence[str] = ()
    ) -> None:
        """Show it, and write it as PNG and PDF, with `data` as CSV. `paper` names it as in "A:fig4"."""
        if self._wanted(name, paper):
            files = export.save_figure(figure, data, self.figures / name, source)
            shown = {"image/png": files[0].read_bytes(), "text/plain": f"Figure {name}. {source}"}
            self._show(
                shown, name, paper, files, {"image/png": {"width": round(figure.get_figwidth() * 100)}}
            )

    def table(
        self,
        name: str,
        table: pl.DataFrame,
        source: str,
        paper: str | Sequence[str] = (),
        caption: str = "",
        rows: int | None = None,
    ) -> None:
        """Show it, or its first `rows`, and write it whole as CSV and LaTeX."""
        if self._wanted(name, paper):
            files = export.save_table(table, self.figures / name, source, caption)
            if rows is not None and rows < len(table):
                table, source = table.head(rows), f"{source} All {len(table)} rows are in {name}.csv."
            html = export.table_html(table, source) if len(table) or rows != 0 else ""
            self._show({"text/html": html, "text/plain": f"Table {name}. {source}"}, name, paper, files)

    def file(self, name: str, content: str | bytes, paper: str | Sequence[str] = (), html: str = "") -> None:
        """Write any other item, such as "report.html", and show `html` in its place."""
        if self._wanted(stem := Path(name).stem, paper):
            self.figures.mkdir(parents=True, exist_ok=True)
            (path := self.figures / name).write_bytes(
                content.encode() if isinstance(content, str) else content
            )
            self._show(
                {"text/html": html or paragraph(f"Written as {name}."), "text/plain": name},
                stem,
                paper,
                [path],
            )

    def claims(self, rows: Sequence[tuple[str, str, str, str, str]], source: str) -> None:
        """For `claims.md`. A row is a claim, its printed, recomputed and measured value, and an item."""
        if self._wanted("claims", ()):
            # Sentences from `findings` come as paragraphs with bold words.
            plain = [
                [" ".join(text.replace("**", "").split()) or export.NO_VALUE for text in row] for row in rows
            ]
            table = pl.DataFrame(
                plain, ["claim", "printed", "recomputed", "measured", "command"], orient="row"
            )
            table = table.with_columns(command="secondtry figure " + pl.col("command"))
            self.figures.mkdir(parents=True, exist_ok=True)
            path = self.figures / "claims.csv"
            path.write_bytes(export.csv_text(table.with_columns(source=pl.lit(source))).encode())
            html = export.table_html(table, f"Printed and recomputed: published numbers. {source}")
            self._show({"text/html": html, "text/plain": f"Table claims. {source}"}, "claims", (), [path])

    def skip(self, name: str, reason: str, paper: str | Sequence[str] = ()) -> None:
        """Say why an item cannot be made."""
        if self._wanted(name, paper):
            text = f"{name} is not made: {reason}"
            self._show({"text/html": paragraph(text), "text/plain": text}, name, paper, reason=reason)

    def _wanted(self, name: str, paper: str | Sequence[str]) -> bool:
        if not re.fullmatch(r"\w[\w.-]*", name):
            raise SecondtryError(f"An item is named {name!r}: use only letters, digits, _, - and full stops.")
        only = os.environ.get(ONLY)
        return self._collected is None and (not only or Item(self.name, name, _each(paper)).answers_to(only))

    def _show(
        self,
        shown: dict[str, Any],
        name: str,
        paper: str | Sequence[str],
        files: Sequence[Path] = (),
        metadata: dict[str, Any] | None = None,
        reason: str = "",
    ) -> None:
        relative = [path.relative_to(self._places.results).as_posix() for path in files]
        item = Item(self.name, name, _each(paper), relative, reason)
        display(shown, raw=True, metadata={METADATA_KEY: asdict(item), **(metadata or {})})


def _parameter_cells(history: Sequence[str]) -> tuple[str, str]:
    """The last cell run that sets `profile`, and the one that papermill injected after it, if any."""
    injected = ""
    for source in reversed(history):
        if source.splitlines()[:1] == INJECTED.splitlines():
            injected = injected or source
        elif re.search(r"^profile\b[^=\n.]*=", source, re.MULTILINE):
            return source, injected
    return "", ""


def _each(paper: str | Sequence[str]) -> list[str]:
    return [paper] if isinstance(paper, str) else list(paper)


def _listed(kind: str, names: Iterable[str]) -> str:
    names = list(dict.fromkeys(names))
    if len(names) > _NAMED_IN_FULL and kind != "task":
        return f"{len(names)} {kind}s"
    return f"{kind}{'s' * (len(names) > 1)} {', '.join(names)}" if names else ""
