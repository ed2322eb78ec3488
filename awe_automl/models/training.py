"""Training rows in the form that the core takes: codes, target values and weights."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from awe_automl.data import AnyArray, Codes, Floats
from awe_automl.data.bins import Binning
from awe_automl.data.table import Table
from awe_automl.data.targets import as_vector, read_labels, read_numbers, read_weights


@dataclass
class Training:
    binning: Binning
    codes: Codes
    values: Floats  # class positions, or numbers less `offset`
    weights: Floats | None
    classes: AnyArray | None
    offset: float
    target_name: str | None
    bin_sums: Floats

    @property
    def n_classes(self) -> int:
        return 0 if self.classes is None else len(self.classes)

    def sample_size(self, n_rarest: int) -> int:
        """How large a sample must be to hold about so many rows of the rarest class."""
        if self.classes is None:
            return 0
        totals = self.bin_sums[: self.binning.n_codes[0] + 1].sum(axis=0)
        return int(min(n_rarest * totals.sum() / totals.min(), 2**31))


def drop_weightless(table: Table, sample_weight: Any) -> tuple[Table, Floats | None, Any]:
    """The rows that have weight, their weights, and their index in the table."""
    weights = read_weights(sample_weight, table.n_rows)
    if weights is None or weights.all():
        return table, weights, slice(None)
    kept = np.flatnonzero(weights)
    return table.take(kept), weights[kept], kept


def prepare(
    table: Table,
    y: Any,
    sample_weight: Any,
    classify: bool,
    choose_bins: Callable[[Table, Floats | None], Binning],
    n_threads: int,
    exact: bool = True,
) -> Training:
    name = getattr(y, "name", None)
    y = as_vector(y, table.n_rows)
    table, weights, kept = drop_weightless(table, sample_weight)
    classes, offset = None, 0.0
    if classify:
        classes, positions = read_labels(y[kept])
        if len(classes) < 2:
            raise ValueError(
                f"y has only one class, {classes.tolist()[0]!r}. A classifier needs "
                "rows of two or more."
            )
        values = positions.astype(np.float64)
    else:
        # Sums of squares need a centre, and this one ignores the rows' order and repeats.
        values = read_numbers(y[kept])
        distinct = np.unique(values)
        offset = float(distinct[len(distinct) // 2])
        values -= offset
    binning = choose_bins(table, weights)
    codes = binning.encode(table, n_threads, exact)
    bin_sums = binning.count(codes, values, weights, 0 if classes is None else len(classes))
    target_name = name if isinstance(name, str) and name else None
    return Training(binning, codes, values, weights, classes, offset, target_name, bin_sums)
