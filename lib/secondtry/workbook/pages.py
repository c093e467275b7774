"""The two pages beside the figures, which GitHub shows: a gallery, and the papers' claims."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import quote

import polars as pl

from secondtry.runs.store.files import write_whole
from secondtry.workbook.claims import SCHEMA, SOURCES, at_a_glance
from secondtry.workbook.items import Item
from secondtry.workbook.notebooks import Notebook, source_of
from secondtry.workbook.written import keep_aside

GALLERY = """\
# Figures and tables

`secondtry run` writes this page, and `secondtry figure NAME` redraws one item by our name or the paper's.
Each figure says beneath it whether its numbers are published or measured.
"""
CLAIMS = """\
# The papers' claims

`secondtry run` writes this page. It puts each claim to the paper's own numbers, to other studies' logs and to
our own episodes, and keeps these apart. Brackets hold 95% intervals, and a dash stands for no evidence.
"""
OUTCOMES = """\
A source *agrees* if its interval lies wholly where the claim holds, and *differs* if it lies wholly outside.
It is *no test* if it lacks what the claim is about. The outcome is *mixed* if sources do both, *paper only*
if nothing but the paper's own numbers agrees, and *untested* if no source has enough evidence.

A row marked *Our question* goes beyond its paper, which its outcome therefore does not judge. Where a claim
holds is our reading of the paper's words, made after the runs. An estimate is a mean over
tasks, which the notebooks show one by one, and no interval is corrected for the number of claims. Other logs
and our small models show whether a claim carries over, so they neither confirm nor refute the paper.
[The method](../docs/papers.md#how-a-claim-is-judged) has more. GPU hours are rough guesses.
"""


def write_pages(results: Path) -> None:
    """From the executed notebooks in `results`, so that a page names only what was made."""
    paths = sorted(
        path
        for path in (results / "notebooks").glob("*.ipynb")
        if not re.search(r"\.(failed|yours\d+)$", path.stem)
    )
    gallery, claims, tables = [], [], []
    for notebook in map(Notebook, paths):
        if items := [item for _, item in notebook.items() if item.files]:
            gallery += [_heading(notebook), *_gallery(items)]
        for item in items:
            if item.name == "claims" and (file := results / item.files[0]).is_file():
                tables.append(pl.read_csv(file, schema_overrides=SCHEMA, infer_schema=False))
                claims += [_heading(notebook), *_claims(tables[-1], notebook)]
    for older in (results / "figures").glob("claims_of_paper_?.png"):
        older.unlink()
    if claims:
        overview = _overview(pl.concat(tables, how="diagonal"), results / "figures")
        _write(results / "figures" / "claims.md", [CLAIMS, *overview, *claims])
        gallery.insert(0, "[The papers' claims](claims.md) sets each claim beside what we find.")
    if gallery:
        _write(results / "figures" / "README.md", [GALLERY, *gallery])
    for name, start, blocks in (("claims.md", CLAIMS, claims), ("README.md", GALLERY, gallery)):
        page = results / "figures" / name
        if not blocks and page.is_file() and page.read_bytes().startswith(start.encode()):
            page.unlink()


def _heading(notebook: Notebook) -> str:
    title = re.match(r"# (.+)", source_of(notebook.cells[0]))
    link = f"[{_text(notebook.name)}](../notebooks/{quote(notebook.path.name)})"
    return f"## {link}: {_text(title[1])}" if title else f"## {link}"


def _gallery(items: Sequence[Item]) -> Iterator[str]:
    others = []
    for item in items:
        files = {Path(file).suffix[1:]: quote(file.removeprefix("figures/")) for file in item.files}
        paper = f" ({', '.join(item.paper)})" if item.paper else ""
        links = ", ".join(f"[{kind}]({file})" for kind, file in files.items() if kind != "png")
        if "png" in files:
            yield f"`{item.id}`{paper}: {links}\n\n![{_text(item.name)}]({files['png']})"
        else:
            others.append(f"- `{item.id}`{paper}: {links}")
    if others:
        summary = f"<summary>Tables and other files: {len(others)}</summary>"
        yield "\n".join(["<details>", summary, "", *others, "", "</details>"])


def _overview(table: pl.DataFrame, figures: Path) -> Iterator[str]:
    """A count of the outcomes, and a picture for each paper."""
    count = Counter(table.unique("claim", maintain_order=True)["outcome"])
    counts = ", ".join(f"{number} *{outcome}*" for outcome, number in count.most_common())
    yield f"**The outcomes of {count.total()} claims: {counts}.** {OUTCOMES}"
    table = table.with_columns(paper=pl.col("item").str.extract(r"^([AB]):").forward_fill())
    for (paper,), rows in table.drop_nulls("paper").group_by("paper", maintain_order=True):
        name = f"claims_of_paper_{paper.lower()}.png"
        write_whole(figures / name, _picture(paper, rows))
        yield f"![Paper {paper}'s claims, each with every source's estimate]({name})"


def _picture(paper: str, rows: pl.DataFrame) -> bytes:
    from secondtry.plots.claims import claims
    from secondtry.plots.theme import laid_out, png_bytes, rendering, stamp

    figure = claims(rows, SOURCES)
    sentences = (
        part for origin in rows["origin"].drop_nulls() for part in re.split(r"(?<=\.) (?=Measured)", origin)
    )
    with rendering():
        stamp(figure, " ".join([f"Published: paper {paper}, with our intervals.", *dict.fromkeys(sentences)]))
        with laid_out(figure):
            return png_bytes(figure)


def _claims(table: pl.DataFrame, notebook: Notebook) -> Iterator[str]:
    """Each claim links to its figure or table, or to the notebook where that was not made."""
    glance, lines = at_a_glance(table), []
    for claim, quantity, *cells, outcome, _, asked in glance.rows():
        files = [item.files[0] for _, item in notebook.items() if item.files and item.answers_to(asked)]
        link = quote(f"../{files[0]}" if files else f"../notebooks/{notebook.path.name}")
        named = f"[{_text(claim)}]({link.removeprefix('../figures/')})<br><sub>{_text(quantity)}</sub>"
        lines.append([named, *map(_text, cells), f"**{outcome}**"])
    names = ["Claim", *SOURCES.values(), "Outcome"]
    yield "\n".join(f"| {' | '.join(line)} |" for line in [names, ["---"] * len(names), *lines])
    notes = (
        glance.drop_nulls("note").group_by("note", maintain_order=True).agg(pl.col("claim").str.join("; "))
    )
    yield "\n".join(f"- *{_text(claims)}* – {_text(note)}" for note, claims in notes.rows())
    if origin := table["origin"][0]:
        yield f"<sub>{_text(origin)}</sub>"


def _text(text: str | None) -> str:
    """A model's name, or any other text, cannot become markup."""
    return re.sub(
        r"[\\`*|<>&$~]|\](?=[(\[:])|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join((text or "").split())
    )


def _write(path: Path, blocks: Sequence[str]) -> None:
    if path.is_file() and b"`secondtry run` writes this page" not in path.read_bytes():
        keep_aside(path)
    write_whole(path, ("\n\n".join(block.strip() for block in blocks if block) + "\n").encode())
