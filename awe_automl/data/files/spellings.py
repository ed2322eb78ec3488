"""How a file spells its values: typing errors, decimal marks, units, and the target."""

from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from awe_automl.data import AnyArray, show_few
from awe_automl.data.cells import cells_of
from awe_automl.data.columns import ColumnType, Spelling, ambiguous_number, type_column
from awe_automl.data.date_text import date_order_in
from awe_automl.data.errors import CellError
from awe_automl.data.files.grid import Tell, holds
from awe_automl.data.number_text import (
    MULTIPLIERS,
    Marks,
    folded,
    marks_for,
    marks_in,
    read_numeral,
    shared_unit,
)
from awe_automl.data.table import Schema
from awe_automl.data.targets import MAX_CLASSES

# Enough cells to show what a whole column is like.
_CELLS_JUDGED = 50
# Enough to show which marks a column uses.
_CELLS_FOR_MARKS = 200
# Enough to show that a column has too many values to be labels.
_CELLS_COUNTED = 5000
# A spelling this much rarer than its twin is a slip.
_SLIP_RATIO = 10
# So many different numbers are amounts, among which a word is no class.
_MANY_NUMBERS = 20


def mistyped(column: pd.Series[Any]) -> dict[str, str]:
    """Rare texts that are a common one but for case, spacing or a full stop, each with that one."""
    if (
        not pd.api.types.is_string_dtype(column)
        or column.head(_CELLS_COUNTED).nunique() > MAX_CLASSES
    ):
        return {}
    if not column.head(_CELLS_JUDGED).str.contains(r"[^\d.,+-]").any():  # numbers
        return {}
    commonest: dict[str, tuple[str, int]] = {}
    found = {}
    for text, count in column.value_counts().head(MAX_CLASSES).items():
        other, most = commonest.setdefault(folded(str(text)), (str(text), count))
        if count <= most / _SLIP_RATIO:
            found[str(text)] = other
    return found


def _has_comma(column: pd.Series[Any]) -> bool:
    return any(holds(chunk, b",") for chunk in pa.chunked_array(column).chunks)


def _settled_decimal(frame: pd.DataFrame, types: dict[str, ColumnType]) -> str | None:
    """The decimal mark that the file's numbers prove. Raises if the model's reads one otherwise."""
    if not any(known.decimal == "," or _has_comma(frame[name]) for name, known in types.items()):
        return None
    numerals = {
        (name, text): numeral
        for name in types
        for text in frame[name].dropna().unique()
        if (numeral := read_numeral(text)) and numeral.unit in (None, types[name].unit)
    }
    decimal = marks_in(numerals.values()).decimal
    if decimal not in (".", ","):
        return None
    for (name, text), numeral in numerals.items():
        known = Marks(types[name].decimal, types[name].thousands)
        if numeral.resolve(known) not in (None, numeral.resolve(marks_for(decimal))):
            raise ambiguous_number(name, text)
    return decimal


def with_proved_decimal(frame: pd.DataFrame, given: Spelling) -> Spelling:
    """For training: a column of values like 1,968 takes the marks of one like 218,980.5."""
    texts = [column for _, column in frame.items() if column.dtype == "str"]
    if given.decimal or not any(map(_has_comma, texts)):
        return given
    by_column = [
        list(filter(None, map(read_numeral, column.dropna().head(_CELLS_FOR_MARKS).unique())))
        for column in texts
    ]
    is_doubtful = any(
        any(numeral.mark for numeral in numerals) and marks_in(numerals).decimal is None
        for numerals in by_column
    )
    marks = marks_in(chain.from_iterable(by_column))
    return given._replace(decimal=marks.decimal) if is_doubtful and marks.thousands else given


def _settled_date_order(frame: pd.DataFrame, names: list[str]) -> str | None:
    dates = (frame[name].dropna() for name in names)
    year_last = (cells[cells.str.match(r"\d\d?\D")].unique().tolist() for cells in dates)
    return date_order_in(list(chain.from_iterable(year_last)))


class FileSpelling:
    """Reads a file as the user says, else as the model was trained, else as the file proves."""

    def __init__(self, given: Spelling, tell: Tell) -> None:
        self.given, self.tell = given, tell
        # What the rows so far have proved.
        self.decimal: str | None = None
        self.date_order: str | None = None

    def types_for(self, frame: pd.DataFrame, schema: Schema) -> tuple[ColumnType, ...]:
        """The model's types, with what training left open settled for these rows."""
        types = dict(zip(schema.names, schema.types, strict=True))
        texts = [name for name in types if name in frame and frame[name].dtype == "str"]
        numbers = [name for name in texts if types[name].kind == "number"]
        types |= {name: _with_unit_of(frame[name], types[name], self.tell) for name in numbers}
        if self.given.decimal is None:
            proved = _settled_decimal(frame, {name: types[name] for name in numbers})
            self.decimal = proved or self.decimal
            types |= {name: Spelling(self.decimal).apply(types[name]) for name in numbers}
        dates = [name for name in texts if types[name].kind == "date"]
        if undecided := [name for name in dates if types[name].date_order is None]:
            self.date_order = self.date_order or _settled_date_order(frame, undecided)
            types |= {name: types[name]._replace(date_order=self.date_order) for name in undecided}
        return tuple(self.given.apply(types[name]) for name in schema.names)


def _with_unit_of(column: pd.Series[Any], known: ColumnType, tell: Tell) -> ColumnType:
    """A model's number type, with the unit of a file's column if training named none."""
    if known.kind != "number" or known.unit or column.dtype != "str":
        return known
    first = column.first_valid_index()
    if first is None or not any(map(str.isalpha, column[first])):
        return known
    unit = shared_unit(list(filter(None, map(read_numeral, column.dropna().head(_CELLS_JUDGED)))))
    if unit is None or unit in MULTIPLIERS or (known.has_words and len(column.dropna()) < 2):
        return known
    tell(f"Read {column.name!r} as numbers of {unit!r}; the model was trained without a unit.")
    return known._replace(unit=unit)


def read_target(column: pd.Series[Any], spelling: Spelling) -> tuple[AnyArray, AnyArray | None]:
    """A target with no gaps: as labels that keep their spelling, and as numbers if it is that."""
    if pd.api.types.is_numeric_dtype(column):
        values = np.asarray(column)
        return values, None if values.dtype.kind == "b" else values
    labels = column.to_numpy(dtype=object)
    typed = type_column(str(column.name), cells_of(column), spelling)
    if typed.type.kind != "number" or typed.numbers is None:
        for rare, common in mistyped(column).items():
            raise ValueError(
                f"The target {column.name!r} has {common!r} and, rarely, {rare!r}. Spell them "
                "alike or, if they are two classes, more differently."
            )
        return labels, None
    if typed.words and len(pd.unique(typed.numbers)) > _MANY_NUMBERS:
        raise CellError(
            f"The target {column.name!r} holds numbers, but also {show_few(typed.words)}.",
            str(column.name),
            str(typed.words[0]),
        )
    if np.isnan(typed.numbers).any():
        return labels, None
    if column.astype("str").str.fullmatch(r"0|-?[1-9]\d{0,14}").all():
        return typed.numbers.astype(np.int64), typed.numbers
    return labels, typed.numbers
