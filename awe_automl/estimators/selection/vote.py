"""binsel: a few binary features, some negated, whose majority vote predicts a binary target."""

from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.utils import ClassifierTags

from awe_automl.data import AnyArray, Floats
from awe_automl.data.targets import as_vector, read_labels
from awe_automl.estimators.base import LabelsMixin
from awe_automl.estimators.selection.base import (
    SubsetSelector,
    column_means,
    numbers_of,
    usable_table,
)
from awe_automl.estimators.selection.proposing import propose, scoring_rows
from awe_automl.model.subsets import VotingSubsets
from awe_automl.model.target import Classes
from awe_automl.parameters import Rule, check_parameters, store_arguments, whole

# Scores this close are tied, and the first pattern of negations wins.
_TIE = 1e-12


def _tally(cells: AnyArray, weights: Floats, n_patterns: int) -> Floats:
    """(draws, patterns, 2): the rows with each pattern of features, by class."""
    offsets = 2 * n_patterns * np.arange(len(cells))[:, None]
    counts = np.bincount((cells + offsets).ravel(), weights.ravel(), 2 * n_patterns * len(cells))
    return counts.reshape(len(cells), n_patterns, 2).astype(np.float64)


def _matthews(votes: Floats, tally: Floats) -> Floats:
    """(draws, negations): each vote's correlation with the class; 0 if undefined."""
    negatives, positives = tally.sum(axis=1).T[..., None]
    false, true = tally[..., 0] @ votes, tally[..., 1] @ votes
    scales = np.sqrt(
        (true + false) * (positives + negatives - true - false) * positives * negatives
    )
    scores: Floats = (true * negatives - false * positives) / np.where(scales > 0, scales, np.inf)
    return scores


class BinaryVoteSelector(LabelsMixin, SubsetSelector[VotingSubsets]):
    """Selects features whose majority vote predicts two classes, and predicts by that vote.

    A feature is 1 where it is above its training mean, so 0/1 features stay as they are. A missing
    value is 0.

    Parameters
    ----------
    n_select : int
        Features in a subset; at most 12, since every pattern of negations is tried.
    max_rho : float
        A subset avoids features more correlated than this, while it can.
    preselect : "auto", None, a share or a count
        How many of the features most correlated with y a draw picks from. None is all; "auto"
        varies it over the draws.
    n_draws : int
    subsample : a share or a count
        Rows in a draw.
    replace : bool
    unique : bool
        Whether to keep only a subset's first draw.
    oob_score : bool or "auto"
        Whether a subset is scored on the rows that were not drawn, or on those that were. "auto"
        scores all subsets on all rows, which ranks them more steadily.
    random_state : int, RandomState or None

    Attributes
    ----------
    subsets_, negations_ : arrays of shape (n_subsets, n_select), best first
    scores_ : array of shape (n_subsets,)
        Matthews correlations. The best of many is optimistic.
    """

    parameter_rules: ClassVar[dict[str, Rule]] = {
        **SubsetSelector.parameter_rules,
        "n_select": whole(1, 12),
    }

    def __init__(
        self,
        n_select: int = 5,
        *,
        max_rho: float = 0.4,
        preselect: float | str | None = "auto",
        n_draws: int = 100,
        subsample: float = 0.5,
        replace: bool = False,
        unique: bool = True,
        oob_score: bool | str = "auto",
        random_state: Any = 0,
    ) -> None:
        store_arguments(locals())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags = ClassifierTags(multi_class=False)
        return tags

    def fit(self, X: Any, y: Any) -> Self:
        """Rank subsets of the columns of X."""
        check_parameters(self)
        table, usable = usable_table(X)
        classes, labels = read_labels(as_vector(y, table.n_rows))
        if len(classes) != 2:
            raise ValueError(
                f"Only binary classification is supported, but y has {len(classes)} class(es). "
                "Use LinearSubsetSelector, or select for one class against the rest."
            )
        numbers = numbers_of(table)
        thresholds = column_means(numbers)
        used = self._rows_used(table.n_rows)
        bits, labels = (numbers[used] > thresholds)[:, usable], labels[used]
        k = min(self.n_select, bits.shape[1])
        patterns, places = np.arange(2**k), np.arange(k)[::-1]
        votes = (2 * np.bitwise_count(patterns[:, None] ^ patterns) > k).astype(np.float64)
        columns = bits.T.astype(np.uint16, order="C")
        found = []
        for counts, subsets in propose(
            bits.astype(np.float64),
            labels.astype(np.float64),
            self._draw_settings(),
            self.random_state,
        ):
            cells = labels + sum(columns[subsets[:, j]] << int(places[j] + 1) for j in range(k))
            rows = scoring_rows(counts, self.oob_score)
            fitted = scored = _matthews(votes, _tally(cells, rows, 2**k))
            if self.oob_score != "auto":
                fitted = _matthews(votes, _tally(cells, np.minimum(counts, 1), 2**k))
            best = np.argmax(fitted >= fitted.max(axis=1, keepdims=True) - _TIE, axis=1)
            found.append((subsets, best[:, None] >> places & 1, scored[np.arange(len(best)), best]))
        subsets, negations, scores = map(np.concatenate, zip(*found, strict=True))
        order = np.argsort(-scores, kind="stable")
        self.model_ = VotingSubsets(
            table.schema,
            Classes(classes),
            usable[subsets[order]],
            negations[order] > 0,
            scores[order],
            thresholds,
        )
        return self

    @property
    def thresholds_(self) -> Floats:
        """Each column's training mean, above which it is 1."""
        return self.model_.thresholds

    @property
    def negations_(self) -> AnyArray:
        """Which columns of each subset vote the other way."""
        return self.model_.negations

    @property
    def scores_(self) -> Floats:
        """Each subset's Matthews correlation."""
        return self.model_.scores

    @property
    def results_(self) -> pd.DataFrame:
        """The subsets, best first: `indices`, `features`, `negated` and `score`."""
        return self._ranking(negated=self.negations_, score=self.scores_)

    def predict(self, X: Any) -> AnyArray:
        """The second class where more than half of the best subset's features vote for it."""
        bits = numbers_of(self._read(X)) > self.thresholds_
        votes = bits[:, self.subsets_[0]] ^ self.negations_[0]
        labels: AnyArray = self.classes_[(2 * votes.sum(axis=1) > votes.shape[1]).astype(np.intp)]
        return labels

    def score(self, X: Any, y: Any) -> float:
        """The accuracy of the vote."""
        return float(np.mean(self.predict(X) == as_vector(y)))
