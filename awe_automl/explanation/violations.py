"""Where the data contradicted a boosted model's monotonic advice."""

import numpy as np
import pandas as pd

from awe_automl.explanation.lattice_overview import LatticeOverview
from awe_automl.model.fitted import FittedModel
from awe_automl.model.trees import BoostedTrees, Corrections

_STEPS = ("low_before", "high_before", "low_after", "high_after")
_NONE = Corrections(np.empty(0, np.intp), np.empty((0, len(_STEPS))))


def was_advised(model: FittedModel) -> bool:
    return isinstance(model.predictor, BoostedTrees) and model.predictor.corrections is not None


def violation_table(model: FittedModel) -> pd.DataFrame:
    """A line for each corrected split."""
    trees = model.predictor
    assert isinstance(trees, BoostedTrees)
    overview, lattice = LatticeOverview(model), trees.lattice
    corrections = trees.corrections or _NONE
    lows = 2 * corrections.splits + 1
    splits = overview.link_to[lows]
    links = overview.with_ancestors(splits)
    _, contexts = lattice.follow(overview.parents[links].tolist(), links.tolist())
    # Followed from the root, a link gives just the condition that it adds.
    _, conditions = lattice.follow([0] * len(splits), splits.tolist())
    sizes, text = lattice.counts.sizes, overview.evidence.text
    return pd.DataFrame(
        {
            "round": trees.rounds_of(lows),
            "feature": [overview.names[feature] for feature in overview.features[splits]],
            "context": [text(contexts[node]) for node in overview.parents[splits]],
            "condition": [text(conditions[node]) for node in lows],
            "low_n": sizes[lows],
            "high_n": sizes[lows + 1],
            **dict(zip(_STEPS, corrections.steps.T, strict=True)),
        }
    )
