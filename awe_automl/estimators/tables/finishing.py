"""Turns drafts into a model's tables: one value a cell, in the target's units, centred on 0."""

import numpy as np

from awe_automl import _core
from awe_automl.data import Floats, weighted_sum
from awe_automl.estimators.tables.drafts import Drafts, fold_means
from awe_automl.estimators.tables.merging import EMPTY_CELL
from awe_automl.model.grids import Grid
from awe_automl.model.tables import Tables, Term

# Values are whole multiples of a power of two, this far below the greatest score. Their sums are
# then exact, and so the same in any order.
_BITS = 48


def _averaged(drafts: Drafts, term: int, unit: float) -> tuple[Term, Floats]:
    """A table as the mean of its folds, and the mean over rows that was taken out of it."""
    grid, by_fold, sizes = drafts.grids[term], unit * drafts.values(term), drafts.sizes(term)
    if by_fold.shape[1] > 1:  # only differences between classes count
        by_fold -= by_fold.mean(axis=1, keepdims=True)
    values, sides = fold_means(by_fold), drafts.sides(grid)
    if any(side.direction for side in sides):  # merging may have bent a rule a little
        values = _core.make_monotonic(sides, sizes + EMPTY_CELL, values[:, 0])[:, None]
    mean = np.zeros(values.shape[1])
    if grid.listed is None:
        shares = sizes / sizes.sum()
        mean = weighted_sum(shares, values)
        values, by_fold = values - mean, by_fold - weighted_sum(shares, by_fold)
    return Term(grid, values, by_fold.min(axis=2), by_fold.max(axis=2), drafts.counts(term)), mean


def _as_shown(term: Term, quantum: float) -> Term:
    """With its features in the order of the columns, and its values rounded."""
    sides, places = np.argsort(term.grid.features), term.grid.places()
    grid = Grid(tuple(term.grid.axes[side] for side in sides))
    cells = np.ravel_multi_index([places[side] for side in sides], grid.shape)
    order = np.argsort(cells)
    values = np.round(term.values[order] / quantum) * quantum
    return Term(
        grid if term.grid.listed is None else Grid(grid.axes, cells[order]),
        values,
        np.minimum(term.low[order], values),
        np.maximum(term.high[order], values),
        term.counts[order],
    )


def finished(drafts: Drafts) -> Tables:
    training, (start, offset, unit) = drafts.rows.training, drafts.booster.start
    intercept, terms = offset + unit * start.mean(axis=1, dtype=np.float64), []
    for number in drafts.grids:
        term, mean = _averaged(drafts, number, unit)
        intercept += mean
        terms.append(term)
    terms.sort(key=lambda term: -term.strength)
    greatest = np.abs(intercept).max() + sum(np.abs(term.values).max() for term in terms)
    quantum = 2.0 ** (np.frexp(greatest)[1] - _BITS)
    return Tables(
        binning=training.binning,
        bin_counts=training.bin_counts,
        intercept=np.round(intercept / quantum) * quantum,
        terms=tuple(_as_shown(term, quantum) for term in terms),
        directions=tuple(drafts.settings.directions),
        descending=training.descending,
    )
