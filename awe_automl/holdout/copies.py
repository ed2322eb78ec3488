"""Puts rows in a seeded order, and tells copies from rows that merely coincide.

A *cell* is the rows with the same features, and a *set* those of a cell with the same target.
Copies must be held out together, or each would vouch for the others. Rows that coincide are
separate evidence: holding them out together would hide what a cell has to teach.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from awe_automl import _core
from awe_automl.binning.coding import Binning
from awe_automl.data import AnyArray, Codes, Floats
from awe_automl.data.table import Table
from awe_automl.data.targets import are_counts

# Signs of copies.
# A cell's rows share a target at these odds, over those of any two rows, before copies are feared.
_SUSPICIOUS_ODDS = 1.5
# Independent rows fill cells with a variance of once their mean. Copies make it twice, or more.
_CHANCE_DISPERSION = 1.5
# Chance next to never takes a count so many standard deviations from its mean.
_CHANCE_DEVIATIONS = 4
# The customary level: what happens less often than this is not put down to chance.
_SIGNIFICANCE = 0.05
# Eight different sizes share no divisor by chance. Up to 100 equal ones may be by design.
_UNEVEN_SETS, _EVEN_SETS = 8, 100
# A class that sampling left out of a fifth of the cells would be scarce in many others. It was
# oversampled if hardly any of its sets are smaller than half a crowd.
_MOST_CELLS_REACHED, _MOST_SCARCE_SETS = 0.8, 0.05

# Signs of rows that coincide.
# So many rows are a crowd. Holding out a smaller cell whole loses next to no evidence.
_CROWD = 10
# In a set of this size, a cell's other targets would show if it had any.
_LARGE_SET = 25
# Crowds in so few cells are a designed experiment or a summary, not oversampling.
_FEW_CELLS = 50
# A block stands alone if it is three times the tenth largest set: copying would give it peers.
_LONE_FACTOR, _N_PEERS = 3, 10
# A lookup is a key and a column or two that follow from it, bar a tenth more cells for exceptions.
_MOST_KEY_COLUMNS, _MOST_CELLS_A_KEY = 3, 1.1

# Signs of a tally.
# Every combination of up to four flags, each once, is a listing and not a sample.
_LARGEST_TRUTH_TABLE = 16
# A few cells with a row for each outcome say nothing of a table, so they must hold this share.
_LEAST_PAIRED_SHARE = 1 / 3
# Large counts leave few outcomes unseen, so under this share of their cells have only one.
_MOST_PURE_CELLS = 0.1

# Coinciding rows are bundled beyond this many pieces, which measure their noise well enough.
_ENOUGH_PIECES, _PIECES_A_SET = 200_000, 8
# A sample of half to all this many rows gives a bin's share a standard error of 0.5% at most.
_ROWS_FOR_SHARES = 20_000
# Expected counts are divided by, so none may be zero.
_LEAST_EXPECTED = 1e-9


class Coded(NamedTuple):
    """Training rows, both typed and coded."""

    table: Table
    binning: Binning
    codes: Codes
    values: Floats  # class positions, or numbers
    weights: Floats | None
    n_classes: int
    features: list[int]  # those that vary, in an order that is not the table's


class Arrangement(NamedTuple):
    """An entry for each row, in an order that does not depend on the table's own.

    In a tally, whose weights count rows, a row has several entries that share its weight.
    """

    rows: AnyArray
    weights: Floats
    starts_piece: AnyArray  # the entries of a piece are identical, and are trained on as one
    starts_unit: AnyArray  # those of a unit are held out together
    n_observations: float
    has_ties: bool = True  # whether any rows fall in the same bins
    is_tally: bool = False


def _hash_with(keys: AnyArray, values: AnyArray) -> AnyArray:
    """A new key for each pair of a key and a value."""
    hashes: AnyArray = pd.util.hash_array(pd.util.hash_array(keys) + values.astype(np.uint64))
    return hashes


def _starts(keys: AnyArray) -> AnyArray:
    """For each key, whether it starts a run of equal ones."""
    return np.append(True, keys[1:] != keys[:-1])


def _places(sizes: AnyArray) -> AnyArray:
    """0, 1, ... within each of consecutive runs of these sizes."""
    return np.asarray(np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes))


def _cell_keys(data: Coded, hashes: AnyArray, tied: AnyArray) -> AnyArray:
    """Each row's cell. Rows that are `tied` in their bins share one only if their numbers match."""
    exact = hashes[tied]
    for feature in data.features:
        column, bins = data.table.columns[feature], data.binning.features[feature]
        if bins.edges is not None and column.numbers is not None:
            # Adding zero turns -0.0 into 0.0.
            numbers = np.nan_to_num(column.numbers[tied], nan=0.0) + 0.0
            exact = _hash_with(exact, numbers.view(np.uint64))
    keys = hashes.copy()
    keys[tied] = exact
    return keys


class _Sets:
    """The rows, sorted into cells and sets."""

    def __init__(self, data: Coded, hashes: AnyArray, tied: AnyArray, groups: AnyArray | None):
        self.data, self.hashes, self.has_groups = data, hashes, groups is not None
        cell_keys = _cell_keys(data, hashes, tied)
        labels = (
            data.values.astype(np.intp)
            if data.n_classes
            else np.unique(data.values, return_inverse=True)[1]
        )
        keys = cell_keys + labels.astype(np.uint64)
        tie_breaks = [column for column in (groups, data.weights) if column is not None]
        self.order = np.lexsort([*tie_breaks, keys]) if tie_breaks else np.argsort(keys)
        starts = np.flatnonzero(_starts(keys[self.order]))
        # The rest have an entry for each set.
        self.rows, self.sizes = self.order[starts], np.diff(starts, append=len(keys))
        self.keys, self.cell_keys = keys[self.rows], cell_keys[self.rows]
        self.labels, self.cells = labels[self.rows], np.cumsum(_starts(self.cell_keys)) - 1
        self.classes = self.labels if data.n_classes else np.zeros_like(self.labels)
        self.n_cells = int(self.cells[-1]) + 1

    def in_cell(self, amounts: AnyArray) -> Floats:
        """For each set, its cell's total."""
        return np.asarray(np.bincount(self.cells, amounts)[self.cells], dtype=np.float64)

    def by_class(self) -> list[AnyArray]:
        """The positions of each class's sets. A numeric target is all one class."""
        order = np.argsort(self.classes, kind="stable")
        return np.split(order, np.flatnonzero(_starts(self.classes[order]))[1:])

    def lists_each_outcome(self) -> bool:
        """Whether cells have a row for each target, more evenly than sampling could give."""
        cell_sizes, chance = self.in_cell(self.sizes), 1 / (self.labels.max() + 1)
        same, pairs = self.sizes @ (self.sizes - 1) / 2, self.sizes @ (cell_sizes - 1) / 2
        if self.sizes[cell_sizes > 1].sum() < _LEAST_PAIRED_SHARE * len(self.order):
            return False
        if same == 0:
            return bool((1 - chance) ** pairs < _SIGNIFICANCE)
        deviation = np.sqrt(pairs * chance * (1 - chance))
        return bool(pairs * chance - same > _CHANCE_DEVIATIONS * deviation)

    def is_lookup(self) -> bool:
        """Whether one category, such as a postcode, all but fixes the few other columns."""
        varying = [bins for bins in self.data.binning.features if bins.n_codes > 1]
        return (
            len(varying) <= _MOST_KEY_COLUMNS
            and all(bins.edges is None for bins in varying)
            and self.n_cells
            <= _MOST_CELLS_A_KEY * max((bins.n_codes for bins in varying), default=1)
        )

    def is_key_alone(self) -> bool:
        return len(self.data.features) == 1 and self.is_lookup()

    def could_be_counted(self, weights: Floats) -> bool:
        """Where sampling left some outcomes unseen, it must have seen others only a few times."""
        n_outcomes = np.bincount(self.cells)
        n_possible = np.prod(self.data.binning.n_codes, dtype=np.float64)
        is_complete = n_outcomes.max() == 1 and (self.n_cells == n_possible or self.is_key_alone())
        return bool(
            weights.min() < _CROWD or is_complete or np.mean(n_outcomes == 1) < _MOST_PURE_CELLS
        )

    def fills_a_grid(self) -> bool:
        """Whether the rows, which are all different, are too crowded to be so by chance."""
        data, n_rows = self.data, len(self.order)
        n_codes = [n for n in data.binning.n_codes if n > 1]
        if self.n_cells == np.prod(n_codes, dtype=np.float64) <= _LARGEST_TRUTH_TABLE:
            return len(n_codes) > 1 or self.n_cells == 2
        if not data.n_classes or len(pd.unique(_hash_with(self.hashes, data.values))) < n_rows:
            return False
        repeats = n_rows * (n_rows - 1) / 2 / data.n_classes
        for column in data.codes.T:
            sizes = np.bincount(column + 1)
            repeats *= float(sizes @ (sizes - 1)) / (n_rows * (n_rows - 1))
            if repeats < _CROWD:
                return False
        return True

    def expected_by_chance(self, n_rows: float) -> Floats:
        """For each set whose cell has several rows, how many independent features would give it."""
        codes, n_codes = self.data.codes, self.data.binning.n_codes
        sample = codes[self.order[:: 1 + len(self.order) // _ROWS_FOR_SHARES]]
        # Where bins hold different numbers, exactly the same ones do not recur by chance.
        bins = pd.factorize(self.hashes[self.rows])[0]
        alone = np.bincount(bins, _starts(self.cell_keys))[bins] == 1
        repeated = np.flatnonzero(alone & (self.in_cell(self.sizes) > 1))
        repeated_codes, chances = codes[self.rows[repeated]], np.ones(len(repeated))
        for feature, n in enumerate(n_codes):
            shares = np.bincount(sample[:, feature] + 1, minlength=n + 1) / len(sample)
            chances *= shares[repeated_codes[:, feature] + 1]
        expected = np.full(len(self.rows), _LEAST_EXPECTED)
        expected[repeated] += n_rows * chances
        return expected


def _original_sizes(sets: _Sets) -> AnyArray:
    """Each set's size before its whole class was repeated a fixed number of times."""
    sizes = sets.sizes.copy()
    even_is_telling = len(sizes) >= _EVEN_SETS and not sets.is_lookup()
    for of_class in sets.by_class():
        if len(of_class) >= _UNEVEN_SETS and (even_is_telling or np.ptp(sizes[of_class])):
            sizes[of_class] //= np.gcd.reduce(sizes[of_class])
    return sizes


def _agree_too_often(sets: _Sets, sizes: AnyArray, cell_sizes: Floats) -> bool:
    """Whether, in some class, a cell's rows share their target as copies do."""
    # Each cell has one vote, so that a large block cannot hide the copies in small ones.
    votes = sizes / cell_sizes * (cell_sizes > 1)
    agreement = (sizes - 1) / np.maximum(cell_sizes - 1, 1)
    chance = np.bincount(sets.labels, sizes)[sets.labels] / sizes.sum()
    agreed, differed, agreed_by_chance, differed_by_chance = (
        np.bincount(sets.classes, votes * share)
        for share in (agreement, 1 - agreement, chance, 1 - chance)
    )
    return bool(
        (agreed * differed_by_chance > _SUSPICIOUS_ODDS * differed * agreed_by_chance).any()
    )


def _mostly(flags: AnyArray) -> bool:
    return bool(2 * np.count_nonzero(flags) > len(flags))


def _is_all_or_nothing(sets: _Sets, sizes: AnyArray, shares_cell: AnyArray) -> bool:
    """Whether a class is absent from a cell or else crowds it, as after heavy oversampling."""
    return any(
        _UNEVEN_SETS <= len(of_class) < _MOST_CELLS_REACHED * sets.n_cells
        and np.mean(sizes[of_class] < _CROWD / 2) < _MOST_SCARCE_SETS
        and _mostly(shares_cell[of_class])
        for of_class in sets.by_class()
    )


def _blocks(sets: _Sets, sizes: AnyArray, shares_cell: AnyArray) -> AnyArray:
    """The sets that are large, and not from being copied."""
    usual = np.empty(len(sizes))
    for of_class in sets.by_class():
        usual[of_class] = np.median(sizes[of_class])
    # Copying treats many rows alike. A lone block, such as all-missing rows, has another cause.
    lone = (sizes >= _CROWD * usual) & (sizes > _LONE_FACTOR * np.sort(sizes)[-_N_PEERS:][0])
    # Copies of one row mostly have their cell to themselves.
    large = sizes >= _LARGE_SET
    return np.asarray(lone | large if _mostly(shares_cell[large]) else lone)


def _copied(sets: _Sets, sizes: AnyArray) -> AnyArray:
    """For each set, whether its cell may hold copies."""
    cell_sizes, none = sets.in_cell(sizes), np.zeros(len(sizes), dtype=bool)
    shares_cell = cell_sizes > sizes  # with a set that has another target
    is_summary = sets.n_cells < _FEW_CELLS and sizes.sum() >= _CROWD * sets.n_cells
    if is_summary or sets.is_lookup():
        return none
    if _is_all_or_nothing(sets, sizes, shares_cell):
        return np.asarray(sets.in_cell(_blocks(sets, sizes, none)) == 0)
    if not _agree_too_often(sets, sizes, cell_sizes):
        return none
    n_rows = sizes.sum()
    expected = sets.expected_by_chance(n_rows)
    dispersion = 1 + ((sizes * (cell_sizes - 1) / expected).sum() - n_rows) / sets.n_cells
    if dispersion < _CHANCE_DISPERSION:
        return none
    most_by_chance = expected + _CHANCE_DEVIATIONS * np.sqrt(expected)
    is_crowd = (expected >= _CROWD) & (cell_sizes <= most_by_chance)
    return np.asarray(~is_crowd & (sets.in_cell(_blocks(sets, sizes, shares_cell)) == 0))


def _n_pieces(observations: AnyArray) -> AnyArray:
    budget = max(_ENOUGH_PIECES, _PIECES_A_SET * len(observations))
    return np.asarray(np.ceil(observations * min(1, budget / observations.sum())), dtype=np.intp)


def _split_tally(sets: _Sets, counts: Floats) -> Arrangement:
    """Each row becomes the observations that it counts."""
    counts = counts[sets.order]
    n_pieces = _n_pieces(counts)
    places = _places(n_pieces)
    row_count, row_pieces = np.repeat(counts, n_pieces), np.repeat(n_pieces, n_pieces)
    weights = row_count // row_pieces + (places < row_count % row_pieces)
    row_keys = _hash_with(np.repeat(sets.keys, sets.sizes), _places(sets.sizes))
    order = np.argsort(_hash_with(np.repeat(row_keys, n_pieces), places))
    apart = np.ones(len(order), dtype=bool)
    rows = np.repeat(sets.order, n_pieces)[order]
    return Arrangement(rows, weights[order], apart, apart, float(counts.sum()), is_tally=True)


def _shuffle(sets: _Sets, sizes: AnyArray, together: AnyArray, weights: Floats) -> Arrangement:
    """Cells that stay `together` become units. Other sets fall into pieces, each its own unit."""
    observations = np.where(together, 1, sizes)
    set_of = np.repeat(np.arange(len(sizes)), sets.sizes)
    n_pieces = observations if sets.has_groups else _n_pieces(observations)
    place_in_set = _places(sets.sizes)
    piece = place_in_set * n_pieces[set_of] // sets.sizes[set_of]
    piece_keys = _hash_with(sets.keys[set_of], piece)
    unit_keys = np.where(together[set_of], sets.cell_keys[set_of], piece_keys)
    place_in_cell = _places(np.bincount(sets.cells[set_of]))
    places = np.where(together[set_of], place_in_cell, place_in_set)
    order = np.argsort(unit_keys + places.astype(np.uint64))
    rows = sets.order[order]
    starts = _starts(piece_keys[order]), _starts(unit_keys[order])
    return Arrangement(rows, weights[rows], *starts, float(observations.sum()))


def arrange(data: Coded, groups: AnyArray | None, seed: int, n_threads: int) -> Arrangement:
    """Order the rows by a seeded hash, and find which of them are one observation."""
    hashes = _core.hash_rows(data.codes, data.features, seed, n_threads)
    order = np.argsort(hashes)
    weights = np.ones(len(order)) if data.weights is None else data.weights
    starts = _starts(hashes[order])
    may_be_tally = groups is None and are_counts(data.weights)
    if starts.all() and not may_be_tally:
        return Arrangement(order, weights[order], starts, starts, len(order), has_ties=False)
    alone_in_bins = starts & np.append(starts[1:], True)
    sets = _Sets(data, hashes, order[~alone_in_bins], groups)
    paired = data.weights is not None and sets.lists_each_outcome()
    listed_once = sets.sizes.max() == 1
    is_listing = paired or (
        listed_once and may_be_tally and (sets.is_key_alone() or sets.fills_a_grid())
    )
    if may_be_tally and is_listing and sets.could_be_counted(weights):
        return _split_tally(sets, weights)
    sizes = sets.sizes if listed_once else _original_sizes(sets)
    # With a row for each outcome and fractions for weights, a cell is one case with a soft label.
    together = np.full(len(sizes), True) if paired else _copied(sets, sizes)
    return _shuffle(sets, sizes, together, weights)
