"""Arrays, each a member NAME.npy in NumPy's own format."""

import functools
import io
from collections.abc import Callable
from typing import Any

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
# A header is a line of text, after a magic string, a version and a length.
_HEADER_TEXT_START = npy.MAGIC_LEN + 2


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


def _parsed(header: bytes) -> tuple[tuple[int, ...], bool, np.dtype[Any], int]:
    """The shape, whether the order is by column, the type, and where the numbers start."""
    stream = io.BytesIO(header)
    npy.read_magic(stream)
    return *npy.read_array_header_1_0(stream), stream.tell()


class ArrayReader:
    def __init__(self, read_member: Callable[[str], bytes], requires: list[str]) -> None:
        self._read_member = read_member
        self.requires = requires
        # Parsing headers is a quarter of a small model's load, and its splits' arrays share them.
        self._parsed = functools.cache(_parsed)

    def numbers(self, name: str) -> AnyArray:
        """A read-only view in the stored type. `np.load` allocates whatever a header claims."""
        content = self._read_member(f"{name}.npy")
        newline = content.index(b"\n", _HEADER_TEXT_START, _MOST_HEADER_BYTES)
        shape, by_column, dtype, start = self._parsed(content[: newline + 1])
        if by_column or dtype.kind not in "biuf":
            raise ValueError(f"{name} is not numbers in row-major order")
        return np.frombuffer(content, dtype, offset=start).reshape(shape)

    def floats(self, name: str) -> Floats:
        return self.numbers(name).astype(np.float64, copy=False)

    def positions(self, name: str) -> AnyArray:
        return self.numbers(name).astype(np.intp)
