"""A sheet of an .xlsx workbook, as rows of text. Its line numbers are the sheet's row numbers."""

import re
import zipfile
from typing import IO, Any

from awe_automl.data import show_few
from awe_automl.data.files.grid import Record, Tell, Wanted
from awe_automl.data.files.header import HEAD_ROWS, named_header
from awe_automl.data.files.streams import unsupported
from awe_automl.data.number_text import exact_text

# A sheet is held as one full rectangle, of about 40 bytes a cell.
_MOST_CELLS = 100_000_000
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c r="([A-Z]+)(\d+)"[^>]*[^/]>')
_DIMENSION = re.compile(rb'dimension ref="(?:\w+:)?([A-Z]+)(\d+)"')


def _n_cells(references: list[tuple[bytes, bytes]]) -> int:
    letters = max((own for own, _ in references), key=lambda own: (len(own), own), default=b"A")
    n_columns = sum(
        (letter - ord("A") + 1) * 26**place for place, letter in enumerate(letters[::-1])
    )
    return int(n_columns * max((int(row) for _, row in references), default=0))


def _check_size(stream: IO[bytes], most_bytes: int) -> None:
    with zipfile.ZipFile(stream) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise unsupported("a zip archive other than an .xlsx workbook")
        if sum(member.file_size for member in archive.infolist()) > most_bytes:
            raise ValueError(f"it unpacks to more than {most_bytes // 2**20:,} MB. Save it as CSV.")
        for name in archive.namelist():
            if re.fullmatch(r"xl/worksheets/[^/]+\.xml", name):
                with archive.open(name) as sheet:
                    declared = _DIMENSION.findall(sheet.read(4096))
                # Formatting alone can stretch the declared size, so then the values decide.
                is_doubtful = not declared or _n_cells(declared) > _MOST_CELLS
                if is_doubtful and _n_cells(_FILLED_CELL.findall(archive.read(name))) > _MOST_CELLS:
                    raise ValueError(
                        f"a sheet spans over {_MOST_CELLS:,} cells. Delete any stray cell far from "
                        "the table, or save it as CSV."
                    )
    stream.seek(0)


def _text_of(value: Any) -> str:
    if isinstance(value, float):
        return exact_text(value)
    return value if isinstance(value, str) else str(value)


def _records_of(sheet: Any) -> list[Record]:
    rows, first = sheet.to_python(), (sheet.start or (0, 0))[0] + 1
    return [Record(line, list(map(_text_of, row))) for line, row in enumerate(rows, first)]


def sheet_records(
    stream: IO[bytes], sheet: str | None, wanted: Wanted, most_bytes: int, tell: Tell
) -> list[Record]:
    """The rows of the named sheet, or else of the first that has the wanted columns."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        _check_size(stream, most_bytes)
        book = CalamineWorkbook.from_filelike(stream)
        names = book.sheet_names
        if sheet is not None:
            by_number = (
                names[int(sheet) - 1 : int(sheet)] if sheet.isdecimal() and int(sheet) else []
            )
            if not (
                chosen := [own for own in names if own.casefold() == sheet.casefold()] or by_number
            ):
                raise ValueError(
                    f"it has no sheet {sheet!r}. Pass --sheet with one of {show_few(names, 20)}."
                )
            return _records_of(book.get_sheet_by_name(chosen[0]))
        visible = [
            own.name for own in book.sheets_metadata if own.visible == SheetVisibleEnum.Visible
        ]
        found = None
        for name in visible or names:
            records = _records_of(book.get_sheet_by_name(name))
            has_names = bool(records) and named_header(records[:HEAD_ROWS], wanted) is not None
            if has_names or (records and found is None):
                found = name, records
            if has_names:
                break
    except (CalamineError, zipfile.BadZipFile) as error:
        raise ValueError(f"it is a damaged workbook ({error}). Save it again.") from None
    if found and len(names) > 1:
        tell(f"Read the sheet {found[0]!r}, of {show_few(names)}. Pass --sheet for another.")
    return found[1] if found else []
