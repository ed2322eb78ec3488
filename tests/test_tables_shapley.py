"""A table model's tables are the whole model, and its contributions are exact Shapley values."""

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

from awe_automl import AWETableClassifier, AWETableRegressor
from tests.planted import (
    assert_true_counts,
    met_lines,
    mixed_frame,
    planted,
    scores,
    with_unseen,
)
from tests.reference import coalitions, shapley_values

SINGLES = [("amount",), ("kind",), ("shop",), ("level",)]
PAIRS = [("amount", "age"), ("age", "kind")]
TRIPLES = [("amount", "age", "kind"), ("age", "shop", "level")]
LISTED = [("kind", "shop")]
ALL = SINGLES + PAIRS + TRIPLES + LISTED


def brute_force(model, rows, training, weights):
    """(rows, features, outputs), from the mean score of each coalition; and the empty one's."""
    n = training.shape[1]
    known = coalitions(n)
    cells = np.where(
        known[None, :, None],
        rows.to_numpy(object)[:, None, None],
        training.to_numpy(object)[None, None],
    )
    mixed = pd.DataFrame(cells.reshape(-1, n), columns=training.columns).infer_objects()
    worths = np.average(scores(model, mixed).reshape(*cells.shape[:3], -1), 2, weights)
    return shapley_values(worths, known), worths[0, 0]


def assert_shapley(model, X, weights=None):
    rows = with_unseen(X[:7])
    expected, base = brute_force(model, rows, X, weights)
    terms = model.model_.terms(model.model_.read(rows))
    width = expected.shape[-1]
    np.testing.assert_allclose(terms.contributions[..., -width:], expected, atol=1e-10)
    np.testing.assert_allclose((terms.base + terms.calibration[0])[-width:], base, atol=1e-10)
    found = np.asarray(model.explain(rows).contributions).reshape(*expected.shape[:2], -1)
    np.testing.assert_allclose(found[..., -width:], expected, atol=1e-10)


@pytest.mark.parametrize("terms", [[], SINGLES, PAIRS, TRIPLES, LISTED])
def test_each_kind_of_table_gives_shapley_values(terms):
    X, y = mixed_frame(n_rows=150)
    assert_shapley(planted(X, y, terms, LISTED), X)


@pytest.mark.parametrize("n_classes", [0, 2, 4])
def test_weights_and_classes_give_shapley_values_and_true_counts(n_classes, rng):
    X, y = mixed_frame(n_classes, 150)
    weights = rng.uniform(0.2, 3, len(X))
    model = planted(X, y, ALL, LISTED, weights)
    assert_shapley(model, X, weights)
    assert_true_counts(model, X, y, weights)


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_a_fit_gives_shapley_values_and_true_counts(n_classes, rng):
    X, _ = mixed_frame(n_rows=500)
    y = X.amount.fillna(0) * np.where(X.kind == "a", 3, -2) + X.age / 9 + rng.normal(size=len(X))
    y = pd.qcut(y, n_classes, labels=False) if n_classes else y
    weights = rng.integers(1, 4, len(X)).astype(float)
    model = (AWETableClassifier if n_classes else AWETableRegressor)().fit(X, y, weights)
    assert max(map(len, model.terms_)) > 1
    assert_shapley(model, X, weights)
    assert_true_counts(model, X, y, weights)


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_the_intercept_and_a_value_from_each_table_are_the_score(n_classes):
    X, y = mixed_frame(n_classes)
    model = planted(X, y, ALL, LISTED, **({"class_weight": {"p": 5}} if n_classes else {}))
    rows = with_unseen(X[:40])

    def added(label):
        tables = [model.table(term, label) for term in model.terms_]
        return sum(table["value"].to_numpy() @ met_lines(table, rows) for table in tables)

    parts = np.transpose([*map(added, model.classes_)]) if n_classes > 2 else added(None)
    np.testing.assert_allclose(model.intercept_ + parts, scores(model, rows))
    if n_classes == 2:
        np.testing.assert_allclose(added("p"), -parts)


def test_a_term_is_named_in_any_order_or_the_error_lists_the_terms():
    X, y = mixed_frame()
    model = planted(X, y, [("kind",), ("amount", "age")])
    assert set(model.terms_) == {("kind",), ("amount", "age")}
    assert model.table(("age", "amount")).equals(model.table([0, 1]))
    assert model.table("kind").equals(model.table(("kind",)))
    for term in ("age", "height", (), ("kind", "kind"), ("kind", "age")):
        with pytest.raises(ValueError, match=r"no table of .*terms_ are .*\('amount', 'age'\)"):
            model.table(term)
    with pytest.raises(NotFittedError):
        AWETableRegressor().table("kind")
