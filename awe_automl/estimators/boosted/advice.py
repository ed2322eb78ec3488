"""Monotonic advice: reading it, and reporting where the data contradicted it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from awe_automl.data import AnyArray, Floats
from awe_automl.data.table import Table, positions_of
from awe_automl.explanation.engines import sizes_of
from awe_automl.explanation.evidence import Evidence
from awe_automl.explanation.overview import Overview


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


def violation_table(evidence: Evidence, rounds: AnyArray, corrections: Floats) -> pd.DataFrame:
    """`corrections` has each split's low child, then both sides' steps before and after."""
    overview, lattice = Overview(evidence), evidence.engine.lattice
    lows = corrections[:, 0].astype(np.intp)
    splits = overview.link_to[lows]
    links = overview.with_ancestors(splits)
    _, combinations = evidence.follow(overview.parents[links].tolist(), links.tolist())
    own = lattice.describe_links(splits.tolist(), evidence.binning.n_codes)
    first_nodes = overview.children[: 2 * len(rounds) : 2]
    sizes = sizes_of(lattice.sums, evidence.n_classes)
    steps = ("low_before", "high_before", "low_after", "high_after")
    return pd.DataFrame(
        {
            "round": rounds[np.searchsorted(first_nodes, lows, "right") - 1],
            "feature": [overview.names[feature] for _, feature, _ in own],
            "context": [evidence.text(combinations[node]) for node in overview.parents[splits]],
            "condition": [evidence.text({feature: codes}) for _, feature, codes in own],
            "low_n": sizes[lows],
            "high_n": sizes[lows + 1],
            **dict(zip(steps, corrections[:, 1:].T, strict=True)),
        }
    )
