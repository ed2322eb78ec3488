"""A study as plain data, which pickle and skops can carry without naming any module."""

import datetime as dt
from typing import Any

import optuna
from optuna.distributions import distribution_to_json, json_to_distribution
from optuna.trial import FrozenTrial, TrialState

_TIMES = ("datetime_start", "datetime_complete")


def _plain(trial: FrozenTrial) -> dict[str, Any]:
    return {
        "state": trial.state.name,
        "value": trial.value,
        "params": trial.params,
        "distributions": {
            name: distribution_to_json(distribution)
            for name, distribution in trial.distributions.items()
        },
        "user_attrs": trial.user_attrs,
        **{name: (moment := getattr(trial, name)) and moment.isoformat() for name in _TIMES},
    }


def snapshot_of(study: optuna.Study) -> dict[str, Any]:
    trials = list(map(_plain, study.get_trials(deepcopy=False)))
    return {"name": study.study_name, "user_attrs": study.user_attrs, "trials": trials}


def study_from(snapshot: dict[str, Any]) -> optuna.Study:
    """The same trials, in memory."""
    study = optuna.create_study(study_name=snapshot["name"], direction="maximize")
    for name, value in snapshot["user_attrs"].items():
        study.set_user_attr(name, value)
    for plain in snapshot["trials"]:
        distributions = {
            name: json_to_distribution(text) for name, text in plain["distributions"].items()
        }
        fields = {name: plain[name] for name in ("value", "params", "user_attrs")}
        trial = optuna.create_trial(
            state=TrialState[plain["state"]], distributions=distributions, **fields
        )
        for name in _TIMES:
            setattr(trial, name, plain[name] and dt.datetime.fromisoformat(plain[name]))
        study.add_trial(trial)
    return study
