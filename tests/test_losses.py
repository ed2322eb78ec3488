"""The core's losses, at the boundary where Python chooses one."""

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.metrics import log_loss, mean_squared_error

from awe_automl import _core

N_ROWS, N_FOLDS = 120, 4


def make_rows(n_classes):
    """The core's rows, and their target. A class or a number mostly follows the one feature."""
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 6, (N_ROWS, 1)).astype(np.int16)
    y = (codes[:, 0] + rng.integers(0, 2, N_ROWS)) // 2 % (n_classes or 4) * 1.0
    rows = _core.TrainingRows(
        codes=codes,
        order=np.arange(N_ROWS),
        given_codes=codes[:0],
        shapes=[(6, 6)],
        features=[0],
        values=y,
        weights=np.ones(N_ROWS),
        tempered_values=y,
        observations=np.ones(N_ROWS),
        turns=np.arange(N_ROWS),
        n_classes=n_classes,
        unit=1,
        centre=0,
        deviation=1,
        grouped=False,
        seed=0,
    )
    return rows, y


def make_booster(rows, loss, judging_weights):
    return _core.Booster(
        rows,
        loss,
        _core.SplitSettings(2, 1, 1, 0, N_ROWS),
        learning_rate=0.3,
        subsample=1,
        max_rows=N_ROWS,
        max_nodes=7,
        n_folds=N_FOLDS,
        n_members=N_FOLDS,
        advice=[],
        advice_strength=0,
        advice_margin=0,
        judging_weights=judging_weights,
        n_threads=1,
    )


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_the_held_out_loss_is_that_of_the_held_out_scores(n_classes, rng):
    (rows, y), weights = make_rows(n_classes), rng.uniform(1, 5, N_ROWS)
    loss = _core.LogLoss(n_classes) if n_classes else _core.SquaredError()
    booster = make_booster(rows, loss, weights)
    for n_rounds, value in enumerate(booster.advance(3, 1), start=1):
        scores = booster.held_out_scores(n_rounds, np.arange(N_ROWS))
        if n_classes:
            chances = expit(scores) if n_classes == 2 else softmax(scores, axis=1)
            expected = log_loss(y, chances, sample_weight=weights)
        else:
            expected = mean_squared_error(y, scores, sample_weight=weights)
        assert value == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(("of_rows", "of_loss"), [(0, 2), (2, 0), (2, 3), (3, 2), (3, 4)])
def test_a_loss_must_suit_the_classes_of_the_rows(of_rows, of_loss):
    loss = _core.LogLoss(of_loss) if of_loss else _core.SquaredError()
    with pytest.raises(ValueError, match="does not suit"):
        make_booster(make_rows(of_rows)[0], loss, np.ones(N_ROWS))


def test_a_booster_needs_a_loss():
    with pytest.raises(TypeError):
        make_booster(make_rows(0)[0], None, np.ones(N_ROWS))


@pytest.mark.parametrize("n_classes", [-1, 0, 1])
def test_log_loss_needs_two_classes(n_classes):
    with pytest.raises(ValueError, match="two or more classes"):
        _core.LogLoss(n_classes)
