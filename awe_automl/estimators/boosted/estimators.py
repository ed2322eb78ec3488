"""Boosted lattices, which can take monotonic advice."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from awe_automl.data import Floats
from awe_automl.data.table import Table
from awe_automl.estimators.averaged.calibrating import softmax, two_classes
from awe_automl.estimators.boosted import rounds as boosting
from awe_automl.estimators.boosted.advice import directions_of, violation_table
from awe_automl.estimators.counting import LatticeClassifier, LatticeRegressor
from awe_automl.estimators.dealt_rows import DealtRows
from awe_automl.estimators.tree_fitting import BranchedModel, Steps
from awe_automl.explanation.engines import BoostedEngine
from awe_automl.parameters import (
    AUTO,
    FLAG,
    NOT_NEGATIVE,
    POSITIVE,
    SHARE,
    Rule,
    number,
    store_arguments,
    whole,
)

Advice = Mapping[Any, int] | Sequence[int] | None
_RULED_BY = ("monotonic_cst", "advice")


class BoostedModel(BranchedModel):
    """A lattice whose prediction is a sum of steps, one for each round."""

    _saved: ClassVar[tuple[str, ...]] = (
        *BranchedModel._saved,
        "rounds_",
        "corrections_",
        "shifts_",
    )
    _rules: ClassVar[dict[str, Rule]] = {
        "n_estimators": whole(1, 1_000_000),
        "learning_rate": AUTO | POSITIVE,
        "max_depth": AUTO | whole(1, 1000),
        "subsample": SHARE,
        "l2_regularization": AUTO | NOT_NEGATIVE,
        "early_stopping": FLAG,
        "n_members": AUTO | whole(1, 20),
        "advice_strength": NOT_NEGATIVE,
        "advice_margin": number("that is finite", np.isfinite),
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
        ruled = (directions_of(getattr(self, name), name, table, 0) for name in _RULED_BY)
        named = (position for own in ruled for position, sign in enumerate(own) if sign)
        return [*super()._named_features(table), *named]

    def _fit_rows(self, table: Table, rows: DealtRows, steps: Steps) -> None:
        training, n_classes = rows.training, rows.training.n_classes
        shifts = self._class_shifts(training) if n_classes else np.zeros(1)
        options = vars(self) | {"max_nodes": self._node_budget(n_classes)}
        for name in _RULED_BY:
            # The core's directions are those of the class that sorts last.
            directions = directions_of(getattr(self, name), name, table, n_classes)
            options[name] = [-sign if training.descending else sign for sign in directions]
        booster, n_rounds, judges = boosting.boost(rows, options, self._n_threads(), steps)
        additive, self.rounds_, self.corrections_ = booster.finish(n_rounds)
        self._adopt(training, BoostedEngine(additive.lattice, additive.values))
        self.shifts_ = shifts - shifts.mean()
        if len(shifts) == 2:
            self.shifts_ = shifts - shifts[::-1]
        if judges is not None and len(judges.pieces):
            scores = self.engine_.for_each_class(booster.held_out_scores(n_rounds, judges.pieces))
            values, method = rows.values[judges.pieces], rows.design.method
            self.validation_ = self._validate(
                self._finish(scores), values, judges.weights, method, judges.units
            )

    def _finish_loading(self) -> None:
        super()._finish_loading()
        lattice, nodes = self.engine_.lattice, self.corrections_[:, 0]
        if (
            self.shifts_.shape != self.engine_.base_values().shape
            or 2 * len(self.rounds_) != lattice.first_link[1]
            or not ((nodes > 0) & (nodes < lattice.n_nodes - 1)).all()
        ):
            raise ValueError("the rounds do not match the lattice")

    def _finish(self, estimates: Floats) -> Floats:
        return np.asarray(estimates + (self.shifts_ + self.offset_))

    @property
    def n_estimators_(self) -> int:
        """The number of rounds kept."""
        return int(self.rounds_.max()) + 1 if len(self.rounds_) else 0

    def advice_violations(self) -> pd.DataFrame:
        """A line for each split where the data contradicted `advice`.

        It has the `round`, the `feature`, the `context` above the split and its `condition`; then
        for the `low` and `high` side, the rows and the mean step before and after correction.
        """
        return violation_table(self.evidence_, self.rounds_, self.corrections_)


class AWEBoostRegressor(LatticeRegressor, BoostedModel):
    """Predicts a number as a sum of small lattices, each grown on the errors so far.

    The parameters are those of `AWEBoostClassifier`, without `class_weight` and
    `decision_threshold`.
    """


class AWEBoostClassifier(LatticeClassifier, BoostedModel):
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

    _saved = (*BoostedModel._saved, "classes_")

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

    def _probabilities(self, outputs: Floats) -> Floats:
        return two_classes(outputs[:, 1]) if outputs.shape[1] == 2 else softmax(outputs)

    def decision_function(self, X: Any) -> Floats:
        """The log-odds of the second class (n_rows,), or a score for each of more classes."""
        outputs = self._outputs(X)
        return outputs[:, 1] if outputs.shape[1] == 2 else outputs
