"""Makes the score of fitted tables monotonic in a feature, with the least change.

The score obeys a rule if, at each step along the feature, its own table gains more than all its
pairs and triples can lose there. That also holds for a row that some of those do not cover, and
after any of them is dropped.
"""

import numpy as np

from awe_automl import _core
from awe_automl.data import Floats
from awe_automl.model.grids import Side
from awe_automl.model.own_tables import joined, own_by_code, with_values
from awe_automl.model.tables import Tables, Term

# The next three are shares of the size of the score.
# A change this small is what the sweeps have left, and is not worth a cell or a lost spread.
_NEGLIGIBLE = 1e-6
_CONVERGED = 1e-9
# Gains exceed losses by this, so that no rounding in the score's sum can turn a tie into a fall.
_MARGIN = 1e-11
# The tables obey in the end however many there were, so this limit only costs some nearness.
_MOST_SWEEPS = 1000
# As a share of all rows. An empty cell takes its neighbour's value, and has no say in it.
_EMPTY_CELL = 1e-9


class _Along:
    """A table of one output, seen along one of its features."""

    def __init__(self, tables: Tables, term: Term, feature: int) -> None:
        self.direction, self.side = tables.directions[feature], term.grid.features.index(feature)
        axis = term.grid.axes[self.side]
        self.places = axis.positions[: tables.binning.features[feature].n_ordered]
        self.values = term.values.reshape(term.grid.shape)
        self.weights = (term.counts.sizes / tables.totals.sizes + _EMPTY_CELL).reshape(
            term.grid.shape
        )
        self.n_places = int(self.places[-1]) + 1
        self.sizes = self._lines(self.weights).sum(axis=1)

    def _lines(self, cells: Floats) -> Floats:
        """(places in order, cells at each)."""
        return cells.swapaxes(0, self.side)[: self.n_places].reshape(self.n_places, -1)

    def means(self, cells: Floats) -> Floats:
        """The training rows' mean at each place in order."""
        return np.asarray(self._lines(self.weights * cells).sum(axis=1) / self.sizes)

    def spread(self, curve: Floats) -> Floats:
        """A number for each place in order, as what it adds to the cells."""
        padded = np.zeros(self.values.shape[self.side])
        padded[: self.n_places] = curve
        return padded.reshape([-1 if side == self.side else 1 for side in range(self.values.ndim)])

    def gains(self) -> Floats:
        """The least that any row gains at each step between places."""
        return np.asarray((self.direction * np.diff(self._lines(self.values), axis=0)).min(axis=1))

    def losses(self) -> Floats:
        """The most that any row loses at each step. One with an unseen value loses 0."""
        return np.maximum(-self.gains(), 0)

    def climb(self, rises: Floats) -> Floats:
        """The curve from 0 that takes these steps the rule's way."""
        return np.asarray(self.direction * np.append(0, np.cumsum(rises)))

    def cover(self) -> Floats:
        """The flattest curve that obeys, and with which the table would."""
        return self.climb(self.losses())

    def code_steps(self, steps: Floats) -> Floats:
        """Steps between places, as steps between codes."""
        by_code = np.zeros(len(self.places) - 1)
        by_code[np.diff(self.places) > 0] = steps
        return by_code


def _has_rule(tables: Tables, feature: int) -> bool:
    is_ordered = tables.binning.features[feature].n_ordered > 1
    return is_ordered and bool(tables.directions) and tables.directions[feature] != 0


def _interactions(tables: Tables, feature: int) -> list[Term]:
    return [t for t in tables.terms if feature in t.grid.features and len(t.grid.axes) > 1]


def obeys(tables: Tables, feature: int) -> bool:
    """Whether the score is sure to follow the feature's rule, if it has one."""
    if not _has_rule(tables, feature):
        return True
    gains = _Along(tables, own_by_code(tables, feature)[0], feature).gains()
    losses = np.zeros_like(gains)
    for term in _interactions(tables, feature):
        along = _Along(tables, term, feature)
        losses += along.code_steps(along.losses())
    return bool(np.where(losses > 0, gains > losses, gains >= 0).all())


class _Draft(_Along):
    """A table, beside the `obeying` one that is to take its place."""

    def __init__(self, tables: Tables, term: Term, feature: int) -> None:
        super().__init__(tables, term, feature)
        self.term, self.obeying = term, self.values
        ruled = [j for j in term.grid.features if _has_rule(tables, j)]

        def sides(features: list[int]) -> list[Side]:
            directions = [rule * (j in features) for j, rule in enumerate(tables.directions)]
            return term.grid.sides(tables.binning, directions)

        self._all_rules, self._each_rule = sides(ruled), [sides([j]) for j in ruled]
        # What each rule last took from the cells. With these, following the rules in turn ends
        # at the nearest table that follows all (Dykstra's method).
        self._taken = np.zeros((len(ruled), *self.values.shape))
        # Along another ruled feature it may lose as much as before, and no more.
        others = [_Along(tables, term, j) for j in ruled if j != feature]
        self._leeway = sum((other.spread(other.cover()) for other in others), np.zeros(1))

    def _nearest(self, sides: list[Side], cells: Floats) -> Floats:
        return _core.make_monotonic(sides, self.weights.ravel(), cells.ravel()).reshape(cells.shape)

    def mean_change(self) -> Floats:
        """At each place in order."""
        return self.means(self.obeying - self.values)

    def refit(self, changes: Floats, code_sizes: Floats) -> Floats:
        """Make up for the other tables' mean changes. `changes` has those of all, for each code."""
        others = changes - self.mean_change()[self.places]
        shift = np.bincount(self.places, code_sizes * others) / np.bincount(self.places, code_sizes)
        aim = self.values + self._leeway - self.spread(shift)
        for rule, sides in enumerate(self._each_rule):
            self._taken[rule] = 0
            given = aim - self._taken.sum(axis=0)
            nearest = self._nearest(sides, given)
            self._taken[rule] = given - nearest
        self.obeying = nearest - self._leeway
        return others + self.mean_change()[self.places]

    def settle(self) -> None:
        """Follow all the rules exactly."""
        self.obeying = self._nearest(self._all_rules, self.obeying + self._leeway) - self._leeway

    def rises(self, curve: Floats, least: float) -> Floats:
        """The steps of the nearest curve that obeys. Any below `least` is 0."""
        side = (self.n_places, self.n_places, self.direction)
        steps = self.direction * np.diff(_core.make_monotonic([side], self.sizes, curve))
        return np.where(steps < least, 0, steps)

    def curve(self, rises: Floats, mean: float) -> Floats:
        """The curve of these steps that has this mean."""
        curve = self.climb(rises)
        return np.asarray(curve + (mean - np.average(curve, weights=self.sizes)))

    def finished(self, values: Floats, least: float) -> Term:
        values = values.reshape(-1, 1)
        return with_values(self.term, values, np.abs(values - self.term.values) > least)


def _backfit(drafts: list[_Draft], code_sizes: Floats, tolerance: float) -> None:
    """Least squares over the training rows, one table at a time.

    Slope passes freely between the tables here, since only their sum is measured.
    """
    changes = sum((draft.mean_change()[draft.places] for draft in drafts), np.zeros(1))
    for _ in range(_MOST_SWEEPS):
        moved = 0.0
        for draft in drafts:
            before = draft.obeying
            changes = draft.refit(changes, code_sizes)
            moved = max(moved, np.abs(draft.obeying - before).max())
        if moved <= tolerance:
            break
    for draft in drafts:
        draft.settle()


def obeying_terms(tables: Tables, feature: int, has_own: bool = True) -> list[Term]:
    """The tables of a feature, changed so that the score follows the feature's rule.

    Unless `has_own`, the feature is left without a table of its own.
    """
    scale = sum(np.abs(term.values).max() for term in tables.terms) + np.abs(tables.intercept).max()
    least = _NEGLIGIBLE * scale
    by_code, cells = own_by_code(tables, feature)
    own = _Draft(tables, by_code, feature)
    drafts = [_Draft(tables, term, feature) for term in _interactions(tables, feature)]
    if not has_own:
        _backfit(drafts, own.sizes, _CONVERGED * scale)
        return [draft.finished(draft.obeying, least) for draft in drafts]
    for draft in drafts:  # a start that is already the answer wherever the score obeys
        draft.obeying = draft.values + draft.spread(draft.cover())
    _backfit([own, *drafts], own.sizes, _CONVERGED * scale)

    # The slope that the interactions took goes back, so the own table is still the mean effect.
    terms, curve = [], own.obeying[: own.n_places]
    rises, mean = own.rises(curve, least), float(np.average(curve, weights=own.sizes))
    for draft in drafts:
        taken = draft.mean_change()
        steps, level = draft.rises(taken, least), float(np.average(taken, weights=draft.sizes))
        terms.append(draft.finished(draft.obeying - draft.spread(draft.curve(steps, level)), least))
        rises += draft.code_steps(steps + _MARGIN * scale * (steps > 0))
        mean += level
    values = np.append(own.curve(rises, mean), own.values[own.n_places :])
    edited = own.finished(values, least)
    is_new = np.abs(values - own.values) > least
    return [joined(tables, edited, np.where(is_new, -1, cells)), *terms]
