"""Writes files so that a failure leaves the old one whole, and text stays text."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

_FORMULA = r"^(\s*[=+\-@]|[\t\r])"
_SIGNED_NUMBER = r"^[+-](\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """A new file that takes the place of `path` only once it is complete."""
    if Path(path).exists() and not Path(path).is_file():
        with Path(path).open("wb") as stream:  # a pipe or a device has nothing to lose
            yield stream
        return
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {os.fspath(path)!r}: its folder does not exist.")
    draft = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.tmp")
    try:
        with draft.open("xb") as stream:
            if target.exists():
                shutil.copymode(target, draft)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _csv_cells(values: Any) -> Any:
    if values.dtype.kind in "fiu":
        return pa.array(values, from_pandas=True).cast(pa.large_string()).fill_null("")
    text = pa.array(pd.Series(values).astype("str"), pa.large_string()).fill_null("")
    formula = pc.and_not(
        pc.match_substring_regex(text, _FORMULA), pc.match_substring_regex(text, _SIGNED_NUMBER)
    )
    text = pc.if_else(formula, pc.utf8_replace_slice(text, 0, 0, "'"), text)
    quoted = pc.replace_substring_regex(
        pc.replace_substring(text, '"', '""'), r"(?s)^(.*)$", r'"\1"', max_replacements=1
    )
    # Spreadsheets in many countries split on semicolons, so those are quoted too.
    return pc.if_else(pc.match_substring_regex(text, '[",;\t\r\n]'), quoted, text)


def csv_bytes(frame: pd.DataFrame, header: bool = True) -> bytes:
    """CSV in which text that a spreadsheet would run as a formula starts with an apostrophe."""
    lines = [",".join(_csv_cells(frame.columns.astype("str")).to_pylist())] if header else []
    if len(frame):
        cells = [_csv_cells(column) for _, column in frame.items()]
        lines += pc.binary_join_element_wise(*cells, pa.scalar(",", pa.large_string())).to_pylist()
    return "\n".join([*lines, ""]).encode()


def write_csv(frame: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    with replacing(path) as stream:
        stream.write(csv_bytes(frame))
