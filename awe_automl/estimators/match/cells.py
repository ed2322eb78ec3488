"""Tables as match counting compares them: each cell typed alone, as a number or a category."""

from typing import Any

import numpy as np
import pandas as pd

from awe_automl.binning.coding import Binning, FeatureBins, ignored_feature
from awe_automl.binning.edges import equal_count_edges, equal_width_edges, word_weights
from awe_automl.data import Floats
from awe_automl.data.columns import IGNORED, Column
from awe_automl.data.table import Table
from awe_automl.model.matching import MatchCoder


def padded(X: Any, width: int | None = None) -> Any:
    """A list of lists with its short rows filled up with missing cells."""
    if not (isinstance(X, list) and X and all(isinstance(row, (list, tuple)) for row in X)):
        return X
    longest = max(map(len, X))
    # If no row is complete, then a column is absent, not some cells.
    width = width if width and longest < width and len(set(map(len, X))) > 1 else longest
    return [row if len(row) == width else [*row, *[None] * (width - len(row))] for row in X]


def integers_as_text(X: Any) -> Any:
    """X with each integer and boolean as a word that matches only itself."""

    def spell(cell: Any) -> Any:
        return f"<{int(cell)}>" if isinstance(cell, (int, np.integer, np.bool_)) else cell

    if isinstance(X, pd.DataFrame):
        return X.astype(object).map(spell)
    return np.frompyfunc(spell, 1, 1)(X.astype(object))


def _finite_sorted(numbers: Floats) -> Floats:
    return np.sort(numbers[np.isfinite(numbers)])


def fit_coder(table: Table, graded: bool, n_bins: int, binning: str) -> MatchCoder:
    numbers = table.numbers()
    if np.isinf(numbers).any():
        numbers = np.where(np.isinf(numbers), np.nan, numbers)
    lows, highs = np.fmin.reduce(numbers), np.fmax.reduce(numbers)
    # The original's bins are closed on the left, and ours on the right.
    cuts = np.nextafter(equal_width_edges(lows, highs, 1 if graded else n_bins), -np.inf)
    distinct = np.asarray((np.diff(cuts, axis=1) > 0).all(axis=1))

    def bins_of(position: int, column: Column) -> FeatureBins:
        if column.type == IGNORED:
            return ignored_feature(column.name, "identifier", has_bin=False)
        edges = None
        if lows[position] == lows[position]:
            edges = cuts[position] if distinct[position] else np.unique(cuts[position])
            if binning == "quantile" and not graded and highs[position] > lows[position]:
                edges = equal_count_edges(column, _finite_sorted(numbers[:, position]), n_bins)
        # Any word may turn up among numbers; one that training never saw matches nothing.
        column_type = column.type._replace(has_words=True)
        return FeatureBins(column.name, column_type, edges, tuple(word_weights(column, None)))

    bins = Binning.for_table(table, (bins_of(*pair) for pair in enumerate(table.columns)))
    if not graded:
        return MatchCoder(bins)
    ranked = [_finite_sorted(row) for row in numbers.T] if binning == "quantile" else None
    return MatchCoder(bins, lows, highs, ranked, max(n_bins - 1, 0) if ranked is None else 0)
