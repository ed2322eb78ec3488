"""Keeps a few extreme weights or targets from deciding a fit. The counts are never tempered."""

import numpy as np

from awe_automl.binning.coding import Binning
from awe_automl.data import LEAST_ROWS, AnyArray, Codes, Floats

# No row may hold over a fiftieth of its class, unless that is within ten usual rows.
_LEAST_VOICES, _USUAL_ROWS = 50, 10
# A stray target is this many times the range of the others away from them.
_STRAY_GAP = 5
# Typing errors are rare: more extreme values than this are a feature of the data.
_MOST_STRAYS, _ROWS_A_STRAY = 10, 1000
# Fewer targets do not show their range well enough to call any of them stray.
_LEAST_TARGETS = 30
# Extreme rows that are so unlikely to be as close by chance are explained by a feature.
_UNLIKELY = 1e-3
# A least weight is lowered by this factor, so that rounding cannot fail a sum that equals it.
ROUNDING_SLACK = 1 - 1e-9


def _weight_cap(weights: Floats) -> float:
    """The largest weight that is at most a fiftieth of the total, once all are capped at it."""
    heaviest = np.sort(weights)[::-1]
    n = min(len(weights), _LEAST_VOICES)
    caps = np.cumsum(heaviest[::-1])[::-1][:n] / (_LEAST_VOICES - np.arange(n))
    fitting = caps[caps >= heaviest[:n]]
    return max(
        float(fitting[0]) if len(fitting) else 0.0, _USUAL_ROWS * heaviest[len(weights) // 2]
    )


def capped_weights(weights: Floats, classes: AnyArray) -> Floats:
    """Each class has its own cap, so weights that balance the classes stay as they are."""
    if weights.max() <= _USUAL_ROWS * weights.min():
        return weights
    order = np.argsort(classes, kind="stable")
    capped = weights.copy()
    for of_class in np.split(order, np.flatnonzero(np.diff(classes[order])) + 1):
        capped[of_class] = np.minimum(weights[of_class], _weight_cap(weights[of_class]))
    return capped


def row_weights(weights: Floats | None) -> tuple[float, float]:
    """The weight of a usual row, and the least that shows a group to have ten rows or more."""
    if weights is None:
        return 1.0, float(LEAST_ROWS)
    capped = capped_weights(weights, np.zeros(len(weights), dtype=np.int16))
    heaviest = float(np.sort(capped)[-LEAST_ROWS:].sum()) * ROUNDING_SLACK
    return float(capped.mean()), max(heaviest, min(LEAST_ROWS, float(capped.sum()) / LEAST_ROWS))


def _are_alike(rows: AnyArray, codes: Codes, binning: Binning) -> bool:
    """Whether these rows are closer in some feature than chance allows."""
    their_codes = codes[rows]
    for column, bins, low, high in zip(
        codes.T, binning.features, their_codes.min(axis=0), their_codes.max(axis=0), strict=True
    ):
        if low == high or high < bins.n_ordered:
            share = np.mean((low <= column) & (column <= high))
            if len(rows) * share ** (len(rows) - 1) * codes.shape[1] < _UNLIKELY:
                return True
    return False


def usual_range(values: Floats, codes: Codes, binning: Binning) -> tuple[float, float]:
    """The range of the targets, without a few far from the rest that no feature accounts for."""
    low, high = float(values.min()), float(values.max())
    if len(values) < _LEAST_TARGETS:
        return low, high
    most = min(_MOST_STRAYS, 1 + len(values) // _ROWS_A_STRAY)
    ends = np.partition(values, [most, len(values) - most - 1])
    lows, highs = np.sort(ends[: most + 1]), np.sort(ends[-most - 1 :])[::-1]
    if lows[-1] == highs[-1]:  # the few that differ are all that there is to learn
        return low, high

    def limit_of(extremes: Floats, other_end: float) -> float:
        """`extremes` runs inward from one end."""
        gaps = np.abs(np.diff(extremes)) > _STRAY_GAP * np.abs(extremes[1:] - other_end)
        if gaps.any():
            limit = float(extremes[np.flatnonzero(gaps)[-1] + 1])
            beyond = values > limit if limit > other_end else values < limit
            if not _are_alike(np.flatnonzero(beyond), codes, binning):
                return limit
        return float(extremes[0])

    return limit_of(lows, highs[-1]), limit_of(highs, lows[-1])
