"""What the places on a table's axis stand for, in words that name no rare category."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from awe_automl.binning.coding import FeatureBins
from awe_automl.binning.conditions import bound_text, value_text
from awe_automl.data import AnyArray, Floats, Word
from awe_automl.explanation.evidence import Evidence
from awe_automl.explanation.wording import counted
from awe_automl.model.grids import Axis


def one_line(text: object) -> str:
    """A user's text, with line breaks and a terminal's control characters spelled out."""
    text = str(text)
    return text if text.isprintable() else repr(text)[1:-1]


def range_text(bins: FeatureBins, first: int, last: int) -> str:
    """A run of number bins."""
    assert bins.edges is not None
    low = f"> {bound_text(bins, bins.edges[first - 1])}" if first else ""
    high = f"<= {bound_text(bins, bins.edges[last])}" if last < len(bins.edges) else ""
    return " and ".join(filter(None, (low, high))) or f"any {bins.type.kind}"


def _word_text(word: Word) -> str:
    """Quoted if it could be taken for two words of a list, or for a remark in brackets."""
    text = one_line(value_text(word))
    return f'"{text}"' if "," in text or text.startswith("(") else text


class Place(NamedTuple):
    members: list[str]  # all that it holds, in the order of the codes
    commonest: str  # one of those
    n_codes: int

    @property
    def text(self) -> str:
        return ", ".join(self.members)

    def brief(self, most: int) -> str:
        """At most so many characters. The commonest member stands for a longer list."""
        if len(self.text) <= most:
            return self.text
        more = f" +{self.n_codes - 1:,}" if len(self.members) > 1 else ""
        room = most - len(more)
        return (
            self.commonest[: room - 1] + "…" if self.commonest[room:] else self.commonest
        ) + more


def _place(bins: FeatureBins, codes: AnyArray, sizes: Floats, least_named: float) -> Place:
    members = []
    if len(numbers := codes[codes < bins.n_number_bins]):
        members.append((range_text(bins, numbers[0], numbers[-1]), np.inf))
    words = codes[(codes >= bins.n_number_bins) & (codes < bins.n_known)]
    named = words[sizes[words] >= least_named].tolist()
    members += [
        (_word_text(bins.categories[code - bins.n_number_bins]), sizes[code]) for code in named
    ]
    if n_rare := len(words) - len(named):
        members.append((f"({counted(n_rare, 'rare value')})", 0))
    for code, name in ((bins.other_code, "(other)"), (bins.missing_code, "(missing)")):
        if code in codes[-2:]:
            members.append((name, sizes[code]))
    members = members or [("(nothing)", 0)]
    commonest, _ = max(members, key=lambda member: member[1])
    return Place([name for name, _ in members], commonest, len(codes) - max(len(numbers) - 1, 0))


@dataclass(frozen=True)
class Places:
    """An axis in words. Its first places may be ranges, with `edges` between them."""

    name: str
    places: list[Place]
    edges: list[str]
    is_ordered: bool

    @classmethod
    def of(cls, evidence: Evidence, axis: Axis) -> Self:
        bins = evidence.model.binning.features[axis.feature]
        sizes = evidence.model.code_counts(axis.feature).sizes[1:]
        order = np.argsort(axis.positions, kind="stable")
        groups = np.split(order, np.cumsum(np.bincount(axis.positions, minlength=axis.size))[:-1])
        edges = []
        if bins.edges is not None:
            cuts = bins.edges[np.diff(axis.positions[: bins.n_number_bins]) != 0]
            edges = [bound_text(bins, edge) for edge in cuts]
        places = [_place(bins, codes, sizes, evidence.least_named) for codes in groups]
        return cls(one_line(bins.name), places, edges, bins.n_ordered > 1)

    def __len__(self) -> int:
        return len(self.places)

    @property
    def n_ranges(self) -> int:
        return len(self.edges) + 1 if self.edges else 0
