"""Numbers and missing values, as people spell them."""

import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

# What a file means by "missing" in any column.
MISSING_IN_FILES = (
    *("", "?", "NA", "N/A", "n/a", "N/a", "NaN", "nan", "NAN"),
    *("NULL", "null", "Null", "#N/A", "<NA>", "\\N", "NaT"),
)
# Among numbers or dates, these cannot be categories either.
_MISSING = {text.lower() for text in MISSING_IN_FILES} | {"none", "-", "--", ".", "n.a.", "\u2014"}

_PLAIN = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)", re.ASCII | re.IGNORECASE)
_AMBIGUOUS = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}", re.ASCII)
_DECIMAL_COMMA = re.compile(r"[+-]?\d*,\d+([eE][+-]?\d+)?", re.ASCII)
_GROUPED = re.compile(
    r"[+-]?[1-9]\d{0,2}([., '\u2019\u00a0\u202f])\d{3}(?:\1\d{3})*(?:(?!\1)([.,])\d*)?", re.ASCII
)
_UNITS = re.compile(r"^([+-]?)[$€£¥]\s*|\s*[%$€£¥]$")
# The minus sign, and the full-width digits and marks.
_AS_ASCII = {0x2212: "-"} | {0xFF0B + i: chr(0x2B + i) for i in range(15)}
# Leading zeros, or more digits than a float holds, make a code of what looks like a number.
CODE_PATTERN = r"^(0\d+|\d{17,})$"
_CODE = re.compile(CODE_PATTERN)


class Marks(NamedTuple):
    """The marks that a column is known to use."""

    decimal: str | None = None
    thousands: str | None = None


class Numeral(NamedTuple):
    """A number read from text. If `mark` is set, it reads as 1.234 or as 1234."""

    value: float
    marks: Marks = Marks()
    mark: str | None = None

    def resolve(self, marks: Marks) -> float | None:
        """The value in a column with these marks, or None if they do not settle it."""
        if self.mark is None or self.mark == marks.decimal:
            return self.value
        if self.mark == marks.thousands:
            return float(round(self.value * 1000))
        return self.value if self.mark == "." and marks.decimal is None else None


def folded(text: str) -> str:
    """Text without the differences that typing or another keyboard makes."""
    return unicodedata.normalize("NFKC", text).casefold().strip().removesuffix(".")


def is_missing(text: str) -> bool:
    return text.strip().lower() in _MISSING


def is_code(text: str) -> bool:
    return _CODE.match(text.strip()) is not None


def read_numeral(text: str) -> Numeral | None:
    text = text.strip().translate(_AS_ASCII)
    if text[:1] == "(" and text[-1:] == ")":
        text = "-" + text[1:-1]
    text = _UNITS.sub(r"\1", text)
    if found := _AMBIGUOUS.fullmatch(text):
        return Numeral(float(text.replace(",", ".")), mark=found[1])
    if _PLAIN.fullmatch(text):
        return Numeral(float(text), Marks("." if "." in text else None))
    if _DECIMAL_COMMA.fullmatch(text):
        return Numeral(float(text.replace(",", ".")), Marks(","))
    if found := _GROUPED.fullmatch(text):
        thousands, decimal = found.groups()
        return Numeral(
            float(text.replace(thousands, "").replace(",", ".")), Marks(decimal, thousands)
        )
    return None


def marks_in(numerals: Iterable[Numeral]) -> Marks:
    """What the unambiguous numerals of a column prove about the others."""
    seen = {numeral.marks for numeral in numerals}
    decimals = {marks.decimal for marks in seen} - {None}
    groupers = {marks.thousands for marks in seen} & {".", ","}
    if len(decimals) > 1 or len(groupers) > 1 or decimals & groupers:
        return Marks("mixed")
    thousands = next(iter(groupers), None)
    implied = {".": ",", ",": ".", None: None}[thousands]
    return Marks(next(iter(decimals), implied), thousands)


def marks_for(decimal: str) -> Marks:
    """The marks meant by a user who names the decimal one."""
    return Marks(decimal, "," if decimal == "." else ".")
