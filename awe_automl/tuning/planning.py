"""Decides what each trial tries: defaults, then the space's first guesses, then TPE."""

import math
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

# After a lattice is grown, this many further trials only weigh it differently.
_REWEIGHS = 20
_LARGEST_GRID = 200


class GuidedSampler(BaseSampler):
    """TPE, but for the values in `fixed`; or random draws, while it `explores`.

    Each trial has its own seed, so a resumed study and a second worker draw new values.
    """

    def __init__(self, seed: int) -> None:
        self.seed = seed
        self.fixed: dict[str, Any] = {}
        self.explores = False
        self._number = -1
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
        if trial.number != self._number:
            seed = int(np.random.SeedSequence([self.seed, trial.number]).generate_state(1)[0])
            self._number, self._inner = trial.number, RandomSampler(seed)
            if not self.explores:
                self._inner = TPESampler(seed=seed, multivariate=False, constant_liar=False)
        return self._inner.sample_independent(study, trial, param_name, param_distribution)


@dataclass
class Plan:
    family: Family
    parameters: dict[str, Any]
    is_default: bool = False
    # Optuna's values for the parameters that shape the lattice, or None if they were not sampled.
    shape: dict[str, Any] | None = None
    n_reweighs: int = 0
    # For a point of a grid, Optuna's values.
    point: dict[str, Any] | None = None

    @cached_property
    def key(self) -> str:
        """The same in every process that plans this trial."""
        return digest(self.family.name, self.parameters)


def _values(distribution: BaseDistribution) -> Any:
    if isinstance(distribution, CategoricalDistribution):
        return distribution.choices
    if isinstance(distribution, IntDistribution):
        return range(distribution.low, distribution.high + 1, distribution.step)
    return range(_LARGEST_GRID + 1)


class Planner:
    """`listed` has the plans that must each run once: defaults, first guesses and any grid."""

    def __init__(self, families: list[Family], sampler: GuidedSampler, grid_seed: int) -> None:
        self.families, self.sampler = families, sampler
        self.defaults = [Plan(own, own.unsettled(own.space.defaults), True) for own in families]
        guesses = [
            [
                Plan(own, own.unsettled(own.space.defaults | guess))
                for guess in own.space.first
                if own.unsettled(guess) == guess
            ]
            for own in families
        ]
        in_turn = [plan for turn in zip_longest(*guesses) for plan in turn if plan]
        grid = self._small_grid(grid_seed)
        distinct: dict[str, Plan] = {}
        for plan in [*self.defaults, *in_turn, *(grid or [])]:
            distinct.setdefault(plan.key, plan)
        self.listed = list(distinct.values())
        # Trials of a family with nothing left to draw would all be the same.
        self.open_families = [
            own for own in families if any(p.name not in own.settled for p in own.space.parameters)
        ]
        self.is_finite = grid is not None or not self.open_families

    def _small_grid(self, seed: int) -> list[Plan] | None:
        """Every point of a small, plain space in random order. TPE would repeat points."""
        family = self.families[0]
        parameters = [own for own in family.space.parameters if own.name not in family.settled]
        axes = {own.name: _values(own.distribution) for own in parameters}
        if (
            len(self.families) > 1
            or any(own.when for own in parameters)
            or math.prod(map(len, axes.values())) > _LARGEST_GRID
        ):
            return None
        points = (
            [dict(zip(axes, point, strict=True)) for point in product(*axes.values())]
            if axes
            else []
        )
        defaults = family.unsettled(family.space.defaults)
        return [
            Plan(
                family,
                defaults | family.space.suggest(FixedTrial(point), family.settled),
                point=point,
            )
            for point in (
                points[index] for index in np.random.default_rng(seed).permutation(len(points))
            )
        ]

    def begin(self, trial: Trial, plan: Plan) -> Plan:
        """Give a trial one of the listed plans."""
        self.sampler.explores = False
        if plan.point is None:
            self._choose_family(trial, {"family": plan.family.name})
        else:
            self._sample(trial, plan.point)
        return plan

    def plan(self, trial: Trial, previous: Plan | None) -> Plan:
        """Draw a plan. `previous` is this worker's last, if it is worth weighing again."""
        self.sampler.explores = False
        reweighs = previous and any(
            own.reweigh and own.name not in previous.family.settled
            for own in previous.family.space.parameters
        )
        if previous is None or not reweighs or previous.n_reweighs >= _REWEIGHS:
            return self._sample(trial, {})
        family = self._choose_family(trial, {"family": previous.family.name})
        self.sampler.fixed = previous.shape or {}
        # Asking TPE can cost more than weighing again does, so it gets every fifth turn.
        self.sampler.explores = previous.n_reweighs % 5 < 4
        # A first guess leaves some of the shape at its defaults, and these must stay so.
        shaping = [own.name for own in family.space.parameters if not own.reweigh]
        kept = dict.fromkeys(shaping) if previous.shape is None else {}
        values = family.space.suggest(trial, kept | family.settled, family.prefix)
        return Plan(
            family, previous.parameters | values, False, previous.shape, previous.n_reweighs + 1
        )

    def _choose_family(self, trial: Trial, fixed: dict[str, Any]) -> Family:
        self.sampler.fixed = fixed
        by_name = {family.name: family for family in self.families}
        return (
            by_name[trial.suggest_categorical("family", list(by_name))]
            if len(by_name) > 1
            else self.families[0]
        )

    def _sample(self, trial: Trial, fixed: dict[str, Any]) -> Plan:
        only = {"family": self.open_families[0].name} if len(self.open_families) == 1 else {}
        family = self._choose_family(trial, only | fixed)
        values = family.space.suggest(trial, family.settled, family.prefix)
        reweighed = {family.prefix + own.name for own in family.space.parameters if own.reweigh}
        shape = {name: value for name, value in trial.params.items() if name not in reweighed}
        return Plan(family, family.unsettled(family.space.defaults) | values, False, shape)
