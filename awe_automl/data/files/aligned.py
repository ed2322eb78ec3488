"""Columns that are lined up with spaces, as programs print them."""

import numpy as np

from awe_automl.data import AnyArray

# The characters of a column, from its first to just past its last.
Span = tuple[int, int]


def _spans(inked: AnyArray) -> list[Span]:
    edges = np.flatnonzero(np.diff(inked, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def column_spans(lines: list[str]) -> list[Span]:
    """The runs of characters between the gutters that all these lines share."""
    ink = np.array(lines).view(np.uint32).reshape(len(lines), -1) > ord(" ")
    spans = _spans(np.asarray(ink.any(axis=0)))
    # A space inside a name or a value can pass for a gutter. It leaves a piece with no name or no
    # values, which belongs with its neighbour on the side that the cells are aligned to.
    leans_right = sum(ink[:, end - 1].sum() - ink[:, start].sum() for start, end in spans) > 0
    position = 0
    while position < len(spans) and len(lines) > 1:
        start, end = spans[position]
        sides = [
            side
            for side in ((1, -1) if leans_right else (-1, 1))
            if 0 <= position + side < len(spans)
        ]
        close = [
            side
            for side in sides
            if 1 in (spans[position + side][0] - end, start - spans[position + side][1])
        ]
        if close and not (ink[0, start:end].any() and ink[1:, start:end].any()):
            position = min(position, position + close[0])
            spans[position : position + 2] = [(spans[position][0], spans[position + 1][1])]
        else:
            position += 1
    return spans


def cells_at(line: str, spans: list[Span]) -> list[str]:
    """A line's cells. One that is out of line is split at its spaces instead."""
    cuts = [end for _, end in spans[:-1]]
    bounds = [
        line.find(" ", cut, following) if cut < len(line) else cut
        for cut, (following, _) in zip(cuts, spans[1:], strict=True)
    ]
    if -1 in bounds:
        return line.split()
    return [
        line[start:end].strip() for start, end in zip([0, *bounds], [*bounds, None], strict=True)
    ]
