import numpy as np
import pandas as pd
import pytest

from awe_automl import BinaryVoteSelector, LinearSubsetSelector, SubmodelFeatures
from awe_automl.selection.linear import fit_ridges
from tests.support import SELECTORS, golden, make

ORIGINAL_DEFAULTS = {"preselect": None, "subsample": 0.7, "oob_score": True}


@pytest.mark.parametrize("case", golden("binsel"))
def test_votes_match_the_original(case):
    table = (
        BinaryVoteSelector(**ORIGINAL_DEFAULTS | case["params"]).fit(case["X"], case["y"]).results_
    )
    ours = sorted(zip(table["indices"], table["negated"], table["score"], strict=True))
    theirs = sorted((tuple(a), tuple(b), score) for a, b, score in case["expected"]["results"])
    assert [line[:2] for line in ours] == [line[:2] for line in theirs]
    assert [line[2] for line in ours] == pytest.approx([line[2] for line in theirs], abs=1e-8)
    assert table["score"].is_monotonic_decreasing


def fitted_on_undrawn_rows(selector, X, y, n_draws, seed):
    """The original fits and scores on the rows that were not drawn."""
    counts, subsets = (
        np.concatenate(part) for part in zip(*selector._draws(X, y, n_draws, seed), strict=True)
    )
    undrawn = (counts == 0).astype(float)
    coefficients, losses = fit_ridges(X, y, subsets, undrawn, undrawn, selector.l2)
    return [
        (subsets[i].tolist(), coefficients[i], losses[i]) for i in np.argsort(losses, kind="stable")
    ]


@pytest.mark.parametrize("case", golden("fltsel"))
def test_linear_subsets_match_the_original(case):
    selector = LinearSubsetSelector(**ORIGINAL_DEFAULTS | case["params"])
    X, y, expected = np.array(case["X"]), np.array(case["y"]), case["expected"]["results"]
    assert sorted(selector.fit(X, y).subsets_.tolist()) == sorted(line[0] for line in expected)
    ours = fitted_on_undrawn_rows(selector, X, y, selector.n_draws, selector.random_state)
    for line, theirs in zip(ours, expected, strict=True):
        np.testing.assert_allclose(np.hstack(line), np.hstack(theirs), atol=1e-8)


@pytest.mark.parametrize("case", golden("pretrain_submodels"))
def test_submodels_match_the_original(case):
    model = SubmodelFeatures(**case["params"], preselect=0.8, random_state=42)
    X, expected = np.array(case["X"]), case["expected"]
    targets = np.array(case["y"]).reshape(len(X), -1).T
    pooled = [
        line
        for y in targets
        for line in fitted_on_undrawn_rows(model, X, y, len(case["draws"]), 42)
    ]
    best = {}
    for subset, coefficients, _ in sorted(pooled, key=lambda line: line[2]):
        best.setdefault(tuple(subset), coefficients)
    model.fit(X, case["y"])
    model.subsets_, model.coefficients_ = (
        np.array(list(part)[: model.num_out]) for part in (best, best.values())
    )
    weights = np.zeros((expected["num_in"], model.subsets_.shape[0]))
    weights[tuple(np.array(expected["indices"]).T)] = expected["values"]
    np.testing.assert_allclose(model.dense_weights_, weights, atol=1e-5)
    layer = np.array(expected["layer_output_first_3_rows"])[:, : weights.shape[1]]
    np.testing.assert_allclose(X[:3] @ model.weights_, layer, atol=1e-5)


@pytest.fixture
def planted():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(600, 30))).add_prefix("f").assign(f0=1.0)
    return X, X["f3"] - X["f11"] + X["f20"]


def test_selectors_find_planted_features(planted):
    X, y = planted
    linear = LinearSubsetSelector(3).set_output(transform="pandas").fit(X, y)
    pd.testing.assert_frame_equal(linear.transform(X), X[["f3", "f11", "f20"]])
    assert np.sign(linear.results_["coefficients"][0]).tolist() == [1, -1, 1]
    labels = np.where(y > 0, "up", "down")
    vote = BinaryVoteSelector(3).fit(X, labels)
    assert vote.results_.loc[0, ["features", "negated"]].tolist() == [
        ("f3", "f11", "f20"),
        (False, True, False),
    ]
    assert vote.score(X, labels) > 0.8
    assert BinaryVoteSelector(1).fit(X, labels).transform(X).shape == (600, 1)


def test_every_target_gets_submodels(planted):
    X, y = planted
    model = SubmodelFeatures(6, 3).fit(
        X, np.column_stack([y, X["f7"] + np.sin(np.arange(600)) * 2])
    )
    assert model.mask_.sum(axis=0).tolist() == [3] * 6
    assert model.mask_[7].sum() >= 3
    np.testing.assert_allclose(
        model.transform(X), (X - model.mean_) / model.scale_ @ model.dense_weights_
    )


@pytest.mark.parametrize("name", SELECTORS)
def test_text_is_refused_and_global_random_state_left_alone(name, base):
    X, y = base
    before = np.random.get_state()[1].copy()
    make(name).fit(X.drop(columns="plan"), y)
    assert np.array_equal(np.random.get_state()[1], before)
    with pytest.raises(ValueError, match="'plan' has text"):
        make(name).fit(X, y)
