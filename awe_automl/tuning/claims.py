"""Which listed plans are still to be run, where several workers share a study and some die."""

import datetime as dt

from optuna import Study, Trial
from optuna.trial import FrozenTrial, TrialState

from awe_automl.tuning.identity import digest
from awe_automl.tuning.planning import Plan
from awe_automl.tuning.results import record_of

_CLAIM = "awe_plan"
_UNFINISHED = ("interrupted", "out of time")
# A trial is given up for lost after so many times the longest finished one, and so many seconds.
_PATIENCE, _LEAST_SECONDS, _SECONDS_IF_NONE_FINISHED = 5, 2, 10


def _key_of(trial: FrozenTrial) -> str | None:
    if _CLAIM in trial.user_attrs:
        return str(trial.user_attrs[_CLAIM])
    record = record_of(trial)
    return digest(record["family"], record["parameters"]) if record else None


class Claims:
    """A trial records the plan that it takes before it runs."""

    def __init__(self, study: Study, plans: list[Plan]) -> None:
        self.study = study
        self._open = {plan.key: plan for plan in plans}

    def _running(self) -> list[FrozenTrial]:
        """Cross off what is done, and return the trials that a living worker may be running."""
        trials = self.study.get_trials(deepcopy=False)
        finished = [trial for trial in trials if trial.state.is_finished()]
        for trial in finished:
            if record_of(trial).get("note") not in (None, *_UNFINISHED):
                self._open.pop(_key_of(trial) or "", None)
        longest = max(
            (own.duration.total_seconds() for own in finished if own.duration), default=None
        )
        seconds = (
            _SECONDS_IF_NONE_FINISHED
            if longest is None
            else max(_PATIENCE * longest, _LEAST_SECONDS)
        )
        since = dt.datetime.now() - dt.timedelta(seconds=seconds)
        return [
            trial
            for trial in trials
            if trial.state == TrialState.RUNNING and (trial.datetime_start or since) > since
        ]

    def _free(self, running: list[FrozenTrial]) -> list[Plan]:
        taken = set(map(_key_of, running))
        return [plan for key, plan in self._open.items() if key not in taken]

    def counts(self) -> tuple[int, int]:
        """How many plans are free to take, and how many are not yet done."""
        return len(self._free(self._running())) if self._open else 0, len(self._open)

    def take(self, trial: Trial, must: bool) -> Plan | None:
        """The next free plan. If it `must` have one, a trial repeats one that was just taken."""
        if not self._open:
            return None
        running = self._running()
        free = self._free(running) or list(self._open.values()) * must
        # Workers that asked at the same moment take their plans in the order of their trials.
        ahead = sum(
            own.number < trial.number and not own.params and not _key_of(own) for own in running
        )
        if not free or (ahead >= len(free) and not must):
            return None
        plan = self._open.pop(free[ahead % len(free)].key)
        trial.set_user_attr(_CLAIM, plan.key)
        return plan
