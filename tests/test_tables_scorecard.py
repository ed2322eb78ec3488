import pickle

import numpy as np
import pytest

from awe_automl import AWETableClassifier
from tests.planted import met_lines, mixed_frame, planted, with_unseen

TERMS = [("amount",), ("age",), ("kind",), ("shop",), ("level",)]


@pytest.fixture(scope="module")
def model():
    return planted(*mixed_frame(2), TERMS, class_weight={"p": 4})


@pytest.mark.parametrize(
    "scale", [{}, {"label": "p"}, {"points": -10, "odds": 0.5, "pdo": 5000, "label": "q"}]
)
def test_whole_points_give_the_score_within_their_rounding(model, scale):
    rows, card = with_unseen(mixed_frame(2)[0]), model.scorecard(**scale)
    points, odds, pdo, label = (
        {"points": 600, "odds": 50, "pdo": 20, "label": "q"} | scale
    ).values()
    chance = model.predict_proba(rows)[:, "pq".index(label)]
    expected = points + pdo * np.log2((1 - chance) / chance / odds)
    met = met_lines(card, rows)
    assert card["points"].dtype == np.int64
    assert (np.abs(card["points"].to_numpy() @ met - expected) <= met.sum(axis=0) / 2).all()


def test_the_base_comes_first_and_each_line_has_its_rows(model):
    (X, y), card = mixed_frame(2), model.scorecard(label="p")
    assert list(card.columns) == ["feature", "conditions", "n", "frequency", "points"]
    assert list(card["feature"].unique()) == ["(base)", *(name for (name,) in model.terms_)]
    met = met_lines(card, X)
    np.testing.assert_allclose(card["n"], met.sum(axis=1))
    np.testing.assert_allclose(card["n"] * card["frequency"], met @ (y == "p").to_numpy(float))


def test_it_prints_whole_and_in_words(model):
    card = model.with_effect("age", (30, 45), -np.log(2)).scorecard()
    text = " ".join(str(card).split())
    assert "600 points are odds of 50 to 1 against y = q" in text
    assert "meets no line scores 0" in text
    (line,) = (line for line in str(card).splitlines() if line.endswith("30 < age <= 45"))
    assert line.split()[0] == "+20"
    shops = model.model_.binning.features[3].categories
    assert set(shops) <= set(text.replace(",", "").split())
    for shown in (
        card.to_csv(),
        repr(card[["conditions"]]),
        repr(pickle.loads(pickle.dumps(card))),
    ):
        assert "30 < age <= 45" in shown
    assert "30 &lt; age &lt;= 45" in card._repr_html_()


def test_a_fit_of_single_features_has_one(base):
    card = AWETableClassifier(max_order=1).fit(*base).scorecard(label="churn")
    plans = card[card["feature"] == "plan"]
    assert str(plans["conditions"][plans["points"].idxmin()]) == "plan is monthly"


def test_a_model_of_no_table_has_base_points():
    assert len(planted(*mixed_frame(2), []).scorecard()) == 1


@pytest.mark.parametrize(("n_classes", "terms"), [(0, TERMS), (3, TERMS), (2, [("age", "kind")])])
def test_other_models_are_told_what_to_fit(n_classes, terms):
    with pytest.raises(ValueError, match="max_order=1"):
        planted(*mixed_frame(n_classes), terms).scorecard()


@pytest.mark.parametrize(
    "scale", [{"odds": 0}, {"pdo": -1}, {"pdo": 1e300}, {"points": np.nan}, {"points": "600"}]
)
def test_a_wrong_scale_is_named(model, scale):
    with pytest.raises(ValueError, match=next(iter(scale))):
        model.scorecard(**scale)
