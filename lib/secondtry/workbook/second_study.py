"""A profile's second study: one student and one teacher on one task, drawn beside a notebook's own grid."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from secondtry.base.errors import SecondtryError
from secondtry.loop.condition import Condition
from secondtry.runs.experiment import Experiment
from secondtry.tasks import Task
from secondtry.workbook.profiles import Profile, merged

# From the study's profile, its task, and the names of its student and its teacher.
Conditions = Callable[[Profile, Task, str, str], Sequence[Condition]]

_NAMES, _SIZES = ("task", "student", "teacher"), ("n_problems", "attempts")


class SecondStudy(NamedTuple):
    """It has sizes of its own, and is never pooled with other runs. A run without one has no experiments."""

    experiments: Sequence[Experiment] = ()
    about: str = ""  # its student and task, for a sentence
    task: str = ""


def read_second_study(profile: Profile, parameters: Mapping[str, Any], conditions: Conditions) -> SecondStudy:
    """A notebook's `parameters` may lower the study's sizes, and never raise them."""
    if not (table := profile.values.get("second_study")):
        return SecondStudy()
    if missing := [key for key in (*_NAMES, *_SIZES) if key not in table]:
        raise SecondtryError(f"[second_study] of the profile {profile.name} lacks {missing[0]}: add it.")
    n_problems, attempts = (min(table[key], parameters.get(key) or table[key]) for key in _SIZES)
    if attempts == 1:
        return SecondStudy(task=table["task"])
    own = Profile(profile.name, merged(profile.values, table.get("settings", {})))
    task, student, teacher = own.task(table["task"]), table["student"], table["teacher"]
    compared = conditions(own, task, student, teacher)
    experiment = Experiment(task, [own.student(student, task)], compared, n_problems, attempts)
    return SecondStudy([experiment], f"{own.model(student).name} on {task.label}", table["task"])
