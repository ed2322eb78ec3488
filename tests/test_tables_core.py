"""The core's steps, merges and margins of tables, beside slow references."""

from itertools import count

import numpy as np
import pandas as pd
import pytest
from sklearn.isotonic import isotonic_regression

from awe_automl import AWETableClassifier, AWETableRegressor, _core
from awe_automl.estimators.tables import estimators
from awe_automl.estimators.tables.drafts import N_FOLDS, Drafts
from awe_automl.estimators.tables.plan import plan_for
from awe_automl.model.grids import Axis, Grid, core_grids
from tests import reference_tables as reference
from tests.test_growing import LOSSES, make_target

N_ROWS = 500
STEP = {"rate": 0.3, "n_steps": 2, "l2": 3.0}
# Too few in a sweep for any to be visited twice.
TERMS = [("a", "kind"), ("shop", ("a", "b")), (("a", "b", "kind"), ("kind", "shop"))]


@pytest.fixture
def drafts_for(rng, monkeypatch):
    """Makes the drafts that a fit would start from."""

    def make(task, **parameters):
        X = pd.DataFrame(
            {
                "a": np.where(rng.random(N_ROWS) < 0.1, np.nan, rng.integers(0, 7, N_ROWS)),
                "b": rng.integers(0, 5, N_ROWS),
                "kind": rng.choice(list("pqr"), N_ROWS),
                "shop": rng.choice([f"s{shop}" for shop in range(20)], N_ROWS),
                "unique": rng.normal(size=N_ROWS),
            }
        )
        signal = np.sin(X.a.fillna(9)) * (X.b - 1) + (X.kind == "q") + X.shop.isin(["s1", "s2"])
        y = make_target(task, signal.to_numpy() + rng.normal(size=N_ROWS))
        made, fit_tables = [], estimators.fit_tables

        def watched(rows, settings, steps):
            made.append(Drafts(rows, settings, plan_for(rows, settings), count()))
            return fit_tables(rows, settings, steps)

        monkeypatch.setattr(estimators, "fit_tables", watched)
        Model = AWETableRegressor if task == "number" else AWETableClassifier
        Model(**parameters).fit(X, y, rng.uniform(0.5, 2, N_ROWS))
        return made[0]

    return make


def grid_of(binning, term):
    features = [binning.names.index(name) for name in np.atleast_1d(term)]
    grid = Grid(tuple(Axis.of(j, np.arange(binning.n_codes[j])) for j in features))
    return Grid(grid.axes, np.arange(0, grid.n_cells, 2)) if term == ("kind", "shop") else grid


def assert_sweeps_agree(drafts, task, terms):
    design, training = drafts.rows.design, drafts.rows.training
    grids = [grid_of(training.binning, term) for term in terms]
    numbers, cells = drafts.add(grids), core_grids(grids).cells(training.codes[design.rows])
    y = design.tempered(design.values) if task == "number" else design.values.astype(int)
    start = LOSSES[task].start(y, design.observations)
    folds = [[] for _ in range(N_FOLDS)]
    for tables in folds:
        for grid, its_cells in zip(grids, cells, strict=True):
            sides, values = drafts.sides(grid), np.zeros((grid.n_cells, len(start)))
            shape = tuple(side.size for side in sides)
            tables.append(
                reference.Table(shape, sides[0].n_ordered, its_cells, values, sides[0].direction)
            )
    for _ in range(3):
        dispersion = drafts.loss if task == "number" else 1
        drafts.booster.sweep(_core.StepSettings(**STEP, row_weight=1), 1)
        for fold in (0, 5):
            weights = design.observations * (design.turns % N_FOLDS != fold)
            reference.sweep(
                folds[fold], LOSSES[task], start, y, weights, dispersion=dispersion, **STEP
            )
    for fold in (0, 5):
        for number, table in zip(numbers, folds[fold], strict=True):
            assert np.abs(table.values).max() > 0.01
            np.testing.assert_allclose(drafts.values(number)[..., fold], table.values, atol=3e-4)
        judges = drafts.judges.pieces
        in_fold = design.turns[judges] % N_FOLDS == fold
        expected = reference.scores_of(folds[fold], start)[judges[in_fold]]
        found = drafts.booster.held_out_scores(1)[in_fold]
        if len(start) > 1:  # only differences between classes count
            expected, found = expected - expected[:, :1], found - found[:, :1]
        np.testing.assert_allclose(found, expected, atol=1e-3)


@pytest.mark.parametrize("terms", TERMS, ids=str)
@pytest.mark.parametrize("task", LOSSES)
def test_sweeps_agree_with_the_reference(task, terms, drafts_for):
    assert_sweeps_agree(drafts_for(task), task, terms)


@pytest.mark.parametrize("direction", [1, -1])
def test_monotonic_sweeps_agree_with_the_reference(direction, drafts_for):
    assert_sweeps_agree(drafts_for("number", monotonic_cst={"a": direction}), "number", TERMS[0])


@pytest.mark.parametrize("shape", [(2,), (17,), (2, 6), (6, 5), (4, 3, 5)])
@pytest.mark.parametrize("width", [1, 3])
def test_joins_agree_with_the_reference(shape, width, rng):
    weights, values = rng.uniform(0.1, 5, shape), rng.normal(size=(*shape, width))
    sides = [(size, size, 0) for size in shape]
    found = _core.order_joins(sides, weights.ravel(), values.reshape(-1, width))
    joins, last_cost = reference.joins_of(weights, values)
    np.testing.assert_allclose(found[:, :3], [*joins, (-1, 0, last_cost)], atol=1e-9)


def test_gaps_never_join_the_numbers_beside_them():
    joins = _core.order_joins([(5, 4, 0)], np.ones(5), np.array([[0.0], [9], [20], [40], [40]]))
    assert joins[:, 1].tolist() == [1, 2, 3, 0]


def test_margins_and_what_is_left_sum_to_the_table(rng):
    weights = rng.uniform(size=30) * (rng.random(30) < 0.8)
    values, groupings = rng.normal(size=(30, 2)), np.divmod(np.arange(30), 5)
    left, means = _core.take_means(weights, values, groupings, 50)
    np.testing.assert_allclose(left + means[0][groupings[0]] + means[1][groupings[1]], values)
    for groups in groupings:
        np.testing.assert_allclose(np.bincount(groups, weights * left[:, 0]), 0, atol=1e-9)


def test_tables_are_made_monotonic_along_ruled_axes_alone(rng):
    weights, values = rng.uniform(0.1, 2, (6, 4)), rng.normal(size=(6, 4))
    found = _core.make_monotonic([(6, 5, -1), (4, 4, 0)], weights.ravel(), values.ravel())
    for column, given, sizes in zip(found.reshape(6, 4).T, values.T, weights.T, strict=True):
        expected = isotonic_regression(given[:5], sample_weight=sizes[:5], increasing=False)
        np.testing.assert_allclose(column, [*expected, given[5]])
    both = _core.make_monotonic([(6, 6, -1), (4, 4, 1)], weights.ravel(), values.ravel())
    assert np.diff(both.reshape(6, 4), axis=0).max() <= 0 <= np.diff(both.reshape(6, 4)).min()
