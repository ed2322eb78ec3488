from collections import defaultdict

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from awe_automl import AWE_ML, bin_data, bin_data_given_bins
from tests.reference import published_probabilities
from tests.support import golden


def weights_by_frequency(counts, weights):
    totals = defaultdict(float)
    for by_class, weight in zip(np.array(counts), np.array(weights), strict=True):
        totals[tuple(by_class / by_class.sum())] += weight
    return totals


@pytest.mark.parametrize("case", golden("awe"))
def test_matches_the_original(case):
    for run in case["runs"]:
        model = AWE_ML(**case["structure"], **run["weighting"]).fit(case["X"], case["y"])
        np.testing.assert_allclose(
            model.predict_proba(case["queries"]), run["probabilities"], atol=1e-9, rtol=0
        )
        if expected := run.get("explanation_of_first_query"):
            combos, _, top = model.analyze_single_probability(case["queries"][0])
            ours = weights_by_frequency(
                combos.filter(like="#"), combos.filter(regex=r"^W\(C\d+\)$")
            )
            theirs = weights_by_frequency(
                *zip(*((c["counts"], c["weights"]) for c in expected["combos"]), strict=True)
            )
            prior = tuple(np.unique(case["y"], return_counts=True)[1] / len(case["y"]))
            for frequency in (ours.keys() | theirs.keys()) - {prior}:  # the original omits the root
                np.testing.assert_allclose(ours[frequency], theirs[frequency], atol=2e-5)
            theirs = pd.DataFrame(expected["top_of_tree"]).set_index("feature")
            pd.testing.assert_frame_equal(
                top.set_index("feature").loc[theirs.index], theirs, atol=2e-5
            )


@given(
    seed=st.integers(0, 10**6),
    n_classes=st.integers(2, 4),
    parameters=st.fixed_dictionaries(
        {
            "max_fully_connected_depth": st.integers(0, 2),
            "max_depth": st.integers(1, 4),
            "features_per_node": st.integers(1, 3),
            "n_min_to_add_leaf": st.integers(1, 4),
            "n_max_classify": st.sampled_from([2.5, 10, 5000]),
            "n_noise": st.sampled_from([0.1, 2.0]),
            "noise_exponent": st.sampled_from([0.3, 1.0]),
            "usefulness_model": st.sampled_from(["none", "simple", "scaled"]),
            "probability_scaling_method": st.sampled_from(
                ["reciprocal", "imbalanced_reciprocal", "logit", "none"]
            ),
        }
    ),
)
def test_matches_the_reference(seed, n_classes, parameters):
    random = np.random.default_rng(seed)
    X = random.integers(-1, [2, 3, 3, 4, 60], (700, 5))
    y = (X[:, 0] + X[:, 1] + random.integers(0, 2, 700)) % n_classes
    model = AWE_ML(nbins=0, node_split_model="gini", **parameters).fit(X, y)
    expected = published_probabilities(X, y, X[:6], parameters)
    np.testing.assert_allclose(model.predict_proba(X[:6]), expected, atol=1e-9)


def test_gini_random_follows_its_seed():
    X = np.random.default_rng(0).integers(0, 2, (200, 14))
    runs = [
        AWE_ML(1, 3, 2, random_state=seed).fit(X, X[:, :3].sum(axis=1) > 1).predict_proba(X)
        for seed in (0, 0, 1)
    ]
    assert np.array_equal(runs[0], runs[1])
    assert not np.allclose(runs[0], runs[2])


def test_tables_are_whole_and_exact(base, tmp_path, monkeypatch):
    X, y = base
    X["plan"] = X["plan"] + ', "x"'
    monkeypatch.chdir(tmp_path)
    model = AWE_ML(n_max_classify=2000).fit(X, y)
    combos, features, top = model.analyze_single_probability(X.iloc[3])
    assert not list(tmp_path.iterdir())
    assert combos["W(C0)"].sum() == pytest.approx(1)
    assert 0 in combos["level"].tolist()
    assert (combos["W(C1)"] @ combos["P1"]) == pytest.approx(
        model.model_.predictor.estimates(model.model_.read(X).codes, 1)[3, 1]
    )
    below = combos[combos["level"] > 0]
    np.testing.assert_allclose(below.filter(like="W(C0_").sum(axis=1), below["W(C0)"])
    assert set(features["feature"]) == set(top["feature"])
    model.analyze_single_probability(X.iloc[[3]], "row")
    written = pd.read_csv("row_top_of_tree.csv")
    pd.testing.assert_frame_equal(written, top, check_exact=True)
    assert {path.name for path in tmp_path.iterdir()} == {
        "row_combos.csv",
        "row_by_feature_shared.csv",
        "row_top_of_tree.csv",
    }


def test_prebinned_input_gives_the_same_model_and_names(base):
    X, y = base
    codes, categorical, numeric = bin_data(X, nbins=5, retbins=True)
    raw = AWE_ML().fit(X, y)
    binned = AWE_ML(nbins=0).fit(codes, y, list(X.columns), categorical, numeric)
    given_bins = AWE_ML(categorical_bin_list=categorical, numeric_bin_list=numeric).fit(X, y)
    assert np.array_equal(raw.predict_proba(X), binned.predict_proba(codes))
    assert np.array_equal(raw.predict_proba(X), given_bins.predict_proba(X))
    pd.testing.assert_frame_equal(
        raw.analyze_single_probability(X.iloc[0])[2], binned.analyze_single_probability(codes[0])[2]
    )
    with pytest.raises(ValueError, match=r"nbins=0.*'charge'"):
        AWE_ML(nbins=0).fit(X, y)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_dominant_end_value_has_its_own_bin(sign):
    values = sign * np.append(np.zeros(40), np.arange(1.0, 61))
    counts = np.bincount(bin_data(values[:, None], nbins=4)[:, 0])
    assert counts.tolist()[::sign] == [40, 20, 20, 20]


def test_bins_are_quantiles_closed_on_the_right():
    values = np.random.default_rng(0).normal(size=203)
    codes, _, [(_, edges)] = bin_data(values[:, None], nbins=5, retbins=True)
    assert np.array_equal(codes[:, 0], pd.qcut(values, 5, labels=False))
    assert bin_data_given_bins(
        [[-1e9], [edges[1]], [1e9], [None]], [], [(0, edges)]
    ).ravel().tolist() == [0, 0, 4, -1]


def test_given_bins_leave_out_what_they_do_not_cover():
    rows = [[0.0, "a"], [1.0, "b"], [2.5, "z"], [-0.1, None]]
    codes = bin_data_given_bins(rows, [(1, {0: "b", 1: "a"})], [(0, [0, 1, 2])])
    assert codes.tolist() == [[0, 1], [0, 0], [-1, -1], [-1, -1]]


def test_classify_uses_the_threshold(base):
    model = AWE_ML().fit(*base)
    assert model.classify([[0.5, 0.5], [0.4, 0.6]]).tolist() == ["churn", "stay"]
    assert model.classify([[0.4, 0.6]], threshold=0.7).tolist() == ["churn"]


def test_a_lattice_past_the_budget_names_the_parameter():
    random = np.random.default_rng(0)
    with pytest.raises(ValueError, match="Lower max_fully_connected_depth to 1"):
        AWE_ML().fit(random.normal(size=(300, 2000)), random.integers(0, 2, 300))
