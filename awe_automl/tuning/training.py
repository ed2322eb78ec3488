"""Fits a model as `awe train` does: tuned on some rows, and scored on the others."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np

from awe_automl.data import AnyArray
from awe_automl.data.table import Table
from awe_automl.estimators.averaged.estimators import AWEClassifier, AWERegressor
from awe_automl.estimators.boosted.estimators import AWEBoostClassifier, AWEBoostRegressor
from awe_automl.estimators.lattice import LatticeEstimator
from awe_automl.evaluation.scores import Outcomes, constant_for, score_predictions
from awe_automl.model.sources import estimator_of
from awe_automl.model.target import Classes, Number
from awe_automl.model.validation import Validation
from awe_automl.tuning.families import families_for
from awe_automl.tuning.running import TrialCallback
from awe_automl.tuning.search import AWESearchCV
from awe_automl.tuning.splits import Splitter

# With no limit given: trials for each family's defaults and a guess or two, and a bearable wait.
_DEFAULT_TRIALS, _DEFAULT_SECONDS = 8, 60


class Examples(NamedTuple):
    table: Table
    y: AnyArray

    def take(self, rows: AnyArray) -> Examples:
        return Examples(self.table.take(rows), self.y[rows])


class HeldOutSplit(NamedTuple):
    """The rows to tune on, those to score, and those of the final fit if they differ."""

    training: Examples
    test: Examples
    method: str  # what the test rows are, in words
    final: Examples | None = None

    @classmethod
    def of_a_fifth(cls, rows: Examples, classify: bool) -> Self:
        splitter = Splitter(rows.table, rows.y, classify)
        kept, (held_out,), _ = splitter.fifth()
        return cls(rows.take(kept), rows.take(held_out), splitter.design.method, rows)


def default_estimator(classify: bool, monotonic: Mapping[str, int]) -> Any:
    """The default model, or a boosted one where it must keep monotonic rules."""
    if monotonic:
        return (AWEBoostClassifier if classify else AWEBoostRegressor)(monotonic_cst=monotonic)
    return AWEClassifier() if classify else AWERegressor()


def _test_scores(model: Any, split: HeldOutSplit) -> Validation:
    table, y = split.test
    if isinstance(model, LatticeEstimator):
        return replace(model.validate(table, y), method=split.method)
    if hasattr(model, "classes_"):
        target: Classes | Number = Classes(model.classes_)
        predictions = model.predict_proba(table)
    else:
        target, predictions = Number(), model.predict(table)[:, None]
    constant = constant_for(target, target.values_of(split.training.y, len(split.training.y)))
    outcomes = Outcomes(target.values_of(y, len(y)), np.ones(len(y)), split.method)
    return score_predictions(target, predictions, outcomes, constant)


def fit_and_test(
    estimator: Any,
    space: str,
    split: HeldOutSplit,
    target_name: str,
    n_trials: int | None,
    time_budget: float | None,
    callbacks: Sequence[TrialCallback] = (),
) -> Any:
    """The search or, with no trials, the space's defaults. `validation_` has the test scores.

    Without trials nothing is compared, so the family is the estimator's own, if the space has it.
    """
    if n_trials == 0:
        families = families_for(estimator, space, weighted=False)
        family = next((family for family in families if family.estimator is estimator), families[0])
        fitted = family.build(family.defaults).fit(*split.training)
    else:
        if n_trials is None and time_budget is None:
            n_trials, time_budget = _DEFAULT_TRIALS, _DEFAULT_SECONDS
        fitted = AWESearchCV(estimator, space, time_budget=time_budget, n_trials=n_trials)
        fitted.fit(*split.training, callbacks=callbacks)
    model = estimator_of(fitted)
    validation = _test_scores(model, split)
    if split.final is not None:
        model.fit(*split.final)
    model.validation_, model.target_name_ = validation, target_name
    return fitted
