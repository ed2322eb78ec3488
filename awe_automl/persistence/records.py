"""What a model file holds, in any version."""

from typing import Any, NamedTuple

import numpy as np

import awe_automl
from awe_automl.binning.coding import Binning, FeatureBins
from awe_automl.model.fitted import FittedModel
from awe_automl.model.matching import MatchModel
from awe_automl.model.subsets import RidgeSubsets, Submodels, VotingSubsets

Fitted = FittedModel | MatchModel | Binning | VotingSubsets | RidgeSubsets | Submodels
# Stands for a parameter whose kind of value came with a later release.
UNREADABLE = object()


class Stored(NamedTuple):
    """What was fitted, beside the public name and the parameters of the estimator that did it."""

    estimator: str
    parameters: dict[str, Any]
    fitted: Fitted


class NeedsNewerRelease(Exception):
    """The file is whole, but has something, named in the message, that this release lacks."""

    def explained(self, label: str) -> ValueError:
        return ValueError(
            f"{label} has {self}, which awe_automl {awe_automl.__version__} does not know. "
            "Upgrade awe_automl."
        )


def in_order(bins: FeatureBins) -> FeatureBins:
    """The same bins. The core searches their edges, so those of a file are checked first."""
    edges = bins.edges
    if edges is not None and not (edges.ndim == 1 and np.all(edges[1:] > edges[:-1])):
        raise ValueError(f"the bins of {bins.name!r} are out of order")
    return bins
