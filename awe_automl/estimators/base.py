"""What all our estimators share: columns, threads, seeds and saving."""

import os
from collections.abc import Mapping
from functools import cache
from typing import Any, ClassVar

import numpy as np
from joblib import cpu_count
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state

import awe_automl
from awe_automl.data.table import Schema, Table, read_table
from awe_automl.parameters import Rule

_n_cores = cache(cpu_count)


def seed_of(random_state: Any) -> int:
    if isinstance(random_state, (int, np.integer)):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31))


class AWEEstimator(BaseEstimator):
    """An estimator that takes raw tables, and can be saved without pickle."""

    _rules: ClassVar[Mapping[str, Rule]] = {}
    # The fitted attributes that a model file holds.
    _saved: ClassVar[tuple[str, ...]] = ()
    # Private attributes, without their underscore, that a file may lack. Each has a default.
    _optional: ClassVar[tuple[str, ...]] = ("odd_labels", "units")
    schema_: Schema
    _odd_labels = False

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # Pickles and skops files name a class by its module, and only the public one is stable.
        if cls.__module__.startswith("awe_automl.") and cls.__name__ in awe_automl.__all__:
            cls.__module__ = "awe_automl"

    def __getstate__(self) -> dict[str, Any]:
        """For pickle, `copy` and skops: the parameters, and the bytes of the model file."""
        from awe_automl import persistence

        return persistence.packed(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        from awe_automl import persistence

        self.__dict__.update(persistence.unpacked(state))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "schema_" in vars(self)

    @property
    def n_features_in_(self) -> int:
        """The number of columns seen in `fit`."""
        return len(self._schema().names)

    @property
    def feature_names_in_(self) -> Any:
        """The names of the columns seen in `fit`, if they had any.

        Other tools, such as SHAP, may set it. That changes nothing in how frames are read.
        """
        if "_names_shown" in vars(self):
            return self._names_shown
        if not self._schema().named:
            raise AttributeError("This model was trained on columns without names.")
        return np.array(self.schema_.names, dtype=object)

    @feature_names_in_.setter
    def feature_names_in_(self, names: Any) -> None:
        self._names_shown = names

    @property
    def _units(self) -> list[str | None]:
        """Each column's unit, for the model file; empty if none has one."""
        units = [own.unit for own in self.schema_.types]
        return units if any(units) else []

    @_units.setter
    def _units(self, units: list[str | None]) -> None:
        features = self.binning_.features if "binning_" in vars(self) else []
        for position, unit in enumerate(units):
            self.schema_.types[position] = self.schema_.types[position]._replace(unit=unit)
        for bins, unit in zip(features, units, strict=False):
            bins.type = bins.type._replace(unit=unit)

    def _adopt_columns(self, schema: Schema, table: Table) -> None:
        self.schema_, self._odd_labels = schema, table.odd_labels
        self.__dict__.pop("_names_shown", None)

    def _schema(self) -> Schema:
        if "schema_" not in vars(self):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self.schema_

    def _read(self, X: Any) -> Table:
        return read_table(X, self._schema(), type(self).__name__, self._odd_labels)

    def _n_threads(self) -> int:
        n_jobs = int(getattr(self, "n_jobs", None) or 1)
        return min(n_jobs, 256) if n_jobs > 0 else max(1, int(_n_cores()) + 1 + n_jobs)

    def _seed(self) -> int:
        return seed_of(self.random_state)

    def _finish_loading(self) -> None:
        """Check that the loaded attributes agree, and derive the others. Raises ValueError."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model to one pickle-free file, which `awe_automl.load` reads."""
        from awe_automl import persistence

        persistence.save(self, path)
