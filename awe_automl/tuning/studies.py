"""Opens an Optuna study, and runs its trials within a budget."""

import hashlib
import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from math import inf
from typing import Any

import numpy as np
import optuna
import pandas as pd
from joblib import Parallel, delayed
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock, JournalStorage
from optuna.trial import FrozenTrial, TrialState

from awe_automl.data import AnyArray
from awe_automl.tuning import results
from awe_automl.tuning.folds import Fold, Outcome, evaluate, fresh_copies
from awe_automl.tuning.planning import GuidedSampler, Plan, Planner
from awe_automl.tuning.scoring import Metric

TrialCallback = Callable[[optuna.Study, FrozenTrial], None]


def fingerprint(y: AnyArray, columns: Sequence[str], folds: list[Fold], metric: Metric) -> str:
    """Scores of different targets, columns, folds or metrics must not meet in one study."""
    digest = hashlib.sha256(repr((metric.name, sorted(columns))).encode())
    digest.update(pd.util.hash_array(y.astype(object) if y.dtype.kind == "U" else y).tobytes())
    for fold in folds:
        digest.update(fold.training.positions.astype(np.int64).tobytes())
    return digest.hexdigest()


def open_study(
    storage: Any, name: str | None, sampler: GuidedSampler, identity: str
) -> optuna.Study:
    """`storage` is a database URL, the path of a journal file, or an Optuna storage."""
    if isinstance(storage, os.PathLike) or (isinstance(storage, str) and "://" not in storage):
        path = os.fspath(storage)
        # A killed process can leave the lock behind, and a write takes only milliseconds.
        storage = JournalStorage(
            JournalFileBackend(path, JournalFileOpenLock(path, grace_period=5))
        )
    name = name or ("awe_automl" if storage else None)
    for attempts_left in (2, 1, 0):
        try:
            study = optuna.create_study(
                storage=storage,
                sampler=sampler,
                study_name=name,
                direction="maximize",
                load_if_exists=True,
            )
            break
        except Exception as error:
            # Workers that create one database's tables at the same moment collide.
            if not attempts_left or not type(error).__module__.startswith("sqlalchemy"):
                raise
            time.sleep(1)
    stored = study.user_attrs.get("awe_fingerprint")
    if stored is None and not study.trials:
        study.set_user_attr("awe_fingerprint", identity)
    elif study.user_attrs.get("awe_fingerprint") != identity:
        raise ValueError(
            f"The study {study.study_name!r} was run with other data, folds or scoring, so its "
            "scores cannot be compared with these. Pass another study_name or storage."
        )
    return study


def _storable(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_storable, value))
    return value if value is None or isinstance(value, (str, int, float)) else repr(value)


@dataclass
class Runner:
    study: optuna.Study
    planner: Planner
    folds: list[Fold]
    metric: Metric
    deadline: float
    callbacks: Sequence[TrialCallback]
    errors: list[Exception] = field(default_factory=list)
    # Trials that share a lattice skip its growth, so their own times say nothing of a refit.
    _growth_seconds: dict[int, float] = field(default_factory=dict)

    def ranked(self) -> list[FrozenTrial]:
        return results.completed(self.study.get_trials(deepcopy=False))

    def _tell(self, trial: optuna.Trial, plan: Plan, outcome: Outcome) -> FrozenTrial:
        threshold = {} if outcome.threshold is None else {"decision_threshold": outcome.threshold}
        record = {
            "family": plan.family.name,
            "parameters": {
                name: _storable(value) for name, value in (plan.parameters | threshold).items()
            },
            "is_default": plan.is_default,
            "scores": outcome.scores,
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

    def _lost_defaults(self) -> list[Plan]:
        """Defaults whose trial was begun by a process that has since been killed."""
        trials = self.study.get_trials(deepcopy=False)
        done = {
            record["family"]
            for record in map(results.record_of, trials)
            if record.get("is_default") and record["note"] != "interrupted"
        }
        begun = self.planner.defaults[: len(trials)]
        return [plan for plan in begun if plan.family.name not in done]

    def run(self, n_trials: float, n_workers: int) -> None:
        """Run trials, a batch at a time. Ctrl-C marks the open ones as pruned, and is raised."""
        slots = [self.folds, *(fresh_copies(self.folds) for _ in range(n_workers - 1))]
        previous: list[Plan | None] = [None] * n_workers
        n_run = n_timeouts = 0
        with Parallel(n_workers, prefer="threads") as parallel:
            while n_run < n_trials and n_timeouts < 3:
                ranked = self.ranked()
                reserve = (
                    results.record_of(results.winner(ranked))["refit_seconds"] if ranked else 0.0
                )
                seconds = self.deadline - time.monotonic()
                n_begun = len(self.study.get_trials(deepcopy=False))
                n_new = int(min(n_workers, n_trials - n_run, self.planner.n_plans - n_begun))
                if n_new <= 0 or seconds <= reserve * 1.5:
                    break
                # Another worker's defaults may just be slow, so wait a while before repeating them.
                lost = self._lost_defaults() if n_run >= min(n_trials - 1, 5) else []
                bars = results.pruning_bars(ranked)
                batch: dict[int, tuple[optuna.Trial, Plan]] = {}
                try:
                    for slot in range(n_new):
                        trial = self.study.ask()
                        batch[slot] = trial, self.planner.defaults[0]
                        batch[slot] = (
                            trial,
                            lost.pop() if lost else self.planner.plan(trial, previous[slot]),
                        )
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
                        previous[slot] = (
                            plan if plan.n_reweighs or told.state == TrialState.COMPLETE else None
                        )
                        late = outcome.stopped == "out of time" and seconds < 4 * reserve + 1
                        n_timeouts = n_timeouts + 1 if late else 0
                        self._notify(told)
                finally:
                    for trial, plan in batch.values():
                        self._abandon(trial, plan)
                n_run += n_new

    def _notify(self, trial: FrozenTrial) -> None:
        for callback in self.callbacks:
            callback(self.study, trial)

    def _abandon(self, trial: optuna.Trial, plan: Plan) -> None:
        if self.study.get_trials(deepcopy=False)[trial.number].state == TrialState.RUNNING:
            self._notify(self._tell(trial, plan, Outcome(stopped="interrupted")))


def budget_end(time_budget: float | None) -> float:
    return time.monotonic() + (inf if time_budget is None else time_budget)
