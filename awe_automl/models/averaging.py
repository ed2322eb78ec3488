"""How a threshold lattice is sized, grown and weighted. Every rule here follows the data's shape."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from awe_automl import _core
from awe_automl.data import Floats
from awe_automl.models.branched import ALWAYS, Steps
from awe_automl.models.calibration import linear_fits
from awe_automl.models.training import Training

# Each branch picks its conditions without one fold of the rows.
N_FOLDS = 4
# (share of features tried at a node, largest node that takes random cuts). No one style suits all
# data, and a mix beats each of them. Noisy numbers gain less from random cuts than classes do.
_CLASS_STYLES = ((0.15, 0), (0.5, 0), (0.25, ALWAYS), (0.75, ALWAYS))
_NUMBER_STYLES = ((0.4, 0), (0.7, 0), (0.5, 8), (0.7, 64))
# (n_max_classify, noise_exponent), in observations.
_SUPPORTS = ((1, 1), (4, 1), (12, 1), (40, 1), (16, 0.5), (64, 0.5), (256, 0.5), (1024, 0.5))
_PILOT_ROWS = 2000
_MOST_ROWS = 200_000  # that one branch picks its conditions from


@dataclass
class Growth:
    """Grown branches, which can still be weighted in any way."""

    grower: _core.BranchGrower
    lattice: _core.Lattice
    values: Floats  # of the validation rows
    observations: Floats  # their weights
    n_classes: int

    def validate(self, supports: list[tuple[float, float]], n_threads: int) -> tuple[Floats, Any]:
        """Estimates (supports, rows, outputs) for the rows that a branch held out, and those rows."""
        sums, n_votes = self.grower.validate(range(len(self.grower)), supports, n_threads)
        voted = n_votes > 0
        return (sums if voted.all() else sums[:, voted]) / n_votes[voted, None], voted

    def best_support(
        self, supports: list[tuple[float, float]], n_threads: int
    ) -> tuple[int, Floats, Any]:
        """The support whose estimates, suitably stretched, have the least squared error."""
        estimates, voted = self.validate(supports, n_threads)
        if not voted.any():
            return 0, estimates[0], voted
        values, weights = self.values[voted], self.observations[voted]
        truth = (
            values[:, None] == np.arange(self.n_classes) if self.n_classes > 2 else values[:, None]
        )
        explained, _ = linear_fits(estimates, truth.astype(np.float64), weights)
        best = int(np.argmax(explained >= explained.max() * (1 - 1e-9)))
        return best, estimates[best], voted


def supports_for(
    n_max_classify: Any, noise_exponent: Any, unit: float
) -> list[tuple[float, float]]:
    """The weightings to choose from, in the units of the rows' weights."""
    supports = [
        (
            n_max * unit if n_max_classify == "auto" else float(n_max_classify),
            float(exponent if noise_exponent == "auto" else noise_exponent),
        )
        for n_max, exponent in _SUPPORTS
    ]
    return list(dict.fromkeys(supports))


def _start(
    rows: _core.DistinctRows, n_validation: int
) -> tuple[_core.BranchGrower, Floats, Floats]:
    _, values, weights = rows.head(n_validation)
    return _core.BranchGrower(rows, n_validation), values, weights / rows.unit


def leaf_size_for_noise(
    training: Training, rows: _core.DistinctRows, seed: int, n_threads: int
) -> float:
    """Grow four branches on a sample, and see how many rows it takes before a node is worth trusting."""
    least = 1.0 if training.n_classes else 2.0
    if len(rows) < 800:
        return least
    if len(rows) > _PILOT_ROWS:
        codes, values, weights = rows.head(_PILOT_ROWS)
        shapes = training.binning.shapes
        rows = _core.DistinctRows(codes, shapes, values, weights, training.n_classes, seed, 1)
    grower, values, observations = _start(rows, _PILOT_ROWS)
    settings = _core.SplitSettings(30, 0.4, least, 32, 512)
    grower.grow(N_FOLDS, settings, N_FOLDS, _PILOT_ROWS, ALWAYS, n_threads)
    pilot = Growth(grower, grower.join([]), values, observations, training.n_classes)
    sizes = (3, 6, 12, 25, 50, 100, 200)
    best, *_ = pilot.best_support([(size * rows.unit, 1.0) for size in sizes], n_threads)
    return max(least, (sizes[best] - 10) / (8 if training.n_classes else 4))


def auto_branches(n_rows: int, n_classes: int) -> int:
    """Small samples and many classes need more branches to average out."""
    wanted = 2200 * np.sqrt(n_classes / 2 / n_rows) if n_classes else 900 / np.sqrt(n_rows)
    return int(np.clip(wanted, 32, 128 if n_classes > 2 else 80)) // 16 * 16


def _styles(n_classes: int, fraction: Any, cuts: str) -> list[tuple[float, int]]:
    return [
        (
            share if fraction == "auto" else fraction,
            {"auto": rows, "best": 0, "random": ALWAYS}[cuts],
        )
        for share, rows in (_CLASS_STYLES if n_classes else _NUMBER_STYLES)
    ]


def grow(
    training: Training,
    rows: _core.DistinctRows,
    options: dict[str, Any],
    n_threads: int,
    steps: Steps,
) -> Growth:
    n_rows, n_classes, max_nodes = len(rows), training.n_classes, options["max_nodes"]
    n_branches = options["n_branches"]
    if n_branches == "auto":
        # A small budget is better spent on a few branches that can say something.
        n_branches = min(
            auto_branches(n_rows, n_classes), max(N_FOLDS, max_nodes // 128 // N_FOLDS * N_FOLDS)
        )
    n_branches = min(n_branches, (max_nodes - 1) // 2)
    nodes_each = (max_nodes - 1) // n_branches + 1
    leaf_size = options["n_min_to_add_leaf"]
    if leaf_size == "auto":
        leaf_size = leaf_size_for_noise(training, rows, options["seed"], n_threads)
    grower, values, observations = _start(rows, max(3000, min(n_rows // 20, 20_000)))
    styles = _styles(n_classes, options["node_split_fraction"], options["cuts"])
    scanned = max(1024, min(n_rows, _MOST_ROWS) // 16)
    # A step grows one style for every fold alike, so that all rows are held out equally.
    per_step = N_FOLDS * max(1, n_branches // (N_FOLDS * len(styles)))
    for step in steps(-(-n_branches // per_step)):
        share, random_rows = styles[step % len(styles)]
        settings = _core.SplitSettings(options["max_depth"], share, leaf_size, random_rows, scanned)
        n_new = min(per_step, n_branches - len(grower))
        grower.grow(n_new, settings, N_FOLDS, _MOST_ROWS, nodes_each, n_threads)
    return Growth(grower, grower.join(range(len(grower))), values, observations, n_classes)
