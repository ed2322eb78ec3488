"""Why each row got its prediction."""

from typing import Any

import numpy as np
import pandas as pd

from awe_automl.data import Floats
from awe_automl.explanation.evidence import Evidence, Reasons, least_in_reasons
from awe_automl.explanation.notes import cell_text, notes_on
from awe_automl.explanation.picking import pick_distinct
from awe_automl.explanation.row_lines import RowLines, lines_met
from awe_automl.explanation.waterfall import Waterfall, draw_waterfall
from awe_automl.explanation.wording import mean_text, percent_text
from awe_automl.model.fitted import Batch, FittedModel
from awe_automl.model.links import LOGIT
from awe_automl.model.tables import Tables
from awe_automl.model.target import Classes

_METHODS = ("auto", "shapley")


def check_method(model: FittedModel, method: str) -> None:
    """Raises ValueError unless the model has contributions of this kind."""
    if method not in _METHODS:
        raise ValueError(f"method must be 'auto' or 'shapley'; got {method!r}.")
    if method == "shapley" and not isinstance(model.predictor, Tables):
        raise ValueError(
            "method='shapley' needs a table model, such as AWETableClassifier. This model has "
            "path contributions: use method='auto'."
        )


class Explanation:
    """The terms behind a batch of predictions. K is the number of classes, or 1.

    `base_values + contributions.sum(axis=1) + calibration` equals `predictions`. A table model's
    contributions are exact Shapley values against the training rows. Those of other models follow
    the paths that a row takes through the lattice, and are not. Methods take a row's position in
    the batch.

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

    def __init__(self, model: FittedModel, batch: Batch, least_named: float | None = None) -> None:
        """Reasons name no category of less weight than `least_named`, by default ten rows."""
        self.model, self.batch = model, batch
        self.base_values, self.contributions, self.calibration, self.predictions = model.terms(
            batch
        )
        self.units, self.feature_names = model.link.units, model.binning.names
        self._least_rows = least_in_reasons(model)
        self._evidence = Evidence(model, self._least_rows if least_named is None else least_named)

    def __len__(self) -> int:
        return len(self.predictions)

    def __repr__(self) -> str:
        return (
            f"<Explanation of {len(self):,} rows by {len(self.feature_names):,} features, in "
            f"{self.units}; see reasons(row), combinations(row) and plot(row)>"
        )

    def output(self, row: int, label: Any = None) -> int:
        """The position of the class named, or else of the one predicted for the row."""
        if not isinstance(row, (int, np.integer)) or not -len(self) <= row < len(self):
            raise IndexError(f"row must be a position from 0 to {len(self) - 1:,}; got {row!r}.")
        predicted = self.model.chosen(self.model.link.inverse(self.predictions[row][None]))
        return self.model.target.output_of(label, int(predicted[0]))

    def _lines(self, row: int, output: int) -> RowLines:
        return lines_met(self.model, self.batch.codes[row], output)

    def combinations(self, row: int, label: Any = None) -> pd.DataFrame:
        """Every combination that the row meets, largest contribution first.

        The columns are `conditions`, `n`, a count `n_<class>` for each class and `frequency` (or
        else `mean`), its 95% interval `low` to `high`, `weight` and `contribution`. They are for
        the predicted class, unless `label` names another. Weights sum to 1.

        A table model has a line for the row's cell in each table, which contributes its value
        less the table's mean. Tables that have no cell for the row share a line of no conditions.
        """
        output = self.output(row, label)
        lines = self._lines(row, output)
        lines = lines.take(np.argsort(-np.abs(lines.contributions), kind="stable"))
        return pd.DataFrame(
            self._evidence.lines(lines.combinations, lines.counts, output, **lines.columns)
        )

    def reasons(self, row: int, top: int = 5, label: Any = None) -> Reasons:
        """The lines of `combinations` that moved the prediction most, without near-copies.

        The frame has a further column, `reason`, and prints as those sentences. With 100 or more
        training rows, none is about fewer than ten, or names a category of fewer.
        """
        output = self.output(row, label)
        lines = lines_met(self.model, self.batch.codes[row], output, self._least_rows)
        picked = lines.take(self._strongest(lines, self.contributions[row, :, output], top))
        reasons = self._evidence.reasons(
            picked.combinations, picked.counts, picked.wider, output, **picked.columns
        )
        reasons.heading = f"Row {row}: {self.summary(row, label)}"
        reasons.notes = self._notes(row, lines if lines.wider else self._lines(row, output))
        return reasons

    def _strongest(self, lines: RowLines, totals: Floats, top: int) -> list[int]:
        """The lines that are worth a sentence. `totals` has each feature's contribution."""
        sizes = lines.counts.sizes
        strengths = np.abs(lines.contributions) * (sizes >= self._least_rows)
        if lines.wider is None:  # each line is of another table, so none is a copy
            strengths *= (sizes > 0) & np.array([bool(met) for met in lines.combinations])
            order = np.argsort(-strengths, kind="stable")[: max(top, 0)]
            return [line for line in order.tolist() if strengths[line] > 0]
        # A lone condition that pulls against its own feature only trims that feature's others.
        for line, combination in enumerate(lines.combinations):
            if len(combination) == 1 and lines.contributions[line] * totals[min(combination)] < 0:
                strengths[line] = 0
        return pick_distinct(lines.combinations, sizes, strengths, top)

    def summary(self, row: int, label: Any = None) -> str:
        """The row's prediction, beside the base value, in words."""
        output = self.output(row, label)
        target, link = self.model.target, self.model.link
        name, value, base = (
            target.output_name(output),
            self.predictions[row, output],
            self.base_values[output],
        )
        if link == LOGIT:
            probability = link.inverse(self.predictions[row][None])[0, output]
            return (
                f"{name} has a probability of {percent_text(probability)} "
                f"({link.units} {value:+.2f}, from a base of {base:+.2f})"
            )
        verb = "has a probability of" if target.n_classes else "is"
        return f"{name} {verb} {mean_text(target, value)}, from a base of {mean_text(target, base)}"

    def value(self, row: int, feature: int) -> str:
        """One cell of the explained data, as text."""
        return cell_text(self.model, self.batch, row, feature)

    def notes(self, row: int) -> list[str]:
        """Warnings of unseen or extreme values, of little evidence, and of a useless model."""
        return self._notes(row, self._lines(row, self.output(row)))

    def _notes(self, row: int, lines: RowLines) -> list[str]:
        return notes_on(self.model, self.batch, row, lines.counts.sizes, lines.contributions)

    def plot(self, row: int, label: Any = None, top: int = 10, ax: Any = None) -> Any:
        """Draw a waterfall from the base value to the prediction, and return its axes."""
        output = self.output(row, label)
        waterfall = Waterfall(
            base=self.base_values[output],
            contributions=self.contributions[row, :, output],
            calibration=self.calibration[row, output],
            prediction=self.predictions[row, output],
            cell_of=lambda feature: (self.feature_names[feature], self.value(row, feature)),
        )
        return draw_waterfall(waterfall, self.model, output, top, ax)

    def to_shap(self) -> Any:
        """A `shap.Explanation`, for SHAP's plots. Calibration is part of each row's base value."""
        try:
            import shap
        except ImportError:
            raise ImportError("to_shap needs SHAP. Install this package's 'shap' extra.") from None
        data = np.full((len(self), len(self.feature_names)), np.nan, dtype=object)
        for feature, column in enumerate(self.batch.table.columns):
            if column.numbers is not None:
                data[:, feature] = column.numbers
            if column.ids is not None:
                words = np.array([*column.words, None], dtype=object)[column.ids]
                data[:, feature] = np.where(column.ids >= 0, words, data[:, feature])
        if all(column.ids is None for column in self.batch.table.columns):
            data = data.astype(np.float64)
        values, bases = self.contributions, self.base_values + self.calibration
        if not isinstance(self.model.target, Classes):
            return shap.Explanation(
                values[..., 0], bases[:, 0], data, feature_names=self.feature_names
            )
        names = [str(label) for label in self.model.target.labels]
        return shap.Explanation(
            values, bases, data, feature_names=self.feature_names, output_names=names
        )
