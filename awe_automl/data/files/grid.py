"""What the readers of every format share: rows of cells, and what the caller wants of them."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from awe_automl.data import AnyArray
from awe_automl.data.number_text import folded

TEXT = pa.large_string()
# Takes a sentence for standard error.
Tell = Callable[[str], None]


class Record(NamedTuple):
    """One row's cells, and the line of the file on which it starts, from 1."""

    line: int
    cells: list[str]


class Grid(NamedTuple):
    """Rows as Arrow columns. A column that the header does not name has the name ""."""

    names: list[str]
    columns: list[Any]
    lines: AnyArray

    def take(self, rows: AnyArray) -> "Grid":
        return Grid(self.names, [own.take(rows) for own in self.columns], self.lines[rows])

    def cells(self, row: int) -> list[str]:
        return [own[int(row)].as_py() or "" for own in self.columns]


def grid_of(names: list[str], records: Sequence[Record]) -> Grid:
    """Each record must have a cell for each name."""
    columns = zip(*(own.cells for own in records), strict=True) if records else [()] * len(names)
    lines = np.array([own.line for own in records], dtype=np.int64)
    return Grid(names, [pa.array(column, TEXT) for column in columns], lines)


def joined(grids: Sequence[Grid]) -> Grid:
    """Consecutive grids as one. Later ones may have more columns."""
    if len(grids) == 1:
        return grids[0]
    names = grids[-1].names
    columns = [
        pa.concat_arrays(
            [
                own.columns[j] if j < len(own.names) else pa.nulls(len(own.lines), TEXT)
                for own in grids
            ]
        )
        for j in range(len(names))
    ]
    return Grid(names, columns, np.concatenate([own.lines for own in grids]))


def holds(column: Any, part: bytes) -> bool:
    """A quick look at a text column's bytes. False means that no cell has this part."""
    buffer = column.buffers()[2]
    return bool(buffer) and part in buffer.to_pybytes()


def name_key(name: str) -> str:
    """A column's name without its case, padding and line breaks."""
    return " ".join(folded(name.replace("\ufeff", "")).split())


@dataclass
class Wanted:
    """The columns that a command looks for. They also show which line is the header."""

    names: Sequence[str] = ()
    # A model's categories, which are neither missing values nor the label of a totals row.
    known_words: Mapping[str, Collection[Any]] = field(default_factory=dict)
    # In training, every other column is used too, unless it is dropped.
    uses_all: bool = False
    dropped: Collection[str] = ()
    # To be copied as they were typed.
    kept: Sequence[str] = ()

    @property
    def all_names(self) -> list[str]:
        return list(dict.fromkeys([*self.names, *self.dropped, *self.kept]))


def lines_text(lines: Sequence[int] | AnyArray) -> str:
    """Such as "line 5", or "3 lines, from line 5"."""
    return f"line {lines[0]}" if len(lines) == 1 else f"{len(lines):,} lines, from line {lines[0]}"
