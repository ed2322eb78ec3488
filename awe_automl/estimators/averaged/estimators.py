"""`AWEClassifier` and `AWERegressor`: the default models."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np

from awe_automl.data import Floats
from awe_automl.data.table import Table
from awe_automl.estimators.averaged import recounting
from awe_automl.estimators.averaged.calibrating import fit_line, fit_softmax, near_prior
from awe_automl.estimators.averaged.choosing import Choice, level_blocks, supports_for
from awe_automl.estimators.averaged.growing import GrowthSettings, grow
from awe_automl.estimators.caching import Cache
from awe_automl.estimators.dealt_rows import DealtRows
from awe_automl.estimators.lattice import LatticeClassifier, LatticeRegressor
from awe_automl.estimators.progress import Steps
from awe_automl.estimators.tree_fitting import TreeEstimator
from awe_automl.evaluation.scores import with_validation
from awe_automl.model.calibration import Calibration, Line, LogLine
from awe_automl.model.fitted import FittedModel
from awe_automl.model.links import FREQUENCY, IDENTITY
from awe_automl.model.target import Classes
from awe_automl.model.trees import AveragedTrees
from awe_automl.parameters import AUTO, Rule, store_arguments, thread_count, whole

# Counts are read, changed and replaced in one step, so that threads lose none.
_recounting = threading.Lock()


def _class_calibration(rows: DealtRows, choice: Choice, calibrate: bool, shifts: Floats) -> LogLine:
    training, labels = rows.training, rows.values[choice.judges.pieces].astype(np.intp)
    line = LogLine(1.0, np.zeros(training.n_classes))
    if calibrate and len(labels):
        frequencies = training.target.for_each_class(choice.estimates, FREQUENCY.pair_total)
        line = fit_softmax(frequencies, labels, choice.judges.observations)
    elif calibrate:
        line = near_prior(training.class_totals / rows.design.unit)
    return replace(line, biases=line.biases + shifts)


def _number_calibration(rows: DealtRows, choice: Choice, calibrate: bool) -> Line:
    """It stretches an average, but never past the range of the target."""
    training, design, values = rows.training, rows.design, rows.values[choice.judges.pieces]
    line = Line.identity(1)
    if calibrate and len(values):
        truth = values.clip(*design.limits)
        line = fit_line(choice.estimates, truth, choice.judges.observations, design.centre)
    return replace(line, offset=training.target.centre, limits=training.as_targets(design.limits))


class AveragedEstimator(TreeEstimator):
    """Makes a lattice whose prediction is a weighted average of true counts."""

    parameter_rules: ClassVar[dict[str, Rule]] = {"n_branches": AUTO | whole(1, 100_000)}

    def __init__(
        self,
        *,
        n_branches: int | str = "auto",
        max_depth: int = 30,
        node_split_fraction: float | str = "auto",
        cuts: str = "auto",
        n_min_to_add_leaf: int | str = "auto",
        n_max_classify: float | str = "auto",
        noise_exponent: float | str = "auto",
        max_nodes: int | str = "auto",
        calibrate: bool = True,
        nbins: int = 255,
        categorical_features: Sequence[int | str] | None = None,
        bin_edges: Mapping[Any, Sequence[Any]] | None = None,
        random_state: Any = 0,
        n_jobs: int | None = -1,
    ) -> None:
        store_arguments(locals())

    def _fit_rows(self, table: Table, rows: DealtRows, cache: Cache, steps: Steps) -> FittedModel:
        training, n_threads = rows.training, thread_count(self)
        target, shifts = self._decided_target(training)
        settings = GrowthSettings(
            n_branches=self.n_branches,
            max_depth=self.max_depth,
            node_split_fraction=self.node_split_fraction,
            cuts=self.cuts,
            n_min_to_add_leaf=self.n_min_to_add_leaf,
            max_nodes=self._node_budget(target.n_classes),
        )
        growth = cache.remember(
            "growth", (rows, settings), lambda: grow(rows, settings, n_threads, steps)
        )
        supports = supports_for(self.n_max_classify, self.noise_exponent, rows.design.unit)
        choice = growth.grower.choose(growth.branches, supports, n_threads)
        calibration: Calibration
        if isinstance(target, Classes):
            link, calibration = FREQUENCY, _class_calibration(rows, choice, self.calibrate, shifts)
        else:
            link, calibration = IDENTITY, _number_calibration(rows, choice, self.calibrate)
        model = FittedModel(
            binning=training.binning,
            predictor=AveragedTrees.from_counts(
                growth.lattice, supports[choice.position], training.binning, target
            ),
            link=link,
            calibration=calibration,
            target=target,
            bin_counts=training.bin_counts,
        )
        if not len(choice.estimates):
            return model
        scores = level_blocks(choice.estimates, rows, choice.judges)
        return with_validation(model, scores, rows.outcomes(choice.judges))

    def count_rows(self, X: Any, y: Any, sample_weight: Any = None) -> recounting.Sums:
        """What these rows add to each node and to each bin. Counts of different rows add up."""
        return recounting.count(self.model_, self._batch(X), y, sample_weight)

    def set_counts(self, node_sums: Floats, bin_sums: Floats) -> Self:
        """Replace all counts with a sum of results of `count_rows`."""
        with _recounting:
            self._fitted = recounting.with_sums(self.model_, recounting.Sums(node_sums, bin_sums))
        return self

    def add_rows(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Count more rows into the lattice. Bins, conditions and calibration stay as they are."""
        added = self.count_rows(X, y, sample_weight)
        with _recounting:
            model = self.model_
            self._fitted = recounting.with_sums(model, recounting.sums_in(model).plus(added))
        return self

    def remove_rows(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Take rows out of the counts. They may still have shaped the bins and conditions."""
        removed = self.count_rows(X, y, sample_weight)
        with _recounting:
            model = self.model_
            self._fitted = recounting.with_sums(model, recounting.sums_without(model, removed))
        return self


class AWERegressor(LatticeRegressor, AveragedEstimator):
    """Predicts a number as a weighted average of the means of the combinations that a row meets.

    The parameters are those of `AWEClassifier`, without `class_weight` and `decision_threshold`.
    """


class AWEClassifier(LatticeClassifier, AveragedEstimator):
    """Predicts classes by averaging the frequencies of the combinations that a row meets.

    "auto" follows the data's size and noise.

    Parameters
    ----------
    n_branches : int or "auto"
        Branches under the root. Each picks its conditions without a quarter of the rows, and
        then counts all of them.
    max_depth : int
        The most conditions in a combination.
    node_split_fraction : float or "auto"
        The share of features tried at each node.
    cuts : {"auto", "best", "random"}
        Whether a feature is tried at all thresholds or at a random one. "auto" mixes both.
    n_min_to_add_leaf : int or "auto"
        About the fewest rows from which a condition is picked.
    n_max_classify, noise_exponent : float or "auto"
        A combination of n rows is trusted by `min(1, (n / n_max_classify) ** noise_exponent)`.
        "auto" is chosen on held-out predictions.
    max_nodes : int or "auto"
        The most combinations. "auto" keeps the model near 100 MB at most.
    calibrate : bool
        Whether to correct the estimates on held-out predictions.
    class_weight : mapping or "balanced", optional
        Multiplies the odds of each class. The counts stay true.
    decision_threshold : float, optional
        With two classes, `predict` gives the second where its probability exceeds this.
    nbins, categorical_features, bin_edges
        As in `Binner`.
    random_state : int, RandomState or None
    n_jobs : int
        Threads; -1 is all cores. It never changes a result.

    Attributes
    ----------
    validation_ : Validation
        Scores of training rows in the branches that they did not shape, or of `X_val`.
    """

    def __init__(
        self,
        *,
        n_branches: int | str = "auto",
        max_depth: int = 30,
        node_split_fraction: float | str = "auto",
        cuts: str = "auto",
        n_min_to_add_leaf: int | str = "auto",
        n_max_classify: float | str = "auto",
        noise_exponent: float | str = "auto",
        max_nodes: int | str = "auto",
        calibrate: bool = True,
        class_weight: Mapping[Any, float] | str | None = None,
        decision_threshold: float | None = None,
        nbins: int = 255,
        categorical_features: Sequence[int | str] | None = None,
        bin_edges: Mapping[Any, Sequence[Any]] | None = None,
        random_state: Any = 0,
        n_jobs: int | None = -1,
    ) -> None:
        store_arguments(locals())
