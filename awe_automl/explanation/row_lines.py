"""The counted combinations that one row meets, with what each added to its prediction."""

from typing import Any, NamedTuple

import numpy as np

from awe_automl.data import Codes, Floats
from awe_automl.explanation.picking import merge_same
from awe_automl.explanation.table_lines import cell_evidence
from awe_automl.model.counts import Counts
from awe_automl.model.fitted import FittedModel
from awe_automl.model.lattice import Combination
from awe_automl.model.predictor import LatticePredictor
from awe_automl.model.tables import Tables


class RowLines(NamedTuple):
    """The contributions sum to the row's score less the base, and the weights to 1."""

    combinations: list[Combination]
    counts: Counts
    wider: Counts | None  # a group that each refines; the cells of tables refine none
    weights: Floats
    contributions: Floats

    def take(self, order: Any) -> "RowLines":
        return RowLines(
            [self.combinations[line] for line in order],
            self.counts[order],
            None if self.wider is None else self.wider[order],
            self.weights[order],
            self.contributions[order],
        )

    @property
    def columns(self) -> dict[str, Floats]:
        return {"weight": self.weights, "contribution": self.contributions}


def lines_met(model: FittedModel, row: Codes, output: int, least: float = 0.0) -> RowLines:
    """`row` has the codes of one row. A table's cell is widened until it weighs `least`."""
    predictor = model.predictor
    if isinstance(predictor, Tables):
        return _cells_met(model, predictor, row, output, least)
    assert isinstance(predictor, LatticePredictor)
    return _nodes_met(model, predictor, row, output)


def _nodes_met(
    model: FittedModel, predictor: LatticePredictor, row: Codes, output: int
) -> RowLines:
    lattice, trace = predictor.lattice, predictor.trace(row)
    children, combinations = lattice.follow(trace.parents, trace.links)
    nodes, line_of = merge_same(combinations)
    into = np.array([line_of[node] for node in children], dtype=np.intp)
    out_of = np.array([line_of[node] for node in trace.parents], dtype=np.intp)
    flows = trace.flows[:, min(output, trace.flows.shape[1] - 1)]
    weights = np.bincount(into, flows, len(nodes)) - np.bincount(out_of, flows, len(nodes))
    weights[0] += 1
    terms = model.target.for_each_class(trace.contributions)[:, output]
    parent_of = dict(zip(children, trace.parents, strict=True))
    return RowLines(
        [combinations[node] for node in nodes],
        lattice.counts[nodes],
        lattice.counts[[parent_of.get(node, 0) for node in nodes]],
        np.maximum(weights, 0.0),
        np.bincount(into, terms, len(nodes)).astype(np.float64),
    )


def _cells_met(
    model: FittedModel, tables: Tables, row: Codes, output: int, least: float
) -> RowLines:
    """A line for each table. Those that have no cell for the row share one, of all rows."""
    combinations: list[Combination] = []
    sums, steps, missed = [], [], []
    for term, cell in zip(tables.terms, tables.cells(row[None])[:, 0].tolist(), strict=True):
        if cell == term.grid.n_cells:
            missed.append(tables.mean_of(term))
            continue
        combination, its_sums = cell_evidence(model.binning, term, cell, least)
        combinations.append(combination)
        sums.append(its_sums)
        steps.append(term.values[cell] - tables.mean_of(term))
    weights = [1.0] * len(combinations)
    if missed or not combinations:
        combinations.append({})
        sums.append(model.totals.sums)
        steps.append(np.zeros_like(tables.intercept) - sum(missed))
        weights.append(len(missed) or 1)
    return RowLines(
        combinations,
        model.target.counts(np.array(sums)),
        None,
        np.array(weights) / sum(weights),
        model.target.for_each_class(np.array(steps))[:, output],
    )
