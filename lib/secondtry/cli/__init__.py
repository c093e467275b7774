"""The command line. Each command is a module with `add_arguments` and `main`, which imports late."""

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from secondtry import __version__
from secondtry.base.errors import EpisodeError, SecondtryError

COMMANDS = ("check", "copy", "figure", "grade", "list", "merge", "pack", "plan", "run", "verdict")
_INTERRUPTED = 130  # as a shell reports it


def _without_keys(text: str) -> str:
    """Errors end up in the logs of CI."""
    from secondtry.models.redaction import redacted

    return redacted(text)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"secondtry: {_without_keys(message)}: see {self.prog} --help.\n")


def main(argv: Sequence[str] | None = None) -> int:
    # Beside JupyterLab, nbformat's validator would spend over a second on a grammar that notebooks never use.
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
    parser = _Parser(prog="secondtry", description="Did the feedback help, or was it just another try?")
    parser.add_argument("--version", action="version", version=f"secondtry {__version__}")
    subparsers = parser.add_subparsers(metavar="COMMAND", required=True)
    for name in COMMANDS:
        module = import_module(f"{__name__}.{name}")
        summary = (module.__doc__ or "").splitlines()[0]
        subparser = subparsers.add_parser(name, help=summary, description=module.__doc__)
        module.add_arguments(subparser)
        subparser.set_defaults(main=module.main)
    args = parser.parse_args(argv)
    try:
        return int(args.main(args))
    except BrokenPipeError:  # the reader, such as `head`, has all it wants
        return 0
    except (SecondtryError, EpisodeError, OSError) as error:
        print("secondtry:", *_without_keys(str(error)).split("\n"), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print(
            "secondtry: interrupted. What was finished is stored: the same command resumes.", file=sys.stderr
        )
        return _INTERRUPTED
