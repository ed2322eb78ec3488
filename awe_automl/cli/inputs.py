"""The files and models that commands are given."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
import pandas as pd

from awe_automl import persistence
from awe_automl.data import AnyArray, show_few
from awe_automl.data.columns import Spelling
from awe_automl.data.files import (
    TableFile,
    has_no_header,
    mistyped,
    read_target,
    refuse_other_marks,
)
from awe_automl.data.table import Schema, Table, column_names, read_table, type_table
from awe_automl.data.targets import task_of


def table_file(path: Path, decimal: str | None, date_order: str | None, **layout: Any) -> TableFile:
    return TableFile(path, spelling=Spelling(decimal, date_order), **layout)


def open_model(location: str) -> Any:
    if Path(location).is_file():
        return persistence.load(location)
    if not Path(location).is_dir() and ":/" not in location:
        raise FileNotFoundError(
            f"There is no model file {location!r}. Give a path, or a URI such as "
            "models:/name/latest."
        )
    from awe_automl.mlflow import load_model

    return load_model(location)


def known_words(model: Any) -> dict[str, set[Any]]:
    features = model.binning_.features if hasattr(model, "binning_") else []
    return {
        name: set(bins.categories)
        for name, bins in zip(model.schema_.names, features, strict=False)
    }


def typed_as(schema: Schema, frame: pd.DataFrame, file: TableFile) -> Table:
    """A file's rows, with each column as the model knows it."""
    names = column_names(frame) or []
    headless = not file.is_parquet and has_no_header(names)
    if schema.named and not set(schema.needed) <= set(names):
        # Without a header there is only the order, and only an exact count makes that safe.
        if not (headless and len(names) == len(schema.names)):
            file.require(frame, schema.needed, "the model needs it")
        frame = frame.set_axis(schema.names, axis=1)
    elif headless and has_no_header(schema.names) and len(names) == len(schema.names):
        frame = frame.set_axis(schema.names, axis=1)
    if file.spelling.decimal is None:
        refuse_other_marks(frame, schema)
    return read_table(
        frame, schema._replace(types=[file.spelling.apply(own) for own in schema.types])
    )


@dataclass
class Labelled:
    """The rows of a file that have a target."""

    frame: pd.DataFrame
    y: AnyArray
    classify: bool

    def typed(self, file: TableFile) -> Table:
        return type_table(self.frame, spelling=file.spelling)


def read_labelled(
    file: TableFile, target: str, task: str | None, drop: tuple[str, ...] = ()
) -> Labelled:
    frame = file.read().rename(columns=str)
    file.require(frame, [target], "--target")
    file.require(frame, drop, "--drop")
    labelled = frame[target].notna()
    if not labelled.any():
        raise ValueError(
            f"The target {target!r} is empty in every row. Name another with --target."
        )
    if not labelled.all():
        click.echo(
            f"Left out {(~labelled).sum():,} rows of {file.path.name} that have no {target}."
        )
        frame = frame[labelled]
    labels, numbers = read_target(frame[target], file.spelling)
    task = task or task_of(labels if numbers is None else numbers)
    if task is None:
        raise ValueError(
            f"The target {target!r} has {len(pd.unique(labels)):,} different whole "
            "numbers, which may be "
            "amounts or classes. Pass --task regression or --task classification."
        )
    if task == "regression" and numbers is None:
        raise ValueError(
            f"--task regression needs numbers, but {target!r} has "
            f"{show_few(pd.unique(labels).tolist(), 3)}."
        )
    # A separator at the end of each line leaves a column with neither a name nor values.
    unnamed = [name for name in frame.columns if has_no_header([name])]
    strays = [name for name in unnamed if frame[name].isna().all() and name == frame.columns[-1]]
    features = frame.drop(columns=[target, *drop, *strays])
    if not len(features.columns):
        raise ValueError(
            f"There is no column to predict {target!r} from. Check --drop and --delimiter."
        )
    texts: list[str] = [] if file.is_parquet else features.select_dtypes("str").columns.tolist()
    for name in texts:
        for rare, common in mistyped(features[name]).items():
            click.echo(f"Read {rare!r} as {common!r} in {name}.", err=True)
            features[name] = features[name].replace(rare, common)
    classify = task == "classification"
    return Labelled(features, labels if classify or numbers is None else numbers, classify)
