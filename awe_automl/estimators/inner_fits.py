"""Tells a fit that the user started, which is logged, from one that is a step of another."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

# Shared by all threads, since the steps of one fit may run on several.
_depth = 0
_counting = threading.Lock()


def is_inner_fit() -> bool:
    return _depth > 0


@contextmanager
def inner_fits() -> Iterator[None]:
    """Marks the fits of our models in the block as steps."""
    global _depth
    with _counting:
        _depth += 1
    try:
        yield
    finally:
        with _counting:
            _depth -= 1


@contextmanager
def unlogged() -> Iterator[None]:
    """Also pauses MLflow's autologging of other libraries, without importing MLflow."""
    helpers = sys.modules.get("mlflow.utils.autologging_utils")
    with inner_fits(), helpers.disable_autologging() if helpers else nullcontext():
        yield
