"""The missing episodes, gathered into units of work."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, combinations, zip_longest
from math import ceil
from typing import Any

import polars as pl

from secondtry.base.errors import SecondtryError
from secondtry.base.hashing import digest
from secondtry.loop.condition import Condition, Part
from secondtry.loop.turn import POOL_LIMIT, Turn
from secondtry.models import Model
from secondtry.runs.arms import trusts_verdicts
from secondtry.runs.devices import compete
from secondtry.runs.fingerprint import Fingerprinter
from secondtry.runs.scheduler import Unit, Wanted
from secondtry.runs.selection import Selection, Selector, problem_digest
from secondtry.runs.store.tables import UNIT
from secondtry.tasks.base import Problem

# Where models take turns on a device, this many episodes are in play, so that each load serves them all.
# It holds paper A's matrices with their baselines. docs/validation.md gives the memory that this takes.
EPISODES_PER_WAVE = 400_000
# From this many, those that wait give up their text. Replaying them takes CPU time, which fewer can save.
PARK_FROM = 1000

Documents = dict[tuple[str, str], dict[str, Any]]  # by kind and name


@dataclass
class _Group:
    """One student's work on one task, from every experiment that asks for some."""

    selections: list[Selection] = field(default_factory=list)
    episodes: list[pl.DataFrame] = field(default_factory=list)


class Work:
    def __init__(self, selector: Selector, selections: Sequence[Selection]) -> None:
        self._selector = selector
        self._groups: dict[str, _Group] = defaultdict(_Group)
        self._conditions: dict[str, Condition] = {}
        self.models: dict[str, Model] = {}
        self.must_continue: set[str] = set()
        self._repeatable: set[str] = set()  # the arms without code of the user's, which may have side effects
        for selection in selections:
            if not selection.finished and not (missing := selector.missing(selection)).is_empty():
                self._add(selection, missing)
        self._tables = {lineage: _merged(group.episodes) for lineage, group in self._groups.items()}
        new = [table.filter("missing") for table in self._tables.values()]
        self.wanted = sum(len(selection.units) * len(set(selection.ids)) for selection in selections)
        self.episodes = sum(len(table) for table in new)
        self.attempts = sum(int(table["max_attempts"].sum()) for table in new)

    def _add(self, selection: Selection, missing: pl.DataFrame) -> None:
        experiment = selection.experiment
        if obstacle := experiment.task.obstacle():
            raise SecondtryError(obstacle)
        for name, arm in zip(selection.ids, selection.arms, strict=True):
            if name in selection.manifests:
                self._conditions[name] = arm.condition
                self.models |= {model.spec: model for _, model in arm.placed}
                if not arm.own_condition and not getattr(arm.condition.delivery, "plays", False):
                    self._repeatable.add(name)
                delivery = arm.condition.delivery
                if isinstance(delivery, Part) and (writer := delivery.continuing(selection.student)):
                    self.must_continue.add(writer.spec)
        # Finished episodes of an unfinished unit are listed too: they are made again if the first
        # attempt that the store now gives is not the one that they went on from.
        arms = pl.DataFrame({"arm": list(selection.manifests)})
        firsts = (
            self._selector.usable(experiment, selection.ids).group_by("arm", *UNIT).agg(stored_from="first")
        )
        episodes = (
            missing.select(UNIT)
            .unique(maintain_order=True)
            .join(arms, how="cross", maintain_order="left_right")
            .join(firsts, on=["arm", *UNIT], how="left", maintain_order="left")
            .join(missing.with_columns(missing=True), on=["arm", *UNIT], how="left", maintain_order="left")
            .with_columns(pl.col("missing").fill_null(False), max_attempts=pl.lit(experiment.attempts))
            .with_columns(asked=pl.lit(len(selection.listing) * experiment.repeats))
        )
        group = self._groups[selection.arms[0].lineage(self._selector.identities)]
        group.selections.append(selection)
        group.episodes.append(episodes)

    @property
    def takes_turns(self) -> bool:
        return any(compete(*pair) for pair in combinations(self.models.values(), 2))

    @property
    def window(self) -> int:
        """How many units to keep in play."""
        # A user's loop holds a thread and a connection in each arm, and its client slows with their number.
        spare = 1.1 if any(getattr(c.delivery, "plays", False) for c in self._conditions.values()) else 2
        saturating = ceil(spare * sum(model.capacity for model in self.models.values()))
        if not self.takes_turns:
            return saturating
        units = sum(table.select(UNIT).n_unique() for table in self._tables.values())
        return max(saturating, EPISODES_PER_WAVE * units // sum(map(len, self._tables.values())))

    def units(self) -> Iterator[Unit]:
        """Student after student where models take turns; otherwise mixed, so that no model stands idle."""
        parked = self._repeatable if self.takes_turns and self.episodes >= PARK_FROM else ()
        streams = [
            units_of(self._selector, group.selections, self._conditions, self._tables[lineage], parked)
            for lineage, group in self._groups.items()
        ]
        if self.takes_turns:
            return chain(*streams)
        return (unit for units in zip_longest(*streams) for unit in units if unit)


def units_of(
    selector: Selector,
    selections: Sequence[Selection],
    conditions: Mapping[str, Condition],
    table: pl.DataFrame,
    parked: Collection[str] = (),
) -> Iterator[Unit]:
    """The episodes in `table`, which are one student's on one task, gathered by problem and repeat."""
    experiment, student = selections[0].experiment, selections[0].student
    task = experiment.task
    pool: Sequence[Problem] = ()
    if any(getattr(conditions[arm].source, "borrows", False) for arm in table["arm"].unique()):
        pool = selector.load(task, POOL_LIMIT).problems.problems
    digests = {problem.id: problem_digest(problem) for problem in pool}
    problems: dict[str, Problem] = {}
    for selection in selections:
        loaded = selector.load(selection.experiment.task, selection.experiment.n_problems)
        problems |= {problem.id: problem for problem in loaded.problems.problems}
        digests |= dict(loaded.listing)
    verifier, trusted = digest(Fingerprinter(exact=True)(task)), trusts_verdicts(task)
    draws = {name: arm.get("draws", "") for each in selections for name, arm in each.manifests.items()}
    by_unit = table.group_by(UNIT, maintain_order=True).agg(
        "arm", "max_attempts", "missing", "stored_from", "asked"
    )
    for name, _, repeat, *columns in by_unit.iter_rows():
        turn = Turn(task, problems[name], student, repeat, experiment.seed, experiment.judge, pool)
        episodes = {
            arm: Wanted(
                conditions[arm],
                max_attempts,
                missing,
                stored_from or (),
                asked,
                arm in parked,
                draws.get(arm, ""),
            )
            for arm, max_attempts, missing, stored_from, asked in zip(*columns, strict=True)
        }
        yield Unit(turn, digests, verifier, episodes, trusted)


def undescribed(selector: Selector, selections: Sequence[Selection]) -> Documents:
    """What episodes refer to and the store lacks or has lost: their arms, and their problems' order."""
    documents: Documents = {}
    for selection in (selection for selection in selections if selection.manifests):
        for name, manifest in selection.manifests.items():
            if name not in selector.store.arms:
                documents["arms", name] = manifest
        task, n = selection.experiment.task, selection.experiment.n_problems
        listed = {
            "task": task.label,
            "task_key": selection.arms[0].task_key,
            "all": n is None or len(selection.listing) < n,
            "left_out": dict(selector.load(task, n).problems.left_out),
            "problems": selection.listing,
        }
        if groups := selector.load(task, n).groups:
            listed["groups"] = groups
        if (name := digest(listed)) not in selector.store.problem_lists:
            documents["problems", name] = listed
    return documents


def _merged(tables: list[pl.DataFrame]) -> pl.DataFrame:
    """Where two experiments want one episode, the longer serves both."""
    ordered = pl.concat(tables).sort("max_attempts", descending=True, maintain_order=True)
    return ordered.unique(["arm", *UNIT], keep="first", maintain_order=True)
