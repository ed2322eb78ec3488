"""The pyfunc, and the signature that lets every valid value reach it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, DataType, ParamSchema, ParamSpec, Schema
from mlflow.types.schema import AnyType

from awe_automl.binning.coding import Binning
from awe_automl.data import show_few
from awe_automl.estimators.loading import load
from awe_automl.explanation.frames import predictions_with_codes, predictions_with_reasons
from awe_automl.model.matching import MatchModel
from awe_automl.model.sources import batch_for, has_counts
from awe_automl.model.target import Classes

MODEL_FILE = "model.awe"
_PARAMS = (
    ParamSpec("output", DataType.string, "labels"),
    # For reason codes. MLflow allows no None, so no text stands for each row's predicted class.
    ParamSpec("top", DataType.long, 4),
    ParamSpec("label", DataType.string, ""),
)
_LABEL_TYPES = {"b": DataType.boolean, "i": DataType.long, "u": DataType.long, "f": DataType.double}


def with_params(signature: ModelSignature | bool) -> ModelSignature:
    """MLflow drops a parameter that the signature lacks, so even `False` must declare these."""
    if not isinstance(signature, ModelSignature):
        return ModelSignature(params=ParamSchema(list(_PARAMS)))
    given = list(signature.params or [])
    params = given + [ours for ours in _PARAMS if all(param.name != ours.name for param in given)]
    return ModelSignature(signature.inputs, signature.outputs, ParamSchema(params))


def _prediction_type(fitted: Any) -> DataType:
    if isinstance(fitted, MatchModel) and fitted.numbers is not None:
        return DataType.double if fitted.target.n_classes == 1 else DataType.string
    if isinstance(fitted.target, Classes):
        return _LABEL_TYPES.get(fitted.target.labels.dtype.kind, DataType.string)
    return DataType.double


def signature_for(estimator: Any) -> ModelSignature:
    """A concrete column type would reject or change some valid value, so the model checks.

    MLflow finds only columns whose labels are text, so any others are left to the model too.
    """
    fitted = estimator.model_
    inputs, schema = None, fitted.schema
    if schema.named and schema.needed and not schema.odd_labels:
        inputs = Schema([ColSpec(AnyType(), name) for name in schema.needed])
    if hasattr(estimator, "predict"):
        outputs = [ColSpec(_prediction_type(fitted))]
    else:
        kind = DataType.long if isinstance(fitted, Binning) else DataType.double
        outputs = [ColSpec(kind, name) for name in estimator.get_feature_names_out()]
    return with_params(ModelSignature(inputs, Schema(list(outputs))))


def _with_nulls(frame: pd.DataFrame) -> pd.DataFrame:
    """JSON has no NaN and no infinity, and Spark drops a column of objects."""
    for name in frame.select_dtypes("float"):
        if not np.isfinite(frame[name]).all():
            frame[name] = frame[name].astype("Float64").where(np.isfinite(frame[name]))
    for name in frame.select_dtypes("str"):
        if frame[name].hasnans:
            frame[name] = frame[name].astype("string")
    return frame


class ServedModel:
    """What `mlflow.pyfunc.load_model` wraps."""

    def __init__(self, model: Any) -> None:
        self.model = model
        self._outputs: dict[str, Callable[..., Any]] = {
            "labels": model.predict if hasattr(model, "predict") else self._transformed
        }
        if hasattr(model, "predict_proba"):
            self._outputs["probabilities"] = self._probabilities
        if has_counts(model):
            self._outputs["explanation"] = self._explanation
            self._outputs["reason_codes"] = self._reason_codes

    def get_raw_model(self) -> Any:
        return self.model

    def _probabilities(self, X: Any) -> pd.DataFrame:
        labels = pd.Index([str(label) for label in self.model.classes_], dtype=object)
        return pd.DataFrame(self.model.predict_proba(X), columns=labels)

    def _transformed(self, X: Any) -> pd.DataFrame:
        frame = pd.DataFrame(self.model.transform(X), columns=self.model.get_feature_names_out())
        return _with_nulls(frame.infer_objects())

    def _explanation(self, X: Any) -> pd.DataFrame:
        return predictions_with_reasons(self.model.model_, batch_for(self.model, X))

    def _reason_codes(self, X: Any, top: int, label: str) -> pd.DataFrame:
        batch = batch_for(self.model, X)
        return _with_nulls(predictions_with_codes(self.model.model_, batch, top, label or None))

    def predict(self, data: Any, params: dict[str, Any] | None = None) -> Any:
        output, top, label = ((params or {}).get(spec.name, spec.default) for spec in _PARAMS)
        try:
            if output not in self._outputs:
                raise ValueError(
                    f"The output of this model is one of {show_few(self._outputs)}; got {output!r}."
                )
            if isinstance(data, dict):
                data = pd.DataFrame({name: np.atleast_1d(cells) for name, cells in data.items()})
            return self._outputs[output](data, *([top, label] if output == "reason_codes" else []))
        except (TypeError, ValueError) as error:
            # An HTTP client sees the text of no other kind of error.
            raise MlflowException.invalid_parameter_value(str(error)) from error


def _load_pyfunc(path: str, model_config: Any = None) -> ServedModel:
    return ServedModel(load(Path(path) / MODEL_FILE))
