"""What the plots share: axes, colours and safe labels."""

from collections.abc import Sequence
from typing import Any

lazy from matplotlib import pyplot

# Told apart with any kind of colour vision.
UP, DOWN, GREY = "#d55e00", "#0072b2", "#8a8f98"


def axes_for(ax: Any, width: float = 6.4, height: float = 3.6) -> Any:
    if ax is None:
        _, ax = pyplot.subplots(figsize=(width, height), layout="constrained")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def plain(text: object, most: int = 40) -> str:
    """A label that matplotlib will not read as mathematics."""
    label = "".join(letter if letter.isprintable() else " " for letter in str(text))
    return (label if len(label) <= most else label[: most - 1] + "…").replace("$", r"\$")


def bars_height(n_bars: int) -> float:
    return 0.9 + 0.26 * n_bars


def draw_bars(
    ax: Any, names: Sequence[object], values: Any, label: str, colours: Any = DOWN
) -> Any:
    """Horizontal bars, the first on top."""
    ax = axes_for(ax, height=bars_height(len(names)))
    ax.barh(range(len(names)), values, color=colours, height=0.7)
    ax.set_yticks(range(len(names)), [plain(name, 32) for name in names])
    ax.set_ylim(max(len(names), 1) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    ax.set_xlabel(label)
    return ax
