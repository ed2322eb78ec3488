from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest

import awe_automl
from awe_automl import AWEBoostClassifier, AWEBoostRegressor, AWETableClassifier, AWETableRegressor
from awe_automl.explanation.counterfactuals import search
from tests.support import COUNTED, COUNTED_CLASSIFIERS, fitted, make, make_base


def changed(X, proposals):
    rows = X.iloc[proposals["row"]].to_dict("records")
    return pd.DataFrame([row | new for row, new in zip(rows, proposals["changes"], strict=True)])


def grid_task(rng, n=3000):
    X = pd.DataFrame(rng.integers(0, 6, (n, 3)), columns=list("abc"))
    X["d"], X["kind"] = rng.integers(0, 4, n), rng.choice(["p", "q", "r"], n)
    score = X.a + 0.8 * X.b - 0.6 * X.c + 0.9 * (X.kind == "q") * X.d + np.abs(X.d - 1)
    return X, score + rng.logistic(size=n) / 2 > 8


def cost_of(X, row, changes):
    """A change over the mean difference between two training rows; 1 for a category."""

    def cost(name, value):
        if name == "kind":
            return 1
        shares = X[name].value_counts(normalize=True)
        gaps = np.abs(np.subtract.outer(*[shares.index.to_numpy()] * 2))
        return abs(value - row[name]) / (shares.to_numpy() @ gaps @ shares.to_numpy())

    return sum(cost(*change) for change in changes.items())


def exhaustive(model, X, row, top):
    """The number of changes and the cost of the best proposals, from every row of the grid."""
    found = []
    for names in [names for size in (1, 2, 3) for names in combinations(X.columns, size)]:
        others = [sorted(set(X[name]) - {row[name]}) for name in names]
        changes = [dict(zip(names, values, strict=True)) for values in product(*others)]
        reaches = model.predict(pd.DataFrame([dict(row) | change for change in changes]))
        if reaches.any() and not any(set(fewer) <= set(names) for fewer, _ in found):
            costs = [cost_of(X, row, changes[line]) for line in np.flatnonzero(reaches)]
            found.append((names, min(costs)))
    return sorted((len(names), cost) for names, cost in found)[:top]


@pytest.mark.parametrize("name", COUNTED_CLASSIFIERS)
def test_proposals_are_those_of_an_exhaustive_search(name, rng):
    X, y = grid_task(rng)
    model = make(name).fit(X, y)
    rows = X[~model.predict(X)][:14]
    proposals, sizes = model.counterfactuals(rows, label=True), set()
    for position, (_, row) in enumerate(rows.iterrows()):
        ours = proposals["changes"][proposals["row"] == position]
        expected = exhaustive(model, X, row, 3)
        found = [(len(changes), cost_of(X, row, changes)) for changes in ours]
        np.testing.assert_allclose(found, expected)
        sizes |= {size for size, _ in found}
    assert sizes == {1, 2, 3}


def test_a_search_that_cannot_try_all_comes_close(rng, monkeypatch):
    X = pd.DataFrame(rng.integers(0, 30, (6000, 5)), columns=list("abcde"))
    model = AWEBoostRegressor(n_estimators=60).fit(X, X @ [3, 2, 2, 1, 1] + X.a * X.b / 20)
    rows = X[model.predict(X) < 110][:10]
    best = model.counterfactuals(rows, target=240, top=1)
    monkeypatch.setattr(search, "_ALL_ROWS", 0)
    monkeypatch.setattr(search, "_COARSE_ROWS", 3000)
    found = model.counterfactuals(rows, target=240, top=1)
    assert found["changes"].map(len).tolist() == best["changes"].map(len).tolist()
    assert found["changes"].map(len).max() == 3
    costs = [
        [cost_of(X, rows.iloc[row], changes) for row, changes in lines.to_numpy()[:, :2]]
        for lines in (found, best)
    ]
    assert np.divide(*costs).max() < 1.1
    assert "was found to reach" in str(model.counterfactuals(rows[:1], target=900))


@pytest.mark.parametrize("name", COUNTED)
def test_each_proposal_is_in_the_training_range_and_predicts_what_it_says(name, base):
    model, X, _ = fitted(name, *base)
    goal = {"target": (12, 14)} if "Regressor" in name else {"label": "stay"}
    proposals = model.counterfactuals(X[:12], **goal)
    rows = changed(X, proposals)
    assert proposals["changes"].map(len).max() > 0
    assert np.array_equal(model.predict(rows), proposals["prediction"])
    if "label" in goal:
        assert set(proposals["prediction"]) == {"stay"}
        assert np.array_equal(model.predict_proba(rows)[:, 1], proposals["probability"])
    else:
        assert proposals["prediction"].between(12, 14).all()
    assert rows.dtypes.equals(X.dtypes)
    assert set(rows["plan"]) <= set(X["plan"])
    for column in ("tenure", "charge"):
        assert rows[column].between(X[column].min(), X[column].max()).all()


@pytest.fixture(scope="module")
def churn():
    X, y = make_base(2000)
    model = AWETableClassifier().fit(X, y)
    return model, X[model.predict(X) == "churn"][:25]


@pytest.mark.parametrize(
    ("change", "allowed"),
    [
        ({"tenure": "up", "charge": "down"}, "tenure >= old_tenure and charge <= old_charge"),
        ({"charge": (50.5, 80)}, "50.5 <= charge <= 80"),
        ({"tenure": (None, 60.5)}, "tenure <= 60 and tenure % 1 == 0"),
        ({"tenure": [24, 48, 500]}, "tenure in [24, 48]"),
        ({"plan": ["yearly"]}, "plan == 'yearly'"),
        (["plan"], "plan != old_plan"),
    ],
)
def test_only_allowed_changes_are_proposed(change, allowed, churn):
    model, X = churn
    proposals = model.counterfactuals(X, change=change)
    assert set().union(*proposals["changes"]) == set(change)
    old = X.iloc[proposals["row"]].reset_index(drop=True).add_prefix("old_")
    assert changed(X, proposals).join(old).eval(allowed).all()
    assert sorted({*proposals["row"], *proposals.unreached}) == list(range(len(X)))


def test_it_says_when_there_is_no_way_or_no_need(churn):
    model, X = churn
    none = model.counterfactuals(X[:1], change={"tenure": (0, 0)})
    assert (len(none), none.unreached) == (0, [0])
    assert "No allowed change reaches status = stay" in str(none)
    there = model.counterfactuals(X[:1], label="churn")
    assert there["changes"].tolist() == [{}]
    assert "needs no change" in str(there)


def test_a_probability_and_a_cut_off_are_goals(churn):
    model, X = churn
    assert model.counterfactuals(X, "churn", target=0.05)["probability"].between(0, 0.05).all()
    strict = AWEBoostClassifier(decision_threshold=0.9).fit(*make_base())
    assert strict.counterfactuals(X, "stay")["probability"].min() >= 0.9


@pytest.mark.parametrize("Model", [AWEBoostRegressor, AWETableRegressor])
def test_dates_orders_gaps_and_small_floats_keep_their_kind(Model, rng, tmp_path):
    n, grades = 3000, pd.CategoricalDtype(["low", "mid", "high"], ordered=True)
    X = pd.DataFrame(
        {
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, n), "D"),
            "grade": pd.Categorical.from_codes(rng.integers(0, 3, n), dtype=grades),
            "rate": rng.random(n).astype(np.float32),
        }
    )
    y = (X.day - X.day.min()).dt.days / 90 + 4 * X.grade.cat.codes + 10 * X.rate
    X["rate"] = X["rate"].mask(X.index % 20 == 0)
    Model().fit(X, y).save(tmp_path / "m.awe")
    model = awe_automl.load(tmp_path / "m.awe")
    rows = X[model.predict(X) < 10][:60]
    proposals = model.counterfactuals(rows, target=13, change=dict.fromkeys(X, "up"))
    assert set().union(*proposals["changes"]) == set(X)
    new, old = changed(rows, proposals).astype(X.dtypes), rows.iloc[proposals["row"]]
    assert model.predict(new).min() >= 13
    assert (new["day"] == new["day"].dt.normalize()).all()
    assert not (new < old.reset_index(drop=True)).any(axis=None)


def test_a_rare_category_is_never_proposed(rng):
    X = pd.DataFrame({"job": ["CEO"] * 4 + list(rng.choice(["clerk", "driver"], 396))})
    model = AWEBoostRegressor().fit(X, np.where(X.job == "CEO", 900, 30) + rng.normal(size=400))
    assert model.counterfactuals(X[5:6], target=60).unreached == [0]
    with pytest.raises(ValueError, match=r"such as '(clerk|driver)', '(clerk|driver)'\.$"):
        model.counterfactuals(X[5:6], target=60, change={"job": ["pilot"]})


@pytest.mark.parametrize("labels", [[0, 1, 2], [10, 20, 30], None])
def test_changes_have_the_labels_of_the_users_columns(labels, rng):
    X = rng.normal(size=(500, 3))
    data = X if labels is None else pd.DataFrame(X, columns=labels)
    proposals = AWETableClassifier().fit(data, X[:, 1] > 0).counterfactuals(data[:1], top=1)
    assert list(proposals["changes"][0]) == [labels[1] if labels else 1]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"label": "leave"}, "'leave'"),
        ({"target": 0.3}, "Give the class to reach as label"),
        ({"label": "stay", "target": 30}, "probability from 0 to 1"),
        ({"change": {"height": "up"}}, "'height'"),
        ({"change": {"plan": "up"}}, "'plan' holds categories with no order"),
        ({"change": {"tenure": "more"}}, r"change\['tenure'\] must be 'up'"),
        ({"change": {"tenure": (9, 3)}}, "lowest first"),
        ({"change": {"plan": ["weekly"]}}, "'weekly' for 'plan'"),
        ({"change": {"charge": [1e7]}}, "'charge', but training had no such value.* 20 to 120"),
        ({"change": {"charge": (500, None)}}, "training had no such value"),
        ({"change": {}}, "names no column"),
        ({"top": 0}, "top"),
    ],
)
def test_bad_options_are_named(options, cause, churn):
    model, X = churn
    with pytest.raises(ValueError, match=cause):
        model.counterfactuals(X[:1], **options)
