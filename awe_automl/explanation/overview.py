"""A lattice as a whole, from its counts alone."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from awe_automl.binning.conditions import bin_labels
from awe_automl.data import AnyArray, Floats
from awe_automl.data.table import positions_of
from awe_automl.explanation.evidence import Evidence, Reasons
from awe_automl.explanation.picking import merge_same, pick_distinct
from awe_automl.model.counts import Counts
from awe_automl.model.fitted import FittedModel

# The strongest links that are merged into combinations: so many, and more for each line wanted.
_CANDIDATES, _CANDIDATES_A_LINE = 2000, 20


class Overview:
    """Summaries of every link, each weighted by the training rows that meet it.

    They name no category that has less weight than `least_named`.
    """

    def __init__(self, model: FittedModel, least_named: float = 0.0) -> None:
        self.model, self.evidence = model, Evidence(model, least_named)
        self.lattice, self.names = model.predictor.lattice, model.binning.names
        self.shares, self.terms = model.predictor.link_terms()
        self.features, self.children = self.lattice.features.astype(np.intp), self.lattice.children
        self.parents = self.lattice.parents
        self.squares = self.shares * np.einsum("ij,ij->i", self.terms, self.terms)
        self.link_to = np.zeros(self.lattice.n_nodes, dtype=np.intp)
        self.link_to[self.children] = np.arange(len(self.children))

    def default_output(self, label: Any) -> int:
        return self.model.target.output_of(label, self.model.target.n_outputs - 1)

    def importances(self) -> Floats:
        totals = np.bincount(self.features, self.squares, len(self.names)).astype(np.float64)
        return totals / totals.sum() if totals.sum() else totals

    def pairs(self, top: int) -> pd.DataFrame:
        first = self.features[self.link_to[self.parents]] if len(self.features) else self.features
        paired = (self.parents > 0) & (first != self.features)
        keys = np.minimum(first, self.features) * len(self.names) + np.maximum(first, self.features)
        ids, distinct = pd.factorize(keys[paired])
        strengths = np.bincount(ids, self.squares[paired]) / (self.squares.sum() or 1)
        order = np.argsort(-strengths, kind="stable")[:top]
        names = np.array(self.names, dtype=object)
        first, second = np.divmod(distinct[order], len(names))
        return pd.DataFrame(
            {"first": names[first], "second": names[second], "strength": strengths[order]}
        )

    @cached_property
    def _effects(self) -> list[Floats]:
        effects = self.model.target.for_each_class(
            self.lattice.effects_by_code(self.shares, self.terms)
        )
        return np.split(effects, np.cumsum(self.model.binning.n_codes)[:-1])

    def by_code(self, feature: int) -> tuple[Counts, Floats]:
        """A feature's counts and effects, each with a line for every code."""
        return self.model.code_counts(feature)[1:], self._effects[feature]

    def effects(self, feature: Any, label: Any) -> pd.DataFrame:
        (position,) = positions_of([feature], self.names, "feature")
        output = self.default_output(label)
        counts, effects = self.by_code(position)
        bins = self.model.binning.features[position]
        labels = [f"({bins.ignored})"] * bins.n_codes if bins.ignored else bin_labels(bins)
        statistics = self.evidence.statistics(counts, output)
        return pd.DataFrame({"bin": labels, **statistics, "effect": effects[:, output]})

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
            picked,
            self.parents[self.link_to[picked]],
            output,
            contribution=moved[order] * sizes[0] / sizes[picked],
            influence=influences[order],
        )
