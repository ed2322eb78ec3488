"""What a search is compared with: a constant, nearest neighbours, and the user's own rules."""

from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, TransformerMixin
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline

from awe_automl.binning.edges import fine_binning
from awe_automl.data import AnyArray, Floats
from awe_automl.data.identifiers import without_identifiers
from awe_automl.data.table import read_table, type_table
from awe_automl.estimators.selection.linear import scaling_of, standardized

# Of each column. Rarer ones add dimensions, and hardly any neighbours.
_MOST_CATEGORIES = 30


class _Rule(BaseEstimator):
    def __init__(self, rule: Callable[[Any], Any]) -> None:
        self.rule = rule

    def predict(self, X: Any) -> AnyArray:
        return np.asarray(self.rule(X))


class RuleRegressor(RegressorMixin, _Rule):
    """A function from X to numbers, as an estimator."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        return self


class RuleClassifier(ClassifierMixin, _Rule):
    """A function from X to labels, as an estimator. Its probabilities are its training record."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self.classes_, labels = np.unique(y, return_inverse=True)
        counts = np.full((len(self.classes_),) * 2, 0.5)
        np.add.at(counts, (self._said(X), labels), 1 if sample_weight is None else sample_weight)
        self.record_ = counts / counts.sum(axis=1, keepdims=True)
        return self

    def _said(self, X: Any) -> AnyArray:
        positions = pd.Index(self.classes_).get_indexer(pd.Index(self.predict(X)))
        if (positions < 0).any():
            raise ValueError("it must return one of the target's labels for each row")
        return np.asarray(positions)

    def predict_proba(self, X: Any) -> Floats:
        return np.asarray(self.record_[self._said(X)])


class Coordinates(TransformerMixin, BaseEstimator):
    """Any table as points: standardized numbers, and a 0/1 column for each common category."""

    def fit(self, X: Any, y: Any = None) -> Self:
        table, _ = without_identifiers(type_table(X))
        self.binning_ = fine_binning(table, None, 2)
        self.numeric_ = [
            j for j, bins in enumerate(self.binning_.features) if bins.edges is not None
        ]
        self.scaling_ = scaling_of(self._numbers(table))
        self.levels_ = []
        for j, (bins, codes) in enumerate(
            zip(self.binning_.features, self.binning_.encode(table).T, strict=True)
        ):
            counts = np.bincount(codes, minlength=bins.n_codes)[bins.n_number_bins :]
            common = np.argsort(-counts, kind="stable")[:_MOST_CATEGORIES]
            self.levels_ += [(j, bins.n_number_bins + code) for code in common]
        return self

    def _numbers(self, table: Any) -> Floats:
        numbers: Floats = table.numbers()[:, self.numeric_]
        return np.where(np.isfinite(numbers), numbers, np.nan)

    def transform(self, X: Any) -> Floats:
        table = read_table(X, self.binning_.schema)
        codes = self.binning_.encode(table)
        flags = [codes[:, j] == code for j, code in self.levels_]
        return np.column_stack([standardized(self._numbers(table), *self.scaling_), *flags])


def nearest_neighbours(classify: bool, n_neighbors: int = 5) -> Any:
    """scikit-learn's k-NN on scaled features."""
    return make_pipeline(
        Coordinates(), (KNeighborsClassifier if classify else KNeighborsRegressor)(n_neighbors)
    )


def baseline_estimators(baselines: Any, classify: bool) -> dict[str, Any]:
    if not isinstance(baselines, Mapping):
        listed = (
            baselines
            if isinstance(baselines, (list, tuple))
            else [baselines] * (baselines is not None)
        )
        baselines = {
            given
            if isinstance(given, str)
            else getattr(given, "__name__", type(given).__name__): given
            for given in listed
        }
    estimators = {"constant": DummyClassifier() if classify else DummyRegressor()}
    for name, baseline in baselines.items():
        if isinstance(baseline, str) and baseline == "knn":
            estimators[name] = nearest_neighbours(classify)
        elif hasattr(baseline, "fit"):
            estimators[name] = baseline
        elif callable(baseline):
            estimators[name] = (RuleClassifier if classify else RuleRegressor)(baseline)
        else:
            raise TypeError(
                f"A baseline is an estimator, a function of X or 'knn'; got {baseline!r}."
            )
    return estimators
