"""From grids of text as typed to frames of data: trimmed, named, and with missing cells marked."""

import unicodedata
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from awe_automl.data import AnyArray
from awe_automl.data.files.grid import TEXT, Grid, Tell, Wanted, bytes_of, joined
from awe_automl.data.files.header import Header, made_up_names, resolved_names
from awe_automl.data.files.odd_rows import OddRows
from awe_automl.data.number_text import MISSING_IN_FILES

_NO_TEXT = pa.scalar(None, TEXT)


@cache
def _missing_but(known: tuple[str, ...]) -> Any:
    return pa.array([text for text in MISSING_IN_FILES if text not in known], TEXT)


def _trimmed(column: Any) -> Any:
    """Without padding, with accents as one character each, and with plain spaces."""
    # As signed bytes, spaces and all that is not ASCII are below the first visible character.
    least = bytes_of(column).min(initial=127)
    if least > ord(" "):
        return column
    column = pc.utf8_trim_whitespace(column)
    if least >= 0:
        return column
    encoded = column.dictionary_encode()
    spaced = pc.replace_substring(encoded.dictionary, "\u00a0", " ")
    texts = [unicodedata.normalize("NFC", text) for text in spaced.to_pylist()]
    return pa.array(texts, TEXT).take(encoded.indices)


def _has_text(column: Any) -> AnyArray:
    return np.asarray(pc.binary_length(column).fill_null(0).to_numpy() > 0)


def _with_gaps(column: Any, known: Any) -> Any:
    """A word that the model knows, such as "NA", is not missing."""
    missing = pc.is_in(
        column, _missing_but(tuple(text for text in MISSING_IN_FILES if text in known))
    )
    return pc.if_else(missing, _NO_TEXT, column) if missing.true_count else column


def _counts_rows(cells: Any) -> bool:
    """Whether these are row labels: whole numbers, or text that never repeats."""
    is_whole = pc.all(pc.utf8_is_digit(cells)).as_py()
    has_fractions = pc.any(pc.match_substring_regex(cells, r"^-?\d*[.,]\d+$")).as_py()
    return bool(is_whole or (pc.count_distinct(cells).as_py() == len(cells) and not has_fractions))


class Tidier:
    """Tidies one file's grids, in order. `header` is None if each row names its own columns."""

    def __init__(self, header: Header | None, wanted: Wanted, tell: Tell) -> None:
        self.wanted, self.tell, self._told = wanted, tell, set[str]()
        has_names = header is not None and not header.is_made_up
        self._odd = OddRows(header.names if header and has_names else None, wanted, tell)
        self._names: list[str] = []
        self._empty_lines: list[AnyArray] = []

    def _tell_once(self, sentence: str) -> None:
        if sentence not in self._told:
            self._told.add(sentence)
            self.tell(sentence)

    def _names_of(self, names: list[str]) -> list[str]:
        """A column with no name is known as columnN, to those who ask for it."""
        if len(names) != len(self._names):
            asked, made_up = set(self.wanted.all_names), made_up_names(len(names))
            given = [
                name or stand_in * (stand_in in asked)
                for name, stand_in in zip(names, made_up, strict=True)
            ]
            self._names = resolved_names(given, self.wanted, self._tell_once)
        return self._names

    def _check_unnamed(self, grid: Grid, position: int) -> None:
        has_text = _has_text(grid.columns[position])
        name = made_up_names(len(grid.names))[position]
        if not has_text.any():
            self._tell_once(f"Ignored column {position + 1}, which has no name and no values.")
        elif not any(grid.names[:position]) and (
            not self.wanted.uses_all or _counts_rows(grid.columns[position].filter(has_text))
        ):
            self._tell_once(
                f"Ignored column {position + 1}, which has no name and labels the rows."
            )
        else:
            row = int(has_text.argmax())
            option = "--drop" if self.wanted.uses_all else "--keep"
            raise ValueError(
                f"line {grid.lines[row]} has {grid.cells(row)[position]!r} in column "
                f"{position + 1}, which has no name. Correct the line, or name the column. If the "
                f"line is right, you may also pass {option} {name} (those names count from 0)."
            )

    def _has_values(self, grid: Grid) -> AnyArray:
        """Which rows have a cell that is neither empty nor marked as missing."""
        filled = np.zeros(len(grid.lines), dtype=bool)
        for name, column in zip(grid.names, grid.columns, strict=True):
            if len(rows := np.flatnonzero(~filled)):
                known = self.wanted.known_words.get(name, ())
                filled[rows] = _has_text(_with_gaps(column.take(rows), known))
        return filled

    def _frame(
        self, typed: Grid, is_first: bool, is_last: bool
    ) -> tuple[pd.DataFrame, dict[str, Any]]:
        names = self._names_of(typed.names)
        grid = Grid(names, list(map(_trimmed, typed.columns)), typed.lines)
        filled = self._has_values(grid)
        is_row = np.ones(len(filled), dtype=bool)
        is_row[self._odd.repeated_headers(grid)] = False
        if is_first:
            is_row[self._odd.below_header(grid)] = False
        is_row[self._odd.totals(grid, filled & is_row, is_last, is_first and is_last)] = False
        self._empty_lines.append(grid.lines[is_row & ~filled])
        if self.wanted.uses_all:
            is_row &= filled
        if not is_row.all():
            grid, typed = grid.take(np.flatnonzero(is_row)), typed.take(np.flatnonzero(is_row))
        columns = {}
        for position, (name, column) in enumerate(zip(names, grid.columns, strict=True)):
            if name:
                columns[name] = _with_gaps(column, self.wanted.known_words.get(name, ()))
            else:
                self._check_unnamed(grid, position)
        frame = (
            pa.table(columns).to_pandas().set_axis(grid.lines)
            if columns
            else pd.DataFrame(index=grid.lines)
        )
        return frame, {
            name: typed.columns[names.index(name)] for name in self.wanted.kept if name in names
        }

    def frames(self, grids: Iterator[Grid]) -> Iterator[tuple[pd.DataFrame, dict[str, Any]]]:
        """A frame for each grid, and the columns to keep. The last two grids make one frame."""
        waiting, is_first = [], True
        for grid in grids:
            waiting.append(grid)
            if len(waiting) > 2:
                yield self._frame(waiting.pop(0), is_first, False)
                is_first = False
        if not waiting:
            return
        last = self._frame(joined(waiting), is_first, True)
        if len(empty := np.concatenate(self._empty_lines)):
            fate = "Left out" if self.wanted.uses_all else "Kept"
            self.tell(
                f"{fate} {len(empty):,} row(s) whose cells are all empty, first on line {empty[0]}."
            )
        yield last
