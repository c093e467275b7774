"""A run as polars tables."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import datetime
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import orjson
import polars as pl

from secondtry.base.errors import SecondtryError
from secondtry.runs.store.files import write_whole
from secondtry.runs.store.folder import FORMAT, Store, log
from secondtry.runs.store.tables import (
    ARM_LABELS,
    LABELS,
    SETTINGS,
    UNIT,
    attempt_table,
    cut,
    episode_table,
    has_duplicates,
    leading_firsts,
    winners,
)

LARGEST_TRIAL = 20  # episodes an arm: chance almost never gives so small a run a verdict
# A two-sided test at 5% says "helped" by chance in 2.5% of looks, so two looks stay within 5%.
FREE_LOOKS = 2
_MESSAGES = pl.List(pl.Struct({"role": pl.String, "content": pl.String}))
_TEXT: dict[str, Any] = {
    "episode": pl.String,
    "attempt": pl.Int64,
    **dict.fromkeys(("question", "reference_answer", "feedback"), pl.String),
    "messages": _MESSAGES,
    **dict.fromkeys(("prefix", "response", "answer", "evidence", "details"), pl.String),
}
_CALLS: dict[str, Any] = {
    "episode": pl.String,
    "attempt": pl.Int64,
    **dict.fromkeys(("role", "model"), pl.String),
    "messages": _MESSAGES,
    **dict.fromkeys(("prefix", "text", "reasoning", "finish"), pl.String),
    **dict.fromkeys(("input_tokens", "output_tokens", "seed"), pl.Int64),
    **dict.fromkeys(("temperature", "seconds"), pl.Float64),
}


class Run:
    """The results of an experiment, as polars tables. `generate` and `load` make one for you.

    Prompts and replies are read only when you ask for them, and a run may have been stored without them.

    Args:
        store: The folders that hold it.
        records: Its episodes, as they are stored.
        stepwise: Whether problems were added until there was a verdict.
        new_writers: The writers that made replies for it just now. All other replies were stored before.

    Example:
        run = load("out/runs/laptop")
        failed = run.episodes.filter(solved=False)
        run.messages(failed.head(3)).select("problem", "attempt", "feedback", "response")
    """

    def __init__(
        self, store: Store, records: pl.DataFrame, stepwise: bool = False, new_writers: Collection[str] = ()
    ) -> None:
        self._store = store
        self._records = records
        self._stepwise = stepwise
        self._new_writers = list(new_writers)

    @property
    def reused(self) -> tuple[str, str] | None:
        """The first and last dates of the stored replies that it rests on, or None if all are new."""
        writers = pl.concat([self._records["writer"], self._records["since"]]).drop_nulls().unique()
        days = sorted(datetime.fromisoformat(name[:8]) for name in writers if name not in self._new_writers)
        return (f"{days[0]:%Y-%m-%d}", f"{days[-1]:%Y-%m-%d}") if days else None

    @property
    def looks(self) -> int:
        """At how many sizes a verdict could be seen, with this one and without trials of up to 20."""
        sizes = self._records.filter(pl.col("asked") > LARGEST_TRIAL).select("arm", "asked").unique()
        return max(sizes["arm"].unique_counts(), default=0)

    @property
    def sequential(self) -> bool:
        """Whether it was looked at so often that intervals must allow for it."""
        return self._stepwise or self.looks > FREE_LOOKS

    def __repr__(self) -> str:
        errors = (self._records["status"] != "ok").sum()
        return f"Run({len(self._records):,} episodes, {errors:,} with an error)"

    @cached_property
    def episodes(self) -> pl.DataFrame:
        """The outcome table, with one row an episode."""
        return episode_table(self._records)

    @cached_property
    def attempts(self) -> pl.DataFrame:
        """One row an attempt, without text."""
        return attempt_table(self._records)

    def messages(self, episodes: pl.DataFrame | str | None = None) -> pl.DataFrame:
        """The attempts with their text: of all episodes, of those in a table, or of one by its id."""
        chosen = self._only(episodes)
        rows = [
            {
                **attempt,
                "episode": episode,
                "attempt": number,
                "question": transcript["question"],
                "reference_answer": transcript["answer"],
                "messages": (self._store.calls.get(attempt["request"]) or {}).get("messages"),
                "details": orjson.dumps(attempt["details"]).decode(),
            }
            for episode, transcript in chosen._transcripts()
            for number, attempt in enumerate(transcript["attempts"], 1)
        ]
        text = pl.DataFrame(rows, schema=_TEXT)
        return chosen.attempts.join(text, on=["episode", "attempt"], how="left", maintain_order="left")

    def calls(self, episodes: pl.DataFrame | str | None = None) -> pl.DataFrame:
        """Every request and reply behind those episodes, in every role."""
        rows = [
            {**call, **call["reply"], **call["sampling"], "episode": episode, "attempt": number}
            for episode, transcript in self._only(episodes)._transcripts()
            for number, attempt in enumerate(transcript["attempts"], 1)
            for key in attempt["calls"]
            if (call := self._store.calls.get(key, transcript["writer"]))
        ]
        return pl.DataFrame(rows, schema=_CALLS)

    def errors(self) -> pl.DataFrame:
        """The episodes that were not scored, each with its cause."""
        failed = self.episodes.filter(pl.col("status") != "ok")
        causes = {episode: transcript["error"] for episode, transcript in self._only(failed)._transcripts()}
        cause = pl.Series("cause", [causes.get(episode) for episode in failed["episode"]], pl.String)
        return failed.select("task", "problem", "student", "condition", "teacher", "repeat", cause)

    @property
    def provenance(self) -> dict[str, list[dict[str, Any]]]:
        """Its `writers` (commit, package versions), `arms` (settings, prompts, models) and `problems`."""
        store = self._store
        arms = [store.arms[arm] for arm in self._records["arm"].unique(maintain_order=True)]
        writers = set(self._records["writer"].unique())
        tasks = {arm["task_key"] for arm in arms}
        return {
            "writers": [writer for name, writer in store.writers.items() if name in writers],
            "arms": arms,
            "problems": [found for found in store.problem_lists.values() if found["task_key"] in tasks],
        }

    def _only(self, episodes: pl.DataFrame | str | None) -> "Run":
        if episodes is None:
            return self
        ids = [episodes] if isinstance(episodes, str) else episodes["episode"].unique().to_list()
        return Run(self._store, self._records.filter(self.episodes["episode"].is_in(ids)))

    def _transcripts(self) -> list[tuple[str, dict[str, Any]]]:
        found = []
        counts = self.episodes.select("episode", "attempts_used")
        for key, writer, episode, used in self._records.select("key", "writer").hstack(counts).iter_rows():
            if transcript := self._store.transcripts.get(key):
                attempts = transcript["attempts"][:used]
                found.append((episode, {**transcript, "writer": writer, "attempts": attempts}))
        return found


def load(*folders: str | PathLike[str]) -> Run:
    """Read every episode stored in a run's folder, or in several folders, as one `Run`."""
    store = Store([Path(folder) for folder in folders])
    for folder in store.folders:
        if not (folder / "writers").is_dir():
            raise SecondtryError(f"{folder} holds no run: name runs/PROFILE in the --out of a run.")
    records = _winners(store)
    if undescribed := set(records["arm"].unique()) - store.arms.keys():
        log.warning(
            "The episodes of %d conditions are left out, since their files in arms/ are damaged or missing: "
            "the command that made them restores those.",
            len(undescribed),
        )
    records = records.join(_labels(store.arms), on="arm").join(_groups(store), ["arm", "problem"], "left")
    # An episode that ended by itself stands for any budget, so it takes its arm's largest.
    budget = pl.when("final").then(pl.col("max_attempts").max().over("arm")).otherwise("max_attempts")
    records = records.with_columns(max_attempts=budget)
    records = records.sort("task", "student", "condition", "teacher", "problem", "repeat", "digest")
    return Run(store, store.completed(records))


def latest(folder: str | PathLike[str]) -> Run:
    """What the latest code made in a folder, without the arms that an edit has since replaced."""
    whole = load(folder)
    store, records = whole._store, whole._records
    last = store.documents("latest").get("comparison")
    if last and last["writer"] >= max(store.writers, default=""):
        asked = pl.DataFrame(last["episodes"], {"key": pl.String, "condition": pl.String}, orient="row")
        records = records.drop("condition").join(asked, "key")
        records = records.with_columns(
            student=pl.lit(last["student"]), max_attempts=pl.lit(last["attempts"], pl.Int64)
        )
        return Run(store, cut(records), last["stepwise"])
    by_age = sorted(records["arm"].unique(), key=lambda name: store.arms[name]["writer"])
    arms = [
        store.arms[name]["labels"] | {"arm": name, "lineage": store.arms[name]["lineage"]} for name in by_age
    ]
    labels = pl.DataFrame(arms, {**LABELS, "lineage": pl.String})
    newest = labels.filter(pl.col("lineage") == pl.col("lineage").last().over("task", "student"))
    newest = newest.unique([*ARM_LABELS, *SETTINGS], keep="last", maintain_order=True)
    named = _labels({name: store.arms[name] for name in newest["arm"]}).select("arm", "student", "condition")
    return Run(store, records.drop("student", "condition").join(named, "arm", maintain_order="left"))


def mark_latest(run: Run, folder: Path) -> None:
    """Note which episodes a comparison gave. Going back to earlier code stores nothing else that shows it."""
    if not (folder / "writers").is_dir():
        return
    records = run._records
    last = {
        "format": FORMAT,
        "writer": max(run._store.writers),
        "student": records["student"][0],
        "attempts": records["max_attempts"].max(),
        "stepwise": run._stepwise,
        "episodes": records.select("key", "condition").rows(),
    }
    path, text = folder / "latest" / "comparison.json", orjson.dumps(last)
    if not path.exists() or path.read_bytes() != text:
        write_whole(path, text)


def _groups(store: Store) -> pl.DataFrame:
    by_task = {key: store.groups(key) for key in {arm["task_key"] for arm in store.arms.values()}}
    rows = [(name, *pair) for name, arm in store.arms.items() for pair in by_task[arm["task_key"]].items()]
    return pl.DataFrame(rows, dict.fromkeys(("arm", "problem", "group"), pl.String), orient="row")


def _winners(store: Store) -> pl.DataFrame:
    """Of an episode's copies, the one that shares its first attempt with the other conditions."""
    if not has_duplicates(store.heads):
        return store.heads
    lineages = {name: arm["lineage"] for name, arm in store.arms.items()}
    lineage = pl.col("arm").replace_strict(lineages, default="", return_dtype=pl.String)
    records = store.heads.with_columns(lineage=lineage)
    leading = leading_firsts(records, "lineage").with_columns(leads=True)
    records = records.join(leading, on=["lineage", *UNIT, "first"], how="left")
    return winners(records, pl.col("leads").is_not_null()).drop("lineage", "leads")


def _labels(arms: dict[str, dict[str, Any]]) -> pl.DataFrame:
    """The first arm keeps its name. A later one says how it differs: "teacher (history 3)", "m (seed 1)".

    Of namesakes that were run together none is the first, so each says how it differs.
    """

    def batch(arm: dict[str, Any]) -> tuple[str | None, ...]:
        return arm["writer"], arm["lineage"], arm["labels"]["condition"], arm["labels"]["teacher"]

    together = defaultdict(list)
    for arm in arms.values():
        together[batch(arm)].append(arm["labels"])
    students: dict[tuple[str, str], dict[str, str]] = {}  # the name of each lineage
    firsts: dict[tuple[str | None, ...], dict[str, Any]] = {}
    conditions: dict[tuple[str | None, ...], dict[str, str]] = {}  # the name of each arm
    rows = []
    for name, arm in sorted(arms.items(), key=lambda item: (item[1]["writer"], item[0])):
        labels, lineage = arm["labels"], arm["lineage"]
        made = {**arm.get("settings", {}), "weights": arm["models"]}
        student, shared = (labels["task"], labels["student"]), made | {"condition": None}
        lineages = students.setdefault(student, {})
        if lineage not in lineages:
            changes = _changes(firsts.setdefault(student, shared), shared)
            lineages[lineage] = _new_name(labels["student"], next(changes, ""), lineages.values())
        condition = (lineage, labels["condition"], labels["teacher"])
        first, named = (
            firsts.setdefault(condition, made | {"labels": labels}),
            conditions.setdefault(condition, {}),
        )
        namesakes = [first["labels"], *together[batch(arm)]]
        differing = [
            f"{key} {labels[key] or 'none'}" for key in SETTINGS if len({each[key] for each in namesakes}) > 1
        ]
        change = ", ".join(differing) or next(_changes(first, made), "")
        named[name] = _new_name(labels["condition"], change, named.values())
        rows.append({**labels, "arm": name, "student": lineages[lineage], "condition": named[name]})
    return pl.DataFrame(rows, schema=LABELS)


def _changes(old: dict[str, Any], new: dict[str, Any]) -> Iterator[str]:
    """Of the settings that both have, those that differ: "temperature 0.2", "other prompts"."""
    for key in (key for key in new if key in old and new[key] != old[key]):
        if key != "prompts" and isinstance(old[key], dict) and isinstance(new[key], dict):
            yield from _changes(old[key], new[key])
        else:
            yield f"{key} {new[key]}" if isinstance(new[key], int | float) else f"other {key}"


def _new_name(name: str, change: str, taken: Collection[str]) -> str:
    """An edit to the user's own code may show in no setting."""
    named = f"{name} ({change})" if change else name
    return f"{name} (variant {len(taken) + 1})" if named in taken else named
