"""Fits a threshold lattice on a Dask frame: conditions from a sample, counts from every row."""

from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier

from awe_automl.data import show_few
from awe_automl.distributed.sampling import DRAW, merge_samples, sample_partition
from awe_automl.estimators.averaged.estimators import AveragedEstimator
from awe_automl.estimators.averaged.recounting import Sums, sums_in
from awe_automl.estimators.inner_fits import inner_fits
from awe_automl.parameters import seed_of

# Each task adds up this many results, so that no process holds many copies of the counts.
_FAN_IN = 4
# A wide frame's sample is cut to so many cells, which one process holds, but no further.
_MOST_SAMPLED_CELLS, _LEAST_SAMPLED_ROWS = 20_000_000, 10_000


def _count(model: AveragedEstimator, partition: pd.DataFrame, target: str) -> Sums:
    if partition.empty:
        return Sums(*map(np.zeros_like, sums_in(model.model_)))
    return model.count_rows(partition.drop(columns=target), partition[target])


def _add(counts: list[Sums]) -> Sums:
    return reduce(Sums.plus, counts)


def _reduce(delayed: Any, tasks: list[Any], combine: Any, *arguments: Any) -> Any:
    while True:
        groups = [tasks[begin : begin + _FAN_IN] for begin in range(0, len(tasks), _FAN_IN)]
        tasks = [delayed(combine)(group, *arguments) for group in groups]
        if len(tasks) == 1:
            return tasks[0].compute()


def fit(estimator: Any, dask_frame: Any, target: str, sample_rows: int = 300_000) -> Any:
    """Fit a copy of an `AWEClassifier` or `AWERegressor` on a Dask frame, with Dask's scheduler.

    Bins, conditions and calibration come from a uniform sample of at most `sample_rows` rows (fewer
    for a wide frame). Every row is then counted. The result is an ordinary model.
    """
    if not isinstance(estimator, AveragedEstimator):
        raise TypeError(
            "Only the counts of AWEClassifier and AWERegressor add up; got "
            f"{type(estimator).__name__}. Pass one of those, or call its own fit on rows that one "
            "machine can hold."
        )
    try:
        from dask.delayed import delayed
    except ImportError:
        raise ImportError(
            "distributed.fit needs Dask. Install this package's 'dask' extra."
        ) from None
    if not hasattr(dask_frame, "to_delayed"):
        raise TypeError("dask_frame must be a Dask DataFrame. For other data, call estimator.fit.")
    if target not in dask_frame.columns:
        raise ValueError(
            f"The frame has no column {target!r}. Name one of {show_few(dask_frame.columns)}."
        )
    partitions, seed = dask_frame.to_delayed(), seed_of(estimator.random_state)
    n_rows = min(
        sample_rows, max(_LEAST_SAMPLED_ROWS, _MOST_SAMPLED_CELLS // len(dask_frame.columns))
    )
    label = target if is_classifier(estimator) else None
    samples = [
        delayed(sample_partition)(part, (seed, index), label, n_rows)
        for index, part in enumerate(partitions)
    ]
    sample = _reduce(delayed, samples, merge_samples, label, n_rows).drop(columns=DRAW)
    with inner_fits():  # this model has counted only the sample
        model = clone(estimator).fit(sample.drop(columns=target), sample[target])
    del sample
    # Dask runs a task on each of its threads, so a task takes only one.
    shared = delayed(model.set_params(n_jobs=1), traverse=False)
    counts = _reduce(delayed, [delayed(_count)(shared, part, target) for part in partitions], _add)
    return model.set_params(n_jobs=estimator.n_jobs).set_counts(*counts)
