"""Draws rows, and proposes for each draw a subset of columns that are little alike."""

from collections.abc import Callable, Iterator
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_random_state

from awe_automl.data import AnyArray, Floats

# These bound the memory of a batch of draws, and of the correlations among one draw's columns.
_CELLS_A_BATCH, _MOST_CANDIDATES = 4_000_000, 5000
# With preselect="auto", the widest draw picks from so many columns for each that it keeps.
_CANDIDATES_A_PICK = 20
# Correlations, and spreads relative to their squares, are equal within this.
_DECIMALS = 12
_ROUNDING = 10.0**-_DECIMALS
# Above any sum of correlations, so a constant column is picked only when no other is left.
_LAST_RESORT = 1e6
_CLEAR_FALL = 1e-9


class DrawSettings(NamedTuple):
    """The selectors' parameters of these names."""

    n_select: int
    max_rho: float
    preselect: Any
    n_draws: int
    subsample: float
    replace: bool = False
    unique: bool = True


class Draws(NamedTuple):
    """A batch of draws."""

    counts: Floats  # (draws, rows): how often each row was drawn
    subsets: AnyArray  # (draws, k), in increasing order


def _correlations(
    products: Floats, sums_a: Floats, sums_b: Floats, spreads_a: Floats, spreads_b: Floats, n: int
) -> Floats:
    """Absolute correlations from sums. On 0/1 data the sums are exact, so ties are too."""
    covariances = n * products - sums_a[..., None] * sums_b[..., None, :]
    scales = np.sqrt(spreads_a[..., None] * spreads_b[..., None, :])
    return np.abs(covariances) / np.where(scales > 0, scales, np.inf)


def _least(values: Floats) -> AnyArray:
    """The first position of each row's minimum, where rounding does not break a tie."""
    return np.asarray(np.argmax(values <= values.min(axis=1, keepdims=True) + _ROUNDING, axis=1))


def _pick_unlike(alike: Floats, usable: AnyArray, n_select: int, max_rho: float) -> AnyArray:
    draws = np.arange(len(alike))
    barred = np.where(usable, 0, _LAST_RESORT)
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


def _n_candidates(settings: DrawSettings, n_features: int, n_select: int) -> AnyArray:
    """For each draw, how many of the columns most correlated with y it may pick from."""
    if settings.preselect == "auto":
        # From the strongest columns alone to nearly all: the scores then say which is right.
        widest = min(n_features, _CANDIDATES_A_PICK * n_select)
        return np.geomspace(n_select, widest, settings.n_draws).round().astype(np.intp)
    count = settings.preselect or n_features
    count = int(count) if isinstance(count, Integral) else int(count * n_features)
    if min(count, n_features) > _MOST_CANDIDATES:
        raise ValueError(
            f"preselect leaves {count:,} columns to compare, and the limit is "
            f"{_MOST_CANDIDATES:,}. Lower it."
        )
    return np.full(settings.n_draws, np.clip(count, n_select, n_features))


def _rows_a_draw(settings: DrawSettings, n_rows: int) -> int:
    subsample = settings.subsample
    size = int(subsample if isinstance(subsample, Integral) else n_rows * subsample)
    if size < 2 or (size > n_rows and not settings.replace):
        raise ValueError(
            f"subsample={subsample!r} draws {size} of {n_rows} sample(s), but must draw "
            "from 2 rows up to all of them. Change it, or pass more rows."
        )
    return size


class _Moments(NamedTuple):
    """Over each draw's `size` rows. The last of the sums and spreads are the target's."""

    size: int
    sums: Floats
    spreads: Floats  # size squared times the variance
    products: Floats  # of each column with the target

    def by_relevance(self) -> AnyArray:
        """(draws, features): the columns, most correlated with the target first."""
        sums, spreads = self.sums, self.spreads
        relevance = _correlations(
            self.products[..., None],
            sums[:, :-1],
            sums[:, -1:],
            spreads[:, :-1],
            spreads[:, -1:],
            self.size,
        )
        ranks = np.where(spreads[:, :-1] > 0, relevance[..., 0].round(_DECIMALS), -1)
        return np.argsort(ranks, axis=1, kind="stable")[:, ::-1]


def _moments(counts: Floats, powers: Floats, size: int) -> _Moments:
    """`powers` has the columns and the target, their squares, and the products."""
    width = (powers.shape[1] + 1) // 3
    sums, squares, products = np.split(counts @ powers, [width, 2 * width], axis=1)
    spreads = size * squares - sums**2
    spreads[spreads <= _ROUNDING * size * squares] = 0
    return _Moments(size, sums, spreads, products)


def _likenesses(
    X: Floats, drawn: list[AnyArray], candidates: AnyArray, widths: AnyArray, moments: _Moments
) -> tuple[Floats, AnyArray]:
    """The correlations among each draw's candidates, and which of those it may pick."""
    sums = np.take_along_axis(moments.sums, candidates, axis=1)
    spreads = np.take_along_axis(moments.spreads, candidates, axis=1)
    n_draws, widest = candidates.shape
    grams = np.zeros((n_draws, widest, widest))
    for gram, rows, columns, width in zip(grams, drawn, candidates, widths, strict=True):
        block = X.take(rows, axis=0).take(columns[:width], axis=1)
        gram[:width, :width] = block.T @ block
    usable = (np.arange(widest) < widths[:, None]) & (spreads > 0)
    return _correlations(grams, sums, sums, spreads, spreads, moments.size), usable


def _first_sightings(subsets: AnyArray, seen: set[bytes]) -> list[int]:
    """The positions of the subsets that are not in `seen`, which gains them."""
    fresh = []
    for position, subset in enumerate(subsets):
        if subset.tobytes() not in seen:
            fresh.append(position)
            seen.add(subset.tobytes())
    return fresh


def propose(X: Floats, y: Floats, settings: DrawSettings, random_state: Any) -> Iterator[Draws]:
    """Batches of draws, without those that repeat a subset if `unique` is set."""
    (n_rows, n_features), random = X.shape, check_random_state(random_state)
    size, n_select = _rows_a_draw(settings, n_rows), min(settings.n_select, n_features)
    all_widths = _n_candidates(settings, n_features, n_select)
    both = np.column_stack([X, y])
    powers = np.hstack([both, both**2, X * y[:, None]])
    seen: set[bytes] = set()
    batch = max(1, _CELLS_A_BATCH // max(n_rows * n_select, int(all_widths.max()) ** 2))
    for begin in range(0, settings.n_draws, batch):
        widths = all_widths[begin : begin + batch]
        drawn = [random.choice(n_rows, size, settings.replace) for _ in widths]
        counts = np.empty((len(drawn), n_rows))
        for line, rows in zip(counts, drawn, strict=True):
            line[:] = np.bincount(rows, minlength=n_rows)
        moments = _moments(counts, powers, size)
        if settings.preselect is None:
            candidates = np.tile(np.arange(n_features), (len(widths), 1))
        else:
            candidates = moments.by_relevance()[:, : widths.max()]
        alike, usable = _likenesses(X, drawn, candidates, widths, moments)
        picked = _pick_unlike(alike, usable, n_select, settings.max_rho)
        subsets = np.sort(np.take_along_axis(candidates, picked, axis=1), axis=1)
        kept = _first_sightings(subsets, seen) if settings.unique else list(range(len(subsets)))
        if kept:
            yield Draws(counts[kept], subsets[kept])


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
        others = np.setdiff1d(candidates, subset)
        swaps = np.where(np.eye(len(subset), dtype=bool), others[:, None, None], subset)
        swaps = np.sort(swaps.reshape(-1, len(subset)), axis=1)
        losses = losses_of(swaps) if len(swaps) else np.array([np.inf])
        if losses.min() >= loss - _CLEAR_FALL:
            break
        subset, loss = swaps[int(losses.argmin())], losses.min()
        path.append(subset)
    return np.array(path, dtype=np.intp).reshape(-1, len(subset))
