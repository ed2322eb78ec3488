"""Scores predictions of held-out rows, beside a constant baseline.

The scores are summed here because every fit needs them, and scikit-learn's metrics add a fifth to
a small fit's time (`benchmarks.libraries`).
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from awe_automl.data import LEAST_ROWS, AnyArray, Floats, weighted_sum
from awe_automl.data.targets import read_weights
from awe_automl.model.fitted import Batch, FittedModel
from awe_automl.model.target import Classes, Target
from awe_automl.model.validation import Validation

# Bands of predictions in a curve: enough for a smooth ROC curve, or for a reliability plot.
_PROBABILITY_BANDS, _NUMBER_BANDS = 200, 20
# Standard errors of agreement that a model needs. Fitting picks the best of several tries, so two
# would pass too much noise.
_CLEAR_AGREEMENT = 2.5
# Keeps the loss of a confident mistake finite.
LEAST_PROBABILITY = 1e-15


class Outcomes(NamedTuple):
    """What happened to the rows that were predicted."""

    values: Floats  # as `Target.values_of` gives them
    weights: Floats
    method: str  # what the rows were, in words
    units: AnyArray | None = None  # rows with the same entry are not independent


def _agree(predicted: Floats, outcomes: Floats, shares: Floats, units: AnyArray | None) -> bool:
    """Whether the covariance of two arrays (rows, K) is above 0 by more than its noise."""
    products = np.einsum(
        "nk,nk->n",
        predicted - weighted_sum(shares, predicted),
        outcomes - weighted_sum(shares, outcomes),
    )
    terms = shares * products
    variance = weighted_sum(terms, terms)
    if units is not None:
        variance = max(variance, (np.bincount(units, terms - shares * terms.sum()) ** 2).sum())
    return bool(terms.sum() > _CLEAR_AGREEMENT * np.sqrt(variance) + 1e-300)


def _curve(bands: AnyArray, predicted: Floats, outcomes: AnyArray, weights: Floats) -> Floats:
    columns = (weights, weights * predicted, weights * outcomes)
    curve: AnyArray = np.column_stack([np.bincount(bands, column) for column in columns])
    return curve[curve[:, 0] > 0]


def _roc_auc(scores: Floats, positive: AnyArray, weights: Floats) -> float:
    ranks = np.unique(scores, return_inverse=True)[1]
    ups, downs = np.bincount(ranks, weights * positive), np.bincount(ranks, weights * ~positive)
    return float(weighted_sum(ups, np.cumsum(downs) - downs / 2) / (ups.sum() * downs.sum()))


def _score_classes(
    probabilities: Floats, predicted: AnyArray, outcomes: Outcomes, prior: Floats
) -> Validation:
    labels, weights = outcomes.values.astype(np.intp), outcomes.weights
    n_rows, n_classes = probabilities.shape
    cells = np.bincount(labels * n_classes + predicted, weights, n_classes**2)
    confusion = cells.reshape(n_classes, n_classes).astype(np.float64)
    total = float(weights.sum())
    shares = confusion.sum(axis=1) / total
    of_truth = np.maximum(probabilities[np.arange(n_rows), labels], LEAST_PROBABILITY)
    scores = {
        "accuracy": float(confusion.trace() / total),
        "log_loss": float(-weighted_sum(weights, np.log(of_truth)) / total),
    }
    baseline = {
        "accuracy": float(shares[prior.argmax()]),
        "log_loss": float(-shares @ np.log(np.maximum(prior, LEAST_PROBABILITY))),
    }
    if n_classes == 2:
        shown, came_true = probabilities[:, 1], labels == 1
        if shares.all():
            scores["roc_auc"], baseline["roc_auc"] = _roc_auc(shown, came_true, weights), 0.5
    else:
        shown, came_true = probabilities.max(axis=1), probabilities.argmax(axis=1) == labels
    # Bands narrow toward 0 and 1, where a good model puts most of its rows.
    bands = (np.arcsin(np.sqrt(np.clip(shown, 0, 1))) * (2 * _PROBABILITY_BANDS / np.pi)).astype(
        np.intp
    )
    curve = _curve(bands, shown, came_true, weights)
    truth = (labels[:, None] == np.arange(n_classes)).astype(np.float64)
    agree = _agree(probabilities, truth, weights / total, outcomes.units)
    return Validation(scores, baseline, n_rows, curve, confusion, outcomes.method, agree)


def _score_numbers(predicted: Floats, truth: Floats, outcomes: Outcomes, mean: float) -> Validation:
    weights = outcomes.weights
    shares = weights / weights.sum()
    variance = weighted_sum(shares, (truth - weighted_sum(shares, truth)) ** 2)

    def scores_of(errors: Floats) -> dict[str, float]:
        squares = weighted_sum(shares, errors**2)
        return {
            "rmse": float(np.sqrt(squares)),
            "mae": float(weighted_sum(shares, np.abs(errors))),
            "r2": float(1 - squares / variance) if variance else 0.0,
        }

    # A band has at least ten rows, so that it gives away no row's target.
    bands = np.empty(len(truth), dtype=np.intp)
    bands[np.argsort(predicted, kind="stable")] = (
        np.arange(len(truth)) * min(_NUMBER_BANDS, len(truth) // LEAST_ROWS) // len(truth)
    )
    curve = _curve(bands, predicted, truth, weights)
    scores, baseline = scores_of(predicted - truth), scores_of(mean - truth)
    scale = np.sqrt(variance) or 1
    agree = _agree(predicted[:, None] / scale, truth[:, None] / scale, shares, outcomes.units)
    return Validation(scores, baseline, len(truth), curve, None, outcomes.method, agree)


def score_predictions(
    target: Target, predictions: Floats, outcomes: Outcomes, constant: Floats
) -> Validation:
    """`predictions` (rows, K) are probabilities or numbers, and `constant` (K,) the baseline's."""
    if isinstance(target, Classes):
        return _score_classes(predictions, target.choose(predictions), outcomes, constant)
    return _score_numbers(predictions[:, 0], outcomes.values + target.centre, outcomes, constant[0])


def constant_for(target: Target, values: Floats, weights: Floats | None = None) -> Floats:
    """(K,): the best prediction that is the same for all these rows."""
    if isinstance(target, Classes):
        totals = np.bincount(values.astype(np.intp), weights, target.n_classes)
        return np.asarray(totals / totals.sum())
    return np.array([np.average(values, weights=weights) + target.centre])


def with_validation(model: FittedModel, scores: Floats, outcomes: Outcomes) -> FittedModel:
    """The model with its `validation`, from its predictor's scores for held-out rows."""
    predictions = model.link.inverse(model.calibrated(scores))
    validation = score_predictions(model.target, predictions, outcomes, model.totals.means)
    return replace(model, validation=validation)


def validate(model: FittedModel, batch: Batch, y: Any, sample_weight: Any = None) -> Validation:
    """Score a model on rows that it was not trained on."""
    weights = read_weights(sample_weight, len(batch))
    values = model.target.values_of(y, len(batch))
    outcomes = Outcomes(values, np.ones(len(batch)) if weights is None else weights, "test rows")
    return score_predictions(model.target, model.predictions(batch), outcomes, model.totals.means)
