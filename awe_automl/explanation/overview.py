"""A lattice as a whole, from its counts alone."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from awe_automl.binning.conditions import bin_labels
from awe_automl.data import AnyArray, Floats
from awe_automl.data.table import positions_of
from awe_automl.explanation.engines import sizes_of
from awe_automl.explanation.evidence import Evidence, Reasons, merge_same, pick_distinct


class Overview:
    """Summaries of every link, each weighted by the training rows that meet it."""

    def __init__(self, evidence: Evidence) -> None:
        self.evidence = evidence
        engine = evidence.engine
        self.lattice, self.names = engine.lattice, evidence.binning.schema.names
        self.shares, self.terms = engine.link_terms()
        self.features, self.children = self.lattice.features.astype(np.intp), self.lattice.children
        self.parents = engine.link_parents()
        self.squares = self.shares * np.einsum("ij,ij->i", self.terms, self.terms)
        self.link_to = np.zeros(self.lattice.n_nodes, dtype=np.intp)
        self.link_to[self.children] = np.arange(len(self.children))

    def default_output(self, label: Any) -> int:
        return self.evidence.output_of(label, self.evidence.n_classes - 1)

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
        n_codes = self.evidence.binning.n_codes
        effects = self.lattice.effects_by_code(n_codes, self.shares, self.terms)
        return np.split(self.evidence.engine.for_each_class(effects), np.cumsum(n_codes)[:-1])

    def by_code(self, feature: int) -> tuple[Floats, Floats]:
        """A feature's sums and effects, each with a line for every code."""
        return self.evidence.binning.by_feature(self.evidence.bin_sums)[feature][1:], self._effects[
            feature
        ]

    def effects(self, feature: Any, label: Any) -> pd.DataFrame:
        (position,) = positions_of([feature], self.names, "feature")
        output = self.default_output(label)
        sums, effects = self.by_code(position)
        bins = self.evidence.binning.features[position]
        labels = [f"({bins.ignored})"] * bins.n_codes if bins.ignored else bin_labels(bins)
        statistics = self.evidence.statistics(sums, output)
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
        output, n_classes = self.default_output(label), self.evidence.n_classes
        terms = self.evidence.engine.for_each_class(self.terms)[:, output]
        sizes = sizes_of(self.lattice.sums, n_classes)
        strengths = self.shares * np.abs(terms)
        n_candidates = min(len(strengths), 2000 + 20 * top)
        links = self.with_ancestors(np.argpartition(-strengths, n_candidates - 1)[:n_candidates])
        children, combinations = self.evidence.follow(self.parents[links].tolist(), links.tolist())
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
