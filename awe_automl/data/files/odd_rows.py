"""Finds the rows that are not data: a repeated header, units, rules and totals."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from awe_automl.data import AnyArray, show_few
from awe_automl.data.files.grid import (
    COLUMNS_JUDGED,
    TEXT,
    Grid,
    Tell,
    Wanted,
    lines_text,
    name_key,
)
from awe_automl.data.files.header import HEAD_ROWS, is_value
from awe_automl.data.files.totals import Totals
from awe_automl.data.number_text import is_missing

_RULE = re.compile(r"[-=_+:| ]*[-=_]{3}[-=_+:| ]*")
_BRACKETED = re.compile(r"[(\[].*[)\]]")
_DASHES = {"-", "\u2013", "\u2014"}
_LONGEST_UNIT = 20
# What people type in place of a number: a bound or a band, or a word for a gap.
_STAND_IN = re.compile(
    r"[<>~\u2264\u2265].*|\d+ ?(\+|- ?\d+)|unknown|missing|refused|tb[cd]|(no|not|none) .*",
    re.IGNORECASE,
)


class OddRows:
    """Takes the odd rows out of a file's grids, whose cells are trimmed, and tells of each."""

    def __init__(self, header: list[str] | None, wanted: Wanted, tell: Tell) -> None:
        self.header, self.wanted, self.tell = header, wanted, tell

    def repeated_headers(self, grid: Grid) -> AnyArray:
        if not self.header or not (keys := [name_key(name) for name in self.header]):
            return np.arange(0)
        first = next((position for position, key in enumerate(keys) if key), 0)
        spellings = {
            spell(name)
            for name in self.header
            if name
            for spell in (str, str.upper, str.lower, str.title)
        }
        found = []
        for row in pc.indices_nonzero(
            pc.is_in(grid.columns[first], pa.array(spellings, TEXT))
        ).to_pylist():
            row_keys = [name_key(cell) for cell in grid.cells(row)]
            if row_keys == keys and not (
                len(keys) == 1 and self.wanted.knows(grid.names[0], grid.cells(row)[0])
            ):
                found.append(row)
            elif row_keys != keys and sorted(row_keys) == sorted(keys):
                raise ValueError(
                    f"line {grid.lines[row]} repeats the header with the columns in another order. "
                    "Split the file there, or give both parts the same order."
                )
        if found:
            self.tell(f"Skipped the repeated header on {lines_text(grid.lines[found])}.")
        return np.array(found, dtype=np.intp)

    def _holds_units(self, grid: Grid, row: int) -> bool:
        """Whether the row has short words above the values, and nothing that a row of data has."""
        n_units, has_other_text = 0, False
        for name, column in list(zip(grid.names, grid.columns, strict=True))[:COLUMNS_JUDGED]:
            if is_missing(cell := column[row].as_py() or ""):
                continue
            below = [
                text
                for text in column[row + 1 : HEAD_ROWS].to_pylist()
                if text and not is_missing(text)
            ]
            if (
                is_value(cell)
                or cell in below
                or self.wanted.knows(name, cell)
                or _STAND_IN.fullmatch(cell)
            ):
                return False
            if 2 * sum(map(is_value, below)) <= len(below):
                has_other_text |= not _BRACKETED.fullmatch(cell)
            elif len(cell) <= _LONGEST_UNIT:
                # A column that is not used may hold anything.
                n_units += self.wanted.uses(name)
        if n_units > 1 and has_other_text:
            self._refuse_to_guess(grid, row)
        return n_units > (1 if has_other_text else 0)

    def _refuse_to_guess(self, grid: Grid, row: int) -> None:
        """A row with no numbers teaches nothing, but the line of its prediction would be missed."""
        if not self.wanted.uses_all:
            raise ValueError(
                f"line {grid.lines[row]} may hold units or a row of data: "
                f"{show_few(filter(None, grid.cells(row)), 3)}. Delete it or, if it is data, leave "
                "its missing numbers empty."
            )

    def _holds_dashes_for_units(self, grid: Grid, row: int) -> bool:
        """Whether it has only dashes and gaps, in a file whose data has no dash for a value."""
        cells = set(grid.cells(row))
        if "" not in cells or not (dashes := cells - {""}) or not dashes <= _DASHES:
            return False
        below = (column[row + 1 :] for column in grid.columns)
        if any(pc.is_in(column, pa.array(dashes, TEXT)).true_count for column in below):
            return False
        self._refuse_to_guess(grid, row)
        return True

    def below_header(self, grid: Grid) -> AnyArray:
        """Rules and units, in the first rows of the first grid."""
        found: list[int] = []
        while self.header and (row := len(found)) < min(2, len(grid.lines) - 1):
            cells = grid.cells(row)
            kind = (
                "a rule"
                if _RULE.fullmatch(" ".join(cells))
                else "units"
                if len(cells) > 1
                and (self._holds_units(grid, row) or self._holds_dashes_for_units(grid, row))
                else ""
            )
            if not kind:
                break
            shown = show_few(filter(None, cells), 3)
            self.tell(f"Skipped line {grid.lines[row]}, which holds {kind}: {shown}.")
            found.append(row)
        return np.array(found, dtype=np.intp)

    def totals(self, grid: Grid, filled: AnyArray, is_last: bool, is_whole: bool) -> AnyArray:
        """The rows that add up others. `filled` marks the rows that may be data."""
        found = Totals(grid, filled, self.wanted).rows(is_last, is_whole)
        if len(found):
            self.tell(f"Skipped the totals on {lines_text(grid.lines[found])}.")
        return found
