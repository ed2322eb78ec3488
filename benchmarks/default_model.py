"""AWEClassifier beside LightGBM, beyond the scorecard: awkward columns, size and single rows."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification
from sklearn.metrics import log_loss

from awe_automl import AWEClassifier, AWERegressor
from benchmarks import scorecard
from benchmarks.support import (
    DATA,
    data_sets,
    error,
    fit_megabytes,
    generated,
    peer,
    seconds,
    verdict,
)


def errors(X, y):
    """Ours and LightGBM's, over the scorecard's folds."""
    pairs = ((AWEClassifier(), X), peer("lightgbm", X))
    return np.array(
        [np.mean([error(*pair, y, *fold) for fold in scorecard.folds(y, False)]) for pair in pairs]
    )


def awkward_columns():
    random = np.random.default_rng(0)
    for name, X, y, train, test in data_sets(names=("german_credit", "sick", "adult")):
        noise = {f"noise{j}": random.integers(0, 60, len(y)).astype(str) for j in range(5)}
        ours, theirs = errors(
            X.assign(**{key: "v" + pd.Series(v) for key, v in noise.items()}), y
        ) - errors(X, y)
        verdict(f"{name}: error added by 60-level noise, less LightGBM's", ours - theirs, 0.01)
        once, repeated = (
            log_loss(
                y[test], AWEClassifier().fit(X.iloc[rows], y[rows]).predict_proba(X.iloc[test])
            )
            for rows in (train, np.tile(train, 5))
        )
        verdict(f"{name}: log loss with rows repeated five times / once", repeated / once, 1.1)
    for n_rows in (1500, 6000):
        X, y = make_classification(n_rows, 2000, n_informative=10, n_redundant=0, random_state=0)
        ours, theirs = errors(pd.DataFrame(X), y)
        verdict(
            f"10 useful columns in 2,000, {n_rows} rows: error less LightGBM's", ours - theirs, 0.02
        )


def million_rows():
    for kind in ("clusters", "additive"):
        X, y = generated(kind, 1_100_000)
        models = AWEClassifier(n_jobs=1), peer("lightgbm", X[:9])[0]
        ours, theirs = (
            seconds(lambda m=m, X=X, y=y: m.fit(X[:-100_000], y[:-100_000]), 1) for m in models
        )
        verdict(f"1,000,000 rows, {kind}: fit / LightGBM ({theirs:.1f} s)", ours / theirs, 1)
        ours, theirs = (1 - m.score(X[-100_000:], y[-100_000:]) for m in models)
        verdict(f"1,000,000 rows, {kind}: error / LightGBM ({theirs:.4f})", ours / theirs, 1)
    verdict("1,000,000 rows: MB beyond the input", fit_megabytes(10**6, 20), 500)


def adult():
    [(_, X, y, *_)] = data_sets(names=["adult"])
    ours, (theirs, frame) = AWEClassifier().fit(X, y), peer("lightgbm", X)
    with tempfile.TemporaryDirectory() as folder:
        ours.save(Path(folder, "m.awe"))
        verdict("adult: MB of the model file", Path(folder, "m.awe").stat().st_size / 1e6, 10)
    row, their_row = X.iloc[[0]], frame.iloc[[0]]
    theirs.fit(frame, y)
    verdict(
        "adult: one row / LightGBM",
        seconds(lambda: ours.predict_proba(row), 300)
        / seconds(lambda: theirs.predict_proba(their_row), 300),
        0.25,
    )


def beside_forests():
    tables = []
    for kind, model in (("classification", AWEClassifier), ("regression", AWERegressor)):
        ours = scorecard.measure(DATA / kind, lambda X, model=model: (model(n_jobs=1), X))
        tables.append(
            ours
            / scorecard.measure(DATA / kind, scorecard.peer("random_forest", kind == "regression"))
        )
    for job in ("fit", "predict"):
        ratios = pd.concat(tables)[job]
        verdict(f"{job} / random forest, on the worst set ({ratios.idxmax()})", ratios.max(), 1)


if __name__ == "__main__":
    awkward_columns()
    million_rows()
    adult()
    beside_forests()
