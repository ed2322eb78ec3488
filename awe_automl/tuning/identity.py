"""What a study was run on. Scores of different work must not meet in one study."""

import hashlib
import re
from collections.abc import Mapping
from functools import partial
from types import CodeType, FunctionType
from typing import Any

import joblib
import numpy as np
import pandas as pd

from awe_automl.data.columns import Column
from awe_automl.parameters import changed_parameters
from awe_automl.tuning.folds import Rows
from awe_automl.tuning.splits import Layout

# These change how a fit runs, or which equally good model it finds.
_IMMATERIAL = ("n_jobs", "verbose", "verbosity", "random_state")
# Stored studies hold digests, so the next three values cannot change.
_DEEPEST = 8  # a description ends here, since an object may refer to itself
_DIGEST_LENGTH = 32  # 128 bits, which do not collide by chance
_MISSING_NUMBER = np.pi  # NaN has many bit patterns, and a column is unlikely to hold this
_PLAIN = (str, int, float, bytes, type(None))


def _described_function(function: FunctionType, depth: int) -> Any:
    if function.__module__.startswith("sklearn."):  # its code changes with each release
        return function.__qualname__
    # Only constants count among what it closes over: a list may be its own bookkeeping.
    closed = [cell.cell_contents for cell in function.__closure__ or ()]
    constants = [value for value in closed if isinstance(value, (*_PLAIN, tuple, FunctionType))]
    parts = [function.__code__, function.__defaults__, function.__kwdefaults__, constants]
    return described(parts, depth)


def described(value: Any, depth: int = 0) -> Any:
    """Plain data that is equal for equal settings, in any process."""
    inner = partial(described, depth=depth + 1)
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, _PLAIN):
        return value
    if isinstance(value, type) or depth > _DEEPEST:
        return getattr(value, "__name__", type(value).__name__)
    if isinstance(value, Mapping):
        return sorted(([inner(key), inner(entry)] for key, entry in value.items()), key=repr)
    if isinstance(value, (list, tuple, np.ndarray, pd.Series)):
        return list(map(inner, value if isinstance(value, (list, tuple)) else [value.tolist()]))
    if isinstance(value, (set, frozenset)):
        return sorted(map(inner, value), key=repr)
    if isinstance(value, CodeType):
        return inner([value.co_code, value.co_names, value.co_consts])
    if isinstance(value, FunctionType):
        return _described_function(value, depth + 1)
    if isinstance(value, partial):
        return inner([value.func, value.args, value.keywords])
    if hasattr(value, "get_params"):
        return [type(value).__name__, inner(material(value.get_params(deep=False)))]
    try:
        text = re.sub(r" at 0x[0-9a-f]+", "", repr(value))
    except AttributeError:  # scikit-learn cannot print a scorer whose metric has no name
        return [type(value).__name__, inner(vars(value))]
    functions = list(filter(callable, getattr(value, "__dict__", {}).values()))
    return [text, inner(functions)]


def material(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """The parameters that a score depends on."""
    return {name: value for name, value in parameters.items() if not name.endswith(_IMMATERIAL)}


def digest(*values: Any) -> str:
    """Arrays of numbers count by their bytes, and anything else by its description."""
    total = hashlib.sha256()
    for value in values:
        is_array = isinstance(value, np.ndarray)
        total.update(value.tobytes() if is_array else repr(described(value)).encode())
    return total.hexdigest()[:_DIGEST_LENGTH]


def _hashes(labels: Any) -> Any:
    return pd.util.hash_array(np.array([str(label) for label in labels], dtype=object))


def _column_digest(column: Column) -> str:
    numbers = words = None
    if column.numbers is not None:
        # Adding zero turns -0.0 into 0.0.
        numbers = np.nan_to_num(column.numbers, nan=_MISSING_NUMBER) + 0.0
    if column.ids is not None:
        words = np.append(_hashes(column.words), np.uint64(0))[column.ids]
    return digest(column.name, numbers, words)


def identity_of(
    rows: Rows, layouts: list[Layout], scorer: Any, estimator: Any, is_ours: bool
) -> dict[str, str]:
    """A digest of each thing that a score depends on, by the name that a message gives it."""
    labels, distinct = pd.factorize(rows.all_y)
    return {
        "data": joblib.hash(rows.X)
        if rows.table is None
        else digest(sorted(map(_column_digest, rows.table.columns))),
        "targets": digest(_hashes(distinct)[labels], rows.label_order),
        "weights": digest(rows.all_weights),
        "groups": digest(None if rows.all_groups is None else pd.factorize(rows.all_groups)[0]),
        "folds": digest(
            *(side.astype(np.int64) for fold in layouts for side in (fold.training, *fold.parts))
        ),
        "scoring": digest(scorer),
        # Our trials record their family, so only what the user set on the estimator matters.
        "estimator settings": digest(
            material(changed_parameters(estimator)) if is_ours else estimator
        ),
    }
