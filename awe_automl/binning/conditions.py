"""Sets of codes, as conditions and words in the user's own names and units."""

from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from awe_automl.binning.coding import Binning, FeatureBins
from awe_automl.data import AnyArray, Floats, Word
from awe_automl.data.cells import cells_of
from awe_automl.data.columns import read_column
from awe_automl.data.date_text import from_seconds
from awe_automl.data.number_text import exact_text
from awe_automl.data.table import Table

# From here on, 0.000004 reads better than 4e-06.
_LEAST_IN_FULL = 1e-9
_MOST_LISTED = 5
# About the last date that pandas can write, which stands for no bound.
_LAST_SECOND = 9e9


class _Restriction(NamedTuple):
    feature: str
    lower: Any = None
    upper: Any = None
    categories: tuple[Word, ...] | None = None
    negated: bool = False
    missing: bool = False


class Condition(_Restriction):
    """A restriction on one feature: `feature, lower, upper, categories, negated, missing`.

    A missing value meets it if `missing` is true. A number, date or duration meets it if
    `lower < value <= upper`, where None is no bound. A category meets it if it is in
    `categories` or, with `negated`, if it is not. `categories` is None for a feature that has
    no categories.
    """

    # For a model's condition: its feature's bins, and the codes that meet it as an integer's bits.
    _codes: tuple[FeatureBins, int] | None = None

    def read_as(self, bins: FeatureBins, codes: int) -> Self:
        """Make `matches` read values with a model's bins."""
        self._codes = bins, codes
        return self

    def matches(self, values: Any) -> AnyArray:
        """Whether each value of a column meets the condition.

        A model's condition reads the values as the model does, so "$120" is the number 120.
        """
        column = pd.Series(values)
        if self._codes is None:
            return self._matches_fields(column)
        bins, codes = self._codes
        is_member: AnyArray = np.append(_members(codes, bins.n_codes), False)
        return is_member[codes_of(bins, column)]

    def _matches_fields(self, column: pd.Series[Any]) -> AnyArray:
        absent = column.isna().to_numpy()
        met = column.isin(self.categories or ()).to_numpy() != self.negated
        if self.categories is None or (self.lower, self.upper) != (None, None):
            bound = self.upper if self.lower is None else self.lower
            if isinstance(bound, pd.Timestamp):
                column = pd.to_datetime(column, errors="coerce", utc=bound.tz is not None)
            elif isinstance(bound, pd.Timedelta):
                column = pd.to_timedelta(column, errors="coerce")
            elif bound is not None:
                column = pd.to_numeric(column, errors="coerce").astype(np.float64)
            inside = column.notna()
            if self.lower is not None:
                inside &= column > self.lower
            if self.upper is not None:
                inside &= column <= self.upper
            met = np.where(column.notna(), inside.to_numpy(), met)
        return np.where(absent, self.missing, met)


def codes_of(bins: FeatureBins, values: pd.Series[Any]) -> AnyArray:
    """The code of each value of one column, read as the model reads it."""
    table = Table([read_column(bins.name, cells_of(values), bins.type)], len(values), True)
    return Binning.for_table(table, [bins]).encode(table)[:, 0]


def typed_number(bins: FeatureBins, value: float) -> Any:
    """One of a column's numbers as what it stands for: a float, a date or a duration."""
    if bins.type.kind == "number":
        return float(value)
    return from_seconds(
        min(value, _LAST_SECOND if value == np.inf else value), bins.type.kind, bins.type.utc
    )


def _members(codes: int, n_codes: int) -> AnyArray:
    """Whether each code is in a set. Bit i of `codes` is code i."""
    packed = np.frombuffer(codes.to_bytes(n_codes // 8 + 1, "little"), np.uint8)
    return np.unpackbits(packed, count=n_codes, bitorder="little").view(bool)


def codes_where(is_member: AnyArray) -> int:
    """The set of the codes that are true, as an integer's bits."""
    return int.from_bytes(np.packbits(is_member, bitorder="little").tobytes(), "little")


def condition_of(bins: FeatureBins, codes: int) -> Condition:
    """The condition that a set of codes stands for."""
    return _fields_of(bins, codes).read_as(bins, codes)


def _fields_of(bins: FeatureBins, codes: int) -> Condition:
    lower = upper = None
    if bins.edges is not None:
        numbers = codes & ((1 << bins.n_number_bins) - 1)
        first, last = (numbers & -numbers).bit_length() - 1, numbers.bit_length() - 1
        low, high = bins.limits or (-np.inf, np.inf)
        low = (
            np.inf
            if not numbers
            else bins.edges[first - 1]
            if first
            else np.nextafter(low, -np.inf)
        )
        high = bins.edges[last] if 0 <= last < len(bins.edges) else high if numbers else np.inf
        lower = None if low == -np.inf else typed_number(bins, low)
        upper = None if high == np.inf else typed_number(bins, high)
    missing = bins.has_missing and bool(codes >> bins.missing_code & 1)
    if not bins.categories and not bins.has_other:
        return Condition(
            bins.name, lower, upper, None if bins.edges is not None else (), False, missing
        )
    if bins.edges is not None and lower is None and upper is None:
        # Beside words, a bound says that the column has numbers too.
        upper = typed_number(bins, np.inf)
    inside = _members(codes, bins.n_codes)[bins.n_number_bins :][: len(bins.categories)]
    if bins.has_other:
        negated = bool(codes >> bins.other_code & 1)
    else:
        n_inside = int(np.count_nonzero(inside))
        negated = n_inside > max(2, len(inside) - n_inside) and not bins.type.ordered
    listed = tuple(map(bins.categories.__getitem__, (inside != negated).nonzero()[0].tolist()))
    return Condition(bins.name, lower, upper, listed, negated, missing)


def value_text(value: Any) -> str:
    if isinstance(value, pd.Timestamp):
        naive = value.tz_localize(None)
        text = str(naive.date() if naive == naive.normalize() else naive)
        return text if value.tz is None else f"{text} UTC"
    if isinstance(value, pd.Timedelta):
        return str(value).removesuffix(" 00:00:00").removeprefix("0 days ")
    if isinstance(value, float):
        is_small = _LEAST_IN_FULL <= abs(value) < 1
        return np.format_float_positional(value) if is_small else exact_text(value)
    return str(value) if str(value).strip() else repr(value)


def bound_text(bins: FeatureBins, edge: float) -> str:
    return value_text(typed_number(bins, edge))


def _listing(words: list[str], n_rare: int) -> str:
    n_more = n_rare + max(0, len(words) - _MOST_LISTED)
    shown = words[:_MOST_LISTED]
    if n_more:
        noun = "other" if shown else "rare"
        shown.append(
            f"{'one of ' if n_more > 1 else ''}{n_more:,} {noun} value{'s' * (n_more > 1)}"
        )
    return shown[0] if len(shown) == 1 else f"{', '.join(shown[:-1])} or {shown[-1]}"


def condition_text(bins: FeatureBins, condition: Condition, hidden: frozenset[Word]) -> str:
    """A condition in words, without naming the `hidden` categories."""
    name, lower, upper = bins.name, condition.lower, condition.upper
    parts = []
    if bins.edges is not None and lower != typed_number(bins, np.inf):
        upper = None if upper == typed_number(bins, np.inf) else upper
        if lower is None and upper is None:
            parts.append(f"{name} is any {bins.type.kind}")
        elif upper is None:
            parts.append(f"{name} > {value_text(lower)}")
        else:
            start = "" if lower is None else f"{value_text(lower)} < "
            parts.append(f"{start}{name} <= {value_text(upper)}")
    categories = condition.categories or ()
    if categories:
        words = [
            bins.labels[int(word)] if bins.labels else value_text(word)
            for word in categories
            if word not in hidden
        ]
        listing = _listing(words, len(categories) - len(words))
        parts.append(f"{'is' if parts else name + ' is'} {'not ' * condition.negated}{listing}")
    elif condition.negated:
        parts.append("is any word" if parts else f"{name} is present")
    if condition.missing:
        parts.append("missing" if parts else f"{name} is missing")
    return " or ".join(parts)


def bin_labels(bins: FeatureBins) -> list[str]:
    """A short name for each code."""
    labels = []
    if bins.edges is not None:
        edges = [bound_text(bins, edge) for edge in bins.edges]
        inner = [f"{low} to {high}" for low, high in pairwise(edges)]
        labels = (
            [f"<= {edges[0]}", *inner, f"> {edges[-1]}"] if edges else [f"any {bins.type.kind}"]
        )
    labels += bins.labels or map(value_text, bins.categories)
    return labels + ["(other)"] * bins.has_other + ["(missing)"] * bins.has_missing


def rare_categories(bins: FeatureBins, sizes: Floats, least_rows: float) -> frozenset[Word]:
    """The categories with too few rows to be named. `sizes` has a number for each code."""
    is_rare = sizes[bins.n_number_bins : bins.n_known] < least_rows
    return frozenset(bins.categories[index] for index in np.flatnonzero(is_rare).tolist())
