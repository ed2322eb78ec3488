import json
import os
import pickletools
import shutil
import sys
import urllib.error
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import cross_val_score

import awe_automl
from awe_automl import AWEClassifier, AWESearchCV, MatchClassifier
from awe_automl.mlflow import autolog, load_model, log_drift, log_model, save_model
from tests.support import ESTIMATORS, ROOT, fitted, make_base, outputs, post, run_python, server

PROBABILITIES = {"output": "probabilities"}


def awkward():
    X, y = make_base()
    X.columns = ["age, [y]", "a/b", "größe", '"q"']
    X = X.astype({"age, [y]": "int32", "größe": "category"})
    X["zip"] = np.where(y == "churn", "01234", np.where(X["a/b"] > 70, "1234", "10001"))
    X["zip"] = X["zip"].where(np.arange(500) % 3 > 0, "NA")
    X["visits"] = pd.array(np.arange(500) % 9, dtype="Int64")
    X["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(X["age, [y]"], "D")
    X["email"] = [f"person{i}@x" for i in range(500)]
    X.loc[::7, ["a/b", "größe", "visits", "day"]] = None
    return X, y


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    X, y = awkward()
    model, folder = AWEClassifier().fit(X, y), tmp_path_factory.mktemp("saved") / "model"
    save_model(model, folder)
    return model, folder, X


def test_native_pyfunc_and_http_agree(saved):
    model, folder, X = saved
    rows = X[:30].astype({"größe": object})
    rows.loc[1, ["größe", "day"]] = ["unseen", pd.Timestamp("2031-01-01")]
    expected, pyfunc = model.predict_proba(rows), mlflow.pyfunc.load_model(str(folder))
    assert np.array_equal(pyfunc.predict(X, PROBABILITIES), model.predict_proba(X))
    assert np.array_equal(pyfunc.predict(X), model.predict(X))
    with server("models", "serve", "-m", folder, "--env-manager", "local") as address:

        def ask(frame, output):
            records = json.loads(frame.to_json(orient="records", date_format="iso"))
            return post(
                address, json.dumps({"dataframe_records": records, "params": {"output": output}})
            )

        for batch in ([0], [1], [2], list(range(30))):
            assert np.array_equal(pyfunc.predict(rows.iloc[batch], PROBABILITIES), expected[batch])
            assert np.array_equal(
                pd.DataFrame(ask(rows.iloc[batch], "probabilities")), expected[batch]
            )
        # MLflow's CSV reader loses the text "NA" and leading zeros, as the docs say.
        plain = rows[rows["zip"] == "10001"]
        assert post(address, plain.to_csv(index=False), "text/csv") == model.predict(plain).tolist()
        [line] = ask(rows[1:2], "explanation")
        terms = sum(
            value
            for name, value in line.items()
            if name.startswith(("contribution_", "base", "calib"))
        )
        assert terms == pytest.approx(expected[1].max())
        assert line["reasons"]
        assert "unseen" in line["notes"][0]
        with pytest.raises(urllib.error.HTTPError, match="400") as caught:
            ask(rows[:1].assign(visits="many"), "labels")
        assert "'visits' should hold numbers" in caught.value.read().decode()


def test_bins_json_is_enough_to_code_rows(saved):
    model, folder, X = saved
    rows = X.astype({"größe": object})
    rows.loc[1, ["größe", "age, [y]"]] = ["unseen", 999]
    document = json.loads(
        (folder / "bins.json").read_text(encoding="utf-8"), parse_constant=pytest.fail
    )
    edges, codes = dict(document["numeric_bin_list"]), []
    for position, feature in enumerate(document["features"]):
        column = rows[feature["name"]]
        own = column.map(
            {
                word: code
                for code, word in enumerate(feature["categories"], feature["first_category_code"])
            }
        )
        if feature["kind"] == "date":
            column = (column - pd.Timestamp(0)).dt.total_seconds()
        if position in edges:
            own = pd.cut(column.astype(float), list(map(float, edges[position])), labels=False)
        own = own.fillna(feature["other_code"]).mask(
            column.isna() | (feature["kind"] == "ignored"), feature["missing_code"]
        )
        codes.append(own)
    assert np.array_equal(np.column_stack(codes), model._encode(model._read(rows)))


def test_a_model_folder_has_no_pickle_no_rows_and_no_index_name(saved):
    _, folder, _ = saved
    files = {
        str(path.relative_to(folder)): path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file()
    }
    assert {
        "bins.json",
        "report.html",
        "explanations/importances.csv",
        "explanations/top_combinations.csv",
    } < set(files)
    for content in files.values():
        assert b"person1" not in content
        with pytest.raises(ValueError):  # noqa: PT011
            list(pickletools.genops(content))
    assert [line for line in files["requirements.txt"].decode().split() if "awe" in line] == [
        f"wheels/awe_automl-{awe_automl.__version__}.tar.gz"
    ]


@pytest.mark.parametrize("name", ESTIMATORS)
def test_every_estimator_round_trips(name, base, tmp_path):
    model, X, _ = fitted(name, *base)
    explain = X[:1] if name == "AWE_ML" else None
    save_model(
        model, tmp_path / "m", include_training_rows=True, explain=explain, input_example=X[:2]
    )
    assert np.array_equal(outputs(load_model(tmp_path / "m"), X), outputs(model, X))
    expected = model.predict(X) if hasattr(model, "predict") else model.transform(X)
    assert np.array_equal(mlflow.pyfunc.load_model(str(tmp_path / "m")).predict(X), expected)
    assert (tmp_path / "m/explanations/row_0_combos.csv").exists() == (name == "AWE_ML")


def test_a_match_model_needs_consent(base, tmp_path):
    with pytest.raises(ValueError, match="include_training_rows"):
        save_model(MatchClassifier().fit(*base), tmp_path / "m")


def test_log_register_and_load_through_a_server(base, store, tmp_path):
    X, y = base
    model = AWEClassifier().fit(X.to_numpy(), y)
    options = ("--backend-store-uri", mlflow.get_tracking_uri(), "--workers", 1)
    with server("server", *options, health="health") as address:
        mlflow.set_tracking_uri(address)
        log_model(model, name="model", registered_model_name="churn")
        assert "now points" in awe_automl.mlflow.promote("churn", 1, "champion")
        assert np.array_equal(
            mlflow.pyfunc.load_model("models:/churn@champion").predict(X.to_numpy()),
            model.predict(X),
        )


@pytest.mark.parametrize("by_alias", [False, True])
def test_evaluate_gives_probability_metrics(by_alias, base, store):
    X, y = base[0], (base[1] == "churn").astype(int)
    X = X if by_alias else X[["tenure", "charge"]].astype({"tenure": "int8", "charge": "int32"})
    model = AWEClassifier().fit(X[:300], y[:300])
    uri = log_model(model, name="model", registered_model_name="m").model_uri
    store.set_registered_model_alias("m", "best", 1)
    with mlflow.start_run() as run:
        result = mlflow.models.evaluate(
            "models:/m@best" if by_alias else uri,
            X[300:].assign(y=y),
            targets="y",
            model_type="classifier",
        )
    p = model.predict_proba(X[300:])[:, 1]
    for metrics in (result.metrics, store.get_run(run.info.run_id).data.metrics):
        assert (metrics["roc_auc"], metrics["log_loss"]) == pytest.approx(
            (roc_auc_score(y[300:], p), log_loss(y[300:], p))
        )
    assert result.artifacts["roc_curve_plot"].content.size


def runs_of(store):
    runs = store.search_runs([os.environ["MLFLOW_EXPERIMENT_ID"]])
    return [run for run in runs if "mlflow.parentRunId" not in run.data.tags], [
        run for run in runs if "mlflow.parentRunId" in run.data.tags
    ]


def test_autolog_logs_the_outer_fit_alone(base, store):
    autolog()
    cross_val_score(AWEClassifier(), *base, cv=2)
    model = AWEClassifier(max_depth=5).fit(*base)
    [run], _ = runs_of(store)
    assert run.data.params["max_depth"] == "5"
    assert run.data.metrics["validation_log_loss"] == model.validation_.scores["log_loss"]
    assert run.inputs.dataset_inputs[0].dataset.digest
    assert load_model(f"runs:/{run.info.run_id}/model").n_nodes_ == model.n_nodes_
    assert not store.search_registered_models()
    log_drift(awe_automl.drift(model, base[0]))
    assert runs_of(store)[0][0].data.metrics["psi.tenure"] == 0


@pytest.mark.parametrize("outer", [False, True])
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
        own.path for own in store.list_artifacts(parent.info.run_id, "search")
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


def run_project(manager, tmp_path, store):
    X, y = make_base()
    X.assign(status=y).to_csv(tmp_path / "data.csv", index=False)
    project, common = str(ROOT / "mlflow_project"), {"data": str(tmp_path / "data.csv")}
    mlflow.run(
        project,
        "train",
        parameters=common | {"target": "status", "trials": 2, "register": "m"},
        env_manager=manager,
    )
    mlflow.run(
        project,
        "predict",
        parameters=common | {"model": "models:/m/1", "out": str(tmp_path / "out.csv")},
        env_manager=manager,
    )
    assert (
        pd.read_csv(tmp_path / "out.csv")["prediction"].tolist()
        == load_model("models:/m/1").predict(X).tolist()
    )


@pytest.mark.parametrize("manager", ["local", pytest.param("uv", marks=pytest.mark.install)])
def test_the_project_trains_and_predicts(manager, store, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("MLFLOW_ENV_ROOT", str(tmp_path / "envs"))
    run_project(manager, tmp_path, store)


@pytest.mark.install
def test_a_moved_model_predicts_in_a_clean_environment(saved, tmp_path, monkeypatch):
    model, folder, X = saved
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_ENV_ROOT", str(tmp_path / "envs"))
    shutil.copytree(folder, "moved")
    records = json.loads(X[:20].to_json(orient="records", date_format="iso"))
    Path("in.json").write_text(json.dumps({"dataframe_records": records}))
    mlflow.models.predict("moved", input_path="in.json", output_path="out.json", env_manager="uv")
    assert json.loads(Path("out.json").read_text())["predictions"] == model.predict(X[:20]).tolist()
