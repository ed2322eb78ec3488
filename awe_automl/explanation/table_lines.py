"""The cells of a table, as combinations and as the lines of a frame."""

from typing import Any

import numpy as np
import pandas as pd

from awe_automl.binning.coding import Binning
from awe_automl.binning.conditions import codes_where, condition_of
from awe_automl.data import AnyArray, Floats
from awe_automl.explanation.evidence import Evidence
from awe_automl.model.fitted import FittedModel
from awe_automl.model.grids import Grid
from awe_automl.model.lattice import Combination
from awe_automl.model.tables import Term
from awe_automl.model.target import Classes


def cell_evidence(
    binning: Binning, term: Term, cell: int, least: float = 0.0
) -> tuple[Combination, Floats]:
    """The codes that meet one cell, and its sums.

    A cell that weighs less than `least` takes in its neighbours in order, until it has enough.
    """
    grid, sums = term.grid, term.counts.sums[cell]
    places = np.unravel_index(cell if grid.listed is None else grid.listed[cell], grid.shape)
    box = [slice(int(place), int(place) + 1) for place in places]
    if grid.listed is None and term.counts.sizes[cell] < least:
        ends, sizes = [side.n_ordered for side in grid.sides(binning, ())], term.counts.sizes
        for _ in range(max(ends)):
            box = [
                slice(max(span.start - 1, 0), min(span.stop + 1, end)) if span.start < end else span
                for span, end in zip(box, ends, strict=True)
            ]
            if sizes.reshape(grid.shape)[tuple(box)].sum() >= least:
                break
        inside = term.counts.sums.reshape(*grid.shape, -1)[tuple(box)]
        sums = inside.reshape(-1, len(sums)).sum(axis=0)
    return {
        axis.feature: codes_where((axis.positions >= span.start) & (axis.positions < span.stop))
        for axis, span in zip(grid.axes, box, strict=True)
    }, sums


def values_with_spread(model: FittedModel, term: Term, output: int) -> tuple[Floats, ...]:
    """What each cell adds to one output, and the least and the most that it did in any fold."""
    if model.target.n_classes == 2 and output == 0:
        return 0 - term.values[:, 0], 0 - term.high[:, 0], 0 - term.low[:, 0]
    column = min(output, term.values.shape[1] - 1)
    return term.values[:, column], term.low[:, column], term.high[:, column]


def _conditions(model: FittedModel, grid: Grid) -> AnyArray:
    """For each cell, a condition on each axis. Cells at the same place share theirs."""
    along = []
    for axis, places in zip(grid.axes, grid.places(), strict=True):
        bins = model.binning.features[axis.feature]
        at = {
            place: condition_of(bins, codes_where(axis.positions == place))
            for place in np.unique(places).tolist()
        }
        along.append([at[place] for place in places.tolist()])
    return np.fromiter(zip(*along, strict=True), dtype=object, count=grid.n_cells)


def table_frame(model: FittedModel, term: Term, label: Any = None) -> pd.DataFrame:
    """A line for each cell of a term, in the order of its values.

    The columns are `conditions`, `n`, a count `n_<class>` for each class and `frequency` (or else
    `mean`), `value`, and the folds' spread `low` to `high`. They are for the last class, unless
    `label` names another. With three or more classes, each also has its `value_<class>`.
    """
    target = model.target
    output = target.output_of(label, target.n_outputs - 1)
    columns = {
        "conditions": _conditions(model, term.grid),
        **Evidence(model).findings(term.counts, output),
    }
    if isinstance(target, Classes) and target.n_classes > 2:
        names = (f"value_{name}" for name in target.labels)
        columns |= zip(names, term.values.T, strict=True)
    columns |= zip(("value", "low", "high"), values_with_spread(model, term, output), strict=True)
    return pd.DataFrame(columns)
