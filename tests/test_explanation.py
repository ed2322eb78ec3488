import re

import numpy as np
import pandas as pd
import pytest

from awe_automl import (
    AWEBoostRegressor,
    AWEClassifier,
    Condition,
)
from tests.reference import meeting
from tests.support import (
    CLASSIFIERS,
    COUNTED,
    COUNTED_CLASSIFIERS,
    HOLDING_OUT,
    REGRESSORS,
    SHARED,
    fitted,
    make,
    shared,
)

DATA_SETS = sorted(
    str(path.relative_to(SHARED))
    for pattern in ("*/*.csv.gz", "advice/*/train_0.csv.gz")
    for path in SHARED.glob(pattern)
)


def check_counts(lines, row, X, y):
    for _, line in lines.iterrows():
        met = meeting(X, line["conditions"])
        assert met.sum() == line["n"]
        assert meeting(row, line["conditions"]).all()
        if "mean" in line:
            assert line["mean"] == pytest.approx(y[met].mean(), nan_ok=True)
        else:
            assert line[f"n_{y.iloc[0]}"] == (y[met] == y.iloc[0]).sum()


def check_reasons(explanation, row, rows, X, y):
    output, reasons = explanation.output(row), explanation.reasons(row)
    move = explanation.predictions[row, output] - explanation.base_values[output]
    assert reasons["contribution"].sum() + reasons.rest == pytest.approx(move, abs=1e-9, rel=0)
    assert reasons["feature"].is_unique
    check_counts(reasons, rows.iloc[[row]], X, y)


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
    check_reasons(explanation, 1, rows, X, y)
    lines = explanation.combinations(1)
    assert lines["conditions"].map(frozenset).is_unique
    assert lines["weight"].sum() == pytest.approx(1)
    assert lines["contribution"].sum() == pytest.approx(
        explanation.contributions[1, :, explanation.output(1)].sum()
    )
    check_counts(lines.iloc[:: max(1, len(lines) // n_lines)], rows.iloc[[1]], X, y)


@pytest.mark.parametrize("name", COUNTED)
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
        "AWETableClassifier": {"max_order": 2, "learning_rate": 0.5},
    }
    for name in [*REGRESSORS, "AWETableRegressor"] if numeric else COUNTED_CLASSIFIERS:
        check_exact(make(name, **cheaper.get(name, {})).fit(X, y), X, y, n_lines=10)


def test_weighted_counts_are_summed_weights(base):
    X, y = base
    weights = np.random.default_rng(0).uniform(0, 3, 500)
    lines = AWEClassifier().fit(X, y, weights).explain(X).combinations(0)[:50]
    np.testing.assert_allclose(
        lines["n"], [weights[meeting(X, met)].sum() for met in lines["conditions"]]
    )


def test_without_calibration_a_prediction_is_an_average_of_frequencies(base):
    X, y = base
    explanation = AWEClassifier(calibrate=False, n_max_classify=50).fit(X, y).explain(X)
    lines = explanation.combinations(0, "churn")
    assert lines["weight"] @ lines["frequency"] == pytest.approx(explanation.predictions[0, 0])
    assert np.abs(explanation.calibration).max() < 1e-12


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
    for position in (row, 0):
        for conditions, n in explanation.combinations(position)[["conditions", "n"]].to_numpy()[
            :60
        ]:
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
    assert [meeting(X, met).sum() for met in top["conditions"]] == top["n"].tolist()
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


def test_conditions_match_cells_as_the_model_read_them(rng):
    price = rng.integers(50, 200, 400)
    X = pd.DataFrame({"price": [f"${p}" for p in price]})
    line = AWEClassifier().fit(X, price > 120).explain(X).reasons(0).iloc[0]
    assert np.all([c.matches(X[c.feature]) for c in line["conditions"]], axis=0).sum() == line["n"]


def test_a_row_outside_the_training_range_gets_a_note(rng):
    X = pd.DataFrame({"area": rng.uniform(500, 2000, 500)})
    model = AWEBoostRegressor().fit(X, 300 * X.area)
    assert "area" in " ".join(model.explain(pd.DataFrame({"area": [20_000]})).notes(0))


def test_a_model_no_better_than_a_constant_says_so(rng):
    X = rng.normal(size=(5000, 5))
    assert AWEClassifier().fit(X, rng.integers(0, 2, 5000)).explain(X[:1]).notes(0)


@pytest.mark.parametrize("name", COUNTED)
def test_conditions_read_any_spelling_as_the_model_does(name, rng):
    level = rng.integers(0, 300, 400)
    days = (pd.Timestamp("2020-01-01") + pd.to_timedelta(level, "D")).strftime("%d/%m/%Y")
    X = pd.DataFrame({"day": days, "rate": [f"{rate},5%" if rate % 9 else "NA" for rate in level]})
    X["paid"] = np.where(level > 100, "TRUE", "false")
    lines = (
        make(name).fit(X, level if name in REGRESSORS else level > 150).explain(X).combinations(0)
    )
    for conditions, n in lines[lines["n"] < 400][["conditions", "n"]].to_numpy()[:30]:
        assert (
            np.all(
                [condition.matches(X[condition.feature]) for condition in conditions], axis=0
            ).sum()
            == n
        )


@pytest.mark.parametrize("name", COUNTED)
def test_only_a_value_outside_the_training_range_gets_that_note(name, base):
    X, y = base
    model, X, _ = fitted(name, X.assign(day=pd.date_range("2020-01-01", periods=500)), y)
    notes = model.explain(X[:1].assign(charge=-40.0, day="2031-05-05")).notes(0)
    assert "charge is -40, outside the training range of about 20 to 120" in notes[0]
    assert "day is 2031-05-05, outside" in notes[1]
    explanation = model.explain(X.nlargest(3, "charge"))
    assert not re.search("outside|constant", str([explanation.notes(row) for row in range(3)]))


@pytest.mark.parametrize("name", HOLDING_OUT)
def test_noise_is_called_no_better_than_a_constant(name, rng):
    X = rng.normal(size=(1000, 5))
    model = make(name).fit(X, rng.integers(0, 3, 1000))
    assert "not clearly better than a constant" in model.explain(X).notes(0)[0]
