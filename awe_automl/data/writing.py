"""Writes files so that a failure leaves the old one whole, and text stays text."""

import os
import secrets
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

# A sign starts a formula only if something follows that could be run or referred to.
_FORMULA = r"(?s)^(\s*[=+\-@].*[\pL\pN(\"'|!]|[\t\r])"
_SIGNED_NUMBER = r"^\s*[+-][$€£¥]?(\d[\d.,]*|[.,]\d+)([eE][+-]?\d+)?%?\s*$"
_DRAFT_SUFFIX = ".awe-draft"


def _is_same(first: Path, second: Path) -> bool:
    """Through links, and whether or not they exist yet."""
    both_exist = first.exists() and second.exists()
    return first.samefile(second) if both_exist else first.resolve() == second.resolve()


def files_under(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Every file in a folder, through links too, except one back to a folder `above`."""
    inside = above | {folder.resolve()}
    for path in folder.iterdir():
        if path.is_file():
            yield path
        elif path.is_dir() and path.resolve() not in inside:
            yield from files_under(path, inside)


def _is_inside(path: Path, folder: Path) -> bool:
    """Whether reading the folder would read the path, as it is spelled or through a link."""
    if not folder.is_dir():
        return False
    as_spelled = Path(os.path.normpath(path.absolute()))
    parents = {*path.resolve().parents, *(parent.resolve() for parent in as_spelled.parents)}
    return folder.resolve() in parents or any(_is_same(path, file) for file in files_under(folder))


def refuse_overwriting(inputs: Mapping[str, Path], outputs: Mapping[str, Path]) -> None:
    """Raise if an output is an input, is inside one, or is another output. Keys are their roles."""
    taken = dict(inputs)
    for role, path in outputs.items():
        if path.exists() and not path.is_file():  # a pipe or a device has nothing to lose
            continue
        if not path.resolve().parent.is_dir():
            raise FileNotFoundError(f"Cannot write {str(path)!r}: its folder does not exist.")
        for other_role, other in taken.items():
            is_inside = _is_inside(path, other)
            if is_inside or _is_same(path, other):
                raise ValueError(
                    f"{role} would write {'into' if is_inside else 'over'} {other_role}, "
                    f"{str(path.resolve())!r}. Write to another path."
                )
        taken[f"the output of {role}"] = path


def _lock(stream: IO[bytes]) -> None:
    """Held until the stream closes or its process dies. Raises OSError if another has it."""
    if sys.platform != "win32":  # there, an open file cannot be deleted in any case
        import fcntl

        fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)


def _new_draft(folder: Path) -> IO[bytes]:
    """Deletes the drafts that killed processes left in the folder, and opens a new one."""
    for abandoned in folder.glob(f".*{_DRAFT_SUFFIX}"):
        with suppress(OSError), abandoned.open("r+b") as unused:
            _lock(unused)
            abandoned.unlink()
    while True:
        draft = folder / f".{secrets.token_hex(8)}{_DRAFT_SUFFIX}"
        stream = draft.open("xb")
        try:
            _lock(stream)
        except BlockingIOError:  # another process has just taken it for abandoned
            draft.unlink(missing_ok=True)
        except OSError:  # a file system without locks, on which no draft is ever swept
            pass
        if draft.exists():
            return stream
        stream.close()


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """A new file that takes the place of `path` only once it is complete."""
    if Path(path).exists() and not Path(path).is_file():
        with Path(path).open("wb") as device:  # a pipe or a device has nothing to lose
            yield device
        return
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {os.fspath(path)!r}: its folder does not exist.")
    stream = _new_draft(target.parent)
    draft = Path(stream.name)
    try:
        if target.exists():
            shutil.copymode(target, draft)
        yield stream
        stream.flush()
        os.fsync(stream.fileno())
        if sys.platform == "win32":
            stream.close()
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
        stream.close()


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
