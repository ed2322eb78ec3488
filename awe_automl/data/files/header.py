"""Finds the header among a file's first rows, and gives each column its name."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from awe_automl.data import show_few
from awe_automl.data.cells import MAX_COLUMNS
from awe_automl.data.date_text import looks_like_date
from awe_automl.data.files.grid import Record, Tell, Wanted, lines_text, name_key
from awe_automl.data.number_text import is_missing, read_numeral

# How many rows the layout is judged by. A title or export details fill fewer.
HEAD_ROWS = 100
# Enough of a wide row to tell names from data.
_CELLS_JUDGED = 50
# A header may be repeated in a few forms. A word in more different rows is a value.
_MOST_HEADER_FORMS = 3


class Header(NamedTuple):
    names: list[str]
    n_records: int  # that come before the data
    is_made_up: bool = False


def is_value(cell: str) -> bool:
    """Whether it is a number or a date."""
    return any(map(str.isdigit, cell)) and (read_numeral(cell) is not None or looks_like_date(cell))


def made_up_names(width: int) -> list[str]:
    return [f"column{position:0{len(str(width - 1))}}" for position in range(width)]


def _n_filled(record: Record) -> int:
    return sum(bool(cell.strip()) for cell in record.cells)


def usual_width(records: Sequence[Record]) -> int:
    """The commonest number of cells; of equals, the largest."""
    counts = Counter(len(record.cells) for record in records)
    return max(counts, key=lambda width: (counts[width], width))


def _spans_the_table(record: Record, width: int) -> bool:
    """A title or a row of group names has few different cells."""
    return len({cell.strip() for cell in record.cells} - {""}) > width / 2


def named_header(records: Sequence[Record], wanted: Wanted) -> tuple[int, int] | None:
    """The position of the first row that holds the wanted names, and how many of them."""
    keys = {name_key(name) for name in wanted.names}
    hits = (
        [len(keys.intersection(map(name_key, record.cells))) for record in records] if keys else [0]
    )
    if 2 * (most := max(hits)) < max(len(keys), 1):
        return None
    found = [position for position, n in enumerate(hits) if n == most]
    # A name that rows of all sorts hold, but not the first, is a value: a class, say.
    if (
        found[0]
        and len({frozenset(records[position].cells) for position in found}) > _MOST_HEADER_FORMS
    ):
        return None
    width = max(map(_n_filled, records))
    full = (position for position in found if _spans_the_table(records[position], width))
    return next(full, found[0]), most


def _looks_like_names(records: Sequence[Record]) -> bool:
    """Whether the first row is unlike the others: words above values, or words that never recur."""
    first, *rest = (record.cells[:_CELLS_JUDGED] for record in records)
    below = [[cells[j].strip() for cells in rest if j < len(cells)] for j in range(len(first))]
    tops = [
        cell.strip()
        for cell, column in zip(first, below, strict=True)
        if 2 * sum(map(is_value, column)) > len(column)
    ]
    if tops:
        return any(not is_value(cell) and not is_missing(cell) for cell in tops)
    is_data = (
        is_value(cell) or cell.strip() in column
        for cell, column in zip(first, below, strict=True)
        if cell
    )
    return not any(is_data)


def _first_of_table(records: Sequence[Record]) -> int:
    """The first row that is not a title, where no row holds the wanted names."""
    width = usual_width(records)
    fullest = max(map(_n_filled, records))
    for position, record in enumerate(records):
        # Without names to go by, a sparse row with a value in it may be data, and must stay.
        has_value = any(map(is_value, record.cells[:_CELLS_JUDGED]))
        if len(record.cells) >= width and (_spans_the_table(record, fullest) or has_value):
            return position
    return 0


def heads_the_table(records: Sequence[Record], wanted: Wanted) -> bool:
    """Whether the wanted names are in the table's first row, and not just listed in a later one."""
    named = named_header(records, wanted)
    return named is not None and named[0] <= _first_of_table(records)


def find_header(
    records: Sequence[Record], wanted: Wanted, has_header: bool | None, tell: Tell
) -> Header:
    """`records` are the first rows that are not blank. `has_header` is the user's word, if any."""
    named = None if has_header is False else named_header(records, wanted)
    position = named[0] if named else 0 if has_header is False else _first_of_table(records)
    if has_header is None:
        has_header = named is not None or _looks_like_names(records[position:])
    if not has_header and all(
        len(above.cells) == len(records[position].cells) for above in records[:position]
    ):
        position = 0
    cells = records[position].cells
    if len(cells) > MAX_COLUMNS:
        raise ValueError(f"it has {len(cells):,} columns, and the limit is {MAX_COLUMNS:,}.")
    for above in records[:position]:
        if _n_filled(above) > max(2, len(cells) / 2) and any(map(is_value, above.cells)):
            raise ValueError(
                f"line {above.line} looks like data, but the header is below it, on line "
                f"{records[position].line}. Move the header to the top, or pass --skip "
                f"{records[position].line - 1}."
            )
    if position:
        lines = lines_text([above.line for above in records[:position]])
        tell(f"Skipped {lines}, above the table: {show_few(filter(None, records[0].cells), 2)}.")
    if not has_header:
        return Header(made_up_names(len(cells)), position, is_made_up=True)
    return Header([" ".join(cell.split("\n")).strip() for cell in cells], position + 1)


def resolved_names(names: list[str], wanted: Wanted, tell: Tell) -> list[str]:
    """The names, spelled as they are wanted. Raises if one that matters is repeated."""
    resolved, keys = list(names), [name_key(name) for name in names]
    present, counts = set(names), Counter(keys)
    position_of = {key: position for position, key in enumerate(keys)}
    all_wanted, respelled = set(wanted.all_names), []
    for name in wanted.all_names:
        key = name_key(name)
        if (
            name not in present
            and counts[key] == 1
            and resolved[position_of[key]] not in all_wanted
        ):
            resolved[position_of[key]] = name
            respelled += [(names[position_of[key]], name)] * (
                names[position_of[key]] != name.strip()
            )
    if respelled:
        more = f", and {len(respelled) - 1} more likewise" * (len(respelled) > 1)
        tell("Took the column {!r} for {!r}".format(*respelled[0]) + f"{more}.")
    for name, count in Counter(filter(None, resolved)).items():
        matters = name not in wanted.dropped and (wanted.uses_all or name in all_wanted)
        if count > 1 and matters:
            positions = [position + 1 for position, other in enumerate(resolved) if other == name]
            raise ValueError(
                f"its columns {positions[0]} and {positions[1]} are both named {name!r}. Rename or "
                "delete one of them."
            )
    return resolved
