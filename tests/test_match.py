import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from awe_automl import MatchClassifier, MatchRegressor
from tests.reference import graded_match
from tests.support import golden

NAMES = {
    "split_no": "nbins",
    "tbreak_depth": "tie_depth",
    "int_is_num": "ints_are_numbers",
    "score_factor": "score_factor",
}
CASES = [
    (match, case)
    for match, name in (("exact", "deodel"), ("graded", "deodel2"))
    for case in golden(name)
]


@pytest.mark.parametrize(
    ("match", "case"), CASES, ids=[f"{match}-{case['name']}" for match, case in CASES]
)
def test_matches_the_original(match, case):
    parameters = {NAMES[name]: value for name, value in case["params"].items() if name in NAMES}
    kind = MatchRegressor if case["expected"]["regression"] else MatchClassifier
    model = kind(match, **parameters).fit(case["X"], case["y"])
    assert model.predict(case["queries"]).tolist() == pytest.approx(
        case["expected"]["predictions"], abs=1e-9
    )
    edges = {column: ends[1:-1] for column, ends in model.numeric_bin_list_}
    for column, cuts in enumerate(case["expected"].get("cuts", [])):
        np.testing.assert_allclose(edges.get(column, []), cuts, atol=1e-9)


@given(
    seed=st.integers(0, 10**6),
    n_columns=st.sampled_from([1, 5, 70, 1100]),
    factor=st.sampled_from([0.5, 2, 40]),
)
def test_matches_the_reference(seed, n_columns, factor):
    random = np.random.default_rng(seed)
    X = random.normal(size=(158, n_columns)).round(1)
    X[random.random(X.shape) < 0.1] = np.nan
    y, queries = random.integers(0, 3, 150), X[150:]
    model = MatchClassifier(score_factor=factor).fit(X[:150], y)
    votes, probabilities = zip(
        *(graded_match(X[:150], y, query, factor) for query in queries), strict=True
    )
    assert model.predict(queries).tolist() == list(votes)
    np.testing.assert_allclose(model.predict_proba(queries), probabilities, atol=1e-11)


def test_neighbors_lists_rows_and_matched_columns():
    model = MatchClassifier("exact").fit(
        [["a", 1.0, "u"], ["a", 9.0, "v"], ["b", 1.2]], ["p", "q", "r"]
    )
    lines = model.neighbors([["a", 1.1, "z"], ["b", None, None]])
    assert lines.to_numpy().tolist() == [[0, 0, "p", 2, ("x0", "x1")], [1, 2, "r", 1, ("x0",)]]
    with pytest.raises(ValueError, match="4 features"):
        model.predict([["a", 1.1, "z", "surplus"]])


def test_many_categories_do_not_collide():
    rows = [[f"c{i}"] for i in range(600)]
    assert MatchRegressor().fit(rows, np.arange(600.0)).predict(rows).tolist() == list(range(600))


@pytest.mark.parametrize("match", ["exact", "graded"])
def test_quantile_binning_ignores_a_monotone_change_of_scale(match):
    X = np.random.default_rng(0).normal(size=(200, 3))
    y = X[:, 0] > X[:, 1]
    one, other = (
        MatchClassifier(match, binning="quantile").fit(scaled, y).predict_proba(scaled)
        for scaled in (X, np.exp(3 * X))
    )
    np.testing.assert_allclose(one, other)
