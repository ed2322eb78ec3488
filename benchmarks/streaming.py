"""`awe predict` on a clean CSV of 1 GB: its time and memory. Linux only.

python -m benchmarks.streaming [--against OTHER_RELEASES_AWE]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.support import generated, verdict

PEER = """
import sys, lightgbm, pandas as pd
types = {name: "category" for name in ("plan", "town")}
training = pd.read_csv("train.csv", dtype=types)
model = lightgbm.LGBMClassifier(verbose=-1).fit(training.drop(columns="y"), training["y"])
for rows in pd.read_csv(sys.argv[1], dtype=types, chunksize=100_000):
    pd.DataFrame(model.predict_proba(rows.drop(columns="y"))).to_csv(sys.stdout, index=False)
"""


def write_files():
    X, y = generated("clusters", 200_000, 12)
    random = np.random.default_rng(0)
    frame = pd.DataFrame(X.round(4)).add_prefix("x")
    frame["plan"] = random.choice(["monthly", "yearly", "family"], len(frame))
    frame["town"] = random.choice(["New York", "Leeds", "São Paulo", "Oslo"], len(frame))
    frame = frame.mask(random.random(frame.shape) < 0.01).assign(y=y)
    frame[:20_000].to_csv("train.csv", index=False)
    header, rows = frame.to_csv(index=False).encode().split(b"\n", 1)
    for name, n_bytes in (("small.csv", 2**28), ("large.csv", 2**30)):
        with Path(name).open("wb") as file:
            file.writelines([header + b"\n", *[rows] * round(n_bytes / len(rows))])


def run(*command):
    """Its wall time, and its peak memory in MB."""
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", type=os.path.abspath, help="the `awe` of another release")
    other, ours = parser.parse_args().against, Path(sys.executable).with_name("awe")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        write_files()
        train = "train train.csv --target y --trials 0 --no-track --out m.awe"
        run(other or ours, *train.split())
        seconds, megabytes = run(ours, "predict", "m.awe", "large.csv")
        verdict("seconds", seconds)
        verdict("peak memory, MB", megabytes)
        quarter = run(ours, "predict", "m.awe", "small.csv")[1]
        verdict("peak memory / that for a quarter of the file", megabytes / quarter, at_most=1.2)
        peer_seconds = run(sys.executable, "-c", PEER, "large.csv")[0]
        verdict("time / a script of pandas and LightGBM", seconds / peer_seconds, at_most=0.5)
        if other:
            old_seconds, old_megabytes = run(other, "predict", "m.awe", "large.csv")
            verdict("time / the other release", seconds / old_seconds, at_most=1.1)
            verdict("peak memory / the other release", megabytes / old_megabytes)


if __name__ == "__main__":
    main()
