"""Held-out rows are held out: copies, weights, groups, rare classes and given rows."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.ensemble import BaggingClassifier
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    TimeSeriesSplit,
    cross_validate,
)

from awe_automl import (
    AWE_ML,
    AWEBoostClassifier,
    AWEClassifier,
    AWERegressor,
    AWESearchCV,
    AWETableClassifier,
)
from awe_automl.data.table import type_table
from awe_automl.tuning.splits import Splitter
from tests.reference import meeting
from tests.support import (
    HOLDING_OUT,
    boosted_classifiers,
    boosted_regressors,
    classifiers,
    make,
    make_base,
    make_numbers,
    regressors,
    task_for,
)


@classifiers
def test_survey_weights_do_not_turn_noise_into_evidence(Model, rng):
    X, y = rng.integers(0, 6, (2000, 5)), rng.integers(0, 2, 2000)
    model = Model().fit(X, y, sample_weight=rng.integers(500, 2000, 2000))
    assert model.validation_.scores["roc_auc"] < 0.56
    assert log_loss(rng.integers(0, 2, 2000), model.predict_proba(X)) < 0.71


@classifiers
def test_oversampling_does_not_leak(Model, rng):
    X, y = rng.integers(0, 3, (3000, 8)), np.arange(3000) < 60
    rows = np.r_[np.arange(3000), rng.integers(0, 60, 2880)]
    assert Model().fit(X[rows], y[rows]).validation_.scores["roc_auc"] < 0.65


@boosted_classifiers
def test_a_block_of_identical_rows_does_not_stop_boosting(Model, rng):
    X = pd.DataFrame(rng.normal(size=(10_000, 20)))
    y = X[0] / 2 + X[1] / 2 + X[2] / 2 + rng.logistic(size=len(X)) > 0
    X[:600] = np.nan
    scores = [Model(random_state=s).fit(X, y).validation_.scores for s in range(4)]
    assert min(s["roc_auc"] for s in scores) > 0.67


@boosted_classifiers
def test_a_very_rare_class_keeps_its_rate(Model, rng):
    X, y = rng.normal(size=(50_000, 5)), np.arange(50_000) < 5
    rate = Model().fit(X, y).predict_proba(rng.normal(size=X.shape))[:, 1].mean()
    assert 0.5 < rate / y.mean() < 2


COPYING = {
    "uneven repeats": lambda rng, y: np.repeat(np.arange(len(y)), rng.integers(1, 9, len(y))),
    "bootstrap": lambda rng, y: rng.integers(0, len(y), len(y)),
    "tiled": lambda rng, y: np.tile(np.arange(len(y)), 3),
    "one class": lambda rng, y: np.r_[np.arange(len(y)), rng.choice(np.flatnonzero(y), 3000)],
    "one segment": lambda rng, y: np.r_[np.arange(len(y)), np.repeat(np.arange(200), 15)],
}


@classifiers
@pytest.mark.parametrize("copying", COPYING)
@pytest.mark.parametrize("features", ["numbers", "one number", "codes"])
def test_no_kind_of_copying_turns_noise_into_evidence(Model, copying, features, rng):
    X = rng.integers(0, 6, (2000, 5)) if features == "codes" else rng.normal(size=(2000, 5))
    X, y = X[:, :1] if features == "one number" else X, rng.random(2000) < 0.3
    rows = COPYING[copying](rng, y)
    validation = Model().fit(X[rows], y[rows]).validation_
    assert validation.scores["roc_auc"] < 0.57
    assert "with its copies" in validation.heading


@classifiers
def test_heavy_oversampling_of_few_cells_does_not_leak(Model, rng):
    X, y = rng.integers(0, 3, (3000, 5)), np.arange(3000) < 60
    rows = np.r_[np.arange(3000), rng.integers(0, 60, 2880)]
    assert Model().fit(X[rows], y[rows]).validation_.scores["roc_auc"] < 0.62


@classifiers
@pytest.mark.parametrize("spread", [1, 30])
@pytest.mark.parametrize("as_counts", [False, True])
def test_rows_that_coincide_are_evidence(Model, spread, as_counts, rng):
    """Each cell has its own rate, which no other cell can teach."""
    rates = expit(spread * rng.normal(size=(4, 4, 4)))
    X = rng.integers(0, 4, (12_000, 3))
    y = rng.random(len(X)) < rates[tuple(X.T)]
    rows, counts = np.c_[X, y][:6000], None
    if as_counts:
        rows, counts = np.unique(rows, axis=0, return_counts=True)
    model = Model().fit(rows[:, :3], rows[:, 3], counts)
    best = log_loss(y[6000:], rates[tuple(X[6000:].T)])
    assert log_loss(y[6000:], model.predict_proba(X[6000:])) < best + 0.02
    assert model.feature_effects(0)["n"].sum() == 6000


@classifiers
def test_soft_labels_are_learnt(Model, rng):
    X = rng.normal(size=(500, 2))
    p = expit(2 * X[:, 0])
    model = Model().fit(np.r_[X, X], np.repeat([0, 1], 500), np.r_[1 - p, p])
    assert np.abs(model.predict_proba(X)[:, 1] - p).mean() < 0.03


@classifiers
def test_a_block_of_most_rows_does_not_decide_the_scores(Model, rng):
    X, y = make_numbers(rng, 8000)
    X[:2400] = X[4000:6400] = np.nan
    model = Model().fit(X[:4000], y[:4000])
    truth = roc_auc_score(y[4000:], model.predict_proba(X[4000:])[:, 1])
    assert model.validation_.scores["roc_auc"] == pytest.approx(truth, abs=0.05)


@given(seed=st.integers(0, 10**6), grouped=st.booleans(), n_folds=st.integers(2, 7))
def test_folds_keep_copies_and_groups_whole_and_have_every_class(seed, grouped, n_folds):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(200, 3)), np.repeat([0, 1, 2], [150, 47, 3])
    rows = rng.permutation(np.repeat(np.arange(200), rng.integers(1, 4, 200)))
    owners = rows % 40 if grouped else rows
    splitter = Splitter(type_table(X[rows]), y[rows], True, None, owners if grouped else None, seed)
    folds = splitter.folds(n_folds)
    assert sorted(np.concatenate([fold.parts[0] for fold in folds])) == list(range(len(rows)))
    for training, (held_out,), _ in folds:
        assert not set(owners[training]) & set(owners[held_out])
        assert set(y[rows][held_out]) == set(y[rows][training]) == {0, 1, 2}


@classifiers
@pytest.mark.parametrize("n_rare", [1, 2, 20])
def test_a_rare_class_keeps_its_rate_in_any_number(Model, n_rare, rng):
    X, y = rng.normal(size=(52_000, 2)), np.arange(52_000) >= n_rare
    rate = Model().fit(X, y).predict_proba(rng.normal(size=X.shape))[:, 0].mean()
    assert 0.4 < rate * len(y) / n_rare < 2.5


@boosted_regressors
def test_rare_amounts_among_zeros_keep_their_mean(Model, rng):
    X, y = rng.normal(size=(60_000, 3)), 1000.0 * (np.arange(60_000) < 6)
    mean = Model().fit(X, y).predict(rng.normal(size=X.shape)).mean()
    assert 0.5 < mean / y.mean() < 2


@pytest.mark.parametrize("n", [4, 10, 19])
@boosted_classifiers
def test_boosting_on_a_handful_of_rows_is_modest(Model, n, rng):
    y, new = np.arange(n) % 2, rng.normal(size=(500, 5))
    models = [Model().fit(rng.normal(size=(n, 5)), y) for _ in range(10)]
    assert (
        np.mean([log_loss(np.arange(500) % 2, model.predict_proba(new)) for model in models]) < 0.73
    )
    assert Model().fit(y[:, None], y).score(y[:, None], y) == 1


@classifiers
@pytest.mark.parametrize("labels", [2, 3])
def test_a_class_without_weight_keeps_its_column(Model, labels, rng):
    X, y = rng.normal(size=(300, 2)), np.arange(300) % labels
    for model in (Model(), Model(class_weight="balanced")):
        probabilities = model.fit(X, y, sample_weight=y != 1).predict_proba(X)
        assert model.classes_.tolist() == list(range(labels))
        assert probabilities[:, 1].max() < 1e-9
        assert "Predicts" in str(model.describe())


def people(rng, n=120, visits=15):
    """Each person has a recognizable profile, and an outcome that it does not predict."""
    who = np.repeat(np.arange(n), visits)
    X = rng.normal(size=(n, 4))[who] + 0.02 * rng.normal(size=(len(who), 4))
    return pd.DataFrame(X, columns=list("abcd")), rng.integers(0, 2, n)[who], who


@classifiers
def test_groups_are_held_out_whole(Model, rng):
    (X, y, who), (X_new, y_new, _) = people(rng), people(rng)
    assert Model().fit(X, y).validation_.scores["roc_auc"] > 0.99
    model = Model().fit(X, y, groups=[f"p{person}" for person in who])
    assert model.validation_.scores["roc_auc"] < 0.65
    assert log_loss(y_new, model.predict_proba(X_new)) < 0.73
    assert "in whole groups" in model.report()
    assert "not clearly better than a constant" in str(model.describe())
    assert model.feature_effects("a")["n"].sum() == len(X)


@regressors
def test_groups_are_held_out_of_a_regressor(Model, rng):
    X, y, who = people(rng)
    assert Model().fit(X, 5.0 * y, groups=who).validation_.scores["r2"] < 0.15


@classifiers
@pytest.mark.parametrize("n_groups", [2, 5])
def test_a_few_large_groups_cost_no_signal(Model, n_groups, rng):
    (X, y), (X_new, y_new) = make_numbers(rng, 2000), make_numbers(rng, 4000)
    grouped = Model().fit(X, y, groups=np.arange(2000) % n_groups)
    plain = log_loss(y_new, Model().fit(X, y).predict_proba(X_new))
    assert log_loss(y_new, grouped.predict_proba(X_new)) < 1.04 * plain
    assert grouped.validation_.beats_constant


def test_bad_groups_say_why(base):
    X, y = base
    for groups, cause in [
        ("plan", "the name 'plan'"),
        ([1, 2], "each of the 500 rows"),
        (X["plan"].mask(X.index == 7), "missing.*row 7"),
        (np.zeros(500), "only one group"),
    ]:
        with pytest.raises(ValueError, match=f"groups.*{cause}"):
            AWEClassifier().fit(X, y, groups=groups)


def test_routed_groups_reach_the_model(rng):
    X, y, who = people(rng)
    with sklearn.config_context(enable_metadata_routing=True):
        results = cross_validate(
            AWEClassifier(), X, y, cv=GroupKFold(2), params={"groups": who}, return_estimator=True
        )
    assert all("groups" in model.validation_.method for model in results["estimator"])


@pytest.mark.parametrize("name", HOLDING_OUT)
def test_given_rows_judge_the_model_and_are_not_counted(name, base):
    (X, y), (X_val, y_val) = task_for(name, *base), task_for(name, *make_base(300, seed=1))
    X_val.loc[:20, ["plan", "charge"]] = ["unseen", np.nan]
    weights = np.arange(300) % 3 + 1
    model = make(name).fit(X, y, X_val=X_val.iloc[:, ::-1], y_val=y_val, sample_weight_val=weights)
    assert model.validation_.scores == model.validate(X_val, y_val, weights).scores
    assert "On 300 validation rows" in model.report()
    lines = model.explain(X).combinations(0)[:40]
    assert [meeting(X, conditions).sum() for conditions in lines["conditions"]] == lines[
        "n"
    ].tolist()


@classifiers
def test_given_rows_that_contradict_training_leave_the_model_unsure(Model, rng):
    (X, y), (X_val, y_val) = make_numbers(rng, 1000), make_numbers(rng, 500)
    unsure = Model().fit(X, y, X_val=X_val, y_val=rng.permutation(y_val)).predict_proba(X_val)
    assert unsure.max() < 0.65
    assert log_loss(y_val, Model().fit(X, y, X_val=X_val, y_val=y_val).predict_proba(X_val)) < 0.5


def test_bad_given_rows_say_why(base):
    X, y = base
    for X_val, y_val, cause in [
        (X, None, "go together"),
        (X.drop(columns="plan"), y, "X_val.*lacks the column 'plan'"),
        (X, y.replace("stay", "left"), "y_val.*'left'"),
        (X[y == "stay"], y[y == "stay"], "y_val has no row of the class 'churn'"),
    ]:
        with pytest.raises(ValueError, match=cause):
            AWEBoostClassifier().fit(X, y, X_val=X_val, y_val=y_val)


@pytest.mark.parametrize("cv", [None, 3, GroupKFold(3), KFold(3, shuffle=True, random_state=0)])
@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
def test_a_search_with_groups_reports_an_honest_score(cv, rng):
    X, y, who = people(rng)
    search = AWESearchCV(n_trials=2, cv=cv).fit(X, y, groups=who)
    assert search.best_estimator_.validation_.scores["roc_auc"] < 0.65
    assert search.best_estimator_.validation_.heading in search.report()
    assert search.predict_proba(people(rng)[0]).std() < 0.15


@pytest.mark.parametrize("cv", [None, 3])
@pytest.mark.parametrize("estimator", [AWEClassifier(), BaggingClassifier(random_state=0)])
def test_a_search_keeps_copies_together(cv, estimator, rng):
    X, y = rng.normal(size=(400, 4)), rng.integers(0, 2, 400)
    rows, space = rng.integers(0, 400, 1500), {"random_state": [1]}
    search = AWESearchCV(estimator, space, scoring="roc_auc", cv=cv).fit(X[rows], y[rows])
    assert search.best_score_ < 0.62


def test_a_search_learns_from_a_table_of_counts():
    X = pd.DataFrame({"region": np.repeat([f"r{i}" for i in range(20)], 2)})
    counts = np.tile([90, 10, 10, 90], 10)
    search = AWESearchCV(n_trials=2).fit(X, np.arange(40) % 2, counts)
    assert search.best_score_ == pytest.approx(0.9 * np.log(0.9) + 0.1 * np.log(0.1), abs=0.02)


def test_a_report_opens_with_the_score_of_the_users_folds(rng):
    walk = rng.normal(size=900).cumsum()
    X = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=900)})
    assert AWERegressor().fit(X, walk).validation_.scores["r2"] > 0.9
    search = AWESearchCV(AWERegressor(), n_trials=1, cv=TimeSeriesSplit(3)).fit(X, walk)
    validation = search.best_estimator_.validation_
    assert validation.scores["rmse"] >= -search.best_score_
    assert "On 675 rows held out in 3 folds of the search (TimeSeriesSplit)" in search.report()


def test_a_report_does_not_pass_training_rows_off_as_new(base):
    X, y = base
    model, (X_new, y_new) = AWEClassifier().fit(X, y), make_base(300, seed=1)
    assert model.validation_.heading in model.report(X=X, y=y)
    assert "On 300 test rows" in model.report(X=X_new, y=y_new)
    assert "training rows, which flatter" in AWE_ML().fit(X, y).report(X=X, y=y)


def test_a_search_has_no_more_folds_than_rows_of_its_rarest_class(rng):
    X, y = rng.normal(size=(12_000, 2)), np.arange(12_000) < 3
    results = AWESearchCV(n_trials=1, scoring="roc_auc").fit(X, y).cv_results_
    assert np.isfinite([results[f"split{fold}_test_score"] for fold in range(3)]).all()


@classifiers
@pytest.mark.parametrize("n_groups", [3, 500, 100_000])
def test_copies_stay_together_across_groups(Model, n_groups, rng):
    X, y = rng.normal(size=(3000, 5)), np.arange(3000) < 60
    rows = np.r_[np.arange(3000), rng.integers(0, 60, 2880)]
    model = Model().fit(X[rows], y[rows], groups=rng.integers(0, n_groups, len(rows)))
    assert model.validation_.scores["roc_auc"] < 0.65


@classifiers
def test_summed_survey_weights_are_no_counts(Model, rng):
    answers = pd.DataFrame(rng.integers(0, [6, 6, 6, 6, 2], (2000, 5)), columns=list("abcdy"))
    sums = (
        answers.assign(w=rng.integers(500, 2000, 2000)).groupby(list("abcdy"), as_index=False).sum()
    )
    assert Model().fit(sums[list("abcd")], sums.y, sums.w).validation_.scores["roc_auc"] < 0.56


def test_a_tally_says_so_and_groups_overrule_it(rng):
    X, y = np.repeat(np.arange(30), 2)[:, None], np.arange(60) % 2
    weights = rng.integers(50, 200, 60)
    assert "weights read as counts" in AWEClassifier().fit(X, y, weights).validation_.heading
    assert AWEClassifier().fit(X, y, weights, groups=np.arange(60)).validation_.n_rows == 60


@pytest.mark.parametrize("size", [1, 20])
@pytest.mark.parametrize("Model", [AWEClassifier, AWETableClassifier])
def test_a_class_that_cannot_be_held_out_keeps_about_its_rate(Model, size, rng):
    X, groups = rng.normal(size=(2000, 4)), np.arange(2000) // size
    model = Model().fit(X, groups == 0, groups=groups)
    assert 0.5 < np.median(model.predict_proba(rng.normal(size=X.shape))[:, 1]) * 2000 / size < 2


def test_rows_that_training_has_seen_are_not_passed_off_as_new(rng):
    X, y, who = people(rng)
    X["customer_id"] = who
    with pytest.warns(UserWarning, match="100% share their customer_id"):
        given = AWEClassifier().fit(X[::2], y[::2], X_val=X[1::2], y_val=y[1::2])
    assert "flatters" in given.validation_.heading
    page = AWEClassifier().fit(X, y).report(X=X[:900], y=y[:900])
    assert "score far better" in page
    assert "not clearly better than a constant" in page
    X, y = make_numbers(rng, 300)
    with pytest.warns(UserWarning, match="100% repeat a training row"):
        AWEBoostClassifier().fit(X, y, X_val=X[:99], y_val=y[:99])
