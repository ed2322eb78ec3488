"""A uniform sample of a frame, drawn partition by partition."""

from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np
import pandas as pd

from awe_automl.data.targets import MAX_CLASSES

# The column that holds each sampled row's random draw.
DRAW = "__awe_automl_draw__"


def _concatenated(samples: list[pd.DataFrame]) -> pd.DataFrame:
    """pandas turns categories into plain values where the pieces' levels differ."""
    frame = pd.concat(samples, ignore_index=True)
    for name in frame:
        dtypes = [sample[name].dtype for sample in samples]
        declared = [dtype for dtype in dtypes if isinstance(dtype, pd.CategoricalDtype)]
        if declared and not isinstance(frame[name].dtype, pd.CategoricalDtype):
            frame[name] = pd.Categorical(
                frame[name], _merged_levels(name, declared), declared[0].ordered
            )
    return frame


def _merged_levels(name: Any, dtypes: list[pd.CategoricalDtype]) -> list[Any] | None:
    """An order of the levels that agrees with each partition's; None if they have no order."""
    if not dtypes[0].ordered:
        return None
    if all(dtype.categories.is_monotonic_increasing for dtype in dtypes):
        return sorted({level for dtype in dtypes for level in dtype.categories})
    sorter: TopologicalSorter[Any] = TopologicalSorter()
    for dtype in dtypes:
        for position, level in enumerate(dtype.categories):
            sorter.add(level, *dtype.categories[max(position - 1, 0) : position])
    try:
        return list(sorter.static_order())
    except CycleError:
        raise ValueError(
            f"The partitions put the levels of {name!r} in different orders. Give them all one "
            "CategoricalDtype."
        ) from None


def merge_samples(samples: list[pd.DataFrame], target: str | None, n_rows: int) -> pd.DataFrame:
    """The rows with the smallest draws, which are a uniform sample, and one row of each class."""
    frame = _concatenated(samples)
    ordered = frame.iloc[np.argsort(frame[DRAW].to_numpy())]
    kept = np.arange(len(ordered)) < n_rows
    if target is not None and ordered[target].nunique() <= MAX_CLASSES:
        kept |= ~ordered[target].duplicated().to_numpy()
    return ordered[kept]


def sample_partition(
    partition: pd.DataFrame, seed: tuple[int, int], target: str | None, n_rows: int
) -> pd.DataFrame:
    draws = np.random.default_rng(seed).random(len(partition))
    kept = draws <= (np.partition(draws, n_rows)[n_rows] if len(draws) > n_rows else 1)
    if target is not None:
        kept |= ~partition[target].duplicated().to_numpy()
    return partition[kept].assign(**{DRAW: draws[kept]})
