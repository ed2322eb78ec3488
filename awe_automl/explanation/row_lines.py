"""The counted combinations that one row meets, with what each added to its prediction."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from awe_automl.data import Floats
from awe_automl.explanation.waterfall import ROUNDING_SHARE
from awe_automl.model.counts import Counts
from awe_automl.model.lattice import Combination


class RowLines(NamedTuple):
    """Contributions are the predictor's, before calibration stretches them."""

    combinations: list[Combination]
    counts: Counts
    weights: Floats  # which sum to 1 over all the lines of a row
    contributions: Floats

    def take(self, order: Any) -> RowLines:
        return RowLines(
            [self.combinations[line] for line in order],
            self.counts[order],
            self.weights[order],
            self.contributions[order],
        )

    def summing_to(self, total: float, all_rows: Counts) -> RowLines:
        """The same lines, with what they lack of a total on the line of all rows."""
        lacking = total - self.contributions.sum()
        if abs(lacking) <= ROUNDING_SHARE * np.abs(self.contributions).sum():
            return self
        if {} in self.combinations:
            is_all = np.array([not combination for combination in self.combinations])
            return self._replace(contributions=self.contributions + lacking * is_all)
        return RowLines(
            [*self.combinations, {}],
            replace(self.counts, sums=np.vstack([self.counts.sums, all_rows.sums])),
            np.append(self.weights, 0.0),
            np.append(self.contributions, lacking),
        )


class Setting(NamedTuple):
    """Conditions on other features, under which one feature added something."""

    conditions: Combination
    codes: int  # of the feature itself, among which is the row's
    counts: Counts  # two groups: all that meet the conditions, and those of them with these codes


class RowView(ABC):
    """One row's way through a model, for one output."""

    @abstractmethod
    def lines(self, feature: int | None = None) -> RowLines:
        """All that the row meets or, with a feature, those that it added to, and how much."""

    @abstractmethod
    def steps(self) -> tuple[Floats, Floats]:
        """The weight of rows behind each step of the score, and the step. Quicker than `lines`."""

    @abstractmethod
    def strongest_setting(self, feature: int, sign: float) -> Setting | None:
        """Where a feature added most in one direction; None if that was by itself."""
