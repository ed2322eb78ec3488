"""`AWESearchCV`: tunes an estimator within a budget of time or trials."""

import os
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from copy import deepcopy
from math import inf
from typing import Any, Self

import numpy as np
import optuna
from joblib import effective_n_jobs
from sklearn.base import BaseEstimator, MetaEstimatorMixin, is_classifier
from sklearn.utils import check_random_state, get_tags, indexable
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted
from tqdm.auto import tqdm

from awe_automl import persistence
from awe_automl.data.cells import as_frame_or_array
from awe_automl.data.table import Table, column_names, type_table
from awe_automl.data.targets import as_vector, read_labels, read_numbers, read_weights
from awe_automl.models.averaged import AWEClassifier
from awe_automl.models.branched import BranchedModel
from awe_automl.models.lattice_model import LatticeModel
from awe_automl.models.parameters import (
    AUTO,
    FLAG,
    NONE,
    POSITIVE,
    check_parameters,
    store_arguments,
    whole,
)
from awe_automl.tuning import results
from awe_automl.tuning.baselines import baseline_estimators
from awe_automl.tuning.families import Family, families_for
from awe_automl.tuning.folds import Fold, Rows, evaluate, make_folds
from awe_automl.tuning.planning import GuidedSampler, Planner
from awe_automl.tuning.scoring import Metric
from awe_automl.tuning.spaces import SpaceLike
from awe_automl.tuning.studies import Runner, TrialCallback, budget_end, fingerprint, open_study

_DEFAULT_TRIALS = 20
_RULES = {"time_budget": NONE | POSITIVE, "n_trials": NONE | whole(1), "progress": AUTO | FLAG}
_FORWARDED = (
    *(
        "classes_",
        "n_features_in_",
        "feature_names_in_",
        "feature_importances_",
        "explain",
        "describe",
    ),
    *("feature_effects", "feature_pairs", "top_combinations", "validate", "neighbors"),
)


def _best_has(method: str) -> Any:
    return lambda search: hasattr(getattr(search, "best_estimator_", search._base()), method)


class _StopAt:
    """A scikit-learn callback that ends growth at a deadline, and so leaves a smaller model."""

    def __init__(self, deadline: float) -> None:
        self.deadline = deadline

    def setup(self, estimator: Any, context: Any) -> None: ...
    def teardown(self, estimator: Any, context: Any) -> None: ...
    def on_fit_task_begin(self, estimator: Any, context: Any) -> None: ...
    def on_fit_task_end(self, estimator: Any, context: Any) -> bool:
        return time.monotonic() > self.deadline


@contextmanager
def _optuna_quiet() -> Iterator[None]:
    level = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(max(level, optuna.logging.WARNING))
    try:
        yield
    finally:
        optuna.logging.set_verbosity(level)


class AWESearchCV(MetaEstimatorMixin, BaseEstimator):
    """Searches for good parameters with Optuna, then refits on all rows.

    It starts from each family's defaults, and leaves them only for a gain beyond noise. Ctrl-C
    ends the trials, and keeps the best so far.

    Parameters
    ----------
    estimator : estimator, optional
        It sets the task; the default is `AWEClassifier()`. A parameter that you changed on it
        stays as set, and rules out any family that cannot honour it.
    space : name, path of a TOML file, or mapping
        "auto", "lattice", "boost", "compact", "published", "tree", "noise" or "match".
    time_budget : float, optional
        Seconds for all of `fit`, the refit included.
    n_trials : int, optional
        Trials for this call to run. With neither limit, it is 20.
    scoring : name or scorer, optional
        The default is log loss, or RMSE. For a metric of labels such as "f1", the
        `decision_threshold` is tuned too.
    cv : int, splitter or iterable of splits, optional
        The default is 5 folds; 3 from 2,000 rows; and one held-out fifth from 10,000.
    storage : database URL, path of a journal file, or Optuna storage, optional
        Lets a search resume, and lets several processes share it.
    study_name : str, optional
    n_jobs : int
        Trials to run at a time, through joblib.
    baselines : mapping from name to an estimator, a function of X, or "knn", optional
        Scored on the same folds, for `leaderboard_`.
    progress : bool or "auto"
        Whether to show a progress bar; "auto" shows it on a terminal.
    random_state : int, RandomState or None

    Attributes
    ----------
    best_estimator_, best_params_, best_score_, best_family_, best_index_
    cv_results_ : dict of columns, with a line for each trial
    leaderboard_ : frame of the best trials and the baselines
    study_ : optuna.Study
    """

    def __init__(
        self,
        estimator: Any = None,
        space: SpaceLike = "auto",
        *,
        time_budget: float | None = None,
        n_trials: int | None = None,
        scoring: Any = None,
        cv: Any = None,
        storage: Any = None,
        study_name: str | None = None,
        n_jobs: int | None = 1,
        baselines: Any = None,
        progress: bool | str = "auto",
        random_state: Any = 0,
    ) -> None:
        store_arguments(locals())

    def _base(self) -> Any:
        return AWEClassifier() if self.estimator is None else self.estimator

    def __sklearn_tags__(self) -> Any:
        return deepcopy(get_tags(self._base()))

    def __getattr__(self, name: str) -> Any:
        if name not in _FORWARDED:
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        check_is_fitted(self)
        return getattr(self.best_estimator_, name)

    def _rows(self, X: Any, y: Any, sample_weight: Any, family: Family) -> Rows:
        table = None
        if isinstance(family.estimator, LatticeModel):
            X = X if isinstance(X, Table) else as_frame_or_array(X)
            # Types come from all rows, as they will in the refit. Bins do not.
            settled = family.settled
            table = type_table(
                X, settled.get("categorical_features", settled.get("categorical_feature_inds"))
            )
        elif not isinstance(X, Table):
            (X,) = indexable(X)
        n_rows = X.shape[0] if hasattr(X, "shape") else len(X)
        return Rows(
            X, table, as_vector(y, n_rows), read_weights(sample_weight, n_rows), np.arange(n_rows)
        )

    def _score_baselines(self, folds: list[Fold], metric: Metric) -> dict[str, list[float]]:
        scores = {}
        for name, estimator in baseline_estimators(
            self.baselines, metric.classes is not None
        ).items():
            with warnings.catch_warnings(action="ignore" if name == "constant" else "default"):
                outcome = evaluate(estimator, folds, metric)
            if outcome.error and name != "constant":
                raise ValueError(
                    f"The baseline {name!r} failed: {outcome.error}"
                ) from outcome.error
            scores[name] = outcome.scores
        return scores

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        callbacks: Sequence[TrialCallback] = (),
    ) -> Self:
        """Run the search. Each callback is called as `callback(study, trial)` after each trial."""
        check_parameters(self, _RULES)
        deadline, base = budget_end(self.time_budget), self._base()
        families = families_for(base, self.space, sample_weight is not None)
        rows = self._rows(X, y, sample_weight, families[0])
        classes = read_labels(rows.all_y)[0] if is_classifier(base) else None
        if classes is None and rows.table is not None:
            rows.all_y = read_numbers(rows.all_y)
        if classes is not None and len(classes) < 2:
            raise ValueError("y has only one class. A search needs rows of two or more.")
        is_binary = classes is not None and len(classes) == 2
        metric = Metric(
            self.scoring,
            rows.all_y,
            classes,
            is_binary and "decision_threshold" not in families[0].settled,
        )
        seed = self.random_state
        seed = int(
            seed if isinstance(seed, (int, np.integer)) else check_random_state(seed).randint(2**31)
        )
        # Workers that share a study must share its folds.
        folds = make_folds(rows, self.cv, groups, classes is not None, 0 if self.storage else seed)
        baselines = self._score_baselines(folds, metric)
        sampler = GuidedSampler(seed)
        planner = Planner(families, sampler)
        names = rows.table.names if rows.table else column_names(rows.X) or []
        n_trials = self.n_trials or (inf if self.time_budget else _DEFAULT_TRIALS)
        with _optuna_quiet(), self._progress_bar(n_trials, metric) as show_progress:
            study = open_study(
                self.storage,
                self.study_name,
                sampler,
                fingerprint(rows.all_y, names, folds, metric),
            )
            runner = Runner(study, planner, folds, metric, deadline, [*callbacks, show_progress])
            with suppress(KeyboardInterrupt):
                runner.run(n_trials, effective_n_jobs(self.n_jobs))
        by_name = {family.name: family for family in families}
        ranked = [
            trial for trial in runner.ranked() if results.record_of(trial)["family"] in by_name
        ]
        if not ranked and runner.errors and self.time_budget is None:
            raise runner.errors[0]
        # If no trial finished in time, the defaults are the best that is known.
        best = results.winner(ranked) if ranked else None
        family = by_name[results.record_of(best)["family"]] if best else families[0]
        parameters = family.parameters_of(best) if best else planner.defaults[0].parameters
        n_splits = sum(len(fold.validation) for fold in folds)
        del runner, folds
        self.best_estimator_ = self._refit(
            family.build(parameters), rows, getattr(y, "name", None), deadline
        )
        self.best_params_, self.best_family_ = parameters, family.name
        self.best_score_ = best.value if best else np.nan
        self.study_, self.scoring_ = study, metric.name
        self.cv_results_ = results.cv_results(study.get_trials(deepcopy=False), n_splits)
        self.best_index_ = self.cv_results_["number"].tolist().index(best.number) if best else None
        self.leaderboard_ = results.leaderboard(ranked, best.number if best else None, baselines)
        return self

    def _refit(self, model: Any, rows: Rows, target_name: Any, deadline: float) -> Any:
        options = {} if rows.all_weights is None else {"sample_weight": rows.all_weights}
        if rows.table is None:
            return model.fit(rows.X, rows.all_y, **options)
        if isinstance(model, BranchedModel) and self.time_budget:
            model.set_callbacks(_StopAt(deadline + 0.04 * self.time_budget + 0.3))
        model.fit(rows.table, rows.all_y, **options)
        model.target_name_ = target_name if isinstance(target_name, str) else None
        return model.set_callbacks() if isinstance(model, BranchedModel) else model

    @contextmanager
    def _progress_bar(self, n_trials: float, metric: Metric) -> Iterator[TrialCallback]:
        start, scores = time.monotonic(), []
        layout = "Tuning {percentage:3.0f}%|{bar}| {elapsed}{postfix}"
        hidden = None if self.progress == "auto" else not self.progress
        with tqdm(total=1.0, disable=hidden, leave=False, bar_format=layout) as bar:

            def show(study: optuna.Study, trial: optuna.trial.FrozenTrial) -> None:
                scores.append(-inf if trial.value is None else trial.value)
                bar.n = min(
                    1,
                    max(
                        len(scores) / n_trials,
                        (time.monotonic() - start) / (self.time_budget or inf),
                    ),
                )
                bar.set_postfix_str(f"{len(scores)} trials, best {metric.name} {max(scores):.4g}")

            yield show

    def predict(self, X: Any) -> Any:
        """The best estimator's predictions."""
        check_is_fitted(self)
        return self.best_estimator_.predict(X)

    @available_if(_best_has("predict_proba"))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Any:
        """The best estimator's probabilities."""
        check_is_fitted(self)
        return self.best_estimator_.predict_proba(X)

    @available_if(_best_has("decision_function"))  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> Any:
        """The best estimator's scores."""
        check_is_fitted(self)
        return self.best_estimator_.decision_function(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The `scoring` of the best estimator; without one, its accuracy or R²."""
        check_is_fitted(self)
        if self.scoring is None:
            return float(self.best_estimator_.score(X, y, sample_weight=sample_weight))
        y = as_vector(y)
        metric = Metric(self.scoring, y, getattr(self, "classes_", None), False)
        return float(metric(self.best_estimator_, X, y, read_weights(sample_weight, len(y)))[0])

    def parameter_importances(self) -> dict[str, float]:
        """Optuna's importances among the best family's sampled trials; empty with fewer than 4."""
        check_is_fitted(self)
        with _optuna_quiet():
            return results.importances(self.study_.trials, self.best_family_)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the best estimator to a model file."""
        persistence.save(self, path)

    def report(self, path: str | os.PathLike[str] | None = None, **options: Any) -> str:
        """The best estimator's HTML report, with the search's leaderboard and plots."""
        from awe_automl import report

        return report.html_report(self, path, **options)
