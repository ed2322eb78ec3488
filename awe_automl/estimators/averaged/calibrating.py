"""Calibration of averaged estimates, fitted on predictions for rows that did not shape them."""

from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from awe_automl.data import AnyArray, Floats

# Keeps a class that no evidence mentions possible.
_FLOOR = 0.005
# The pull toward no change is worth this many observations.
_PULL = 1.0
# What is left of evidence that did no better than a constant.
_LEAST_SLOPE = 0.05


def trust_in(gain: float) -> float:
    """How much of a fit to keep, if it raised the held-out log-likelihood by `gain`.

    Tuning on noise gains about 1, so only what is beyond that counts (James and Stein's rule).
    """
    return 1 - 1 / gain if gain > 1 else 0.0


def softmax(scores: Floats, axis: int = 1) -> Floats:
    odds: Floats = np.exp(scores - scores.max(axis=axis, keepdims=True))
    odds /= odds.sum(axis=axis, keepdims=True)
    return odds


class Calibration(NamedTuple):
    """softmax(slope * log(q + floor) + biases) for classes; slope * q + bias for numbers."""

    slope: float
    biases: Floats
    floor: float = 0.0

    @classmethod
    def identity(cls, n_classes: int) -> "Calibration":
        return cls(1.0, np.zeros(max(n_classes, 1)))

    def apply(self, estimates: Floats) -> Floats:
        if len(self.biases) == 1:
            return self.slope * estimates + self.biases
        logs = np.log(np.maximum(estimates + self.floor, 1e-300))
        if len(self.biases) > 2:
            return softmax(self.slope * logs + self.biases)
        margins = self.slope * (logs[:, 1] - logs[:, 0]) + (self.biases[1] - self.biases[0])
        return two_classes(margins)


def two_classes(log_odds: Floats) -> Floats:
    odds = np.exp(np.minimum(log_odds, 700))
    probabilities = np.empty((len(odds), 2))
    probabilities[:, 0] = 1 / (1 + odds)
    probabilities[:, 1] = odds / (1 + odds)
    return probabilities


def linear_fits(estimates: Floats, truth: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """For each set of estimates (sets, rows, K): the squares a line explains, and its slope."""
    shares = weights / weights.sum()
    centred = estimates - np.einsum("gnk,n->gk", estimates, shares)[:, None]
    weighted = centred * weights[:, None]
    squares = np.einsum("gnk,gnk->g", weighted, centred)
    products = np.maximum(np.einsum("gnk,nk->g", weighted, truth), 0)
    slopes = products / np.where(squares > 0, squares, np.inf)
    return slopes * products, slopes


def fit_line(estimates: Floats, truth: Floats, weights: Floats, mean: float) -> Calibration:
    """Stretch the estimates about the target's mean. `weights` are in observations."""
    _, (slope,) = linear_fits(estimates[None], truth[:, None], weights)
    trust = weights.sum() / (weights.sum() + 50 * _PULL)
    slope = 1 + trust * (min(slope, 3.0) - 1)
    return Calibration(float(slope), np.array([(1 - slope) * mean]))


def near_prior(totals: Floats) -> Calibration:
    """For evidence that nothing vouches for. `totals` has the observations of each class."""
    shares = totals.clip(1e-3) / totals.sum()
    return Calibration(
        _LEAST_SLOPE, np.log(shares) - _LEAST_SLOPE * np.log(shares + _FLOOR), _FLOOR
    )


def fit_softmax(estimates: Floats, labels: AnyArray, weights: Floats) -> Calibration:
    """Newton's method on the log loss. `weights` are in observations."""
    logs = np.log(np.maximum(estimates.T, 0) + _FLOOR, order="C")
    n_classes = len(logs)
    own_logs = weights @ logs[labels, np.arange(len(labels))]
    observed = np.append(own_logs, np.bincount(labels, weights, n_classes))
    start = np.append(1.0, np.zeros(n_classes))

    def loss_at(point: Floats) -> tuple[float, Floats]:
        scores = point[0] * logs + point[1:, None]
        largest = scores.max(axis=0)
        odds = np.exp(scores - largest)
        totals = odds.sum(axis=0)
        pull = _PULL * ((point - start) ** 2).sum() / 2
        return weights @ (np.log(totals) + largest) - observed @ point + pull, odds / totals

    point = start
    loss, p = loss_at(point)
    hessian = np.empty((n_classes + 1, n_classes + 1))
    for _ in range(30):
        weighted = p * weights
        mean_logs = (p * logs).sum(axis=0)
        deviations = logs - mean_logs
        totals = weighted.sum(axis=1)
        gradient = np.append(weights @ mean_logs, totals) - observed + _PULL * (point - start)
        hessian[0, 0] = (weighted * deviations**2).sum()
        hessian[0, 1:] = hessian[1:, 0] = (weighted * deviations).sum(axis=1)
        hessian[1:, 1:] = np.diag(totals) - weighted @ p.T
        step = np.linalg.solve(hessian + _PULL * np.eye(n_classes + 1), gradient)
        if gradient @ step < 0.1:
            point = point - step
            break
        while (trial := loss_at(point - step))[0] > loss and np.abs(step).max() > 1e-9:
            step /= 2
        point, (loss, p) = point - step, trial
    # Evidence that does not validate is shrunk toward the prior, never turned around.
    totals = observed[1:].astype(np.float64)
    trust = trust_in(-xlogy(totals, totals / totals.sum()).sum() - loss) * (point[0] > 0)
    cautious = np.append(_LEAST_SLOPE, near_prior(totals).biases)
    point = cautious + trust * (point - cautious)
    return Calibration(float(point[0]), point[1:] - point[1:].mean(), _FLOOR)
