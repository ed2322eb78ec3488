import json
import os
import pickletools
import re
import shutil
import sys
import urllib.error
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
import yaml
from scipy.special import expit
from sklearn.metrics import log_loss, roc_auc_score

import awe_automl
from awe_automl import (
    AWEClassifier,
    AWETableClassifier,
    MatchClassifier,
)
from awe_automl.mlflow import load_model, log_model, save_model
from tests.support import (
    ESTIMATORS,
    ROOT,
    TABLES,
    fitted,
    make_base,
    make_numbers,
    outputs,
    post,
    server,
)

PROBABILITIES = {"output": "probabilities"}
KINDS = [AWEClassifier, AWETableClassifier]
kinds = pytest.mark.parametrize("Model", KINDS)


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


@pytest.fixture(scope="module", params=KINDS)
def saved(request, tmp_path_factory):
    X, y = awkward()
    model, folder = request.param().fit(X, y), tmp_path_factory.mktemp("saved") / "model"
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

        def ask(frame, output, **params):
            records = json.loads(frame.to_json(orient="records", date_format="iso"))
            body = {"dataframe_records": records, "params": {"output": output, **params}}
            return post(address, json.dumps(body))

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
        in_log_odds = isinstance(model, AWETableClassifier)
        assert (expit(terms) if in_log_odds else terms) == pytest.approx(expected[1].max())
        assert line["reasons"]
        assert "unseen" in line["notes"][0]
        codes = model.explain(rows).reason_codes(9, "churn")
        served = ask(rows, "reason_codes", top=9, label="churn")
        assert [line["prediction"] for line in served] == model.predict(rows).tolist()
        for name, column in codes.astype(object).where(codes.notna(), None).items():
            assert [line[name] for line in served] == column.tolist()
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
        coded = column.map(
            {
                word: code
                for code, word in enumerate(feature["categories"], feature["first_category_code"])
            }
        )
        if feature["kind"] == "date":
            column = (column - pd.Timestamp(0)).dt.total_seconds()
        if position in edges:
            coded = pd.cut(column.astype(float), list(map(float, edges[position])), labels=False)
        coded = coded.fillna(feature["other_code"]).mask(
            column.isna() | (feature["kind"] == "ignored"), feature["missing_code"]
        )
        codes.append(coded)
    assert np.array_equal(np.column_stack(codes), model.model_.read(rows).codes)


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
    installers = yaml.safe_load(files["python_env.yaml"])["build_dependencies"]
    assert installers == ["pip", "setuptools", "wheel"]
    assert [line for line in files["requirements.txt"].decode().split() if "awe" in line] == [
        f"wheels/awe_automl-{awe_automl.__version__}.tar.gz"
    ]


@pytest.mark.parametrize("name", ESTIMATORS)
def test_every_estimator_round_trips(name, base, tmp_path):
    model, X, _ = fitted(name, *base)
    explain = X[:1] if name in ("AWE_ML", *TABLES) else None
    save_model(
        model, tmp_path / "m", include_training_rows=True, explain=explain, input_example=X[:2]
    )
    assert np.array_equal(outputs(load_model(tmp_path / "m"), X), outputs(model, X))
    expected = model.predict(X) if hasattr(model, "predict") else model.transform(X)
    assert np.array_equal(mlflow.pyfunc.load_model(str(tmp_path / "m")).predict(X), expected)
    assert (tmp_path / "m/explanations/row_0_combos.csv").exists() == (name == "AWE_ML")
    assert (tmp_path / "m/explanations/row_0_reasons.csv").exists() == (explain is not None)


def test_a_match_model_needs_consent(base, tmp_path):
    with pytest.raises(ValueError, match="include_training_rows"):
        save_model(MatchClassifier().fit(*base), tmp_path / "m")


def test_log_register_and_load_through_a_server(base, store, tmp_path):
    X, y = base
    options = ("--backend-store-uri", mlflow.get_tracking_uri(), "--workers", 1)
    with server("server", *options, health="health") as address:
        mlflow.set_tracking_uri(address)
        for Model in KINDS:
            model, name = Model().fit(X.to_numpy(), y), Model.__name__
            log_model(model, name="model", registered_model_name=name)
            assert "now points" in awe_automl.mlflow.promote(name, 1, "champion")
            assert np.array_equal(
                mlflow.pyfunc.load_model(f"models:/{name}@champion").predict(X.to_numpy()),
                model.predict(X),
            )


@pytest.mark.parametrize("by_alias", [False, True])
@kinds
def test_evaluate_gives_probability_metrics(Model, by_alias, base, store):
    X, y = base[0], (base[1] == "churn").astype(int)
    X = X if by_alias else X[["tenure", "charge"]].astype({"tenure": "int8", "charge": "int32"})
    model = Model().fit(X[:300], y[:300])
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


@kinds
def test_promotion_takes_whole_number_labels(Model, store, rng):
    X, y = make_numbers(rng, 600)
    for rows in (30, 400):
        model = Model().fit(X[:rows], y[:rows])
        awe_automl.mlflow.log_model(model, name="m", registered_model_name="m")
    awe_automl.mlflow.promote("m", 1, "champion")
    assert "version 2" in awe_automl.mlflow.promote("m", 2, "champion", X[400:], y[400:])


@kinds
def test_the_evaluator_takes_the_default_evaluators_settings(Model, store, rng):
    X, y = make_numbers(rng, 400)
    model, weights = Model().fit(X[:200], y[:200]), rng.random(400) ** 4
    with mlflow.start_run():
        uri = awe_automl.mlflow.log_model(model, name="m").model_uri
        options = {"default": {"sample_weights": weights, "log_model_explainability": False}}
        result = mlflow.models.evaluate(
            uri, X.assign(y=y), targets="y", model_type="classifier", evaluator_config=options
        )
    expected = log_loss(y, model.predict_proba(X), sample_weight=weights)
    assert result.metrics["log_loss"] == pytest.approx(expected)


def test_promotion_names_pythons_own_remedies(base, store):
    for _ in range(2):
        log_model(AWEClassifier(n_branches=4).fit(*base), registered_model_name="m")
    awe_automl.mlflow.promote("m", 1, "champion")
    assert "force=True" in awe_automl.mlflow.promote("m", 2, "champion")
    assert "now points" in awe_automl.mlflow.promote("m", 2, "champion", force=True)


@kinds
def test_the_output_parameter_works_with_any_signature(Model, base, tmp_path):
    X, y = base
    model = Model().fit(X, y)
    inferred = mlflow.models.infer_signature(X, params={"unused": 1})
    for name, signature in {"none": False, "inferred": inferred}.items():
        save_model(model, tmp_path / name, signature=signature)
        served = mlflow.pyfunc.load_model(str(tmp_path / name)).predict(X, PROBABILITIES)
        assert np.array_equal(served, model.predict_proba(X))


@pytest.mark.parametrize("as_file", [False, True])
def test_a_conda_environment_installs_the_archive(as_file, base, tmp_path):
    environment = {"dependencies": ["python=3.15", {"pip": ["six"]}]}
    (tmp_path / "env.yaml").write_text(yaml.safe_dump(environment))
    model = AWEClassifier().fit(*base)
    save_model(model, tmp_path / "m", conda_env=tmp_path / "env.yaml" if as_file else environment)
    for name in ("conda.yaml", "requirements.txt"):
        assert re.search(r"(?s)six.*wheels/awe_automl", (tmp_path / "m" / name).read_text())
    assert environment["dependencies"][-1] == {"pip": ["six"]}


@pytest.mark.parametrize(
    "labels",
    [[0, 1, 2], [30, 10, 20], pd.MultiIndex.from_product([["a"], ["x", "y", "z"]])],
    ids=str,
)
@kinds
def test_the_pyfunc_takes_any_column_labels(Model, labels, rng, tmp_path):
    X, y = make_numbers(rng, 300)
    X = X.set_axis(labels, axis=1)
    model = Model().fit(X, y)
    save_model(model, tmp_path / "m")
    served = mlflow.pyfunc.load_model(str(tmp_path / "m")).predict(X.iloc[:, ::-1], PROBABILITIES)
    assert np.array_equal(served, model.predict_proba(X))


def test_the_pyfunc_needs_no_identifier(saved):
    model, folder, X = saved
    served = mlflow.pyfunc.load_model(str(folder)).predict(X.drop(columns="email"))
    assert np.array_equal(served, model.predict(X))


def test_a_table_regressor_is_served_explained_and_evaluated(base, store):
    model, X, y = fitted("AWETableRegressor", *base)
    uri = log_model(model, name="model").model_uri
    served = mlflow.pyfunc.load_model(uri)
    assert served.metadata.get_output_schema().input_types() == [mlflow.types.DataType.double]
    lines = served.predict(X[:9], {"output": "explanation"})
    parts = lines.filter(regex="^(base_value|contribution_|calibration)")
    np.testing.assert_allclose(parts.sum(axis=1), model.predict(X[:9]))
    with mlflow.start_run():
        result = mlflow.models.evaluate(uri, X.assign(y=y), targets="y", model_type="regressor")
    assert result.metrics["r2_score"] == pytest.approx(model.score(X, y))


def test_an_edited_model_is_logged_with_its_note_and_must_earn_its_alias(base, store):
    (X, y), (X_test, y_test) = base, make_base(500, seed=1)
    model = AWETableClassifier(max_order=1).fit(X, y)
    edited = model.with_effect("plan", "monthly", 5.0, note="by order of the board")
    for version in (model, edited):
        uri = log_model(version, registered_model_name="m", explain=X[:1]).model_uri
    loaded = load_model(uri)
    assert (loaded.validation_, loaded.model_.predictor.edits[0].note) == (
        None,
        "by order of the board",
    )
    served = mlflow.pyfunc.load_model(uri).predict(X, PROBABILITIES)
    assert np.array_equal(served, edited.predict_proba(X))
    page = Path(mlflow.artifacts.download_artifacts(uri, dst_path="copy"), "report.html")
    assert "by order of the board" in page.read_text(encoding="utf-8")
    awe_automl.mlflow.promote("m", 1, "champion")
    assert "stays on version 1" in awe_automl.mlflow.promote("m", 2, "champion", X_test, y_test)
