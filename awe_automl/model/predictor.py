"""What every predictor gives: scores, and the evidence behind them."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from awe_automl.data import AnyArray, Codes, Floats
from awe_automl.model.counts import Counts
from awe_automl.model.lattice import Lattice


class Contributions(NamedTuple):
    """`base + by_feature.sum(axis=1) + rest` equals `scores`."""

    scores: Floats  # (rows, width)
    by_feature: Floats  # (rows, features, width)
    base: Floats  # (width,)
    rest: Floats | float = 0.0


class Trace(NamedTuple):
    """The links that one row meets, parents before children."""

    parents: list[int]
    links: list[int]
    flows: Floats  # (links, width or 1): the share of the row's evidence that passes along each
    contributions: Floats  # (links, width)


class Predictor(ABC):
    """Turns codes into scores, with `width` columns: K, or just the second of two classes."""

    @property
    @abstractmethod
    def totals(self) -> Counts:
        """All the training rows, as one group."""

    @property
    @abstractmethod
    def n_lines(self) -> int:
        """The number of its counted combinations: nodes, or the cells of tables."""

    @property
    @abstractmethod
    def base(self) -> Floats:
        """(width,): the scores that contributions are measured from."""

    @abstractmethod
    def scores(self, codes: Codes, n_threads: int) -> Floats:
        """(rows, width)."""

    @abstractmethod
    def contributions(self, codes: Codes, n_threads: int) -> Contributions:
        """The scores, with each feature's part in them."""

    @abstractmethod
    def shapley_values(self, codes: Codes, n_threads: int) -> Contributions:
        """The same, as exact Shapley values. Raises ValueError if it has none."""

    @abstractmethod
    def code_groups(self, feature: int) -> AnyArray:
        """A number for each code of a feature. Codes with the same number give the same scores."""


class LatticePredictor(Predictor):
    """A predictor whose combinations refine each other."""

    @property
    @abstractmethod
    def lattice(self) -> Lattice:
        """The combinations that it predicts from, with their counts."""

    @property
    def totals(self) -> Counts:
        return self.lattice.counts[0]

    @property
    def n_lines(self) -> int:
        return self.lattice.n_nodes

    def code_groups(self, feature: int) -> AnyArray:
        codes = np.arange(self.lattice.binning.n_codes[feature])
        return codes if self.lattice.is_used[feature] else np.zeros_like(codes)

    @abstractmethod
    def trace(self, row: Codes) -> Trace:
        """One row's way through the lattice."""

    @abstractmethod
    def link_terms(self) -> tuple[Floats, Floats]:
        """For each link, the share of training rows that meet it, and what it adds for them."""
