"""Which rows a search trains on and holds out."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.model_selection import check_cv

from awe_automl.binning.edges import fine_binning
from awe_automl.data import AnyArray, Floats
from awe_automl.data.table import Table, type_table
from awe_automl.estimators.training import prepare
from awe_automl.holdout.design import TOLERATED_LEAK, Split

# Larger data gets fewer folds, since its fits are dearer and its scores steadier.
_FOLDS, _FEWER_FOLDS, _ROWS_FOR_FEWER, _ROWS_FOR_ONE = 5, 3, 2000, 10_000
# A lone fold is scored in parts, so that its noise can be measured.
_PARTS = 5
# The models' default, so that rows are copies here where they would be there.
_BINS = 255


class Layout(NamedTuple):
    """One fold's training rows, and its held-out rows in one part or more."""

    training: AnyArray
    parts: list[AnyArray]
    # Of the training rows and then of each part, where they are not the rows' own.
    weights: list[Floats] | None = None


class Splitter:
    """Splits any estimator's rows by the design that our own models hold rows out with.

    Without a `table`, as for sparse input, copies cannot be found.
    """

    def __init__(
        self,
        table: Table | None,
        y: AnyArray,
        classify: bool,
        weights: Floats | None = None,
        groups: Any = None,
        seed: int = 0,
    ) -> None:
        self.y, self.classify = y, classify
        table = table or type_table(np.arange(len(y), dtype=np.float64)[:, None])
        values = y if classify or y.dtype.kind in "biuf" else pd.factorize(y)[0]
        training = prepare(table, values, weights, classify, partial(fine_binning, n_bins=_BINS), 1)
        self.design = training.design(groups, seed)
        self._rows = np.arange(len(y))[training.kept]

    def _layout(self, folds: list[int], n_folds: int) -> Layout:
        splits: list[Split] = [self.design.split(folds, n_folds)]
        splits += [self.design.split([fold], n_folds) for fold in folds] if folds[1:] else splits
        rows = [splits[0].training, *(split.held_out for split in splits[1:])]
        weights = [splits[0].training_weights, *(split.held_out_weights for split in splits[1:])]
        training, *parts = (self._rows[kept] for kept in rows)
        return Layout(training, parts, weights if self.design.is_tally else None)

    def folds(self, n_folds: int) -> list[Layout]:
        """So many folds; fewer if a class could not be in them all."""
        n_folds = min(n_folds, self.design.most_folds())
        return [self._layout([fold], n_folds) for fold in range(n_folds)]

    def fifth(self) -> Layout:
        """One held-out fifth, which has some of each class that can spare any."""
        self.design.most_folds()
        return self._layout([0], _FOLDS)

    def leaks(self, layouts: list[Layout]) -> bool:
        """Whether many held-out rows, of any class, have a copy or their group in training."""
        units_of_kept = self.design.units_of_rows()
        if units_of_kept is None:
            return False
        units = np.full(len(self.y), -1)
        units[self._rows] = units_of_kept
        classes = pd.factorize(self.y)[0] if self.classify else np.zeros(len(units), dtype=np.intp)
        held_out = [np.concatenate(layout.parts) for layout in layouts]
        leaked = [
            np.isin(units[rows], units[layout.training]) & (units[rows] >= 0)
            for rows, layout in zip(held_out, layouts, strict=True)
        ]
        judged = classes[np.concatenate(held_out)]
        n_leaked = np.bincount(judged, np.concatenate(leaked))
        return bool((n_leaked > TOLERATED_LEAK * np.bincount(judged)).any())

    def layouts(self, cv: Any, X: Any, groups: Any) -> list[Layout]:
        """The folds of `cv`, or else those that suit the number of rows."""
        n_rows = len(self.y)
        if cv is None:
            n_parts = _FOLDS * _PARTS
            if (
                n_rows >= _ROWS_FOR_ONE
                and not self.design.is_thin
                and self.design.most_folds() >= n_parts
            ):
                return [self._layout(list(range(0, n_parts, _FOLDS)), n_parts)]
            has_groups = self.design.groups is not None
            return self.folds(_FOLDS if n_rows < _ROWS_FOR_FEWER or has_groups else _FEWER_FOLDS)
        is_count = isinstance(cv, (int, np.integer))
        if is_count and cv < 2:
            raise ValueError(f"cv must be at least 2 folds; got {cv}.")
        if is_count and (groups is not None or self.design.is_tally):
            return self.folds(int(cv))
        layouts = given_layouts(cv, X, self.y, groups, self.classify)
        return self.folds(int(cv)) if is_count and self.leaks(layouts) else layouts


def given_layouts(cv: Any, X: Any, y: AnyArray, groups: Any, classify: bool) -> list[Layout]:
    """The folds of a scikit-learn `cv`."""
    rows = np.arange(len(y))
    splits = check_cv(cv, y, classifier=classify).split(
        rows if isinstance(X, Table) else X, y, groups
    )
    return [Layout(rows[training], [rows[held_out]]) for training, held_out in splits]
