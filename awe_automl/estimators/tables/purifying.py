"""Moves each effect into the simplest table that can hold it. No score changes.

A single feature's table is then its average effect, and a pair's or triple's is true interaction.
"""

from collections.abc import Collection
from itertools import chain, combinations

import numpy as np

from awe_automl import _core
from awe_automl.data import AnyArray, Floats
from awe_automl.estimators.tables.drafts import Drafts
from awe_automl.estimators.tables.settings import Features
from awe_automl.model.grids import Grid, Side

# Enough for the means along correlated features to settle to a small part of their size.
_ROUNDS = 6


def _cells_on(coarse: Grid, fine: Grid) -> AnyArray:
    """For each cell of a fine grid, the cell of a coarse one of the same features that holds it."""
    places = []
    for coarse_axis, fine_axis in zip(coarse.axes, fine.axes, strict=True):
        places.append(np.empty(fine_axis.size, dtype=np.intp))
        places[-1][fine_axis.positions] = coarse_axis.positions
    return coarse.cells_at(places)


def _common_rise(table: Floats, side: int, rule: Side) -> Floats:
    """What every slice of a monotonic table rises by along a side. The rest is monotonic too."""
    along = np.moveaxis(table, side, 0).reshape(rule.size, -1, table.shape[-1])
    ordered, others = along[: rule.n_ordered], along[rule.n_ordered :]
    steps = rule.direction * (rule.direction * np.diff(ordered, axis=0)).min(axis=1)
    rise = np.vstack([np.zeros(table.shape[-1]), steps.cumsum(axis=0)])
    # Gaps and words are outside the order, and are measured from what is left within it.
    return np.vstack([rise, others.mean(axis=1) - (ordered.mean(axis=1) - rise).mean(axis=0)])


def _split_off(
    drafts: Drafts, term: int, values: Floats, homes: Collection[Features]
) -> tuple[Floats, list[tuple[Grid, Floats]]]:
    """What is left of a table's values, and its effects on each part of it that has a home."""
    grid = drafts.grids[term]
    sides, places, order = drafts.sides(grid), grid.places(), len(grid.axes)
    parts, groups, rises = [], [], []
    for kept in chain.from_iterable(combinations(range(order), n) for n in range(1, order)):
        part = Grid(tuple(grid.axes[side] for side in kept))
        if part.features not in homes:
            continue
        if not any(sides[side].direction for side in kept):
            parts.append(part)
            groups.append(np.ravel_multi_index([places[side] for side in kept], part.shape))
        elif len(kept) == 1:
            rise = _common_rise(values.reshape(*grid.shape, -1), kept[0], sides[kept[0]])
            values = values - rise[places[kept[0]]]
            rises.append((part, rise))
    left, means = _core.take_means(drafts.sizes(term), values, groups, _ROUNDS)
    return left, [*rises, *zip(parts, means, strict=True)]


def purify(drafts: Drafts) -> None:
    """Under a monotonic rule only as much moves as leaves every table monotonic."""
    homes = {grid.features: term for term, grid in drafts.grids.items() if grid.listed is None}
    values: dict[int, Floats] = {}

    def values_of(term: int) -> Floats:
        if term not in values:
            values[term] = drafts.values(term).reshape(drafts.grids[term].n_cells, -1)
        return values[term]

    for features in sorted((js for js in homes if len(js) > 1), key=len, reverse=True):
        term = homes[features]
        values[term], effects = _split_off(drafts, term, values_of(term), homes)
        for part, effect in effects:
            home = homes[part.features]
            values[home] = values_of(home) + effect[_cells_on(part, drafts.grids[home])]
    for term, table in values.items():
        drafts.booster.set_values(term, table)
