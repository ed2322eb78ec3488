"""fltsel: a few weakly correlated features on which a ridge regression does best."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
import pandas as pd

from awe_automl.data import AnyArray, Floats
from awe_automl.data.targets import as_vector, read_labels, read_numbers
from awe_automl.estimators.selection.base import (
    SubsetSelector,
    column_means,
    numbers_of,
    usable_table,
)
from awe_automl.estimators.selection.proposing import Draws, improved, propose, scoring_rows
from awe_automl.model.subsets import RidgeSubsets
from awe_automl.parameters import check_parameters, store_arguments

# A spread this small beside the mean is rounding.
_ROUNDING = 1e-14
# Keeps the equations of identical columns solvable with l2=0.
_LEAST_L2 = 1e-10
# Ridges are fitted a few at a time, so that their columns stay in the cache.
_CELLS_AT_ONCE = 50_000


def scaling_of(numbers: Floats) -> tuple[Floats, Floats]:
    """Each column's mean and standard deviation; 1 for a constant column.

    `StandardScaler` adds about a tenth to a small fit's time (`benchmarks.libraries`).
    """
    means = column_means(numbers)
    scales = np.sqrt(column_means((numbers - means) ** 2))
    return means, np.where(scales > _ROUNDING * np.abs(means), scales, 1.0)


def standardized(numbers: Floats, means: Floats, scales: Floats) -> Floats:
    """Missing values become the mean."""
    return np.nan_to_num(np.ascontiguousarray((numbers - means) / scales))


def target_column(y: Any, n_rows: int) -> Floats:
    """A standardized target. Two text labels become two numbers."""
    y = as_vector(y, n_rows)
    is_two_labels = y.dtype.kind in "OU" and len(pd.unique(y)) == 2
    numbers = (read_labels(y)[1].astype(np.float64) if is_two_labels else read_numbers(y))[:, None]
    return standardized(numbers, *scaling_of(numbers))[:, 0]


def fit_ridges(
    X: Floats, y: Floats, subsets: AnyArray, fitted: Floats, scored: Floats, l2: float
) -> tuple[Floats, Floats]:
    """Each subset's coefficients and RMSE, given the weights (subsets, rows) for each job."""
    columns, step = np.ascontiguousarray(X.T), _CELLS_AT_ONCE // (subsets.shape[1] * len(y)) + 1
    parts = (slice(begin, begin + step) for begin in range(0, len(subsets), step))
    found = [_ridges(columns[subsets[part]], y, fitted[part], scored[part], l2) for part in parts]
    coefficients, losses = map(np.concatenate, zip(*found, strict=True))
    return coefficients, losses


def _ridges(
    chosen: Floats, y: Floats, fitted: Floats, scored: Floats, l2: float
) -> tuple[Floats, Floats]:
    """`chosen` has each subset's columns: (subsets, columns, rows)."""
    weighted = chosen * fitted[:, None]
    grams = weighted @ chosen.transpose(0, 2, 1) + max(l2, _LEAST_L2) * np.eye(chosen.shape[1])
    coefficients: AnyArray = np.linalg.solve(grams, (weighted @ y)[..., None])[..., 0]
    errors = np.einsum("sk,skn->sn", coefficients, chosen) - y
    return coefficients, np.sqrt((errors**2 * scored).sum(axis=1) / scored.sum(axis=1))


def rank_ridges(
    X: Floats, y: Floats, batches: Iterable[Draws], out_of_bag: bool | str, l2: float
) -> tuple[AnyArray, Floats, Floats]:
    """Subsets, coefficients and losses, lowest loss first."""
    found = [
        (subsets, *fit_ridges(X, y, subsets, counts, scoring_rows(counts, out_of_bag), l2))
        for counts, subsets in batches
    ]
    subsets, coefficients, losses = map(np.concatenate, zip(*found, strict=True))
    order = np.argsort(losses, kind="stable")
    return subsets[order], coefficients[order], losses[order]


def _polished(X: Floats, y: Floats, proposed: AnyArray, l2: float) -> list[Draws]:
    """Proposals ignore how columns work together on y, so improve the best of them by swaps."""
    columns, local = np.unique(proposed, return_inverse=True)
    gram = X[:, columns].T @ X[:, columns] + max(l2, _LEAST_L2) * np.eye(len(columns))
    products = y @ X[:, columns]

    def losses_of(subsets: AnyArray) -> Floats:
        chosen = products[subsets]
        coefficients = np.linalg.solve(
            gram[subsets[:, :, None], subsets[:, None]], chosen[..., None]
        )
        return np.asarray(-(chosen * coefficients[..., 0]).sum(axis=1))

    path = improved(local[losses_of(local).argmin()], np.arange(len(columns)), losses_of)
    return [Draws(np.ones((len(path), len(y))), columns[path])] if len(path) else []


class LinearSubsetSelector(SubsetSelector[RidgeSubsets]):
    """Selects the features on which a ridge regression predicts best.

    X and y are standardized first, and a missing value becomes the mean. `l2` is the ridge
    penalty; the other parameters are those of `BinaryVoteSelector`.

    Attributes
    ----------
    subsets_, coefficients_ : arrays of shape (n_subsets, n_select), best first
    losses_ : array of shape (n_subsets,)
        Root mean squared errors, in standard deviations of the target.
    """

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
        l2: float = 0.01,
        random_state: Any = 0,
    ) -> None:
        store_arguments(locals())

    def fit(self, X: Any, y: Any) -> Self:
        """Rank subsets of the columns of X."""
        check_parameters(self)
        table, usable = usable_table(X)
        target, numbers = target_column(y, table.n_rows), numbers_of(table)[:, usable]
        rows = self._rows_used(table.n_rows)
        numbers, target = standardized(numbers[rows], *scaling_of(numbers)), target[rows]
        batches = list(propose(numbers, target, self._draw_settings(), self.random_state))
        if self.preselect == self.oob_score == "auto":
            batches += _polished(
                numbers, target, np.vstack([batch.subsets for batch in batches]), self.l2
            )
        subsets, coefficients, losses = rank_ridges(
            numbers, target, batches, self.oob_score, self.l2
        )
        self.model_ = RidgeSubsets(table.schema, usable[subsets], coefficients, losses)
        return self

    @property
    def coefficients_(self) -> Floats:
        """Each subset's coefficients, on standardized columns."""
        return self.model_.coefficients

    @property
    def losses_(self) -> Floats:
        """Each subset's error, in standard deviations of the target."""
        return self.model_.losses

    @property
    def results_(self) -> pd.DataFrame:
        """The subsets, best first: `indices`, `features`, `coefficients` and `loss`."""
        return self._ranking(coefficients=self.coefficients_, loss=self.losses_)
