"""Scores branches on the rows that they did not shape, and so chooses how to weigh them."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from awe_automl import _core
from awe_automl.data import AnyArray, Floats
from awe_automl.estimators.averaged.calibrating import linear_fits
from awe_automl.estimators.dealt_rows import DealtRows
from awe_automl.holdout.design import Judges
from awe_automl.model.trees import Support
from awe_automl.parameters import given_or

# Each branch picks its conditions without one fold of the rows.
FOLDS = 4
# In observations: from trusting every row to trusting only large groups, steeply or gently.
_SUPPORTS = ((1, 1), (4, 1), (12, 1), (40, 1), (16, 0.5), (64, 0.5), (256, 0.5), (1024, 0.5))
_BLOCK_ROWS = 200  # from which a row has next to no part in its block's estimate
_ROUNDING = 1e-9  # within which supports tie, and the first wins


class Choice(NamedTuple):
    """The best of several supports, with its estimates for the judges that a branch held out."""

    position: int
    explained: float
    estimates: Floats
    judges: Judges


class JudgedGrower:
    """Grows branches, and scores any run of them on the rows that they did not shape."""

    def __init__(
        self, rows: DealtRows, core: _core.TrainingRows, judges: Judges, n_threads: int
    ) -> None:
        self.core = _core.BranchGrower(core, judges.pieces, FOLDS, n_threads)
        self.rows, self.judges = rows, judges

    def choose(self, branches: range, supports: list[Support], n_threads: int) -> Choice:
        """The support whose estimates, suitably stretched, have the least squared error."""
        sums, n_votes = self.core.validate(branches, supports, n_threads)
        voted, design = n_votes > 0, self.rows.design
        estimates = (sums if voted.all() else sums[:, voted]) / n_votes[voted, None]
        judges = Judges(*(column[voted] for column in self.judges))
        if not voted.any():
            return Choice(0, 0.0, estimates[0], judges)
        truth: AnyArray = self.rows.values[judges.pieces, None]
        if design.n_classes > 2:
            truth = truth == np.arange(design.n_classes)
        elif not design.n_classes:
            estimates, truth = estimates.clip(*design.limits), truth.clip(*design.limits)
        explained, _ = linear_fits(estimates, truth.astype(np.float64), judges.weights)
        best = int(np.argmax(explained >= explained.max() * (1 - _ROUNDING)))
        return Choice(best, float(explained[best]), estimates[best], judges)


def supports_for(
    n_max_classify: float | str, noise_exponent: float | str, unit: float
) -> list[Support]:
    """The weightings to choose from, in the units of the rows' weights."""
    supports = (
        Support(
            float(given_or(n_max_classify, n_max * unit)), float(given_or(noise_exponent, exponent))
        )
        for n_max, exponent in _SUPPORTS
    )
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
    means = np.column_stack([np.bincount(blocks, column) / sizes for column in estimates.T])
    return np.where(sizes[blocks, None] >= _BLOCK_ROWS, means[blocks], estimates)
