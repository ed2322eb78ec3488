"""Numbers and missing values, as people spell them."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import NamedTuple

# What a file means by "missing" in any column.
MISSING_IN_FILES = (
    *("", "?", "NA", "N/A", "n/a", "N/a", "NaN", "nan", "NAN"),
    *("NULL", "null", "Null", "#N/A", "<NA>", "\\N", "NaT"),
)
# Among numbers or dates, these cannot be categories either.
_MISSING = {text.lower() for text in MISSING_IN_FILES} | {"none", "-", "--", ".", "n.a.", "\u2014"}
_MISSING |= {"#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}  # a spreadsheet's errors

_PLAIN = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)", re.ASCII | re.IGNORECASE)
_AMBIGUOUS = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}", re.ASCII)
_DECIMAL_COMMA = re.compile(r"[+-]?\d*,\d+([eE][+-]?\d+)?", re.ASCII)
_GROUPED = re.compile(
    # In threes; in twos before the last three, as in India; or in fours, as in East Asia.
    r"[+-]?[1-9]\d{0,3}(?=([., '_\u2019\u00a0\u2009\u202f]))"
    r"(?:(?<!\d{4})(?:(?:\1\d{3})+|(?<!\d{3})(?:\1\d\d)+\1\d{3})|(?:\1\d{4}){2,3}|\1\d{4}(?=[.,]))"
    r"(?:(?!\1)([.,])\d*)?",
    re.ASCII,
)
_SIGNS = "$€£¥₹₩₽₺₪₫₱₦฿"
_CURRENCY = (
    rf"(?:[A-Z]{{1,2}}(?=\$))?[{_SIGNS}]"
    r"|(?:USD|EUR|GBP|JPY|CNY|CHF|CAD|AUD|NZD|INR|BRL|MXN|ZAR|SEK|NOK|DKK|PLN|CZK|Rs\.?|kr\.?)(?=[\s(-])"
)
_SYMBOLS = re.compile(rf"^([+(-]?)\s*(?:{_CURRENCY})\s*|\s*[%{_SIGNS}](?=\)?$)")
_SIGN = re.compile(f"[{_SIGNS}]")
_UNIT = re.compile(r"(.*[\d)])\s*((?:°|[^\W\d_])(?:[^\W\d_]|[°²³/.]){0,11})")
# A unit that scales the number, and so cannot be taken off without changing it.
MULTIPLIERS = ("k", "m", "mm", "mn", "bn", "b", "thousand", "million", "billion", "lakh", "crore")
# In a unit as short as "ms", a last "s" is no plural.
_LONGEST_SYMBOL = 2
_TO_FULL_WIDTH = 0xFEE0  # from an ASCII character's code to its full-width form's
# The minus sign, and the full-width digits and marks.
_AS_ASCII = {0x2212: "-"} | {ord(char) + _TO_FULL_WIDTH: char for char in "+,-./0123456789"}
# Leading zeros, or more digits than a float holds, make a code of what looks like a number.
FLOAT_DIGITS = 16
CODE_PATTERN = rf"^(0\d+|\d{{{FLOAT_DIGITS + 1},}})$"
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
    unit: str | None = None  # in lower case, and singular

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
    """The number in a text such as "1,234.5", "$(12)", "45%" or "3 kg"."""
    text = text.strip().translate(_AS_ASCII)
    if numeral := _read_digits(text):
        return numeral
    bare = _SYMBOLS.sub(r"\1", text).strip()
    if bare != text and bare.rstrip("?") in ("-", "\u2013", "\u2014"):  # an accountant's zero
        return Numeral(0.0)
    if numeral := _read_signed(bare):
        return numeral
    if (found := _UNIT.fullmatch(bare)) and (numeral := _read_signed(found[1])):
        unit = folded(found[2])
        return numeral._replace(
            unit=unit.removesuffix("s") if len(unit) > _LONGEST_SYMBOL else unit
        )
    return None


def symbols_in(texts: Iterable[str]) -> list[str]:
    """The different currency signs that these texts have, in order."""
    return list(dict.fromkeys(_SIGN.findall("".join(texts))))


def _read_signed(text: str) -> Numeral | None:
    """Ledgers put a negative in brackets, or its sign last."""
    if text[:1] == "(" and text[-1:] == ")":
        return _read_digits("-" + text[1:-1].strip())
    return _read_digits("-" + text[:-1].strip() if text[-1:] == "-" else text)


def shared_unit(numerals: Sequence[Numeral]) -> str | None:
    """The unit of most of these numerals, if none has another."""
    units = [numeral.unit for numeral in numerals if numeral.unit]
    return units[0] if 2 * len(units) > len(numerals) and len(set(units)) == 1 else None


def _read_digits(text: str) -> Numeral | None:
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


def exact_text(number: float) -> str:
    """The shortest text that reads back as exactly this number."""
    return (
        str(int(number))
        if float(number).is_integer() and abs(number) < 1e18
        else repr(float(number))
    )
