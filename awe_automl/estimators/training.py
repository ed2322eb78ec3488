"""Training rows in the form that the core takes: codes, target values and weights."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from awe_automl import _core
from awe_automl.binning.coding import Binning
from awe_automl.data import AnyArray, Codes, Floats
from awe_automl.data.columns import Column
from awe_automl.data.identifiers import without_identifiers
from awe_automl.data.table import Table
from awe_automl.data.targets import (
    as_vector,
    declared_order,
    read_labels,
    read_numbers,
    read_weights,
)
from awe_automl.holdout.copies import Coded
from awe_automl.holdout.design import Design
from awe_automl.holdout.groups import groups_of, read_groups
from awe_automl.model.counts import Counts
from awe_automl.model.target import Classes, Number, Target


@dataclass
class Training:
    """The rows that have weight."""

    table: Table  # with its identifiers emptied
    identifiers: list[Column]
    n_given_rows: int
    kept: Any  # the index of these rows among those given
    binning: Binning
    codes: Codes
    targets: Floats  # class positions, or numbers
    values: Floats  # the same, less the target's centre
    weights: Floats | None
    target: Target
    descending: bool  # whether an ordered target puts the last class below the first
    bin_counts: Counts

    @property
    def n_classes(self) -> int:
        return self.target.n_classes

    @property
    def class_totals(self) -> Floats:
        """The weight of each class."""
        return self.bin_counts[self.binning.lines_of(0)].total().tallies

    def sample_size(self, n_rarest: int) -> int:
        """How large a sample must be to hold about so many rows of the rarest class."""
        if not self.n_classes:
            return 0
        totals = self.class_totals
        return int(min(n_rarest * totals.sum() / totals[totals > 0].min(), 2**31))

    def as_targets(self, limits: tuple[float, float]) -> tuple[float, float]:
        """The least and greatest target whose value is within the limits, exactly as given."""
        inside = self.targets[(self.values >= limits[0]) & (self.values <= limits[1])]
        return float(inside.min()), float(inside.max())

    def _ordered_features(self) -> list[int]:
        """Those that vary, ordered by their content. Random draws go by this, not by position."""
        hashes, bins = _core.hash_features(self.codes, self.values), self.binning.features

        def content(feature: int) -> tuple[int, bytes, str]:
            # A price and its logarithm have the same codes, but part on rows that are new.
            edges, categories = bins[feature].edges, bins[feature].categories
            return (
                hashes[feature],
                b"" if edges is None else edges.tobytes(),
                str(list(categories[:2])),
            )

        varying = (j for j, (n_codes, _) in enumerate(self.binning.shapes) if n_codes > 1)
        return sorted(varying, key=content)

    def design(self, groups: Any, seed: int, n_threads: int = 1) -> Design:
        """How these rows are held out. `groups` has a label for each row given, or is None."""
        ids = read_groups(groups, self.n_given_rows)
        data = Coded(
            self.table,
            self.binning,
            self.codes,
            self.values,
            self.weights,
            self.n_classes,
            self._ordered_features(),
        )
        found = groups_of(None if ids is None else ids[self.kept], self.identifiers)
        return Design(data, found, seed, n_threads)


def drop_weightless(table: Table, sample_weight: Any) -> tuple[Table, Floats | None, Any]:
    """The rows that have weight, their weights, and their index in the table."""
    weights = read_weights(sample_weight, table.n_rows)
    if weights is None or weights.all():
        return table, weights, slice(None)
    kept = np.flatnonzero(weights)
    return table.take(kept), weights[kept], kept


def _read_target(y: AnyArray, kept: Any, classify: bool, name: Any) -> tuple[Target, Floats]:
    """The target, and the class position or the number of each row that has weight."""
    name = name if isinstance(name, str) and name else None
    if classify:
        labels, positions = read_labels(y)
        if len(labels) < 2:
            raise ValueError(
                f"y has only one class, {labels.tolist()[0]!r}. A classifier needs "
                "rows of two or more."
            )
        return Classes(labels, name=name), positions[kept].astype(np.float64)
    # Sums of squares need a centre, and this one ignores the rows' order and repeats.
    numbers = read_numbers(y[kept])
    distinct = np.unique(numbers)
    return Number(name=name, centre=float(distinct[len(distinct) // 2])), numbers


def _is_descending(target: Target, order: list[Any] | None) -> bool:
    if order is None or not isinstance(target, Classes):
        return False
    return order.index(target.labels[-1]) < order.index(target.labels[0])


def prepare(
    table: Table,
    y: Any,
    sample_weight: Any,
    classify: bool,
    choose_bins: Callable[[Table, Floats | None], Binning],
    n_threads: int,
    wanted: Collection[int] = (),
) -> Training:
    """Bin and count the rows. The `wanted` columns are features, even if they look like none."""
    name, order, n_given_rows = getattr(y, "name", None), declared_order(y), table.n_rows
    y = as_vector(y, n_given_rows)
    table, weights, kept = drop_weightless(table, sample_weight)
    target, targets = _read_target(y, kept, classify, name)
    values = targets - target.centre if target.centre else targets
    table, identifiers = without_identifiers(table, weights, wanted)
    binning = choose_bins(table, weights)
    codes = binning.encode(table, n_threads)
    return Training(
        table=table,
        identifiers=identifiers,
        n_given_rows=n_given_rows,
        kept=kept,
        binning=binning,
        codes=codes,
        targets=targets,
        values=values,
        weights=weights,
        target=target,
        descending=_is_descending(target, order),
        bin_counts=target.counts(binning.count(codes, values, weights, target.n_classes)),
    )
