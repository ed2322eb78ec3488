"""Text whose cells are separated by a character, or lined up with spaces."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from awe_automl.data.files.aligned import Span, cells_at, column_spans
from awe_automl.data.files.grid import TEXT, Grid, Record, Tell, Wanted, grid_of, holds
from awe_automl.data.files.header import HEAD_ROWS, Header, find_header, named_header, usual_width
from awe_automl.data.files.streams import LONGEST_ROW

# Stands for "one column", since no text has it.
_NO_DELIMITER = "\0"
# In order of preference: a comma or a space is the likeliest to be part of a cell.
_DELIMITERS = ("\t", ";", "|", ",")
# A block that ends inside a longer cell is read line by line.
_MOST_LINES_A_CELL = 1000
# Prose splits at spaces too, but not into the same number of cells on this share of its lines.
_STEADY = 0.9
_FENCE = re.compile(r"\s*(```|~~~)\w*\s*")


class Dialect(NamedTuple):
    delimiter: str
    spans: list[Span] | None = None  # if the columns are lined up


class _OpenQuoteError(ValueError):
    def __init__(self, line: int) -> None:
        super().__init__(
            f"line {line} opens a quotation mark that is not closed, which would swallow the "
            "lines after it. Close it, or delete it."
        )
        self.line = line


def _records(lines: list[str], first_line: int, dialect: Dialect) -> Iterator[Record]:
    """The rows of these lines, without the blank ones. Each line keeps its line feed."""
    if dialect.spans is not None:
        for number, line in enumerate(lines, first_line):
            if line.strip():
                yield Record(number, cells_at(line.rstrip("\n"), dialect.spans))
        return
    csv.field_size_limit(LONGEST_ROW)
    # A cell keeps its leading spaces, unless they would hide the quote that opens it.
    padded_quote = re.compile(rf'(?:^|{re.escape(dialect.delimiter)}) +"')
    skips_spaces = dialect.delimiter == " " or any(
        padded_quote.search(line) for line in lines if ' "' in line
    )
    options = {"delimiter": dialect.delimiter, "skipinitialspace": skips_spaces}
    reader, start = csv.reader(lines, **options), 0  # type: ignore[arg-type]
    for cells in reader:
        end = reader.line_num
        if end > start + 1 or (cells and cells[-1].endswith("\n")):
            # A cell may span lines only if its quotes are beyond doubt.
            try:
                next(csv.reader(lines[start:end], strict=True, **options))  # type: ignore[arg-type]
            except csv.Error:
                raise _OpenQuoteError(first_line + start) from None
        if lines[start].strip() or (len(cells) > 1 and dialect.delimiter != " "):
            yield Record(first_line + start, cells)
        start = end


def _lines_of(block: bytes) -> list[str]:
    return [line + "\n" for line in block.decode().split("\n")[:-1]]


def _head_records(lines: list[str], first_line: int, dialect: Dialect) -> list[Record]:
    records: list[Record] = []
    with suppress(_OpenQuoteError):  # reading the rows will say so, if this dialect is right
        records.extend(islice(_records(lines, first_line, dialect), HEAD_ROWS))
    return records


def _fitness(records: list[Record], wanted: Wanted) -> tuple[int, bool, float]:
    """How many wanted names a dialect finds, and how steady its number of cells is."""
    if not records:
        return 0, False, 0
    position, n_named = named_header(records, wanted) or (0, 0)
    width = len(records[position].cells) if n_named else usual_width(records)
    steadiness = float(np.mean([len(record.cells) == width for record in records[position:]]))
    return n_named, width > 1 and steadiness > 0.5, steadiness


def _sniff(lines: list[str], first_line: int, wanted: Wanted) -> Dialect:
    def fitness(dialect: Dialect) -> tuple[int, bool, float]:
        return _fitness(_head_records(lines, first_line, dialect), wanted)

    present = [mark for mark in _DELIMITERS if any(mark in line for line in lines)]
    best = max(map(Dialect, [*present, _NO_DELIMITER]), key=fitness)
    n_named, is_table, _ = fitness(best)
    if (is_table and (n_named or not wanted.names)) or n_named >= max(len(wanted.names), 1):
        return best
    filled = [line.rstrip("\n") for line in lines if line.strip()][:HEAD_ROWS]
    # Spaces are common inside cells, so they separate only what has no other separator.
    has_names = (
        all(word in line.lower() for word in " ".join(wanted.names[:3]).lower().split())
        for line in filled
    )
    top = next((position for position, found in enumerate(has_names) if found), 0)
    spaced = max(
        [Dialect(" ", column_spans(filled[top:])), Dialect(" ")],
        key=lambda dialect: _spaced_fitness(lines, first_line, dialect, wanted),
    )
    n_spaced, is_spaced_table, steadiness = fitness(spaced)
    wins = n_spaced > n_named or (not is_table and is_spaced_table and steadiness > _STEADY)
    return spaced if wins else best


def _spaced_fitness(
    lines: list[str], first_line: int, dialect: Dialect, wanted: Wanted
) -> tuple[float, ...]:
    records = _head_records(lines, first_line, dialect)
    return *_fitness(records, wanted), usual_width(records) if records else 0


def _with_index_name(header: Header, records: list[Record]) -> Header:
    """pandas prints the name of a frame's index on a line of its own, below the other names."""
    below = records[header.n_records : header.n_records + 1]
    if header.names[0] or not below or any(below[0].cells[1:]):
        return header
    return Header([below[0].cells[0], *header.names[1:]], header.n_records + 1)


def _has_padded_quote(column: Any) -> bool:
    return bool(pc.match_substring_regex(column, '^ +"').true_count)


def _is_strictly_quoted(block: bytes, delimiter: str) -> bool:
    """Whether every quote that opens a cell is closed, right at the end of that cell."""
    end = rf"\x{ord(delimiter):02x}\n"
    pattern = rf'^(?:(?:"(?:[^"]|"")*"|[^"{end}][^{end}]*)?[{end}])*$'
    return bool(pc.match_substring_regex(pa.scalar(block, pa.large_binary()), pattern).as_py())


def _end_of_last_row(block: bytes) -> int:
    """Where the last line outside quotes ends, if quotes come in pairs; else the block's end."""
    end, is_inside = len(block), b'"' in block and block.count(b'"') % 2 == 1
    for _ in range(_MOST_LINES_A_CELL):
        if not is_inside:
            return end or len(block)
        start = block.rfind(b"\n", 0, end - 1) + 1
        end, is_inside = start, block.count(b'"', start, end) % 2 == 0
    return len(block)


class DelimitedText:
    """Reads clean runs of lines with Arrow, and any other run line by line, to name a fault."""

    def __init__(
        self,
        blocks: Iterator[bytes],
        delimiter: str | None,
        has_header: bool | None,
        skip: int,
        wanted: Wanted,
        tell: Tell,
    ) -> None:
        self.tell, self._line = tell, 1
        text = b""
        for block in blocks:
            text += block
            n_skipped = min(skip - (self._line - 1), text.count(b"\n"))
            text, self._line = text.split(b"\n", n_skipped)[-1], self._line + n_skipped
            if text.count(b"\n") > HEAD_ROWS or len(text) > LONGEST_ROW:
                break
        # Excel's first line may name the separator.
        if named := re.match(rb'"?sep=(.)"?\n', text):
            tell(f"Skipped line {self._line}, which names the separator.")
            delimiter, text, self._line = (
                delimiter or named[1].decode(),
                text[named.end() :],
                self._line + 1,
            )
        lines = _lines_of(b"\n".join(text.split(b"\n", 10 * HEAD_ROWS)[:-1]) + b"\n")
        if not any(map(str.strip, lines)):
            raise ValueError("it has no rows of data.")
        self.dialect = Dialect(delimiter) if delimiter else _sniff(lines, self._line, wanted)
        records = _head_records(lines, self._line, self.dialect) or list(
            _records(lines, self._line, self.dialect)
        )
        self.header: Header = find_header(records, wanted, has_header, tell)
        if self.dialect.spans is not None:
            self.header = _with_index_name(self.header, records)
        n_above = self.header.n_records
        if n_above < len(records):
            n_lines = records[n_above].line - self._line
        else:
            n_lines = records[-1].line + "".join(records[-1].cells).count("\n") + 1 - self._line
        self._blocks = chain([text.split(b"\n", n_lines)[-1]], blocks)
        self._line += n_lines
        self._n_padded = 0

    def _quickly(self, block: bytes) -> Grid | None:
        """None unless each line is plainly a row, or part of a quoted cell."""
        names, delimiter = self.header.names, self.dialect.delimiter
        if delimiter == " " or not delimiter.isascii() or (len(names) == 1 and b" \n" in block):
            return None
        keys = [str(position) for position in range(len(names))]
        try:
            table = arrow_csv.read_csv(
                pa.py_buffer(block),
                arrow_csv.ReadOptions(
                    use_threads=False, block_size=len(block) + 1, column_names=keys
                ),
                arrow_csv.ParseOptions(
                    delimiter=delimiter.replace(_NO_DELIMITER, "\x1f"), newlines_in_values=True
                ),
                arrow_csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(keys, TEXT)),
            )
        except pa.ArrowInvalid:
            return None
        columns = [
            column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
            for column in table.columns
        ]
        heights = np.ones(len(table), dtype=np.int64)
        if b'"' in block:
            # Arrow takes a quote after a space for text, and lets a stray one swallow lines.
            if any(holds(column, b'"') and _has_padded_quote(column) for column in columns):
                return None
            for column in (column for column in columns if holds(column, b"\n")):
                heights += pc.count_substring(column, "\n").to_numpy()
            if heights.max(initial=0) > 1 and not _is_strictly_quoted(block, delimiter):
                return None
        if heights.sum() != block.count(b"\n"):
            return None
        return Grid(names, columns, self._line + np.cumsum(heights) - heights)

    def _fitted(self, record: Record) -> Record | None:
        """The record with a cell for each column, or None if it is no row. Raises if ragged."""
        line, cells = record
        names = self.header.names
        if len(cells) == len(names):
            return record
        if _FENCE.fullmatch("".join(cells)):
            self.tell(f"Skipped line {line}, which is a code fence.")
            return None
        # A separator more or less at the end of a line moves no value.
        if (
            not "".join([*cells[len(names) :], *names[len(cells) :]]).strip()
            or not "".join(cells).strip()
        ):
            if not self._n_padded and self.dialect.delimiter != " ":
                self.tell(f"Ignored empty cells at the end of lines, first on line {line}.")
            self._n_padded += 1
            return Record(line, (cells + [""] * len(names))[: len(names)])
        shown = self.dialect.delimiter.join(cells)
        raise ValueError(
            f"line {line} has {len(cells)} cell(s), but the table has {len(names)} columns: "
            f"{shown[:80]!r}. Correct or delete that line, and put quotes around a cell that holds "
            "the separator. If the layout was misjudged, pass --delimiter or --skip."
        )

    def _slowly(self, block: bytes, is_last: bool) -> tuple[Grid, bytes]:
        """The rows, and the text from a quote that the next block may close."""
        records: list[Record] = []
        rest = b""
        try:
            found = _records(_lines_of(block), self._line, self.dialect)
            records.extend(filter(None, map(self._fitted, found)))
        except _OpenQuoteError as error:
            rest = block.split(b"\n", error.line - self._line)[-1]
            if is_last or len(rest) > LONGEST_ROW:
                raise
        return grid_of(self.header.names, records), rest

    def grids(self) -> Iterator[Grid]:
        """The rows below the header."""
        rest = b""
        for following in chain(filter(None, self._blocks), [b""]):
            if not (block := rest + following):
                return
            end = _end_of_last_row(block) if following else len(block)
            grid, rest = self._quickly(block[:end]), block[end:]
            if grid is None:
                grid, rest = self._slowly(block, is_last=not following)
            self._line += block.count(b"\n") - rest.count(b"\n")
            yield grid
