"""Tables while they are being fitted, each with a value in every fold."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from awe_automl import _core
from awe_automl.data import AnyArray, Floats, weighted_sum
from awe_automl.estimators.dealt_rows import DealtRows
from awe_automl.estimators.tables.axes import FEW_LEVELS
from awe_automl.estimators.tables.plan import MOST_JUDGES, Plan
from awe_automl.estimators.tables.settings import TableSettings
from awe_automl.model.counts import Counts
from awe_automl.model.grids import Axis, Grid, Side, core_grids

N_FOLDS = _core.N_LANES
# Below these, a log loss or a share of the variance is as good as none.
_SOLVED_CLASSES, _SOLVED_NUMBERS = 0.02, 1e-4
# Where nothing can be held out, the tables get so many sweeps.
_UNJUDGED_SWEEPS = 5


def fold_means(values: Floats) -> Floats:
    """(cells, width), from (cells, width, folds)."""
    return np.asarray(np.einsum("ckf->ck", values) / N_FOLDS)


class Drafts:
    """The core's booster, with the grid of each of its tables under that table's number."""

    def __init__(
        self, rows: DealtRows, settings: TableSettings, plan: Plan, sweeps: Iterator[int]
    ) -> None:
        self.rows, self.settings, self.plan, self._sweeps = rows, settings, plan, sweeps
        self.judges = rows.judges(N_FOLDS, N_FOLDS, MOST_JUDGES).in_order()
        self.booster = _core.TableBooster(
            rows.core,
            settings.loss.core,
            rows.design.can_hold_out,
            self.judges.pieces,
            self.judges.weights,
        )
        self.grids: dict[int, Grid] = {}
        self._counts: dict[int, Counts] = {}
        self._capped_sizes: dict[int, Floats] = {}
        self._is_capped = not np.allclose(
            rows.design.observations * rows.design.unit, rows.design.weights, atol=0
        )
        self.n_sweeps = 0
        self.is_stopped = False  # by a callback, or by the limit on sweeps

    @property
    def is_judged(self) -> bool:
        return len(self.judges.pieces) > 0

    @property
    def loss(self) -> float:
        """The mean loss of held-out rows."""
        return self.booster.loss(self.settings.n_threads)

    @property
    def loss_scale(self) -> float:
        """What changes of the loss are measured against."""
        return self.loss + (_SOLVED_CLASSES if self.rows.training.n_classes else _SOLVED_NUMBERS)

    def worth(self, *terms: int) -> float:
        """How far that loss would rise without these tables."""
        return self.booster.loss_without(terms, self.settings.n_threads) - self.loss

    @property
    def nat(self) -> float:
        """The fall of that loss which makes the held-out rows e times as likely."""
        loss = self.loss_scale
        return loss / self.settings.loss.gain(loss, 0) / float(self.judges.observations.sum())

    @property
    def n_lines(self) -> int:
        return sum(grid.n_cells for grid in self.grids.values())

    def held_out_scores(self) -> Floats:
        """(judges, width), in the model's units."""
        _, offset, unit = self.booster.start
        scores = self.booster.held_out_scores(self.settings.n_threads)
        return offset + unit * scores.astype(np.float64)

    def has_many_levels(self, feature: int) -> bool:
        """Whether it is a category of more levels than a grid shows well."""
        bins = self.rows.training.binning.features[feature]
        return bins.n_ordered < 2 and bins.n_codes > FEW_LEVELS

    def sides(self, grid: Grid) -> list[Side]:
        return grid.sides(self.rows.training.binning, self.settings.directions)

    def values(self, term: int) -> Floats:
        """(cells, width, folds)."""
        return self.booster.values(term).astype(np.float64)

    def means(self, term: int) -> Floats:
        return fold_means(self.values(term))

    def counts(self, term: int) -> Counts:
        if term not in self._counts:  # all that are new are counted in one pass
            training = self.rows.training
            new = {t: grid for t, grid in self.grids.items() if t not in self._counts}
            sums = core_grids(list(new.values())).count(
                training.codes,
                training.values,
                training.weights,
                training.n_classes,
                self.settings.n_threads,
            )
            self._counts.update(zip(new, map(training.target.counts, sums), strict=True))
        return self._counts[term]

    def sizes(self, term: int) -> Floats:
        """The training rows of each cell, in observations, which caps extreme weights."""
        design = self.rows.design
        if not self._is_capped:
            return self.counts(term).sizes / design.unit
        if term not in self._capped_sizes:
            new = {t: grid for t, grid in self.grids.items() if t not in self._capped_sizes}
            codes, zeros = self.rows.training.codes[design.rows], np.zeros(len(design))
            sums = core_grids(list(new.values())).count(
                codes, zeros, design.observations, 1, self.settings.n_threads
            )
            self._capped_sizes.update(zip(new, (table[:, 0] for table in sums), strict=True))
        return self._capped_sizes[term]

    def strength(self, term: int) -> float:
        """How much a table's values vary over the training rows."""
        means, sizes = self.means(term), self.sizes(term)
        centred = means - weighted_sum(sizes, means) / sizes.sum()
        return float(weighted_sum(sizes, centred**2).sum())

    def probe(self, grids: Sequence[Grid]) -> Floats:
        """(grids, folds): the evidence for each, in what the tables so far have left."""
        sides = [self.sides(grid) for grid in grids]
        return self.booster.probe(
            core_grids(grids), sides, self.plan.n_probed, self.plan.step, self.settings.n_threads
        ).astype(np.float64)

    def add(self, grids: Sequence[Grid], folds: AnyArray | None = None) -> list[int]:
        """Add tables of zeros. Each learns only in the folds (grids, folds) that are true."""
        folds = np.ones((len(grids), N_FOLDS)) if folds is None else folds
        sides = [self.sides(grid) for grid in grids]
        terms = self.booster.add(core_grids(grids), sides, folds, self.settings.n_threads)
        self.grids.update(zip(terms, grids, strict=True))
        return terms

    def add_singles(self) -> None:
        """Add a table for each feature that varies, with a cell for each of its codes."""
        features, training = self.rows.design.features, self.rows.training
        axes = [Axis.of(j, np.arange(training.binning.n_codes[j])) for j in features]
        for term, j in zip(self.add([Grid((axis,)) for axis in axes]), features, strict=True):
            self._counts[term] = training.bin_counts[training.binning.lines_of(j)][1:]

    def drop(self, terms: Iterable[int]) -> None:
        for term in list(terms):
            self.booster.drop(term)
            del self.grids[term]

    def _sweep(self) -> bool:
        """Give every table a step, unless the fit is stopped."""
        if not self.grids:
            return False
        self.is_stopped = next(self._sweeps, None) is None
        if self.is_stopped:
            return False
        self.n_sweeps += 1
        self.booster.sweep(self.plan.step, self.settings.n_threads)
        return True

    def converge(self, least_gain: float, patience: int, aim: float = 0.0) -> bool:
        """Sweep while the held-out loss falls by this share a sweep, and go back to its best.

        It also stops at `aim`. Returns whether the loss fell at all.
        """
        if not self.is_judged:
            return all(self._sweep() for _ in range(_UNJUDGED_SWEEPS))
        losses = [self.loss]
        self.booster.mark()
        while losses[-1] > aim and self._sweep():
            losses.append(self.loss)
            if losses[-1] < min(losses[:-1]):
                self.booster.mark()
            gain = min(losses[:-patience], default=np.inf) - min(losses)
            if gain <= least_gain * min(self.plan.speed, 1) * patience * self.loss_scale:
                break
        if losses[-1] >= min(losses[:-1], default=np.inf):
            self.booster.rewind()
        return min(losses) < losses[0]
