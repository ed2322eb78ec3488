"""The files that explain a logged model: its bins, its report and its tables."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from awe_automl import report
from awe_automl.binning.coding import Binning
from awe_automl.binning.published_lists import bin_lists
from awe_automl.data.writing import write_csv
from awe_automl.explanation.evidence import least_in_reasons
from awe_automl.explanation.explanation import Explanation
from awe_automl.explanation.published_tables import published_tables
from awe_automl.model.fitted import Batch, FittedModel
from awe_automl.model.published import PublishedLattice
from awe_automl.model.sources import batch_for, binning_of, estimator_of, has_counts
from awe_automl.report.model_plots import overview_of
from awe_automl.report.page import MOST_EXPLAINED

# Lines in the tables of a row's reasons, and of the model's combinations.
_MOST_REASONS, _MOST_COMBINATIONS = 20, 50


def _json_value(value: Any) -> Any:
    """JSON has no infinity, so it is text that `float` reads."""
    return str(value) if isinstance(value, float) and np.isinf(value) else value


def bins_document(binning: Binning) -> dict[str, Any]:
    """Enough to code rows without this package; docs/mlflow.md says how."""
    categorical, numeric = bin_lists(binning)
    return {
        "features": [
            {
                "name": bins.name,
                "kind": bins.type.kind,
                "categories": [_json_value(word) for word in bins.categories],
                "first_category_code": bins.n_number_bins,
                "other_code": bins.other_code,
                "missing_code": bins.missing_code,
            }
            for bins in binning.features
        ],
        "categorical_bin_list": categorical,
        "numeric_bin_list": [
            (column, [_json_value(edge) for edge in edges.tolist()]) for column, edges in numeric
        ],
    }


def _reasons_frame(reasons: pd.DataFrame) -> pd.DataFrame:
    """Without the columns that can name a rare category."""
    return pd.DataFrame(reasons).drop(columns=["conditions", "value"], errors="ignore")


def _write_explained_rows(model: FittedModel, batch: Batch, folder: Path) -> None:
    explanation = Explanation(model, batch)
    for row in range(len(batch)):
        write_csv(
            _reasons_frame(explanation.reasons(row, _MOST_REASONS)),
            folder / f"row_{row}_reasons.csv",
        )
        contributions = explanation.contributions[row, :, explanation.output(row)]
        values = [explanation.value(row, j) for j in range(len(contributions))]
        terms = {
            "feature": explanation.feature_names,
            "value": values,
            "contribution": contributions,
        }
        write_csv(pd.DataFrame(terms), folder / f"row_{row}_contributions.csv")
        if isinstance(model.predictor, PublishedLattice):
            frames = published_tables(model, batch.take(np.array([row])), least_in_reasons(model))
            for name, frame in frames.items():
                write_csv(frame, folder / f"row_{row}_{name}.csv")


def write_artifacts(source: Any, folder: Path, explain: Any) -> None:
    """`source` is an estimator, or the search that found one."""
    if (binning := binning_of(source)) is not None:
        document = json.dumps(bins_document(binning), allow_nan=False, ensure_ascii=False)
        (folder / "bins.json").write_text(document, encoding="utf-8")
    if not has_counts(source):
        if explain is not None:
            kind = type(estimator_of(source)).__name__
            raise TypeError(f"explain needs a table or lattice model; got {kind}.")
        return
    tables = folder / "explanations"
    tables.mkdir()
    overview, batch = overview_of(source), None if explain is None else batch_for(source, explain)
    importances = pd.DataFrame({"feature": overview.names, "importance": overview.importances()})
    write_csv(importances.sort_values("importance", ascending=False), tables / "importances.csv")
    write_csv(
        _reasons_frame(
            overview.combinations(_MOST_COMBINATIONS, None, overview.evidence.least_named)
        ),
        tables / "top_combinations.csv",
    )
    if batch is not None:
        _write_explained_rows(overview.model, batch, tables)
        batch = batch.take(np.arange(min(len(batch), MOST_EXPLAINED)))
    report.html_report(source, folder / "report.html", explain=batch)
