"""Corrections of a predictor's scores. Class weights are among their biases."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from awe_automl.data import Floats, read_only
from awe_automl.model.links import probabilities_of_odds

# Keeps the logarithm of a frequency of 0 finite.
_TINY = 1e-300


@dataclass(frozen=True, eq=False)
class Line:
    """`slope * score + bias`, with a bias for each output."""

    slope: float
    biases: Floats

    def __post_init__(self) -> None:
        read_only(self.biases)

    @classmethod
    def identity(cls, n_outputs: int) -> Self:
        return cls(1.0, np.zeros(n_outputs))

    def apply(self, scores: Floats) -> Floats:
        return self.slope * scores + self.biases


@dataclass(frozen=True, eq=False)
class LogLine:
    """`softmax(slope * log(frequency + floor) + bias)`, with a bias for each class."""

    slope: float
    biases: Floats
    floor: float = 0.0

    def __post_init__(self) -> None:
        read_only(self.biases)

    def apply(self, scores: Floats) -> Floats:
        logs = self.slope * np.log(np.maximum(scores + self.floor, _TINY)) + self.biases
        return probabilities_of_odds(logs - logs[:, ::-1] if len(self.biases) == 2 else logs)


Calibration = Line | LogLine
