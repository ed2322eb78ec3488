import re

import numpy as np
import pandas as pd
import pytest

from awe_automl import AWEClassifier, Condition
from tests.reference import meeting
from tests.support import CLASSIFIERS, LATTICES, REGRESSORS, SHARED, fitted, make, shared

DATA_SETS = sorted(
    str(path.relative_to(SHARED))
    for pattern in ("*/*.csv.gz", "advice/*/train_0.csv.gz")
    for path in SHARED.glob(pattern)
)


def check_exact(model, X, y, n_lines):
    rows = X.iloc[:: max(1, len(X) // 60)]
    explanation = model.explain(rows)
    total = (
        explanation.base_values + explanation.contributions.sum(axis=1) + explanation.calibration
    )
    np.testing.assert_allclose(total, explanation.predictions, atol=1e-9, rtol=0)
    method = {"probability": "predict_proba", "log-odds": "decision_function", "target": "predict"}
    expected = getattr(model, method[explanation.units])(rows).reshape(len(rows), -1)
    assert np.array_equal(explanation.predictions[:, -expected.shape[1] :], expected)
    lines = explanation.combinations(1)
    assert lines["conditions"].map(frozenset).is_unique
    assert lines["weight"].sum() == pytest.approx(1)
    assert lines["contribution"].sum() == pytest.approx(
        explanation.contributions[1, :, explanation.output(1)].sum()
    )
    for _, line in lines.iloc[:: max(1, len(lines) // n_lines)].iterrows():
        met = meeting(X, line["conditions"])
        assert met.sum() == line["n"]
        assert meeting(rows.iloc[[1]], line["conditions"]).all()
        if explanation.units == "target":
            assert line["mean"] == pytest.approx(y[met].mean())
        else:
            assert line[f"n_{model.classes_[0]}"] == (y[met] == model.classes_[0]).sum()


@pytest.mark.parametrize("name", LATTICES)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_terms_sum_and_counts_are_true(name, n_classes, base):
    X, y = base
    random = np.random.default_rng(0)
    X["charge"] = X["charge"].mask(random.random(500) < 0.1)
    X["plan"] = X["plan"].mask(random.random(500) < 0.1)
    X["town"] = pd.Categorical(random.zipf(1.4, 500) % 90)
    X["joined"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(X["tenure"] * 30, "D")
    y = y.mask((X["tenure"] > 55) & (n_classes == 3), "left")
    check_exact(*fitted(name, X, y), n_lines=150)


@pytest.mark.parametrize("path", DATA_SETS or ["absent"])
def test_exact_on_public_data(path):
    X = pd.read_csv(shared(path), keep_default_na=False, na_values=[""])
    y = X.pop(X.columns[-1])
    numeric = path.startswith("regression") or (path.startswith("advice") and y.nunique() > 2)
    cheaper = {
        "AWE_ML": {"max_depth": 3},
        "AWEBoostClassifier": {"n_estimators": 30},
        "AWEBoostRegressor": {"n_estimators": 30},
    }
    for name in REGRESSORS if numeric else CLASSIFIERS:
        check_exact(make(name, **cheaper.get(name, {})).fit(X, y), X, y, n_lines=10)


def test_weighted_counts_are_summed_weights(base):
    X, y = base
    weights = np.random.default_rng(0).uniform(0, 3, 500)
    lines = AWEClassifier().fit(X, y, weights).explain(X).combinations(0)[:50]
    np.testing.assert_allclose(
        lines["n"], [weights[meeting(X, own)].sum() for own in lines["conditions"]]
    )


def test_without_calibration_a_prediction_is_an_average_of_frequencies(base):
    X, y = base
    explanation = AWEClassifier(calibrate=False, n_max_classify=50).fit(X, y).explain(X)
    lines = explanation.combinations(0, "churn")
    assert lines["weight"] @ lines["frequency"] == pytest.approx(explanation.predictions[0, 0])
    assert np.abs(explanation.calibration).max() < 1e-12


def test_reasons_are_short_distinct_sentences(base):
    X, y = base
    explanation = AWEClassifier().fit(X, y).explain(X)
    reasons = explanation.reasons(0)
    pattern = r".+: [\d,]+ of [\d,]+ have status = \w+ \([\d.]+%, against \d+% overall"
    pattern += r".*; 95% interval .+\), [+-]0\.\d+"
    assert all(re.fullmatch(pattern, text) for text in reasons["reason"])
    assert all(text in str(reasons) for text in reasons["reason"])
    assert (
        (reasons["low"] <= reasons["frequency"] + 1e-12)
        & (reasons["frequency"] <= reasons["high"] + 1e-12)
    ).all()
    assert reasons["conditions"].map(lambda own: frozenset(c.feature for c in own)).is_unique
    assert reasons["conditions"].map(len).median() <= 3
    assert not re.search(r"tenure (<=|>) \d+\.", str(reasons))


def test_unseen_values_and_thin_evidence_are_said(base):
    X, y = base
    model = AWEClassifier().fit(X, y)
    odd = X.head(1).assign(plan="student", charge=np.nan)
    assert "plan is student, which is unseen" in str(model.explain(odd).reasons(0))
    assert "charge is missing" in str(model.explain(odd).notes(0))
    assert "little evidence" in str(AWEClassifier().fit(X[:12], y[:12]).explain(X).notes(0))
    assert np.mean([not model.explain(X).notes(row) for row in range(40)]) > 0.7


def test_words_among_numbers_have_true_counts(base):
    X, y = base
    X["charge"] = (
        X["charge"].astype(object).mask((y == "churn") & (X["tenure"] % 3 == 0), "refused")
    )
    explanation = AWEClassifier().fit(X, y).explain(X)
    row = int(np.argmax(X["charge"] == "refused"))
    assert "refused" in str(explanation.reasons(row))
    for own in (row, 0):
        for conditions, n in explanation.combinations(own)[["conditions", "n"]].to_numpy()[:60]:
            assert (
                np.all(
                    [c.matches(X[c.feature]) for c in conditions] or [[True] * 500], axis=0
                ).sum()
                == n
            )
    assert Condition("x", 1, 2, ("a",)).matches([1, 2, "a", "b", None]).tolist() == [
        False,
        True,
        True,
        False,
        False,
    ]


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_the_model_as_a_whole(name):
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.uniform(-1, 1, (3000, 5)), columns=list("abcde"))
    model = make(name).fit(X, (X["a"] > 0) & (X["b"] > 0))
    assert model.feature_importances_.sum() == pytest.approx(1)
    assert model.feature_importances_[:2].sum() > 0.8
    assert model.feature_pairs(1)[["first", "second"]].to_numpy().tolist() == [["a", "b"]]
    effects = model.feature_effects("a")
    assert effects["n"].sum() == 3000
    assert effects["effect"].iloc[0] < 0 < effects["effect"].iloc[-1]
    top = model.top_combinations(3)
    assert [meeting(X, own).sum() for own in top["conditions"]] == top["n"].tolist()
    assert top["reason"][0] in str(model.describe())
    assert "<table" in model.describe()._repr_html_()


def test_effects_match_mean_contributions_when_features_are_independent():
    random = np.random.default_rng(0)
    X = random.integers(0, 6, (6000, 3))
    model = make("AWERegressor").fit(X, X[:, 0] ** 2 + X[:, 0] * X[:, 1] + random.normal(size=6000))
    means = pd.Series(model.explain(X).contributions[:, 0, 0]).groupby(X[:, 0]).mean()
    np.testing.assert_allclose(model.feature_effects(0)["effect"], means, atol=0.5)


def test_to_shap_keeps_the_sum(base):
    X, y = base
    model = AWEClassifier().fit(X, y)
    converted = model.explain(X).to_shap()
    np.testing.assert_allclose(
        converted.base_values + converted.values.sum(axis=1), model.predict_proba(X)
    )
    assert converted.data[0, 2] == X["plan"][0]
