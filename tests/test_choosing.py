"""Which family a search keeps, and what its leaderboard says of the others."""

import pickle

import numpy as np
import optuna
import pytest
from sklearn.model_selection import KFold, cross_validate

from awe_automl import (
    AWEBoostClassifier,
    AWEClassifier,
    AWERegressor,
    AWESearchCV,
    AWETableClassifier,
    AWETableRegressor,
)
from awe_automl.tuning import results
from awe_automl.tuning.choosing import winner
from tests.support import task_for

# The folds differ far more than the models do, so only a paired comparison sees a gain.
FOLDS = np.array([-0.9, -0.3, -0.6, -0.1, -0.7])
NOISE = np.array([0.02, -0.02, 0.01, -0.01, 0.0])


def ranked(gains, n_folds=5):
    """Trials by name, such as "boost" for its defaults and "boost 1", and their gains by fold."""
    study = optuna.create_study(direction="maximize")
    for name, gain in gains.items():
        scores, (family, _, number) = (FOLDS + gain)[:n_folds], name.partition(" ")
        record = {"family": family, "is_default": not number, "scores": scores.tolist()}
        attributes = {results.RECORD_KEY: record, "name": name}
        study.add_trial(optuna.create_trial(value=scores.mean(), user_attrs=attributes))
    return results.completed(study.trials)


@pytest.mark.parametrize(
    ("gains", "kept"),
    [
        ({"boost": 0, "tables": 0}, "tables"),
        ({"tables": 0, "boost": 0.005 + NOISE, "lattice": 0.002 - NOISE}, "tables"),
        ({"tables": 0, "boost": 0.02 + NOISE, "lattice": -NOISE}, "boost"),
        ({"tables": 0, "tables 1": 0.02 - NOISE, "boost": 0.025 + NOISE}, "tables 1"),
        ({"tables": 0, "tables 1": 0.002 + NOISE, "boost": -0.1}, "tables"),
        ({"tables": 0, "boost": 0.05, "boost 1": 0.052 + NOISE}, "boost"),
        ({"tables": 0, "boost": -0.001, "boost 1": 0.05 + NOISE}, "boost 1"),
        ({"lattice": 0, "boost": 0.001 + NOISE}, "boost"),
        ({"tables 1": 0}, "tables 1"),
    ],
)
def test_tables_and_defaults_are_left_only_for_a_gain_beyond_noise(gains, kept):
    assert winner(ranked(gains)).user_attrs["name"] == kept


def test_one_fold_has_no_noise_to_go_by():
    for gain, kept in [(0, "tables"), (0.001, "boost")]:
        assert winner(ranked({"boost": gain, "tables": 0}, 1)).user_attrs["name"] == kept


def test_tables_are_left_where_they_cannot_follow_the_signal(rng):
    X = rng.integers(0, 2, (1500, 5))
    search = AWESearchCV(n_trials=3).fit(X, X.sum(axis=1) % 2)
    assert search.best_family_ != "tables"
    assert search.score(X, X.sum(axis=1) % 2) > 0.95


@pytest.mark.parametrize("estimator", [None, AWEBoostClassifier(), AWERegressor()])
def test_tables_are_tried_first(estimator, base):
    search = AWESearchCV(estimator, n_trials=1, cv=2)
    search.fit(*task_for(type(estimator).__name__, *base))
    assert isinstance(search.best_estimator_, (AWETableClassifier, AWETableRegressor))
    assert search.terms_ == search.best_estimator_.terms_


def test_the_scorecard_space_gives_points(base):
    search = AWESearchCV(space="scorecard", n_trials=5, cv=2).fit(*base)
    assert set(search.cv_results_["param_max_order"]) == {1}
    assert 3 < len(search.scorecard()) <= 1 + search.best_params_["max_lines"]


def test_the_leaderboard_has_the_best_of_a_family_that_is_far_behind():
    leaders = {f"boost {number}": 0.1 + number / 100 for number in range(1, 9)}
    trials = ranked({"tables": 0, "tables 1": 0.02, "tables 2": 0.01, **leaders})
    board = results.leaderboard(trials, None, {}, lambda trial: {})
    assert board["model"].tolist()[5:] == ["tables, trial 1", "tables, defaults"]


def test_the_leaderboard_gives_the_mean_size_of_the_folds_models(base):
    search = AWESearchCV(n_trials=3, cv=KFold(2)).fit(*base)
    sizes = search.leaderboard_.set_index("family")["lines"]
    kinds = {"tables": AWETableClassifier, "lattice": AWEClassifier, "boost": AWEBoostClassifier}
    for family, Model in kinds.items():
        models = cross_validate(Model(), *base, cv=KFold(2), return_estimator=True)["estimator"]
        assert sizes[family] == round(np.mean([model.n_nodes_ for model in models]))
    assert np.isnan(sizes[""])
    assert f">{sizes['boost']:,.0f}<" in search.report()
    assert pickle.loads(pickle.dumps(search)).leaderboard_.equals(search.leaderboard_)
