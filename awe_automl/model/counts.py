"""What the training rows of some groups add up to: the evidence behind every prediction."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from awe_automl.data import Floats, read_only

_Z = 1.959964  # standard errors in a 95% interval
# A remainder this small, relative to the weight taken away, is rounding.
_ROUNDING = 1e-11


@dataclass(frozen=True, eq=False)
class Counts(ABC):
    """`sums` has a line for each group of rows, or is the one line of a single group.

    The sums of different rows add up. Index this to pick groups.
    """

    sums: Floats

    def __getitem__(self, lines: Any) -> Self:
        return replace(self, sums=self.sums[lines])

    def without(self, sums: Floats) -> Self:
        """Less the sums of some rows. A tally is negative if those were never counted."""
        left, taken = replace(self, sums=self.sums - sums), replace(self, sums=sums)
        left.tallies[np.abs(left.tallies) <= _ROUNDING * taken.tallies] = 0
        left.sums[~left.tallies.any(axis=-1)] = 0
        return left

    def total(self) -> Self:
        """All the groups as one."""
        return replace(self, sums=self.sums.sum(axis=0))

    @property
    @abstractmethod
    def tallies(self) -> Floats:
        """A view of the sums that count rows, and so can never be negative."""

    @cached_property
    def sizes(self) -> Floats:
        """The summed weight of each group's rows."""
        sizes: Floats = self.tallies.sum(axis=-1)
        return read_only(sizes) if sizes.ndim else sizes

    @property
    @abstractmethod
    def means(self) -> Floats:
        """(groups, K): the frequency of each class, or the mean of a number."""

    @abstractmethod
    def interval(self, output: int) -> tuple[Floats, Floats]:
        """The ends of the 95% interval of `means[:, output]`. Weights count as rows."""

    @property
    @abstractmethod
    def spreads(self) -> Floats:
        """(groups, K): what a chi-squared test divides a squared difference in `means` by."""

    def changes(self) -> Floats:
        """For each cut between these groups, the chi-squared statistic of its two sides."""
        whole, below = self.total(), replace(self, sums=np.cumsum(self.sums[:-1], axis=0))
        spreads, above = whole.spreads, whole.sizes - below.sizes
        squares = (below.means - whole.means) ** 2 / np.where(spreads > 0, spreads, np.inf)
        rows = below.sizes * whole.sizes / np.where(above > 0, above, np.inf)
        return np.asarray(squares.sum(axis=1) * rows)

    def _per_row(self, sums: Floats) -> Floats:
        sizes = self.sizes[..., None]
        means: Floats = sums / np.where(sizes > 0, sizes, np.inf)
        return means


@dataclass(frozen=True, eq=False)
class ClassCounts(Counts):
    """A line has the weight of each class."""

    @property
    def tallies(self) -> Floats:
        return self.sums

    @property
    def means(self) -> Floats:
        return self._per_row(self.sums)

    @property
    def spreads(self) -> Floats:
        return self.means

    def interval(self, output: int) -> tuple[Floats, Floats]:
        # Wilson's interval, which stays honest for few rows and extreme frequencies.
        sizes, means = self.sizes, self.means[:, output]
        centres = (means * sizes + _Z**2 / 2) / (sizes + _Z**2)
        margins = _Z * np.sqrt(means * (1 - means) * sizes + _Z**2 / 4) / (sizes + _Z**2)
        return centres - margins, centres + margins


@dataclass(frozen=True, eq=False)
class NumberCounts(Counts):
    """A line has the weight, and the sum and the sum of squares of the target less `centre`."""

    centre: float

    @property
    def tallies(self) -> Floats:
        return self.sums[..., :1]

    @property
    def means(self) -> Floats:
        return self._per_row(self.sums[..., 1:2]) + self.centre

    @property
    def spreads(self) -> Floats:
        deviations, squares = self._per_row(self.sums[..., 1:2]), self._per_row(self.sums[..., 2:])
        return np.maximum(squares - deviations**2, 0)

    def interval(self, output: int) -> tuple[Floats, Floats]:
        sizes, means = self.sizes, self.means[:, 0]
        margins = _Z * np.sqrt(self.spreads[:, 0] / np.where(sizes > 1, sizes - 1, np.nan))
        return means - margins, means + margins
