"""Draws rows, and proposes for each draw a subset of columns that are little alike."""

from collections.abc import Callable, Iterator
from numbers import Integral
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import check_random_state

from awe_automl.data import AnyArray, Floats, show_few
from awe_automl.data.columns import IGNORED
from awe_automl.data.identifiers import without_identifiers
from awe_automl.data.table import Table, align, type_table
from awe_automl.estimators.base import AWEEstimator
from awe_automl.parameters import AUTO, FLAG, NONE, NOT_NEGATIVE, SHARE, Rule, number, whole

_CELLS_A_BATCH = 4_000_000
_MOST_CANDIDATES = 5000
_MOST_ROWS = 20_000


class Draws(NamedTuple):
    """A batch of draws."""

    counts: Floats  # (draws, rows): how often each row was drawn
    subsets: AnyArray  # (draws, k), in increasing order


def numbers_of(table: Table) -> Floats:
    """(rows, features), with NaN for missing. Booleans are 0 and 1."""
    numbers = table.numbers().T.copy()
    for row, column in zip(numbers, table.columns, strict=True):
        if column.ids is not None:
            if words := [word for word in column.words if isinstance(word, str)]:
                raise ValueError(
                    f"Column {column.name!r} has text ({show_few(words, 3)}), but selection needs "
                    "numbers. Encode it first, for example with OneHotEncoder."
                )
            row[:] = np.where(column.ids >= 0, np.array([*column.words, 0.0])[column.ids], row)
    numbers[np.isinf(numbers)] = np.nan
    return numbers.T


def usable_table(X: Any) -> tuple[Table, AnyArray]:
    """The typed table with its identifiers emptied, and the positions of the other columns."""
    table, _ = without_identifiers(type_table(X))
    usable = np.flatnonzero([column.type != IGNORED for column in table.columns])
    if not len(usable):
        raise ValueError(f"X has only identifiers ({show_few(table.names)}). Add some features.")
    return table, usable


def column_means(numbers: Floats) -> Floats:
    means: Floats = np.nansum(numbers, axis=0) / np.maximum((~np.isnan(numbers)).sum(axis=0), 1)
    return means


def _correlations(
    products: Floats, sums_a: Floats, sums_b: Floats, spreads_a: Floats, spreads_b: Floats, n: int
) -> Floats:
    """Absolute correlations from sums. On 0/1 data the sums are exact, so ties are too."""
    covariances = n * products - sums_a[..., None] * sums_b[..., None, :]
    scales = np.sqrt(spreads_a[..., None] * spreads_b[..., None, :])
    return np.abs(covariances) / np.where(scales > 0, scales, np.inf)


def _least(values: Floats) -> AnyArray:
    """The first position of each row's minimum, where rounding does not break a tie."""
    return np.asarray(np.argmax(values <= values.min(axis=1, keepdims=True) + 1e-12, axis=1))


def _pick_unlike(alike: Floats, usable: AnyArray, n_select: int, max_rho: float) -> AnyArray:
    draws = np.arange(len(alike))
    barred = np.where(usable, 0, 1e6)
    chosen = [_least((alike * usable[:, None]).sum(axis=2) + barred)]
    squares, largest = np.zeros(usable.shape), np.zeros(usable.shape)
    for _ in range(1, n_select):
        barred[draws, chosen[-1]] = np.inf
        latest = alike[draws, chosen[-1]]
        squares, largest = squares + latest**2, np.maximum(largest, latest)
        close = (largest > max_rho) & ((largest <= max_rho) & (barred == 0)).any(
            axis=1, keepdims=True
        )
        chosen.append(_least(np.where(close, np.inf, squares + barred)))
    return np.column_stack(chosen)


class SubsetSearch(AWEEstimator):
    """The drawing and proposing that the selectors share."""

    _rules: ClassVar[dict[str, Rule]] = {
        "n_select": whole(1),
        "max_rho": number("from 0 to 1", lambda x: 0 <= x <= 1),
        "preselect": AUTO | NONE | whole(1) | SHARE,
        "n_draws": whole(1),
        "subsample": whole(1) | SHARE,
        "l2": NOT_NEGATIVE,
        "num_out": whole(1),
        "replace": FLAG,
        "unique": FLAG,
        "oob_score": AUTO | FLAG,
    }

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def _rows_used(self, n_rows: int) -> Any:
        """The defaults pick a few columns as well from a sample as from any more rows."""
        if n_rows <= _MOST_ROWS or self.preselect != "auto" or isinstance(self.subsample, Integral):
            return slice(None)
        return np.random.default_rng(self._seed()).choice(n_rows, _MOST_ROWS, replace=False)

    def _n_candidates(self, n_features: int, n_select: int, n_draws: int) -> AnyArray:
        """For each draw, how many of the columns most correlated with y it may pick from."""
        if self.preselect == "auto":
            # From the strongest columns alone to nearly all: the scores then say which is right.
            widest = min(n_features, 20 * n_select)
            return np.geomspace(n_select, widest, n_draws).round().astype(np.intp)
        count = self.preselect or n_features
        count = int(count) if isinstance(count, Integral) else int(count * n_features)
        if min(count, n_features) > _MOST_CANDIDATES:
            raise ValueError(
                f"preselect leaves {count:,} columns to compare, and the limit is "
                f"{_MOST_CANDIDATES:,}. Lower it."
            )
        return np.full(n_draws, np.clip(count, n_select, n_features))

    def _draws(self, X: Floats, y: Floats, n_draws: int, random_state: Any) -> Iterator[Draws]:
        """Batches of draws, without those that repeat a subset if `unique` is set."""
        (n_rows, n_features), random = X.shape, check_random_state(random_state)
        replace = getattr(self, "replace", False)
        size = int(
            self.subsample if isinstance(self.subsample, Integral) else n_rows * self.subsample
        )
        if size < 2 or (size > n_rows and not replace):
            raise ValueError(
                f"subsample={self.subsample!r} draws {size} of {n_rows} sample(s), but must draw "
                "from 2 rows up to all of them. Change it, or pass more rows."
            )
        n_select = min(self.n_select, n_features)
        widths = self._n_candidates(n_features, n_select, n_draws)
        both = np.column_stack([X, y])
        moments = np.hstack([both, both**2, X * y[:, None]])
        seen: set[bytes] = set()
        batch = max(1, _CELLS_A_BATCH // max(n_rows * n_select, int(widths.max()) ** 2))
        for begin in range(0, n_draws, batch):
            own = widths[begin : begin + batch]
            drawn = [random.choice(n_rows, size, replace) for _ in own]
            counts = np.array(
                [np.bincount(rows, minlength=n_rows) for rows in drawn], dtype=np.float64
            )
            sums, squares, products = np.split(
                counts @ moments, [n_features + 1, 2 * n_features + 2], axis=1
            )
            spreads = size * squares - sums**2
            spreads[spreads <= 1e-12 * size * squares] = 0
            order = np.tile(np.arange(n_features), (len(own), 1))
            if self.preselect is not None:
                relevance = _correlations(
                    products[..., None],
                    sums[:, :-1],
                    sums[:, -1:],
                    spreads[:, :-1],
                    spreads[:, -1:],
                    size,
                )
                ranks = np.where(spreads[:, :-1] > 0, relevance[..., 0].round(12), -1)
                order = np.argsort(ranks, axis=1, kind="stable")[:, ::-1][:, : own.max()]
            sums, spreads = (
                np.take_along_axis(values, order, axis=1) for values in (sums, spreads)
            )
            grams = np.zeros((len(own), order.shape[1], order.shape[1]))
            for gram, rows, columns, width in zip(grams, drawn, order, own, strict=True):
                block = X.take(rows, axis=0).take(columns[:width], axis=1)
                gram[:width, :width] = block.T @ block
            usable = (np.arange(order.shape[1]) < own[:, None]) & (spreads > 0)
            alike = _correlations(grams, sums, sums, spreads, spreads, size)
            picked = _pick_unlike(alike, usable, n_select, self.max_rho)
            subsets = np.sort(np.take_along_axis(order, picked, axis=1), axis=1)
            fresh = []
            for draw, subset in enumerate(subsets):
                if subset.tobytes() not in seen or not getattr(self, "unique", True):
                    fresh.append(draw)
                seen.add(subset.tobytes())
            if fresh:
                yield Draws(counts[fresh], subsets[fresh])


def scoring_rows(counts: Floats, out_of_bag: bool | str) -> Floats:
    """1 for the rows that score each draw: all, the undrawn if there are any, or the drawn."""
    if out_of_bag == "auto":
        return np.ones_like(counts)
    undrawn = counts == 0
    use_undrawn = undrawn.any(axis=1, keepdims=True) & bool(out_of_bag)
    return np.asarray(np.where(use_undrawn, undrawn, ~undrawn), dtype=np.float64)


def improved(
    subset: AnyArray, candidates: AnyArray, losses_of: Callable[[AnyArray], Floats]
) -> AnyArray:
    """Swap one column at a time while the loss clearly falls. Returns the subsets on the way."""
    path, loss = [], losses_of(subset[None])[0]
    for _ in range(2 * len(subset)):
        swaps = [
            np.sort(np.append(np.delete(subset, position), other))
            for other in np.setdiff1d(candidates, subset)
            for position in range(len(subset))
        ]
        losses = losses_of(np.array(swaps)) if swaps else np.array([np.inf])
        if losses.min() >= loss - 1e-9:
            break
        subset, loss = swaps[int(losses.argmin())], losses.min()
        path.append(subset)
    return np.array(path, dtype=np.intp).reshape(-1, len(subset))


class SubsetSelector(SelectorMixin, SubsetSearch):
    """A selector that keeps the best of its ranked subsets, `subsets_[0]`."""

    def _get_support_mask(self) -> AnyArray:
        return np.isin(np.arange(self.n_features_in_), self.subsets_[0])

    def transform(self, X: Any) -> Any:
        """The selected columns of X, unchanged."""
        X = align(X, self._schema(), type(self).__name__, self._odd_labels)
        kept = self.subsets_[0]
        chosen = X.iloc[:, kept].to_numpy() if isinstance(X, pd.DataFrame) else X[:, kept]
        return pd.DataFrame(chosen).infer_objects().to_numpy() if chosen.dtype == object else chosen

    def _ranking(self, **columns: Any) -> pd.DataFrame:
        names = np.array(self.schema_.names, dtype=object)
        subsets = {"indices": self.subsets_, "features": names[self.subsets_]}
        return pd.DataFrame(
            {
                name: values if values.ndim == 1 else list(map(tuple, values.tolist()))
                for name, values in {**subsets, **columns}.items()
            }
        )
