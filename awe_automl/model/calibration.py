"""Corrections of a predictor's scores. Class weights are among their biases."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from awe_automl.data import Floats, LockedArrays
from awe_automl.model.links import probabilities_of_odds

# Keeps the logarithm of a frequency of 0 finite.
_TINY = 1e-300


@dataclass(frozen=True, eq=False)
class Line(LockedArrays):
    """`slope * score + bias + offset`, with a bias for each output, clipped to `limits`.

    A predictor's scores may be measured from `offset`, so that a large one costs no precision.
    """

    slope: float
    biases: Floats
    offset: float = 0.0
    limits: tuple[float, float] | None = None

    @classmethod
    def identity(cls, n_outputs: int) -> Self:
        return cls(1.0, np.zeros(n_outputs))

    def apply(self, scores: Floats) -> Floats:
        outputs = self.slope * scores + self.biases
        if self.offset:
            outputs += self.offset
        return outputs if self.limits is None else outputs.clip(*self.limits)


@dataclass(frozen=True, eq=False)
class LogLine(LockedArrays):
    """`softmax(slope * log(frequency + floor) + bias)`, with a bias for each class."""

    slope: float
    biases: Floats
    floor: float = 0.0
    offset: ClassVar[float] = 0.0

    def apply(self, scores: Floats) -> Floats:
        logs = self.slope * np.log(np.maximum(scores + self.floor, _TINY)) + self.biases
        return probabilities_of_odds(logs - logs[:, ::-1] if len(self.biases) == 2 else logs)


Calibration = Line | LogLine
