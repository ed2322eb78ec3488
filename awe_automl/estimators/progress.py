"""Reports the steps of a fit to scikit-learn's callbacks."""

from collections.abc import Callable, Generator
from typing import Any

# Counts up to its argument, and reports each step to the callbacks, which may end it early.
Steps = Callable[[int], Generator[int]]


def reported_steps(estimator: Any, context: Any, n_steps: int) -> Generator[int]:
    growing = context.subcontext(task_name="grow", max_subtasks=n_steps)
    growing.call_on_fit_task_begin(estimator=estimator)
    try:
        for index in range(n_steps):
            step = growing.subcontext(task_name="branches")
            step.call_on_fit_task_begin(estimator=estimator)
            try:
                yield index
            finally:
                stop = step.call_on_fit_task_end(estimator=estimator)
            if stop:
                break
    finally:
        growing.call_on_fit_task_end(estimator=estimator)
