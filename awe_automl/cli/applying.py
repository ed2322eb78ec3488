"""`awe predict`, `explain`, `describe` and `drift`: the commands that open a model."""

import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd
import pyarrow as pa

from awe_automl.cli.inputs import check_paths, open_model, table_file, typed_as, wanted_by
from awe_automl.data.files.table_file import Piece
from awe_automl.data.table import Table, positions_of
from awe_automl.data.writing import csv_bytes, replacing
from awe_automl.model.fitted import Batch, FittedModel
from awe_automl.model.sources import batch_for, has_counts
lazy from awe_automl.evaluation import drift as drifting
lazy from awe_automl.explanation.counterfactuals import Proposals, counterfactuals
lazy from awe_automl.explanation.frames import predictions_with_codes
lazy from awe_automl.mlflow import log_drift
lazy from awe_automl.report import Description
lazy from awe_automl.report.page import figure_bytes


def _model_with(location: str, method: str, job: str = "") -> Any:
    model = open_model(location)
    if not hasattr(model, method):
        raise ValueError(f"{location!r} is a {type(model).__name__}, which cannot {job or method}.")
    return model


def _predictions(estimator: Any, table: Table, n_reasons: int | None, label: Any) -> pd.DataFrame:
    if has_counts(estimator):
        model, batch = estimator.model_, batch_for(estimator, table)
        if n_reasons:
            return predictions_with_codes(model, batch, n_reasons, label)
        return pd.DataFrame(model.prediction_columns(model.predictions(batch)))
    columns = {"prediction": estimator.predict(table)}
    if hasattr(estimator, "predict_proba"):
        columns |= estimator.model_.target.probability_columns(estimator.predict_proba(table))
    return pd.DataFrame(columns)


def _as_text(column: Any) -> pd.Series[Any]:
    """Arrow's own text keeps a whole number whole beside a gap, as pandas would not."""
    try:
        text = column.cast(pa.large_string())
    except pa.ArrowException:
        text = pa.array(
            [None if cell is None else str(cell) for cell in column.to_pylist()], pa.large_string()
        )
    return pd.Series(text.to_pandas())


def _read_ahead(pieces: Iterator[Piece]) -> Iterator[Piece]:
    """The same pieces, with the next one read while the caller works on this one."""
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, pieces, None)
        while (piece := coming.result()) is not None:
            coming = reader.submit(next, pieces, None)
            yield piece


def predict(
    model: str,
    file: Path,
    out: Path | None,
    keep: tuple[str, ...],
    reasons: int | None,
    label: str | None,
    **layout: Any,
) -> None:
    if label is not None and not reasons:
        raise ValueError("--label says what the reasons are for. Add --reasons N, or leave it out.")
    check_paths({"the model": model, "the data": file}, {"--out": out})
    fitted = _model_with(model, *(("explain", "give reasons") if reasons else ("predict",)))
    source = table_file(file, **layout)
    with replacing(out) if out else nullcontext(sys.stdout.buffer) as stream:
        pieces = _read_ahead(source.pieces(wanted_by(fitted, keep)))
        for index, (frame, as_typed) in enumerate(pieces):
            source.require(frame, keep, "--keep")
            table = typed_as(fitted.model_.schema, frame, source)
            lines = _predictions(fitted, table, reasons, label)
            if clashes := [name for name in keep if name in lines.columns]:
                raise ValueError(
                    f"--keep {clashes[0]!r} is also the name of an output. Rename that column."
                )
            if keep:
                kept = pd.DataFrame({name: _as_text(column) for name, column in as_typed.items()})
                lines = pd.concat([kept, lines], axis=1)
            stream.write(csv_bytes(lines, header=index == 0))
        stream.flush()


def _proposals(model: FittedModel, batch: Batch, to: str, change: tuple[str, ...]) -> Proposals:
    rules = {}
    for option in change:
        column, _, direction = option.rpartition(":")
        if option in model.schema.names or not column:
            column, direction = option, "any"
        if direction not in ("up", "down", "any"):
            raise ValueError(f"--change takes COL, COL:up or COL:down; got {option!r}.")
        rules[column] = direction
    positions_of(rules, model.schema.names, "--change")
    if model.target.n_classes:
        return counterfactuals(model, batch, label=to, change=rules or None)
    try:
        target = float(to)
    except ValueError:
        raise ValueError(
            f"This model predicts a number, so --to must be one, such as 1500.5; got {to!r}."
        ) from None
    return counterfactuals(model, batch, target=target, change=rules or None)


def explain(
    model: str,
    file: Path,
    rows: tuple[int, ...],
    top: int,
    to: str | None,
    change: tuple[str, ...],
    report: Path | None,
    **layout: Any,
) -> None:
    if change and to is None:
        raise ValueError("--change needs a goal. Add --to, with the class or number to reach.")
    check_paths({"the model": model, "the data": file}, {"--report": report})
    fitted, source = _model_with(model, "explain"), table_file(file, **layout)
    wanted, pieces, n_rows = np.unique(rows or range(5)), [], 0
    for frame, _ in source.pieces(wanted_by(fitted)):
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
        typed_as(fitted.model_.schema, pd.concat(pieces), source),
        wanted[wanted < n_rows].tolist(),
    )
    explanation = fitted.explain(table)
    proposals = None if to is None else _proposals(fitted.model_, explanation.batch, to, change)
    for position, number in enumerate(numbers):
        reasons = explanation.reasons(position, top)
        reasons.heading = f"Row {number}: {explanation.summary(position)}"
        click.echo("\n" * (position > 0) + str(reasons))
        if proposals is not None:
            click.echo(proposals.paragraphs[position])
    if report:
        fitted.report(report, explain=explanation.batch, row_names=numbers)
        click.echo(f"\nWrote the report to {report}.")


def describe(model: str) -> None:
    check_paths({"the model": model}, {})
    click.echo(Description(open_model(model)))


def drift(model: str, file: Path, plot: Path | None, track: bool, **layout: Any) -> None:
    check_paths({"the model": model, "the data": file}, {"--plot": plot})
    fitted, source = _model_with(model, "explain", "measure drift"), table_file(file, **layout)
    result = drifting.drift(
        fitted, typed_as(fitted.model_.schema, source.read(wanted_by(fitted)), source)
    )
    click.echo(result)
    if plot:
        with replacing(plot) as stream:
            stream.write(
                figure_bytes(lambda ax: result.plot(ax=ax), 7, 5, plot.suffix[1:].lower() or "png")
            )
    if track:
        log_drift(result)
