"""Chooses bins: fine ones for threshold and boosted lattices, few for the published method."""

import math
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from awe_automl import _core
from awe_automl.binning.coding import Binning, FeatureBins, ignored_feature
from awe_automl.data import LEAST_ROWS, AnyArray, Floats, Word, date_text
from awe_automl.data.cells import cells_of
from awe_automl.data.columns import IGNORED, Column, read_column
from awe_automl.data.identifiers import is_key
from awe_automl.data.table import Table, positions_of
from awe_automl.data.targets import are_counts
from awe_automl.parameters import MAX_NUMBER_BINS

# Codes have 16 bits, which a column's number bins and categories share.
MAX_CATEGORIES = 32_000
# A few categories each get a bin. Of more, one with fewer rows than this joins "other".
_FEW_CATEGORIES, _FEWEST_ROWS = 32, 3
# A range is rounded to steps of which it holds at least so many, so that it stays informative.
_SPAN_STEPS = 5
# A narrower range has steps that a float cannot hold.
_NARROWEST = 1e-290
# In a small table, a word among numbers is a code if one row in so many has it.
_ROWS_A_CODE_WORD = 10
_MICROSECONDS = 1e6  # in a second; no time is finer
_TIME_UNITS = (date_text.DAY, 3600, 60)  # in seconds
# Below this, starting threads costs more than they save.
_ROWS_FOR_THREADS = 20_000


def _has_declared_order(column: Column) -> bool:
    return column.type.ordered and not all(isinstance(word, bool) for word in column.words)


def word_weights(column: Column, weights: Floats | None) -> dict[Word, float]:
    """The weight of each word that occurs, in a fixed order: declared, or else sorted."""
    if column.ids is None:
        return {}
    totals: dict[Word, float] = {}
    sums = np.bincount(column.ids + 1, weights, len(column.words) + 1)[1:]
    for word, weight in zip(column.words, sums.tolist(), strict=True):
        if weight:
            totals[word] = totals.get(word, 0) + weight
    if _has_declared_order(column):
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


def _words_with_bins(column: Column, totals: dict[Word, float], n_rows: float) -> list[Word]:
    """The words that are common enough for a bin of their own. `totals` has their rows."""
    if column.type.kind != "category":
        # Among numbers, a common word is a code such as "refused". A rare one is a stray remark.
        least = min(LEAST_ROWS, max(2, n_rows / _ROWS_A_CODE_WORD))
        common = [word for word, total in totals.items() if total >= least]
    elif len(totals) <= _FEW_CATEGORIES or column.type.ordered:
        return list(totals)
    else:
        common = [word for word, total in totals.items() if total >= _FEWEST_ROWS]
        if column.is_declared_feature and not common:
            common = list(totals)
    most = MAX_CATEGORIES if column.type.kind == "category" else MAX_CATEGORIES - MAX_NUMBER_BINS
    if len(common) > most:
        commonest = set(sorted(common, key=lambda word: -totals[word])[:most])
        return [word for word in common if word in commonest]
    return common


def _span(column: Column, values: Floats) -> tuple[float, float] | None:
    """The range of sorted values, rounded outward so that it gives away neither end."""
    if not len(values) or not _NARROWEST < (width := float(values[-1]) - float(values[0])) < np.inf:
        return None
    step = 10.0 ** math.floor(math.log10(width / _SPAN_STEPS))
    if column.type.kind != "number":
        step = next((unit for unit in _TIME_UNITS if width >= _SPAN_STEPS * unit), step)
    return math.floor(values[0] / step) * step, math.ceil(values[-1] / step) * step


def _top(column: Column, values: Floats, edges: Floats | None) -> float | None:
    """The greatest of sorted values, rounded down as far as the width of its bin allows."""
    if edges is None or not len(values) or not (n_below := edges.searchsorted(values[-1])):
        return None
    unit, edge, greatest = column.type.whole_step, float(edges[n_below - 1]), float(values[-1])
    if not _NARROWEST < (gap := (greatest - edge) / unit) < np.inf:
        return None
    decimals = -math.floor(math.log10(gap))
    steps = math.floor(greatest / unit * 10.0**decimals)
    rounded = round(steps / 10.0**decimals, decimals) * unit
    return rounded if edge < rounded <= greatest else greatest


def _are_whole(column: Column, values: Floats) -> bool:
    unit = column.type.whole_step
    # One value settles it for most columns that are not.
    if not len(values) or values[len(values) // 2] % unit:
        return False
    in_units = values if unit == 1 else values / unit
    return bool((np.rint(in_units) == in_units).all())


def _range_facts(column: Column, values: Floats, edges: Floats | None) -> dict[str, Any]:
    """What bins keep of their sorted training numbers."""
    return {
        "span": _span(column, values),
        "top": _top(column, values, edges),
        "is_whole": _are_whole(column, values),
    }


def _short_edges(column: Column, values: Floats, weights: Floats | None, n_bins: int) -> Floats:
    if column.type.kind == "number":
        return _core.short_edges(values, weights, n_bins)
    # Times are short in the largest unit that they are all whole in.
    unit = next((seconds for seconds in _TIME_UNITS if not (values % seconds).any()), 1)
    edges = _core.short_edges(values / unit, weights, n_bins) * unit
    return np.unique(np.round(edges * _MICROSECONDS) / _MICROSECONDS)


def _fine_bins(
    column: Column,
    n_rows: int,
    weights: Floats | None,
    counts: Floats | None,
    n_bins: int,
    edges: Floats | None,
) -> FeatureBins:
    """`counts` has the rows that each row stands for, if that is not one."""
    if column.type == IGNORED:
        return ignored_feature(column.name, "identifier", has_bin=True)
    values, value_weights, n_numbers = sorted_numbers(column, weights)
    if edges is None and n_numbers:
        edges = _short_edges(column, values, value_weights, n_bins)
        if len(values) and len(values) < n_numbers and not len(edges):
            # One finite value beside infinities still makes a feature.
            edges = np.array([np.nextafter(values[0], -np.inf), values[0]])
    totals = word_weights(column, counts)
    categories = _words_with_bins(column, totals, n_rows) if totals else []
    has_other = len(categories) < len(totals)
    has_missing = n_numbers + _n_word_cells(column) < n_rows
    if len(totals) > 1 and _has_declared_order(column):
        # A declared level keeps its place in the order, even if no training row has it.
        categories = list(dict.fromkeys(column.words))
    bins = FeatureBins(
        column.name,
        column.type,
        edges,
        tuple(categories),
        has_other,
        has_missing,
        **_range_facts(column, values, edges),
    )
    if bins.n_codes <= 1:
        reason = "identifier" if has_other else "empty" if has_missing else "constant"
        return ignored_feature(column.name, reason, has_bin=True)
    return bins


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
    """Up to n_bins bins of equal weight a feature, with bins for missing and rare values.

    The table's identifiers must have been emptied.
    """
    positions = positions_of(bin_edges, table.names, "bin_edges")
    given = {
        position: _given_edges(table.columns[position], edges)
        for position, edges in zip(positions, (bin_edges or {}).values(), strict=True)
    }

    is_counted = are_counts(weights)

    def bins_of(position: int) -> FeatureBins:
        column = table.columns[position]
        counts = weights if is_counted and is_key(table, column) else None
        return _fine_bins(column, table.n_rows, weights, counts, n_bins, given.get(position))

    if n_threads == 1 or table.n_rows < _ROWS_FOR_THREADS:
        return Binning.for_table(table, map(bins_of, range(len(table.columns))))
    with ThreadPoolExecutor(n_threads) as pool:
        return Binning.for_table(table, pool.map(bins_of, range(len(table.columns))))


def equal_count_edges(column: Column, values: Floats, n_bins: int) -> Floats:
    """Edges at the quantiles of sorted values. A dominant end value gets a bin to itself."""
    bounds: AnyArray = np.flatnonzero(np.concatenate([[True], values[1:] != values[:-1], [True]]))
    ends, counts = bounds[1:], bounds[1:] - bounds[:-1]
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


def _published_bins(column: Column, n_bins: int, max_bins: int, method: str) -> FeatureBins:
    if column.type == IGNORED:
        return ignored_feature(column.name, "identifier", has_bin=False)
    values, _, n_numbers = sorted_numbers(column, None)
    totals = word_weights(column, None)
    strays: set[Word] = set()
    if totals and column.type.kind != "category" and column.ids is not None:
        strays = totals.keys() - _words_with_bins(column, totals, len(column.ids))
    n_distinct = np.count_nonzero(values[1:] != values[:-1]) + 1
    if column.type.kind == "number" and n_distinct <= max_bins and n_numbers == len(values):
        column, values = column.as_categories(), values[:0]
        totals = word_weights(column, None)
    if not totals and not len(values):
        return ignored_feature(column.name, "empty", has_bin=False)
    edges = None
    if len(values) and method == "cut":
        edges = np.unique(equal_width_edges(values[:1], values[-1:], n_bins))
    elif len(values):
        edges = equal_count_edges(column, values, n_bins)
    categories = tuple(word for word in totals if word not in strays)
    facts = _range_facts(column, values, edges)
    return FeatureBins(column.name, column.type, edges, categories, **facts)


def published_binning(table: Table, n_bins: int, max_bins: int, method: str = "qcut") -> Binning:
    """A bin for each of up to max_bins values, or else n_bins bins. Missing has none."""
    features = [_published_bins(column, n_bins, max_bins, method) for column in table.columns]
    return Binning.for_table(table, features)
