"""A model's short account of itself."""

from typing import Any

import numpy as np

from awe_automl.explanation.wording import percent_text
from awe_automl.report import tables
from awe_automl.report.model_plots import overview_of
from awe_automl.report.page import render

# So that it fits on one screen.
_MOST_FEATURES, _MOST_COMBINATIONS = 8, 5


class Description:
    """Prints as text, and shows as HTML in a notebook."""

    def __init__(self, model: Any) -> None:
        overview = overview_of(model)
        importances = overview.importances()
        order = np.argsort(-importances, kind="stable")[:_MOST_FEATURES]
        self.facts = tables.facts(model)
        self.facts["Leans on"] = ", ".join(
            f"{overview.names[j]} ({percent_text(importances[j])})" for j in order
        )
        validation = overview.model.validation
        self.scores = None if validation is None else tables.score_table(validation)
        self.heading = validation and validation.heading
        self.warning = tables.warning_of(validation)
        self.combinations = tables.combination_sentences(overview, _MOST_COMBINATIONS)

    def __repr__(self) -> str:
        lines = [f"{name + ':':<12}{text}" for name, text in self.facts.items()]
        if self.scores is not None:
            lines += ["", f"{self.heading}:", self.scores.to_string(index=False)]
            lines += [self.warning] * bool(self.warning)
        return "\n".join(
            [
                *lines,
                "",
                "Most influential combinations:",
                *(f"  {text}" for text in self.combinations),
            ]
        )

    def _repr_html_(self) -> str:
        return render("description.html", **vars(self))
