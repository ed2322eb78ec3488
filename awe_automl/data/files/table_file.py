"""A file of any supported format, as frames whose index holds each row's line number."""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from awe_automl.data import show_few
from awe_automl.data.cells import MAX_COLUMNS, MAX_ROWS
from awe_automl.data.columns import Spelling
from awe_automl.data.errors import CellError, FixableError
from awe_automl.data.files import parquet, streams
from awe_automl.data.files.delimited import DelimitedText
from awe_automl.data.files.grid import Grid, Tell, Wanted, grid_of, joined
from awe_automl.data.files.header import HEAD_ROWS, Header, find_header, resolved_names
from awe_automl.data.files.json_lines import json_grids
from awe_automl.data.files.spellings import FileSpelling
from awe_automl.data.files.tidying import Tidier
from awe_automl.data.files.workbook import sheet_records

STANDARD_INPUT = Path("-")
# A file that is read whole may grow this many times in memory, or to this many bytes.
_MOST_GROWTH, _ALWAYS_ALLOWED = 400, 256 * 2**20


class Piece(NamedTuple):
    """Consecutive rows of data."""

    frame: pd.DataFrame
    as_typed: dict[str, Any]  # the columns that are to be kept


@dataclass
class TableFile:
    """A file, with what the user said about its layout. None leaves a matter to the content."""

    path: Path
    delimiter: str | None = None
    header: bool | None = None
    skip: int | None = None
    encoding: str | None = None
    sheet: str | None = None
    spelling: Spelling = Spelling()  # noqa: RUF009
    # Takes a sentence on each thing that was skipped or reinterpreted.
    tell: Tell = lambda _: None
    # Known once reading has begun.
    is_typed: bool = field(default=False, init=False)
    lacks_header: bool = field(default=False, init=False)
    _size: int = field(default=0, init=False)
    _assumed: str = field(default="", init=False)

    @property
    def name(self) -> str:
        return "standard input" if self.path == STANDARD_INPUT else repr(str(self.path))

    @cached_property
    def settled_spelling(self) -> FileSpelling:
        return FileSpelling(self.spelling, self.tell)

    def _assume(self, sentence: str) -> None:
        """Tell of a guess at how to read the whole file. Errors repeat it, as a likely cause."""
        self._assumed += f" {sentence}"
        self.tell(sentence)

    def place(self, line: Any) -> str:
        """An entry of a frame's index, in words."""
        return f"{'row' if self.is_typed else 'line'} {line}"

    @property
    def _most_bytes(self) -> int:
        return max(_ALWAYS_ALLOWED, _MOST_GROWTH * self._size)

    def _opened(self, stack: ExitStack) -> tuple[IO[bytes], bytes, str]:
        """The stream, the bytes already taken from it, and its format."""
        if self.path != STANDARD_INPUT and not self.path.exists():
            raise FileNotFoundError(f"There is no file {self.name}.")
        is_piped = self.path == STANDARD_INPUT
        stream = sys.stdin.buffer if is_piped else stack.enter_context(self.path.open("rb"))
        head = streams.head_of(stream)
        kind = streams.format_of(head, self.path)
        if self.sheet is not None and kind != "workbook":
            raise ValueError("it is not a workbook. Leave out --sheet.")
        if kind == "text":
            self._size = sys.maxsize  # it does not unpack
            return stream, head, kind
        if is_piped or not stream.seekable():
            copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            copy.write(head)
            shutil.copyfileobj(stream, copy)
            stream = copy
        self._size = stream.seek(0, 2)
        stream.seek(0)
        return stream, b"", kind

    def _text_grids(
        self, blocks: Iterator[bytes], wanted: Wanted
    ) -> tuple[Header | None, Iterator[Grid]]:
        first = next(blocks, b"")
        blocks, start = chain([first], blocks), first[:4096].lstrip()
        suffixes = {suffix.lower() for suffix in self.path.suffixes[-2:]}
        if suffixes & {".jsonl", ".ndjson", ".json"} or start.startswith((b'{"', b'{ "', b"[{")):
            return None, json_grids(blocks, self.skip or 0)
        if start.lower().startswith((b"<!doctype", b"<html", b"<table")):
            raise streams.unsupported("an HTML page")
        text = DelimitedText(blocks, self.delimiter, self.header, self.skip or 0, wanted, self.tell)
        return text.header, text.grids()

    def _sheet_grids(self, stream: IO[bytes], wanted: Wanted) -> tuple[Header, Iterator[Grid]]:
        records = sheet_records(stream, self.sheet, wanted, self._most_bytes, self._assume)
        records = [record for record in records if record.line > (self.skip or 0)]
        head = [record for record in records if any(record.cells)][:HEAD_ROWS]
        if not head:
            raise ValueError("it has no rows of data.")
        header = find_header(head, wanted, self.header, self.tell)
        above = head[header.n_records - 1].line if header.n_records else 0
        return header, iter(
            [grid_of(header.names, [record for record in records if record.line > above])]
        )

    def _bounded(self, parts: Iterator[Any], whole: bool) -> Iterator[Any]:
        n_bytes = n_rows = 0
        for part in parts:
            n_bytes += sum(column.nbytes for column in part.columns)
            n_rows += len(part.columns[0]) if part.columns else 0
            if len(part.columns) > MAX_COLUMNS:
                raise ValueError(
                    f"it has {len(part.columns):,} columns, and the limit is {MAX_COLUMNS:,}."
                )
            if whole and n_rows > MAX_ROWS:
                raise ValueError(f"it has over {MAX_ROWS:,} rows, which is the limit. Pass fewer.")
            if whole and n_bytes > self._most_bytes:
                raise ValueError(
                    f"it unpacks to more than {self._most_bytes // 2**20:,} MB, which is the limit "
                    "for a file of its size. If that is expected, save it uncompressed."
                )
            yield part

    def _typed_pieces(self, batches: Iterator[Any], wanted: Wanted, whole: bool) -> Iterator[Piece]:
        self.is_typed, names, n_rows = True, None, 0
        tables = (pa.table(batch) for batch in self._bounded(batches, whole))
        for table in _concatenated(list(tables)) if whole else tables:
            names = names or resolved_names(table.column_names, wanted, self.tell)
            # pandas' own notes say which columns are its row labels, and which are ordered.
            frame = table.to_pandas()
            frame = frame.reset_index(
                [name for name in frame.index.names if name in wanted.all_names]
            )
            frame = frame.rename(columns=str).rename(
                columns=dict(zip(table.column_names, names, strict=True))
            )
            frame.index = pd.RangeIndex(n_rows + 1, n_rows + len(frame) + 1)
            n_rows += len(frame)
            yield Piece(
                frame, {name: table[names.index(name)] for name in wanted.kept if name in names}
            )

    def _pieces(self, wanted: Wanted, whole: bool, stack: ExitStack) -> Iterator[Piece]:
        if self.path != STANDARD_INPUT and self.path.is_dir():
            files = parquet.files_in(self.path, self.tell)
            self._size = sum(path.stat().st_size for path in files)
            return self._typed_pieces(parquet.folder_batches(self.path, files), wanted, whole)
        stream, head, kind = self._opened(stack)
        if kind == "parquet":
            return self._typed_pieces(parquet.file_batches(stream), wanted, whole)
        header: Header | None
        if kind == "workbook":
            header, grids = self._sheet_grids(stream, wanted)
        else:
            chunks = streams.chunks_of(stream, head, kind)
            header, grids = self._text_grids(
                streams.blocks_of(chunks, self.encoding, self._assume), wanted
            )
        self.lacks_header = header is not None and header.is_made_up
        grids = (grid for grid in self._bounded(grids, whole) if len(grid.lines))
        tidier = Tidier(header, wanted, self.tell)
        return (Piece(*pair) for pair in tidier.frames(iter(_one(list(grids))) if whole else grids))

    def pieces(self, wanted: Wanted, whole: bool = False) -> Iterator[Piece]:
        """The rows of data in order, in pieces of bounded size or else as one."""
        n_rows = 0
        try:
            with ExitStack() as stack:
                for piece in self._pieces(wanted, whole, stack):
                    n_rows += len(piece.frame)
                    if len(piece.frame):
                        yield piece
            if not n_rows:
                raise ValueError("it has no rows of data.")
        except FileNotFoundError:
            raise
        except (OSError, ValueError) as error:
            raise ValueError(
                f"Cannot read {self.name}: {str(error).rstrip('.')}.{self._assumed}"
            ) from error

    def read(self, wanted: Wanted | None = None) -> pd.DataFrame:
        """The whole file."""
        [piece] = self.pieces(wanted or Wanted(), whole=True)
        return piece.frame

    def require(self, frame: pd.DataFrame, names: Any, role: str) -> None:
        """Raise unless the frame has these columns, naming the likeliest cause."""
        columns = frame.columns.tolist()
        if absent := [name for name in names if name not in frame.columns]:
            hint = ""
            if self.lacks_header:
                hint = " It was read as having no header; if it has one, pass --header or --skip."
            elif len(columns) == 1 and not self.is_typed:
                hint = " It was read as one column; if it has more, pass --delimiter."
            raise ValueError(
                f"{self.name} has no column {show_few(absent)} ({role}). Its columns are "
                f"{show_few(columns, 30)}.{hint}{self._assumed}"
            )

    @contextmanager
    def locating(self, frame: pd.DataFrame) -> Iterator[None]:
        """Adds the line to an error about one of the frame's cells."""
        try:
            yield
        except CellError as error:
            if error.column not in frame.columns:
                raise
            found = np.flatnonzero(frame[error.column].astype("str") == error.text)
            where = f"{self.name}, {self.place(frame.index[int(found[0])])}: " if len(found) else ""
            cause, in_python, on_command_line = error.args[:3]
            raise FixableError(where + cause, in_python, on_command_line + self._assumed) from None


def _one(grids: list[Grid]) -> list[Grid]:
    return [joined(grids)] if grids else []


def _concatenated(tables: list[Any]) -> list[Any]:
    try:
        return [pa.concat_tables(tables, promote_options="permissive")] if tables else []
    except pa.ArrowTypeError as error:
        raise ValueError(
            f"its files differ in a column's type ({error}). Save them alike."
        ) from None
