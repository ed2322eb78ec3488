"""One row's prediction as a few sentences: a line for each feature, and one for the rest."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from awe_automl.binning.conditions import value_text
from awe_automl.data import Floats
from awe_automl.explanation.bands import Band, band_around
from awe_automl.explanation.cells import band_text, cell_value, shown_value
from awe_automl.explanation.evidence import Evidence, least_in_reasons
from awe_automl.explanation.row_lines import RowView
from awe_automl.explanation.sentences import Reasons
from awe_automl.explanation.waterfall import ROUNDING, largest_first
from awe_automl.explanation.wording import count_text, counted, mean_texts, step_in_units
from awe_automl.model.counts import Counts
from awe_automl.model.fitted import Batch, FittedModel

_MOST_NAMED = 3  # categories in a condition, before it hides what it is meant to explain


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

    def reasons(self, row: ExplainedRow, top: int) -> Reasons:
        model, codes = self._model, self._batch.codes[row.position]
        order = largest_first(row.contributions)
        listed, others = order[:top].tolist(), order[top:]
        bands = {j: band_around(model, j, int(codes[j])) for j in listed}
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
            few = "too few rows are like that to count" if self._least else "no row is like that"
            return f"{cell}: {few}, {moved}"
        finding = self._finding(band.counts, self._alike(feature, band.codes), row.output)
        if (band.counts.means - model.totals.means)[row.output] * step < 0:
            finding += f", but {self._cause(row, feature, band)}"
        return f"{cell}: {finding}, {moved}"

    def _alike(self, feature: int, codes: int) -> str:
        bins = self._model.binning.features[feature]
        return band_text(bins, codes, self._evidence.hidden_in(feature))

    def _finding(self, counts: Counts, alike: str, output: int) -> str:
        target, name = self._model.target, self._model.target.output_name(output)
        shown, overall = mean_texts(target, counts.means[output], self._model.totals.means[output])
        size = count_text(counts.sizes)
        rows = f"{size} row{'s' * int(counts.sizes != 1)} {alike}"
        if self._model.is_weighted:
            rows = f"rows {alike} (weighing {size})"
        if not target.n_classes:
            return f"of {rows}, {name} is {shown} on average (against {overall} overall)"
        have, has = ("have", "has") if target.name else ("are", "is")
        if self._model.is_weighted:
            return f"of {rows}, {shown} {have} {name} (against {overall} overall)"
        count = counts.tallies[output]
        found = f"{count_text(count)} {has if count == 1 else have} {name}"
        return f"of {rows}, {found} ({shown}, against {overall} overall)"

    def _cause(self, row: ExplainedRow, feature: int, band: Band) -> str:
        """Why a feature counts the other way from its band: a setting, if counts bear it out."""
        target, sign = self._model.target, np.sign(row.contributions[feature])
        subject = "the chance" if target.n_classes else "the prediction"
        effect = f"it {'raises' if sign > 0 else 'lowers'} {subject}"
        setting = row.view.strongest_setting(feature, sign)
        if not (
            setting
            and self._bears_out(setting.counts, row.output, sign)
            and (setting.codes == band.codes or self._is_range(feature, setting.codes))
            and all(self._is_plain(row, *condition) for condition in setting.conditions.items())
        ):
            return f"given the other features {effect}"
        around, mean = mean_texts(target, *setting.counts.means[:, row.output])
        if setting.codes != band.codes:
            mean += f" {self._alike(feature, setting.codes)}"
        where = self._evidence.text(setting.conditions)
        return f"where {where} {effect} ({mean}, against {around} there)"

    def _bears_out(self, counts: Counts, output: int, sign: float) -> bool:
        """Whether the second group clearly differs that way from the first, which holds it."""
        if not 0 < counts.sizes[1] >= self._least:
            return False
        around, (low, high) = counts.means[0, output], counts.interval(output)
        return bool(low[1] > around if sign > 0 else high[1] < around)

    def _is_range(self, feature: int, codes: int) -> bool:
        return codes.bit_length() <= self._model.binning.features[feature].n_number_bins

    def _is_plain(self, row: ExplainedRow, feature: int, codes: int) -> bool:
        """Whether a condition reads at a glance, and speaks of no gap that the row lacks."""
        bins, code = self._model.binning.features[feature], self._batch.codes[row.position, feature]
        if self._is_range(feature, codes):
            return True
        has_gap = bins.has_missing and bool(codes >> bins.missing_code & 1)
        return codes.bit_count() <= _MOST_NAMED and (not has_gap or code == bins.missing_code)
