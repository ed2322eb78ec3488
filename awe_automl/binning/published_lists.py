"""Bins in the published form: one list for categorical features, one for numeric."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from awe_automl.binning.coding import MAX_CODES, Binning, FeatureBins, ignored_feature
from awe_automl.binning.edges import published_binning
from awe_automl.data import Codes, Floats, show_few
from awe_automl.data.cells import as_frame_or_array
from awe_automl.data.columns import MIXED, NUMBER, as_word
from awe_automl.data.number_text import exact_text
from awe_automl.data.table import Table, column_names, positions_of, type_table

CategoricalBins = list[tuple[int, dict[int, str]]]
NumericBins = list[tuple[int, Floats]]


def bin_lists(binning: Binning) -> tuple[CategoricalBins, NumericBins]:
    """A number column with words is in both lists. Dates and durations are in seconds."""
    categorical, numeric = [], []
    for position, bins in enumerate(binning.features):
        if bins.categories or bins.edges is None:
            texts = bins.labels or map(str, bins.categories)
            categorical.append((position, dict(enumerate(texts, bins.n_number_bins))))
        if bins.edges is not None:
            low, high = bins.limits or (-np.inf, np.inf)
            numeric.append((position, np.concatenate([[low], bins.edges, [high]])))
    return categorical, numeric


def _by_position(entries: Sequence[Any] | None, names: list[str], parameter: str) -> dict[int, Any]:
    pairs = list(entries or [])
    # These lists number their columns by position, whatever the labels are.
    positions = [
        int(column)
        if isinstance(column, Integral) and 0 <= int(column) < len(names)
        else positions_of([column], names, parameter)[0]
        for column, _ in pairs
    ]
    return {position: bins for position, (_, bins) in zip(positions, pairs, strict=True)}


def _checked_edges(name: str, given: Any) -> Floats:
    edges = np.asarray(given, dtype=np.float64)
    if edges.ndim != 1 or not 2 <= len(edges) <= MAX_CODES or not (np.diff(edges) > 0).all():
        raise ValueError(
            f"numeric_bin_list needs two or more increasing edges for {name!r}; "
            f"got {show_few(edges.tolist())}."
        )
    return edges


def _in_code_order(name: str, texts: Mapping[Any, Any], first_code: int) -> list[Any]:
    by_code = {int(code): as_word(text) for code, text in texts.items() if int(code) >= first_code}
    end = max(by_code, default=-1) + 1
    if end > MAX_CODES:
        raise ValueError(f"categorical_bin_list has a code above {MAX_CODES - 1:,} for {name!r}.")
    return [by_code.get(code, f"(code {code})") for code in range(first_code, end)]


def given_binning(
    X: Any, categorical_list: Sequence[Any] | None, numeric_list: Sequence[Any] | None
) -> tuple[Table, Binning]:
    """Read X, and build the bins that the lists describe."""
    if isinstance(X, Table):
        names = X.names
    else:
        X = as_frame_or_array(X)
        names = column_names(X) or [f"x{position}" for position in range(X.shape[1])]
    categorical = _by_position(categorical_list, names, "categorical_bin_list")
    numeric = _by_position(numeric_list, names, "numeric_bin_list")
    only_categorical = categorical.keys() - numeric.keys()
    table = type_table(X, [position in only_categorical for position in range(len(names))])
    features = []
    for position, column in enumerate(table.columns):
        if position not in categorical and position not in numeric:
            raise ValueError(f"Column {column.name!r} is in neither bin list. Add it, or drop it.")
        bins = FeatureBins(column.name, column.type._replace(ordered=False))
        if position in numeric:
            edges = _checked_edges(column.name, numeric[position])
            bins = FeatureBins(
                column.name,
                MIXED if column.type.kind == "category" else bins.type,
                edges[1:-1].copy(),
                limits=(float(edges[0]), float(edges[-1])),
            )
        words = _in_code_order(column.name, categorical.get(position, {}), bins.n_number_bins)
        bins = replace(bins, categories=tuple(words))
        features.append(bins if bins.n_codes else ignored_feature(column.name, "empty", False))
    return table, Binning.for_table(table, features)


def prebinned_binning(
    table: Table, categorical_list: Sequence[Any] | None, numeric_list: Sequence[Any] | None
) -> Binning:
    """Bins for input that is codes already. The lists, if any, only give the codes their names."""
    categorical = _by_position(categorical_list, table.names, "categorical_bin_list")
    numeric = _by_position(numeric_list, table.names, "numeric_bin_list")
    features = []
    for position, column in enumerate(table.columns):
        codes = column.as_categories().words
        if strays := [c for c in codes if not isinstance(c, int) or not -1 <= c < MAX_CODES]:
            raise ValueError(
                f"With nbins=0, column {column.name!r} must hold whole codes from -1 to "
                f"{MAX_CODES - 1:,}, but has {show_few(strays)}. Set nbins above 0 to bin it."
            )
        labels = []
        if position in numeric:
            edges = _checked_edges(column.name, numeric[position]).tolist()
            labels = [interval_text(edges[code], edges[code + 1]) for code in range(len(edges) - 1)]
        texts = _in_code_order(column.name, categorical.get(position, {}), len(labels))
        labels += map(str, texts)
        n_codes = max(len(labels), *(int(code) + 1 for code in codes), 0)
        labels += map(str, range(len(labels), n_codes))
        features.append(
            FeatureBins(column.name, NUMBER, None, tuple(range(n_codes)), labels=tuple(labels))
        )
    return Binning.for_table(table, features)


def interval_text(low: float, high: float) -> str:
    return f"({exact_text(low)} : {exact_text(high)}]"


def bin_data(
    data: Any,
    nbins: int = 4,
    max_bins: int = 20,
    categorical_feature_inds: Sequence[int | str] | None = None,
    binning_method: str = "qcut",
    retbins: bool = False,
) -> Codes | tuple[Codes, CategoricalBins, NumericBins]:
    """Bin a table as the published method does.

    Parameters
    ----------
    data : frame, array or list of lists, of shape (n_rows, n_features)
    nbins : int
        Bins for each numeric feature. They are closed on the right.
    max_bins : int
        A feature with at most this many distinct values is categorical.
    categorical_feature_inds : list of positions or names, optional
        Further features to treat as categorical.
    binning_method : {"qcut", "cut"}
        Bins of equal count, or of equal width.
    retbins : bool
        Whether to return the two bin lists too.

    Returns
    -------
    codes : array of shape (n_rows, n_features)
        Codes from 0, with -1 for missing.
    categorical_bin_list : list of (column, {code: text}), if `retbins`
    numeric_bin_list : list of (column, edges from -inf to inf), if `retbins`
    """
    if binning_method not in ("qcut", "cut"):
        raise ValueError(f"binning_method must be 'qcut' or 'cut'; got {binning_method!r}.")
    if not isinstance(nbins, Integral) or nbins < 0:
        raise ValueError(f"nbins must be a whole number from 0; got {nbins!r}.")
    table = type_table(data, categorical_feature_inds, "categorical_feature_inds")
    if nbins == 0:
        binning = prebinned_binning(table, None, None)
    else:
        binning = published_binning(table, nbins, max_bins, binning_method)
    codes = binning.encode(table, exact=True)
    return (codes, *bin_lists(binning)) if retbins else codes


def bin_data_given_bins(
    data: Any, categorical_bin_list: Sequence[Any] | None, numeric_bin_list: Sequence[Any] | None
) -> Codes:
    """Code a table with the lists that `bin_data` returned, or that you wrote.

    A missing value, an unknown category and a number outside the edges become -1.
    """
    table, binning = given_binning(data, categorical_bin_list, numeric_bin_list)
    return binning.encode(table)
