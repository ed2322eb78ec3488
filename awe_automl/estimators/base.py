"""What all our estimators share: one fitted record, its columns, and saving."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

import awe_automl
from awe_automl import persistence
from awe_automl.binning.coding import Binning
from awe_automl.binning.published_lists import CategoricalBins, NumericBins, bin_lists
from awe_automl.data import AnyArray
from awe_automl.data.table import Table, read_table
from awe_automl.model.sources import binning_of
from awe_automl.model.target import Classes
from awe_automl.parameters import Rule

# Keys of a pickled estimator's state.
_FILE, _LABELS = "model_file", "labels"


def _relabelled(fitted: Any, labels: Any) -> Any:
    return replace(fitted, target=replace(fitted.target, labels=labels))


class AWEEstimator[FittedT: persistence.Fitted](BaseEstimator):
    """An estimator that takes raw tables. All that `fit` learns is one immutable record."""

    # What its parameters may be, where that differs from `parameters.RULES`.
    parameter_rules: ClassVar[Mapping[str, Rule]] = {}
    _fitted: FittedT

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # Pickles and skops files name a class by its module, and only the public one is stable.
        if cls.__module__.startswith("awe_automl.") and cls.__name__ in awe_automl.__all__:
            cls.__module__ = "awe_automl"

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "_fitted" in vars(self)

    @property
    def model_(self) -> FittedT:
        """What was fitted, as a plain and immutable record."""
        return self._current()

    @model_.setter
    def model_(self, fitted: FittedT) -> None:
        self._fitted = fitted
        self.__dict__.pop("_names_shown", None)

    def _current(self) -> FittedT:
        if "_fitted" not in vars(self):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self._fitted

    def _read(self, X: Any) -> Table:
        return read_table(X, self.model_.schema, type(self).__name__)

    @property
    def n_features_in_(self) -> int:
        """The number of columns seen in `fit`."""
        return len(self.model_.schema.names)

    @property
    def feature_names_in_(self) -> Any:
        """The names of the columns seen in `fit`, if they had any.

        Other tools, such as SHAP, may set it. That changes nothing in how frames are read.
        """
        if "_names_shown" in vars(self):
            return self._names_shown
        if not self.model_.schema.named:
            raise AttributeError("This model was trained on columns without names.")
        return np.array(self.model_.schema.names, dtype=object)

    @feature_names_in_.setter
    def feature_names_in_(self, names: Any) -> None:
        self._names_shown = names

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model to one pickle-free file, which `awe_automl.load` reads."""
        name = type(self).__name__
        if getattr(awe_automl, name, None) is not type(self):
            raise TypeError(f"A model file cannot hold the subclass {name}. Use pickle for it.")
        persistence.write(persistence.Stored(name, self.get_params(), self.model_), path)

    def __getstate__(self) -> dict[str, Any]:
        """For pickle, `copy` and skops: what was fitted goes as the bytes of a model file.

        Parameters and labels stay outside the file, since they may be objects that it cannot hold.
        """
        state = dict(vars(self))
        if (fitted := state.pop("_fitted", None)) is None:
            return state
        if isinstance(target := getattr(fitted, "target", None), Classes):
            state[_LABELS], fitted = target.labels, _relabelled(fitted, np.arange(target.n_classes))
        stored = persistence.Stored(type(self).__name__, {}, fitted)
        return state | {_FILE: persistence.to_bytes(stored)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update({name: state[name] for name in state if name not in (_FILE, _LABELS)})
        if _FILE in state:
            fitted: Any = persistence.from_bytes(state[_FILE], "The pickled model").fitted
            self._fitted = _relabelled(fitted, state[_LABELS]) if _LABELS in state else fitted


class LabelsMixin:
    """The labels of an estimator whose target is classes."""

    @property
    def classes_(self: Any) -> AnyArray:
        """The labels, in sorted order. Setting others renames the classes."""
        labels: AnyArray = self.model_.target.labels
        return labels

    @classes_.setter
    def classes_(self, labels: Any) -> None:
        if np.shape(labels) != self.classes_.shape:
            raise ValueError(f"classes_ needs {len(self.classes_)} labels; got {labels!r}.")
        estimator: Any = self
        estimator.model_ = _relabelled(estimator.model_, np.array(labels))


class BinListsMixin:
    """The bins of an estimator that has some, in the published form."""

    @property
    def _binning(self) -> Binning:
        binning = binning_of(self)
        assert binning is not None
        return binning

    @property
    def categorical_bin_list_(self) -> CategoricalBins:
        """`[(column, {code: text}), ...]`."""
        return bin_lists(self._binning)[0]

    @property
    def numeric_bin_list_(self) -> NumericBins:
        """`[(column, edges), ...]`. Bins are closed on the right."""
        return bin_lists(self._binning)[1]

    @property
    def ignored_features_(self) -> dict[str, str]:
        """The columns that are not used, and why: "identifier", "constant" or "empty"."""
        return self._binning.ignored
