import os
import sys

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ["MPLBACKEND"] = "Agg"

import numpy as np
import pytest
from hypothesis import settings

from awe_automl.cli import main
from tests.sales import CLEAN, predictions, train, write
from tests.support import make_base

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def base():
    return make_base()


@pytest.fixture
def awe(monkeypatch, capsys, tmp_path):
    """Runs the command in a scratch folder. Gives its output, or the one line of its error."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, fails=False):
        monkeypatch.setattr(sys, "argv", ["awe", *map(str, arguments)])
        if not fails:
            main()
            printed, run.notes = capsys.readouterr()
            return printed
        with pytest.raises(SystemExit, match="2"):
            main()
        [line] = capsys.readouterr().err.splitlines()
        return line

    return run


@pytest.fixture(scope="session")
def store_template(tmp_path_factory):
    """An MLflow database with its tables, which take seconds to create."""
    from mlflow import MlflowClient

    path = tmp_path_factory.mktemp("template") / "mlflow.db"
    MlflowClient(f"sqlite:///{path}").search_experiments()
    return path


@pytest.fixture
def store(store_template, tmp_path, monkeypatch):
    """A tracking store of the test's own, also for the processes that it starts."""
    import mlflow

    import awe_automl

    uri = f"sqlite:///{tmp_path}/mlflow.db"
    (tmp_path / "mlflow.db").write_bytes(store_template.read_bytes())
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    mlflow.set_tracking_uri(uri)
    experiment = mlflow.create_experiment("test", (tmp_path / "mlruns").as_uri())
    monkeypatch.setenv("MLFLOW_EXPERIMENT_ID", experiment)
    mlflow.set_experiment(experiment_id=experiment)
    yield mlflow.MlflowClient()
    awe_automl.mlflow.autolog(disable=True)
    mlflow.sklearn.autolog(disable=True)
    mlflow.end_run()
    mlflow.set_tracking_uri(None)


@pytest.fixture
def sales(awe):
    """Writes clean.csv and its model clean.awe. Gives that model's predictions for the file."""
    train(awe, write(CLEAN, "clean.csv"), out="clean.awe")
    return predictions(awe, "clean.awe", "clean.csv")
