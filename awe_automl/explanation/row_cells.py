"""The cells of a table model that one row is in."""

from functools import cached_property

import numpy as np

from awe_automl.data import Codes, Floats
from awe_automl.explanation.row_lines import RowLines, RowView, Setting
from awe_automl.explanation.table_lines import cell_evidence
from awe_automl.model.fitted import FittedModel
from awe_automl.model.lattice import Combination
from awe_automl.model.tables import tables_of


class RowCells(RowView):
    """A cell adds its value less its table's mean. Its features share that as Shapley values."""

    def __init__(self, model: FittedModel, row: Codes, output: int) -> None:
        self._model, self._row, self._output = model, row, output
        self._tables = tables_of(model)
        cells = self._tables.cells(row[None])[:, 0].tolist()
        # For each term's position, the row's cell. A term may have none for it.
        self._cells = {
            index: cell
            for index, (term, cell) in enumerate(zip(self._tables.terms, cells, strict=True))
            if cell < term.grid.n_cells
        }

    def _for_output(self, scores: list[Floats]) -> Floats:
        stacked = np.reshape(scores, (-1, len(self._tables.intercept)))
        return self._model.target.for_each_class(stacked)[:, self._output]

    @cached_property
    def _steps(self) -> Floats:
        """What each term adds."""
        terms, cells = self._tables.terms, self._cells
        steps = [0 - mean for mean in self._tables.means]
        for index, cell in cells.items():
            steps[index] += terms[index].values[cell]
        return self._for_output(steps)

    @cached_property
    def _parts(self) -> dict[tuple[int, int], float]:
        parts = self._tables.shapley_parts(self._row)
        return dict(zip(parts, self._for_output(list(parts.values())).tolist(), strict=True))

    def _parts_of(self, feature: int) -> dict[int, float]:
        return {index: part for (index, j), part in self._parts.items() if j == feature}

    def lines(self, feature: int | None = None) -> RowLines:
        """Tables that have no cell for the row share one line, of all rows."""
        model, terms = self._model, self._tables.terms
        steps = dict(enumerate(self._steps)) if feature is None else self._parts_of(feature)
        lines: list[tuple[Combination, Floats, float, float]] = [
            (*cell_evidence(model.binning, terms[index], cell), 1 / len(terms), steps[index])
            for index, cell in self._cells.items()
            if index in steps
        ]
        missed = [step for index, step in steps.items() if index not in self._cells]
        if missed or not lines:
            weight = len(missed) / len(terms) if terms else 1.0
            lines.append(({}, model.totals.sums, weight, sum(missed)))
        combinations, sums, weights, contributions = zip(*lines, strict=True)
        return RowLines(
            list(combinations),
            model.target.counts(np.array(sums)),
            np.array(weights),
            np.array(contributions, dtype=np.float64),
        )

    def steps(self) -> tuple[Floats, Floats]:
        sizes = np.full(len(self._steps), self._model.totals.sizes)
        for index, cell in self._cells.items():
            sizes[index] = self._tables.terms[index].counts.sizes[cell]
        return sizes, self._steps

    def strongest_setting(self, feature: int, sign: float) -> Setting | None:
        parts = self._parts_of(feature)
        index = max(parts, key=lambda index: sign * parts[index])
        term, cell = self._tables.terms[index], self._cells.get(index)
        # A table that lists its cells leaves out rows, and so cannot count all of a setting.
        has_all_rows = np.isclose(term.counts.sizes.sum(), self._model.totals.sizes, 1e-9, 0)
        if cell is None or len(term.grid.axes) == 1 or not has_all_rows:
            return None
        conditions, sums = cell_evidence(self._model.binning, term, cell)
        codes = conditions.pop(feature)
        alike = [
            places == places[cell]
            for other, places in zip(term.grid.features, term.grid.places(), strict=True)
            if other != feature
        ]
        beside = term.counts[np.all(alike, axis=0)].total()
        return Setting(conditions, codes, self._model.target.counts(np.array([beside.sums, sums])))
