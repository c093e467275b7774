"""From a response to a verdict, for a reference of any kind.

A marked answer (after a label, in a box, a tag or a JSON field, or alone on the last line) is compared
strictly. Prose is graded only if it plainly holds one value of the reference's kind. All else is unsure.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

from secondtry.grading.answers import SENTENCE_END, Answer, closing_sentence, marked_answers, tail
from secondtry.grading.maths.worker import SECONDS, Comparison
from secondtry.grading.verdict import Verdict

LONGEST_ANSWER = 2000  # characters; a longer one is compared as text only
HEDGE = re.compile(
    r"\b(?:not|cannot|never|or|than|if|unless|maybe|wrong|incorrect|disagree|doubt|unlikely|sorry)\b|n['’]t|\?",
    re.I,
)

_ENDING = 1500  # characters of a response that a judge sees
_MOST_CUTS = 8
_MOST_LINES = 200
_QUALIFIES = re.compile(
    r"\b(?:no|nor|neither|but|except|hardly|far from|less|you|might|perhaps|error|exceed\w*|after|before"
    r"|between|yet|too|rul\w+ out|eliminat\w+|below zero|(?:square|cube|inverse|reciprocal|opposite) of)\b",
    re.I,
)
_WRAPPED = re.compile(
    r"""\*(.+)\*|_(?!_[a-z]+__)(.+)_|`(.+)`|["“„«](.+)["”“»]|['‘](.+)['’]|\(([^(),]+)\)|\[([^\[\],]+)\]"""
    r"|<([A-Z]|\d+)>"
)
_MARKS = re.compile(
    r"^(?:\*\*|[\u2700-\u27bf] ?)|(?:\*\*|</s>|<\|\w+\|>|[ .。!,;\u2700-\u27bf\U0001f1e6-\U0001faff\ufe0f])$"
)
_END_OF_FORMULA = re.compile(r"(?<=\S) ?\}? ?(?:\\[\])]|\$\$?)$")
_GLOSS = re.compile(
    r"[.!。]\**(?= +[^\sa-z\d])| \((?![^()]*\),? (?!because|since|as|which)[a-z])"
    r"| [—–-]+ (?=[^\W\d]{2})|—|,? (?:because|since)\b|, (?:as|which|so|not)\b"
)
_EXPLANATION = re.compile(r"[.!。]|,? (?:because|since|as)\b")  # any other gloss is an aside
_SEQUEL = re.compile(r", (?:which|so)\b")  # unless it holds another value, this only explains
_ALTERNATIVE = re.compile(r"(?:^|[(,;.—] ?)\W*(?:or|and|also|but|if|unless|maybe|perhaps|possibly)\b", re.I)
_RETRACTION = re.compile(
    r"(?:^|[.!?,;\n(—] ?)\W{0,4}(?:(?:no |but |oh )?wait|actually|oops|hmm+|no[,—]|correction|scratch that"
    r"|I meant?|on (?:second thoughts?|reflection))(?!\w)",
    re.I,
)
_SECOND_LOOK = re.compile(r"\b(?:But|However|(?i:wait|so (?:yes|no)|should be|mistake|instead|kidding))\b")
_DECLINES = re.compile(
    r"\W*(?:sorry\W+)?(?:I )?(?:(?:do ?n[o'’]t|can ?n?[o'’]t) (?:know|help|answer)|(?:have )?no idea)", re.I
)
_NEXT_QUESTION = re.compile(r"\n\W{0,4}(?:Q|Question|Problem|User|Human)(?: \d+)?\**:")
_FIELD = re.compile(r"\**[^\W\d]+(?: [^\W\d]+)?\**:\** (?=\W*\w)")  # as in "Sentiment: positive"


@dataclass(frozen=True)
class Reference(ABC):
    """A right answer. Each kind knows what its values look like, and when two are the same."""

    text: str

    closed: ClassVar[bool] = True  # its values can be recognised, so that another one is surely wrong
    leads: ClassVar[bool] = False  # responses often open with it, and explain afterwards
    competition: ClassVar[bool] = False  # a box outranks later words, and else the closing sentence counts

    def fits(self) -> bool:
        """Whether the text is a value of this kind."""
        return True

    @abstractmethod
    def compare(self, answer: str) -> Comparison:
        """Compare an answer that is a value and no more. Anything else is "unknown"."""

    def mentions(self, text: str) -> list[str]:
        """The values of this kind that occur in a text."""
        return []

    def splits(self, line: str) -> Iterator[tuple[str, str]]:
        """The ways to read a line as a value and a gloss on it, the longest value first."""
        cuts = [cut.start() for cut in _GLOSS.finditer(line)][:_MOST_CUTS]
        if self.leads and (pause := re.search(r"(?<=\)) |[,;:.] ", line)):
            cuts.append(pause.start())
        for cut in sorted({len(line), *cuts}, reverse=True):
            yield line[:cut], line[cut:]

    def stated(self, prose: str) -> str | None:
        """The one value that prose holds; None if it holds several, or words that may deny the one."""
        values = self.mentions(prose)
        if not values:
            return None
        is_one = len(set(map(str.casefold, values))) == 1 or all(self.compare(v) == "same" for v in values)
        rest = re.sub("|".join(rf"(?<!\w){re.escape(value)}(?!\w)" for value in values), " ", prose)
        return values[0] if is_one and _is_plain(rest) else None


@dataclass(frozen=True)
class _Reading:
    comparison: Comparison
    value: str
    direct: bool = True  # it stood by itself, and was not picked out of a sentence
    given: bool = True  # the response gave an answer, whether or not it could be compared


_NOTHING = _Reading("unknown", "", given=False)


def _is_plain(prose: str) -> bool:
    return not (HEDGE.search(prose) or _QUALIFIES.search(prose))


def bare(text: str) -> str:
    """A value without the emphasis, quotes and marks around it."""
    text = text.strip()
    if not re.search(r"\\[\[(]|\$.*\$|\{", text):  # the formula was opened before the label
        text = _END_OF_FORMULA.sub("", text) if "}" in text or "\\" in text else text
    for _ in range(12):
        wrapped = _WRAPPED.fullmatch(text)
        if not (shorter := (wrapped[wrapped.lastindex or 0] if wrapped else _MARKS.sub("", text)).strip()):
            break
        text = shorter
    return text


def grade(references: Sequence[Reference], response: str, *, judge: bool = False) -> Verdict:
    """Grade against any of `references`. What the rule cannot tell goes to a judge, or else is `unsure`."""
    text = tail(response)
    answers = marked_answers(text)

    def rank(pair: tuple[Reference, _Reading]) -> tuple[bool, ...]:
        reference, reading = pair
        is_open = reading.comparison != "different"
        return reading.comparison == "same", is_open and reference.closed, not is_open, reading.given

    reference, reading = max(((one, _read(one, text, answers)) for one in references), key=rank)
    comparison = reading.comparison
    if judge and not reading.direct and not reference.competition:
        comparison = "unknown"  # words around a value can change it, as in "a fall of 5%"
    value, pair = reading.value, f"{reading.value!r} and the reference {reference.text!r}"
    if comparison == "same":
        return Verdict("correct", value, f"{pair} are the same.")
    if comparison == "different":
        return Verdict("wrong", value, f"{pair} differ.")
    if comparison == "timeout":
        return Verdict("timeout", value, f"Comparing {pair} took over {SECONDS} s or too much memory.")
    if judge and value:
        ending = text.strip() if len(text) <= _ENDING else f"[…] {text[-_ENDING:].strip()}"
        return Verdict(
            "undecided", value, f"Only a judge can tell whether {pair} are the same.", ending=ending
        )
    if not reading.given:
        return Verdict("no_answer", evidence="The response gives no final answer.")
    return Verdict("wrong", value, f"No rule shows {pair} to be the same.", notes={"unsure": True})


def _read(reference: Reference, text: str, answers: Sequence[Answer]) -> _Reading:
    # This is all that an answer of several lines, or of any length, can be compared by.
    for whole in (text, *(text[answer.start :] for answer in answers[:1] if answer.line)):
        if reference.text.strip() and whole.split() == reference.text.split():
            return _Reading("same", whole.strip())
    if not answers:
        return _read_unmarked(reference, text)
    last = answers[0]
    if not last.text:
        return _NOTHING
    reading = _read_marked(reference, last, text)
    is_vague = reading.comparison == "unknown" or not reading.direct
    if reference.competition and is_vague and len(answers) > 1 and answers[1].text:
        reading = _read_marked(reference, answers[1], text)
    # A base model may go on to a question of its own.
    following = _NEXT_QUESTION.search(text, 0, last.start)
    if following and (earlier := marked_answers(before := text[: following.start()])):
        return _agreed(reading, _read_marked(reference, earlier[0], before).comparison)
    if last.in_sentence and not reference.competition:
        return _agreed(reading, *_still_standing(reference, text[: last.start]))
    return reading


def _still_standing(reference: Reference, text: str) -> Iterator[Comparison]:
    """A value that was plainly marked, and not taken back. A later "the answer is" may be an aside on it."""
    for answer in marked_answers(text)[:1]:
        if answer.in_sentence or any(cue.search(text, answer.start) for cue in (_RETRACTION, _SECOND_LOOK)):
            return
        reading = _read_marked(reference, answer, text)
        if reading.direct and reading.comparison != "unknown":
            yield reading.comparison


def _agreed(reading: _Reading, *rivals: Comparison) -> _Reading:
    is_disputed = any((reading.comparison == "same") != (rival == "same") for rival in rivals)
    return replace(reading, comparison="unknown", given=True) if is_disputed else reading


def _read_marked(reference: Reference, answer: Answer, text: str) -> _Reading:
    line = answer.line or answer.text
    if not answer.line and (inner := marked_answers(line)):  # a label inside a box
        line = inner[0].line or line
    after = text[answer.end : answer.end + 10 * LONGEST_ANSWER]
    reading = _as_value(reference, line, after, not answer.line) or _as_sentence(reference, line, after)
    if reading.comparison == "unknown" and _DECLINES.match(line):
        return replace(reading, comparison="different")
    is_sum = "=" in reading.value and "=" not in reference.text
    is_working = not reading.direct or is_sum or (answer.below and reading.value != bare(line))
    if is_working and reading.comparison != "unknown" and not reference.competition:
        # A label may open the working, whose first step is no answer. So all that follows it is prose.
        rest = (line.partition(reading.value)[2] + after)[:LONGEST_ANSWER]
        return _agreed(reading, *(reference.compare(bare(value)) for value in reference.mentions(rest)))
    return reading


def _as_value(reference: Reference, line: str, after: str = "", delimited: bool = False) -> _Reading | None:
    """A line that is a value, with a gloss or without."""
    if len(line) > LONGEST_ANSWER:
        return _Reading("same" if line.split() == reference.text.split() else "unknown", line)
    if line.strip() == reference.text.strip():
        return _unless_taken_back(reference, _Reading("same", line), "", after)
    for head, gloss in reference.splits(line):
        # "5!" is a factorial in a box. In a sentence it may be one, or an exclamation.
        factorial = re.search(r"[\d)n]!(?=\W*$)", head)
        value = head if factorial and delimited and factorial[0][0].isdigit() else bare(head)
        if (comparison := reference.compare(value)) == "unknown":
            continue
        if factorial and comparison == "different" and reference.compare(f"{value}!") == "same":
            comparison = "same" if delimited else "unknown"
        return _unless_taken_back(reference, _Reading(comparison, value), gloss, after)
    return None


def _as_sentence(reference: Reference, line: str, after: str = "") -> _Reading:
    for head, gloss in reference.splits(line):
        is_sentence = not gloss or gloss[0] in ".!。"
        if is_sentence and (stated := reference.stated(head)):
            reading = _Reading(reference.compare(bare(stated)), stated, direct=False)
            return _unless_taken_back(reference, reading, gloss, after)
    return _Reading("unknown", bare(line))


def _unless_taken_back(reference: Reference, reading: _Reading, gloss: str, after: str) -> _Reading:
    """An aside such as "(or 43)", or a later "wait, it is 43", leaves open which answer is meant."""
    rest, doubts = f"{gloss}\n{after}", []
    if _ALTERNATIVE.match(gloss):
        doubts.append(gloss)
    elif cue := _RETRACTION.search(rest):
        doubts.append(rest[cue.start() :])
    explains = _EXPLANATION.match(gloss) or (_SEQUEL.match(gloss) and not reference.closed)
    if not reference.competition and gloss and not explains:
        doubts.append(SENTENCE_END.split(gloss, maxsplit=1)[0])
    if not reference.closed and (doubts or _SECOND_LOOK.search(gloss)):
        return replace(reading, comparison="unknown")
    if not reference.competition and (cue := _SECOND_LOOK.search(rest)):
        doubts.append(rest[cue.start() :])
    rivals = [value for doubt in doubts for value in reference.mentions(doubt[-LONGEST_ANSWER:])[-1:]]
    return _agreed(reading, *(reference.compare(bare(value)) for value in rivals))


def _read_unmarked(reference: Reference, text: str) -> _Reading:
    if (closing := closing_sentence(text)) is None:
        return _Reading("unknown", text.strip()[-LONGEST_ANSWER:], given=False)
    if reference.competition:
        reading = _as_value(reference, closing.text) or _as_sentence(reference, closing.text)
        return replace(reading, given=False)
    if alone := _on_its_own_line(reference, [line.strip() for line in text.split("\n") if line.strip()]):
        return alone
    if len(text) <= LONGEST_ANSWER and (stated := reference.stated(text)):
        return _Reading(reference.compare(bare(stated)), stated, direct=False)
    could_answer = (
        not reference.closed or reference.mentions(text[-LONGEST_ANSWER:]) or len(text.split()) <= 5
    )
    return _Reading("unknown", bare(closing.text), given=bool(could_answer and not _DECLINES.match(text)))


def _on_its_own_line(reference: Reference, lines: list[str]) -> _Reading | None:
    """The value that is the last line, or the first for a kind that `leads`, unless it is one of a list."""
    if len(lines) == 1:
        field = _FIELD.match(lines[0])
        value = lines[0][field.end() :] if field and _is_plain(field[0]) else lines[0]
        return _as_value(reference, lines[0]) or _as_value(reference, value)
    reading = None if "=" in lines[-1] else _as_value(reference, lines[-1])  # a calculation may be a check
    others = lines[-2:-1]
    if reference.leads:
        others = lines[1:-1][:_MOST_LINES] + (lines[:1] if reading else [])
        reading = reading or _as_value(reference, lines[0], "\n".join(lines[1:]))
    if not reference.closed:
        return reading if others[0].endswith((".", ":", "!")) and _is_plain(others[0]) else None
    rivals = [rival.comparison for line in others if reading and (rival := _as_value(reference, line))]
    return reading if reading and (not rivals or {reading.comparison, *rivals} == {"same"}) else None
