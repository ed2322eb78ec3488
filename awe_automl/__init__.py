"""Explainable machine learning on tables, for scikit-learn, Optuna and MLflow."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from awe_automl.data.bin_lists import bin_data as bin_data
    from awe_automl.data.bin_lists import bin_data_given_bins as bin_data_given_bins
    from awe_automl.explanation.conditions import Condition as Condition
    from awe_automl.explanation.explanation import Explanation as Explanation
    from awe_automl.models.averaged import AWEClassifier as AWEClassifier
    from awe_automl.models.averaged import AWERegressor as AWERegressor
    from awe_automl.models.binner import Binner as Binner
    from awe_automl.models.boosted import AWEBoostClassifier as AWEBoostClassifier
    from awe_automl.models.boosted import AWEBoostRegressor as AWEBoostRegressor
    from awe_automl.models.match import MatchClassifier as MatchClassifier
    from awe_automl.models.match import MatchRegressor as MatchRegressor
    from awe_automl.models.published import AWE_ML as AWE_ML
    from awe_automl.monitoring import drift as drift
    from awe_automl.persistence import load as load
    from awe_automl.selection.linear import LinearSubsetSelector as LinearSubsetSelector
    from awe_automl.selection.submodels import SubmodelFeatures as SubmodelFeatures
    from awe_automl.selection.vote import BinaryVoteSelector as BinaryVoteSelector
    from awe_automl.tuning.search import AWESearchCV as AWESearchCV

__version__ = "0.1.0"

# Names load on first use, so that an estimator brings in neither MLflow, Optuna nor matplotlib.
_HOMES = {
    "AWE_ML": "models.published",
    "AWEBoostClassifier": "models.boosted",
    "AWEBoostRegressor": "models.boosted",
    "AWEClassifier": "models.averaged",
    "AWERegressor": "models.averaged",
    "AWESearchCV": "tuning.search",
    "BinaryVoteSelector": "selection.vote",
    "Binner": "models.binner",
    "Condition": "explanation.conditions",
    "Explanation": "explanation.explanation",
    "LinearSubsetSelector": "selection.linear",
    "MatchClassifier": "models.match",
    "MatchRegressor": "models.match",
    "SubmodelFeatures": "selection.submodels",
    "bin_data": "data.bin_lists",
    "bin_data_given_bins": "data.bin_lists",
    "drift": "monitoring",
    "load": "persistence",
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
