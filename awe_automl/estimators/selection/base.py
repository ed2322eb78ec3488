"""What the selectors share: their input, their parameters, and keeping the best subset."""

from numbers import Integral
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.feature_selection import SelectorMixin

from awe_automl.data import AnyArray, Floats, show_few
from awe_automl.data.columns import IGNORED
from awe_automl.data.identifiers import without_identifiers
from awe_automl.data.table import Table, align, type_table
from awe_automl.estimators.base import AWEEstimator
from awe_automl.estimators.selection.proposing import DrawSettings
from awe_automl.model.subsets import RidgeSubsets, Submodels, VotingSubsets
from awe_automl.parameters import (
    AUTO,
    FLAG,
    NONE,
    NOT_NEGATIVE,
    SHARE,
    Rule,
    number,
    seed_of,
    whole,
)

# The defaults pick a few columns as well from so many rows as from any more.
_MOST_ROWS = 20_000


type Found = VotingSubsets | RidgeSubsets | Submodels


def numbers_of(table: Table) -> Floats:
    """(rows, features), with NaN for missing. Booleans are 0 and 1."""
    numbers = table.numbers().T.copy()
    for row, column in zip(numbers, table.columns, strict=True):
        if column.ids is not None:
            if words := [word for word in column.words if isinstance(word, str)]:
                raise ValueError(
                    f"Column {column.name!r} has text ({show_few(words, 3)}), but selection needs "
                    "numbers. Encode it first, for example with OneHotEncoder."
                )
            row[:] = np.where(column.ids >= 0, np.array([*column.words, 0.0])[column.ids], row)
    numbers[np.isinf(numbers)] = np.nan
    return numbers.T


def usable_table(X: Any) -> tuple[Table, AnyArray]:
    """The typed table with its identifiers emptied, and the positions of the other columns."""
    table, _ = without_identifiers(type_table(X))
    usable = np.flatnonzero([column.type != IGNORED for column in table.columns])
    if not len(usable):
        raise ValueError(f"X has only identifiers ({show_few(table.names)}). Add some features.")
    return table, usable


def column_means(numbers: Floats) -> Floats:
    means: Floats = np.nansum(numbers, axis=0) / np.maximum((~np.isnan(numbers)).sum(axis=0), 1)
    return means


class SubsetSearch[FoundT: Found](AWEEstimator[FoundT]):
    """An estimator that ranks subsets of the columns."""

    parameter_rules: ClassVar[dict[str, Rule]] = {
        "n_select": whole(1),
        "max_rho": number("from 0 to 1", lambda x: 0 <= x <= 1),
        "preselect": AUTO | NONE | whole(1) | SHARE,
        "n_draws": whole(1),
        "subsample": whole(1) | SHARE,
        "l2": NOT_NEGATIVE,
        "num_out": whole(1),
        "replace": FLAG,
        "unique": FLAG,
        "oob_score": AUTO | FLAG,
    }

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def _rows_used(self, n_rows: int) -> Any:
        """All rows, or a sample of a large table."""
        if n_rows <= _MOST_ROWS or self.preselect != "auto" or isinstance(self.subsample, Integral):
            return slice(None)
        return np.random.default_rng(seed_of(self.random_state)).choice(
            n_rows, _MOST_ROWS, replace=False
        )

    @property
    def subsets_(self) -> AnyArray:
        """The positions of each subset's columns, best first."""
        return self.model_.subsets


class SubsetSelector[FoundT: Found](SelectorMixin, SubsetSearch[FoundT]):
    """A selector that keeps the best of its ranked subsets, `subsets_[0]`."""

    def _draw_settings(self) -> DrawSettings:
        return DrawSettings(
            n_select=self.n_select,
            max_rho=self.max_rho,
            preselect=self.preselect,
            n_draws=self.n_draws,
            subsample=self.subsample,
            replace=self.replace,
            unique=self.unique,
        )

    def _get_support_mask(self) -> AnyArray:
        return np.isin(np.arange(self.n_features_in_), self.subsets_[0])

    def transform(self, X: Any) -> Any:
        """The selected columns of X, unchanged."""
        X = align(X, self.model_.schema, type(self).__name__)
        kept = self.subsets_[0]
        chosen = X.iloc[:, kept].to_numpy() if isinstance(X, pd.DataFrame) else X[:, kept]
        return pd.DataFrame(chosen).infer_objects().to_numpy() if chosen.dtype == object else chosen

    def _ranking(self, **columns: Any) -> pd.DataFrame:
        names = np.array(self.model_.schema.names, dtype=object)
        subsets = {"indices": self.subsets_, "features": names[self.subsets_]}
        return pd.DataFrame(
            {
                name: values if values.ndim == 1 else list(map(tuple, values.tolist()))
                for name, values in {**subsets, **columns}.items()
            }
        )
