"""Withdrawal: a participant's records, the copies of them, and the tables of comments that name them."""

import json
import logging
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from secondtry.base.errors import SecondtryError
from secondtry.runs.store.files import write_whole
from secondtry.workbook.places import Places
from secondtry.workbook.written import Written

log = logging.getLogger("secondtry")

_TABLE = "comments_by_mode"  # the one item that quotes participants, each under their pseudonym
_EXECUTED = "notebooks/09_user_study.ipynb"
_QUOTED = ".quoted.txt"  # beside a participant's records: where that table went, a path a line
_OUT_OF_REACH = (
    "This page cannot reach a copy that was moved or made elsewhere, a notebook that is open, or averages "
    "that are already computed. Ask the person who runs the study to clear those."
)


def note_quoted(record: Path, places: Iterable[Path]) -> None:
    """Note that the comments in `record` go into these output folders and notebooks."""
    path = record.with_name(record.name.partition(".")[0] + _QUOTED)
    try:
        with path.open("a", encoding="utf-8") as file:
            file.writelines(f"{place.resolve()}\n" for place in places)
    except OSError as error:
        log.warning("Cannot write %s (%s): after a withdrawal, run the analysis again.", path, error.strerror)


def erase(study: Path, pseudonym: str) -> str:
    """Free the participant's place, and return what to tell them."""
    # JupyterLab's checkpoints and duplicates keep the pseudonym in their names.
    files = [path for path in study.rglob(f"*{pseudonym}*") if path.is_file()]
    notes = [path.read_text("utf-8") for path in files if path.name.endswith(_QUOTED)]
    places = {Path(line) for note in notes for line in note.splitlines()}
    naming = {path for place in places for path in _files_at(place) if _names(path, pseudonym)}
    for place in places:
        # The next analysis would take an edited copy of its notebook for the user's, and keep it.
        written, executed = Written(Places(place, place), "user_study"), place / _EXECUTED
        with suppress(OSError):
            if executed in naming and not written.is_users(executed):
                executed.unlink()
    for path in naming:
        with suppress(OSError, SecondtryError, ValueError, KeyError):  # it is reported below
            _unquote(path, pseudonym)
    for path in files:
        path.unlink(missing_ok=True)
    for folder in {folder for path in files for folder in path.parents if study in folder.parents}:
        if all(path.name in (".gitignore", ".ipynb_checkpoints") for path in folder.rglob("*")):
            shutil.rmtree(folder, ignore_errors=True)
    left = {path for path in naming if _names(path, pseudonym)}
    lists = {
        "An analysis wrote your comments to": places,
        "Its table of comments is erased from": naming - left,
        "You are still named in": left,
    }
    said = [f"{words} {', '.join(sorted(map(str, paths)))}." for words, paths in lists.items() if paths]
    return "\n".join(["Your records are erased from the study's folder.", *said, _OUT_OF_REACH])


def _files_at(place: Path) -> list[Path]:
    if place.suffix == ".ipynb":  # it may have been renamed or duplicated since
        return [*place.parent.glob("*.ipynb"), *place.parent.glob(".ipynb_checkpoints/*.ipynb")]
    return [*place.rglob("*.ipynb"), *place.rglob(f"{_TABLE}*")]


def _names(path: Path, pseudonym: str) -> bool:
    with suppress(OSError):
        return pseudonym.encode() in path.read_bytes()
    return False


def _unquote(path: Path, pseudonym: str) -> None:
    """Remove the table of comments, which the next analysis makes again, and nothing else."""
    if path.suffix != ".ipynb":
        path.unlink()
        return
    notebook = json.loads(path.read_bytes())
    for cell in notebook["cells"]:
        if _TABLE in (shown := str(cell.get("outputs"))) and pseudonym in shown:
            cell["outputs"] = []
            write_whole(path, f"{json.dumps(notebook, indent=1, ensure_ascii=False)}\n".encode())
