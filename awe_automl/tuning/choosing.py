"""Which trial a search keeps: the plainer one, unless another beats it by more than noise."""

import numpy as np
from optuna.trial import FrozenTrial

from awe_automl.tuning.results import fold_scores, record_of

# Its models can be read whole, so a search tries it first, and leaves it only for a clear gain.
PREFERRED_FAMILY = "tables"


def _clearly_better(rivals: list[FrozenTrial], holder: FrozenTrial) -> list[FrozenTrial]:
    """The rivals whose gain over `holder`, fold by fold, is more than noise."""
    if not rivals:
        return []
    gains = fold_scores(rivals) - record_of(holder)["scores"]
    margins = 0.0  # one fold cannot measure noise
    if gains.shape[1] > 1:
        errors = gains.std(axis=1, ddof=1) / np.sqrt(gains.shape[1])
        # A few folds measure an error badly, so none counts as smaller than the typical one. And
        # the more trials there are, the further the best of them gets by luck.
        margins = np.maximum(errors, np.median(errors)) * np.sqrt(1 + np.log(len(rivals)))
    return [rivals[index] for index in np.flatnonzero(gains.mean(axis=1) > margins)]


def _defaults_unless_beaten(ranked: list[FrozenTrial]) -> FrozenTrial:
    default = next((trial for trial in ranked if record_of(trial)["is_default"]), None)
    if default is None:
        return ranked[0]
    rivals = [trial for trial in ranked if trial is not default]
    return next(iter(_clearly_better(rivals, default)), default)


def winner(ranked: list[FrozenTrial]) -> FrozenTrial:
    """The trial to refit, of some completed ones, best first.

    The other families send one challenger, which must clearly beat the preferred family's best.
    """
    preferred = [trial for trial in ranked if record_of(trial)["family"] == PREFERRED_FAMILY]
    others = [trial for trial in ranked if record_of(trial)["family"] != PREFERRED_FAMILY]
    if not (preferred and others):
        return _defaults_unless_beaten(ranked)
    challenger = _defaults_unless_beaten(others)
    # All the others are compared, as it took that many tries to find the challenger.
    if challenger in _clearly_better(others, preferred[0]):
        return challenger
    return _defaults_unless_beaten(preferred)
