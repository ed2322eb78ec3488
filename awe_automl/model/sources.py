"""Finds the fitted model in what a user passes: an estimator, or a search that ended with one."""

from typing import Any

from awe_automl.binning.coding import Binning
from awe_automl.model.fitted import Batch, FittedModel
from awe_automl.parameters import thread_count


def estimator_of(source: Any) -> Any:
    """The estimator itself, or the best of a search."""
    return getattr(source, "best_estimator_", source)


def has_counts(source: Any) -> bool:
    """Whether it is fitted, and predicts from counted combinations."""
    return isinstance(getattr(estimator_of(source), "model_", None), FittedModel)


def binning_of(source: Any) -> Binning | None:
    """The bins of a fitted estimator of ours; a selector has none."""
    fitted = estimator_of(source).model_
    return fitted if isinstance(fitted, Binning) else getattr(fitted, "binning", None)


def model_of(source: Any, needed_by: str = "This") -> FittedModel:
    estimator = estimator_of(source)
    # An estimator of ours that is not fitted says so itself.
    model = estimator.model_ if hasattr(type(estimator), "model_") else estimator
    if not isinstance(model, FittedModel):
        raise TypeError(
            f"{needed_by} needs a table or lattice model, such as AWETableClassifier; got "
            f"{type(estimator).__name__}."
        )
    return model


def batch_for(source: Any, X: Any) -> Batch:
    """X as the source's model reads it, with the threads that the source allows."""
    if isinstance(X, Batch):
        return X
    estimator = estimator_of(source)
    return model_of(source).read(X, thread_count(estimator), type(estimator).__name__)
