"""Growth of time and memory with size; with --dask, 20 million rows beside lightgbm.dask.

Those rows are in clusters, or with --additive from a sum of effects.
"""

import sys
import tempfile
import threading
import time

import pandas as pd
import psutil

import awe_automl
from benchmarks.support import fit_megabytes, generated, seconds, verdict


def cost(n_rows, n_columns):
    X, y = generated("additive", n_rows, n_columns)
    fit = seconds(lambda: awe_automl.AWEClassifier(n_jobs=1).fit(X, y), 2)
    return pd.Series({"time": fit, "memory": fit_megabytes(n_rows, n_columns)})


def growth():
    for small, large in (
        ((3000, 20), (30_000, 20)),
        ((10_000, 20), (100_000, 20)),
        ((100_000, 20), (10**6, 20)),
        ((10_000, 20), (10_000, 200)),
        ((2000, 200), (2000, 2000)),
    ):
        for name, ratio in (cost(*large) / cost(*small)).items():
            verdict(f"{name}, {large} / {small}", ratio, 12)


def timed_with_peak(work):
    """The result, its seconds, and the largest memory of any process meanwhile, in MB."""
    done, peaks = threading.Event(), []

    def watch():
        while not done.wait(0.1):
            peaks.extend(
                process.memory_info().rss
                for process in (psutil.Process(), *psutil.Process().children(True))
            )

    threading.Thread(target=watch).start()
    start = time.perf_counter()
    try:
        return work(), time.perf_counter() - start, max(peaks) / 1e6
    finally:
        done.set()


def on_dask(folder, kind):
    import dask.dataframe as dd
    import lightgbm
    from distributed import Client

    def part(seed):
        X, y = generated(kind, 250_000, seed=seed)
        return pd.DataFrame(X).add_prefix("x").assign(y=y)

    for seed in range(80):
        part(seed).to_parquet(f"{folder}/{seed}.parquet")
    test = part(80)
    y_test = test.pop("y")
    with Client(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, memory_limit=0
    ):
        frame = dd.read_parquet(folder)
        ours, our_time, peak = timed_with_peak(
            lambda: awe_automl.distributed.fit(awe_automl.AWEClassifier(), frame, "y")
        )
        verdict("MB in the largest process", peak, 1500)

        def fit_lightgbm():
            # It needs all rows in memory, and X and y in the same partitions.
            held = frame.persist()
            model = lightgbm.DaskLGBMClassifier(verbose=-1)
            return model.fit(held.drop(columns="y"), held["y"]).to_local()

        theirs, their_time, peak = timed_with_peak(fit_lightgbm)
    verdict(
        f"speed ({our_time:.0f} s) / lightgbm.dask ({their_time:.0f} s, {peak:.0f} MB)",
        their_time / our_time,
        at_least=2,
    )
    verdict(
        f"error less LightGBM's ({1 - theirs.score(test, y_test):.4f})",
        theirs.score(test, y_test) - ours.score(test, y_test),
        0.01,
    )


if __name__ == "__main__" and "--dask" in sys.argv:
    with tempfile.TemporaryDirectory() as scratch:
        on_dask(scratch, "additive" if "--additive" in sys.argv else "clusters")
elif __name__ == "__main__":
    growth()
