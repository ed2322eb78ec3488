"""Predictors that add up one value from each of many trees: averaged and boosted lattices."""

from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.polynomial.legendre import leggauss

from awe_automl import _core
from awe_automl.binning.coding import Binning
from awe_automl.data import AnyArray, Codes, Floats, LockedArrays, read_only, weighted_sum
from awe_automl.model.counts import Counts
from awe_automl.model.lattice import Lattice
from awe_automl.model.predictor import Contributions, LatticePredictor, Trace
from awe_automl.model.target import Target


class Route(IntEnum):
    """Where a row goes at a split. One that stops takes the value of the node that it is at."""

    STOP = 0
    LEFT = 1
    RIGHT = 2


class Nodes(NamedTuple):
    """Trees as plain arrays. A row's score is `values[0]` plus that of its last node in each tree.

    Split s divides the node `parent[s]` into the nodes 2s + 1 (left) and 2s + 2 (right). Node 0 is
    all rows, and each split of it starts a tree; a row that stops there gets nothing from it.
    A number bin or a category goes left if its code is below `n_left` or, where `set_start` is not
    -1, if bit `code` is set in the bytes from `sets[set_start]` on, lowest bit first.
    """

    parent: AnyArray  # (splits,), like the next five
    feature: AnyArray
    n_left: AnyArray
    set_start: AnyArray
    missing: AnyArray  # the `Route` of a missing value
    unseen: AnyArray  # and that of a value with neither a number bin nor a category
    sets: AnyArray
    values: Floats  # (nodes, width)
    sums: Floats  # (nodes, sums), as in `Counts`


def _code_layouts(binning: Binning) -> list[tuple[int, int, int]]:
    return [(bins.n_known, bins.other_code, bins.missing_code) for bins in binning.features]


@dataclass(frozen=True, eq=False)
class Forest:
    """Trees as the core walks them: under one shared root, and so a lattice."""

    core: _core.Additive
    lattice: Lattice

    @classmethod
    def of(cls, core: _core.Additive, binning: Binning, target: Target) -> Self:
        return cls(core, Lattice(core.lattice, binning, target.counts(core.lattice.sums)))

    @classmethod
    def from_nodes(cls, nodes: Nodes, binning: Binning, target: Target) -> Self:
        """Raises ValueError unless the nodes are sound trees over these bins."""
        core = _core.Additive.from_nodes(nodes._asdict(), _code_layouts(binning), target.n_classes)
        return cls.of(core, binning, target)

    def nodes(self) -> Nodes:
        splits = self.core.splits(_code_layouts(self.lattice.binning))
        return Nodes(**splits, values=self.core.values, sums=self.lattice.counts.sums)

    @cached_property
    def shapley(self) -> _core.Shapley:
        """Planning takes longer than one row's values do, so the plan is kept."""
        return _core.Shapley(self.core, leggauss)

    def __reduce__(self) -> tuple[object, ...]:
        lattice = self.lattice
        return _copied_forest, (
            self.nodes(),
            lattice.binning,
            lattice.core.n_classes,
            lattice.counts[:0],
        )


def _copied_forest(nodes: Nodes, binning: Binning, n_classes: int, no_counts: Counts) -> Forest:
    core = _core.Additive.from_nodes(nodes._asdict(), _code_layouts(binning), n_classes)
    return Forest(core, Lattice(core.lattice, binning, replace(no_counts, sums=core.lattice.sums)))


@dataclass(frozen=True, eq=False)
class Trees(LatticePredictor):
    """A link contributes its child's value less its parent's."""

    forest: Forest

    @property
    def lattice(self) -> Lattice:
        return self.forest.lattice

    @property
    def n_trees(self) -> int:
        return int(self.lattice.first_link[1]) // 2

    @property
    def base(self) -> Floats:
        base: Floats = self.forest.core.values[0]
        return base

    def nodes(self) -> Nodes:
        """The trees as plain arrays, for files and exports."""
        return self.forest.nodes()

    def scores(self, codes: Codes, n_threads: int) -> Floats:
        return self.forest.core.estimate(codes, False, n_threads)[0]

    def contributions(self, codes: Codes, n_threads: int) -> Contributions:
        return Contributions(*self.forest.core.estimate(codes, True, n_threads), self.base)

    def shapley_values(self, codes: Codes, n_threads: int) -> Contributions:
        """A feature that is not known sends a row to both sides, as the training rows went."""
        values = self.forest.shapley.values(codes, n_threads)
        mean_score = self.base + weighted_sum(*self.link_terms())
        return Contributions(self.scores(codes, n_threads), values, mean_score)

    def trace(self, row: Codes) -> Trace:
        trace = self.forest.core.trace(row)
        links = trace.links
        flows = self._flows(self.lattice.children[links]) / max(self.n_trees, 1)
        return Trace(trace.parents, links, flows[:, None], trace.contributions)

    def _flows(self, nodes: AnyArray) -> Floats:
        """The share of a tree's evidence that reaches each of these nodes."""
        return np.ones(len(nodes))

    def link_terms(self) -> tuple[Floats, Floats]:
        children, parents = self.lattice.children, self.lattice.parents
        values, sizes = self.forest.core.values, self.lattice.counts.sizes
        terms = values[children] - values[parents] * (parents > 0)[:, None]
        return sizes[children] / sizes[0], terms


class Support(NamedTuple):
    """A combination of n rows is trusted by `min(1, (n / n_max_classify) ** noise_exponent)`."""

    n_max_classify: float
    noise_exponent: float

    def of(self, sizes: Floats) -> Floats:
        return _core.support(sizes, self.n_max_classify, self.noise_exponent)


@dataclass(frozen=True, eq=False)
class AveragedTrees(Trees):
    """Values that sum to a weighted average of the frequencies, or means, that a row meets."""

    support: Support

    @classmethod
    def from_counts(
        cls, counted: _core.Lattice, support: Support, binning: Binning, target: Target
    ) -> Self:
        return cls(Forest.of(_core.average(counted, *support), binning, target), support)

    def with_sums(self, sums: Floats, target: Target) -> Self:
        """The same conditions with other counts, and the values that follow from those."""
        counted = self.lattice.core.with_sums(sums)
        return self.from_counts(counted, self.support, self.lattice.binning, target)

    def count(self, codes: Codes, values: Floats, weights: Floats | None, n_threads: int) -> Floats:
        """The sums that these rows give to each node of the lattice."""
        return self.forest.core.count(codes, values, weights, n_threads)

    def _flows(self, nodes: AnyArray) -> Floats:
        counts = self.lattice.counts
        sizes = counts[nodes].sizes
        return self.support.of(sizes) * (sizes > 0) / self.support.of(counts[0].sizes)


@dataclass(frozen=True, eq=False)
class Corrections(LockedArrays):
    """The splits at which the data contradicted monotonic advice."""

    splits: AnyArray  # whose left side is the low one
    steps: Floats  # (splits, 4): of the low and the high side before, then after, correction

    @classmethod
    def of(cls, table: Floats) -> Self:
        """From a line for each split: its left node, and then its steps."""
        return cls(table[:, 0].astype(np.intp) // 2, table[:, 1:])


@dataclass(frozen=True, eq=False)
class BoostedTrees(Trees):
    """Each tree is a step of one round. `corrections` is None if there was no advice."""

    rounds: AnyArray
    corrections: Corrections | None = None

    def __post_init__(self) -> None:
        read_only(self.rounds)
        if self.rounds.shape != (self.n_trees,):
            raise ValueError("the rounds do not match the trees")

    @property
    def n_rounds(self) -> int:
        return int(self.rounds.max()) + 1 if len(self.rounds) else 0

    def rounds_of(self, nodes: AnyArray) -> AnyArray:
        """The round that grew each of these nodes. A tree's nodes are consecutive."""
        first_nodes = self.lattice.children[: 2 * self.n_trees : 2]
        return np.asarray(self.rounds[np.searchsorted(first_nodes, nodes, "right") - 1])
