"""The values that a column may be changed to, and what each change costs."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from awe_automl.binning.coding import FeatureBins
from awe_automl.binning.conditions import codes_of, typed_number
from awe_automl.binning.picking import number_of
from awe_automl.data import AnyArray, Floats, show_few
from awe_automl.data.table import positions_of
from awe_automl.explanation.cells import span_text
from awe_automl.explanation.evidence import least_in_reasons
from awe_automl.model.fitted import Batch, FittedModel

_DIRECTIONS = {"up": 1, "down": -1, "any": 0}
_FORMS = "'up', 'down', 'any', a range as a tuple (lowest, highest), or a list of values"
# A step past an edge changes no later digit than this, so that a 32-bit float still shows it.
_DIGITS = 6


class Moves(NamedTuple):
    """Changes to one feature of one row, cheapest first."""

    feature: int
    codes: AnyArray
    places: Floats  # the new number, or else the word's place in an order, or NaN
    costs: Floats

    def take(self, order: Any) -> Moves:
        return Moves(self.feature, self.codes[order], self.places[order], self.costs[order])


class _Stretches(NamedTuple):
    """For each of some codes, the lowest and the highest place that may be proposed in it."""

    codes: AnyArray
    lows: Floats
    highs: Floats

    def take(self, order: Any) -> _Stretches:
        return _Stretches(self.codes[order], self.lows[order], self.highs[order])


def _decimals(bins: FeatureBins, edges: Floats) -> AnyArray:
    """For each edge, the decimals of a step past it: those that the column's edges need."""
    with np.errstate(over="ignore", invalid="ignore"):
        magnitudes = np.floor(np.log10(np.abs(edges), where=edges != 0, out=np.zeros_like(edges)))
        most = np.clip(_DIGITS - 1 - magnitudes, 0, None).astype(int)
        needed = (n for n in range(most.max(initial=0)) if (edges.round(n) == edges).all())
        return np.asarray(np.minimum(most, next(needed, most.max(initial=0))))


def _number_stretches(bins: FeatureBins, has_rows: AnyArray) -> _Stretches:
    """The outer bins are open, so only their inner ends are known to be in the training range."""
    assert bins.edges is not None
    edges, unit = bins.edges, bins.type.whole_step
    if bins.is_whole or (bins.top is None and not (edges % unit).any()):
        highs = np.floor(edges / unit) * unit
        lows = highs + unit
    else:
        steps = zip(edges.tolist(), _decimals(bins, edges).tolist(), strict=True)
        lows = np.array([round(edge + 10.0**-decimals, decimals) for edge, decimals in steps])
        highs, lows = edges, np.maximum(lows, np.nextafter(edges, np.inf))
    lows, highs = np.append(-np.inf, lows), np.append(highs, np.inf)
    codes = np.flatnonzero(has_rows[: bins.n_number_bins])
    lows, highs = lows[codes], highs[codes]
    if len(codes):
        highs[-1] = lows[-1] if bins.top is None else min(bins.top, highs[-1])
        lows[0] = highs[0]
    return _Stretches(codes, np.minimum(lows, highs), highs).take(np.isfinite(highs))


def _word_places(bins: FeatureBins) -> Floats:
    if bins.type.ordered:
        return np.arange(len(bins.categories), dtype=np.float64)
    if bins.type.kind == "number" and bins.edges is None:  # few numbers, as `AWE_ML` bins them
        return np.array(
            [np.nan if isinstance(word, str) else word for word in bins.categories], float
        )
    return np.full(len(bins.categories), np.nan)


class Options:
    """What one column may become, by the user's rule.

    A change costs its size over the mean difference between two training rows. One that has no
    size, such as to another category, costs 1.
    """

    def __init__(self, model: FittedModel, feature: int, rule: Any) -> None:
        self.feature, self._bins = feature, model.binning.features[feature]
        self._groups = np.append(model.predictor.code_groups(feature), -1)
        self._word_places = _word_places(self._bins)
        sizes = model.code_counts(feature).sizes[1:]
        self._stretches = self._in_training(sizes, least_in_reasons(model))
        self._middle, self._spread = self._middle_and_spread(sizes)
        self._direction = 0
        if isinstance(rule, str) and rule in _DIRECTIONS:
            self._direction = _DIRECTIONS[rule]
            if self._direction:
                self._require_order(rule)
        elif isinstance(rule, tuple) and self._has_order:
            self._stretches = self._within(rule)
        elif pd.api.types.is_list_like(rule) and not isinstance(rule, Mapping) and len(rule):
            self._stretches = self._listed(list(rule))
        else:
            raise ValueError(f"change[{self._bins.name!r}] must be {_FORMS}; got {rule!r}.")
        if not isinstance(rule, str) and not len(self._stretches.codes) and self._bins.span:
            raise ValueError(
                f"change allows {rule!r} for {self._bins.name!r}, but training had no such value. "
                f"Allow some within its range of about {span_text(self._bins)}."
            )

    @property
    def _has_order(self) -> bool:
        return self._bins.edges is not None or not np.isnan(self._word_places).all()

    def _require_order(self, rule: str) -> None:
        if not self._has_order and not self._bins.ignored:
            raise ValueError(
                f"{self._bins.name!r} holds categories with no order, so it cannot go {rule}. "
                "Allow 'any', or list the values."
            )

    def _in_training(self, sizes: Floats, least: float) -> _Stretches:
        """Numbers, and then the words that are not rare, commonest first."""
        bins = self._bins
        of_words = sizes[bins.n_number_bins : bins.n_known]
        words = np.argsort(-of_words, kind="stable")
        words = words[(of_words[words] >= least) & (of_words[words] > 0)]
        found = _Stretches(words + bins.n_number_bins, *[self._word_places[words]] * 2)
        if bins.edges is None:
            return found
        pairs = zip(_number_stretches(bins, sizes > 0), found, strict=True)
        return _Stretches(*map(np.concatenate, pairs))

    def _middle_and_spread(self, sizes: Floats) -> tuple[float, float]:
        ordered = self._stretches.take(~np.isnan(self._stretches.lows))
        if not len(ordered.codes):
            return 0.0, 1.0
        codes, places, _ = ordered.take(np.argsort(ordered.lows))
        below = np.cumsum(sizes[codes]) / sizes[codes].sum()
        spread = 2 * (np.diff(places) * (below * (1 - below))[:-1]).sum()
        return float(places[below.searchsorted(0.5)]), float(spread) or 1.0

    def _place_of(self, value: Any, code: int) -> float:
        bins = self._bins
        if bins.n_number_bins <= code < bins.n_known:
            return float(self._word_places[code - bins.n_number_bins])
        return np.nan if bins.type.kind == "category" else number_of(bins, value)

    def _within(self, ends: tuple[Any, ...]) -> _Stretches:
        bins, (codes, lows, highs) = self._bins, self._stretches
        found = codes_of(bins, pd.Series([*ends, None], dtype=object))
        places = [
            unbounded if end is None else self._place_of(end, code)
            for end, code, unbounded in zip(ends, found, (-np.inf, np.inf), strict=False)
        ]
        if len(ends) != 2 or not places[0] <= places[1]:
            raise ValueError(
                f"The range for {bins.name!r} must be two of its values, the lowest first, or None "
                f"for no bound; got {ends!r}. Give single values as a list."
            )
        lowest, highest = places
        if bins.is_whole:
            unit = bins.type.whole_step
            lowest, highest = np.ceil(lowest / unit) * unit, np.floor(highest / unit) * unit
        if (n_numbers := np.count_nonzero(codes < bins.n_number_bins)) and bins.span:
            # A range may lie inside an outer bin, beyond what would be proposed unasked.
            lows, highs, last = lows.copy(), highs.copy(), n_numbers - 1
            lows[0] = max(min(lows[0], highest), bins.span[0])
            highs[last] = min(max(highs[last], lowest), bins.span[1])
        clipped = _Stretches(codes, np.maximum(lows, lowest), np.minimum(highs, highest))
        return clipped.take(clipped.lows <= clipped.highs)

    def _listed(self, values: list[Any]) -> _Stretches:
        bins = self._bins
        codes = codes_of(bins, pd.Series([*values, None], dtype=object))[:-1]
        places = np.array(list(map(self._place_of, values, codes.tolist(), strict=True)))
        is_known = (codes >= 0) & ((codes < bins.n_known) | (codes == bins.missing_code))
        if (is_unknown := ~is_known & np.isnan(places)).any() and not bins.ignored:
            words = self._stretches.codes[self._stretches.codes >= bins.n_number_bins]
            usual = [self.value(code, np.nan) for code in words.tolist()]
            raise ValueError(
                f"change lists {values[is_unknown.argmax()]!r} for {bins.name!r}, which was too "
                "rare in training, or unseen, for the model to know it. List "
                + (f"values such as {show_few(usual)}." if usual else f"{bins.type.kind}s.")
            )
        least, most = bins.span if bins.span and bins.edges is not None else (-np.inf, np.inf)
        return _Stretches(codes, places, places).take(
            is_known & ~((places < least) | (places > most))
        )

    def moves(self, batch: Batch, row: int) -> Moves:
        """Of the changes that the model cannot tell apart, only the cheapest."""
        code, numbers = (
            int(batch.codes[row, self.feature]),
            batch.table.columns[self.feature].numbers,
        )
        is_word = self._bins.n_number_bins <= code < self._bins.n_known
        start = (
            self._place_of(None, code) if is_word else np.nan if numbers is None else numbers[row]
        )
        codes, lows, highs = self._stretches
        # An infinite or a missing value has no distance to any other, so usual values come first.
        origin = start if math.isfinite(start) else self._middle
        places = np.clip(origin, lows, highs)
        sizes = np.abs(places - origin) / self._spread + (origin != start)
        moves = Moves(self.feature, codes, places, np.where(np.isnan(places), 1.0, sizes))
        is_allowed = self._groups[codes] != self._groups[code]
        if self._direction:
            is_allowed &= self._direction * (places - start) > 0
        order = np.flatnonzero(is_allowed)
        order = order[np.argsort(moves.costs[order], kind="stable")]
        firsts = np.unique(self._groups[codes[order]], return_index=True)[1]
        return moves.take(order[np.sort(firsts)])

    def value(self, code: int, place: float) -> Any:
        """A move's new value, as the user would write it."""
        bins = self._bins
        if code >= bins.n_number_bins:
            return None if code == bins.missing_code else bins.categories[code - bins.n_number_bins]
        value = typed_number(bins, place)
        is_whole = isinstance(value, float) and value.is_integer() and abs(value) < 2**53
        return int(value) if is_whole else value


def options_for(model: FittedModel, change: Any) -> list[Options]:
    """`change` maps columns to their rules, or lists those that may take any value."""
    names = model.binning.names
    if change is None:
        return [Options(model, feature, "any") for feature in range(len(names))]
    if not isinstance(change, Mapping):
        change = dict.fromkeys(change if pd.api.types.is_list_like(change) else [change], "any")
    if not change:
        raise ValueError("change names no column. Name those that may change, or leave it out.")
    rules = dict(zip(positions_of(change, names, "change"), change.values(), strict=True))
    return [Options(model, feature, rules[feature]) for feature in sorted(rules)]
