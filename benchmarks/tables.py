"""Table models: size, scorecards beside OptBinning's, and scale beside LightGBM."""

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification

from awe_automl import AWETableClassifier, AWETableRegressor
from benchmarks import scorecard
from benchmarks.support import (
    DATA,
    data_sets,
    extra_megabytes,
    generated,
    peer,
    seconds,
    verdict,
    wall,
)


def size():
    ratios, lines = [], []
    for kind in ("classification", "regression", "large/classification", "large/regression"):
        Model = AWETableRegressor if kind.endswith("regression") else AWETableClassifier
        for _, X, y, train, _ in data_sets(kind):
            model = Model().fit(X.iloc[train], y[train])
            ratios.append(len(model.terms_) / X.shape[1])
            lines.append(model.n_nodes_)
    verdict(f"terms / columns, median of {len(ratios)} sets", np.median(ratios), 2.5)
    verdict("lines, median", np.median(lines))
    verdict("lines, most", max(lines))


def half_of_a_scorecard():
    theirs, ours = pd.read_csv(DATA / "classification" / "scorecards.csv", index_col="data"), {}
    for name, X, y, _, _ in data_sets(names=theirs.index):
        model = AWETableClassifier(max_order=1, max_lines=int(theirs.lines[name]) // 2)
        ours[name] = pd.DataFrame(
            scorecard.class_scores(
                y[test], model.fit(X.iloc[train], y[train]).predict_proba(X.iloc[test])
            )
            for train, test in scorecard.folds(y, False)
        ).mean()
    ratio = scorecard.ratios(pd.DataFrame(ours).T, theirs)["log_loss"]
    verdict("log loss with half of the lines / OptBinning's", ratio, 0.88)


def beside_lightgbm(name, X, y, at_most=None):
    lightgbm, frame = peer("lightgbm", X)
    ours = seconds(lambda: AWETableClassifier(n_jobs=1).fit(X, y), 1)
    verdict(f"{name}: fit / LightGBM", ours / seconds(lambda: lightgbm.fit(frame, y), 1), at_most)


def million_rows(kind):
    X, y = generated(kind, 10**6)
    one, two = AWETableClassifier(n_jobs=1), AWETableClassifier(n_jobs=2)
    gains = [wall(lambda: one.fit(X, y), 1) / wall(lambda: two.fit(X, y), 1) for _ in range(5)]
    verdict(f"1,000,000 rows, {kind}: speed of two threads / one", np.median(gains), at_least=1.6)
    verdict(
        "  their greatest difference", np.abs(one.predict_proba(X) - two.predict_proba(X)).max(), 0
    )
    setup = "from benchmarks.support import generated\nfrom awe_automl import AWETableClassifier\n"
    setup += f"X, y = generated({kind!r}, 10**6)"
    verdict("  MB beyond the input", extra_megabytes(setup, "AWETableClassifier().fit(X, y)"), 500)
    beside_lightgbm("  one thread", X, y)


if __name__ == "__main__":
    size()
    half_of_a_scorecard()
    million_rows("additive")
    million_rows("clusters")
    beside_lightgbm("2,000 columns", *generated("additive", 5000, 2000), 5)
    classes = make_classification(10_000, n_informative=12, n_classes=100, random_state=0)
    beside_lightgbm("100 classes", *classes, 5)
