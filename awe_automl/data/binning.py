"""Chooses bins: fine ones for threshold and boosted lattices, few for the published method."""

import re
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from awe_automl import _core
from awe_automl.data import Floats, Word, date_text
from awe_automl.data.bins import Binning, FeatureBins, ignored_feature
from awe_automl.data.cells import cells_of
from awe_automl.data.columns import Column, read_column
from awe_automl.data.table import Table, positions_of

MAX_CATEGORIES = 4096
_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|index|idx|key|row|rowid|rownumber|uuid)$|^id[\W_]|^unnamed: \d+$)"
    r"|[a-z](Id|ID)$"
)


def word_weights(column: Column, weights: Floats | None) -> dict[Word, float]:
    """The weight of each word that occurs, in a fixed order: declared, or else sorted."""
    if column.ids is None:
        return {}
    totals: dict[Word, float] = {}
    sums = np.bincount(column.ids + 1, weights, len(column.words) + 1)[1:]
    for word, weight in zip(column.words, sums.tolist(), strict=True):
        if weight:
            totals[word] = totals.get(word, 0) + weight
    if column.type.ordered and set(totals) != {False, True}:
        return totals
    return dict(sorted(totals.items(), key=lambda item: (isinstance(item[0], str), item[0])))


def sorted_numbers(column: Column, weights: Floats | None) -> tuple[Floats, Floats | None, int]:
    """The finite numbers in order, their weights, and the count of numbers with the infinite."""
    if column.numbers is None:
        return np.empty(0), None, 0
    if weights is None:
        values = np.sort(column.numbers)
    else:
        order = np.argsort(column.numbers)
        values, weights = column.numbers[order], weights[order]
    if -np.inf < values[0] <= values[-1] < np.inf:
        return values, weights, len(values)
    begin, end, n_numbers = values.searchsorted([-np.finfo(float).max, np.inf, np.nan])
    return values[begin:end], None if weights is None else weights[begin:end], int(n_numbers)


def _n_word_cells(column: Column) -> int:
    return 0 if column.ids is None else int(np.count_nonzero(column.ids >= 0))


def _is_identifier(column: Column, n_words: int, values: Floats) -> bool:
    if column.type.kind == "category":
        return n_words >= 20 and n_words > 0.9 * _n_word_cells(column)
    # Distinct whole numbers may be a year or an income, so the name has to agree.
    return bool(
        column.type.kind == "number"
        and len(values) >= 20
        and _ID_NAME.search(column.name)
        and np.count_nonzero(np.diff(values)) > 0.9 * len(values)
        and (values == np.floor(values)).all()
    )


def _short_edges(column: Column, values: Floats, weights: Floats | None, n_bins: int) -> Floats:
    if column.type.kind == "number":
        return _core.short_edges(values, weights, n_bins)
    # Times are short in the largest unit that they are all whole in.
    unit = next((own for own in (date_text.DAY, 3600, 60) if not (values % own).any()), 1)
    edges = _core.short_edges(values / unit, weights, n_bins) * unit
    return np.unique(np.round(edges * 1e6) / 1e6)


def _fine_bins(
    column: Column, n_rows: int, weights: Floats | None, n_bins: int, edges: Floats | None
) -> FeatureBins:
    values, value_weights, n_numbers = sorted_numbers(column, weights)
    totals = word_weights(column, weights)
    if edges is None and _is_identifier(column, len(totals), values):
        return ignored_feature(column.name, "identifier", has_bin=True)
    if edges is None and n_numbers:
        edges = _short_edges(column, values, value_weights, n_bins)
        if len(values) and len(values) < n_numbers and not len(edges):
            # One finite value beside infinities still makes a feature.
            edges = np.array([np.nextafter(values[0], -np.inf), values[0]])
    categories = list(totals)
    if len(totals) > 32 and not column.type.ordered:
        one_row = 1.0 if weights is None else min(1.0, float(weights.mean()))
        ranked = sorted(totals.values(), reverse=True)
        beaten = ranked[MAX_CATEGORIES] if len(ranked) > MAX_CATEGORIES else 0
        categories = [word for word, weight in totals.items() if weight > max(beaten, 2 * one_row)]
    has_missing = n_numbers + _n_word_cells(column) < n_rows
    bins = FeatureBins(
        column.name, column.type, edges, categories, len(categories) < len(totals), has_missing
    )
    if bins.n_codes <= 1:
        reason = "identifier" if bins.has_other else "empty" if has_missing else "constant"
        return ignored_feature(column.name, reason, has_bin=True)
    return bins.checked()


def _given_edges(column: Column, edges: Sequence[Any]) -> Floats:
    if column.type.kind == "category":
        raise ValueError(
            f"bin_edges names {column.name!r}, which holds categories. Only numbers, dates and "
            "durations have edges."
        )
    cells = cells_of(np.array([*edges, None], dtype=object))
    values = read_column(column.name, cells, column.type._replace(has_words=True)).numbers
    if values is None or not (np.diff(values[:-1]) > 0).all() or np.isnan(values[:-1]).any():
        raise ValueError(
            f"bin_edges for {column.name!r} must be {column.type.kind}s in increasing order; "
            f"got {list(edges)[:10]}."
        )
    return values[np.isfinite(values)]


def fine_binning(
    table: Table,
    weights: Floats | None,
    n_bins: int,
    bin_edges: Mapping[Any, Sequence[Any]] | None = None,
    n_threads: int = 1,
) -> Binning:
    """Up to n_bins bins of equal weight a feature, with bins for missing and rare values."""
    positions = positions_of(bin_edges, table.names, "bin_edges")
    given = {
        position: _given_edges(table.columns[position], edges)
        for position, edges in zip(positions, (bin_edges or {}).values(), strict=True)
    }

    def bins_of(position: int) -> FeatureBins:
        column = table.columns[position]
        return _fine_bins(column, table.n_rows, weights, n_bins, given.get(position))

    if n_threads == 1 or table.n_rows < 20_000:
        return Binning(list(map(bins_of, range(len(table.columns)))), table.named)
    with ThreadPoolExecutor(n_threads) as pool:
        return Binning(list(pool.map(bins_of, range(len(table.columns)))), table.named)


def equal_count_edges(column: Column, values: Floats, n_bins: int) -> Floats:
    """Edges at the quantiles of sorted values. A dominant end value gets a bin to itself."""
    ends = np.append(np.flatnonzero(values[1:] != values[:-1]) + 1, len(values))
    counts = np.diff(ends, prepend=0)
    begin, end, lasts = 0, len(values), []
    if n_bins > 1 and len(counts) > 1 and counts.max() > len(values) / n_bins:
        if counts[0] == counts.max():
            begin, n_bins, lasts = counts[0], n_bins - 1, [counts[0] - 1]
        elif counts[-1] == counts.max():
            end, n_bins, lasts = ends[-2], n_bins - 1, [ends[-2] - 1]
    lasts += [begin + (end - begin - 1) * k // n_bins for k in range(1, n_bins)]
    # Any edge between two neighbouring values gives the same codes, so take a short one.
    nexts = np.unique(ends[ends.searchsorted(lasts, "right")])
    gaps = [values[index - 1 : index + 1] for index in nexts if index < len(values)]
    return np.concatenate([np.empty(0), *(_short_edges(column, gap, None, 2) for gap in gaps)])


def equal_width_edges(lows: Floats, highs: Floats, n_bins: int) -> Floats:
    """The inner edges of each range, a row for each."""
    edges: Floats = lows[:, None] + np.arange(1, n_bins) * (highs - lows)[:, None] / max(n_bins, 1)
    return edges


def _published_bins(
    column: Column, n_bins: int, max_bins: int, method: str, keep_identifiers: bool
) -> FeatureBins:
    values, _, n_numbers = sorted_numbers(column, None)
    n_distinct = np.count_nonzero(values[1:] != values[:-1]) + 1
    if column.type.kind == "number" and n_distinct <= max_bins and n_numbers == len(values):
        column, values = column.as_categories(), values[:0]
    totals = word_weights(column, None)
    if not keep_identifiers and _is_identifier(column, len(totals), values):
        return ignored_feature(column.name, "identifier", has_bin=False)
    if not totals and not len(values):
        return ignored_feature(column.name, "empty", has_bin=False)
    edges = None
    if len(values) and method == "cut":
        edges = np.unique(equal_width_edges(values[:1], values[-1:], n_bins))
    elif len(values):
        edges = equal_count_edges(column, values, n_bins)
    return FeatureBins(column.name, column.type, edges, list(totals)).checked()


def published_binning(
    table: Table, n_bins: int, max_bins: int, method: str = "qcut", keep_identifiers: bool = False
) -> Binning:
    """A bin for each of up to max_bins values, or else n_bins bins. Missing has none."""
    features = [
        _published_bins(column, n_bins, max_bins, method, keep_identifiers)
        for column in table.columns
    ]
    return Binning(features, table.named)
