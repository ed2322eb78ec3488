"""Finds the rows that summarize others: totals, subtotals, averages and the notes below them.

A row that is wrongly skipped shifts every later prediction. So a word such as "Total" or "Max"
is never enough, and nor is a sum that could be chance.
"""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from awe_automl.data import AnyArray, Floats
from awe_automl.data.files.grid import COLUMNS_JUDGED, Grid, Wanted, bytes_of, holds
from awe_automl.data.number_text import is_missing, marks_in, read_numeral

Statistic = Callable[[Floats], Any]

_JUST_TOTAL = re.compile(
    r"(grand |sub-? ?)?totals?|sum|summe|gesamt|insgesamt|somme|totale|totaal|suma"
)
_WITH_TOTAL = re.compile(r"(.* )?(sub-?)?totals?:?( .*)?|sum of .*")
_STATISTICS: dict[str, tuple[Statistic, ...]] = {
    **dict.fromkeys(("average", "avg", "mean"), (np.mean,)),
    **dict.fromkeys(("min", "minimum"), (np.min,)),
    **dict.fromkeys(("max", "maximum"), (np.max,)),
    **dict.fromkeys(("all", "overall"), (np.sum, np.mean)),
    "median": (np.median,),
    "count": (len,),
}
# A total with no label, and the rows that go with it, are looked for in so many last rows.
_LAST_ROWS = 8
# Fewer rows than the first of these add up to the next by chance. No data adds up over the second.
_FEW_ROWS, _MANY_ROWS = 5, 20
# Nor does a number of so many digits, without its trailing zeros, equal a sum by chance.
_TELLING_DIGITS = 5
# A total that is cut off from some of its rows cannot add up, but it is this many times any of
# them: if it is called just "Total", if that word is in its label, and if it has no label.
_OVER_IF_CALLED, _OVER_IF_MENTIONED, _OVER_IF_UNLABELLED = 1, 3, 100
# After so many rows that mention a total but are data, the word is a category: a total loss.
_MOST_MISSES = 100
# A total in mid-file is compared with the rows of at most so many subtotals, which bounds the time.
_MOST_SPANNED = 50


def _numbers_of(column: pa.Array) -> Floats:
    """NaN for a cell that is not a number."""
    try:
        return np.asarray(pc.if_else(pc.equal(column, ""), None, column).cast(pa.float64()))
    except pa.ArrowInvalid:
        encoded = column.fill_null("").dictionary_encode()
        numerals = [
            read_numeral(text) if any(map(str.isdigit, text)) else None
            for text in encoded.dictionary.to_pylist()
        ]
        marks = marks_in(filter(None, numerals))
        values = [numeral.resolve(marks) if numeral else None for numeral in numerals]
        return np.asarray(np.array(values, dtype=np.float64)[encoded.indices.to_numpy()])


@dataclass
class _Figure:
    """A number in a row that may be a summary, beside the numbers of data above it."""

    value: float
    text: str
    above: Floats
    since_total: Floats  # those below the last summary

    @property
    def rounding(self) -> float:
        """Just over half a unit of its last digit."""
        decimals = re.search(r"[.,](\d+)\D*$", self.text)
        return float(0.51 * 10.0 ** -len(decimals[1] if decimals else ""))

    def equals(self, statistic: Statistic) -> bool:
        if statistic is np.sum:
            return len(self.summed) > 0
        return len(self.above) > 1 and bool(
            abs(statistic(self.above) - self.value) <= self.rounding
        )

    @cached_property
    def summed(self) -> Floats:
        """The numbers that it is the sum of; none if it is no sum."""
        has_decimals = self.rounding < 0.5
        for rows in (self.above, self.since_total):
            # The rows may show rounded figures of what was added up.
            slack = self.rounding * (1 + np.sqrt(len(rows)) * has_decimals) + 1e-9 * abs(self.value)
            if self.value and len(self.above) > 1 and abs(rows.sum() - self.value) <= slack:
                return rows
        return self.above[:0]

    def is_sum_of(self, n_rows: int) -> bool:
        """Whether it adds up so many numbers, and is larger than each."""
        rows = self.summed
        return bool(np.count_nonzero(rows) >= n_rows and abs(self.value) > np.abs(rows).max())

    @property
    def is_sum_beyond_chance(self) -> bool:
        n_digits = len(re.sub(r"\D", "", self.text).strip("0"))
        is_telling = n_digits >= _TELLING_DIGITS and np.count_nonzero(self.summed) >= _FEW_ROWS
        return bool(is_telling) or self.is_sum_of(_MANY_ROWS)

    def exceeds(self, times: float) -> bool:
        return len(self.above) > 1 and bool(abs(self.value) > times * np.abs(self.above).max())


class _Row(NamedTuple):
    """What a row is made of."""

    label: str  # such as "grand total", in lower case; or nothing
    label_column: int
    figures: list[_Figure]
    has_other_text: bool  # which data would have, and a summary seldom does
    has_gaps: bool

    @property
    def is_total(self) -> bool:
        return bool(self.label) and self.label not in _STATISTICS

    def share(self, holds_for: Callable[[_Figure], bool]) -> float:
        return sum(map(holds_for, self.figures)) / max(len(self.figures), 1)

    @property
    def _share_summed(self) -> float:
        """The share of its numbers that are sums. Beside one, a labelled row may have means."""
        if not any(figure.equals(np.sum) for figure in self.figures):
            return 0
        return self.share(
            lambda figure: figure.equals(np.sum) or (bool(self.label) and figure.equals(np.mean))
        )

    def adds_up_beyond_chance(self) -> bool:
        return self._share_summed >= 0.5 and any(
            figure.is_sum_beyond_chance for figure in self.figures
        )

    def adds_up(self) -> bool:
        """Whether its numbers are the sums of those above, as well as its text makes likely."""
        if self.is_total:
            return self._share_summed >= (1 if self.has_other_text else 0.5)
        is_bare = not self.label and not self.has_other_text
        of_several = self.share(lambda figure: figure.is_sum_of(_FEW_ROWS))
        return (is_bare and self.has_gaps and of_several >= 0.5) or (
            of_several == 1 and len(self.figures) > 1
        )

    def is_statistic(self, follows_summary: bool) -> bool:
        """Whether each number is the mean, count or such that its label says."""
        if self.has_other_text or self.is_total or not (self.label or follows_summary):
            return False
        statistics = _STATISTICS.get(self.label, (np.mean,))
        share = self.share(lambda figure: any(map(figure.equals, statistics)))
        if follows_summary:
            return share >= 0.5 and (bool(self.label) or self.has_gaps)
        # One number of one person called Max may well be the largest so far.
        is_telling = self.has_gaps or len(self.figures) > 1 or statistics[0] not in (np.min, np.max)
        return share == 1 and is_telling and len(self.figures[0].above) >= _FEW_ROWS

    def stands_out(self, is_whole: bool) -> bool:
        """Whether it is too large to be data. `is_whole` says that all its rows were in sight."""
        if self.has_other_text or not (
            self.is_total or (self.has_gaps and not self.label and not is_whole)
        ):
            return False
        times = _OVER_IF_MENTIONED if self.label else _OVER_IF_UNLABELLED
        times = _OVER_IF_CALLED if _JUST_TOTAL.fullmatch(self.label) else times
        return self.share(lambda figure: figure.exceeds(times)) > 0.5


def _rows_that_mention_totals(grid: Grid) -> set[int]:
    rows: set[int] = set()
    for column in grid.columns[:COLUMNS_JUDGED]:
        has_letters = bytes_of(column).max(initial=0) >= ord("L")
        if has_letters and (holds(column, b"otal") or holds(column, b"OTAL")):
            found = pc.match_substring(column, "total", ignore_case=True)
            rows.update(pc.indices_nonzero(found).to_pylist())
    return rows


class Totals:
    """The search of one grid, whose cells are trimmed. `filled` marks the rows that may be data."""

    def __init__(self, grid: Grid, filled: AnyArray, wanted: Wanted) -> None:
        self.grid, self.wanted, self.is_data = grid, wanted, filled.copy()
        self.found: list[int] = []
        self._numbers: dict[int, Floats] = {}
        self._cell_counts: dict[int, Any] = {}
        # The rows that were found with the help of each label.
        self._by_label: dict[tuple[int, str], list[int]] = defaultdict(list)

    def _figure(self, row: int, column: int, text: str, is_near_end: bool) -> _Figure:
        if column not in self._numbers:
            self._numbers[column] = _numbers_of(self.grid.columns[column])
        numbers = self._numbers[column]

        def data_from(start: int) -> Floats:
            run = numbers[start:row]
            counted = self.is_data[start:row] & np.isfinite(run)
            return run if counted.all() else run[counted]

        spans_all = is_near_end or len(self.found) <= _MOST_SPANNED
        above = data_from(0 if spans_all else self.found[-_MOST_SPANNED])
        return _Figure(
            numbers[row], text, above, data_from(self.found[-1]) if self.found else above
        )

    def _label_in(self, cells: list[str]) -> tuple[str, int]:
        for column, cell in enumerate(cells):
            label = cell.lower().removesuffix(":")
            is_label = (
                label in _STATISTICS or _JUST_TOTAL.fullmatch(label) or _WITH_TOTAL.fullmatch(label)
            )
            if is_label and not self.wanted.knows(self.grid.names[column], cell):
                return label, column
        return "", -1

    def _read(self, row: int, cells: list[str], is_near_end: bool) -> _Row:
        label, label_column = self._label_in(cells)
        figures, has_other_text = [], False
        for column, cell in enumerate(cells):
            if any(map(str.isdigit, cell)) and read_numeral(cell):
                figures.append(self._figure(row, column, cell, is_near_end))
            elif column != label_column and not is_missing(cell):
                has_other_text = True
        return _Row(label, label_column, figures, has_other_text, any(map(is_missing, cells)))

    def _n_cells(self, column: int, text: str) -> int:
        if column not in self._cell_counts:
            self._cell_counts[column] = self.grid.columns[column].to_pandas().value_counts()
        return int(self._cell_counts[column][text])

    def _is_note(self, cells: list[str]) -> bool:
        """Whether a wider row has only a phrase, such as "Source: survey", at its start."""
        first, *others = cells
        return bool(others and " " in first and not any(others)) and not self.wanted.knows(
            self.grid.names[0], first
        )

    def _is_summary(self, position: int, is_near_end: bool, is_whole: bool) -> bool:
        cells = self.grid.cells(position)[:COLUMNS_JUDGED]
        row = self._read(position, cells, is_near_end)
        follows_summary = bool(self.found) and not self.is_data[self.found[-1] : position].any()
        if row.adds_up_beyond_chance():
            return True
        if row.adds_up() or row.is_statistic(follows_summary):
            if row.label:
                self._by_label[row.label_column, cells[row.label_column]].append(position)
            return True
        if not is_near_end or (
            row.label and self._n_cells(row.label_column, cells[row.label_column]) > 1
        ):
            return False
        # Where some rows are out of sight, the mean below a total cannot be checked.
        is_unchecked = not is_whole and bool(row.label) and not row.has_other_text
        if row.stands_out(is_whole) or (follows_summary and (is_unchecked or self._is_note(cells))):
            return True
        if (
            _JUST_TOTAL.fullmatch(row.label)
            and not self.is_data[position + 1 :].any()
            and not row.has_other_text
        ):
            raise ValueError(
                f"line {self.grid.lines[position]} is called {cells[row.label_column]!r}, but does "
                "not add up the rows above it. Delete it or, if it is data, rename that cell."
            )
        return False

    def _found_by_chance(self) -> list[int]:
        """A label that more rows of data have than summaries is a category."""
        return [
            row
            for (column, label), rows in self._by_label.items()
            if self._n_cells(column, label) > 2 * len(rows)
            for row in rows
        ]

    def rows(self, is_last: bool, is_whole: bool) -> AnyArray:
        """The summaries. The grid `is_last` of its file, and `is_whole` if it is all of it."""
        last = set(np.flatnonzero(self.is_data)[-_LAST_ROWS:].tolist()) if is_last else set()
        mentions = _rows_that_mention_totals(self.grid)
        n_misses = 0
        for row in sorted(mentions | last):
            if not self.is_data[row] or (n_misses >= _MOST_MISSES and row not in last):
                continue
            if self._is_summary(row, row in last, is_whole):
                self.is_data[row] = False
                self.found.append(row)
            else:
                n_misses += 1
        return np.setdiff1d(self.found, self._found_by_chance()).astype(np.intp)
