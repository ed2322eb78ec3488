"""What the user asked of a table model, in the form that its fit works with."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from awe_automl.data.table import positions_of
from awe_automl.estimators.losses import Loss
from awe_automl.estimators.tree_fitting import UNLIMITED

Features = tuple[int, ...]


class TableSettings(NamedTuple):
    loss: Loss
    max_order: int
    interactions: list[Features] | None
    max_terms: int
    max_lines: int
    learning_rate: float | str
    l2_regularization: float | str
    directions: list[int]  # one for each feature, or none
    n_threads: int

    @property
    def has_limits(self) -> bool:
        return min(self.max_terms, self.max_lines) < UNLIMITED


def _is_list(value: Any) -> bool:
    return isinstance(value, Collection) and not isinstance(value, (str, bytes))


def read_interactions(given: Any, names: Sequence[str], max_order: int) -> list[Features] | None:
    """The positions of the columns of each combination."""
    if given is None:
        return None
    if not (_is_list(given) and all(map(_is_list, given))):
        raise ValueError(
            f"interactions must be a list of pairs or triples of columns, such as "
            f"[('age', 'income')]; got {given!r}."
        )
    found = []
    for columns in given:
        features = tuple(sorted(positions_of(list(columns), names, "interactions")))
        if len(features) not in (2, 3) or len(set(features)) < len(features):
            raise ValueError(
                f"Each of interactions must name two or three different columns; got {columns!r}."
            )
        if len(features) > max_order:
            raise ValueError(
                f"interactions has {columns!r}, but max_order is {max_order}. Raise max_order, "
                "or leave that combination out."
            )
        found.append(features)
    return list(dict.fromkeys(found))
