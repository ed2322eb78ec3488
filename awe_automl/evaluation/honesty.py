"""Decides which scores a report opens with, when it is given rows that may have been seen."""

from dataclasses import replace
from typing import Any

import numpy as np

from awe_automl.evaluation.scores import validate
from awe_automl.model.fitted import Batch, FittedModel
from awe_automl.model.validation import Validation

# Enough new rows do not fall short of perfect by so much less than held-out ones.
_ROWS_TO_COMPARE, _TOO_GOOD, _NEGLIGIBLE = 100, 0.7, 0.1


def _shortfall(validation: Validation) -> float:
    """How far from perfect the scores are, where guessing is 1: by loss or ranking, the less."""
    return min(validation.loss_ratio, 2 * (1 - validation.scores.get("roc_auc", 0.0)))


def _are_training_rows(model: FittedModel, batch: Batch) -> bool:
    """Whether the batch has the very counts, bin by bin, of the unweighted training rows."""
    sizes = model.binning.count(batch.codes, np.zeros(len(batch)), None, 1)[:, 0]
    return bool(np.array_equal(sizes, model.bin_counts.sizes))


def most_honest(model: FittedModel, batch: Batch, y: Any) -> Validation:
    """The scores of the given rows, unless they are, or score like, the training rows."""
    given, held_out = validate(model, batch, y), model.validation
    if _are_training_rows(model, batch):
        if held_out is None:
            return replace(given, method="training rows, which flatter the model")
        doubt = "are the training rows"
    elif (
        held_out is not None
        and given.n_rows >= _ROWS_TO_COMPARE
        and _shortfall(given) < _TOO_GOOD * _shortfall(held_out) - _NEGLIGIBLE
    ):
        doubt = "score far better, as rows or people seen in training do"
    else:
        return given
    return replace(held_out, method=f"{held_out.method} (the rows passed to the report {doubt})")
