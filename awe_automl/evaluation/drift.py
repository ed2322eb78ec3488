"""Drift: how far new rows have moved from a model's training rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from awe_automl.binning.coding import FeatureBins
from awe_automl.data import Codes, Floats
from awe_automl.data.columns import Column
from awe_automl.drawing import DOWN, GREY, UP, draw_bars
from awe_automl.explanation.wording import amount_text
from awe_automl.model.sources import batch_for, model_of

# The customary readings of the population stability index.
MODERATE, MAJOR = 0.1, 0.25
_N_GROUPS = 10
# Among many categories, those with less than this share of the rows are joined until they have it.
_RARE = 0.05
# An empty bin counts as half a row of the smaller sample, but never as more than one row in 100.
_EMPTY_BIN_ROWS, _LEAST_SAMPLE = 0.5, 50


@dataclass
class Drift:
    """The result of `drift`.

    `features` has a line for each feature, most moved first: `psi`, the shares `missing` and
    `training_missing`, the share `unseen`, and a `shift` of "none", "moderate" or "major".
    `predictions` has a line for each class, or for the target: its `training` mean, the `current`
    mean prediction, and their difference `shift`.
    """

    features: pd.DataFrame
    predictions: pd.DataFrame
    n_rows: int

    def __repr__(self) -> str:
        features = self.features.to_string(float_format="{:.3f}".format)
        predictions = self.predictions.to_string(float_format=amount_text)
        return f"Drift of {self.n_rows:,} rows from training\n\n{features}\n\n{predictions}"

    def plot(self, top: int = 20, ax: Any = None) -> Any:
        """Draw the features that moved most, and return the axes."""
        psi = self.features["psi"].head(top)
        colours = [UP if value >= MODERATE else DOWN for value in psi]
        label = f"population stability index ({MODERATE} moderate, {MAJOR} major)"
        ax = draw_bars(ax, psi.index.tolist(), psi, label, colours)
        for bar in (MODERATE, MAJOR):
            ax.axvline(bar, color=GREY, linewidth=0.8, linestyle=":")
        return ax


def _groups(bins: FeatureBins, expected: Floats) -> Any:
    """Joins fine bins into tenths of the training rows, and rare categories into one group.

    The index grows with the number of bins even when nothing moved.
    """
    shares = expected[1:] / expected.sum()
    groups = np.arange(len(shares)) + _N_GROUPS
    n = bins.n_number_bins
    if n > _N_GROUPS:
        groups[:n] = np.minimum((np.cumsum(shares[:n]) - shares[:n] / 2) * _N_GROUPS, _N_GROUPS - 1)
    words = slice(n, n + len(bins.categories))
    if len(bins.categories) > _N_GROUPS:
        rare = shares[words] < _RARE
        groups[words][rare] = len(shares) + _N_GROUPS + np.cumsum(shares[words][rare]) * (1 / _RARE)
    return np.append(0, groups + 1)


def _stability_index(expected: Floats, actual: Floats) -> float:
    floor = _EMPTY_BIN_ROWS / max(min(expected.sum(), actual.sum()), _LEAST_SAMPLE)
    before, after = (np.maximum(counts / counts.sum(), floor) for counts in (expected, actual))
    return float((after - before) @ np.log(after / before))


def _missing(column: Column, n_rows: int) -> Any:
    missing = np.ones(n_rows, dtype=bool) if column.numbers is None else np.isnan(column.numbers)
    return missing if column.ids is None else missing & (column.ids < 0)


def _feature_line(bins: FeatureBins, expected: Floats, column: Column, codes: Codes) -> list[float]:
    """`expected` has the training rows with no bin, and then those of each code."""
    groups, missing = _groups(bins, expected), _missing(column, len(codes))
    actual = np.bincount(codes + 1, minlength=len(expected))
    return [
        _stability_index(np.bincount(groups, expected), np.bincount(groups, actual)),
        np.count_nonzero(missing) / len(codes),
        expected[bins.missing_code + 1] / expected.sum(),
        np.count_nonzero(((codes < 0) | (codes == bins.other_code)) & ~missing) / len(codes),
    ]


def drift(model: Any, X: Any) -> Drift:
    """Compare the rows of X with the training rows of a table or lattice model, or a search."""
    fitted = model_of(model, "drift")
    batch = batch_for(model, X)
    lines = {
        bins.name: _feature_line(
            bins, fitted.code_counts(j).sizes, batch.table.columns[j], batch.codes[:, j]
        )
        for j, bins in enumerate(fitted.binning.features)
        if not bins.ignored
    }
    features = pd.DataFrame.from_dict(
        lines, "index", columns=["psi", "missing", "training_missing", "unseen"]
    )
    features = features.sort_values("psi", ascending=False, kind="stable").rename_axis("feature")
    features["shift"] = np.array(["none", "moderate", "major"])[
        np.digitize(features["psi"].astype(float), [MODERATE, MAJOR])
    ]

    current, training = fitted.predictions(batch).mean(axis=0), fitted.totals.means
    names = [fitted.target.output_name(output) for output in range(len(current))]
    outputs = pd.Index(names, name="prediction")
    predictions = pd.DataFrame(
        {"training": training, "current": current, "shift": current - training}, outputs
    )
    return Drift(features, predictions, len(batch))
