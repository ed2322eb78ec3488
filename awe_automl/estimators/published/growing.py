"""Grows the published lattice, within a budget of memory."""

from typing import NamedTuple

from awe_automl import _core
from awe_automl.estimators.training import Training

# What the links of a growing lattice may take up: each, and its count of each class.
_BUDGET_BYTES, _BYTES_A_LINK, _BYTES_A_COUNT = 500_000_000, 40, 8


class GrowthSettings(NamedTuple):
    """The parameters that shape the lattice."""

    max_fully_connected_depth: int
    max_depth: int
    features_per_node: int
    n_min_to_add_leaf: int
    node_split_fraction: float
    seed: int


def grow(training: Training, settings: GrowthSettings, n_threads: int) -> _core.Lattice:
    shapes = training.binning.shapes
    max_links = _BUDGET_BYTES // (_BYTES_A_LINK + _BYTES_A_COUNT * training.n_classes)
    try:
        return _core.grow_published(
            training.codes,
            shapes,
            training.values,
            training.n_classes,
            *settings,
            max_links,
            n_threads,
        )
    except _core.LatticeTooLarge as error:
        depth = int(str(error))
        remedy = f"max_depth to {depth - 1}, or lower features_per_node"
        if depth <= settings.max_fully_connected_depth:
            remedy = f"max_fully_connected_depth to {depth - 1}"
        raise ValueError(
            f"With {len(shapes):,} features, the lattice would pass its limit of "
            f"{max_links:,} links at depth {depth}. Lower {remedy}; or use "
            "AWEClassifier, which adapts to the data's size."
        ) from None
