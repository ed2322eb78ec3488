"""The metric of a search: checked against the target, and applied to one fold."""

from inspect import isfunction
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import _scorer as sklearn_scorers
from sklearn.metrics import get_scorer, get_scorer_names, make_scorer

from awe_automl.data import AnyArray, Floats, show_few

_FOR_NUMBERS = ("error", "r2", "explained_variance", "deviance")
_OF_ONE_CLASS = ("f1", "precision", "recall", "jaccard", "average_precision")
# Accuracy is best at one half, and precision or recall alone at an extreme.
_WITHOUT_THRESHOLD = ("accuracy_score", "precision_score", "recall_score")
# Cuts on either class's probability, so that it does not matter which label sorts first.
_CUTS = (*np.arange(9, 1, -1) / 20, 0.07, 0.035, 0.02, 0.01, 0.005)


class _Decided(ClassifierMixin, BaseEstimator):
    """Stands in for a classifier whose predictions are known."""

    def __init__(self, classes: AnyArray) -> None:
        self.classes = self.classes_ = classes

    def predict(self, positions: AnyArray) -> AnyArray:
        return np.asarray(self.classes_[positions])

    def predict_proba(self, positions: AnyArray) -> Floats:
        return np.eye(len(self.classes_))[positions]


class _Echo(RegressorMixin, BaseEstimator):
    """The same for a regressor."""

    def predict(self, numbers: Floats) -> Floats:
        return numbers


def _thresholds(second_share: float) -> Floats:
    """Nearest to one half first, so that a tie leaves the threshold alone."""
    rarer_share, cuts = min(second_share, 1 - second_share), [0.5]
    for cut in _CUTS:
        cuts += [cut, 1 - cut]
    while (cut := cut / 2) > rarer_share / 8:
        cuts.append(cut)
    return np.array(cuts) if second_share <= 0.5 else 1 - np.array(cuts)


class Metric:
    """Higher is better. `classes` is None for regression."""

    def __init__(
        self, scoring: Any, y: AnyArray, classes: AnyArray | None, tunes_threshold: bool
    ) -> None:
        self.classes = classes
        if is_default := scoring is None:
            scoring = "neg_root_mean_squared_error" if classes is None else "neg_log_loss"
        self.scorer = self._scorer_for(scoring, y)
        # A plain function may look at X itself, so it must get the user's own rows.
        self.wants_raw_rows = not isinstance(self.scorer, sklearn_scorers._BaseScorer)
        function = getattr(self.scorer, "_score_func", self.scorer)
        function_name = getattr(function, "__name__", type(function).__name__)
        self.name: str = scoring if isinstance(scoring, str) else function_name
        self.is_log_loss = scoring == "neg_log_loss"
        if not (self.wants_raw_rows or is_default):
            self._check_suits(y, function_name)
        self.thresholds: Floats | None = None
        on_labels = getattr(self.scorer, "_response_method", None) == "predict"
        if tunes_threshold and on_labels and function_name not in _WITHOUT_THRESHOLD:
            assert classes is not None
            self.thresholds = _thresholds(float(np.mean(y == classes[1])))

    def _scorer_for(self, scoring: Any, y: AnyArray) -> Any:
        # A metric such as roc_auc_score takes (y, predictions), and a scorer (model, X, y).
        is_metric = isfunction(scoring) and scoring.__module__.startswith("sklearn.metrics")
        if callable(scoring) and not is_metric:
            return scoring
        if not isinstance(scoring, str) or scoring not in get_scorer_names():
            raise ValueError(
                f"scoring must be one name from sklearn.metrics.get_scorer_names(), or the result "
                f"of make_scorer; got {getattr(scoring, '__name__', scoring)!r}."
            )
        scorer = get_scorer(scoring)
        if (
            scoring in _OF_ONE_CLASS
            and self.classes is not None
            and len(self.classes) == 2
            and 1 not in self.classes.tolist()
        ):
            rarer = min(self.classes[::-1].tolist(), key=lambda label: np.count_nonzero(y == label))
            return make_scorer(
                scorer._score_func, response_method=scorer._response_method, pos_label=rarer
            )
        return scorer

    def _check_suits(self, y: AnyArray, function_name: str) -> None:
        task = (
            "a numeric target"
            if self.classes is None
            else f"the classes {show_few(self.classes.tolist())}"
        )
        try:
            if (
                self.classes is not None
                and any(word in function_name for word in _FOR_NUMBERS)
                and self.name in get_scorer_names()
            ):
                raise ValueError("it is for regression")
            if self.classes is None:
                # A constant that is not whole is refused by every metric for classes.
                self.scorer(_Echo(), np.full(len(y), abs(y[0]) + 0.4321), y)
            else:
                self.scorer(_Decided(self.classes), np.arange(len(y)) % len(self.classes), y)
        except (AttributeError, TypeError, ValueError) as error:
            example = "neg_root_mean_squared_error" if self.classes is None else "neg_log_loss"
            raise ValueError(
                f"scoring={self.name!r} does not suit {task}: {str(error).rstrip('.')}. "
                f"Use another, such as {example!r}."
            ) from None

    def best_position(self, scores: Floats) -> int:
        """Which of these scores to take. A threshold's neighbours count too, to avoid a cliff."""
        if self.thresholds is None or len(scores) == 1:
            return 0
        order = np.argsort(self.thresholds)
        padded, smooth = np.pad(scores[order], 1, "edge"), np.empty(len(scores))
        smooth[order] = 2 * padded[1:-1] + (padded[:-2] + padded[2:])
        return int(np.argmax(smooth))

    def __call__(self, model: Any, X: Any, y: AnyArray, weights: Floats | None) -> Floats:
        """The score at each threshold, or the one score."""
        options = {} if weights is None else {"sample_weight": weights}
        if self.is_log_loss:
            # scikit-learn's scorer fails where a fold lacks a class, and is slow.
            own = (model.predict_proba(X) * (y[:, None] == model.classes_)).sum(axis=1)
            return np.array([np.average(np.log(np.maximum(own, 1e-15)), weights=weights)])
        if self.thresholds is None or not hasattr(model, "decision_threshold"):
            return np.array([self.scorer(model, X, y, **options)], dtype=np.float64)
        positive, decided = model.predict_proba(X)[:, 1], _Decided(model.classes_)
        return np.array(
            [
                self.scorer(decided, (positive > cut).astype(np.intp), y, **options)
                for cut in self.thresholds
            ]
        )
