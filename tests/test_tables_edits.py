import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.isotonic import isotonic_regression

import awe_automl
from awe_automl import AWETableClassifier, AWETableRegressor
from tests.planted import (
    LEVELS,
    assert_true_counts,
    met_lines,
    mixed_frame,
    planted,
    scores,
    with_unseen,
)

LISTED = [("kind", "shop")]
TERMS = [
    *[("amount",), ("age",), ("kind",), ("amount", "age"), ("age", "kind"), ("age", "level")],
    *[("amount", "age", "level"), *LISTED],
]
X, Y = mixed_frame()
ROWS = pd.concat([X, with_unseen(X[:60])], ignore_index=True)
STEPS = {"age": np.arange(15.0, 75), "amount": np.linspace(-3, 3, 120), "level": LEVELS}


@pytest.fixture(scope="module")
def model():
    return planted(X, Y, TERMS, LISTED)


def own_values(model, feature, rows, label=None):
    if (feature,) not in model.terms_:
        return np.zeros(len(rows))
    table = model.table(feature, label)
    return table["value"].to_numpy() @ met_lines(table, rows)


def lines_along(model, feature, rows=None):
    """(rows, steps): the scores of some rows as one feature rises."""
    rows, steps = ROWS[-90:] if rows is None else rows, STEPS[feature]
    swept = rows.iloc[np.repeat(np.arange(len(rows)), len(steps))]
    return scores(model, swept.assign(**{feature: np.tile(steps, len(rows))})).reshape(
        len(rows), -1
    )


def follows(model, feature, direction):
    return (direction * np.diff(lines_along(model, feature)) >= 0).all()


def with_tables(model, change):
    """The same model, with `change(term)` as each term's values."""
    tables = model.model_.predictor
    terms = tuple(replace(term, values=np.reshape(change(term), (-1, 1))) for term in tables.terms)
    model.model_ = replace(model.model_, predictor=replace(tables, terms=terms))
    return model


@pytest.mark.parametrize(
    ("feature", "where", "is_meant", "words"),
    [
        ("age", (30, 45), (ROWS.age > 30) & (ROWS.age <= 45), "30 < age <= 45"),
        ("age", (30.7, 44.9), (ROWS.age > 30) & (ROWS.age <= 44), "30 < age <= 44"),
        ("age", (17, 25), ROWS.age <= 25, "age <= 25"),
        ("age", (50, np.inf), ROWS.age > 50, "age > 50"),
        ("age", (50, 120), ROWS.age > 50, "age > 50"),
        ("age", 40, ROWS.age == 40, "39 < age <= 40"),
        (
            "age",
            [(None, 30), (50, None)],
            (ROWS.age <= 30) | (ROWS.age > 50),
            "age <= 30 or age > 50",
        ),
        ("age", (None, None), ROWS.age.notna(), "age is any number"),
        ("amount", np.nan, ROWS.amount.isna(), "amount is missing"),
        ("kind", "b", ROWS.kind == "b", "kind is b"),
        ("kind", ["a", None], (ROWS.kind == "a") | ROWS.kind.isna(), "kind is a or missing"),
        ("shop", ("s1", "s2"), ROWS.shop.isin(["s1", "s2"]), "shop is s1 or s2"),
        ("level", ["low", "good"], ROWS.level.isin(["low", "good"]), "level is low or good"),
        ("level", ("fair", None), ROWS.level.isin(["good", "high"]), "level is good or high"),
    ],
)
def test_an_effect_is_set_for_its_rows_alone(model, feature, where, is_meant, words):
    edited, is_meant = model.with_effect(feature, where, 7.5, "policy"), is_meant.to_numpy()
    assert (own_values(edited, feature, ROWS)[is_meant] == 7.5).all()
    moves = np.where(is_meant, 7.5 - own_values(model, feature, ROWS), 0)
    np.testing.assert_allclose(edited.predict(ROWS) - model.predict(ROWS), moves, atol=1e-12)
    np.testing.assert_allclose(
        edited.predict(ROWS)[~is_meant], model.predict(ROWS)[~is_meant], 1e-14
    )
    assert edited.edits_ == [("effect", (feature,), f"{words} adds +7.5 for y", "policy")]
    table = edited.table(feature)
    is_stale = table["value"].isin([0, 7.5])
    np.testing.assert_allclose(table["high"] - table["low"], np.where(is_stale, 0, 0.75))
    np.testing.assert_array_equal(table["n"], met_lines(table, X).sum(axis=1))


def test_a_bound_moves_to_an_edge_unless_it_is_one():
    model = planted(X, Y, [("amount",)], bin_edges={"amount": [-0.5, 0.25, 1.5]})
    for where, words in [
        ((-0.5, 0.25), "-0.5 < amount <= 0.25"),
        ((-0.3, 1.2), "-0.5 < amount <= 1.5"),
        ((-99, 0.3), "amount <= 0.25"),
        ((0.2, 99), "amount > 0.25"),
    ]:
        assert model.with_effect("amount", where, 1).edits_[0].change.startswith(f"{words} adds")
    with pytest.raises(ValueError, match=r"holds no bin.*0\.25, 1\.5.*bin_edges"):
        model.with_effect("amount", (0.2, 0.3), 1)


def test_bounds_are_exact_for_spaced_whole_numbers_and_dates(rng):
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 60, 600), "D")
    frame = pd.DataFrame({"months": rng.choice([12, 24, 36, 60], 600), "day": days})
    model = planted(frame, pd.Series(rng.normal(size=600)), [])
    for feature, where, is_meant in [
        ("months", (12, 36), frame.months.isin([24, 36])),
        ("months", 24, frame.months == 24),
        ("day", ("2024-01-10", pd.Timestamp("2024-02-01")), days.day_of_year.isin(range(11, 33))),
    ]:
        moves = model.with_effect(feature, where, 1).predict(frame) - model.predict(frame)
        np.testing.assert_allclose(moves, is_meant, atol=1e-12)


def test_an_effect_is_for_the_classes_that_it_names():
    is_b = (X.kind == "b").to_numpy()
    model = planted(*mixed_frame(3), [("kind",)])
    edited = model.with_effect("kind", "b", {"p": 2, "r": -1})
    for label, value in {"p": 2, "q": own_values(model, "kind", X, "q"), "r": -1}.items():
        expected = np.where(is_b, value, own_values(model, "kind", X, label))
        np.testing.assert_array_equal(own_values(edited, "kind", X, label), expected)
    for value, fault in [(1, "must map"), ({}, "must map"), ({"z": 1}, "not a class")]:
        with pytest.raises(ValueError, match=fault):
            model.with_effect("kind", "b", value)
    pair = planted(*mixed_frame(2), [("kind",)])
    for value in (2, {"q": 2}, {"p": -2}):
        assert (own_values(pair.with_effect("kind", "b", value), "kind", X)[is_b] == 2).all()


@pytest.mark.parametrize(
    ("edit", "arguments", "fault"),
    [
        ("with_effect", ("height", 1, 0), "unknown column 'height'"),
        ("with_effect", ("kind", "z", 0), "no bin for 'z'.*'a', 'b', 'c'"),
        ("with_effect", ("shop", "new", 0), "no bin for 'new'"),
        ("with_effect", ("kind", [], 0), "empty"),
        ("with_effect", ("amount", 0.5, 0), r"\(lower, upper\)"),
        ("with_effect", ("age", 500, 0), r"\(lower, upper\)"),
        ("with_effect", ("age", None, 0), "no missing value in training"),
        ("with_effect", ("age", (45, 30), 0), "lower bound first"),
        ("with_effect", ("age", (200, None), 0), "holds no bin"),
        ("with_effect", ("age", (1, 2, 3), 0), "is a pair"),
        ("with_effect", ("age", ("young", 30), 0), "must be a number"),
        ("with_effect", ("age", (np.nan, 30), 0), "must be a number"),
        *(("with_effect", ("kind", "a", value), "finite") for value in (np.nan, np.inf, "1", None)),
        ("with_monotonic", ("kind", 1), "unordered"),
        ("with_monotonic", ("age", "up"), r"\+1"),
        ("without", ("shop",), "no table of 'shop'"),
    ],
)
def test_a_wrong_edit_is_explained(model, edit, arguments, fault):
    with pytest.raises(ValueError, match=fault):
        getattr(model, edit)(*arguments)


def test_rules_need_a_used_column_and_one_score():
    with pytest.raises(ValueError, match="two classes"):
        planted(*mixed_frame(3), []).with_monotonic("age", 1)
    with pytest.raises(ValueError, match=r"does not read 'same' \(constant\)"):
        planted(X.assign(same=1), Y, []).with_monotonic("same", 1)
    pair = [("shop", "level")]
    with pytest.raises(ValueError, match=r"without\(\('shop', 'level'\)\)"):
        planted(X, Y, pair, pair).with_monotonic("level", 1)


@pytest.mark.parametrize("seed", range(2))
def test_rules_hold_exactly_together_for_unseen_values_and_after_any_drop(seed):
    random, model = np.random.default_rng(seed), planted(X, Y, TERMS, LISTED, seed=seed)
    rules, mean = {}, model.predict(X).mean()
    for feature in random.permutation(list(STEPS)).tolist():
        rules[feature] = random.choice([-1, 1])
        model = model.with_monotonic(feature, rules[feature])
        assert all(follows(model, *rule) for rule in rules.items())
    assert model.predict(X).mean() == pytest.approx(mean, abs=0.01)
    mean = model.predict(X).mean()
    while model.terms_:
        model = model.without(model.terms_[random.integers(len(model.terms_))])
        assert all(follows(model, *rule) for rule in rules.items())
        assert model.predict(X).mean() == pytest.approx(mean)


def test_a_single_table_becomes_its_isotonic_regression():
    model = planted(X, Y, [("age",)])
    before, edited = model.table("age"), model.with_monotonic("age", -1)
    expected = isotonic_regression(before["value"], sample_weight=before["n"], increasing=False)
    np.testing.assert_allclose(own_values(edited, "age", X), expected @ met_lines(before, X))
    assert len(edited.table("age")) == len(set(expected))


def test_a_score_that_obeys_is_left_alone_though_its_pair_does_not():
    def slopes(term):
        age, *kind = term.grid.places()
        return np.sin(3.0 * kind[0]) * 0.01 * age if kind else age.astype(float)

    frame = X.assign(age=X.age.clip(39, 43))  # so few values that both axes have each
    model = with_tables(planted(frame, Y, [("age",), ("age", "kind")]), slopes)
    assert follows(model, "age", 1)
    assert not follows(model.without("age"), "age", 1)
    edited = model.with_monotonic("age", 1)
    np.testing.assert_array_equal(edited.predict(ROWS), model.predict(ROWS))
    assert follows(edited.without("age"), "age", 1)
    assert "interactions" in edited.without("age").edits_[-1].change


def test_only_the_rows_that_break_a_rule_change():
    """The score rises with age for two kinds and falls for the others."""
    frame = X.assign(age=X.age.clip(39, 43))

    def slopes(term):
        age, *kind = term.grid.places()
        return np.array([-3.0, -2, 1, 2])[kind[0]] * age if kind else age.astype(float)

    model = with_tables(planted(frame, Y, [("age",), ("age", "kind")]), slopes)
    expected = before = model.predict(frame)
    for rows in frame.groupby("kind", dropna=False).indices.values():
        if np.corrcoef(frame.age[rows], before[rows])[0, 1] < 0:
            expected = np.where(np.isin(frame.index, rows), before[rows].mean(), expected)
    assert (expected != before).any()
    np.testing.assert_allclose(model.with_monotonic("age", 1).predict(frame), expected, atol=1e-4)


def test_an_effect_that_breaks_a_rule_is_refused_until_it_is_lifted(model):
    ruled = model.with_monotonic("amount", 1)
    assert follows(ruled.with_effect("amount", (1, None), 50), "amount", 1)
    assert follows(ruled.with_effect("amount", None, -50), "amount", 1)
    with pytest.raises(ValueError, match=r"monotonic rule.*with_monotonic\('amount', 0\)"):
        ruled.with_effect("amount", (1, None), -50)
    lifted = ruled.with_monotonic("amount", 0)
    np.testing.assert_array_equal(lifted.predict(ROWS), ruled.predict(ROWS))
    assert not follows(lifted.with_effect("amount", (1, None), -50), "amount", 1)


def test_a_flat_effect_leaves_no_room_for_an_interaction_to_fall(model):
    ruled = model.with_monotonic("age", 1)
    with pytest.raises(ValueError, match="monotonic rule"):
        ruled.with_effect("age", (None, None), 0)


@pytest.mark.parametrize(("order", "direction"), [(["p", "q"], 1), (["q", "p"], -1)])
def test_a_direction_means_what_it_does_in_a_fit(order, direction):
    y = pd.Series(pd.Categorical(mixed_frame(2)[1], order, ordered=True), name="y")
    model = pickle.loads(pickle.dumps(AWETableClassifier().fit(X, y)))
    edited = model.with_monotonic("amount", 1)
    assert follows(edited, "amount", direction)
    assert edited.edits_[0].change == f"the chance of y = {order[1]} never falls as amount rises"
    ruled = AWETableClassifier(monotonic_cst={"amount": 1}).fit(X, y)
    assert edited.model_.predictor.directions == ruled.model_.predictor.directions


@pytest.mark.parametrize("term", ["kind", ("level", "age"), *LISTED])
def test_a_dropped_term_leaves_its_mean(model, term):
    edited, table = model.without(term), model.table(term)
    added = table["value"].to_numpy() @ met_lines(table, X)
    np.testing.assert_allclose(edited.predict(X), model.predict(X) - added + added.mean())
    assert edited.intercept_ == pytest.approx(model.intercept_ + added.mean())
    assert len(edited.terms_) == len(model.terms_) - 1


@pytest.mark.parametrize("n_classes", [0, 2])
def test_edits_make_a_new_model_that_keeps_them(n_classes, rng, tmp_path):
    y, weights = mixed_frame(n_classes)[1], rng.uniform(0.5, 2, len(X))
    model = planted(X, y, TERMS, LISTED, weights)
    before = pickle.dumps(model)
    edited = (
        model.with_effect("shop", "s1", 9, "fraud <ring>")
        .with_monotonic("age", 1, "policy")
        .without(("age", "kind"), "unlawful")
        .with_effect("kind", ["a", "b", "c", None], 0)
    )
    assert pickle.dumps(model) == before
    assert (model.validation_ is None, edited.validation_ is None) == (False, True)
    assert_true_counts(edited, X, y, weights)
    tables = [edited.table(term) for term in edited.terms_]
    strengths = [table["n"] @ table["value"] ** 2 for table in tables]
    assert strengths == sorted(strengths, reverse=True)
    assert all(table["value"].between(table["low"], table["high"]).all() for table in tables)
    table = edited.table("age")
    assert (table["low"] == table["high"]).any()
    assert "unlawful" in str(edited.describe())
    assert "fraud &lt;ring&gt;" in edited.report()

    edited.save(tmp_path / "m.awe")
    for again in (awe_automl.load(tmp_path / "m.awe"), pickle.loads(pickle.dumps(edited))):
        assert again.edits_ == edited.edits_
        assert [edit.kind for edit in again.edits_] == ["effect", "monotonic", "drop", "effect"]
        np.testing.assert_array_equal(scores(again, ROWS), scores(edited, ROWS))


def test_a_new_fit_forgets_edits():
    model = AWETableRegressor().fit(X, Y)
    edited = model.with_monotonic("amount", -1)
    assert edited.get_params() == model.get_params()
    for again in (clone(edited).fit(X, Y), edited.fit(X, Y)):
        assert again.edits_ == []
        np.testing.assert_array_equal(again.predict(X), model.predict(X))
