"""Deals rows to folds, so that copies and groups stay whole and each class is spread evenly."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from awe_automl.data import LEAST_ROWS, AnyArray, Floats
from awe_automl.holdout.copies import Arrangement, Coded, arrange
from awe_automl.holdout.groups import Groups, joined_if_apart
from awe_automl.holdout.tempering import ROUNDING_SLACK, capped_weights, row_weights, usual_range

NEVER_HELD_OUT = 2**32 - 1  # the largest turn that 32 bits hold
# With any number of folds up to this, a small class is dealt from the first fold on.
MOST_FOLDS = 10
# A stray duplicate, which most data has, is no reason to rearrange the user's groups or folds.
TOLERATED_LEAK = 0.05
_WHOLE_ROUNDS = math.lcm(*range(1, MOST_FOLDS + 1))  # turns, with any number of folds up to that
# A row this far above its cap is always trained on: no other rows could stand in for it.
_FAR_TOO_HEAVY = 3
# Numbers beyond so many deviations are dealt as a class, if they hold most of the variance.
_TAIL_DEVIATIONS, _TAIL_VARIANCE = 4, 0.5
# With fewer units, or fewer outside the commonest class, one fold is too noisy a judge.
_FEW_UNITS, _FEW_RARE_UNITS = 1000, 100
# So many rows of each class judge a model, even where a sample of the rest is enough.
_JUDGES_A_CLASS = 50
# Fewer groups are more likely sites or years than people.
_GROUPS_OF_PEOPLE = 100


class Judges(NamedTuple):
    """Held-out pieces. Their weights give each class its share of all training rows."""

    pieces: AnyArray
    weights: Floats
    units: AnyArray
    observations: Floats  # the weights, scaled to the independent rows that they are worth

    def in_order(self) -> Judges:
        """By piece, which is how the core holds them."""
        order = np.argsort(self.pieces, kind="stable")
        return Judges(*(column[order] for column in self))


class Split(NamedTuple):
    """Rows of the table, with their weights. A tally's rows are on both sides, and share theirs."""

    training: AnyArray
    held_out: AnyArray
    training_weights: Floats
    held_out_weights: Floats


def _with_copies_whole(ids: AnyArray, copies: AnyArray, classes: AnyArray) -> AnyArray:
    """Group ids under which no copies are in different groups, beyond a stray few."""
    sizes = np.bincount(copies)
    of_one = ids[np.cumsum(sizes) - 1 - np.arange(len(sizes)) % sizes][copies]  # any of the copies
    if (np.bincount(classes, of_one != ids) <= TOLERATED_LEAK * np.bincount(classes)).all():
        return ids
    # Rows that recur in other groups say nothing about their own, so at worst they can leave it.
    joined = joined_if_apart(ids, copies)
    return of_one if joined is None else joined


def _pieces_and_units(
    data: Coded, entries: Arrangement, groups: Groups | None
) -> tuple[AnyArray, AnyArray]:
    """For each entry, whether it starts a piece, and its unit. No piece spans two groups."""
    units = np.cumsum(entries.starts_unit) - 1
    if groups is None:
        return entries.starts_piece, units
    classes = data.values[entries.rows] * bool(data.n_classes)
    ids = _with_copies_whole(groups.ids[entries.rows], units, classes.astype(np.intp))
    starts_piece = entries.starts_piece | np.append(True, ids[1:] != ids[:-1])
    return starts_piece, pd.factorize(np.where(ids >= 0, ids, -1 - units))[0]


def _turns(ranks: AnyArray, sizes: AnyArray) -> AnyArray:
    """Each unit's turn, rank by rank. `sizes` counts the ranks, of which the last is not dealt."""
    turns = np.empty(len(ranks), dtype=np.int64)
    turns[np.argsort(ranks, kind="stable")] = np.arange(len(ranks))
    # A class too small for every fold starts at the first, which may be the only one judged.
    restarts = np.arange(len(sizes)) * _WHOLE_ROUNDS - (np.cumsum(sizes) - sizes)
    shifts = np.where(sizes < MOST_FOLDS, restarts, len(sizes) * _WHOLE_ROUNDS)
    is_kept_back = ranks == len(sizes) - 1
    return np.asarray(np.where(is_kept_back, NEVER_HELD_OUT, turns + shifts[ranks]), np.uint32)


class Design:
    """The rows as pieces in random order, each with its turn in the dealing of folds.

    A piece is a row with its copies. A unit is the pieces that are held out together: a group, or
    else those that may be copies of each other. With k folds, a unit is in fold `turn % k`.

    Attributes
    ----------
    rows, values, weights : arrays of shape (n_pieces,)
        A row of the table, its target, and the summed weight.
    units, turns, strata : arrays of shape (n_pieces,)
        Its unit, that unit's turn, and the class that it is dealt with.
    observations : array of shape (n_pieces,)
        The weights with extreme ones capped, in multiples of `unit`.
    unit : float
        The weight of one independent observation.
    limits : (float, float)
        The range of a numeric target, without stray values.
    centre, deviation : float
        Its mean and standard deviation within those limits; 0 and 1 for classes.
    """

    def __init__(self, data: Coded, groups: Groups | None, seed: int, n_threads: int = 1) -> None:
        self.groups, self.n_classes, self.features = groups, data.n_classes, data.features
        self._entries = entries = arrange(data, groups and groups.ids, seed, n_threads)
        self.has_ties, self.is_tally = entries.has_ties, entries.is_tally
        starts_piece, units = _pieces_and_units(data, entries, groups)
        self._starts = starts = np.flatnonzero(starts_piece)
        self.rows, self.units = entries.rows[starts], units[starts]
        self.values, self.weights = data.values[self.rows], np.add.reduceat(entries.weights, starts)
        self.n_units = int(self.units.max()) + 1

        classes = self.values if self.n_classes else np.zeros(len(starts))
        self.strata = classes.astype(np.int16)
        capped = capped_weights(self.weights, self.strata)
        self.unit = float(capped.sum() / entries.n_observations)
        self.observations = capped / self.unit
        self.limits, self.centre, self.deviation = (-np.inf, np.inf), 0.0, 1.0
        if not self.n_classes:
            self._measure_numbers(data)
        self._deal(None if groups else self.weights > _FAR_TOO_HEAVY * capped)

    def __len__(self) -> int:
        return len(self.rows)

    def _measure_numbers(self, data: Coded) -> None:
        self.limits = usual_range(data.values, data.codes, data.binning)
        shares, values = self.observations / self.observations.sum(), self.values.clip(*self.limits)
        self.centre = float((shares * values).sum())
        self.deviation = float(np.sqrt((shares * (values - self.centre) ** 2).sum())) or 1.0
        scores = self.tempered(self.values)
        tail = np.abs(scores) > _TAIL_DEVIATIONS
        if (shares[tail] * scores[tail] ** 2).sum() > _TAIL_VARIANCE:
            self.strata = tail.astype(np.int16)

    def tempered(self, values: Floats) -> Floats:
        """Targets as conditions are picked on them: numbers are clipped and standardized."""
        return np.asarray((values.clip(*self.limits) - self.centre) / self.deviation)

    def _deal(self, too_heavy: AnyArray | None) -> None:
        """Units take turns class by class, from the rarest."""
        n_strata = int(self.strata.max()) + 1
        self._n_units_with = self._count_units_by_stratum(n_strata)
        ranks = self._rarity_ranks(n_strata)
        if too_heavy is not None:
            ranks[self.units[too_heavy]] = n_strata
        sizes = np.bincount(ranks, minlength=n_strata + 1)
        self.turns: AnyArray = _turns(ranks, sizes)[self.units]
        self._n_dealt = sizes[:-1][sizes[:-1] > 0]

    def _count_units_by_stratum(self, n_strata: int) -> AnyArray:
        if self.n_units == len(self):
            return np.bincount(self.strata)
        return np.bincount(pd.unique(self.units * n_strata + self.strata) % n_strata)

    def _rarity_ranks(self, n_strata: int) -> AnyArray:
        """For each unit, the rank of its rarest class; `n_strata` if it is always trained on."""
        by_rarity = np.argsort(self._n_units_with, kind="stable")
        ranks: AnyArray = np.argsort(by_rarity).astype(np.int16)[self.strata]
        if self.n_units != len(self):
            rarest = np.full(self.n_units, n_strata, dtype=np.int16)
            np.minimum.at(rarest, self.units, ranks)
            ranks = rarest
        # The only unit of a class is always trained on.
        ranks[(self._n_units_with[by_rarity] < 2)[ranks]] = n_strata
        return ranks

    @property
    def can_hold_out(self) -> bool:
        """Whether there is anything to judge a model by."""
        n_judged_classes = np.count_nonzero(np.bincount(self.strata, self.turns != NEVER_HELD_OUT))
        return bool(self._n_dealt.sum() >= 2 and (n_judged_classes >= 2 or not self.n_classes))

    @property
    def is_thin(self) -> bool:
        """Whether every unit is needed as a judge, and not just one fold's."""
        counts = np.sort(self._n_units_with)
        return self.n_units < _FEW_UNITS or 0 < counts[:-1].sum() < _FEW_RARE_UNITS

    @property
    def method(self) -> str:
        """How rows are held out, to follow "On 1,000"."""
        if self.groups is not None:
            source = f" of {self.groups.source}" if self.groups.source else ""
            return f"rows held out of training in whole groups{source}"
        if self.is_tally:
            return "shares of rows held out of training at random, with the weights read as counts"
        if self.n_units < len(self._entries.rows):
            return "rows held out of training at random, each with its copies"
        return "rows held out of training at random"

    def row_weights(self) -> tuple[float, float]:
        """The weight of a usual row, and the least that shows a group to have ten people."""
        if self.is_tally:
            return row_weights(None)
        usual, least = row_weights(self._entries.weights)
        # However heavy ten people are, this share of all the weight is enough.
        enough = float(self.observations.sum()) * self.unit / LEAST_ROWS
        if self.groups is None:
            return usual, max(least, min(LEAST_ROWS * self.unit, enough) * ROUNDING_SLACK)
        if self.n_units < _GROUPS_OF_PEOPLE and self.groups.source is None:
            return usual, least
        _, of_ten_units = row_weights(np.bincount(self.units, self.weights).astype(np.float64))
        return usual, max(least, min(of_ten_units, enough))

    def held_out_by(self, n_members: int, n_folds: int) -> AnyArray:
        """For each piece, whether it is in one of the first `n_members` folds."""
        return np.asarray((self.turns % n_folds < n_members) & (self.turns != NEVER_HELD_OUT))

    def judges(self, held_out: AnyArray, most: int | None = None) -> Judges:
        """The held-out pieces, or a sample of about `most` that keeps enough of each class."""
        pieces = np.flatnonzero(held_out) if self.can_hold_out else np.arange(0)
        if most is not None and len(pieces) > most:
            pieces = self._sample(pieces, most)
        strata, weights = self.strata[pieces], self.observations[pieces]
        totals = np.bincount(self.strata, self.observations)
        weights = weights * totals[strata] / np.bincount(strata, weights)[strata]
        observations = weights * self._n_independent(pieces) / (weights.sum() or 1)
        return Judges(pieces, weights * self.unit, self.units[pieces], observations)

    def _sample(self, pieces: AnyArray, most: int) -> AnyArray:
        """The first `most` pieces, and later ones of each class that has too few among them."""
        strata, n_strata = self.strata[pieces], len(self._n_units_with)
        n_each = min(_JUDGES_A_CLASS, most // n_strata)
        sampled = np.bincount(strata[:most], minlength=n_strata)
        extras = [
            pieces[most:][strata[most:] == stratum][: n_each - sampled[stratum]]
            for stratum in np.flatnonzero(sampled < n_each)
        ]
        return np.concatenate([pieces[:most], *extras])

    def _n_independent(self, pieces: AnyArray) -> float:
        """Between the number of units, if each has one target, and of pieces, if they are alike."""
        if self.n_units == len(self) or not len(pieces):
            return len(pieces)
        values, units = self.tempered(self.values[pieces]), self.units[pieces]
        if self.n_classes:
            values = (values == self._n_units_with.argmax()).astype(np.float64)
        deviations = values - values.mean()
        between = (np.bincount(units, deviations) ** 2).sum()
        share = min(1, (deviations**2).sum() / between) if between else 1
        return max(len(pd.unique(units)), len(pieces) * float(share))

    def most_folds(self) -> int:
        """How many folds can each have some of every class that has any to spare."""
        if not len(self._n_dealt) or self._n_dealt.max() < 2:
            raise ValueError(
                f"{self.n_units} sample(s) or groups are too few to hold any out. Pass more of "
                "each class."
            )
        counts = self._n_units_with[self._n_units_with > 1] if self.n_classes else self._n_dealt[:0]
        return int(counts.min(initial=self._n_dealt.max()))

    def split(self, folds: list[int], n_folds: int) -> Split:
        """The table's rows outside and inside these folds."""
        entries = self._entries
        held_out = np.isin(self.turns % n_folds, folds) & (self.turns != NEVER_HELD_OUT)
        held_out = np.repeat(held_out, np.diff(self._starts, append=len(entries.rows)))
        outside, inside = (
            np.bincount(entries.rows, entries.weights * side).astype(np.float64)
            for side in (~held_out, held_out)
        )
        training, tested = np.flatnonzero(outside), np.flatnonzero(inside)
        return Split(training, tested, outside[training], inside[tested])

    def units_of_rows(self) -> AnyArray | None:
        """Each row's unit; None for a tally, whose rows are split among units."""
        entries = self._entries
        if self.is_tally:
            return None
        units = np.empty(len(entries.rows), dtype=np.intp)
        units[entries.rows] = np.repeat(self.units, np.diff(self._starts, append=len(units)))
        return units
