"""One row's prediction as a few sentences: a line for each feature, and one for the rest."""

from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from awe_automl.binning.conditions import value_text
from awe_automl.data import LEAST_ROWS, Floats
from awe_automl.explanation.bands import Band, Bands
from awe_automl.explanation.cells import band_text, cell_value, shown_value
from awe_automl.explanation.evidence import Evidence, least_in_reasons
from awe_automl.explanation.row_lines import RowView
from awe_automl.explanation.sentences import Reasons
from awe_automl.explanation.waterfall import ROUNDING, largest_first
from awe_automl.explanation.wording import count_text, counted, mean_texts, step_in_units
from awe_automl.model.fitted import Batch, FittedModel


class ExplainedRow(NamedTuple):
    position: int  # in the batch
    output: int
    contributions: Floats  # (features,)
    calibration: float
    view: RowView


class ReasonWriter:
    """Writes the reasons of a batch. They name no category of less weight than `least_named`."""

    def __init__(self, model: FittedModel, batch: Batch, least_named: float | None) -> None:
        self._model, self._batch = model, batch
        self._least = least = least_in_reasons(model)
        self._evidence = Evidence(model, least if least_named is None else least_named)
        self._bands = cache(lambda feature: Bands(model, feature, least))

    def reasons(self, row: ExplainedRow, top: int) -> Reasons:
        model, codes = self._model, self._batch.codes[row.position]
        order = largest_first(row.contributions)
        listed, others = order[:top].tolist(), order[top:]
        bands = {j: self._bands(j).around(int(codes[j])) for j in listed}
        sums = np.reshape(
            [band.counts.sums for band in bands.values()], (-1, len(model.totals.sums))
        )
        combinations = [{j: band.codes} if band.codes else {} for j, band in bands.items()]
        values = [cell_value(model, self._batch, row.position, j) for j in listed]
        sentences = [self._sentence(row, j, band) for j, band in bands.items()]
        reasons = Reasons(
            {
                "feature": np.array([model.binning.features[j].name for j in listed], dtype=object),
                "value": pd.Series(values, dtype=object),
                **self._evidence.lines(combinations, model.target.counts(sums), row.output),
                "contribution": row.contributions[listed],
                "reason": np.array(sentences, dtype=object),
            }
        )
        reasons.rest = float(row.contributions[others].sum() + row.calibration)
        reasons.last_line = self._last_line(reasons.rest, len(others), row.calibration)
        return reasons

    def _last_line(self, rest: float, n_others: int, calibration: float) -> str:
        parts = [counted(n_others, "other feature")] * (n_others > 0)
        parts += ["calibration"] * int(abs(calibration) > ROUNDING)
        if not parts:
            return "The rest: nothing"
        return f"The rest ({' and '.join(parts)}): {step_in_units(self._model, rest)}"

    def _cell(self, row: ExplainedRow, feature: int) -> str:
        """The row's value, with its feature."""
        bins, code = self._model.binning.features[feature], self._batch.codes[row.position, feature]
        if bins.n_number_bins <= code < bins.n_known:
            word = bins.categories[code - bins.n_number_bins]
            if word in self._evidence.hidden_in(feature):
                return f"{bins.name} is a rare value"
            return f"{bins.name} is {bins.labels[int(word)] if bins.labels else value_text(word)}"
        if code >= 0 and code == bins.other_code:
            return f"{bins.name} is a rare value"
        return f"{bins.name} is {shown_value(self._model, self._batch, row.position, feature)}"

    def _sentence(self, row: ExplainedRow, feature: int, band: Band) -> str:
        model, step = self._model, row.contributions[feature]
        cell, moved = self._cell(row, feature), step_in_units(model, step)
        if not band.codes:
            few = f"under {LEAST_ROWS} rows are" if self._least else "no row is"
            return f"{cell}: {few} like that, too few to count, {moved}"
        target, counts, name = model.target, band.counts, model.target.output_name(row.output)
        mean, overall = counts.means[row.output], model.totals.means[row.output]
        shown, against = mean_texts(target, mean, overall)
        alike = band_text(
            model.binning.features[feature], band.codes, self._evidence.hidden_in(feature)
        )
        rows = f"{count_text(counts.sizes)} row{'s' * int(counts.sizes != 1)} {alike}"
        if target.n_classes:
            count = counts.tallies[row.output]
            verb = (("have", "has") if target.name else ("are", "is"))[int(count == 1)]
            finding = (
                f"of {rows}, {count_text(count)} {verb} {name} ({shown}, against {against} overall)"
            )
        else:
            finding = f"of {rows}, {name} is {shown} on average (against {against} overall)"
        if (mean - overall) * step < 0:
            effect = "raises" if step > 0 else "lowers"
            subject = "the chance" if target.n_classes else "the prediction"
            finding += f", but {self._cause(row, feature)} it {effect} {subject}"
        return f"{cell}: {finding}, {moved}"

    def _cause(self, row: ExplainedRow, feature: int) -> str:
        """Why a feature counts the other way from its band: a setting, if counts bear it out."""
        sign = np.sign(row.contributions[feature])
        setting = row.view.strongest_setting(feature, sign)
        if setting and setting.counts.sizes[1] >= max(self._least, np.finfo(float).tiny):
            around, (low, high) = (
                setting.counts.means[0, row.output],
                setting.counts.interval(row.output),
            )
            if low[1] > around if sign > 0 else high[1] < around:
                conditions = (self._condition(row, *item) for item in setting.conditions.items())
                return f"where {' and '.join(conditions)}"
        return "given the other features"

    def _condition(self, row: ExplainedRow, feature: int, codes: int) -> str:
        """The part of a condition that holds of this row: a range, or else its very value."""
        n_number_bins = self._model.binning.features[feature].n_number_bins
        if self._batch.codes[row.position, feature] >= n_number_bins:
            return self._cell(row, feature)
        return self._evidence.text({feature: codes & ((1 << n_number_bins) - 1)})
