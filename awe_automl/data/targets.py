"""Labels, numeric targets and sample weights."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import DataConversionWarning

from awe_automl.data import AnyArray, Floats, show_few

# A model's size grows with its classes, and a target with more is likelier to hold amounts.
MAX_CLASSES = 1000
# Up to so many whole numbers are taken for labels. More could as well be counts.
_MOST_NUMBERED_CLASSES = 20
# Squares must be summed, and a float ends near 1e308.
_LARGEST_TARGET = 1e150


def as_vector(y: Any, n_rows: int | None = None) -> AnyArray:
    """y as a 1-D array with no gaps, whose values keep their kind."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    values = np.asarray(y)
    if isinstance(y, (list, tuple)) and values.dtype.kind == "U":
        # NumPy would turn the numbers and NaN in a list of text into text.
        objects = np.array(y, dtype=object)
        values = values if all(isinstance(cell, str) for cell in objects.flat) else objects
    if values.ndim == 2 and values.shape[1] == 1:
        message = "A column-vector y was passed when a 1d array was expected. Pass y.ravel()."
        warnings.warn(message, DataConversionWarning, stacklevel=4)
        values = values[:, 0]
    if values.ndim != 1:
        raise ValueError(
            f"y should be a 1d array, with one target a row; got shape {values.shape}."
        )
    if n_rows is not None and len(values) != n_rows:
        raise ValueError(f"X has {n_rows:,} rows, but y has {len(values):,}. They must match.")
    if values.dtype.kind == "c":
        raise ValueError("Complex data not supported: y must be real.")
    if values.dtype.kind in "fOmM" and (gaps := np.flatnonzero(pd.isna(values))).size:
        raise ValueError(
            f"y contains NaN or missing values in {len(gaps):,} rows, first in row {gaps[0]}. "
            "Drop the rows that have no target."
        )
    if values.dtype.kind == "O" and pd.api.types.infer_dtype(values) != "string":
        return np.asarray(pd.Series(values).infer_objects())
    return values


def read_labels(y: AnyArray) -> tuple[AnyArray, AnyArray]:
    """The sorted classes, and each row's position among them."""
    if y.dtype.kind == "f" and not (np.isfinite(y).all() and (y == np.floor(y)).all()):
        raise ValueError(
            "Unknown label type: the target is continuous (or has infinity), with values such as "
            f"{show_few(y[(y != np.floor(y)) | np.isinf(y)].tolist(), 3)}. Use a regressor, or "
            "turn the target into classes."
        )
    ids, classes = pd.factorize(y, sort=True)
    if y.dtype.kind == "O" and len({isinstance(label, str) for label in classes}) > 1:
        raise ValueError(
            f"Unknown label type: y mixes text and numbers ({classes[0]!r} and {classes[-1]!r}). "
            "Make all labels text, with y.astype(str)."
        )
    if len(classes) > MAX_CLASSES:
        raise ValueError(
            f"y has {len(classes):,} classes, and the limit is {MAX_CLASSES:,}. If it holds "
            "amounts, use a regressor; otherwise group the rare classes."
        )
    return np.asarray(classes, dtype=y.dtype), ids


def positions_among(classes: AnyArray, y: AnyArray, name: str = "y") -> AnyArray:
    """Each label's position among a model's classes."""
    positions = pd.Index(classes).get_indexer(pd.Index(y))
    if (positions < 0).any():
        raise ValueError(
            f"{name} has the label {show_few(pd.unique(y[positions < 0]).tolist())}, but the model "
            f"knows only {show_few(classes.tolist())}. Drop those rows, or fit again."
        )
    return positions


def declared_order(y: Any) -> list[Any] | None:
    """The labels of an ordered categorical target, lowest first."""
    if isinstance(y, pd.DataFrame) and y.shape[1] == 1:
        y = y.iloc[:, 0]
    dtype = getattr(y, "dtype", None)
    if isinstance(dtype, pd.CategoricalDtype):
        return dtype.categories.tolist() if dtype.ordered else None
    # A Polars Enum is ordered too.
    return list(dtype.categories) if dtype is not None and type(dtype).__name__ == "Enum" else None


def read_numbers(y: AnyArray) -> Floats:
    try:
        numbers = y.astype(np.float64)
    except TypeError, ValueError:
        raise ValueError(
            f"A regressor needs numbers as y; got {show_few(pd.unique(y).tolist(), 3)}. "
            "Use a classifier for labels."
        ) from None
    if not (np.abs(numbers) < _LARGEST_TARGET).all():
        raise ValueError("y contains infinity or a value too large to square. Drop or cap it.")
    return numbers


def read_weights(sample_weight: Any, n_rows: int) -> Floats | None:
    if sample_weight is None:
        return None
    weights = np.asarray(sample_weight, dtype=np.float64)
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise ValueError(
            f"sample_weight needs one weight a row, of shape ({n_rows},); got {weights.shape}."
        )
    if not (np.isfinite(weights).all() and (weights >= 0).all()):
        raise ValueError("sample_weight has negative, missing or infinite values. Correct them.")
    if not weights.any():
        raise ValueError("Every sample_weight is zero. At least one weight must be positive.")
    return weights


def are_counts(weights: Floats | None) -> bool:
    """Whether the weights could be numbers of rows, some of them above one."""
    return weights is not None and bool(weights.max() > 1 and (weights == np.floor(weights)).all())


def task_of(y: AnyArray) -> str | None:
    """ "classification" or "regression", or None for many whole numbers, which could be either."""
    if y.dtype.kind not in "fiu":
        return "classification"
    if (y != np.floor(y)).any():
        return "regression"
    return "classification" if len(pd.unique(y)) <= _MOST_NUMBERED_CLASSES else None
