"""What boosting minimizes: the core's loss, with what the rest of a fit must know of it."""

from collections.abc import Callable
from math import inf
from typing import NamedTuple

from awe_automl import _core
from awe_automl.data import Floats
from awe_automl.model.calibration import Line
from awe_automl.model.links import IDENTITY, LOGIT, Link
from awe_automl.model.target import Classes, Target

# A few held-out rows can agree by luck. Rates that add up to this much for each observation leave
# a clean split of two classes about as sure as Laplace's rule would be.
_RATE_FOR_LOG_LOSS = 0.5


class Loss(NamedTuple):
    core: _core.Loss
    link: Link
    # The log-likelihood that an observation gains as the mean loss falls between two values.
    gain: Callable[[float, float], float]
    # The most that the learning rates of all rounds may add up to, for each observation.
    rate_an_observation: float = inf
    # What the core's scores are measured from. It is given a number less the target's centre.
    offset: float = 0.0

    def calibration(self, shifts: Floats) -> Line:
        """What turns the core's scores into outputs. `shifts` are those of class weights."""
        # Each of two classes has its own log-odds. Of more, only differences count.
        biases = shifts - shifts[::-1] if len(shifts) == 2 else shifts - shifts.mean()
        return Line(1.0, biases, self.offset)


def _log_loss_gain(first: float, best: float) -> float:
    return first - best


def _squared_error_gain(first: float, best: float) -> float:
    """Half the relative fall, as for a normal distribution."""
    return (first - best) / (2 * first or 1)


def loss_for(target: Target) -> Loss:
    if isinstance(target, Classes):
        return Loss(_core.LogLoss(target.n_classes), LOGIT, _log_loss_gain, _RATE_FOR_LOG_LOSS)
    return Loss(_core.SquaredError(), IDENTITY, _squared_error_gain, offset=target.centre)
