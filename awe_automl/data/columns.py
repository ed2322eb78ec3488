"""Typed columns: decides what a column's cells are, and reads cells as a known type."""

import datetime as dt
import numbers
import re
import warnings
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from awe_automl.data import Floats, Ids, Word, date_text, number_text, show_few
from awe_automl.data.cells import Cells
from awe_automl.data.errors import CellError
from awe_automl.data.number_text import Marks, Numeral, is_missing, read_numeral

BOOLEANS = {"false": False, "true": True}
# So few different values work well as categories, whatever they are.
_FEW_VALUES = 20
_KIND_OF_DECLARED = {"utc": "date", "date": "date", "duration": "duration"}
_SERIAL_DATE = re.compile(r"\d{5}([.,]\d+)?")


class ColumnType(NamedTuple):
    """How to read a column. It is fixed in training, so a row never depends on its batch."""

    kind: str  # "number", "date", "duration", "category" or "ignored"
    has_words: bool = False  # beside its numbers or dates
    ordered: bool = False  # of categories
    decimal: str | None = None
    thousands: str | None = None
    date_order: str | None = None
    utc: bool = False
    unit: str | None = None  # that follows each number, such as "kg"

    @property
    def whole_step(self) -> float:
        """What a whole value is a multiple of: 1, or a day."""
        return 1 if self.kind == "number" else date_text.DAY


NUMBER, CATEGORY, IGNORED = ColumnType("number"), ColumnType("category"), ColumnType("ignored")
MIXED = ColumnType("number", has_words=True)


class Spelling(NamedTuple):
    """What the user says about a file, where its text alone is ambiguous."""

    decimal: str | None = None
    date_order: str | None = None

    def apply(self, column_type: ColumnType) -> ColumnType:
        if self.decimal and column_type.kind == "number":
            decimal, thousands = number_text.marks_for(self.decimal)
            return column_type._replace(decimal=decimal, thousands=thousands)
        if self.date_order and column_type.kind == "date":
            return column_type._replace(date_order=self.date_order)
        return column_type


@dataclass(slots=True)
class Column:
    """A cell is `words[id]` if its id is not negative, else its number, else (NaN) missing."""

    name: str
    type: ColumnType
    numbers: Floats | None
    ids: Ids | None
    words: list[Word]
    is_declared_feature: bool = False  # the user named it as categorical, so it is no identifier

    def take(self, rows: Any) -> Column:
        numbers = None if self.numbers is None else self.numbers[rows]
        return replace(self, numbers=numbers, ids=None if self.ids is None else self.ids[rows])

    def as_categories(self) -> Column:
        """The same column, with each number as a word."""
        if self.numbers is None:
            return self
        ids, distinct = pd.factorize(self.numbers)
        words = [*(as_word(number) for number in distinct.tolist()), *self.words]
        if self.ids is not None:
            ids = np.where(self.ids >= 0, self.ids + len(distinct), ids)
        return replace(self, numbers=None, ids=ids.astype(np.int32), words=words)


def as_word(level: Any) -> Any:
    """A plain Python value for a category, with 1.0 as 1; None if it is missing."""
    if type(level) is str or type(level) is bool:
        return level
    if isinstance(level, np.generic) and level.dtype.kind in "biufU":
        return as_word(level.item())
    if isinstance(level, int):
        return int(level)
    if isinstance(level, (float, Decimal, numbers.Real)):
        number = float(level)
        return None if number != number else int(number) if number.is_integer() else number
    if isinstance(level, numbers.Complex):
        raise ValueError(
            "Complex data not supported. Pass the real and imaginary parts as columns."
        )
    return None if pd.isna(level) is True else str(level)


def _is_date(level: Any) -> bool:
    return isinstance(level, (dt.date, np.datetime64))


def _is_duration(level: Any) -> bool:
    return isinstance(level, (dt.timedelta, dt.time, np.timedelta64))


def _plain_numbers(text: Any) -> Floats | None:
    """A fast way through the commonest text, which needs no look at each value."""
    try:
        text.slice(0, 32).cast(pa.float64())
        numbers: Floats = text.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None
    return numbers


def type_column(name: str, cells: Cells, spelling: Spelling, categorical: bool = False) -> Column:
    """Decide a training column's type, and read it."""
    if categorical and cells.declared != "ordered":
        return read_column(name, cells, CATEGORY)
    if cells.declared:
        kind = {"utc": "date", "ordered": "category"}.get(cells.declared, cells.declared)
        declared = ColumnType(
            kind, ordered=cells.declared == "ordered", utc=cells.declared == "utc"
        )
        return read_column(name, cells, declared)
    if cells.text is None and cells.ids is None:
        return Column(name, NUMBER, cells.numbers, None, [])
    if cells.text is not None and spelling.decimal != ",":
        first = cells.text[0].as_py()
        numbers = _plain_numbers(cells.text) if first is None or read_numeral(first) else None
        if (
            numbers is not None
            and not pc.match_substring_regex(cells.text, number_text.CODE_PATTERN).true_count
        ):
            return Column(name, spelling.apply(NUMBER), numbers, None, [])
    cells = cells.factorized()
    return read_column(name, cells, spelling.apply(_infer_type(name, cells)))


def _are_codes(numerals: list[str]) -> bool:
    """Whether leading zeros or length make these digits labels. One stray "007" does not."""
    n_codes = sum(map(number_text.is_code, numerals))
    if not n_codes:
        return False
    digits = [text.strip() for text in numerals if text.strip().isdigit()]
    alike = len(set(map(len, digits))) == 1 or max(map(len, digits)) > number_text.FLOAT_DIGITS
    return 10 * n_codes >= len(numerals) or (alike and 2 * len(digits) > len(numerals))


def _warn_of_lost_numbers(name: str, odd: list[Any]) -> None:
    warnings.warn(
        f"Column {name!r} is mostly numbers, but is read as categories because it also has "
        f"{show_few(odd, 3)}. If it holds amounts, correct those cells and use one unit.",
        stacklevel=2,
    )


def _infer_type(name: str, cells: Cells) -> ColumnType:
    levels = [
        level
        for level in cells.levels
        if not (is_missing(level) if isinstance(level, str) else as_word(level) is None)
    ]
    texts = [level for level in levels if isinstance(level, str)]
    n_numbers = 0 if cells.numbers is None else len(pd.unique(cells.numbers)) - 1
    if cells.numbers is None and all(
        isinstance(level, (bool, np.bool_)) or str(level).strip().lower() in BOOLEANS
        for level in levels
    ):
        return ColumnType("category", ordered=bool(levels))

    numerals: dict[str, Numeral] = {}
    words, n_dates, n_durations = [], 0, 0
    # Past this many words, the numbers or dates cannot be most of the column.
    most_words = max(_FEW_VALUES, (n_numbers + len(levels)) // 2)
    for level in levels:
        is_text = isinstance(level, str)
        if (
            is_text
            and (not level.lstrip()[:4].isalpha() or "inf" in level.lower())
            and (numeral := read_numeral(level))
        ):
            numerals[level] = numeral
        elif date_text.looks_like_date(level) if is_text else _is_date(level):
            n_dates += 1
        elif date_text.looks_like_duration(level) if is_text else _is_duration(level):
            n_durations += 1
        elif isinstance(as_word(level), str):
            words.append(level)
            if len(words) > most_words:
                return CATEGORY
        else:
            n_numbers += 1
    if _are_codes(list(numerals)):
        return CATEGORY
    # A few values such as "3G" and "4G" are names. Many are amounts, if they share their unit.
    n_like_numbers = n_numbers + len(numerals)
    unit = number_text.shared_unit(list(numerals.values())) if len(numerals) > 2 else None
    if unit is None:
        words += [text for text, numeral in numerals.items() if numeral.unit]
        numerals = {text: numeral for text, numeral in numerals.items() if not numeral.unit}
    counts = {"number": n_numbers + len(numerals), "date": n_dates, "duration": n_durations}
    kind = max(counts, key=counts.__getitem__)
    n_words = len(words) + sum(counts.values()) - counts[kind]
    # Text such as "2", "4" and "more" is a set of categories; real numbers need less proof.
    if n_words and counts[kind] < (n_words if n_numbers else max(5, 2 * n_words)):
        if n_like_numbers > max(_FEW_VALUES, len(levels) / 2):
            _warn_of_lost_numbers(name, words)
        return CATEGORY
    if kind == "number":
        marks = number_text.marks_in(numerals.values())
        return ColumnType(kind, n_words > 0, False, *marks, unit=unit)
    utc = any(getattr(level, "tzinfo", None) for level in levels)
    return ColumnType(kind, n_words > 0, date_order=date_text.date_order_in(texts), utc=utc)


def read_column(name: str, cells: Cells, column_type: ColumnType) -> Column:
    """Read cells as a known type."""
    kind = column_type.kind
    if kind == "ignored":
        return Column(name, column_type, None, None, [])
    if kind == "category":
        return _read_categories(name, cells.factorized(), column_type)
    given = _KIND_OF_DECLARED.get(cells.declared or "", "number")
    if cells.numbers is not None and given != kind and not np.isnan(cells.numbers).all():
        raise ValueError(
            f"Column {name!r} held {kind}s in training, but now holds {given}s. "
            f"Pass {kind}s" + (", or text such as '2024-12-31'." if kind == "date" else ".")
        )
    if cells.text is not None and kind == "number" and column_type.decimal in (None, "."):
        plain = _plain_numbers(cells.text)
        if plain is not None:
            return Column(name, column_type, plain, None, [])
    cells = cells.factorized()
    if cells.ids is None:
        return Column(name, column_type, cells.numbers, None, [])

    if kind == "number":
        marks = Marks(column_type.decimal, column_type.thousands)
        values = np.array(
            [_read_number(name, level, marks, column_type.unit) for level in cells.levels],
            dtype=float,
        )
        _refuse_mixed_signs(name, cells.levels, values)
    elif kind == "date":
        values = date_text.read_dates(cells.levels, column_type.date_order, name)
    else:
        values = date_text.read_durations(cells.levels)
    words: list[Word] = []
    word_ids = np.full(len(values) + 1, -1, dtype=np.int32)
    for index in np.flatnonzero(np.isnan(values)).tolist():
        word = as_word(cells.levels[index])
        if word is not None and not is_missing(str(word)):
            word_ids[index] = len(words)
            words.append(word)
    ids = word_ids[cells.ids] if words else None
    if ids is not None and not column_type.has_words and ids.max() >= 0:
        strays = [words[index] for index in np.unique(ids[ids >= 0])]
        unit = f" of {column_type.unit!r}" if column_type.unit else ""
        cause = f"Column {name!r} should hold {kind}s{unit}, but has {show_few(strays)}."
        if kind == "date" and _SERIAL_DATE.fullmatch(str(strays[0])):
            remedy = "If these are a spreadsheet's day numbers, format the column as dates."
            raise CellError(cause, name, str(strays[0]), remedy)
        raise CellError(cause, name, str(strays[0]))
    numbers = np.append(values, np.nan)[cells.ids]
    if cells.numbers is not None:
        numbers = np.where(cells.ids >= 0, numbers, cells.numbers)
    return Column(name, column_type, numbers, ids, words)


def _refuse_mixed_signs(name: str, levels: list[Any], values: Floats) -> None:
    """Dollars and yen cannot be compared, and a sign is dropped when it is read."""
    texts = [level for level in compress(levels, ~np.isnan(values)) if isinstance(level, str)]
    if len(signs := number_text.symbols_in(texts)) > 1:
        first, odd = (next(text for text in texts if sign in text) for sign in signs[:2])
        raise CellError(
            f"Column {name!r} has both {first!r} and {odd!r}.",
            name,
            odd,
            "Convert them to one currency.",
        )


def _read_number(name: str, level: Any, marks: Marks, unit: str | None) -> float:
    word = as_word(level)
    if not isinstance(word, str):
        return np.nan if word is None else float(word)
    numeral = read_numeral(word)
    if numeral is None or (numeral.unit and not unit):
        return np.nan
    if numeral.unit not in (None, unit):
        raise CellError(
            f"Column {name!r} holds numbers of {unit!r}, but has {word!r}.",
            name,
            word,
            "Convert it.",
        )
    value = numeral.resolve(marks)
    if value is None:
        raise ambiguous_number(name, word)
    return value


def ambiguous_number(name: str, text: str) -> ValueError:
    return CellError(
        f"Column {name!r} has values such as {text!r}, whose mark may be a decimal or a thousands "
        "separator.",
        name,
        text,
        in_python="Convert the column to numbers, as pandas.read_csv does with decimal= and "
        "thousands=.",
        on_command_line="Pass --decimal ',' or --decimal '.'.",
    )


def _read_categories(name: str, cells: Cells, column_type: ColumnType) -> Column:
    words = [as_word(level) for level in cells.levels]
    ids = cells.ids
    if column_type.ordered and cells.declared is None:
        # Booleans that came as text; the missing spellings cannot be categories beside them.
        spelled = [BOOLEANS.get(str(word).strip().lower(), word) for word in words]
        if any(isinstance(word, bool) for word in spelled):
            words = [None if is_missing(str(word)) else word for word in spelled]
    if ids is not None and None in words:
        present = np.array([word is not None for word in words])
        ids = np.append(np.where(present, np.cumsum(present) - 1, -1), -1).astype(np.int32)[ids]
        words = [word for word in words if word is not None]
    return Column(name, column_type, cells.numbers, ids, words).as_categories()
