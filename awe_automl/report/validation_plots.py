"""Plots of held-out predictions.

Each takes a model with rows and their targets, or a model alone for its own `validation_`.
"""

from typing import Any

import numpy as np
from sklearn.calibration import CalibrationDisplay
from sklearn.metrics import ConfusionMatrixDisplay, PrecisionRecallDisplay, RocCurveDisplay

from awe_automl.data import Floats
from awe_automl.drawing import DOWN, GREY, axes_for, plain
from awe_automl.evaluation.scores import validate
from awe_automl.model.sources import batch_for, model_of
from awe_automl.model.target import Classes
from awe_automl.model.validation import Validation

# A point of a reliability plot needs this many rows to mean something.
_ROWS_A_POINT = 20


def _validation(model: Any, X: Any, y: Any) -> Validation:
    fitted = model_of(model)
    if isinstance(X, Validation):
        return X
    validation = fitted.validation if X is None else validate(fitted, batch_for(model, X), y)
    if validation is None:
        raise ValueError("This model held no rows out. Pass X and y that it was not trained on.")
    return validation


def _counts_above(validation: Validation) -> tuple[Floats, Floats]:
    """Positives and negatives above each threshold, from the highest."""
    if "roc_auc" not in validation.scores:
        raise ValueError("This curve needs a target of two classes, and rows of both.")
    weights, _, positives = validation.curve[::-1].T
    return np.append(0, positives.cumsum()), np.append(0, (weights - positives).cumsum())


def _tidy(ax: Any, x_label: str, y_label: str) -> Any:
    if legend := ax.get_legend():
        legend.remove()
    ax.set(xlabel=x_label, ylabel=y_label)
    return ax


def plot_roc(model: Any, X: Any = None, y: Any = None, ax: Any = None) -> Any:
    """The ROC curve of the second class."""
    validation = _validation(model, X, y)
    true, false = _counts_above(validation)
    ax = axes_for(ax, 4, 4)
    RocCurveDisplay(fpr=false / false[-1], tpr=true / true[-1]).plot(
        ax=ax, curve_kwargs={"color": DOWN}
    )
    ax.plot([0, 1], [0, 1], ":", color=GREY)
    ax.set_title(f"ROC (AUC {validation.scores['roc_auc']:.3f})", loc="left")
    return _tidy(ax, "false positive rate", "true positive rate")


def plot_precision_recall(model: Any, X: Any = None, y: Any = None, ax: Any = None) -> Any:
    """Precision against recall, for the second class."""
    true, false = _counts_above(_validation(model, X, y))
    precision = true[1:] / (true + false)[1:]
    ax = axes_for(ax, 4, 4)
    display = PrecisionRecallDisplay(
        np.append(precision[0], precision)[::-1], (true / true[-1])[::-1]
    )
    display.plot(ax=ax, curve_kwargs={"color": DOWN})
    ax.axhline(precision[-1], linestyle=":", color=GREY)
    ax.set_title("Precision and recall", loc="left")
    return _tidy(ax, "recall", "precision")


def plot_reliability(model: Any, X: Any = None, y: Any = None, ax: Any = None) -> Any:
    """What happened against what was predicted, for groups of similar predictions."""
    validation = _validation(model, X, y)
    weights, predicted, observed = validation.curve.T
    ax = axes_for(ax, 4, 4)
    ax.set_title("Reliability", loc="left")
    if validation.confusion is None:
        ax.plot(predicted / weights, observed / weights, "o-", color=DOWN, markersize=4)
        ax.axline((predicted[0] / weights[0],) * 2, slope=1, linestyle=":", color=GREY)
        ax.locator_params(nbins=5)
        return _tidy(ax, "mean prediction", "mean target")
    # Groups are tenths of probability, and grow until they hold enough rows to mean something.
    groups, held, least = (
        np.zeros(len(weights), dtype=np.intp),
        0.0,
        _ROWS_A_POINT * weights.sum() / validation.n_rows,
    )
    tenths = (10 * predicted / weights).astype(int)
    for band in range(1, len(weights)):
        held += weights[band - 1]
        starts = tenths[band] != tenths[band - 1] and min(held, weights[band:].sum()) >= least
        groups[band], held = groups[band - 1] + starts, 0 if starts else held
    weights, predicted, observed = (np.bincount(groups, sums) for sums in validation.curve.T)
    CalibrationDisplay(observed / weights, predicted / weights, None).plot(
        ax=ax, name="model", ref_line=False, curve_kwargs={"color": DOWN, "markersize": 4}
    )
    ax.plot([0, 1], [0, 1], ":", color=GREY)
    if len(validation.confusion) > 2:
        return _tidy(ax, "probability of the likeliest class", "share that was right")
    return _tidy(ax, "predicted probability", "observed frequency")


def plot_confusion_matrix(model: Any, X: Any = None, y: Any = None, ax: Any = None) -> Any:
    """Rows by their true and their predicted class."""
    confusion, target = _validation(model, X, y).confusion, model_of(model).target
    if confusion is None or not isinstance(target, Classes):
        raise ValueError("A confusion matrix needs a classifier.")
    labels, n = [plain(label, 16) for label in target.labels], len(confusion)
    ax = axes_for(ax, *(2 * [4 if n <= 8 else 6.5]))
    slant = 0 if sum(map(len, labels)) <= max(24, 2 * n) else 90
    ConfusionMatrixDisplay(confusion, display_labels=labels).plot(
        ax=ax,
        cmap="Blues",
        colorbar=n > 8,
        include_values=n <= 8,
        values_format=",.0f",
        xticks_rotation=slant,
    )
    if n > 40:
        ax.set(xticks=[], yticks=[])
    ax.set_title("Confusion", loc="left")
    return _tidy(ax, "predicted class", "true class")
