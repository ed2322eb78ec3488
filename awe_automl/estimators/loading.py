"""From a model file back to the estimator that wrote it."""

import os
import warnings
from typing import Any

from sklearn.utils.validation import check_is_fitted

import awe_automl
from awe_automl import persistence
from awe_automl.data import show_few
from awe_automl.estimators.base import AWEEstimator
from awe_automl.model.sources import estimator_of
from awe_automl.model.target import Classes
from awe_automl.parameters import rule_for
from awe_automl.persistence.records import UNREADABLE, NeedsNewerRelease


def saved_part(source: Any) -> AWEEstimator[Any]:
    """The estimator that stands for `source` in a file: itself, or the best of a search."""
    check_is_fitted(source)
    estimator = estimator_of(source)
    if not isinstance(estimator, AWEEstimator):
        raise TypeError(
            "Only awe_automl's own estimators can be saved this way; got "
            f"{type(estimator).__name__}. Use mlflow.sklearn or skops for it."
        )
    return estimator


def _suits(kind: type, parameter: str, value: Any) -> bool:
    rule = rule_for(kind, parameter)
    return value is not UNREADABLE and (rule is None or rule.holds(value))


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `save` wrote. No code in the file is run.

    Raises ValueError if the file is damaged, or needs a newer release.
    """
    name, parameters, fitted = persistence.read(path)
    label = repr(os.fspath(path))
    kind = getattr(awe_automl, name) if name in awe_automl.__all__ else None
    if not (isinstance(kind, type) and issubclass(kind, AWEEstimator)):
        raise NeedsNewerRelease(f"the estimator {name!r}").explained(label)
    estimator = kind()
    known = vars(estimator)  # a constructor only stores its parameters
    usable = {
        name: value
        for name, value in parameters.items()
        if name in known and _suits(kind, name, value)
    }
    if unknown := sorted(parameters.keys() - usable.keys()):
        warnings.warn(
            f"{label} sets {show_few(unknown)} in a way that awe_automl {awe_automl.__version__} "
            "does not know. The model predicts as it did, but a new fit would differ.",
            stacklevel=2,
        )
    if "decision_threshold" in known and isinstance(
        target := getattr(fitted, "target", None), Classes
    ):
        usable["decision_threshold"] = target.threshold
    estimator.__dict__.update(usable)
    estimator.model_ = fitted
    return estimator
