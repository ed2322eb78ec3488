"""The nodes of a lattice that one row meets."""

import numpy as np

from awe_automl.data import Codes, Floats
from awe_automl.explanation.picking import merge_same
from awe_automl.explanation.row_lines import RowLines, RowView, Setting
from awe_automl.model.fitted import FittedModel
from awe_automl.model.predictor import LatticePredictor


class RowNodes(RowView):
    """A link's term belongs to the feature of its condition."""

    def __init__(self, model: FittedModel, row: Codes, output: int) -> None:
        assert isinstance(model.predictor, LatticePredictor)
        self._lattice, trace = model.predictor.lattice, model.predictor.trace(row)
        self._parents = np.array(trace.parents, dtype=np.intp)
        self._links = np.array(trace.links, dtype=np.intp)
        self._children = self._lattice.children[self._links]
        self._features = self._lattice.features[self._links]
        self._flows = trace.flows[:, min(output, trace.flows.shape[1] - 1)]
        self._terms = model.target.for_each_class(trace.contributions)[:, output]

    def lines(self, feature: int | None = None) -> RowLines:
        parents = self._parents.tolist()
        children, combinations = self._lattice.follow(parents, self._links.tolist())
        nodes, line_of = merge_same(combinations)
        into = np.array([line_of[node] for node in children], dtype=np.intp)
        out_of = np.array([line_of[node] for node in parents], dtype=np.intp)
        flows, n_lines = self._flows, len(nodes)
        weights = np.bincount(into, flows, n_lines) - np.bincount(out_of, flows, n_lines)
        weights[0] += 1
        wanted = slice(None) if feature is None else self._features == feature
        lines = RowLines(
            [combinations[node] for node in nodes],
            self._lattice.counts[nodes],
            np.maximum(weights, 0.0),
            np.bincount(into[wanted], self._terms[wanted], n_lines).astype(np.float64),
        )
        return lines if feature is None else lines.take(np.unique(into[wanted]))

    def steps(self) -> tuple[Floats, Floats]:
        return self._lattice.counts.sizes[self._children], self._terms

    def strongest_setting(self, feature: int, sign: float) -> Setting | None:
        """Only the first two conditions of a path count: a longer setting explains little."""
        first = np.flatnonzero(self._parents == 0)
        first = first[np.argsort(self._children[first])]
        is_second = np.isin(self._parents, self._children[first])
        second = np.flatnonzero(is_second & (self._features == feature))
        above = first[np.searchsorted(self._children[first], self._parents[second])]
        pushes, beside = sign * self._terms[second], self._features[above]
        # The same pair of features is in many trees, and its links count together.
        totals = np.bincount(beside, pushes, feature + 1).astype(np.float64)
        totals[feature] += sign * self._terms[first[self._features[first] == feature]].sum()
        if (other := totals.argmax()) == feature or totals[other] <= 0:
            return None
        best = np.where(beside == other, pushes, -np.inf).argmax()
        links = self._links[[above[best], second[best]]].tolist()
        nodes, combinations = self._lattice.follow([0, int(self._parents[second[best]])], links)
        wider, narrower = (combinations[node] for node in nodes)
        return Setting(wider, narrower[feature], self._lattice.counts[nodes])
