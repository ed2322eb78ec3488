"""The pairs and triples that could join a model, and which of them each fold picks."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from awe_automl import _core
from awe_automl.data import AnyArray, Floats
from awe_automl.estimators.tables.axes import coarser
from awe_automl.estimators.tables.drafts import Drafts
from awe_automl.estimators.tables.settings import Features
from awe_automl.model.grids import Axis, Grid

# Pairs are sought among so many of the strongest features, and triples extend so many pairs.
_STRONG_FEATURES, _STRONG_PAIRS = 30, 15
# Pairs and triples are ranked by one step on axes of so many places.
_PROBE_SIZES = (16, 6)
# About what noise gives them. With many rows, a table that matters shows more.
_NOISE_EVIDENCE = (4, 7)
# A pair of categories gets a cell for each pair of levels seen so often, if one has many levels.
_LEAST_SEEN = 2


class Candidates:
    """Made once each feature's own table, which spaces the axes, has learned something."""

    def __init__(self, drafts: Drafts) -> None:
        self._drafts, self._binning = drafts, drafts.rows.training.binning
        singles = {grid.features[0]: term for term, grid in drafts.grids.items()}
        self._fine = {j: drafts.grids[term].axes[0] for j, term in singles.items()}
        self._values = {j: drafts.means(term) for j, term in singles.items()}
        self._sizes = {j: drafts.sizes(term) for j, term in singles.items()}
        # Features go by their content, so that the order of columns changes nothing.
        self._rank = {j: rank for rank, j in enumerate(singles)}
        strongest = sorted(singles, key=lambda j: -drafts.strength(singles[j]))
        self._strong = self._ranked(strongest[:_STRONG_FEATURES])
        self._axes: dict[tuple[int, tuple[int, ...]], Axis] = {}

    def _ranked(self, features: Sequence[int]) -> Features:
        return tuple(sorted(set(features), key=self._rank.__getitem__))

    def _combinations(self, order: int) -> list[Features]:
        drafts, allowed = self._drafts, self._drafts.settings.interactions
        if allowed is not None:
            usable = (features for features in allowed if self._rank.keys() >= set(features))
            found = sorted(map(self._ranked, usable), key=lambda js: [self._rank[j] for j in js])
        elif order == 2:
            found = list(combinations(self._strong, 2))
        else:
            pairs = [term for term, grid in drafts.grids.items() if len(grid.axes) == 2]
            pairs.sort(key=lambda term: -drafts.strength(term))
            found = [
                self._ranked([*drafts.grids[term].features, third])
                for term in pairs[:_STRONG_PAIRS]
                for third in self._strong
            ]
        return [js for js in dict.fromkeys(found) if len(js) == order]

    def _axis(self, feature: int, sizes: tuple[int, ...]) -> Axis:
        """The feature's codes, made coarser to each of these sizes in turn."""
        if not sizes:
            return self._fine[feature]
        if (feature, sizes) not in self._axes:
            self._axes[feature, sizes] = coarser(
                self._axis(feature, sizes[:-1]),
                sizes[-1],
                self._binning.features[feature].n_ordered,
                self._values[feature],
                self._sizes[feature],
            )
        return self._axes[feature, sizes]

    def _grid(self, features: Features, sizes: tuple[int, ...]) -> Grid:
        return Grid(tuple(self._axis(feature, sizes) for feature in features))

    def _listed(self, features: Features) -> Grid | None:
        bins = [self._binning.features[feature] for feature in features]
        n_codes = [each.n_codes for each in bins]
        if (
            len(bins) != 2
            or any(each.n_ordered > 1 for each in bins)
            or not any(map(self._drafts.has_many_levels, features))
        ):
            return None
        rows = self._drafts.rows
        first, second = (rows.training.codes[:, feature] for feature in features)
        places, counts = np.unique(first.astype(np.int32) * n_codes[1] + second, return_counts=True)
        least = _LEAST_SEEN
        if len(counts) > _core.MOST_CELLS:
            least = max(least, int(np.sort(counts)[-_core.MOST_CELLS - 1]) + 1)
        listed = places[counts >= least]
        return Grid(self._grid(features, ()).axes, listed) if len(listed) > 1 else None

    def pick(self, order: int) -> tuple[list[Grid], AnyArray]:
        """New grids of so many features, and for each the folds (grids, folds) that picked it.

        Each fold picks from its own rows, or the held-out ones would flatter what it picked.
        """
        drafts, plan = self._drafts, self._drafts.plan
        # A triple's axes are made from a pair's, so that its means can move into pairs.
        sizes, probed = (
            plan.axis_sizes[: order - 1],
            (plan.axis_sizes[0], min(_PROBE_SIZES[order - 2], plan.axis_sizes[order - 2])),
        )
        found = self._combinations(order)
        probes = [self._grid(features, probed) for features in found]
        evidence: Floats = drafts.probe(probes)
        evidence[[min(grid.shape) < 2 for grid in probes]] = -np.inf
        lists = {i: grid for i, features in enumerate(found) if (grid := self._listed(features))}
        for i, of_list in zip(list(lists), drafts.probe(list(lists.values())), strict=True):
            if of_list.mean() > evidence[i].mean():
                evidence[i] = of_list
            else:
                del lists[i]
        if plan.picks_together:
            evidence[:] = evidence.mean(axis=1, keepdims=True)
        ranks = np.argsort(np.argsort(-evidence, axis=0, kind="stable"), axis=0)
        n_picks = plan.n_picks[order - 2] if drafts.settings.interactions is None else len(found)
        picked = (ranks < n_picks) & (evidence > _NOISE_EVIDENCE[order - 2] * plan.has_many_rows)
        grids = {
            i: lists.get(i) or self._grid(found[i], sizes)
            for i in np.argsort(-evidence.mean(axis=1), kind="stable").tolist()
            if picked[i].any()
        }
        kept = [i for i, grid in grids.items() if min(grid.shape) > 1]
        return [grids[i] for i in kept], picked[kept]
