"""Fits a threshold lattice on a Dask frame: conditions from a sample, counts from every row."""

from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier

from awe_automl.data import Floats, show_few
from awe_automl.data.targets import MAX_CLASSES
from awe_automl.estimators.averaged.estimators import AveragedModel
from awe_automl.estimators.inner_fits import inner_fits

_KEY = "__awe_automl_draw__"
# Each task adds up this many results, so that no process holds many copies of the counts.
_FAN_IN = 4


def _concatenated(samples: list[pd.DataFrame]) -> pd.DataFrame:
    """pandas turns categories into plain values where the pieces' levels differ."""
    frame = pd.concat(samples, ignore_index=True)
    for name in frame:
        dtypes = [own[name].dtype for own in samples]
        declared = [own for own in dtypes if isinstance(own, pd.CategoricalDtype)]
        if declared and not isinstance(frame[name].dtype, pd.CategoricalDtype):
            frame[name] = pd.Categorical(
                frame[name], _merged_levels(name, declared), declared[0].ordered
            )
    return frame


def _merged_levels(name: Any, dtypes: list[pd.CategoricalDtype]) -> list[Any] | None:
    """An order of the levels that agrees with each partition's; None if they have no order."""
    if not dtypes[0].ordered:
        return None
    if all(own.categories.is_monotonic_increasing for own in dtypes):
        return sorted({level for own in dtypes for level in own.categories})
    sorter: TopologicalSorter[Any] = TopologicalSorter()
    for own in dtypes:
        for position, level in enumerate(own.categories):
            sorter.add(level, *own.categories[max(position - 1, 0) : position])
    try:
        return list(sorter.static_order())
    except CycleError:
        raise ValueError(
            f"The partitions put the levels of {name!r} in different orders. Give them all one "
            "CategoricalDtype."
        ) from None


def _merge_samples(samples: list[pd.DataFrame], target: str | None, n_rows: int) -> pd.DataFrame:
    """The rows with the smallest draws, which are a uniform sample, and one row of each class."""
    frame = _concatenated(samples)
    ordered = frame.iloc[np.argsort(frame[_KEY].to_numpy())]
    kept = np.arange(len(ordered)) < n_rows
    if target is not None and ordered[target].nunique() <= MAX_CLASSES:
        kept |= ~ordered[target].duplicated().to_numpy()
    return ordered[kept]


def _sample(
    partition: pd.DataFrame, seed: tuple[int, int], target: str | None, n_rows: int
) -> pd.DataFrame:
    draws = np.random.default_rng(seed).random(len(partition))
    kept = draws <= (np.partition(draws, n_rows)[n_rows] if len(draws) > n_rows else 1)
    if target is not None:
        kept |= ~partition[target].duplicated().to_numpy()
    return partition[kept].assign(**{_KEY: draws[kept]})


def _count(model: AveragedModel, partition: pd.DataFrame, target: str) -> tuple[Floats, Floats]:
    if partition.empty:
        return np.zeros_like(model.engine_.lattice.sums), np.zeros_like(model.bin_sums_)
    return model.count_rows(partition.drop(columns=target), partition[target])


def _add(counts: list[tuple[Floats, Floats]]) -> tuple[Any, ...]:
    return tuple(sum(parts) for parts in zip(*counts, strict=True))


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
    try:
        from dask.delayed import delayed
    except ImportError:
        raise ImportError(
            "distributed.fit needs Dask. Install this package's 'dask' extra."
        ) from None
    if not isinstance(estimator, AveragedModel):
        raise TypeError(
            "Only the counts of AWEClassifier and AWERegressor add up; got "
            f"{type(estimator).__name__}."
        )
    if not hasattr(dask_frame, "to_delayed"):
        raise TypeError("dask_frame must be a Dask DataFrame. For other data, call estimator.fit.")
    if target not in dask_frame.columns:
        raise ValueError(
            f"The frame has no column {target!r}. Name one of {show_few(dask_frame.columns)}."
        )
    partitions, seed = dask_frame.to_delayed(), estimator._seed()
    n_rows = min(sample_rows, max(10_000, 20_000_000 // len(dask_frame.columns)))
    label = target if is_classifier(estimator) else None
    samples = [
        delayed(_sample)(part, (seed, index), label, n_rows)
        for index, part in enumerate(partitions)
    ]
    sample = _reduce(delayed, samples, _merge_samples, label, n_rows).drop(columns=_KEY)
    with inner_fits():  # this model has counted only the sample
        model = clone(estimator).fit(sample.drop(columns=target), sample[target])
    del sample
    # Dask runs a task on each of its threads, so a task takes only one.
    shared = delayed(model.set_params(n_jobs=1), traverse=False)
    counts = _reduce(delayed, [delayed(_count)(shared, part, target) for part in partitions], _add)
    return model.set_params(n_jobs=estimator.n_jobs).set_counts(*counts)
