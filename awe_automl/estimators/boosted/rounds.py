"""How a boosted lattice is sized, and when it stops. Every rule here follows the data's shape."""

from typing import Any, NamedTuple

import numpy as np

from awe_automl import _core
from awe_automl.estimators.averaged.calibrating import trust_in
from awe_automl.estimators.dealt_rows import DealtRows
from awe_automl.estimators.tree_fitting import ALWAYS, Steps
from awe_automl.holdout.design import MOST_FOLDS, Judges

_ROUNDS_A_STEP = 10
_MOST_ROWS = 200_000  # that one round picks its conditions from
_LEAST_SCANNED = 4096  # a large node picks its condition from a sample of its rows
_MOST_SCORED = 20_000  # for `validation_`
# The mean of several members overfits later than each of them does.
_EXTRA_ROUNDS = 1.25
# A few held-out rows can agree by luck. So the rates of all rounds add up to at most this much for
# each observation, which leaves a clean split about as sure as Laplace's rule would be.
_RATE_AN_OBSERVATION = 0.5
# Where nothing can be held out, they add up to at most this.
_UNJUDGED_RATE = 3


def _automatic(n_rows: int, n_classes: int, is_thin: bool) -> dict[str, Any]:
    is_small = n_rows * max(n_classes, 2) < 100_000
    return {
        "learning_rate": 0.1 if n_classes <= 10 else 0.2,
        # One branch serves all classes, so it needs leaves for each.
        "max_depth": 6 + int(np.log2(max(n_classes, 4) / 4)),
        "node_split_fraction": 0.6 if n_classes <= 10 else 0.3,
        "n_min_to_add_leaf": 4 if n_rows >= 100 else 2 if n_rows >= 8 else 1,
        "l2_regularization": 0.5,
        "n_members": 5 if n_rows < 2000 else 4 if is_small or is_thin else 1,
        "cuts": "random" if n_rows < 2000 else "best",
    }


class Boost(NamedTuple):
    booster: _core.Booster
    n_rounds: int  # to keep
    judges: Judges | None  # a sample of the pieces that its members held out


def boost(rows: DealtRows, options: dict[str, Any], n_threads: int, steps: Steps) -> Boost:
    """Grow rounds until the judges' loss stalls, or a limit is reached."""
    training, design, n_rows = rows.training, rows.design, len(rows)
    automatic = _automatic(n_rows, training.n_classes, design.is_thin and rows.given is None)
    stops_early = options["early_stopping"] and (design.can_hold_out or rows.given is not None)
    holds_out = stops_early and rows.given is None
    if not stops_early:
        automatic["n_members"] = 1
    options = options | {
        name: value for name, value in automatic.items() if options[name] == "auto"
    }
    most_rounds, max_nodes = options["n_estimators"], options["max_nodes"]
    if options["early_stopping"]:
        most_rate = (
            _RATE_AN_OBSERVATION * design.observations.sum() if training.n_classes else np.inf
        )
        most_rate = most_rate if stops_early else min(most_rate, _UNJUDGED_RATE)
        most_rounds = int(min(most_rounds, np.ceil(most_rate / options["learning_rate"])))
    n_members = min(options["n_members"], (max_nodes - 1) // 2)
    n_folds = max(n_members, 4) if n_members > 1 else MOST_FOLDS
    judges = rows.judges(n_members * stops_early, n_folds)
    split = _core.SplitSettings(
        options["max_depth"],
        options["node_split_fraction"],
        options["n_min_to_add_leaf"],
        ALWAYS if options["cuts"] == "random" else 0,
        max(_LEAST_SCANNED, n_rows // 8, training.sample_size(100)),
        options["l2_regularization"],
        options["monotonic_cst"],
    )
    nodes_a_round = max(
        2, min(2 ** min(options["max_depth"] + 1, 30) - 2, max_nodes // (20 * n_members))
    )
    booster = _core.Booster(
        rows.core,
        split,
        learning_rate=options["learning_rate"],
        subsample=options["subsample"],
        max_rows=_MOST_ROWS,
        max_nodes=nodes_a_round + 1,
        n_folds=n_folds if holds_out else 0,
        n_members=n_members,
        advice=options["advice"],
        advice_strength=options["advice_strength"],
        advice_margin=options["advice_margin"],
        judging_weights=np.bincount(judges.pieces, judges.weights, len(rows.values)).astype(float),
        n_threads=n_threads,
    )
    patience = min(100, max(10, round(2 / options["learning_rate"])))
    losses: list[float] = []
    best = 0
    for _ in steps(-(-most_rounds // _ROUNDS_A_STEP)):
        affordable = (max_nodes - booster.n_nodes) // (nodes_a_round * n_members)
        n_new = min(_ROUNDS_A_STEP, most_rounds - len(losses), affordable)
        losses += booster.advance(n_new, n_threads)
        best = int(np.argmin(losses)) + 1 if stops_early and losses else len(losses)
        stalled = (
            stops_early
            and len(losses) > patience
            and min(losses[:-patience]) - min(losses) <= 1e-4 * losses[0]
        )
        if stalled or n_new == 0:
            break
    kept = best * (_EXTRA_ROUNDS if n_members > 1 else 1)
    if stops_early and losses:
        # For a number, half the relative fall in squared error is the gain in log-likelihood.
        gain = (losses[0] - min(losses)) / (1 if training.n_classes else 2 * losses[0] or 1)
        kept *= trust_in(gain * judges.observations.sum())
    n_rounds = min(len(losses), max(1, round(kept)))
    return Boost(
        booster, n_rounds, rows.judges(n_members, n_folds, _MOST_SCORED) if holds_out else None
    )
