"""Proposals for each row of a batch, in the user's own values, checked by predicting them."""

from collections.abc import Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from awe_automl.binning.conditions import codes_of, value_text
from awe_automl.data import Floats
from awe_automl.explanation.cells import shown_value
from awe_automl.explanation.counterfactuals.goals import Goal, goal_for
from awe_automl.explanation.counterfactuals.options import Options, options_for
from awe_automl.explanation.counterfactuals.search import MOST_CHANGES, Grid, Search
from awe_automl.explanation.sentences import Sentences
from awe_automl.model.fitted import Batch, FittedModel
from awe_automl.parameters import whole

# A proposal: for each feature that changes, its new value.
Changes = dict[int, Any]


class Proposals(Sentences):
    """A frame with a line for each proposal, which prints as a paragraph for each row.

    `unreached` lists the rows that have none.
    """

    _metadata = ["paragraphs", "unreached"]  # noqa: RUF012
    paragraphs: Sequence[str] = ()  # one for each row
    unreached: Sequence[int] = ()

    def text(self) -> str:
        return "\n".join(f"Row {row}: {text}" for row, text in enumerate(self.paragraphs))


def _changes(proposal: Grid, options: dict[int, Options]) -> Changes:
    return {
        moves.feature: options[moves.feature].value(int(moves.codes[0]), float(moves.places[0]))
        for moves in proposal
    }


def _predicted(model: FittedModel, batch: Batch, row: int, proposals: list[Changes]) -> Floats:
    """Each new value is read and binned as it would be in a user's frame."""
    codes = np.tile(batch.codes[row], (len(proposals), 1))
    for line, changes in enumerate(proposals):
        for feature, value in changes.items():
            cells = pd.Series([value, None], dtype=object)
            codes[line, feature] = codes_of(model.binning.features[feature], cells)[0]
    return model.predictions_of(codes)


def _sentence(goal: Goal, batch: Batch, row: int, changes: Changes, prediction: Floats) -> str:
    model = goal.model
    parts = [
        f"{model.binning.features[feature].name} from {shown_value(model, batch, row, feature)} "
        f"to {'missing' if value is None else value_text(value)}"
        for feature, value in changes.items()
    ]
    return f"{' and '.join(parts)}: {goal.outcome(prediction)}"


class _Answer(NamedTuple):
    """For one row."""

    changes: list[Changes]
    predictions: Floats  # (proposals, K)
    paragraph: str


def _answer(
    goal: Goal, batch: Batch, row: int, now: Floats, options: dict[int, Options], top: int
) -> _Answer:
    if goal.is_reached(now[None])[0]:
        return _Answer([{}], now[None], f"{goal.outcome(now)}. It needs no change to reach {goal}.")
    moves = [option.moves(batch, row) for option in options.values()]
    best, is_complete = Search(goal, batch.codes[row], batch.n_threads).best(moves, top)
    proposals = [_changes(proposal, options) for proposal in best]
    predictions = _predicted(goal.model, batch, row, proposals)
    is_reached = goal.is_reached(predictions)
    proposals, predictions = list(compress(proposals, is_reached)), predictions[is_reached]
    verdict = f"To reach {goal}, change:"
    if not proposals:
        verb = "reaches" if is_complete else "was found to reach"
        limit = f" to {MOST_CHANGES} columns or fewer" * (len(options) > MOST_CHANGES)
        verdict = f"No allowed change{limit} {verb} {goal}."
    lines = [
        f"\n  {rank}. {_sentence(goal, batch, row, *proposal)}"
        for rank, proposal in enumerate(zip(proposals, predictions, strict=True), 1)
    ]
    return _Answer(proposals, predictions, f"{goal.outcome(now)}. {verdict}{''.join(lines)}")


def _labels(model: FittedModel, batch: Batch) -> Sequence[Any]:
    """What the user's data calls each feature."""
    if batch.table.labels is not None:
        return batch.table.labels.tolist()
    return model.schema.names if model.schema.named else range(len(model.schema.names))


def counterfactuals(
    model: FittedModel,
    batch: Batch,
    label: Any = None,
    target: Any = None,
    change: Any = None,
    top: int = 3,
) -> Proposals:
    """See `LatticeEstimator.counterfactuals`."""
    whole(1).check("top", top)
    options = {option.feature: option for option in options_for(model, change)}
    outputs, answers = [], []
    for row, now in enumerate(model.predictions(batch)):
        goal = goal_for(model, label, target, now)
        outputs.append(goal.output)
        answers.append(_answer(goal, batch, row, now, options, top))
    rows = np.repeat(np.arange(len(batch)), [len(answer.changes) for answer in answers])
    predictions = np.concatenate([answer.predictions for answer in answers])
    labels = _labels(model, batch)
    named = [
        {labels[feature]: value for feature, value in changes.items()}
        for answer in answers
        for changes in answer.changes
    ]
    frame = Proposals(
        {
            "row": rows,
            "changes": pd.Series(named, dtype=object),
            "prediction": model.decisions(predictions),
        }
    )
    if model.target.n_classes:
        frame["probability"] = predictions[np.arange(len(rows)), np.take(outputs, rows)]
    frame.paragraphs = [answer.paragraph for answer in answers]
    frame.unreached = [row for row, answer in enumerate(answers) if not answer.changes]
    return frame
