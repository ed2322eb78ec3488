"""Logs each fit that the user starts, and none that another estimator does."""

import functools
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

import mlflow
import optuna
import sklearn.base
import sklearn.utils.parallel
from mlflow.utils.autologging_utils import (
    AUTOLOGGING_INTEGRATIONS,
    autologging_integration,
)
from mlflow.utils.autologging_utils.logging_and_warnings import (
    NonMlflowWarningsBehaviorForCurrentThread,
)
from mlflow.utils.autologging_utils.safety import safe_patch

from awe_automl.data.table import Schema, Table, type_table
from awe_automl.estimators.inner_fits import inner_fits, is_inner_fit
from awe_automl.estimators.match.estimators import MatchEstimator
from awe_automl.estimators.published.estimator import AWE_ML
from awe_automl.estimators.tree_fitting import TreeEstimator
from awe_automl.mlflow import tracking
from awe_automl.mlflow.flavor import FLAVOR_NAME, log_model
from awe_automl.model.sources import estimator_of, has_counts
lazy from awe_automl.tuning import AWESearchCV


@dataclass
class _Options:
    log_models: bool
    log_datasets: bool
    silent: bool
    # What `mlflow.autolog` had last been told. It turns off only the flavors that MLflow ships.
    global_settings: Any

    @property
    def turned_off_since(self) -> bool:
        settings = AUTOLOGGING_INTEGRATIONS.get("mlflow", {})
        return settings is not self.global_settings and bool(settings.get("disable"))


@contextmanager
def _marking_config_context(**settings: Any) -> Iterator[None]:
    with sklearn.config_context(**settings), inner_fits():
        yield


@functools.cache
def _mark_outer_calls() -> None:
    """Make fits inside pipelines, ensembles, cross-validation and studies known as inner ones.

    scikit-learn enters `config_context` around each `fit` and each parallel task. Patching those
    methods instead would displace MLflow's own autologging of them.
    """
    for module in (sklearn.base, sklearn.utils.parallel):
        module.config_context = _marking_config_context
    optuna.Study.optimize = inner_fits()(optuna.Study.optimize)  # type: ignore[method-assign]


@contextmanager
def _only_warning(silent: bool) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        with NonMlflowWarningsBehaviorForCurrentThread(
            disable_warnings=silent, reroute_warnings=False
        ):
            warnings.warn(
                f"The model is fitted, but MLflow could not log it: {error}", stacklevel=1
            )


def _log_fit(fitted: Any, X: Any, y: Any, options: _Options, run_id: str | None) -> None:
    model, active = estimator_of(fitted), mlflow.active_run()
    name = None if run_id else type(fitted).__name__
    with nullcontext(active) if active else mlflow.start_run(run_id, run_name=name) as run:
        run_id = run.info.run_id
        tracking.log_fit(run_id, fitted)
        mlflow.set_tag("estimator_name", type(model).__name__)
        if options.log_datasets and has_counts(model):
            tracking.log_dataset(
                run_id, X if isinstance(X, Table) else _typed(model.model_.schema, X), y
            )
        # A match model would publish its training rows.
        if options.log_models and has_counts(model):
            log_model(fitted, name="model")


def _typed(schema: Schema, X: Any) -> Table:
    return type_table(X, [column.kind in ("category", "ignored") for column in schema.types])


def _logging(options: _Options, is_search: bool) -> Callable[..., Any]:
    def logged_fit(
        fit: Callable[..., Any], self: Any, X: Any, y: Any, *arguments: Any, **keywords: Any
    ) -> Any:
        if is_inner_fit() or options.turned_off_since:
            return fit(self, X, y, *arguments, **keywords)
        tracker = tracking.TrialTracker()
        if is_search:
            keywords["callbacks"] = [*keywords.get("callbacks", ()), tracker]
        try:
            fit(self, X, y, *arguments, **keywords)
        except BaseException:
            with _only_warning(silent=True):
                tracker.finish()
            raise
        with _only_warning(options.silent):
            tracker.finish()
            _log_fit(self, X, y, options, tracker.run_id)
        return self

    return logged_fit


@autologging_integration(FLAVOR_NAME)  # type: ignore[untyped-decorator]
def autolog(
    log_models: bool = True,
    log_datasets: bool = True,
    disable: bool = False,
    silent: bool = False,
    exclusive: bool = False,
) -> None:
    """Log every later fit of our models to MLflow, in the active run or a new one.

    A fit logs its parameters, validation metrics, a digest of its data, and the model. A search
    also logs a child run for each trial, and its plots. Nothing is registered, and no match model
    is logged; nor is a fit that is a step of a pipeline, an ensemble or cross-validation.

    Parameters
    ----------
    log_models, log_datasets : bool
    disable : bool
        Turns it off again, as `mlflow.autolog(disable=True)` does.
    silent : bool
        If tracking fails, the fit still returns, with a warning unless this is set.
    exclusive : bool
        Whether to log nothing inside a run that you started yourself.
    """
    _mark_outer_calls()
    options = _Options(log_models, log_datasets, silent, AUTOLOGGING_INTEGRATIONS.get("mlflow"))
    for kind in (TreeEstimator, AWE_ML, MatchEstimator, AWESearchCV):
        safe_patch(FLAVOR_NAME, kind, "fit", _logging(options, kind is AWESearchCV))
