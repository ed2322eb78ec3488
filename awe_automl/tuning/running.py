"""Runs a study's trials within a budget."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from math import inf
from typing import Any

import numpy as np
import optuna
from joblib import Parallel, delayed
from optuna.trial import FrozenTrial, TrialState

from awe_automl.tuning import results
from awe_automl.tuning.claims import Claims
from awe_automl.tuning.folds import Fold, Outcome, evaluate, fresh_copies
from awe_automl.tuning.planning import Plan, Planner
from awe_automl.tuning.scoring import Metric

TrialCallback = Callable[[optuna.Study, FrozenTrial], None]
# A search gives up after so many trials in a row ran out of time, or after only failures.
_MOST_TIMEOUTS, _MOST_FAILURES = 3, 20
_SECONDS_BETWEEN_LOOKS = 0.1


@dataclass
class Runner:
    study: optuna.Study
    planner: Planner
    folds: list[Fold]
    metric: Metric
    deadline: float
    callbacks: Sequence[TrialCallback]
    # What must follow the trials, in multiples of the refit's time.
    closing_cost: float = 1.0
    n_run: int = 0
    errors: list[Exception] = field(default_factory=list)
    # Trials that share a lattice skip its growth, so their own times say nothing of a refit.
    _growth_seconds: dict[int, float] = field(default_factory=dict)
    # Each slot's last plan, if its lattices are worth weighing again.
    _previous: dict[int, Plan | None] = field(default_factory=dict)
    _n_timeouts: int = 0

    def ranked(self) -> list[FrozenTrial]:
        return results.completed(self.study.get_trials(deepcopy=False))

    def _tell(self, trial: optuna.Trial, plan: Plan, outcome: Outcome) -> FrozenTrial:
        threshold = {} if outcome.threshold is None else {"decision_threshold": outcome.threshold}
        record = {
            "family": plan.family.name,
            "parameters": {
                name: results.storable(value)
                for name, value in (plan.parameters | threshold).items()
            },
            "is_default": plan.is_default,
            "scores": outcome.scores,
            "fit_seconds": outcome.fit_seconds,
            "score_seconds": outcome.score_seconds,
            "train_score": outcome.train_score,
            "refit_seconds": outcome.refit_seconds,
            "note": f"{type(outcome.error).__name__}: {outcome.error}"
            if outcome.error
            else outcome.stopped or "",
        }
        trial.set_user_attr("awe", record)
        if outcome.error:
            self.errors.append(outcome.error)
            return self.study.tell(trial, state=TrialState.FAIL)
        if outcome.stopped:
            return self.study.tell(trial, state=TrialState.PRUNED)
        return self.study.tell(trial, float(np.mean(outcome.scores)))

    def run(self, n_trials: float, n_workers: int) -> None:
        """Run trials, a batch at a time. Ctrl-C marks the open ones as pruned, and is raised."""
        slots = [self.folds, *(fresh_copies(self.folds) for _ in range(n_workers - 1))]
        claims = Claims(self.study, self.planner.listed)
        with Parallel(n_workers, prefer="threads") as parallel:
            while self.n_run < n_trials and self._n_timeouts < _MOST_TIMEOUTS:
                ranked = self.ranked()
                refit = (
                    results.record_of(results.winner(ranked))["refit_seconds"] if ranked else 0.0
                )
                hopeless = not ranked and self.n_run == len(self.errors) >= _MOST_FAILURES
                if hopeless or self.deadline - time.monotonic() <= 1.5 * refit * self.closing_cost:
                    break
                n_new = int(min(n_workers, n_trials - self.n_run))
                if self.planner.is_finite:
                    n_free, n_undone = claims.counts()
                    if not n_undone:
                        break
                    if not (n_new := min(n_new, n_free)):
                        # Other workers have the rest. They will finish it, or prove to be dead.
                        time.sleep(_SECONDS_BETWEEN_LOOKS)
                        continue
                bars = results.pruning_bars(ranked)
                self._run_batch(parallel, claims, slots[:n_new], bars, refit * self.closing_cost)

    def _plan(self, trial: optuna.Trial, claims: Claims, slot: int) -> Plan:
        is_finite = self.planner.is_finite
        listed = claims.take(trial, must=is_finite)
        if listed is None and not is_finite:
            return self.planner.plan(trial, self._previous.get(slot))
        return self.planner.begin(trial, listed or self.planner.listed[-1])

    def _run_batch(
        self,
        parallel: Any,
        claims: Claims,
        slots: list[list[Fold]],
        bars: list[float],
        reserve: float,
    ) -> None:
        seconds = self.deadline - time.monotonic()
        batch: dict[int, tuple[optuna.Trial, Plan]] = {}
        try:
            for slot in range(len(slots)):
                trial = self.study.ask()
                batch[slot] = trial, self.planner.defaults[0]  # in case planning is interrupted
                batch[slot] = trial, self._plan(trial, claims, slot)
            outcomes = parallel(
                delayed(evaluate)(
                    plan.family.build(plan.parameters),
                    slots[slot],
                    self.metric,
                    () if plan.is_default else bars,
                    seconds,
                    reserve,
                )
                for slot, (_, plan) in batch.items()
            )
            for slot, outcome in enumerate(outcomes):
                trial, plan = batch[slot]
                if plan.n_reweighs:
                    outcome.refit_seconds += self._growth_seconds[slot]
                else:
                    self._growth_seconds[slot] = outcome.refit_seconds
                told = self._tell(trial, plan, outcome)
                del batch[slot]
                self.n_run += 1
                self._previous[slot] = (
                    plan if plan.n_reweighs or told.state == TrialState.COMPLETE else None
                )
                late = outcome.stopped == "out of time" and seconds < 4 * reserve + 1
                self._n_timeouts = self._n_timeouts + 1 if late else 0
                self._notify(told)
        finally:
            for trial, plan in batch.values():
                self._abandon(trial, plan)

    def _notify(self, trial: FrozenTrial) -> None:
        for callback in self.callbacks:
            callback(self.study, trial)

    def _abandon(self, trial: optuna.Trial, plan: Plan) -> None:
        if self.study.get_trials(deepcopy=False)[trial.number].state == TrialState.RUNNING:
            self._notify(self._tell(trial, plan, Outcome(stopped="interrupted")))


def budget_end(time_budget: float | None) -> float:
    return time.monotonic() + (inf if time_budget is None else time_budget)
