"""The kinds of message that a user's loop sent, and what a reader of its verdict must know of them."""

import re
from collections import Counter
from collections.abc import Iterable

import polars as pl

from secondtry.runs.store.run import Run
from secondtry.verdict.findings import MOST_SHOWN, Finding

COMPLAINS = re.compile(
    r"error|exception|traceback|fail|invalid|wrong|incorrect|mistake|try again|no such"
    r"|\b(is|are|was|does|did|could|can) ?(not|n't)\b",
    re.IGNORECASE,
)
_PARTICULAR = re.compile(
    r"""(?<![\w"'])(?:"\w[^"\n]*"|'\w[^'\n]*'|`[^`\n]*`)(?![\w:])"""  # quoted text, but for a key
    r"|[\w./-]*(?:\d|\w[_./]\w)(?:[\w./-]*\w)?"  # a number, a path or an identifier
    r"|(?<=: )\w+(?=[.,;)]|$)"  # one word after a colon
    r"|(?<=[a-z] )[A-Z][a-z]+\b",  # a name
    re.MULTILINE,
)
_LONGEST = 300  # characters that decide a message's kind
_LONGEST_PATTERN = 4  # words


def kind_of(message: str) -> str:
    """The same for messages that differ only in names, numbers or quoted text, which become "…"."""
    return " ".join(_PARTICULAR.sub("…", message[: 4 * _LONGEST]).split())[:_LONGEST]


def texts_of(episodes: pl.DataFrame, source: Run | pl.DataFrame | None) -> pl.DataFrame:
    """The attempts of these episodes, from a run or from a log's attempt table. Unknown texts are empty."""
    names = ("episode", "status", "question", "reference_answer", "feedback", "output")
    empty = pl.DataFrame(schema={**dict.fromkeys(names, pl.String), "attempt": pl.Int64})
    if source is None or "episode" not in episodes.columns:
        return empty
    if isinstance(source, Run):
        output = pl.coalesce(pl.col("details").str.json_path_match("$.output"), "response")
        source = source.messages(episodes).with_columns(output=output)
    rows = source.join(episodes, "episode", "semi", maintain_order="left")
    return pl.concat([empty, rows], how="diagonal_relaxed").select(empty.columns)


def findings_in(run: Run | None) -> list[Finding]:
    """Whether replies were reused or warmed, and what a loop's control left out or could not tell."""
    if run is None:
        return []
    attempts = run.attempts
    found = [Finding("reused", {"reused": run.reused})] if run.reused else []
    if "warmed_to" in attempts.columns and (warmed := attempts["warmed_to"].max()):
        found.append(Finding("warmed", {"temperature": warmed}))
    if "own_loop" not in attempts["delivery"] or "fresh" not in attempts["delivery"]:
        return found
    details = [each["details"] for _, episode in run._transcripts() for each in episode["attempts"]]
    withheld = _kinds(each["withheld"] for each in details if "withheld" in each)
    steps = _kinds(step for each in details for step in each.get("steps", ()))
    # Format 1 has the note further_step. If nothing was feedback, a tool's results may have been.
    is_unclear = any(column.any() for column in attempts.select(pl.col("^(unclear|further_step)$")))
    if is_unclear or (steps and not withheld):
        # Only the user can choose among them. Those that sound like feedback come first, and so are shown.
        kinds = sorted([*withheld, *steps], key=lambda kind: not COMPLAINS.search(kind[0]))
        lines = [(text, n, f"feedback={_pattern(text, kinds)}") for text, n in kinds[:MOST_SHOWN]]
        found.append(Finding("unknown_feedback", {"lines": lines, "others": len(kinds) - len(lines)}))
    elif withheld:
        found.append(Finding("left_out", {"messages": withheld}))
        found += [Finding("passed_on", {"messages": steps})] if steps else []
    return found


def _kinds(messages: Iterable[str]) -> list[tuple[str, int]]:
    """An example of each kind with its count, the commonest first."""
    examples: dict[str, str] = {}
    return Counter(examples.setdefault(kind_of(text), text) for text in messages).most_common()


def _pattern(message: str, kinds: list[tuple[str, int]]) -> str:
    """Python for a pattern of words that all of its kind hold, and as few other kinds as may be."""
    phrases = [
        "".join(words[start : start + 2 * _LONGEST_PATTERN - 1]).strip()
        for piece in re.split(r"[…\n]", _PARTICULAR.sub("…", message))
        if (words := re.findall(r"\S+|\s+", piece.strip()))
        for start in range(0, len(words), 2)
    ]
    usable = [phrase for phrase in phrases if re.search(r"[^\W\d]{2}", phrase)] or message.split()[:1] or [""]
    best = min(usable, key=lambda phrase: sum(n for text, n in kinds if phrase in text))
    escaped = re.sub(r"([][(){}.*+?^$|\\])", r"\\\1", best).replace("'", r"\x27")
    return f"r'{escaped}'" if '"' in escaped else f'r"{escaped}"'
