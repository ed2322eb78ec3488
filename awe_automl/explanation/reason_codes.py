"""For a whole batch, the few things that counted most in one direction, in the user's words."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from awe_automl.data import AnyArray, Floats
from awe_automl.data.table import positions_of
from awe_automl.explanation.waterfall import ROUNDING_SHARE


def _check_mapping(parameter: str, mapping: Any, example: str) -> None:
    if mapping is not None and not isinstance(mapping, Mapping):
        raise TypeError(f"{parameter} must be a mapping, such as {example}; got {mapping!r:.60}.")


def _grouped(names: Sequence[str], groups: Mapping[str, Any]) -> list[str]:
    """For each feature, the name of its group, or else its own."""
    group_of: dict[int, str] = {}
    for group, columns in groups.items():
        listed = columns if pd.api.types.is_list_like(columns) else [columns]
        for feature in positions_of(listed, names, f"groups[{group!r}]"):
            if group_of.setdefault(feature, str(group)) != str(group):
                raise ValueError(
                    f"groups has {names[feature]!r} in both {group_of[feature]!r} and {group!r}, "
                    "so it would count twice. Put it in one."
                )
    for feature, name in enumerate(names):
        if feature not in group_of and name in groups:
            raise ValueError(
                f"The group {name!r} has the name of a column that is not in it. Add that column "
                "to the group, or rename the group."
            )
    return [group_of.get(feature, name) for feature, name in enumerate(names)]


def _words(
    names: Sequence[str], groups: Mapping[str, Any], text: Mapping[Any, str]
) -> dict[str, str]:
    """The user's text, by the name of its group or feature."""
    for key, wording in text.items():
        if not isinstance(wording, str):
            raise TypeError(f"text[{key!r}] must be text; got {wording!r:.60}.")
    columns = [key for key in text if key not in groups]
    features = positions_of(columns, names, "text")
    named = {key: names[feature] for key, feature in zip(columns, features, strict=True)}
    return {named.get(key, str(key)): wording for key, wording in text.items()}


class Wording(NamedTuple):
    """The reasons that can be given, and the one that each feature counts toward."""

    reasons: pd.Index[str]
    of_features: AnyArray

    @classmethod
    def of(
        cls, names: Sequence[str], groups: Mapping[str, Any] | None, text: Mapping[Any, str] | None
    ) -> Self:
        _check_mapping("groups", groups, "{'Late payments': ['late_30', 'late_90']}")
        _check_mapping("text", text, "{'debt': 'Debt is too high'}")
        words = _words(names, groups or {}, text or {})
        worded = [words.get(name, name) for name in _grouped(names, groups or {})]
        positions, reasons = pd.factorize(pd.Index(worded, dtype="str"))
        return cls(reasons, positions)

    def totals(self, by_feature: Floats) -> Floats:
        """(rows, reasons), from (rows, features)."""
        if len(self.reasons) == len(self.of_features):
            return by_feature
        order = np.argsort(self.of_features, kind="stable")
        starts = self.of_features[order].searchsorted(np.arange(len(self.reasons)))
        return np.add.reduceat(by_feature[:, order], starts, axis=1)


def code_frame(
    pushes: Floats, wording: Wording, top: int, index: pd.Index[Any] | None
) -> pd.DataFrame:
    """The `top` largest of each row's `pushes` (rows, features) above 0. Overwrites those."""
    rounding = ROUNDING_SHARE * np.abs(pushes).max(axis=1)
    left, rows = wording.totals(pushes), np.arange(len(pushes))
    columns: dict[str, Any] = {}
    for rank in range(1, top + 1):
        best = left.argmax(axis=1)
        amounts = left[rows, best]
        left[rows, best] = 0
        counts = amounts > rounding
        reasons = wording.reasons.array.take(np.where(counts, best, -1), allow_fill=True)
        columns[f"reason_{rank}"] = reasons
        columns[f"contribution_{rank}"] = np.where(counts, amounts, np.nan)
    return pd.DataFrame(columns, index=index, copy=False)
