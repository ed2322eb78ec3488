"""Reads a study's trials: which to keep, when to prune, and the tables of results."""

from collections.abc import Callable
from typing import Any

import numpy as np
import optuna
import pandas as pd
from optuna.trial import FrozenTrial, TrialState

from awe_automl.data import Floats

_N_LEADERS = 4
Parameters = Callable[[FrozenTrial], dict[str, Any]]


def record_of(trial: FrozenTrial) -> dict[str, Any]:
    """What the search stored with a trial: its family, parameters, scores and fate."""
    record: dict[str, Any] = trial.user_attrs.get("awe", {})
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


def _scores(trials: list[FrozenTrial]) -> Floats:
    return np.array([record_of(trial)["scores"] for trial in trials])


def pruning_bars(ranked: list[FrozenTrial]) -> list[float]:
    """After each fold, the mean that a trial needs in order to go on: the worst of the leaders'."""
    if len(ranked) < _N_LEADERS:
        return []
    scores = _scores(ranked[:_N_LEADERS])
    bars: list[float] = (
        (scores.cumsum(axis=1) / np.arange(1, scores.shape[1] + 1)).min(axis=0).tolist()
    )
    return bars


def winner(ranked: list[FrozenTrial]) -> FrozenTrial:
    """The best trial that beats the best defaults by more than noise, or else those defaults."""
    default = next((trial for trial in ranked if record_of(trial)["is_default"]), None)
    if default is None or len(record_of(default)["scores"]) < 2 or len(ranked) < 2:
        return ranked[0]
    rivals = [trial for trial in ranked if trial is not default]
    gains = _scores(rivals) - record_of(default)["scores"]
    errors = gains.std(axis=1, ddof=1) / np.sqrt(gains.shape[1])
    # A few folds measure an error badly, so none counts as smaller than the typical one. And the
    # more trials there are, the further the best of them gets by luck.
    margins = np.maximum(errors, np.median(errors)) * np.sqrt(1 + np.log(len(rivals)))
    clear = gains.mean(axis=1) > margins
    return rivals[int(clear.argmax())] if clear.any() else default


def importances(trials: list[FrozenTrial], family: str) -> dict[str, float]:
    own = [trial for trial in completed(trials) if record_of(trial)["family"] == family]
    names = max((set(trial.params) for trial in own), key=len, default=set()) - {"family"}
    sampled = [trial for trial in own if names <= trial.params.keys()]
    if len(sampled) < 4 or not names:
        return {}
    study = optuna.create_study(direction="maximize")
    study.add_trials(sampled)
    evaluator = optuna.importance.PedAnovaImportanceEvaluator(
        target_quantile=max(0.1, 2 / len(sampled))
    )
    found = optuna.importance.get_param_importances(
        study, evaluator=evaluator, params=sorted(names)
    )
    return {name.removeprefix(f"{family}."): float(value) for name, value in found.items()}


def cv_results(
    trials: list[FrozenTrial], n_splits: int, parameters_of: Parameters
) -> dict[str, Any]:
    """A column for each fact and a line for each trial, as scikit-learn's searches have."""
    trials = [trial for trial in trials if record_of(trial)]
    records = [record_of(trial) for trial in trials]
    splits = np.full((len(trials), n_splits), np.nan)
    for line, record in zip(splits, records, strict=True):
        line[: len(record["scores"])] = record["scores"]
    means = np.array(
        [trial.value if trial.state == TrialState.COMPLETE else np.nan for trial in trials],
        dtype=float,
    )
    parameters = list(map(parameters_of, trials))
    names = dict.fromkeys(name for own in parameters for name in own)
    return {
        "number": np.array([trial.number for trial in trials]),
        "state": [trial.state.name for trial in trials],
        "family": [record["family"] for record in records],
        "params": parameters,
        **{f"param_{name}": [own.get(name) for own in parameters] for name in names},
        **{f"split{index}_test_score": column for index, column in enumerate(splits.T)},
        "mean_test_score": means,
        "std_test_score": splits.std(axis=1),
        "rank_test_score": pd.Series(means)
        .rank(method="min", ascending=False, na_option="bottom")
        .to_numpy(int),
        "mean_train_score": np.array([record["train_score"] for record in records], dtype=float),
        **{
            f"{statistic.__name__}_{job}_time": np.array(
                [statistic(record.get(f"{job}_seconds") or [np.nan]) for record in records]
            )
            for job in ("fit", "score")
            for statistic in (np.mean, np.std)
        },
        "seconds": np.array(
            [trial.duration.total_seconds() if trial.duration else np.nan for trial in trials]
        ),
        "note": [record["note"] for record in records],
    }


def leaderboard(
    ranked: list[FrozenTrial],
    chosen: int | None,
    baselines: dict[str, list[float]],
    parameters_of: Parameters,
) -> pd.DataFrame:
    """The five best trials, each family's defaults and the baselines, best first."""
    lines = []
    for rank, trial in enumerate(ranked):
        record = record_of(trial)
        if rank < 5 or record["is_default"] or trial.number == chosen:
            name = f"{record['family']}, " + (
                "defaults" if record["is_default"] else f"trial {trial.number}"
            )
            lines.append((name, record["scores"], trial.number == chosen, parameters_of(trial)))
    lines += [(name, scores or [np.nan], False, {}) for name, scores in baselines.items()]
    table = pd.DataFrame(
        [(name, np.mean(scores), np.std(scores), *rest) for name, scores, *rest in lines],
        columns=["model", "score", "std", "chosen", "parameters"],
    )
    return table.sort_values("score", ascending=False, kind="stable", ignore_index=True)
