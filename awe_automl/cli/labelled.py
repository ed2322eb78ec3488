"""The training rows of a file: their target, and their features with a word on each surprise."""

from dataclasses import dataclass

import click
import numpy as np
import pandas as pd

from awe_automl.data import AnyArray, show_few
from awe_automl.data.columns import Column
from awe_automl.data.files import TableFile, Wanted
from awe_automl.data.files.spellings import mistyped, read_target, with_proved_decimal
from awe_automl.data.identifiers import without_identifiers
from awe_automl.data.number_text import is_code
from awe_automl.data.table import Table, type_table
from awe_automl.data.targets import task_of

# With more classes than this share of the rows, nearly every class has one row.
_MOST_CLASSES_A_ROW, _ROWS_TO_TELL = 0.5, 20


@dataclass
class Labelled:
    """The rows of a file that have a target."""

    frame: pd.DataFrame
    y: AnyArray
    classify: bool

    def typed(self, file: TableFile) -> Table:
        with file.locating(self.frame):
            table = type_table(self.frame, spelling=file.spelling)
        for column in table.columns:
            self._tell_of_reading(column, file)
        for column in without_identifiers(table)[1]:
            file.tell(f"{column.name!r} identifies a row or a person, so it is not used.")
        return table

    def _tell_of_reading(self, column: Column, file: TableFile) -> None:
        if column.ids is None:
            return
        if column.type.kind != "category":
            rows = np.flatnonzero(column.ids >= 0)
            first = file.place(self.frame.index[int(rows[0])])
            file.tell(
                f"{column.name!r} holds {column.type.kind}s, but {len(rows):,} cell(s) are read as "
                f"words: {show_few(column.words, 3)}, first on {first}."
            )
        elif codes := [
            word for word in column.words[:1000] if isinstance(word, str) and is_code(word)
        ]:
            file.tell(
                f"{column.name!r} has digits such as {codes[0]!r}, so it holds codes, not amounts."
            )


def _task(
    target: str, labels: AnyArray, numbers: AnyArray | None, given: str | None, file: TableFile
) -> str:
    task = given or task_of(labels if numbers is None else numbers)
    if task == "regression":
        if numbers is None:
            raise ValueError(
                f"--task regression needs numbers, but {target!r} has "
                f"{show_few(pd.unique(labels).tolist(), 3)}."
            )
        return task
    n_classes = len(pd.unique(labels))
    if n_classes == 1:
        raise ValueError(
            f"The target {target!r} has only one class, {labels.tolist()[0]!r}. If an empty cell "
            "stands for the other class, fill those cells in."
        )
    if task is None:
        raise ValueError(
            f"The target {target!r} has {n_classes:,} different whole numbers, which may be "
            "amounts or classes. Pass --task regression or --task classification."
        )
    if n_classes > _MOST_CLASSES_A_ROW * len(labels) and len(labels) >= _ROWS_TO_TELL:
        raise ValueError(
            f"The target {target!r} has {n_classes:,} classes in {len(labels):,} rows, such as "
            f"{show_few(labels.tolist(), 3)}, so there is nothing to learn each from. Name another "
            "with --target or, if it holds amounts, make them numbers and pass --task regression."
        )
    if given is None and numbers is not None and n_classes > 2:
        file.tell(
            f"Took the {n_classes} values of {target!r}, {numbers.min():g} to {numbers.max():g}, "
            "as classes. If they are counts or amounts, pass --task regression."
        )
    return task


def read_labelled(
    file: TableFile,
    target: str,
    task: str | None,
    drop: tuple[str, ...] = (),
    features: Wanted | None = None,
) -> Labelled:
    """Every other column is a feature, unless `features` lists those that a model needs."""
    wanted = Wanted([target], uses_all=True, dropped=drop)
    if features is not None:
        wanted = Wanted([target, *features.names], features.known_words)
    frame = file.read(wanted)
    file.require(frame, [target], "--target")
    file.require(frame, drop, "--drop")
    if features is None and not file.is_typed:
        file.spelling = with_proved_decimal(frame.drop(columns=list(drop)), file.spelling)
    labelled = frame[target].notna()
    if not labelled.any():
        raise ValueError(
            f"The target {target!r} is empty in every row. Name another with --target."
        )
    if not labelled.all():
        first = file.place(labelled.idxmin())
        click.echo(
            f"Left out {(~labelled).sum():,} rows that have no {target} (it is empty, or a mark "
            f"such as NA), first on {first}."
        )
        frame = frame[labelled]
    with file.locating(frame):
        labels, numbers = read_target(frame[target], file.spelling)
    # Test rows are judged by the training rows' task, however few they are.
    classify = (
        task
        if features is not None and (task == "classification" or numbers is not None)
        else _task(target, labels, numbers, task, file)
    ) == "classification"
    others = frame.drop(columns=[target, *drop])
    if not len(others.columns):
        raise ValueError(
            f"There is no column to predict {target!r} from. Check --drop and --delimiter."
        )
    texts: list[str] = [] if file.is_typed else others.select_dtypes("str").columns.tolist()
    for name in texts:
        for rare, common in mistyped(others[name]).items():
            file.tell(f"Read {rare!r} as {common!r} in {name}.")
            others[name] = others[name].replace(rare, common)
    return Labelled(others, labels if classify or numbers is None else numbers, classify)
