"""Gives an averaged model other counts. Its bins, conditions and calibration stay."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from awe_automl.data import Floats
from awe_automl.data.targets import read_weights
from awe_automl.model.counts import Counts
from awe_automl.model.fitted import Batch, FittedModel
from awe_automl.model.target import Number, Target
from awe_automl.model.trees import AveragedTrees

# Differences this small, relative to the weights removed and to the target's range, are rounding.
_WEIGHT_ROUNDING, _RANGE_ROUNDING = 1e-11, 1e-9


class Sums(NamedTuple):
    """What some rows add to each node and to each bin. Those of different rows add up."""

    of_nodes: Floats
    of_bins: Floats

    def plus(self, other: "Sums") -> "Sums":
        return Sums(self.of_nodes + other.of_nodes, self.of_bins + other.of_bins)


def _trees(model: FittedModel) -> AveragedTrees:
    assert isinstance(model.predictor, AveragedTrees)
    return model.predictor


def sums_in(model: FittedModel) -> Sums:
    return Sums(model.predictor.lattice.counts.sums, model.bin_counts.sums)


def count(model: FittedModel, batch: Batch, y: Any, sample_weight: Any) -> Sums:
    values, weights = model.target.values_of(y, len(batch)), read_weights(sample_weight, len(batch))
    return Sums(
        _trees(model).count(batch.codes, values, weights, batch.n_threads),
        model.binning.count(batch.codes, values, weights, model.target.n_classes),
    )


def _widened(target: Target, before: Counts, after: Counts) -> Target:
    """Lets predictions follow the means that new rows took beyond the training range."""
    if not isinstance(target, Number) or target.limits is None:
        return target
    (low, high), has_rows = target.limits, after.sizes > 0
    old, new = before[has_rows].means, after[has_rows].means
    rounding = _RANGE_ROUNDING * (high - low)
    low = new[new < np.minimum(old, low) - rounding].min(initial=low)
    high = new[new > np.maximum(old, high) + rounding].max(initial=high)
    return replace(target, limits=(float(low), float(high)))


def with_sums(model: FittedModel, sums: Sums) -> FittedModel:
    before = _trees(model)
    after = before.with_sums(sums.of_nodes, model.target)
    return replace(
        model,
        predictor=after,
        target=_widened(model.target, before.lattice.counts, after.lattice.counts),
        bin_counts=model.target.counts(sums.of_bins.copy()),
    )


def _remainder(target: Target, held: Floats, removed: Floats) -> Floats:
    left = target.counts(held - removed)
    tallies = left.tallies
    tallies[np.abs(tallies) <= _WEIGHT_ROUNDING * target.counts(removed).tallies] = 0
    if (tallies < 0).any():
        raise ValueError(
            "Removing these rows would make a count negative, so nothing was changed. Pass "
            "only rows that were counted, with the same targets and weights."
        )
    left.sums[left.sizes == 0] = 0
    return left.sums


def sums_without(model: FittedModel, removed: Sums) -> Sums:
    held = sums_in(model)
    left = Sums(*(_remainder(model.target, *pair) for pair in zip(held, removed, strict=True)))
    if not left.of_nodes[0].any():
        raise ValueError("Removing these rows would leave the model none, so nothing was changed.")
    return left
