"""The fitted model is plain, immutable and complete, and each call bins its rows once."""

import copy
import dataclasses
import pickle

import numpy as np
import pandas as pd
import pytest

import awe_automl
from awe_automl import _core, report
from awe_automl.mlflow.serving import ServedModel
from awe_automl.model.trees import Route
from tests import plain_reader
from tests.support import COUNTED, HOLDING_OUT, TABLES, fitted, make, outputs


def mixed_rows(seed, n_rows):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "amount": np.where(random.random(n_rows) < 0.1, np.nan, random.normal(size=n_rows)),
            "whole": random.integers(0, 9, n_rows).astype(float),
            "kind": random.choice(["a", "b", "c", "d", None], n_rows),
            "shop": [f"s{shop}" for shop in random.zipf(1.2, n_rows) % 300],
            "flag": random.random(n_rows) < 0.4,
            "level": pd.Categorical(
                random.choice(["lo", "mid", "hi"], n_rows), ["lo", "mid", "hi"], True
            ),
            "age": [
                age if age > 9 else "refused" for age in random.integers(0, 80, n_rows).tolist()
            ],
        }
    )
    effect = X.amount.fillna(1) + (X.kind == "b") + np.sin(X.shop.str[1:].astype(int) * 9) * 2
    effect += X.flag * X.whole / 5 + X.level.cat.codes / 2 - (X.age == "refused")
    return X, effect + random.normal(size=n_rows) / 2


def with_novelties(X):
    """Gaps and words of which training saw none."""
    X = X.astype({"level": object})
    X.loc[:9, ["kind", "level"]], X.loc[5:19, "whole"] = "new", np.nan
    X.loc[15:29, ["shop", "age"]], X.loc[25:34, "shop"] = "new", None
    return X


@pytest.mark.parametrize(
    ("name", "n_classes", "parameters"),
    [
        ("AWEClassifier", 2, {"class_weight": "balanced"}),
        ("AWEClassifier", 2, {"calibrate": False}),
        ("AWEClassifier", 4, {}),
        ("AWERegressor", 0, {}),
        ("AWEBoostClassifier", 2, {"class_weight": {0: 3}, "monotonic_cst": {"whole": 1}}),
        ("AWEBoostClassifier", 4, {"class_weight": "balanced"}),
        ("AWEBoostRegressor", 0, {}),
    ],
)
def test_a_plain_numpy_reader_reproduces_the_model(name, n_classes, parameters, tmp_path):
    (X, y), new = mixed_rows(0, 2500), with_novelties(mixed_rows(1, 50)[0])
    y = pd.qcut(y, n_classes, labels=False) if n_classes else y + 1000
    model = make(name, **parameters).fit(X, y)
    model.save(tmp_path / "m.awe")
    nodes = model.model_.predictor.nodes()
    assert (nodes.set_start >= 0).any()
    assert set(nodes.missing) == set(nodes.unseen) == set(Route)
    rows = new.astype(object).where(new.notna(), None).to_numpy().tolist()
    expected = outputs(model, new)
    np.testing.assert_allclose(
        plain_reader.predict(tmp_path / "m.awe", rows), expected, 1e-12, 1e-14
    )
    np.testing.assert_array_equal(outputs(awe_automl.load(tmp_path / "m.awe"), new), expected)


@pytest.mark.parametrize("name", HOLDING_OUT)
def test_a_model_with_no_split_is_stored_too(name, tmp_path):
    X, y = pd.DataFrame({"constant": [1.0] * 40}), np.arange(40) % 2
    model = make(name).fit(X, y)
    model.save(tmp_path / "m.awe")
    np.testing.assert_array_equal(
        outputs(awe_automl.load(tmp_path / "m.awe"), X), outputs(model, X)
    )
    np.testing.assert_allclose(
        plain_reader.predict(tmp_path / "m.awe", [[1.0]]), outputs(model, X[:1])
    )


@pytest.mark.parametrize("name", COUNTED)
def test_the_model_cannot_be_changed(name, base):
    model = fitted(name, *base)[0].model_
    for part in (model, model.binning, model.binning.features[0], model.predictor, model.target):
        with pytest.raises(dataclasses.FrozenInstanceError):
            part.name = "other"
    if name in TABLES:
        term = model.predictor.terms[0]
        evidence = (model.predictor.intercept, term.values, term.counts.sums)
    else:
        evidence = (model.predictor.lattice.counts.sums, model.predictor.lattice.children)
    arrays = (model.bin_counts.sums, model.binning.features[0].edges, model.calibration.biases)
    for array in (*arrays, *evidence):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0


@pytest.mark.parametrize("name", ["AWEClassifier", "MatchClassifier", "BinaryVoteSelector"])
def test_classes_can_be_renamed(name, base):
    estimator, X, _ = fitted(name, *base)
    stays = estimator.predict(X) == "stay"
    estimator.classes_ = ["goes", "remains"]
    np.testing.assert_array_equal(estimator.predict(X) == "remains", stays)
    with pytest.raises(ValueError, match="needs 2 labels"):
        estimator.classes_ = ["one"]


def test_an_estimator_replaces_its_model_and_leaves_the_old_one(base):
    estimator, X, y = fitted("AWEClassifier", *base)
    before, explanation = estimator.model_, estimator.explain(X)
    predictions, reasons = before.predictions(before.read(X)), str(explanation.reasons(0))
    estimator.add_rows(X[:99], y[:99]).set_params(decision_threshold=0.0)
    estimator.target_name_ = "renamed"
    assert set(estimator.predict(X)) == {"stay"}
    assert (estimator.model_.totals.sizes, before.totals.sizes) == (599, 500)
    np.testing.assert_array_equal(before.predictions(before.read(X)), predictions)
    assert str(explanation.reasons(0)) == reasons


@pytest.mark.parametrize("name", COUNTED)
def test_the_model_alone_predicts_drifts_and_is_reported(name, base):
    estimator, X, _ = fitted(name, *base)
    model = pickle.loads(pickle.dumps(estimator.model_))
    np.testing.assert_array_equal(
        model.decisions(model.predictions(model.read(X))), estimator.predict(X)
    )
    assert str(awe_automl.drift(model, X[:99])) == str(awe_automl.drift(estimator, X[:99]))
    assert "Most influential" in report.html_report(model, explain=X[:1])
    explanation = estimator.explain(X[:2])
    assert str(copy.deepcopy(explanation).reasons(1)) == str(explanation.reasons(1))


@pytest.mark.parametrize("name", COUNTED)
def test_each_call_bins_its_rows_once(name, base, monkeypatch, tmp_path):
    estimator, X, y = fitted(name, *base)
    n_binned, encode = [], _core.encode
    monkeypatch.setattr(_core, "encode", lambda *given: n_binned.append(given[1]) or encode(*given))
    calls = [
        lambda: estimator.predict(X[:7]),
        lambda: estimator.explain(X[:7]).reasons(0),
        lambda: estimator.validate(X[:7], y[:7]),
        lambda: awe_automl.drift(estimator, X[:7]),
        lambda: estimator.report(X=X[:7], y=y[:7]),
        lambda: ServedModel(estimator).predict(X[:7], {"output": "explanation"}),
        lambda: awe_automl.mlflow.save_model(estimator, tmp_path / "saved", explain=X[:7]),
    ]
    for call in calls:
        call()
    assert n_binned == [7] * len(calls)
