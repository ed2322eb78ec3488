"""Reads monotonic rules and advice as a direction for each column."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from awe_automl.data.table import Table, positions_of
from awe_automl.estimators.training import Training

Advice = Mapping[Any, int] | Sequence[int] | None


def directions_of(advice: Any, parameter: str, table: Table, n_classes: int) -> list[int]:
    """+1, -1 or 0 for each column; empty if there is no advice."""
    names = table.names
    if advice is None:
        return []
    if not isinstance(advice, Mapping):
        if np.shape(advice) != (len(names),):
            raise ValueError(
                f"{parameter} must map columns to +1 or -1, or list a direction for each of the "
                f"{len(names)} columns; got {advice!r}."
            )
        advice = dict(zip(names, advice, strict=True))
    directions = [0] * len(names)
    for position, direction in zip(
        positions_of(advice, names, parameter), advice.values(), strict=True
    ):
        if direction not in (-1, 0, 1):
            raise ValueError(
                f"{parameter} for {names[position]!r} must be +1 (increasing) or -1 (decreasing); "
                f"got {direction!r}."
            )
        column_type = table.columns[position].type
        if direction and column_type.kind == "category" and not column_type.ordered:
            raise ValueError(
                f"{parameter} names {names[position]!r}, whose categories are unordered. Give "
                "it numbers or an ordered pandas Categorical, or leave it out."
            )
        directions[position] = int(direction)
    if any(directions) and n_classes > 2:
        raise ValueError(
            f"{parameter} needs a number or two classes as the target, but y has more than two "
            f"classes ({n_classes}). Leave it out, or model one class against the rest."
        )
    return directions if any(directions) else []


def ruled_features(advice: Advice, parameter: str, table: Table) -> list[int]:
    """The columns that have a direction."""
    return np.flatnonzero(directions_of(advice, parameter, table, 0)).tolist()


def score_directions(advice: Advice, parameter: str, table: Table, training: Training) -> list[int]:
    """The directions of the core's score, which is that of the class that sorts last."""
    signs = directions_of(advice, parameter, table, training.n_classes)
    return [-sign if training.descending else sign for sign in signs]
