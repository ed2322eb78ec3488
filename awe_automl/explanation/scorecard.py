"""A two-class model of single features, as whole points."""

import html
import math
import textwrap
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd

from awe_automl.binning.conditions import Condition
from awe_automl.binning.picking import picked_text
from awe_automl.data import show_few
from awe_automl.explanation.table_lines import table_frame
from awe_automl.explanation.wording import count_text, percent_text
from awe_automl.model.fitted import FittedModel
from awe_automl.model.tables import tables_of

_BASE = "(base)"
_COLUMNS = ["feature", "conditions", "n", "frequency", "points"]
# Characters in a printed line. A longer list of categories is wrapped.
_WIDTH = 100
# A float holds every whole number up to this.
_MOST_POINTS = 2**53


class Conditions(tuple[Condition, ...]):
    """A line's conditions, whose text, as in a CSV file, is their words."""

    text = ""

    def worded(self, text: str) -> Self:
        self.text = text
        return self

    def __str__(self) -> str:
        return self.text


class Scorecard(pd.DataFrame):
    """A frame of points that prints whole, and in words."""

    _metadata = ["heading"]  # noqa: RUF012
    heading = ""

    @property
    def _constructor(self) -> type[Scorecard]:
        return Scorecard

    def _in_words(self) -> pd.DataFrame:
        frame = pd.DataFrame(self)
        if "conditions" not in frame:
            return frame
        return frame.assign(conditions=frame["conditions"].map(str))

    def __repr__(self) -> str:
        if list(self.columns) != _COLUMNS or self["points"].dtype.kind != "i":
            return repr(self._in_words())
        lines, previous = textwrap.wrap(self.heading, _WIDTH), None
        lines += ["", f"{'points':>7} {'rows':>11} {'frequency':>10}"]
        for feature, conditions, n, frequency, points in self.itertuples(index=False):
            lines += [""] * (previous not in (None, feature))
            share = "" if pd.isna(frequency) else percent_text(frequency)
            sign = "" if feature == _BASE or not points else "+"
            start = f"{points:>{sign}7} {count_text(n):>11} {share:>10}  "
            lines += textwrap.wrap(
                str(conditions),
                _WIDTH,
                initial_indent=start,
                subsequent_indent=" " * (len(start) + 2),
                break_long_words=False,
                break_on_hyphens=False,
            )
            previous = feature
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        frame = self._in_words()
        return f"<p>{html.escape(self.heading)}</p>{frame.to_html(index=False, na_rep='')}"


def _check(model: FittedModel, points: float, odds: float, pdo: float) -> None:
    if (n_classes := model.target.n_classes) != 2:
        raise ValueError(
            f"A scorecard needs two classes, but the target has {n_classes or 'numbers'}. Fit an "
            "AWETableClassifier with max_order=1 to two classes."
        )
    tables = tables_of(model)
    if wide := [tables.names_of(term) for term in tables.terms if len(term.grid.axes) > 1]:
        raise ValueError(
            f"A scorecard has single features only, but the model has tables of {show_few(wide)}. "
            "Fit with max_order=1, or drop those by without."
        )
    for name, number, least in (("points", points, -math.inf), ("odds", odds, 0), ("pdo", pdo, 0)):
        if not (isinstance(number, Real) and least < number < math.inf):
            rule = " above 0" if least == 0 else ""
            raise ValueError(f"{name} must be a finite number{rule}; got {number!r}.")


def scorecard_of(
    model: FittedModel, points: float, odds: float, pdo: float, label: Any
) -> Scorecard:
    """A total is `points + pdo * log2(odds against label / odds)`, to half a point a line."""
    _check(model, points, odds, pdo)
    tables, output = tables_of(model), model.target.output_of(label, 1)
    factor = pdo / math.log(2)
    intercept = model.calibrated(tables.intercept[None])[0, output]
    base = points - factor * (math.log(odds) + intercept)
    totals = model.totals
    lines = [(_BASE, Conditions().worded("every row"), totals.sizes, totals.means[output], base)]
    for term in tables.terms:
        (axis,) = term.grid.axes
        bins, frame = model.binning.features[axis.feature], table_frame(model, term, label)
        cells = frame[["conditions", "n", "frequency", "value"]].itertuples(index=False)
        for place, (conditions, n, frequency, value) in enumerate(cells):
            worded = Conditions(conditions).worded(picked_text(bins, axis.positions == place))
            lines.append((bins.name, worded, n, frequency, -factor * value))
    card = Scorecard(lines, columns=_COLUMNS)
    if not card["points"].abs().max() < _MOST_POINTS:
        raise ValueError("The points are too many to be whole numbers. Lower points or pdo.")
    card["points"] = card["points"].round().astype(np.int64)
    card.heading = (
        f"{points:g} points are odds of {odds:g} to 1 against {model.target.output_name(output)}, "
        f"and every {pdo:g} more double them. Add one line of each feature to the base points. "
        "A value that meets no line scores 0."
    )
    return card
