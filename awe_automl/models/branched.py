"""What averaged and boosted lattices share in fitting: fine bins, distinct rows and progress."""

from collections.abc import Callable, Iterator
from typing import Any, Self

from sklearn.base import is_classifier
from sklearn.callback import CallbackSupportMixin, with_callbacks

from awe_automl import _core
from awe_automl.data import Floats
from awe_automl.data.binning import fine_binning
from awe_automl.data.bins import Binning
from awe_automl.data.table import Table, type_table
from awe_automl.models.lattice_model import LatticeModel
from awe_automl.models.parameters import check_parameters
from awe_automl.models.training import Training, prepare

ALWAYS = 2**31
# The nodes of a model with max_nodes="auto" hold at most this many sums and values.
_AUTO_CELLS = 12_000_000
# Counts up to its argument, and reports each step to the callbacks, which may end it early.
Steps = Callable[[int], Iterator[int]]


class BranchedModel(CallbackSupportMixin, LatticeModel):
    """A lattice whose branches split in two, on thresholds and sets of categories."""

    @with_callbacks  # type: ignore[untyped-decorator]
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit on a frame, array or list of lists. An integer weight equals repeating the row."""
        check_parameters(self, self._rules)
        context = self._init_callback_context(max_subtasks=1)
        context.call_on_fit_task_begin(estimator=self, X=X, y=y)
        table = type_table(X, self.categorical_features)
        n_threads, seed = self._n_threads(), self._seed()

        def choose_bins(table: Table, weights: Floats | None) -> Binning:
            return fine_binning(table, weights, self.nbins, self.bin_edges, n_threads)

        def bin_rows() -> tuple[Training, _core.DistinctRows]:
            own = prepare(table, y, sample_weight, is_classifier(self), choose_bins, n_threads)
            arguments = own.codes, own.binning.shapes, own.values, own.weights, own.n_classes
            return own, _core.DistinctRows(*arguments, seed, n_threads)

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

        key = repr((self.nbins, self.categorical_features, self.bin_edges, seed))
        training, rows = table.remember("fine bins", key, bin_rows, most=4)
        self._fit_rows(table, training, rows, steps)
        context.call_on_fit_task_end(estimator=self, X=X, y=y, reconstruction_attributes={})
        return self

    def _fit_rows(
        self, table: Table, training: Training, rows: _core.DistinctRows, steps: Steps
    ) -> None:
        raise NotImplementedError

    def _node_budget(self, n_classes: int) -> int:
        if self.max_nodes != "auto":
            return int(self.max_nodes)
        return _AUTO_CELLS // (6 + 2 * max(n_classes, 2))
