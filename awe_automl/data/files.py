"""Reads CSV, TSV and Parquet files into frames of text cells, or of their own types."""

import glob
import re
import unicodedata
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from awe_automl.data import AnyArray, show_few
from awe_automl.data.cells import MAX_COLUMNS, MAX_ROWS, cells_of
from awe_automl.data.columns import Spelling, ambiguous_number, type_column
from awe_automl.data.number_text import (
    MISSING_IN_FILES,
    Marks,
    folded,
    marks_for,
    marks_in,
    read_numeral,
)
from awe_automl.data.table import Schema
from awe_automl.data.targets import MAX_CLASSES

_CELLS_A_BATCH = 2_000_000
_NO_TEXT = pa.scalar(None, pa.string())
# A file that is read whole may grow this many times in memory, or to this many bytes.
_MOST_GROWTH, _ALWAYS_ALLOWED = 400, 256 * 2**20
_LAYOUT_HINT = (
    "Check that all lines end alike and have the same number of cells (a line of spaces has one), "
    "or pass --delimiter, --skip, --header, --no-header or --encoding."
)


@cache
def _missing_but(known: tuple[str, ...]) -> Any:
    return pa.array([text for text in MISSING_IN_FILES if text not in known])


def _composed(column: Any) -> Any:
    """Accents as one character each, and plain spaces, however the file stored them."""
    if pc.all(pc.string_is_ascii(column)).as_py() is not False:
        return column
    encoded = column.dictionary_encode()
    spaced = pc.replace_substring(encoded.dictionary, "\u00a0", " ")
    texts = [unicodedata.normalize("NFC", text) for text in spaced.to_pylist()]
    return pa.array(texts, column.type).take(encoded.indices)


@dataclass
class TableFile:
    """A file, with what the user said about its layout. None leaves a matter to DuckDB."""

    path: Path
    delimiter: str | None = None
    header: bool | None = None
    skip: int | None = None
    encoding: str | None = None
    spelling: Spelling = Spelling()  # noqa: RUF009
    n_empty_rows: int = 0

    @property
    def is_parquet(self) -> bool:
        return self.path.suffix.lower() in (".parquet", ".pq")

    def _text_batches(self) -> Iterator[Any]:
        import duckdb

        options: dict[str, Any] = {
            "sep": self.delimiter,
            "header": self.header,
            "skiprows": self.skip,
            "encoding": self.encoding,
        }
        settings: dict[str, Any] = {
            "autoinstall_known_extensions": False,
            "threads": 1,
            "memory_limit": "1GB",
            "temp_directory": "",
        }
        try:
            with duckdb.connect(config=settings) as connection:
                connection.execute("SET enable_progress_bar = false")
                # Left to guess, DuckDB takes apostrophes for quotes, and # for a comment.
                relation = connection.read_csv(
                    glob.escape(str(self.path.resolve())),
                    all_varchar=True,
                    quotechar='"',
                    comment="",
                    hive_partitioning=False,
                    **{name: value for name, value in options.items() if value is not None},
                )
                yield from relation.to_arrow_reader(
                    max(100, _CELLS_A_BATCH // len(relation.columns))
                )
        except (duckdb.Error, OSError) as error:
            cause = " ".join(" ".join(str(error).split("Possible")[0].splitlines()[:3]).split())
            if "unicode" in str(error).lower():
                cause = (
                    "it is not UTF-8 text. Save it as UTF-8, or pass --encoding latin-1 or utf-16"
                )
            raise ValueError(
                f"Cannot read {str(self.path)!r}: {cause[:300].rstrip('.')}. {_LAYOUT_HINT}"
            ) from None

    def _parquet_batches(self) -> Iterator[Any]:
        import pyarrow.parquet as pq

        try:
            with pq.ParquetFile(self.path, buffer_size=2**20, pre_buffer=False) as file:
                yield from file.iter_batches(max(100, _CELLS_A_BATCH // max(1, len(file.schema))))
        except (pa.ArrowInvalid, OSError) as error:
            raise ValueError(f"Cannot read {str(self.path)!r} as Parquet: {error}") from None

    def _clean(self, batch: Any, known_words: Mapping[str, Collection[Any]]) -> Any:
        names = {name.strip(): name for name in known_words}
        columns = [_composed(pc.utf8_trim_whitespace(column)) for column in batch.columns]
        filled = np.zeros(len(batch), dtype=bool)
        for column in columns:
            if not filled.all():
                filled |= pc.binary_length(column).fill_null(0).to_numpy() > 0
        cleaned = {}
        for name, column in zip(batch.schema.names, columns, strict=True):
            name = names.get(name, name)
            known = known_words.get(name, ())
            missing = _missing_but(tuple(text for text in MISSING_IN_FILES if text in known))
            cleaned[name] = pc.if_else(pc.is_in(column, missing), _NO_TEXT, column)
        if len(columns) == 1 or filled.all():
            return pa.record_batch(cleaned)
        self.n_empty_rows += int((~filled).sum())
        return pa.record_batch(cleaned).filter(pa.array(filled))

    def _batches(self, known_words: Mapping[str, Collection[Any]]) -> Iterator[tuple[int, Any]]:
        if not self.path.is_file():
            raise FileNotFoundError(f"There is no file {str(self.path)!r}.")
        any_rows = False
        for batch in self._parquet_batches() if self.is_parquet else self._text_batches():
            if batch.num_columns > MAX_COLUMNS:
                raise ValueError(
                    f"The file has {batch.num_columns:,} columns, and the limit is {MAX_COLUMNS:,}."
                )
            cleaned = batch if self.is_parquet else self._clean(batch, known_words)
            any_rows |= len(cleaned) > 0
            yield batch.nbytes, cleaned
        if not any_rows:
            raise ValueError(f"{str(self.path)!r} has no rows of data.")

    def frames(self, known_words: Mapping[str, Collection[Any]]) -> Iterator[pd.DataFrame]:
        """The file in pieces of bounded size. A known word, such as "NA", is not missing."""
        return (batch.to_pandas() for _, batch in self._batches(known_words) if len(batch))

    def read(self, known_words: Mapping[str, Collection[Any]] | None = None) -> pd.DataFrame:
        """The whole file."""
        batches, n_bytes, n_rows = [], 0, 0
        for size, batch in self._batches(known_words or {}):
            batches.append(batch)
            n_bytes, n_rows = n_bytes + size, n_rows + len(batch)
            limit = max(_ALWAYS_ALLOWED, _MOST_GROWTH * self.path.stat().st_size)
            if n_bytes > limit or n_rows > MAX_ROWS:
                raise ValueError(
                    f"{str(self.path)!r} unpacks to more than {limit // 2**20:,} MB or "
                    f"{MAX_ROWS:,} rows, which is the limit for a file of its size. If that is "
                    "expected, save it uncompressed or with fewer rows."
                )
        frame: pd.DataFrame = pa.Table.from_batches(batches).to_pandas()
        return frame.reset_index(drop=True)

    def require(self, frame: pd.DataFrame, names: Collection[str], role: str) -> None:
        """Raise unless the frame has these columns, naming the likeliest cause."""
        columns = [str(name) for name in frame.columns]
        if absent := [name for name in names if name not in columns]:
            hint = ""
            if not self.is_parquet and len(columns) == 1:
                hint = f" It was read as one column. {_LAYOUT_HINT}"
            elif not self.is_parquet and has_no_header(columns):
                hint = f" It was read as having no header. {_LAYOUT_HINT}"
            elif not self.is_parquet and any(has_no_header([name]) for name in columns):
                hint = " If a title or a second header is above the names, pass --skip N."
            if folded(absent[0]) in map(folded, columns):
                hint = " Names must match in case too."
            raise ValueError(
                f"{str(self.path)!r} has no column {show_few(absent)} ({role}). Its columns are "
                f"{show_few(columns, 30)}.{hint}"
            )


def has_no_header(names: Collection[str]) -> bool:
    """Whether these are the names that DuckDB makes up."""
    return all(re.fullmatch(r"column\d+", name) for name in names)


def mistyped(column: "pd.Series[Any]") -> dict[str, str]:
    """Rare texts that are a common one but for case, spacing or a full stop, each with that one."""
    if not pd.api.types.is_string_dtype(column) or column.head(5000).nunique() > MAX_CLASSES:
        return {}
    if not column.head(50).str.contains(r"[^\d.,+-]").any():  # numbers
        return {}
    commonest: dict[str, tuple[str, int]] = {}
    found = {}
    for text, count in column.value_counts().head(MAX_CLASSES).items():
        other, most = commonest.setdefault(folded(str(text)), (str(text), count))
        if count <= most / 10:
            found[str(text)] = other
    return found


def refuse_other_marks(frame: pd.DataFrame, schema: Schema) -> None:
    """Raise if the file's own decimal mark would read a value otherwise than the model's does."""
    pairs = zip(schema.names, schema.types, strict=True)
    types = {
        name: own
        for name, own in pairs
        if own.kind == "number" and name in frame and frame[name].dtype == "str"
    }
    if not any(
        own.decimal == "," or frame[name].str.contains(",", regex=False).any()
        for name, own in types.items()
    ):
        return
    numerals = {
        (name, text): numeral
        for name in types
        for text in frame[name].dropna().unique()
        if (numeral := read_numeral(text))
    }
    decimal = marks_in(numerals.values()).decimal
    for (name, text), numeral in numerals.items():
        known = Marks(types[name].decimal, types[name].thousands)
        if decimal in (".", ",") and numeral.resolve(known) != numeral.resolve(marks_for(decimal)):
            raise ambiguous_number(name, text)


def read_target(column: "pd.Series[Any]", spelling: Spelling) -> tuple[AnyArray, AnyArray | None]:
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
    if typed.words and len(pd.unique(typed.numbers)) > 20:
        raise ValueError(
            f"The target {column.name!r} holds numbers, but also {show_few(typed.words)}. "
            "Correct those cells, or leave them empty."
        )
    if np.isnan(typed.numbers).any():
        return labels, None
    if column.astype("str").str.fullmatch(r"0|-?[1-9]\d{0,14}").all():
        return typed.numbers.astype(np.int64), typed.numbers
    return labels, typed.numbers
