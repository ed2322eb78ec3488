"""Table models with random values in the tables that a test names, whatever a fit would keep."""

from dataclasses import replace

import numpy as np
import pandas as pd

from awe_automl import AWETableClassifier, AWETableRegressor
from awe_automl.model.grids import Axis, Grid, core_grids
from awe_automl.model.tables import Term

LEVELS = ["low", "fair", "good", "high"]


def mixed_frame(n_classes=0, n_rows=300, seed=0):
    """Five features that depend on each other, and a number or so many classes."""
    random = np.random.default_rng(seed)
    shared = random.normal(size=n_rows)
    ages = (40 + 8 * shared + random.normal(0, 8, n_rows)).astype(int).clip(18, 70)
    X = pd.DataFrame(
        {
            "amount": np.where(random.random(n_rows) < 0.1, np.nan, shared),
            "age": ages.astype(float),
            "kind": np.where(shared > 1, "a", random.choice(["a", "b", "c", None], n_rows)),
            "shop": [f"s{shop}" for shop in random.zipf(1.3, n_rows) % 60],
            "level": pd.Categorical.from_codes(random.integers(0, 4, n_rows), LEVELS, True),
        }
    )
    y = pd.Series(100 + shared + (X.kind == "b") + random.normal(size=n_rows), name="y")
    return X, pd.qcut(y, n_classes, list("pqrs"[:n_classes])).astype(str) if n_classes else y


def with_unseen(X):
    """Gaps and words of which training saw none."""
    X = X.astype({"level": object}).reset_index(drop=True)
    X.loc[0::7, "kind"], X.loc[1::7, "level"], X.loc[2::7, "shop"] = "new", "new", "new"
    X.loc[3::5, "age"], X.loc[4::9, "shop"] = np.nan, None
    return X


def _axis(random, binning, feature, size):
    n_codes, n_ordered = binning.shapes[feature]
    cuts = random.permutation(np.arange(1, n_ordered))[: size - 1]
    runs = np.isin(np.arange(n_ordered), cuts).cumsum()
    rest = random.permutation(n_codes - n_ordered) % size
    return Axis.of(feature, np.append(runs, runs.max(initial=-1) + 1 + rest))


def planted(X, y, terms, listed=(), sample_weight=None, seed=0, **parameters):
    """Each of `terms` is a tuple of names. Those also `listed` have only the cells seen twice."""
    kind = AWETableRegressor if y.dtype.kind == "f" else AWETableClassifier
    estimator = kind(max_order=1, **parameters).fit(X, y, sample_weight)
    model, random = estimator.model_, np.random.default_rng(seed)
    codes, target, made = model.read(X).codes, model.target, []
    for names in terms:
        size = 10**4 if names in listed else 9 - 2 * len(names)
        features = map(X.columns.get_loc, names)
        grid = Grid(tuple(_axis(random, model.binning, feature, size) for feature in features))
        if names in listed:
            seen = np.bincount(core_grids([grid]).cells(codes)[0])
            grid = Grid(grid.axes, np.flatnonzero(seen > 1))
        targets = target.values_of(y, len(y))
        (sums,) = core_grids([grid]).count(codes, targets, sample_weight, target.n_classes, 1)
        values = random.normal(size=(grid.n_cells, len(model.predictor.intercept))) / len(names)
        made.append(Term(grid, values, values - 0.25, values + 0.5, target.counts(sums)))
    made.sort(key=lambda term: -term.strength)
    estimator.model_ = replace(model, predictor=replace(model.predictor, terms=tuple(made)))
    return estimator


def scores(model, X):
    return getattr(model, "decision_function", model.predict)(X)


def met_lines(frame, X):
    """(lines, rows): whether each row meets each line's conditions."""
    known = {}  # lines share conditions
    met = np.ones((len(frame), len(X)), dtype=bool)
    for line, conditions in enumerate(frame["conditions"]):
        for condition in conditions:
            if condition not in known:
                known[condition] = condition.matches(X[condition.feature])
            met[line] &= known[condition]
    return met


def assert_true_counts(model, X, y, weights=None):
    weights = np.ones(len(X)) if weights is None else weights
    for term in model.terms_:
        table = model.table(term)
        met = met_lines(table, X)
        assert met.sum(axis=0).max() <= 1
        np.testing.assert_allclose(table["n"], met @ weights)
        for label in getattr(model, "classes_", ()):
            np.testing.assert_allclose(table[f"n_{label}"], met @ (weights * (y == label)))
        if "mean" in table:
            totals = table["mean"].fillna(0) * table["n"]
            np.testing.assert_allclose(totals, met @ (weights * y))
