"""Scores on held-out rows, with enough sums to draw their curves and none of the rows."""

from dataclasses import dataclass

import numpy as np

from awe_automl.data import AnyArray, Floats

_N_BINS = 200
# Standard errors of agreement that a model needs. Fitting picks the best of several tries, so two
# would pass too much noise.
_CLEAR_AGREEMENT = 2.5
# The fields that model format 1 holds apart from the rest.
FACTS = ("method", "beats_constant")


@dataclass
class Validation:
    """Scores beside those of a constant baseline.

    `curve` has a line for each band of predictions: its weight, the sum of the predictions and the
    sum of the outcomes. These are for the second of two classes, for the likeliest of more, or
    for the target. `confusion` is (true class, predicted class). `method` says what the `n_rows`
    were, and `beats_constant` whether predictions and outcomes agree by more than chance.
    """

    scores: dict[str, float]
    baseline: dict[str, float]
    n_rows: int
    curve: Floats
    confusion: Floats | None = None
    method: str = "held-out rows"
    beats_constant: bool = True

    @property
    def heading(self) -> str:
        """How the scores were made, in words."""
        return f"On {self.n_rows:,} {self.method}"

    @property
    def loss_ratio(self) -> float:
        """The log loss or RMSE over the baseline's."""
        name = "log_loss" if "log_loss" in self.scores else "rmse"
        return self.scores[name] / (self.baseline[name] or 1)


def _agree(predicted: Floats, outcomes: Floats, shares: Floats, units: AnyArray | None) -> bool:
    """Whether the covariance of two arrays (rows, K) is above 0 by more than its noise."""
    products = np.einsum("nk,nk->n", predicted - shares @ predicted, outcomes - shares @ outcomes)
    terms = shares * products
    variance = terms @ terms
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
    return float(ups @ (np.cumsum(downs) - downs / 2) / (ups.sum() * downs.sum()))


def validate_classes(
    probabilities: Floats,
    predicted: AnyArray,
    labels: AnyArray,
    weights: Floats,
    prior: Floats,
    method: str,
    units: AnyArray | None = None,
) -> Validation:
    """`predicted` and `labels` are class positions."""
    n_rows, n_classes = probabilities.shape
    cells = np.bincount(labels * n_classes + predicted, weights, n_classes**2)
    confusion = cells.reshape(n_classes, n_classes).astype(np.float64)
    total = float(weights.sum())
    shares = confusion.sum(axis=1) / total
    own = np.maximum(probabilities[np.arange(n_rows), labels], 1e-15)
    scores = {
        "accuracy": float(confusion.trace() / total),
        "log_loss": float(-weights @ np.log(own) / total),
    }
    baseline = {
        "accuracy": float(shares[prior.argmax()]),
        "log_loss": float(-shares @ np.log(np.maximum(prior, 1e-15))),
    }
    if n_classes == 2:
        shown, outcomes = probabilities[:, 1], labels == 1
        if shares.all():
            scores["roc_auc"], baseline["roc_auc"] = _roc_auc(shown, outcomes, weights), 0.5
    else:
        shown, outcomes = probabilities.max(axis=1), probabilities.argmax(axis=1) == labels
    # Bands narrow toward 0 and 1, where a good model puts most of its rows.
    bands = (np.arcsin(np.sqrt(np.clip(shown, 0, 1))) * (2 * _N_BINS / np.pi)).astype(np.intp)
    curve = _curve(bands, shown, outcomes, weights)
    truth = (labels[:, None] == np.arange(n_classes)).astype(np.float64)
    agree = _agree(probabilities, truth, weights / total, units)
    return Validation(scores, baseline, n_rows, curve, confusion, method, agree)


def validate_numbers(
    predicted: Floats,
    truth: Floats,
    weights: Floats,
    mean: float,
    method: str,
    units: AnyArray | None = None,
) -> Validation:
    shares = weights / weights.sum()
    variance = shares @ (truth - shares @ truth) ** 2

    def scores_of(errors: Floats) -> dict[str, float]:
        squares = shares @ errors**2
        return {
            "rmse": float(np.sqrt(squares)),
            "mae": float(shares @ np.abs(errors)),
            "r2": float(1 - squares / variance) if variance else 0.0,
        }

    # A band has at least ten rows, so that it gives away no row's target.
    bands = np.empty(len(truth), dtype=np.intp)
    bands[np.argsort(predicted, kind="stable")] = (
        np.arange(len(truth)) * min(20, len(truth) // 10) // len(truth)
    )
    curve = _curve(bands, predicted, truth, weights)
    scores, baseline = scores_of(predicted - truth), scores_of(mean - truth)
    scale = np.sqrt(variance) or 1
    agree = _agree(predicted[:, None] / scale, truth[:, None] / scale, shares, units)
    return Validation(scores, baseline, len(truth), curve, None, method, agree)
