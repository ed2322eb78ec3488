"""Takes any frame, array or list of lists apart into columns of cells, not yet typed."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse
lazy import narwhals as nw

from awe_automl import _core
from awe_automl.data import AnyArray, Floats, Ids
from awe_automl.data.date_text import to_seconds

# The documented limits of a table. Positions of rows fit 32 bits, and those of columns 16.
MAX_ROWS = 200_000_000
MAX_COLUMNS = 30_000
_EXACT_INTEGERS = 2**53  # from here on, a float cannot tell neighbouring integers apart
# Asking pandas for a column costs as much as converting a few dozen cells. So a frame is converted
# whole if it has only a few rows, or holds plain numbers and is short enough for a cheap copy.
_MOST_ROWS_AS_OBJECTS, _MOST_ROWS_AS_FLOATS = 8, 10_000


@dataclass(slots=True)
class Cells:
    """A cell is `levels[id]` if its id is not negative, else its number, else (NaN) missing."""

    numbers: Floats | None = None
    ids: Ids | None = None
    levels: list[Any] = field(default_factory=list)
    # What the column's own type says: "date", "utc", "duration", "category" or "ordered".
    declared: str | None = None
    # Text that Arrow holds, left whole because it may be plain numbers.
    text: Any = None

    def factorized(self) -> Cells:
        if self.text is None:
            return self
        encoded = self.text.dictionary_encode()
        ids = encoded.indices.fill_null(-1) if encoded.null_count else encoded.indices
        return Cells(None, ids.to_numpy(), encoded.dictionary.to_pylist())


def as_frame_or_array(X: Any) -> pd.DataFrame | AnyArray:
    """A pandas frame for any kind of frame, and a 2-D array for the rest."""
    if sparse.issparse(X):
        raise TypeError("X is a sparse matrix, which is not supported. Pass X.toarray().")
    if isinstance(X, (list, tuple)):
        X = _from_rows(X)
    elif not isinstance(X, (pd.DataFrame, np.ndarray)):
        frame = nw.from_native(X, eager_only=True, pass_through=True)
        X = frame.to_pandas() if isinstance(frame, nw.DataFrame) else np.asarray(X)
    if X.ndim != 2:
        raise ValueError(
            f"X must be a table, with a row for each case; got {X.ndim} dimension(s). Reshape your "
            "data: [row] or frame.iloc[[i]] for one row, or X.reshape(-1, 1) for one feature."
        )
    for size, noun, limit in zip(
        X.shape, ("sample", "feature"), (MAX_ROWS, MAX_COLUMNS), strict=True
    ):
        if size == 0:
            raise ValueError(
                f"X has 0 {noun}(s) (shape={X.shape}) while a minimum of 1 is required."
            )
        if size > limit:
            raise ValueError(f"X has {size:,} {noun}s, and the limit is {limit:,}. Pass fewer.")
    if isinstance(X, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(X), np.array(None), X.data)
    return X if isinstance(X, pd.DataFrame) else np.asarray(X)


def _from_rows(rows: Sequence[Any]) -> pd.DataFrame | AnyArray:
    if rows and isinstance(rows[0], dict):
        return pd.DataFrame(list(rows), dtype=object)
    array = np.array(rows, dtype=object)
    if array.ndim == 1 and rows and isinstance(rows[0], (list, tuple, np.ndarray)):
        row = next(i for i, cells in enumerate(rows) if np.shape(cells) != np.shape(rows[0]))
        raise ValueError(
            f"Row {row} of X has {np.size(rows[row])} cells, but row 0 has {len(rows[0])}. "
            "Write None for a missing cell."
        )
    return array


def columns_of(X: pd.DataFrame | AnyArray, typed_already: bool = False) -> list[Cells]:
    """The cells of each column. `typed_already` says that the columns' own types do not matter."""
    if isinstance(X, pd.DataFrame):
        if typed_already and len(X) <= _MOST_ROWS_AS_OBJECTS:
            X = X.to_numpy(dtype=object)
        elif len(X) < _MOST_ROWS_AS_FLOATS and _holds_only_small_numbers(X):
            X = X.to_numpy(dtype=np.float64)
        else:
            return [cells_of(column) for _, column in X.items()]
    if X.dtype.kind == "f" or (X.dtype.kind in "iu" and _fits_in_floats(X)):
        return [Cells(column) for column in X.astype(np.float64, copy=False).T]
    return [cells_of(column) for column in X.T]


def _holds_only_small_numbers(frame: pd.DataFrame) -> bool:
    kinds = {dtype.kind if isinstance(dtype, np.dtype) else "O" for dtype in frame.dtypes}
    return kinds <= {"f"} or (kinds <= {"f", "i"} and _fits_in_floats(frame.to_numpy()))


def _fits_in_floats(values: AnyArray) -> bool:
    return not (
        values.max(initial=0) >= _EXACT_INTEGERS or values.min(initial=0) <= -_EXACT_INTEGERS
    )


def cells_of(column: pd.Series[Any] | AnyArray) -> Cells:
    dtype = column.dtype
    if dtype.kind == "c":
        raise ValueError(
            "Complex data not supported. Pass the real and imaginary parts as columns."
        )
    if isinstance(dtype, np.dtype) and dtype.kind not in "mM":
        values = column if isinstance(column, np.ndarray) else column.to_numpy()
        if dtype.kind == "b":
            return Cells(None, values.astype(np.int32), [False, True])
        if dtype.kind == "f" or (dtype.kind in "iu" and _fits_in_floats(values)):
            return Cells(values.astype(np.float64, copy=False))
        return Cells(*_core.split_objects(values.astype(object, copy=False)))
    return _cells_of_series(column if isinstance(column, pd.Series) else pd.Series(column), dtype)


def _cells_of_series(series: Any, dtype: Any) -> Cells:
    """For times, and the types that pandas and Arrow add to NumPy's."""
    if isinstance(dtype, pd.CategoricalDtype):
        ids = series.array.codes.astype(np.int32)
        return Cells(
            None, ids, dtype.categories.tolist(), "ordered" if dtype.ordered else "category"
        )
    if dtype.kind == "M":
        dates = pd.DatetimeIndex(series)
        return Cells(to_seconds(dates), declared="date" if dates.tz is None else "utc")
    if dtype.kind == "m":
        return Cells(to_seconds(pd.TimedeltaIndex(series)), declared="duration")
    if dtype.kind in "fiu":
        numbers = series.to_numpy(dtype=np.float64, na_value=np.nan)
        if dtype.kind == "f" or not (np.abs(numbers) >= _EXACT_INTEGERS).any():
            return Cells(numbers)
    elif getattr(dtype, "storage", None) == "pyarrow":
        arrow = series.array.__arrow_array__()
        if pa.types.is_large_string(arrow.type) or pa.types.is_string(arrow.type):
            return Cells(text=arrow.chunk(0) if arrow.num_chunks == 1 else arrow.combine_chunks())
        if pa.types.is_dictionary(arrow.type):
            return cells_of(arrow.to_pandas())
    return Cells(*_core.split_objects(series.to_numpy(dtype=object, na_value=None)))
