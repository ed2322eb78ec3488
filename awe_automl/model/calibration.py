"""Corrections of a predictor's scores. Class weights are among their biases."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

import numpy as np

from awe_automl.data import Floats, LockedArrays
from awe_automl.model.links import probabilities_of_odds

# Keeps the logarithm of a frequency of 0 finite.
_TINY = 1e-300
# A frequency that moved less than this has a slope that is mostly rounding.
_NO_MOVE = 1e-10


class Stretch(NamedTuple):
    """A calibration as a straight line for each row, along which contributions are carried."""

    base: Floats  # (K,): the outputs that they are then measured from
    slopes: Floats  # (rows,)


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

    def straightened(self, base: Floats, scores: Floats, exact: bool) -> Stretch:
        return Stretch(base + self.offset, np.broadcast_to(self.slope, len(scores)))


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

    def straightened(self, base: Floats, scores: Floats, exact: bool) -> Stretch:
        """Each row gets the slope of the chord from the base to its scores.

        Parts that were stretched by row are no Shapley values, so `exact` leaves them as they are.
        """
        slopes = np.ones(len(scores))
        if exact:
            return Stretch(base, slopes)
        start = self.apply(base[None])[0]
        before, after = scores - base, self.apply(scores) - start
        squares, products = (np.einsum("ik,ik->i", before, moves) for moves in (before, after))
        np.divide(products, squares, out=slopes, where=(squares > _NO_MOVE**2) & (products > 0))
        return Stretch(start, slopes)


Calibration = Line | LogLine
