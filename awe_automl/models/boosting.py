"""How a boosted lattice is sized, and when it stops. Every rule here follows the data's shape."""

from typing import Any

import numpy as np

from awe_automl import _core
from awe_automl.models.branched import ALWAYS, Steps
from awe_automl.models.training import Training

_ROUNDS_A_STEP = 10
_MOST_ROWS = 200_000  # that one round picks its conditions from
_LEAST_SCANNED = 4096  # a large node picks its condition from a sample of its rows
# The mean of several members overfits later than each of them does.
_EXTRA_ROUNDS = 1.25


def _automatic(n_rows: int, n_classes: int) -> dict[str, Any]:
    return {
        "learning_rate": 0.1 if n_classes <= 10 else 0.2,
        # One branch serves all classes, so it needs leaves for each.
        "max_depth": 6 + int(np.log2(max(n_classes, 4) / 4)),
        "node_split_fraction": 0.6 if n_classes <= 10 else 0.3,
        "n_min_to_add_leaf": 4 if n_rows >= 100 else 2,
        "l2_regularization": 0.5,
        "n_members": 5 if n_rows < 2000 else 4 if n_rows * max(n_classes, 2) < 100_000 else 1,
        "cuts": "random" if n_rows < 2000 else "best",
    }


def boost(
    training: Training,
    rows: _core.DistinctRows,
    options: dict[str, Any],
    n_threads: int,
    steps: Steps,
) -> tuple[_core.Booster, int]:
    """Return the booster, and the number of rounds to keep."""
    n_rows, most_rounds = len(rows), options["n_estimators"]
    automatic = _automatic(n_rows, training.n_classes)
    # Too few rows say nothing when they are held out.
    stops_early = options["early_stopping"] and n_rows >= 20
    if not stops_early:
        automatic["n_members"] = 1
        most_rounds = min(most_rounds, 100) if options["early_stopping"] else most_rounds
    options = options | {
        name: value for name, value in automatic.items() if options[name] == "auto"
    }
    n_members, max_nodes = options["n_members"], options["max_nodes"]
    n_members = min(n_members, (max_nodes - 1) // 2)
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
        rows,
        split,
        learning_rate=options["learning_rate"],
        subsample=options["subsample"],
        max_rows=_MOST_ROWS,
        max_nodes=nodes_a_round + 1,
        n_folds=(max(n_members, 4) if n_members > 1 else 10) if stops_early else 0,
        n_members=n_members,
        advice=options["advice"],
        advice_strength=options["advice_strength"],
        advice_margin=options["advice_margin"],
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
    return booster, min(len(losses), round(best * (_EXTRA_ROUNDS if n_members > 1 else 1)))
