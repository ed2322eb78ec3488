"""The fit on all rows that ends a search, within what is left of its budget."""

import time
from math import inf
from typing import Any

from sklearn.callback import FitCallback

from awe_automl.estimators.lattice import LatticeEstimator
from awe_automl.estimators.tree_fitting import TreeEstimator
from awe_automl.tuning.folds import Rows

_GRACE_SHARE, _GRACE_SECONDS = 0.04, 0.3


class _StopAt(FitCallback):
    """Ends growth if one more step would pass a deadline, and so leaves a smaller model."""

    def __init__(self, deadline: float) -> None:
        self.deadline = deadline
        self.step_start = time.monotonic()

    def on_fit_task_begin(self, estimator: Any, context: Any) -> None:
        self.step_start = time.monotonic()

    def on_fit_task_end(self, estimator: Any, context: Any) -> bool:
        now = time.monotonic()
        return now + (now - self.step_start) > self.deadline


def grace_for(time_budget: float | None) -> float:
    """The seconds by which a refit that trials have timed may pass the budget, to end whole."""
    return _GRACE_SHARE * (time_budget or 0) + _GRACE_SECONDS


def refit(model: Any, rows: Rows, target_name: Any, deadline: float) -> Any:
    if not isinstance(model, LatticeEstimator):
        return rows.fit(model, rows.X)
    if isinstance(model, TreeEstimator) and deadline < inf:
        model.set_callbacks(_StopAt(deadline))
    rows.fit(model, rows.table)
    model.target_name_ = target_name if isinstance(target_name, str) else None
    return model.set_callbacks() if isinstance(model, TreeEstimator) else model
