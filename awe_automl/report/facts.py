"""What a model is, in a few named lines."""

from typing import Any

import numpy as np
from sklearn.base import is_regressor

from awe_automl.explanation.wording import amount_text, count_text, counted, percent_text
from awe_automl.model.fitted import FittedModel
from awe_automl.model.sources import binning_of, estimator_of, model_of
from awe_automl.model.tables import Tables
from awe_automl.model.target import Classes
from awe_automl.parameters import changed_parameters

# Longer lists than these would not be read.
_MOST_CLASSES, _MOST_COLUMNS = 6, 20


def settings_text(parameters: dict[str, Any]) -> str:
    texts = (
        f"{name}={value:.3g}" if isinstance(value, float) else f"{name}={str(value)[:80]}"
        for name, value in parameters.items()
    )
    return ", ".join(texts)


def _few(texts: list[str], most: int = _MOST_COLUMNS) -> str:
    return ", ".join(texts[:most]) + ", ..." * (len(texts) > most)


def _settings(estimator: Any) -> str:
    changed = changed_parameters(estimator).items()
    shown = {name: v for name, v in changed if name != "n_jobs" and not name.endswith("_list")}
    return settings_text(shown) or "defaults"


def _ignored(ignored: dict[str, str]) -> str:
    return _few([f"{name} ({reason})" for name, reason in ignored.items()])


def _target_text(model: FittedModel) -> str:
    target, means = model.target, model.totals.means
    text = f"a number, with a mean of {amount_text(means[0])}"
    if isinstance(target, Classes):
        common = np.argsort(-means, kind="stable")
        shares = [f"{target.labels[k]} ({percent_text(means[k])})" for k in common]
        text = f"{target.n_classes} classes: {_few(shares, _MOST_CLASSES)}"
    return f"{target.name}, {text}" if target.name else text


def _rules_text(model: FittedModel, tables: Tables) -> str:
    name = model.target.output_name(model.target.n_outputs - 1)
    ruled = list(zip(model.binning.names, tables.directions, strict=False))
    rules = [
        f"never {verb} with {', '.join(features)}"
        for direction, verb in ((1, "falls"), (-1, "rises"))
        if (features := [feature for feature, rule in ruled if rule == direction])
    ]
    subject = f"the probability of {name}" if model.target.n_classes else name
    return f"{subject} {', and '.join(rules)}" if rules else ""


def facts(source: Any) -> dict[str, str]:
    """What an estimator's model is."""
    estimator, model = estimator_of(source), model_of(source)
    predictor, n_columns = model.predictor, len(model.schema.names)
    evidence, rules = f"{predictor.n_lines:,} counted combinations", ""
    if isinstance(predictor, Tables):
        cells = counted(predictor.n_lines, "cell")
        evidence = f"{counted(len(predictor.terms), 'table')}, with {cells} in all"
        rules = _rules_text(model, predictor)
    lines = {
        "Model": type(estimator).__name__,
        "Predicts": _target_text(model),
        "Trained on": f"{count_text(model.totals.sizes)} rows of {n_columns:,} columns",
        "Evidence": evidence,
        "Monotonic": rules,
        "Settings": "" if estimator is model else _settings(estimator),
        "Not used": _ignored(model.binning.ignored),
    }
    return {name: text for name, text in lines.items() if text}


def plain_facts(estimator: Any) -> dict[str, str]:
    """The facts of an estimator that has no counts: a match model, a selector or a binner."""
    fitted, binning = estimator.model_, binning_of(estimator)
    target, names = getattr(fitted, "target", None), list(fitted.schema.names)
    predicts = "a number" * is_regressor(estimator)
    if isinstance(target, Classes) and not predicts:
        labels = [str(label) for label in target.labels]
        predicts = f"{target.n_classes} classes: {_few(labels, _MOST_CLASSES)}"
    lines = {
        "Model": type(estimator).__name__,
        "Predicts": predicts,
        "Reads": f"{counted(len(names), 'column')}: {_few(names)}",
        "Settings": _settings(estimator),
        "Not used": _ignored(binning.ignored) if binning else "",
    }
    if hasattr(fitted, "subsets") and len(fitted.subsets):
        best = [names[column] for column in fitted.subsets[0]]
        lines["Found"] = f"{counted(len(fitted.subsets), 'subset')}; the best is {_few(best)}"
    return {name: text for name, text in lines.items() if text}


def staleness(model: FittedModel) -> str:
    """Why an edited model has no scores, if that is so."""
    is_edited = isinstance(model.predictor, Tables) and bool(model.predictor.edits)
    if not is_edited or model.validation is not None:
        return ""
    return (
        "The model was edited, so its held-out scores were cleared as stale. Score it again on "
        "rows that it was not trained on."
    )
