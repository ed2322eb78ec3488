"""Links: the scale on which a model adds up its evidence, and the way from it to predictions."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from awe_automl.data import Floats


class Link(NamedTuple):
    """`inverse` takes outputs (rows, K) on this scale to probabilities or numbers."""

    name: str  # its tag in a model file
    units: str  # what explanations call the scale
    inverse: Callable[[Floats], Floats]
    # What the scores of two classes sum to.
    pair_total: float = 0.0


def probabilities_of_odds(log_odds: Floats) -> Floats:
    """Two classes each have their log-odds. More have scores, of which only differences count."""
    if log_odds.shape[1] == 2:
        return np.asarray(expit(log_odds))
    # SciPy's softmax adds to the time of one row's prediction (`benchmarks.libraries`).
    odds: Floats = np.exp(log_odds - log_odds.max(axis=1, keepdims=True))
    odds /= odds.sum(axis=1, keepdims=True)
    return odds


IDENTITY = Link("identity", "target", np.asarray)
FREQUENCY = Link("frequency", "probability", np.asarray, pair_total=1.0)
LOGIT = Link("logit", "log-odds", probabilities_of_odds)
LINKS = {link.name: link for link in (IDENTITY, FREQUENCY, LOGIT)}
