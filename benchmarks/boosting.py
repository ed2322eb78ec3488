"""Boosted lattices: what advice gains, and speed beside LightGBM at equal settings."""

import json

import numpy as np
import pandas as pd

from awe_automl import AWEBoostClassifier, AWEBoostRegressor
from benchmarks.support import DATA, data_sets, generated, geometric_mean, peer, seconds, verdict


def advice_error(name, facts, n_rows=None, **parameters):
    binary, errors = facts["task"] == "binary", []
    test = pd.read_csv(DATA / "advice" / name / "test.csv.gz")
    for fold in range(5):
        X = pd.read_csv(DATA / "advice" / name / f"train_{fold}.csv.gz")
        X = X.sample(n_rows, random_state=fold) if n_rows else X
        y = X.pop(facts["target"])
        predicted = (
            (AWEBoostClassifier if binary else AWEBoostRegressor)(**parameters)
            .fit(X, y)
            .predict(test)
        )
        errors.append(
            np.mean(predicted != test[y.name] if binary else (predicted - test[y.name]) ** 2)
        )
    return np.mean(errors)


def advice():
    sets = json.loads((DATA / "advice" / "advice.json").read_text())["datasets"]
    for n_rows in (None, 50):
        free = np.array([advice_error(name, facts, n_rows) for name, facts in sets.items()])
        for form in ("advice", "monotonic_cst"):
            errors = np.array(
                [
                    advice_error(name, facts, n_rows, **{form: facts["advice"]})
                    for name, facts in sets.items()
                ]
            )
            verdict(
                f"{n_rows or 'all'} rows: error with {form} / without",
                geometric_mean(errors / free),
            )
            if form == "advice" and not n_rows:
                verdict(
                    "error with advice / SKiGB",
                    geometric_mean(errors / [facts["errors"]["skigb"] for facts in sets.values()]),
                    1,
                )


def equal_work(name, X, y, train, test):
    ours = AWEBoostClassifier(
        n_estimators=100, max_depth=6, early_stopping=False, node_split_fraction=1.0, n_jobs=1
    )
    theirs, frame = peer("lightgbm", X)
    lines = []
    for model, data in ((ours, X), (theirs.set_params(max_depth=6, num_leaves=64), frame)):
        X_train, X_test = data.iloc[train], data.iloc[test]
        fit = seconds(lambda model=model, rows=X_train: model.fit(rows, y[train]), 2)
        lines.append(
            (
                fit,
                seconds(lambda model=model, rows=X_test: model.predict_proba(rows)),
                1 - model.score(X_test, y[test]),
            )
        )
    for job, ratio, limit in zip(
        ("fit", "predict", "error"), np.divide(*lines), (1, 1, None), strict=True
    ):
        verdict(f"{name}: {job} / LightGBM", ratio, limit)


if __name__ == "__main__":
    advice()
    equal_work(*next(data_sets(names=["adult"])))
    X, y = generated("clusters", 1_100_000)
    equal_work("1,000,000 rows", pd.DataFrame(X), y, slice(1_000_000), slice(1_000_000, None))
