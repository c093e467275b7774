"""The verdict on a run or on logs, with its cost and its evidence."""

import os
import re
import textwrap
from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from secondtry.base.errors import SecondtryError, unknown, whole_number
from secondtry.base.markup import unmarked
from secondtry.runs.store.run import FREE_LOOKS, Run
from secondtry.stats.cost import price, tokens
from secondtry.stats.curves import accuracy
from secondtry.stats.groups import ARM, By, names
from secondtry.stats.verdict import MARGIN
from secondtry.verdict import tables, wording
from secondtry.verdict.arms import arms_of, renamed
from secondtry.verdict.by_message import message_table, pairs_by_message
from secondtry.verdict.findings import Decision, Finding, Recipe
from secondtry.verdict.messages import findings_in, kind_of, texts_of
from secondtry.verdict.shipping import Contest
from secondtry.verdict.summary import ONE_TRY, summarized
from secondtry.verdict.tradeoff import Budgets, tradeoff

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from secondtry.verdict.logs import Paths
    from secondtry.verdict.page import Section

Prices = Mapping[str, Sequence[float]]
_ABSENT = {"task": "all", "student": "student", "teacher": None, "status": "ok", "stop": "success"}
_MOST_IN_WORDS = 4  # comparisons
TODAY = "feedback"  # the arm that is the user's loop as they ship it


class Comparison:
    """Did the feedback beat another try? It prints as a few sentences, and displays with its picture.

    Args:
        episodes: A `Run`, or an episode table such as `read_logs` gives.
        baseline: The condition to compare with. By default it is the one that just asks again.
        margin: A benefit that is surely below this share is `no_better`.
        prices: Of a million tokens in and out, by model or role, as in `{"student": (0.15, 0.6)}`.
        measures: What this experiment counts as part of a method and not as a fault, such as "overflow".
        sequential: Whether problems were added after looking at a verdict. A run knows this by itself. Give
            False if you had fixed its final size beforehand.
        condition: The condition that `verdict` and the first sentence speak of, if not the clearest.
        by: The columns that tell arms apart. Leave out `task` to pool several.
        attempts: The attempt table that goes with an episode table, for costs at each budget.
        origin: Where the episodes come from, as it is to stand under figures and tables.
        message_kind: From a message to its kind, for `by_message`. By default, messages that differ only in
            names, numbers or quoted text are one kind.
        labels: A file of trusted labels, as for `with_labels`.
        recipes: For each arm that could be shipped, its way to retry in words and in code.

    Attributes:
        verdict: `helped`, `hurt`, `no_better`, `too_few` or `unreliable`; None if nothing is compared.
        difference: Accuracy minus the baseline's, as a share.
        low: The lower end of its 95% interval.
        high: The upper end.
        reasons: Why the verdict is `unreliable`: each cause, its count in each arm, and its cure.
        findings: All that the checks found for that arm, with the counts behind the words.
        summary: One row for every arm, as `stats.summary` gives it, with the cost.
        focus: The row of `summary` that `verdict` speaks of, as a dictionary.
        run: The `Run`, if one was given. `episodes` is its table.

    Example:
        result = Comparison(read_logs("outcomes.csv"), baseline="retry")
        print(result)
        result.report("report.html")
    """

    def __init__(
        self,
        episodes: Run | pl.DataFrame,
        baseline: str | None = None,
        *,
        margin: float = MARGIN,
        prices: Prices | pl.Expr | None = None,
        measures: Collection[str] = (),
        sequential: bool | None = None,
        condition: str | None = None,
        by: By = ARM,
        attempts: pl.DataFrame | None = None,
        origin: str = "",
        message_kind: Callable[[str], object] | None = None,
        labels: str | os.PathLike[str] | None = None,
        recipes: Mapping[str, Recipe] | None = None,
    ) -> None:
        self._given = {name: value for name, value in locals().items() if name != "self"}
        if not isinstance(episodes, Run | pl.DataFrame):
            raise SecondtryError(
                f"A comparison cannot be made of {episodes!r:.60}: give a Run, or read_logs(path)."
            )
        self.run = episodes if isinstance(episodes, Run) else None
        table = episodes.episodes if isinstance(episodes, Run) else episodes
        if self.run:
            table = table.with_columns(sequential=self.run.sequential, looks=self.run.looks)
        looks = 0
        if sequential is None:
            sequential = bool(table.get_column("sequential", default=pl.Series([False])).any())
            looks = max(table.get_column("looks", default=pl.Series()).drop_nulls().unique(), default=0)
        findings = findings_in(self.run)
        absent = (
            pl.lit(value, pl.String).alias(name)
            for name, value in _ABSENT.items()
            if name not in table.columns
        )
        self.episodes = table.with_columns(*absent, sequential=pl.lit(sequential))
        self.attempts = self.run.attempts if self.run else attempts
        self.origin, self._sequential = origin or _origin(self.episodes), sequential
        self._prices = price(prices) if isinstance(prices, Mapping) else prices
        self._recipes = recipes or {}
        self._has_scores, self._is_labelled = "partial_score" in table.columns, labels is not None
        judged = self.episodes
        if labels is not None:
            from secondtry.verdict.labels import corrected

            judged = corrected(judged, self._outputs, labels)
        self._arms = arms_of(judged, baseline or None, by)
        self._keys = names([*self._arms[0].keys, "stop"])
        summary, self._findings = summarized(
            self._arms, margin, sequential, sequential or looks >= FREE_LOOKS, measures, findings
        )
        self.summary = self._with_cost(summary)

        judged = wording.clearest_first(self.summary)
        if condition is not None and condition not in judged["condition"]:
            raise unknown("compared condition", condition, judged["condition"].unique().sort())
        placebos = self._conditions(source="placebo")
        if condition is None and self._conditions(delivery="policy"):
            condition = TODAY
        self._rows = sorted(
            judged.to_dicts(),
            key=lambda row: (condition not in (None, row["condition"]), row["condition"] in placebos),
        )
        self.focus = self._rows[0] if self._rows else None
        first = self.focus or {}
        self.verdict: str | None = first.get("verdict")
        self.difference: float | None = first.get("difference")
        self.low: float | None = first.get("difference_low")
        self.high: float | None = first.get("difference_high")
        self.findings = self._findings_of(first) if first else []
        self.reasons = [
            wording.sentences([each]) for each in self.findings if each.column(first["verdict"]) == "reasons"
        ]

    @classmethod
    def of_logs(
        cls,
        paths: "Paths",
        baseline: str | None = None,
        *,
        scorer: str = "",
        columns: Mapping[str, str] | None = None,
        samples: "Paths | None" = None,
        stop: str | None = None,
        students: Collection[str] | None = None,
        **options: Any,
    ) -> "Comparison":
        """The verdict on logs, which are read as by `read_logs`. `options` are those of `Comparison`.

        `samples` are the baseline unless another is named. With `students`, only those are kept.

            Comparison.of_logs("attempts.csv", "retry", columns={"problem": "task_id"})
        """
        from secondtry.verdict.logs import SAMPLES, names_of, read_tables, run_in

        if not (samples is not None or students) and (run := run_in(paths)):
            options.setdefault("origin", f"Read from {names_of(paths)}: {_origin(run.episodes)}")
            return cls(run, baseline, **options)
        episodes, attempts = read_tables(paths, scorer, columns=columns, samples=samples, stop=stop)
        if students:
            kept = [students] if isinstance(students, str) else list(students)
            known = episodes["student"].unique().sort().to_list()
            if wrong := [name for name in kept if name not in known]:
                raise unknown("student named", wrong[0], known)
            episodes = episodes.filter(pl.col("student").is_in(kept))
            attempts = None if attempts is None else attempts.filter(pl.col("student").is_in(kept))
        options.setdefault("origin", f"Read from {names_of(paths, samples)}: {_origin(episodes)}")
        baseline = baseline or (SAMPLES if names_of(samples) else None)
        return cls(episodes, baseline, attempts=attempts, **options)

    @cached_property
    def cost(self) -> pl.DataFrame:
        """A row for each compared arm and `unit` that is known (tokens, money or seconds).

        `cost` and `baseline_cost` are means over problems. `cost_ratio` is their ratio, and
        `per_extra_solved` their difference over that in accuracy. At `equal_cost` the dearer of the two has
        been cut to a smaller budget.
        """
        costs = [
            tradeoff(arms, self.attempts, cost, self._sequential).with_columns(unit=pl.lit(unit))
            for arms in self._arms
            for unit, cost in self._units.items()
        ]
        return pl.concat(costs).select(*self._keys, "unit", pl.exclude(*self._keys, "unit"))

    @cached_property
    def by_attempts(self) -> pl.DataFrame:
        """What each arm would get with a budget of so many `attempts`, under its own stop rule.

        `accuracy` has its interval from `low` to `high`. `calls` and `tokens` are those of a problem, and
        `money_per_1000` that of a thousand. Where earlier attempts have no scores, a `note` says so.
        """
        table = pl.concat(budgets.table() for budgets in self._budgets)
        table = table.drop(key for key in self._keys if key != "condition" and table[key].n_unique() == 1)
        if "money" in table.columns:
            table = table.with_columns(money_per_1000=1000 * pl.col("money")).drop("money")
        if table["accuracy"].has_nulls():
            note = pl.lit("no labels" if self._is_labelled else "could not be scored")
            table = table.with_columns(note=pl.when(pl.col("accuracy").is_null()).then(note))
        return table

    @cached_property
    def by_message(self) -> pl.DataFrame:
        """The verdict on each kind of first `message`, for the `n` problems that drew it.

        The intervals hold for all rows together. There are no rows without the messages' text, or where the
        two arms do not share their first attempts.
        """
        pairs, given = {}, self._given
        if contest := self._contest:
            arms, kind = contest.budgets.arms, given["message_kind"] or kind_of
            pairs = pairs_by_message(arms, arms.pairs[contest.today], self.run or self.attempts, kind)
        is_reliable = self.verdict != "unreliable"
        return message_table(pairs, given["margin"], self._sequential, given["measures"], is_reliable)

    @property
    def best(self) -> str | None:
        """The arm to ship: the control, unless one helped, and then the cheapest that no other beats.

        It is None if nothing helped and the verdict is `unreliable`.
        """
        return self.decision.arm if self.decision else None

    @cached_property
    def decision(self) -> Decision | None:
        """The `best` arm's `attempts`, its `costs`, and its gains `over_today` and `over_control`."""
        return self._contest.decision() if self._contest else None

    @property
    def code(self) -> str:
        """A function that retries as the `best` arm does, and needs nothing of ours. Empty for today's."""
        decision, recipes = self.decision, self._recipes
        if not (decision and decision.is_settled and decision.arm in recipes) or decision.attempts == 1:
            return ""
        return recipes[decision.arm].code.replace("ATTEMPTS", str(decision.attempts or decision.most), 1)

    def to_label(self, path: str | os.PathLike[str], n: int = 100) -> Path:
        """Write a CSV file of the `n` outputs that are most worth labelling, without their arms or scores.

        Fill in its column `correct` from the top, as far as you like, and give it to `with_labels`. A file
        that holds labels is never overwritten.
        """
        from secondtry.verdict.labels import write

        return write(self.label_sheet(n), path)

    def label_sheet(self, n: int = 100) -> pl.DataFrame:
        """The table that `to_label` writes."""
        from secondtry.verdict.labels import drawn

        return drawn(self._outputs, whole_number("n", n))

    def with_labels(self, path: str | os.PathLike[str]) -> "Comparison":
        """This comparison as your labels correct it, with intervals that hold however the score errs.

        `path` is the file of `to_label`, in any order and part filled, as a spreadsheet may have saved it.
        """
        given: dict[str, Any] = self._given | {"labels": path, "origin": self.origin}
        return Comparison(**given)

    @cached_property
    def judge_errors(self) -> pl.DataFrame:
        """With labels, for each arm: the share of its outputs that the score has `too_high`, and `too_low`.

        For a score that is a number, these are its mean excess and its mean shortfall.
        """
        if not self._is_labelled:
            raise SecondtryError("The judge's errors are not known without labels: call with_labels first.")
        return pl.concat(
            arms.groups.keys.with_columns(
                pl.Series(
                    "labels", np.bincount(arms.arm, arms.episodes["labelled"].fill_null(False)), pl.Int64
                ),
                *(
                    column
                    for name in ("too_high", "too_low")
                    for column in arms.mean(arms.episodes[name].to_numpy() + 0 * arms.last).select(
                        renamed(name)
                    )
                ),
            )
            for arms in self._arms
        )

    @cached_property
    def checks(self) -> pl.DataFrame:
        """What a check without the answer key hides, counted for each arm that stops on one.

        Of its `episodes`, some were `retried` and some `passed` the check, of which some are
        `passed_but_wrong`. Retries `repaired` some wrong first answers, and `spoiled` some right ones.
        """
        return tables.what_checks_hide(self.episodes, self._keys)

    def table(self) -> pl.DataFrame:
        """The summary as people read it: in percent, with intervals, verdicts and their causes."""
        return tables.results(self.summary, self._findings_of)

    def cost_table(self) -> pl.DataFrame:
        """`cost` as people read it, with money as a sum for 1,000 problems."""
        return tables.costs(self.cost)

    def figure(self) -> "Figure":
        """Each condition's difference from its baseline, for the task and student of the first answer."""
        from secondtry.plots.answer import answer_figure

        return answer_figure(self.summary, self._rows)

    def cost_figure(self) -> "Figure":
        """Accuracy against cost at each budget, for the task and student of the first answer."""
        from secondtry.plots.answer import frontier_figure

        table, decision, row = self.by_attempts, self.decision, self.focus or {}
        shared = [key for key in self._keys if key in table.columns and key in row and key != "condition"]
        table = table.filter(
            ~pl.col("condition").is_in(decision.dropped if decision else []),  # they met fewer problems
            *(pl.col(key).eq_missing(row[key]) | pl.col(key).is_null() for key in shared),
        )
        chosen = (
            (decision.arm, decision.attempts or decision.most) if decision and decision.is_settled else None
        )
        return frontier_figure(table.drop_nulls("accuracy"), chosen)

    def charts(self) -> dict[str, tuple["Figure", pl.DataFrame]]:
        """`against_baseline` and `accuracy_by_attempt`, each with its table, where there is one to draw.

        A table has every student and task, and its figure the first few.
        """
        from secondtry.plots.answer import curves_figure, differences_figure

        charts, judged = {}, self.summary.drop_nulls("verdict")
        if len(judged):
            ends = {
                "estimate": "difference",
                "low": "difference_low",
                "high": "difference_high",
                "n": "n_paired",
            }
            gaps = judged.select(*self._keys, "baseline", "compared_at", "verdict", "reasons", **ends)
            charts["against_baseline"] = differences_figure(gaps), gaps
        if any(arms.has_curve for arms in self._arms):
            verdicts = judged.select(*self._keys, "verdict", "reasons").filter(stop="success")
            keys = [key for key in self._keys if key != "stop"]
            curve = accuracy(self.episodes.filter(stop="success"), keys).join(
                verdicts.drop("stop"), keys, "left", nulls_equal=True, maintain_order="left"
            )
            charts["accuracy_by_attempt"] = curves_figure(curve), curve
        return charts

    @property
    def footnote(self) -> str:
        """A line for under a figure, on where it comes from and which of its arms cannot be relied on."""
        doubted = [row for row in self._rows if row["verdict"] == "unreliable"]
        named = [f"Unreliable for {wording.arm_name(row, self.summary)}: {row['reasons']}" for row in doubted]
        rest = f"{len(named) - 2} more are unreliable: summary.csv says why." if named[2:] else ""
        return " ".join([self.origin, *named[:2], rest]).strip()

    @cached_property
    def losses(self) -> pl.DataFrame:
        """For each arm, its errors, its tokens, and how many of its attempts a fault may have spoiled."""
        return tables.losses(self.episodes, self._keys)

    def paragraphs(self) -> list[str]:
        """The answer, its cost and evidence, other arms, remarks, and what to ship. **Bold** is marked."""
        if not self._rows:
            only = ", ".join(self.summary["condition"].unique(maintain_order=True))
            return [
                f"**Nothing is compared,** since there is only {only}: add a condition that gives feedback."
            ]
        row, *others = self._rows
        name = wording.arm_name(row, self.summary)
        ship = terms = ""
        if self._ends_in_a_decision and self.decision:
            ship, terms = wording.shipped(self.decision, row, self._is_labelled)
        # Advice on today's loop would read as the opposite of that to replace it.
        is_replaced = bool(ship) and self.best in self._conditions(delivery="policy")
        answer, unsaid = wording.answer(
            row, name, self.findings, self.run is not None and not is_replaced, not is_replaced
        )
        if wording.is_unasked(self.findings):
            return [answer]
        opposed = wording.opposed(self.by_message.to_dicts(), row["verdict"])
        remarks = [each for each in unsaid if each.column(row["verdict"]) == "remarks"]
        evidence = [
            wording.scores(row, self._baseline_of(row), name, self._has_scores),
            *(
                wording.hidden(each, self._has_scores)
                for each in self._of(self.checks, row)
                if not self._is_labelled
            ),
            *(wording.sentence(each) for each in unsaid if each not in remarks),
        ]
        opening = f"{ship} As for today's loop: " if is_replaced else ""
        texts = [f"{opening}{answer} {opposed}".strip()]
        if row["n_paired"] and row["baseline"] != ONE_TRY:
            texts.append(
                wording.cost({cost["unit"]: cost for cost in self._of(self.cost, row)}, row, self._has_scores)
            )
        texts.append(" ".join(filter(None, evidence)))
        if len(self._rows) > _MOST_IN_WORDS:
            texts.append(f"{wording.tally(self.summary)} `summary` has them all.")
        else:
            said = {each.cause for each in self.findings if each.column(row["verdict"]) != "reasons"}
            dropped = self.decision.dropped if ship and self.decision else []
            for other in (each for each in others if each["condition"] not in dropped):
                news = [each for each in self._findings_of(other) if each.range or each.cause not in said]
                answer, unsaid = wording.answer(
                    other, wording.arm_name(other, self.summary), news, advises=False
                )
                texts.append(" ".join([answer, *map(wording.sentence, unsaid)]))
        texts += [" ".join(map(wording.sentence, remarks)), f"{ship} {terms}".strip()]
        return [text for text in texts if text]

    def notes(self) -> list[str]:
        """Every finding of every arm, once, after the arms that it concerns."""
        arms: dict[str, list[str]] = {}
        for row in self._rows:
            for finding in self._findings_of(row):
                arms.setdefault(wording.sentence(finding), []).append(wording.arm_name(row, self.summary))
        return [
            text if len(named) == len(self._rows) else f"{', '.join(named)}: {text}"
            for text, named in arms.items()
        ]

    def html(self, sections: Sequence["Section | None"] = (), date: str | None = None) -> str:
        """The report, with any further `sections`. Its `date` is that of the run, or else today's."""
        from secondtry.verdict.page import comparison_page

        writers = [writer["writer"] for writer in self.run.provenance["writers"]] if self.run else []
        made = datetime.strptime(max(writers)[:8], "%Y%m%d") if writers else datetime.now(UTC)
        return comparison_page(self, date or f"{made:%Y-%m-%d}", sections)

    def report(self, path: str | os.PathLike[str] = "report.html") -> Path:
        """Write one HTML file to send to a colleague. It loads nothing and runs nothing."""
        (file := Path(path).expanduser()).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(self.html(), encoding="utf-8")
        return file

    def __str__(self) -> str:
        # Code is there to be pasted, so no line ends inside it.
        texts = (
            re.sub("`[^`]+`", lambda code: code[0].replace(" ", "\0"), text) for text in self.paragraphs()
        )
        wrapper = textwrap.TextWrapper(100, break_long_words=False, break_on_hyphens=False)
        said = "\n\n".join(wrapper.fill(unmarked(text)) for text in texts).replace("\0", " ")
        return f"{said}\n\n{textwrap.indent(self.code, '    ')}".rstrip()

    __repr__ = __str__

    def _repr_html_(self) -> str:
        from secondtry.verdict.page import first_screen

        return first_screen(self)

    @property
    def _ends_in_a_decision(self) -> bool:
        return bool(self.focus and self.focus["condition"] == TODAY and self.decision)

    @cached_property
    def _units(self) -> dict[str, pl.Expr]:
        """The cost of an attempt, or else of an episode."""
        rows = self.episodes if self.attempts is None else self.attempts
        units = {"tokens": tokens(rows)}
        if self._prices is not None:
            if not set(self._prices.meta.root_names()) <= set(rows.columns):
                raise SecondtryError(
                    "Prices need input and output tokens apart, by role: leave them out for these logs."
                )
            units["money"] = self._prices
        if "seconds" in rows.columns and rows["seconds"].sum():
            units["seconds"] = pl.col("seconds")
        return units

    @cached_property
    def _budgets(self) -> list[Budgets]:
        units = {
            unit: cost for unit, cost in reversed(self._units.items()) if unit != "seconds"
        }  # money first
        return [Budgets(arms, self.attempts, units) for arms in self._arms]

    @cached_property
    def _contest(self) -> Contest | None:
        """Among the arms that share the control of the first answer."""
        if self.focus is None:
            return None
        budgets = next(each for each in self._budgets if each.arms.control.stop == self.focus["stop"])
        arms, placebos = budgets.arms, self._conditions(source="placebo")
        judged = self.summary.filter(stop=arms.control.stop)
        rows = arms.groups.keys.join(
            judged, arms.keys, "left", nulls_equal=True, maintain_order="left"
        ).to_dicts()
        today = next(
            arm for arm, row in enumerate(rows) if all(row[key] == self.focus[key] for key in arms.keys)
        )
        if arms.partner[today] < 0:
            return None
        verdicts = {
            arm: row["verdict"]
            for arm, row in enumerate(rows)
            if arm == today or (arms.partner[arm] == arms.partner[today] and row["condition"] not in placebos)
        }
        unpriced = set()
        if self._prices is None and self.attempts is not None:
            on_another = pl.any_horizontal(
                pl.lit(False), pl.col("^student_output_tokens of .*$").is_not_null()
            )
            dearer = set(self.attempts.filter(on_another)["condition"])
            unpriced = {arm for arm in verdicts if rows[arm]["condition"] in dearer}
        return Contest(budgets, verdicts, today, unpriced, self._given["margin"], self._sequential)

    @cached_property
    def _outputs(self) -> pl.DataFrame:
        from secondtry.verdict.labels import outputs_of

        return outputs_of(self.episodes, texts_of(self.episodes, self.run or self.attempts))

    def _conditions(self, **setting: str) -> set[str]:
        has_it = setting.keys() <= set(self.episodes.columns)
        return set(self.episodes.filter(**setting)["condition"].unique()) if has_it else set()

    def _findings_of(self, row: wording.Row) -> list[Finding]:
        return self._findings.get(tuple(row[key] for key in self._keys), [])

    def _with_cost(self, summary: pl.DataFrame) -> pl.DataFrame:
        for unit in ("tokens", *(["money"] if self._prices is not None else [])):
            scale, per = (1000, "_per_1000") if unit == "money" else (1, "")
            named = {
                f"{unit}{per}": scale * pl.col("cost"),
                f"baseline_{unit}{per}": scale * pl.col("baseline_cost"),
                f"{unit}{per or '_per'}_extra_solved": scale * pl.col("per_extra_solved"),
            }
            costs = self.cost.filter(unit=unit).select(*self._keys, **named)
            summary = summary.join(costs, self._keys, "left", nulls_equal=True, maintain_order="left")
        return summary

    def _of(self, table: pl.DataFrame, row: wording.Row) -> list[dict[str, Any]]:
        return table.filter(pl.col(key).eq_missing(row[key]) for key in self._keys).to_dicts()

    def _baseline_of(self, row: wording.Row) -> wording.Row | None:
        shared = [key for key in self._keys if key not in ("condition", "teacher")]
        found = self.summary.filter(
            *(pl.col(key).eq_missing(row[key]) for key in shared), condition=row["baseline"]
        )
        return found.row(0, named=True) if len(found) == 1 else None


def progress(result: Comparison) -> dict[str, str | None]:
    """For `until`: the verdicts of today's loop and of its policies, or that a policy is `dropped`."""
    wanted = {TODAY, *result._conditions(delivery="policy")}
    if len(wanted) == 1 or result._contest is None:
        return {TODAY: result.verdict}
    return {name: verdict for name, verdict in result._contest.progress().items() if name in wanted}


def _origin(episodes: pl.DataFrame) -> str:
    def listed(column: str) -> str:
        names = episodes[column].unique(maintain_order=True).cast(pl.String).to_list()
        return ", ".join(names) if len(names) <= 4 else f"{len(names)} {column}s"

    problems = wording.counted(episodes.select("task", "problem").n_unique(), "problem")
    return f"Student: {listed('student')}. Task: {listed('task')}, {problems}."
