"""The rows that the core learns from, and the ones that judge what it learns."""

import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from awe_automl import _core
from awe_automl.data import AnyArray, Codes, Floats, show_few
from awe_automl.data.cells import cells_of
from awe_automl.data.columns import CATEGORY, read_column
from awe_automl.data.table import read_table
from awe_automl.data.targets import read_weights
from awe_automl.estimators.training import Training
from awe_automl.evaluation.scores import Outcomes
from awe_automl.holdout.design import NEVER_HELD_OUT, TOLERATED_LEAK, Design, Judges
from awe_automl.model.target import Classes

# A class that a sample of this size should have so many times is not absent by chance.
_SURELY_SEEN = 5


class GivenRows(NamedTuple):
    """The user's validation rows. They judge in place of folds, and are never counted."""

    codes: Codes
    values: Floats
    weights: Floats
    method: str = ""


def _overlap(training: Training, design: Design, X: Any, codes: Codes) -> str:
    """What many validation rows have in common with the training rows, in words; or nothing."""
    shares = {}
    if not design.has_ties:  # so no two rows fall in the same bins by chance
        given_rows, trained = (
            _core.hash_rows(rows, design.features, 0, 1) for rows in (codes, training.codes)
        )
        shares["repeat a training row"] = pd.Index(given_rows).isin(trained).mean()
    for column in training.identifiers if design.groups and isinstance(X, pd.DataFrame) else []:
        if column.name in X.columns:
            known, given = (
                column.as_categories(),
                read_column(column.name, cells_of(X[column.name]), CATEGORY),
            )
            seen = np.append(pd.Index(given.words).isin(known.words), False)
            shares[f"share their {column.name} with training rows"] = (
                np.float64(0) if given.ids is None else seen[given.ids].mean()
            )
    found = [f"{share:.0%} {what}" for what, share in shares.items() if share > TOLERATED_LEAK]
    return " and ".join(found)


def read_given(
    training: Training, design: Design, X: Any, y: Any, sample_weight: Any
) -> GivenRows | None:
    """Code `X_val` and `y_val` as the training rows are."""
    if X is None and y is None and sample_weight is None:
        return None
    if X is None or y is None:
        raise ValueError("X_val and y_val go together. Pass both, or neither.")
    try:
        table = read_table(X, training.binning.schema)
        values = training.target.values_of(y, table.n_rows)
        weights = read_weights(sample_weight, table.n_rows)
    except ValueError as error:
        raise ValueError(f"X_val and y_val do not suit the training rows. {error}") from None
    weights = np.ones(len(values)) if weights is None else weights
    kept = weights > 0
    if isinstance(training.target, Classes):
        totals = training.class_totals
        absent = np.bincount(values[kept].astype(np.intp), minlength=len(totals)) == 0
        expected = kept.sum() * totals / totals.sum()
        missed = absent & ((expected >= _SURELY_SEEN) | (absent.sum() == len(totals) - 1))
        if labels := training.target.labels[missed].tolist():
            raise ValueError(
                f"y_val has no row of the class {show_few(labels)}, so "
                "it cannot judge the model. Split with stratify=y, or leave X_val out."
            )
    codes, method = (
        training.binning.encode(table),
        "validation rows that were passed to fit, and that guided it",
    )
    if overlap := _overlap(training, design, X, codes):
        method += f"; {overlap}, which flatters the model"
        warnings.warn(
            f"Of the rows of X_val, {overlap}, so the model may overfit and its scores flatter "
            "it. Pass rows that are as new as those it will meet, or leave X_val out.",
            stacklevel=5,
        )
    return GivenRows(codes[kept], values[kept], weights[kept], method)


class DealtRows:
    """The design's pieces, and then any given rows, as the core holds them."""

    def __init__(
        self,
        training: Training,
        design: Design,
        given: GivenRows | None,
        seed: int,
        is_trial: bool = False,
        withheld: AnyArray | None = None,
    ) -> None:
        self.training, self.design, self.given, self.seed = training, design, given, seed
        self.is_trial = is_trial  # of a search, which scores the model itself
        self._withheld = np.zeros(len(design), dtype=bool) if withheld is None else withheld
        self.values = design.values if given is None else np.append(design.values, given.values)
        self.core = self._to_core(len(design), given)

    def __len__(self) -> int:
        return len(self.design)

    def _to_core(self, n_pieces: int, given: GivenRows | None) -> _core.TrainingRows:
        design, codes = self.design, self.training.codes
        given = given or GivenRows(codes[:0], np.empty(0), np.empty(0))

        def column(of_pieces: AnyArray, of_given: float) -> AnyArray:
            return np.append(
                of_pieces[:n_pieces], np.full(len(given.values), of_given, of_pieces.dtype)
            )

        values = np.append(design.values[:n_pieces], given.values)
        return _core.TrainingRows(
            codes=codes,
            order=design.rows[:n_pieces],
            given_codes=given.codes,
            shapes=self.training.binning.shapes,
            features=design.features,
            values=values,
            weights=column(design.weights, 0),
            tempered_values=design.tempered(values),
            observations=column(design.observations * ~self._withheld, 0),
            turns=column(design.turns, NEVER_HELD_OUT),
            n_classes=design.n_classes,
            unit=design.unit,
            centre=design.centre,
            deviation=design.deviation,
            grouped=design.groups is not None,
            seed=self.seed,
        )

    def sample(self, n_pieces: int) -> tuple[_core.TrainingRows, Judges]:
        """A random sample of the pieces, which is its own judge."""
        held_out = self.design.turns != NEVER_HELD_OUT
        held_out[n_pieces:] = False
        return self._to_core(min(n_pieces, len(self)), None), self.design.judges(held_out)

    def without(self, withheld: AnyArray) -> DealtRows:
        """The same rows, of which these pieces are neither learned from nor judges."""
        return DealtRows(self.training, self.design, None, self.seed, withheld=withheld)

    def judges(self, n_members: int, n_folds: int, most: int | None = None) -> Judges:
        """The given rows, or else the pieces of the first `n_members` folds; about `most`."""
        if self.given is None:
            return self.design.judges(
                self.design.held_out_by(n_members, n_folds) & ~self._withheld, most
            )
        rows = np.random.default_rng(self.seed).permutation(len(self.given.values))[:most]
        weights = self.given.weights[rows]
        return Judges(len(self) + rows, weights, rows, weights / weights.mean())

    def outcomes(self, judges: Judges) -> Outcomes:
        """What happened to these judges."""
        values = self.values[judges.pieces]
        return Outcomes(values, judges.weights, self.design.method, judges.units)

    def warn_of_strays(self) -> None:
        training, (low, high) = self.training, self.design.limits
        centre = training.target.centre
        strays = np.flatnonzero((training.values < low) | (training.values > high))
        if len(strays):
            row = np.arange(training.n_given_rows)[training.kept][strays[0]]
            warnings.warn(
                f"y is far outside its usual range of {low + centre:.6g} to "
                f"{high + centre:.6g} in {len(strays)} row(s), first in row {row}, and no "
                "feature accounts for it. The model learns from them as if they were at the end "
                "of that range, and counts them as they are. Check them for typing errors.",
                stacklevel=5,
            )
