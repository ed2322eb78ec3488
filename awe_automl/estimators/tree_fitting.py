"""What averaged and boosted lattices share in fitting: fine bins, held-out rows and progress."""

from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import is_classifier
from sklearn.callback import CallbackSupportMixin, with_callbacks

from awe_automl.binning.edges import fine_binning
from awe_automl.data import Floats
from awe_automl.data.table import Table, positions_of, type_table
from awe_automl.estimators.caching import Cache, CachedTable, rows_and_cache
from awe_automl.estimators.class_weights import check_threshold, class_shifts
from awe_automl.estimators.dealt_rows import DealtRows, read_given
from awe_automl.estimators.lattice import LatticeEstimator
from awe_automl.estimators.progress import Steps, reported_steps
from awe_automl.estimators.training import Training, prepare
from awe_automl.evaluation.scores import Outcomes, with_validation
from awe_automl.model.fitted import FittedModel, RowWeights
from awe_automl.model.target import Classes, Target
from awe_automl.parameters import check_parameters, given_or, seed_of, thread_count

# As a number of rows or nodes: no limit.
UNLIMITED = 2**31
# The nodes of a model with max_nodes="auto" hold at most this many numbers, about 100 MB.
_AUTO_NUMBERS = 12_000_000
# A node has a sum and a value for each class, and its condition takes the room of six more.
_NUMBERS_A_CONDITION = 6
# Dealt rows hold a copy of the codes, so a search keeps only a few.
_MOST_DEALS = 4


class TreeEstimator(CallbackSupportMixin, LatticeEstimator):
    """Grows branches that split in two, on thresholds and sets of categories.

    It reads the parameters `nbins`, `bin_edges`, `categorical_features`, `max_nodes`,
    `random_state` and `n_jobs`; for classes, also `class_weight` and `decision_threshold`.
    """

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
        check_parameters(self)
        context = self._init_callback_context(max_subtasks=1)
        context.call_on_fit_task_begin(estimator=self, X=X, y=y)
        untyped, cache = rows_and_cache(X)
        table = type_table(untyped, self.categorical_features)
        n_threads, seed, wanted = (
            thread_count(self),
            seed_of(self.random_state),
            self._named_features(table),
        )
        choose_bins = partial(
            fine_binning, n_bins=self.nbins, bin_edges=self.bin_edges, n_threads=n_threads
        )

        def deal_rows() -> DealtRows:
            classify = is_classifier(self)
            training = prepare(table, y, sample_weight, classify, choose_bins, n_threads, wanted)
            design = training.design(groups, seed, n_threads)
            given = read_given(training, design, X_val, y_val, sample_weight_val)
            rows = DealtRows(training, design, given, seed, is_trial=isinstance(X, CachedTable))
            if not rows.is_trial:  # a search warns once, in its refit
                rows.warn_of_strays()
            return rows

        key = repr((self.nbins, self.categorical_features, self.bin_edges, wanted, seed))
        rows = cache.remember("fine bins", key, deal_rows, _MOST_DEALS)
        model = self._fit_rows(table, rows, cache, partial(reported_steps, self, context))
        if rows.given is not None:
            codes, values, weights, method = rows.given
            scores = model.predictor.scores(codes, n_threads)
            model = with_validation(model, scores, Outcomes(values, weights, method))
        self.model_ = replace(model, row_weights=RowWeights(*rows.design.row_weights()))
        context.call_on_fit_task_end(estimator=self, X=X, y=y, reconstruction_attributes={})
        return self

    def _named_features(self, table: Table) -> list[int]:
        """The columns that a parameter names, and so declares to be features."""
        return positions_of(self.bin_edges, table.names, "bin_edges")

    def _fit_rows(self, table: Table, rows: DealtRows, cache: Cache, steps: Steps) -> FittedModel:
        """The family's model, with its scores on held-out rows."""
        raise NotImplementedError

    def _decided_target(self, training: Training) -> tuple[Target, Floats]:
        """The target with the user's threshold, and what class weights add to each score."""
        target = training.target
        if not isinstance(target, Classes):
            return target, np.zeros(1)
        check_threshold(self.decision_threshold, target)
        shifts = class_shifts(self.class_weight, target, training.class_totals)
        return replace(target, threshold=self.decision_threshold), shifts

    def _node_budget(self, n_classes: int) -> int:
        automatic = _AUTO_NUMBERS // (_NUMBERS_A_CONDITION + 2 * max(n_classes, 2))
        return int(given_or(self.max_nodes, automatic))
