"""Slow, readable versions of the fast paths."""

import math
from collections import Counter
from fractions import Fraction
from functools import cache
from itertools import product

import numpy as np


def published_probabilities(X, y, queries, p):
    """X and queries are codes, with -1 for missing. `p` has AWE_ML's parameters."""
    classes = np.unique(y)

    @cache
    def rows_of(combination):
        return np.flatnonzero(np.all([X[:, j] == v for j, v in combination] or [y == y], axis=0))

    def counts_of(rows):
        return (y[rows, None] == classes).sum(axis=0)

    def gini(rows, feature):
        groups = [counts_of(rows[X[rows, feature] == v]) for v in set(X[rows, feature]) - {-1}]
        total = sum(int(g.sum()) for g in groups)
        impurity = sum(int(g.sum()) - Fraction(int(g @ g), int(g.sum())) for g in groups)
        return impurity / total if total else 2

    @cache
    def features_of(combination):
        rows = rows_of(combination)
        if len(combination) >= p["max_depth"] or np.count_nonzero(counts_of(rows)) < 2:
            return []
        unused = [j for j in range(X.shape[1]) if j not in dict(combination)]
        if len(combination) < p["max_fully_connected_depth"]:
            return unused
        return sorted(unused, key=lambda j: gini(rows, j))[: p["features_per_node"]]

    prior = counts_of(np.arange(len(y))) / len(y)

    def support(n):
        return min(1, (n / p["n_max_classify"]) ** p["noise_exponent"])

    def g(q, n):
        method, noise = p["probability_scaling_method"], p["n_noise"] / n
        if method == "none":
            return np.ones_like(q)
        low, high = (
            (noise, noise)
            if method != "imbalanced_reciprocal"
            else ((1 - prior) * noise, prior * noise)
        )
        q = np.clip(q, np.minimum(low, 0.5), np.maximum(1 - high, 0.5))
        if method == "logit":
            return np.array(
                [4 if abs(v - 0.5) <= 1e-9 else math.log(v / (1 - v)) / (v - 0.5) for v in q]
            )
        return 1 / (q * (1 - q))

    def usefulness(q, parent, n):
        differs = np.abs(q - parent) > 1e-12
        if p["usefulness_model"] == "simple":
            return (np.abs(q - parent)[differs] / (q + parent)[differs]).sum()
        if p["usefulness_model"] == "scaled":
            return differs * np.abs(g(q, n) * (q - 0.5) - g(parent, n) * (parent - 0.5))
        return 1

    def estimate(combination, query):
        n = len(rows_of(combination))
        parent = counts_of(rows_of(combination)) / n
        total, weighted, r = np.zeros(len(classes)), np.zeros(len(classes)), 0
        for j in features_of(combination):
            child = combination | {(j, query[j])}
            n_child = len(rows_of(child))
            if query[j] >= 0 and n_child >= p["n_min_to_add_leaf"]:
                q = estimate(child, query)
                w = g(q, n_child) * usefulness(q, parent, n_child) * support(n_child)
                total, weighted = total + w, weighted + w * q
                r = max(r, support(n_child) / support(n))
        return np.where(
            total > 0, r * weighted / np.where(total > 0, total, 1) + (1 - r) * parent, parent
        )

    estimates = np.array([estimate(frozenset(), query) for query in queries])
    return estimates / estimates.sum(axis=1, keepdims=True)


def graded_match(X, y, query, score_factor):
    """The vote and the probabilities of deodel2, for float columns with NaN."""
    low, span = np.nanmin(X, axis=0), np.nanmax(X, axis=0) - np.nanmin(X, axis=0)
    closeness = 1 - np.abs((X - low) / span - np.clip((query - low) / span, 0, 1))
    levels = np.floor(score_factor * np.nansum(closeness, axis=1) + 0.5 + 1e-9)
    classes = np.unique(y)
    probabilities = np.full(len(classes), 1 / len(classes))
    for level in np.unique(levels):
        counts = (y[levels == level, None] == classes).sum(axis=0)
        probabilities = (counts + probabilities) / (counts.sum() + 1)
    candidates = list(classes)
    for level in np.unique(levels)[::-1]:
        counts = Counter(label for label in y[levels == level] if label in candidates)
        if counts:
            candidates = [label for label, n in counts.items() if n == max(counts.values())]
    return candidates[0], probabilities


def meeting(frame, conditions):
    """The rows that meet every condition, read straight from its documented fields."""
    met = np.ones(len(frame), dtype=bool)
    for feature, lower, upper, categories, negated, missing in conditions:
        column = frame[feature]
        if categories is not None:
            inside = column.isin(categories) != negated
        else:
            inside = column.notna()
            inside &= True if lower is None else column > lower
            inside &= True if upper is None else column <= upper
        met &= np.where(column.isna(), missing, inside)
    return met


def coalitions(n_features):
    """(2 ** features, features): every choice of the features that are known."""
    return np.array(list(product([False, True], repeat=n_features)))


def shapley_values(worths, known):
    """(rows, features, outputs), from each coalition's worth (rows, coalitions, outputs)."""
    n = known.shape[1]
    values = np.zeros((len(worths), n, worths.shape[-1]))
    for coalition, members in enumerate(known):
        for feature in np.flatnonzero(~members):
            gain = worths[:, coalition + 2 ** (n - 1 - feature)] - worths[:, coalition]
            values[:, feature] += gain / (n * math.comb(n - 1, members.sum()))
    return values
