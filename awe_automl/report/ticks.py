"""Labels for the places along an axis of a table, where place i is drawn from i to i + 1."""

import math
from typing import Any

import numpy as np

from awe_automl.data import Floats
from awe_automl.drawing import plain
from awe_automl.report.places import Places

# Of a tick's label, with its share of the space between labels.
_CHARACTERS_AN_INCH = 11


def ticks_along(
    along: Places, most_edges: float, most_words: float, length: int
) -> tuple[Floats, list[str]]:
    """Edges between ranges, and the middles of other places, thinned to fit.

    The limits are of the labels that would fit along the whole axis.
    """
    n = along.n_ranges
    step = math.ceil(len(along) / max(most_edges, 1))
    # An edge beside the first word would be written over it.
    last = n - 1 - (step // 2 if n < len(along) else 0)
    edges = range(min((step + 1) // 2, max(last, 1)), max(last, 1) + 1, step) if n else range(0)
    words = range(n, len(along), math.ceil(len(along) / max(most_words, 1)))
    texts = [along.edges[edge - 1] for edge in edges]
    texts += [along.places[word].brief(length) for word in words]
    return np.array([*edges, *(word + 0.5 for word in words)]), [plain(text) for text in texts]


def label_x(ax: Any, spots: Floats, texts: list[str], inches: float) -> None:
    """Label the x axis, which is so many inches wide, at a slant if the labels would touch."""
    lengths = np.array([len(text) for text in texts])
    span = (spots.max() + spots.min()) if len(spots) else 1
    room = np.diff(spots) / span * inches * _CHARACTERS_AN_INCH
    is_crowded = ((lengths[1:] + lengths[:-1]) / 2 > room).any()
    slant = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
    ax.set_xticks(spots, texts, **slant)
