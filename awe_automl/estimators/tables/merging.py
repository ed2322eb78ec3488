"""Merges the cells that differ least, over all tables at once."""

from dataclasses import replace

import numpy as np

from awe_automl import _core
from awe_automl.data import AnyArray, weighted_sum
from awe_automl.estimators.tables.axes import main_direction
from awe_automl.estimators.tables.drafts import N_FOLDS, Drafts
from awe_automl.model.grids import Axis, Grid

# In observations. An empty cell takes its neighbour's value, and has no say in it.
EMPTY_CELL = 1e-6
# Errors are weighed by rows, and this much by curvature. Where the model is sure there is no
# curvature, and yet sure and very sure differ.
_BY_CURVATURE = 0.25
# Merging may add this share to the loss, and gives up no line that Akaike's criterion would keep.
_BUDGET, _PRICE = 5e-4, 2.0


class _Steps:
    """The steps by which one table shrinks to nothing, from the cheapest for each line saved.

    `costs` are about twice the loss that each adds to the training rows.
    """

    def __init__(self, drafts: Drafts, term: int) -> None:
        self.grid = grid = drafts.grids[term]
        means, sizes = drafts.means(term), drafts.sizes(term)
        curvatures = drafts.booster.curvatures(term, drafts.settings.n_threads)
        if means.shape[1] > 1:  # only differences between classes count
            means -= means.mean(axis=1, keepdims=True)
        even = sizes * (curvatures.sum() / sizes.sum())
        weights = (even + _BY_CURVATURE * (curvatures - even)) / means.shape[1] + EMPTY_CELL
        if grid.listed is not None:
            costs = weights * np.square(means).sum(axis=1)
            self._order = np.argsort(costs, kind="stable")
            self.costs, self.saved = costs[self._order], np.ones(len(costs), dtype=np.intp)
            return
        sides, self._order = drafts.sides(grid), np.arange(grid.n_cells)
        if len(sides) == 1 and sides[0].n_ordered == 0:  # levels are neighbours by their values
            self._order = np.argsort(main_direction(means, weights), kind="stable")
        joins = _core.order_joins(sides, weights[self._order], means[self._order]).T
        self._sides, self._places, self.costs = *joins[:2].astype(np.intp), joins[2]
        self.saved = -np.diff(joins[3].astype(np.intp), prepend=grid.n_cells)

    def after(self, n_steps: int) -> tuple[Grid, AnyArray]:
        """The grid, and the cell on it of each former cell; -1 for one that is no longer listed."""
        grid = self.grid
        if grid.listed is not None:
            is_kept = np.ones(grid.n_cells, dtype=bool)
            is_kept[self._order[:n_steps]] = False
            return replace(grid, listed=grid.listed[is_kept]), np.cumsum(is_kept) * is_kept - 1
        axes, places = [], []
        for side, axis in enumerate(grid.axes):
            starts = np.ones(axis.size, dtype=np.intp)
            starts[self._places[:n_steps][self._sides[:n_steps] == side]] = 0
            joined = np.cumsum(starts) - 1
            if len(grid.axes) == 1:
                joined[self._order] = joined.copy()
            axes.append(Axis.of(axis.feature, joined[axis.positions]))
            places.append(joined)
        merged = Grid(tuple(axes))
        return merged, merged.cells_at(places)


def _steps_to_take(drafts: Drafts, tables: list[_Steps], max_lines: int | None) -> AnyArray:
    """How many steps each table takes, if all go in order of their cost for each line saved."""
    prices = np.concatenate([np.maximum.accumulate(steps.costs / steps.saved) for steps in tables])
    order = np.argsort(prices, kind="stable")
    if max_lines is None:
        spent = np.concatenate([steps.costs for steps in tables])[order].cumsum()
        budget = 2 * _BUDGET * drafts.loss_scale * drafts.rows.design.observations.sum()
        price = _PRICE * drafts.booster.dispersion(drafts.settings.n_threads)
        n_steps = np.count_nonzero((prices[order] <= price) & (spent <= budget))
    else:
        saved = np.concatenate([steps.saved for steps in tables])[order].cumsum()
        n_steps = 1 + np.count_nonzero(drafts.n_lines - saved > max_lines)
    owners = np.repeat(np.arange(len(tables)), [len(steps.costs) for steps in tables])
    return np.bincount(owners[order[:n_steps]], minlength=len(tables))


def merge(drafts: Drafts, max_lines: int | None = None) -> None:
    """Put merged tables in place of the drafts. A cell's value is the mean of its rows' before.

    Without a limit, cells are merged as far as that is cheap.
    """
    tables = {term: _Steps(drafts, term) for term in drafts.grids}
    if not tables:
        return
    n_steps = _steps_to_take(drafts, list(tables.values()), max_lines)
    grids, values = [], []
    for (term, steps), n in zip(tables.items(), n_steps.tolist(), strict=True):
        before, sizes = drafts.values(term), drafts.sizes(term)
        if n < len(steps.costs):
            grid, cells = steps.after(n)
            lines = before.reshape(len(before), -1)
            _, (means,) = _core.take_means(sizes + EMPTY_CELL, lines, [cells + 1], 1)
            grids.append(grid)
            values.append(means[1:])
        elif steps.grid.listed is None:
            drafts.booster.shift(weighted_sum(sizes / sizes.sum(), before))
    drafts.drop(tables)
    # Many levels were grouped by their rows' targets, so to fit the groups again would overfit.
    learns = [not any(drafts.has_many_levels(j) for j in grid.features) for grid in grids]
    for term, table in zip(drafts.add(grids, np.repeat(learns, N_FOLDS)), values, strict=True):
        drafts.booster.set_values(term, table)
