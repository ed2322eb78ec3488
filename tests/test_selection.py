import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

from awe_automl import BinaryVoteSelector, LinearSubsetSelector, SubmodelFeatures
from awe_automl.estimators.selection.linear import fit_ridges
from awe_automl.estimators.selection.proposing import propose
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
        np.concatenate(part)
        for part in zip(
            *propose(X, y, selector._draw_settings()._replace(n_draws=n_draws), seed), strict=True
        )
    )
    undrawn = (counts == 0).astype(float)
    coefficients, losses = fit_ridges(X, y, subsets, undrawn, undrawn, selector.l2)
    return [
        (subsets[i].tolist(), coefficients[i], losses[i]) for i in np.argsort(losses, kind="stable")
    ]


@pytest.mark.parametrize("case", golden("fltsel"))
def test_linear_subsets_are_the_originals(case):
    selector = LinearSubsetSelector(**ORIGINAL_DEFAULTS | case["params"]).fit(case["X"], case["y"])
    assert sorted(selector.subsets_.tolist()) == sorted(
        line[0] for line in case["expected"]["results"]
    )


@pytest.mark.parametrize("case", golden("fltsel"))
def test_fit_ridges_gives_the_originals_coefficients_on_the_originals_rows(case):
    selector = LinearSubsetSelector(**ORIGINAL_DEFAULTS | case["params"])
    X, y = np.array(case["X"]), np.array(case["y"])
    ours = fitted_on_undrawn_rows(selector, X, y, selector.n_draws, selector.random_state)
    for line, theirs in zip(ours, case["expected"]["results"], strict=True):
        np.testing.assert_allclose(np.hstack(line), np.hstack(theirs), atol=1e-8)


@pytest.mark.parametrize("case", golden("pretrain_submodels"))
def test_submodels_are_ridges_on_drawn_rows_and_include_the_originals_subsets(case):
    """The original fits on the undrawn rows, so its coefficients and ranking are not ours."""
    X, y, draws = (
        np.array(case["X"]),
        np.array(case["y"]).reshape(len(case["X"]), -1),
        case["draws"],
    )
    parameters = case["params"] | {"num_out": len(draws) // 2, "n_draws": len(draws)}
    model = SubmodelFeatures(**parameters, preselect=0.8, random_state=42).fit(X, y)
    features, outputs = np.array(case["expected"]["indices"]).T
    theirs = {tuple(sorted(features[outputs == output])) for output in set(outputs)}
    assert theirs <= set(map(tuple, model.subsets_))
    X, y = ((table - table.mean(axis=0)) / table.std(axis=0) for table in (X, y))
    for subset, weights in zip(model.subsets_, model.dense_weights_.T, strict=True):
        ridges = [
            Ridge(model.l2, fit_intercept=False).fit(X[np.ix_(rows, subset)], y[rows]).coef_
            for rows in draws
        ]
        assert np.abs(np.vstack(ridges) - weights[subset]).max(axis=1).min() < 1e-8


def test_targets_with_the_same_subset_each_get_a_submodel():
    X = np.random.default_rng(0).normal(size=(300, 2))
    y = np.column_stack([X[:, 0] + X[:, 1], X[:, 0] - X[:, 1]])
    outputs = SubmodelFeatures(n_select=2).fit(X, y).transform(X)
    np.testing.assert_allclose(outputs, (y - y.mean(axis=0)) / y.std(axis=0), atol=0.01)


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
