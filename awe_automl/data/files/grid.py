"""What the readers of every format share: rows of cells, and what the caller wants of them."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from awe_automl.data import AnyArray
from awe_automl.data.number_text import folded

TEXT = pa.large_string()
# Enough of a wide row to tell what kind of row it is.
COLUMNS_JUDGED = 200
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

    def take(self, rows: AnyArray) -> Grid:
        return Grid(self.names, [column.take(rows) for column in self.columns], self.lines[rows])

    def cells(self, row: int) -> list[str]:
        return [column[int(row)].as_py() or "" for column in self.columns]


def grid_of(names: list[str], records: Sequence[Record]) -> Grid:
    """Each record must have a cell for each name."""
    columns = (
        zip(*(record.cells for record in records), strict=True) if records else [()] * len(names)
    )
    lines = np.array([record.line for record in records], dtype=np.int64)
    return Grid(names, [pa.array(column, TEXT) for column in columns], lines)


def joined(grids: Sequence[Grid]) -> Grid:
    """Consecutive grids as one. Later ones may have more columns."""
    if len(grids) == 1:
        return grids[0]
    names = grids[-1].names
    columns = [
        pa.concat_arrays(
            [
                grid.columns[j] if j < len(grid.names) else pa.nulls(len(grid.lines), TEXT)
                for grid in grids
            ]
        )
        for j in range(len(names))
    ]
    return Grid(names, columns, np.concatenate([grid.lines for grid in grids]))


def bytes_of(column: Any) -> AnyArray:
    """A text column's bytes, as signed numbers."""
    buffer = column.buffers()[2]
    return np.frombuffer(buffer, np.int8) if buffer else np.zeros(0, np.int8)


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

    def knows(self, name: str, cell: str) -> bool:
        return cell in self.known_words.get(name, ())

    def uses(self, name: str) -> bool:
        """Without names, columns go by their order, so all are used."""
        return name not in self.dropped and (self.uses_all or not self.names or name in self.names)

    @property
    def all_names(self) -> list[str]:
        return list(dict.fromkeys([*self.names, *self.dropped, *self.kept]))


def lines_text(lines: Sequence[int] | AnyArray) -> str:
    """Such as "line 5", or "3 lines, from line 5"."""
    return f"line {lines[0]}" if len(lines) == 1 else f"{len(lines):,} lines, from line {lines[0]}"
