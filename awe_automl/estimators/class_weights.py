"""Turns `class_weight` into shifts of the classes' scores, which leaves the counts true."""

from typing import Any

import numpy as np

from awe_automl.data import Floats, show_few
from awe_automl.model.target import Classes

# Added to the score of a class whose rows all weigh nothing. It keeps its column, and no chance.
_WEIGHTLESS = -40.0
_LEAST_WEIGHT = 1e-300  # whose logarithm is finite


def check_threshold(threshold: float | None, target: Classes) -> None:
    if threshold is not None and target.n_classes > 2:
        raise ValueError(
            f"decision_threshold needs two classes, but y has {target.n_classes}. Use class_weight."
        )


def class_shifts(class_weight: Any, target: Classes, totals: Floats) -> Floats:
    """The logarithm of each class's weight. `totals` has the weight of its training rows."""
    if class_weight == "balanced":
        shifts = -np.log(np.where(totals > 0, totals, totals.sum()))
    else:
        labels, given = target.labels.tolist(), class_weight or {}
        weights = np.array([given.get(label, 1.0) for label in labels], dtype=np.float64)
        unknown = set(given) - set(labels) and set(labels) - set(given)
        if unknown or not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
            raise ValueError(
                f"class_weight must map the classes {show_few(labels)} to weights from 0; "
                f"got {given!r}."
            )
        shifts = np.log(np.maximum(weights, _LEAST_WEIGHT))
    return np.asarray(shifts + _WEIGHTLESS * (totals == 0))
