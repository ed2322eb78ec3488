"""Plots of one prediction, and of a model's features."""

from typing import Any

import numpy as np

from awe_automl.binning.conditions import bin_labels, bound_text
from awe_automl.data.table import positions_of
from awe_automl.evaluation.drift import MAJOR, MODERATE, Drift
from awe_automl.explanation.engines import sizes_of
from awe_automl.explanation.evidence import amount_text
from awe_automl.explanation.explanation import Explanation
from awe_automl.explanation.overview import Overview
from awe_automl.report.drawing import (
    DOWN,
    GREY,
    UP,
    axes_for,
    bars_height,
    draw_bars,
    lattice_model,
    plain,
)

_MOST_CATEGORIES = 12


def overview_of(model: Any) -> Overview:
    """An overview that names no rare category."""
    if isinstance(model, Overview):
        return model
    evidence = lattice_model(model).evidence_
    return Overview(evidence.hiding_categories_below(evidence.least_shown))


def plot_waterfall(
    explanation: Explanation, row: int = 0, label: Any = None, top: int = 10, ax: Any = None
) -> Any:
    """The steps from the base value to one row's prediction, largest first."""
    output = explanation.output(row, label)
    terms = explanation.contributions[row, :, output]
    order = np.argsort(-np.abs(terms), kind="stable")
    order = order[terms[order] != 0]
    steps = [
        (
            f"{plain(explanation.feature_names[j], 26)} = {plain(explanation.value(row, j), 22)}",
            terms[j],
        )
        for j in order[:top]
    ]
    if len(order) > top:
        steps.append(
            (
                f"{len(order) - top} more feature{'s' * (len(order) > top + 1)}",
                terms[order[top:]].sum(),
            )
        )
    n_features = len(steps)
    if abs(calibration := explanation.calibration[row, output]) > 1e-9:
        steps.append(("calibration", calibration))
    values = np.array([value for _, value in steps])
    base, prediction = explanation.base_values[output], explanation.predictions[row, output]
    starts = base + np.cumsum(values) - values
    colours = [
        GREY if index >= n_features else UP if value > 0 else DOWN
        for index, value in enumerate(values)
    ]
    text = (
        amount_text
        if explanation.units == "target"
        else lambda value, sign="": f"{value:{sign}.3f}"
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
        (base, text(base)),
        *((max(s, s + v), text(v, "+")) for s, v in zip(starts, values, strict=True)),
    ]
    for line, (position, note) in enumerate([*notes, (prediction, text(prediction))]):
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
    name = plain(explanation.evidence.output_name(output))
    ax.set_xlabel(name if explanation.units == "target" else f"{explanation.units} of {name}")
    return ax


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
    evidence = overview.evidence
    (position,) = positions_of([feature], overview.names, "feature")
    bins, (sums, effects) = evidence.binning.features[position], overview.by_code(position)
    if bins.ignored:
        raise ValueError(f"{bins.name!r} is not used, so it has no effect: it is {bins.ignored}.")
    sizes = sizes_of(sums, evidence.n_classes)
    strongest = (
        int((sizes @ np.abs(effects)).argmax())
        if evidence.n_classes > 2
        else evidence.n_classes - 1
    )
    output = evidence.output_of(label, strongest)
    effect, labels, n = effects[:, output], bin_labels(bins), bins.n_number_bins
    words = n + np.argsort(-sizes[n:], kind="stable")[: 3 if n else _MOST_CATEGORIES]
    words = words[sizes[words] >= evidence.least_shown]
    caption = f"effect on {plain(evidence.output_name(output), 28)}"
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
    psi = drift.features["psi"].head(top)
    colours = [UP if value >= MODERATE else DOWN for value in psi]
    ax = draw_bars(
        ax,
        psi.index.tolist(),
        psi,
        "population stability index (0.1 moderate, 0.25 major)",
        colours,
    )
    for bar in (MODERATE, MAJOR):
        ax.axvline(bar, color=GREY, linewidth=0.8, linestyle=":")
    return ax
