"""The codes that a user's category, list of categories or range stands for, and the way back."""

from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from awe_automl.binning.coding import FeatureBins
from awe_automl.binning.conditions import (
    bound_text,
    codes_where,
    condition_of,
    condition_text,
    value_text,
)
from awe_automl.data import AnyArray, show_few
from awe_automl.data.cells import cells_of
from awe_automl.data.columns import as_word, read_column


def number_of(bins: FeatureBins, value: Any) -> float:
    """A value as the column reads it; NaN for a word."""
    cells = cells_of(np.array([value, None], dtype=object))
    numbers = read_column(bins.name, cells, bins.type._replace(has_words=True)).numbers
    return np.nan if numbers is None else float(numbers[0])


def _whole_unit(bins: FeatureBins) -> float | None:
    """1, or a day, if every edge is a whole number of those, as with a column of such values."""
    unit = bins.type.whole_step
    return None if bins.edges is None or (bins.edges % unit).any() else unit


def _n_bins_up_to(bins: FeatureBins, bound: float) -> int:
    """How many number bins count as being at or below a bound."""
    assert bins.edges is not None
    edges = bins.edges
    # The outer bins reach about as far as the training rows did.
    least, most = bins.span or (-np.inf, np.inf)
    if (unit := _whole_unit(bins)) and len(edges):
        # Such a bin mostly holds one value, and its edge is somewhere on the way to the next.
        bound = np.floor(bound / unit) * unit
        is_dense = len(edges) > 1 and edges[1] - edges[0] == unit
        if bound < (edges[0] if is_dense else min(least, edges[0])):
            return 0
        return int(edges.searchsorted(bound)) + 1
    if bound in edges:
        return int(edges.searchsorted(bound)) + 1
    ends = np.array([edges.min(initial=least), *edges, edges.max(initial=most)])
    if not ends[0] < bound < ends[-1]:
        return 0 if bound <= ends[0] else len(ends) - 1
    return int(np.abs(ends - bound).argmin())


def _category(bins: FeatureBins, word: Any) -> int:
    code = bins.code_of(as_word(word))
    if not 0 <= code < bins.n_known:
        choices = [f"one of {show_few(bins.categories)}"] * bool(bins.categories)
        choices += ["a range as a tuple (lower, upper)"] * bool(bins.n_number_bins)
        raise ValueError(
            f"{bins.name!r} has no bin for {word!r} alone. Give {', or '.join(choices)}."
        )
    return code


def _n_codes_up_to(bins: FeatureBins, bound: Any, if_open: int) -> int:
    if bound is None:
        return if_open
    if isinstance(bound, float) and np.isinf(bound):
        return bins.n_ordered if bound > 0 else 0
    if bins.edges is None:
        return _category(bins, bound) + 1
    if np.isnan(number := number_of(bins, bound)):
        raise ValueError(
            f"A bound on {bins.name!r} must be a {bins.type.kind}, or None for none; got {bound!r}."
        )
    return _n_bins_up_to(bins, number)


def _range(bins: FeatureBins, bounds: tuple[Any, ...]) -> range:
    if len(bounds) != 2:
        raise ValueError(
            f"A range of {bins.name!r} is a pair (lower, upper); got {bounds!r}. Give several "
            "categories as a list."
        )
    first, end = _n_codes_up_to(bins, bounds[0], 0), _n_codes_up_to(bins, bounds[1], bins.n_ordered)
    if first >= end:
        remedy = "Put the lower bound first; it is not included."
        if bins.edges is not None:
            near = [bound_text(bins, edge) for edge in bins.edges[max(first - 2, 0) : first + 1]]
            remedy = (
                f"The edges there are {', '.join(near) or 'none'}. Put the lower bound first, "
                "widen the range, or fit with bin_edges that have its bounds."
            )
        raise ValueError(f"The range {bounds!r} holds no bin of {bins.name!r}. {remedy}")
    return range(first, end)


def _codes(bins: FeatureBins, item: Any) -> range:
    if isinstance(item, tuple) and bins.n_ordered:
        return _range(bins, item)
    if item is None or pd.isna(item) is True:
        if not bins.has_missing:
            raise ValueError(
                f"{bins.name!r} had no missing value in training, so it has no bin for one, and "
                "its tables give one 0. Fit with some, or fill the gaps before predicting."
            )
        return range(bins.missing_code, bins.missing_code + 1)
    if (unit := _whole_unit(bins)) and (number := number_of(bins, item)) % unit == 0:
        end = _n_bins_up_to(bins, number)
        if end and number <= (bins.span or (number, number))[1]:
            return range(end - 1, end)
    code = _category(bins, item)
    return range(code, code + 1)


def picked_codes(bins: FeatureBins, where: Any) -> AnyArray:
    """Whether each code is meant by a category, None for missing, a range, or a list of those.

    A range is a tuple `(lower, upper)`, without its lower end. Its bounds move to edges of bins.
    """
    is_range = isinstance(where, tuple) and bins.n_ordered
    items = list(where) if pd.api.types.is_list_like(where) and not is_range else [where]
    if not items:
        raise ValueError(f"The list of values of {bins.name!r} is empty. Give at least one.")
    picked = np.zeros(bins.n_codes, dtype=bool)
    for item in items:
        picked[_codes(bins, item)] = True
    return picked


def _run_text(bins: FeatureBins, codes: AnyArray) -> str:
    picked = np.zeros(bins.n_codes, dtype=bool)
    picked[codes] = True
    words = [*map(value_text, compress(bins.categories, picked[bins.n_number_bins :]))]
    if bins.has_other and picked[bins.other_code]:
        words.append("any other word" if bins.n_number_bins else "any other value")
    if len(words) > 1:  # two words are never cut short
        words = [", ".join(words[:-1]), words[-1]]
    condition = condition_of(bins, codes_where(picked))
    return condition_text(
        bins, condition._replace(categories=tuple(words), negated=False), frozenset()
    )


def picked_text(bins: FeatureBins, picked: AnyArray) -> str:
    """The codes that are true, in words that name each of their categories."""
    (codes,) = np.nonzero(picked)
    # A condition holds only one run of number bins.
    (gaps,) = np.nonzero((np.diff(codes) > 1) & (codes[1:] < bins.n_number_bins))
    return " or ".join(_run_text(bins, run) for run in np.split(codes, gaps + 1))
