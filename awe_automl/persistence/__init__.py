"""The model file: a zip archive of one JSON document and arrays. See docs/model-file.md."""

import io
import json
import os
import zipfile
from pathlib import Path
from typing import IO

import awe_automl
from awe_automl.data.writing import replacing
from awe_automl.persistence import version_1, version_2
from awe_automl.persistence.records import Fitted, NeedsNewerRelease, Stored

__all__ = ["FORMAT_VERSION", "Fitted", "Stored", "from_bytes", "read", "to_bytes", "write"]

# A new optional field or kind needs no new version. For any other change: add a reader, keep the
# older ones, add files of the new version to tests/stored_models, and update docs/model-file.md.
_READERS = {1: version_1.read, 2: version_2.read}
FORMAT_VERSION = max(_READERS)
_DOCUMENT = "model.json"


def _write(stored: Stored, stream: IO[bytes]) -> None:
    document, members = version_2.write(stored)
    header = {
        "format": "awe_automl",
        "format_version": FORMAT_VERSION,
        "written_by": awe_automl.__version__,
    }
    with zipfile.ZipFile(stream, "w") as archive:
        # A ZipInfo's date is fixed, so the same model gives the same bytes.
        archive.writestr(zipfile.ZipInfo(_DOCUMENT), json.dumps(header | document, allow_nan=False))
        for name, parts in members.items():
            entry = zipfile.ZipInfo(name)
            entry.file_size = sum(map(len, parts))
            with archive.open(entry, "w") as member:
                for part in parts:
                    member.write(part)


def _read_archive(archive: zipfile.ZipFile, size: int) -> Stored:
    members = archive.infolist()
    # With nothing compressed, and nothing read twice, no file can unpack to more than its size.
    total = sum(max(member.file_size, member.compress_size) for member in members)
    if total > size or any(member.compress_type for member in members):
        raise ValueError("its members are compressed, or larger than the file")
    unread = set(archive.namelist())

    def read_member(name: str) -> bytes:
        unread.remove(name)
        return archive.read(name)

    document = json.loads(read_member(_DOCUMENT))
    if (version := document["format_version"]) > FORMAT_VERSION:
        raise NeedsNewerRelease(f"format version {version}")
    return _READERS[version](document, read_member)


def _read(stream: IO[bytes], label: str) -> Stored:
    try:
        size = stream.seek(0, os.SEEK_END)
        with zipfile.ZipFile(stream) as archive:
            return _read_archive(archive, size)
    except MemoryError:
        raise
    except NeedsNewerRelease as unknown:
        raise unknown.explained(label) from None
    except Exception as error:
        raise ValueError(
            f"{label} is damaged, or is not an awe_automl model file "
            f"({str(error)[:200] or type(error).__name__}). Copy or save it again."
        ) from error


def write(stored: Stored, path: str | os.PathLike[str]) -> None:
    """If writing fails, any file already at `path` stays whole."""
    with replacing(path) as stream:
        _write(stored, stream)


def read(path: str | os.PathLike[str]) -> Stored:
    """Raises ValueError if the file is damaged, or needs a newer release."""
    with Path(path).open("rb") as stream:
        return _read(stream, repr(os.fspath(path)))


def to_bytes(stored: Stored) -> bytes:
    stream = io.BytesIO()
    _write(stored, stream)
    return stream.getvalue()


def from_bytes(content: bytes, label: str) -> Stored:
    """`label` is what an error calls the content."""
    return _read(io.BytesIO(content), label)
