"""Runs a study's trials within a budget."""

import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from math import inf

import numpy as np
import optuna
from joblib import Parallel, delayed
from optuna.trial import FrozenTrial, TrialState

from awe_automl.tuning import results
from awe_automl.tuning.choosing import winner
from awe_automl.tuning.claims import Claims
from awe_automl.tuning.folds import Fold, Outcome, evaluate, fresh_copies
from awe_automl.tuning.planning import Plan, Planner
from awe_automl.tuning.scoring import Metric

TrialCallback = Callable[[optuna.Study, FrozenTrial], None]

# A search ends after so many trials in a row ran out of time near the deadline.
_MOST_TIMEOUTS = 3
# The deadline is near within so many times the reserve, plus so many seconds. Earlier, a trial
# that runs out of time is merely a slow one.
_NEAR_IN_RESERVES, _NEAR_IN_SECONDS = 4, 1
# If so many trials fail and none succeeds, the fault is hardly in their parameters.
_MOST_FAILURES = 20
# No trial starts with less than so many times the reserve left: it needs time of its own too.
_LEAST_RESERVES_LEFT = 1.5
# A worker that waits for others asks the storage this often, so as not to spin.
_SECONDS_BETWEEN_LOOKS = 0.1


@dataclass
class _Worker:
    """One of the places in a batch, and what it carries from one trial to the next."""

    folds: list[Fold]  # they remember the lattices last grown on them
    reusable: Plan | None = None  # its last plan, if those lattices are worth weighing again
    growth_seconds: float = 0.0  # the refit's time, by the trial that grew them

    def account_for_growth(self, plan: Plan, outcome: Outcome) -> None:
        """A trial that shares a lattice skips its growth, but its refit would not."""
        if plan.n_reweighs:
            outcome.refit_seconds += self.growth_seconds
        else:
            self.growth_seconds = outcome.refit_seconds


@dataclass
class _Job:
    """A trial that the study has opened, and has not yet been told the outcome of."""

    worker: _Worker
    trial: optuna.Trial
    plan: Plan


def _record(plan: Plan, outcome: Outcome) -> results.TrialRecord:
    parameters = dict(plan.parameters)
    if outcome.threshold is not None:
        parameters["decision_threshold"] = outcome.threshold
    error = outcome.error
    return {
        "family": plan.family.name,
        "parameters": {name: results.storable(value) for name, value in parameters.items()},
        "is_default": plan.is_default,
        "scores": outcome.scores,
        "fit_seconds": outcome.fit_seconds,
        "score_seconds": outcome.score_seconds,
        "train_score": outcome.train_score,
        "lines": round(sum(outcome.sizes) / len(outcome.sizes)) if outcome.sizes else None,
        "refit_seconds": outcome.refit_seconds,
        "note": f"{type(error).__name__}: {error}" if error else outcome.stopped or "",
    }


@dataclass
class Runner:
    """Runs trials in batches of one a worker, and leaves a *reserve* of time for the refit."""

    study: optuna.Study
    planner: Planner
    folds: list[Fold]
    metric: Metric
    deadline: float  # on the clock of `time.monotonic`
    callbacks: Sequence[TrialCallback]
    # What must follow the trials, in multiples of the refit's time.
    closing_cost: float = 1.0
    n_run: int = 0
    errors: list[Exception] = field(default_factory=list)
    _n_timeouts: int = 0  # in a row, near the deadline

    def ranked(self) -> list[FrozenTrial]:
        """The study's completed trials, best first."""
        return results.completed(self.study.get_trials(deepcopy=False))

    def run(self, n_trials: float, n_workers: int) -> None:
        """Run trials, a batch at a time. Ctrl-C marks the open ones as pruned, and is raised."""
        workers = [_Worker(self.folds)]
        workers += [_Worker(fresh_copies(self.folds)) for _ in range(n_workers - 1)]
        claims = Claims(self.study, self.planner.listed)
        halfway = (time.monotonic() + self.deadline) / 2
        with Parallel(n_workers, prefer="threads") as parallel:
            while self.n_run < n_trials:
                ranked = self.ranked()
                reserve = self._reserve(ranked)
                if self._is_out_of_time(reserve) or self._only_fails(ranked):
                    break
                # Ever less time would finish none either, so the defaults get the rest.
                if not ranked and self.n_run and time.monotonic() > halfway:
                    break
                batch_size = int(min(n_workers, n_trials - self.n_run))
                if self.planner.is_finite:
                    n_free, n_undone = claims.counts()
                    if not n_undone:
                        break
                    batch_size = min(batch_size, n_free)
                if batch_size:
                    bars = results.pruning_bars(ranked)
                    self._run_batch(parallel, claims, workers[:batch_size], bars, reserve)
                else:
                    # Other processes have the rest. They will finish it, or prove to be dead.
                    time.sleep(_SECONDS_BETWEEN_LOOKS)

    def _reserve(self, ranked: list[FrozenTrial]) -> float:
        """The seconds that must follow the trials, if the winner stays the same."""
        if not ranked:
            return 0.0
        return results.record_of(winner(ranked))["refit_seconds"] * self.closing_cost

    def _seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    def _is_out_of_time(self, reserve: float) -> bool:
        return (
            self._n_timeouts >= _MOST_TIMEOUTS
            or self._seconds_left() <= _LEAST_RESERVES_LEFT * reserve
        )

    def _only_fails(self, ranked: list[FrozenTrial]) -> bool:
        return not ranked and self.n_run == len(self.errors) >= _MOST_FAILURES

    def _run_batch(
        self,
        parallel: Parallel,
        claims: Claims,
        workers: list[_Worker],
        bars: list[float],
        reserve: float,
    ) -> None:
        """Open a trial for each worker, evaluate them together, and leave none of them open."""
        seconds = self._seconds_left()
        near_deadline = seconds < _NEAR_IN_RESERVES * reserve + _NEAR_IN_SECONDS
        open_jobs: deque[_Job] = deque()
        try:
            for worker in workers:
                # The defaults stand in as its plan, in case planning is interrupted.
                job = _Job(worker, self.study.ask(), self.planner.defaults[0])
                open_jobs.append(job)
                job.plan = self._plan(job, claims)
            for outcome in self._evaluate(parallel, open_jobs, bars, seconds, reserve):
                finished = self._finish(open_jobs[0], outcome, near_deadline)
                open_jobs.popleft()
                self._notify(finished)
        finally:
            for job in open_jobs:
                self._abandon(job)

    def _plan(self, job: _Job, claims: Claims) -> Plan:
        """The next listed plan or, when none is free, a newly drawn one."""
        is_finite = self.planner.is_finite
        listed = claims.take(job.trial, may_repeat=is_finite)
        if listed is None and not is_finite:
            return self.planner.plan(job.trial, job.worker.reusable)
        # If another process has just finished the list, the open trial still needs a plan.
        return self.planner.begin(job.trial, listed or self.planner.listed[-1])

    def _evaluate(
        self,
        parallel: Parallel,
        jobs: Sequence[_Job],
        bars: list[float],
        seconds: float,
        reserve: float,
    ) -> list[Outcome]:
        outcomes: list[Outcome] = parallel(
            delayed(evaluate)(
                job.plan.family.build(job.plan.parameters),
                job.worker.folds,
                self.metric,
                () if job.plan.is_default else bars,  # the winner is chosen against the defaults
                seconds,
                reserve,
            )
            for job in jobs
        )
        return outcomes

    def _finish(self, job: _Job, outcome: Outcome, near_deadline: bool) -> FrozenTrial:
        """Store a trial's outcome, and note what it means for the trials to come."""
        job.worker.account_for_growth(job.plan, outcome)
        finished = self._tell(job, outcome)
        self.n_run += 1
        is_reusable = job.plan.n_reweighs or finished.state == TrialState.COMPLETE
        job.worker.reusable = job.plan if is_reusable else None
        timed_out = near_deadline and outcome.stopped == results.OUT_OF_TIME
        self._n_timeouts = self._n_timeouts + 1 if timed_out else 0
        return finished

    def _abandon(self, job: _Job) -> None:
        if self.study.get_trials(deepcopy=False)[job.trial.number].state == TrialState.RUNNING:
            self._notify(self._tell(job, Outcome(stopped=results.INTERRUPTED)))

    def _tell(self, job: _Job, outcome: Outcome) -> FrozenTrial:
        job.trial.set_user_attr(results.RECORD_KEY, _record(job.plan, outcome))
        if outcome.error:
            self.errors.append(outcome.error)
            return self.study.tell(job.trial, state=TrialState.FAIL)
        if outcome.stopped:
            return self.study.tell(job.trial, state=TrialState.PRUNED)
        return self.study.tell(job.trial, float(np.mean(outcome.scores)))

    def _notify(self, trial: FrozenTrial) -> None:
        for callback in self.callbacks:
            callback(self.study, trial)


def budget_end(time_budget: float | None) -> float:
    return time.monotonic() + (inf if time_budget is None else time_budget)
