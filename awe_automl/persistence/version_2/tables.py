"""The predictor of a table model. Each array holds all its tables, one after another."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise

import numpy as np

from awe_automl.binning.coding import Binning, FeatureBins
from awe_automl.data import AnyArray, Floats
from awe_automl.model.counts import Counts
from awe_automl.model.grids import MOST_AXES, Axis, Grid
from awe_automl.model.tables import Edit, Tables, Term
from awe_automl.model.target import Target
from awe_automl.persistence.version_2.arrays import ArrayReader, ArrayWriter
from awe_automl.persistence.version_2.fields import Fields, optional

KIND = "tables"


def write_tables(tables: Tables, arrays: ArrayWriter) -> Fields:
    terms, written = tables.terms, []
    numbers: dict[tuple[int, bytes], int] = {}  # equal axes are stored, and so looked up, once
    axes: dict[int, Axis] = {}
    for term in terms:
        sides = []
        for axis in term.grid.axes:
            sides.append(numbers.setdefault((axis.feature, axis.positions.tobytes()), len(numbers)))
            axes[sides[-1]] = axis
        listed = term.grid.listed
        written.append({"axes": sides} | optional(n_listed=None if listed is None else len(listed)))
    no_places, no_values = np.empty(0, np.int16), tables.intercept[None][:0]
    lists = [term.grid.listed for term in terms if term.grid.listed is not None]
    arrays.add_narrowed(
        positions=np.concatenate([no_places, *(axis.positions for axis in axes.values())]),
        listed=np.concatenate([no_places, *lists]),
        counts=np.concatenate([tables.bin_counts.sums[:0], *(term.counts.sums for term in terms)]),
    )
    arrays.add(
        intercept=tables.intercept,
        values=np.concatenate([no_values, *(term.values for term in terms)]),
        low=np.concatenate([no_values, *(term.low for term in terms)]),
        high=np.concatenate([no_values, *(term.high for term in terms)]),
    )
    return {
        "kind": KIND,
        "axes": [int(axis.feature) for axis in axes.values()],
        "terms": written,
    } | optional(
        directions=[int(direction) for direction in tables.directions] or None,
        descending=bool(tables.descending),
        edits=[edit._asdict() for edit in tables.edits] or None,
    )


def _require(holds: object, fault: str) -> None:
    if not holds:
        raise ValueError(fault)


def _are_below(numbers: Sequence[object], limit: int) -> bool:
    return all(type(number) is int and 0 <= number < limit for number in numbers)


def _pieces(name: str, array: AnyArray, lengths: list[int], *line: int) -> Iterator[AnyArray]:
    """`array` in pieces of these lengths. Each of its lines must have the shape `line`."""
    _require(array.shape == (sum(lengths), *line), f"{name} does not match the tables")
    _require(np.isfinite(array).all(), f"{name} is not finite")
    return (array[begin:end] for begin, end in pairwise([0, *accumulate(lengths)]))


def _axis(feature: int, bins: FeatureBins, positions: AnyArray) -> Axis:
    fault = f"an axis does not match the bins of {bins.name!r}"
    _require(len(positions) and 0 <= positions.min() <= positions.max() < len(positions), fault)
    _require(np.bincount(positions).all(), fault)
    if bins.n_ordered > 1:
        ordered, rest = np.split(positions, [bins.n_ordered])
        _require((ordered[1:] >= ordered[:-1]).all() and (rest > ordered[-1]).all(), fault)
    return Axis.of(feature, positions)


def _grid(axes: tuple[Axis, ...], listed: AnyArray | None) -> Grid:
    grid = Grid(axes, listed)
    _require(1 <= len(set(grid.features)) == len(axes) <= MOST_AXES, "a table's axes are invalid")
    if listed is not None:
        _require(len(axes) == 2 and len(listed), "only a pair lists cells, and at least one")
        steps = np.diff(listed, prepend=-1, append=Grid(axes).n_cells)
        _require((steps > 0).all(), "listed cells are out of order, or off their grid")
    return grid


def _read_grids(predictor: Fields, arrays: ArrayReader, binning: Binning) -> list[Grid]:
    features, terms = predictor["axes"], predictor["terms"]
    _require(_are_below(features, len(binning.features)), "an axis has no feature")
    n_codes = [binning.n_codes[feature] for feature in features]
    pieces = _pieces("positions", arrays.positions("positions"), n_codes)
    axes = [_axis(feature, binning.features[feature], next(pieces)) for feature in features]
    lists = _pieces("listed", arrays.positions("listed"), [t.get("n_listed", 0) for t in terms])
    grids = []
    for term, listed in zip(terms, lists, strict=True):
        _require(_are_below(term["axes"], len(axes)), "a table has no such axis")
        sides = tuple(axes[number] for number in term["axes"])
        grids.append(_grid(sides, listed if "n_listed" in term else None))
    n_distinct = len({frozenset(grid.features) for grid in grids})
    _require(n_distinct == len(grids), "two tables have the same features")
    return grids


def _counts(sums: Floats, target: Target) -> Counts:
    counts = target.counts(sums)
    _require(np.isfinite(sums).all() and (counts.tallies >= 0).all(), "a count is invalid")
    return counts


def _edit(edit: Fields) -> Edit:
    features = tuple(map(str, edit["features"]))
    return Edit(str(edit["kind"]), features, str(edit["change"]), str(edit["note"]))


def read_tables(
    predictor: Fields, arrays: ArrayReader, binning: Binning, target: Target, bin_counts: Counts
) -> Tables:
    grids = _read_grids(predictor, arrays, binning)
    n_cells = [grid.n_cells for grid in grids]
    width = target.n_scores
    (intercept,) = _pieces("intercept", arrays.floats("intercept"), [width])
    values, low, high = (
        _pieces(name, arrays.floats(name), n_cells, width) for name in ("values", "low", "high")
    )
    sums = _pieces("counts", arrays.floats("counts"), n_cells, bin_counts.sums.shape[1])
    directions = tuple(predictor.get("directions", ()))
    _require(
        len(directions) in (0, len(binning.features)) and set(directions) <= {-1, 0, 1},
        "the monotonic rules do not match the columns",
    )
    tables = Tables(
        binning,
        _counts(bin_counts.sums, target),
        intercept,
        tuple(
            Term(grid, next(values), next(low), next(high), _counts(next(sums), target))
            for grid in grids
        ),
        tuple(map(int, directions)),
        tuple(map(_edit, predictor.get("edits", ()))),
        bool(predictor.get("descending")),
    )
    _require(tables.totals.sizes > 0, "there are no training rows")
    return tables
