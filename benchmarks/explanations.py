"""How much of a prediction five reasons account for, beside SHAP, and how steady they are."""

import warnings

import numpy as np
import pandas as pd
import shap

from benchmarks.support import FAMILIES, all_data_sets, family, geometric_mean, peer, verdict

N_ROWS, N_READ = 1000, 40  # explained, and written out as sentences


def largest(contributions, top):
    return np.argsort(-np.abs(contributions), axis=1, kind="stable")[:, :top]


def share_of_five(contributions, moves):
    five = np.take_along_axis(contributions, largest(contributions, 5), axis=1).sum(axis=1)
    return 1 - np.abs(moves - five).sum() / np.abs(moves).sum()


def shap_share(X, y, train, test, regression):
    model, frame = peer("lightgbm", X, regression)
    rows = frame.iloc[test]
    values = shap.TreeExplainer(model.fit(frame.iloc[train], y[train])).shap_values(rows)
    if values.ndim == 3:
        values = values[np.arange(len(rows)), :, model.predict(rows)]
    return share_of_five(values, values.sum(axis=1))


def agreement(first, second):
    """The share of a row's four largest reasons that both have. A feature at 0 is no reason."""
    ones, others = (
        [set(top[row[top] != 0]) for row, top in zip(values, largest(values, 4), strict=True)]
        for values in (first, second)
    )
    pairs = zip(ones, others, strict=True)
    return np.mean([len(one & other) / max(len(one), len(other), 1) for one, other in pairs])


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


def measure(name, X, y, train, test, regression):
    training, rows, positions = X.iloc[train], X.iloc[test], np.arange(len(test))
    models = [
        family(name, regression)(random_state=seed).fit(training, y[train]) for seed in (0, 1)
    ]
    explanation, again = (model.explain(rows) for model in models)
    outputs = [explanation.output(row) for row in positions]
    first, second = (each.contributions[positions, :, outputs] for each in (explanation, again))
    moves = explanation.predictions[positions, outputs] - explanation.base_values[outputs]
    top, chance = (largest(key, 3) for key in (first, np.random.default_rng(1).random(first.shape)))
    moved = [movement(models[0], rows, training, features, outputs) for features in (top, chance)]
    lines = pd.concat([explanation.reasons(row)["reason"] for row in range(N_READ)])
    return {
        "share": share_of_five(first, moves),
        "agreement": agreement(first, second),
        "faithfulness": moved[0] / moved[1],
        "contrary": lines.str.contains(", but ").mean(),
    }


def main():
    warnings.simplefilter("ignore")
    results = {}
    for name, X, y, train, test, regression in all_data_sets():
        test = np.random.default_rng(0).permutation(test)[:N_ROWS]
        results[name] = {("SHAP", "share"): shap_share(X, y, train, test, regression)}
        for kind in FAMILIES:
            found = measure(kind, X, y, train, test, regression)
            results[name] |= {(kind, key): value for key, value in found.items()}
    table = pd.DataFrame(results).T
    print(table.round(3).to_string())
    theirs = table["SHAP", "share"].mean()
    verdict("SHAP on LightGBM: share of the move in the top five", theirs)
    for kind in FAMILIES:
        means = table[kind].mean()
        verdict(
            f"{kind}: share of the move in the top five", means["share"], at_least=theirs - 0.05
        )
        least = 0.93 if kind == "tables" else 0.8
        verdict(f"{kind}: top four shared by seeds 0 and 1", means["agreement"], at_least=least)
        faithfulness = geometric_mean(table[kind, "faithfulness"])
        verdict(f"{kind}: movement from the top three / random ones", faithfulness, at_least=2)
        verdict(f"{kind}: reasons whose band points the other way", means["contrary"])


if __name__ == "__main__":
    main()
