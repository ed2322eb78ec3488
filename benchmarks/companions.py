"""Match counting beside brute-force k-NN, and the selectors beside the most correlated columns."""

import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.linear_model import Ridge
from sklearn.metrics import matthews_corrcoef
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier
from threadpoolctl import threadpool_limits

from awe_automl import BinaryVoteSelector, LinearSubsetSelector, MatchClassifier
from benchmarks.support import data_sets, seconds, verdict


def matching():
    X, X_test, y, _ = train_test_split(
        *load_digits(return_X_y=True), test_size=1 / 3, random_state=42
    )
    random = np.random.default_rng(0)
    rows = random.integers(len(X), size=100_000)
    many = np.clip(X[rows] + random.integers(-2, 3, (100_000, 64)) * (X[rows] > 0), 0, 16)
    for name, data, repeats in (("digits", (X, y), 20), ("100,000 rows", (many, y[rows]), 2)):
        models = (
            KNeighborsClassifier(algorithm="brute"),
            MatchClassifier("exact", n_jobs=1),
            MatchClassifier("graded", n_jobs=1),
        )
        knn, *ours = (
            seconds(lambda m=m, data=data: m.fit(*data).predict(X_test), repeats) for m in models
        )
        for match, taken in zip(("exact", "graded"), ours, strict=True):
            verdict(f"{name}: {match} match / k-NN ({knn * 1e3:.0f} ms)", taken / knn, 0.5)


def most_correlated(X, y):
    with np.errstate(invalid="ignore", divide="ignore"):
        correlations = np.nan_to_num([np.corrcoef(column, y)[0, 1] for column in X.T])
    columns = np.argsort(-np.abs(correlations))[:5]
    return columns, correlations[columns] < 0


def selection_scores(X, y, seed):
    X, X_test, y, y_test = train_test_split(X, y, test_size=1 / 3, random_state=seed)
    scores = {}
    for name, columns in (
        ("linear", LinearSubsetSelector().fit(X, y).subsets_[0]),
        ("top five", most_correlated(X, y)[0]),
    ):
        errors = Ridge(0.01).fit(X[:, columns], y).predict(X_test[:, columns]) - y_test
        scores[f"RMSE, {name}"] = np.sqrt(np.mean(errors**2)) / y.std()
    if len(set(y)) == 2:
        columns, negated = most_correlated(X.mean(axis=0) < X, y)
        votes = ((X_test > X.mean(axis=0))[:, columns] ^ negated).mean(axis=1) > 0.5
        for name, predicted in (
            ("vote", BinaryVoteSelector().fit(X, y).predict(X_test)),
            ("top five", votes),
        ):
            scores[f"MCC, {name}"] = matthews_corrcoef(y_test, predicted)
            scores[f"accuracy, {name}"] = np.mean(predicted == y_test)
    return scores


def selection():
    X, y = load_breast_cancer(return_X_y=True)
    splits = [
        train_test_split(X.mean(axis=0) < X, y, test_size=1 / 3, random_state=seed)
        for seed in range(3)
    ]
    selector = BinaryVoteSelector(preselect=0.8, subsample=0.5, n_draws=100, oob_score=True)
    verdict(
        "breast cancer: ms for the vote on all three splits",
        1e3 * seconds(lambda: [selector.fit(a, b).predict(c) for a, c, b, _ in splits]),
        58,
    )
    lines = {}
    for name, X, y, *_ in (*data_sets(), *data_sets("regression")):
        X = X.select_dtypes("number")
        # With five columns or fewer there is nothing to select, and many classes are not a number.
        if X.shape[1] > 5 and (len(set(y)) == 2 or len(set(y)) > 26):
            X = X.fillna(X.mean()).to_numpy(float)
            lines[name] = pd.DataFrame([selection_scores(X, y, seed) for seed in range(10)]).mean()
    print(pd.DataFrame(lines).T.round(3).to_string(na_rep=""))


if __name__ == "__main__":
    with threadpool_limits(1):
        matching()
        selection()
