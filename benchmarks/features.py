"""Times every feature through every interface on generated shapes, beside its peer if it has one.

Name shapes as arguments to run only those. Times are wall-clock seconds, on all cores.
"""

import json
import os
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

from benchmarks.support import peer, verdict, wall

# isort: split
import lightgbm
import mlflow
import numpy as np
import pandas as pd
import shap
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.linear_model import Ridge

import awe_automl
from tests.support import post, server

# rows, number columns, text columns, levels, classes, share missing
SHAPES = {
    "small": (300, 6, 2, 4, 2, 0),
    "wide": (1500, 1000, 0, 0, 2, 0),
    "tall": (300_000, 9, 1, 8, 2, 0),
    "many_classes": (8000, 12, 0, 0, 60, 0),
    "many_levels": (40_000, 4, 4, 2000, 2, 0),
    "mostly_missing": (20_000, 40, 0, 0, 2, 0.85),
    "mostly_text": (20_000, 2, 40, 12, 3, 0.05),
}
PEER_TRAIN = """
import sys, lightgbm, pandas as pd
X = pd.read_csv("data.csv")
y = X.pop("y")
X = X.astype(dict.fromkeys(X.select_dtypes("str"), "category"))
if sys.argv[1] == "train":
    model = lightgbm.LGBMClassifier(verbose=-1)
    model.fit(X[len(X) // 5:], y[len(X) // 5:]).predict_proba(X[:len(X) // 5])
    model.fit(X, y).booster_.save_model("peer.txt")
else:
    pd.DataFrame(lightgbm.Booster(model_file="peer.txt").predict(X)).to_csv(sys.stdout)
"""


def table(n_rows, n_numbers, n_texts, n_levels, n_classes, missing):
    random = np.random.default_rng(1)
    numbers = random.normal(size=(n_rows, n_numbers))
    levels = random.integers(max(n_levels, 1), size=(n_rows, n_texts))
    score = numbers[:, 0] + numbers[:, 1] * numbers[:, -1] + np.sin(levels[:, :3]).sum(axis=1)
    y = pd.qcut(score + 0.3 * random.normal(size=n_rows), n_classes, labels=False)
    X = (
        pd.DataFrame(numbers.round(4))
        .add_prefix("n")
        .join(("v" + pd.DataFrame(levels).astype(str)).add_prefix("t"))
    )
    return X.mask(random.random(X.shape) < missing), y


def command(*arguments):
    return lambda: subprocess.run(arguments, check=True, stdout=subprocess.DEVNULL)


def compare(name, ours, theirs=None, repeats=2):
    seconds = wall(ours, repeats)
    if theirs is None:
        verdict(f"  {name}, seconds", seconds)
    else:
        verdict(f"  {name} ({seconds:.3g} s) / peer", seconds / wall(theirs, repeats), 1)


def in_python(X, y, ours, theirs, frame):
    compare("fit", lambda: ours.fit(X, y), lambda: theirs.fit(frame, y), 1 if len(X) > 1000 else 3)
    compare("predict", lambda: ours.predict_proba(X), lambda: theirs.predict_proba(frame))
    row, their_row = X[:1], frame[:1]
    compare(
        "predict one row",
        lambda: ours.predict_proba(row),
        lambda: theirs.predict_proba(their_row),
        30,
    )
    explainer = shap.TreeExplainer(theirs)
    compare(
        "explain 100 rows",
        lambda: ours.explain(X[:100]),
        lambda: explainer.shap_values(frame[:100]),
    )
    compare("reasons", lambda: ours.explain(row).reasons(0))
    compare("report", ours.report, repeats=1)
    compare("save", lambda: ours.save("m.awe"), lambda: theirs.booster_.save_model("peer.txt"))
    compare(
        "load", lambda: awe_automl.load("m.awe"), lambda: lightgbm.Booster(model_file="peer.txt")
    )
    compare("drift", lambda: awe_automl.drift(ours, X))
    compare(
        "tune, time_budget=2", lambda: awe_automl.AWESearchCV(time_budget=2).fit(X, y), repeats=1
    )
    numbers = X.select_dtypes("number").fillna(0).iloc[:, :40]
    forward = SequentialFeatureSelector(Ridge(), n_features_to_select=1, cv=2)
    compare(
        "select",
        lambda: awe_automl.LinearSubsetSelector().fit(numbers, y),
        lambda: forward.set_params(n_features_to_select=min(5, numbers.shape[1] - 1)).fit(
            numbers, y
        ),
        1,
    )


def on_the_command_line(X, y):
    X.assign(y=y).to_csv("data.csv", index=False)
    awe, script = (sys.executable, "-m", "awe_automl"), (sys.executable, "-c", PEER_TRAIN)
    train = "train data.csv --target y --task classification --trials 0 --no-track --out m.awe"
    compare("awe train", command(*awe, *train.split()), command(*script, "train"), 1)
    compare(
        "awe predict", command(*awe, "predict", "m.awe", "data.csv"), command(*script, "predict"), 1
    )
    for name in ("explain", "drift"):
        compare(f"awe {name}", command(*awe, name, "m.awe", "data.csv"), repeats=1)


def served(X, y):
    numbers = X.select_dtypes("number")
    theirs = lightgbm.LGBMClassifier(verbose=-1).fit(numbers, y)
    signature = mlflow.models.infer_signature(numbers, y)
    awe_automl.mlflow.save_model(awe_automl.AWEClassifier().fit(numbers, y), "ours")
    mlflow.lightgbm.save_model(theirs, "theirs", signature=signature, pip_requirements=[])
    one, other = map(mlflow.pyfunc.load_model, ("ours", "theirs"))
    serve = ("models", "serve", "--env-manager", "local", "-m")
    with server(*serve, "ours") as our_address, server(*serve, "theirs") as their_address:
        for n_rows in (1, 1000):
            rows = numbers[:n_rows]
            body = json.dumps({"dataframe_split": json.loads(rows.to_json(orient="split"))})
            compare(
                f"pyfunc, {n_rows} rows",
                lambda r=rows: one.predict(r),
                lambda r=rows: other.predict(r),
                10,
            )
            compare(
                f"HTTP, {n_rows} rows",
                lambda b=body: post(our_address, b),
                lambda b=body: post(their_address, b),
                10,
            )


def main():
    warnings.simplefilter("ignore")
    verdict(
        "awe --help, seconds", wall(command(Path(sys.executable).with_name("awe"), "--help")), 0.3
    )
    for name in sys.argv[1:] or SHAPES:
        print(name, SHAPES[name])
        X, y = table(*SHAPES[name])
        theirs, frame = peer("lightgbm", X)
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            in_python(X, y, awe_automl.AWEClassifier(), theirs.set_params(n_jobs=-1), frame)
            on_the_command_line(X, y)
            if name in ("small", "mostly_missing"):
                served(X, y)
            os.chdir(Path.home())


if __name__ == "__main__":
    main()
