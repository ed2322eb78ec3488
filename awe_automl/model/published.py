"""The predictor of the published method: a lattice of single values, weighted anew for each row."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from awe_automl import _core
from awe_automl.binning.coding import Binning
from awe_automl.data import AnyArray, Codes, Floats
from awe_automl.model.counts import ClassCounts
from awe_automl.model.lattice import Lattice
from awe_automl.model.predictor import Contributions, LatticePredictor, Trace
from awe_automl.model.trees import Support

SCALINGS, USEFULNESS_MODELS = _core.Scaling.__members__, _core.Usefulness.__members__


class Weighting(NamedTuple):
    """The parameters of `AWE_ML` that change how a lattice is read, not how it grows."""

    n_max_classify: float
    noise_exponent: float
    n_noise: float
    probability_scaling_method: str
    usefulness_model: str


class Links(NamedTuple):
    """The lattice as plain arrays. A row meets a link if its code for `features` is `codes`."""

    first_link: AnyArray  # (nodes + 1,): where each node's links start
    children: AnyArray  # (links,)
    features: AnyArray
    codes: AnyArray
    sums: Floats  # (nodes, classes)


@dataclass(frozen=True, eq=False)
class PublishedLattice(LatticePredictor):
    """Each class is estimated apart, and the estimates are then scaled to sum to 1."""

    core: _core.Published
    counted: Lattice
    weighting: Weighting

    @classmethod
    def of(cls, counted: _core.Lattice, binning: Binning, weighting: Weighting) -> Self:
        core = _core.Published(
            counted,
            weighting.n_max_classify,
            weighting.noise_exponent,
            weighting.n_noise,
            SCALINGS[weighting.probability_scaling_method],
            USEFULNESS_MODELS[weighting.usefulness_model],
        )
        return cls(core, Lattice(counted, binning, ClassCounts(counted.sums)), weighting)

    @classmethod
    def from_links(cls, links: Links, binning: Binning, weighting: Weighting) -> Self:
        """Raises ValueError unless the links are a sound lattice over these bins."""
        counted = _core.published_from_links(len(binning.features), links.sums.shape[1], *links)
        return cls.of(counted, binning, weighting)

    def links(self) -> Links:
        counted = self.lattice.core
        codes = _core.published_link_codes(counted)
        return Links(counted.first_link, counted.children, counted.features, codes, counted.sums)

    def __reduce__(self) -> tuple[object, ...]:
        return self.from_links, (self.links(), self.lattice.binning, self.weighting)

    @property
    def lattice(self) -> Lattice:
        return self.counted

    @property
    def base(self) -> Floats:
        return self.lattice.counts[0].means

    def estimates(self, codes: Codes, n_threads: int) -> Floats:
        """Each class's estimate, before they are scaled."""
        return self.core.estimate(codes, False, n_threads)[0]

    def scores(self, codes: Codes, n_threads: int) -> Floats:
        estimates = self.estimates(codes, n_threads)
        return np.asarray(estimates / estimates.sum(axis=1, keepdims=True))

    def contributions(self, codes: Codes, n_threads: int) -> Contributions:
        estimates, by_feature = self.core.estimate(codes, True, n_threads)
        totals = estimates.sum(axis=1, keepdims=True)
        by_feature /= totals[:, None]
        rest = self.base * (1 / totals - 1)
        return Contributions(estimates / totals, by_feature, self.base, rest)

    def shapley_values(self, codes: Codes, n_threads: int) -> Contributions:
        raise ValueError(
            "method='shapley' needs a table, averaged or boosted model. AWE_ML weighs its "
            "combinations anew for each row, and has path contributions: use method='auto'."
        )

    def trace(self, row: Codes) -> Trace:
        trace = self.core.trace(row)
        contributions = trace.contributions
        total = self.base.sum() + contributions.sum()
        return Trace(trace.parents, trace.links, trace.flows, contributions / total)

    def trace_with_estimates(self, row: Codes) -> tuple[Trace, Floats]:
        """A trace whose contributions are not scaled, and the estimates of each link's child."""
        trace = self.core.trace(row)
        return Trace(trace.parents, trace.links, trace.flows, trace.contributions), trace.estimates

    def link_terms(self) -> tuple[Floats, Floats]:
        # A link's flow differs by row, so the options of each node are taken as equal here.
        lattice = self.lattice
        parents, children, first_link = lattice.parents, lattice.children, lattice.first_link
        sizes, means = lattice.counts.sizes, lattice.counts.means
        shares = sizes[children] / np.bincount(parents, sizes[children])[parents]
        inflows = np.zeros(lattice.n_nodes)
        inflows[0], begin = 1, 0
        while begin < len(children):
            level = slice(begin, first_link[children[begin]])
            shares[level] *= inflows[parents[level]]
            inflows += np.bincount(children[level], shares[level], lattice.n_nodes)
            begin = level.stop
        support = Support(self.weighting.n_max_classify, self.weighting.noise_exponent)
        return shares, (means[children] - means[parents]) * support.of(sizes)[children, None]
