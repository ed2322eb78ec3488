import numpy as np
import pytest

from awe_automl import drift
from tests.support import COUNTED, fitted, make_base


@pytest.mark.parametrize("name", COUNTED)
def test_only_what_moved_is_flagged(name, base):
    model, _, _ = fitted(name, *base)
    X, _ = make_base(1000, seed=1)
    assert (drift(model, X).features["shift"] == "none").all()
    X["tenure"] += 30
    X.loc[:199, "plan"] = "student"
    X.loc[:49, "charge"] = np.nan
    result = drift(model, X)
    assert result.features.loc[["tenure", "plan", "paperless"], "shift"].tolist() == [
        "major",
        "major",
        "none",
    ]
    assert (result.features.loc["plan", "unseen"], result.features.loc["charge", "missing"]) == (
        0.2,
        0.05,
    )
    assert result.features.loc["charge", "unseen"] == 0
    assert abs(result.predictions["shift"].iloc[0]) > 0.05


def test_the_index_follows_its_formula(base):
    model, X, _ = fitted("AWEClassifier", *base)
    before, after = (
        np.array([1 - X["paperless"].mean(), X["paperless"].mean()]),
        np.array([0.8, 0.2]),
    )
    psi = drift(model, X.assign(paperless=np.arange(500) < 100)).features.loc["paperless", "psi"]
    assert psi == pytest.approx((after - before) @ np.log(after / before))
