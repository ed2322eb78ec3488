"""What a fit of a table model finds, leaves out and guarantees."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss

from awe_automl import AWETableClassifier, AWETableRegressor
from awe_automl.estimators.tables import fitting


def frame(rng, n_rows, n_columns=8):
    return pd.DataFrame(rng.normal(size=(n_rows, n_columns))).add_prefix("x")


def interacting(X):
    return 2 * X.x0 + np.sin(2 * X.x1) + X.x2 * X.x3 + 2 * (X.x2 > 0) * (X.x3 > 0) * (X.x4 > 0)


def n_lines(model):
    return sum(len(model.table(term)) for term in model.terms_)


def scores(model, X):
    return getattr(model, "decision_function", model.predict)(X)


@pytest.mark.parametrize("n_rows", [3000, 12_000])
def test_true_interactions_are_found_and_few_others(n_rows, rng):
    X, new = frame(rng, n_rows), frame(rng, 2000)
    model = AWETableRegressor().fit(X, interacting(X) + rng.normal(size=n_rows) / 2)
    assert {("x0",), ("x1",), ("x2", "x3"), ("x2", "x3", "x4")} <= set(model.terms_)
    assert sum(bool({"x5", "x6", "x7"} & set(term)) for term in model.terms_) <= 4
    assert model.score(new, interacting(new)) > 0.97


@pytest.mark.parametrize("n_rows", [1500, 12_000])
def test_a_sum_of_effects_gets_no_interaction_and_noise_no_table(n_rows, rng):
    X = frame(rng, n_rows)
    y = rng.random(n_rows) < expit(2 * X.x0 + 2 * np.abs(X.x1) - 2)
    assert set(AWETableClassifier().fit(X, y).terms_) == {("x0",), ("x1",)}
    noise = AWETableClassifier().fit(X, rng.random(n_rows) < 0.3)
    assert noise.predict_proba(X)[:, 1].std() < 0.02
    assert not noise.validation_.beats_constant


def test_parity_is_found_though_no_feature_shows_it(rng):
    X = frame(rng, 3000, 5) > 0
    model = AWETableClassifier().fit(X, X.x0 ^ X.x1)
    assert model.terms_[0] == ("x0", "x1")
    assert model.score(X, X.x0 ^ X.x1) == 1


def test_cells_that_do_not_differ_are_merged(rng):
    X = pd.DataFrame(
        {"age": rng.integers(18, 90, 20_000), "kind": rng.choice(list("abcdef"), 20_000)}
    )
    y = 3 * (X.age > 40) + 2 * X.kind.isin(["b", "e"]) + rng.normal(size=len(X))
    model = AWETableRegressor().fit(X, y)
    assert model.terms_ == [("age",), ("kind",)]
    assert len(model.table("kind")) == 2 <= len(model.table("age")) <= 4
    uppers = [condition.upper for (condition,) in model.table("age")["conditions"]]
    assert pytest.approx(40, abs=0.5) in uppers


def test_one_odd_value_among_ordered_ones_gets_its_own_cell(rng):
    X = pd.DataFrame({"amount": rng.integers(0, 200, 20_000)})
    model = AWETableClassifier().fit(X, rng.random(len(X)) < np.where(X.amount == 77, 0.95, 0.2))
    found = model.predict_proba(pd.DataFrame({"amount": [76, 77, 78]}))[:, 1]
    assert found[1] > 0.7
    np.testing.assert_allclose(found[[0, 2]], 0.2, atol=0.03)


def test_a_feature_s_own_table_is_its_mean_effect(rng):
    X = frame(rng, 6000, 3)
    model = AWETableRegressor().fit(X, (X.x0 + 1) * (X.x1 + 2) + rng.normal(size=len(X)))
    pair = model.table(("x0", "x1"))
    for side in (0, 1):
        slices = pair["conditions"].map(lambda met, side=side: met[side])
        assert (pair["n"] * pair["value"]).groupby(slices).sum().abs().max() < 0.001 * len(X)
    effects = model.feature_effects("x0")["effect"]
    assert effects.iloc[214] - effects.iloc[40] == pytest.approx(4, abs=0.3)  # about 2 x 2


def test_many_levels_are_paired_level_by_level(rng):
    start, end = rng.integers(0, 60, (2, 30_000))
    X = pd.DataFrame({"start": start, "end": end}).astype(str).radd("zone ")
    y = rng.normal(size=(60, 60))[start, end] + rng.normal(size=len(X)) / 2
    model = AWETableRegressor().fit(X[:24_000], y[:24_000])
    assert model.score(X[24_000:], y[24_000:]) > 0.7
    assert model.validation_.scores["r2"] == pytest.approx(
        model.score(X[24_000:], y[24_000:]), abs=0.04
    )


@pytest.mark.parametrize("limits", [{}, {"max_terms": 5}, {"max_lines": 30}])
def test_held_out_scores_are_not_flattered_by_choices_among_many_columns(limits, rng):
    X, new = frame(rng, 400, 300), frame(rng, 4000, 300)
    y, y_new = (rng.random(len(rows)) < expit(rows.x0) for rows in (X, new))
    model = AWETableClassifier(**limits).fit(X, y)
    assert model.validation_.scores["log_loss"] > log_loss(y_new, model.predict_proba(new)) - 0.04


@pytest.mark.parametrize("n_classes", [0, 2, 4])
@pytest.mark.parametrize(
    ("max_terms", "max_lines"), [(1, None), (4, None), (None, 2), (None, 25), (3, 12)]
)
def test_limits_are_hard_and_keep_what_matters_most(n_classes, max_terms, max_lines, rng):
    X = frame(rng, 1500, 6)
    y = interacting(X) + rng.normal(size=len(X))
    Model, y = (
        (AWETableClassifier, pd.qcut(y, n_classes, False)) if n_classes else (AWETableRegressor, y)
    )
    model = Model(max_terms=max_terms, max_lines=max_lines).fit(X, y)
    assert len(model.terms_) <= (max_terms or np.inf)
    assert n_lines(model) == model.n_nodes_ <= (max_lines or np.inf)
    assert "x0" in model.terms_[0]
    assert model.validation_.loss_ratio < 0.9


@pytest.mark.parametrize("limit", [{"max_terms": 1}, {"max_lines": 6}])
def test_many_levels_neither_flatter_a_limited_model_nor_take_its_lines(limit, rng):
    zones = rng.integers(0, 1000, 25_000)
    X = frame(rng, len(zones), 2).assign(zone=[f"zone {zone}" for zone in zones])
    y = 0.3 * rng.normal(size=1000)[zones] + 0.4 * X.x0 + 0.3 * X.x1 + rng.normal(size=len(X))
    model = AWETableRegressor(**limit).fit(X[:5000], y[:5000])
    assert model.terms_[0] == ("x0",)
    truth = model.score(X[5000:], y[5000:])
    assert model.validation_.scores["r2"] == pytest.approx(truth, abs=0.04)


def test_a_small_rate_runs_longer_and_says_if_that_was_not_enough(rng):
    X = frame(rng, 1000, 5)
    y = interacting(X) + rng.normal(size=len(X))
    usual, slow = (AWETableRegressor(learning_rate=rate).fit(X, y) for rate in ("auto", 0.02))
    assert slow.validation_.loss_ratio < 1.05 * usual.validation_.loss_ratio
    with pytest.warns(ConvergenceWarning, match="learning_rate of 1e-05"):
        AWETableRegressor(learning_rate=1e-5, max_order=1).fit(X, y)


def test_tables_take_over_from_the_copies_that_a_limit_drops(rng):
    hidden = rng.normal(size=2000)
    X, y = frame(rng, 2000) / 5 + hidden[:, None], hidden + rng.normal(size=2000) / 3 > 0
    for limit in ({"max_terms": 1}, {"max_lines": 6}):
        model = AWETableClassifier(**limit).fit(X, y)
        assert log_loss(y, model.predict_proba(X)) < 0.33


def test_only_the_allowed_combinations_get_tables(rng):
    X = frame(rng, 3000, 6)
    y = interacting(X) + X.x0 * X.x5
    allowed = AWETableRegressor(interactions=[("x4", "x2", "x3"), [5, 0], ("x1", "x5")]).fit(X, y)
    assert {term for term in allowed.terms_ if len(term) > 1} == {("x2", "x3", "x4"), ("x0", "x5")}
    for parameters, order in (
        ({"interactions": []}, 1),
        ({"max_order": 1}, 1),
        ({"max_order": 2}, 2),
    ):
        assert max(map(len, AWETableRegressor(**parameters).fit(X, y).terms_)) == order


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"interactions": ("x0", "x1")}, "list of pairs or triples"),
        ({"interactions": 10}, "list of pairs or triples"),
        ({"interactions": [("x0", "x0")]}, "two or three different columns"),
        ({"interactions": [("x0", "nope")]}, "interactions.*nope"),
        ({"interactions": [(0, 1, 2)], "max_order": 2}, "Raise max_order"),
        ({"max_order": 4}, "max_order.*from 1 to 3"),
        ({"max_lines": 1}, "max_lines.*from 2"),
    ],
)
def test_bad_parameters_are_named(parameters, message, rng):
    with pytest.raises(ValueError, match=message):
        AWETableRegressor(**parameters).fit(frame(rng, 50, 3), rng.normal(size=50))


@pytest.mark.parametrize("merged", [True, False])
@pytest.mark.parametrize("seed", range(12))
def test_monotonic_rules_hold_for_the_whole_score(seed, merged, monkeypatch):
    rng = np.random.default_rng(seed)
    if not merged:
        monkeypatch.setattr(fitting, "merge", lambda drafts: None)
    n_rows = [300, 2500, 9000][seed % 3]
    X = frame(rng, n_rows, 3).round(1).assign(kind=rng.choice(list("abc"), n_rows))
    # Each rule is true of some rows, and false of the others.
    y = X.x0 * (X.x1 + 0.7) + X.x1 * np.sin(2 * X.x2) + 2 * X.x0 * (X.kind == "a") * (X.x2 > 0)
    y += rng.normal(size=n_rows) / 2
    X.loc[rng.random(n_rows) < 0.1, "x0"] = np.nan
    rules = {"x0": 1, "x1": int(rng.choice([-1, 0, 1])), "x2": int(rng.choice([-1, 0, 0]))}
    Model, y = (AWETableClassifier, y > 0) if seed % 2 else (AWETableRegressor, y)
    max_lines = [None, 40][seed % 4 // 2] if merged else None
    model = Model(monotonic_cst=rules, max_lines=max_lines).fit(X, y)
    assert max(map(len, model.terms_)) > 1
    numbers = [*np.linspace(-3, 3, 21), np.nan]
    probes = pd.DataFrame(product(numbers, numbers, numbers, "abcz"), columns=X.columns)
    found = scores(model, probes).reshape(22, 22, 22, 4)
    for axis, direction in enumerate(rules.values()):
        assert (direction * np.diff(np.moveaxis(found, axis, 0)[:-1], axis=0)).min() >= 0


def test_threads_change_nothing_where_rows_are_split_among_them(rng):
    X = frame(rng, 220_000, 5)
    y = interacting(X) + rng.logistic(size=len(X)) > 0
    one, two = (AWETableClassifier(n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 2))
    np.testing.assert_array_equal(one.predict_proba(X), two.predict_proba(X))
    assert ("x2", "x3", "x4") in one.terms_
