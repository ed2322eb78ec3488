"""A lattice as a whole, from its counts alone."""

from functools import cached_property
from typing import Any

import numpy as np

from awe_automl.data import AnyArray, Floats
from awe_automl.explanation.overview import Overview
from awe_automl.explanation.picking import merge_same, pick_distinct
from awe_automl.explanation.sentences import Reasons
from awe_automl.model.fitted import FittedModel
from awe_automl.model.predictor import LatticePredictor

# The strongest links that are merged into combinations: so many, and more for each line wanted.
_CANDIDATES, _CANDIDATES_A_LINE = 2000, 20


class LatticeOverview(Overview):
    """Its parts are the links. A pair of features is a link of one directly under the other."""

    def __init__(self, model: FittedModel, least_named: float = 0.0) -> None:
        super().__init__(model, least_named)
        assert isinstance(model.predictor, LatticePredictor)
        self.lattice = model.predictor.lattice
        self.shares, self.terms = model.predictor.link_terms()
        self.features, self.children = self.lattice.features.astype(np.intp), self.lattice.children
        self.parents = self.lattice.parents
        self.squares = self.shares * np.einsum("ij,ij->i", self.terms, self.terms)
        self.link_to = np.zeros(self.lattice.n_nodes, dtype=np.intp)
        self.link_to[self.children] = np.arange(len(self.children))

    def _feature_squares(self) -> Floats:
        return np.bincount(self.features, self.squares, len(self.names)).astype(np.float64)

    def _pair_squares(self) -> tuple[AnyArray, AnyArray, Floats]:
        above = self.features[self.link_to[self.parents]] if len(self.features) else self.features
        paired = (self.parents > 0) & (above != self.features)
        shares = self.squares[paired] / (self.squares.sum() or 1)
        return above[paired], self.features[paired], shares

    @cached_property
    def _effects(self) -> list[Floats]:
        effects = self.model.target.for_each_class(
            self.lattice.effects_by_code(self.shares, self.terms)
        )
        return np.split(effects, np.cumsum(self.model.binning.n_codes)[:-1])

    def _effects_of(self, feature: int) -> Floats:
        return self._effects[feature]

    def with_ancestors(self, links: AnyArray) -> AnyArray:
        """These links, and those on a path from the root to them, in order."""
        found = newest = np.unique(links)
        while len(newest):
            parents = self.parents[newest]
            newest = np.setdiff1d(self.link_to[parents[parents > 0]], found)
            found = np.union1d(found, newest)
        return found

    def combinations(self, top: int, label: Any, least_rows: float) -> Reasons:
        output, sizes = self.default_output(label), self.lattice.counts.sizes
        terms = self.model.target.for_each_class(self.terms)[:, output]
        strengths = self.shares * np.abs(terms)
        n_candidates = min(len(strengths), _CANDIDATES + _CANDIDATES_A_LINE * top)
        links = self.with_ancestors(np.argpartition(-strengths, n_candidates - 1)[:n_candidates])
        children, combinations = self.lattice.follow(self.parents[links].tolist(), links.tolist())
        nodes, line_of = merge_same(combinations)
        lines = np.array([line_of[child] for child in children], dtype=np.intp)
        moved = np.bincount(lines, (self.shares * terms)[links], len(nodes)).astype(np.float64)
        influences = np.abs(moved) * (sizes[nodes] >= least_rows)
        distinct = [combinations[node] for node in nodes]
        order = pick_distinct(distinct, sizes[nodes], influences, top)
        picked = [nodes[line] for line in order]
        return self.evidence.reasons(
            [distinct[line] for line in order],
            self.lattice.counts[picked],
            self.lattice.counts[self.parents[self.link_to[picked]]],
            output,
            contribution=moved[order] * sizes[0] / sizes[picked],
            influence=influences[order],
        )
