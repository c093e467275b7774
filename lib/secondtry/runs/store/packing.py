"""A compressed copy of a run, to commit or to send."""

import hashlib
import lzma
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack
from itertools import chain
from pathlib import Path

import orjson

from secondtry.base.errors import SecondtryError
from secondtry.runs.store.files import replacing, write_whole
from secondtry.runs.store.folder import DOCUMENTS, LOGS, TEXT, Store
from secondtry.runs.store.lines import whole_lines


def pack(source: Path, target: Path, text_of: Collection[str] | None = None) -> None:
    """Add a run to the one in `target`, keeping the text of the named tasks only, or of all.

    Files keep their writers' names, so packing twice, or packing several runs into one, doubles nothing.
    """
    store = Store([source])
    if not store.writers:
        raise SecondtryError(f"{source} holds no run: name runs/PROFILE in the --out of a run.")
    if source.resolve() == target.resolve():
        raise SecondtryError("A run cannot be packed into itself: name another folder.")
    Store([target])  # refuses a newer format
    for kind in DOCUMENTS:
        for path in store.files(kind, "*.json"):
            write_whole(target / kind / path.name, path.read_bytes())
    for kind in LOGS:
        for path in store.files(kind):
            packed = target / kind / f"{path.name.removesuffix('.xz')}.xz"
            earlier = _lines(packed, None) if packed.exists() else ()
            _compress(chain(earlier, _lines(path, text_of if kind in TEXT else None)), packed)


def _lines(path: Path, tasks: Collection[str] | None) -> Iterator[bytes]:
    return (line for _, line in whole_lines(path) if tasks is None or orjson.loads(line)["task"] in tasks)


def _compress(lines: Iterable[bytes], path: Path) -> None:
    """Each line once, and no file for none. A log can be larger than the memory."""
    seen: set[bytes] = set()
    with replacing(path) as partial, ExitStack() as stack:
        for line in lines:
            if not seen:
                file = stack.enter_context(lzma.open(partial, "wb"))
            if (mark := hashlib.blake2b(line, digest_size=16).digest()) not in seen:
                seen.add(mark)
                file.write(line)
