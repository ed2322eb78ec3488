"""The rows of each fold, and the scoring of one estimator on them."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from math import inf
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from sklearn import get_config
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from awe_automl import _core
from awe_automl.data import AnyArray, Floats
from awe_automl.data.table import Table
from awe_automl.estimators.caching import CachedTable
from awe_automl.estimators.lattice import LatticeEstimator
from awe_automl.tuning.results import OUT_OF_TIME
from awe_automl.tuning.scoring import Metric
from awe_automl.tuning.splits import Layout

# Enough to show overfitting, at little cost.
_MOST_TRAINING_ROWS_SCORED = 300
# A fit's time grows a little faster than its rows.
_REFIT_MARGIN = 1.15
# A trial goes on if it could finish were its remaining folds this much quicker, since times vary.
_HOPEFUL_FIRST_FOLD, _HOPEFUL_LATER_FOLDS = 0.8, 0.7


def fit_options(model: Any, weights: Floats | None, groups: AnyArray | None) -> dict[str, Any]:
    """The keywords that bring weights, and groups if it takes them, to a model or its last step."""
    prefix, last = last_step(model)
    if get_config()["enable_metadata_routing"]:
        prefix = ""
    options = {} if weights is None else {f"{prefix}sample_weight": weights}
    if groups is not None and groups.min() < groups.max() and has_fit_parameter(last, "groups"):
        options[f"{prefix}groups"] = groups
    return options


def last_step(model: Any) -> tuple[str, Any]:
    """A pipeline's final estimator and the prefix of its parameters; or else the model itself."""
    if not isinstance(model, Pipeline):
        return "", model
    name, step = model.steps[-1]
    prefix, last = last_step(step)
    return f"{name}__{prefix}", last


def _take_rows(X: Any, positions: AnyArray) -> Any:
    """Some rows of any X that scikit-learn can index, in the same form."""
    if isinstance(X, (Table, pd.DataFrame, pd.Series)):
        return X.take(positions)
    if isinstance(
        frame := nw.from_native(X, pass_through=True, allow_series=True), (nw.DataFrame, nw.Series)
    ):
        return frame[positions].to_native()
    return X[positions] if hasattr(X, "shape") else [X[position] for position in positions]


@dataclass
class Rows:
    """Some rows, as the user gave them and as a typed table, each cut out on first use."""

    X: Any
    table: Table | None
    all_y: AnyArray
    all_weights: Floats | None
    all_groups: AnyArray | None
    label_order: list[Any] | None  # of an ordered target
    positions: AnyArray
    shared_weights: Floats | None = None  # these rows' share of a tally's counts
    _raw: Any = None
    _typed: CachedTable | None = None

    def subset(self, positions: AnyArray, shared_weights: Floats | None = None) -> Rows:
        return replace(
            self, positions=positions, shared_weights=shared_weights, _raw=None, _typed=None
        )

    def for_model(self, model: Any) -> Any:
        if self.table is None or not isinstance(model, LatticeEstimator):
            return self.raw
        if self._typed is None:
            self._typed = CachedTable(self.table.take(self.positions))
        return self._typed

    @property
    def raw(self) -> Any:
        if self._raw is None:
            self._raw = _take_rows(self.X, self.positions)
        return self._raw

    @property
    def y(self) -> AnyArray:
        return np.asarray(self.all_y[self.positions])

    @property
    def weights(self) -> Floats | None:
        if self.all_weights is None or self.shared_weights is not None:
            return self.shared_weights
        return self.all_weights[self.positions]

    def fit(self, model: Any, X: Any = None) -> Any:
        """Fit on these rows. `X` may give them in another form."""
        groups = None if self.all_groups is None else self.all_groups[self.positions]
        y = (
            self.y
            if self.label_order is None
            else pd.Categorical(self.y, self.label_order, ordered=True)
        )
        X = self.for_model(model) if X is None else X
        return model.fit(X, y, **fit_options(model, self.weights, groups))

    def score(self, model: Any, metric: Metric) -> Floats:
        return metric(
            model,
            self.raw if metric.wants_raw_rows else self.for_model(model),
            self.y,
            self.weights,
        )


@dataclass
class Fold:
    training: Rows
    validation: list[Rows]  # in parts
    training_sample: Rows


def make_folds(rows: Rows, layouts: list[Layout], seed: int) -> list[Fold]:
    folds = []
    for training, parts, shared in layouts:
        weights: Sequence[Floats | None] = shared or [None] * (1 + len(parts))
        n_scored = min(sum(map(len, parts)), _MOST_TRAINING_ROWS_SCORED)
        sample = np.random.default_rng(seed).permutation(training)[:n_scored]
        validation = list(map(rows.subset, parts, weights[1:], strict=True))
        folds.append(Fold(rows.subset(training, weights[0]), validation, rows.subset(sample)))
    return folds


def fresh_copies(folds: list[Fold]) -> list[Fold]:
    """The same folds with no work remembered, for another thread."""

    def fresh(rows: Rows) -> Rows:
        return rows.subset(rows.positions, rows.shared_weights)

    return [
        Fold(fresh(fold.training), list(map(fresh, fold.validation)), fresh(fold.training_sample))
        for fold in folds
    ]


@dataclass
class Outcome:
    """What became of one trial."""

    scores: list[float] = field(default_factory=list)
    fit_seconds: list[float] = field(default_factory=list)  # for each fold
    score_seconds: list[float] = field(default_factory=list)
    sizes: list[int] = field(default_factory=list)  # of each fold's model, if it has one
    train_score: float | None = None
    threshold: float | None = None
    refit_seconds: float = 0.0  # an estimate
    stopped: str | None = None  # why it was pruned
    error: Exception | None = None


def evaluate(
    estimator: Any,
    folds: list[Fold],
    metric: Metric,
    bars: Sequence[float] = (),
    seconds: float = inf,
    reserve: float = 0,
) -> Outcome:
    """Score an estimator fold by fold.

    It stops where its mean so far is below the fold's bar, or where going on would leave, of
    `seconds`, less than `reserve` or than its own refit needs.
    """
    outcome, end = Outcome(), time.monotonic() + seconds
    table: list[Floats] = []
    best = 0
    try:
        for index, fold in enumerate(folds):
            growth = _REFIT_MARGIN * max(len(fold.training.all_y) / len(fold.training.positions), 1)
            start = time.monotonic()
            allowed = end - start - max(reserve, outcome.refit_seconds)
            if index == 0:
                allowed = min(allowed, (end - start) / (len(folds) * _HOPEFUL_FIRST_FOLD + growth))
            if (
                allowed
                <= (len(folds) - index) * outcome.refit_seconds / growth * _HOPEFUL_LATER_FOLDS
            ):
                raise TimeoutError
            _core.set_time_limit(allowed)
            model = fold.training.fit(clone(estimator))
            fit_seconds = time.monotonic() - start
            outcome.refit_seconds = max(outcome.refit_seconds, growth * fit_seconds)
            _core.set_time_limit(end - time.monotonic() - max(reserve, outcome.refit_seconds))
            table += [part.score(model, metric) for part in fold.validation]
            outcome.fit_seconds.append(fit_seconds)
            outcome.score_seconds.append(time.monotonic() - start - fit_seconds)
            if isinstance(last := last_step(model)[1], LatticeEstimator):
                outcome.sizes.append(last.n_nodes_)
            if not np.isfinite(np.array(table)).all():
                raise ValueError(
                    f"{metric.name} is undefined on a fold. Use fewer folds, or another scoring."
                )
            best = metric.best_position(np.mean(table, axis=0))
            outcome.scores = [float(scores[best]) for scores in table]
            if index < min(len(bars), len(folds) - 1) and np.mean(outcome.scores) < bars[index]:
                outcome.stopped = "behind the best trials"
                return outcome
        if len(table[0]) > 1 and metric.thresholds is not None:
            outcome.threshold = float(metric.thresholds[best])
        _core.set_time_limit(inf)
        outcome.train_score = _train_score(model, folds[-1], metric, best)
    except TimeoutError:
        outcome.stopped = OUT_OF_TIME
    except Exception as error:
        outcome.error = error
    finally:
        _core.set_time_limit(inf)
    return outcome


def _train_score(model: Any, fold: Fold, metric: Metric, threshold: int) -> float | None:
    if metric.classes is not None and len(pd.unique(fold.training_sample.y)) < 2:
        return None
    try:
        score = float(fold.training_sample.score(model, metric)[threshold])
    except ValueError:  # the sample lacks a class
        return None
    return score if np.isfinite(score) else None
