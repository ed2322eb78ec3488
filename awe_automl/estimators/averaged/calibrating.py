"""Fits the calibration of an average, on its scores for rows that did not shape them."""

import numpy as np
from scipy.special import xlogy

from awe_automl.data import AnyArray, Floats
from awe_automl.estimators.trust import trust_in
from awe_automl.model.calibration import Line, LogLine

# Keeps a class that no evidence mentions possible.
_FLOOR = 0.005
# The pull toward no change is worth this many observations; for a number's slope, that many.
_PULL, _SLOPE_PULL = 1.0, 50.0
# What is left of evidence that did no better than a constant.
_LEAST_SLOPE = 0.05
# An average that needs more stretching than this is mostly noise.
_MOST_SLOPE = 3.0
# Keeps the logarithm of a class with no weight finite.
_LEAST_OBSERVATIONS = 1e-3
# Newton's method ends where a step would gain less log-likelihood than half of this, which no
# data can tell from nothing. It needs far fewer steps than the most.
_NEGLIGIBLE_DECREMENT, _MOST_STEPS, _LEAST_STEP = 0.1, 30, 1e-9


def linear_fits(estimates: Floats, truth: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """For each set of estimates (sets, rows, K): the squares a line explains, and its slope."""
    shares = weights / weights.sum()
    centred = estimates - np.einsum("gnk,n->gk", estimates, shares)[:, None]
    weighted = centred * weights[:, None]
    squares = np.einsum("gnk,gnk->g", weighted, centred)
    products = np.maximum(np.einsum("gnk,nk->g", weighted, truth), 0)
    slopes = products / np.where(squares > 0, squares, np.inf)
    return slopes * products, slopes


def fit_line(estimates: Floats, truth: Floats, weights: Floats, mean: float) -> Line:
    """Stretch the estimates about the target's mean. `weights` are in observations."""
    _, (slope,) = linear_fits(estimates[None], truth[:, None], weights)
    trust = weights.sum() / (weights.sum() + _SLOPE_PULL)
    slope = 1 + trust * (min(slope, _MOST_SLOPE) - 1)
    return Line(float(slope), np.array([(1 - slope) * mean]))


def near_prior(totals: Floats) -> LogLine:
    """For evidence that nothing vouches for. `totals` has the observations of each class."""
    shares = totals.clip(_LEAST_OBSERVATIONS) / totals.sum()
    return LogLine(_LEAST_SLOPE, np.log(shares) - _LEAST_SLOPE * np.log(shares + _FLOOR), _FLOOR)


def fit_softmax(estimates: Floats, labels: AnyArray, weights: Floats) -> LogLine:
    """Newton's method on the log loss. `weights` are in observations.

    SciPy's `minimize` adds up to a tenth to a small fit's time (`benchmarks.libraries`).
    """
    logs = np.log(np.maximum(estimates.T, 0) + _FLOOR, order="C")
    n_classes = len(logs)
    true_logs = weights @ logs[labels, np.arange(len(labels))]
    observed = np.append(true_logs, np.bincount(labels, weights, n_classes))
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
    for _ in range(_MOST_STEPS):
        weighted = p * weights
        mean_logs = (p * logs).sum(axis=0)
        deviations = logs - mean_logs
        totals = weighted.sum(axis=1)
        gradient = np.append(weights @ mean_logs, totals) - observed + _PULL * (point - start)
        hessian[0, 0] = (weighted * deviations**2).sum()
        hessian[0, 1:] = hessian[1:, 0] = (weighted * deviations).sum(axis=1)
        hessian[1:, 1:] = np.diag(totals) - weighted @ p.T
        step = np.linalg.solve(hessian + _PULL * np.eye(n_classes + 1), gradient)
        if gradient @ step < _NEGLIGIBLE_DECREMENT:
            point = point - step
            break
        while (trial := loss_at(point - step))[0] > loss and np.abs(step).max() > _LEAST_STEP:
            step /= 2
        point, (loss, p) = point - step, trial
    # Evidence that does not validate is shrunk toward the prior, never turned around.
    totals = observed[1:].astype(np.float64)
    trust = trust_in(-xlogy(totals, totals / totals.sum()).sum() - loss) * (point[0] > 0)
    cautious = np.append(_LEAST_SLOPE, near_prior(totals).biases)
    point = cautious + trust * (point - cautious)
    return LogLine(float(point[0]), point[1:] - point[1:].mean(), _FLOOR)
