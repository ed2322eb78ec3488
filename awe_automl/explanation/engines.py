"""The three ways to read a lattice: the published weighting, plain averaging, and boosting."""

from typing import Any, ClassVar, Self

import numpy as np

from awe_automl import _core
from awe_automl.data import AnyArray, Codes, Floats

_LATTICE_FIELDS = (
    *("n_features", "n_classes", "first_link", "children"),
    *("features", "set_starts", "negated", "sets", "sums"),
)


def sizes_of(sums: Floats, n_classes: int) -> Floats:
    """The weight of the rows behind each line of sums."""
    return sums.sum(axis=-1) if n_classes else sums[..., 0]


def means_of(sums: Floats, n_classes: int) -> Floats:
    """Class frequencies, or the mean in a column of its own; 0 where there are no rows."""
    sizes = sizes_of(sums, n_classes)[..., None]
    means: Floats = (sums if n_classes else sums[..., 1:2]) / np.where(sizes > 0, sizes, np.inf)
    return means


class Engine:
    """A lattice, and the native object that estimates and traces with it."""

    units: ClassVar[str] = "probability"
    core: _core.Published | _core.Additive

    def __init__(self, lattice: _core.Lattice, **settings: Any) -> None:
        self.lattice = lattice
        self.settings = settings

    def state(self) -> dict[str, Any]:
        return {**{name: getattr(self.lattice, name) for name in _LATTICE_FIELDS}, **self.settings}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        settings = {name: value for name, value in state.items() if name not in _LATTICE_FIELDS}
        return cls(_core.Lattice(**{name: state[name] for name in _LATTICE_FIELDS}), **settings)

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_state, (self.state(),)

    def estimate(self, codes: Codes, with_terms: bool, n_threads: int) -> tuple[Floats, Floats]:
        """Estimates (rows, K) and, if asked, their terms by feature (rows, features, K)."""
        estimates, terms = self.core.estimate(codes, with_terms, n_threads)
        return self.for_each_class(estimates, 1), self.for_each_class(terms)

    def for_each_class(self, values: Floats, total: float = 0) -> Floats:
        """Add the first of two classes, which the core leaves out."""
        if values.shape[-1] == 1 and self.lattice.n_classes == 2:
            total = total if self.units == "probability" else 0
            return np.concatenate([total - values, values], axis=-1)
        return values

    def base_values(self) -> Floats:
        assert isinstance(self.core, _core.Additive)
        return self.for_each_class(self.core.values[0], 1)

    def link_parents(self) -> AnyArray:
        return np.repeat(np.arange(self.lattice.n_nodes), np.diff(self.lattice.first_link))

    def link_terms(self) -> tuple[Floats, Floats]:
        """For each link, the share of training rows that meet it, and what it adds for them."""
        assert isinstance(self.core, _core.Additive)
        children, parents, values = self.lattice.children, self.link_parents(), self.core.values
        sizes = sizes_of(self.lattice.sums, self.lattice.n_classes)
        terms = values[children] - values[parents] * (parents > 0)[:, None]
        return sizes[children] / sizes[0], terms


class AveragedEngine(Engine):
    def __init__(
        self, lattice: _core.Lattice, n_max_classify: float, noise_exponent: float
    ) -> None:
        super().__init__(lattice, n_max_classify=n_max_classify, noise_exponent=noise_exponent)
        self.core: _core.Additive = _core.average(lattice, n_max_classify, noise_exponent)

    def with_sums(self, sums: Floats) -> "AveragedEngine":
        return self.from_state({**self.state(), "sums": sums})


class BoostedEngine(Engine):
    units = "log-odds"

    def __init__(self, lattice: _core.Lattice, values: Floats) -> None:
        self.core: _core.Additive = _core.Additive(lattice, values)
        super().__init__(lattice, values=self.core.values)


class PublishedEngine(Engine):
    def __init__(self, lattice: _core.Lattice, **weighting: Any) -> None:
        super().__init__(lattice, **weighting)
        self.core: _core.Published = _core.Published(
            lattice,
            weighting["n_max_classify"],
            weighting["noise_exponent"],
            weighting["n_noise"],
            _core.Scaling.__members__[weighting["probability_scaling_method"]],
            _core.Usefulness.__members__[weighting["usefulness_model"]],
        )

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        engine = super().from_state(state)
        _core.validate_published(engine.lattice)
        return engine

    def estimate(self, codes: Codes, with_terms: bool, n_threads: int) -> tuple[Floats, Floats]:
        estimates, terms = super().estimate(codes, with_terms, n_threads)
        if with_terms:
            terms /= estimates.sum(axis=1)[:, None, None]
        return estimates, terms

    def base_values(self) -> Floats:
        return means_of(self.lattice.sums[0], self.lattice.n_classes)

    def link_terms(self) -> tuple[Floats, Floats]:
        # A link's flow differs by row, so the options of each node are taken as equal here.
        lattice, parents = self.lattice, self.link_parents()
        children, first_link = lattice.children, lattice.first_link
        sizes = lattice.sums.sum(axis=1)
        shares = sizes[children] / np.bincount(parents, sizes[children])[parents]
        inflows = np.zeros(lattice.n_nodes)
        inflows[0], begin = 1, 0
        while begin < len(children):
            level = slice(begin, first_link[children[begin]])
            shares[level] *= inflows[parents[level]]
            inflows += np.bincount(children[level], shares[level], lattice.n_nodes)
            begin = level.stop
        means = means_of(lattice.sums, lattice.n_classes)
        support = np.minimum(1, sizes[children] / self.settings["n_max_classify"])
        trusted = support ** self.settings["noise_exponent"]
        return shares, (means[children] - means[parents]) * trusted[:, None]
