"""A slow, readable split search and booster, with no sampling and no random choices.

A column is an array of numbers (NaN is missing) or of words. Everything is in float64 and in the
target's units, with no bins and no histograms: each candidate split is a mask over the rows.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.special import expit, softmax

SMOOTHING_ROWS = 2  # at the node's mean, added to each level before levels are sorted
FREE_LEVELS, LEVEL_CHARGE = 4, 0.9  # each further level costs this many times the noise


@dataclass
class Settings:
    max_depth: int = 3
    min_leaf_rows: int = 1
    l2: float = 0.0
    directions: dict = field(default_factory=dict)  # column name to +1 or -1


class SquaredError:
    step_limit = np.inf

    def start(self, y, weights):
        return np.average(y[:, None], axis=0, weights=weights)

    def derivatives(self, y, scores):
        """Gradients, which point downhill, and Hessians, both of shape (n_rows, n_outputs)."""
        return y[:, None] - scores, np.ones_like(scores)


class BinaryLogLoss:
    step_limit = 10

    def start(self, y, weights):
        return np.diff(np.log(np.bincount(y, weights)))

    def derivatives(self, y, scores):
        p = expit(scores)
        return y[:, None] - p, p * (1 - p)


class MulticlassLogLoss:
    step_limit = 10

    def start(self, y, weights):
        logs = np.log(np.bincount(y, weights))
        return logs - logs.mean()

    def derivatives(self, y, scores):
        p = softmax(scores, axis=1)
        return np.eye(p.shape[1])[y] - p, p * (1 - p)


class Split(NamedTuple):
    gain: float
    name: str
    left: np.ndarray  # a mask over the node's rows
    direction: int  # +1 if the right side may not be the lower, -1 if not the higher, else 0


def number_splits(values, direction):
    """Each threshold with the missing rows on each side, and then the missing rows alone."""
    missing = np.isnan(values)
    for threshold in np.unique(values[~missing])[:-1]:
        yield values <= threshold, direction
        if missing.any():
            yield (values <= threshold) | missing, direction
    if missing.any() and not missing.all():
        yield ~missing, 0


def category_splits(words, excesses, weights):
    """Each cut of the levels, once they are sorted by their shrunken means."""

    def lean(level):
        rows = words == level
        return excesses[rows, 0].sum() / (weights[rows].sum() + SMOOTHING_ROWS * weights.mean())

    levels = sorted(set(words), key=lean)
    assert len(levels) <= 2 or excesses.shape[1] == 1, "the core sorts by a class that it draws"
    for n_left in range(1, len(levels)):
        yield np.isin(words, levels[:n_left]), 0


def best_split(columns, gradients, weights, settings):
    """The allowed split of one node's rows that gains most, or None."""
    n_rows, total, l2 = len(weights), weights.sum(), settings.l2
    excesses = gradients - np.outer(weights, gradients.sum(axis=0) / total)
    if n_rows < 2 * settings.min_leaf_rows or np.abs(excesses).max() < 1e-12:
        return None
    noise = (excesses**2).sum() / total
    # A side's rows are estimated from its share of the weight.
    least = (settings.min_leaf_rows - 0.5) * weights.mean() if settings.min_leaf_rows > 1 else 0
    splits = []
    for name, values in columns.items():
        if values.dtype.kind == "f":
            candidates, charge = number_splits(values, settings.directions.get(name, 0)), 0
        else:
            candidates = category_splits(values, excesses, weights)
            charge = LEVEL_CHARGE * max(0, len(set(values)) - FREE_LEVELS) * noise
        for left, direction in candidates:
            excess, on_left, on_right = excesses[left].sum(axis=0), weights @ left, weights @ ~left
            if min(on_left, on_right) < least or direction * excess[0] > 0:
                continue
            gain = (excess @ excess) * (1 / (on_left + l2) + 1 / (on_right + l2)) - charge
            if gain >= 0:
                splits.append(Split(gain, name, left, direction))
    return max(splits, key=lambda split: split.gain, default=None)


def nodes_of(columns, gradients, weights, settings, rows, depth=0):
    """Yields (rows, split) for each node that splits, parents first."""
    if depth == settings.max_depth:
        return
    in_node = {name: values[rows] for name, values in columns.items()}
    if split := best_split(in_node, gradients[rows], weights[rows], settings):
        yield rows, split
        for side in (split.left, ~split.left):
            yield from nodes_of(columns, gradients, weights, settings, rows[side], depth + 1)


def leaves_of(columns, gradients, weights, settings):
    """A number for each row, which it shares with the rows of its leaf."""
    leaves = np.zeros(len(weights), dtype=int)
    for rows, split in nodes_of(columns, gradients, weights, settings, np.arange(len(weights))):
        leaves[rows] = 2 * leaves[rows] + 1 + split.left
    return leaves


def meeting_point(steps, sizes, direction):
    """The bound between the two sides of a monotonic split."""
    in_order = direction * (steps[1] - steps[0]) >= 0
    return np.average(steps, weights=None if in_order else sizes)


def round_terms(columns, gradients, hessians, weights, loss, settings):
    """One round's steps, as what each column's splits add: (n_rows, n_columns, n_outputs)."""
    n_rows, n_outputs = gradients.shape
    terms = np.zeros((n_rows, len(columns), n_outputs))
    lower, upper = np.full((2, n_rows, 1), [[[-np.inf]], [[np.inf]]])

    def newton_step(rows):
        step = gradients[rows].sum(axis=0) / (hessians[rows].sum(axis=0) + settings.l2)
        return step.clip(-loss.step_limit, loss.step_limit)

    # One curvature stands for all outputs while splits are picked.
    curvatures = hessians.sum(axis=1)
    for rows, split in nodes_of(columns, gradients, curvatures, settings, np.arange(n_rows)):
        sides = rows[split.left], rows[~split.left]
        steps = [newton_step(side) for side in sides]
        if split.direction:
            sizes = [max(weights[side].sum(), 1) for side in sides]
            bound = meeting_point(np.ravel(steps), sizes, split.direction)
            low, high = sides[:: split.direction]
            upper[low] = lower[high] = np.clip(bound, lower[rows[0]], upper[rows[0]])
        for side, step in zip(sides, steps, strict=True):
            change = np.clip(step, lower[side], upper[side]) - terms[side].sum(axis=1)
            terms[side, list(columns).index(split.name)] += change
    return terms


def boost(columns, y, weights, loss, settings, n_rounds, learning_rate):
    """The start (n_outputs,), and the training rows' contributions (n_rows, n_columns, n_outputs).

    Weights are scaled to a mean of 1, so that `l2` is in rows.
    """
    weights = weights / weights.mean()
    start = loss.start(y, weights)
    contributions = np.zeros((len(y), len(columns), len(start)))
    for _ in range(n_rounds):
        scores = start + contributions.sum(axis=1)
        gradients, hessians = (weights[:, None] * each for each in loss.derivatives(y, scores))
        terms = round_terms(columns, gradients, hessians, weights, loss, settings)
        contributions += learning_rate * terms
    return start, contributions
