"""Logs each fit that the user starts, and none that another estimator does."""

import functools
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

import mlflow

from awe_automl.data.table import Table, type_table
from awe_automl.mlflow import tracking
from awe_automl.mlflow.flavor import log_model
from awe_automl.models.branched import BranchedModel
from awe_automl.models.lattice_model import LatticeModel
from awe_automl.models.match import MatchModel
from awe_automl.models.published import AWE_ML

# A fit called from these is one of many that make up the user's own call.
_INNER_CALLERS = (
    *("awe_automl.tuning", "awe_automl.cli", "awe_automl.distributed", "optuna.study"),
    *("sklearn.model_selection", "sklearn.ensemble", "sklearn.calibration", "sklearn.multi"),
    *("sklearn.feature_selection", "sklearn.utils.parallel"),
)
_originals: dict[type, Callable[..., Any]] = {}


@dataclass
class _Options:
    log_models: bool
    log_datasets: bool
    silent: bool


def _is_inner_fit() -> bool:
    frame: Any = sys._getframe()
    while frame and not frame.f_globals.get("__name__", "").startswith(_INNER_CALLERS):
        frame = frame.f_back
    return frame is not None


@contextmanager
def _only_warning(silent: bool) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if not silent:
            warnings.warn(
                f"The model is fitted, but MLflow could not log it: {error}", stacklevel=4
            )


def _log_fit(fitted: Any, X: Any, y: Any, options: _Options, run_id: str | None) -> None:
    model, active = getattr(fitted, "best_estimator_", fitted), mlflow.active_run()
    name = None if run_id else type(fitted).__name__
    with nullcontext(active) if active else mlflow.start_run(run_id, run_name=name) as run:
        run_id = run.info.run_id
        tracking.log_fit(run_id, fitted)
        mlflow.set_tag("estimator_name", type(model).__name__)
        if options.log_datasets and isinstance(model, LatticeModel):
            tracking.log_dataset(run_id, X if isinstance(X, Table) else _typed(model, X), y)
        # A match model would publish its training rows.
        if options.log_models and isinstance(model, LatticeModel):
            log_model(fitted, name="model")


def _typed(model: LatticeModel, X: Any) -> Table:
    categories = [
        j for j, own in enumerate(model.schema_.types) if own.kind in ("category", "ignored")
    ]
    return type_table(X, categories)


def _logging(fit: Callable[..., Any], options: _Options, is_search: bool) -> Callable[..., Any]:
    @functools.wraps(fit)
    def logged_fit(self: Any, X: Any, y: Any, *arguments: Any, **keywords: Any) -> Any:
        if _is_inner_fit():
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


def autolog(
    log_models: bool = True, log_datasets: bool = True, disable: bool = False, silent: bool = False
) -> None:
    """Log every later fit of our models to MLflow, in the active run or a new one.

    A fit logs its parameters, validation metrics, a digest of its data, and the model. A search
    also logs a child run for each trial, and its plots. Nothing is registered, and no match model
    is logged. If tracking fails, the fit still returns, with a warning unless `silent`.
    """
    from awe_automl.tuning import AWESearchCV

    for kind in (BranchedModel, AWE_ML, MatchModel, AWESearchCV):
        fit = _originals.setdefault(kind, kind.fit)
        options = _Options(log_models, log_datasets, silent)
        kind.fit = fit if disable else _logging(fit, options, kind is AWESearchCV)  # type: ignore[method-assign]
