"""Reason codes and Shapley values beside SHAP's TreeExplainer; reasons and counterfactuals."""

import warnings
from functools import partial

import numpy as np
import pandas as pd
import shap

from benchmarks.support import (
    FAMILIES,
    all_data_sets,
    data_sets,
    family,
    geometric_mean,
    peer,
    seconds,
    verdict,
)

N_CODED, N_SHAPLEY = 100_000, 512
# LightGBM takes minutes to grow trees as large as an averaged model's of more rows.
MOST_AVERAGED_ROWS = 5000


def fitted_peer(X, y, regression, **settings):
    model, frame = peer("lightgbm", X, regression)
    return model.set_params(**settings).fit(frame, y), frame


def seconds_a_row_of_shap(model, frame, rows):
    """TreeExplainer takes the same time for each row, so it gets only enough to fill a second."""
    explainer, n_rows = shap.TreeExplainer(model), 2
    while True:
        taken = seconds(partial(explainer.shap_values, frame.iloc[rows[:n_rows]]), 1)
        if taken > 1 or n_rows == len(rows):
            return taken / n_rows
        n_rows = min(4 * n_rows, len(rows))


def reason_codes():
    ratios = {}
    for name, X, y, *_, regression in all_data_sets():
        rows = np.random.default_rng(0).integers(len(X), size=N_CODED)
        theirs, batch = seconds_a_row_of_shap(*fitted_peer(X, y, regression), rows), X.iloc[rows]
        for kind in ("tables", "boosted"):
            model = family(kind, regression)(n_jobs=1).fit(X, y)
            ours = seconds(lambda model=model, X=batch: model.explain(X).reason_codes(), 2)
            ratios[name, kind] = ours / N_CODED / theirs
    table = pd.Series(ratios).unstack()
    print(table.round(4).to_string())
    for kind, limit in (("tables", 0.02), ("boosted", 0.1)):
        verdict(f"{kind}: reason codes / TreeExplainer", geometric_mean(table[kind]), limit)
        verdict(f"  on the worst set ({table[kind].idxmax()})", table[kind].max(), limit)


def like(model):
    """The settings of a LightGBM with the same rounds and depth, and as many leaves in a tree."""
    trees = model.model_.predictor
    parents, depths = trees.nodes().parent, np.zeros(trees.n_lines, dtype=int)
    for split, parent in enumerate(parents):
        depths[2 * split + 1 : 2 * split + 3] = depths[parent] + 1
    return {
        "n_estimators": getattr(model, "n_estimators_", trees.n_trees),
        "max_depth": depths.max(),
        "num_leaves": round(len(parents) / trees.n_trees) + 1,
        "min_child_samples": 2,
        "min_data_per_group": 2,
    }


def beside_shap(kind, X, y, regression):
    """Our time over TreeExplainer's, and the share of our leaves a tree that LightGBM grew."""
    rows = np.random.default_rng(0).integers(len(X), size=N_SHAPLEY)
    model = family(kind, regression)().fit(X, y).set_params(n_jobs=1)
    ours = seconds(partial(model.explain, X.iloc[rows], method="shapley"), 2) / N_SHAPLEY
    theirs, frame = fitted_peer(X, y, regression, **like(model))
    leaves = [tree["num_leaves"] for tree in theirs.booster_.dump_model()["tree_info"]]
    return ours / seconds_a_row_of_shap(theirs, frame, rows), np.mean(leaves) / theirs.num_leaves


def shapley_values():
    for kind, most_rows in (("averaged", MOST_AVERAGED_ROWS), ("boosted", None)):
        found = {}
        for name, X, y, *_, regression in all_data_sets():
            kept = np.random.default_rng(0).permutation(len(X))[:most_rows]
            found[name] = beside_shap(kind, X.iloc[kept], y[kept], regression)
        table = pd.DataFrame(found, index=["time", "their leaves"]).T
        print(table.round(3).to_string())
        verdict(f"{kind}: Shapley values / TreeExplainer", geometric_mean(table["time"]), 0.2)
        verdict(f"  on the worst set ({table['time'].idxmax()})", table["time"].max(), 0.2)
        verdict("  the worst, leaf for leaf", table.prod(axis=1).max(), 0.2)


def single_rows():
    [(_, X, y, train, test)] = data_sets("large/classification", ["give_me_credit"])
    for kind in FAMILIES:
        model = family(kind, False)().fit(X.iloc[train], y[train]).set_params(n_jobs=1)
        rows = X.iloc[test]
        declined = rows[model.predict(rows) == 1][:100]
        explanation = model.explain(declined)
        taken = seconds(lambda e=explanation: [e.reasons(row) for row in range(len(e))])
        verdict(f"{kind}: ms for a row's reasons", taken / len(declined) * 1e3)
        times = [
            seconds(partial(model.counterfactuals, declined[row : row + 1], label=0), 2) * 1e3
            for row in range(len(declined) if kind == "tables" else 20)
        ]
        limit = 50 if kind == "tables" else None
        verdict(f"{kind}: ms for a row's counterfactuals, median", np.median(times), limit)
        verdict(f"  the longest of {len(times)}", max(times), limit)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    single_rows()
    reason_codes()
    shapley_values()
