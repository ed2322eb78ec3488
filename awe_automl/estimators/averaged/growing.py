"""How a threshold lattice is sized and grown. Each rule follows the data's shape."""

from typing import NamedTuple

import numpy as np

from awe_automl import _core
from awe_automl.estimators.averaged.choosing import FOLDS, JudgedGrower, supports_for
from awe_automl.estimators.dealt_rows import DealtRows
from awe_automl.estimators.progress import Steps
from awe_automl.estimators.tree_fitting import UNLIMITED
from awe_automl.model.trees import Support
from awe_automl.parameters import given_or


class GrowthSettings(NamedTuple):
    """The parameters that shape the lattice. Text is "auto"."""

    n_branches: int | str
    max_depth: int
    node_split_fraction: float | str
    cuts: str
    n_min_to_add_leaf: int | str
    max_nodes: int


class Growth(NamedTuple):
    """A grown lattice, which can still be weighted in any way."""

    grower: JudgedGrower
    branches: range
    lattice: _core.Lattice


class _Style(NamedTuple):
    feature_fraction: float  # tried at each node
    random_cut_rows: int  # the largest node that takes random cuts


# No one style suits all data, and a mix beats each of them. Noisy numbers gain less from random
# cuts than classes do.
_CLASS_STYLES = (_Style(0.15, 0), _Style(0.5, 0), _Style(0.25, UNLIMITED), _Style(0.75, UNLIMITED))
_NUMBER_STYLES = (_Style(0.4, 0), _Style(0.7, 0), _Style(0.5, 8), _Style(0.7, 64))
# A branch picks its conditions from at most so many rows, which bounds its time.
_MOST_ROWS = 200_000
# A node scans at least so many rows, a sixteenth of the branch's, and 30 of the rarest class.
_LEAST_SCANNED, _SCANNED_DIVISOR, _RAREST_SCANNED = 1024, 16, 30
# Judges cost time for each branch and class. A twentieth of the rows serve, within these limits,
# and more where that would leave fewer than 60 of the rarest class.
_LEAST_JUDGES, _MOST_JUDGES, _JUDGES_DIVISOR = 3000, 20_000, 20
_RAREST_JUDGES, _MOST_JUDGED_CELLS = 60, 200_000

# Trial branches are grown only to be measured, so they are cheap: few rows, and short scans.
_TRIAL_DEPTH = 30  # as good as no limit
_PILOT_ROWS, _PILOT_SCANNED, _PILOT_STYLE = 2000, 512, _Style(0.4, 32)
# With fewer rows, in all or of the rarest class in the pilot, its verdict would be noise.
_ROWS_FOR_PILOT, _RAREST_IN_PILOT = 800, 5
_PILOT_SIZES = (3, 6, 12, 25, 50, 100, 200)
# Data that trusts groups of about ten is clean. Beyond that, a leaf needs a row for each so many.
_CLEAN_SIZE, _CLASS_SIZE_A_ROW, _NUMBER_SIZE_A_ROW = 10, 8, 5

_WIDE = 100  # features, from which a shortlist may pay
_SHORTLIST_ROWS, _SHORTLIST_NODES, _SHORTLIST_SCANNED = 20_000, 2000, 2048
_SHORTLIST_STYLE = _Style(0.6, 0)
_SHORTEST_LIST, _SHORTENING = 8, 3
# So few branches flatter a short list, whose branches differ less, so it must win clearly.
_AS_GOOD = 0.97

# An average of few rows is noisy, so branches go as these over the root of the rows.
_CLASS_BRANCHES, _NUMBER_BRANCHES = 2200, 800
_LEAST_BRANCHES, _MOST_BRANCHES, _MOST_FOR_MANY_CLASSES = 32, 80, 128
# Under a small budget, fewer branches of this many nodes beat more that are stunted.
_LEAST_NODES_A_BRANCH = 128


def _split_settings(
    style: _Style, max_depth: int, leaf_size: float, n_scanned: int
) -> _core.SplitSettings:
    return _core.SplitSettings(
        max_depth=max_depth,
        feature_fraction=style.feature_fraction,
        min_leaf_rows=leaf_size,
        random_cut_rows=style.random_cut_rows,
        max_scanned_rows=n_scanned,
    )


def _leaf_size(rows: DealtRows, n_threads: int) -> float:
    """Four branches on a sample show how many rows a node needs to be worth trusting."""
    has_classes = rows.training.n_classes > 0
    least = 1.0 if has_classes else 2.0  # a mean needs two rows to have a spread
    if len(rows) < _ROWS_FOR_PILOT or rows.training.sample_size(_RAREST_IN_PILOT) > _PILOT_ROWS:
        return least
    grower = JudgedGrower(rows, *rows.sample(_PILOT_ROWS), n_threads)
    settings = _split_settings(_PILOT_STYLE, _TRIAL_DEPTH, least, _PILOT_SCANNED)
    grower.core.grow(FOLDS, settings, _PILOT_ROWS, UNLIMITED, n_shortlisted=0, n_threads=n_threads)
    supports = [Support(size * rows.design.unit, 1.0) for size in _PILOT_SIZES]
    trusted_size = _PILOT_SIZES[grower.choose(range(FOLDS), supports, n_threads).position]
    size_a_row = _CLASS_SIZE_A_ROW if has_classes else _NUMBER_SIZE_A_ROW
    return max(least, (trusted_size - _CLEAN_SIZE) / size_a_row)


def _shortlist_length(
    grower: JudgedGrower, n_varying: int, leaf_size: float, n_threads: int
) -> int:
    """Grow a few branches on ever fewer of the best features. Returns 0 if none should go."""
    settings = _split_settings(
        _SHORTLIST_STYLE, _TRIAL_DEPTH, max(leaf_size, 2), _SHORTLIST_SCANNED
    )
    supports, explained = supports_for("auto", "auto", grower.rows.design.unit), {}
    length = n_varying
    while length >= _SHORTEST_LIST:
        branches = range(len(grower.core), len(grower.core) + 2 * FOLDS)
        grower.core.grow(
            len(branches), settings, _SHORTLIST_ROWS, _SHORTLIST_NODES, length, n_threads
        )
        explained[length] = grower.choose(branches, supports, n_threads).explained
        length //= _SHORTENING
    enough = _AS_GOOD * max(explained.values())
    longest = max(length for length, score in explained.items() if score >= enough)
    return longest if longest < n_varying else 0


def _n_branches(n_rows: int, n_classes: int, max_nodes: int) -> int:
    """Small samples and many classes need more branches; a small budget, fewer and deeper ones."""
    wanted = _CLASS_BRANCHES * np.sqrt(n_classes / 2) if n_classes else _NUMBER_BRANCHES
    most = _MOST_FOR_MANY_CLASSES if n_classes > 2 else _MOST_BRANCHES
    every_style_and_fold = FOLDS * len(_CLASS_STYLES)
    n_branches = int(np.clip(wanted / np.sqrt(n_rows), _LEAST_BRANCHES, most))
    n_branches -= n_branches % every_style_and_fold
    return min(n_branches, FOLDS * max(1, max_nodes // (_LEAST_NODES_A_BRANCH * FOLDS)))


def _n_judges(rows: DealtRows) -> int:
    training = rows.training
    for_rare_class = min(
        training.sample_size(_RAREST_JUDGES), _MOST_JUDGED_CELLS // training.target.n_outputs
    )
    return max(_LEAST_JUDGES, min(len(rows) // _JUDGES_DIVISOR, _MOST_JUDGES), for_rare_class)


def _styles(n_classes: int, settings: GrowthSettings) -> list[_Style]:
    return [
        _Style(
            given_or(settings.node_split_fraction, style.feature_fraction),
            {"auto": style.random_cut_rows, "best": 0, "random": UNLIMITED}[settings.cuts],
        )
        for style in (_CLASS_STYLES if n_classes else _NUMBER_STYLES)
    ]


def grow(rows: DealtRows, settings: GrowthSettings, n_threads: int, steps: Steps) -> Growth:
    n_rows, n_classes, max_nodes = len(rows), rows.training.n_classes, settings.max_nodes
    n_branches = given_or(settings.n_branches, _n_branches(n_rows, n_classes, max_nodes))
    n_branches = min(n_branches, (max_nodes - 1) // 2)
    nodes_each = (max_nodes - 1) // n_branches + 1
    leaf_size = settings.n_min_to_add_leaf
    leaf_rows = _leaf_size(rows, n_threads) if isinstance(leaf_size, str) else leaf_size
    grower = JudgedGrower(rows, rows.core, rows.judges(FOLDS, FOLDS, _n_judges(rows)), n_threads)
    n_varying = len(rows.design.features)
    is_wide = n_varying >= _WIDE and settings.node_split_fraction == "auto"
    n_shortlisted = _shortlist_length(grower, n_varying, leaf_rows, n_threads) if is_wide else 0
    first, core, styles = len(grower.core), grower.core, _styles(n_classes, settings)
    n_scanned = max(
        _LEAST_SCANNED,
        min(n_rows, _MOST_ROWS) // _SCANNED_DIVISOR,
        rows.training.sample_size(_RAREST_SCANNED),
    )
    # A step grows one style for every fold alike, so that all rows are held out equally.
    per_step = FOLDS * max(1, n_branches // (FOLDS * len(styles)))
    for step in steps(-(-n_branches // per_step)):
        split = _split_settings(
            styles[step % len(styles)], settings.max_depth, leaf_rows, n_scanned
        )
        n_new = min(per_step, first + n_branches - len(core))
        core.grow(n_new, split, _MOST_ROWS, nodes_each, n_shortlisted, n_threads)
    branches = range(first, len(core))
    return Growth(grower, branches, core.join(branches))
