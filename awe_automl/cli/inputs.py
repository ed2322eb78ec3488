"""The files and models that commands are given."""

import os
from pathlib import Path
from typing import Any

import pandas as pd

from awe_automl.cli.notes import note
from awe_automl.data.columns import Spelling
from awe_automl.data.files import TableFile, Wanted
from awe_automl.data.files.table_file import STANDARD_INPUT
from awe_automl.data.table import Schema, Table, read_table
from awe_automl.data.writing import refuse_overwriting
from awe_automl.estimators.loading import load
from awe_automl.model.sources import binning_of
lazy from awe_automl.mlflow import load_model


def table_file(path: Path, decimal: str | None, date_order: str | None, **layout: Any) -> TableFile:
    label, spelling = (
        "standard input" if path == STANDARD_INPUT else path.name,
        Spelling(decimal, date_order),
    )
    return TableFile(path, spelling=spelling, tell=lambda text: note(f"{label}: {text}"), **layout)


def check_paths(inputs: dict[str, str | Path | None], outputs: dict[str, Path | None]) -> None:
    """Refuse to write over anything that the command reads, also by redirection."""
    if list(inputs.values()).count(STANDARD_INPUT) > 1:
        raise ValueError("Only one file can come from standard input. Name the other.")
    store = os.environ.get("MLFLOW_TRACKING_URI", "sqlite:///mlflow.db")
    read = {
        role: Path("/dev/stdin" if path == STANDARD_INPUT else str(path).removeprefix("file://"))
        for role, path in {**inputs, "MLflow's database": store.removeprefix("sqlite:///")}.items()
        if path
    }
    written = {role: path for role, path in outputs.items() if path}
    refuse_overwriting(read, written)
    if (output := Path("/dev/stdout")).is_file() and output.resolve().is_file():
        refuse_overwriting(read, {"Standard output": output})


def open_model(location: str) -> Any:
    if Path(location).is_file():
        return load(location)
    if not Path(location).is_dir() and ":/" not in location:
        raise FileNotFoundError(
            f"There is no model file {location!r}. Give a path, or a URI such as "
            "models:/name/latest."
        )
    return load_model(location)


def wanted_by(model: Any, kept: tuple[str, ...] = ()) -> Wanted:
    """The columns that a model needs, and the words that it knows in each."""
    schema, binning = model.model_.schema, binning_of(model)
    features = binning.features if binning else ()
    known = {name: set(bins.categories) for name, bins in zip(schema.names, features, strict=False)}
    return Wanted(schema.needed if schema.named else (), known, kept=kept)


def typed_as(schema: Schema, frame: pd.DataFrame, file: TableFile) -> Table:
    """A file's rows, with each column as the model knows it."""
    if not (schema.named and set(schema.needed) <= set(frame.columns)):
        # Without a header there is only the order, and only an exact count makes that safe.
        by_order = file.lacks_header or not schema.named
        if by_order and frame.shape[1] == len(schema.names):
            frame = frame.set_axis(list(schema.names), axis=1)
            if file.lacks_header:
                file.tell("It has no header, so its columns are taken in the model's order.")
        elif schema.named:
            file.require(frame, schema.needed, "the model needs it")
    with file.locating(frame):
        return read_table(
            frame, schema._replace(types=file.settled_spelling.types_for(frame, schema))
        )
