"""Scores a search's choice on the search's own folds, in the form of `validation_`."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone

from awe_automl import _core
from awe_automl.estimators.counting import LatticeModel, choose_classes
from awe_automl.evaluation.scores import Validation, validate_classes, validate_numbers
from awe_automl.tuning.folds import Fold


def _validate_on_folds(estimator: Any, folds: list[Fold], classes: Any, method: str) -> Validation:
    """`estimator` is a lattice model, and `classes` is None for a number."""
    outputs, parts = [], [part for fold in folds for part in fold.validation]
    for fold in folds:
        model = fold.training.fit(clone(estimator))
        for part in fold.validation:
            if classes is None:
                outputs.append(model.predict(part.for_model(model)))
            else:  # a fold's model may lack a class
                own = pd.DataFrame(
                    model.predict_proba(part.for_model(model)), columns=model.classes_
                )
                outputs.append(own.reindex(columns=classes, fill_value=0.0).to_numpy())
    predictions, rows = np.concatenate(outputs), np.concatenate([part.positions for part in parts])
    weights = np.concatenate(
        [np.ones(len(part.positions)) if part.weights is None else part.weights for part in parts]
    )
    y, all_weights, groups = parts[0].all_y, parts[0].all_weights, parts[0].all_groups
    units = rows if groups is None else groups[rows]
    if classes is None:
        mean = float(np.average(y, weights=all_weights))
        return validate_numbers(predictions, y[rows], weights, mean, method, units)
    labels = pd.Index(classes).get_indexer(pd.Index(y))
    totals = np.bincount(labels, all_weights)
    predicted = choose_classes(predictions, estimator.decision_threshold)
    return validate_classes(
        predictions, predicted, labels[rows], weights, totals / totals.sum(), method, units
    )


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
    ) -> "FoldScores | None":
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

    def settle(self, model: LatticeModel) -> None:
        """Make these the model's `validation_`, unless they leak and flatter it."""
        own = model.validation_
        if self.leaks and own is not None and self.validation.loss_ratio < own.loss_ratio:
            return
        caveat = ", which split copies or groups and so flatter it" * self.leaks
        model.validation_ = replace(self.validation, method=self.validation.method + caveat)
