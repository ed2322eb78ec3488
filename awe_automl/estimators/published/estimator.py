"""AWE-ML as Agarwal and Hudson published it (arXiv 1710.10301)."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from awe_automl import _core
from awe_automl.binning.coding import Binning
from awe_automl.binning.edges import published_binning
from awe_automl.binning.published_lists import given_binning, prebinned_binning
from awe_automl.data import AnyArray, Floats
from awe_automl.data.table import Table, type_table
from awe_automl.data.writing import write_csv
from awe_automl.estimators.counting import LatticeClassifier, choose_classes
from awe_automl.estimators.training import Training, prepare
from awe_automl.explanation.engines import PublishedEngine
from awe_automl.explanation.published_tables import PublishedTables
from awe_automl.parameters import (
    NOT_NEGATIVE,
    POSITIVE,
    SHARE,
    Rule,
    check_parameters,
    one_of,
    store_arguments,
    whole,
)

# What the links of a growing lattice may take up.
_BUDGET_BYTES = 500_000_000
# These change how a lattice is read, not how it grows.
WEIGHTING = (
    "n_max_classify",
    "n_noise",
    "noise_exponent",
    "usefulness_model",
    "probability_scaling_method",
)


class AWE_ML(LatticeClassifier):
    """The published method, with its interface and defaults.

    Parameters
    ----------
    max_fully_connected_depth : int
        Combinations of up to this many features are all counted.
    max_depth : int
        The most features in a combination.
    features_per_node : int
        How many features each deeper combination is extended by.
    n_max_classify : float
        A combination with this many rows is fully trusted.
    n_noise : float
        The count that noise is taken to add, which keeps frequencies off 0 and 1 in weights.
    usefulness_model : {"simple", "scaled", "none"}
        How much more a combination weighs for differing from its parent.
    n_min_to_add_leaf : int
        The fewest rows in a combination.
    node_split_model : {"gini_random", "gini"}
        Whether a random `node_split_fraction` of the features is ranked, or all of them.
    node_split_fraction : float
    probability_scaling_method : {"imbalanced_reciprocal", "reciprocal", "logit", "none"}
        How much more a frequency weighs for being near 0 or 1.
    noise_exponent : float
        How trust grows with the number of rows.
    nbins : int
        Bins of equal count for each numeric feature; 0 if X is codes already.
    max_bins : int
        A feature with at most this many distinct values is categorical.
    categorical_feature_inds : list of positions or names, optional
    feature_names_txt : list of str, optional
        Names for explanations. A frame's own names are the default.
    categorical_bin_list, numeric_bin_list : lists as `bin_data` returns them, optional
        The bins to use or, with `nbins=0`, the meaning of the codes.
    decision_threshold : float, optional
        With two classes, `predict` gives the second where its probability exceeds this.
    random_state : int, RandomState or None
    n_jobs : int
        Threads; -1 is all cores. It never changes a result.
    """

    _saved = (*LatticeClassifier._saved, "classes_", "schema_")
    _rules: ClassVar[dict[str, Rule]] = {
        "max_fully_connected_depth": whole(0),
        "features_per_node": whole(1),
        "n_max_classify": POSITIVE,
        "n_noise": POSITIVE,
        "usefulness_model": one_of(*_core.Usefulness.__members__),
        "n_min_to_add_leaf": whole(1),
        "node_split_model": one_of("gini_random", "gini"),
        "node_split_fraction": SHARE,
        "probability_scaling_method": one_of(*_core.Scaling.__members__),
        "noise_exponent": NOT_NEGATIVE,
        "nbins": whole(0, 4096),
        "max_bins": whole(0),
    }

    def __init__(
        self,
        max_fully_connected_depth: int = 2,
        max_depth: int = 4,
        features_per_node: int = 5,
        n_max_classify: float = 10,
        n_noise: float = 0.5,
        usefulness_model: str = "simple",
        n_min_to_add_leaf: int = 2,
        node_split_model: str = "gini_random",
        node_split_fraction: float = 0.4,
        probability_scaling_method: str = "imbalanced_reciprocal",
        noise_exponent: float = 0.5,
        nbins: int = 5,
        max_bins: int = 20,
        categorical_feature_inds: Sequence[int | str] | None = None,
        feature_names_txt: Sequence[str] | None = None,
        categorical_bin_list: Sequence[Any] | None = None,
        numeric_bin_list: Sequence[Any] | None = None,
        *,
        decision_threshold: float | None = None,
        random_state: Any = 0,
        n_jobs: int | None = -1,
    ) -> None:
        store_arguments(locals())

    def fit(
        self,
        X: Any,
        y: Any,
        feature_names_txt: Sequence[str] | None = None,
        categorical_bin_list: Sequence[Any] | None = None,
        numeric_bin_list: Sequence[Any] | None = None,
    ) -> Self:
        """Count the combinations of X. The last three arguments override the parameters."""
        check_parameters(self, self._rules)
        names = self.feature_names_txt if feature_names_txt is None else feature_names_txt
        lists = (
            self.categorical_bin_list if categorical_bin_list is None else categorical_bin_list,
            self.numeric_bin_list if numeric_bin_list is None else numeric_bin_list,
        )
        given = None
        if self.nbins and any(lists):
            table, given = given_binning(X, *lists)
        else:
            categorical = self.categorical_feature_inds if self.nbins else None
            table = type_table(X, categorical, "categorical_feature_inds")

        def choose_bins(table: Table, _: Any) -> Binning:
            if not self.nbins:
                return _renamed(prebinned_binning(table, *lists), names)
            return _renamed(given or published_binning(table, self.nbins, self.max_bins), names)

        bins_key = repr((self.nbins, self.max_bins, self.categorical_feature_inds, names, lists))
        wanted = range(len(table.columns)) if given or not self.nbins else ()
        training = table.remember(
            "published bins",
            bins_key,
            lambda: prepare(table, y, None, True, choose_bins, self._n_threads(), wanted),
            most=8,
        )
        self._class_shifts(training)
        growth = self._growth(training.n_classes)
        lattice = table.remember(
            "growth", (bins_key, *growth.values()), lambda: self._grow(training, growth)
        )
        self._adopt(
            training, PublishedEngine(lattice, **{name: getattr(self, name) for name in WEIGHTING})
        )
        self.schema_ = self.schema_._replace(names=table.names)
        return self

    def _growth(self, n_classes: int) -> dict[str, Any]:
        ranks_all = self.node_split_model == "gini"
        return {
            "max_fully_connected_depth": self.max_fully_connected_depth,
            "max_depth": self.max_depth,
            "features_per_node": self.features_per_node,
            "n_min_to_add_leaf": self.n_min_to_add_leaf,
            "node_split_fraction": 1.0 if ranks_all else self.node_split_fraction,
            "seed": self._seed(),
            "max_links": _BUDGET_BYTES // (40 + 8 * n_classes),
        }

    def _grow(self, training: Training, growth: dict[str, Any]) -> _core.Lattice:
        codes, shapes = training.codes, training.binning.shapes
        try:
            return _core.grow_published(
                codes,
                shapes,
                training.values,
                training.n_classes,
                n_threads=self._n_threads(),
                **growth,
            )
        except _core.LatticeTooLarge as error:
            depth = int(str(error))
            remedy = f"max_depth to {depth - 1}, or lower features_per_node"
            if depth <= self.max_fully_connected_depth:
                remedy = f"max_fully_connected_depth to {depth - 1}"
            raise ValueError(
                f"With {len(shapes):,} features, the lattice would pass its limit of "
                f"{growth['max_links']:,} links at depth {depth}. Lower {remedy}; or use "
                "AWEClassifier, which adapts to the data's size."
            ) from None

    def _finish_loading(self) -> None:
        schema = self.schema_
        super()._finish_loading()
        if len(schema.names) != len(self.schema_.names):
            raise ValueError("the columns do not match the bins")
        self.schema_ = self.schema_._replace(names=schema.names)

    def _finish(self, estimates: Floats) -> Floats:
        return np.asarray(estimates / estimates.sum(axis=1, keepdims=True))

    def _calibration_terms(self, estimates: Floats, outputs: Floats) -> Floats:
        return np.asarray(
            self.engine_.base_values() * (1 / estimates.sum(axis=1, keepdims=True) - 1)
        )

    def classify(self, probabilities: Any, threshold: float = 0.5) -> AnyArray:
        """The second class where its probability exceeds `threshold`; of more, the likeliest."""
        probabilities = np.atleast_2d(np.asarray(probabilities, dtype=np.float64))
        if probabilities.shape[1:] != (self.evidence_.n_classes,):
            raise ValueError(
                f"probabilities needs a column for each of the {len(self.classes_)} classes, as "
                f"predict_proba gives; got shape {probabilities.shape}."
            )
        labels: AnyArray = self.classes_[choose_classes(probabilities, threshold)]
        return labels

    def analyze_single_probability(
        self, row: Any, filename_prefix: str | os.PathLike[str] | None = None
    ) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
        """The published explanation of one row: the combos, features and top-of-tree tables.

        With a prefix, they are also written to `PREFIX_combos.csv`,
        `PREFIX_by_feature_shared.csv` and `PREFIX_top_of_tree.csv`.
        """
        if isinstance(row, pd.Series):
            row = row.to_frame().T
        elif isinstance(row, dict) or (not isinstance(row, Table) and np.ndim(row) == 1):
            row = [row]
        table = self._read(row)
        if table.n_rows != 1:
            raise ValueError(f"row must be one row; got {table.n_rows:,}. Use explain for many.")
        frames = self.published_tables(table)
        if filename_prefix is not None:
            for name, frame in frames.items():
                write_csv(frame, f"{os.fspath(filename_prefix)}_{name}.csv")
        combos, by_feature, top_of_tree = frames.values()
        return combos, by_feature, top_of_tree

    def published_tables(self, row: Table, least_rows: float = 0) -> dict[str, pd.DataFrame]:
        """The tables of `analyze_single_probability` by name, without lines of too few rows."""
        output = int(self._predicted(self._outputs(row))[0])
        tables = PublishedTables(self.evidence_, self._encode(row)[0], output, least_rows)
        return {
            "combos": tables.combos(),
            "by_feature_shared": tables.by_feature(),
            "top_of_tree": tables.top_of_tree(),
        }


def _renamed(binning: Binning, names: Sequence[str] | None) -> Binning:
    if names is None:
        return binning
    if len(names) != len(binning.features):
        raise ValueError(
            f"feature_names_txt has {len(names)} names, but X has {len(binning.features)} columns."
        )
    pairs = zip(binning.features, names, strict=True)
    return Binning([replace(bins, name=str(name)) for bins, name in pairs], binning.schema.named)
