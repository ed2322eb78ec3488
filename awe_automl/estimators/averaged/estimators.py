"""Threshold lattices: the default models."""

import threading
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from awe_automl.data import Floats
from awe_automl.data.table import Table
from awe_automl.data.targets import read_weights
from awe_automl.estimators.averaged import growing as averaging
from awe_automl.estimators.averaged.calibrating import (
    Calibration,
    fit_line,
    fit_softmax,
    near_prior,
)
from awe_automl.estimators.counting import LatticeClassifier, LatticeRegressor
from awe_automl.estimators.dealt_rows import DealtRows
from awe_automl.estimators.tree_fitting import BranchedModel, Steps
from awe_automl.explanation.engines import AveragedEngine, means_of, sizes_of
from awe_automl.parameters import AUTO, Rule, store_arguments, whole

_GROWTH = ("n_branches", "max_depth", "node_split_fraction", "cuts", "n_min_to_add_leaf")
# Counts are read, changed and replaced in one step, so that threads lose none.
_recounting = threading.RLock()


class AveragedModel(BranchedModel):
    """A lattice whose prediction is a weighted average of true counts."""

    _saved: ClassVar[tuple[str, ...]] = (*BranchedModel._saved, "calibration_")
    _rules: ClassVar[dict[str, Rule]] = {"n_branches": AUTO | whole(1, 100_000)}
    _optional: ClassVar[tuple[str, ...]] = (*BranchedModel._optional, "limits")
    engine_: AveragedEngine
    # Calibration stretches an average, but never past the range of the target.
    _limits: tuple[float, float] | None = None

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

    def _fit_rows(self, table: Table, rows: DealtRows, steps: Steps) -> None:
        training, design = rows.training, rows.design
        n_classes, n_threads = training.n_classes, self._n_threads()
        shifts = self._class_shifts(training) if n_classes else 0.0
        options = {name: getattr(self, name) for name in _GROWTH}
        options |= {"max_nodes": self._node_budget(n_classes)}
        growth = table.remember(
            "growth",
            (rows, *options.values()),
            lambda: averaging.grow(rows, options, n_threads, steps),
        )
        supports = averaging.supports_for(self.n_max_classify, self.noise_exponent, design.unit)
        best, _, estimates, judges = growth.grower.choose(growth.branches, supports, n_threads)
        engine = AveragedEngine(growth.lattice, *supports[best])
        estimates, values = engine.for_each_class(estimates, 1), rows.values[judges.pieces]
        calibration = Calibration.identity(n_classes)
        if self.calibrate and len(values) and n_classes:
            calibration = fit_softmax(estimates, values.astype(np.intp), judges.observations)
        elif self.calibrate and n_classes:
            calibration = near_prior(training.class_totals / design.unit)
        elif self.calibrate and len(values):
            truth = values.clip(*design.limits)
            calibration = fit_line(estimates, truth, judges.observations, design.centre)
        self._adopt(training, engine)
        self.calibration_ = calibration._replace(biases=calibration.biases + shifts)
        self._limits = None if n_classes else training.as_targets(design.limits)
        if len(values):
            outputs = self._finish(averaging.level_blocks(estimates, rows, judges))
            self.validation_ = self._validate(
                outputs, values, judges.weights, design.method, judges.units
            )

    def _finish_loading(self) -> None:
        super()._finish_loading()
        if self.calibration_.biases.shape != self.engine_.base_values().shape:
            raise ValueError("the calibration does not match the classes")

    def _finish(self, estimates: Floats) -> Floats:
        outputs = self.calibration_.apply(estimates) + self.offset_
        return outputs if self._limits is None else outputs.clip(*self._limits)

    def count_rows(self, X: Any, y: Any, sample_weight: Any = None) -> tuple[Floats, Floats]:
        """What these rows add to each node and to each bin. Counts of different rows add up."""
        codes = self.binning_.encode(self._read(X), self._n_threads())
        values, weights = (
            self._target_values(y, len(codes)),
            read_weights(sample_weight, len(codes)),
        )
        return (
            self.engine_.core.count(codes, values, weights, self._n_threads()),
            self.binning_.count(codes, values, weights, self.engine_.lattice.n_classes),
        )

    def set_counts(self, node_sums: Floats, bin_sums: Floats) -> Self:
        """Replace all counts with a sum of results of `count_rows`."""
        with _recounting:
            if self._limits is not None:
                self._widen_limits(node_sums)
            self.engine_, self.bin_sums_ = self.engine_.with_sums(node_sums), bin_sums
        return self

    def _widen_limits(self, node_sums: Floats) -> None:
        """Let predictions follow the means that new rows took beyond the training range."""
        assert self._limits is not None
        low, high = self._limits
        before, after = (
            means_of(sums[node_sums[:, 0] > 0], 0) + self.offset_
            for sums in (self.engine_.lattice.sums, node_sums)
        )
        rounding = 1e-9 * (high - low)
        low = after[after < np.minimum(before, low) - rounding].min(initial=low)
        high = after[after > np.maximum(before, high) + rounding].max(initial=high)
        self._limits = float(low), float(high)

    def add_rows(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Count more rows into the lattice. Bins, conditions and calibration stay as they are."""
        self._schema()
        node_sums, bin_sums = self.count_rows(X, y, sample_weight)
        with _recounting:
            return self.set_counts(self.engine_.lattice.sums + node_sums, self.bin_sums_ + bin_sums)

    def remove_rows(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Take rows out of the counts. They may still have shaped the bins and conditions."""
        self._schema()
        removed = self.count_rows(X, y, sample_weight)
        with _recounting:
            return self.set_counts(*self._counts_less(removed))

    def _counts_less(self, removed: tuple[Floats, Floats]) -> list[Floats]:
        n_classes = self.engine_.lattice.n_classes
        remainders = []
        for sums, taken in zip((self.engine_.lattice.sums, self.bin_sums_), removed, strict=True):
            left = sums - taken
            counts = left[:, : n_classes or 1]
            counts[np.abs(counts) <= 1e-11 * taken[:, : n_classes or 1]] = 0  # rounding of weights
            if (counts < 0).any():
                raise ValueError(
                    "Removing these rows would make a count negative, so nothing was changed. Pass "
                    "only rows that were counted, with the same targets and weights."
                )
            left[sizes_of(left, n_classes) == 0] = 0
            remainders.append(left)
        if not remainders[0][0].any():
            raise ValueError(
                "Removing these rows would leave the model none, so nothing was changed."
            )
        return remainders


class AWERegressor(LatticeRegressor, AveragedModel):
    """Predicts a number as a weighted average of the means of the combinations that a row meets.

    The parameters are those of `AWEClassifier`, without `class_weight` and `decision_threshold`.
    """


class AWEClassifier(LatticeClassifier, AveragedModel):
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

    _saved = (*AveragedModel._saved, "classes_")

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
