"""Search spaces, trials and `AWESearchCV`."""

from awe_automl.tuning.search import AWESearchCV
from awe_automl.tuning.spaces import load_space, suggest

__all__ = ["AWESearchCV", "load_space", "suggest"]
