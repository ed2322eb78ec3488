import _thread
import signal
import threading

import numpy as np
import pandas as pd
import pytest
from sklearn.callback import FitCallback
from sklearn.datasets import make_classification
from sklearn.metrics import log_loss

from awe_automl import AWEClassifier, AWERegressor, AWETableClassifier, AWETableRegressor, Binner
from tests.support import BRANCHED_CLASSIFIERS, HOLDING_OUT_CLASSIFIERS, fitted, make, make_base


def test_calibration_and_validation_are_honest():
    (X, y), (X_test, y_test) = make_base(2000), make_base(4000, seed=1)
    model = AWEClassifier().fit(X, y)
    loss = log_loss(y_test, model.predict_proba(X_test))
    assert loss < log_loss(
        y_test, AWEClassifier(calibrate=False, n_max_classify=1).fit(X, y).predict_proba(X_test)
    )
    assert model.validation_.scores["log_loss"] == pytest.approx(loss, rel=0.15)


@pytest.mark.parametrize("name", HOLDING_OUT_CLASSIFIERS)
def test_noise_gives_no_confidence(name):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(1200, 8)), random.integers(0, 2, 1200)
    assert log_loss(y[600:], make(name).fit(X[:600], y[:600]).predict_proba(X[600:])) < 0.71


@pytest.mark.parametrize("name", HOLDING_OUT_CLASSIFIERS)
@pytest.mark.parametrize("repeats", [5, 50])
def test_a_repeated_truth_table_is_learnt(name, repeats):
    X = np.tile([[0, 0], [0, 1], [1, 0], [1, 1]], (repeats, 1))
    assert make(name).fit(X, X[:, 0] ^ X[:, 1]).predict(X[:4]).tolist() == [0, 1, 1, 0]


@pytest.mark.parametrize("name", HOLDING_OUT_CLASSIFIERS)
def test_copies_do_not_leak_into_validation(name, base):
    (X, y), (X_test, y_test) = base, make_base(2000, seed=1)
    rows = np.repeat(np.arange(len(X)), 5)
    once, repeated = make(name).fit(X, y), make(name).fit(X.iloc[rows], y.iloc[rows])
    assert log_loss(y_test, repeated.predict_proba(X_test)) < 1.1 * log_loss(
        y_test, once.predict_proba(X_test)
    )


@pytest.mark.parametrize("name", HOLDING_OUT_CLASSIFIERS)
def test_the_scale_of_weights_is_irrelevant(name, base):
    X, y = base
    small = make(name).fit(X, y, np.full(len(X), 2.0**-10)).predict_proba(X)
    np.testing.assert_allclose(small, make(name).fit(X, y).predict_proba(X), atol=1e-6)


@pytest.mark.parametrize("name", HOLDING_OUT_CLASSIFIERS)
def test_many_levels_are_used_only_if_they_carry_signal(name):
    random = np.random.default_rng(0)
    levels = random.integers(0, 1000, 12_000)
    X = pd.DataFrame(
        {f"noise{j}": random.integers(0, 60, 12_000) for j in range(3)} | {"shop": levels}
    )
    X, y = "v" + X.astype(str), levels % 2
    model = make(name).fit(X[:10_000], y[:10_000])
    assert model.score(X[10_000:], y[10_000:]) > 0.97
    assert model.feature_importances_[-1] > 0.9


@pytest.mark.parametrize("name", HOLDING_OUT_CLASSIFIERS)
def test_a_very_rare_class_is_learnt(name):
    X = np.random.default_rng(0).integers(0, 50, (60_000, 4))
    y = (X[:, 0] == 49) & (X[:, 1] > 47)
    assert make(name).fit(X, y).predict([[49, 49, 5, 5], [49, 5, 5, 5]]).tolist() == [True, False]


@pytest.mark.parametrize("Model", [AWEClassifier, AWETableClassifier])
def test_missingness_is_evidence(Model, base):
    X, y = base
    X["income"] = np.where(y == "churn", np.nan, X["charge"])
    model = Model().fit(X, y)
    assert model.score(X, y) == 1
    line = model.feature_effects("income", "churn").set_index("bin").loc["(missing)"]
    assert (line["n"], line["frequency"]) == ((y == "churn").sum(), 1)
    assert line["effect"] > 0.2


def all_counts(estimator):
    predictor = estimator.model_.predictor
    parts = getattr(predictor, "terms", None) or [predictor.lattice]
    return np.concatenate([part.counts.sums for part in parts])


@pytest.mark.parametrize("name", HOLDING_OUT_CLASSIFIERS)
def test_class_weight_moves_the_odds_and_no_count(name, base):
    X, y = base
    plain, weighted = make(name).fit(X, y), make(name, class_weight={"churn": 3}).fit(X, y)
    odds = [p[:, 0] / p[:, 1] for p in (plain.predict_proba(X), weighted.predict_proba(X))]
    np.testing.assert_allclose(odds[1], 3 * odds[0])
    assert np.array_equal(all_counts(plain), all_counts(weighted))
    with pytest.raises(ValueError, match="class_weight"):
        make(name, class_weight={"Churn": 3}).fit(X, y)


@pytest.mark.parametrize("Model", [AWEClassifier, AWETableClassifier])
def test_decision_threshold(Model, base):
    X, y = base
    model = Model(decision_threshold=0.9).fit(X, y)
    assert np.array_equal(model.predict(X) == "stay", model.predict_proba(X)[:, 1] > 0.9)


@pytest.mark.parametrize("Model", [AWEClassifier, AWETableClassifier])
def test_given_edges_are_the_only_thresholds(Model, base):
    X, y = base
    model = Model(bin_edges={"tenure": [6, 24]}).fit(X, y)
    lines = model.explain(X).combinations(0)["conditions"]
    bounds = {
        bound for line in lines for part in line if part.feature == "tenure" for bound in part[1:3]
    }
    assert bounds - {None} and bounds <= {None, 6, 24}  # noqa: PT018
    codes = Binner(bin_edges={"x0": [6, 24]}).fit([[0], [30]]).transform([[6], [6.5], [25], [None]])
    assert codes.ravel().tolist() == [0, 1, 2, -1]
    for edges, cause in [
        ({"tenur": [1]}, "unknown column"),
        ({"plan": [1]}, "categories"),
        ({"tenure": [2, 1]}, "increasing"),
    ]:
        with pytest.raises(ValueError, match=cause):
            Model(bin_edges=edges).fit(X, y)


@pytest.mark.parametrize("name", BRANCHED_CLASSIFIERS)
@pytest.mark.parametrize("budget", [3, 50, 1000])
def test_the_node_budget_holds(name, budget, base):
    assert 1 < make(name, max_nodes=budget).fit(*base).n_nodes_ <= budget


class Recorder(FitCallback):
    def __init__(self, stop):
        self.stop, self.events = stop, []

    def setup(self, estimator, context):
        self.events.append("setup")

    def teardown(self, estimator, context):
        self.events.append("teardown")

    def on_fit_task_begin(self, estimator, context):
        self.events.append("begin")

    def on_fit_task_end(self, estimator, context):
        self.events.append("end")
        return self.stop


@pytest.mark.parametrize("name", HOLDING_OUT_CLASSIFIERS)
def test_callbacks_see_progress_and_can_stop_it(name, base):
    watching, stopping = Recorder(False), Recorder(True)
    full, cut = (make(name).set_callbacks(callback).fit(*base) for callback in (watching, stopping))
    assert len(stopping.events) < len(watching.events)
    assert cut.score(*base) > 0.7
    if name in BRANCHED_CLASSIFIERS:  # a table that was cut short need not have fewer cells
        assert cut.n_nodes_ < full.n_nodes_
    for events in (watching.events, stopping.events):
        assert (events[0], events[-1]) == ("setup", "teardown")
        assert events.count("begin") == events.count("end") > 2


@pytest.mark.parametrize(
    ("name", "slow"),
    [
        ("AWEClassifier", {"n_branches": 100_000, "max_nodes": 10**7}),
        ("AWETableClassifier", {"learning_rate": 1e-3, "n_jobs": 2}),
    ],
)
def test_ctrl_c_stops_a_fit(name, slow, request):
    # A process started in the background ignores the signal.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    X, y = make_classification(100_000, 40, n_informative=30, n_classes=8, random_state=0)
    model = make(name, **slow)
    timer = threading.Timer(0.5, _thread.interrupt_main)
    request.addfinalizer(timer.cancel)
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    assert not model.__sklearn_is_fitted__()


@pytest.mark.parametrize("Model", [AWERegressor, AWETableRegressor])
def test_a_large_offset_costs_a_regressor_no_precision(Model, base):
    X, _ = base
    model = Model().fit(X, 1e12 + X["tenure"])
    assert np.abs(model.predict(X) - 1e12 - X["tenure"]).mean() < 1.5


@pytest.mark.parametrize("name", ["AWEClassifier", "AWERegressor"])
def test_rows_can_be_added_and_removed(name, base):
    model, X, y = fitted(name, *base)
    _, X_new, y_new = fitted(name, *make_base(200, seed=1))
    before, predictions = (
        model.model_.predictor.lattice.counts.sums.copy(),
        model.explain(X).predictions,
    )
    lines = model.add_rows(X_new, y_new).explain(X).combinations(0)
    both = pd.concat([X, X_new])
    for conditions, n in zip(lines["conditions"][:40], lines["n"], strict=False):
        assert (
            np.all(
                [part.matches(both[part.feature]) for part in conditions] or [[True] * 700], axis=0
            ).sum()
            == n
        )
    model.remove_rows(X_new, y_new)
    np.testing.assert_allclose(
        model.model_.predictor.lattice.counts.sums,
        before,
        rtol=0,
        atol=1e-8 * ("Regressor" in name),
    )
    with pytest.raises(ValueError, match="negative, so nothing was changed"):
        model.remove_rows(X_new, y_new, np.full(200, 9))
    np.testing.assert_allclose(model.explain(X).predictions, predictions, atol=1e-10)
    assert np.isfinite(model.remove_rows(X[1:], y[1:]).explain(X).predictions).all()


def test_a_bad_parameter_is_named(base):
    with pytest.raises(
        ValueError, match=r"max_depth of AWEClassifier must be a whole number from 1.*got 0"
    ):
        AWEClassifier(max_depth=0).fit(*base)
