"""Reads a study's trials: when to prune, and the tables of results."""

from collections.abc import Callable
from typing import Any, TypedDict

import numpy as np
import optuna
import pandas as pd
from optuna.trial import FrozenTrial, TrialState

from awe_automl.data import Floats
from awe_automl.tuning.spaces import is_family_choice

RECORD_KEY = "awe"  # the trial's attribute that holds its `TrialRecord`
# The notes of trials that were cut short through no fault of their parameters.
INTERRUPTED, OUT_OF_TIME = "interrupted", "out of time"

# A trial is pruned only behind so many others, so that one unlucky fold does not end a good one.
_N_LEADERS = 4
# Importances compare the best tenth of the trials, as is Optuna's default, with all of them.
_BEST_SHARE = 0.1
# It takes two trials to show a spread, among the best and among the rest.
_LEAST_BEST_TRIALS = 2
_LEAST_SAMPLED_TRIALS = 2 * _LEAST_BEST_TRIALS
# The leaderboard is to be read at a glance; `cv_results` has every trial.
_N_BEST_SHOWN = 5

ParameterReader = Callable[[FrozenTrial], dict[str, Any]]


class TrialRecord(TypedDict, total=False):
    """What the search stores with a trial. Stored studies depend on these keys."""

    family: str
    parameters: dict[str, Any]  # as `storable` gives them
    is_default: bool
    scores: list[float]  # for each held-out part that it reached
    fit_seconds: list[float]  # for each fold
    score_seconds: list[float]
    train_score: float | None
    lines: int | None  # the mean size of the folds' models, if they have one
    refit_seconds: float  # an estimate
    note: str  # why it failed or was pruned; empty if it completed


def record_of(trial: FrozenTrial) -> TrialRecord:
    """Empty for a trial that is still running, or is not the search's."""
    record: TrialRecord = trial.user_attrs.get(RECORD_KEY, {})
    return record


def storable(value: Any) -> Any:
    """A value as any storage can hold it: objects become text."""
    if isinstance(value, list):
        return list(map(storable, value))
    return value if value is None or isinstance(value, (str, int, float)) else repr(value)


def completed(trials: list[FrozenTrial]) -> list[FrozenTrial]:
    """Best first; the earlier of two equals first."""
    done = [trial for trial in trials if trial.state == TrialState.COMPLETE and record_of(trial)]
    return sorted(done, key=lambda trial: -(trial.value or 0))


def fold_scores(trials: list[FrozenTrial]) -> Floats:
    """(trials, held-out parts), of completed trials."""
    return np.array([record_of(trial)["scores"] for trial in trials])


def pruning_bars(ranked: list[FrozenTrial]) -> list[float]:
    """After each fold, the mean that a trial needs in order to go on: the worst of the leaders'."""
    if len(ranked) < _N_LEADERS:
        return []
    scores = fold_scores(ranked[:_N_LEADERS])
    bars: list[float] = (
        (scores.cumsum(axis=1) / np.arange(1, scores.shape[1] + 1)).min(axis=0).tolist()
    )
    return bars


def importances(trials: list[FrozenTrial], family: str) -> dict[str, float]:
    """How much each parameter sets a family's best trials apart; empty with too few trials."""
    of_family = [trial for trial in completed(trials) if record_of(trial)["family"] == family]
    drawn = max((trial.params for trial in of_family), key=len, default={})
    names = {name for name in drawn if not is_family_choice(name)}
    sampled = [trial for trial in of_family if names <= trial.params.keys()]
    if len(sampled) < _LEAST_SAMPLED_TRIALS or not names:
        return {}
    study = optuna.create_study(direction="maximize")
    study.add_trials(sampled)
    evaluator = optuna.importance.PedAnovaImportanceEvaluator(
        target_quantile=max(_BEST_SHARE, _LEAST_BEST_TRIALS / len(sampled))
    )
    found = optuna.importance.get_param_importances(
        study, evaluator=evaluator, params=sorted(names)
    )
    return {name.removeprefix(f"{family}."): float(value) for name, value in found.items()}


def _parameter_columns(by_trial: list[dict[str, Any]]) -> dict[str, Any]:
    names = dict.fromkeys(name for parameters in by_trial for name in parameters)
    return {
        "params": by_trial,
        **{f"param_{name}": [parameters.get(name) for parameters in by_trial] for name in names},
    }


def _score_columns(trials: list[FrozenTrial], n_splits: int) -> dict[str, Any]:
    records = [record_of(trial) for trial in trials]
    splits = np.full((len(trials), n_splits), np.nan)
    for line, record in zip(splits, records, strict=True):
        line[: len(record["scores"])] = record["scores"]
    means = np.array(
        [trial.value if trial.state == TrialState.COMPLETE else np.nan for trial in trials],
        dtype=float,
    )
    ranks = pd.Series(means).rank(method="min", ascending=False, na_option="bottom")
    return {
        **{f"split{index}_test_score": column for index, column in enumerate(splits.T)},
        "mean_test_score": means,
        "std_test_score": splits.std(axis=1),
        "rank_test_score": ranks.to_numpy(int),
        "mean_train_score": np.array([record["train_score"] for record in records], dtype=float),
    }


def _time_columns(step: str, by_trial: list[list[float] | None]) -> dict[str, Floats]:
    """`by_trial` has each trial's seconds on each fold, where they were recorded."""
    known = [seconds or [np.nan] for seconds in by_trial]
    return {
        f"mean_{step}_time": np.array([np.mean(seconds) for seconds in known]),
        f"std_{step}_time": np.array([np.std(seconds) for seconds in known]),
    }


def cv_results(
    trials: list[FrozenTrial], n_splits: int, parameters_of: ParameterReader
) -> dict[str, Any]:
    """A column for each fact and a line for each trial, as scikit-learn's searches have."""
    trials = [trial for trial in trials if record_of(trial)]
    records = [record_of(trial) for trial in trials]
    return {
        "number": np.array([trial.number for trial in trials]),
        "state": [trial.state.name for trial in trials],
        "family": [record["family"] for record in records],
        **_parameter_columns(list(map(parameters_of, trials))),
        **_score_columns(trials, n_splits),
        "lines": np.array([record.get("lines") for record in records], dtype=float),
        **_time_columns("fit", [record.get("fit_seconds") for record in records]),
        **_time_columns("score", [record.get("score_seconds") for record in records]),
        "seconds": np.array(
            [trial.duration.total_seconds() if trial.duration else np.nan for trial in trials]
        ),
        "note": [record["note"] for record in records],
    }


def leaderboard(
    ranked: list[FrozenTrial],
    chosen: int | None,
    baselines: dict[str, list[float]],
    parameters_of: ParameterReader,
) -> pd.DataFrame:
    """The best few trials, each family's best and its defaults, and the baselines; best first."""
    entries: list[tuple[str, list[float], int | None, bool, dict[str, Any], str]] = []
    families = set()
    for rank, trial in enumerate(ranked):
        record, is_chosen = record_of(trial), trial.number == chosen
        family, is_default = record["family"], record["is_default"]
        if rank < _N_BEST_SHOWN or is_default or is_chosen or family not in families:
            name = f"{family}, " + ("defaults" if is_default else f"trial {trial.number}")
            size = record.get("lines")
            entries.append((name, record["scores"], size, is_chosen, parameters_of(trial), family))
        families.add(family)
    entries += [
        (name, scores or [np.nan], None, False, {}, "") for name, scores in baselines.items()
    ]
    table = pd.DataFrame(
        [(name, np.mean(scores), np.std(scores), *rest) for name, scores, *rest in entries],
        columns=["model", "score", "std", "lines", "chosen", "parameters", "family"],
    ).astype({"lines": float})
    return table.sort_values("score", ascending=False, kind="stable", ignore_index=True)
