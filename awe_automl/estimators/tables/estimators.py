"""`AWETableClassifier` and `AWETableRegressor`."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from awe_automl.data.table import Table
from awe_automl.estimators.caching import Cache
from awe_automl.estimators.dealt_rows import DealtRows
from awe_automl.estimators.directions import Advice, ruled_features, score_directions
from awe_automl.estimators.lattice import LatticeRegressor, LogOddsClassifier
from awe_automl.estimators.losses import loss_for
from awe_automl.estimators.progress import Steps
from awe_automl.estimators.tables.fitting import fit_tables
from awe_automl.estimators.tables.members import TableMembers
from awe_automl.estimators.tables.settings import TableSettings, read_interactions
from awe_automl.estimators.tree_fitting import UNLIMITED, TreeEstimator
from awe_automl.evaluation.scores import with_validation
from awe_automl.model.fitted import FittedModel
from awe_automl.parameters import (
    AUTO,
    NONE,
    POSITIVE,
    SHARE,
    Rule,
    store_arguments,
    thread_count,
    whole,
)

Interactions = Sequence[Sequence[int | str]] | None


class TableEstimator(TableMembers, TreeEstimator):
    """Makes a model that is an intercept plus one cell from each of a few tables."""

    parameter_rules: ClassVar[dict[str, Rule]] = {
        "max_order": whole(1, 3),
        "max_terms": NONE | whole(1),
        "max_lines": NONE | whole(2),
        "learning_rate": AUTO | SHARE,
        "l2_regularization": AUTO | POSITIVE,
    }

    def __init__(
        self,
        *,
        max_order: int = 3,
        interactions: Interactions = None,
        max_terms: int | None = None,
        max_lines: int | None = None,
        learning_rate: float | str = "auto",
        l2_regularization: float | str = "auto",
        monotonic_cst: Advice = None,
        nbins: int = 255,
        categorical_features: Sequence[int | str] | None = None,
        bin_edges: Mapping[Any, Sequence[Any]] | None = None,
        random_state: Any = 0,
        n_jobs: int | None = -1,
    ) -> None:
        store_arguments(locals())

    def _named_features(self, table: Table) -> list[int]:
        interactions = read_interactions(self.interactions, table.names, self.max_order)
        return [
            *super()._named_features(table),
            *ruled_features(self.monotonic_cst, "monotonic_cst", table),
            *(feature for features in interactions or () for feature in features),
        ]

    def _fit_rows(self, table: Table, rows: DealtRows, cache: Cache, steps: Steps) -> FittedModel:
        training = rows.training
        target, shifts = self._decided_target(training)
        settings = TableSettings(
            loss=loss_for(target),
            max_order=self.max_order,
            interactions=read_interactions(self.interactions, table.names, self.max_order),
            max_terms=self.max_terms or UNLIMITED,
            max_lines=self.max_lines or UNLIMITED,
            learning_rate=self.learning_rate,
            l2_regularization=self.l2_regularization,
            directions=score_directions(self.monotonic_cst, "monotonic_cst", table, training),
            n_threads=thread_count(self),
        )
        tables, held_out = fit_tables(rows, settings, steps)
        model = FittedModel(
            binning=training.binning,
            predictor=tables,
            link=settings.loss.link,
            calibration=settings.loss.calibration(shifts),
            target=target,
            bin_counts=training.bin_counts,
        )
        return model if held_out is None else with_validation(model, *held_out)


class AWETableRegressor(LatticeRegressor, TableEstimator):
    """Predicts a number as an intercept plus one cell from each of a few tables.

    The parameters are those of `AWETableClassifier`, without `class_weight` and
    `decision_threshold`.
    """


class AWETableClassifier(LogOddsClassifier, TableEstimator):
    """Predicts log-odds as an intercept plus one cell from each of a few tables.

    A table, or term, is a grid over one, two or three features. Held-out rows decide which there
    are, and neighbouring cells that do not differ are merged.

    Parameters
    ----------
    max_order : {1, 2, 3}
        The most features in one table.
    interactions : list of tuples of columns, optional
        The only pairs and triples that may get a table. Each must still earn its place.
    max_terms, max_lines : int, optional
        Hard limits on the tables, and on the cells of all tables together.
    learning_rate : float or "auto"
        The share of each step that is taken, above 0 and up to 1. "auto" is 0.2 to 0.3, and half of
        that for three or more classes.
    l2_regularization : float or "auto"
        Added to a cell's curvature, which shrinks the steps of small cells. "auto" is 2 for two
        classes, 1 for more, and 8 for numbers.
    monotonic_cst : mapping from column to +1 or -1, optional
        A guarantee that the prediction never falls, or never rises, with the column. Of two
        classes it is the second's, or the higher one's if y is an ordered `Categorical`.
    class_weight, decision_threshold, nbins, categorical_features, bin_edges
        As in `AWEClassifier`.
    random_state : int, RandomState or None
    n_jobs : int
        Threads; -1 is all cores. It never changes a result.
    """

    def __init__(
        self,
        *,
        max_order: int = 3,
        interactions: Interactions = None,
        max_terms: int | None = None,
        max_lines: int | None = None,
        learning_rate: float | str = "auto",
        l2_regularization: float | str = "auto",
        monotonic_cst: Advice = None,
        class_weight: Mapping[Any, float] | str | None = None,
        decision_threshold: float | None = None,
        nbins: int = 255,
        categorical_features: Sequence[int | str] | None = None,
        bin_edges: Mapping[Any, Sequence[Any]] | None = None,
        random_state: Any = 0,
        n_jobs: int | None = -1,
    ) -> None:
        store_arguments(locals())
