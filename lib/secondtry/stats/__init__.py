"""Estimates with 95% intervals, from the tables of docs/reference.md. docs/method.md gives the methods.

An estimate is a table: the columns of `by`, then `estimate, low, high, n`, sorted by `by`. The problem is
the unit: its repeats are averaged first, and `n` counts problems. Episodes with the status `error` are never
scored, and a group with nothing to score has empty values. `by` defaults to `ARM`: task, student, condition
and teacher. A column left out of `by` is averaged over, within each problem.
"""

import lazy_loader

from secondtry.stats.controls import best_teacher, split_gain
from secondtry.stats.cost import accuracy_at_cost, pass_at_k, per_extra_solved, price, within_caps
from secondtry.stats.curves import accuracy, cut, metrics, with_scores
from secondtry.stats.estimates import mean, ratio
from secondtry.stats.grids import dynamics, grid_scores
from secondtry.stats.groups import ARM
from secondtry.stats.matrices import best_feedback, matrix, matrix_intervals
from secondtry.stats.planning import problems_needed
from secondtry.stats.regrading import regraded_episodes
from secondtry.stats.revisions import with_hand_overs
from secondtry.stats.roles import role_effects
from secondtry.stats.verdict import verdicts
from secondtry.stats.voting import majority_vote, vote_at_cost

# These two run the verdict's checks, which rest on this package. So they load on first use.
__getattr__ = lazy_loader.attach("secondtry", submod_attrs={"verdict.summary": ["difference", "summary"]})[0]

__all__ = [
    "ARM",
    "accuracy",
    "accuracy_at_cost",
    "best_feedback",
    "best_teacher",
    "cut",
    "difference",
    "dynamics",
    "grid_scores",
    "majority_vote",
    "matrix",
    "matrix_intervals",
    "mean",
    "metrics",
    "pass_at_k",
    "per_extra_solved",
    "price",
    "problems_needed",
    "ratio",
    "regraded_episodes",
    "role_effects",
    "split_gain",
    "summary",
    "verdicts",
    "vote_at_cost",
    "with_hand_overs",
    "with_scores",
    "within_caps",
]
