"""Steps and bars of a table's values, each with the spread of the folds."""

from typing import Any, NamedTuple

import numpy as np
lazy from matplotlib.ticker import MaxNLocator

from awe_automl.data import AnyArray, Floats
from awe_automl.drawing import DOWN, GREY, UP, bars_height, plain
from awe_automl.explanation.wording import count_text
from awe_automl.report.places import Places
from awe_automl.report.ticks import label_x, ticks_along

# The first of Okabe and Ito's colours, which any kind of colour vision tells apart.
_SERIES_COLOURS = (DOWN, UP, "#009e73", "#cc79a7")
_WIDTH, _HEIGHT, _AXIS_WIDTH = 4.2, 2.7, 3.4  # inches
# Beside the range of the values: the heights of the rows, the space above them, and a legend.
_ROWS_HEIGHT, _ROWS_GAP, _LEGEND_HEIGHT = 0.2, 0.14, 0.15
# Words beside many ranges are drawn wider, to take at least this share of the axis.
_WORDS_SHARE = 0.15
# Along the axis: labels of edges or of words, and the characters of each.
_MOST_LABELS, _LONGEST_LABEL = 7, 14


class Series(NamedTuple):
    """What each cell adds to one output."""

    name: str
    values: Floats
    low: Floats
    high: Floats

    def take(self, cells: AnyArray) -> Series:
        return Series(self.name, self.values[cells], self.low[cells], self.high[cells])


def _staircase(starts: Floats, ends: Floats, *heights: Floats) -> tuple[Floats, ...]:
    return np.column_stack([starts, ends]).ravel(), *(np.repeat(line, 2) for line in heights)


class Steps(NamedTuple):
    """Cells are equally wide, so that a narrow range shows, and the rows beneath compare."""

    along: Places
    series: list[Series]
    rows: Floats
    units: str

    @property
    def size(self) -> tuple[float, float]:
        return _WIDTH, _HEIGHT

    def draw(self, ax: Any) -> None:
        n_joined = self.along.n_ranges or len(self.along)
        n_words = len(self.along) - n_joined
        wide = max(1.0, _WORDS_SHARE * n_joined / min(max(n_words, 1), 2))
        starts = np.append(np.arange(n_joined), n_joined + wide * (np.arange(n_words) + 0.3))
        ends = starts + np.append(np.ones(n_joined), np.full(n_words, 0.7 * wide))
        runs = [slice(n_joined), *(slice(cell, cell + 1) for cell in range(n_joined, len(starts)))]
        lines = []
        for series, colour in zip(self.series, _SERIES_COLOURS, strict=False):
            for run in runs:
                x, values, low, high = _staircase(
                    starts[run], ends[run], series.values[run], series.low[run], series.high[run]
                )
                ax.fill(*_outline(x, low, high), color=colour, alpha=0.22, linewidth=0)
                (line,) = ax.plot(x, values, color=colour, linewidth=1.5)
            lines.append(line)
        self._draw_rows(ax, starts, ends, runs)
        most_words = _MOST_LABELS * len(self.along) / (n_words or n_joined)
        spots, texts = ticks_along(self.along, _MOST_LABELS, most_words, _LONGEST_LABEL)
        is_word = spots > n_joined
        spots[is_word] = ((starts + ends) / 2)[spots[is_word].astype(np.intp)]
        label_x(ax, spots, texts, _AXIS_WIDTH)
        ax.axhline(0, color=GREY, linewidth=0.6)
        ax.set(xlim=(0, ends[-1]), xlabel=plain(self.along.name), ylabel=self.units)
        if len(self.series) > 1:
            names = [plain(series.name, _LONGEST_LABEL) for series in self.series]
            style = {"handlelength": 1, "columnspacing": 1, "borderaxespad": 0, "frameon": False}
            ax.legend(lines, names, loc="upper center", ncols=len(names), fontsize="small", **style)

    def _draw_rows(self, ax: Any, starts: Floats, ends: Floats, runs: list[slice]) -> None:
        """Below the values, on the same axes, whose ticks stop above them."""
        least = min(0, *(min(series.low.min(), series.values.min()) for series in self.series))
        most = max(0, *(max(series.high.max(), series.values.max()) for series in self.series))
        span = most - least or 1
        floor = least - (_ROWS_HEIGHT + _ROWS_GAP) * span
        tops = floor + _ROWS_HEIGHT * span * self.rows / (self.rows.max() or 1)
        for run in runs:
            x, heights = _staircase(starts[run], ends[run], tops[run])
            ax.fill(*_outline(x, np.full(len(x), floor), heights), color="#cfd3d9", linewidth=0)
        if self.rows.any():
            text = f"rows, up to {count_text(self.rows.max())} "
            top = floor + (_ROWS_HEIGHT + 0.02) * span
            ax.text(ends[-1], top, text, ha="right", fontsize="small", color="#4a505a")
        locator = MaxNLocator(6, steps=[1, 2, 5])
        ticks = np.asarray(locator.tick_values(least, least + span))
        ax.set_yticks(
            ticks[(ticks >= least - _ROWS_GAP / 2 * span) & (ticks <= most + 0.05 * span)]
        )
        ax.set_ylim(floor, least + span * (1.05 + _LEGEND_HEIGHT * (len(self.series) > 1)))


def _outline(x: Floats, low: Floats, high: Floats) -> tuple[Floats, Floats]:
    return np.append(x, x[::-1]), np.append(low, high[::-1])


class Bars(NamedTuple):
    """The first is on top."""

    labels: list[str]
    series: Series
    units: str

    @property
    def size(self) -> tuple[float, float]:
        return _WIDTH, max(bars_height(len(self.labels)) * 0.8, 1.4)

    def draw(self, ax: Any) -> None:
        lines, values = np.arange(len(self.labels)), self.series.values
        ax.barh(lines, values, color=[UP if value > 0 else DOWN for value in values], height=0.7)
        ax.hlines(lines, self.series.low, self.series.high, color="#222222", linewidth=0.9)
        ax.axvline(0, color=GREY, linewidth=0.6)
        ax.set_yticks(lines, [plain(label, 52) for label in self.labels])
        ax.set(ylim=(max(len(lines), 1) - 0.4, -0.6), xlabel=self.units)
        ax.tick_params(axis="y", length=0)
        ax.locator_params(axis="x", nbins=4)
