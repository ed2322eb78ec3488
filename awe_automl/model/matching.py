"""A match model: its training rows, as cells that can be compared."""

from dataclasses import dataclass

import numpy as np

from awe_automl import _core
from awe_automl.binning.coding import Binning
from awe_automl.data import AnyArray, Floats, LockedArrays
from awe_automl.data.table import Schema, Table
from awe_automl.model.target import Classes


@dataclass(frozen=True, eq=False)
class MatchCoder(LockedArrays):
    """Turns typed columns into the cells, of which two match by `max(0, 1 - |a - b|)`.

    A graded number is scaled to lie from 0 to 1. A bin or a category is `2 * code + 2`, so it
    matches only itself.
    """

    binning: Binning
    # For graded numbers: what becomes 0 and 1 in each column, or all its values if they are ranked.
    lows: Floats | None = None
    highs: Floats | None = None
    ranked: list[Floats] | None = None
    n_steps: int = 0

    def cells(self, table: Table, n_threads: int, exact: bool = False) -> Floats:
        numbers = table.numbers()
        infinite = np.isinf(numbers)
        if self.lows is None or self.highs is None:
            codes = self.binning.encode(table, n_threads, exact)
            cells: Floats = np.add(codes, 1, dtype=np.float64)
            cells *= 2
            cells[(codes < 0) | infinite] = np.nan
            return cells
        if self.ranked is None:
            cells = np.subtract(numbers, self.lows, order="C")
            with np.errstate(invalid="ignore"):
                cells /= np.where(self.highs > self.lows, self.highs - self.lows, np.inf)
        else:
            cells = np.empty(numbers.shape)
            for out, column, values in zip(cells.T, numbers.T, self.ranked, strict=True):
                middle = (
                    values.searchsorted(column, "left") + values.searchsorted(column, "right") - 1
                ) / 2
                out[:] = np.where(
                    np.isnan(column) | (not len(values)), np.nan, middle / max(len(values) - 1, 1)
                )
        cells.clip(0, 1, out=cells)
        if self.n_steps:
            cells = np.floor(cells * self.n_steps + 0.5) / self.n_steps
        cells[infinite] = np.nan
        if any(column.ids is not None for column in table.columns):
            codes = self.binning.encode(table, n_threads, exact)
            is_word = codes >= [bins.n_number_bins for bins in self.binning.features]
            cells[is_word] = 2.0 * codes[is_word] + 2
        return cells


@dataclass(frozen=True, eq=False)
class MatchModel(LockedArrays):
    """The rows vote for one of `target.labels`.

    For a regressor, `numbers` has each row's target. Label 0 then stands for any number, and the
    others are words such as "refused".
    """

    coder: MatchCoder
    rows: _core.Matcher
    target: Classes
    numbers: Floats | None = None

    @property
    def binning(self) -> Binning:
        return self.coder.binning

    @property
    def schema(self) -> Schema:
        return self.binning.schema

    def targets(self, labels: AnyArray, numbers: Floats | None) -> AnyArray:
        """Label positions and numbers, as the values that the user knows."""
        named: AnyArray = self.target.labels[labels]
        if numbers is None:
            return named
        return numbers if self.target.n_classes == 1 else np.where(labels > 0, named, numbers)
