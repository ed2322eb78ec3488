import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks

from awe_automl import AWESearchCV
from tests.support import COUNTED_CLASSIFIERS, ESTIMATORS, HOLDING_OUT, TABLES, make, run_python


def expected_failures(estimator):
    if type(estimator).__name__ not in HOLDING_OUT:
        return {}
    reason = "a weighted row is one observation, whereas identical rows may merely coincide"
    return {"check_sample_weight_equivalence_on_dense_data": reason}


@parametrize_with_checks(
    [make(name) for name in ESTIMATORS], expected_failed_checks=expected_failures
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", COUNTED_CLASSIFIERS)
def test_pipeline_grid_search_and_pickle(name, base):
    X, y = base
    pipeline = make_pipeline(FunctionTransformer(), make(name))
    depth = "max_order" if name in TABLES else "max_depth"
    search = GridSearchCV(pipeline, {f"{name.lower()}__{depth}": [1, 3]}, cv=2).fit(X, y)
    assert search.best_score_ > 0.75
    assert np.array_equal(
        pickle.loads(pickle.dumps(search)).predict_proba(X), search.predict_proba(X)
    )


def test_a_search_is_an_ordinary_estimator(base):
    pipeline = make_pipeline(FunctionTransformer(), clone(AWESearchCV(n_trials=2)))
    assert cross_val_score(pipeline, *base, cv=2, scoring="roc_auc").min() > 0.85


def test_an_estimator_loads_no_heavy_library():
    code = """
import sys, awe_automl
for model in (awe_automl.AWEClassifier(), awe_automl.AWETableClassifier()):
    model.fit([[0], [1]], [0, 1]).explain([[0]]).reasons(0)
print({"mlflow", "optuna", "matplotlib"} & set(sys.modules))
"""
    assert run_python(code).strip() == "set()"
