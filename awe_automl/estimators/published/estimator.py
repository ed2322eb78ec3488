"""`AWE_ML`, with the published interface."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from awe_automl.binning.coding import Binning
from awe_automl.binning.edges import published_binning
from awe_automl.binning.published_lists import given_binning, prebinned_binning
from awe_automl.data import AnyArray
from awe_automl.data.table import Table, type_table
from awe_automl.data.writing import write_csv
from awe_automl.estimators.caching import MOST_BINNINGS, rows_and_cache
from awe_automl.estimators.class_weights import check_threshold
from awe_automl.estimators.lattice import LatticeClassifier
from awe_automl.estimators.published.growing import GrowthSettings, grow
from awe_automl.estimators.training import prepare
from awe_automl.explanation.published_tables import published_tables
from awe_automl.model.calibration import Line
from awe_automl.model.fitted import FittedModel
from awe_automl.model.links import FREQUENCY
from awe_automl.model.published import SCALINGS, USEFULNESS_MODELS, PublishedLattice, Weighting
from awe_automl.model.target import Classes
from awe_automl.parameters import (
    MAX_NUMBER_BINS,
    NOT_NEGATIVE,
    POSITIVE,
    SHARE,
    Rule,
    check_parameters,
    one_of,
    seed_of,
    store_arguments,
    thread_count,
    whole,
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

    parameter_rules: ClassVar[dict[str, Rule]] = {
        "max_fully_connected_depth": whole(0),
        "features_per_node": whole(1),
        "n_max_classify": POSITIVE,
        "n_noise": POSITIVE,
        "usefulness_model": one_of(*USEFULNESS_MODELS),
        "n_min_to_add_leaf": whole(1),
        "node_split_model": one_of("gini_random", "gini"),
        "node_split_fraction": SHARE,
        "probability_scaling_method": one_of(*SCALINGS),
        "noise_exponent": NOT_NEGATIVE,
        "nbins": whole(0, MAX_NUMBER_BINS),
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
        check_parameters(self)
        X, cache = rows_and_cache(X)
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
        n_threads = thread_count(self)
        training = cache.remember(
            "published bins",
            bins_key,
            lambda: prepare(table, y, None, True, choose_bins, n_threads, wanted),
            MOST_BINNINGS,
        )
        assert isinstance(training.target, Classes)
        check_threshold(self.decision_threshold, training.target)
        growth = self._growth_settings()
        lattice = cache.remember(
            "growth", (bins_key, growth), lambda: grow(training, growth, n_threads)
        )
        self.model_ = FittedModel(
            binning=training.binning,
            predictor=PublishedLattice.of(lattice, training.binning, self._weighting()),
            link=FREQUENCY,
            calibration=Line.identity(training.n_classes),
            target=replace(training.target, threshold=self.decision_threshold),
            bin_counts=training.bin_counts,
        )
        return self

    def _growth_settings(self) -> GrowthSettings:
        return GrowthSettings(
            max_fully_connected_depth=self.max_fully_connected_depth,
            max_depth=self.max_depth,
            features_per_node=self.features_per_node,
            n_min_to_add_leaf=self.n_min_to_add_leaf,
            node_split_fraction=1.0
            if self.node_split_model == "gini"
            else self.node_split_fraction,
            seed=seed_of(self.random_state),
        )

    def _weighting(self) -> Weighting:
        return Weighting(
            n_max_classify=self.n_max_classify,
            noise_exponent=self.noise_exponent,
            n_noise=self.n_noise,
            probability_scaling_method=self.probability_scaling_method,
            usefulness_model=self.usefulness_model,
        )

    def classify(self, probabilities: Any, threshold: float = 0.5) -> AnyArray:
        """The second class where its probability exceeds `threshold`; of more, the likeliest."""
        probabilities = np.atleast_2d(np.asarray(probabilities, dtype=np.float64))
        if probabilities.shape[1:] != self.classes_.shape:
            raise ValueError(
                f"probabilities needs a column for each of the {len(self.classes_)} classes, as "
                f"predict_proba gives; got shape {probabilities.shape}."
            )
        labels: AnyArray = self.classes_[Classes(self.classes_, threshold).choose(probabilities)]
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
        batch = self._batch(row)
        if len(batch) != 1:
            raise ValueError(f"row must be one row; got {len(batch):,}. Use explain for many.")
        frames = published_tables(self.model_, batch)
        if filename_prefix is not None:
            for name, frame in frames.items():
                write_csv(frame, f"{os.fspath(filename_prefix)}_{name}.csv")
        combos, by_feature, top_of_tree = frames.values()
        return combos, by_feature, top_of_tree


def _renamed(binning: Binning, names: Sequence[str] | None) -> Binning:
    if names is None:
        return binning
    if len(names) != len(binning.features):
        raise ValueError(
            f"feature_names_txt has {len(names)} names, but X has {len(binning.features)} columns."
        )
    return binning.renamed([str(name) for name in names])
