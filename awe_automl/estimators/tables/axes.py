"""Coarse axes for pairs and triples, spaced by what each feature's own table has learned."""

import numpy as np

from awe_automl.data import AnyArray, Floats
from awe_automl.model.grids import Axis

# Levels are ordered by values that their held-out rows had a part in. Of many, those with fewer
# rows than this would carry their own targets into the order, so they are pooled first.
_ROWS_TO_RANK = 100
# More levels than these are too many to rank or group by their targets without overfitting.
FEW_LEVELS = 8
# Beside numbers, so many of the commonest words and gaps get a place of their own.
_MOST_EXTRAS = 3
_ROUNDING = 1e-6  # so that a gap of exactly one run starts the next


def main_direction(values: Floats, sizes: Floats) -> Floats:
    """One number for each line of values: their first principal component."""
    if values.shape[1] == 1:
        return values[:, 0]
    centred = values - sizes @ values / sizes.sum()
    direction = np.linalg.eigh(centred.T @ (sizes[:, None] * centred))[1][:, -1]
    return np.asarray(centred @ direction * np.sign(direction[np.abs(direction).argmax()]))


def _by_group(groups: AnyArray, values: Floats, sizes: Floats) -> tuple[Floats, Floats]:
    """The mean values and the size of each group of lines."""
    totals = np.bincount(groups, sizes).astype(np.float64)
    sums = np.column_stack([np.bincount(groups, sizes * column) for column in values.T])
    return sums / np.where(totals > 0, totals, 1)[:, None], totals


def _runs(values: Floats, sizes: Floats, n_runs: int) -> AnyArray:
    """Each line's run, with runs that are equal half in rows and half in how far values move."""
    if len(sizes) <= n_runs:
        return np.arange(len(sizes))
    moves = np.sqrt(np.square(values[1:] - values[:-1]).sum(axis=1))
    gaps = (sizes[1:] + sizes[:-1]) / (2 * sizes.sum()) + moves / (moves.sum() or 1)
    # A wide gap takes one cut, however wide, and leaves the other cuts to the rest.
    widest = np.sort(gaps)[::-1]
    caps = widest[::-1].cumsum()[::-1][:n_runs] / np.arange(n_runs, 0, -1)
    cap = caps[np.argmax(widest[:n_runs] <= caps)] or widest[0]
    along = np.minimum(gaps, cap).cumsum() / cap
    runs = np.append(0, np.minimum(along + _ROUNDING, n_runs - 1).astype(np.intp))
    return np.append(0, (runs[1:] > runs[:-1]).cumsum())


def _ranked_levels(values: Floats, sizes: Floats, size: int) -> AnyArray:
    is_rare = (sizes < _ROWS_TO_RANK) & (len(sizes) > max(size, FEW_LEVELS))
    lines = np.where(is_rare, 0, np.cumsum(~is_rare) - (not is_rare.any()))
    values, sizes = _by_group(lines, values, sizes)
    order = np.argsort(main_direction(values, sizes), kind="stable")
    places = np.empty(len(order), dtype=np.intp)
    places[order] = _runs(values[order], sizes[order], size)
    return np.asarray(places[lines])


def coarser(axis: Axis, size: int, n_ordered_codes: int, values: Floats, sizes: Floats) -> Axis:
    """An axis of about `size` places, each a group of these. Arrays have a line for each code."""
    if axis.size <= 2:
        return axis
    n_ordered = axis.n_ordered(n_ordered_codes)
    if axis.size < len(sizes):
        values, sizes = _by_group(axis.positions, values, sizes)
    if n_ordered < 2:
        places = _ranked_levels(values, sizes, size)
    else:
        runs = _runs(values[:n_ordered], sizes[:n_ordered], size)
        ranks = np.argsort(np.argsort(-sizes[n_ordered:], kind="stable"))
        places = np.append(runs, runs[-1] + 1 + np.minimum(ranks, _MOST_EXTRAS))
    return Axis.of(axis.feature, places[axis.positions])
