"""The user's own values in JSON: parameters, labels and categories.

A value that JSON lacks is an object whose "$" is one of the fixed tags here.
"""

import datetime as dt
import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from awe_automl.data import AnyArray
from awe_automl.persistence.records import NeedsNewerRelease

Builders = Mapping[str, Callable[[dict[str, Any]], Any]]
_PLAIN_TYPES = frozenset({str, int, bool, type(None)})


def _encoded_array(array: AnyArray) -> dict[str, Any]:
    cells = array.astype(np.int64) if array.dtype.kind in "mM" else array
    return {
        "$": "array",
        "dtype": array.dtype.newbyteorder("<").str,
        "shape": list(array.shape),
        "items": encode(cells.ravel().tolist()),
    }


def encode(value: Any) -> Any:
    if type(value) in _PLAIN_TYPES:
        return value
    if isinstance(value, (dt.date, np.datetime64)):
        return {"$": "date", "text": pd.Timestamp(value).isoformat()}
    if isinstance(value, (dt.timedelta, np.timedelta64)):
        return {"$": "duration", "text": pd.Timedelta(value).isoformat()}
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, np.random.RandomState):
        return None
    if isinstance(value, (str, int)) or (isinstance(value, float) and math.isfinite(value)):
        return value
    if isinstance(value, float):
        return {"$": "float", "text": repr(value)}
    if isinstance(value, np.ndarray):
        return _encoded_array(value)
    if isinstance(value, Mapping):
        return {"$": "mapping", "keys": encode(list(value)), "values": encode(list(value.values()))}
    if isinstance(value, tuple):
        return {"$": "tuple", "items": encode(list(value))}
    if isinstance(value, Iterable) and not isinstance(value, bytes):
        return [item if type(item) in _PLAIN_TYPES else encode(item) for item in value]
    raise TypeError(
        f"A model file cannot hold {value!r}, of type {type(value).__name__}. Use text or numbers."
    )


def _decoded_array(fields: dict[str, Any]) -> AnyArray:
    items, dtype = fields["items"], np.dtype(fields["dtype"])
    if dtype.kind not in "biufmMOU":
        raise ValueError(f"an array has the type {dtype}")
    array = np.fromiter(items, dtype=object, count=len(items)).reshape(fields["shape"])
    # Text is as wide as its items, whatever the file claims.
    return array.astype(str if dtype.kind == "U" else dtype.newbyteorder("="))


BUILDERS: Builders = {
    "float": lambda fields: float(fields["text"]),
    "date": lambda fields: pd.Timestamp(fields["text"]),
    "duration": lambda fields: pd.Timedelta(fields["text"]),
    "tuple": lambda fields: tuple(fields["items"]),
    "mapping": lambda fields: dict(zip(fields["keys"], fields["values"], strict=True)),
    "array": _decoded_array,
}


def decode(value: Any, builders: Builders = BUILDERS) -> Any:
    if isinstance(value, list):
        return [
            decode(item, builders) if isinstance(item, (list, dict)) else item for item in value
        ]
    if not isinstance(value, dict):
        return value
    if value["$"] not in builders:
        raise NeedsNewerRelease(f"a value of the kind {value['$']!r}")
    fields = {name: decode(item, builders) for name, item in value.items() if name != "$"}
    return builders[value["$"]](fields)
