"""The predictor of a table model: an intercept, plus one cell from each of a few tables."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from math import comb
from typing import NamedTuple

import numpy as np

from awe_automl import _core
from awe_automl.binning.coding import Binning
from awe_automl.data import AnyArray, Codes, Floats, LockedArrays, read_only, weighted_sum
from awe_automl.model.counts import Counts
from awe_automl.model.fitted import FittedModel
from awe_automl.model.grids import Axis, Grid, core_grids
from awe_automl.model.predictor import Contributions, Predictor


@dataclass(frozen=True, eq=False)
class Term(LockedArrays):
    """One table. A row that is in none of its cells, as with an unseen value, gets 0 from it."""

    grid: Grid
    values: Floats  # (cells, width)
    # The least and the greatest that any fold gave each cell.
    low: Floats
    high: Floats
    counts: Counts  # the training rows of each cell

    def __post_init__(self) -> None:
        super().__post_init__()
        read_only(self.counts.sums)

    @property
    def strength(self) -> float:
        """The summed squares of what it adds to the training rows."""
        return float(weighted_sum(self.counts.sizes, self.values**2).sum())


class Edit(NamedTuple):
    """A change that a reviewer made to a fitted model."""

    kind: str  # "effect", "monotonic" or "drop"
    features: tuple[str, ...]
    change: str  # in words
    note: str


@dataclass(frozen=True, eq=False)
class Tables(Predictor, LockedArrays):
    """`terms` are in order of strength. `bin_counts` are those of the `FittedModel`."""

    binning: Binning
    bin_counts: Counts
    intercept: Floats  # (width,)
    terms: tuple[Term, ...]
    # For each feature, 1 or -1 if the score never falls, or rises, along it; else 0. Empty if all
    # are 0. After a fit every table obeys by itself. After an edit, a pair or a triple may go the
    # wrong way, by less than the feature's own table goes the right way at the same step.
    directions: tuple[int, ...] = ()
    edits: tuple[Edit, ...] = ()
    # Whether an ordered target puts the scored class below the other, which turns a user's rule.
    descending: bool = False

    @cached_property
    def totals(self) -> Counts:
        return self.bin_counts[self.binning.lines_of(0)].total()

    @property
    def n_lines(self) -> int:
        return sum(term.grid.n_cells for term in self.terms)

    def term_of(self, features: Collection[int]) -> Term | None:
        """The table of just these features, in any order."""
        wanted = sorted(features)
        return next((term for term in self.terms if sorted(term.grid.features) == wanted), None)

    def names_of(self, term: Term) -> tuple[str, ...]:
        return tuple(self.binning.features[feature].name for feature in term.grid.features)

    def mean_of(self, term: Term) -> Floats:
        """(width,): what a term adds to the training rows, on average."""
        return np.asarray(weighted_sum(term.counts.sizes, term.values) / self.totals.sizes)

    @cached_property
    def means(self) -> tuple[Floats, ...]:
        """That of each term."""
        return tuple(read_only(self.mean_of(term)) for term in self.terms)

    @cached_property
    def base(self) -> Floats:
        """The mean score of the training rows."""
        return read_only(sum(self.means, self.intercept))

    @cached_property
    def _grids(self) -> _core.Grids:
        return core_grids([term.grid for term in self.terms])

    @cached_property
    def _scores(self) -> _core.Lookup:
        values = [term.values for term in self.terms]
        return _core.Lookup(self._grids, values, [[(0, 1.0)]] * len(values), self.intercept[None])

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def cells(self, codes: Codes) -> np.typing.NDArray[np.uint32]:
        """(terms, rows): each row's cell in each term, or that term's number of cells if none."""
        return self._grids.cells(codes)

    def scores(self, codes: Codes, n_threads: int) -> Floats:
        return self._scores.add_up(codes, n_threads)[:, 0]

    def contributions(self, codes: Codes, n_threads: int) -> Contributions:
        return self.shapley_values(codes, n_threads)

    def shapley_values(self, codes: Codes, n_threads: int) -> Contributions:
        """Those against the training rows."""
        values = self._shapley_by_feature.add_up(codes, n_threads)
        return Contributions(self.scores(codes, n_threads), values, self.base)

    def shapley_parts(self, row: Codes) -> dict[tuple[int, int], Floats]:
        """For each term's position and each of its features, that part of one row's values."""
        return dict(zip(self._parts, self._shapley_by_part.add_up(row[None], 1)[0], strict=True))

    def code_groups(self, feature: int) -> AnyArray:
        groups = np.zeros(self.binning.n_codes[feature], dtype=np.intp)
        for axis in {axis for term in self.terms for axis in term.grid.axes}:
            if axis.feature == feature:
                groups = np.unique(groups * axis.size + axis.positions, return_inverse=True)[1]
        return groups

    def sizes_along(self, axis: Axis) -> Floats:
        """The weight of the training rows at each place of an axis."""
        by_code = self.bin_counts.sizes[self.binning.lines_of(axis.feature)][1:]
        return np.bincount(axis.positions, by_code, axis.size).astype(np.float64)

    def worths(self, term: Term) -> Iterator[tuple[Grid, Floats]]:
        """For each set of a term's features, its mean with the others drawn from training rows."""
        grid, total = term.grid, self.totals.sizes
        yield grid, term.values
        if grid.listed is not None:
            places = grid.places()
            for kept, other in ((0, 1), (1, 0)):
                shares = self.sizes_along(grid.axes[other])[places[other]] / total
                means = np.zeros((grid.shape[kept], term.values.shape[1]))
                np.add.at(means, places[kept], shares[:, None] * term.values)
                yield Grid((grid.axes[kept],)), means
            return
        sides = range(len(grid.axes))
        values = term.values.reshape(*grid.shape, -1)
        shares = term.counts.sizes.reshape(grid.shape) / total
        for n_kept in range(1, len(sides)):
            for known in combinations(sides, n_kept):
                drawn = [side for side in sides if side not in known]
                means = np.tensordot(shares.sum(axis=known), values, (range(len(drawn)), drawn))
                axes = tuple(grid.axes[side] for side in known)
                yield Grid(axes), means.reshape(-1, values.shape[-1])

    @cached_property
    def _parts(self) -> list[tuple[int, int]]:
        return [(index, j) for index, term in enumerate(self.terms) for j in term.grid.features]

    @cached_property
    def _shapley_by_feature(self) -> _core.Lookup:
        return self._shapley({part: part[1] for part in self._parts}, len(self.binning.features))

    @cached_property
    def _shapley_by_part(self) -> _core.Lookup:
        return self._shapley({part: i for i, part in enumerate(self._parts)}, len(self._parts))

    def _shapley(self, line_of: dict[tuple[int, int], int], n_lines: int) -> _core.Lookup:
        """A feature's Shapley value is a fixed combination of worths, and each is a table.

        `line_of` says which line of the result each term's part of each feature is added to.
        """
        start = np.zeros((n_lines, len(self.intercept)))
        grids, values, shares = [], [], []
        for index, term in enumerate(self.terms):
            features = term.grid.features
            lines = [line_of[index, j] for j in features]
            start[lines] -= self.mean_of(term) / len(features)
            for grid, means in self.worths(term):
                grids.append(grid)
                values.append(means)
                weights = [_shapley_weight(j, grid.features, features) for j in features]
                shares.append(list(zip(lines, weights, strict=True)))
        return _core.Lookup(core_grids(grids), values, shares, start)


def tables_of(model: FittedModel) -> Tables:
    """The predictor of a table model."""
    assert isinstance(model.predictor, Tables)
    return model.predictor


def _shapley_weight(feature: int, known: tuple[int, ...], features: tuple[int, ...]) -> float:
    """The weight of the worth of `known` in one feature's value, in a game of `features`."""
    n = len(features)
    if feature in known:
        return 1 / (n * comb(n - 1, len(known) - 1))
    return -1 / (n * comb(n - 1, len(known)))
