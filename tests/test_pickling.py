"""Pickle, copy and skops carry a fitted model as the bytes of its file."""

import copy
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import awe_automl
from awe_automl import (
    AWEClassifier,
    AWERegressor,
)
from tests.support import (
    ESTIMATORS,
    fitted,
    make_numbers,
    outputs,
)


def test_a_pipeline_can_be_saved_by_mlflows_sklearn_flavor():
    program = """if True:
        import numpy as np, skops.io, awe_automl
        from sklearn.pipeline import make_pipeline
        X = np.random.default_rng(0).normal(size=(100, 2))
        pipeline = make_pipeline(awe_automl.AWEClassifier()).fit(X, X[:, 0] > 0)
        data = skops.io.dumps(pipeline)
        again = skops.io.loads(data, trusted=skops.io.get_untrusted_types(data=data))
        assert (again.predict_proba(X) == pipeline.predict_proba(X)).all()
    """
    assert subprocess.run([sys.executable, "-c", program], capture_output=True).returncode == 0


@pytest.mark.parametrize("name", ESTIMATORS)
def test_every_estimator_survives_each_way_and_names_no_inner_module(name, base):
    import skops.io

    model, X, _ = fitted(name, *base)
    pickled, packed = pickle.dumps(model), skops.io.dumps(model)
    assert b"awe_automl." not in pickled
    assert skops.io.get_untrusted_types(data=packed) == [f"awe_automl.{name}"]
    copies = [copy.copy(model), copy.deepcopy(model), pickle.loads(pickled)]
    for again in [*copies, skops.io.loads(packed, trusted=[f"awe_automl.{name}"])]:
        assert np.array_equal(outputs(again, X), outputs(model, X))
        assert again.get_params() == model.get_params()


class Tagged(AWEClassifier):
    pass


def test_subclasses_extra_attributes_and_odd_parameters_survive(base):
    X, y = base
    labels = pd.Series(pd.to_datetime(["2020-01-01", "2021-01-01"]).date[(y == "stay") * 1])
    model = Tagged(random_state=np.random.RandomState(1)).fit(X, labels)
    model.owner = "risk"
    again = pickle.loads(pickle.dumps(model))
    assert (type(again), again.owner) == (Tagged, "risk")
    assert again.random_state.rand() == model.random_state.rand()
    assert again.predict(X).tolist() == model.predict(X).tolist()


def test_a_damaged_pickle_is_an_error(base):
    content = bytearray(pickle.dumps(AWEClassifier().fit(*base)))
    content[len(content) // 2] ^= 255
    with pytest.raises(ValueError, match="pickled model is damaged"):
        pickle.loads(content)


def test_what_a_model_knows_of_its_training_survives_saving(rng, tmp_path):
    X = pd.DataFrame(rng.random((300, 2)))
    model = AWERegressor().fit(X, rng.random(300), np.full(300, 40.5), groups=np.arange(300) % 50)
    model.save(tmp_path / "m.awe")
    again, odd = awe_automl.load(tmp_path / "m.awe"), X[[1, 0]] * [1, 9]
    assert again.validation_.heading == model.validation_.heading
    assert np.array_equal(again.predict(odd), model.predict(odd))
    assert str(again.explain(odd).reasons(0)) == str(model.explain(odd).reasons(0))


def test_shaps_kernel_explainer_runs(rng):
    import shap

    X, y = make_numbers(rng, 200)
    model = AWEClassifier().fit(X, y)
    explainer = shap.KernelExplainer(model.predict_proba, X[:20])
    values = explainer.shap_values(X[:2], silent=True)
    np.testing.assert_allclose(
        values.sum(axis=1) + explainer.expected_value, model.predict_proba(X[:2])
    )
    assert model.feature_names_in_.tolist() == ["a", "b", "c"]


def test_a_search_survives_pickle_and_skops(base):
    import skops.io

    X, y = base
    search = awe_automl.AWESearchCV(n_trials=8, cv=2).fit(X, y)
    pickled, packed = pickle.dumps(search), skops.io.dumps(search)
    assert b"awe_automl." not in pickled
    trusted = skops.io.get_untrusted_types(data=packed)
    for again in (pickle.loads(pickled), skops.io.loads(packed, trusted=trusted)):
        assert np.array_equal(again.predict_proba(X), search.predict_proba(X))
        assert [trial.params for trial in again.study_.trials] == [
            trial.params for trial in search.study_.trials
        ]
        assert again.report() == search.report()
