"""No signal is lost to many levels, heavy rows or stray targets, and guarantees hold."""

import threading

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss, roc_auc_score

from awe_automl import (
    AWEBoostClassifier,
    AWEClassifier,
    AWERegressor,
    AWESearchCV,
    AWETableClassifier,
    Binner,
)
from tests.reference import meeting
from tests.support import (
    boosted_classifiers,
    boosted_regressors,
    classifiers,
    make_numbers,
    regressors,
)


@pytest.mark.parametrize(
    ("Model", "levels", "n", "auc"),
    [
        (AWEClassifier, 300, 20_000, 0.59),
        (AWEClassifier, 6000, 120_000, 0.82),
        (AWEBoostClassifier, 6000, 120_000, 0.82),
        (AWETableClassifier, 300, 20_000, 0.59),
        (AWETableClassifier, 6000, 120_000, 0.82),
    ],
)
def test_a_column_of_many_levels_is_used(Model, levels, n, auc, rng):
    effects = rng.normal(size=levels) * (0.5 if levels < 1000 else 2)
    level = rng.integers(0, levels, n + 10_000)
    X = pd.DataFrame({"zip": [f"z{i}" for i in level], "x": rng.normal(size=len(level))})
    y = effects[level] + rng.logistic(size=len(level)) > 0
    assert roc_auc_score(y[n:], Model().fit(X[:n], y[:n]).predict_proba(X[n:])[:, 1]) > auc


def zip_codes(rng, levels, n):
    level = rng.integers(0, levels, n)
    return pd.DataFrame({"zip": [f"z{i}" for i in level], "x": rng.normal(size=n)}), level


@regressors
def test_levels_keep_their_signal_beside_a_stronger_feature(Model, rng):
    X, level = zip_codes(rng, 500, 14_000)
    y = 10 * X.x + rng.normal(size=500)[level] + rng.normal(size=len(X))
    model = Model().fit(X[:10_000], y[:10_000])
    errors = model.predict(X[10_000:]) - y[10_000:]
    assert errors.std() < 1.2  # 1.41 without the levels
    assert model.validation_.scores["rmse"] == pytest.approx(errors.std(), rel=0.12)
    lines = model.explain(X[:1]).combinations(0)[:40]
    assert [meeting(X[:10_000], conditions).sum() for conditions in lines["conditions"]] == lines[
        "n"
    ].tolist()


@classifiers
def test_levels_tell_many_classes_apart(Model, rng):
    X, level = zip_codes(rng, 5000, 50_000)
    assert Model().fit(X[:45_000], level[:45_000] % 12).score(X[45_000:], level[45_000:] % 12) > 0.9


def test_levels_of_equal_size_past_the_limit_are_not_all_dropped():
    X = pd.DataFrame({"zip": np.repeat(np.arange(33_000), 3)})
    codes = Binner(categorical_features=["zip"]).fit_transform(X)
    assert len(np.unique(codes)) == 32_001


@classifiers
@pytest.mark.parametrize("levels", [100, 5000])
def test_useless_levels_cost_nothing(Model, levels, rng):
    (X, _), (numbers, y) = zip_codes(rng, levels, 30_000), make_numbers(rng, 30_000)
    with_zip, without = (
        log_loss(y[20_000:], Model().fit(frame[:20_000], y[:20_000]).predict_proba(frame[20_000:]))
        for frame in (numbers.assign(zip=X.zip), numbers)
    )
    assert with_zip < 1.01 * without


@classifiers
def test_threads_and_row_order_change_no_ranks(Model, rng):
    X, level = zip_codes(rng, 400, 20_000)
    y, rows = rng.normal(size=400)[level] + rng.logistic(size=len(X)) > 0, rng.permutation(len(X))
    one, other = Model(n_jobs=1).fit(X, y), Model(n_jobs=3).fit(X.iloc[rows], y[rows])
    assert np.array_equal(one.predict_proba(X), other.predict_proba(X))


def test_an_aggregated_table_keeps_its_key():
    X, y = pd.DataFrame({"region": [f"r{i}" for i in range(25)]}), np.arange(25) % 2
    assert not AWEClassifier().fit(X, y, sample_weight=np.full(25, 300)).ignored_features_


@classifiers
def test_an_aggregated_table_is_learnt(Model):
    X, y = pd.DataFrame({"region": [f"r{i}" for i in range(25)]}), np.arange(25) % 2
    assert log_loss(y, Model().fit(X, y, np.full(25, 300)).predict_proba(X)) < 0.05
    grid = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    assert Model().fit(grid, [0, 1, 1, 0], [50] * 4).predict(grid).tolist() == [0, 1, 1, 0]


@regressors
def test_one_heavy_row_hides_no_split(Model):
    x, weights = np.arange(200.0), np.r_[1e6, np.ones(199)]
    model = Model().fit(x[:, None], 10.0 * (x >= 100), sample_weight=weights)
    assert model.predict([[150.0]])[0] > 7


@classifiers
def test_a_few_heavy_rows_spare_the_rest_and_are_counted(Model, rng):
    (X, y), (X_new, y_new) = make_numbers(rng, 2000), make_numbers(rng, 3000)
    model = Model().fit(X, y, np.r_[np.full(3, 1e6), np.ones(1997)])
    assert log_loss(y_new, model.predict_proba(X_new)) < 0.55
    assert model.predict(X[:3]).tolist() == y[:3].tolist()
    assert model.feature_effects("a")["n"].sum() == 3e6 + 1997


@pytest.mark.filterwarnings("ignore:y is far outside")
@boosted_regressors
def test_one_mistyped_target_spares_the_typical_row(Model, rng):
    X = pd.DataFrame(rng.random((10_000, 5)))
    y = 1000 + 8000 * X[0] * X[1] + rng.normal(size=len(X)) * 100
    model = Model().fit(X, y.mask(X.index == 0, 9_999_999))
    assert np.median(abs(model.predict(X) - y)) < 400


@regressors
@pytest.mark.parametrize(("n_wrong", "wrong"), [(1, -9_999_999), (4, 9_999_999), (1, 90_000)])
def test_stray_targets_are_named_and_still_counted(Model, n_wrong, wrong, rng):
    X = pd.DataFrame(rng.random((5000, 5)))
    y = 1000 + 8000 * X[0] * X[1] + rng.normal(size=len(X)) * 100
    typed = y.mask((X.index >= 7) & (X.index < 7 + n_wrong), wrong)
    with pytest.warns(UserWarning, match=rf"in {n_wrong} row\(s\), first in row 7"):
        model = Model().fit(X, typed)
    assert np.median(abs(model.predict(X) - y)) < 250
    effects = model.feature_effects(0)
    assert effects["n"] @ effects["mean"] == pytest.approx(typed.sum())


@regressors
@pytest.mark.filterwarnings("error")
def test_extreme_targets_that_a_feature_explains_are_learnt(Model, rng):
    X = pd.DataFrame({"x": rng.random(9000), "fleet": np.arange(9000) < 8})
    model = Model().fit(X, X.x + 1000 * X.fleet)
    assert model.predict(X[:8]).mean() > 500


def test_an_average_stays_inside_the_range_of_the_target(rng):
    X = rng.random((5000, 4))
    assert AWERegressor().fit(X, rng.poisson(300 * X.prod(axis=1))).predict(X).min() >= 0


def test_added_rows_can_widen_that_range(rng):
    X = rng.random((500, 2))
    model = AWERegressor().fit(X, X[:, 0]).add_rows(X, X[:, 0] + 100)
    assert model.predict(X).mean() == pytest.approx(50.5, abs=2)


@boosted_regressors
def test_a_monotonic_rule_covers_a_declared_level_that_training_lacks(Model, rng):
    grades = pd.CategoricalDtype(list("ABCDE"), ordered=True)
    codes = rng.integers(0, 4, 400)
    X = pd.DataFrame({"grade": pd.Categorical.from_codes(codes, dtype=grades)})
    model = Model(monotonic_cst={"grade": 1}).fit(X, 10.0 * codes)
    assert (np.diff(model.predict(pd.DataFrame({"grade": list("ABCDE")}, dtype=grades))) >= 0).all()


@boosted_classifiers
def test_a_monotonic_rule_follows_the_order_of_an_ordered_target(Model, rng):
    X, y = make_numbers(rng, 600)
    y = pd.Series(pd.Categorical.from_codes(y, ["low", "high"], ordered=True))
    assert Model(monotonic_cst={"a": 1}).fit(X, y).score(X, y) > 0.78


def test_an_ordered_target_keeps_its_order_through_a_search(rng):
    X, y = make_numbers(rng, 600)
    y = pd.Series(pd.Categorical.from_codes(y, ["low", "high"], ordered=True))
    search = AWESearchCV(AWEBoostClassifier(monotonic_cst={"a": 1}), n_trials=1).fit(X, y)
    assert search.best_score_ > -0.5
    assert search.score(X, y) > 0.78


@pytest.mark.parametrize("present", [[0, 1], [0, 2, 4], [3, 4]])
@boosted_regressors
def test_a_monotonic_rule_covers_levels_that_are_absent_anywhere(Model, present, rng):
    grades = pd.CategoricalDtype(range(5), ordered=True)
    X = pd.DataFrame({"grade": rng.choice(present, 300)}).astype(grades)
    model = Model(monotonic_cst={"grade": -1}).fit(X, -X.grade.astype(float))
    assert (np.diff(model.predict(pd.DataFrame({"grade": range(5)}))) <= 0).all()
    assert "grade" in model.report()


def test_adding_rows_from_threads_loses_none(rng):
    X, y = make_numbers(rng, 2000)
    model = AWEClassifier(n_jobs=1).fit(X, y)
    threads = [
        threading.Thread(target=lambda: [model.add_rows(X[:100], y[:100]) for _ in range(25)])
        for _ in range(4)
    ]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    assert model.feature_effects("a")["n"].sum() == 12_000
