"""A model's account of itself: short, or for a table model whole."""

from typing import Any

import numpy as np

from awe_automl.explanation.overview import Overview
from awe_automl.explanation.table_overview import TableOverview
from awe_automl.explanation.wording import percent_text
from awe_automl.model.sources import estimator_of, has_counts
from awe_automl.report import facts, tables
from awe_automl.report.model_plots import overview_of
from awe_automl.report.page import render
from awe_automl.report.places import one_line
from awe_automl.report.table_text import TableText, wrapped

# So that a summary fits on one screen.
_MOST_FEATURES, _MOST_COMBINATIONS = 8, 5
_INDENT = "  "


def _leanings(overview: Overview) -> str:
    importances = overview.importances()
    order = np.argsort(-importances, kind="stable")[:_MOST_FEATURES]
    if isinstance(overview, TableOverview):  # a feature in no table is not in the model
        order = order[importances[order] > 0]
    shares = (f"{overview.names[j]} ({percent_text(importances[j])})" for j in order)
    return ", ".join(shares) or "nothing"


def _table_lines(whole: TableText) -> list[str]:
    lines = []
    if edits := whole.edits():
        lines += ["", "Edits:"]
        for number, text in enumerate(edits, 1):
            lines += wrapped(f"{number}. {text}", _INDENT, "   ")
    lines += ["", *wrapped(whole.recipe), "", *whole.intercept()]
    if whole.tables.terms:
        lines += ["", *wrapped(f"The tables follow, strongest first. {whole.key}")]
    for index, term in enumerate(whole.tables.terms):
        lines += ["", f"{whole.heading(index)} ({whole.size(index)})"]
        lines += whole.cells(term).lines(_INDENT)
    return lines


class Description:
    """Prints as text, and shows as HTML in a notebook."""

    def __init__(self, model: Any) -> None:
        self.whole: TableText | None = None
        self.combinations: list[str] | None = None
        self.remark = ""
        estimator = estimator_of(model)
        if hasattr(type(estimator), "model_") and not has_counts(estimator):
            self.facts, validation = facts.plain_facts(estimator), None
        else:
            overview = overview_of(model)
            self.facts = facts.facts(model) | {"Leans on": _leanings(overview)}
            validation = overview.model.validation
            if isinstance(overview, TableOverview):
                self.whole = TableText(overview)
                self.remark = facts.staleness(overview.model)
            else:
                self.combinations = tables.combination_sentences(overview, _MOST_COMBINATIONS)
        self.scores = None if validation is None else tables.score_table(validation)
        self.heading = validation and validation.heading
        self.warning = tables.warning_of(validation)

    def __repr__(self) -> str:
        lines = [f"{name + ':':<12}{one_line(text)}" for name, text in self.facts.items()]
        if self.scores is not None:
            lines += ["", f"{self.heading}:", self.scores.to_string(index=False)]
            lines += [self.warning] * bool(self.warning)
        if self.remark:
            lines += ["", *wrapped(self.remark)]
        if self.combinations is not None:
            lines += ["", "Most influential combinations:"]
            lines += [_INDENT + text for text in self.combinations]
        if self.whole is not None:
            lines += _table_lines(self.whole)
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        return render("description.html", **vars(self))
