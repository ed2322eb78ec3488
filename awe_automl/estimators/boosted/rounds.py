"""How a boosted lattice is sized, and when it stops. Every rule here follows the data's shape."""

from typing import NamedTuple

import numpy as np

from awe_automl import _core
from awe_automl.estimators.dealt_rows import DealtRows
from awe_automl.estimators.losses import Loss
from awe_automl.estimators.progress import Steps
from awe_automl.estimators.tree_fitting import UNLIMITED
from awe_automl.estimators.trust import trust_in
from awe_automl.holdout.design import MOST_FOLDS, Judges

_ROUNDS_A_STEP = 10  # between looks at the loss and calls of the callbacks
_MOST_ROWS = 200_000  # that one round picks its conditions from
# A large node picks its condition from a sample: at least so many rows, an eighth of all, and 100
# of the rarest class.
_LEAST_SCANNED, _SCANNED_DIVISOR, _RAREST_SCANNED = 4096, 8, 100
_MOST_SCORED = 20_000  # for `validation_`
# Members that each hold out a fold should still learn from three quarters of the rows.
_LEAST_FOLDS = 4
# A small budget of nodes is spread over at least so many rounds.
_LEAST_ROUNDS = 20
# The loss has stalled if rounds whose rates add up to this, within the limits on their number,
# took less than this share off it.
_PATIENT_RATE, _LEAST_PATIENCE, _MOST_PATIENCE, _STALLED = 2, 10, 100, 1e-4
# The mean of several members overfits later than each of them does.
_EXTRA_ROUNDS = 1.25
# Where nothing can be held out, the rates of all rounds add up to at most this.
_UNJUDGED_RATE = 3


class BoostSettings(NamedTuple):
    """The estimator's parameters, with each "auto" worked out."""

    loss: Loss
    n_estimators: int
    learning_rate: float
    max_depth: int
    node_split_fraction: float
    random_cuts: bool
    n_min_to_add_leaf: int
    subsample: float
    l2_regularization: float
    early_stopping: bool
    n_members: int
    # A direction for each feature, or none.
    monotonic: list[int]
    advice: list[int]
    advice_strength: float
    advice_margin: float
    max_nodes: int


class Boost(NamedTuple):
    booster: _core.Booster
    n_rounds: int  # to keep
    judges: Judges | None  # a sample of the pieces that its members held out


def can_stop_early(rows: DealtRows) -> bool:
    return rows.design.can_hold_out or rows.given is not None


def _most_rounds(rows: DealtRows, settings: BoostSettings) -> int:
    if not settings.early_stopping:
        return settings.n_estimators
    most_rate = settings.loss.rate_an_observation * float(rows.design.observations.sum())
    if not can_stop_early(rows):
        most_rate = min(most_rate, _UNJUDGED_RATE)
    return int(min(settings.n_estimators, np.ceil(most_rate / settings.learning_rate)))


def _split_settings(rows: DealtRows, settings: BoostSettings) -> _core.SplitSettings:
    return _core.SplitSettings(
        max_depth=settings.max_depth,
        feature_fraction=settings.node_split_fraction,
        min_leaf_rows=settings.n_min_to_add_leaf,
        random_cut_rows=UNLIMITED if settings.random_cuts else 0,
        max_scanned_rows=max(
            _LEAST_SCANNED,
            len(rows) // _SCANNED_DIVISOR,
            rows.training.sample_size(_RAREST_SCANNED),
        ),
        l2=settings.l2_regularization,
        monotonic=settings.monotonic,
    )


def _has_stalled(losses: list[float], learning_rate: float) -> bool:
    patience = min(_MOST_PATIENCE, max(_LEAST_PATIENCE, round(_PATIENT_RATE / learning_rate)))
    return len(losses) > patience and min(losses[:-patience]) - min(losses) <= _STALLED * losses[0]


def _rounds_to_keep(
    losses: list[float], settings: BoostSettings, judges: Judges, n_members: int
) -> int:
    """Those up to the least held-out loss, and fewer if the gain may be chance."""
    kept = (int(np.argmin(losses)) + 1) * (_EXTRA_ROUNDS if n_members > 1 else 1)
    gain = settings.loss.gain(losses[0], min(losses))
    kept *= trust_in(gain * judges.observations.sum())
    return min(len(losses), max(1, round(kept)))


def boost(rows: DealtRows, settings: BoostSettings, n_threads: int, steps: Steps) -> Boost:
    """Grow rounds until the judges' loss stalls, or a limit is reached."""
    stops_early = settings.early_stopping and can_stop_early(rows)
    holds_out = stops_early and rows.given is None
    most_rounds, max_nodes = _most_rounds(rows, settings), settings.max_nodes
    n_members = min(settings.n_members, (max_nodes - 1) // 2)
    n_folds = max(n_members, _LEAST_FOLDS) if n_members > 1 else MOST_FOLDS
    judges = rows.judges(n_members * stops_early, n_folds)
    full_tree = min(2 ** (settings.max_depth + 1), UNLIMITED // 2) - 2
    nodes_a_round = max(2, min(full_tree, max_nodes // (_LEAST_ROUNDS * n_members)))
    booster = _core.Booster(
        rows.core,
        settings.loss.core,
        _split_settings(rows, settings),
        learning_rate=settings.learning_rate,
        subsample=settings.subsample,
        max_rows=_MOST_ROWS,
        max_nodes=nodes_a_round + 1,
        n_folds=n_folds if holds_out else 0,
        n_members=n_members,
        advice=settings.advice,
        advice_strength=settings.advice_strength,
        advice_margin=settings.advice_margin,
        judging_weights=np.bincount(judges.pieces, judges.weights, len(rows.values)).astype(float),
        n_threads=n_threads,
    )
    losses: list[float] = []
    for _ in steps(-(-most_rounds // _ROUNDS_A_STEP)):
        affordable = (max_nodes - booster.n_nodes) // (nodes_a_round * n_members)
        n_new = min(_ROUNDS_A_STEP, most_rounds - len(losses), affordable)
        losses += booster.advance(n_new, n_threads)
        if n_new == 0 or (stops_early and _has_stalled(losses, settings.learning_rate)):
            break
    n_rounds = (
        _rounds_to_keep(losses, settings, judges, n_members)
        if stops_early and losses
        else len(losses)
    )
    return Boost(
        booster, n_rounds, rows.judges(n_members, n_folds, _MOST_SCORED) if holds_out else None
    )
