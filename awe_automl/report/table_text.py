"""A table model whole, as text from which a reader can work out any prediction."""

import math
import textwrap
from functools import cached_property
from typing import NamedTuple

import numpy as np

from awe_automl.data import AnyArray, Floats
from awe_automl.explanation.table_overview import TableOverview
from awe_automl.explanation.wording import count_text, counted, mean_text, percent_text
from awe_automl.model.tables import Term
from awe_automl.model.target import Classes
from awe_automl.report.places import Places, one_line

WIDTH = 100  # of wrapped prose
# A longer list of categories would push the numbers off the screen, so it goes below the table.
_LONGEST_LIST = 40
# Log-odds get three decimals, and a number as many as show four digits of a usual effect.
_DECIMALS = 3
_LEAST_SHARE = 0.001  # that has a percentage
# Beyond these powers of ten, fixed decimals are mostly zeros.
_LEAST_POWER, _GREATEST_POWER = -6, 14


def wrapped(text: str, indent: str = "", hanging: str = "") -> list[str]:
    return textwrap.wrap(
        text,
        WIDTH,
        initial_indent=indent,
        subsequent_indent=indent + hanging,
        break_long_words=False,
        break_on_hyphens=False,
    )


class Listing(NamedTuple):
    """Columns of text. The first `n_labels` say what a line is about, and the rest are numbers."""

    headings: list[str]
    columns: list[list[str]]
    n_labels: int
    legend: list[str]  # what each group of categories holds

    def lines(self, indent: str = "") -> list[str]:
        padded = []
        for index, (heading, cells) in enumerate(zip(self.headings, self.columns, strict=True)):
            pad = str.ljust if index < self.n_labels else str.rjust
            width = max(map(len, [heading, *cells]))
            padded.append([pad(cell, width) for cell in (heading, *cells)])
        lines = [(indent + "  ".join(line)).rstrip() for line in zip(*padded, strict=True)]
        return lines + [line for text in self.legend for line in wrapped(text, indent, "    ")]


def _labels(along: Places, places: AnyArray) -> tuple[list[str], list[str]]:
    """The label of each of these places, and the legend of those that are too long."""
    labels, legend = {}, list[str]()
    for number in np.unique(places).tolist():
        place = along.places[number]
        labels[number] = place.text
        if len(place.members) > 1 and len(place.text) > _LONGEST_LIST:
            labels[number] = f"(group {len(legend) + 1})"
            legend.append(f"{along.name} {labels[number]}: {place.text}")
    return [labels[number] for number in places.tolist()], legend


class TableText:
    """Every cell shows its value. One of few rows shows neither their number nor their target."""

    def __init__(self, overview: TableOverview) -> None:
        self.overview, self.model, self.tables = overview, overview.model, overview.tables
        target = self.model.target
        self._name = one_line(target.output_name(target.n_outputs - 1))
        self._classes: list[str] = []  # if there are three or more, which each have a column
        if isinstance(target, Classes) and target.n_classes > 2:
            self._classes = [one_line(label) for label in target.labels]

    @cached_property
    def _form(self) -> str:
        """One format for all values, so that their points line up."""
        if self.model.target.n_classes:
            return f"+.{_DECIMALS}f"
        squares = sum(term.strength for term in self.tables.terms) / self.tables.totals.sizes
        usual = math.sqrt(squares) or abs(self.model.totals.means[0]) or 1
        power = math.floor(math.log10(usual))
        if not _LEAST_POWER <= power <= _GREATEST_POWER:
            return "+.6e"
        return f"+,.{max(_DECIMALS - power, 0)}f"

    def _numbers(self, values: Floats) -> list[str]:
        form = self._form
        return [format(value, form) for value in (values + 0.0).tolist()]

    @property
    def recipe(self) -> str:
        """How the tables make a prediction."""
        target, total = (
            self.model.target,
            "the intercept plus the value of the row's cell in each table",
        )
        if self._classes:
            text = (
                f"Each class's score is {total}. Its probability is exp(score), divided by the "
                "sum of that over all classes."
            )
        elif isinstance(target, Classes):
            text = (
                f"The log-odds of {self._name} are {total}. Its probability is "
                "1 / (1 + exp(-log-odds))."
            )
            if target.threshold is not None:
                text += f" It is predicted where that exceeds {target.threshold:g}."
        else:
            text = f"The predicted {self._name} is {total}."
        return f"{text} A table that has no cell for the row adds 0."

    @property
    def few(self) -> str:
        """What is too little to show. Under weights or groups it is more than a count of rows."""
        least = self.model.row_weights.least_shown
        if self.model.row_weights.usual == 1:
            return f"under {math.ceil(least):,} training rows"
        return f"a training weight under {count_text(least)}"

    @property
    def key(self) -> str:
        """What the columns and the remarks in brackets mean."""
        spread = '"low" and "high" are the least and the greatest value in any fold. '
        return (
            f'{spread * (not self._classes)}A cell with {self.few} shows "few", '
            'and such a category is a "rare value". Any category that the model does not know '
            'is "(other)".'
        )

    def intercept(self) -> list[str]:
        """Lines of it, with the calibration's offset and the shifts of class weights added in."""
        wholes = self._numbers(self.model.calibrated(self.tables.intercept[None])[0])
        biases = self.model.calibration.biases
        shifts = self._numbers(biases)
        if not self._classes:
            weighted = f", of which {shifts[-1]} is from class weights" * bool(biases.any())
            return [f"Intercept: {wholes[-1]}{weighted}"]
        columns = {"class": self._classes, "intercept": wholes}
        if biases.any():
            columns["of which from class weights"] = shifts
        return Listing(list(columns), list(columns.values()), 1, []).lines()

    def edits(self) -> list[str]:
        return [
            one_line(edit.change + (f". Note: {edit.note}" if edit.note else ""))
            for edit in self.tables.edits
        ]

    def heading(self, index: int) -> str:
        names = self.tables.names_of(self.tables.terms[index])
        return f"{index + 1}. {one_line(' x '.join(names))}"

    def size(self, index: int) -> str:
        """A table's cells, and its share of all tables' variances over the training rows."""
        grid, share = self.tables.terms[index].grid, self.overview.term_shares[index]
        cells = counted(grid.n_cells, "cell" if grid.listed is None else "listed pair")
        under = "under " * bool(0 < share < _LEAST_SHARE)
        return f"{cells}, {under}{percent_text(share)} of the variance"

    def _findings(self, term: Term) -> tuple[list[str], list[str]]:
        """Each cell's rows, and what their target was."""
        target, sizes, means = self.model.target, term.counts.sizes, term.counts.means
        rows, findings = ["few" if size else "0" for size in sizes.tolist()], [""] * len(sizes)
        for cell in np.flatnonzero(sizes >= self.model.row_weights.least_shown).tolist():
            output = int(means[cell].argmax()) if self._classes else -1
            mean = float(means[cell, output])
            rows[cell] = count_text(float(sizes[cell]))
            if self._classes:
                findings[cell] = f"{self._classes[output]} {percent_text(mean):>5}"
            elif target.n_classes:
                findings[cell] = mean_text(target, mean)
            else:
                findings[cell] = format(mean, self._form[1:])
        return rows, findings

    def cells(self, term: Term) -> Listing:
        headings, columns, legend = [], [], []
        for axis, places in zip(term.grid.axes, term.grid.places(), strict=True):
            along = Places.of(self.overview.evidence, axis)
            labels, groups = _labels(along, places)
            headings.append(along.name)
            columns.append(labels)
            legend += groups
        if self._classes:
            headings += ["rows", "commonest", *self._classes]
            values = list(term.values.T)
        else:
            finding = self._name if self.model.target.n_classes else "mean"
            headings += ["rows", finding, "value", "low", "high"]
            values = [term.values[:, 0], term.low[:, 0], term.high[:, 0]]
        columns += [*self._findings(term), *map(self._numbers, values)]
        return Listing(headings, columns, len(term.grid.axes), legend)
