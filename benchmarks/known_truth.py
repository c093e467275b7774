"""Checks the statistics on simulated data whose truth is known. Nothing here is a finding about models.

    python benchmarks/known_truth.py [--runs 4000] [--loop-runs 200] [--only PART ...] [--case WORDS]

Prints Markdown tables, and exits with 1 if a promise is broken.
"""

import argparse
import io
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import redirect_stderr
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray
from planted import CASES, Trial
from scipy.stats import binom

from secondtry import stats
from secondtry.runs.generate import steps
from secondtry.runs.store.run import FREE_LOOKS, LARGEST_TRIAL
from secondtry.stats.estimates import difference_table, paired_differences
from secondtry.stats.groups import Groups, baselines
from secondtry.stats.verdict import judge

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


EVEN = World(*np.full((3, len(KINDS)), 0.15))  # disagreements are common, so the exact test is least cautious
FROZEN = ((40, 0.4), (200, 0.1), (200, 0.4), (400, 0.85))
LOSING = ((120, 0.05), (120, 0.2), (1000, 0.02), (1000, 0.1))
SOUND = ((100, 0.8), (200, 0.85), (400, 0.9))


def differences(episodes: pl.DataFrame) -> pl.DataFrame:
    """As `stats.difference` gives them, without the checks, which thousands of sound runs can do without."""
    groups = Groups.of(episodes, ["student", "condition"])
    values, taught = episodes["solved"].cast(pl.Float64).to_numpy(), groups.keys["condition"] == "teacher"
    partner = baselines(groups.keys, "condition", "resample", taught.to_list())
    return difference_table(groups.keys, paired_differences(groups, partner, values, values, (0, 1))).filter(
        taught
    )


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
    solved_last = pl.col("solved") & (pl.col("attempts_used") == ATTEMPTS)
    return {
        **{name: score(measured.filter(metric=name), float(truth)) for name, truth in truths.items()},
        "last marginal gain": score(stats.mean(taught, solved_last, "student"), curve[-1] - curve[-2]),
        "paired difference": score(differences(episodes), world.effect),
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
    return float(
        (judge(differences(simulate(world, n, runs, rng)), "student")["verdict"] == "helped")
        .to_numpy()
        .mean()
    )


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


def with_effect(points: float) -> World:
    """Feedback adds the same to every problem's chance, and so much that acc@K rises by `points`."""
    lifts = np.linspace(0, 0.3, 3001)
    worlds = (World(UNEVEN, UNEVEN, np.minimum(UNEVEN + lift, 1)) for lift in lifts)
    return next(world for world in worlds if 100 * world.effect >= points - 1e-9)


def until_decided(world: World, most: int, runs: int, rng: np.random.Generator) -> pl.DataFrame:
    """Each run's last look, on the schedule of `until="decided"`."""
    episodes, ended = simulate(world, most, runs, rng), []
    for n in steps(most):
        looked = judge(differences(episodes.filter(pl.col("problem") < n)), "student", sequential=True)
        ended.append(looked if n == most else looked.filter(pl.col("verdict") != "too_few"))
        if (episodes := episodes.join(ended[-1], "student", "anti")).is_empty():
            break
    return pl.concat(ended)


def report_sequential(runs: int, rng: np.random.Generator) -> bool:
    holds = True
    header(
        "True effect", "Fixed size for 5 points", "Mean size until decided", "Helped", "No better", "Covered"
    )
    for points, most_share in ((0, 1.5), (5, 1.5), (15, 1 / 3)):
        world = with_effect(points)
        fixed = stats.problems_needed(0.05, world.disagreement)
        ends = until_decided(world, 6 * fixed, max(runs // 4, 1), rng)
        share, covered = ends["n"].to_numpy().mean() / fixed, score(ends, world.effect)[0]
        helped, no_better = ((ends["verdict"] == name).to_numpy().mean() for name in ("helped", "no_better"))
        holds &= share <= most_share and covered >= LEAST_COVERAGE
        holds &= (no_better if points else helped) <= MOST_FALSE_ALARMS
        size = f"{share * fixed:.0f} ({share:.2f} times)"
        show(f"{points} points", fixed, size, f"{helped:.1%}", f"{no_better:.1%}", f"{covered:.1%}")
    return holds


def against_samples(world: World, n: int, draws: int, runs: int, rng: np.random.Generator) -> pl.DataFrame:
    """Summaries of a feedback loop against independent draws, the first of which is its own first attempt."""
    kind = rng.integers(len(KINDS), size=runs * n)
    right = rng.random((len(kind), draws)) < world.first[kind, None]
    success = np.where(right[:, 0], 0, rng.geometric(np.maximum(world.taught[kind], 1e-12))) + 1
    layout = pl.DataFrame({"student": np.arange(runs).repeat(n), "problem": np.tile(np.arange(n), runs)})
    taught = layout.with_columns(
        solved=success <= ATTEMPTS, attempts_used=np.minimum(success, ATTEMPTS), max_attempts=ATTEMPTS
    )
    samples = layout.with_columns(
        solved=right[:, -1],
        attempts_used=draws,
        max_attempts=draws,
        correct_attempts=right.sum(axis=1),
        first_status=np.where(right[:, 0], "correct", "wrong"),
        delivery=pl.lit("fresh"),
    )
    both = [
        taught.with_columns(condition=pl.lit("teacher"), stop=pl.lit("success")),
        samples.with_columns(condition=pl.lit("samples"), stop=pl.lit("never")),
    ]
    return judged(pl.concat(both, how="diagonal_relaxed"), "samples")


def report_samples(runs: int, rng: np.random.Generator) -> bool:
    holds = True
    header("True effect", "Samples", "Mean estimate", "Covered", "Helped")
    for points in (0, 5):
        for draws in (ATTEMPTS, 10, 20):
            ends = against_samples(world := with_effect(points), 300, draws, max(runs // 2, 2), rng)
            estimates, covered = ends["estimate"].to_numpy(), score(ends, world.effect)[0]
            error = estimates.std() / len(estimates) ** 0.5
            holds &= abs(estimates.mean() - world.effect) <= 3 * error and covered >= LEAST_COVERAGE
            mean = f"{100 * estimates.mean():z.2f} ± {100 * error:.2f}"
            helped = (ends["verdict"] == "helped").to_numpy().mean()
            show(f"{100 * world.effect:.2f}", draws, mean, f"{covered:.1%}", f"{helped:.1%}")
    return holds


def helped_at_any_look(world: World, sizes: Sequence[int], runs: int, rng: np.random.Generator) -> float:
    """A user runs these sizes in turn, and stops at the first "helped"."""
    episodes, helped, looks = simulate(world, max(sizes), runs, rng), np.zeros(runs, bool), 0
    for n in sizes:
        looks += n * world.repeats > LARGEST_TRIAL
        looked = differences(episodes.filter(pl.col("problem") < n))
        helped |= (judge(looked, "student", sequential=looks > FREE_LOOKS)["verdict"] == "helped").to_numpy()
    return float(helped.mean())


def report_looks(runs: int, rng: np.random.Generator) -> bool:
    header("Sizes run in turn", "Called helped: uneven problems", "even ones")
    holds = True
    for sizes in ((20, 40), (5, 10, 20, 100, 1000), (10, 20, 40, 120, 200, 300, 500, 1000)):
        rates = [helped_at_any_look(world, sizes, runs // 2, rng) for world in (WORLDS["no effect"], EVEN)]
        holds &= max(rates) <= MOST_FALSE_ALARMS
        show(", ".join(map(str, sizes)), *[f"{rate:.1%}" for rate in rates])
    return holds


def judged(episodes: pl.DataFrame, baseline: str = "resample") -> pl.DataFrame:
    table = stats.summary(episodes, baseline, by="student").drop_nulls("verdict")
    return table.rename({"difference": "estimate", "difference_low": "low", "difference_high": "high"})


def split(world: World, n: int, runs: int, rng: np.random.Generator) -> pl.DataFrame:
    """Summaries of an A/B split with `n` problems on each side."""
    episodes = simulate(world, 2 * n, runs, rng)
    return judged(episodes.filter((pl.col("problem") < n) == (pl.col("condition") == "teacher")))


def report_split(runs: int, rng: np.random.Generator) -> bool:
    header("True effect", "Problems a side", "Covered", "Helped", "Unreliable")
    holds = True
    for points, n in ((0, 30), (0, 300), (15, 300)):
        ends = split(world := with_effect(points), n, runs // 4, rng)
        helped, doubted = ((ends["verdict"] == name).to_numpy().mean() for name in ("helped", "unreliable"))
        covered = score(ends, world.effect)[0]
        holds &= covered >= LEAST_COVERAGE and (points > 0 or helped <= MOST_FALSE_ALARMS)
        show(points, n, f"{covered:.1%}", f"{helped:.1%}", f"{doubted:.1%}")
    return holds


def repeating(
    n: int, first: float, repeats: float, retry: float, hint: float, runs: int, rng: np.random.Generator
) -> pl.DataFrame:
    """Episodes in which a blind retry is the last reply with the chance `repeats`, or else a new draw."""
    at_once = rng.random(runs * n) < first
    layout = pl.DataFrame({"student": np.arange(runs).repeat(n), "problem": np.tile(np.arange(n), runs)})
    arms = []
    for name, same, chance in (("resample", repeats, retry), ("teacher", 0, hint)):
        again = rng.random((runs * n, 2)) < same
        right = np.column_stack([at_once, ~again & (rng.random(again.shape) < chance)])
        used = np.where(right.any(axis=1), right.argmax(axis=1) + 1, 3)
        repeated = (again & (np.arange(2, 4) <= used[:, None])).sum(axis=1)
        columns = {"solved": right.any(axis=1), "attempts_used": used, "repeated_attempts": repeated}
        arms.append(layout.with_columns(**columns, condition=pl.lit(name), max_attempts=3))
    return pl.concat(arms).with_columns(student_output_tokens=400 * pl.col("attempts_used"))


def losing(n: int, share: float, runs: int, rng: np.random.Generator) -> pl.DataFrame:
    """Episodes with no effect, in which this share of the control's retries are cut off."""
    episodes = repeating(n, 0.4, share, 0.4, 0.4, runs, rng)
    return episodes.rename({"repeated_attempts": "truncated_attempts"})


def report_controls(runs: int, rng: np.random.Generator) -> bool:
    """A frozen control meets a hint that is only a new draw. A sound one meets a hint that helps."""
    runs, holds = max(runs // 10, 1), True
    cases = {
        **{f"frozen, {n} problems, {p:.0%} right": repeating(n, p, 0, 0, p, runs, rng) for n, p in FROZEN},
        "not promised: frozen, 200 problems, 85% right": repeating(200, 0.85, 0, 0, 0.85, runs, rng),
        **{f"{share:.0%} cut off, {n} problems": losing(n, share, runs, rng) for n, share in LOSING},
        **{
            f"sound, {n} problems, {share:.0%} repeated": repeating(n, 0.85, share, 0.5, 0.7, runs, rng)
            for n, share in SOUND
        },
        "not promised: sound, 200 problems, 95% repeated": repeating(200, 0.85, 0.95, 0.5, 0.7, runs, rng),
    }
    header("Control", "Helped", "Unreliable")
    for name, episodes in cases.items():
        verdicts = judged(episodes)["verdict"]
        helped, doubted = ((verdicts == verdict).sum() for verdict in ("helped", "unreliable"))
        wrong = 0 if "not promised" in name else doubted if "sound" in name else helped
        holds &= wrong <= binom.ppf(0.99, runs, MOST_FALSE_ALARMS)
        show(name, f"{helped / runs:.1%}", f"{doubted / runs:.1%}")
    return holds


def report_planted(runs: int, words: str) -> bool:
    """`Kept` is the share of sound runs whose verdict the checks of the evidence leave as it was."""
    holds = True
    header("Planted case", "Confidently wrong", "Unreliable", "Kept")
    for name in (name for name in CASES if words in name):
        case = CASES[name]
        counts: Counter[str] = Counter()
        for run in range(runs):
            with tempfile.TemporaryDirectory() as folder, redirect_stderr(io.StringIO()):
                result, unchecked = case.verdicts(Trial(run, Path(folder)))
            counts["wrong"] += result.verdict in case.wrong
            counts["unreliable"] += result.verdict == "unreliable"
            counts["kept"] += result.verdict == unchecked
            counts["covered"] += result.low is not None and result.low <= 0 <= (result.high or 0)
        wrong, unreliable, kept, covered = (
            counts[k] / runs for k in ("wrong", "unreliable", "kept", "covered")
        )
        # A sound test errs in nearly 5% of runs, so a count breaks the promise only beyond chance.
        holds &= counts["wrong"] <= binom.ppf(0.99, runs, MOST_FALSE_ALARMS)
        holds &= not case.sound or kept >= 1 - MOST_FALSE_ALARMS
        if "passages" in name:
            holds &= counts["covered"] >= binom.ppf(0.01, runs, LEAST_COVERAGE)
            name = f"{name} (intervals cover {covered:.1%})"
        show(name, f"{wrong:.1%}", f"{unreliable:.1%}", f"{kept:.1%}" if case.sound else "")
    return holds


def main() -> int:
    reports = {"coverage": report_coverage, "tests": report_tests, "sequential": report_sequential}
    reports |= {"looks": report_looks, "split": report_split, "controls": report_controls}
    reports |= {"samples": report_samples, "planted": lambda *_: report_planted(args.loop_runs, args.case)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=4000, help="simulated runs for each coverage")
    parser.add_argument("--loop-runs", type=int, default=200, help="runs of each planted case")
    parser.add_argument("--only", nargs="+", choices=reports, default=list(reports))
    parser.add_argument("--case", default="", help="plant only the cases whose names hold these words")
    args = parser.parse_args()
    rng = np.random.default_rng(0)
    holds = [reports[name](args.runs, rng) for name in args.only]
    return 0 if all(holds) else 1


if __name__ == "__main__":
    sys.exit(main())
