"""Brings a model within the user's limits, half at a time, so that the rest can take over."""

from awe_automl.estimators.tables.drafts import Drafts
from awe_automl.estimators.tables.growing import refit
from awe_automl.estimators.tables.merging import merge
from awe_automl.estimators.tables.purifying import purify


def limit_terms(drafts: Drafts) -> None:
    worth, loss = drafts.worth if drafts.is_judged else drafts.strength, drafts.loss
    while (excess := len(drafts.grids) - drafts.settings.max_terms) > 0:
        drafts.drop(sorted(drafts.grids, key=worth)[: (excess + 1) // 2])
        if drafts.is_judged:
            refit(drafts, aim=loss)
            purify(drafts)


def limit_lines(drafts: Drafts) -> None:
    max_lines, loss = drafts.settings.max_lines, drafts.loss
    while drafts.n_lines > max_lines:
        merge(drafts, max(max_lines, drafts.n_lines // 2))
        if drafts.is_judged:
            refit(drafts, aim=loss)
