"""The metric of a search: checked against the target, and applied to one fold."""

from contextlib import suppress
from inspect import isfunction
from typing import Any

import numpy as np
from scipy.ndimage import correlate1d
from sklearn import metrics
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer, get_scorer_names, make_scorer

from awe_automl.data import AnyArray, Floats, show_few
from awe_automl.evaluation.scores import LEAST_PROBABILITY

# The type of every scorer that `make_scorer` or `get_scorer` gives.
_MADE_SCORER = type(get_scorer("accuracy"))
_RESPONSE_METHODS = ("predict", "predict_proba", "decision_function")
# Words in the names of scikit-learn's metrics for regression.
_FOR_NUMBERS = ("error", "r2", "explained_variance", "deviance")
# The scorers that judge one class, whose label they take to be 1: their metric and response.
_OF_ONE_CLASS = {
    "f1": (metrics.f1_score, "predict"),
    "precision": (metrics.precision_score, "predict"),
    "recall": (metrics.recall_score, "predict"),
    "jaccard": (metrics.jaccard_score, "predict"),
    "average_precision": (metrics.average_precision_score, ("decision_function", "predict_proba")),
}
# Accuracy is best at one half, and precision or recall alone at an extreme.
_WITHOUT_THRESHOLD = ("accuracy_score", "precision_score", "recall_score")
# Cuts on either class's probability, so that it does not matter which label sorts first. They go
# from 0.45 to 0.1 in twentieths, and then about halve, as the best cut for a rare class is small.
_CUTS = (*np.arange(9, 1, -1) / 20, 0.07, 0.035, 0.02, 0.01, 0.005)
# Balanced accuracy is best near the rarer class's share, so cuts halve on to well below that.
_LOWEST_CUT_IN_SHARES = 1 / 8
# A threshold counts as much as its two neighbours together.
_SMOOTHING = (1, 2, 1)
# Predictions that are not whole are refused by every metric for classes. Any fraction would do.
_ODD_FRACTION = 0.4321


class _Decided(ClassifierMixin, BaseEstimator):
    """Stands in for a classifier whose predictions are known."""

    def __init__(self, classes: AnyArray) -> None:
        self.classes = self.classes_ = classes

    def predict(self, positions: AnyArray) -> AnyArray:
        return np.asarray(self.classes_[positions])

    def predict_proba(self, positions: AnyArray) -> Floats:
        return np.eye(len(self.classes_))[positions]

    def decision_function(self, positions: AnyArray) -> Floats:
        scores = self.predict_proba(positions)
        return scores[:, 1] if len(self.classes_) == 2 else scores


class _Echo(RegressorMixin, BaseEstimator):
    """The same for a regressor."""

    def predict(self, numbers: Floats) -> Floats:
        return numbers


class _Listener(RegressorMixin, BaseEstimator):
    """Has no way to predict, and notes which ones a scorer looks for."""

    def __init__(self) -> None:
        self.asked_for: list[str] = []

    def __getattr__(self, name: str) -> Any:
        if name in _RESPONSE_METHODS:
            self.asked_for.append(name)
        raise AttributeError(name)


def _scores_labels(made_scorer: Any) -> bool:
    """Whether its `response_method` is "predict" alone. No metric is run."""
    listener = _Listener()
    with suppress(AttributeError):
        made_scorer(listener, None, None)
    return listener.asked_for == ["predict"]


def _function_name(scorer: Any) -> str:
    """The name of a scorer's metric, or of the function that is the scorer."""
    function = scorer
    if isinstance(scorer, _MADE_SCORER):
        # It has no accessor, and its repr names neither a partial nor a callable object.
        function = next(filter(callable, vars(scorer).values()), scorer)
    return getattr(function, "__name__", type(function).__name__)


def _default_scoring(classes: AnyArray | None) -> str:
    return "neg_root_mean_squared_error" if classes is None else "neg_log_loss"


def _scorer_for(scoring: Any, y: AnyArray, classes: AnyArray | None) -> Any:
    # A metric such as roc_auc_score takes (y, predictions), and a scorer (model, X, y).
    is_metric = isfunction(scoring) and scoring.__module__.startswith("sklearn.metrics")
    if callable(scoring) and not is_metric:
        return scoring
    if not isinstance(scoring, str) or scoring not in get_scorer_names():
        raise ValueError(
            f"scoring must be one name from sklearn.metrics.get_scorer_names(), or the result "
            f"of make_scorer; got {getattr(scoring, '__name__', scoring)!r}."
        )
    labels = [] if classes is None else classes.tolist()
    if scoring in _OF_ONE_CLASS and len(labels) == 2 and 1 not in labels:
        # Of two that are as rare, it is the one that sorts last.
        rarer = min(reversed(labels), key=lambda label: np.count_nonzero(y == label))
        function, response_method = _OF_ONE_CLASS[scoring]
        return make_scorer(function, response_method=response_method, pos_label=rarer)
    return get_scorer(scoring)


def _negative_log_loss(model: Any, X: Any, y: AnyArray, weights: Floats | None) -> float:
    """scikit-learn's scorer fails where a fold lacks a class, and is slow."""
    of_true_class = (model.predict_proba(X) * (y[:, None] == model.classes_)).sum(axis=1)
    return float(np.average(np.log(np.maximum(of_true_class, LEAST_PROBABILITY)), weights=weights))


def _thresholds(second_share: float) -> Floats:
    """Nearest to one half first, so that a tie leaves the threshold alone."""
    rarer_share, cuts = min(second_share, 1 - second_share), [0.5]
    for cut in _CUTS:
        cuts += [cut, 1 - cut]
    while (cut := cut / 2) > rarer_share * _LOWEST_CUT_IN_SHARES:
        cuts.append(cut)
    return np.array(cuts) if second_share <= 0.5 else 1 - np.array(cuts)


class Metric:
    """A search's score, of which more is better. `classes` is None for regression.

    Attributes
    ----------
    wants_raw_rows : bool
        A plain function may look at X itself, so it must get the user's own rows.
    thresholds : array or None
        The decision thresholds to score a binary classifier at, if one is to be tuned.
    """

    def __init__(
        self, scoring: Any, y: AnyArray, classes: AnyArray | None, tunes_threshold: bool
    ) -> None:
        self.classes = classes
        if is_default := scoring is None:
            scoring = _default_scoring(classes)
        self.scorer = _scorer_for(scoring, y, classes)
        is_made, function_name = isinstance(self.scorer, _MADE_SCORER), _function_name(self.scorer)
        self.wants_raw_rows = not is_made
        self.name: str = scoring if isinstance(scoring, str) else function_name
        self.is_log_loss = scoring == "neg_log_loss"
        if is_made and not is_default:
            self._check_suits(y, function_name)
        self.thresholds: Floats | None = None
        may_have_threshold = is_made and function_name not in _WITHOUT_THRESHOLD
        if tunes_threshold and may_have_threshold and _scores_labels(self.scorer):
            assert classes is not None
            self.thresholds = _thresholds(float(np.mean(y == classes[1])))

    def _check_suits(self, y: AnyArray, function_name: str) -> None:
        """Try the scorer on made-up predictions, so that it fails before any trial."""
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
                self.scorer(_Echo(), np.full(len(y), abs(y[0]) + _ODD_FRACTION), y)
            else:
                self.scorer(_Decided(self.classes), np.arange(len(y)) % len(self.classes), y)
        except (AttributeError, TypeError, ValueError) as error:
            raise ValueError(
                f"scoring={self.name!r} does not suit {task}: {str(error).rstrip('.')}. "
                f"Use another, such as {_default_scoring(self.classes)!r}."
            ) from None

    def best_position(self, scores: Floats) -> int:
        """Which of these scores to take. A threshold's neighbours count too, to avoid a cliff."""
        if self.thresholds is None or len(scores) == 1:
            return 0
        order, smooth = np.argsort(self.thresholds), np.empty(len(scores))
        smooth[order] = correlate1d(scores[order], _SMOOTHING, mode="nearest")
        return int(np.argmax(smooth))

    def __call__(self, model: Any, X: Any, y: AnyArray, weights: Floats | None) -> Floats:
        """The score at each threshold, or the one score."""
        if self.is_log_loss:
            return np.array([_negative_log_loss(model, X, y, weights)])
        options = {} if weights is None else {"sample_weight": weights}
        if self.thresholds is None or not hasattr(model, "decision_threshold"):
            return np.array([self.scorer(model, X, y, **options)], dtype=np.float64)
        positive, decided = model.predict_proba(X)[:, 1], _Decided(model.classes_)
        return np.array(
            [
                self.scorer(decided, (positive > cut).astype(np.intp), y, **options)
                for cut in self.thresholds
            ]
        )
