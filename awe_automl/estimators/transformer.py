"""`Binner`: the models' coding of a table, as a transformer."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

from sklearn.base import OneToOneFeatureMixin, TransformerMixin

from awe_automl.binning.coding import Binning
from awe_automl.binning.edges import fine_binning
from awe_automl.data import Codes
from awe_automl.data.identifiers import without_identifiers
from awe_automl.data.table import positions_of, type_table
from awe_automl.estimators.base import AWEEstimator, BinListsMixin
from awe_automl.estimators.training import drop_weightless
from awe_automl.parameters import check_parameters, thread_count


class Binner(OneToOneFeatureMixin, TransformerMixin, BinListsMixin, AWEEstimator[Binning]):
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
        check_parameters(self)
        table, weights, _ = drop_weightless(type_table(X, self.categorical_features), sample_weight)
        wanted = positions_of(self.bin_edges, table.names, "bin_edges")
        table, _ = without_identifiers(table, weights, wanted)
        self.model_ = fine_binning(table, weights, self.nbins, self.bin_edges, thread_count(self))
        return self

    def transform(self, X: Any) -> Codes:
        """Codes of shape (n_rows, n_features)."""
        return self.model_.encode(self._read(X), thread_count(self))
