"""Grade a response against a reference as somebody typed it.

The kind of answer comes from the references, or from the user. No function here is given the question, so its
wording cannot change a grade.
"""

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

from secondtry.base.errors import unknown
from secondtry.grading.answers import marked_answers
from secondtry.grading.choices import Choice
from secondtry.grading.kinds import Date, Exact, Label, List, Number, Text, YesNo, plain
from secondtry.grading.maths.grading import Maths
from secondtry.grading.reading import LONGEST_ANSWER, Reference, grade
from secondtry.grading.verdict import Verdict

# Each kind, and what it accepts, as the user is told.
KINDS = {
    "choice": "the option's letter or its text",
    "yes_no": "yes or true, no or false",
    "number": 'the same value ("3 minutes" for 3 is unsure, unless kind=maths)',
    "date": "the same date or time, in any usual spelling",
    "list": "the same items (another order is unsure, unless kind=set)",
    "set": "the same items in any order",
    "label": "the same one of the file's few answers",
    "text": "the same words but for case and typography, or an equal formula",
    "exact": "the same characters",
    "maths": "what GSM8K and MATH accept, whatever unit is added",
    "mixed": "what the kind of each row's own reference accepts",
}
_BY_FORM = ("choice", "yes_no", "date", "number", "list")  # a reference is the first of these that it fits
_MOST_LABELS = 20
_DECIMAL_COMMA = re.compile(r"[^\d(\[{]*(?:\d[\d.]*,\d\d?|0,\d+)(?!\d)\D*")  # in brackets it is a pair
_GROUPED = re.compile(r"\D*[1-9]\d{0,2}(?:[.,]\d{3})+(?:,\d\d?)?\D*")
_INVISIBLE = re.compile("[\u00ad\u200b\u200e\u200f\u2060\ufeff]")


@dataclass(frozen=True)
class Grader:
    """Grades the answers of one column of references.

    Args:
        kind: One of `KINDS`.
        labels: For the kind "label", every answer that there is.
        rounded: Numbers are measurements, so that either may be the other to three digits.
        commas: Some reference may have a decimal comma, so that 1,250 and 2.500 may each be two numbers.
        forms: How many references are of each kind by themselves, where the kind was not given.
    """

    kind: str = "mixed"
    labels: Collection[str] = ()
    rounded: bool = False
    commas: bool = False
    forms: Counter[str] = field(default_factory=Counter, compare=False)

    def __post_init__(self) -> None:
        if self.kind not in KINDS:
            raise unknown("kind of answer", str(self.kind), KINDS)

    @classmethod
    def of(cls, column: Sequence[tuple[str, Sequence[str]]], kind: str | None = None) -> "Grader":
        """The grader for a column of references, each with its options. `kind` overrides what they show."""
        labels = tuple(dict.fromkeys(reference for reference, _ in column))
        mixed = cls(commas=any(map(_DECIMAL_COMMA.fullmatch, labels)))
        references = Counter((text, tuple(options)) for text, options in column if not kind)
        forms = Counter[str]()
        for reference, rows in references.items():
            forms[mixed._form_of(*reference)] += rows
        kind = kind or cls._kind_of(set(forms), labels, len(column))
        return cls(kind, labels if kind == "label" else (), commas=mixed.commas, forms=forms)

    @staticmethod
    def _kind_of(forms: set[str], labels: Collection[str], rows: int) -> str:
        if len(labels) <= _MOST_LABELS and rows >= 3 * len(labels):  # a few answers, each of them often
            if "choice" not in forms and set(map(plain, labels)) in ({"0", "1"}, {"y", "n"}):
                return "yes_no"
            if "text" in forms:
                return "label"
        return forms.pop() if len(forms) == 1 else "mixed"

    def fits(self, reference: str, options: Sequence[str] = ()) -> bool:
        """Whether the reference is of this kind."""
        return self.kind == "mixed" or self._as(self.kind, _visible(reference), options).fits()

    def grade(
        self, references: Sequence[str], response: str, options: Sequence[str] = (), *, judge: bool = False
    ) -> Verdict:
        """Grade against any of the references. Only with `judge` can the verdict be "undecided"."""
        texts = list(map(_visible, references))
        # A reference may be written as a response would be: "The answer is 9".
        texts += [
            rest
            for text in texts
            for answer in marked_answers(text)[:1]
            if (rest := text[answer.start :] if answer.line else answer.text)
        ]
        response = re.sub(r"(?i)(</?)ans>", r"\1answer>", _visible(response))
        return grade([self._read(text, options) for text in texts], response, judge=judge)

    def _read(self, text: str, options: Sequence[str]) -> Reference:
        """A further accepted answer may be of another kind than its column, as "a dozen" is beside 12."""
        is_of_kind = self.kind != "mixed" and len(text) <= LONGEST_ANSWER and self.fits(text, options)
        return self._as(self.kind if is_of_kind else self._form_of(text, options), text, options)

    def _form_of(self, text: str, options: Sequence[str]) -> str:
        """The kind of one reference by itself. A number that can be read in two ways is only text."""
        if len(text) > LONGEST_ANSWER or (self.commas and _GROUPED.fullmatch(text) and not options):
            return "text"
        # By itself, 1 is a number and N is a letter.
        forms = (form for form in _BY_FORM if form != "yes_no" or len(plain(text)) > 1)
        return next((form for form in forms if self._as(form, _visible(text), options).fits()), "text")

    def _as(self, kind: str, text: str, options: Sequence[str]) -> Reference:
        match kind:
            case "choice":
                return Choice(text, options)
            case "number":
                return Number(text, self.rounded)
            case "list" | "set":
                return List(text, self.rounded, any_order=kind == "set")
            case "label":
                return Label(text, self.labels)
        simple: dict[str, Callable[[str], Reference]]
        simple = {"yes_no": YesNo, "date": Date, "text": Text, "exact": Exact, "maths": Maths}
        return simple[kind](text)


def _visible(text: str) -> str:
    return _INVISIBLE.sub("", text)
