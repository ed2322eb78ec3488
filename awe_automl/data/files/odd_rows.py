"""Finds the rows that are not data: a repeated header, units, rules and totals."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from awe_automl.data import AnyArray, Floats, show_few
from awe_automl.data.files.grid import TEXT, Grid, Tell, Wanted, holds, lines_text, name_key
from awe_automl.data.files.header import HEAD_ROWS, is_value
from awe_automl.data.number_text import is_missing, marks_in, read_numeral

_TOTAL = re.compile(
    r"(.* )?(sub-?)?totals?:?( .*)?|(sum|summe|gesamt|insgesamt|somme|totale|totaal|suma):?"
)
_AVERAGE = re.compile(r"(average|avg|mean|median|min|max|minimum|maximum|count|all|overall):?")
_RULE = re.compile(r"[-=_+:| ]*[-=_]{3}[-=_+:| ]*")
_BRACKETED = re.compile(r"[(\[].*[)\]]")
_DASHES = {"-", "\u2013", "\u2014"}
_LONGEST_UNIT = 20
# Totals are looked for in so many last rows, and subtotals by their label in so many first columns.
_LAST_ROWS, _LABEL_COLUMNS = 5, 3
# Fewer rows than this add up to the next by chance.
_ROWS_TO_ADD_UP = 5
_COLUMNS_JUDGED = 200


class OddRows:
    """Takes the odd rows out of a file's grids, whose cells are trimmed, and tells of each."""

    def __init__(self, header: list[str] | None, wanted: Wanted, tell: Tell) -> None:
        self.header, self.wanted, self.tell = header, wanted, tell

    def _is_known(self, grid: Grid, column: int, cell: str) -> bool:
        return cell in self.wanted.known_words.get(grid.names[column], ())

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
            own = [name_key(cell) for cell in grid.cells(row)]
            if own == keys and not (len(keys) == 1 and self._is_known(grid, 0, grid.cells(row)[0])):
                found.append(row)
            elif own != keys and sorted(own) == sorted(keys):
                raise ValueError(
                    f"line {grid.lines[row]} repeats the header with the columns in another order. "
                    "Split the file there, or give both parts the same order."
                )
        if found:
            self.tell(f"Skipped the repeated header on {lines_text(grid.lines[found])}.")
        return np.array(found, dtype=np.intp)

    def _holds_units(self, grid: Grid, row: int) -> bool:
        """Whether the row has short words above the values, and nothing that a row of data has."""
        n_units, others = 0, []
        for position, column in enumerate(grid.columns[:_COLUMNS_JUDGED]):
            cell = column[row].as_py() or ""
            below = [
                own
                for own in column[row + 1 : HEAD_ROWS].to_pylist()
                if own and not is_missing(own)
            ]
            if is_missing(cell):
                continue
            if is_value(cell) or cell in below or self._is_known(grid, position, cell):
                return False
            if 2 * sum(map(is_value, below)) <= len(below):
                others.append(cell)
            elif len(cell) <= _LONGEST_UNIT:
                n_units += 1
        return n_units > 1 or (n_units == 1 and all(map(_BRACKETED.fullmatch, others)))

    def _holds_dashes_for_units(self, grid: Grid, row: int) -> bool:
        """Whether it has only dashes and gaps, in a file whose data has no dash for a value."""
        cells = set(grid.cells(row))
        if "" not in cells or not (dashes := cells - {""}) or not dashes <= _DASHES:
            return False
        below = (own[row + 1 :] for own in grid.columns)
        return not any(pc.is_in(own, pa.array(dashes, TEXT)).true_count for own in below)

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

    def _label_of(self, grid: Grid, row: int) -> tuple[int, str] | None:
        """The column and text of a cell such as "Total"."""
        for column, cell in enumerate(grid.cells(row)[:_COLUMNS_JUDGED]):
            is_label = _TOTAL.fullmatch(cell.lower()) or _AVERAGE.fullmatch(cell.lower())
            if is_label and not self._is_known(grid, column, cell):
                return column, cell
        return None

    def totals(self, grid: Grid, filled: AnyArray, is_last: bool, is_whole: bool) -> AnyArray:
        """The rows that add up others. `filled` marks the rows that may be data."""
        last = np.flatnonzero(filled)[-_LAST_ROWS:].tolist() if is_last else []
        labels = {row: self._label_of(grid, row) for row in sorted({*_subtotal_rows(grid), *last})}
        labelled = [row for row, label in labels.items() if label and filled[row]]
        # A word that many rows have is a category, such as a total loss.
        if len(labelled) > max(_LAST_ROWS, filled.sum() / 3):
            labelled = [row for row in labelled if row in last]
        doubted = sorted({*labelled, *last[-1:]} if is_whole else labelled)
        sums = _Sums(grid, filled)
        found: list[int] = []
        for row in doubted:
            label = labels[row]
            is_lone = (
                label is not None
                and row in last
                and pc.sum(pc.equal(grid.columns[label[0]], label[1])).as_py() == 1
            )
            # A summary that is cut off from some of its rows cannot add up, but still stands out.
            if sums.adds_up(row, label is not None) or (
                is_lone and (sums.stands_out(row) or found[-1:] == [row - 1])
            ):
                sums.leave_out(row)
                found.append(row)
            elif (
                is_lone
                and label
                and row == last[-1]
                and re.fullmatch(r"(grand )?totals?:?", label[1].lower())
            ):
                raise ValueError(
                    f"line {grid.lines[row]} is called {label[1]!r}, but does not add up the rows "
                    "above it. Delete it or, if it is data, rename that cell."
                )
        if found:
            self.tell(f"Skipped the totals on {lines_text(grid.lines[found])}.")
        return np.array(found, dtype=np.intp)


def _subtotal_rows(grid: Grid) -> list[int]:
    rows = []
    for column in grid.columns[:_LABEL_COLUMNS]:
        if holds(column, b"otal") or holds(column, b"OTAL"):
            rows += pc.indices_nonzero(
                pc.match_substring(column, "total", ignore_case=True)
            ).to_pylist()
    return rows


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
        values = [own.resolve(marks) if own else None for own in numerals]
        return np.asarray(np.array(values, dtype=np.float64)[encoded.indices.to_numpy()])


class _Sums:
    """Compares a row's numbers with the rows above it, or with those since the last total."""

    def __init__(self, grid: Grid, filled: AnyArray) -> None:
        self.grid, self.is_data, self.start = grid, filled.copy(), 0
        self._numbers: dict[int, Floats] = {}

    def leave_out(self, row: int) -> None:
        self.is_data[row], self.start = False, row + 1

    def _columns(self, row: int) -> list[tuple[Floats, float, float]]:
        """For each number of the row: its column, itself, and half a unit of its last digit."""
        found = []
        for position, cell in enumerate(self.grid.cells(row)[:_COLUMNS_JUDGED]):
            if any(map(str.isdigit, cell)) and read_numeral(cell):
                if position not in self._numbers:
                    self._numbers[position] = _numbers_of(self.grid.columns[position])
                decimals = re.search(r"[.,](\d+)\D*$", cell)
                numbers = self._numbers[position]
                found.append(
                    (numbers, numbers[row], 0.51 * 10.0 ** -len(decimals[1] if decimals else ""))
                )
        return found

    def _above(self, numbers: Floats, start: int, row: int) -> Floats:
        own = numbers[start:row][self.is_data[start:row]]
        return np.asarray(own[np.isfinite(own)])

    def stands_out(self, row: int) -> bool:
        """Whether most of its numbers are larger than any above."""
        larger = [
            len(above := self._above(numbers, 0, row)) > 1 and abs(value) > np.abs(above).max()
            for numbers, value, _ in self._columns(row)
        ]
        return 2 * sum(larger) > len(larger)

    def adds_up(self, row: int, is_labelled: bool) -> bool:
        """Whether at least half of its numbers are sums or, given a label, means."""
        columns, n_matched = self._columns(row), 0
        for numbers, value, rounding in columns:
            for start in {0, self.start}:
                above = self._above(numbers, start, row)
                if len(above) < (
                    1 if is_labelled and start else 2 if is_labelled else _ROWS_TO_ADD_UP
                ):
                    continue
                # The rows may show rounded figures of what was added up.
                slack = rounding * (1 + np.sqrt(len(above)) * (rounding < 0.5)) + 1e-9 * abs(value)
                is_sum = (
                    value
                    and abs(above.sum() - value) <= slack
                    and (is_labelled or np.count_nonzero(above) >= _ROWS_TO_ADD_UP)
                )
                is_mean = is_labelled and rounding < 0.5 and abs(above.mean() - value) <= rounding
                if is_sum or is_mean:
                    n_matched += 1
                    break
        return 2 * n_matched >= len(columns) > 0
