"""`AWESearchCV`: tunes an estimator within a budget of time or trials."""

import os
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from copy import deepcopy
from math import inf
from typing import Any, ClassVar, Self

import numpy as np
import optuna
import pandas as pd
from joblib import effective_n_jobs
from sklearn.base import BaseEstimator, MetaEstimatorMixin, is_classifier
from sklearn.exceptions import FitFailedWarning
from sklearn.utils import get_tags, indexable
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted
from tqdm.auto import tqdm

from awe_automl.data.cells import as_frame_or_array
from awe_automl.data.table import Table, column_names, type_table
from awe_automl.data.targets import (
    as_vector,
    declared_order,
    read_labels,
    read_numbers,
    read_weights,
)
from awe_automl.estimators.averaged.estimators import AWEClassifier
from awe_automl.estimators.base import AWEEstimator
from awe_automl.estimators.inner_fits import inner_fits, unlogged
from awe_automl.estimators.lattice import LatticeEstimator, LatticeRegressor
from awe_automl.estimators.loading import saved_part
from awe_automl.estimators.tree_fitting import TreeEstimator
from awe_automl.holdout.groups import read_groups
from awe_automl.parameters import (
    AUTO,
    FLAG,
    NONE,
    POSITIVE,
    Rule,
    check_parameters,
    seed_of,
    store_arguments,
    whole,
)
from awe_automl.tuning import first_studies, results
from awe_automl.tuning.baselines import baseline_estimators
from awe_automl.tuning.choosing import winner
from awe_automl.tuning.families import Family, families_for
from awe_automl.tuning.folds import Fold, Rows, evaluate, make_folds
from awe_automl.tuning.identity import identity_of
from awe_automl.tuning.out_of_fold import FoldScores
from awe_automl.tuning.planning import GuidedSampler, Planner
from awe_automl.tuning.refitting import grace_for, refit
from awe_automl.tuning.running import Runner, TrialCallback, budget_end
from awe_automl.tuning.scoring import Metric
from awe_automl.tuning.snapshots import snapshot_of, study_from
from awe_automl.tuning.spaces import SpaceLike
from awe_automl.tuning.splits import Layout, Splitter
from awe_automl.tuning.storage import claim_study, open_study
lazy from awe_automl import report

_DEFAULT_TRIALS = 20
_FORWARDED = (
    *("classes_", "model_", "n_features_in_", "feature_names_in_", "feature_importances_"),
    *("explain", "describe", "feature_effects", "feature_pairs", "top_combinations", "validate"),
    *("neighbors", "intercept_", "terms_", "table", "scorecard", "counterfactuals"),
)


def _base_of(search: Any) -> Any:
    return AWEClassifier() if search.estimator is None else search.estimator


def _best_has(method: str) -> Any:
    return lambda search: hasattr(getattr(search, "best_estimator_", _base_of(search)), method)


@contextmanager
def _optuna_quiet() -> Iterator[None]:
    level = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(max(level, optuna.logging.WARNING))
    try:
        yield
    finally:
        optuna.logging.set_verbosity(level)


def _report_failures(runner: Runner, any_finished: bool) -> None:
    if not runner.errors:
        return
    first, n_failed = runner.errors[0], len(runner.errors)
    if not any_finished and n_failed == runner.n_run:
        first.add_note(f"All {n_failed} trial(s) of the search failed. This is the first error.")
        raise first
    warnings.warn(
        f"{n_failed} of {runner.n_run} trials failed, and cv_results_['note'] has their errors. "
        f"The first was {type(first).__name__}: {first}",
        FitFailedWarning,
        stacklevel=5,
    )


class AWESearchCV(MetaEstimatorMixin, BaseEstimator):
    """Searches for good parameters with Optuna, then refits on all rows.

    It starts from each family's defaults, tables first. It leaves tables for another family, and
    defaults for other parameters, only for a gain beyond noise. Ctrl-C ends the trials, and keeps
    the best so far.

    Parameters
    ----------
    estimator : estimator, optional
        It sets the task; the default is `AWEClassifier()`. A parameter that you changed on it
        stays as set, and rules out any family that cannot honour it.
    space : name, path of a TOML file, or mapping
        "auto", "tables", "scorecard", "lattice", "boost", "compact", "published", "tree", "noise"
        or "match".
    time_budget : float, optional
        Seconds for all of `fit`, the refit included.
    n_trials : int, optional
        Trials for this call to run. With neither limit, it is 20.
    scoring : name or scorer, optional
        The default is log loss, or RMSE. For a metric of labels such as "f1", the
        `decision_threshold` is tuned too.
    cv : int, splitter or iterable of splits, optional
        The default is 5 random folds; 3 from 2,000 rows; and one held-out fifth from 10,000. A
        number gives scikit-learn's unshuffled folds. Either way, groups and copies stay whole.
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
    leaderboard_ : frame of the best trials, each family's best, and the baselines
        Its `lines` are a model's size: the cells of its tables, or its counted combinations.
    study_ : optuna.Study
    """

    __module__ = "awe_automl"  # as in AWEEstimator
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}
    parameter_rules: ClassVar[dict[str, Rule]] = {
        "time_budget": NONE | POSITIVE,
        "n_trials": NONE | whole(1),
        "progress": AUTO | FLAG,
    }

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

    def __sklearn_tags__(self) -> Any:
        return deepcopy(get_tags(_base_of(self)))

    def __getattr__(self, name: str) -> Any:
        if name not in _FORWARDED:
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        check_is_fitted(self)
        return getattr(self.best_estimator_, name)

    def __getstate__(self) -> dict[str, Any]:
        state = dict(vars(self))
        if "study_" in state:
            state |= {
                "study_": snapshot_of(self.study_),
                "leaderboard_": self.leaderboard_.to_dict("list"),
            }
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        if isinstance(state.get("study_"), dict):
            with _optuna_quiet():
                self.study_ = study_from(state["study_"])
            self.leaderboard_ = pd.DataFrame(state["leaderboard_"])

    def _rows(self, X: Any, y: Any, sample_weight: Any, groups: Any, family: Family) -> Rows:
        table = None
        if isinstance(family.estimator, LatticeEstimator):
            X = X if isinstance(X, Table) else as_frame_or_array(X)
            # Types come from all rows, as they will in the refit. Bins do not.
            settled = family.settled
            table = type_table(
                X, settled.get("categorical_features", settled.get("categorical_feature_inds"))
            )
        else:
            X = X if isinstance(X, Table) else indexable(X)[0]
            with suppress(TypeError, ValueError):  # other estimators take more, such as documents
                table = type_table(X)
        n_rows = X.shape[0] if hasattr(X, "shape") else len(X)
        targets = as_vector(y, n_rows)
        if isinstance(family.estimator, LatticeRegressor):
            targets = read_numbers(targets)
        return Rows(
            X=X,
            table=table,
            all_y=targets,
            all_weights=read_weights(sample_weight, n_rows),
            all_groups=read_groups(groups, n_rows),
            label_order=declared_order(y) if is_classifier(family.estimator) else None,
            positions=np.arange(n_rows),
        )

    def _metric(self, rows: Rows, family: Family) -> Metric:
        classes = read_labels(rows.all_y)[0] if is_classifier(family.estimator) else None
        if classes is not None and len(classes) < 2:
            raise ValueError("y has only one class. A search needs rows of two or more.")
        is_binary = classes is not None and len(classes) == 2
        tunes_threshold = is_binary and "decision_threshold" not in family.settled
        return Metric(self.scoring, rows.all_y, classes, tunes_threshold)

    def _layouts(
        self, study: optuna.Study, splitter: Splitter, rows: Rows, groups: Any, metric: Metric
    ) -> list[Layout]:
        """The folds, once a stored study has proved to be of the same work."""
        fingerprint = None
        if first_studies.FINGERPRINT in study.user_attrs:
            layouts = first_studies.layouts(self.cv, rows.X, rows.all_y, groups, splitter.classify)
            typed = rows.table if isinstance(_base_of(self), LatticeEstimator) else None
            names = typed.names if typed else column_names(rows.X) or []
            fingerprint = first_studies.fingerprint(rows.all_y, names, layouts, metric.name)
        else:
            layouts = splitter.layouts(self.cv, rows.X, groups)
        if self.storage is not None:
            is_ours = isinstance(_base_of(self), AWEEstimator)
            claim_study(
                study,
                identity_of(rows, layouts, metric.scorer, _base_of(self), is_ours),
                fingerprint,
            )
        return layouts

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
        """Run the search, and refit the best parameters on all rows.

        Parameters
        ----------
        X : frame, array or list of lists, of shape (n_rows, n_features)
        y : array of shape (n_rows,)
        sample_weight : array of shape (n_rows,), optional
            For fitting and scoring. In a pipeline, they go to the last step.
        groups : array of shape (n_rows,), optional
            Rows with one label stay in one fold, here and inside every fit that takes `groups`.
        callbacks : list of functions, optional
            Each is called as `callback(study, trial)` after each trial.
        """
        check_parameters(self)
        deadline = budget_end(self.time_budget)
        families = families_for(_base_of(self), self.space, sample_weight is not None)
        rows = self._rows(X, y, sample_weight, groups, families[0])
        with _optuna_quiet(), unlogged():
            model, validation = self._search(rows, groups, families, deadline, callbacks)
        if self.best_index_ is not None:
            deadline += grace_for(self.time_budget)
        with inner_fits():
            self.best_estimator_ = refit(model, rows, getattr(y, "name", None), deadline)
        if validation is not None:
            validation.settle(self.best_estimator_)
        return self

    def _search(
        self,
        rows: Rows,
        groups: Any,
        families: list[Family],
        deadline: float,
        callbacks: Sequence[TrialCallback],
    ) -> tuple[Any, FoldScores | None]:
        """Run the trials and keep their results. Returns the best model, not yet fitted."""
        metric, seed = self._metric(rows, families[0]), seed_of(self.random_state)
        # Workers that share a study must share its folds, and the order of its grid.
        shared_seed, classify = 0 if self.storage else seed, metric.classes is not None
        splitter = Splitter(rows.table, rows.all_y, classify, rows.all_weights, groups, shared_seed)
        planner = Planner(families, GuidedSampler(seed), shared_seed)
        study = open_study(self.storage, self.study_name, planner.sampler)
        layouts = self._layouts(study, splitter, rows, groups, metric)
        folds = make_folds(rows, layouts, shared_seed)
        baselines = self._score_baselines(folds, metric)
        # The user's folds may know what the model's own do not, such as the order of time.
        estimator = families[0].estimator
        rescores = isinstance(estimator, LatticeEstimator) and (
            self.cv is not None or not isinstance(estimator, TreeEstimator)
        )
        n_trials = self.n_trials or (inf if self.time_budget else _DEFAULT_TRIALS)
        with self._progress_bar(n_trials, metric) as show_progress:
            runner = Runner(study, planner, folds, metric, deadline, [*callbacks, show_progress])
            runner.closing_cost += (
                rescores * sum(len(layout.training) for layout in layouts) / len(rows.all_y)
            )
            with suppress(KeyboardInterrupt):
                runner.run(n_trials, effective_n_jobs(self.n_jobs))
        model = self._keep_results(runner, baselines)
        if not rescores or self.best_index_ is None:
            return model, None
        kind = "" if self.cv is None or np.isscalar(self.cv) else type(self.cv).__name__
        seconds = deadline - time.monotonic() if self.time_budget else inf
        return model, FoldScores.of(
            model, folds, metric.classes, kind, splitter.leaks(layouts), seconds
        )

    def _keep_results(self, runner: Runner, baselines: dict[str, list[float]]) -> Any:
        families, trials = runner.planner.families, runner.study.get_trials(deepcopy=False)
        by_name = {family.name: family for family in families}

        def parameters_of(trial: optuna.trial.FrozenTrial) -> dict[str, Any]:
            record = results.record_of(trial)
            family = by_name.get(record["family"])
            return family.parameters_of(trial) if family else dict(record["parameters"])

        ranked = [
            trial for trial in runner.ranked() if results.record_of(trial)["family"] in by_name
        ]
        _report_failures(runner, bool(ranked))
        # If no trial finished in time, the defaults are the best that is known.
        best = winner(ranked) if ranked else None
        family = by_name[results.record_of(best)["family"]] if best else families[0]
        self.best_params_ = parameters_of(best) if best else runner.planner.defaults[0].parameters
        self.best_family_, self.best_score_ = family.name, best.value if best else np.nan
        self.study_, self.scoring_ = runner.study, runner.metric.name
        n_splits = sum(len(fold.validation) for fold in runner.folds)
        self.cv_results_ = results.cv_results(trials, n_splits, parameters_of)
        self.best_index_ = self.cv_results_["number"].tolist().index(best.number) if best else None
        self.leaderboard_ = results.leaderboard(
            ranked, best.number if best else None, baselines, parameters_of
        )
        return family.build(self.best_params_)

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
        saved_part(self).save(path)

    def report(self, path: str | os.PathLike[str] | None = None, **options: Any) -> str:
        """The best estimator's HTML report, with the search's leaderboard and plots."""
        return report.html_report(self, path, **options)
