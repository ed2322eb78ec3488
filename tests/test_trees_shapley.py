"""The Shapley values of averaged and boosted models, beside those of every coalition."""

import numpy as np
import pandas as pd
import pytest

from awe_automl import AWE_ML, AWEBoostClassifier, AWEBoostRegressor, AWEClassifier, AWERegressor
from tests import plain_reader
from tests.reference import coalitions, shapley_values
from tests.support import BRANCHED, fitted


def worths(file, sizes, row, known):
    """(coalitions, width). An unknown feature divides a row as it did the training rows."""
    values = plain_reader.node_values(file)
    split_of = {node: split for split, node in enumerate(file["parent"].tolist())}

    def worth(split, node):
        here = values[node] * (node > 0)
        total = np.tile(here, (len(known), 1))
        if split is None:
            return total
        for way in (plain_reader.LEFT, plain_reader.RIGHT):
            child = 2 * split + way
            share = sizes[child] / sizes[node] if sizes[node] else 0
            goes = plain_reader.route(file, split, row) == way
            chances = np.where(known[:, file["feature"][split]], goes, share)
            total += chances[:, None] * (worth(split_of.get(child), child) - here)
        return total

    return values[0] + sum(worth(tree, 0) for tree in np.flatnonzero(file["parent"] == 0))


def assert_exact(model, rows, tmp_path):
    model.save(tmp_path / "m.awe")
    file, known = dict(np.load(tmp_path / "m.awe")), coalitions(rows.shape[1])
    sizes = model.model_.predictor.lattice.counts.sizes
    cells = rows.astype(object).where(rows.notna(), None).to_numpy().tolist()
    found = np.array([worths(file, sizes, row, known) for row in plain_reader.coded(file, cells)])
    expected = shapley_values(found, known) * getattr(model.model_.calibration, "slope", 1)
    explanation = model.explain(rows, method="shapley")
    contributions = explanation.contributions[..., -expected.shape[-1] :]
    assert np.abs(expected).max() > 0.01
    np.testing.assert_allclose(contributions, expected, atol=1e-10, rtol=0)


def tangled(rng, n_classes, n=600):
    X = pd.DataFrame(rng.normal(size=(n, 4)).round(1), columns=list("abcd"))
    X["kind"] = rng.choice(list("pqrstu"), n)
    y = np.sin(3 * X.a) * np.where(X.kind < "s", 2, -1) + X.b * X.c + X.d + rng.normal(size=n) / 3
    X["b"] = X["b"].mask(rng.random(n) < 0.15)
    return X, pd.qcut(y, n_classes, labels=False) if n_classes else y


def with_gaps(X):
    """Training had neither a gap in `a` nor that kind."""
    rows = X[:9].copy()
    rows.loc[[0, 1], "a"], rows.loc[[1, 2], "kind"], rows.loc[3, "b"] = np.nan, "unseen", np.nan
    return rows


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("n_classes", [0, 2, 3])
@pytest.mark.parametrize("boosted", [False, True])
def test_values_are_those_of_every_coalition(boosted, n_classes, weighted, rng, tmp_path):
    X, y = tangled(rng, n_classes)
    if boosted:
        model = (AWEBoostClassifier if n_classes else AWEBoostRegressor)(n_estimators=4)
    else:
        model = (AWEClassifier if n_classes else AWERegressor)(n_branches=4, calibrate=False)
    model.fit(X, y, rng.uniform(0.2, 3, len(X)) if weighted else None)
    assert_exact(model, with_gaps(X), tmp_path)


@pytest.mark.parametrize("n_levels", [63, 64, 65, 150])
def test_sets_of_many_categories_give_exact_values(n_levels, rng, tmp_path):
    X, y = tangled(rng, 0, n=3000)
    towns = np.arange(len(X))[::-1] % n_levels
    X["kind"], y = [f"town {town:03}" for town in towns], y + 3 * rng.normal(size=n_levels)[towns]
    model = AWEBoostRegressor(n_estimators=2).fit(X, y)
    assert (model.model_.predictor.nodes().set_start >= 0).any()
    assert_exact(model, pd.concat([with_gaps(X), X[X["kind"] == X["kind"].max()][:1]]), tmp_path)


def test_nodes_that_lost_all_their_rows_do_no_harm(rng, tmp_path):
    X, y = tangled(rng, 0)
    gone = X["a"] > 0.3
    model = AWERegressor(n_branches=4, calibrate=False).fit(X, y)
    model.remove_rows(X[gone], y[gone])
    assert not model.model_.predictor.lattice.counts.sizes.all()
    assert_exact(model, with_gaps(X), tmp_path)


@pytest.mark.parametrize("name", BRANCHED)
def test_values_add_up_and_do_not_depend_on_the_batch_or_threads(name, base):
    model, X, _ = fitted(name, *base, n_jobs=2)
    explanation = model.explain(X, method="shapley")
    assert np.array_equal(explanation.predictions, model.explain(X).predictions)
    terms = explanation.contributions.sum(axis=1) + explanation.calibration
    np.testing.assert_allclose(explanation.base_values + terms, explanation.predictions, atol=1e-9)
    if name != "AWEClassifier":  # whose calibration is no straight line
        assert np.ptp(explanation.calibration, axis=0).max() < 1e-9
    for rows in (slice(0, 1), slice(5, 12), slice(100, 500)):
        part = model.set_params(n_jobs=1).explain(X[rows], method="shapley")
        assert np.array_equal(part.contributions, explanation.contributions[rows])


def test_a_model_without_trees_gives_zeros():
    X = np.ones((50, 2))
    explanation = AWEBoostRegressor().fit(X, np.arange(50.0)).explain(X[:3], method="shapley")
    assert not explanation.contributions.any()
    assert explanation.base_values == pytest.approx(24.5)


def test_the_published_model_has_none_and_says_which_do(base):
    X, y = base
    with pytest.raises(ValueError, match="a table, averaged or boosted model"):
        AWE_ML().fit(X, y).explain(X, method="shapley")
    with pytest.raises(ValueError, match="'auto' or 'shapley'; got 'path'"):
        AWEClassifier().fit(X, y).explain(X, method="path")
