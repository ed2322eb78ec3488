"""Turns a model's values into JSON and raw arrays, and back. Only the types named here exist."""

import datetime as dt
import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

import awe_automl
from awe_automl.binning.coding import Binning, FeatureBins
from awe_automl.data import AnyArray
from awe_automl.data.columns import ColumnType
from awe_automl.data.table import Schema
from awe_automl.estimators.averaged.calibrating import Calibration
from awe_automl.estimators.base import AWEEstimator
from awe_automl.estimators.match.cells import MatchCoder, MatchRows
from awe_automl.evaluation.scores import FACTS, Validation
from awe_automl.explanation.engines import AveragedEngine, BoostedEngine, Engine, PublishedEngine
from awe_automl.parameters import check_parameters

_RECORDS: dict[str, Any] = {
    kind.__name__: kind for kind in (Calibration, ColumnType, MatchCoder, Schema, Validation)
}
# Fields that version 1 records do not have. They are among the estimator's optional names.
_OPTIONAL = (*FACTS, "unit")
_WITH_STATE: dict[str, Any] = {
    kind.__name__: kind
    for kind in (AveragedEngine, Binning, BoostedEngine, FeatureBins, MatchRows, PublishedEngine)
}


def _narrowed(array: AnyArray) -> AnyArray:
    """Counts are mostly small whole numbers, so store them as such."""
    if (
        array.size < 512
        or array.dtype.kind not in "fiu"
        or not 0 <= array.min() <= array.max() < 2**32
    ):
        return array
    narrow = array.astype(np.min_scalar_type(int(array.max())))
    return narrow if np.array_equal(narrow, array) else array


class Encoder:
    def __init__(self) -> None:
        self.members: dict[str, bytes] = {}

    def _fields(self, kind: str, fields: Mapping[str, Any]) -> dict[str, Any]:
        return {"$": kind, **{name: self.encode(value) for name, value in fields.items()}}

    def _array(self, array: AnyArray) -> dict[str, Any]:
        fields = {"dtype": array.dtype.newbyteorder("<").str, "shape": list(array.shape)}
        if array.dtype.kind in "OUS":
            return self._fields("objects", {**fields, "items": array.ravel().tolist()})
        narrow = _narrowed(array)
        stored, member = narrow.dtype.newbyteorder("<"), f"arrays/{len(self.members)}"
        self.members[member] = narrow.astype(stored, copy=False).tobytes()
        return self._fields("array", {**fields, "stored": stored.str, "member": member})

    def encode(self, value: Any) -> Any:
        if value is None or type(value) in (str, int, bool):
            return value
        kind = type(value).__name__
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
            return self._array(value)
        if isinstance(value, AWEEstimator):
            return self._estimator(value)
        if isinstance(value, (Binning, Engine, FeatureBins, MatchRows)):
            return self._fields(kind, value.state())
        if _RECORDS.get(kind) is type(value):
            fields = vars(value) if isinstance(value, Validation) else value._asdict()
            return self._fields(kind, {k: own for k, own in fields.items() if k not in _OPTIONAL})
        if isinstance(value, Mapping):
            return self._fields("mapping", {"keys": list(value), "values": list(value.values())})
        if isinstance(value, tuple):
            return self._fields("tuple", {"items": list(value)})
        if isinstance(value, Iterable) and not isinstance(value, bytes):
            return [self.encode(item) for item in value]
        raise TypeError(f"A model file cannot hold {value!r}, of type {kind}. Use text or numbers.")

    def _estimator(self, model: AWEEstimator) -> dict[str, Any]:
        name = type(model).__name__
        if getattr(awe_automl, name, None) is not type(model):
            raise TypeError(f"A model file cannot hold the subclass {name}. Use pickle for it.")
        fitted = {key: getattr(model, key) for key in model._saved}
        fitted |= {key: getattr(model, f"_{key}") for key in model._optional}
        return {
            "$": "estimator",
            "class": name,
            "parameters": self._fields("fields", model.get_params()),
            "fitted": self._fields("fields", fitted),
        }


class Decoder:
    def __init__(self, read_member: Callable[[str], bytes]) -> None:
        self.read_member = read_member
        self.read: set[str] = set()

    def decode(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self.decode(item) for item in value]
        if not isinstance(value, dict):
            return value
        kind = value["$"]
        fields = {name: self.decode(item) for name, item in value.items() if name != "$"}
        if kind in _RECORDS:
            return _RECORDS[kind](**fields)
        if kind in _WITH_STATE:
            return _WITH_STATE[kind].from_state(fields)
        builders: dict[str, Callable[[], Any]] = {
            "fields": lambda: fields,
            "float": lambda: float(fields["text"]),
            "date": lambda: pd.Timestamp(fields["text"]),
            "duration": lambda: pd.Timedelta(fields["text"]),
            "tuple": lambda: tuple(fields["items"]),
            "mapping": lambda: dict(zip(fields["keys"], fields["values"], strict=True)),
            "objects": lambda: _objects(**fields),
            "array": lambda: self._array(**fields),
            "estimator": lambda: _estimator(
                fields["class"], fields["parameters"], fields["fitted"]
            ),
        }
        return builders[kind]()

    def _array(self, dtype: str, shape: list[int], stored: str, member: str) -> AnyArray:
        if member in self.read or not {np.dtype(dtype).kind, np.dtype(stored).kind} <= set(
            "biufmM"
        ):
            raise ValueError(f"{member} is used twice, or is not numbers")
        self.read.add(member)
        array = np.frombuffer(self.read_member(member), stored).reshape(shape)
        return array.astype(np.dtype(dtype).newbyteorder("="))


def _objects(dtype: str, shape: list[int], items: list[Any]) -> AnyArray:
    array = np.fromiter(items, dtype=object, count=len(items)).reshape(shape)
    return array.astype(str) if dtype.startswith("<U") else array


def _estimator(name: str, parameters: dict[str, Any], fitted: dict[str, Any]) -> AWEEstimator:
    kind = getattr(awe_automl, name) if name in awe_automl.__all__ else None
    if not (isinstance(kind, type) and issubclass(kind, AWEEstimator)):
        raise ValueError(f"{name!r} is not an estimator")
    model = kind(**parameters)
    check_parameters(model, model._rules)
    for key in model._saved:
        setattr(model, key, fitted[key])
    model._finish_loading()
    for key in fitted.keys() & model._optional:
        setattr(model, f"_{key}", fitted[key])
    return model
