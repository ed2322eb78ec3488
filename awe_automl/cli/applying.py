"""`awe predict`, `awe explain` and `awe drift`: commands that apply a model to a file."""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd

from awe_automl import monitoring
from awe_automl.cli.inputs import known_words, open_model, table_file, typed_as
from awe_automl.data.table import Table
from awe_automl.data.writing import csv_bytes, replacing
from awe_automl.models.lattice_model import LatticeClassifier, choose_classes


def _model_with(location: str, method: str, job: str = "") -> Any:
    model = open_model(location)
    if not hasattr(model, method):
        raise ValueError(f"{location!r} is a {type(model).__name__}, which cannot {job or method}.")
    return model


def _predictions(model: Any, table: Table) -> pd.DataFrame:
    if not hasattr(model, "predict_proba"):
        return pd.DataFrame({"prediction": model.predict(table)})
    probabilities = model.predict_proba(table)
    frame = pd.DataFrame(
        probabilities, columns=[f"probability_{label}" for label in model.classes_]
    )
    if isinstance(model, LatticeClassifier):
        labels = model.classes_[choose_classes(probabilities, model.decision_threshold)]
    else:
        labels = model.predict(table)
    frame.insert(0, "prediction", labels)
    return frame


def predict(model: str, file: Path, out: Path | None, **layout: Any) -> None:
    fitted, source = _model_with(model, "predict"), table_file(file, **layout)
    with replacing(out) if out else nullcontext(sys.stdout.buffer) as stream:
        for index, frame in enumerate(source.frames(known_words(fitted))):
            stream.write(
                csv_bytes(
                    _predictions(fitted, typed_as(fitted.schema_, frame, source)), header=index == 0
                )
            )
        stream.flush()
    if source.n_empty_rows:
        click.echo(f"Skipped {source.n_empty_rows:,} empty rows.", err=True)


def explain(
    model: str, file: Path, rows: tuple[int, ...], top: int, report: Path | None, **layout: Any
) -> None:
    fitted, source = _model_with(model, "explain"), table_file(file, **layout)
    wanted, pieces, n_rows = np.unique(rows or range(5)), [], 0
    for frame in source.frames(known_words(fitted)):
        pieces.append(
            frame.iloc[wanted[(wanted >= n_rows) & (wanted < n_rows + len(frame))] - n_rows]
        )
        if (n_rows := n_rows + len(frame)) > wanted[-1]:
            break
    if rows and wanted[-1] >= n_rows:
        raise ValueError(
            f"--row {wanted[-1]} is past the end: the file's rows are 0 to {n_rows - 1:,}."
        )
    table, numbers = (
        typed_as(fitted.schema_, pd.concat(pieces), source),
        wanted[wanted < n_rows].tolist(),
    )
    explanation = fitted.explain(table)
    for position, number in enumerate(numbers):
        reasons = explanation.reasons(position, top)
        reasons.heading = f"Row {number}: {explanation.summary(position)}"
        click.echo("\n" * (position > 0) + str(reasons))
    if report:
        fitted.report(report, explain=table, row_names=numbers)
        click.echo(f"\nWrote the report to {report}.")


def drift(model: str, file: Path, plot: Path | None, track: bool, **layout: Any) -> None:
    fitted, source = _model_with(model, "explain", "measure drift"), table_file(file, **layout)
    result = monitoring.drift(
        fitted, typed_as(fitted.schema_, source.read(known_words(fitted)), source)
    )
    click.echo(result)
    if plot:
        from awe_automl.report.page import figure_bytes

        with replacing(plot) as stream:
            stream.write(
                figure_bytes(lambda ax: result.plot(ax=ax), 7, 5, plot.suffix[1:].lower() or "png")
            )
    if track:
        from awe_automl.mlflow import log_drift

        log_drift(result)
