"""A table model as a whole, from its cells."""

from functools import cached_property
from itertools import combinations
from math import comb
from typing import Any

import numpy as np

from awe_automl.data import AnyArray, Floats
from awe_automl.explanation.overview import Overview
from awe_automl.explanation.sentences import Reasons
from awe_automl.explanation.table_lines import cell_evidence
from awe_automl.model.fitted import FittedModel
from awe_automl.model.lattice import Combination
from awe_automl.model.tables import tables_of


class TableOverview(Overview):
    """A table's variance over the training rows is shared equally among its features."""

    def __init__(self, model: FittedModel, least_named: float = 0.0) -> None:
        super().__init__(model, least_named)
        self.tables = tables_of(model)

    @cached_property
    def term_shares(self) -> Floats:
        """Each table's variance over the training rows, as a share of their sum."""
        tables, variances = self.tables, np.zeros(len(self.tables.terms))
        for index, term in enumerate(tables.terms):
            mean = tables.mean_of(term)
            variances[index] = term.strength / tables.totals.sizes - mean @ mean
        variances = np.maximum(variances, 0)
        return variances / (variances.sum() or 1)

    def _feature_squares(self) -> Floats:
        totals = np.zeros(len(self.names))
        for term, share in zip(self.tables.terms, self.term_shares, strict=True):
            totals[list(term.grid.features)] += share / len(term.grid.features)
        return totals

    def _pair_squares(self) -> tuple[AnyArray, AnyArray, Floats]:
        pairs, shares = [], []
        for term, share in zip(self.tables.terms, self.term_shares, strict=True):
            for pair in combinations(term.grid.features, 2):
                pairs.append(pair)
                shares.append(share / comb(len(term.grid.features), 2))
        one, other = np.array(pairs, dtype=np.intp).reshape(-1, 2).T
        return one, other, np.array(shares, dtype=np.float64)

    def _effects_of(self, feature: int) -> Floats:
        """The partial dependence of the score, less the base."""
        tables = self.tables
        effects = np.zeros((self.model.binning.n_codes[feature], len(tables.intercept)))
        for term in tables.terms:
            if feature in term.grid.features:
                grid, means = next(
                    worth for worth in tables.worths(term) if worth[0].features == (feature,)
                )
                effects += means[grid.axes[0].positions] - tables.mean_of(term)
        return self.model.target.for_each_class(effects)

    def combinations(self, top: int, label: Any, least_rows: float) -> Reasons:
        tables, target, output = self.tables, self.model.target, self.default_output(label)
        found = []
        for term in tables.terms:
            steps = target.for_each_class(term.values - tables.mean_of(term))[:, output]
            influences = np.abs(steps) * term.counts.sizes / tables.totals.sizes
            for cell in np.argsort(-influences, kind="stable")[:top].tolist():
                found.append((influences[cell], steps[cell], term, cell))
        shown: list[tuple[float, float, Combination, Floats]] = []
        for influence, step, term, cell in sorted(found, key=lambda line: -line[0]):
            if len(shown) >= top or influence <= 0:
                break
            combination, sums = cell_evidence(self.model.binning, term, cell, least_rows)
            if target.counts(sums).sizes >= least_rows:
                shown.append((influence, step, combination, sums))
        lines = np.array([sums for _, _, _, sums in shown])
        return self.evidence.reasons(
            [combination for _, _, combination, _ in shown],
            target.counts(lines.reshape(-1, len(tables.totals.sums))),
            None,
            output,
            contribution=np.array([step for _, step, _, _ in shown]),
            influence=np.array([influence for influence, _, _, _ in shown]),
        )
