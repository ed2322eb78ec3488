"""A reviewer's changes to a table model. Each gives a new model, which records it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from awe_automl.binning.coding import FeatureBins
from awe_automl.binning.picking import picked_codes, picked_text
from awe_automl.data import Floats
from awe_automl.model.fitted import FittedModel
from awe_automl.model.monotonic import obeying_terms, obeys
from awe_automl.model.own_tables import joined, own_by_code, with_values
from awe_automl.model.tables import Edit, Tables, Term, tables_of
from awe_automl.model.target import Target


def _with_terms(tables: Tables, new: Sequence[Term]) -> Tables:
    """Each new term takes the place of any that has its features."""
    terms = {term.grid.features: term for term in (*tables.terms, *new)}
    return replace(tables, terms=tuple(sorted(terms.values(), key=lambda term: -term.strength)))


def _recorded(model: FittedModel, tables: Tables, edit: Edit) -> FittedModel:
    """The held-out scores were those of the model before."""
    if not isinstance(edit.note, str):
        raise TypeError(f"note must be text; got {edit.note!r}.")
    return replace(model, predictor=replace(tables, edits=(*tables.edits, edit)), validation=None)


def _used_bins(model: FittedModel, feature: int) -> FeatureBins:
    bins = model.binning.features[feature]
    if bins.ignored:
        raise ValueError(
            f"The model does not read {bins.name!r} ({bins.ignored}), so it has no effect to "
            "edit. Name another column."
        )
    return bins


def _read_value(value: Any, target: Target) -> tuple[dict[int, float], str]:
    """The number for each column of a table's values that is set, and the same in words."""
    by_label = value if isinstance(value, Mapping) and target.n_classes else {None: value}
    if not by_label or (target.n_classes > 2 and None in by_label):
        raise ValueError(
            f"With {target.n_classes} classes, value must map one or more of them to numbers; "
            f"got {value!r}."
        )
    if target.n_classes == 2 and len(by_label) > 1:
        raise ValueError(
            f"Of two classes, one's value is the other's negative. Give only one; got {value!r}."
        )
    columns, words = {}, []
    for label, number in by_label.items():
        if not isinstance(number, Real) or not np.isfinite(float(number)):
            raise ValueError(f"value must be a finite number; got {number!r}.")
        output, amount = target.output_of(label, target.n_outputs - 1), float(number)
        words.append(f"{amount:+g} for {target.output_name(output)}")
        if target.n_classes == 2:
            output, amount = 0, amount if output else 0 - amount
        columns[output] = amount
    return columns, ", ".join(words)


def with_effect(model: FittedModel, feature: int, where: Any, value: Any, note: str) -> FittedModel:
    """Set the value of some bins in a feature's own table."""
    tables, bins = tables_of(model), _used_bins(model, feature)
    picked = picked_codes(bins, where)
    columns, value_text = _read_value(value, model.target)
    by_code, cells = own_by_code(tables, feature)
    values: Floats = by_code.values.copy()
    is_set = np.zeros(values.shape, dtype=bool)
    for column, amount in columns.items():
        values[picked, column], is_set[picked, column] = amount, True
    own = joined(tables, with_values(by_code, values, is_set), np.where(picked, -1, cells))
    edited, change = _with_terms(tables, [own]), f"{picked_text(bins, picked)} adds {value_text}"
    if picked[: bins.n_ordered].any() and not obeys(edited, feature):
        raise ValueError(
            f"If {change}, the score breaks the monotonic rule of {bins.name!r}. Choose a value "
            "between those of the cells on either side, with room for the feature's interactions, "
            f"or first lift the rule: with_monotonic({bins.name!r}, 0)."
        )
    return _recorded(model, edited, Edit("effect", (bins.name,), change, note))


def _check_rule(model: FittedModel, feature: int) -> None:
    bins = _used_bins(model, feature)
    if not bins.n_ordered:
        raise ValueError(
            f"The categories of {bins.name!r} are unordered, so it cannot be monotonic. Fit with "
            "numbers or an ordered pandas Categorical, or set its values by with_effect."
        )
    if model.target.n_classes > 2:
        raise ValueError(
            "A monotonic rule needs a number or two classes as the target, but there are "
            f"{model.target.n_classes} classes. Model one class against the rest."
        )
    for term in tables_of(model).terms:
        if term.grid.listed is not None and feature in term.grid.features and bins.n_ordered > 1:
            names = tables_of(model).names_of(term)
            raise ValueError(
                f"The table {names} has cells for only some of its levels, so it cannot follow "
                f"their order. First drop it: without({names})."
            )


def with_monotonic(model: FittedModel, feature: int, direction: int, note: str) -> FittedModel:
    """Give a feature a rule, with the `direction` of `monotonic_cst`. 0 lifts its rule."""
    tables, name = tables_of(model), model.binning.names[feature]
    if direction not in (-1, 0, 1):
        raise ValueError(
            f"direction must be +1 (increasing), -1 (decreasing) or 0 (no rule); got {direction!r}."
        )
    directions = list(tables.directions or [0] * len(model.binning.features))
    directions[feature] = -int(direction) if tables.descending else int(direction)
    tables = replace(tables, directions=tuple(directions) if any(directions) else ())
    change = f"{name} has no monotonic rule"
    if direction:
        _check_rule(model, feature)
        if not obeys(tables, feature):
            tables = _with_terms(tables, obeying_terms(tables, feature))
        scored = model.target.output_name(0 if tables.descending else model.target.n_outputs - 1)
        subject = f"the chance of {scored}" if model.target.n_classes else scored
        change = f"{subject} never {'falls' if direction > 0 else 'rises'} as {name} rises"
    return _recorded(model, tables, Edit("monotonic", (name,), change, note))


def without(model: FittedModel, term: Term, note: str) -> FittedModel:
    """Drop a term, and keep the training rows' mean score."""
    before = tables_of(model)
    names, feature = before.names_of(term), term.grid.features[0]
    tables = replace(before, terms=tuple(kept for kept in before.terms if kept is not term))
    change = f"the table of {' and '.join(names)} is dropped"
    if len(names) == 1 and not obeys(tables, feature):
        tables = _with_terms(tables, obeying_terms(tables, feature, has_own=False))
        change += ", and its interactions now each follow its monotonic rule"
    tables = replace(tables, intercept=tables.intercept + (before.base - tables.base))
    return _recorded(model, tables, Edit("drop", names, change, note))
