"""Counts, amounts and shares, as sentences and tables show them."""

import math
from typing import Any

from awe_automl.model.fitted import FittedModel
from awe_automl.model.links import LOGIT
from awe_automl.model.target import Classes, Target


def count_text(count: Any) -> str:
    return f"{count:,.0f}" if float(count).is_integer() or count >= 1000 else f"{count:.4g}"


def counted(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'s' * (n != 1)}"


def amount_text(amount: float, sign: str = "") -> str:
    return f"{amount:{sign},.0f}" if 1000 <= abs(amount) < 1e15 else f"{amount:{sign}.4g}"


def percent_text(share: float) -> str:
    """Only a share that is none or all reads as 0% or 100%."""
    if 0.0095 <= share <= 0.9905 or min(share, 1 - share) < 1e-12:
        return f"{abs(share):.0%}"
    return f"{min(max(share, 0.001), 0.999):.1%}"


def mean_text(target: Target, mean: float) -> str:
    """A class's frequency, or the mean of a number."""
    return percent_text(mean) if target.n_classes else amount_text(mean)


def mean_texts(target: Target, one: float, other: float) -> tuple[str, str]:
    """Two means that stand side by side, with more decimals if they would look the same."""
    texts = mean_text(target, one), mean_text(target, other)
    if texts[0] != texts[1] or math.isclose(one, other, rel_tol=1e-12):
        return texts
    if target.n_classes:
        return texts if "." in texts[0] else (f"{one:.1%}", f"{other:.1%}")
    decimals = max(0, -math.floor(math.log10(abs(one - other))))
    return f"{one:,.{decimals}f}", f"{other:,.{decimals}f}"


def cut_off_text(target: Target, output: int) -> str:
    """What follows the probability of a class, if the user moved the cut between two."""
    if not isinstance(target, Classes) or target.threshold is None or target.n_classes != 2:
        return ""
    needed = target.threshold if output else 1 - target.threshold
    return f", against a cut-off of {percent_text(needed)}"


def step_text(target: Target, step: float) -> str:
    """A contribution, with its sign. That to a class gets the decimals that show it."""
    if not target.n_classes:
        return f"{step:+,.0f}" if 100 <= abs(step) < 1e15 else f"{step:+.3g}"
    return f"{step:+z.{2 if abs(step) >= 0.095 else 3 if abs(step) >= 0.0005 else 5}f}"


def step_in_units(model: FittedModel, step: float) -> str:
    target, units = model.target, model.link.units
    if not target.n_classes:
        return f"{step_text(target, step)} in {target.output_name(0)}"
    return f"{step_text(target, step)} {'in ' * (model.link != LOGIT)}{units}"
