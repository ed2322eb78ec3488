"""What the reader of an explained row should be warned of."""

import numpy as np

from awe_automl.data import LEAST_ROWS, Floats
from awe_automl.explanation.cells import shown_value, span_text
from awe_automl.model.fitted import Batch, FittedModel

# A prediction rests on little evidence if small groups give more than this share of its movement.
_MOST_FROM_SMALL_GROUPS = 0.4


def _cell_note(model: FittedModel, batch: Batch, row: int, feature: int, code: int) -> str | None:
    bins, numbers = model.binning.features[feature], batch.table.columns[feature].numbers
    low, high = bins.span or (-np.inf, np.inf)
    is_outside = code >= 0 and numbers is not None and (numbers[row] < low or numbers[row] > high)
    if bins.ignored or not (is_outside or code in (-1, bins.other_code)):
        return None
    cell = f"{bins.name} is {shown_value(model, batch, row, feature)}"
    if is_outside and numbers is not None:
        return (
            f"{cell}, outside the training range of about {span_text(bins)}; it counts as the "
            f"{'lowest' if numbers[row] < low else 'highest'} values seen."
        )
    if code >= 0:
        return f"{cell}, which is rare or unseen in training; it counts as 'other'."
    if cell.endswith(" is missing"):
        never = "" if model.code_counts(feature).sizes[0] else ", which it never was in training"
        return f"{cell}{never}, so it gives no evidence."
    return f"{cell}, which is unseen in training, so it gives no evidence."


def notes_on(
    model: FittedModel, batch: Batch, row: int, sizes: Floats, contributions: Floats
) -> list[str]:
    """`sizes` and `contributions` are those of the combinations that the row meets."""
    notes = []
    if model.validation is not None and not model.validation.beats_constant:
        notes.append(
            "On held-out rows this model was not clearly better than a constant, so its "
            "reasons may be chance."
        )
    for feature, code in enumerate(batch.codes[row].tolist()):
        if note := _cell_note(model, batch, row, feature, code):
            notes.append(note)
    moved, is_small = np.abs(contributions), sizes < LEAST_ROWS * model.row_weights.usual
    if not moved.any():
        notes.append("There is little evidence: the row meets no combination that matters.")
    elif moved[is_small].sum() > _MOST_FROM_SMALL_GROUPS * moved.sum():
        notes.append(
            "There is little evidence: much of this prediction comes from combinations of "
            f"fewer than {LEAST_ROWS} training rows."
        )
    return notes
