"""A table model's fit, from dealt rows to finished tables."""

from contextlib import closing

from awe_automl.data import Floats
from awe_automl.estimators.dealt_rows import DealtRows
from awe_automl.estimators.progress import Steps
from awe_automl.estimators.tables.drafts import Drafts
from awe_automl.estimators.tables.finishing import finished
from awe_automl.estimators.tables.growing import grow, prune
from awe_automl.estimators.tables.limits import limit_lines, limit_terms
from awe_automl.estimators.tables.merging import merge
from awe_automl.estimators.tables.plan import plan_for
from awe_automl.estimators.tables.settings import TableSettings
from awe_automl.evaluation.scores import Outcomes
from awe_automl.model.tables import Tables


def fit_tables(
    rows: DealtRows, settings: TableSettings, steps: Steps
) -> tuple[Tables, tuple[Floats, Outcomes] | None]:
    """The tables, and the scores and outcomes of the rows that their folds held out, if any."""
    plan = plan_for(rows, settings)
    with closing(steps(-(-plan.most_sweeps // plan.sweeps_a_step))) as reported:
        sweeps = (sweep for _ in reported for sweep in range(plan.sweeps_a_step))
        drafts = Drafts(rows, settings, plan, sweeps)
        grow(drafts)
        grown_loss, scores = drafts.loss, drafts.held_out_scores()
        prune(drafts)
        limit_terms(drafts)
        merge(drafts)
        limit_lines(drafts)
    if not drafts.is_judged or rows.given is not None:
        return finished(drafts), None
    # Held-out rows chose what to prune, so they may show what that cost, but not what it gained.
    if drafts.loss > grown_loss:
        scores = drafts.held_out_scores()
    return finished(drafts), (scores, rows.outcomes(drafts.judges))
