"""`MatchClassifier` and `MatchRegressor`."""

from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin, RegressorMixin

from awe_automl import _core
from awe_automl.data import AnyArray, Floats
from awe_automl.data.cells import as_frame_or_array
from awe_automl.data.columns import as_word
from awe_automl.data.identifiers import without_identifiers
from awe_automl.data.table import Table, type_table
from awe_automl.data.targets import as_vector, read_labels, read_numbers
from awe_automl.estimators.base import AWEEstimator, BinListsMixin, LabelsMixin
from awe_automl.estimators.match.cells import fit_coder, integers_as_text, padded
from awe_automl.model.matching import MatchModel
from awe_automl.model.target import Classes
from awe_automl.parameters import (
    AUTO,
    FLAG,
    MAX_NUMBER_BINS,
    Rule,
    check_parameters,
    given_or,
    number,
    one_of,
    store_arguments,
    thread_count,
    whole,
)

# The original's default, for exact matches.
_EXACT_BINS = 3
# Probabilities this close are tied.
_TIE = 1e-15


class MatchEstimator(BinListsMixin, AWEEstimator[MatchModel]):
    """Makes a model that is its training rows, and predicts from those that match a query best."""

    parameter_rules: ClassVar[dict[str, Rule]] = {
        "match": one_of("exact", "graded"),
        "nbins": AUTO | whole(0, MAX_NUMBER_BINS),
        "binning": one_of("width", "quantile"),
        "tie_depth": whole(0),
        "score_factor": number("above 0, up to 1e6", lambda x: 0 < x <= 1e6),
        "ints_are_numbers": FLAG,
    }

    def __init__(
        self,
        match: str = "graded",
        *,
        nbins: int | str = "auto",
        binning: str = "width",
        tie_depth: int = 0,
        score_factor: float = 2,
        ints_are_numbers: bool = True,
        n_jobs: int | None = -1,
    ) -> None:
        store_arguments(locals())

    def _prepared(self, X: Any, width: int | None = None) -> Any:
        X = padded(X, width)
        if self.ints_are_numbers or isinstance(X, Table):
            return X
        return integers_as_text(as_frame_or_array(X))

    def _labels(self, y: AnyArray, as_cells: bool) -> tuple[AnyArray, AnyArray, Floats | None]:
        """The labels that can be voted for, each row's position among them, and its number if any.

        `as_cells` says that it came as a list, whose values are typed one by one.
        """
        raise NotImplementedError

    def fit(self, X: Any, y: Any) -> Self:
        """Keep the rows. In a list of lists, short rows are filled up with missing cells."""
        check_parameters(self)
        table = type_table(self._prepared(X), by_cell=True)
        if table.named:
            table, _ = without_identifiers(table)
        graded = self.match == "graded"
        n_bins = given_or(self.nbins, 0 if graded else _EXACT_BINS)
        coder = fit_coder(table, graded, n_bins, self.binning)
        labels, positions, numbers = self._labels(as_vector(y, table.n_rows), isinstance(y, list))
        cells = coder.cells(table, thread_count(self), exact=True)
        rows = _core.Matcher(cells, positions, self.score_factor if graded else 1)
        self.model_ = MatchModel(coder, rows, Classes(labels), numbers)
        return self

    def _queries(self, X: Any) -> Floats:
        table = self._read(self._prepared(X, self.n_features_in_))
        return self.model_.coder.cells(table, thread_count(self))

    def predict(self, X: Any) -> AnyArray:
        """For each row, the winner of the vote; of numbers, their mean."""
        model, queries = self.model_, self._queries(X)
        winners, means = model.rows.vote(queries, self.tie_depth, model.numbers, thread_count(self))
        return model.targets(winners, None if model.numbers is None else means)

    def neighbors(self, X: Any) -> pd.DataFrame:
        """The best-matching training rows of each row of X.

        Each line has the `row`, the `training_row`, its `target`, the `score` (summed over the
        columns), and the columns that `matched` by more than half.
        """
        queries, core = self._queries(X), self.model_.rows
        found = [core.neighbors(query) for query in queries]
        rows, others = (
            np.repeat(np.arange(len(found)), [len(f) for f in found]),
            np.concatenate(found),
        )
        closeness = np.fmax(1 - np.abs(core.cells[others] - queries[rows]), 0)
        names = np.array(self.model_.schema.names, dtype=object)
        return pd.DataFrame(
            {
                "row": rows,
                "training_row": others.astype(np.int64),
                "target": self.model_.targets(core.labels, self.model_.numbers)[others],
                "score": closeness.sum(axis=1),
                "matched": [tuple(names[line > 0.5]) for line in closeness],
            }
        )


class MatchClassifier(ClassifierMixin, LabelsMixin, MatchEstimator):
    """Predicts the class that is commonest among the training rows that match in most columns.

    In a target given as a plain list, every value is a label, fractions included.

    Parameters
    ----------
    match : {"graded", "exact"}
        Whether two numbers match by their closeness (deodel2), or only within a bin (deodel).
    nbins : int or "auto"
        Bins for numbers: 3 for "exact", and none for "graded".
    binning : {"width", "quantile"}
    tie_depth : int
        How many levels of matching may be used to break a tie; 0 is no limit.
    score_factor : float
        Levels for each whole match, with "graded".
    ints_are_numbers : bool
        If false, integers are categories.
    n_jobs : int
        Threads; -1 is all cores. It never changes a result.
    """

    def _labels(self, y: AnyArray, as_cells: bool) -> tuple[AnyArray, AnyArray, None]:
        if as_cells and y.dtype.kind in "fO":
            positions, labels = pd.factorize(y, sort=True)
        else:
            labels, positions = read_labels(y)
        return labels, positions, None

    def predict_proba(self, X: Any) -> Floats:
        """Each level's class frequencies, smoothed by those of the levels below it."""
        queries = self._queries(X)
        probabilities = self.model_.rows.probabilities(queries, thread_count(self))
        # In a complete tie, the vote's winner leads by the last bit, so that the two agree.
        largest = probabilities.max(axis=1)
        tied = np.flatnonzero((probabilities >= largest[:, None] - _TIE).sum(axis=1) > 1)
        winners, _ = self.model_.rows.vote(queries[tied], 0, None, thread_count(self))
        probabilities[tied, winners] = np.nextafter(largest[tied], 1)
        return probabilities


class MatchRegressor(RegressorMixin, MatchEstimator):
    """Predicts the mean target of the training rows that match in most columns.

    The target may mix numbers with labels, such as "refused". All numbers then vote as one label,
    and predictions are objects. The parameters are those of `MatchClassifier`.
    """

    def _labels(self, y: AnyArray, as_cells: bool) -> tuple[AnyArray, AnyArray, Floats]:
        is_word = np.zeros(len(y), dtype=bool)
        if y.dtype.kind in "OU":
            is_word[:] = [isinstance(as_word(target), str) for target in y]
        labels, numbers = np.zeros(len(y), dtype=np.int32), np.zeros(len(y))
        positions, words = pd.factorize(y[is_word])
        labels[is_word], numbers[~is_word] = positions + 1, read_numbers(y[~is_word])
        return np.array([None, *map(str, words)], dtype=object), labels, numbers
