"""A fitted lattice with the names that make it readable, and its tables of combinations."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from awe_automl.binning.coding import Binning
from awe_automl.binning.conditions import (
    Condition,
    condition_of,
    condition_text,
    rare_categories,
)
from awe_automl.data import LEAST_ROWS, AnyArray, Floats, Word, show_few
from awe_automl.explanation.engines import Engine, means_of, sizes_of

# For each feature that it restricts, the codes that meet a combination, as an integer's bits.
Combination = dict[int, int]
_SHORT = 3  # conditions
_TINY_TABLE = 100  # rows
_Z = 1.959964  # for 95% intervals


class Reasons(pd.DataFrame):
    """A frame of combinations that prints as its `reason` column."""

    _metadata = ["heading", "notes"]  # noqa: RUF012
    heading = ""
    notes: Sequence[str] = ()

    def __repr__(self) -> str:
        if "reason" not in self:
            return super().__repr__()
        lines = [f"  {rank}. {reason}" for rank, reason in enumerate(self["reason"], 1)]
        notes = [f"  Note: {note}" for note in self.notes]
        return "\n".join(filter(None, [self.heading, *lines, *notes]))


def count_text(count: Any) -> str:
    return f"{count:,.0f}" if float(count).is_integer() or count >= 1000 else f"{count:.4g}"


def amount_text(amount: float, sign: str = "") -> str:
    return f"{amount:{sign},.0f}" if 1000 <= abs(amount) < 1e15 else f"{amount:{sign}.4g}"


def percent_text(share: float) -> str:
    """Only a share that is none or all reads as 0% or 100%."""
    if 0.0095 <= share <= 0.9905 or min(share, 1 - share) < 1e-12:
        return f"{abs(share):.0%}"
    return f"{min(max(share, 0.001), 0.999):.1%}"


@dataclass
class Evidence:
    binning: Binning
    engine: Engine
    bin_sums: Floats  # as Binning.count returns them
    classes: AnyArray | None = None
    target_name: str | None = None
    offset: float = 0.0  # taken from a numeric target before it was summed
    row_weight: float = 1.0  # of a usual training row
    least_shown: float = LEAST_ROWS  # a group of this weight has at least ten rows
    beats_constant: bool = True
    hidden: dict[int, frozenset[Word]] = field(default_factory=dict)

    @property
    def n_classes(self) -> int:
        return 0 if self.classes is None else len(self.classes)

    @property
    def units(self) -> str:
        return self.engine.units if self.n_classes else "target"

    def bin_sizes(self) -> list[Floats]:
        """For each feature, the training rows with no bin, then those in each bin."""
        return self.binning.by_feature(sizes_of(self.bin_sums, self.n_classes))

    @property
    def least_in_reasons(self) -> float:
        """The weight that a reason needs. A tiny table has nothing to say without small groups."""
        n_rows = sizes_of(self.engine.lattice.sums[0], self.n_classes) / self.row_weight
        return self.least_shown if n_rows >= _TINY_TABLE - 1e-6 else 0.0

    def hiding_categories_below(self, least_rows: float) -> "Evidence":
        pairs = zip(self.binning.features, self.bin_sizes(), strict=True)
        rare = [rare_categories(bins, sizes[1:], least_rows) for bins, sizes in pairs]
        return replace(self, hidden=dict(enumerate(rare)))

    def output_of(self, label: Any, default: int) -> int:
        """The position of a class, or `default` if none is named."""
        if self.classes is None:
            return 0
        if label is None:
            return default
        labels = self.classes.tolist()
        texts = [str(known) for known in labels]
        if label not in labels and str(label) not in texts:
            raise ValueError(f"{label!r} is not a class. Name one of {show_few(labels)}.")
        return int(labels.index(label) if label in labels else texts.index(str(label)))

    def output_name(self, output: int) -> str:
        if self.classes is None:
            return self.target_name or "target"
        label = str(self.classes[output])
        return f"{self.target_name} = {label}" if self.target_name else label

    def follow(
        self, parents: Sequence[int], links: Sequence[int]
    ) -> tuple[list[int], dict[int, Combination]]:
        """Each link's child, and each node's combination. A parent comes before its children."""
        combinations: dict[int, Combination] = {0: {}}
        children = []
        described = self.engine.lattice.describe_links(links, self.binning.n_codes)
        for parent, (child, feature, codes) in zip(parents, described, strict=True):
            children.append(child)
            if child not in combinations:
                above = combinations[parent]
                combinations[child] = {**above, feature: above.get(feature, codes) & codes}
        return children, combinations

    def conditions(self, combination: Combination) -> tuple[Condition, ...]:
        features = self.binning.features
        return tuple(condition_of(features[j], codes) for j, codes in combination.items())

    def text(self, combination: Combination) -> str:
        parts = [
            condition_text(self.binning.features[j], condition, self.hidden.get(j, frozenset()))
            for j, condition in zip(combination, self.conditions(combination), strict=True)
        ]
        if len(parts) > 1:
            parts = [f"({part})" if " or " in part else part for part in parts]
        return " and ".join(parts) or "all rows"

    def statistics(self, sums: Floats, output: int) -> dict[str, Any]:
        """Counts, and the frequency or mean with its 95% interval, for each line of sums."""
        sizes, means = sizes_of(sums, self.n_classes), means_of(sums, self.n_classes)[:, output]
        with np.errstate(divide="ignore", invalid="ignore"):
            if self.classes is None:
                variances = np.maximum(sums[:, 2] / sizes - means**2, 0)
                margins = np.where(sizes > 1, _Z * np.sqrt(variances / (sizes - 1)), np.nan)
                centres = means + self.offset
                columns = {"n": sizes, "mean": centres}
            else:
                # Wilson's interval, which stays honest for few rows and extreme frequencies.
                centres = (means * sizes + _Z**2 / 2) / (sizes + _Z**2)
                margins = _Z * np.sqrt(means * (1 - means) * sizes + _Z**2 / 4) / (sizes + _Z**2)
                counts = {f"n_{label}": sums[:, k] for k, label in enumerate(self.classes)}
                columns = {"n": sizes, **counts, "frequency": means}
        return {**columns, "low": centres - margins, "high": centres + margins}

    def lines(
        self, combinations: Sequence[Combination], nodes: Any, output: int, **columns: Floats
    ) -> dict[str, Any]:
        """The columns of a table with a line for each combination."""
        conditions = np.empty(len(combinations), dtype=object)
        for line, combination in enumerate(combinations):
            conditions[line] = self.conditions(combination)
        sums = self.engine.lattice.sums[np.asarray(nodes, dtype=np.intp)]
        return {"conditions": conditions, **self.statistics(sums, output), **columns}

    def reasons(
        self,
        combinations: Sequence[Combination],
        nodes: Any,
        parents: Any,
        output: int,
        **columns: Floats,
    ) -> Reasons:
        """The same table, with each line as a sentence. `parents` has a node that each refines."""
        lines = self.lines(combinations, nodes, output, **columns)
        sums = self.engine.lattice.sums[np.array([0, *parents], dtype=np.intp)]
        overall, *wider = means_of(sums, self.n_classes)[:, output] + self.offset
        name, as_text = self.output_name(output), percent_text if self.n_classes else amount_text
        sentences = []
        for line, combination in enumerate(combinations):
            n, low, high, moved = (lines[key][line] for key in ("n", "low", "high", "contribution"))
            own = lines["frequency" if self.n_classes else "mean"][line]
            context = f"against {as_text(overall)} overall"
            # A combination can be above the average and still lower the prediction.
            if (own - overall) * moved < 0 < (own - wider[line]) * moved:
                context += f" but {as_text(wider[line])} in the wider group"
            if not np.isnan(low):
                context += f"; 95% interval {as_text(low)} to {as_text(high)}"
            if self.classes is None:
                finding = f"{count_text(n)} rows have a mean {name} of {as_text(own)} ({context})"
                step = amount_text(moved, "+")
            else:
                count = count_text(lines[f"n_{self.classes[output]}"][line])
                verb = "have" if self.target_name else "are"
                finding = f"{count} of {count_text(n)} {verb} {name} ({as_text(own)}, {context})"
                step = (
                    f"{moved:+.{2 if abs(moved) >= 0.095 else 3 if abs(moved) >= 0.0005 else 5}f}"
                )
            sentences.append(f"{self.text(combination)}: {finding}, {step}")
        return Reasons({**lines, "reason": np.array(sentences, dtype=object)})


def merge_same(combinations: dict[int, Combination]) -> tuple[list[int], dict[int, int]]:
    """One node for each distinct combination, and each node's position among those."""
    line_of_key: dict[frozenset[tuple[int, int]], int] = {}
    nodes: list[int] = []
    line_of = {}
    for node, combination in combinations.items():
        line = line_of[node] = line_of_key.setdefault(frozenset(combination.items()), len(nodes))
        if line == len(nodes):
            nodes.append(node)
    return nodes, line_of


def pick_distinct(
    combinations: Sequence[Combination], sizes: Floats, strengths: Floats, top: int
) -> list[int]:
    """The strongest lines, without near-copies. A long one must be far stronger to be picked."""
    excess = np.maximum(np.fromiter(map(len, combinations), int) - _SHORT, 0)
    picked: list[int] = []
    for line in np.argsort(-strengths * 0.15**excess, kind="stable").tolist():
        if len(picked) >= top or strengths[line] <= 0:
            break
        own = combinations[line]
        for other in picked:
            shared = own.keys() & combinations[other].keys()
            if not all(own[j] & combinations[other][j] for j in shared):
                continue
            nested = len(shared) == min(len(own), len(combinations[other]))
            similar = min(sizes[line], sizes[other]) > 0.8 * max(sizes[line], sizes[other])
            if nested and (similar or len(own) == len(combinations[other])):
                break
        else:
            picked.append(line)
    return sorted(picked, key=lambda line: -strengths[line])
