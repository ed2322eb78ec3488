import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from awe_automl import AWEBoostClassifier, AWEBoostRegressor, _core
from tests.support import golden


@pytest.mark.parametrize("case", golden("kigb_leaf_update"), ids=lambda case: case["name"])
def test_the_correction_matches_kigb(case):
    tree, p = case["tree"], case["params"]
    nodes = [
        (left, right, p["advice"][feature] if left >= 0 else 0, count)
        for left, right, feature, count in zip(
            *(tree[key] for key in ("left", "right", "feature", "count")), strict=True
        )
    ]
    values = _core.apply_advice(nodes, p["lamda"], p["epsilon"], [v or 0 for v in tree["value"]])
    expected = np.array(case["expected"]["value"], dtype=float)
    leaves = ~np.isnan(expected)
    np.testing.assert_allclose(np.array(values)[leaves], expected[leaves], atol=1e-9, rtol=0)


@given(
    seed=st.integers(0, 10**6),
    classify=st.booleans(),
    cuts=st.sampled_from(["best", "random"]),
    advised=st.booleans(),
)
def test_constraints_are_never_violated(seed, classify, cuts, advised):
    random = np.random.default_rng(seed)
    X = random.normal(size=(300, 4)).round(1)
    y = np.sin(3 * X[:, 0]) + X[:, 0] + X[:, 1] * X[:, 2] + random.normal(size=300)
    X[random.random(X.shape) < [0.2, 0, 0.1, 0]] = np.nan
    directions = {0: 1, 1: -1}
    kind = AWEBoostClassifier if classify else AWEBoostRegressor
    model = kind(
        n_estimators=25,
        early_stopping=False,
        n_members=2,
        cuts=cuts,
        monotonic_cst=directions,
        advice={0: -1} if advised else None,
    )
    model.fit(X, y > 0 if classify else y)
    X[:5, 3] = np.nan  # unseen in training, so these rows end early
    grid = np.linspace(-4, 4, 81)
    for column, direction in directions.items():
        rows = np.repeat(X[:30], len(grid), axis=0)
        rows[:, column] = np.tile(grid, 30)
        scores = model.decision_function(rows) if classify else model.predict(rows)
        assert (direction * np.diff(scores.reshape(30, -1)) >= 0).all()


def test_a_constraint_that_the_data_follows_costs_little(base):
    X, y = base
    free, bound = (
        AWEBoostClassifier().fit(X, y),
        AWEBoostClassifier(monotonic_cst={"tenure": 1, "charge": -1}).fit(X, y),
    )
    assert bound.validation_.scores["log_loss"] < 1.02 * free.validation_.scores["log_loss"]


def test_contradicted_advice_is_corrected_and_listed(base):
    X, y = base
    model = AWEBoostClassifier(advice={"tenure": -1}, advice_strength=5).fit(X, y)
    table = model.advice_violations()
    assert set(table["feature"]) == {"tenure"}
    assert (table["low_before"] < table["high_before"]).all()
    assert (table["high_after"] - table["low_after"]).mean() < (
        table["high_before"] - table["low_before"]
    ).mean()
    first = table[table["context"] == "all rows"].iloc[0]
    assert len(X.query(first["condition"])) == first["low_n"]
    assert table["round"].max() < model.n_estimators_
    assert "contradicted the advice" in model.report()
    assert AWEBoostClassifier().fit(X, y).advice_violations().empty


@pytest.mark.parametrize("parameter", ["advice", "monotonic_cst"])
def test_impossible_advice_says_why(parameter, base):
    X, y = base
    for advice, labels, cause in [
        ({"age": 1}, y, "unknown column 'age'"),
        ({"plan": 1}, y, "'plan'.*unordered"),
        ({"tenure": 1}, X["plan"], "more than two classes"),
        ({"tenure": 2}, y, r"\+1"),
        ([1, 0], y, "each of the 4 columns"),
    ]:
        with pytest.raises(ValueError, match=f"{parameter}.*{cause}"):
            AWEBoostClassifier(**{parameter: advice}).fit(X, labels)


def test_ordered_categories_take_a_constraint():
    order = ["low", "mid", "high"]
    X = pd.DataFrame({"grade": pd.Categorical(order * 40, order, ordered=True)})
    model = AWEBoostRegressor(monotonic_cst={"grade": 1}).fit(X, [0.0, 5.0, 3.0] * 40)
    low, mid, high = model.predict(pd.DataFrame({"grade": order}))
    assert low + 3 < mid <= high


def test_early_stopping_keeps_fewer_rounds(base):
    assert AWEBoostClassifier().fit(*base).n_estimators_ < 200
    assert (
        AWEBoostClassifier(n_estimators=203, early_stopping=False).fit(*base).n_estimators_ == 203
    )


@pytest.mark.parametrize("n_levels", [5, 200])
@pytest.mark.parametrize(
    "model",
    [
        AWEBoostRegressor(n_estimators=40),
        AWEBoostRegressor(n_estimators=12, max_depth=14),
        AWEBoostClassifier(n_estimators=40),
    ],
    ids=["usual", "deep", "classes"],
)
def test_a_large_batch_gives_the_bits_of_a_few_rows(model, n_levels, rng):
    """Large batches go through the trees as sets of bits, and small ones row by row."""
    n = 5200
    X = pd.DataFrame(rng.normal(size=(n, 3)), columns=list("abc")).assign(same=1)
    X["kind"] = pd.Categorical(rng.integers(n_levels, size=n))
    y = np.sin(3 * X.a) + X.b * X.c + rng.normal(size=n_levels)[X.kind]
    X["b"] = X["b"].mask(y > 1.5)
    model.fit(X, pd.qcut(y, 3, labels=False) if hasattr(model, "predict_proba") else y)
    X["a"] = X["a"].mask(X.index % 50 == 0)  # which training never missed
    # Some batches lack the highest codes, and one ends a row after a block.
    for rows in (X, X[(X.c < 0) & (X.kind.cat.codes < 3 * n_levels // 4)][:1025]):
        whole = model.explain(rows)
        for start in [*range(0, len(rows), 400), len(rows) - 15]:
            few = model.explain(rows[start : start + 15])
            assert np.array_equal(few.predictions, whole.predictions[start : start + 15])
            assert np.array_equal(few.contributions, whole.contributions[start : start + 15])
