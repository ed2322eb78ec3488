"""The fitted model: everything that predictions, explanations, reports and files are made from."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from awe_automl.binning.coding import Binning
from awe_automl.data import LEAST_ROWS, AnyArray, Codes, Floats, read_only
from awe_automl.data.table import Schema, Table, read_table
from awe_automl.model.calibration import Calibration
from awe_automl.model.counts import Counts
from awe_automl.model.links import Link
from awe_automl.model.predictor import Predictor
from awe_automl.model.target import Classes, Target
from awe_automl.model.validation import Validation


class RowWeights(NamedTuple):
    """What sums of weights mean in rows."""

    usual: float = 1.0  # the weight of a usual training row
    least_shown: float = LEAST_ROWS  # a group of this weight has at least ten rows


@dataclass(frozen=True, eq=False)
class Batch:
    """Rows that a model has read and binned, and the threads that may work on them."""

    table: Table
    codes: Codes
    n_threads: int = 1

    def __len__(self) -> int:
        return self.table.n_rows

    def take(self, rows: AnyArray) -> Batch:
        return Batch(self.table.take(rows), self.codes[rows], self.n_threads)


class Terms(NamedTuple):
    """`base + contributions.sum(axis=1) + calibration` equals `outputs`, in the link's units."""

    base: Floats  # (K,)
    contributions: Floats  # (rows, features, K)
    calibration: Floats  # (rows, K)
    outputs: Floats  # (rows, K)
    stretch: Floats  # (rows,): what calibration multiplied the predictor's contributions by


@dataclass(frozen=True, eq=False)
class FittedModel:
    """A model of counted combinations, with K outputs: one for each class, or one for a number.

    `binning` turns a frame into codes, `predictor` those into scores, `calibration` those into
    outputs, and `link` those into probabilities or numbers.
    """

    binning: Binning
    predictor: Predictor
    link: Link
    calibration: Calibration
    target: Target
    # The training rows of each feature's codes, in the order of `Binning.count`.
    bin_counts: Counts
    row_weights: RowWeights = RowWeights()  # noqa: RUF009
    validation: Validation | None = None

    def __post_init__(self) -> None:
        totals = self.totals.sums
        n_lines = sum(self.binning.n_codes) + len(self.binning.features)
        if (
            self.bin_counts.sums.shape != (n_lines, len(totals))
            or self.target.n_classes not in (0, len(totals))
            or self.calibration.biases.shape != (self.target.n_outputs,)
        ):
            raise ValueError("the model's parts do not match in their bins or classes")
        read_only(self.bin_counts.sums)

    @property
    def schema(self) -> Schema:
        return self.binning.schema

    @property
    def totals(self) -> Counts:
        """All the training rows, as one group."""
        return self.predictor.totals

    @cached_property
    def is_weighted(self) -> bool:
        """Whether counts are sums of weights that cannot be read as numbers of rows."""
        return self.row_weights.usual != 1 or bool((self.bin_counts.sizes % 1).any())

    def code_counts(self, feature: int) -> Counts:
        """The training rows that had no bin in a feature, and then those of each code."""
        return self.bin_counts[self.binning.lines_of(feature)]

    def read(self, X: Any, n_threads: int = 1, owner: str = "the model") -> Batch:
        """Read and bin a frame, once for all that a call needs. Errors name the `owner`."""
        table = read_table(X, self.schema, owner)
        return Batch(table, self.binning.encode(table, n_threads), n_threads)

    def _for_each_class(self, scores: Floats) -> Floats:
        return self.target.for_each_class(scores, self.link.pair_total)

    def calibrated(self, scores: Floats) -> Floats:
        """Outputs (rows, K) in the link's units, from the predictor's scores."""
        return self.calibration.apply(self._for_each_class(scores))

    def outputs(self, batch: Batch) -> Floats:
        """(rows, K), in the link's units."""
        return self.calibrated(self.predictor.scores(batch.codes, batch.n_threads))

    def predictions(self, batch: Batch) -> Floats:
        """(rows, K): the probability of each class, or the number."""
        return self.predictions_of(batch.codes, batch.n_threads)

    def predictions_of(self, codes: Codes, n_threads: int = 1) -> Floats:
        return self.link.inverse(self.calibrated(self.predictor.scores(codes, n_threads)))

    def chosen(self, predictions: Floats) -> AnyArray:
        """The position of the output that each row is about: its class, or the number."""
        if isinstance(self.target, Classes):
            return self.target.choose(predictions)
        return np.zeros(len(predictions), dtype=np.intp)

    def decisions(self, predictions: Floats) -> AnyArray:
        """(rows,): the label, or the number."""
        if isinstance(self.target, Classes):
            return np.asarray(self.target.labels[self.target.choose(predictions)])
        return predictions[:, 0]

    def prediction_columns(self, predictions: Floats) -> dict[str, Any]:
        """`prediction`, and `probability_<label>` for each class."""
        columns = {"prediction": self.decisions(predictions)}
        if isinstance(self.target, Classes):
            columns |= self.target.probability_columns(predictions)
        return columns

    def terms(self, batch: Batch, shapley: bool = False) -> Terms:
        """The outputs, as sums of their parts. Those are exact Shapley values if asked."""
        explain = self.predictor.shapley_values if shapley else self.predictor.contributions
        scores, by_feature, base, rest = explain(batch.codes, batch.n_threads)
        scores, base = self._for_each_class(scores), self._for_each_class(base)
        outputs = self.calibration.apply(scores)
        start, slopes = self.calibration.straightened(base, scores, exact=shapley)
        if (slopes != 1).any():
            by_feature *= slopes[:, None, None]
        explained = slopes[:, None] * (scores - base - rest)
        contributions = self.target.for_each_class(by_feature)
        return Terms(start, contributions, outputs - start - explained, outputs, slopes)
