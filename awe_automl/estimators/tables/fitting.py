"""A table model's fit, from dealt rows to finished tables and their held-out scores."""

import math
import warnings
from collections.abc import Iterator
from contextlib import closing
from itertools import islice

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from awe_automl.data import Floats
from awe_automl.estimators.dealt_rows import DealtRows
from awe_automl.estimators.progress import Steps
from awe_automl.estimators.tables.drafts import Drafts
from awe_automl.estimators.tables.finishing import finished
from awe_automl.estimators.tables.growing import grow, prune
from awe_automl.estimators.tables.limits import limit_lines, limit_terms
from awe_automl.estimators.tables.merging import merge
from awe_automl.estimators.tables.plan import MOST_SWEEPS, Plan, plan_for
from awe_automl.estimators.tables.settings import TableSettings
from awe_automl.evaluation.scores import Outcomes
from awe_automl.model.tables import Tables

# A model under a limit is scored by fitting it again without each of so many folds, or without as
# many as hold enough rows. This number shares no factor with that of a fit's own folds.
_OUTER_FOLDS, _ENOUGH_ROWS = 5, 2000

HeldOut = tuple[Floats, Outcomes]


def _fit(drafts: Drafts) -> Floats | None:
    """Returns its judges' scores, unless a limit changed the model and so spoiled them."""
    grow(drafts)
    grown_loss, scores = drafts.loss, drafts.held_out_scores()
    prune(drafts)
    is_limited = len(drafts.grids) > drafts.settings.max_terms
    limit_terms(drafts)
    merge(drafts)
    if is_limited or drafts.n_lines > drafts.settings.max_lines:
        limit_lines(drafts)
        return None
    # The judges chose what to prune, so they may show what that cost, but not what it gained.
    return drafts.held_out_scores() if drafts.loss > grown_loss else scores


def _scored_afresh(
    rows: DealtRows, settings: TableSettings, plan: Plan, sweeps: Iterator[int]
) -> HeldOut | None:
    """Scores from whole fits that never saw the rows. None if a callback cut those short."""
    design = rows.design
    n_folds = min(math.ceil(_OUTER_FOLDS * _ENOUGH_ROWS / len(rows)), _OUTER_FOLDS)
    judges = rows.judges(n_folds, _OUTER_FOLDS)
    scores = np.empty((len(judges.pieces), rows.training.target.n_scores))
    for fold in range(n_folds):
        withheld = design.held_out_by(fold + 1, _OUTER_FOLDS) & ~design.held_out_by(
            fold, _OUTER_FOLDS
        )
        drafts = Drafts(rows.without(withheld), settings, plan, islice(sweeps, plan.most_sweeps))
        _fit(drafts)
        is_judged = withheld[judges.pieces]
        codes = rows.training.codes[design.rows[judges.pieces[is_judged]]]
        scores[is_judged] = finished(drafts).scores(codes, settings.n_threads)
    return None if next(sweeps, None) is None else (scores, rows.outcomes(judges))


def fit_tables(
    rows: DealtRows, settings: TableSettings, steps: Steps
) -> tuple[Tables, HeldOut | None]:
    """The tables, and the scores and outcomes of held-out rows, if there were any."""
    plan = plan_for(rows, settings)
    n_sweeps = plan.most_sweeps * (1 + _OUTER_FOLDS * settings.has_limits)
    with closing(steps(n_sweeps // plan.sweeps_a_step + 1)) as reported:
        sweeps = (sweep for _ in reported for sweep in range(plan.sweeps_a_step))
        drafts = Drafts(rows, settings, plan, islice(sweeps, plan.most_sweeps))
        scores, tables = _fit(drafts), finished(drafts)
        if drafts.n_sweeps == MOST_SWEEPS and plan.speed < 1:
            warnings.warn(
                f"At a learning_rate of {settings.learning_rate}, the tables were still improving "
                f"after the limit of {MOST_SWEEPS:,} sweeps. Raise it, or leave it 'auto'.",
                ConvergenceWarning,
                stacklevel=5,
            )
        if not drafts.is_judged or rows.given is not None:
            return tables, None
        if scores is not None:
            return tables, (scores, rows.outcomes(drafts.judges))
        del drafts  # its memory is needed again
        return tables, None if rows.is_trial else _scored_afresh(rows, settings, plan, sweeps)
