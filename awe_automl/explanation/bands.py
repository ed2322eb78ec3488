"""The band of training rows that are like one row in one feature.

Bands follow from the counts of the bins alone, so every model of the same rows has the same ones.
A feature's range is cut wherever the outcome clearly changes, and then until each band is narrow.
"""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from scipy.special import chdtri

from awe_automl.binning.conditions import codes_where
from awe_automl.data import Floats
from awe_automl.explanation.evidence import least_in_reasons
from awe_automl.model.counts import Counts
from awe_automl.model.fitted import FittedModel

# As in a histogram, the number of bands goes with the cube root of the rows. Beyond so many, a
# reader gains nothing from narrower ones.
_MOST_BANDS = 20
# A cut that only narrows a band leaves enough rows on each side for a rate to mean something.
_STEADY_ROWS = 20
# The best of some hundred cuts beats this chance about one time in twenty, where nothing changes.
_CHANCE = 0.001


class Band(NamedTuple):
    codes: int  # as an integer's bits; 0 if too few rows are like this one to show
    counts: Counts  # of its rows, or else of all


class Bands:
    """Those of one feature. None is too small to be a reason."""

    def __init__(self, model: FittedModel, feature: int) -> None:
        self._bins, self._least = model.binning.features[feature], least_in_reasons(model)
        self._counts, self._totals = model.code_counts(feature)[1:], model.totals
        self._row_weight = model.row_weights.usual
        n_ordered = self._bins.n_ordered
        weight = self._counts.sizes[:n_ordered].sum()
        n_bands = np.clip(np.cbrt(weight / self._row_weight), 1, _MOST_BANDS)
        self._most_weight, self._most_bins = weight / n_bands, n_ordered / n_bands
        self._cuts: dict[tuple[int, int], int | None] = {}

    def around(self, code: int) -> Band:
        bins, sizes = self._bins, self._counts.sizes
        inside = np.zeros(bins.n_codes, dtype=bool)
        if 0 <= code < bins.n_ordered:
            inside[slice(*self._run_around(code))] = True
        elif code >= 0 and (sizes[code] >= self._least or code == bins.missing_code):
            inside[code] = True
        elif code >= 0:  # a rare word is counted with the others
            words = slice(bins.n_ordered, bins.n_known + bins.has_other)
            inside[words] = sizes[words] < self._least
        counts = self._counts[inside].total()
        if counts.sizes <= 0 or counts.sizes < self._least:
            return Band(0, self._totals)
        return Band(codes_where(inside), counts)

    def _run_around(self, code: int) -> tuple[int, int]:
        run = 0, self._bins.n_ordered
        while True:
            if run not in self._cuts:
                self._cuts[run] = self._cut(*run)
            if (cut := self._cuts[run]) is None:
                return run
            run = (run[0], cut) if code < cut else (cut, run[1])

    def _cut(self, first: int, end: int) -> int | None:
        """The first code of the upper part of a run, or None if the run is a band."""
        if end - first < 2:
            return None
        run = self._counts[first:end]
        below = np.cumsum(run.sizes)
        weight, lighter_side = below[-1], np.minimum(below, below[-1] - below)[:-1]
        is_allowed = (lighter_side >= self._least) & (lighter_side > 0)
        if not is_allowed.any():
            return None
        changes: Floats = np.where(is_allowed, run.changes(), 0) / self._row_weight
        if changes.max() > chdtri(max(run.means.shape[1] - 1, 1), _CHANCE):
            return first + int(changes.argmax()) + 1
        middle = int(lighter_side.argmax())
        is_wide = weight > self._most_weight or end - first > self._most_bins
        if is_wide and lighter_side[middle] >= _STEADY_ROWS * self._row_weight:
            return first + middle + 1
        return None


# A server explains one row at a time, so cuts are kept for as long as their model is.
_known: WeakKeyDictionary[FittedModel, dict[int, Bands]] = WeakKeyDictionary()


def band_around(model: FittedModel, feature: int, code: int) -> Band:
    """The band of the rows that have this code of a feature."""
    by_feature = _known.setdefault(model, {})
    if feature not in by_feature:
        by_feature[feature] = Bands(model, feature)
    return by_feature[feature].around(code)
