"""The MLflow flavor of awe_automl: save, log, load, serve, autolog and promote."""

from awe_automl.mlflow.autologging import autolog
from awe_automl.mlflow.flavor import FLAVOR_NAME, load_model, log_model, save_model
from awe_automl.mlflow.registry import promote
from awe_automl.mlflow.serving import _load_pyfunc as _load_pyfunc
from awe_automl.mlflow.tracking import log_drift

__all__ = [
    "FLAVOR_NAME",
    "autolog",
    "load_model",
    "log_drift",
    "log_model",
    "promote",
    "save_model",
]
