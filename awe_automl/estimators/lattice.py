"""The methods of every estimator that makes a `FittedModel`. Each hands that model on."""

import os
from dataclasses import replace
from typing import Any

import pandas as pd
from sklearn.base import ClassifierMixin, RegressorMixin

from awe_automl.data import LEAST_ROWS, AnyArray, Floats
from awe_automl.estimators.base import AWEEstimator, BinListsMixin, LabelsMixin
from awe_automl.estimators.caching import MOST_BINNINGS, CachedTable
from awe_automl.evaluation.scores import validate
from awe_automl.model.fitted import Batch, FittedModel
from awe_automl.model.target import Classes
from awe_automl.model.validation import Validation
from awe_automl.parameters import thread_count
lazy from awe_automl import report
lazy from awe_automl.explanation.counterfactuals import Proposals, counterfactuals
lazy from awe_automl.explanation.explanation import Explanation
lazy from awe_automl.explanation.summaries import summarize


class LatticeEstimator(BinListsMixin, AWEEstimator[FittedModel]):
    """An estimator whose model predicts from counted combinations."""

    def _batch(self, X: Any) -> Batch:
        model = self.model_
        if isinstance(X, CachedTable):
            return X.cache.remember(
                "codes", model.binning, lambda: self._batch(X.table), MOST_BINNINGS
            )
        return model.read(X, thread_count(self), type(self).__name__)

    @property
    def validation_(self) -> Validation | None:
        """Scores on rows that the fit held out, if there were any."""
        return self.model_.validation

    @validation_.setter
    def validation_(self, validation: Validation | None) -> None:
        self._fitted = replace(self.model_, validation=validation)

    @property
    def target_name_(self) -> str | None:
        """What explanations call the target: the name of y, unless you set another."""
        return self.model_.target.name

    @target_name_.setter
    def target_name_(self, name: str | None) -> None:
        self._fitted = replace(self.model_, target=replace(self.model_.target, name=name))

    @property
    def n_nodes_(self) -> int:
        """The number of combinations in the lattice, or of cells in all tables."""
        return self.model_.predictor.n_lines

    def validate(self, X: Any, y: Any, sample_weight: Any = None) -> Validation:
        """Score the model on rows that it was not trained on, beside a constant baseline."""
        return validate(self.model_, self._batch(X), y, sample_weight)

    def explain(self, X: Any, method: str = "auto") -> Explanation:
        """Trace each row's prediction back to the counts that made it.

        Parameters
        ----------
        X : frame or array of shape (n_rows, n_features)
        method : {"auto", "shapley"}
            "shapley" gives exact Shapley values, from the model's own counts; `AWE_ML` has none.
            "auto" is that for a table model, and the quicker path contributions for the rest.
        """
        return Explanation(self.model_, self._batch(X), method=method)

    def counterfactuals(
        self, X: Any, label: Any = None, target: Any = None, change: Any = None, top: int = 3
    ) -> Proposals:
        """The fewest and smallest changes, to at most three columns, that reach a prediction.

        Parameters
        ----------
        X : frame or array of shape (n_rows, n_features)
        label : optional
            The class to be predicted. Of two, the default is the one that a row does not get.
        target : number or (lowest, highest), optional
            The number to reach or pass; beside `label`, the probability of that class.
        change : mapping, optional
            The columns that may change, each to "up", "down", "any", a range as a tuple
            (lowest, highest), or a list of values. By default all may, in any way.
        top : int
            The most proposals for a row. Each changes other columns.

        Returns
        -------
        A frame with a line for each proposal, best first: the `row`'s position, `changes` from
        column to new value, the new `prediction`, and for a class its `probability`. A row that
        needs no change has one line, with none. A row with no proposal has no line, and is listed
        in the frame's `unreached`. The frame prints as sentences, which say so.
        """
        return counterfactuals(self.model_, self._batch(X), label, target, change, top)

    @property
    def feature_importances_(self) -> Floats:
        """Each feature's share of the squared contributions, over the training rows.

        These are the squares of each link, or of each table, whose features share them equally.
        """
        return summarize(self.model_).importances()

    def feature_effects(self, feature: int | str, label: Any = None) -> pd.DataFrame:
        """A line for each bin of a feature: its training counts, and its mean contribution.

        For a table model that is the partial dependence: the training rows' mean score with the
        feature in that bin, less the base. The figures are for the last class, unless `label`
        names another.
        """
        return summarize(self.model_).effects(feature, label)

    def feature_pairs(self, top: int = 10) -> pd.DataFrame:
        """The pairs of features that contribute most: in one table, or one refining the other."""
        return summarize(self.model_).pairs(top)

    def top_combinations(
        self, top: int = 10, label: Any = None, min_rows: float = LEAST_ROWS
    ) -> pd.DataFrame:
        """The combinations that move the training rows' predictions most, as sentences.

        `contribution` is for a row that meets one; `influence` is its mean size over all rows.
        """
        least = self.model_.row_weights.least_shown * min_rows / LEAST_ROWS
        return summarize(self.model_, least).combinations(top, label, least)

    def describe(self) -> Any:
        """A summary of the model, or a table model whole: text, and HTML in a notebook."""
        return report.Description(self)

    def report(self, path: str | os.PathLike[str] | None = None, **options: Any) -> str:
        """Return the HTML report, and write it to `path`. See `awe_automl.report.html_report`."""
        return report.html_report(self, path, **options)


class LatticeClassifier(ClassifierMixin, LabelsMixin, LatticeEstimator):
    """A lattice estimator of classes."""

    def _current(self) -> FittedModel:
        """`decision_threshold` may be changed after a fit."""
        model = super()._current()
        assert isinstance(model.target, Classes)
        if model.target.threshold == self.decision_threshold:
            return model
        return replace(model, target=replace(model.target, threshold=self.decision_threshold))

    def predict_proba(self, X: Any) -> Floats:
        """Probabilities of shape (n_rows, n_classes), in the order of `classes_`."""
        return self.model_.predictions(self._batch(X))

    def predict(self, X: Any) -> AnyArray:
        """The likeliest class, or the second if its probability exceeds `decision_threshold`."""
        return self.model_.decisions(self.predict_proba(X))


class LogOddsClassifier(LatticeClassifier):
    """One that adds up its evidence as log-odds."""

    def decision_function(self, X: Any) -> Floats:
        """The log-odds of the second class (n_rows,), or a score for each of more classes."""
        outputs = self.model_.outputs(self._batch(X))
        return outputs[:, 1] if outputs.shape[1] == 2 else outputs


class LatticeRegressor(RegressorMixin, LatticeEstimator):
    """A lattice estimator of a number."""

    def predict(self, X: Any) -> Floats:
        """Predictions of shape (n_rows,)."""
        return self.model_.predictions(self._batch(X))[:, 0]
