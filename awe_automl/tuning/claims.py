"""Which listed plans are still to be run, where several workers share a study and some die."""

import datetime as dt

from optuna import Study, Trial
from optuna.trial import FrozenTrial, TrialState

from awe_automl.tuning.identity import digest
from awe_automl.tuning.planning import Plan
from awe_automl.tuning.results import INTERRUPTED, OUT_OF_TIME, record_of

_CLAIM = "awe_plan"  # the trial's attribute that holds its plan's key
# A killed worker's trial stays "running" for ever, so one counts as lost after this many times
# the longest that finished.
_PATIENCE = 5
# Where trials are very short, a mere pause of a worker must not pass for its death.
_LEAST_SECONDS = 2
# The wait when there is no trial to go by. If it is too short, a plan merely runs twice.
_SECONDS_IF_NONE_FINISHED = 10


def _key_of(trial: FrozenTrial) -> str | None:
    if _CLAIM in trial.user_attrs:
        return str(trial.user_attrs[_CLAIM])
    record = record_of(trial)
    return digest(record["family"], record["parameters"]) if record else None


def _settles_its_plan(finished: FrozenTrial) -> bool:
    """Whether a trial of the search ended for a reason that another try would not change."""
    return record_of(finished).get("note") not in (None, INTERRUPTED, OUT_OF_TIME)


def _seconds_until_lost(finished: list[FrozenTrial]) -> float:
    durations = [trial.duration.total_seconds() for trial in finished if trial.duration]
    if not durations:
        return _SECONDS_IF_NONE_FINISHED
    return max(_PATIENCE * max(durations), _LEAST_SECONDS)


class Claims:
    """A trial records the plan that it takes before it runs."""

    def __init__(self, study: Study, plans: list[Plan]) -> None:
        self.study = study
        self._open = {plan.key: plan for plan in plans}

    def _running(self) -> list[FrozenTrial]:
        """Cross off what is done, and return the trials that a living worker may be running."""
        trials = self.study.get_trials(deepcopy=False)
        finished = [trial for trial in trials if trial.state.is_finished()]
        for trial in filter(_settles_its_plan, finished):
            self._open.pop(_key_of(trial) or "", None)
        since = dt.datetime.now() - dt.timedelta(seconds=_seconds_until_lost(finished))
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
        if not self._open:
            return 0, 0
        free = self._free(self._running())
        return len(free), len(self._open)

    def take(self, trial: Trial, may_repeat: bool) -> Plan | None:
        """The next free plan or, if none is free and it `may_repeat`, one that is being run."""
        if not self._open:
            return None
        running = self._running()
        free = self._free(running)
        if not free and may_repeat:
            free = list(self._open.values())
        # Workers that asked at the same moment take their plans in the order of their trials.
        n_ahead = sum(
            other.number < trial.number and not other.params and not _key_of(other)
            for other in running
        )
        if not free or (n_ahead >= len(free) and not may_repeat):
            return None
        plan = self._open.pop(free[n_ahead % len(free)].key)
        trial.set_user_attr(_CLAIM, plan.key)
        return plan
