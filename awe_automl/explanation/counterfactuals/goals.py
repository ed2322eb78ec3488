"""What a row's prediction should become."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from awe_automl.data import AnyArray, Floats, show_few
from awe_automl.explanation.wording import cut_off_text, mean_text
from awe_automl.model.fitted import FittedModel
from awe_automl.model.target import Classes


@dataclass(frozen=True)
class Goal(ABC):
    """Methods take predictions (rows, K)."""

    model: FittedModel
    output: int

    @abstractmethod
    def is_reached(self, predictions: Floats) -> AnyArray:
        """(rows,)."""

    @abstractmethod
    def nearness(self, predictions: Floats) -> Floats:
        """(rows,): higher for those that are nearer to the goal."""

    @abstractmethod
    def __str__(self) -> str:
        """What follows "reaches" in a sentence."""

    def outcome(self, prediction: Floats) -> str:
        """One row's prediction (K,), in words."""
        target = self.model.target
        name, shown = target.output_name(self.output), mean_text(target, prediction[self.output])
        return f"{name} {'has a probability of' if target.n_classes else 'is'} {shown}"


@dataclass(frozen=True)
class LabelGoal(Goal):
    """The model's decision, its threshold included."""

    def is_reached(self, predictions: Floats) -> AnyArray:
        return np.asarray(self.model.chosen(predictions) == self.output)

    def nearness(self, predictions: Floats) -> Floats:
        rivals = np.delete(predictions, self.output, axis=1).max(axis=1, initial=0)
        return np.asarray(predictions[:, self.output] - rivals)

    def __str__(self) -> str:
        return self.model.target.output_name(self.output)

    def outcome(self, prediction: Floats) -> str:
        target, chosen = self.model.target, int(self.model.chosen(prediction[None])[0])
        shown = mean_text(target, prediction[chosen]) + cut_off_text(target, chosen)
        return f"{target.output_name(chosen)} is predicted, with a probability of {shown}"


@dataclass(frozen=True)
class RangeGoal(Goal):
    """A number, or the probability of a class."""

    lowest: float
    highest: float

    def is_reached(self, predictions: Floats) -> AnyArray:
        return self.nearness(predictions) >= 0

    def nearness(self, predictions: Floats) -> Floats:
        values = predictions[:, self.output]
        return np.asarray(np.minimum(values - self.lowest, self.highest - values))

    def __str__(self) -> str:
        target = self.model.target
        bounds = [
            f"{words} {mean_text(target, end)}"
            for words, end in (("at least", self.lowest), ("at most", self.highest))
            if np.isfinite(end)
        ]
        name, extent = target.output_name(self.output), " and ".join(bounds) or "any size"
        return (
            f"a probability of {extent} for {name}" if target.n_classes else f"{name} of {extent}"
        )


def _ends(target: Any, now: float, is_probability: bool) -> tuple[float, float]:
    """One number is reached from the side that the row is on."""
    given = target if isinstance(target, (tuple, list)) else [target]
    numbers = [end for end in given if end is not None]
    least, most = (0, 1) if is_probability else (-np.inf, np.inf)
    if all(isinstance(end, Real) and least <= float(end) <= most for end in numbers):
        if given is not target:
            return (target, np.inf) if now <= target else (-np.inf, target)
        if len(given) == 2 and numbers == sorted(numbers):
            lowest, highest = given
            return -np.inf if lowest is None else lowest, np.inf if highest is None else highest
    kind = "a probability from 0 to 1" if is_probability else "a number"
    raise ValueError(f"target must be {kind}, or a pair (lowest, highest); got {target!r}.")


def goal_for(model: FittedModel, label: Any, target: Any, prediction: Floats) -> Goal:
    """`prediction` is the row's own, (K,)."""
    classes = model.target
    if not isinstance(classes, Classes):
        if label is not None or target is None:
            raise ValueError("This model predicts a number. Give the number to reach as target.")
        return RangeGoal(model, 0, *_ends(target, prediction[0], is_probability=False))
    if label is None and (target is not None or classes.n_classes != 2):
        raise ValueError(
            f"Give the class to reach as label: one of {show_few(classes.labels.tolist())}. "
            "Beside it, target is a probability of that class."
        )
    output = classes.output_of(label, 1 - int(model.chosen(prediction[None])[0]))
    if target is None:
        return LabelGoal(model, output)
    return RangeGoal(model, output, *_ends(target, prediction[output], is_probability=True))
