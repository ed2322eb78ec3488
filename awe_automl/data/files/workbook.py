"""A sheet of an .xlsx workbook, as rows of text. Its line numbers are the sheet's row numbers."""

import re
import zipfile
from typing import IO, Any

lazy from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from awe_automl.data import show_few
from awe_automl.data.files.grid import Record, Tell, Wanted
from awe_automl.data.files.header import HEAD_ROWS, heads_the_table, named_header
from awe_automl.data.files.streams import unsupported
from awe_automl.data.number_text import exact_text

# A sheet is held as one full rectangle, of about 40 bytes a cell.
_MOST_CELLS = 100_000_000
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c r="([A-Z]+)(\d+)"[^>]*[^/]>')
_DIMENSION = re.compile(rb'dimension ref="(?:\w+:)?([A-Z]+)(\d+)"')
_UNSAVED_FORMULA = re.compile(rb"</(?:\w+:)?f><(?:\w+:)?v(?: ?/>|></)|</(?:\w+:)?f></")
_SHEET = re.compile(r"xl/worksheets/[^/]+\.xml")


def _n_cells(references: list[tuple[bytes, bytes]]) -> int:
    letters = max(
        (name for name, _ in references), key=lambda name: (len(name), name), default=b"A"
    )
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
            if _SHEET.fullmatch(name):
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


def _has_unsaved_formula(stream: IO[bytes]) -> bool:
    """Programs other than spreadsheets write a formula without its value."""
    with zipfile.ZipFile(stream) as archive:
        sheets = map(archive.read, filter(_SHEET.fullmatch, archive.namelist()))
        found = any(b"f>" in sheet and _UNSAVED_FORMULA.search(sheet) for sheet in sheets)
    stream.seek(0)
    return found


def _text_of(value: Any) -> str:
    if isinstance(value, float):
        return exact_text(value)
    return value if isinstance(value, str) else str(value)


def _records_of(sheet: Any) -> list[Record]:
    rows, (top, left) = sheet.to_python(), sheet.start or (0, 0)
    # A cell that is merged down a column holds the value of all those rows.
    for (first, column), (last, last_column) in sheet.merged_cell_ranges or ():
        if (
            column == last_column
            and top <= first < top + len(rows)
            and 0 <= column - left < len(rows[0])
        ):
            for row in rows[first - top + 1 : last - top + 1]:
                row[column - left] = rows[first - top][column - left]
    return [Record(line, list(map(_text_of, row))) for line, row in enumerate(rows, top + 1)]


def _named_sheet(names: list[str], sheet: str) -> str:
    by_number = names[int(sheet) - 1 : int(sheet)] if sheet.isdecimal() and int(sheet) else []
    if not (chosen := [name for name in names if name.casefold() == sheet.casefold()] or by_number):
        raise ValueError(
            f"it has no sheet {sheet!r}. Pass --sheet with one of {show_few(names, 20)}."
        )
    return chosen[0]


def _likeliest_sheet(book: Any, names: list[str], wanted: Wanted) -> tuple[str, list[Record]]:
    """The first that the wanted names head; else that has them anywhere; else that has cells."""
    best: tuple[int, str, list[Record]] = 0, names[0], []
    for name in names:
        records = _records_of(book.get_sheet_by_name(name))
        if not (head := [record for record in records[:HEAD_ROWS] if any(record.cells)]):
            continue
        if heads_the_table(head, wanted):
            return name, records
        rank = 1 + (named_header(head, wanted) is not None)
        best = (rank, name, records) if rank > best[0] else best
    return best[1:]


def sheet_records(
    stream: IO[bytes], sheet: str | None, wanted: Wanted, most_bytes: int, assume: Tell
) -> list[Record]:
    """The rows of the named sheet, or else of the one that has the wanted columns."""
    try:
        _check_size(stream, most_bytes)
        if _has_unsaved_formula(stream):
            assume(
                "It has formulas with no saved value, which read as empty. To work them out, save "
                "it from a spreadsheet."
            )
        book = CalamineWorkbook.from_filelike(stream)
        names = book.sheet_names
        if sheet is not None:
            return _records_of(book.get_sheet_by_name(_named_sheet(names, sheet)))
        visible = [
            tab.name for tab in book.sheets_metadata if tab.visible == SheetVisibleEnum.Visible
        ]
        name, records = _likeliest_sheet(book, visible or names, wanted)
    except (CalamineError, zipfile.BadZipFile) as error:
        raise ValueError(f"it is a damaged workbook ({error}). Save it again.") from None
    if len(names) > 1:
        assume(f"Read the sheet {name!r}, of {show_few(names)}. Pass --sheet for another.")
    return records
