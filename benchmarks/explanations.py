"""Explanations beside SHAP's TreeExplainer, and how faithful and short they are."""

import warnings

import numpy as np
import shap

from awe_automl import AWEClassifier, AWERegressor
from benchmarks.support import data_sets, geometric_mean, peer, seconds, verdict


def movement(model, rows, training, features, outputs):
    """The mean change in prediction when each row's `features` come from random training rows."""
    random, changed = np.random.default_rng(0), rows.copy()
    donors = training.iloc[random.integers(len(training), size=len(rows))].set_axis(rows.index)
    for position, name in enumerate(rows.columns):
        changed[name] = rows[name].mask((features == position).any(axis=1), donors[name])
    before, after = (
        model.explain(frame).predictions[np.arange(len(rows)), outputs] for frame in (rows, changed)
    )
    return np.abs(after - before).mean()


def measure(X, y, train, test, regression):
    model = (AWERegressor if regression else AWEClassifier)(n_jobs=1).fit(X.iloc[train], y[train])
    lightgbm, frame = peer("lightgbm", X, regression)
    explainer = shap.TreeExplainer(lightgbm.fit(frame.iloc[train], y[train]))
    rows, their_rows = X.iloc[test[:500]], frame.iloc[test[:500]]
    cost = seconds(lambda: model.explain(rows)) / seconds(
        lambda: explainer.shap_values(their_rows), 1
    )
    explanation = model.explain(rows)
    lengths = [
        len(conditions)
        for row in range(30)
        for conditions in explanation.reasons(row)["conditions"]
    ]
    outputs = [explanation.output(row) for row in range(len(rows))]
    sizes = np.abs(explanation.contributions[np.arange(len(rows)), :, outputs])
    top, chance = (
        np.argsort(-key, axis=1)[:, :3]
        for key in (sizes, np.random.default_rng(1).random(sizes.shape))
    )
    moved = [movement(model, rows, X.iloc[train], features, outputs) for features in (top, chance)]
    return cost, np.median(lengths), moved[0] / moved[1]


def main():
    warnings.simplefilter("ignore")
    results = []
    for kind in ("classification", "regression"):
        for name, *data in data_sets(kind):
            results.append(measure(*data, kind == "regression"))
            print(
                "{:<20}cost {:.3f}, conditions {:.0f}, faithfulness {:.1f}".format(
                    name, *results[-1]
                )
            )
    costs, lengths, faithfulness = zip(*results, strict=True)
    verdict("contributions / TreeExplainer on LightGBM", geometric_mean(costs), 0.1)
    verdict("median conditions in the top five reasons, worst set", max(lengths), 3)
    verdict(
        "movement from the top three features / three random ones",
        geometric_mean(faithfulness),
        at_least=2,
    )

    [(_, X, y, train, test)] = data_sets(names=["adult"])
    model, (forest, frame) = (
        AWEClassifier(n_jobs=1).fit(X.iloc[train], y[train]),
        peer("random_forest", X),
    )
    explainer = shap.TreeExplainer(forest.fit(frame.iloc[train], y[train]))
    ours = seconds(lambda: model.explain(X.iloc[test[:1]]).reasons(0), 5)
    verdict(
        f"adult: reasons for one row ({ours * 1e3:.1f} ms) / TreeExplainer on a forest",
        ours / seconds(lambda: explainer.shap_values(frame.iloc[test[:1]]), 1),
        0.01,
    )


if __name__ == "__main__":
    main()
