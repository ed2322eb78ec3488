"""`AWEBoostClassifier` and `AWEBoostRegressor`, which can take monotonic advice."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import pandas as pd

from awe_automl.data.table import Table
from awe_automl.estimators.boosted.defaults import defaults_for
from awe_automl.estimators.boosted.rounds import BoostSettings, boost
from awe_automl.estimators.caching import Cache
from awe_automl.estimators.dealt_rows import DealtRows
from awe_automl.estimators.directions import Advice, ruled_features, score_directions
from awe_automl.estimators.lattice import LatticeRegressor, LogOddsClassifier
from awe_automl.estimators.losses import loss_for
from awe_automl.estimators.progress import Steps
from awe_automl.estimators.tree_fitting import TreeEstimator
from awe_automl.evaluation.scores import with_validation
from awe_automl.explanation.violations import violation_table
from awe_automl.model.fitted import FittedModel
from awe_automl.model.trees import BoostedTrees, Corrections, Forest
from awe_automl.parameters import (
    AUTO,
    FLAG,
    NOT_NEGATIVE,
    POSITIVE,
    SHARE,
    Rule,
    given_or,
    number,
    store_arguments,
    thread_count,
    whole,
)


class BoostedEstimator(TreeEstimator):
    """Makes a lattice whose prediction is a sum of steps, one for each round."""

    parameter_rules: ClassVar[dict[str, Rule]] = {
        "n_estimators": whole(1, 1_000_000),
        "learning_rate": AUTO | POSITIVE,
        "max_depth": AUTO | whole(1, 1000),
        "subsample": SHARE,
        "l2_regularization": AUTO | NOT_NEGATIVE,
        "early_stopping": FLAG,
        "n_members": AUTO | whole(1, 20),
        "advice_strength": NOT_NEGATIVE,
        "advice_margin": number("that is finite", math.isfinite),
    }

    def __init__(
        self,
        *,
        n_estimators: int = 1000,
        learning_rate: float | str = "auto",
        max_depth: int | str = "auto",
        node_split_fraction: float | str = "auto",
        cuts: str = "auto",
        n_min_to_add_leaf: int | str = "auto",
        subsample: float = 0.7,
        l2_regularization: float | str = "auto",
        early_stopping: bool = True,
        n_members: int | str = "auto",
        monotonic_cst: Advice = None,
        advice: Advice = None,
        advice_strength: float = 1.0,
        advice_margin: float = 0.0,
        max_nodes: int | str = "auto",
        nbins: int = 255,
        categorical_features: Sequence[int | str] | None = None,
        bin_edges: Mapping[Any, Sequence[Any]] | None = None,
        random_state: Any = 0,
        n_jobs: int | None = -1,
    ) -> None:
        store_arguments(locals())

    def _named_features(self, table: Table) -> list[int]:
        return [
            *super()._named_features(table),
            *ruled_features(self.monotonic_cst, "monotonic_cst", table),
            *ruled_features(self.advice, "advice", table),
        ]

    def _settings(self, table: Table, rows: DealtRows) -> BoostSettings:
        training, defaults = rows.training, defaults_for(rows, self.early_stopping)
        return BoostSettings(
            loss=loss_for(training.target),
            n_estimators=self.n_estimators,
            learning_rate=given_or(self.learning_rate, defaults.learning_rate),
            max_depth=int(given_or(self.max_depth, defaults.max_depth)),
            node_split_fraction=given_or(self.node_split_fraction, defaults.node_split_fraction),
            random_cuts=defaults.random_cuts if self.cuts == "auto" else self.cuts == "random",
            n_min_to_add_leaf=given_or(self.n_min_to_add_leaf, defaults.n_min_to_add_leaf),
            subsample=self.subsample,
            l2_regularization=given_or(self.l2_regularization, defaults.l2_regularization),
            early_stopping=self.early_stopping,
            n_members=given_or(self.n_members, defaults.n_members),
            monotonic=score_directions(self.monotonic_cst, "monotonic_cst", table, training),
            advice=score_directions(self.advice, "advice", table, training),
            advice_strength=self.advice_strength,
            advice_margin=self.advice_margin,
            max_nodes=self._node_budget(training.n_classes),
        )

    def _fit_rows(self, table: Table, rows: DealtRows, cache: Cache, steps: Steps) -> FittedModel:
        training = rows.training
        target, shifts = self._decided_target(training)
        settings = self._settings(table, rows)
        booster, n_rounds, judges = boost(rows, settings, thread_count(self), steps)
        trees, rounds, corrected = booster.finish(n_rounds)
        forest = Forest.of(trees, training.binning, target)
        corrections = None if self.advice is None else Corrections.of(corrected)
        model = FittedModel(
            binning=training.binning,
            predictor=BoostedTrees(forest, rounds, corrections),
            link=settings.loss.link,
            calibration=settings.loss.calibration(shifts),
            target=target,
            bin_counts=training.bin_counts,
        )
        if judges is None or not len(judges.pieces):
            return model
        scores = booster.held_out_scores(n_rounds, judges.pieces)
        return with_validation(model, scores, rows.outcomes(judges))

    @property
    def n_estimators_(self) -> int:
        """The number of rounds kept."""
        trees = self.model_.predictor
        assert isinstance(trees, BoostedTrees)
        return trees.n_rounds

    def advice_violations(self) -> pd.DataFrame:
        """A line for each split where the data contradicted `advice`.

        It has the `round`, the `feature`, the `context` above the split and its `condition`; then
        for the `low` and `high` side, the rows and the mean step before and after correction.
        """
        return violation_table(self.model_)


class AWEBoostRegressor(LatticeRegressor, BoostedEstimator):
    """Predicts a number as a sum of small lattices, each grown on the errors so far.

    The parameters are those of `AWEBoostClassifier`, without `class_weight` and
    `decision_threshold`.
    """


class AWEBoostClassifier(LogOddsClassifier, BoostedEstimator):
    """Predicts log-odds as a sum of small lattices, each grown on the errors so far.

    "auto" follows the data's size and number of classes.

    Parameters
    ----------
    n_estimators : int
        The most rounds.
    learning_rate : float or "auto"
    max_depth, node_split_fraction, cuts, n_min_to_add_leaf
        As in `AWEClassifier`, for each round.
    subsample : float
        The share of rows that picks a round's conditions. Its steps come from all rows.
    l2_regularization : float or "auto"
        Added to a node's curvature, which shrinks the steps of small nodes.
    early_stopping : bool
        Whether to stop when the loss of held-out rows, or of `X_val`, no longer falls.
    n_members : int or "auto"
        Boosters that are averaged. With early stopping, each holds out another fold.
    monotonic_cst : mapping from column to +1 or -1, optional
        A guarantee that the prediction never falls, or never rises, with the column. Of two
        classes it is the second's, or the higher one's if y is an ordered `Categorical`.
    advice : mapping from column to +1 or -1, optional
        The same as a preference, which the data can overrule (KiGB; Kokel et al., AAAI 2020).
    advice_strength : float
        How hard a contradicting split is corrected (lambda).
    advice_margin : float
        A contradiction up to this size is let pass; a negative one demands a gap (epsilon).
    max_nodes, class_weight, decision_threshold, nbins, categorical_features, bin_edges
        As in `AWEClassifier`.
    random_state : int, RandomState or None
    n_jobs : int
        Threads; -1 is all cores. It never changes a result.
    """

    def __init__(
        self,
        *,
        n_estimators: int = 1000,
        learning_rate: float | str = "auto",
        max_depth: int | str = "auto",
        node_split_fraction: float | str = "auto",
        cuts: str = "auto",
        n_min_to_add_leaf: int | str = "auto",
        subsample: float = 0.7,
        l2_regularization: float | str = "auto",
        early_stopping: bool = True,
        n_members: int | str = "auto",
        monotonic_cst: Advice = None,
        advice: Advice = None,
        advice_strength: float = 1.0,
        advice_margin: float = 0.0,
        max_nodes: int | str = "auto",
        class_weight: Mapping[Any, float] | str | None = None,
        decision_threshold: float | None = None,
        nbins: int = 255,
        categorical_features: Sequence[int | str] | None = None,
        bin_edges: Mapping[Any, Sequence[Any]] | None = None,
        random_state: Any = 0,
        n_jobs: int | None = -1,
    ) -> None:
        store_arguments(locals())
