"""Counts, amounts and shares, as sentences and tables show them."""

from typing import Any

from awe_automl.model.target import Target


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


def step_text(target: Target, step: float) -> str:
    """A contribution, with its sign. That to a class gets the decimals that show it."""
    if not target.n_classes:
        return amount_text(step, "+")
    return f"{step:+.{2 if abs(step) >= 0.095 else 3 if abs(step) >= 0.0005 else 5}f}"
