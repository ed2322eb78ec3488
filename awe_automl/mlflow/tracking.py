"""Writes fits, searches and drift to MLflow runs."""

import hashlib
import json
import re
import threading
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from typing import Any

import mlflow
import numpy as np
import pandas as pd
from mlflow import MlflowClient
from mlflow.entities import Dataset, DatasetInput, InputTag, Metric, Param, RunTag
lazy from optuna import Study
lazy from optuna.trial import FrozenTrial

from awe_automl.data.table import Table
from awe_automl.data.writing import csv_bytes
from awe_automl.evaluation.drift import Drift
from awe_automl.model.sources import estimator_of
lazy from awe_automl.report.page import figure_bytes, search_figures

_STATUS = {"COMPLETE": "FINISHED", "PRUNED": "KILLED", "FAIL": "FAILED"}
_PARENT = "mlflow_run_id"
# These stay within what MLflow's stores accept.
_MOST_PARAM_CHARACTERS, _MOST_NOTE_CHARACTERS, _MOST_KEY_CHARACTERS, _MOST_COLUMNS = (
    6000,
    1000,
    200,
    500,
)
# Writing holds the GIL, so while trials run it rests so many times as long as it worked.
_REST_FOR_WORK = 20
# These hold values of the data, credentials, or whole objects.
_UNLOGGED = ("categorical_bin_list", "numeric_bin_list", "storage", "baselines")


def _parameters_of(estimator: Any) -> dict[str, Any]:
    parameters = {
        name: value
        for name, value in estimator.get_params(deep=False).items()
        if name not in _UNLOGGED
    }
    if "cv" in parameters and not (
        np.isscalar(parameters["cv"]) or hasattr(parameters["cv"], "split")
    ):
        parameters["cv"] = None if parameters["cv"] is None else "given splits"
    return parameters


def _validation_metrics(model: Any) -> dict[str, float]:
    validation = getattr(model, "validation_", None)
    if validation is None:
        return {}
    sides = {"validation": validation.scores, "baseline": validation.baseline}
    return {
        f"{side}_{name}": value for side, scores in sides.items() for name, value in scores.items()
    }


def _metrics(values: Mapping[str, float | None]) -> list[Metric]:
    now = int(time.time() * 1000)
    return [
        Metric(name, float(value), now, 0) for name, value in values.items() if value is not None
    ]


def _params(values: Mapping[str, Any]) -> list[Param]:
    return [Param(name, str(value)[:_MOST_PARAM_CHARACTERS]) for name, value in values.items()]


def log_values(run_id: str, parameters: Mapping[str, Any], metrics: Mapping[str, float]) -> None:
    """Parameters cannot change, so a second fit in one run tags those that differ."""
    client = MlflowClient()
    logged = client.get_run(run_id).data.params
    params = _params(parameters)
    changed = [
        RunTag(f"latest.{param.key}", param.value)
        for param in params
        if logged.get(param.key, param.value) != param.value
    ]
    client.log_batch(
        run_id, _metrics(metrics), [param for param in params if param.key not in logged], changed
    )


def log_dataset(run_id: str, table: Table, y: Any) -> None:
    """Logs the data's digest, size and columns, and none of its values."""
    digest = hashlib.sha256(
        pd.util.hash_array(np.asarray(y).ravel().astype(object)).tobytes() if y is not None else b""
    )
    for column in table.columns:
        digest.update(repr((column.name, column.words)).encode())
        for cells in (column.numbers, column.ids):
            digest.update(b"" if cells is None else cells.tobytes())
    schema = json.dumps({column.name: column.type.kind for column in table.columns[:_MOST_COLUMNS]})
    profile = json.dumps({"num_rows": table.n_rows, "num_columns": len(table.columns)})
    dataset = Dataset(
        "training data", digest.hexdigest()[:16], "code", '{"tags": {}}', schema, profile
    )
    MlflowClient().log_inputs(
        run_id, [DatasetInput(dataset, [InputTag("mlflow.data.context", "train")])]
    )


class TrialTracker:
    """A search callback that logs each trial as a child run, on a thread of its own.

    The parent is the active run, or else the study's earlier one in this experiment, or a new one.
    """

    def __init__(self) -> None:
        active = mlflow.active_run()
        self.run_id: str | None = active.info.run_id if active else None
        self._writer = ThreadPoolExecutor(1)
        self._writes: list[Future[None]] = []
        self._client: MlflowClient | None = None
        self._finishing = threading.Event()

    def __call__(self, study: Study, trial: FrozenTrial) -> None:
        self._writes.append(self._writer.submit(self._log_and_rest, study, trial))

    def _log_and_rest(self, study: Study, trial: FrozenTrial) -> None:
        start = time.thread_time()
        self._log(study, trial)
        self._finishing.wait(min(_REST_FOR_WORK * (time.thread_time() - start), 1))

    def _open(self, study: Study) -> MlflowClient:
        client = MlflowClient()
        earlier = study.user_attrs.get(_PARENT)
        run: Any = client.get_run(self.run_id) if self.run_id else None
        if run is None and re.fullmatch(r"\w+", earlier or ""):
            # This looks only in the current experiment, and not at deleted runs.
            found = mlflow.search_runs(filter_string=f"run_id = '{earlier}'", output_format="list")
            run = next(iter(found), None)
        if run is None:
            with mlflow.start_run(run_name="search") as run:
                study.set_user_attr(_PARENT, run.info.run_id)
        elif earlier is None:
            study.set_user_attr(_PARENT, run.info.run_id)
        self.run_id, self._experiment_id = run.info.run_id, run.info.experiment_id
        return client

    def _log(self, study: Study, trial: FrozenTrial) -> None:
        if any(write.done() and write.exception() for write in self._writes[:1]):
            return
        client = self._client = self._client or self._open(study)
        record = trial.user_attrs["awe"]
        start, end = (
            int(moment.timestamp() * 1000) if moment else None
            for moment in (trial.datetime_start, trial.datetime_complete)
        )
        tags = {
            "mlflow.parentRunId": self.run_id,
            "state": trial.state.name,
            "note": record["note"][:_MOST_NOTE_CHARACTERS],
        }
        run_id = client.create_run(
            self._experiment_id, start, tags, f"trial {trial.number}"
        ).info.run_id
        try:
            scores = {"score": trial.value, "training_score": record["train_score"]}
            metrics = _metrics(scores | {"lines": record["lines"]})
            client.log_batch(
                run_id, metrics, _params({"family": record["family"], **record["parameters"]})
            )
        finally:
            client.set_terminated(run_id, _STATUS[trial.state.name], end)

    def finish(self) -> None:
        """Wait for the writes, and raise the first failure."""
        self._finishing.set()
        self._writer.shutdown()
        for write in self._writes:
            write.result()


@contextmanager
def tracked_run(name: str) -> Iterator[TrialTracker]:
    """A new run, whose trials have all been written when it ends."""
    with mlflow.start_run(run_name=name):
        tracker = TrialTracker()
        try:
            yield tracker
        finally:
            tracker.finish()


def _log_figure(run_id: str, plot: Any, name: str, width: float, height: float) -> None:
    MlflowClient().log_text(
        run_id, figure_bytes(plot, width, height, "svg").decode(), f"{name}.svg"
    )


def _family_bests(leaderboard: pd.DataFrame) -> dict[str, float]:
    """Each family's best score, and the size of the model that made it."""
    bests = leaderboard[leaderboard["family"] != ""].drop_duplicates("family")
    return {
        f"{best['family']}.{name}": best[name]
        for best in bests.to_dict("records")
        for name in ("score", "lines")
        if pd.notna(best[name])
    }


def _log_search(run_id: str, search: Any) -> None:
    best = {
        f"best_{name}": value
        for name, value in {"family": search.best_family_, **search.best_params_}.items()
    }
    metrics = {"best_score": search.best_score_, "n_trials": len(search.cv_results_["number"])}
    log_values(run_id, _parameters_of(search) | best, metrics | _family_bests(search.leaderboard_))
    MlflowClient().log_text(
        run_id, csv_bytes(search.leaderboard_).decode(), "search/leaderboard.csv"
    )
    for name, plot in search_figures(search).items():
        _log_figure(run_id, plot, f"search/{name}", 6, 3.6)


def log_fit(run_id: str, fitted: Any) -> None:
    """The parameters and validation metrics of a model, or of a search and its best."""
    model = estimator_of(fitted)
    if model is not fitted:
        _log_search(run_id, fitted)
    log_values(run_id, _parameters_of(model) if model is fitted else {}, _validation_metrics(model))
    if validation := getattr(model, "validation_", None):
        MlflowClient().set_tag(run_id, "validation", validation.heading)


def metric_key(prefix: str, name: str, taken: Mapping[str, Any]) -> str:
    """MLflow allows few characters in a key, so names that collide get a suffix."""
    key = f"{prefix}.{re.sub(r'[^A-Za-z0-9_-]', '_', name)[:_MOST_KEY_CHARACTERS]}"
    return f"{key}.{len(taken)}" if key in taken else key


def log_drift(drift: Drift) -> None:
    """Log the result of `awe_automl.drift` to the active run, or to a new one."""
    metrics = {"drift.max_psi": float(drift.features["psi"].max())}
    for prefix, values in (
        ("psi", drift.features["psi"].head(_MOST_COLUMNS)),
        ("shift", drift.predictions["shift"]),
    ):
        for name, value in values.items():
            metrics[metric_key(prefix, str(name), metrics)] = value
    active = mlflow.active_run()
    with nullcontext(active) if active else mlflow.start_run(run_name="drift") as run:
        log_values(run.info.run_id, {}, metrics)
        for name, table in (("features", drift.features), ("predictions", drift.predictions)):
            mlflow.log_text(csv_bytes(table.reset_index()).decode(), f"drift/{name}.csv")
        _log_figure(run.info.run_id, lambda ax: drift.plot(ax=ax), "drift/psi", 7, 5)
