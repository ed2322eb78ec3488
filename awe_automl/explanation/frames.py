"""Predictions beside their explanations, a line for each row, as they are served and written."""

from typing import Any

import pandas as pd

from awe_automl.explanation.explanation import Explanation
from awe_automl.model.fitted import Batch, FittedModel


def predictions_with_codes(model: FittedModel, batch: Batch, top: int, label: Any) -> pd.DataFrame:
    explanation = Explanation(model, batch)
    predictions = model.prediction_columns(model.link.inverse(explanation.predictions))
    codes = explanation.reason_codes(top, label).reset_index(drop=True)
    return pd.concat([pd.DataFrame(predictions), codes], axis=1)


def predictions_with_reasons(model: FittedModel, batch: Batch) -> pd.DataFrame:
    """Each row's terms and sentences are for its predicted class."""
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
    columns["rest"] = [lines.rest for lines in reasons]
    return pd.DataFrame(columns)
