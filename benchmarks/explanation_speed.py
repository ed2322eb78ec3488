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
# TreeExplainer takes the same time for each row, so it is timed on fewer.
N_THEIRS = 2000


def seconds_a_row_of_shap(X, y, rows, regression, **settings):
    model, frame = peer("lightgbm", X, regression)
    explainer = shap.TreeExplainer(model.set_params(**settings).fit(frame, y))
    return seconds(partial(explainer.shap_values, frame.iloc[rows]), 1) / len(rows)


def reason_codes():
    ratios = {}
    for name, X, y, *_, regression in all_data_sets():
        if len(X) < N_CODED // 10:
            continue
        rows = np.random.default_rng(0).integers(len(X), size=N_CODED)
        theirs, batch = seconds_a_row_of_shap(X, y, rows[:N_THEIRS], regression), X.iloc[rows]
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
    }


def shapley_values():
    ratios = {}
    for name, X, y, *_, regression in all_data_sets():
        rows = np.random.default_rng(0).integers(len(X), size=N_SHAPLEY)
        for kind in ("averaged", "boosted"):
            model = family(kind, regression)().fit(X, y).set_params(n_jobs=1)
            ours = seconds(partial(model.explain, X.iloc[rows], method="shapley"), 1) / N_SHAPLEY
            theirs = seconds_a_row_of_shap(X, y, rows[:64], regression, **like(model))
            ratios[name, kind] = ours / theirs
    table = pd.Series(ratios).unstack()
    print(table.round(3).to_string())
    for kind in table:
        verdict(f"{kind}: Shapley values / TreeExplainer", geometric_mean(table[kind]), 0.2)
        verdict(f"  on the worst set ({table[kind].idxmax()})", table[kind].max(), 0.2)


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
