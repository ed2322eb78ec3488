"""Decides what each trial tries: defaults, then the space's first guesses, then TPE."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product, zip_longest
from typing import Any

import numpy as np
from optuna import Study, Trial
from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution
from optuna.samplers import BaseSampler, RandomSampler, TPESampler
from optuna.trial import FixedTrial, FrozenTrial

from awe_automl.tuning.families import Family
from awe_automl.tuning.identity import digest
from awe_automl.tuning.spaces import Parameter, family_choice

# Growth is the dear part of a trial, so this many further trials only weigh a lattice differently.
_REWEIGHS = 20
# Asking TPE can cost more than weighing again does, so it gets one in so many of those trials.
_REWEIGHS_A_TPE_TURN = 5
# Up to so many points, a space is listed whole: TPE would repeat some, and never know it was done.
_LARGEST_GRID = 200


class GuidedSampler(BaseSampler):
    """TPE, but for the values in `fixed`; or random draws, while it `explores`.

    Each trial has its own seed, so a resumed study and a second worker draw new values.
    """

    def __init__(self, seed: int) -> None:
        self.seed = seed
        self.fixed: dict[str, Any] = {}
        self.explores = False
        self._trial_number = -1  # that `_inner` was seeded for
        self._inner: BaseSampler = RandomSampler()

    def infer_relative_search_space(
        self, study: Study, trial: FrozenTrial
    ) -> dict[str, BaseDistribution]:
        return {}

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        return {}

    def sample_independent(
        self,
        study: Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        if param_name in self.fixed:
            return self.fixed[param_name]
        if trial.number != self._trial_number:
            seed = int(np.random.SeedSequence([self.seed, trial.number]).generate_state(1)[0])
            self._trial_number = trial.number
            self._inner = (
                RandomSampler(seed)
                if self.explores
                else TPESampler(seed=seed, multivariate=False, constant_liar=False)
            )
        return self._inner.sample_independent(study, trial, param_name, param_distribution)


@dataclass
class Plan:
    """What one trial tries."""

    family: Family
    parameters: dict[str, Any]
    is_default: bool = False
    # Optuna's values for the parameters that shape the lattice, or None if they were not sampled.
    shape: dict[str, Any] | None = None
    n_reweighs: int = 0  # how often its lattice has been weighed again, this trial included
    # For a point of a grid, Optuna's values.
    point: dict[str, Any] | None = None

    @cached_property
    def key(self) -> str:
        """The same in every process that plans this trial."""
        return digest(self.family.name, self.parameters)


def _unsettled(family: Family) -> list[Parameter]:
    """The parameters of a family's space that the user has not set."""
    return [
        parameter for parameter in family.space.parameters if parameter.name not in family.settled
    ]


def _first_guesses(families: list[Family]) -> list[Plan]:
    """The families' guesses in turn, without those that name a parameter that the user set."""
    by_family = [
        [
            Plan(family, family.defaults | guess)
            for guess in family.space.first
            if family.unsettled(guess) == guess
        ]
        for family in families
    ]
    return [plan for turn in zip_longest(*by_family) for plan in turn if plan]


def _axis(distribution: BaseDistribution) -> Sequence[Any] | None:
    """Every value that a parameter can take; None for a range of floats."""
    if isinstance(distribution, CategoricalDistribution):
        return distribution.choices
    if isinstance(distribution, IntDistribution):
        return range(distribution.low, distribution.high + 1, distribution.step)
    return None


# Optuna's GridSampler and BruteForceSampler count an interrupted or timed-out trial as done, so
# they would skip its point. GridSampler also deals points by trial number, which the defaults use
# up, and BruteForceSampler refuses a study whose space has changed. scikit-learn's ParameterGrid
# sorts the parameters by name, which would give a seed another order.
def _small_grid(family: Family, seed: int) -> list[Plan] | None:
    """Every point of a small space without conditions, in random order; None for other spaces."""
    parameters = _unsettled(family)
    if any(parameter.when for parameter in parameters):
        return None
    axes = {parameter.name: _axis(parameter.distribution) for parameter in parameters}
    finite = [axis for axis in axes.values() if axis is not None]
    if len(finite) < len(axes) or math.prod(map(len, finite)) > _LARGEST_GRID:
        return None
    if not axes:
        return []
    points = [dict(zip(axes, values, strict=True)) for values in product(*finite)]
    shuffled = [points[index] for index in np.random.default_rng(seed).permutation(len(points))]
    defaults = family.defaults
    return [
        Plan(
            family, defaults | family.space.suggest(FixedTrial(point), family.settled), point=point
        )
        for point in shuffled
    ]


def _can_reweigh(plan: Plan) -> bool:
    return plan.n_reweighs < _REWEIGHS and any(
        parameter.reweigh for parameter in _unsettled(plan.family)
    )


class Planner:
    """Gives each trial a plan.

    Attributes
    ----------
    defaults : list of Plan
        One for each family.
    listed : list of Plan
        Those that must each run once, in order: defaults, first guesses and any grid.
    is_finite : bool
        Whether there is nothing to try beyond the listed plans.
    """

    def __init__(self, families: list[Family], sampler: GuidedSampler, grid_seed: int) -> None:
        self.families, self.sampler = families, sampler
        self.defaults = [Plan(family, family.defaults, is_default=True) for family in families]
        grid = _small_grid(families[0], grid_seed) if len(families) == 1 else None
        distinct: dict[str, Plan] = {}
        for plan in [*self.defaults, *_first_guesses(families), *(grid or [])]:
            distinct.setdefault(plan.key, plan)
        self.listed = list(distinct.values())
        # Trials of a family with nothing left to draw would all be the same.
        self.open_families = [family for family in families if _unsettled(family)]
        self.is_finite = grid is not None or not self.open_families

    def begin(self, trial: Trial, plan: Plan) -> Plan:
        """Give a trial one of the listed plans."""
        self.sampler.explores = False
        if plan.point is None:
            self._choose_family(trial, plan.family)
        else:
            self._sample(trial, plan.point)
        return plan

    def plan(self, trial: Trial, previous: Plan | None) -> Plan:
        """Draw a plan. `previous` is this worker's last, if it is worth weighing again."""
        self.sampler.explores = False
        if previous is not None and _can_reweigh(previous):
            return self._reweigh(trial, previous)
        return self._sample(trial, {})

    def _reweigh(self, trial: Trial, previous: Plan) -> Plan:
        """Keep the shape of the previous plan's lattice, and draw the other parameters."""
        family = self._choose_family(trial, previous.family)
        n_reweighs = previous.n_reweighs + 1
        self.sampler.fixed = previous.shape or {}
        self.sampler.explores = n_reweighs % _REWEIGHS_A_TPE_TURN != 0
        # A first guess leaves some of the shape at its defaults, and these must stay so.
        shaping = [parameter.name for parameter in family.space.parameters if not parameter.reweigh]
        kept = dict.fromkeys(shaping) if previous.shape is None else {}
        values = family.space.suggest(trial, kept | family.settled, family.prefix)
        return Plan(
            family, previous.parameters | values, shape=previous.shape, n_reweighs=n_reweighs
        )

    def _choose_family(self, trial: Trial, given: Family | None) -> Family:
        """Record the `given` family in the trial, or else draw one."""
        by_name = {family.name: family for family in self.families}
        if len(by_name) == 1:
            return self.families[0]
        choice = family_choice(trial, list(by_name))
        self.sampler.fixed = {} if given is None else {choice: given.name}
        return by_name[trial.suggest_categorical(choice, list(by_name))]

    def _sample(self, trial: Trial, fixed: dict[str, Any]) -> Plan:
        only = self.open_families[0] if len(self.open_families) == 1 else None
        family = self._choose_family(trial, only)
        self.sampler.fixed = fixed
        values = family.space.suggest(trial, family.settled, family.prefix)
        reweighed = {
            family.prefix + parameter.name
            for parameter in family.space.parameters
            if parameter.reweigh
        }
        shape = {name: value for name, value in trial.params.items() if name not in reweighed}
        return Plan(family, family.defaults | values, shape=shape)
