"""Lets the trials of a search share their work on the same rows."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from awe_automl.data.table import Table


class Cache:
    """The latest results of each stage of fitting or predicting."""

    def __init__(self) -> None:
        self._stages: dict[str, dict[Any, Any]] = {}

    def remember[T](self, stage: str, key: Any, compute: Callable[[], T], most: int = 1) -> T:
        """The result of `compute`, reused if it is among the `most` latest of its stage."""
        results: dict[Any, T] = self._stages.setdefault(stage, {})
        if key not in results:
            while len(results) >= most:
                del results[next(iter(results))]
            results[key] = compute()
        return results[key]


@dataclass
class CachedTable:
    """What a search passes as X: a fold's rows, with the work done on them so far."""

    table: Table
    cache: Cache = field(default_factory=Cache)


# Bins are small and trials return to a few settings of them, so several are kept.
MOST_BINNINGS = 8


def rows_and_cache(X: Any) -> tuple[Any, Cache]:
    """Any other X gets an empty cache, which ends with the call."""
    return (X.table, X.cache) if isinstance(X, CachedTable) else (X, Cache())
