"""The cells of a table: which codes of which features each stands for."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from awe_automl import _core
from awe_automl.binning.coding import Binning
from awe_automl.data import AnyArray, LockedArrays

MOST_AXES = 3  # as in the core


class Side(NamedTuple):
    """An axis as the core steps and merges along it."""

    size: int
    n_ordered: int  # its first places, which are in order
    direction: int  # 1 if values may not fall along those, and -1 if they may not rise


@dataclass(frozen=True, eq=False)
class Axis(LockedArrays):
    """One side of a table. `positions` has the place on it, below `size`, of each code.

    Codes that are in order take the first places, in that order, and share none with the rest.
    """

    feature: int
    positions: AnyArray
    size: int

    @classmethod
    def of(cls, feature: int, positions: AnyArray) -> Self:
        return cls(feature, positions.astype(np.int16), int(positions.max()) + 1)

    def n_ordered(self, n_ordered_codes: int) -> int:
        """How many of its places are in order. One code alone has no order."""
        return int(self.positions[n_ordered_codes - 1]) + 1 if n_ordered_codes > 1 else 0


@dataclass(frozen=True, eq=False)
class Grid(LockedArrays):
    """A cell for every place on one to three axes, in row-major order.

    Two features of many categories have cells only at the `listed` places, in increasing order.
    """

    axes: tuple[Axis, ...]
    listed: AnyArray | None = None

    @property
    def features(self) -> tuple[int, ...]:
        return tuple(axis.feature for axis in self.axes)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(axis.size for axis in self.axes)

    @property
    def n_cells(self) -> int:
        return math.prod(self.shape) if self.listed is None else len(self.listed)

    def places(self) -> tuple[AnyArray, ...]:
        """For each axis, the place of every cell."""
        cells = np.arange(self.n_cells) if self.listed is None else self.listed
        return np.unravel_index(cells, self.shape)

    def cells_at(self, places: Sequence[AnyArray]) -> AnyArray:
        """The cell of every combination of these places, which has a list for each axis."""
        return np.ravel_multi_index(np.ix_(*places), self.shape).ravel()

    def sides(self, binning: Binning, directions: Sequence[int]) -> list[Side]:
        """`directions` has one for each feature, or none. Listed cells are one unordered side."""
        if self.listed is not None:
            return [Side(self.n_cells, 0, 0)]
        return [
            Side(
                axis.size,
                axis.n_ordered(binning.features[axis.feature].n_ordered),
                directions[axis.feature] if directions else 0,
            )
            for axis in self.axes
        ]


def core_grids(grids: Sequence[Grid]) -> _core.Grids:
    """The grids as the core reads them. It looks up an axis that several share only once."""
    numbers: dict[Axis, int] = {}
    tables = [
        ([numbers.setdefault(axis, len(numbers)) for axis in grid.axes], grid.listed)
        for grid in grids
    ]
    return _core.Grids([(axis.feature, axis.positions, axis.size) for axis in numbers], tables)
