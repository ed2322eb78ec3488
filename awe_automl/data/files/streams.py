"""Finds a file's format, and turns the bytes of text into UTF-8 with one kind of line end."""

import codecs
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import pyarrow as pa
lazy import chardet

from awe_automl.data.files.grid import Tell

# Large enough to spread the cost of each column, and small enough to bound a batch's memory.
BLOCK_BYTES = 8 * 2**20
LONGEST_ROW = 64 * 2**20
SUPPORTED = "Save it as CSV, TSV, Parquet, JSON Lines or an .xlsx workbook."

_COMPRESSIONS = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd", b"BZh91AY": "bz2"}
_SIGNATURES = {
    b"\xd0\xcf\x11\xe0": "an .xls or password-protected workbook",
    b"%PDF": "a PDF",
    b"SQLite format": "a SQLite database",
    b"ARROW1": "an Arrow or Feather file",
    b"\x93NUMPY": "a NumPy file",
    b"\x89HDF": "an HDF5 file",
    b"\x80\x04\x95": "a pickle",
    b"\x80\x05\x95": "a pickle",
    b"\xfd7zXZ": "an xz archive",
    b"7z\xbc\xaf": "a 7z archive",
    b"Obj\x01": "an Avro file",
    b"$FL2": "an SPSS file",
    b"<stata_dta>": "a Stata file",
    b"<?xml": "an XML file",
}
_SUFFIXES = re.compile(
    r"\.(xls|xlsb|ods|numbers|docx?|pdf|html?|xml|ya?ml|toml|arff|orc|avro|feather|arrow|sav|dta"
    r"|sas7bdat|xpt|rds|rdata|mat|npy|npz|h5|hdf5|pkl|pickle|db|sqlite|duckdb|zip|tar|tgz|png|jpe?g)"
)
_LOOKAHEAD = 16


def unsupported(what: str) -> ValueError:
    return ValueError(f"it is {what}, which is an unsupported format. {SUPPORTED}")


def format_of(head: bytes, path: Path) -> str:
    """ "parquet", "workbook", "text" or the name of a compression. Raises for any other."""
    suffix = path.suffix.lower()
    if head.startswith(b"PAR1") or suffix in (".parquet", ".pq"):
        return "parquet"
    if head.startswith(b"PK\x03\x04") and not _SUFFIXES.fullmatch(suffix):
        return "workbook"
    for signature, what in _SIGNATURES.items():
        if head.startswith(signature):
            raise unsupported(what)
    if _SUFFIXES.fullmatch(suffix) or path.name.lower().endswith(".tar.gz"):
        raise unsupported(f"a {'.tar' * (suffix == '.gz')}{suffix} file")
    return next((name for start, name in _COMPRESSIONS.items() if head.startswith(start)), "text")


def head_of(stream: IO[bytes]) -> bytes:
    """The first bytes, which `format_of` needs."""
    return stream.read(_LOOKAHEAD)


def chunks_of(stream: IO[bytes], head: bytes, compression: str) -> Iterator[bytes]:
    """The bytes of a text file. A compressed one is at its start, and any other past `head`."""
    if compression != "text":
        stream, head = pa.CompressedInputStream(pa.PythonFile(stream, mode="r"), compression), b""
    while chunk := head + stream.read(BLOCK_BYTES):
        head = b""
        yield chunk


def _detected(chunk: bytes, tell: Tell) -> str:
    # The sample starts on the line where the text stops being plain.
    first = re.search(rb"[^\x01-\x7f]", chunk)
    start = chunk.rfind(b"\n", 0, first.start() if first else 0) + 1
    # The Baltic code page is mostly picked for text that is really Windows-1252.
    options = {"encoding_era": chardet.EncodingEra.MODERN_WEB, "exclude_encodings": ["cp1257"]}
    encoding = chardet.detect(chunk[start:], prefer_superset=True, **options)["encoding"]  # type: ignore[arg-type]
    if encoding is None:
        raise unsupported("not text")
    if not encoding.lower().startswith("utf"):
        text = chunk[start : start + 10_000].decode(encoding, "replace")
        word = re.search(r"\w{0,12}[^\x00-\x7f]\w{0,12}", text)
        example = f", as in {word[0]!r}" if word else ""
        tell(f"Read the text as {encoding}{example}. If that is wrong, pass --encoding.")
    return encoding


def _as_utf8(chunks: Iterator[bytes], encoding: str | None, tell: Tell) -> Iterator[bytes]:
    """Plain ASCII reads the same in any codec that is detected, so detection waits for more."""
    decoder, n_lines = None, 0
    for chunk in chunks:
        if encoding is None and chunk.isascii() and b"\0" not in chunk:
            n_lines += chunk.count(b"\n")
            yield chunk
            continue
        encoding = encoding or _detected(chunk, tell)
        decoder = decoder or codecs.getincrementaldecoder(encoding)()
        try:
            text = decoder.decode(chunk, final=len(chunk) < BLOCK_BYTES).encode()
        except UnicodeError as error:
            before = chunk[: getattr(error, "start", 0)].decode(encoding, "replace")
            raise ValueError(
                f"line {n_lines + before.count(chr(10)) + 1} is not {encoding} text. Pass the "
                "file's --encoding, or save it as UTF-8."
            ) from None
        n_lines += text.count(b"\n")
        # Byte-order marks recur where files were joined, and fixed-width exports pad with NULs.
        yield text.replace(codecs.BOM_UTF8, b"").replace(b"\0", b"")


def blocks_of(chunks: Iterator[bytes], encoding: str | None, tell: Tell) -> Iterator[bytes]:
    """Runs of whole lines of UTF-8, each line ending in a line feed alone."""
    rest = b""
    for chunk in _as_utf8(chunks, encoding, tell):
        # A carriage return at the very end may be half of a line end.
        end = max(chunk.rfind(b"\n"), chunk.rfind(b"\r", 0, -1)) + 1
        block, rest = (rest + chunk[:end], chunk[end:]) if end else (b"", rest + chunk)
        if len(rest) > LONGEST_ROW:
            raise ValueError(f"it has a line of over {LONGEST_ROW // 2**20} MB. {SUPPORTED}")
        if block:
            yield _with_line_feeds(block)
    if rest:
        yield _with_line_feeds(rest + b"\n")


def _with_line_feeds(block: bytes) -> bytes:
    return block.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in block else block
