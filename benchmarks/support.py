"""Timing, data and verdicts for the benchmarks."""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import scorecard

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "ERROR")
os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
DATA = Path(os.environ.get("AWE_DATA", Path(__file__).parents[2] / "shared" / "data"))
FAMILIES = {"tables": "AWETable", "averaged": "AWE", "boosted": "AWEBoost"}


def seconds(work, repeats=3, clock=time.process_time):
    """The least of a few runs; CPU time unless another clock is given."""
    times = []
    for _ in range(repeats):
        start = clock()
        work()
        times.append(clock() - start)
    return min(times)


def wall(work, repeats=3):
    return seconds(work, repeats, time.perf_counter)


def geometric_mean(values):
    return float(np.exp(np.log(values).mean()))


def verdict(name, value, at_most=None, at_least=None):
    missed = (at_most is not None and value > at_most) or (
        at_least is not None and value < at_least
    )
    target = (
        f"at most {at_most:g}"
        if at_most is not None
        else f"at least {at_least:g}"
        if at_least
        else ""
    )
    print(f"{name:<66}{value:>10.4g}  {target}{'  MISSED' * bool(missed)}", flush=True)


def data_sets(kind="classification", names=None):
    """(name, X, y, training rows, test rows) of the scorecard's first fold."""
    for name, X, y in scorecard.data_sets(DATA / kind):
        if names is None or name in names:
            yield name, X, y, *scorecard.folds(y, kind.endswith("regression"))[0]


def all_data_sets():
    """The same for the small and the large sets, and whether each is of a number."""
    for kind in ("classification", "regression", "large/classification", "large/regression"):
        for data in data_sets(kind):
            yield *data, kind.endswith("regression")


def family(name, regression):
    """The estimator class of one of `FAMILIES`."""
    return scorecard.load(
        f"awe_automl:{FAMILIES[name]}{'Regressor' if regression else 'Classifier'}"
    )


def peer(name, X, regression=False):
    """A peer at its defaults on one thread, and X in the form that it takes."""
    return scorecard.peer(name, regression)(pd.DataFrame(X))


def error(model, X, y, train, test):
    return 1 - model.fit(X.iloc[train], y[train]).score(X.iloc[test], y[test])


def extra_megabytes(setup, work):
    """How far `work` raises the peak memory of a fresh process. Linux only."""
    code = f"""
{setup}
def status(key):
    return next(int(line.split()[1]) for line in open("/proc/self/status") if line.startswith(key))
open("/proc/self/clear_refs", "w").write("5")
before = status("VmRSS")
{work}
print((status("VmHWM") - before) / 1024)
"""
    return float(subprocess.check_output([sys.executable, "-c", code]))


def fit_megabytes(n_rows, n_columns):
    setup = "from benchmarks.support import generated\nfrom awe_automl import AWEClassifier\n"
    setup += f"X, y = generated('additive', {n_rows}, {n_columns})"
    return extra_megabytes(setup, "AWEClassifier().fit(X, y)")


def generated(kind, n_rows, n_columns=20, seed=0):
    """Two classes in clusters, or from a sum of smooth effects, which is hard on averaging."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, n_columns))
    if kind == "clusters":
        # Like make_classification, but every seed draws from the same four clusters.
        shape, clusters = np.random.default_rng(12345), random.integers(4, size=n_rows)
        for cluster in range(4):
            mixing, centre = shape.uniform(-1, 1, (10, 10)), shape.choice([-1, 1], 10)
            X[clusters == cluster, :10] = X[clusters == cluster, :10] @ mixing + centre
        return X, np.where(random.random(n_rows) < 0.025, 1 - clusters % 2, clusters % 2)
    score = X[:, :6] @ np.linspace(1, 0.3, 6) + X[:, 6] * X[:, 7] + np.sin(2 * X[:, 8])
    return X, (score + random.logistic(size=n_rows) * 0.5 > 0).astype(int)
