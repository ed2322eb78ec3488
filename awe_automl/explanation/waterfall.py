"""The plot of one prediction: the steps from the base value to it, largest first."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from awe_automl.data import AnyArray, Floats
from awe_automl.drawing import DOWN, GREY, UP, axes_for, bars_height, plain
from awe_automl.explanation.wording import mean_texts, step_text
from awe_automl.model.fitted import FittedModel

# A calibration term below this is rounding, and gets no bar.
ROUNDING = 1e-9
# So is a contribution below this share of the row's largest.
ROUNDING_SHARE = 1e-12


def largest_first(contributions: Floats) -> AnyArray:
    """The features that moved a prediction."""
    sizes = np.abs(contributions)
    order = np.argsort(-sizes, kind="stable")
    return order[: np.count_nonzero(sizes > ROUNDING_SHARE * sizes.max())]


class Waterfall(NamedTuple):
    base: float
    contributions: Floats  # (features,)
    calibration: float
    prediction: float
    cell_of: Callable[[int], tuple[str, str]]  # a feature's name, and the row's value

    def feature_steps(self, top: int) -> list[tuple[str, float]]:
        """The `top` largest contributions with their labels, and then the rest as one."""
        terms = self.contributions
        order = largest_first(terms)
        steps = []
        for feature in order[:top]:
            name, value = self.cell_of(feature)
            steps.append((f"{plain(name, 26)} = {plain(value, 22)}", terms[feature]))
        if n_more := len(order[top:]):
            steps.append((f"{n_more} more feature{'s' * (n_more > 1)}", terms[order[top:]].sum()))
        return steps


def draw_waterfall(waterfall: Waterfall, model: FittedModel, output: int, top: int, ax: Any) -> Any:
    steps = waterfall.feature_steps(top)
    colours = [UP if value > 0 else DOWN for _, value in steps]
    if abs(waterfall.calibration) > ROUNDING:
        steps.append(("calibration", waterfall.calibration))
        colours.append(GREY)
    values = np.array([value for _, value in steps])
    base, prediction = waterfall.base, waterfall.prediction
    starts = base + np.cumsum(values) - values

    base_text, prediction_text = (
        [step_text(model.target, end).removeprefix("+") for end in (base, prediction)]
        if model.target.n_classes
        else mean_texts(model.target, base, prediction)
    )

    ax = axes_for(ax, 7.5, bars_height(len(steps) + 2))
    lines = np.arange(1, len(steps) + 1)
    ax.barh(lines, values, left=starts, color=colours, height=0.66)
    ends = np.append(base, starts + values)
    ax.vlines(
        ends, np.arange(len(ends)), np.arange(len(ends)) + 1, color=GREY, linewidth=0.6, zorder=0
    )
    ax.plot([base, prediction], [0, len(steps) + 1], "o", color="#222222", markersize=5)
    notes = [
        (base, base_text),
        *((max(s, s + v), step_text(model.target, v)) for s, v in zip(starts, values, strict=True)),
    ]
    for line, (position, note) in enumerate([*notes, (prediction, prediction_text)]):
        ax.annotate(
            note,
            (position, line),
            (6, 0),
            textcoords="offset points",
            va="center",
            fontsize="small",
        )
    ax.set_yticks(range(len(steps) + 2), ["base value", *(name for name, _ in steps), "prediction"])
    span = np.ptp(ends) or 1
    ax.set_xlim(ends.min() - 0.05 * span, ends.max() + 0.16 * span)
    ax.set_ylim(len(steps) + 1.6, -0.6)
    ax.tick_params(axis="y", length=0)
    name = plain(model.target.output_name(output))
    ax.set_xlabel(f"{model.link.units} of {name}" if model.target.n_classes else name)
    return ax
