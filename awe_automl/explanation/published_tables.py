"""The three tables of the published explanation."""

import numpy as np
import pandas as pd

from awe_automl.binning.coding import FeatureBins
from awe_automl.binning.conditions import bin_labels, condition_of, value_text
from awe_automl.binning.published_lists import interval_text
from awe_automl.data import Codes, Floats
from awe_automl.model.fitted import Batch, FittedModel
from awe_automl.model.published import PublishedLattice

_NO_WEIGHT = 1e-14


def _condition_text(bins: FeatureBins, code: int) -> str:
    if bins.edges is None or code >= bins.n_number_bins:
        return f"{bins.name}={bin_labels(bins)[code]}"
    if bins.type.kind == "number":
        low, high = bins.limits or (-np.inf, np.inf)
        return f"{bins.name}={interval_text(*[low, *bins.edges, high][code : code + 2])}"
    _, lower, upper, *_ = condition_of(bins, 1 << code)
    return f"{bins.name}=({value_text(lower or '-inf')} : {value_text(upper or 'inf')}]"


class _Tables:
    """Follows one row's flow, keeping apart what left the root through each condition."""

    def __init__(
        self, predictor: PublishedLattice, row: Codes, output: int, least_rows: float
    ) -> None:
        self.output = output
        self.trace, self.estimates = predictor.trace_with_estimates(row)
        lattice, parents = predictor.lattice, self.trace.parents
        children, combinations = lattice.follow(parents, self.trace.links)
        line_of = {node: line for line, node in enumerate(combinations)}
        self.features = [tuple(sorted(combination)) for combination in combinations.values()]
        self.line_of_features = {features: line for line, features in enumerate(self.features)}
        counts = lattice.counts[list(combinations)]
        self.counts, self.frequencies, bins = counts.tallies, counts.means, lattice.binning.features
        self.texts = {j: _condition_text(bins[j], int(row[j])) for j in set().union(*self.features)}
        self.into = [line_of[child] for child in children]
        self.n_top = parents.count(0)
        self._follow_flow([line_of[parent] for parent in parents], self.trace.flows)
        self._merge_into_subsets()
        self.is_shown = self.counts.sum(axis=1) >= least_rows

    def _follow_flow(self, out_of: list[int], flows: Floats) -> None:
        inflows, outflows = np.zeros_like(self.counts), np.zeros_like(self.counts)
        inflows[0] = 1
        np.add.at(inflows, self.into, flows)
        np.add.at(outflows, out_of, flows)
        self.weights = np.where(inflows - outflows > _NO_WEIGHT * inflows, inflows - outflows, 0)
        inflows[inflows == 0] = np.inf
        # For each line, its inflow by the root's condition that it left through.
        sources = [{j: np.zeros(flows.shape[1]) for j in features} for features in self.features]
        for parent, child, flow in zip(out_of, self.into, flows, strict=True):
            if parent == 0:
                sources[child][self.features[child][0]] += flow
            for feature, part in sources[parent].items():
                sources[child][feature] += part * flow / inflows[parent]
        kept = self.weights / inflows
        self.parts = [
            [part * kept[line] for part in parts.values()] for line, parts in enumerate(sources)
        ]

    def _merge_into_subsets(self) -> None:
        self.merged = np.zeros_like(self.weights)
        # Lines are in order of length, so the first subset found is a shortest one.
        keepers: dict[bytes, list[int]] = {}
        for line, features in enumerate(self.features):
            alike = keepers.setdefault(self.frequencies[line].tobytes(), [])
            restricted = set(features)
            keeper = next(
                (other for other in alike if restricted.issuperset(self.features[other])), None
            )
            if keeper is None:
                alike.append(line)
            else:
                self.merged[keeper] += self.weights[line]
                self.weights[line] = 0
        self.weights += self.merged
        order = np.argsort(-self.weights[:, self.output], kind="stable")
        self.lines = order[self.weights[order].any(axis=1)].tolist()

    def combos(self) -> pd.DataFrame:
        lines = [line for line in self.lines if self.is_shown[line]]
        classes = range(self.counts.shape[1])
        depth = range(max((len(self.features[line]) for line in lines), default=0))
        columns: dict[str, object] = {"level": [len(self.features[line]) for line in lines]}
        for i in depth:
            at_place = (self.features[line][i : i + 1] for line in lines)
            columns[f"F{i}"] = [self.texts[feature[0]] if feature else "" for feature in at_place]
        columns |= {f"#{k}": self.counts[lines, k].astype(np.int64) for k in classes}
        columns |= {f"P{k}": self.frequencies[lines, k] for k in classes}
        columns |= {f"W(C{k})": self.weights[lines, k] for k in classes}
        for k in classes:
            for i in depth:
                parts = (self.parts[line][i : i + 1] for line in lines)
                columns[f"W(C{k}_F{i})"] = [part[0][k] if part else 0.0 for part in parts]
            columns[f"W(C{k}_FX)"] = self.merged[lines, k]
        return pd.DataFrame(columns)

    def by_feature(self) -> pd.DataFrame:
        weights, weighted = dict.fromkeys(self.texts, 0.0), dict.fromkeys(self.texts, 0.0)
        for line in self.lines:
            for feature in self.features[line]:
                share = self.weights[line, self.output] / len(self.features[line])
                weights[feature] += share
                weighted[feature] += share * self.frequencies[line, self.output]
        rows = []
        for feature, text in self.texts.items():
            alone = self.line_of_features.get((feature,))
            if alone is not None and not self.is_shown[alone]:
                continue
            original = np.nan if alone is None else self.frequencies[alone, self.output]
            mean = weighted[feature] / weights[feature] if weights[feature] else original
            rows.append((text, weights[feature], mean, original))
        return _heaviest_first(rows, "weight", "weighted_probability", "original_probability")

    def top_of_tree(self) -> pd.DataFrame:
        estimates, flows = self.estimates[:, self.output], self.trace.flows[:, self.output]
        rows = [
            (
                self.texts[self.features[line][0]],
                estimates[link],
                self.frequencies[line, self.output],
                flows[link],
            )
            for link, line in enumerate(self.into[: self.n_top])
            if self.is_shown[line]
        ]
        return _heaviest_first(rows, "weighted_probability", "original_probability", "weight")


def published_tables(
    model: FittedModel, row: Batch, least_rows: float = 0
) -> dict[str, pd.DataFrame]:
    """The tables of a batch of one row by name, without lines of too few rows."""
    assert isinstance(model.predictor, PublishedLattice)
    output = int(model.chosen(model.predictions(row))[0])
    tables = _Tables(model.predictor, row.codes[0], output, least_rows)
    return {
        "combos": tables.combos(),
        "by_feature_shared": tables.by_feature(),
        "top_of_tree": tables.top_of_tree(),
    }


def _heaviest_first(rows: list[tuple[str, float, float, float]], *columns: str) -> pd.DataFrame:
    frame = pd.DataFrame(rows, columns=["feature", *columns])
    return frame.sort_values("weight", ascending=False, kind="stable", ignore_index=True)
