"""Heat maps of a table's values, alone or as small multiples, on one pair of axes."""

import math
from typing import Any, NamedTuple

import numpy as np
lazy from matplotlib.colors import to_rgb
lazy from matplotlib.patches import Rectangle

from awe_automl.data import AnyArray, Floats
from awe_automl.drawing import DOWN, GREY, UP, plain
from awe_automl.explanation.wording import amount_text
from awe_automl.report.places import Places
from awe_automl.report.ticks import label_x, ticks_along

# Inches: of a panel, by the number across; of the gaps between panels; of a line of small text.
_PANEL_WIDTHS, _GAP_ACROSS, _GAP_DOWN, _LINE = (2.6, 1.9, 1.6), 0.14, 0.26, 0.17
_MOST_HEIGHT = 3.4
# What the label of an edge between ranges takes, across and down.
_EDGE_WIDTH, _EDGE_HEIGHT = 0.42, 0.24
# What labels, the title and the key take around the panels.
_MARGIN_ACROSS, _MARGIN_DOWN = 1.6, 1.0
# A cell this wide has room for its value. More values than these are slow to draw and to read.
_ROOM_FOR_A_VALUE, _MOST_VALUES = 0.45, 48
# On a colour this far from white, text is white.
_DARK = 0.7
# Cells of too few rows keep this much of their colour, over grey.
_FADED, _FADED_TO = 0.35, 0.8


def _colours(shares: Floats) -> Floats:
    """(..., 3): blue at -1, white at 0 and orange at 1."""
    ends = np.where(shares[..., None] > 0, to_rgb(UP), to_rgb(DOWN))
    return np.asarray(1 + np.abs(shares[..., None]).clip(max=1) * (ends - 1))


def _value_text(value: float, scale: float) -> str:
    """As many decimals as show two digits of half the scale."""
    power = math.floor(math.log10(scale / 2))
    if not -3 <= power <= 4:
        return f"{value:+.1e}"
    return f"{value:+,.{max(1 - power, 0)}f}"


class HeatMaps(NamedTuple):
    values: Floats  # (panels, down, across)
    is_thin: AnyArray  # the same shape: whether a cell has too few rows to trust or to show
    down: Places
    across: Places
    captions: list[str]  # of the panels; none for a single one

    @property
    def _n_across(self) -> int:
        n = len(self.values)
        return 2 if n == 4 else min(n, len(_PANEL_WIDTHS))

    @property
    def _panel(self) -> tuple[float, float]:
        width = _PANEL_WIDTHS[self._n_across - 1]
        n_lines = len(self.down) - self.down.n_ranges / 2
        least = 1.7 if len(self.values) == 1 else 1.0
        return width, min(max(_LINE * n_lines, least), _MOST_HEIGHT)

    @property
    def _extent(self) -> tuple[float, float]:
        (width, height), n_down = self._panel, math.ceil(len(self.values) / self._n_across)
        return (
            self._n_across * (width + _GAP_ACROSS) - _GAP_ACROSS,
            n_down * (height + _GAP_DOWN * bool(self.captions)),
        )

    @property
    def size(self) -> tuple[float, float]:
        width, height = self._extent
        return width + _MARGIN_ACROSS, height + _MARGIN_DOWN

    def draw(self, ax: Any) -> None:
        (width, height), (all_across, all_down) = self._panel, self._extent
        trusted = self.values if self.is_thin.all() else self.values[~self.is_thin]
        scale = float(np.abs(trusted).max()) or 1.0
        lefts = np.arange(self._n_across) * (width + _GAP_ACROSS)
        bottoms = np.arange(math.ceil(len(self.values) / self._n_across))[::-1] * (
            height + _GAP_DOWN
        )
        corners = [(left, bottom) for bottom in bottoms for left in lefts]
        # The first line of panels is the short one, so that every label below has one above it.
        del corners[len(lefts) - (len(corners) - len(self.values)) : len(lefts)]
        for panel, (left, bottom) in enumerate(corners):
            self._draw_panel(ax, panel, left, bottom, scale)
        _draw_key(ax, all_across + _GAP_ACROSS, bottoms[0], height, scale)
        spots, texts = ticks_along(self.across, width / _EDGE_WIDTH, width / _LINE, 18)
        spots = lefts[:, None] + spots * width / len(self.across)
        label_x(ax, spots.ravel(), texts * len(lefts), all_across)
        spots, texts = ticks_along(self.down, height / _EDGE_HEIGHT, height / _LINE + 0.5, 22)
        spots = bottoms[:, None] + spots * height / len(self.down)
        ax.set_yticks(spots.ravel(), texts * len(bottoms))
        ax.set(xlim=(0, all_across + 2 * _GAP_ACROSS), ylim=(0, all_down))
        ax.set(xlabel=plain(self.across.name), ylabel=plain(self.down.name, 28))
        ax.spines[:].set_visible(False)

    def _draw_panel(self, ax: Any, panel: int, left: float, bottom: float, scale: float) -> None:
        (width, height), values, is_thin = self._panel, self.values[panel], self.is_thin[panel]
        colours = _colours(values / scale)
        colours[is_thin] = _FADED * colours[is_thin] + (1 - _FADED) * _FADED_TO
        _draw_image(ax, colours, left, bottom, width, height)
        if self.captions:
            caption = plain(self.captions[panel], round(width * 16))
            ax.text(left, bottom + height + 0.05, caption, fontsize="small")
        wide, high = width / values.shape[1], height / values.shape[0]
        if wide < _ROOM_FOR_A_VALUE or high < _LINE or self.values.size > _MOST_VALUES:
            return
        for (line, column), value in np.ndenumerate(values):
            is_dark = abs(value) > _DARK * scale and not is_thin[line, column]
            ax.text(
                left + (column + 0.5) * wide,
                bottom + (line + 0.5) * high,
                _value_text(value, scale),
                color="white" if is_dark else "black",
                fontsize="small",
                ha="center",
                va="center",
                in_layout=False,
            )


def _draw_image(
    ax: Any, colours: Floats, left: float, bottom: float, width: float, height: float
) -> None:
    """A pixel a cell, so that a page's size does not grow with its cells."""
    extent = (left, left + width, bottom, bottom + height)
    ax.imshow(colours, extent=extent, origin="lower", aspect="auto", interpolation="none")
    style: Any = {"fill": False, "color": GREY, "linewidth": 0.6, "clip_on": False}
    ax.add_artist(Rectangle((left, bottom), width, height, in_layout=False, **style))


def _draw_key(ax: Any, left: float, bottom: float, height: float, scale: float) -> None:
    _draw_image(ax, _colours(np.linspace(-1, 1, 33)[:, None]), left, bottom, _GAP_ACROSS, height)
    for end, align in ((-1, "bottom"), (0, "center"), (1, "top")):
        text = amount_text(float(f"{end * scale:.2g}"), "+") if end else "0"
        spot = left + _GAP_ACROSS + 0.04, bottom + (end + 1) / 2 * height
        ax.text(*spot, text, fontsize="small", va=align)
