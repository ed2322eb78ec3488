"""The binner as a transformer."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import OneToOneFeatureMixin, TransformerMixin

from awe_automl.binning.coding import Binning
from awe_automl.binning.edges import fine_binning
from awe_automl.binning.published_lists import CategoricalBins, NumericBins, bin_lists
from awe_automl.data import Codes, Floats
from awe_automl.data.identifiers import without_identifiers
from awe_automl.data.table import positions_of, type_table
from awe_automl.estimators.base import AWEEstimator
from awe_automl.estimators.training import drop_weightless
from awe_automl.parameters import check_parameters


class BinnedEstimator(AWEEstimator):
    """An estimator whose `binning_` codes its input."""

    _optional: ClassVar[tuple[str, ...]] = (*AWEEstimator._optional, "spans")
    binning_: Binning

    @property
    def _spans(self) -> Floats:
        """Each feature's span, or NaN, for the model file."""
        return np.array([bins.span or (np.nan, np.nan) for bins in self.binning_.features])

    @_spans.setter
    def _spans(self, spans: Floats) -> None:
        for bins, (low, high) in zip(self.binning_.features, spans.tolist(), strict=True):
            bins.span = (low, high) if low <= high else None

    @property
    def categorical_bin_list_(self) -> CategoricalBins:
        """`[(column, {code: text}), ...]`."""
        return bin_lists(self.binning_)[0]

    @property
    def numeric_bin_list_(self) -> NumericBins:
        """`[(column, edges), ...]`. Bins are closed on the right."""
        return bin_lists(self.binning_)[1]

    @property
    def ignored_features_(self) -> dict[str, str]:
        """The columns that are not used, and why: "identifier", "constant" or "empty"."""
        return {bins.name: bins.ignored for bins in self.binning_.features if bins.ignored}

    def _finish_loading(self) -> None:
        self.schema_ = self.binning_.schema


class Binner(OneToOneFeatureMixin, TransformerMixin, BinnedEstimator):
    """Codes a table as the threshold and boosted lattices do.

    A feature's codes are its number bins in order, its categories, "other" for rare and unseen
    categories, and "missing". The last two exist only if training needed them. A value that has
    no bin gets -1.

    Parameters
    ----------
    nbins : int
        The most bins for a number column. They have about equal weight, and are closed on the
        right.
    categorical_features : list of names or positions, optional
        Columns to use as categories, even if they hold numbers or look like identifiers.
    bin_edges : mapping from column to increasing edges, optional
    n_jobs : int
        Threads; -1 is all cores.
    """

    _saved = ("binning_",)

    def __init__(
        self,
        nbins: int = 255,
        *,
        categorical_features: Sequence[int | str] | None = None,
        bin_edges: Mapping[Any, Sequence[Any]] | None = None,
        n_jobs: int | None = -1,
    ) -> None:
        self.nbins = nbins
        self.categorical_features = categorical_features
        self.bin_edges = bin_edges
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = []
        return tags

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Choose the bins. `y` is ignored."""
        check_parameters(self, self._rules)
        table, weights, _ = drop_weightless(type_table(X, self.categorical_features), sample_weight)
        wanted = positions_of(self.bin_edges, table.names, "bin_edges")
        table, _ = without_identifiers(table, weights, wanted)
        self.binning_ = fine_binning(table, weights, self.nbins, self.bin_edges, self._n_threads())
        self._adopt_columns(self.binning_.schema, table)
        return self

    def transform(self, X: Any) -> Codes:
        """Codes of shape (n_rows, n_features)."""
        table = self._read(X)
        return self.binning_.encode(table, self._n_threads())
