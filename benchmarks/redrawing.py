"""Redrawing from the recorded runs: single items, and then every notebook, as `make` does after set-up.

    python benchmarks/redrawing.py [--items ID ...] [--notebooks NOTEBOOK ...]

Each notebook is timed as a command of its own, so their sum is a little over what `make` takes.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from measuring import SECONDTRY, cost_of, print_table

from secondtry.workbook.notebooks import find_notebooks


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--items", nargs="*", default=["A:table3", "A:fig4", "B:figD.1", "A:fig3"])
    parser.add_argument("--notebooks", nargs="*", default=[found.name for found in find_notebooks([])])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if "Nothing to generate" not in cost_of([*SECONDTRY, "plan", *arguments.notebooks], folder).output:
            sys.exit("The recorded runs lack episodes, so this would time a model: see secondtry plan.")
        figures = {
            f"`figure {item}`": cost_of([*SECONDTRY, "figure", item], folder) for item in arguments.items
        }
        runs = {f"`run {each}`": cost_of([*SECONDTRY, "run", each], folder) for each in arguments.notebooks}
    rows = [(command, cost.seconds, cost.cpu_seconds) for command, cost in (figures | runs).items()]
    rows.append(("the runs together", *(sum(row[i] for row in rows[len(figures) :]) for i in (1, 2))))
    print_table(
        ["Command", "Seconds", "CPU seconds"], [(row[0], f"{row[1]:.1f}", f"{row[2]:.1f}") for row in rows]
    )


if __name__ == "__main__":
    main()
