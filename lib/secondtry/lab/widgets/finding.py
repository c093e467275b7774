"""Finds episodes in a run's outcome table: by filters, by their texts, and by how a pair of them ended."""

from functools import cached_property
from typing import Any

import polars as pl

from secondtry.lab.widgets.names import short_names
from secondtry.runs.store.run import Run
from secondtry.verdict.messages import kind_of

Chosen = dict[str, str]  # the value of each filter; an empty one passes all

OUTCOMES = {
    "solved": pl.col("solved"),
    "solved after a failure": pl.col("solved") & (pl.col("first_status") != "correct"),
    "failed at first": (pl.col("status") == "ok") & (pl.col("first_status") != "correct"),
    "unsolved": ~pl.col("solved"),
    "error": pl.col("status") != "ok",
}
PAIRED_OUTCOMES = {
    "only here": pl.col("solved") & ~pl.col("solved_beside"),
    "only beside": ~pl.col("solved") & pl.col("solved_beside"),
    "both": pl.col("solved") & pl.col("solved_beside"),
    "neither": ~pl.col("solved") & ~pl.col("solved_beside"),
}
NESTED = ("task", "student", "condition", "teacher")  # each offers what those before it leave
_UNIT = ("task", "student", "digest", "problem", "repeat")  # episodes that share a first attempt
_MOST_KINDS = 30


class Finder:
    def __init__(self, run: Run) -> None:
        self._run = run
        episodes = run.episodes.hstack(run._records.select("digest")).with_row_index("row")
        self._episodes = episodes.with_columns(
            pl.col("condition").replace(short_names(episodes["condition"].unique())),
            unit=pl.col("row").min().over(_UNIT),
        )
        self._arms = self._episodes.select(*NESTED, "max_attempts").unique(maintain_order=True)
        self._statuses = run._records["statuses"].rechunk()
        self._told: dict[int, list[str]] = {}
        self._narrow = self._episodes.select(
            *("row", "unit", *NESTED, "problem", "digest", "status", "first_status"),
            *("attempts_used", "max_attempts", "handed_over_attempts"),
        )

    def episode(self, row: int) -> dict[str, Any]:
        return self._episodes.row(row, named=True)

    def choices(self, chosen: Chosen) -> dict[str, list[str]]:
        """What each list offers. A value in `chosen` that is no longer on offer is changed to one that is."""
        found, arms = {}, self._arms

        def offer(name: str, values: Any, needed: bool = False) -> None:
            found[name] = [str(value) for value in values]
            if chosen[name] not in found[name]:
                chosen[name] = found[name][0] if needed and found[name] else ""

        for name in NESTED:
            if name == "condition":
                peers = arms
            offer(name, arms[name].drop_nulls().unique().sort())
            arms = arms.filter(pl.col(name) == chosen[name]) if chosen[name] else arms
        offer("beside", peers["condition"].unique().sort())
        teachers = peers.filter(condition=chosen["beside"])["teacher"].drop_nulls().unique().sort()
        offer("beside_teacher", teachers, needed=True)
        mine = self._narrow.filter(True, *_within(chosen))
        kinds = self._kinds.join(mine, "row", "semi")["kind"].value_counts(sort=True)["kind"]
        offer("kind", kinds[:_MOST_KINDS].sort())
        offer("outcome", [*(PAIRED_OUTCOMES if chosen["beside"] else ()), *OUTCOMES])
        most = self._arms.select(pl.col("max_attempts").max()).item() or 1
        offer("budget", range(most, 0, -1), needed=True)
        offer("attempts_used", range(1, int(chosen["budget"]) + 1))
        return found

    def candidates(self, chosen: Chosen) -> pl.DataFrame:
        """What passes all filters but those on outcomes. A pair is judged at the smaller of its budgets."""
        rows = self._narrow.filter(True, *_within(chosen))
        if words := _plain(chosen["problem"]):
            asked = self._questions.filter(pl.col("text").str.contains(words, literal=True))["digest"]
            named = pl.col("problem").str.to_lowercase().str.contains(words, literal=True)
            rows = rows.filter(named | pl.col("digest").is_in(asked.implode()))
        if chosen["kind"]:
            rows = rows.join(self._kinds.filter(kind=chosen["kind"]), "row", "semi", maintain_order="left")
        if words := _plain(chosen["message"]):
            found = [any(words in _plain(text) for text in self._messages(row)) for row in rows["row"]]
            rows = rows.filter(pl.Series(found, dtype=pl.Boolean))
        others = self._narrow.filter(
            pl.col("teacher").eq_missing(chosen["beside_teacher"] or None), condition=chosen["beside"]
        )
        return self._paired(rows, others, int(chosen["budget"]))

    def opening(self) -> Chosen:
        """The condition that most often solves what its baseline does not, beside that baseline."""
        is_blind = (pl.col("delivery") == "fresh") | (pl.col("condition") == "resample")
        stops = self._episodes.select("row", "stop", is_blind=is_blind)
        rows = self._narrow.join(stops, on="row", maintain_order="left")
        blind = rows.filter("is_blind").select("condition", "teacher", "stop").unique(maintain_order=True)
        best: tuple[int, Chosen] = (-1, {})
        for condition, teacher, stop in blind.iter_rows():
            alike = rows.filter(pl.col("stop").eq_missing(stop))
            others = alike.filter(pl.col("teacher").eq_missing(teacher), condition=condition)
            pairs = self._paired(alike.filter(~pl.col("is_blind")), others).drop_nulls("row_beside")
            counts = pairs.group_by(NESTED, maintain_order=True).agg(
                pl.col("budget").max(), wins=PAIRED_OUTCOMES["only here"].sum()
            )
            for arm in counts.sort("wins", descending=True, maintain_order=True).head(1).to_dicts():
                chosen = {name: str(arm[name] or "") for name in (*NESTED, "budget")}
                chosen |= {"beside": condition, "beside_teacher": teacher or ""}
                if arm["wins"] > best[0]:
                    best = arm["wins"], chosen | {"outcome": "only here" if arm["wins"] else ""}
        return best[1]

    def _paired(self, rows: pl.DataFrame, others: pl.DataFrame, budget: int | None = None) -> pl.DataFrame:
        others = others.select("unit", "row", "status", "attempts_used", "max_attempts").unique(
            "unit", keep="first", maintain_order=True
        )
        pairs = rows.join(others, on="unit", how="left", suffix="_beside", maintain_order="left")
        pairs = pairs.with_columns(budget=pl.min_horizontal("max_attempts", "max_attempts_beside", budget))
        for side in ("", "_beside"):
            used = pairs.select(pl.min_horizontal(f"attempts_used{side}", "budget")).to_series()
            last = self._statuses.gather(pairs[f"row{side}"]).list.get(used - 1, null_on_oob=True)
            solved = pl.when(pl.col(f"status{side}") == "ok").then(last == "correct")
            pairs = pairs.with_columns(used.alias(f"attempts_used{side}"), solved.alias(f"solved{side}"))
        return pairs

    def _messages(self, row: int) -> list[str]:
        """What an episode was told or, in a control, what was withheld."""
        if row not in self._told:
            transcript = self._run._store.transcripts.get(self._run._records["key"][row]) or {"attempts": []}
            attempts = transcript["attempts"][: self._episodes["attempts_used"][row]]
            self._told[row] = [
                text for each in attempts if (text := each["feedback"] or each["details"].get("withheld"))
            ]
        return self._told[row]

    @cached_property
    def _kinds(self) -> pl.DataFrame:
        """Of each first message in a user's own loop. A teacher's are all unlike, and too many to read."""
        is_own = (
            ((pl.col("source") == "check") | (pl.col("stop") == "check loop")).any().over("task", "student")
        )
        rows = self._episodes.filter(is_own, pl.col("attempts_used") > 1)["row"]
        kinds = [(row, kind_of(text)[:100]) for row in rows for text in self._messages(row)[:1]]
        return pl.DataFrame(kinds, {"row": rows.dtype, "kind": pl.String}, orient="row")

    @cached_property
    def _questions(self) -> pl.DataFrame:
        """Read at the first search, from one episode of each problem."""
        questions: dict[str, str] = {}
        for digest, key in self._run._records.select("digest", "key").iter_rows():
            if digest not in questions and (transcript := self._run._store.transcripts.get(key)):
                questions[digest] = _plain(transcript["question"])
        return pl.DataFrame(list(questions.items()), {"digest": pl.String, "text": pl.String}, orient="row")


def matching(candidates: pl.DataFrame, chosen: Chosen) -> pl.DataFrame:
    if chosen["attempts_used"]:
        candidates = candidates.filter(attempts_used=int(chosen["attempts_used"]))
    return candidates.filter((OUTCOMES | PAIRED_OUTCOMES).get(chosen["outcome"], True))


def _within(chosen: Chosen) -> list[pl.Expr]:
    return [pl.col(name) == chosen[name] for name in NESTED if chosen[name]]


def _plain(text: str) -> str:
    return " ".join(text.lower().split())
