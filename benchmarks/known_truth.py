"""Checks the statistics on simulated data whose truth is known. Nothing here is a finding about models.

    python benchmarks/known_truth.py [--runs 4000]

Prints Markdown tables, and exits with 1 if a promise is broken.
"""

import argparse
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl
from numpy.typing import NDArray

from secondtry import stats

Floats = NDArray[np.float64]
SIZES = (30, 100, 500)
ATTEMPTS = 5
LEAST_COVERAGE, MOST_FALSE_ALARMS, POWER, POWER_TOLERANCE = 0.93, 0.05, 0.8, 0.05
# A population is 1,000 equally likely kinds of problem, so that every truth is an exact average.
KINDS = (np.arange(1000) + 0.5) / 1000
UNEVEN = KINDS**2  # the chance of solving at one try: many hard problems, a few easy ones


@dataclass(frozen=True)
class World:
    """Each kind's chance of success: at attempt 1, and at each later one without and with feedback."""

    first: Floats
    retry: Floats
    taught: Floats
    repeats: int = 1

    def accuracy(self, later: Floats, k: int = ATTEMPTS) -> Floats:
        return 1 - (1 - self.first) * (1 - later) ** (k - 1)

    @property
    def effect(self) -> float:
        return float(np.mean(self.accuracy(self.taught) - self.accuracy(self.retry)))

    @property
    def disagreement(self) -> float:
        retry, taught = (1 - (1 - later) ** (ATTEMPTS - 1) for later in (self.retry, self.taught))
        square = (1 - self.first) * (retry * (1 - taught) + taught * (1 - retry))
        effect = (1 - self.first) * (taught - retry)
        return float(np.mean(effect**2 + (square - effect**2) / self.repeats))


VARYING = np.where(np.arange(1000) % 3 == 0, UNEVEN / 4, np.minimum(UNEVEN + 0.15, 1))
SURE = np.where(KINDS > 0.6, 1.0, 0.0)
WORLDS = {
    "no effect": World(UNEVEN, UNEVEN, UNEVEN),
    "no effect, 4 repeats": World(UNEVEN, UNEVEN, UNEVEN, 4),
    "varying effect": World(UNEVEN, UNEVEN, VARYING),
    "varying effect, 4 repeats": World(UNEVEN, UNEVEN, VARYING, 4),
    "rare disagreements": World(SURE, SURE, np.where(KINDS < 0.03, 1.0, SURE)),
    "rare disagreements, 4 repeats": World(SURE, SURE, np.where(KINDS < 0.03, 1.0, SURE), 4),
}


def simulate(world: World, n: int, runs: int, rng: np.random.Generator) -> pl.DataFrame:
    """Episodes of two conditions that share their first attempts. Each run is a `student`."""
    kind = rng.integers(len(KINDS), size=runs * n).repeat(world.repeats)
    layout = pl.DataFrame({"cell": np.arange(runs * n).repeat(world.repeats)}).select(
        student=pl.col("cell") // n, problem=pl.col("cell") % n, max_attempts=ATTEMPTS
    )
    at_once = rng.random(len(kind)) < world.first[kind]
    tables = []
    for condition, later in (("resample", world.retry), ("teacher", world.taught)):
        success = np.where(at_once, 0, rng.geometric(np.maximum(later[kind], 1e-12))) + 1
        outcome = {"solved": success <= ATTEMPTS, "attempts_used": np.minimum(success, ATTEMPTS)}
        tables.append(layout.with_columns(condition=pl.lit(condition), **outcome))
    return pl.concat(tables)


def score(estimates: pl.DataFrame, truth: float) -> tuple[float, float]:
    """Coverage and median width. A missing interval counts as a miss."""
    covered = (estimates["low"] <= truth + 1e-12) & (estimates["high"] >= truth - 1e-12)
    widths = (estimates["high"] - estimates["low"]).drop_nulls().to_numpy()
    return float(covered.fill_null(False).to_numpy().mean()), float(np.median(widths))


def episode_intervals(
    world: World, n: int, runs: int, rng: np.random.Generator
) -> dict[str, tuple[float, float]]:
    episodes = simulate(world, n, runs, rng)
    taught = episodes.filter(condition="teacher")
    curve = [float(world.accuracy(world.taught, k).mean()) for k in range(1, ATTEMPTS + 1)]
    gain = curve[-1] - curve[0]
    truths = {
        "acc_at_k": curve[-1],
        "gain": gain,
        "normalized_gain": gain / (1 - curve[0]),
        "auc": sum(curve) / ATTEMPTS,
    }
    measured = stats.metrics(taught, "student")
    return {
        **{name: score(measured.filter(metric=name), float(truth)) for name, truth in truths.items()},
        "last marginal gain": score(
            stats.marginal_gain(taught, "student").filter(attempt=ATTEMPTS), curve[-1] - curve[-2]
        ),
        "paired difference": score(stats.difference(episodes, "solved", "student"), world.effect),
    }


def value_intervals(n: int, runs: int, rng: np.random.Generator) -> dict[str, tuple[float, float]]:
    """Grids of 4 to 36 cells, the large ones harder; and token counts with a long right tail."""
    kind = rng.integers(len(KINDS), size=runs * n)
    sizes, lengths = np.round(36 - 32 * KINDS**0.5), 1 + 2 * (1 - KINDS)
    # Cells of one grid fail together: a grid is sound, or else a guess.
    chance = np.where(rng.random(len(kind)) < KINDS[kind], 0.98, 0.3)
    cell_chance = 0.98 * KINDS + 0.3 * (1 - KINDS)

    def tokens(mean: float) -> Floats:
        return np.asarray(mean * lengths[kind] * rng.lognormal(-(0.6**2) / 2, 0.6, len(kind)))

    table = pl.DataFrame(
        {
            "student": np.arange(runs).repeat(n),
            "problem": np.tile(np.arange(n), runs),
            "cells": sizes[kind],
            "right": rng.binomial(sizes[kind].astype(int), chance),
            "solved": rng.random(len(kind)) < KINDS[kind],
            "tokens": tokens(200),
            "condition": "teacher",
        }
    )
    both = pl.concat([table, table.with_columns(tokens=tokens(100), condition=pl.lit("resample"))])
    share = pl.col("right") / pl.col("cells")
    return {
        "bounded mean (cell accuracy)": score(
            stats.mean(table, share, "student", bounds=(0, 1)), cell_chance.mean()
        ),
        "pooled share (cells)": score(
            stats.ratio(table, "right", "cells", "student"), np.average(cell_chance, weights=sizes)
        ),
        "unbounded mean (tokens)": score(stats.mean(table, "tokens", "student"), 200 * lengths.mean()),
        "unbounded difference (tokens)": score(
            stats.difference(both, "tokens", "student"), 100 * lengths.mean()
        ),
        "unbounded ratio (tokens per solved)": score(
            stats.ratio(table, "tokens", "solved", "student", bounds=None),
            200 * lengths.mean() / KINDS.mean(),
        ),
    }


def heavy_tail(n: int, runs: int, rng: np.random.Generator) -> float:
    """No interval for an unbounded mean covers under every distribution. This shows where ours gives way."""
    student, problem = np.indices((runs, n)).reshape(2, -1)
    table = pl.DataFrame({"student": student, "problem": problem, "x": rng.lognormal(0, 1.5, runs * n)})
    return score(stats.mean(table, "x", "student"), float(np.exp(1.5**2 / 2)))[0]


def share_helped(world: World, n: int, runs: int, rng: np.random.Generator) -> float:
    differences = stats.difference(simulate(world, n, runs, rng), "solved", "student")
    return float((stats.verdicts(differences, "student")["verdict"] == "helped").to_numpy().mean())


def planned_size(world: World) -> int:
    test = "mcnemar" if world.repeats == 1 else "paired_t"
    return stats.problems_needed(world.effect, world.disagreement, power=POWER, test=test)


def in_batches(measure: Callable[[int], dict[str, tuple[float, float]]], runs: int) -> dict[str, Floats]:
    """Average over batches of 500 runs, to keep memory small."""
    batches = [measure(min(runs, 500)) for _ in range(max(runs // 500, 1))]
    return {name: np.mean([batch[name] for batch in batches], axis=0) for name in batches[0]}


def show(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*cells: object) -> None:
    print()
    show(*cells)
    show(*["---"] * len(cells))


def report_coverage(runs: int, rng: np.random.Generator) -> bool:
    rows: dict[str, list[Floats]] = {}
    for n in SIZES:
        worlds = [
            in_batches(partial(episode_intervals, world, n, rng=rng), runs) for world in WORLDS.values()
        ]
        worst = {name: min((world[name] for world in worlds), key=lambda pair: pair[0]) for name in worlds[0]}
        values = in_batches(partial(value_intervals, n, rng=rng), runs)
        for name, pair in (worst | values).items():
            rows.setdefault(name, []).append(pair)
    header("Interval: lowest coverage (its width)", *[f"{n} problems" for n in SIZES])
    for name, pairs in rows.items():
        show(name, *[f"{c:.1%} ({w:.0f} tokens)" if w > 2 else f"{c:.1%} ({100 * w:.1f})" for c, w in pairs])
    show("not promised: a mean with a far heavier tail", *[f"{heavy_tail(n, runs, rng):.1%}" for n in SIZES])
    return all(pair[0] >= LEAST_COVERAGE for pairs in rows.values() for pair in pairs)


def report_tests(runs: int, rng: np.random.Generator) -> bool:
    holds = True
    header("Called helped", *[f"{n} problems" for n in SIZES])
    for name, world in WORLDS.items():
        if world.effect == 0:
            rates = [share_helped(world, n, runs // 2, rng) for n in SIZES]
            holds &= max(rates) <= MOST_FALSE_ALARMS
            show(name, *[f"{rate:.1%}" for rate in rates])
    header("Population", "True effect", f"Problems planned for {POWER:.0%}", "Found")
    for name, world in WORLDS.items():
        if world.effect != 0:
            n = planned_size(world)
            rate = share_helped(world, n, runs // 2, rng)
            holds &= abs(rate - POWER) <= POWER_TOLERANCE
            show(name, f"{100 * world.effect:.1f} points", n, f"{rate:.1%}")
    return holds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=4000, help="simulated runs for each coverage")
    runs, rng = parser.parse_args().runs, np.random.default_rng(0)
    holds = [report_coverage(runs, rng), report_tests(runs, rng)]
    return 0 if all(holds) else 1


if __name__ == "__main__":
    sys.exit(main())
