"""Why each row got its prediction."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from awe_automl.binning.conditions import bound_text, value_text
from awe_automl.data import LEAST_ROWS, Codes, Floats
from awe_automl.data.date_text import from_seconds
from awe_automl.data.table import Table
from awe_automl.explanation.engines import sizes_of
from awe_automl.explanation.evidence import (
    Combination,
    Evidence,
    Reasons,
    amount_text,
    merge_same,
    percent_text,
    pick_distinct,
)


class _Lines(NamedTuple):
    combinations: list[Combination]
    nodes: Any
    parents: Any
    sizes: Floats
    weights: Floats
    contributions: Floats

    def take(self, order: Any) -> "_Lines":
        return _Lines(
            [self.combinations[line] for line in order], *(own[order] for own in self[1:])
        )

    @property
    def columns(self) -> dict[str, Floats]:
        return {"weight": self.weights, "contribution": self.contributions}


class Explanation:
    """The terms behind a batch of predictions. K is the number of classes, or 1.

    `base_values + contributions.sum(axis=1) + calibration` equals `predictions`. Contributions
    follow the paths that a row takes through the lattice; they are not Shapley values. Methods
    take a row's position in the batch.

    Attributes
    ----------
    base_values : array of shape (K,)
    contributions : array of shape (n_rows, n_features, K)
    calibration : array of shape (n_rows, K)
        What calibration, class weights and normalization added.
    predictions : array of shape (n_rows, K)
    units : {"probability", "log-odds", "target"}
    feature_names : list of str
    """

    def __init__(
        self,
        evidence: Evidence,
        table: Table,
        codes: Codes,
        terms: tuple[Floats, Floats, Floats],
        predicted: Any,
    ) -> None:
        self.evidence = evidence
        self.contributions, self.calibration, self.predictions = terms
        self.base_values = evidence.engine.base_values() + evidence.offset
        self.units = evidence.units
        self.feature_names = evidence.binning.schema.names
        self._table, self._codes, self._predicted = table, codes, predicted

    def __len__(self) -> int:
        return len(self.predictions)

    def __repr__(self) -> str:
        return (
            f"<Explanation of {len(self):,} rows by {len(self.feature_names):,} features, in "
            f"{self.units}; see reasons(row), combinations(row) and plot(row)>"
        )

    @cached_property
    def _discreet_evidence(self) -> Evidence:
        if self.evidence.hidden:
            return self.evidence
        return self.evidence.hiding_categories_below(self.evidence.least_in_reasons)

    def output(self, row: int, label: Any = None) -> int:
        """The position of the class named, or else of the one predicted for the row."""
        if not isinstance(row, (int, np.integer)) or not -len(self) <= row < len(self):
            raise IndexError(f"row must be a position from 0 to {len(self) - 1:,}; got {row!r}.")
        return self.evidence.output_of(label, int(self._predicted[row]))

    def _lines(self, row: int, output: int) -> _Lines:
        engine = self.evidence.engine
        trace = engine.core.trace(self._codes[row])
        parents = trace.parents
        children, combinations = self.evidence.follow(parents, trace.links)
        nodes, line_of = merge_same(combinations)
        into = np.array([line_of[node] for node in children], dtype=np.intp)
        out_of = np.array([line_of[node] for node in parents], dtype=np.intp)
        flows = trace.flows[:, min(output, trace.flows.shape[1] - 1)]
        weights = np.bincount(into, flows, len(nodes)) - np.bincount(out_of, flows, len(nodes))
        weights[0] += 1
        terms = engine.for_each_class(trace.contributions)[:, output]
        if self.units == "probability":
            terms = terms / engine.estimate(self._codes[[row]], False, 1)[0].sum()
        parent_of = dict(zip(children, parents, strict=True))
        return _Lines(
            [combinations[node] for node in nodes],
            np.array(nodes),
            np.array([parent_of.get(node, 0) for node in nodes]),
            sizes_of(engine.lattice.sums[nodes], self.evidence.n_classes),
            np.maximum(weights, 0.0),
            np.bincount(into, terms, len(nodes)).astype(np.float64),
        )

    def combinations(self, row: int, label: Any = None) -> pd.DataFrame:
        """Every combination that the row meets, largest contribution first.

        The columns are `conditions`, `n`, a count `n_<class>` for each class and `frequency` (or
        else `mean`), its 95% interval `low` to `high`, `weight` and `contribution`. They are for
        the predicted class, unless `label` names another. Weights sum to 1.
        """
        output = self.output(row, label)
        lines = self._lines(row, output)
        own = lines.take(np.argsort(-np.abs(lines.contributions), kind="stable"))
        return pd.DataFrame(self.evidence.lines(own.combinations, own.nodes, output, **own.columns))

    def reasons(self, row: int, top: int = 5, label: Any = None) -> Reasons:
        """The lines of `combinations` that moved the prediction most, without near-copies.

        The frame has a further column, `reason`, and prints as those sentences. With 100 or more
        training rows, none is about fewer than ten, or names a category of fewer.
        """
        output = self.output(row, label)
        lines = self._lines(row, output)
        strengths = np.abs(lines.contributions) * (lines.sizes >= self.evidence.least_in_reasons)
        # A lone condition that pulls against its own feature only trims that feature's others.
        totals = self.contributions[row, :, output]
        for line, combination in enumerate(lines.combinations):
            if len(combination) == 1 and lines.contributions[line] * totals[min(combination)] < 0:
                strengths[line] = 0
        own = lines.take(pick_distinct(lines.combinations, lines.sizes, strengths, top))
        reasons = self._discreet_evidence.reasons(
            own.combinations, own.nodes, own.parents, output, **own.columns
        )
        reasons.heading = f"Row {row}: {self.summary(row, label)}"
        reasons.notes = self._notes(row, lines)
        return reasons

    def summary(self, row: int, label: Any = None) -> str:
        """The row's prediction, beside the base value, in words."""
        output = self.output(row, label)
        name, value = self.evidence.output_name(output), self.predictions[row, output]
        if self.units == "target":
            return (
                f"{name} is {amount_text(value)}, from a base of {amount_text(self.base_values[0])}"
            )
        if self.units == "probability":
            base = percent_text(self.base_values[output])
            return f"{name} has a probability of {percent_text(value)}, from a base of {base}"
        scores = self.predictions[row] / (2 if self.evidence.n_classes == 2 else 1)
        odds = np.exp(scores - scores.max())
        return (
            f"{name} has a probability of {percent_text(odds[output] / odds.sum())} "
            f"(log-odds {value:+.2f}, from a base of {self.base_values[output]:+.2f})"
        )

    def value(self, row: int, feature: int) -> str:
        """One cell of the explained data, as text."""
        column, bins = self._table.columns[feature], self.evidence.binning.features[feature]
        if bins.ignored:
            return "not used"
        if column.ids is not None and column.ids[row] >= 0:
            return value_text(column.words[column.ids[row]])
        if column.numbers is None or np.isnan(number := float(column.numbers[row])):
            return "missing"
        if bins.type.kind == "number":
            return value_text(float(f"{number:.15g}"))
        return value_text(from_seconds(number, bins.type.kind, bins.type.utc))

    def notes(self, row: int) -> list[str]:
        """Warnings of unseen or extreme values, of little evidence, and of a useless model."""
        return self._notes(row, self._lines(row, self.output(row)))

    def _range_notes(self, row: int, feature: int, low: float, high: float) -> list[str]:
        numbers, bins = (
            self._table.columns[feature].numbers,
            self.evidence.binning.features[feature],
        )
        if numbers is None or self._codes[row, feature] < 0:
            return []
        if not (numbers[row] < low or numbers[row] > high):
            return []
        ends = " to ".join(bound_text(bins, float(f"{end:.15g}")) for end in (low, high))
        return [
            f"{bins.name} is {self.value(row, feature)}, outside the training range of about "
            f"{ends}; it counts as the {'lowest' if numbers[row] < low else 'highest'} values seen."
        ]

    def _notes(self, row: int, lines: _Lines) -> list[str]:
        notes = []
        if not self.evidence.beats_constant:
            notes.append(
                "On held-out rows this model was not clearly better than a constant, so its "
                "reasons may be chance."
            )
        sizes = self.evidence.bin_sizes()
        for feature, code in enumerate(self._codes[row].tolist()):
            bins = self.evidence.binning.features[feature]
            if bins.span is not None:
                notes += self._range_notes(row, feature, *bins.span)
            if bins.ignored or code not in (-1, bins.other_code):
                continue
            cell = f"{bins.name} is {self.value(row, feature)}"
            if code >= 0:
                notes.append(f"{cell}, which is rare or unseen in training; it counts as 'other'.")
            elif cell.endswith(" is missing") and sizes[feature][0]:
                notes.append(f"{cell}, so it gives no evidence.")
            else:
                notes.append(f"{cell}, which is unseen in training, so it gives no evidence.")
        moved = np.abs(lines.contributions)
        if not moved.any():
            notes.append("There is little evidence: the row meets no combination that matters.")
        elif moved[lines.sizes < LEAST_ROWS * self.evidence.row_weight].sum() > 0.4 * moved.sum():
            notes.append(
                "There is little evidence: much of this prediction comes from combinations of "
                f"fewer than {LEAST_ROWS} training rows."
            )
        return notes

    def plot(self, row: int, label: Any = None, top: int = 10, ax: Any = None) -> Any:
        """Draw a waterfall from the base value to the prediction, and return its axes."""
        from awe_automl import report

        return report.plot_waterfall(self, row, label, top, ax)

    def to_shap(self) -> Any:
        """A `shap.Explanation`, for SHAP's plots. Calibration is part of each row's base value."""
        try:
            import shap
        except ImportError:
            raise ImportError("to_shap needs SHAP. Install this package's 'shap' extra.") from None
        data = np.full((len(self), len(self.feature_names)), np.nan, dtype=object)
        for feature, column in enumerate(self._table.columns):
            if column.numbers is not None:
                data[:, feature] = column.numbers
            if column.ids is not None:
                words = np.array([*column.words, None], dtype=object)[column.ids]
                data[:, feature] = np.where(column.ids >= 0, words, data[:, feature])
        if all(column.ids is None for column in self._table.columns):
            data = data.astype(np.float64)
        values, bases, classes = (
            self.contributions,
            self.base_values + self.calibration,
            self.evidence.classes,
        )
        if classes is None:
            return shap.Explanation(
                values[..., 0], bases[:, 0], data, feature_names=self.feature_names
            )
        names = [str(label) for label in classes]
        return shap.Explanation(
            values, bases, data, feature_names=self.feature_names, output_names=names
        )
