"""The pyfunc, and the signature that lets every valid value reach it."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, DataType, ParamSchema, ParamSpec, Schema
from mlflow.types.schema import AnyType

from awe_automl import persistence
from awe_automl.data import show_few
from awe_automl.estimators.base import AWEEstimator
from awe_automl.estimators.counting import LatticeModel
from awe_automl.estimators.transformer import Binner

MODEL_FILE = "model.awe"
_OUTPUT = ParamSpec("output", DataType.string, "labels")
_LABEL_TYPES = {"b": DataType.boolean, "i": DataType.long, "u": DataType.long, "f": DataType.double}


def with_output(signature: ModelSignature | bool) -> ModelSignature:
    """MLflow drops a parameter that the signature lacks, so even `False` must declare this one."""
    if not isinstance(signature, ModelSignature):
        return ModelSignature(params=ParamSchema([_OUTPUT]))
    given = list(signature.params or [])
    params = given + [_OUTPUT] * all(own.name != _OUTPUT.name for own in given)
    return ModelSignature(signature.inputs, signature.outputs, ParamSchema(params))


def signature_for(model: AWEEstimator) -> ModelSignature:
    """A concrete column type would reject or change some valid value, so the model checks.

    MLflow finds only columns whose labels are text, so any others are left to the model too.
    """
    inputs, names = None, model.schema_.needed
    if model.schema_.named and names and not model._odd_labels:
        inputs = Schema([ColSpec(AnyType(), name) for name in names])
    if hasattr(model, "predict"):
        labels = getattr(model, "classes_", getattr(model, "words_", np.empty(0))[1:])
        outputs = [
            ColSpec(_LABEL_TYPES.get(labels.dtype.kind if len(labels) else "f", DataType.string))
        ]
    else:
        kind = DataType.long if isinstance(model, Binner) else DataType.double
        outputs = [ColSpec(kind, name) for name in model.get_feature_names_out()]
    return with_output(ModelSignature(inputs, Schema(list(outputs))))


def _explanation_frame(model: LatticeModel, X: Any) -> pd.DataFrame:
    table = model._read(X)
    explanation = model.explain(table)
    rows = list(range(len(explanation)))
    outputs = np.array([explanation.output(row) for row in rows])
    reasons = [explanation.reasons(row) for row in rows]
    columns: dict[str, Any] = {"prediction": model.predict(table)}
    if hasattr(model, "classes_"):
        names = (f"probability_{label}" for label in model.classes_)
        columns |= zip(names, model.predict_proba(table).T, strict=True)
    columns["base_value"] = explanation.base_values[outputs]
    names = (f"contribution_{name}" for name in explanation.feature_names)
    columns |= zip(names, explanation.contributions[rows, :, outputs].T, strict=True)
    columns["calibration"] = explanation.calibration[rows, outputs]
    columns["reasons"] = [own["reason"].tolist() for own in reasons]
    columns["notes"] = [list(own.notes) for own in reasons]
    return pd.DataFrame(columns)


class ServedModel:
    """What `mlflow.pyfunc.load_model` wraps."""

    def __init__(self, model: AWEEstimator) -> None:
        self.model = model
        self._outputs = {
            "labels": model.predict if hasattr(model, "predict") else self._transformed
        }
        if hasattr(model, "predict_proba"):
            self._outputs["probabilities"] = self._probabilities
        if isinstance(model, LatticeModel):
            self._outputs["explanation"] = lambda X: _explanation_frame(model, X)

    def get_raw_model(self) -> AWEEstimator:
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
    return ServedModel(persistence.load(Path(path) / MODEL_FILE))
