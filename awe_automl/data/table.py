"""A table of typed columns, and the matching of new data to a model's columns."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from awe_automl.data import AnyArray, Floats, show_few
from awe_automl.data.cells import Cells, as_frame_or_array, columns_of
from awe_automl.data.columns import (
    IGNORED,
    MIXED,
    Column,
    ColumnType,
    Spelling,
    ambiguous_number,
    read_column,
    type_column,
)
from awe_automl.data.number_text import read_numeral


class Schema(NamedTuple):
    """A model's columns. If `named`, frames are matched to them by name.

    `odd_labels` says that the training frame's labels were not all text.
    """

    names: tuple[str, ...]
    types: tuple[ColumnType, ...]
    named: bool
    odd_labels: bool = False

    @property
    def needed(self) -> list[str]:
        """The columns that the model uses."""
        columns = zip(self.names, self.types, strict=True)
        return [name for name, column_type in columns if column_type != IGNORED]


@dataclass(slots=True)
class Table:
    """Typed columns. Estimators accept one as X, so that a frame is typed only once."""

    columns: list[Column]
    n_rows: int
    named: bool
    # The array of floats that the columns are views of, if there is one.
    source: Floats | None = None
    # Whether it came from a frame with labels that are not text, such as numbers or tuples.
    odd_labels: bool = False
    # What a frame of new data calls its rows, and each of these columns.
    index: pd.Index[Any] | None = None
    labels: pd.Index[Any] | None = None

    def __len__(self) -> int:
        return self.n_rows

    @property
    def shape(self) -> tuple[int, int]:
        return self.n_rows, len(self.columns)

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def schema(self) -> Schema:
        types = tuple(column.type for column in self.columns)
        return Schema(tuple(self.names), types, self.named, self.odd_labels)

    def numbers(self) -> Floats:
        """(rows, features), with NaN for cells that are not numbers. It may be the user's array."""
        if self.source is not None and all(column.type.kind == "number" for column in self.columns):
            return self.source
        blank = np.full(self.n_rows, np.nan)
        by_column = [blank if column.numbers is None else column.numbers for column in self.columns]
        return np.array(by_column).T

    def take(self, rows: AnyArray) -> Table:
        """The rows at these positions."""
        columns = [column.take(rows) for column in self.columns]
        index = None if self.index is None else self.index[rows]
        return replace(self, columns=columns, n_rows=len(rows), source=None, index=index)


def positions_of(columns: Iterable[Any] | None, names: Sequence[str], parameter: str) -> list[int]:
    """Where the columns named by a parameter are. They may be names, positions or a mask.

    Whole numbers are positions, unless each of them is the label of a column.
    """
    wanted = [] if columns is None else [columns] if isinstance(columns, str) else list(columns)
    if len(wanted) == len(names) and all(str(flag) in ("True", "False") for flag in wanted):
        return [position for position, flag in enumerate(wanted) if flag]
    positions = []
    are_labels = all(str(column) in names for column in wanted)
    for column in wanted:
        if (
            not are_labels
            and isinstance(column, Integral)
            and -len(names) <= int(column) < len(names)
        ):
            positions.append(int(column) % len(names))
        elif str(column) in names:
            positions.append(names.index(str(column)))
        else:
            raise ValueError(
                f"{parameter} names the unknown column {column!r}. Use a position below "
                f"{len(names)}, or one of {show_few(names)}."
            )
    return positions


def column_names(X: pd.DataFrame | AnyArray) -> list[str] | None:
    if not isinstance(X, pd.DataFrame):
        return None
    labels: list[Any] = X.columns.to_numpy(dtype=object).tolist()
    return None if labels == list(range(len(labels))) else [str(label) for label in labels]


def refuse_repeats(names: Sequence[str], among: Sequence[str]) -> None:
    if len(set(names)) < len(names):
        counts = Counter(names)
        if repeated := [name for name in dict.fromkeys(among) if counts[name] > 1]:
            raise ValueError(
                f"X has more than one column named {show_few(repeated)}. Rename or drop the copies."
            )


def type_table(
    X: Any,
    categorical: Iterable[Any] | None = None,
    parameter: str = "categorical_features",
    spelling: Spelling = Spelling(),  # noqa: B008
    by_cell: bool = False,
) -> Table:
    """Type the columns of training data.

    `categorical` lists those that are unordered. With `by_cell`, a number stays a number however
    many words are beside it.
    """
    if isinstance(X, Table):
        return _with_categories(X, positions_of(categorical, X.names, parameter))
    X = as_frame_or_array(X)
    given = column_names(X)
    names = given or [f"x{position}" for position in range(X.shape[1])]
    refuse_repeats(names, names)
    forced = set(positions_of(categorical, names, parameter))
    cells = columns_of(X)
    columns = [
        read_column(name, cells[position], MIXED)
        if by_cell and cells[position].numbers is not None and cells[position].ids is not None
        else type_column(name, cells[position], spelling, position in forced)
        for position, name in enumerate(names)
    ]
    if spelling.decimal is None and any(column.type.decimal == "," for column in columns):
        for column, as_given in zip(columns, cells, strict=True):
            _refuse_doubtful_points(column, as_given)
    for position in forced:
        columns[position].is_declared_feature = True
    odd_labels = isinstance(X, pd.DataFrame) and X.columns.inferred_type != "string"
    return Table(columns, len(X), given is not None, _floats_or_none(X), odd_labels)


def _floats_or_none(X: pd.DataFrame | AnyArray) -> Floats | None:
    return X if isinstance(X, np.ndarray) and X.dtype == np.float64 else None


def _refuse_doubtful_points(column: Column, cells: Cells) -> None:
    """Beside columns with decimal commas, 1.234 may well be a thousand."""
    if column.type.kind == "number" and column.type.decimal is None:
        dotted = [
            text for text in cells.factorized().levels if isinstance(text, str) and "." in text
        ]
        if dotted and all((numeral := read_numeral(text)) and numeral.mark for text in dotted):
            raise ambiguous_number(column.name, dotted[0])


def _with_categories(table: Table, positions: list[int]) -> Table:
    columns = list(table.columns)
    for position in positions:
        column = columns[position]
        if column.type.kind == "number":
            column = replace(column.as_categories(), type=ColumnType("category"))
        columns[position] = replace(column, is_declared_feature=True)
    return replace(table, columns=columns, source=None)


def _labels_to_match(X: pd.DataFrame | AnyArray, schema: Schema) -> list[str] | None:
    """The labels of X as a model's names, or None if its columns are matched by position."""
    if not isinstance(X, pd.DataFrame):
        return None
    if schema.named and (given := column_names(X)) is not None:
        return given
    if not schema.odd_labels:
        return None
    # A frame labelled 0, 1, ... has the names of an array: x0, x1, ...
    labels = [str(label) if schema.named else f"x{label}" for label in X.columns.tolist()]
    return None if set(labels).isdisjoint(schema.names) else labels


def align(data: Any, schema: Schema, owner: str) -> pd.DataFrame | AnyArray:
    """The data with just a model's columns, in its order. Unused ones may hold anything."""
    X, names = as_frame_or_array(data), schema.names
    given = _labels_to_match(X, schema)
    if given is None:
        if X.shape[1] != len(names):
            raise ValueError(
                f"X has {X.shape[1]} features, but {owner} is expecting {len(names)} features as "
                f"input: {show_few(names)}."
            )
    elif tuple(given) != names:
        assert isinstance(X, pd.DataFrame)
        X = X.iloc[:, _find_columns(given, schema)]
    return X


def _find_columns(given: list[str], schema: Schema) -> list[int]:
    """Where each of a model's columns is. The first stands in for one that is not needed."""
    needed = schema.needed
    refuse_repeats(given, needed)
    position_of = {name: position for position, name in enumerate(given)}
    if absent := [name for name in needed if name not in position_of]:
        unknown = sorted(set(given) - set(schema.names))
        raise ValueError(
            f"The data lacks the column {show_few(absent)}, which the model was trained with. "
            + (f"Add it, or rename one of {show_few(unknown)}." if unknown else "Add it.")
        )
    return [position_of.get(name, 0) for name in schema.names]


def read_table(X: Any, schema: Schema, owner: str = "the model") -> Table:
    """Read new data with the types that a model learnt in training."""
    if isinstance(X, Table):
        columns = X.columns
        if schema.named and tuple(X.names) != schema.names:
            columns = [columns[position] for position in _find_columns(X.names, schema)]
        if IGNORED in schema.types:
            columns = [
                Column(name, IGNORED, None, None, []) if column_type == IGNORED else column
                for name, column_type, column in zip(
                    schema.names, schema.types, columns, strict=True
                )
            ]
        return replace(X, columns=columns, source=None)
    X = align(X, schema, owner)
    cells = columns_of(X, typed_already=True)
    columns = list(map(read_column, schema.names, cells, schema.types, strict=True))
    index, labels = X.axes if isinstance(X, pd.DataFrame) else (None, None)
    return Table(columns, len(X), schema.named, _floats_or_none(X), index=index, labels=labels)
