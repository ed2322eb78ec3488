"""Gives an averaged model other counts. Its bins, conditions and calibration stay."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from awe_automl.data import Floats
from awe_automl.data.targets import read_weights
from awe_automl.model.calibration import Calibration, Line
from awe_automl.model.counts import Counts
from awe_automl.model.fitted import Batch, FittedModel
from awe_automl.model.trees import AveragedTrees

# A difference this small, relative to the target's range, is rounding.
_RANGE_ROUNDING = 1e-9


class Sums(NamedTuple):
    """What some rows add to each node and to each bin. Those of different rows add up."""

    of_nodes: Floats
    of_bins: Floats

    def plus(self, other: Sums) -> Sums:
        return Sums(self.of_nodes + other.of_nodes, self.of_bins + other.of_bins)


def _trees(model: FittedModel) -> AveragedTrees:
    assert isinstance(model.predictor, AveragedTrees)
    return model.predictor


def sums_in(model: FittedModel) -> Sums:
    return Sums(_trees(model).lattice.counts.sums, model.bin_counts.sums)


def count(model: FittedModel, batch: Batch, y: Any, sample_weight: Any) -> Sums:
    values, weights = model.target.values_of(y, len(batch)), read_weights(sample_weight, len(batch))
    return Sums(
        _trees(model).count(batch.codes, values, weights, batch.n_threads),
        model.binning.count(batch.codes, values, weights, model.target.n_classes),
    )


def _widened(line: Calibration, before: Counts, after: Counts) -> Calibration:
    """Lets predictions follow the means that new rows took beyond the training range."""
    if not isinstance(line, Line) or line.limits is None:
        return line
    (low, high), has_rows = line.limits, after.sizes > 0
    old, new = before[has_rows].means, after[has_rows].means
    rounding = _RANGE_ROUNDING * (high - low)
    low = new[new < np.minimum(old, low) - rounding].min(initial=low)
    high = new[new > np.maximum(old, high) + rounding].max(initial=high)
    return replace(line, limits=(float(low), float(high)))


def with_sums(model: FittedModel, sums: Sums) -> FittedModel:
    before = _trees(model)
    after = before.with_sums(sums.of_nodes, model.target)
    return replace(
        model,
        predictor=after,
        calibration=_widened(model.calibration, before.lattice.counts, after.lattice.counts),
        bin_counts=model.target.counts(sums.of_bins.copy()),
    )


def sums_without(model: FittedModel, removed: Sums) -> Sums:
    held = _trees(model).lattice.counts, model.bin_counts
    nodes, bins = (counts.without(sums) for counts, sums in zip(held, removed, strict=True))
    if (nodes.tallies < 0).any() or (bins.tallies < 0).any():
        raise ValueError(
            "Removing these rows would make a count negative, so nothing was changed. Pass "
            "only rows that were counted, with the same targets and weights."
        )
    if not nodes[0].sizes:
        raise ValueError("Removing these rows would leave the model none, so nothing was changed.")
    return Sums(nodes.sums, bins.sums)
