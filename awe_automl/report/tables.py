"""The report's tables, as frames of text. None shows a bin or category with few rows."""

from typing import Any

import numpy as np
import pandas as pd

from awe_automl.binning.coding import FeatureBins
from awe_automl.binning.conditions import bin_labels
from awe_automl.data import Floats
from awe_automl.explanation.overview import Overview
from awe_automl.explanation.wording import amount_text, count_text, mean_text, percent_text
from awe_automl.model.target import Classes
from awe_automl.model.validation import Validation
from awe_automl.report.facts import settings_text
from awe_automl.report.places import range_text

_SCORE_NAMES = {
    "accuracy": "accuracy",
    "log_loss": "log loss",
    "roc_auc": "ROC AUC",
    "rmse": "RMSE",
    "mae": "mean absolute error",
    "r2": "R²",
}
# Longer lists than these would not be read.
_MOST_NUMBER_LINES, _MOST_CATEGORY_LINES = 10, 25


def score_table(validation: Validation) -> pd.DataFrame:
    lines = [
        (
            _SCORE_NAMES.get(name, name),
            *(
                amount_text(value) if name in ("rmse", "mae") else f"{value:.3f}"
                for value in (score, validation.baseline[name])
            ),
        )
        for name, score in validation.scores.items()
    ]
    return pd.DataFrame(lines, columns=["score", "model", "constant baseline"])


def warning_of(validation: Validation | None) -> str:
    """What a reader must know before anything else, if there is such a thing."""
    useless = validation is not None and not validation.beats_constant
    return (
        "The model is not clearly better than a constant, so what it leans on may be chance."
        * useless
    )


def _number_groups(sizes: Floats, least_shown: float) -> list[Any]:
    """Runs of neighbouring bins, each with enough rows."""
    least = max(least_shown, sizes.sum() / _MOST_NUMBER_LINES * (len(sizes) > _MOST_NUMBER_LINES))
    starts, held = [], 0.0
    for code, size in enumerate(sizes[:-1]):
        held += size
        if held >= least and sizes[code + 1 :].sum() >= least_shown:
            starts.append(code + 1)
            held = 0
    return np.split(np.arange(len(sizes)), starts)


def _bin_groups(bins: FeatureBins, sizes: Floats, least_shown: float) -> list[tuple[str, Any]]:
    """Labelled groups of codes, in which fine bins and rare categories are joined."""
    n, labels = bins.n_number_bins, bin_labels(bins)
    groups: list[tuple[str, Any]] = []
    if bins.edges is not None:
        runs = _number_groups(sizes[:n], least_shown)
        groups += [(range_text(bins, codes[0], codes[-1]), codes) for codes in runs]
    words = n + np.argsort(-sizes[n:], kind="stable")
    named = np.sort(words[sizes[words] >= least_shown][:_MOST_CATEGORY_LINES])
    rest = np.setdiff1d(words, named)
    return [
        *groups,
        *((labels[code], [code]) for code in named),
        (f"({len(rest):,} rarer values)", rest),
    ]


def bin_table(overview: Overview, feature: int) -> pd.DataFrame:
    """A feature's bins with their counts and effects."""
    model, target = overview.model, overview.model.target
    (counts, effects), least_shown = overview.by_code(feature), model.row_weights.least_shown
    sizes, lines = counts.sizes, []
    for label, codes in _bin_groups(model.binning.features[feature], sizes, least_shown):
        if (size := sizes[codes].sum()) < least_shown:
            continue
        means = counts[codes].total().means
        output = int(means.argmax()) if target.n_classes > 2 else len(means) - 1
        finding = mean_text(target, means[output])
        if isinstance(target, Classes) and target.n_classes > 2:
            finding += f" {target.labels[output]}"
        effect = sizes[codes] @ effects[codes, output] / size
        moved = f"{effect:+.3f}" if target.n_classes else amount_text(effect, "+")
        lines.append((label, count_text(size), finding, moved))
    heading = (
        "commonest class"
        if target.n_classes > 2
        else target.output_name(1)
        if target.n_classes
        else "mean"
    )
    return pd.DataFrame(lines, columns=["bin", "rows", heading, "effect"])


def combination_sentences(overview: Overview, top: int) -> list[str]:
    """The most influential combinations; of many classes, a share for each of the commonest."""
    model, labels = overview.model, [None]
    if isinstance(model.target, Classes) and model.target.n_classes > 2:
        common = np.argsort(-model.totals.tallies, kind="stable")[:top]
        labels = model.target.labels[common].tolist()
    least_shown = model.row_weights.least_shown
    found = (overview.combinations(top // len(labels), label, least_shown) for label in labels)
    return [sentence for lines in found for sentence in lines["reason"]]


def pair_table(overview: Overview, top: int) -> pd.DataFrame:
    pairs = overview.pairs(top)
    return pairs.assign(strength=pairs["strength"].map(percent_text))


def violation_table(violations: pd.DataFrame, top: int, least_shown: float) -> pd.DataFrame:
    """The largest contradictions of advice. Contexts are left out, as they may name rare values."""
    shown = violations[violations[["low_n", "high_n"]].min(axis=1) >= least_shown]
    gaps = (shown["low_before"] - shown["high_before"]).abs() * np.sqrt(
        shown[["low_n", "high_n"]].min(axis=1)
    )
    shown = shown.loc[gaps.nlargest(top).index]
    lines = [
        (
            line["round"],
            line["condition"],
            *(
                f"{form(line[f'low_{part}'])} / {form(line[f'high_{part}'])}"
                for part, form in (
                    ("n", count_text),
                    ("before", amount_text),
                    ("after", amount_text),
                )
            ),
        )
        for line in shown.to_dict("records")
    ]
    return pd.DataFrame(
        lines, columns=["round", "low side", "rows, low / high", "steps before", "steps after"]
    )


def leaderboard_table(leaderboard: pd.DataFrame) -> pd.DataFrame:
    lines = [
        (
            line["model"] + " (chosen)" * line["chosen"],
            amount_text(line["score"]),
            amount_text(line["std"]),
            "" if pd.isna(line.get("lines")) else f"{line['lines']:,.0f}",
            settings_text(line["parameters"]),
        )
        for line in leaderboard.to_dict("records")
    ]
    return pd.DataFrame(lines, columns=["model", "score", "spread", "lines", "settings"])
