"""How a table model is fitted to rows of this shape."""

import math
from typing import NamedTuple

from awe_automl import _core
from awe_automl.data import weighted_sum
from awe_automl.estimators.dealt_rows import DealtRows
from awe_automl.estimators.tables.settings import TableSettings
from awe_automl.parameters import given_or

# From this many observations on, choices made on held-out rows hardly spoil them as judges.
_MANY_ROWS = 8000
# More rows than these would judge no better, and rank candidates little better.
MOST_JUDGES, _LEAST_PROBED, _ROWS_FOR_ONE_PROBED = 50_000, 60_000, 8
MOST_SWEEPS, _MOST_SWEEPS_A_STEP = 1000, 10
# Each class steps as if the others stood still, and has only a share of the rows' curvature.
_RATE_OF_MANY_CLASSES = 0.5
_L2_OF_TWO_CLASSES, _L2_OF_MANY_CLASSES, _L2_OF_NUMBERS = 2.0, 1.0, 8.0
# For pairs and triples, an axis has `factor * rows ** (1 / order)` places, within these limits.
_AXES = {2: (0.7, 6, 32), 3: (0.8, 4, 12)}  # order: (factor, least, most)
# A cell has a value for each class, so many classes get fewer cells.
_MOST_VALUES = 20_000


class _Pace(NamedTuple):
    rate: float
    n_steps: int  # from one pass over the rows, which costs more the more there are
    patience: int  # in sweeps


# (observations from which it applies, pace)
_PACES = ((_MANY_ROWS, _Pace(0.25, 4, 2)), (2000, _Pace(0.3, 3, 2)), (0, _Pace(0.2, 1, 4)))
# How many pairs and triples each fold tries.
_PICKS_FOR_MANY, _PICKS_FOR_FEW = (30, 25), (10, 6)


class Plan(NamedTuple):
    step: _core.StepSettings
    speed: float  # the rate, over the usual one
    patience: int
    most_sweeps: int
    sweeps_a_step: int  # that callbacks hear of; their rates add up to about 1
    axis_sizes: tuple[int, ...]  # for pairs, and for triples
    n_picks: tuple[int, ...]  # likewise
    n_probed: int  # the last so many rows rank the candidates
    # Whether no judge is among those, so that all folds may pick the same ones.
    picks_together: bool
    has_many_rows: bool


def _axis_size(order: int, n_rows: int, n_classes: int) -> int:
    factor, least, most = _AXES[order]
    affordable = (_MOST_VALUES / max(n_classes, 1)) ** (1 / order)
    return int(max(least, min(factor * n_rows ** (1 / order), affordable, most)))


def plan_for(rows: DealtRows, settings: TableSettings) -> Plan:
    observations = rows.design.observations
    n_rows, n_classes = round(observations.sum()), rows.training.n_classes
    pace = next(pace for least, pace in _PACES if n_rows >= least)
    usual_rate = pace.rate * (_RATE_OF_MANY_CLASSES if n_classes > 2 else 1)
    rate = given_or(settings.learning_rate, usual_rate)
    l2 = {0: _L2_OF_NUMBERS, 2: _L2_OF_TWO_CLASSES}.get(n_classes, _L2_OF_MANY_CLASSES)
    most_rate = settings.loss.rate_an_observation * max(n_rows, 1)
    row_weight = max(weighted_sum(observations, observations) / observations.sum(), 1.0)
    n_probed = max(_LEAST_PROBED, len(rows) // _ROWS_FOR_ONE_PROBED)
    return Plan(
        step=_core.StepSettings(
            rate, pace.n_steps, given_or(settings.l2_regularization, l2), row_weight
        ),
        speed=rate / usual_rate,
        patience=pace.patience,
        most_sweeps=math.ceil(min(MOST_SWEEPS, most_rate / rate)),
        sweeps_a_step=min(math.ceil(1 / (rate * pace.n_steps)), _MOST_SWEEPS_A_STEP),
        axis_sizes=tuple(_axis_size(order, n_rows, n_classes) for order in (2, 3)),
        n_picks=_PICKS_FOR_MANY if n_rows >= _MANY_ROWS else _PICKS_FOR_FEW,
        n_probed=n_probed,
        picks_together=len(rows) >= MOST_JUDGES + n_probed,
        has_many_rows=n_rows >= _MANY_ROWS,
    )
