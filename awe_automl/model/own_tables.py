"""A feature's own table, taken apart into its codes and put together again."""

from dataclasses import replace

import numpy as np

from awe_automl.data import AnyArray, Floats
from awe_automl.model.grids import Axis, Grid
from awe_automl.model.tables import Tables, Term


def own_by_code(tables: Tables, feature: int) -> tuple[Term, AnyArray]:
    """The table with a cell for each code, and each code's former cell. An absent one is zeros."""
    counts = tables.bin_counts[tables.binning.lines_of(feature)][1:]
    n_codes = tables.binning.n_codes[feature]
    grid = Grid((Axis.of(feature, np.arange(n_codes)),))
    own = tables.term_of((feature,))
    if own is None:
        zeros = np.zeros((n_codes, len(tables.intercept)))
        return Term(grid, zeros, zeros, zeros, counts), np.zeros(n_codes, dtype=np.intp)
    cells = own.grid.axes[0].positions.astype(np.intp)
    return Term(grid, own.values[cells], own.low[cells], own.high[cells], counts), cells


def with_values(term: Term, values: Floats, is_stale: AnyArray) -> Term:
    """Where `is_stale`, no fold gave the value, and so it has no spread."""
    low = np.where(is_stale, values, np.minimum(term.low, values))
    high = np.where(is_stale, values, np.maximum(term.high, values))
    return replace(term, values=values, low=low, high=high)


def joined(tables: Tables, by_code: Term, groups: AnyArray) -> Term:
    """One cell for a group's codes that agree in every number and, if in order, are neighbours."""
    (feature,) = by_code.grid.features
    n_ordered = tables.binning.features[feature].n_ordered
    lines = np.column_stack([groups, by_code.values, by_code.low, by_code.high])
    kinds = np.unique(lines, axis=0, return_inverse=True)[1].ravel()
    runs = np.cumsum(np.diff(kinds[:n_ordered], prepend=-1) != 0) - 1
    rest = np.unique(kinds[n_ordered:], return_inverse=True)[1]
    axis = Axis.of(feature, np.append(runs, runs.max(initial=-1) + 1 + rest))
    firsts = np.unique(axis.positions, return_index=True)[1]
    sums = np.zeros((axis.size, by_code.counts.sums.shape[1]))
    np.add.at(sums, axis.positions, by_code.counts.sums)
    values, low, high = by_code.values[firsts], by_code.low[firsts], by_code.high[firsts]
    return Term(Grid((axis,)), values, low, high, replace(by_code.counts, sums=sums))
