"""Arrays, each a member NAME.npy in NumPy's own format."""

import io
from collections.abc import Callable

import numpy as np
from numpy.lib import format as npy

from awe_automl.data import AnyArray, Floats

# Each member's bytes, in parts, so that no array is copied in order to be written.
Members = dict[str, list[bytes | memoryview]]
_WHOLE_TYPES = [
    (kind, np.iinfo(kind).min, np.iinfo(kind).max) for kind in ("u1", "i1", "u2", "i2", "u4", "i4")
]
# Longer than any header that `ArrayWriter` writes.
_MOST_HEADER_BYTES = 1024


def _narrowed(array: AnyArray) -> AnyArray:
    """The smallest type of whole numbers that holds the array exactly, if there is one."""
    if not array.size or array.itemsize == 1:
        return array
    low, high = array.min().item(), array.max().item()
    for whole, least, most in _WHOLE_TYPES:
        if least <= low and high <= most:
            narrow = array.astype(whole, copy=False)
            return narrow if array.dtype.kind != "f" or np.array_equal(narrow, array) else array
    return array


class ArrayWriter:
    def __init__(self) -> None:
        self.members: Members = {}
        self.requires: list[str] = []  # what a reader must know, to read these arrays

    def add(self, **arrays: AnyArray | None) -> None:
        """Store each array under its name. None stores nothing."""
        for name, array in arrays.items():
            if array is not None:
                stored, header = (
                    np.ascontiguousarray(array, array.dtype.newbyteorder("<")),
                    io.BytesIO(),
                )
                npy.write_array_header_1_0(header, npy.header_data_from_array_1_0(stored))
                self.members[f"{name}.npy"] = [
                    header.getvalue(),
                    stored.ravel().view(np.uint8).data,
                ]

    def add_narrowed(self, **arrays: AnyArray) -> None:
        """For positions and counts, which are mostly small whole numbers."""
        self.add(**{name: _narrowed(array) for name, array in arrays.items()})


class ArrayReader:
    def __init__(self, read_member: Callable[[str], bytes], requires: list[str]) -> None:
        self._read_member = read_member
        self.requires = requires

    def numbers(self, name: str) -> AnyArray:
        """A read-only view in the stored type. `np.load` allocates whatever a header claims."""
        content = self._read_member(f"{name}.npy")
        header = io.BytesIO(content[:_MOST_HEADER_BYTES])
        npy.read_magic(header)
        shape, by_column, dtype = npy.read_array_header_1_0(header)
        if by_column or dtype.kind not in "biuf":
            raise ValueError(f"{name} is not numbers in row-major order")
        return np.frombuffer(content, dtype, offset=header.tell()).reshape(shape)

    def floats(self, name: str) -> Floats:
        return self.numbers(name).astype(np.float64, copy=False)

    def positions(self, name: str) -> AnyArray:
        return self.numbers(name).astype(np.intp)
