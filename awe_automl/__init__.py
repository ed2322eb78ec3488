"""Explainable machine learning on tables, for scikit-learn, Optuna and MLflow."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from awe_automl.binning.conditions import Condition as Condition
    from awe_automl.binning.published_lists import bin_data as bin_data
    from awe_automl.binning.published_lists import bin_data_given_bins as bin_data_given_bins
    from awe_automl.estimators.averaged.estimators import AWEClassifier as AWEClassifier
    from awe_automl.estimators.averaged.estimators import AWERegressor as AWERegressor
    from awe_automl.estimators.boosted.estimators import AWEBoostClassifier as AWEBoostClassifier
    from awe_automl.estimators.boosted.estimators import AWEBoostRegressor as AWEBoostRegressor
    from awe_automl.estimators.loading import load as load
    from awe_automl.estimators.match.estimators import MatchClassifier as MatchClassifier
    from awe_automl.estimators.match.estimators import MatchRegressor as MatchRegressor
    from awe_automl.estimators.published.estimator import AWE_ML as AWE_ML
    from awe_automl.estimators.selection.linear import LinearSubsetSelector as LinearSubsetSelector
    from awe_automl.estimators.selection.submodels import SubmodelFeatures as SubmodelFeatures
    from awe_automl.estimators.selection.vote import BinaryVoteSelector as BinaryVoteSelector
    from awe_automl.estimators.tables.estimators import AWETableClassifier as AWETableClassifier
    from awe_automl.estimators.tables.estimators import AWETableRegressor as AWETableRegressor
    from awe_automl.estimators.transformer import Binner as Binner
    from awe_automl.evaluation.drift import drift as drift
    from awe_automl.explanation.explanation import Explanation as Explanation
    from awe_automl.tuning.search import AWESearchCV as AWESearchCV

__version__ = "0.1.0"

# Names load on first use, so that an estimator brings in neither MLflow, Optuna nor matplotlib.
_HOMES = {
    "AWE_ML": "estimators.published.estimator",
    "AWEBoostClassifier": "estimators.boosted.estimators",
    "AWEBoostRegressor": "estimators.boosted.estimators",
    "AWEClassifier": "estimators.averaged.estimators",
    "AWERegressor": "estimators.averaged.estimators",
    "AWESearchCV": "tuning.search",
    "AWETableClassifier": "estimators.tables.estimators",
    "AWETableRegressor": "estimators.tables.estimators",
    "BinaryVoteSelector": "estimators.selection.vote",
    "Binner": "estimators.transformer",
    "Condition": "binning.conditions",
    "Explanation": "explanation.explanation",
    "LinearSubsetSelector": "estimators.selection.linear",
    "MatchClassifier": "estimators.match.estimators",
    "MatchRegressor": "estimators.match.estimators",
    "SubmodelFeatures": "estimators.selection.submodels",
    "bin_data": "binning.published_lists",
    "bin_data_given_bins": "binning.published_lists",
    "drift": "evaluation.drift",
    "load": "estimators.loading",
}
_PACKAGES = ("distributed", "mlflow", "report", "tuning")
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _PACKAGES:
        return import_module(f"{__name__}.{name}")
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*_HOMES, *_PACKAGES]
