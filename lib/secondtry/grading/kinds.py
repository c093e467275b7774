"""The kinds of reference: yes or no, a number, a date, a list, a label, text."""

import math
import re
import unicodedata
import warnings
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime
from fractions import Fraction
from functools import lru_cache
from typing import ClassVar

from secondtry.grading.maths import notation
from secondtry.grading.maths.grading import compare, result_of, stated_value, values_in
from secondtry.grading.maths.notation import clean, has_words, is_close, read_number, rounds_to, unit_name
from secondtry.grading.maths.worker import Comparison
from secondtry.grading.reading import LONGEST_ANSWER, Reference, bare

_NEAR = Fraction(5, 100)  # a measurement further than this from the reference is wrong without a judge
_TRUTH = {
    "yes": True,
    "true": True,
    "y": True,
    "1": True,
    "no": False,
    "false": False,
    "n": False,
    "0": False,
}
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_DATE = re.compile(
    rf"(?<!\w)(?:(?:{_DAY}[ -](?:of )?{_MONTH}|{_MONTH} {_DAY})(?:,?[ -]\d{{4}})?|{_MONTH},? \d{{4}}"
    r"|\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}"
    r"|\d\d?(?::\d\d){0,2} ?[ap]\.?m|\d\d?:\d\d(?::\d\d)?)(?!\w)",
    re.I,
)
_CODE = re.compile(r"0\d+|\d+(?:[-:]\d+)+|\d+(?:[./]\d+){2,}")  # 007, a score, a range, 1.2.3
_WORDS = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen"
_NUMERALS = {
    word: str(value)
    for value, word in enumerate(f"{_WORDS} sixteen seventeen eighteen nineteen twenty".split())
}
# A reference with no unit may be in any of these, so that "3 minutes" may or may not be its 3.
_CONVERTIBLE = notation.MEASURES - {"dollar", "euro", "°"} | {"tonne"}
_OPERATOR = re.compile(r"[\\^+*/=<>()\[]")
_ARTICLE = re.compile(r"^(?:the|an?) (?=\w\w)(?!major|minor|flat|sharp|positive|negative)")
_BETWEEN_ITEMS = re.compile(r" ?[,;、] ?(?:and |or )?| (?:and|or|&) ")


@lru_cache(maxsize=4096)
def plain(text: str) -> str:
    """Text without its typography, case, article and spacing."""
    text = _ARTICLE.sub("", unicodedata.normalize("NFKC", notation.unwrapped(clean(bare(text)))).casefold())
    if not re.search(r"[^\W\d_]", text):
        return re.sub(r"(?<!\d) | (?!\d)", "", text)
    text = re.sub(r"_\{(\d+)\}|_(\d)", r"\1\2", text)
    return re.sub(r"[\"“”]|[.,](?!\d)|(?<=[^\W\d]{2})-(?=[^\W\d]{2})|(?<!\d) | (?!\d)", "", text)


def any_of(names: Collection[str]) -> str:
    """A pattern for any of these names as whole words, in any case."""
    patterns = sorted((re.escape(bare(name)) for name in names if name.strip()), key=len, reverse=True)
    return rf"(?<![\w.-])(?i:{'|'.join(patterns)})(?![\w#+]|\.\d)" if patterns else "(?!)"


@dataclass(frozen=True)
class Text(Reference):
    """Words, a code or a formula. Other words may mean the same, so they are never surely wrong."""

    closed: ClassVar[bool] = False

    def compare(self, answer: str) -> Comparison:
        if len(self.text) > LONGEST_ANSWER:
            return "unknown"
        expected, given = clean(bare(self.text)), clean(answer)
        is_formula = re.search(r"[\d\\+=]", expected) and not (
            has_words(expected) or _CODE.fullmatch(expected)
        )
        if is_formula and _OPERATOR.search(expected + given) and "_" not in expected + given[-2:]:
            comparison = compare(bare(self.text), answer)
            return "unknown" if comparison == "different" else comparison  # it may name its symbols otherwise
        initials = "".join(word[0] for word in expected.upper().split())
        given = given.removesuffix(f" ({initials})") if len(initials) > 1 else given
        # Case tells short symbols apart: MB and Mb, CO and Co.
        symbols = [
            re.findall(r"(?<![a-z])[a-zA-Z][A-Z]\b", side.replace(".", "")) for side in (expected, given)
        ]
        is_other_symbol = symbols[0] != symbols[1] and re.search(r"(?<![A-Za-z])[A-Za-z]{2}\b", expected)
        return "same" if plain(self.text) == plain(given) and not is_other_symbol else "unknown"


@dataclass(frozen=True)
class Exact(Reference):
    """Text whose every character counts."""

    closed: ClassVar[bool] = False

    def compare(self, answer: str) -> Comparison:
        return "same" if answer.strip() == self.text.strip() else "different"

    def splits(self, line: str) -> Iterator[tuple[str, str]]:
        yield line, ""


@dataclass(frozen=True)
class Label(Reference):
    """One of a few classes. Another of them is surely wrong."""

    labels: Collection[str] = ()

    leads: ClassVar[bool] = True

    def compare(self, answer: str) -> Comparison:
        if plain(answer) == plain(self.text):
            return "same"
        return "different" if plain(answer) in map(plain, self.labels) else "unknown"

    def mentions(self, text: str) -> list[str]:
        return re.findall(any_of({self.text, *self.labels}), text)


@dataclass(frozen=True)
class YesNo(Reference):
    leads: ClassVar[bool] = True

    def fits(self) -> bool:
        return plain(self.text) in _TRUTH

    def compare(self, answer: str) -> Comparison:
        said = _TRUTH.get(plain(answer))
        if said is None or (plain(answer).isdigit() and not plain(self.text).isdigit()):
            return "unknown"
        return "same" if said == _TRUTH[plain(self.text)] else "different"

    def mentions(self, text: str) -> list[str]:
        return re.findall(r"\b(?:yes|true|false|no(?! *[\w-]))\b", text, re.I)


@dataclass(frozen=True)
class Date(Reference):
    """A date or a time of day. 01/02/2024 is either of two days, and 4:30 either of two hours."""

    def fits(self) -> bool:
        return bool(_moments(clean(bare(self.text))))

    def compare(self, answer: str) -> Comparison:
        if plain(answer) == plain(self.text):
            return "same"
        expected, given = _moments(clean(bare(self.text))), _moments(clean(answer))
        pairs = [(one, other) for one in expected for other in given]
        if pairs and all(one <= other for one, other in pairs):
            return "same"
        # Two conflict if they give some field two values.
        conflict = [len(dict(one | other)) < len(one | other) for one, other in pairs]
        return "different" if pairs and all(conflict) else "unknown"

    def mentions(self, text: str) -> list[str]:
        return _DATE.findall(text)


@lru_cache(maxsize=4096)
def _moments(text: str) -> tuple[frozenset[tuple[str, int]], ...]:
    """The fields that a date or a time states, in each way of reading it."""
    if len(text) > 60 or not _DATE.search(text):
        return ()
    from dateutil import parser

    text = re.sub(r"\bthe ", "", text, flags=re.I)
    is_twelve_hour = re.fullmatch(r"(?:[1-9]|1[0-2])(?::\d\d){1,2}", text)
    spellings = [f"{text} am", f"{text} pm"] if is_twelve_hour else [text]
    orders = (False, True) if re.match(r"\d\d?[-/.]\d", text) else (False,)
    fields = ("year", "month", "day", "hour", "minute", "second")
    moments = []
    for spelling, dayfirst in ((spelling, order) for spelling in spellings for order in orders):
        try:
            with warnings.catch_warnings(action="error"):  # of a time zone that it would ignore
                # What two different defaults leave alike was stated.
                one, other = (
                    parser.parse(spelling, dayfirst=dayfirst, default=default)
                    for default in (datetime(2000, 1, 1), datetime(2004, 3, 3, 1))
                )
        except (ValueError, ArithmeticError, Warning):
            return ()
        stated = {name: getattr(one, name) for name in fields if getattr(one, name) == getattr(other, name)}
        names = fields if "hour" in stated else fields[:3]
        moments.append(frozenset((name, value) for name, value in stated.items() if name in names))
    return tuple(moments) if not one.tzinfo else ()


@dataclass(frozen=True)
class Number(Reference):
    """A number, with or without a unit. Units may be left off, and are never converted."""

    rounded: bool = False  # it is a measurement: either number may be the other to three digits

    def fits(self) -> bool:
        return bool(_quantity(self.text)) and not _CODE.fullmatch(bare(self.text))

    def compare(self, answer: str) -> Comparison:
        reference, answer = clean(bare(self.text)), result_of(clean(answer))
        expected, given = _quantity(reference), _quantity(answer)
        assert expected
        if not given:
            is_formula = _OPERATOR.search(answer) and not has_words(answer) and "%" not in answer
            comparison = compare(reference, answer) if is_formula else "unknown"
            return "unknown" if comparison == "different" else comparison  # it may be rounded
        (first, unit), (second, other_unit) = expected, given
        if {unit, other_unit} == {"%", ""}:
            return self._compare_share(first, second, is_given_in_percent=bool(other_unit))
        if other_unit and other_unit != unit and (unit or _has_measure(answer)):
            return "unknown"
        # A sign may be a word such as "loss", or an accountant's brackets.
        may_hide_sign = has_words(answer) if first.value < 0 else re.fullmatch(r"\([$€£].*\)", self.text)
        if may_hide_sign and abs(first.value) == abs(second.value) and max(first.value, second.value) > 0:
            return "unknown"
        comparison = self._compare_values(first, second)
        if comparison == "same" and _may_be_a_name(reference) and plain(reference) != plain(answer):
            return "unknown"
        may_be_converted = not other_unit and _has_measure(reference)
        return "unknown" if comparison == "different" and may_be_converted else comparison

    def _compare_values(self, first: notation.Number, second: notation.Number) -> Comparison:
        rounds = rounds_to(first.value, second, digits=3) or rounds_to(second.value, first, digits=3)
        if is_close(first, second) or (self.rounded and rounds):
            return "same"
        is_near = abs(first.value - second.value) <= abs(first.value) * _NEAR
        return "unknown" if is_near and (self.rounded or first.step or second.step) else "different"

    def _compare_share(
        self, first: notation.Number, second: notation.Number, *, is_given_in_percent: bool
    ) -> Comparison:
        """One side is a percentage. 20% is 0.2, and only the question could tell whether it is 20."""
        as_digits = self._compare_values(first, second)
        if not is_given_in_percent:
            as_share = self._compare_values(first.as_share(), second)
            return as_share if as_digits == "different" else as_digits
        as_share = self._compare_values(first, second.as_share())
        if abs(first.value) < 1 or (first.value == 1 and as_share == "same"):
            return as_share
        return "different" if as_digits == "different" else "unknown"

    def mentions(self, text: str) -> list[str]:
        return values_in(text) or re.findall(any_of(_NUMERALS.keys() - {"one"}), text)  # "a hard one"

    def stated(self, prose: str) -> str | None:
        value = super().stated(prose)
        if not value or value.casefold() in _NUMERALS:
            return None if re.search(r"\b(?:hundred|thousand|dozen|half)|illion|ty\b", prose) else value
        if self.compare(f"-{value}") == "same" != self.compare(value):  # the words may hold its sign
            return None
        before, _, after = prose.replace("**", "").partition(value)
        if not re.search(r"[^\W\d]{2}", before) or not stated_value(prose):  # else it was tried as a value
            return None
        # A word that may make it another number comes along, and so does a unit if the reference has one.
        words = re.findall(r"^(?: [^\W\d_]+){0,2}", after)[0].split()
        word = next(iter(words), "")
        is_scale = re.fullmatch(r"[A-Z]+|k|[mbt]n|mil", word) or (
            len(word) > 3 and not _quantity(f"1 {word}")
        )
        if is_scale:
            return f"{value} {word}"
        units = [word for word in words if unit_name(word) in notation.MEASURES | _CONVERTIBLE]
        return f"{value} {units[0]}" if units and _has_unit(self.text) and not _has_unit(value) else value


def _has_unit(text: str) -> bool:
    quantity = _quantity(text)
    return bool(quantity and quantity[1])


def _has_measure(text: str) -> bool:
    return not _CONVERTIBLE.isdisjoint(map(unit_name, re.findall(r"(?<![\\a-z])[A-Za-z]+", text)))


def _quantity(text: str) -> tuple[notation.Number, str] | None:
    """A number and its unit."""
    text = clean(bare(text))
    value, unit = notation.split_unit(_NUMERALS.get(text.casefold(), text), letters_are_units=True)
    return (number, unit) if (number := read_number(value)) else None


def _may_be_a_name(number: str) -> bool:
    """Whether its spelling may count for more than its value, as in 120/80 and release 3.10."""
    if fraction := re.fullmatch(r"(\d+)/(\d+)", number):
        return math.gcd(int(fraction[1]), int(fraction[2])) > 1
    return bool(re.fullmatch(r"[1-9]\d*\.10", number))


@dataclass(frozen=True)
class List(Text):
    """Several values. In another order they are unsure, unless the list is known to have none."""

    rounded: bool = False
    any_order: bool = False

    def fits(self) -> bool:
        return self.any_order or len(_items(self.text)) > 1

    def compare(self, answer: str) -> Comparison:
        if plain(self.text) == plain(answer):
            return super().compare(answer) if has_words(clean(self.text)) else "same"
        expected = [
            one if (one := Number(item, self.rounded)).fits() else Text(item) for item in _items(self.text)
        ]
        given = [bare(item) for item in _items(answer)]
        is_hedge = " or " in answer and " or " not in self.text and "=" not in answer
        names = [re.findall(r"(\w+) ?=", side) for side in (self.text, answer)]
        if len(given) != len(expected) or is_hedge or (len(set(names[1])) > 1 and names[0] != names[1]):
            return "unknown"
        if all(one.compare(other) == "same" for one, other in zip(expected, given, strict=True)):
            return "same"
        if self.any_order and self._has_all(expected, given):
            return "same"
        is_missing = (all(one.compare(other) == "different" for other in given) for one in expected[:20])
        return "different" if any(is_missing) else "unknown"

    @staticmethod
    def _has_all(expected: list[Number | Text], given: list[str]) -> bool:
        unmatched = list(given)
        for one in expected:
            if match := next((other for other in unmatched if one.compare(other) == "same"), None):
                unmatched.remove(match)
        return not unmatched


def _items(text: str) -> list[str]:
    """The members of a list; a bracket that holds a comma makes it a formula."""
    text = clean(text)
    inside = text[1:-1] if re.fullmatch(r"\[[^\[\]]*\]", text) and text.count(",") > 1 else text
    if re.search(r"[(\[{][^)\]}]*,", inside):
        return [text]
    return [item for item in _BETWEEN_ITEMS.split(inside) if item]
