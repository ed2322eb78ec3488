"""The flavor beside MLflow's own for LightGBM, and what tracking costs a search."""

import os
import tempfile
from functools import partial

from benchmarks.support import data_sets, peer, verdict, wall

# isort: split
import mlflow

import awe_automl
from awe_automl import AWEClassifier, AWESearchCV


def main():
    mlflow.set_experiment("benchmark")
    [(_, X, y, *_)] = data_sets(names=["adult"])
    ours, (theirs, frame) = AWEClassifier().fit(X, y), peer("lightgbm", X)
    theirs.fit(frame, y)
    first = wall(lambda: awe_automl.mlflow.log_model(ours, name="ours"), 1)
    plain = wall(lambda: mlflow.lightgbm.log_model(theirs, name="theirs"), 1)
    verdict(f"log_model, first call ({first:.2f} s) / mlflow.lightgbm", first / plain, 0.5)

    # That flavor rejects category columns under a signature, so both get numbers.
    frame = frame.apply(
        lambda column: column.cat.codes if column.dtype == "category" else column
    ).astype(float)
    signature, row = mlflow.models.infer_signature(frame, y), frame.iloc[[0]]
    uris = (
        awe_automl.mlflow.log_model(ours.fit(frame, y), name="ours").model_uri,
        mlflow.lightgbm.log_model(
            theirs.fit(frame, y), name="theirs", signature=signature
        ).model_uri,
    )
    one, other = (wall(partial(mlflow.pyfunc.load_model(uri).predict, row), 300) for uri in uris)
    verdict(f"one-row pyfunc call ({one * 1e3:.2f} ms) / mlflow.lightgbm", one / other, 0.5)

    bare = awe_automl.mlflow.log_model(ours, name="bare", signature=False).model_uri
    model = mlflow.pyfunc.load_model(bare)
    verdict("the same, logged with signature=False", wall(lambda: model.predict(row), 300) / other)

    [(_, X, y, *_)] = data_sets(names=["german_credit"])
    counts = []
    for tracked in (False, True):
        awe_automl.mlflow.autolog(disable=not tracked)
        counts.append(len(AWESearchCV(time_budget=10).fit(X, y).study_.trials))
    verdict(f"share of {counts[0]} trials lost to tracking", 1 - counts[1] / counts[0], 0.15)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        mlflow.set_tracking_uri(f"sqlite:///{folder}/mlflow.db")
        main()
