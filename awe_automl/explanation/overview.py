"""A model as a whole, from its counts alone."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import pandas as pd

from awe_automl.binning.conditions import bin_labels
from awe_automl.data import AnyArray, Floats
from awe_automl.data.table import positions_of
from awe_automl.explanation.evidence import Evidence
from awe_automl.explanation.sentences import Reasons
from awe_automl.model.counts import Counts
from awe_automl.model.fitted import FittedModel


class Overview(ABC):
    """Summaries of a model's parts, each weighted by the training rows that meet it.

    They name no category that has less weight than `least_named`.
    """

    def __init__(self, model: FittedModel, least_named: float = 0.0) -> None:
        self.model, self.evidence = model, Evidence(model, least_named)
        self.names = model.binning.names

    @abstractmethod
    def _feature_squares(self) -> Floats:
        """For each feature, the mean square of what it adds to the training rows."""

    @abstractmethod
    def _pair_squares(self) -> tuple[AnyArray, AnyArray, Floats]:
        """Two features, and the share of all squares that a part with both has. Pairs repeat."""

    @abstractmethod
    def _effects_of(self, feature: int) -> Floats:
        """(codes, K): what each code adds, with the other features as in training."""

    @abstractmethod
    def combinations(self, top: int, label: Any, least_rows: float) -> Reasons:
        """Those of `least_rows` or more that move the training rows' predictions most."""

    def default_output(self, label: Any) -> int:
        return self.model.target.output_of(label, self.model.target.n_outputs - 1)

    def importances(self) -> Floats:
        totals = self._feature_squares()
        return totals / totals.sum() if totals.sum() else totals

    def pairs(self, top: int) -> pd.DataFrame:
        one, other, shares = self._pair_squares()
        names = np.array(self.names, dtype=object)
        ids, distinct = pd.factorize(np.minimum(one, other) * len(names) + np.maximum(one, other))
        strengths = np.bincount(ids, shares).astype(np.float64)
        order = np.argsort(-strengths, kind="stable")[:top]
        first, second = np.divmod(distinct[order], len(names))
        return pd.DataFrame(
            {"first": names[first], "second": names[second], "strength": strengths[order]}
        )

    def by_code(self, feature: int) -> tuple[Counts, Floats]:
        """A feature's counts and effects, each with a line for every code."""
        return self.model.code_counts(feature)[1:], self._effects_of(feature)

    def effects(self, feature: Any, label: Any) -> pd.DataFrame:
        (position,) = positions_of([feature], self.names, "feature")
        output = self.default_output(label)
        counts, effects = self.by_code(position)
        bins = self.model.binning.features[position]
        labels = [f"({bins.ignored})"] * bins.n_codes if bins.ignored else bin_labels(bins)
        statistics = self.evidence.statistics(counts, output)
        return pd.DataFrame({"bin": labels, **statistics, "effect": effects[:, output]})
