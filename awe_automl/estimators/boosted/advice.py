"""Reads monotonic rules and advice as a direction for each column."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from awe_automl.data.table import Table, positions_of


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
