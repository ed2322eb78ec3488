"""A Parquet file, or a folder of them in the order of their names."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote

import pyarrow as pa
lazy import pyarrow.parquet as pq

from awe_automl.data import show_few
from awe_automl.data.files.grid import TEXT, Tell
from awe_automl.data.writing import files_under

_CELLS_A_BATCH = 2_000_000
_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def _natural(path: Path) -> list[Any]:
    """Sorts part.2 before part.10."""
    return [
        int(piece) if piece.isdecimal() else piece for piece in re.split(r"(\d+)", path.as_posix())
    ]


def _is_parquet(path: Path) -> bool:
    with path.open("rb") as stream:
        return path.suffix.lower() in (".parquet", ".pq") or stream.read(4) == b"PAR1"


def files_in(folder: Path, tell: Tell) -> list[Path]:
    """Names that start with "_" or "." are bookkeeping, as Spark and Hive have it."""
    paths = [
        path
        for path in sorted(files_under(folder), key=_natural)
        if not any(part[0] in "_." for part in path.relative_to(folder).parts)
    ]
    files = [path for path in paths if _is_parquet(path)]
    if not files:
        raise ValueError(
            "it is a folder with no Parquet files, which is an unsupported format. Name a file."
        )
    if others := sorted({path.name for path in set(paths) - set(files)}):
        tell(f"Skipped {show_few(others)}, which is not Parquet.")
    return files


def file_batches(source: Path | IO[bytes]) -> Iterator[Any]:
    try:
        with pq.ParquetFile(source, buffer_size=2**20, pre_buffer=False) as file:
            yield from file.iter_batches(max(100, _CELLS_A_BATCH // max(1, len(file.schema))))
    except (pa.ArrowException, OSError) as error:
        part = f"{source.name} is" if isinstance(source, Path) else "it is"
        raise ValueError(
            f"{part} not a whole Parquet file ({error}). Copy or save it again."
        ) from None


def folder_batches(folder: Path, files: Sequence[Path]) -> Iterator[Any]:
    """Subfolders named as `column=value` give that column."""
    names: list[str] = []
    for path in files:
        parts = [part.split("=", 1) for part in path.relative_to(folder).parts[:-1] if "=" in part]
        for batch in file_batches(path):
            for key, value in parts:
                if unquote(key) not in batch.schema.names:
                    cell = pa.scalar(None if value == _NO_PARTITION else unquote(value), TEXT)
                    batch = batch.append_column(unquote(key), pa.repeat(cell, len(batch)))
            # pandas stores the row labels of some frames, and not of others.
            columns = [name for name in batch.schema.names if not name.startswith("__index_level_")]
            names = names or columns
            if differing := set(columns) ^ set(names):
                raise ValueError(
                    f"{path.name} and {files[0].name} differ in the column "
                    f"{show_few(sorted(differing))}. Give all the files the same columns."
                )
            yield batch if batch.schema.names == names else batch.select(names)
