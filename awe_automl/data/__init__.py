"""From frames and files to typed columns, and from those to codes."""

from collections.abc import Iterable
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ids = NDArray[np.int32]
Codes = NDArray[np.int16]
AnyArray = NDArray[Any]
# A category, as the user wrote it.
Word = str | int | float | bool
# Fewer rows than this could point at a person.
LEAST_ROWS = 10


def read_only[ArrayT: AnyArray](array: ArrayT) -> ArrayT:
    """The same array, locked, so that nothing that a model hands out can change it."""
    array.setflags(write=False)
    return array


class LockedArrays:
    """Makes the arrays of a frozen dataclass read-only too."""

    def __post_init__(self) -> None:
        for field in vars(self).values():
            if isinstance(field, np.ndarray):
                read_only(field)


def weighted_sum(weights: AnyArray, values: AnyArray) -> Any:
    """Along the first axis. With `@`, BLAS would start threads that spin on, whatever `n_jobs`."""
    return np.einsum("i,i...->...", weights, values)


def show_few(values: Iterable[object], most: int = 5) -> str:
    """List the first few values, for a message."""
    shown = [repr(value)[:60] for value in islice(values, most + 1)]
    return ", ".join(shown[:most]) + (", ..." if len(shown) > most else "")
