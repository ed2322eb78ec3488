"""The report's tables, as frames of text. None shows a bin or category with few rows."""

from typing import Any

import numpy as np
import pandas as pd

from awe_automl.binning.conditions import bin_labels, bound_text
from awe_automl.data import Floats
from awe_automl.estimators.counting import LatticeModel
from awe_automl.evaluation.scores import Validation
from awe_automl.explanation.engines import means_of, sizes_of
from awe_automl.explanation.evidence import amount_text, count_text, percent_text
from awe_automl.explanation.overview import Overview
from awe_automl.parameters import changed_parameters

_SCORE_NAMES = {
    "accuracy": "accuracy",
    "log_loss": "log loss",
    "roc_auc": "ROC AUC",
    "rmse": "RMSE",
    "mae": "mean absolute error",
    "r2": "R²",
}
_MOST_NUMBER_LINES, _MOST_CATEGORY_LINES = 10, 25


def settings_text(parameters: dict[str, Any]) -> str:
    texts = (
        f"{name}={value:.3g}" if isinstance(value, float) else f"{name}={str(value)[:80]}"
        for name, value in parameters.items()
    )
    return ", ".join(texts)


def facts(model: LatticeModel) -> dict[str, str]:
    """What the model is."""
    evidence = model.evidence_
    root, n_classes = evidence.engine.lattice.sums[0], evidence.n_classes
    means, n_rows = means_of(root, n_classes), count_text(sizes_of(root, n_classes))
    target = f"a number, with a mean of {amount_text(means[0] + evidence.offset)}"
    if evidence.classes is not None:
        common = np.argsort(-means, kind="stable")[:6]
        shares = ", ".join(f"{evidence.classes[k]} ({percent_text(means[k])})" for k in common)
        target = f"{n_classes} classes: {shares}" + ", ..." * (n_classes > len(common))
    ignored = [f"{name} ({reason})" for name, reason in model.ignored_features_.items()]
    settings = {
        name: value
        for name, value in changed_parameters(model).items()
        if name != "n_jobs" and not name.endswith("_list")
    }
    lines = {
        "Model": type(model).__name__,
        "Predicts": f"{evidence.target_name}, {target}" if evidence.target_name else target,
        "Trained on": f"{n_rows} rows of {model.n_features_in_:,} columns",
        "Evidence": f"{model.n_nodes_:,} counted combinations",
        "Settings": settings_text(settings) or "defaults",
        "Not used": ", ".join(ignored[:20]) + ", ..." * (len(ignored) > 20),
    }
    return {name: text for name, text in lines.items() if text}


def score_table(validation: Validation) -> pd.DataFrame:
    lines = [
        (
            _SCORE_NAMES[name],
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


def bin_table(overview: Overview, feature: int) -> pd.DataFrame:
    """A feature's bins with their counts and effects; fine bins and rare categories are joined."""
    evidence = overview.evidence
    bins, (sums, effects) = evidence.binning.features[feature], overview.by_code(feature)
    sizes, n, labels = sizes_of(sums, evidence.n_classes), bins.n_number_bins, bin_labels(bins)
    groups: list[tuple[str, Any]] = []
    for codes in _number_groups(sizes[:n], evidence.least_shown) if bins.edges is not None else []:
        low = f"> {bound_text(bins, bins.edges[codes[0] - 1])}" if codes[0] else ""  # type: ignore[index]
        high = f"<= {bound_text(bins, bins.edges[codes[-1]])}" if codes[-1] < n - 1 else ""  # type: ignore[index]
        groups.append((" and ".join(filter(None, (low, high))) or f"any {bins.type.kind}", codes))
    words = n + np.argsort(-sizes[n:], kind="stable")
    named = np.sort(words[sizes[words] >= evidence.least_shown][:_MOST_CATEGORY_LINES])
    groups += [(labels[code], [code]) for code in named]
    rest = np.setdiff1d(words, named)
    groups.append((f"({len(rest):,} rarer values)", rest))
    lines = []
    for label, codes in groups:
        if (size := sizes[codes].sum()) < evidence.least_shown:
            continue
        means = means_of(sums[codes].sum(axis=0), evidence.n_classes)
        output = int(means.argmax()) if evidence.n_classes > 2 else len(means) - 1
        finding = (
            percent_text(means[output])
            if evidence.n_classes
            else amount_text(means[0] + evidence.offset)
        )
        if evidence.n_classes > 2:
            finding += f" {evidence.classes[output]}"  # type: ignore[index]
        effect = sizes[codes] @ effects[codes, output] / size
        lines.append(
            (
                label,
                count_text(size),
                finding,
                f"{effect:+.3f}" if evidence.n_classes else amount_text(effect, "+"),
            )
        )
    heading = (
        "commonest class"
        if evidence.n_classes > 2
        else evidence.output_name(1)
        if evidence.n_classes
        else "mean"
    )
    return pd.DataFrame(lines, columns=["bin", "rows", heading, "effect"])


def combination_sentences(overview: Overview, top: int) -> list[str]:
    """The most influential combinations; of many classes, a share for each of the commonest."""
    evidence, labels = overview.evidence, [None]
    if evidence.classes is not None and evidence.n_classes > 2:
        common = np.argsort(-evidence.engine.lattice.sums[0], kind="stable")[:top]
        labels = evidence.classes[common].tolist()
    found = (
        overview.combinations(top // len(labels), label, evidence.least_shown) for label in labels
    )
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
            settings_text(line["parameters"]),
        )
        for line in leaderboard.to_dict("records")
    ]
    return pd.DataFrame(lines, columns=["model", "score", "spread", "settings"])
