"""Plots of one prediction, of a model's features, and of drift."""

from typing import Any

import numpy as np

from awe_automl.binning.conditions import bin_labels, bound_text
from awe_automl.data.table import positions_of
from awe_automl.drawing import DOWN, GREY, UP, axes_for, draw_bars, plain
from awe_automl.evaluation.drift import Drift
from awe_automl.explanation.explanation import Explanation
from awe_automl.explanation.overview import Overview
from awe_automl.explanation.summaries import summarize
from awe_automl.model.sources import model_of

# More than these do not fit in a plot: categories alone, and words beside numbers.
_MOST_CATEGORIES, _MOST_WORDS = 12, 3


def overview_of(source: Any) -> Overview:
    """An overview that names no rare category."""
    if isinstance(source, Overview):
        return source
    model = model_of(source)
    return summarize(model, model.row_weights.least_shown)


def plot_waterfall(
    explanation: Explanation, row: int = 0, label: Any = None, top: int = 10, ax: Any = None
) -> Any:
    """The steps from the base value to one row's prediction, largest first."""
    return explanation.plot(row, label, top, ax)


def plot_importances(model: Any, top: int = 15, ax: Any = None) -> Any:
    """The features with the largest `feature_importances_`."""
    overview = overview_of(model)
    importances = overview.importances()
    order = np.argsort(-importances, kind="stable")[:top]
    return draw_bars(
        ax, [overview.names[j] for j in order], importances[order], "share of squared contributions"
    )


def plot_feature_effect(model: Any, feature: int | str, label: Any = None, ax: Any = None) -> Any:
    """A feature's mean contribution in each of its bins.

    Without a `label` it is for the second of two classes or, of more, the one that it moves most.
    """
    overview = overview_of(model)
    fitted, target = overview.model, overview.model.target
    (position,) = positions_of([feature], overview.names, "feature")
    bins, (counts, effects) = fitted.binning.features[position], overview.by_code(position)
    if bins.ignored:
        raise ValueError(f"{bins.name!r} is not used, so it has no effect: it is {bins.ignored}.")
    sizes = counts.sizes
    strongest = (
        int((sizes @ np.abs(effects)).argmax()) if target.n_classes > 2 else target.n_outputs - 1
    )
    output = target.output_of(label, strongest)
    effect, labels, n = effects[:, output], bin_labels(bins), bins.n_number_bins
    words = n + np.argsort(-sizes[n:], kind="stable")[: _MOST_WORDS if n else _MOST_CATEGORIES]
    words = words[sizes[words] >= fitted.row_weights.least_shown]
    caption = f"effect on {plain(target.output_name(output), 28)}"
    if bins.edges is None:
        words = (
            np.sort(words)
            if bins.type.ordered
            else words[np.argsort(-effect[words], kind="stable")]
        )
        colours = [UP if effect[code] > 0 else DOWN for code in words]
        ax = draw_bars(
            ax,
            [labels[code][:20] + "…" * (len(labels[code]) > 20) for code in words],
            effect[words],
            caption,
            colours,
        )
        ax.axvline(0, color=GREY, linewidth=0.6)
        ax.locator_params(axis="x", nbins=4)
    else:
        # Bins hold about equal numbers of rows, so this axis spreads the data evenly.
        ax = axes_for(ax)
        ax.stairs(effect[:n], np.arange(n + 1), baseline=None, color=DOWN, linewidth=1.8)
        gap = max(1.0, n / 5)
        spots = n + gap * (0.7 + np.arange(len(words)))
        ax.plot(spots, effect[words], "o", color=UP)
        ticks = np.unique(np.linspace(1, n - 1, min(n - 1, 5)).round().astype(int))
        texts = [bound_text(bins, bins.edges[tick - 1]) for tick in ticks] + [
            labels[code] for code in words
        ]
        slanted = {"rotation": 30, "ha": "right"} if sum(map(len, texts)) > 28 else {}
        ax.set_xticks([*ticks, *spots], [plain(text, 16) for text in texts], **slanted)
        ax.axhline(0, color=GREY, linewidth=0.6)
        ax.locator_params(axis="y", nbins=5)
        ax.set_ylabel(caption)
    ax.set_title(plain(bins.name, 34), loc="left")
    return ax


def plot_drift(drift: Drift, top: int = 20, ax: Any = None) -> Any:
    """The features with the largest population stability index."""
    return drift.plot(top, ax)
