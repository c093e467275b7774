"""Make one table or figure, and print its files."""

import argparse
import sys

from secondtry.base.errors import SecondtryError
from secondtry.cli.options import add_notebook_options, overrides_in, reusing


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "id", metavar="ID", help="our name or the paper's, such as A:table1; see secondtry list"
    )
    add_notebook_options(parser)


def main(args: argparse.Namespace) -> int:
    from secondtry.workbook.execution import draw_items
    from secondtry.workbook.notebooks import find_items, share_out

    notebooks = find_items(args.id)
    with reusing(args.reuse):
        items = [
            item
            for notebook, overrides in share_out(notebooks, overrides_in(args))
            for item in draw_items(notebook, args.id, overrides)
        ]
    files = [file for item in items for file in item.files]
    absent = [item for item in items if item.reason]
    if not files:
        reasons = " ".join(f"{item.id} cannot be made: {item.reason}" for item in absent)
        raise SecondtryError(reasons or f"{args.id} is not made with these parameters: see secondtry list.")
    print(*files, sep="\n", flush=True)
    for item in absent:
        print(
            f"Those are made. {item.id} goes with them, but is left out, since {item.reason}", file=sys.stderr
        )
    return 0
