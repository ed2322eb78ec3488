"""Drift: how far new rows have moved from a model's training rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from awe_automl.binning.coding import FeatureBins
from awe_automl.data import Floats
from awe_automl.data.columns import Column
from awe_automl.estimators.counting import LatticeModel
from awe_automl.explanation.engines import means_of
from awe_automl.explanation.evidence import amount_text

# The customary readings of the population stability index.
MODERATE, MAJOR = 0.1, 0.25
_N_GROUPS = 10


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
        from awe_automl import report

        return report.plot_drift(self, top, ax)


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
        rare = shares[words] < 0.05
        groups[words][rare] = len(shares) + _N_GROUPS + np.cumsum(shares[words][rare]) * 20
    return np.append(0, groups + 1)


def _stability_index(expected: Floats, actual: Floats) -> float:
    # An empty bin gets half a row of the smaller sample.
    floor = 0.5 / max(min(expected.sum(), actual.sum()), 50)
    before, after = (np.maximum(counts / counts.sum(), floor) for counts in (expected, actual))
    return float((after - before) @ np.log(after / before))


def _missing(column: Column, n_rows: int) -> Any:
    missing = np.ones(n_rows, dtype=bool) if column.numbers is None else np.isnan(column.numbers)
    return missing if column.ids is None else missing & (column.ids < 0)


def drift(model: Any, X: Any) -> Drift:
    """Compare the rows of X with those that a lattice model, or a search, was trained on."""
    model = getattr(model, "best_estimator_", model)
    if not isinstance(model, LatticeModel):
        raise TypeError(
            "drift needs a lattice model, which keeps its bins' counts; got "
            f"{type(model).__name__}."
        )
    evidence, table = model.evidence_, model._read(X)
    codes = model._encode(table)
    lines = {}
    for bins, column, expected, own in zip(
        evidence.binning.features, table.columns, evidence.bin_sizes(), codes.T, strict=True
    ):
        if bins.ignored:
            continue
        groups, missing = _groups(bins, expected), _missing(column, len(own))
        actual = np.bincount(own + 1, minlength=len(expected))
        lines[bins.name] = {
            "psi": _stability_index(np.bincount(groups, expected), np.bincount(groups, actual)),  # type: ignore[arg-type]
            "missing": missing.mean(),
            "training_missing": expected[bins.missing_code + 1] / expected.sum(),
            "unseen": (((own < 0) | (own == bins.other_code)) & ~missing).mean(),
        }
    features = pd.DataFrame.from_dict(
        lines, "index", columns=["psi", "missing", "training_missing", "unseen"]
    )
    features = features.sort_values("psi", ascending=False, kind="stable").rename_axis("feature")
    features["shift"] = np.array(["none", "moderate", "major"])[
        np.digitize(features["psi"].astype(float), [MODERATE, MAJOR])
    ]

    current = (
        model.predict_proba(table) if evidence.n_classes else model.predict(table)[:, None]
    ).mean(axis=0)
    training = means_of(evidence.engine.lattice.sums[0], evidence.n_classes) + evidence.offset
    outputs = pd.Index([evidence.output_name(k) for k in range(len(current))], name="prediction")
    predictions = pd.DataFrame(
        {"training": training, "current": current, "shift": current - training}, outputs
    )
    return Drift(features, predictions, table.n_rows)
