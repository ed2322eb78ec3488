"""What averaged and boosted lattices share in fitting: fine bins, held-out rows and progress."""

from collections.abc import Callable, Iterator
from typing import Any, ClassVar, Self

from sklearn.base import is_classifier
from sklearn.callback import CallbackSupportMixin, with_callbacks

from awe_automl.binning.coding import Binning
from awe_automl.binning.edges import fine_binning
from awe_automl.data import Floats
from awe_automl.data.table import Table, positions_of, type_table
from awe_automl.estimators.counting import LatticeModel
from awe_automl.estimators.dealt_rows import DealtRows, read_given
from awe_automl.estimators.training import prepare
from awe_automl.parameters import check_parameters

ALWAYS = 2**31
# The nodes of a model with max_nodes="auto" hold at most this many sums and values.
_AUTO_CELLS = 12_000_000
# Counts up to its argument, and reports each step to the callbacks, which may end it early.
Steps = Callable[[int], Iterator[int]]


class BranchedModel(CallbackSupportMixin, LatticeModel):
    """A lattice whose branches split in two, on thresholds and sets of categories."""

    # Under scikit-learn's metadata routing, a splitter's groups reach the model's own folds too.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

    @with_callbacks  # type: ignore[untyped-decorator]
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Self:
        """Learn the conditions, count the rows that meet them, and score held-out rows.

        Parameters
        ----------
        X : frame, array or list of lists, of shape (n_rows, n_features)
        y : array of shape (n_rows,)
        sample_weight : array of shape (n_rows,), optional
            Each count is a sum of these weights.
        groups : array of shape (n_rows,), optional
            Rows with one label, such as a customer's, are held out together. The default is any
            identifier column whose values repeat.
        X_val, y_val, sample_weight_val : optional
            Rows that stand in for held-out folds: they stop boosting, calibrate an average, and
            give `validation_`. They are never counted.
        """
        check_parameters(self, self._rules)
        context = self._init_callback_context(max_subtasks=1)
        context.call_on_fit_task_begin(estimator=self, X=X, y=y)
        table = type_table(X, self.categorical_features)
        n_threads, seed, wanted = self._n_threads(), self._seed(), self._named_features(table)

        def choose_bins(table: Table, weights: Floats | None) -> Binning:
            return fine_binning(table, weights, self.nbins, self.bin_edges, n_threads)

        def deal_rows() -> DealtRows:
            classify = is_classifier(self)
            training = prepare(table, y, sample_weight, classify, choose_bins, n_threads, wanted)
            design = training.design(groups, seed, n_threads)
            given = read_given(training, design, X_val, y_val, sample_weight_val)
            rows = DealtRows(training, design, given, seed)
            if table.memo is None:  # a search warns once, in its refit
                rows.warn_of_strays()
            return rows

        def steps(n_steps: int) -> Iterator[int]:
            growing = context.subcontext(task_name="grow", max_subtasks=n_steps)
            growing.call_on_fit_task_begin(estimator=self)
            try:
                for index in range(n_steps):
                    step = growing.subcontext(task_name="branches")
                    step.call_on_fit_task_begin(estimator=self)
                    try:
                        yield index
                    finally:
                        stop = step.call_on_fit_task_end(estimator=self)
                    if stop:
                        break
            finally:
                growing.call_on_fit_task_end(estimator=self)

        key = repr((self.nbins, self.categorical_features, self.bin_edges, wanted, seed))
        rows = table.remember("fine bins", key, deal_rows, most=4)
        self._fit_rows(table, rows, steps)
        self._row_weights = rows.design.row_weights()
        if rows.given is not None:
            codes, values, weights, method = rows.given
            outputs = self._finish(self.engine_.estimate(codes, False, n_threads)[0])
            self.validation_ = self._validate(outputs, values, weights, method)
        context.call_on_fit_task_end(estimator=self, X=X, y=y, reconstruction_attributes={})
        return self

    def _named_features(self, table: Table) -> list[int]:
        """The columns that a parameter names, and so declares to be features."""
        return positions_of(self.bin_edges, table.names, "bin_edges")

    def _fit_rows(self, table: Table, rows: DealtRows, steps: Steps) -> None:
        raise NotImplementedError

    def _node_budget(self, n_classes: int) -> int:
        if self.max_nodes != "auto":
            return int(self.max_nodes)
        return _AUTO_CELLS // (6 + 2 * max(n_classes, 2))
