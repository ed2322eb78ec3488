"""Finds the fewest and cheapest changes to one row's codes that reach a goal.

It tries one column, then two, then three. Where all the changes to that many columns are few
enough, it tries them all. Otherwise it tries a coarse grid on the most promising columns, and then
makes the best that it found as small as it can.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from awe_automl.data import Codes, Floats
from awe_automl.explanation.counterfactuals.goals import Goal
from awe_automl.explanation.counterfactuals.options import Moves

MOST_CHANGES = 3
# Rows that are tried for one number of columns: to try all, on a coarse grid, and on a fine one.
# A table model scores the first in about 20 ms.
_ALL_ROWS, _COARSE_ROWS, _FINE_ROWS = 150_000, 30_000, 3000
# Those hold for rows of up to so many codes and outputs. Wider ones are tried in smaller numbers.
_USUAL_WIDTH = 100
# A coarse grid drops columns to keep so many changes to each: near, far, and between, both ways.
_LEAST_COARSE_MOVES = 6
# A coarse grid can misjudge which columns need the least, so more are refined than are wanted.
_MORE_REFINED = 3

# Every combination of some moves of some features. A proposal has one move for each.
Grid = tuple[Moves, ...]


class Found(NamedTuple):
    proposals: list[Grid]  # best first
    is_complete: bool  # whether every change was tried


def _size(grid: Grid) -> int:
    return math.prod(len(moves.codes) for moves in grid)


def _cost(proposal: Grid) -> float:
    return float(sum(moves.costs[0] for moves in proposal))


def _features(grid: Grid) -> set[int]:
    return {moves.feature for moves in grid}


def _n_rows(all_moves: Sequence[Moves], n_changes: int) -> int:
    """In all the grids of so many columns."""
    counts = [1] + [0] * n_changes
    for moves in all_moves:
        for size in range(n_changes, 0, -1):
            counts[size] += counts[size - 1] * len(moves.codes)
    return counts[-1]


def _spread_over(positions: np.typing.NDArray[np.intp], most: int) -> np.typing.NDArray[np.intp]:
    """At most so many, evenly spaced, with the last among them."""
    if len(positions) <= most:
        return positions
    return positions[np.linspace(len(positions) - 1, 0, most).round().astype(np.intp)]


class Search:
    """For one row."""

    def __init__(self, goal: Goal, row: Codes, n_threads: int) -> None:
        self._goal, self._row, self._n_threads = goal, row, n_threads
        self._narrowness = min(1.0, _USUAL_WIDTH / (len(row) + goal.model.target.n_outputs))
        self._moves: dict[int, Moves] = {}
        self._nearness: dict[int, Floats] = {}  # that each move gives by itself

    def best(self, all_moves: Sequence[Moves], top: int) -> Found:
        """No proposal changes the columns of another and more."""
        self._moves = {moves.feature: moves for moves in all_moves if len(moves.codes)}
        singles = [(moves,) for moves in self._moves.values()]
        outcomes = list(self._predictions(singles))
        self._nearness = dict(zip(self._moves, map(self._goal.nearness, outcomes), strict=True))
        found, is_complete = self._cheapest(singles, iter(outcomes)), True
        alone = {proposal[0].feature for proposal in found}
        others = [moves for moves in self._moves.values() if moves.feature not in alone]
        for n_changes in range(2, MOST_CHANGES + 1):
            if len(found) >= top:
                break
            tries_all = _n_rows(others, n_changes) <= _ALL_ROWS * self._narrowness
            grids = [
                grid
                for grid in combinations(
                    others if tries_all else self._coarse(others, n_changes), n_changes
                )
                if not any(_features(proposal) <= _features(grid) for proposal in found)
            ]
            new = self._cheapest(grids, self._predictions(grids))
            if not tries_all:
                new = [
                    self._refined(proposal) for proposal in new[: top - len(found) + _MORE_REFINED]
                ]
            found, is_complete = _without_supersets(found + new), is_complete and tries_all
        return Found(found[:top], is_complete)

    def _predictions(self, grids: Sequence[Grid]) -> Iterator[Floats]:
        """For each grid, those of its rows. Small grids are scored together."""
        model, begin = self._goal.model, 0
        ends = np.cumsum([0, *map(_size, grids)])
        while begin < len(grids):
            end = max(
                int(ends.searchsorted(ends[begin] + _COARSE_ROWS * self._narrowness)), begin + 1
            )
            cuts = ends[begin : end + 1] - ends[begin]
            codes = np.tile(self._row, (cuts[-1], 1))
            for grid, rows in zip(grids[begin:end], np.split(codes, cuts[1:-1]), strict=True):
                rows = rows.reshape(*(len(moves.codes) for moves in grid), -1)
                for axis, moves in enumerate(grid):
                    rows[..., moves.feature] = moves.codes.reshape(
                        -1, *[1] * (len(grid) - 1 - axis)
                    )
            yield from np.split(model.predictions_of(codes, self._n_threads), cuts[1:-1])
            begin = end

    def _cheapest(self, grids: Sequence[Grid], outcomes: Iterator[Floats]) -> list[Grid]:
        """A proposal for each grid that reaches the goal, cheapest first."""
        proposals = []
        for grid, predictions in zip(grids, outcomes, strict=True):
            (reaching,) = np.nonzero(self._goal.is_reached(predictions))
            if len(reaching):
                picks = np.unravel_index(reaching, [len(moves.codes) for moves in grid])
                pairs = list(zip(grid, picks, strict=True))
                best = np.argmin(sum(moves.costs[picked] for moves, picked in pairs))
                proposals.append(tuple(moves.take([picked[best]]) for moves, picked in pairs))
        return sorted(proposals, key=_cost)

    def _thinned(self, feature: int, most: int, most_cost: float = np.inf) -> Moves:
        """Mostly moves that help more than any cheaper one; the others may help only in company."""
        moves = self._moves[feature]
        nearness = self._nearness[feature][moves.costs <= most_cost]
        is_record = np.diff(np.maximum.accumulate(nearness), prepend=-np.inf) > 0
        n_others = min(most // 3, int(np.count_nonzero(~is_record)))
        records = _spread_over(np.flatnonzero(is_record), most - n_others)
        others = _spread_over(np.flatnonzero(~is_record), most - len(records))
        return moves.take(np.union1d(records, others))

    def _coarse(self, all_moves: Sequence[Moves], n_changes: int) -> list[Moves]:
        n_rows = _COARSE_ROWS * self._narrowness
        n_columns = n_changes
        while (
            n_columns < len(all_moves)
            and math.comb(n_columns + 1, n_changes) * _LEAST_COARSE_MOVES**n_changes <= n_rows
        ):
            n_columns += 1
        n_moves = int((n_rows / math.comb(n_columns, n_changes)) ** (1 / n_changes))
        ranked = sorted(all_moves, key=lambda moves: -self._nearness[moves.feature].max())
        features = sorted(moves.feature for moves in ranked[:n_columns])
        return [self._thinned(feature, max(n_moves, _LEAST_COARSE_MOVES)) for feature in features]

    def _refined(self, proposal: Grid) -> Grid:
        """Ends where no one change can be smaller, or left out."""
        while True:
            cost, n_moves = _cost(proposal), int(_FINE_ROWS ** (1 / len(proposal)))
            grids = [tuple(self._thinned(moves.feature, n_moves, cost) for moves in proposal)]
            for axis, picked in enumerate(proposal):
                before, after, moves = (
                    proposal[:axis],
                    proposal[axis + 1 :],
                    self._moves[picked.feature],
                )
                grids.append((*before, moves.take(moves.costs <= picked.costs[0]), *after))
                grids += [before + after] * (len(proposal) > 1)
            best = min(self._cheapest(grids, self._predictions(grids)), key=_rank)
            if _rank(best) >= _rank(proposal):
                return proposal
            proposal = best


def _rank(proposal: Grid) -> tuple[int, float]:
    return len(proposal), _cost(proposal)


def _without_supersets(proposals: list[Grid]) -> list[Grid]:
    kept: list[Grid] = []
    for proposal in sorted(proposals, key=_rank):
        if not any(_features(better) <= _features(proposal) for better in kept):
            kept.append(proposal)
    return kept
