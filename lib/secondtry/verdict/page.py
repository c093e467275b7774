"""One HTML file to send to a colleague. It loads nothing and runs nothing."""

import base64
import html
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

import polars as pl

from secondtry import __version__
from secondtry.base.markup import paragraph
from secondtry.plots.export import interval_text, table_html
from secondtry.stats.groups import ordered
from secondtry.verdict import wording
from secondtry.verdict.transcript import show_episodes

Result = Any  # a `Comparison`, whose module imports this one

ORACLE_CAVEAT = (
    "Episodes that stop at success are told by the answer key when to stop, and are never asked to revise a "
    "right answer. A deployed system cannot know either, so their accuracy is more than it would get."
)
_MOST_ROWS, _MOST_EXPLAINED, _ATTEMPTS_SHOWN = 300, 20, 5


@dataclass(frozen=True)
class Section:
    """One section of a report.

    Args:
        title: Its heading.
        text: Its opening text, with the markup of `say`.
        shown: What follows, each more text, a figure, a table or the result of `show_episodes`.
    """

    title: str
    text: str
    shown: Sequence[Any] = ()


def comparison_page(result: Result, date: str, further: Sequence[Section | None]) -> str:
    import jinja2
    from markupsafe import Markup

    template = files(__package__).joinpath("report.html.jinja").read_text(encoding="utf-8")
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    # Each piece is escaped by the function that also draws it in a notebook.
    sections = [
        (section.title, Markup(paragraph(section.text)), [Markup(_html(part)) for part in section.shown])
        for section in (*_sections(result), *further, _example(result), _settings(result))
        if section
    ]
    return environment.from_string(template).render(
        title="Did the feedback help?",
        date=date,
        source=result.origin,
        first=Markup(first_screen(result)),
        sections=sections,
        caveat=ORACLE_CAVEAT if "success" in result.episodes["stop"] else "",
        version=__version__,
    )


def first_screen(result: Result) -> str:
    """The answer and its picture, the rest in words, and what to ship with its picture and its code."""
    answer, *rest = map(paragraph, result.paragraphs())
    picture = (
        _html(result.figure(), alt="Each condition's difference from its baseline") if result.verdict else ""
    )
    ending = ""
    if result._ends_in_a_decision:
        ending = (
            f'<div class="answer">{rest.pop()}</div>{_html(result.cost_figure(), "Accuracy against cost")}'
        )
        ending += f"<pre>{html.escape(result.code)}</pre>" if result.code else ""
    return f'<div class="answer">{answer}</div>{picture}<div>{"".join(rest)}</div>{ending}'


def _html(part: Any, alt: str = "Figure") -> str:
    if isinstance(part, str):
        return paragraph(part)
    if isinstance(part, pl.DataFrame):
        cut = f"The first {_MOST_ROWS} of {len(part):,} rows." if len(part) > _MOST_ROWS else ""
        spaced = {name: name.replace("_", " ") for name in part.columns if name.isidentifier()}
        return table_html(part.head(_MOST_ROWS).rename(spaced), cut, labelled=True)
    if not hasattr(part, "savefig"):
        return str(part.data)
    from secondtry.plots.theme import png_bytes

    content, width = base64.b64encode(png_bytes(part, dpi=200)).decode(), round(part.get_figwidth() * 110)
    shape = f'width="{width}" style="max-width:100%"'
    return f'<img src="data:image/png;base64,{content}" {shape} alt="{html.escape(alt)}">'


def _sections(result: Result) -> Iterator[Section]:
    episodes = result.episodes
    kinds = ordered(episodes.unique(["condition", "stop"], keep="first", maintain_order=True), ["condition"])
    retries = {name: recipe.words for name, recipe in result._recipes.items()}
    explained = [
        f"**{row['condition']}.** {wording.explained(row, retries.get(row['condition'], ''))}"
        for row in kinds.head(_MOST_EXPLAINED).to_dicts()
    ]
    yield Section("The conditions", "\n\n".join(explained))

    shown: list[Any] = [_narrow(result.table())]
    charts = result.charts()
    if (
        result.verdict
        and result.summary.drop_nulls("verdict").select("^(task|student|stop)$").n_unique() == 1
    ):
        charts.pop("against_baseline")  # the first picture has shown it all
    shown += [figure for figure, _ in charts.values()]
    yield Section("Every result", "Accuracy in percent with 95% intervals.", shown)

    if len(result.by_message) > 1:
        text = "The problems by the kind of their first feedback. The intervals hold for all rows together."
        points = interval_text("difference", "low", "high").alias("difference in points")
        verdict = pl.col("verdict").str.replace("_", " ")
        yield Section(
            "Which messages work", text, [result.by_message.select("message", "n", points, verdict)]
        )
    if result._ends_in_a_decision:
        text = "Accuracy in percent with so many attempts. It is empty where those attempts have no scores."
        table = result.by_attempts.with_columns(
            interval_text("accuracy", "low", "high").alias("accuracy"),
            pl.col("^money_per_1000$").map_elements(wording.money, pl.String),
        )
        yield Section("How many attempts", text, [table.drop("low", "high", "n")])
    if result._is_labelled:
        text = "The percent of each arm's outputs that the score has too high and too low, by your labels."
        errors = [
            interval_text(name, f"{name}_low", f"{name}_high").alias(name) for name in ("too_high", "too_low")
        ]
        table = result.judge_errors.select(pl.exclude("^too_.*$"), *errors)
        yield Section("How the score errs", text, [_narrow(table)])
    if len(result.cost):
        text = """Means over problems. At equal cost the dearer side gets fewer attempts, so that both
        spend the same. Seconds are those of the calls, queueing included."""
        yield Section("Cost", text, [_narrow(result.cost_table())])
    if len(result.checks):
        text = "A check without the answer key can pass a wrong output, and send back a right one."
        yield Section("What the check hides", text, [_narrow(result.checks)])
    text = """Episodes with an error are never scored. An attempt that was cut off, overflowed or could
    not be graded counts as wrong. Where any of these could explain a result, its verdict says so."""
    yield Section("What could have gone wrong", text, [_narrow(result.losses), "\n\n".join(result.notes())])


def _narrow(table: pl.DataFrame) -> pl.DataFrame:
    """Without the labels that are the same in every row."""
    return table.drop(
        name
        for name in ("task", "student", "teacher", "stop")
        if name in table.columns and table[name].n_unique() == 1
    )


def _example(result: Result) -> Section | None:
    """A problem on which the first answer's condition and its baseline ended differently, if there is one."""
    if result.run is None or result.focus is None:
        return None
    row, unit = result.focus, ["task", "student", "problem", "repeat"]
    retried = result.episodes.filter(pl.col("attempts_used") > 1, status="ok", stop=row["stop"])
    own = retried.filter(
        pl.col(key).eq_missing(row[key]) for key in ("task", "student", "condition", "teacher") if key in row
    )
    pairs = own.join(retried.filter(condition=row["baseline"]), unit, "left", maintain_order="left")
    typical = pl.col("solved") == ((row["difference"] or 0) > 0)
    pairs = pairs.sort(
        pl.col("solved") != pl.col("solved_right"),
        typical,
        descending=True,
        nulls_last=True,
        maintain_order=True,
    )
    if pairs.is_empty():
        return None
    chosen = [
        retried.filter(episode=name) for name in pairs.select("episode", "episode_right").row(0) if name
    ]
    shown = [show_episodes(result.run, episode, _ATTEMPTS_SHOWN) for episode in chosen]
    return Section("One problem", "Chosen to show how the conditions differ. Long texts are cut.", shown)


def _settings(result: Result) -> Section | None:
    if result.run is None:
        return None
    rows = []
    for arm in result.run.provenance["arms"]:
        settings, labels = arm.get("settings", {}), arm["labels"]
        student = settings.get("student", {})
        sampling = {name: value for name, value in student.get("sampling", {}).items() if name != "kind"}
        prompts = {name: student[name][:300] for name in ("system", "prompt") if student.get(name)}
        judge = (settings.get("judge") or {}).get("model")
        rows.append(
            {
                "task": labels["task"],
                "student": labels["student"],
                **sampling,
                **prompts,
                "judge": judge,
                "seed": settings.get("seed"),
            }
        )
    table = pl.DataFrame(rows, infer_schema_length=None).unique(maintain_order=True)
    table = table.select(column for column in table if column.count())
    text = "As they were asked for."
    arms = result.run.provenance["arms"]
    if "check loop" in result.episodes["stop"] or any(
        "function" in m for a in arms for m in a["models"].values()
    ):
        table, text = table.select("task", "student", "seed"), "Your own code chose the sampling settings."
    return Section("Settings", text, [table])
