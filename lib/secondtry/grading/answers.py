"""Find the final answer in a response, without knowing what the answer should be."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass

_TAIL = 200_000  # characters read from the end of a response; a budget of 16,000 tokens gives far fewer
_MOST_LABELS = 200

_BOX = re.compile(r"\\(?:boxed|fbox|framebox)\s*(?:\{|(?<=\s)(?![A-Za-z]{2})([^\s${}]+))")
_BRACE = re.compile(r"\\.|[{}]")
_BETWEEN_BOXES = re.compile(r"\\(?:text|q?quad|[ ,;()\[\]])|[\s${}]")
_TAG = re.compile(r"<answer>((?:(?!<answer>).){0,4000}?)</answer>", re.I | re.S)
_JSON_FIELD = re.compile(
    r'"(?:final_)?answer"\s*:\s*'
    r'(?:"((?:[^"\\]|\\.){0,4000})"|(-?[\d.]+(?:e[-+]?\d+)?|true|false|\[[^\[\]]{1,400}\]))',
    re.I,
)
_GSM8K_MARK = re.compile(r"(?:^|\s)#### *(-?\$?[\d,]*\.?\d+)\.? *$|^A: *(\S.*)\s*\Z", re.M)
_LABEL = re.compile(
    r"(?:\b(?:answers?|ans|(?:correct|right|best) (?:option|choice)|antwort|respuesta|r[ée]ponse|r[ei]sposta"
    r"|ответ)(?: (?:final[e]?|to [\w ]{1,30}?\b))?|答案|答え|정답)[*_]{0,2} ?"
    r"(?:(?P<verb>(?:is|are|(?:would|should|must) be|remains|ist|est?)\b|[是为は])[*_]{0,2} ?[:：]?"
    r"|[:：=]|[–—-](?= \D| \d+\.?$))(?:\*\*|__)?"
    r"|^[#* ]{1,8}(?:final )?answer[* ]{0,4}$",
    re.I | re.M,
)
_OF_ANOTHER = re.compile(r"\b(?:earlier|previous|original|initial|old|wrong|incorrect|other) $", re.I)
_IN_PASSING = re.compile(
    r"\b(?:this|that|your) $|\b(?:if|otherwise|had|hope)\b[^.\n]*$"
    r"|\b(?:said|claim(?:ed|s)?|thought|suggested|(?:might|may) \w+)(?: that)? the (?:\w+ )?$",
    re.I,
)
_CLOSING = dict(zip("\"'“‘«([", "\"'”’»)]", strict=True))
_OPENED = re.compile(r"(?<![^\s*_:])([\"'“‘«(\[])[*_]*(?:[A-Za-z]+,? ){0,3}$")
_ADVERBS = re.compile(
    r"(?:(?:actually|indeed|still|therefore|thus|then|clearly|simply|definitely|(?:most )?likely),? )*"
)
_STARTS_AS_PROSE = re.compile(r"(?!(?:yes|no|true|false|option|about|approximately)\b)(?:[a-z]{2}|a [a-z])")
_FENCED = re.compile(r"```[\w+-]*\n(.*?)```", re.S)
_SHORT_LINES = re.compile(r"\w[\w ]{0,24}(?:\n\w[\w ]{0,24})+(?=\n\n|\s*\Z)")
_BULLETS = re.compile(r"(?:[ \t]*(?:[-*•]|\d\d?[.)]) +\S.*(?:\n|\Z))+")
_DISPLAY = re.compile(r"\\\[.*?\\\]|\$\$.*?\$\$", re.S)
SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\b[A-Z]\.)(?<!\b[A-Z][a-z]\.)(?<!Mrs\.)\s+(?=[A-Z])")
# What follows "the answer is" without being one. A bound is a step in a proof.
_REMARK = re.compile(r"(?:in)?correct$|wrong$|as follows|at (?:least|most)\b|\W*\\boxed\{\W*$")
_COURTESY = re.compile(r"(?:i )?hope\b|let me know\b|thanks?\b|please\b|feel free\b", re.I)
_END_OF_PROOF = re.compile(r"\$?\\(?:(?:black)?square|qed)\$?|\bQED\b")


@dataclass(frozen=True)
class Answer:
    text: str
    marked: bool  # the response gave it as its answer; otherwise it is the closing sentence
    line: str = ""  # after a label, the whole line: a full stop may belong to the answer, as in "Roe v. Wade"
    start: int = 0  # in the response's `tail`
    end: int = 0
    in_sentence: bool = False  # its label is "the answer is"
    below: bool = False  # its label is a heading, under which the working may follow


def tail(response: str) -> str:
    """The part of a response that is read."""
    return response[-_TAIL:].replace("\r\n", "\n")


def final_answer(response: str) -> Answer | None:
    """The last answer that a response gives, or failing that its closing sentence."""
    text = tail(response)
    answer = next(iter(marked_answers(text)), None) or closing_sentence(text)
    return answer if answer and answer.text else None


def marked_answers(text: str) -> list[Answer]:
    """The answer that counts, then the box before it if it is no box itself. An empty one was cut off.

    The last one counts because a model that changes its mind, and a response that was edited in place,
    leave earlier answers standing in the text. But after an answer, "the answer is even" is a remark.
    """
    place, content = max(_delimited(text), default=(-1, ""))
    delimited = [Answer(content, True, start=place, end=place)] if place >= 0 else []
    remarks: list[Answer] = []
    for answer, is_remark in _labelled(text, place):
        if not is_remark:
            return [answer, *delimited]
        remarks.append(answer)
    return delimited or remarks[:1]


def last_box(text: str) -> str:
    """What the last box holds, with the boxes listed just before it; empty if there is none."""
    return max(_boxes(text), default=(-1, ""))[1]


def _delimited(text: str) -> Iterator[tuple[int, str]]:
    """Answers whose both ends are marked, each with the place where it ends."""
    yield from _boxes(text)
    for tag in _TAG.finditer(text):
        if content := tag[1].strip():
            yield tag.end(), last_box(content) or content
    for field in _JSON_FIELD.finditer(text):
        if content := field[2] or _unescaped(field[1]):
            yield field.end(), last_box(content) or content
    for mark in _GSM8K_MARK.finditer(text):
        yield mark.end(), mark[1] or last_box(mark[2]) or mark[2].strip()


def _boxes(text: str) -> Iterator[tuple[int, str]]:
    closing = _closing_braces(text)
    listed: list[str] = []
    end = 0
    for box in _BOX.finditer(text):
        if box.start() < end:
            continue
        if box[1]:
            content, box_end = box[1].rstrip(".,"), box.end()
        elif box.end() in closing:
            content, box_end = text[box.end() : closing[box.end()]].strip(), closing[box.end()] + 1
        else:
            yield box.end(), ""  # cut off while answering: earlier answers are withdrawn
            continue
        if not content.strip(". "):
            continue  # the prompt's own \boxed{}, echoed
        between = _BETWEEN_BOXES.sub("", text[end : box.start()])
        if not re.fullmatch(r"[,;]|,?and|,?or(?:[a-z]=)?", between) or len(listed) > 100:
            listed = []
        if content not in listed:
            listed.append(content)
        end = box_end
        yield end, ", ".join(listed)


def _closing_braces(text: str) -> dict[int, int]:
    """Where each group closes, by where its content starts."""
    opened, closing = [], {}
    for brace in _BRACE.finditer(text):
        if brace[0] == "{":
            opened.append(brace.end())
        elif brace[0] == "}" and opened:
            closing[opened.pop()] = brace.start()
    return closing


def _unescaped(content: str) -> str:
    # Models rarely double the backslashes of LaTeX in JSON, where \frac would start with a form feed.
    if re.search(r'(?<!\\)\\(?:[a-z]{2}|[^\\"nu])', content):
        return content.strip()
    try:
        return str(json.loads(f'"{content}"', strict=False)).strip()
    except json.JSONDecodeError:
        return content.strip()


def _labelled(text: str, after: int) -> Iterator[tuple[Answer, bool]]:
    """What follows each "Answer:" or "the answer is", the last first, and whether it may be a remark."""
    for label in reversed([label for label in _LABEL.finditer(text) if label.end() > after][-_MOST_LABELS:]):
        before, following = (
            text[max(0, label.start() - 80) : label.start()],
            text[label.end() : label.end() + 4000],
        )
        start = label.end() + len(following) - len(following.lstrip())
        below = "\n" in text[label.end() : start]
        line, length = _first_line(following.lstrip(), below=below)
        if before.endswith("*") and not before.endswith("**"):
            line = line.removesuffix("*")
        if opened := _OPENED.search(before):
            line = _up_to_closing(line, opened[1])
        phrase = line if _DISPLAY.fullmatch(line) else SENTENCE_END.split(line, maxsplit=1)[0]
        phrase = phrase.strip(" \t*`").removesuffix(".").rstrip(" *`")
        if line.strip(" .…_:`") in ("", "**") or _REMARK.match(phrase) or _OF_ANOTHER.search(before):
            continue
        is_remark = bool(label["verb"] and (_IN_PASSING.search(before) or _STARTS_AS_PROSE.match(line)))
        yield Answer(phrase or line, True, line, start, start + length, bool(label["verb"]), below), is_remark


def _up_to_closing(line: str, opening: str) -> str:
    """The label stands in quotes or brackets, as a prompt often shows it, and those end the answer too."""
    closing, depth = _CLOSING[opening], 1
    for place, character in enumerate(line):
        if character == closing and not line[place + 1 : place + 2].isalpha():  # which is an apostrophe
            if (depth := depth - 1) == 0:
                return line[:place] or line
        elif character == opening != closing:
            depth += 1
    return line


def _first_line(text: str, *, below: bool) -> tuple[str, int]:
    """What follows a label, as one line, and how much of the text that takes."""
    if display := _DISPLAY.match(text):
        return display[0], display.end()
    if fenced := _FENCED.match(text):
        return fenced[1].strip(), fenced.end()
    if below and (bullets := _BULLETS.match(text)):
        return ", ".join(item.split(maxsplit=1)[1] for item in bullets[0].strip().split("\n")), bullets.end()
    if below and (column := _SHORT_LINES.match(text)):
        return ", ".join(column[0].split("\n")), column.end()
    line = text.partition("\n")[0]
    return _ADVERBS.sub("", line.removeprefix("> ") if below else line, count=1).strip(), len(line)


def closing_sentence(text: str) -> Answer | None:
    end = _DISPLAY.sub(lambda display: " ".join(display[0].split()), text.rstrip()[-4000:])
    end = _END_OF_PROOF.sub("", end)
    sentences = [sentence.strip() for line in end.split("\n") for sentence in SENTENCE_END.split(line)]
    said = [sentence for sentence in sentences if re.search(r"\w", sentence)]
    if len(said) == 1:
        return Answer(said[0], marked=False)
    return next((Answer(last, marked=False) for last in reversed(said) if not _COURTESY.match(last)), None)
