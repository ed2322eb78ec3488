"""Scores a search's choice on the search's own folds, in the form of `validation_`."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone

from awe_automl import _core
from awe_automl.data import Floats
from awe_automl.estimators.lattice import LatticeEstimator
from awe_automl.evaluation.scores import Outcomes, constant_for, score_predictions
from awe_automl.model.target import Classes, Number, Target
from awe_automl.model.validation import Validation
from awe_automl.tuning.folds import Fold, Rows


def _predictions(model: Any, part: Rows, target: Target) -> Floats:
    if not isinstance(target, Classes):
        return np.asarray(model.predict(part.for_model(model))[:, None])
    # A fold's model may lack a class.
    by_label = pd.DataFrame(model.predict_proba(part.for_model(model)), columns=model.classes_)
    return by_label.reindex(columns=target.labels, fill_value=0.0).to_numpy()


def _validate_on_folds(estimator: Any, folds: list[Fold], classes: Any, method: str) -> Validation:
    """`estimator` is a `LatticeEstimator`, and `classes` is None for a number."""
    target = Number() if classes is None else Classes(classes, estimator.decision_threshold)
    predictions, parts = [], [part for fold in folds for part in fold.validation]
    for fold in folds:
        model = fold.training.fit(clone(estimator))
        predictions += [_predictions(model, part, target) for part in fold.validation]
    rows = np.concatenate([part.positions for part in parts])
    weights = np.concatenate(
        [np.ones(len(part.positions)) if part.weights is None else part.weights for part in parts]
    )
    y, all_weights, groups = parts[0].all_y, parts[0].all_weights, parts[0].all_groups
    values = target.values_of(y, len(y))
    outcomes = Outcomes(values[rows], weights, method, rows if groups is None else groups[rows])
    constant = constant_for(target, values, all_weights)
    return score_predictions(target, np.concatenate(predictions), outcomes, constant)


class FoldScores(NamedTuple):
    """The chosen model's scores on the search's folds, and whether those split copies or groups."""

    validation: Validation
    leaks: bool

    @classmethod
    def of(
        cls,
        estimator: Any,
        folds: list[Fold],
        classes: Any,
        splitter: str,
        leaks: bool,
        seconds: float,
    ) -> FoldScores | None:
        """None if there are not enough `seconds`. `splitter` is the name of its class, if any."""
        method = f"rows held out in {len(folds)} fold{'s' * (len(folds) > 1)} of the search"
        if splitter and splitter[0].isupper():
            method += f" ({splitter})"
        _core.set_time_limit(seconds)
        try:
            return cls(_validate_on_folds(estimator, folds, classes, method), leaks)
        except TimeoutError:
            return None
        finally:
            _core.set_time_limit(np.inf)

    def settle(self, model: LatticeEstimator) -> None:
        """Make these the model's `validation_`, unless they leak and flatter it."""
        inner = model.validation_
        if self.leaks and inner is not None and self.validation.loss_ratio < inner.loss_ratio:
            return
        caveat = ", which split copies or groups and so flatter it" * self.leaks
        model.validation_ = replace(self.validation, method=self.validation.method + caveat)
