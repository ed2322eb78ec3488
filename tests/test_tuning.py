import subprocess
import sys
import time
from functools import partial, update_wrapper
from types import SimpleNamespace

import numpy as np
import optuna
import pandas as pd
import pytest
from sklearn.exceptions import FitFailedWarning
from sklearn.metrics import f1_score, fbeta_score, get_scorer, make_scorer, roc_auc_score
from sklearn.model_selection import GroupKFold, StratifiedKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import awe_automl
from awe_automl import (
    AWE_ML,
    AWEBoostClassifier,
    AWEClassifier,
    AWERegressor,
    AWESearchCV,
    AWETableClassifier,
    _core,
)
from awe_automl.tuning import load_space, suggest
from awe_automl.tuning.running import Runner
from awe_automl.tuning.scoring import Metric
from tests.support import ROOT, make_base, make_numbers, task_for

SEARCH = """
import sys, awe_automl
from tests.support import make_base
search = awe_automl.AWESearchCV(None, "lattice", n_trials=int(sys.argv[2]), storage=sys.argv[1])
search.set_params(cv=2).fit(*make_base())
"""


def start_search(storage, n_trials):
    return subprocess.Popen([sys.executable, "-c", SEARCH, str(storage), str(n_trials)], cwd=ROOT)


@pytest.mark.parametrize(
    "space", sorted(path.stem for path in (ROOT / "search_spaces").glob("*.toml"))
)
def test_every_space_runs(space, base):
    search = AWESearchCV(space=space, n_trials=7, cv=2).fit(*base)
    assert "FAIL" not in search.cv_results_["state"]
    assert search.score(*base) > 0.75
    assert search.best_score_ == search.cv_results_["mean_test_score"][search.best_index_]


def test_published_space_follows_the_authors_advice():
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    for _ in range(40):
        p = suggest(study.ask(), "published")
        depths, widths = {1: ((6, 8), (1, 4)), 2: ((4, 6), (4, 10))}[p["max_fully_connected_depth"]]
        assert depths[0] <= p["max_depth"] <= depths[1]
        assert widths[0] <= p["features_per_node"] <= widths[1]
    assert suggest(study.ask(), "auto")["family"] in ("tables", "lattice", "boost")


@pytest.mark.parametrize(
    ("space", "cause"),
    [
        ("nope", "neither a TOML file nor one of"),
        ({"a": {"low": 1}}, "'a'.*low and high"),
        ({"a": {"low": 2, "high": 1}}, "'a'"),
        ({"a": {"low": 1, "high": 2, "logs": True}}, "'logs' is unknown"),
        ({"a": {"choices": [1], "when": {"b": [1]}}}, "'b', which must come before"),
    ],
)
def test_a_bad_space_is_refused_on_load(space, cause):
    with pytest.raises(ValueError, match=cause):
        load_space(space)


@pytest.mark.parametrize(
    ("estimator", "space"), [(AWE_ML(), "published"), (AWEClassifier(), "auto")]
)
def test_reuse_changes_no_score(estimator, space, base):
    cv = StratifiedKFold(3, shuffle=True, random_state=0)
    results = (
        AWESearchCV(estimator, space, n_trials=24 if space == "published" else 7, cv=cv)
        .fit(*base)
        .cv_results_
    )
    kinds = {
        "tables": AWETableClassifier,
        "published": AWE_ML,
        "lattice": AWEClassifier,
        "boost": AWEBoostClassifier,
    }
    for line in np.flatnonzero(np.array(results["state"]) == "COMPLETE"):
        plain = cross_val_score(
            kinds[results["family"][line]](**results["params"][line]),
            *base,
            cv=cv,
            scoring="neg_log_loss",
        )
        assert results["mean_test_score"][line] == pytest.approx(plain.mean(), abs=1e-9)


def test_noise_trials_share_one_growth(base, monkeypatch):
    growths, grow = [], _core.grow_published
    monkeypatch.setattr(_core, "grow_published", lambda *a, **k: growths.append(1) or grow(*a, **k))
    AWESearchCV(space="noise", n_trials=20, cv=3).fit(*base)
    assert len(growths) == 3 + 1


def test_what_the_user_set_stays_and_rules_families_out(base):
    results = AWESearchCV(AWEClassifier(max_depth=3), n_trials=8, cv=2).fit(*base)
    assert results.best_estimator_.max_depth == 3
    assert "param_max_depth" not in results.cv_results_
    assert set(results.cv_results_["family"]) == {"lattice", "boost"}
    bound = AWEBoostClassifier(monotonic_cst={"tenure": 1})
    search = AWESearchCV(bound, n_trials=4, cv=2).fit(*base)
    assert set(search.cv_results_["family"]) == {"tables", "boost"}
    assert search.best_estimator_.monotonic_cst == {"tenure": 1}
    short = AWESearchCV(AWETableClassifier(max_lines=12), n_trials=4, cv=2).fit(*base)
    assert set(short.cv_results_["family"]) == {"tables"}
    assert max(short.best_estimator_.n_nodes_, *short.cv_results_["lines"]) <= 12
    with pytest.raises(ValueError, match="monotonic_cst"):
        AWESearchCV(bound, "lattice").fit(*base)


def test_defaults_are_kept_on_noise():
    random = np.random.default_rng(0)
    assert (
        AWESearchCV(n_trials=15)
        .fit(random.normal(size=(200, 5)), random.integers(0, 2, 200))
        .best_params_
        == {}
    )


def test_a_seeded_search_is_reproducible(base):
    one, other = (AWESearchCV(n_trials=14, cv=2).fit(*base).cv_results_ for _ in range(2))
    assert one["params"] == other["params"]
    np.testing.assert_array_equal(one["mean_test_score"], other["mean_test_score"])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.FitFailedWarning")
def test_any_estimator_and_failed_trials(base):
    X, y = base[0][["tenure", "charge"]], base[1]
    search = AWESearchCV(
        KNeighborsClassifier(), {"n_neighbors": [1, 15, 9999]}, scoring="accuracy"
    ).fit(X, y)
    assert sorted(search.cv_results_["state"]) == ["COMPLETE", "COMPLETE", "COMPLETE", "FAIL"]
    assert "n_neighbors" in "".join(search.cv_results_["note"])
    layers = AWESearchCV(
        MLPClassifier(max_iter=2), {"hidden_layer_sizes": [(2,), (2, 2)]}, cv=2
    ).fit(X, y)
    assert len(layers.cv_results_["state"]) == 3


def test_a_threshold_is_tuned_and_saved(tmp_path):
    X, y = make_base(1500)
    rare = (y == "churn") & (np.random.default_rng(0).random(1500) < 0.25)
    search = AWESearchCV(scoring="f1", n_trials=2, cv=3).fit(X[:1000], rare[:1000])
    search.save(tmp_path / "m.awe")
    model = awe_automl.load(tmp_path / "m.awe")
    assert model.decision_threshold == search.best_params_["decision_threshold"] < 0.4
    at_one_half = f1_score(rare[1000:], model.predict_proba(X[1000:])[:, 1] > 0.5)
    assert f1_score(rare[1000:], model.predict(X[1000:])) > at_one_half + 0.1


class Agreement:
    def __call__(self, y, predicted):
        return np.mean(y == predicted)


def plain_scorer(model, X, y):
    return model.score(X, y)


F2 = partial(fbeta_score, beta=2)


@pytest.mark.parametrize(
    ("scoring", "name", "has_threshold"),
    [
        ("f1", "f1", True),
        ("accuracy", "accuracy", False),
        ("recall_macro", "recall_macro", False),
        ("roc_auc", "roc_auc", False),
        (make_scorer(fbeta_score, beta=2), "fbeta_score", True),
        (make_scorer(F2), "partial", True),
        (make_scorer(update_wrapper(partial(F2), fbeta_score)), "fbeta_score", True),
        (make_scorer(Agreement()), "Agreement", True),
        (make_scorer(roc_auc_score, response_method="predict_proba"), "roc_auc_score", False),
        (plain_scorer, "plain_scorer", False),
    ],
)
def test_a_scorer_is_named_and_has_a_threshold_if_it_scores_labels(scoring, name, has_threshold):
    metric = Metric(scoring, np.arange(20) % 2, np.array([0, 1]), tunes_threshold=True)
    assert (metric.name, metric.thresholds is not None) == (name, has_threshold)
    assert metric.wants_raw_rows == (scoring is plain_scorer)


@pytest.mark.parametrize("scoring", ["f1", "precision", "recall", "jaccard", "average_precision"])
def test_without_a_label_1_the_rarer_class_is_scored_as_scikit_learn_scores_1(scoring, rng):
    X, y = make_numbers(rng, 300)
    rare = (y * (X.c > 0)).to_numpy()
    words = np.where(rare, "fraud", "honest")
    metric = Metric(scoring, words, np.unique(words), tunes_threshold=False)
    expected = get_scorer(scoring)(KNeighborsClassifier().fit(X, rare), X, rare)
    assert metric(KNeighborsClassifier().fit(X, words), X, words, None) == pytest.approx([expected])


def test_an_unsuitable_metric_is_refused_before_any_trial(base):
    X, y = base
    for estimator, target, scoring in [
        (None, y == "churn", "r2"),
        (AWERegressor(), X["tenure"], "accuracy"),
        (None, X["plan"], "f1"),
        (None, y, "acuracy"),
    ]:
        with pytest.raises(ValueError, match="scoring"):
            AWESearchCV(estimator, scoring=scoring).fit(
                X, target, callbacks=[lambda *_: pytest.fail("ran")]
            )


def test_groups_weights_and_baselines(base):
    X, y = base

    def by_plan(rows):
        return np.where(rows["plan"] == "monthly", "churn", "stay")

    search = AWESearchCV(n_trials=2, cv=GroupKFold(3), baselines=[by_plan, "knn"])
    with pytest.raises(ValueError, match="'knn' failed"):
        search.fit(X, y, np.arange(500) % 3, groups=X["tenure"] % 7)
    scores = search.fit(X, y, groups=X["tenure"] % 7).leaderboard_.set_index("model")["score"]
    assert scores["constant"] < scores["by_plan"] < scores["lattice, defaults"]
    weighted = AWESearchCV(n_trials=2).fit(X, y, np.arange(500) % 3, groups=X["tenure"] % 7)
    assert weighted.feature_effects("plan")["n"].sum() == (np.arange(500) % 3).sum()


def test_ctrl_c_keeps_the_best_so_far(base):
    def interrupt(study, trial):
        if trial.number == 2:
            raise KeyboardInterrupt

    search = AWESearchCV(n_trials=50, cv=2).fit(*base, callbacks=[interrupt])
    assert len(search.study_.trials) == 3
    assert search.score(*base) > 0.8


def test_a_budget_too_small_for_a_trial_still_gives_a_model(base):
    search = AWESearchCV(time_budget=1e-6).fit(*base)
    assert isinstance(search.best_estimator_, AWETableClassifier)
    assert search.score(*base) > 0.8
    with pytest.raises(ValueError, match="Search for longer"):
        awe_automl.report.plot_fit_chart(search, "nbins")


@pytest.fixture
def clock(monkeypatch):
    """Time that passes only when a test says so."""
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(time, "monotonic", lambda: clock.now)
    return clock


def test_if_no_trial_finishes_the_defaults_get_half_the_budget(base, clock):
    def too_slow(*_):
        clock.now += 110
        raise TimeoutError

    search = AWESearchCV(time_budget=1000, scoring=too_slow, cv=2).fit(*base)
    assert search.cv_results_["state"] == ["PRUNED"] * 5
    whole = AWETableClassifier().fit(*base)
    np.testing.assert_array_equal(search.predict_proba(base[0]), whole.predict_proba(base[0]))


def test_a_refit_starts_no_step_that_would_pass_the_budget(base, clock, monkeypatch):
    advance = _core.Booster.advance

    def slow_advance(*arguments):
        clock.now += 30
        return advance(*arguments)

    monkeypatch.setattr(_core.Booster, "advance", slow_advance)
    endless = AWEBoostClassifier(n_estimators=5000, early_stopping=False)
    search = AWESearchCV(endless, "boost", time_budget=1000, n_trials=1, cv=2)
    monkeypatch.setattr(Runner, "run", lambda *_: None)
    search.fit(*base)
    assert clock.now == 990


def test_trials_run_through_joblib(base):
    one, two = (AWESearchCV(n_trials=4, cv=2, n_jobs=n).fit(*base).cv_results_ for n in (1, 2))
    np.testing.assert_array_equal(one["mean_test_score"], two["mean_test_score"])


def test_a_killed_search_resumes_with_every_finished_trial(base, tmp_path):
    path = tmp_path / "study.log"
    process = start_search(path, 10**6)
    while process.poll() is None and not (
        path.exists() and path.read_text().count('"values":[') >= 4
    ):
        time.sleep(0.05)
    process.kill()
    process.wait()
    before = path.read_text().count('"values":[')
    results = pd.DataFrame(
        AWESearchCV(space="lattice", cv=2, n_trials=3, storage=path).fit(*base).cv_results_
    )
    assert (results["state"][:-3] == "COMPLETE").sum() == before >= 4
    assert results["params"].astype(str).is_unique
    with pytest.raises(ValueError, match="other data, folds or scoring"):
        AWESearchCV(space="lattice", cv=3, storage=path).fit(*base)


def test_processes_share_a_study(tmp_path):
    url = f"sqlite:///{tmp_path}/study.db"
    assert [process.wait() for process in [start_search(url, 4) for _ in range(2)]] == [0, 0]
    trials = optuna.load_study(study_name="awe_automl", storage=url).trials
    assert len({str(trial.user_attrs["awe"]["parameters"]) for trial in trials}) == 8


def test_a_search_in_which_every_trial_fails_says_so(rng):
    with pytest.raises((TypeError, ValueError)):
        AWESearchCV(scoring=roc_auc_score, time_budget=1).fit(*make_numbers(rng, 300))


def test_weights_reach_the_last_step_of_a_pipeline(rng):
    X, y = make_numbers(rng, 300)
    pipeline = make_pipeline(StandardScaler(), AWEClassifier())
    search = AWESearchCV(pipeline, {"aweclassifier__max_depth": [2, 4]}, n_trials=2)
    assert search.fit(X, y, sample_weight=np.where(y, 100.0, 1.0)).predict(X).mean() > 0.75


def test_failed_trials_always_warn_and_only_failures_raise(base):
    with pytest.warns(FitFailedWarning, match="1 of 3 trials failed.*max_depth"):
        AWESearchCV(space={"max_depth": [0, 2]}, cv=2, time_budget=60).fit(*base)
    with pytest.raises(ZeroDivisionError, match=r"All 20 trial\(s\)"):
        AWESearchCV(scoring=lambda *_: 1 / 0, time_budget=600).fit(*base)


@pytest.mark.parametrize("estimator", [AWEClassifier(), AWERegressor()])
def test_a_number_of_folds_gives_scikit_learns_own(estimator, base):
    X, y = task_for(type(estimator).__name__, *base)
    scoring = "accuracy" if isinstance(estimator, AWEClassifier) else "r2"
    results = (
        AWESearchCV(estimator, "lattice", n_trials=1, cv=4, scoring=scoring).fit(X, y).cv_results_
    )
    ours = [results[f"split{fold}_test_score"][0] for fold in range(4)]
    np.testing.assert_allclose(ours, cross_val_score(estimator, X, y, cv=4, scoring=scoring))
    assert 0 < results["mean_fit_time"][0] + results["mean_score_time"][0] < results["seconds"][0]
    assert results["std_fit_time"][0] >= 0


def test_a_splitter_gets_the_users_columns(base):
    class ByPlan:
        def split(self, X, y=None, groups=None):
            for plan in X["plan"].unique():
                yield np.flatnonzero(X["plan"] != plan), np.flatnonzero(X["plan"] == plan)

    assert "split2_test_score" in AWESearchCV(n_trials=1, cv=ByPlan()).fit(*base).cv_results_


def test_a_threshold_does_not_depend_on_which_label_sorts_first(rng):
    X = rng.normal(size=(30_000, 2))
    rare = X[:, 0] * 1.5 + rng.logistic(size=len(X)) > 6.8
    first, last = (
        AWESearchCV(n_trials=1, scoring="balanced_accuracy").fit(X, y) for y in (~rare, rare)
    )
    cuts = 1 - first.best_params_["decision_threshold"], last.best_params_["decision_threshold"]
    assert max(cuts) < 0.011
    assert first.best_score_ == pytest.approx(last.best_score_, abs=0.05)


def test_groups_reach_the_last_step_of_a_pipeline(rng):
    X, y = make_numbers(rng, 300)
    pipeline = make_pipeline(StandardScaler(), AWEClassifier())
    search = AWESearchCV(pipeline, {"aweclassifier__max_depth": [2]}).fit(
        X, y, groups=np.arange(300) % 30
    )
    assert "groups" in search.best_estimator_[-1].validation_.method
