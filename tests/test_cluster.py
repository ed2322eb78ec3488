import os
import signal
import sys

import joblib
import numpy as np
import pandas as pd
import pytest

import awe_automl
from awe_automl import AWEClassifier, AWESearchCV
from awe_automl.estimators.averaged.recounting import sums_in
from tests.support import ROOT, make, make_base, run_python, task_for

pytestmark = pytest.mark.cluster


@pytest.fixture(scope="module")
def client():
    from distributed import Client, LocalCluster

    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        Client(cluster) as started,
    ):
        yield started


@pytest.mark.parametrize("name", ["AWEClassifier", "AWERegressor"])
def test_counts_equal_those_of_one_process(name, client, tmp_path):
    import dask.dataframe as dd

    X, y = task_for(name, *make_base(30_000))
    if name == "AWEClassifier":
        y[17] = "once"
    frame = X.assign(y=y).sort_values("y", ignore_index=True)

    def die_once(partition, partition_info=None):
        if partition_info and partition_info["number"] == 5:
            with (tmp_path / "visits").open("a") as visits:
                visits.write("x")
            if (tmp_path / "visits").read_text() == "xx":  # the second visit is the counting
                os.kill(os.getpid(), signal.SIGKILL)
        return partition

    parts = dd.from_pandas(frame, npartitions=9)
    model = awe_automl.distributed.fit(
        make(name), parts.map_partitions(die_once, meta=parts._meta), "y", sample_rows=2000
    )
    assert len((tmp_path / "visits").read_text()) > 2
    for ours, alone in zip(sums_in(model.model_), model.count_rows(X, y), strict=True):
        np.testing.assert_allclose(ours, alone, rtol=0, atol=1e-6 * (name == "AWERegressor"))
    assert model.explain(X[:1]).combinations(0)["n"].max() == 30_000
    assert model.score(X, y) > make(name).fit(X[::2], y[::2]).score(X[1::2], y[1::2]) - 0.02


def test_a_search_runs_on_the_cluster(client, base):
    with joblib.parallel_config("dask"):
        remote = AWESearchCV(n_trials=4, cv=2, n_jobs=2).fit(*base)
    local = AWESearchCV(n_trials=4, cv=2).fit(*base)
    np.testing.assert_array_equal(
        remote.cv_results_["mean_test_score"], local.cv_results_["mean_test_score"]
    )


@pytest.fixture(scope="module")
def spark():
    from pyspark.sql import SparkSession

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        builder = SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false")
        with builder.getOrCreate() as session:
            yield session


def test_spark_gives_the_native_probabilities(base, spark, tmp_path):
    import mlflow

    X, y = base
    X.loc[::9, ["charge", "plan"]] = None
    model = AWEClassifier().fit(X, y)
    awe_automl.mlflow.save_model(model, tmp_path / "m")
    X.to_parquet(tmp_path / "rows.parquet")
    labels = mlflow.pyfunc.spark_udf(spark, str(tmp_path / "m"))
    probabilities = mlflow.pyfunc.spark_udf(
        spark, str(tmp_path / "m"), "array<double>", params={"output": "probabilities"}
    )
    rows = spark.read.parquet(str(tmp_path / "rows.parquet"))
    scored = pd.DataFrame(rows.select(labels(), probabilities()).collect())
    assert scored[0].tolist() == model.predict(X).tolist()
    assert np.array_equal(scored[1].tolist(), model.predict_proba(X))


@pytest.mark.parametrize(
    "path", sorted((ROOT / "examples" / "cluster").glob("*.py")), ids=lambda path: path.stem
)
def test_cluster_examples_run(path, tmp_path):
    assert run_python(
        f"import subprocess, sys; subprocess.run([sys.executable, {str(path)!r}], check=True)",
        cwd=tmp_path,
    )


@pytest.mark.parametrize("ordered", [False, True])
def test_a_numeric_categorical_stays_one_when_partitions_differ(ordered, client):
    import dask
    import dask.dataframe as dd

    shops = [np.arange(600) % 6 + 4 * part for part in range(3)]
    parts = [
        pd.DataFrame({"shop": pd.Categorical(part, ordered=ordered), "y": part % 2})
        for part in shops
    ]
    frame = dd.from_delayed(list(map(dask.delayed, parts)), verify_meta=False)
    model = awe_automl.distributed.fit(AWEClassifier(), frame, "y")
    assert model.categorical_bin_list_ == [(0, {shop: str(shop) for shop in range(14)})]
    assert model.model_.schema.types[0].ordered == ordered


@pytest.mark.parametrize("name", ["Binner", "LinearSubsetSelector", "SubmodelFeatures"])
def test_spark_runs_a_transformer(name, base, spark, tmp_path):
    import mlflow

    X, y = task_for(name, *base)
    X.loc[::9, "charge"] = None
    model = make(name).fit(X, y)
    awe_automl.mlflow.save_model(model, tmp_path / "m")
    X.to_parquet(tmp_path / "rows.parquet")
    rows = spark.read.parquet(str(tmp_path / "rows.parquet"))
    found = rows.select(mlflow.pyfunc.spark_udf(spark, str(tmp_path / "m"))()).collect()
    np.testing.assert_allclose(
        np.array([row[0] for row in found], dtype=float).reshape(500, -1),
        model.transform(X).astype(float),
    )
