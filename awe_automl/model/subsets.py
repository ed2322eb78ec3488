"""What the selectors find: subsets of columns, best first, as arrays (subsets, columns in each)."""

from dataclasses import dataclass

from awe_automl.data import AnyArray, Floats, LockedArrays
from awe_automl.data.table import Schema
from awe_automl.model.target import Classes


@dataclass(frozen=True, eq=False)
class VotingSubsets(LockedArrays):
    """A column votes for the second class where it is above its threshold, unless negated."""

    schema: Schema
    target: Classes
    subsets: AnyArray
    negations: AnyArray
    scores: Floats
    thresholds: Floats  # of every column


@dataclass(frozen=True, eq=False)
class RidgeSubsets(LockedArrays):
    """Ridge regressions on standardized columns, and their errors."""

    schema: Schema
    subsets: AnyArray
    coefficients: Floats
    losses: Floats


@dataclass(frozen=True, eq=False)
class Submodels(LockedArrays):
    """Ridge regressions, with the scaling of every column that they apply to."""

    schema: Schema
    subsets: AnyArray
    coefficients: Floats
    means: Floats
    scales: Floats
