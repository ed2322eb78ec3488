"""A slow, readable booster of tables for one fold, and a slow merger of cells.

Everything is in float64, with no prefix sums: each block of each cut is a slice of the table.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.special import logsumexp, softmax
from sklearn.isotonic import isotonic_regression

TEMPERATURE, FEW_LEVELS = 4, 16
PENALTIES = 4.0 ** np.arange(7)


@dataclass
class Table:
    shape: tuple
    n_ordered: int  # of its first axis
    cells: np.ndarray  # of each row
    values: np.ndarray  # (cells, outputs)
    direction: int = 0


def threshold_priors(hessians, axis):
    shares = np.moveaxis(hessians, axis, 0).reshape(hessians.shape[axis], -1).sum(axis=1)
    return (shares[1:] + shares[:-1]) / (2 * shares.sum()) + 0.5 / len(shares)


def step_by_cuts(gradients, hessians, l2, dispersion):
    """The mean of every cut's Newton steps, weighted by its prior and its gain."""
    priors = [threshold_priors(hessians, axis) for axis in range(hessians.ndim)]
    steps, logs = [], []
    for cut in product(*(range(1, size) for size in hessians.shape)):
        step, gain = np.zeros_like(gradients), 0
        for block in product(*((slice(0, at), slice(at, None)) for at in cut)):
            step[block] = value = gradients[block].sum() / (hessians[block].sum() + l2)
            gain += value * gradients[block].sum()
        prior = np.prod([along[at - 1] for along, at in zip(priors, cut, strict=True)])
        steps.append(step)
        logs.append(np.log(prior) + gain / (TEMPERATURE * dispersion))
    return np.tensordot(np.exp(logs - logsumexp(logs)), steps, 1)


def posterior_means(gradients, hessians, least_penalty, dispersion):
    """Of each level, under normal priors that are weighted by how well they explain all levels."""
    penalties = least_penalty * dispersion * PENALTIES[:, None]
    means = gradients / (hessians + penalties)
    logs = (gradients * means / dispersion - np.log1p(hessians / penalties)).sum(axis=1) / 2
    return softmax(logs) @ means


def step_of(table, values, gradients, hessians, rate, n_steps, l2, dispersion):
    whole_rate = 1 - (1 - rate) ** n_steps
    is_single = len(table.shape) == 1
    if is_single and table.n_ordered < 2:
        if len(values) <= FEW_LEVELS:
            return whole_rate * posterior_means(gradients, hessians, 0.2, dispersion).clip(-1, 1)
        aims = posterior_means(gradients + hessians * values, hessians, 1, dispersion)
        return whole_rate * (aims - values).clip(-1, 1)
    shape = (table.n_ordered,) if is_single else table.shape
    n_cut, step = np.prod(shape), np.zeros_like(values)
    for _ in range(n_steps):
        left = gradients - hessians * step
        cut = left[:n_cut].reshape(shape), hessians[:n_cut].reshape(shape)
        step[:n_cut] += rate * step_by_cuts(*cut, l2, dispersion).ravel()
        step[n_cut:] += rate * left[n_cut:] / (hessians[n_cut:] + l2)
    if is_single:
        left = gradients - hessians * step
        gains = left**2 / (hessians + l2) / dispersion
        bar = 16 * max(gains.mean(), 1)
        shares = 1 - bar / np.maximum(gains, bar)
        step += whole_rate * (shares * left / (hessians + l2)).clip(-1, 1)
    spikes = posterior_means(gradients - hessians * step, hessians, 2, dispersion)
    step += (0.15 if is_single else 0.3) * whole_rate * spikes.clip(-1, 1)
    if table.direction:
        step[:n_cut] = -values[:n_cut] + isotonic_regression(
            (values + step)[:n_cut],
            sample_weight=hessians[:n_cut] + 1e-3,
            increasing=table.direction > 0,
        )
    return step


def scores_of(tables, start):
    """A row that is in no listed cell gets nothing from that table."""
    return start + sum(np.pad(table.values, ((0, 1), (0, 0)))[table.cells] for table in tables)


def sweep(tables, loss, start, y, weights, **settings):
    """Step each table in turn. The rows of the fold have no weight."""
    for table in tables:
        gradients, hessians = loss.derivatives(y, scores_of(tables, start))
        for k, values in enumerate(table.values.T):
            sums = (
                np.bincount(table.cells, weights * slopes[:, k], len(values) + 1)[:-1]
                for slopes in (gradients, hessians)
            )
            values += step_of(table, values, *sums, **settings)


def joins_of(weights, values):
    """(axis, position, cost) of each join, until every axis has two slices."""
    starts, joins = [list(range(size)) for size in weights.shape], []

    def scatter(starts):
        """The weighted squares by which the values differ from their merged cells' means."""
        totals, sums = weights, weights[..., None] * values
        for axis, at in enumerate(starts):
            totals, sums = np.add.reduceat(totals, at, axis), np.add.reduceat(sums, at, axis)
        return (weights[..., None] * values**2).sum() - (sums**2 / totals[..., None]).sum()

    while any(len(at) > 2 for at in starts):
        options = []
        for axis, at in enumerate(starts):
            for position in at[1:] if len(at) > 2 else []:
                fewer = [*starts[:axis], [i for i in at if i != position], *starts[axis + 1 :]]
                cost = scatter(fewer) - scatter(starts)
                options.append((cost * len(at), axis, position, cost))
        _, axis, position, cost = min(options)
        starts[axis].remove(position)
        joins.append((axis, position, cost))
    return joins, scatter([[0]] * weights.ndim) - scatter(starts)
