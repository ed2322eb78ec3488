"""Fit on a Dask frame, then search on the same cluster. Needs the `dask` extra."""

import dask.dataframe as dd
import joblib
from distributed import Client
from sklearn.datasets import load_breast_cancer

import awe_automl

if __name__ == "__main__":
    frame = load_breast_cancer(as_frame=True).frame
    with Client(n_workers=2, host="127.0.0.1", dashboard_address=None):  # or Client("tcp://...")
        partitions = dd.from_pandas(frame, npartitions=4)  # or dd.read_parquet(...)
        model = awe_automl.distributed.fit(awe_automl.AWEClassifier(), partitions, "target")
        print(model.describe())

        with joblib.parallel_config("dask"):
            search = awe_automl.AWESearchCV(n_trials=4, n_jobs=2)
            print(search.fit(frame.drop(columns="target"), frame["target"]).leaderboard_)
