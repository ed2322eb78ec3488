"""Why each row got its prediction."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from awe_automl.data.table import positions_of
from awe_automl.explanation.cells import shown_value
from awe_automl.explanation.evidence import Evidence
from awe_automl.explanation.notes import notes_on
from awe_automl.explanation.reason_codes import Wording, code_frame
from awe_automl.explanation.reasons import ExplainedRow, ReasonWriter
from awe_automl.explanation.row_cells import RowCells
from awe_automl.explanation.row_lines import RowView
from awe_automl.explanation.row_nodes import RowNodes
from awe_automl.explanation.sentences import Reasons
from awe_automl.explanation.waterfall import Waterfall, draw_waterfall
from awe_automl.explanation.wording import cut_off_text, mean_texts, percent_text
from awe_automl.model.fitted import Batch, FittedModel
from awe_automl.model.links import LOGIT
from awe_automl.model.tables import Tables
from awe_automl.model.target import Classes
from awe_automl.parameters import one_of, whole

# Each reason takes two columns for every row, also where there is none to give.
_MOST_CODES = 1000


class Explanation:
    """The terms behind a batch of predictions. K is the number of classes, or 1.

    `base_values + contributions.sum(axis=1) + calibration` equals `predictions`. A table model's
    contributions are exact Shapley values against the training rows. Those of other models follow
    the paths that a row takes through the lattice, unless `method` is "shapley". Methods take a
    row's position in the batch.

    Attributes
    ----------
    base_values : array of shape (K,)
    contributions : array of shape (n_rows, n_features, K)
    calibration : array of shape (n_rows, K)
        What class weights, normalization and calibration added that no feature accounts for.
    predictions : array of shape (n_rows, K)
    units : {"probability", "log-odds", "target"}
    feature_names : list of str
    """

    def __init__(
        self,
        model: FittedModel,
        batch: Batch,
        least_named: float | None = None,
        method: str = "auto",
    ) -> None:
        """Reasons name no category of less weight than `least_named`, by default ten rows."""
        one_of("auto", "shapley").check("method", method)
        self.model, self.batch, self.method = model, batch, method
        self.base_values, self.contributions, self.calibration, self.predictions, self._stretch = (
            model.terms(batch, shapley=method == "shapley")
        )
        self.units, self.feature_names = model.link.units, model.binning.names
        self._writer = ReasonWriter(model, batch, least_named)

    def __len__(self) -> int:
        return len(self.predictions)

    def __repr__(self) -> str:
        return (
            f"<Explanation of {len(self):,} rows by {len(self.feature_names):,} features, in "
            f"{self.units}; see reasons(row), reason_codes() and plot(row)>"
        )

    def output(self, row: int, label: Any = None) -> int:
        """The position of the class named, or else of the one predicted for the row."""
        if not isinstance(row, (int, np.integer)) or not -len(self) <= row < len(self):
            raise IndexError(f"row must be a position from 0 to {len(self) - 1:,}; got {row!r}.")
        predicted = self.model.chosen(self.model.link.inverse(self.predictions[row][None]))
        return self.model.target.output_of(label, int(predicted[0]))

    def _view(self, row: int, output: int) -> RowView:
        view = RowCells if isinstance(self.model.predictor, Tables) else RowNodes
        return view(self.model, self.batch.codes[row], output)

    def combinations(self, row: int, label: Any = None, feature: Any = None) -> pd.DataFrame:
        """Every combination that the row meets, largest contribution first.

        The columns are `conditions`, `n`, a count `n_<class>` for each class and `frequency` (or
        else `mean`), its 95% interval `low` to `high`, `weight` and `contribution`. They are for
        the predicted class, unless `label` names another. Weights sum to 1.

        With `feature`, it has only the lines that the feature added to, with that part of their
        contributions, so that they sum to its reason.

        A table model has a line for the row's cell in each table, which contributes its value
        less the table's mean. Tables that have no cell for the row share a line of no conditions.
        Such a line also holds what a lattice's Shapley values owe to paths that the row did not
        take.
        """
        output = self.output(row, label)
        contributions = self.contributions[row, :, output]
        if feature is not None:
            (feature,) = positions_of([feature], self.feature_names, "feature")
            contributions = contributions[feature]
        lines = self._view(row, output).lines(feature)
        lines = lines._replace(contributions=lines.contributions * self._stretch[row])
        lines = lines.summing_to(contributions.sum(), self.model.totals)
        lines = lines.take(np.argsort(-np.abs(lines.contributions), kind="stable"))
        columns = {"weight": lines.weights, "contribution": lines.contributions}
        return pd.DataFrame(
            Evidence(self.model).lines(lines.combinations, lines.counts, output, **columns)
        )

    def reasons(self, row: int, top: int = 5, label: Any = None) -> Reasons:
        """A line for each of the features that moved the prediction most, as in the waterfall.

        The columns are `feature`, `value`, the `conditions` of a band of training rows around that
        value, its counts as in `combinations`, `contribution` and `reason`. The frame prints as
        those sentences, and its `rest` is all that they leave out, calibration included. With 100
        or more training rows, no line counts fewer than ten, or names a category of fewer.
        """
        whole(0).check("top", top)
        output = self.output(row, label)
        view = self._view(row, output)
        explained = ExplainedRow(
            row, output, self.contributions[row, :, output], self.calibration[row, output], view
        )
        reasons = self._writer.reasons(explained, top)
        reasons.heading = f"Row {row}: {self.summary(row, label)}"
        reasons.notes = notes_on(self.model, self.batch, row, *view.steps())
        return reasons

    def reason_codes(
        self,
        top: int = 4,
        label: Any = None,
        groups: Mapping[str, Any] | None = None,
        text: Mapping[Any, str] | None = None,
        reference: Explanation | None = None,
    ) -> pd.DataFrame:
        """For every row, what pushed it toward a class, or pushed its number up, largest first.

        Parameters
        ----------
        top : int
            The most reasons for a row.
        label : optional
            The class, such as the adverse one. By default, each row's predicted class.
        groups : mapping from a name to columns, optional
            Columns that count together, as one reason.
        text : mapping from a column or a group to text, optional
            What to write in place of its name. Those with the same text count together.
        reference : Explanation, optional
            Of other rows by the same model, such as those just accepted. Contributions are then
            measured from the mean of theirs, and not from the base.

        Returns
        -------
        A frame with the batch's index, and the columns `reason_1`, `contribution_1`, and so on.
        They are missing where fewer things pushed that way.
        """
        whole(1, _MOST_CODES).check("top", top)
        wording = Wording.of(self.feature_names, groups, text)
        if label is None:
            outputs = self.model.chosen(self.model.link.inverse(self.predictions))
        elif not self.model.target.n_classes:
            raise ValueError(
                f"This model predicts a number, so it has no class {label!r}. Leave out the label: "
                "reasons are what pushed the number up."
            )
        else:
            outputs = np.full(len(self), self.model.target.output_of(label, 0))
        pushes = self.contributions[np.arange(len(self)), :, outputs]
        if reference is not None:
            self._check_same_model(reference)
            pushes -= reference.contributions.mean(axis=0).T[outputs]
        return code_frame(pushes, wording, top, self.batch.table.index)

    def _check_same_model(self, other: Any) -> None:
        if not isinstance(other, Explanation):
            raise TypeError(
                f"reference must be an explanation; got {type(other).__name__}. Pass "
                "model.explain(rows)."
            )
        if not (
            other.feature_names == self.feature_names
            and np.array_equal(other.base_values, self.base_values)
            and other.model.predictor.n_lines == self.model.predictor.n_lines
            and (other.method == self.method or isinstance(self.model.predictor, Tables))
        ):
            raise ValueError(
                "reference was made by another model, or another method. Explain its rows in the "
                "same way as these."
            )

    def summary(self, row: int, label: Any = None) -> str:
        """The row's prediction, beside the base value, in words."""
        output = self.output(row, label)
        target, link = self.model.target, self.model.link
        name, outputs = target.output_name(output), self.predictions[row]
        value, base = outputs[output], self.base_values[output]
        cut_off = cut_off_text(target, output)
        if link != LOGIT:
            verb = "has a probability of" if target.n_classes else "is"
            shown, base_shown = mean_texts(target, value, base)
            return f"{name} {verb} {shown}{cut_off}, from a base of {base_shown}"
        probability = percent_text(link.inverse(outputs[None])[0, output])
        scores = f"{link.units} {value:+.2f}, from a base of {base:+.2f}"
        if target.n_classes > 2:  # only the difference of two scores is then log-odds
            others = np.where(np.arange(target.n_classes) == output, -np.inf, outputs)
            rival = f"{target.output_name(int(others.argmax()))} scores {others.max():+.2f}"
            scores = f"it scores {value:+.2f}, from a base of {base:+.2f}, and {rival}"
        return f"{name} has a probability of {probability}{cut_off} ({scores})"

    def value(self, row: int, feature: int) -> str:
        """One cell of the explained data, as text."""
        return shown_value(self.model, self.batch, row, feature)

    def notes(self, row: int) -> list[str]:
        """Warnings of unseen or extreme values, of little evidence, and of a useless model."""
        return notes_on(self.model, self.batch, row, *self._view(row, self.output(row)).steps())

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
