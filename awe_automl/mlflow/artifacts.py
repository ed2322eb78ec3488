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
from awe_automl.estimators.counting import LatticeModel
from awe_automl.estimators.published.estimator import AWE_ML
from awe_automl.report.model_plots import overview_of
from awe_automl.report.page import MOST_EXPLAINED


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
    return pd.DataFrame(reasons).drop(columns="conditions")


def _write_explained_rows(model: LatticeModel, rows: Any, folder: Path) -> None:
    table = model._read(rows)
    explanation = model.explain(table)
    for row in range(table.n_rows):
        write_csv(_reasons_frame(explanation.reasons(row, 20)), folder / f"row_{row}_reasons.csv")
        contributions = explanation.contributions[row, :, explanation.output(row)]
        values = [explanation.value(row, j) for j in range(len(contributions))]
        terms = {
            "feature": explanation.feature_names,
            "value": values,
            "contribution": contributions,
        }
        write_csv(pd.DataFrame(terms), folder / f"row_{row}_contributions.csv")
        if isinstance(model, AWE_ML):
            frames = model.published_tables(
                table.take(np.array([row])), explanation.evidence.least_in_reasons
            )
            for name, frame in frames.items():
                write_csv(frame, folder / f"row_{row}_{name}.csv")


def write_artifacts(given: Any, model: Any, folder: Path, explain: Any) -> None:
    """`given` is the model, or the search that found it."""
    if hasattr(model, "binning_"):
        document = json.dumps(bins_document(model.binning_), allow_nan=False, ensure_ascii=False)
        (folder / "bins.json").write_text(document, encoding="utf-8")
    if not isinstance(model, LatticeModel):
        if explain is not None:
            raise TypeError(f"explain needs a lattice model; got {type(model).__name__}.")
        return
    tables = folder / "explanations"
    tables.mkdir()
    overview, table = overview_of(model), None if explain is None else model._read(explain)
    importances = pd.DataFrame({"feature": overview.names, "importance": overview.importances()})
    write_csv(importances.sort_values("importance", ascending=False), tables / "importances.csv")
    write_csv(
        _reasons_frame(overview.combinations(50, None, overview.evidence.least_shown)),
        tables / "top_combinations.csv",
    )
    if table is not None:
        _write_explained_rows(model, table, tables)
        table = table.take(np.arange(min(table.n_rows, MOST_EXPLAINED)))
    report.html_report(given, folder / "report.html", explain=table)
