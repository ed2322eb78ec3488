"""What each "auto" of a boosted model means for these rows."""

from typing import NamedTuple

import numpy as np

from awe_automl.estimators.boosted.rounds import can_stop_early
from awe_automl.estimators.dealt_rows import DealtRows

# A round's time grows with the classes, so beyond these it takes longer steps on fewer features.
_MANY_CLASSES = 10
_RATE, _RATE_FOR_MANY = 0.1, 0.2
_FEATURES, _FEATURES_FOR_MANY = 0.6, 0.3
# One branch serves all classes, so it gets a level for each doubling of them beyond four.
_DEPTH, _CLASSES_AT_THAT_DEPTH = 6, 4
# (rows from which it applies, rows in a leaf): a tiny table could not otherwise split.
_LEAF_SIZES = ((100, 4), (8, 2), (0, 1))
_L2 = 0.5
# Few rows overfit, and their fits are cheap. So they get random cuts, and more members.
_FEW_ROWS, _MEMBERS_FOR_FEW = 2000, 5
_FEW_SCORES, _MEMBERS = 100_000, 4  # rows times classes


class Defaults(NamedTuple):
    learning_rate: float
    max_depth: int
    node_split_fraction: float
    random_cuts: bool
    n_min_to_add_leaf: int
    l2_regularization: float
    n_members: int


def _n_members(rows: DealtRows, early_stopping: bool) -> int:
    if not (early_stopping and can_stop_early(rows)):
        return 1
    if len(rows) < _FEW_ROWS:
        return _MEMBERS_FOR_FEW
    # One fold of a thin class is too few rows to stop on.
    is_thin = rows.design.is_thin and rows.given is None
    return _MEMBERS if is_thin or len(rows) * max(rows.training.n_classes, 2) < _FEW_SCORES else 1


def defaults_for(rows: DealtRows, early_stopping: bool) -> Defaults:
    n_classes = rows.training.n_classes
    has_many = n_classes > _MANY_CLASSES
    return Defaults(
        learning_rate=_RATE_FOR_MANY if has_many else _RATE,
        max_depth=_DEPTH + int(np.log2(max(n_classes / _CLASSES_AT_THAT_DEPTH, 1))),
        node_split_fraction=_FEATURES_FOR_MANY if has_many else _FEATURES,
        random_cuts=len(rows) < _FEW_ROWS,
        n_min_to_add_leaf=next(size for least, size in _LEAF_SIZES if len(rows) >= least),
        l2_regularization=_L2,
        n_members=_n_members(rows, early_stopping),
    )
