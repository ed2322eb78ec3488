"""What the selectors find: subsets of columns, best first, as arrays (subsets, columns in each)."""

from dataclasses import dataclass

import numpy as np

from awe_automl.data import AnyArray, Floats, read_only
from awe_automl.data.table import Schema
from awe_automl.model.target import Classes


class _Locked:
    def __post_init__(self) -> None:
        for field in vars(self).values():
            if isinstance(field, np.ndarray):
                read_only(field)


@dataclass(frozen=True, eq=False)
class VotingSubsets(_Locked):
    """A column votes for the second class where it is above its threshold, unless negated."""

    schema: Schema
    target: Classes
    subsets: AnyArray
    negations: AnyArray
    scores: Floats
    thresholds: Floats  # of every column


@dataclass(frozen=True, eq=False)
class RidgeSubsets(_Locked):
    """Ridge regressions on standardized columns, and their errors."""

    schema: Schema
    subsets: AnyArray
    coefficients: Floats
    losses: Floats


@dataclass(frozen=True, eq=False)
class Submodels(_Locked):
    """Ridge regressions, with the scaling of every column that they apply to."""

    schema: Schema
    subsets: AnyArray
    coefficients: Floats
    means: Floats
    scales: Floats
