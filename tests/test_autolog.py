"""What autolog logs, and what it leaves alone."""

import os

import mlflow
import numpy as np
import optuna
import pytest
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import BaggingClassifier
from sklearn.model_selection import (
    GridSearchCV,
    cross_val_score,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import awe_automl
from awe_automl import (
    AWEClassifier,
    AWERegressor,
    AWESearchCV,
    AWETableClassifier,
)
from awe_automl.mlflow import autolog, load_model, log_drift
from tests.support import (
    ROOT,
    make_numbers,
    run_python,
)


def runs_of(store, experiment=None):
    runs = store.search_runs([experiment or os.environ["MLFLOW_EXPERIMENT_ID"]])
    children = [run for run in runs if "mlflow.parentRunId" in run.data.tags]
    return [run for run in runs if run not in children], children


def test_autolog_never_offers_a_pipelines_last_step_as_the_model(store, rng):
    X, y = make_numbers(rng, 400)
    X = X * 10 + 100
    awe_automl.mlflow.autolog()
    pipeline = make_pipeline(StandardScaler().set_output(transform="pandas"), AWEClassifier()).fit(
        X, y
    )
    assert pipeline.score(X, y) > 0.8
    assert not mlflow.search_logged_models(output_format="list")


def test_a_search_under_mlflows_own_autolog_runs_trials_and_no_dummies(store, rng):
    mlflow.sklearn.autolog()
    search = AWESearchCV(n_trials=12, baselines=["knn"]).fit(*make_numbers(rng, 300))
    assert len(search.study_.trials) > 10
    assert mlflow.search_runs().empty


def test_no_step_of_another_fit_is_logged(store, rng):
    X, y = make_numbers(rng, 200)
    autolog(log_models=False)
    GridSearchCV(AWEClassifier(), {"max_depth": [1, 2]}, cv=2).fit(X, y)
    BaggingClassifier(AWEClassifier(), n_estimators=2).fit(X, y)
    TransformedTargetRegressor(AWERegressor(), func=np.sinh, inverse_func=np.arcsinh).fit(X, X.a)
    optuna.create_study().optimize(lambda _: AWEClassifier().fit(X, y).score(X, y), 2, n_jobs=2)
    assert runs_of(store) == ([], [])
    clone(AWEClassifier()).fit(X, y)
    [run], _ = runs_of(store)
    assert run.data.tags["validation"] == "On 200 rows held out of training at random"


def test_mlflows_own_switch_turns_it_off(base, store):
    autolog(log_models=False)
    mlflow.autolog(disable=True)
    AWEClassifier().fit(*base)
    assert runs_of(store) == ([], [])
    autolog(log_models=False)
    AWEClassifier().fit(*base)
    assert len(runs_of(store)[0]) == 1


def test_exclusive_leaves_the_users_runs_alone(base, store):
    autolog(log_models=False, exclusive=True)
    with mlflow.start_run() as run:
        AWEClassifier().fit(*base)
    AWEClassifier().fit(*base)
    logged = {run.info.run_id: bool(run.data.params) for run in runs_of(store)[0]}
    assert not logged.pop(run.info.run_id)
    assert list(logged.values()) == [True]


def test_a_search_resumed_under_another_experiment_logs_there(base, store, tmp_path):
    autolog()
    search = AWESearchCV(n_trials=1, cv=2, storage=tmp_path / "study.log").fit(*base)
    experiment = mlflow.set_experiment("second").experiment_id
    search.fit(*base)
    [parent], [_] = runs_of(store, experiment)
    assert load_model(f"runs:/{parent.info.run_id}/model").score(*base) > 0.8


@pytest.mark.parametrize("Model", [AWEClassifier, AWETableClassifier])
def test_autolog_logs_the_outer_fit_alone(Model, base, store):
    autolog()
    cross_val_score(Model(), *base, cv=2)
    model = Model(nbins=50).fit(*base)
    [run], _ = runs_of(store)
    assert run.data.params["nbins"] == "50"
    assert run.data.metrics["validation_log_loss"] == model.validation_.scores["log_loss"]
    assert run.inputs.dataset_inputs[0].dataset.digest
    assert load_model(f"runs:/{run.info.run_id}/model").n_nodes_ == model.n_nodes_
    assert not store.search_registered_models()
    log_drift(awe_automl.drift(model, base[0]))
    assert runs_of(store)[0][0].data.metrics["psi.tenure"] == 0


@pytest.mark.parametrize("outer", [False, True])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.FitFailedWarning")
def test_a_search_has_one_parent_and_a_child_a_trial(outer, base, store):
    autolog(log_models=outer)
    if outer:
        mlflow.start_run()
    space = {"max_depth": [0, 1, 6, 7, 8, 9], "n_branches": [4, 64]}
    search = AWESearchCV(space=space, n_jobs=2).fit(*base)
    mlflow.end_run()
    [parent], children = runs_of(store)
    assert len(children) == len(search.study_.trials)
    assert {run.data.tags["mlflow.parentRunId"] for run in children} == {parent.info.run_id}
    assert {run.info.status for run in [parent, *children]} == {"FINISHED", "FAILED", "KILLED"}
    assert "search/history.svg" in {
        artifact.path for artifact in store.list_artifacts(parent.info.run_id, "search")
    }


def test_a_resumed_search_keeps_its_parent(base, store, tmp_path):
    autolog(log_models=False)
    AWESearchCV(n_trials=3, cv=2, storage=tmp_path / "study.log").fit(*base)
    code = """
import sys, awe_automl
from tests.support import make_base
awe_automl.mlflow.autolog(log_models=False)
awe_automl.AWESearchCV(n_trials=3, cv=2, storage=sys.argv[1]).fit(*make_base())
"""
    run_python(code, tmp_path / "study.log", cwd=ROOT)
    parents, children = runs_of(store)
    assert (len(parents), len({str(sorted(run.data.params.items())) for run in children})) == (1, 6)


def test_a_broken_store_costs_only_a_warning(base, store):
    autolog()
    mlflow.set_tracking_uri("unknown-scheme://store")
    for estimator in (AWEClassifier(), AWESearchCV(n_trials=2, cv=2)):
        with pytest.warns(UserWarning, match="could not log"):
            assert estimator.fit(*base).score(*base) > 0.8


def test_a_search_logs_each_familys_best_score_beside_its_size(base, store):
    autolog(log_models=False)
    search = AWESearchCV(n_trials=3, cv=2).fit(*base)
    [parent], children = runs_of(store)
    by_family = search.leaderboard_.set_index("family")
    assert len(children) == 3
    for child in children:
        family = child.data.params["family"]
        for name in ("score", "lines"):
            logged = child.data.metrics[name], parent.data.metrics[f"{family}.{name}"]
            assert logged == pytest.approx([by_family.loc[family, name]] * 2)
    uri = f"runs:/{parent.info.run_id}/search/leaderboard.csv"
    assert mlflow.artifacts.load_text(uri).startswith("model,score,std,lines,")


def test_an_edit_is_no_fit(base, store):
    autolog(log_models=False)
    AWETableClassifier().fit(*base).with_monotonic("tenure", 1).without(("plan",))
    assert len(runs_of(store)[0]) == 1
