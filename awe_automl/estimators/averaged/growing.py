"""How a threshold lattice is sized, grown and weighted. Each rule follows the data's shape."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from awe_automl import _core
from awe_automl.data import AnyArray, Floats
from awe_automl.estimators.averaged.calibrating import linear_fits
from awe_automl.estimators.dealt_rows import DealtRows
from awe_automl.estimators.tree_fitting import ALWAYS, Steps
from awe_automl.holdout.design import Judges

# Each branch picks its conditions without one fold of the rows.
_FOLDS = 4
# (share of features tried at a node, largest node that takes random cuts). No one style suits all
# data, and a mix beats each of them. Noisy numbers gain less from random cuts than classes do.
_CLASS_STYLES = ((0.15, 0), (0.5, 0), (0.25, ALWAYS), (0.75, ALWAYS))
_NUMBER_STYLES = ((0.4, 0), (0.7, 0), (0.5, 8), (0.7, 64))
# (n_max_classify, noise_exponent), in observations.
_SUPPORTS = ((1, 1), (4, 1), (12, 1), (40, 1), (16, 0.5), (64, 0.5), (256, 0.5), (1024, 0.5))
_PILOT_ROWS = 2000
_MOST_ROWS = 200_000  # that one branch picks its conditions from
_BLOCK_ROWS = 200  # from which a row has next to no part in its block's estimate
_WIDE = 100  # features, from which a shortlist may pay

Supports = list[tuple[float, float]]


class Choice(NamedTuple):
    """The best of several supports, with its estimates for the judges that a branch held out."""

    position: int
    explained: float
    estimates: Floats
    judges: Judges


class Grower:
    """Grows branches, and scores any run of them on the rows that they did not shape."""

    def __init__(
        self, rows: DealtRows, core: _core.TrainingRows, judges: Judges, n_threads: int
    ) -> None:
        self.core = _core.BranchGrower(core, judges.pieces, _FOLDS, n_threads)
        self.rows, self.judges = rows, judges

    def choose(self, branches: range, supports: Supports, n_threads: int) -> Choice:
        """The support whose estimates, suitably stretched, have the least squared error."""
        sums, n_votes = self.core.validate(branches, supports, n_threads)
        voted, design = n_votes > 0, self.rows.design
        estimates = (sums if voted.all() else sums[:, voted]) / n_votes[voted, None]
        judges = Judges(*(own[voted] for own in self.judges))
        if not voted.any():
            return Choice(0, 0.0, estimates[0], judges)
        truth: AnyArray = self.rows.values[judges.pieces, None]
        if design.n_classes > 2:
            truth = truth == np.arange(design.n_classes)
        elif not design.n_classes:
            estimates, truth = estimates.clip(*design.limits), truth.clip(*design.limits)
        explained, _ = linear_fits(estimates, truth.astype(np.float64), judges.weights)
        best = int(np.argmax(explained >= explained.max() * (1 - 1e-9)))
        return Choice(best, float(explained[best]), estimates[best], judges)


@dataclass
class Growth:
    """A grown lattice, which can still be weighted in any way."""

    grower: Grower
    branches: range
    lattice: _core.Lattice


def supports_for(n_max_classify: Any, noise_exponent: Any, unit: float) -> Supports:
    """The weightings to choose from, in the units of the rows' weights."""
    supports = [
        (
            n_max * unit if n_max_classify == "auto" else float(n_max_classify),
            float(exponent if noise_exponent == "auto" else noise_exponent),
        )
        for n_max, exponent in _SUPPORTS
    ]
    return list(dict.fromkeys(supports))


def level_blocks(estimates: Floats, rows: DealtRows, judges: Judges) -> Floats:
    """Give a large block of identical rows one estimate, as the model will.

    Taking out each row's own count moves its estimate a little against its own class. In a block
    that is the only difference between rows, and would count as ranking them all backward.
    """
    if rows.given is not None or rows.design.groups is not None or not rows.design.has_ties:
        return estimates
    codes = rows.training.codes[rows.design.rows[judges.pieces]]
    blocks = pd.factorize(_core.hash_rows(codes, rows.design.features, 0, 1))[0]
    sizes = np.bincount(blocks)
    if sizes.max() < _BLOCK_ROWS:
        return estimates
    means = np.column_stack([np.bincount(blocks, own) / sizes for own in estimates.T])
    return np.where(sizes[blocks, None] >= _BLOCK_ROWS, means[blocks], estimates)


def _leaf_size(rows: DealtRows, n_threads: int) -> float:
    """Four branches on a sample show how many rows a node needs to be worth trusting."""
    n_classes = rows.training.n_classes
    least = 1.0 if n_classes else 2.0
    if len(rows) < 800 or rows.training.sample_size(5) > _PILOT_ROWS:
        return least
    grower = Grower(rows, *rows.sample(_PILOT_ROWS), n_threads)
    settings = _core.SplitSettings(30, 0.4, least, 32, 512)
    grower.core.grow(_FOLDS, settings, _PILOT_ROWS, ALWAYS, 0, n_threads)
    sizes = (3, 6, 12, 25, 50, 100, 200)
    supports = [(size * rows.design.unit, 1.0) for size in sizes]
    best = grower.choose(range(_FOLDS), supports, n_threads)
    return max(least, (sizes[best.position] - 10) / (8 if n_classes else 5))


def _shortlist_length(grower: Grower, n_varying: int, leaf_size: float, n_threads: int) -> int:
    """Grow a few branches on ever fewer of the best features. Returns 0 if none should go."""
    settings = _core.SplitSettings(30, 0.6, max(leaf_size, 2), 0, 2048)
    supports, explained = supports_for("auto", "auto", grower.rows.design.unit), {}
    length = n_varying
    while length >= 8:
        branches = range(len(grower.core), len(grower.core) + 2 * _FOLDS)
        grower.core.grow(len(branches), settings, 20_000, 2000, length, n_threads)
        explained[length] = grower.choose(branches, supports, n_threads).explained
        length //= 3
    # So few branches flatter a short list, whose branches differ less, so it must win clearly.
    length = max(own for own, score in explained.items() if score >= 0.97 * max(explained.values()))
    return length if length < n_varying else 0


def _n_branches(n_rows: int, n_classes: int, max_nodes: int) -> int:
    """Small samples and many classes need more branches; a small budget, fewer and deeper ones."""
    wanted = (2200 * np.sqrt(n_classes / 2) if n_classes else 800) / np.sqrt(n_rows)
    n_branches = int(np.clip(wanted, 32, 128 if n_classes > 2 else 80)) // 16 * 16
    return min(n_branches, _FOLDS * max(1, max_nodes // (128 * _FOLDS)))


def _styles(n_classes: int, fraction: Any, cuts: str) -> list[tuple[float, int]]:
    return [
        (
            share if fraction == "auto" else fraction,
            {"auto": rows, "best": 0, "random": ALWAYS}[cuts],
        )
        for share, rows in (_CLASS_STYLES if n_classes else _NUMBER_STYLES)
    ]


def grow(rows: DealtRows, options: dict[str, Any], n_threads: int, steps: Steps) -> Growth:
    training = rows.training
    n_rows, n_classes, max_nodes = len(rows), training.n_classes, options["max_nodes"]
    n_branches, leaf_size = options["n_branches"], options["n_min_to_add_leaf"]
    if n_branches == "auto":
        n_branches = _n_branches(n_rows, n_classes, max_nodes)
    n_branches = min(n_branches, (max_nodes - 1) // 2)
    nodes_each = (max_nodes - 1) // n_branches + 1
    if leaf_size == "auto":
        leaf_size = _leaf_size(rows, n_threads)
    for_rare_class = min(training.sample_size(60), 200_000 // max(n_classes, 1))
    n_judges = max(3000, min(n_rows // 20, 20_000), for_rare_class)
    grower = Grower(rows, rows.core, rows.judges(_FOLDS, _FOLDS, n_judges), n_threads)
    n_varying = len(rows.design.features)
    is_wide = n_varying >= _WIDE and options["node_split_fraction"] == "auto"
    n_shortlisted = _shortlist_length(grower, n_varying, leaf_size, n_threads) if is_wide else 0
    first, core = len(grower.core), grower.core
    styles = _styles(n_classes, options["node_split_fraction"], options["cuts"])
    scanned = max(1024, min(n_rows, _MOST_ROWS) // 16, training.sample_size(30))
    # A step grows one style for every fold alike, so that all rows are held out equally.
    per_step = _FOLDS * max(1, n_branches // (_FOLDS * len(styles)))
    for step in steps(-(-n_branches // per_step)):
        share, random_rows = styles[step % len(styles)]
        settings = _core.SplitSettings(options["max_depth"], share, leaf_size, random_rows, scanned)
        n_new = min(per_step, first + n_branches - len(core))
        core.grow(n_new, settings, _MOST_ROWS, nodes_each, n_shortlisted, n_threads)
    branches = range(first, len(core))
    return Growth(grower, branches, core.join(branches))
