"""The core's trees and boosting, beside a slow reference and beside scikit-learn.

Only training rows are compared: where a node has no rows between two values, the core draws the
place of its threshold at random.
"""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from threadpoolctl import threadpool_limits

from awe_automl import AWEBoostClassifier, AWEBoostRegressor, AWEClassifier, AWERegressor
from tests import reference_trees as reference
from tests.reference_trees import Settings

N_ROWS, N_ROUNDS, RATE = 400, 4, 0.5
LOSSES = {
    "number": reference.SquaredError(),
    "two classes": reference.BinaryLogLoss(),
    "five classes": reference.MulticlassLogLoss(),
}
EXHAUSTIVE = {"node_split_fraction": 1.0, "cuts": "best", "n_jobs": 1}
# The core keeps gradients and histograms in float32.
TOLERANCE = {"atol": 1e-4, "rtol": 0}


def make_columns(rng, gaps=False, n_levels=0):
    """Numbers with few enough values to get a bin each, and a noisy function of them."""
    columns = {name: rng.integers(0, 40, N_ROWS) / 20 - 1 for name in "abe"}
    # The core takes copies of a row as one, so no two rows have the same pair here.
    pairs = np.divmod(rng.choice(40 * 40, N_ROWS, replace=False), 40)
    columns["c"], columns["d"] = np.array(pairs) / 20 - 1
    signal = 2 * columns["a"] + np.sin(5 * columns["b"]) + 2 * columns["c"] * columns["d"]
    if gaps:
        for name, effect in (("a", -1), ("b", 1), ("e", 2)):
            missing = rng.random(N_ROWS) < 0.15
            columns[name][missing] = np.nan
            signal += effect * missing
    if n_levels:
        levels = rng.choice(n_levels, N_ROWS, p=rng.dirichlet(np.full(n_levels, 3)))
        columns["kind"] = np.array(list("pqrstuvwxyz"))[levels]
        signal += rng.permutation(np.linspace(-1, 1, n_levels))[levels]
    return columns, signal + rng.normal(size=N_ROWS)


def make_target(task, signal):
    if task == "number":
        return 100 + 3 * signal
    shares = [0.6] if task == "two classes" else [0.1, 0.3, 0.5, 0.75]
    return np.digitize(signal, np.quantile(signal, shares))


def fit_boosted(task, X, y, weights, settings, n_rounds=N_ROUNDS, rate=RATE):
    model = (AWEBoostRegressor if task == "number" else AWEBoostClassifier)(
        n_estimators=n_rounds,
        learning_rate=rate,
        max_depth=settings.max_depth,
        n_min_to_add_leaf=settings.min_leaf_rows,
        l2_regularization=settings.l2,
        monotonic_cst=settings.directions or None,
        subsample=1.0,
        early_stopping=False,
        n_members=1,
        **EXHAUSTIVE,
    )
    return model.fit(X, y, sample_weight=weights)


def scores_of(model, X):
    """Of shape (n_rows, n_outputs)."""
    return getattr(model, "decision_function", model.predict)(X).reshape(len(X), -1)


def compare(task, columns, y, weights, settings):
    """Checks the scores. Returns the model's explanation, and the reference's start and terms."""
    X = pd.DataFrame(columns)
    model = fit_boosted(task, X, y, weights, settings)
    weights = np.ones(len(y)) if weights is None else weights
    start, terms = reference.boost(columns, y, weights, LOSSES[task], settings, N_ROUNDS, RATE)
    np.testing.assert_allclose(scores_of(model, X), start + terms.sum(axis=1), **TOLERANCE)
    return model.explain(X), start, terms


def check_against_reference(task, seed, settings, weighted=True, **kinds):
    rng = np.random.default_rng(seed)
    columns, signal = make_columns(rng, **kinds)
    # Uneven weights also keep two splits of classes from gaining exactly the same.
    weights = rng.uniform(1, 5, N_ROWS) if weighted else None
    return compare(task, columns, make_target(task, signal), weights, settings)


@pytest.mark.parametrize("seed", range(2))
class TestBoostingMatchesTheReference:
    @pytest.mark.parametrize("task", LOSSES)
    def test_without_weights(self, task, seed):
        check_against_reference(task, seed, Settings(max_depth=2), weighted=False)

    @pytest.mark.parametrize("task", LOSSES)
    def test_with_weights(self, task, seed):
        check_against_reference(task, seed, Settings(max_depth=4))

    @pytest.mark.parametrize("task", LOSSES)
    def test_with_missing_values(self, task, seed):
        check_against_reference(task, seed, Settings(), gaps=True)

    @pytest.mark.parametrize(
        ("task", "n_levels"),
        [
            ("number", 4),
            ("number", 10),
            ("two classes", 3),
            ("two classes", 8),
            ("five classes", 2),
        ],
    )
    def test_with_categories(self, task, n_levels, seed):
        check_against_reference(task, seed, Settings(max_depth=4), n_levels=n_levels)

    @pytest.mark.parametrize("task", LOSSES)
    def test_with_l2(self, task, seed):
        # The core may split a pure node on rounding error, which l2 makes visible. At this depth
        # no node that could split is pure.
        check_against_reference(task, seed, Settings(max_depth=2, l2=20))

    @pytest.mark.parametrize("task", LOSSES)
    def test_with_a_least_leaf_size(self, task, seed):
        check_against_reference(task, seed, Settings(max_depth=5, min_leaf_rows=30))

    @pytest.mark.parametrize("task", ["number", "two classes"])
    @pytest.mark.parametrize("gaps", [False, True])
    def test_with_monotonic_directions(self, task, gaps, seed):
        settings = Settings(max_depth=4, min_leaf_rows=8, directions={"a": 1, "b": -1, "e": 1})
        check_against_reference(task, seed, settings, gaps=gaps)

    @pytest.mark.parametrize("task", LOSSES)
    def test_in_its_explanations(self, task, seed):
        # In large leaves, no two columns part the rows alike, so a split has one column to credit.
        settings = Settings(min_leaf_rows=20, l2=1)
        explanation, start, terms = check_against_reference(
            task, seed, settings, gaps=True, n_levels=2
        )
        outputs = slice(-len(start), None)  # of two classes, the second
        np.testing.assert_allclose(explanation.base_values[outputs], start, **TOLERANCE)
        np.testing.assert_allclose(explanation.contributions[..., outputs], terms, **TOLERANCE)


def test_a_light_level_sorts_near_the_middle(rng):
    """By its mean "s" belongs with "r", but its one row weighs too little to sort past "q"."""
    sizes = [200, 200, 20, 1]
    columns = {"kind": np.repeat(list("pqrs"), sizes)}
    y = np.repeat([-5, 5, 40, 40], sizes) + rng.normal(size=sum(sizes))
    compare("number", columns, y, np.repeat([1, 1, 1, 0.1], sizes), Settings(max_depth=1))


def test_sides_that_l2_puts_in_the_wrong_order_meet_at_their_mean(rng):
    """The last rows have the highest mean, but are so few that their step is the smaller."""
    sizes = [200, 190, 10]
    columns = {"x": np.repeat([0.0, 1.0, 2.0], sizes)}
    y = np.repeat([-5, 5, 7], sizes) + rng.normal(size=sum(sizes))
    compare("number", columns, y, None, Settings(max_depth=2, l2=20, directions={"x": 1}))


def test_a_step_of_log_odds_is_limited():
    x = np.arange(200.0)
    y = (x >= 196).astype(int)  # so rare that the Newton step of its leaf is 50
    settings = Settings(max_depth=1)
    model = fit_boosted("two classes", x[:, None], y, None, settings, n_rounds=1, rate=1)
    assert model.decision_function([[199]]) == pytest.approx(np.log(4 / 196) + 10)


@pytest.mark.parametrize("task", LOSSES)
def test_averaged_branches_match_the_reference(task, rng):
    """Each branch leaves out a fold, so the splits here are clear enough for all to agree."""
    n_rows = 2000
    columns = {name: rng.integers(0, 4, n_rows).astype(float) for name in "abcdef"}
    a, b, c = (columns[name] for name in "abc")
    cells = np.where(a <= 1, b >= 1, 2 + (c >= 3))
    noisy = rng.random(n_rows) < 0.1
    if task == "number":
        y = np.array([0, 2, 7, 9])[cells] + rng.normal(size=n_rows)
        model, targets = AWERegressor, y[:, None]
    else:
        chances = np.array([0.02, 0.3, 0.7, 0.98])[cells]
        y = (rng.random(n_rows) < chances).astype(int)
        if task == "five classes":
            y = np.where(noisy, rng.integers(0, 5, n_rows), cells)
        model, targets = AWEClassifier, np.eye(y.max() + 1)[y]
    X, weights = pd.DataFrame(columns), rng.uniform(1, 5, n_rows)
    model = model(n_branches=4, max_depth=2, n_max_classify=1, calibrate=False, **EXHAUSTIVE)
    model.fit(X, y, sample_weight=weights)

    leaves = reference.leaves_of(columns, weights[:, None] * targets, weights, Settings(2))
    expected = np.empty_like(targets)
    for rows in leaves == np.unique(leaves)[:, None]:
        expected[rows] = np.average(targets[rows], axis=0, weights=weights[rows])
    predicted = getattr(model, "predict_proba", model.predict)(X).reshape(n_rows, -1)
    np.testing.assert_allclose(predicted, expected, **TOLERANCE)


def fit_scikit_learn(task, X, y, weights, settings, n_rounds, rate):
    model = (HistGradientBoostingRegressor if task == "number" else HistGradientBoostingClassifier)(
        max_iter=n_rounds,
        learning_rate=rate,
        max_depth=settings.max_depth,
        max_leaf_nodes=None,
        min_samples_leaf=settings.min_leaf_rows,
        l2_regularization=settings.l2,
        early_stopping=False,
    )
    with threadpool_limits(1):  # OpenMP crawls on a busy machine
        return model.fit(X, y, sample_weight=weights)


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize(
    ("task", "weighted", "min_leaf_rows"),
    [("number", False, 1), ("number", False, 20), ("number", True, 1), ("two classes", True, 1)],
)
def test_boosting_matches_scikit_learn(task, weighted, min_leaf_rows, gaps, rng):
    """The methods are the same for one output, no l2, and leaf sizes that are counts of rows."""
    columns, signal = make_columns(rng, gaps)
    X, y = pd.DataFrame(columns), make_target(task, signal)
    weights = rng.uniform(1, 5, N_ROWS) if weighted else None
    arguments = task, X, y, weights, Settings(min_leaf_rows=min_leaf_rows), 10, 0.2
    ours, theirs = fit_boosted(*arguments), fit_scikit_learn(*arguments)
    np.testing.assert_allclose(scores_of(ours, X), scores_of(theirs, X), **TOLERANCE)
