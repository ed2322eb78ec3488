"""One cell of an explained row, and the band that it is in, as a sentence shows them."""

import math
from typing import Any

import numpy as np

from awe_automl.binning.coding import FeatureBins
from awe_automl.binning.conditions import bound_text, typed_number, value_text
from awe_automl.data import Word
from awe_automl.model.fitted import Batch, FittedModel

# Numbers are shown to the digits that a 32-bit float keeps, but never without their cents.
_DIGITS, _LEAST_DECIMALS = 7, 2


def cell_value(model: FittedModel, batch: Batch, row: int, feature: int) -> Any:
    """A word, a number, a date or a duration; None if it is missing or not used."""
    column = batch.table.columns[feature]
    if column.ids is not None and column.ids[row] >= 0:
        return column.words[column.ids[row]]
    if column.numbers is None or np.isnan(number := float(column.numbers[row])):
        return None
    return typed_number(model.binning.features[feature], number)


def short_text(bins: FeatureBins, number: float) -> str:
    """A number without the digits that no reader needs, unless those decide its bin."""
    if number and math.isfinite(number):
        decimals = max(_DIGITS - 1 - math.floor(math.log10(abs(number))), _LEAST_DECIMALS)
        short = round(number, decimals)
        if bins.edges is None or bins.edges.searchsorted(short) == bins.edges.searchsorted(number):
            number = short
    return value_text(number)


def shown_value(model: FittedModel, batch: Batch, row: int, feature: int) -> str:
    bins, value = model.binning.features[feature], cell_value(model, batch, row, feature)
    if bins.ignored or value is None:
        return "not used" if bins.ignored else "missing"
    return short_text(bins, value) if isinstance(value, float) else value_text(value)


def span_text(bins: FeatureBins) -> str:
    """The range of the training numbers."""
    return " to ".join(bound_text(bins, float(f"{end:.15g}")) for end in bins.span or ())


def band_text(bins: FeatureBins, codes: int, hidden: frozenset[Word]) -> str:
    """What follows "rows", for those whose code is one of a band's."""
    first, last = (codes & -codes).bit_length() - 1, codes.bit_length() - 1
    if first == bins.missing_code:
        return "where it is missing"
    if last < bins.n_number_bins:
        return f"with {_range_text(bins, first, last)}"
    words = bins.categories[first - bins.n_number_bins : last - bins.n_number_bins + 1]
    if last < bins.n_ordered and first < last:
        named = [value_text(word) for word in words if word not in hidden]
        if words[0] in hidden or words[-1] in hidden:
            return "with values next to it"
        return f"with values from {named[0]} to {named[-1]}"
    is_rare = first < last or last == bins.other_code or words[0] in hidden
    return "with a rare value" if is_rare else "with that value"


def _range_text(bins: FeatureBins, first: int, last: int) -> str:
    assert bins.edges is not None
    lower = bins.edges[first - 1] if first else -np.inf
    upper = bins.edges[last] if last < len(bins.edges) else np.inf
    if bins.is_whole:
        step = bins.type.whole_step
        lower, upper = (np.floor(lower / step) + 1) * step, np.floor(upper / step) * step
        least, most = bins.span or (-np.inf, np.inf)
        if max(lower, least) == min(upper, most):
            return f"the value {bound_text(bins, max(lower, least))}"
    is_date = bins.type.kind == "date"
    above = "from" if bins.is_whole else "after" if is_date else "over"
    if lower == -np.inf:
        return "any value" if upper == np.inf else f"values up to {bound_text(bins, upper)}"
    if upper == np.inf and bins.is_whole:
        return f"values of {bound_text(bins, lower)} or {'later' if is_date else 'more'}"
    start = f"values {above} {bound_text(bins, lower)}"
    if upper == np.inf:
        return start
    return f"{start} {'to' if bins.is_whole else 'and up to'} {bound_text(bins, upper)}"
