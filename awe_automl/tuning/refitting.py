"""The fit on all rows that ends a search, within what is left of its budget."""

import time
from typing import Any

from sklearn.callback import FitCallback

from awe_automl.estimators.lattice import LatticeEstimator
from awe_automl.estimators.tree_fitting import TreeEstimator
from awe_automl.tuning.folds import Rows

# A refit may pass the budget by this share of it and these seconds, before its growth is cut short.
_GRACE_SHARE, _GRACE_SECONDS = 0.04, 0.3


class _StopAt(FitCallback):
    """Ends growth at a deadline, and so leaves a smaller model."""

    def __init__(self, deadline: float) -> None:
        self.deadline = deadline

    def on_fit_task_end(self, estimator: Any, context: Any) -> bool:
        return time.monotonic() > self.deadline


def refit(
    model: Any, rows: Rows, target_name: Any, time_budget: float | None, deadline: float
) -> Any:
    if not isinstance(model, LatticeEstimator):
        return rows.fit(model, rows.X)
    if isinstance(model, TreeEstimator) and time_budget:
        model.set_callbacks(_StopAt(deadline + _GRACE_SHARE * time_budget + _GRACE_SECONDS))
    rows.fit(model, rows.table)
    model.target_name_ = target_name if isinstance(target_name, str) else None
    return model.set_callbacks() if isinstance(model, TreeEstimator) else model
