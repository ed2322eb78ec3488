"""Groups of rows, as the user gives them or as a repeated identifier implies."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
lazy from scipy.sparse import coo_array, csgraph

from awe_automl.data import AnyArray
from awe_automl.data.columns import Column

# Among many identifiers, one with this share of the rows stands for "unknown".
_PLACEHOLDER_SHARE, _MANY_IDENTIFIERS = 0.2, 20
# A joined group with more of the rows than this would swamp whichever fold it fell in.
_LARGEST_JOINED_SHARE = 1 / 4


class Groups(NamedTuple):
    ids: AnyArray  # for each row; negative if it is in no group
    source: str | None = None  # the columns that they come from, unless the user gave them


def read_groups(groups: Any, n_rows: int) -> AnyArray | None:
    """A number for each row's group."""
    if groups is None:
        return None
    labels = np.asarray(groups, dtype=object if isinstance(groups, (list, tuple)) else None)
    if labels.shape not in ((n_rows,), (n_rows, 1)):
        got = f"the name {groups!r}" if isinstance(groups, str) else f"shape {labels.shape}"
        raise ValueError(
            f"groups needs one label for each of the {n_rows:,} rows; got {got}. Pass a column, "
            "such as X['customer']."
        )
    ids, distinct = pd.factorize(labels.ravel(), sort=True)
    if (ids < 0).any():
        raise ValueError(
            f"groups is missing in {(ids < 0).sum():,} rows, first in row {ids.argmin()}. Give "
            "each of them a group, its own if it belongs to no other."
        )
    if len(distinct) < 2:
        raise ValueError("groups has only one group, so none can be held out. Leave groups out.")
    return ids


def _repeats_of(column: Column) -> AnyArray | None:
    """Each row's id where its value repeats, and -1 elsewhere; None if no value does."""
    column = column.as_categories()
    if column.ids is None:
        return None
    sizes = np.bincount(column.ids + 1)
    repeated = sizes > 1
    repeated[0] = False  # missing values
    if np.count_nonzero(sizes) >= _MANY_IDENTIFIERS:
        repeated &= sizes < _PLACEHOLDER_SHARE * len(column.ids)
    return np.where(repeated[column.ids + 1], column.ids, -1) if repeated.any() else None


def _linked(first: AnyArray, second: AnyArray) -> AnyArray:
    """Rows that share a group of either kind, directly or through other rows."""
    offset, both = first.max() + 1, (first >= 0) & (second >= 0)
    n_nodes = offset + second.max() + 1
    links = coo_array((both[both], (first[both], second[both] + offset)), (n_nodes, n_nodes))
    components: AnyArray = csgraph.connected_components(links, directed=False)[1]
    nodes = np.where(first >= 0, first, second + offset)
    return np.where((first >= 0) | (second >= 0), components[nodes], -1)


def _largest(ids: AnyArray) -> int:
    return int(np.bincount(ids[ids >= 0]).max())


def joined_if_apart(first: AnyArray, second: AnyArray) -> AnyArray | None:
    """Groups that keep both kinds whole; None if they chain up, and leave little to hold out."""
    joined = _linked(first, second)
    allowed = max(_largest(first), _LARGEST_JOINED_SHARE * len(first))
    return joined if _largest(joined) <= allowed else None


def groups_of(given: AnyArray | None, identifiers: Sequence[Column]) -> Groups | None:
    """The given groups, joined wherever an identifier repeats across them."""
    ids, names = given, []
    for column in identifiers:
        if (repeats := _repeats_of(column)) is None:
            continue
        if (joined := repeats if ids is None else joined_if_apart(ids, repeats)) is not None:
            ids = joined
            names.append(column.name)
    return None if ids is None else Groups(ids, " and ".join(names) if given is None else None)
