import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import awe_automl

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared" / "data"
CLASSIFIERS = ["AWEClassifier", "AWEBoostClassifier", "AWE_ML"]
REGRESSORS = ["AWERegressor", "AWEBoostRegressor"]
BRANCHED_CLASSIFIERS = CLASSIFIERS[:2]
BRANCHED = BRANCHED_CLASSIFIERS + REGRESSORS
LATTICES = CLASSIFIERS + REGRESSORS
TABLES = ["AWETableClassifier", "AWETableRegressor"]
# Those that predict from counts, and those of them that hold rows out of their own fit.
COUNTED = LATTICES + TABLES
HOLDING_OUT = BRANCHED + TABLES
COUNTED_CLASSIFIERS = [*CLASSIFIERS, "AWETableClassifier"]
HOLDING_OUT_CLASSIFIERS = [*BRANCHED_CLASSIFIERS, "AWETableClassifier"]
MODELS = [*COUNTED, "MatchClassifier", "MatchRegressor"]
SELECTORS = ["BinaryVoteSelector", "LinearSubsetSelector", "SubmodelFeatures"]
ESTIMATORS = [*MODELS, *SELECTORS, "Binner"]


def _for_each(names):
    return pytest.mark.parametrize("Model", [getattr(awe_automl, name) for name in names])


classifiers = _for_each(HOLDING_OUT_CLASSIFIERS)
regressors = _for_each([*REGRESSORS, "AWETableRegressor"])
# These add up steps until held-out rows stop them, and keep monotonic rules.
boosted_classifiers = _for_each(["AWEBoostClassifier", "AWETableClassifier"])
boosted_regressors = _for_each(["AWEBoostRegressor", "AWETableRegressor"])


def need(available, what):
    """Skips for want of something, except in CI, which must have it all."""
    if not available:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def shared(name):
    need(SHARED.is_dir(), "../shared/data")
    return SHARED / name


def golden(name):
    return json.loads((ROOT / "tests" / "golden" / f"{name}.json").read_text())["cases"]


def make_base(n=500, seed=0):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "tenure": random.integers(0, 72, n),
            "charge": random.uniform(20, 120, n).round(2),
            "plan": random.choice(["monthly", "yearly", "family"], n),
            "paperless": random.random(n) < 0.5,
        }
    )
    risk = 2.5 * (X.plan == "monthly") - 0.06 * X.tenure + 0.03 * X.charge - 1.5
    churns = risk + random.logistic(size=n) * 0.6 > 0
    return X, pd.Series(np.where(churns, "churn", "stay"), name="status")


def make_numbers(rng, n):
    X = pd.DataFrame(rng.normal(size=(n, 3)), columns=list("abc"))
    return X, (2 * X.a + X.b + rng.logistic(size=n) > 0).astype(int)


def task_for(name, X, y):
    """The base data in a form that the named estimator takes."""
    if name in SELECTORS:
        X = X.select_dtypes(["number", "bool"])
    if "Regressor" in name:
        y = ((y == "churn") * 10 + X.iloc[:, 0].fillna(0) / 7).rename("loss")
    return X, y


def make(name, **parameters):
    return getattr(awe_automl, name)(**parameters)


def fitted(name, X, y, **parameters):
    X, y = task_for(name, X, y)
    return make(name, **parameters).fit(X, y), X, y


def outputs(model, X):
    method = next(m for m in ("predict_proba", "transform", "predict") if hasattr(model, m))
    return np.asarray(getattr(model, method)(X))


def run_python(code, *arguments, **options):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=240, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@contextlib.contextmanager
def server(*command, health="ping", bin_folder=None):
    """Starts an MLflow server on loopback, and yields its address."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    folder = bin_folder or Path(sys.executable).parent
    environment = {**os.environ, "PATH": f"{folder}{os.pathsep}{os.environ['PATH']}"}
    arguments = [
        str(folder / "mlflow"),
        *map(str, command),
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
    ]
    process = subprocess.Popen(arguments, env=environment, start_new_session=True)
    address = f"http://127.0.0.1:{port}"
    try:
        for _ in range(600):
            assert process.poll() is None, "the server stopped"
            with (
                contextlib.suppress(OSError),
                urllib.request.urlopen(f"{address}/{health}", timeout=5),
            ):
                break
            time.sleep(0.2)
        yield address
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def post(address, body, content_type="application/json"):
    request = urllib.request.Request(
        f"{address}/invocations", body.encode(), {"Content-Type": content_type}
    )
    with urllib.request.urlopen(request, timeout=60) as response:
        return json.load(response, parse_constant=pytest.fail)["predictions"]
