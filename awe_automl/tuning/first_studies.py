"""Studies stored by version 0.1.0, which go on with the folds that their scores came from."""

import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import GroupKFold, KFold

from awe_automl.data import AnyArray
from awe_automl.tuning.splits import Layout, given_layouts

FINGERPRINT = "awe_fingerprint"
# That version's rule for folds. It must stay as it is, whatever becomes of today's.
_SEED = 0
_N_FOLDS = 5
_MEDIUM_ROWS, _N_FOLDS_IF_MEDIUM = 2000, 3
_LARGE_ROWS, _N_PARTS_IF_LARGE = 10_000, 5  # one fold is held out, and scored in parts


def _held_out(y: AnyArray, classify: bool, n_folds: int, groups: Any) -> list[AnyArray]:
    if groups is not None:
        splitter = GroupKFold(
            min(n_folds, len(np.unique(groups))), shuffle=True, random_state=_SEED
        )
        return [rows for _, rows in splitter.split(y, y, groups)]
    if not classify:
        splitter = KFold(min(n_folds, len(y)), shuffle=True, random_state=_SEED)
        return [rows for _, rows in splitter.split(y)]
    order = np.random.default_rng(_SEED).permutation(len(y))
    _, labels, counts = np.unique(y, return_inverse=True, return_counts=True)
    order = order[counts[labels[order]] > 1]
    order = order[np.argsort(labels[order], kind="stable")]
    return [np.sort(order[fold::n_folds]) for fold in range(min(n_folds, len(order)))]


def layouts(cv: Any, X: Any, y: AnyArray, groups: Any, classify: bool) -> list[Layout]:
    """The folds that 0.1.0 made for a stored study."""
    if not (cv is None or isinstance(cv, (int, np.integer))):
        return given_layouts(cv, X, y, groups, classify)
    rows = np.arange(len(y))
    n_by_default = _N_FOLDS_IF_MEDIUM if _MEDIUM_ROWS <= len(y) < _LARGE_ROWS else _N_FOLDS
    folds = _held_out(y, classify, int(cv or n_by_default), groups)
    if cv is None and len(y) >= _LARGE_ROWS:
        parts = [
            folds[0][part] for part in _held_out(y[folds[0]], classify, _N_PARTS_IF_LARGE, None)
        ]
        return [Layout(np.setdiff1d(rows, folds[0]), parts)]
    return [Layout(np.setdiff1d(rows, held_out), [held_out]) for held_out in folds]


def fingerprint(y: AnyArray, columns: Sequence[str], folds: list[Layout], metric_name: str) -> str:
    """All that such a study recorded of its work."""
    digest = hashlib.sha256(repr((metric_name, sorted(columns))).encode())
    digest.update(pd.util.hash_array(y.astype(object) if y.dtype.kind == "U" else y).tobytes())
    for fold in folds:
        digest.update(fold.training.astype(np.int64).tobytes())
    return digest.hexdigest()
