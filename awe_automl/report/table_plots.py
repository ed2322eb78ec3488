"""The plot of each kind of table: steps, bars, a heat map or small multiples."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from awe_automl.data import AnyArray, Floats, show_few
from awe_automl.data.table import positions_of
from awe_automl.drawing import axes_for, plain
from awe_automl.explanation.table_lines import values_with_spread
from awe_automl.explanation.table_overview import TableOverview
from awe_automl.explanation.wording import count_text
from awe_automl.model.tables import Term
from awe_automl.model.target import Classes
from awe_automl.report.heat_maps import HeatMaps
from awe_automl.report.model_plots import overview_of
from awe_automl.report.places import Place, Places, one_line
from awe_automl.report.steps import Bars, Series, Steps

# More than these cannot be told apart: bars; classes as lines or panels; classes in a heat map.
_MOST_BARS, _MOST_SERIES, _MOST_CLASS_LINES = 20, 4, 20
# The characters that fit: in a bar's label, in each half of a pair's, and above a panel.
_BAR_LABEL, _HALF_LABEL, _CAPTION = 28, 18, 26


class TablePlot(NamedTuple):
    chart: Steps | Bars | HeatMaps
    remark: str = ""  # what the chart is of, or leaves out

    def draw(self, ax: Any = None) -> Any:
        ax = axes_for(ax, *self.chart.size)
        self.chart.draw(ax)
        return ax


def _reordered(along: Places, order: AnyArray) -> Places:
    return replace(along, places=[along.places[place] for place in order])


class TablePlotter:
    """Picks the chart for a term. Of three or more classes, it draws those that move most."""

    def __init__(self, overview: TableOverview, term: Term, label: Any = None) -> None:
        self.model, self.term, target = overview.model, term, overview.model.target
        self.axes = [Places.of(overview.evidence, axis) for axis in term.grid.axes]
        self.is_thin = term.counts.sizes < self.model.row_weights.least_shown
        self.outputs = [overview.default_output(label)]
        if label is None and target.n_classes > 2:
            moved = term.counts.sizes @ np.square(term.values)
            self.outputs = np.argsort(-moved, kind="stable").tolist()

    def plot(self) -> TablePlot:
        if self.term.grid.listed is not None:
            return self._listed()
        if len(self.axes) > 1:
            return self._grid()
        (along,) = self.axes
        if len(self.outputs) > (_MOST_SERIES if along.n_ranges else 1):
            return self._by_class()
        order = np.arange(len(along))
        if not along.is_ordered:
            order = np.argsort(-self._series(self.outputs[0]).values, kind="stable")
        if not along.n_ranges and len(along) <= _MOST_BARS:
            return TablePlot(
                self._bars([along.places[cell].brief(_BAR_LABEL) for cell in order], order)
            )
        series = [self._series(output).take(order) for output in sorted(self.outputs)]
        rows = np.where(self.is_thin, 0, self.term.counts.sizes)[order]
        steps = Steps(_reordered(along, order), series, rows, self._units)
        return TablePlot(steps, "" if along.is_ordered else "Cells are in order of value.")

    def _name(self, output: int) -> str:
        return one_line(self.model.target.output_name(output))

    def _label(self, output: int) -> str:
        target = self.model.target
        return one_line(target.labels[output]) if isinstance(target, Classes) else ""

    @property
    def _units(self) -> str:
        if len(self.outputs) > 1 and self.term.grid.listed is None:
            return "added to the score"
        name, n_classes = plain(self._name(self.outputs[0]), 24), self.model.target.n_classes
        if not n_classes:
            return f"added to {name}"
        return f"{'log-odds' if n_classes == 2 else 'score'} of {name}"

    def _series(self, output: int) -> Series:
        return Series(self._label(output), *values_with_spread(self.model, self.term, output))

    def _most_moved(self, most: int) -> tuple[list[int], str]:
        """Some of the outputs, and a remark if there are more."""
        n, shown = len(self.outputs), sorted(self.outputs[:most])
        if n <= most:
            return shown, ""
        if most == 1:
            return shown, f"For {self._name(shown[0])}, which it moves most."
        return shown, f"For the {most} of {n} classes that it moves most."

    def _bars(self, names: list[str], cells: AnyArray) -> Bars:
        sizes = self.term.counts.sizes
        rows = ["few" if self.is_thin[cell] else count_text(sizes[cell]) for cell in cells]
        labels = [f"{name} ({n})" for name, n in zip(names, rows, strict=True)]
        return Bars(labels, self._series(self.outputs[0]).take(cells), self._units)

    def _listed(self) -> TablePlot:
        (output,), remark = self._most_moved(1)
        influences = self.term.counts.sizes * np.abs(values := self._series(output).values)
        cells = np.lexsort((-influences, self.is_thin))[:_MOST_BARS]
        cells = cells[np.argsort(-values[cells], kind="stable")]
        one, other = (
            [along.places[place].brief(_HALF_LABEL) for place in places[cells]]
            for along, places in zip(self.axes, self.term.grid.places(), strict=True)
        )
        if len(cells) < len(values):
            remark = f"The {len(cells)} most influential are drawn. {remark}".strip()
        names = [f"{first} & {second}" for first, second in zip(one, other, strict=True)]
        return TablePlot(self._bars(names, cells), remark)

    def _stacked(self, outputs: list[int]) -> tuple[Floats, AnyArray]:
        """The values (outputs, *shape), and whether each has too few rows."""
        values = np.array([self._series(output).values for output in outputs])
        shape = (len(outputs), *self.term.grid.shape)
        return values.reshape(shape), np.tile(self.is_thin, len(outputs)).reshape(shape)

    def _by_class(self) -> TablePlot:
        """One feature against the classes."""
        outputs, remark = self._most_moved(_MOST_CLASS_LINES)
        places = [Place([label], label, 1) for label in map(self._label, outputs)]
        classes = Places(one_line(self.model.target.name or "class"), places, [], False)
        values, is_thin = self._stacked(outputs)
        return TablePlot(_heat_maps(values[None], is_thin[None], classes, self.axes[0], []), remark)

    def _grid(self) -> TablePlot:
        """A pair has a panel for each class, and a triple for each place of its shortest axis."""
        outputs, remark = self._most_moved(_MOST_SERIES if len(self.axes) == 2 else 1)
        (values, is_thin), axes = self._stacked(outputs), list(self.axes)
        captions = [self._name(output) for output in outputs] * (len(outputs) > 1)
        if len(axes) == 3:
            side = int(np.argmin(self.term.grid.shape))
            values, is_thin = (np.moveaxis(cube[0], side, 0) for cube in (values, is_thin))
            split = axes.pop(side)
            captions = [place.brief(_CAPTION) for place in split.places]
            remark = f"A panel for each cell of {split.name}. {remark}".strip()
        return TablePlot(_heat_maps(values, is_thin, axes[0], axes[1], captions), remark)


def _heat_maps(
    values: Floats, is_thin: AnyArray, one: Places, other: Places, captions: list[str]
) -> HeatMaps:
    """The axis whose words need more room goes down the side, where they are not slanted."""

    def room(along: Places) -> int:
        return sum(len(place.brief(_BAR_LABEL)) for place in along.places[along.n_ranges :])

    if room(other) > room(one):
        values, is_thin, one, other = values.swapaxes(1, 2), is_thin.swapaxes(1, 2), other, one
    if not one.is_ordered:  # numbers rise from the bottom, and words are read from the top
        values, is_thin = values[:, ::-1], is_thin[:, ::-1]
        one = replace(one, places=one.places[::-1])
    return HeatMaps(values, is_thin, one, other, captions)


def _term_named(overview: TableOverview, term: Any) -> Term:
    columns = term if isinstance(term, (tuple, list)) else [term]
    found = overview.tables.term_of(positions_of(columns, overview.names, "term"))
    if found is None:
        terms = show_few(map(overview.tables.names_of, overview.tables.terms)) or "none"
        raise ValueError(f"The model has no table of {term!r}. Its terms_ are {terms}.")
    return found


def plot_table(model: Any, term: Any, label: Any = None, ax: Any = None) -> Any:
    """One table of a table model: what each of its cells adds to a prediction.

    A number is drawn as steps, with the folds' spread and the rows beneath, and categories as
    bars. A pair is a heat map, in which cells of under ten rows are greyed, and a triple is
    several. Of a pair that lists its cells, the most influential are bars.

    Parameters
    ----------
    model : a table model, or a search that found one
    term : column, or tuple of columns
        One of the model's `terms_`.
    label : optional
        The class to draw. The default is the second of two or, of more, those that move most.
    ax : matplotlib axes, optional
    """
    overview = overview_of(model)
    if not isinstance(overview, TableOverview):
        raise TypeError(
            "plot_table needs a table model, such as AWETableClassifier. For this model, use "
            "plot_feature_effect or plot_lattice."
        )
    plotter = TablePlotter(overview, _term_named(overview, term), label)
    plot = plotter.plot()
    ax = plot.draw(ax)
    title = plain(" x ".join(along.name for along in plotter.axes), 60)
    ax.set_title(f"{title}\n{plain(plot.remark, 80)}".strip(), loc="left", fontsize="medium")
    return ax
