"""Combinations of conditions, the links between them, and the training rows that meet each."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from awe_automl import _core
from awe_automl.binning.coding import Binning
from awe_automl.data import AnyArray, Floats, read_only
from awe_automl.model.counts import Counts

# For each feature that it restricts, the codes that meet a combination, as an integer's bits.
Combination = dict[int, int]


@dataclass(frozen=True, eq=False)
class Lattice:
    """A node is a combination, and a link adds one condition to it.

    Node 0 is all rows, and a child's number is above its parents'. Links are in their parents'
    order. `counts` has a line for each node.
    """

    core: _core.Lattice
    binning: Binning
    counts: Counts

    @property
    def n_nodes(self) -> int:
        return self.core.n_nodes

    @cached_property
    def first_link(self) -> AnyArray:
        """Where each node's links start, and where the last node's end."""
        return read_only(self.core.first_link)

    @cached_property
    def children(self) -> AnyArray:
        return read_only(self.core.children)

    @property
    def parents(self) -> AnyArray:
        return np.repeat(np.arange(self.n_nodes), np.diff(self.first_link))

    @cached_property
    def features(self) -> AnyArray:
        """The feature of each link's condition."""
        return read_only(self.core.features)

    @cached_property
    def is_used(self) -> AnyArray:
        """Whether each feature is in any condition."""
        return read_only(np.bincount(self.features, minlength=len(self.binning.features)) > 0)

    def follow(
        self, parents: Sequence[int], links: Sequence[int]
    ) -> tuple[list[int], dict[int, Combination]]:
        """Each link's child, and each node's combination. A parent comes before its children."""
        combinations: dict[int, Combination] = {0: {}}
        children = []
        described = self.core.describe_links(links, self.binning.n_codes)
        for parent, (child, feature, codes) in zip(parents, described, strict=True):
            children.append(child)
            if child not in combinations:
                above = combinations[parent]
                combinations[child] = {**above, feature: above.get(feature, codes) & codes}
        return children, combinations

    def effects_by_code(self, shares: Floats, terms: Floats) -> Floats:
        """A line for each code of each feature: its mean term, with the others as in training."""
        return self.core.effects_by_code(self.binning.n_codes, shares, terms)
