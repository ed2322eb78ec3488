"""The pyfunc, and the signature that lets every valid value reach it."""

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
from awe_automl.explanation.explanation import Explanation
from awe_automl.model.fitted import Batch, FittedModel
from awe_automl.model.matching import MatchModel
from awe_automl.model.sources import batch_for, has_counts
from awe_automl.model.target import Classes

MODEL_FILE = "model.awe"
_OUTPUT = ParamSpec("output", DataType.string, "labels")
_LABEL_TYPES = {"b": DataType.boolean, "i": DataType.long, "u": DataType.long, "f": DataType.double}


def with_output(signature: ModelSignature | bool) -> ModelSignature:
    """MLflow drops a parameter that the signature lacks, so even `False` must declare this one."""
    if not isinstance(signature, ModelSignature):
        return ModelSignature(params=ParamSchema([_OUTPUT]))
    given = list(signature.params or [])
    params = given + [_OUTPUT] * all(param.name != _OUTPUT.name for param in given)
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
    return with_output(ModelSignature(inputs, Schema(list(outputs))))


def _explanation_frame(model: FittedModel, batch: Batch) -> pd.DataFrame:
    explanation = Explanation(model, batch)
    predictions = model.link.inverse(explanation.predictions)
    rows, outputs = list(range(len(batch))), model.chosen(predictions)
    reasons = [explanation.reasons(row) for row in rows]
    columns = model.prediction_columns(predictions)
    columns["base_value"] = explanation.base_values[outputs]
    names = (f"contribution_{name}" for name in explanation.feature_names)
    columns |= zip(names, explanation.contributions[rows, :, outputs].T, strict=True)
    columns["calibration"] = explanation.calibration[rows, outputs]
    columns["reasons"] = [lines["reason"].tolist() for lines in reasons]
    columns["notes"] = [list(lines.notes) for lines in reasons]
    return pd.DataFrame(columns)


class ServedModel:
    """What `mlflow.pyfunc.load_model` wraps."""

    def __init__(self, model: Any) -> None:
        self.model = model
        self._outputs = {
            "labels": model.predict if hasattr(model, "predict") else self._transformed
        }
        if hasattr(model, "predict_proba"):
            self._outputs["probabilities"] = self._probabilities
        if has_counts(model):
            self._outputs["explanation"] = lambda X: _explanation_frame(
                model.model_, batch_for(model, X)
            )

    def get_raw_model(self) -> Any:
        return self.model

    def _probabilities(self, X: Any) -> pd.DataFrame:
        labels = pd.Index([str(label) for label in self.model.classes_], dtype=object)
        return pd.DataFrame(self.model.predict_proba(X), columns=labels)

    def _transformed(self, X: Any) -> pd.DataFrame:
        frame = pd.DataFrame(self.model.transform(X), columns=self.model.get_feature_names_out())
        frame = frame.infer_objects()
        # JSON has no NaN and no infinity, and Spark drops a column of objects.
        for name in frame.select_dtypes("float"):
            if not np.isfinite(frame[name]).all():
                frame[name] = frame[name].astype("Float64").where(np.isfinite(frame[name]))
        return frame

    def predict(self, data: Any, params: dict[str, Any] | None = None) -> Any:
        output = (params or {}).get("output", "labels")
        try:
            if output not in self._outputs:
                raise ValueError(
                    f"The output of this model is one of {show_few(self._outputs)}; got {output!r}."
                )
            if isinstance(data, dict):
                data = pd.DataFrame({name: np.atleast_1d(cells) for name, cells in data.items()})
            return self._outputs[output](data)
        except (TypeError, ValueError) as error:
            # An HTTP client sees the text of no other kind of error.
            raise MlflowException.invalid_parameter_value(str(error)) from error


def _load_pyfunc(path: str, model_config: Any = None) -> ServedModel:
    return ServedModel(load(Path(path) / MODEL_FILE))
