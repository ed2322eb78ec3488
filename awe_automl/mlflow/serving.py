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
from awe_automl.models.base import AWEEstimator
from awe_automl.models.lattice_model import LatticeModel

MODEL_FILE = "model.awe"
OUTPUT_PARAMETER = ParamSchema([ParamSpec("output", DataType.string, "labels")])
_LABEL_TYPES = {"b": DataType.boolean, "i": DataType.long, "u": DataType.long, "f": DataType.double}


def signature_for(model: AWEEstimator) -> ModelSignature:
    """A concrete column type would reject or change some valid value, so the model checks."""
    inputs = outputs = None
    if model.schema_.named:
        inputs = Schema([ColSpec(AnyType(), name) for name in model.schema_.names])
    if hasattr(model, "predict"):
        labels = getattr(model, "classes_", getattr(model, "words_", np.empty(0))[1:])
        kind = _LABEL_TYPES.get(labels.dtype.kind if len(labels) else "f", DataType.string)
        outputs = Schema([ColSpec(kind)])
    return ModelSignature(inputs, outputs or Schema([ColSpec(AnyType())]), OUTPUT_PARAMETER)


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
        # JSON has no NaN and no infinity.
        gaps = frame.isna() | frame.isin([np.inf, -np.inf])
        return frame.astype(object).mask(gaps, None) if gaps.to_numpy().any() else frame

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
