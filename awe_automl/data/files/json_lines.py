"""JSON Lines: an object a line, whose keys are the columns."""

import json
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from awe_automl.data.files.grid import TEXT, Grid, name_key


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        raise ValueError(
            f"it repeats the key {Counter(key for key, _ in pairs).most_common()[0][0]!r}"
        )
    return members


# Numbers stay as they were typed, as in any other text file.
_decoder = json.JSONDecoder(
    parse_float=str, parse_int=str, parse_constant=str, object_pairs_hook=_without_repeats
)


def _text_of(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    return str(value) if isinstance(value, bool) else json.dumps(value, ensure_ascii=False)


def _row_of(line: str, number: int) -> dict[str, Any]:
    try:
        row = _decoder.decode(line)
        if not isinstance(row, dict):
            raise ValueError("it is another kind of value")
    except (RecursionError, ValueError) as error:
        raise ValueError(
            f"line {number} is not one JSON object ({getattr(error, 'msg', error)}). JSON Lines "
            "has an object on each line; any other JSON is an unsupported format."
        ) from None
    return row


def _check_new_keys(row: dict[str, Any], number: int, keys: dict[str, Any]) -> None:
    if all(
        isinstance(value, dict) or (isinstance(value, list) and len(row) > 1)
        for value in row.values()
    ):
        raise ValueError(
            f"line {number} holds a whole table, which is an unsupported format. Write an object "
            "for each row on a line of its own, as to_json(orient='records', lines=True) does."
        )
    lacking = {name_key(key): key for key in keys.keys() - row.keys()}
    for key in row.keys() - keys.keys():
        if earlier := lacking.get(name_key(key)):
            raise ValueError(
                f"line {number} has the key {key!r}, but earlier lines have {earlier!r}. "
                "Spell them alike."
            )


def json_grids(blocks: Iterator[bytes], skip: int) -> Iterator[Grid]:
    """A key that a row lacks is a missing value, and a new key adds a column at the end."""
    keys: dict[str, Any] = {}
    first = 1
    for block in blocks:
        lines = block.decode().split("\n")[:-1]
        rows = {
            n: _row_of(line, n) for n, line in enumerate(lines, first) if n > skip and line.strip()
        }
        first += len(lines)
        for number, row in rows.items():
            if not row.keys() <= keys.keys():
                _check_new_keys(row, number, keys)
                keys.update(row)
        columns = [
            pa.array([_text_of(row.get(key)) for row in rows.values()], TEXT) for key in keys
        ]
        if keys:
            yield Grid([key.strip() for key in keys], columns, np.array(list(rows), dtype=np.int64))
