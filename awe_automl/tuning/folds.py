"""Splits of the training rows, and the scoring of one estimator on them."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from math import inf
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import GroupKFold, KFold, check_cv
from sklearn.utils import _safe_indexing

from awe_automl import _core
from awe_automl.data import AnyArray, Floats
from awe_automl.data.table import Table
from awe_automl.models.lattice_model import LatticeModel
from awe_automl.tuning.scoring import Metric

_MOST_TRAINING_ROWS_SCORED = 300


@dataclass
class Rows:
    """Some rows, as the user gave them and as a typed table, each cut out on first use."""

    X: Any
    table: Table | None
    all_y: AnyArray
    all_weights: Floats | None
    positions: AnyArray
    _raw: Any = None
    _typed: Table | None = None

    def subset(self, positions: AnyArray) -> "Rows":
        return replace(self, positions=positions, _raw=None, _typed=None)

    def for_model(self, model: Any) -> Any:
        if self.table is None or not isinstance(model, LatticeModel):
            return self.raw
        if self._typed is None:
            self._typed = replace(self.table.take(self.positions), memo={})
        return self._typed

    @property
    def raw(self) -> Any:
        if self._raw is None:
            is_table = isinstance(self.X, Table)
            self._raw = (
                self.X.take(self.positions) if is_table else _safe_indexing(self.X, self.positions)
            )
        return self._raw

    @property
    def y(self) -> AnyArray:
        return np.asarray(self.all_y[self.positions])

    @property
    def weights(self) -> Floats | None:
        return None if self.all_weights is None else self.all_weights[self.positions]

    def fit(self, model: Any) -> Any:
        options = {} if self.all_weights is None else {"sample_weight": self.weights}
        return model.fit(self.for_model(model), self.y, **options)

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
    # A lone fold is scored in parts, so that its noise can be measured.
    validation: list[Rows]
    training_sample: Rows


def _dealt(y: AnyArray, classify: bool, n_folds: int, seed: int) -> list[tuple[AnyArray, AnyArray]]:
    """Shuffled folds, stratified even where a class has fewer rows than there are folds."""
    if not classify:
        return list(KFold(n_folds, shuffle=True, random_state=seed).split(y))
    order = np.random.default_rng(seed).permutation(len(y))
    _, labels, counts = np.unique(y, return_inverse=True, return_counts=True)
    # A class's only row is always trained on.
    order = order[counts[labels[order]] > 1]
    order = order[np.argsort(labels[order], kind="stable")]
    held_out = [np.sort(order[fold::n_folds]) for fold in range(min(n_folds, len(order)))]
    return [(np.setdiff1d(np.arange(len(y)), rows, assume_unique=True), rows) for rows in held_out]


def split_rows(
    y: AnyArray, classify: bool, n_folds: int, groups: Any, seed: int
) -> list[tuple[AnyArray, AnyArray]]:
    if groups is not None:
        splitter = GroupKFold(min(n_folds, len(np.unique(groups))), shuffle=True, random_state=seed)
        return list(splitter.split(y, y, groups))
    splits = _dealt(y, classify, min(n_folds, len(y)), seed) if len(y) > 1 else []
    if not splits:
        raise ValueError(
            f"{len(y)} sample(s) are too few to hold any out. Pass more rows of each class."
        )
    return splits


def make_folds(rows: Rows, cv: Any, groups: Any, classify: bool, seed: int) -> list[Fold]:
    """Without `cv`, larger data gets fewer folds: its scores are steadier, and its fits dearer."""
    y = rows.all_y
    if cv is None or isinstance(cv, (int, np.integer)):
        if cv is not None and cv < 2:
            raise ValueError(f"cv must be at least 2 folds; got {cv}.")
        splits = split_rows(
            y, classify, int(cv or (3 if 2000 <= len(y) < 10_000 else 5)), groups, seed
        )
    else:
        splits = list(check_cv(cv, y, classifier=classify).split(np.empty((len(y), 0)), y, groups))
    single = cv is None and len(y) >= 10_000
    folds = []
    for train, held_out in splits[:1] if single else splits:
        train, held_out = np.arange(len(y))[train], np.arange(len(y))[held_out]
        parts = (
            [held_out[part] for _, part in _dealt(y[held_out], classify, 5, seed)]
            if single
            else [held_out]
        )
        sample = np.random.default_rng(seed).permutation(train)[
            : min(len(held_out), _MOST_TRAINING_ROWS_SCORED)
        ]
        folds.append(Fold(rows.subset(train), list(map(rows.subset, parts)), rows.subset(sample)))
    return folds


def fresh_copies(folds: list[Fold]) -> list[Fold]:
    """The same folds with no work remembered, for another thread."""

    def fresh(rows: Rows) -> Rows:
        return rows.subset(rows.positions)

    return [
        Fold(fresh(own.training), list(map(fresh, own.validation)), fresh(own.training_sample))
        for own in folds
    ]


@dataclass
class Outcome:
    """What became of one trial."""

    scores: list[float] = field(default_factory=list)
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
            growth = 1.15 * len(fold.training.all_y) / len(fold.training.positions)
            start = time.monotonic()
            allowed = end - start - max(reserve, outcome.refit_seconds)
            if index == 0:
                allowed = min(allowed, (end - start) / (len(folds) * 0.8 + growth))
            if allowed <= (len(folds) - index) * outcome.refit_seconds / growth * 0.7:
                raise TimeoutError
            _core.set_time_limit(allowed)
            model = fold.training.fit(clone(estimator))
            fit_seconds = time.monotonic() - start
            outcome.refit_seconds = max(outcome.refit_seconds, growth * fit_seconds)
            _core.set_time_limit(end - time.monotonic() - max(reserve, outcome.refit_seconds))
            table += [part.score(model, metric) for part in fold.validation]
            if not np.isfinite(table).all():
                raise ValueError(
                    f"{metric.name} is undefined on a fold. Use fewer folds, or another scoring."
                )
            best = int(np.argmax(np.mean(table, axis=0)))
            outcome.scores = [float(scores[best]) for scores in table]
            if index < min(len(bars), len(folds) - 1) and np.mean(outcome.scores) < bars[index]:
                outcome.stopped = "behind the best trials"
                return outcome
        if len(table[0]) > 1 and metric.thresholds is not None:
            outcome.threshold = float(metric.thresholds[best])
        _core.set_time_limit(inf)
        outcome.train_score = _train_score(model, folds[-1], metric, best)
    except TimeoutError:
        outcome.stopped = "out of time"
    except Exception as error:
        outcome.error = error
    finally:
        _core.set_time_limit(inf)
    return outcome


def _train_score(model: Any, fold: Fold, metric: Metric, threshold: int) -> float | None:
    try:
        score = float(fold.training_sample.score(model, metric)[threshold])
    except ValueError:  # the sample lacks a class
        return None
    return score if np.isfinite(score) else None
