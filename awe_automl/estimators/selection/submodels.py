"""Many small linear models as features, or as the first layer of a neural network."""

from itertools import zip_longest
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from awe_automl.data import AnyArray, Floats
from awe_automl.estimators.selection.base import SubsetSearch, numbers_of, usable_table
from awe_automl.estimators.selection.linear import (
    rank_ridges,
    scaling_of,
    standardized,
    target_column,
)
from awe_automl.estimators.selection.proposing import DrawSettings, propose
from awe_automl.model.subsets import Submodels
from awe_automl.parameters import check_parameters, seed_of, store_arguments


class SubmodelFeatures(ClassNamePrefixFeaturesOutMixin, TransformerMixin, SubsetSearch[Submodels]):
    """Outputs the predictions of the best `num_out` ridge regressions on `n_select` features each.

    With several target columns, each gets its share of the outputs. If fewer distinct subsets are
    found, there are fewer outputs. The other parameters are those of `LinearSubsetSelector`.

    Attributes
    ----------
    mean_, scale_ : arrays of shape (n_features,)
        `transform` is `(X - mean_) / scale_ @ weights_`.
    weights_ : sparse array of shape (n_features, n_outputs)
    dense_weights_, mask_ : arrays of the same shape
        The weights, and where they may be other than zero.
    """

    def __init__(
        self,
        num_out: int = 64,
        n_select: int = 5,
        *,
        n_draws: int = 100,
        max_rho: float = 0.4,
        preselect: float | str | None = "auto",
        subsample: float = 0.5,
        l2: float = 0.01,
        random_state: Any = 0,
    ) -> None:
        store_arguments(locals())

    def fit(self, X: Any, y: Any) -> Self:
        """Find the submodels. `y` may have several columns."""
        check_parameters(self)
        table, usable = usable_table(X)
        numbers = numbers_of(table)
        means, scales = scaling_of(numbers)
        rows = self._rows_used(table.n_rows)
        numbers = standardized(numbers[rows], means, scales)[:, usable]
        # Enough draws to reach every column, and to fill the outputs though some repeat.
        n_draws = max(2 * numbers.shape[1], 2 * self.num_out, self.n_draws)
        settings = DrawSettings(
            self.n_select, self.max_rho, self.preselect, n_draws, self.subsample
        )
        seed = seed_of(self.random_state)
        rankings = []
        for column in np.asarray(y).T if np.asarray(y).ndim == 2 else [y]:
            target = target_column(column, table.n_rows)[rows]
            ranked = rank_ridges(
                numbers, target, propose(numbers, target, settings, seed), True, self.l2
            )
            rankings.append(zip(*ranked[:2], strict=True))
        # Targets take turns, so that an easy one cannot fill every output. Two of them may have
        # the same subset, each with its own coefficients.
        models = [model for turn in zip_longest(*rankings) for model in filter(None, turn)]
        subsets, coefficients = map(np.array, zip(*models[: self.num_out], strict=True))
        self.model_ = Submodels(table.schema, usable[subsets], coefficients, means, scales)
        return self

    @property
    def mean_(self) -> Floats:
        """Each column's training mean."""
        return self.model_.means

    @property
    def scale_(self) -> Floats:
        """Each column's training standard deviation."""
        return self.model_.scales

    @property
    def coefficients_(self) -> Floats:
        """Each submodel's coefficients, in the order of `subsets_`."""
        return self.model_.coefficients

    @property
    def _n_features_out(self) -> int:
        return len(self.subsets_)

    def _spread(self, values: AnyArray) -> Any:
        n_outputs, k = self.subsets_.shape
        starts = np.arange(0, n_outputs * k + 1, k)
        shape = (self.n_features_in_, n_outputs)
        matrix = sparse.csc_array((values.ravel(), self.subsets_.ravel(), starts), shape=shape)
        matrix.check_format()
        return matrix

    @property
    def weights_(self) -> Any:
        """The sparse weights, of shape (n_features, n_outputs)."""
        return self._spread(self.coefficients_)

    @property
    def dense_weights_(self) -> Floats:
        """The weights, with zeros."""
        return np.asarray(self.weights_.toarray())

    @property
    def mask_(self) -> AnyArray:
        """True where a submodel uses a feature."""
        return np.asarray(self._spread(np.ones(self.subsets_.shape, dtype=bool)).toarray())

    def transform(self, X: Any) -> Floats:
        """The submodels' outputs, of shape (n_rows, n_outputs)."""
        numbers = numbers_of(self._read(X))
        return np.asarray(standardized(numbers, self.mean_, self.scale_) @ self.weights_)
