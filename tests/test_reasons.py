"""A reason is a feature's whole contribution, beside a true count of rows that are like it."""

import re

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

from awe_automl import AWEBoostClassifier, AWEBoostRegressor, AWETableClassifier, AWETableRegressor
from tests.reference import meeting
from tests.support import COUNTED, HOLDING_OUT, classifiers, fitted, regressors


def sentence(explanation, row, feature, **options):
    return explanation.reasons(row, 99, **options).set_index("feature")["reason"][feature]


@pytest.mark.parametrize("name", COUNTED)
def test_reasons_are_the_bars_of_the_waterfall(name, base):
    model, X, _ = fitted(name, *base)
    explanation = model.explain(X[:5])
    for row in range(5):
        reasons, ax = explanation.reasons(row, top=2), explanation.plot(row, top=2)
        widths = [bar.get_width() for bar in ax.patches]
        assert widths[:2] == pytest.approx(reasons["contribution"].tolist())
        assert sum(widths[2:]) == pytest.approx(reasons.rest, abs=1e-9)
        bars = [label.get_text().split(" = ")[0] for label in ax.get_yticklabels()[1:3]]
        assert bars == reasons["feature"].tolist()
        assert reasons["value"].tolist() == [X[feature][row] for feature in bars]
        pyplot.close(ax.figure)


@pytest.mark.parametrize("method", ["auto", "shapley"])
@pytest.mark.parametrize("name", HOLDING_OUT)
def test_a_reason_opens_into_counts_that_sum_to_it(name, method, base):
    model, X, _ = fitted(name, *base)
    explanation = model.explain(X[:3], method=method)
    for feature, contribution in explanation.reasons(2)[["feature", "contribution"]].to_numpy():
        lines = explanation.combinations(2, feature=feature)
        assert lines["contribution"].sum() == pytest.approx(contribution, abs=1e-9)
        for conditions, n in lines[["conditions", "n"]].to_numpy()[:20]:
            assert not conditions or feature in [condition.feature for condition in conditions]
            assert meeting(X, conditions).sum() == n
    with pytest.raises(ValueError, match=r"feature.*'height'"):
        explanation.combinations(0, feature="height")


@classifiers
def test_a_sentence_has_the_value_the_count_and_the_unit(Model, rng):
    X = pd.DataFrame({"months late": rng.integers(0, 4, 4000), "age": rng.integers(20, 70, 4000)})
    y = pd.Series(rng.random(4000) < 0.05 + 0.22 * X["months late"], name="default")
    late, row = X["months late"] == 3, int(np.argmax(X["months late"] == 3))
    reasons = Model().fit(X, y).explain(X).reasons(row, top=1)
    counts = (
        f"months late is 3: of {late.sum():,} rows with the value 3, {y[late].sum():,} have "
        f"default = True ({y[late].mean():.0%}, against {y.mean():.0%} overall), "
    )
    heading, first, last = str(reasons).splitlines()
    assert heading.startswith(f"Row {row}: default = True has a probability of")
    assert re.fullmatch(rf"  1\. {re.escape(counts)}\+\d\.\d\d (log-odds|in probability)", first)
    assert last.startswith("  The rest")


@regressors
def test_rows_that_contribute_differently_share_no_band(Model, rng):
    X = pd.DataFrame({"dose": rng.uniform(0, 100, 6000).round(1)})
    y = np.where(X.dose > 97, 60, 0) + np.where(X.dose > 41.3, 30, 0) + X.dose / 10
    explanation = Model().fit(X, y + rng.normal(size=6000)).explain(X[:400])
    lines = pd.concat([explanation.reasons(row) for row in range(400)], ignore_index=True)
    spreads = lines.groupby("conditions", sort=False)["contribution"].agg(np.ptp)
    assert len(spreads) > 10
    assert spreads.quantile(0.9) < 1.5
    assert (lines["mean"] - y[:400]).abs().quantile(0.98) < 1.5


@pytest.mark.parametrize("name", HOLDING_OUT)
def test_bands_do_not_depend_on_the_seed(name, base):
    explanations = [fitted(name, *base, random_state=seed)[0].explain(base[0]) for seed in (0, 1)]
    for row in range(20):
        first, second = (each.reasons(row).set_index("feature") for each in explanations)
        both = first.index.intersection(second.index)
        assert len(both) > 1
        assert first["conditions"][both].equals(second["conditions"][both])


@pytest.mark.parametrize("name", COUNTED)
def test_only_a_missing_value_is_said_to_be_missing(name, base):
    X, y = base
    X["charge"] = X["charge"].mask((y == "churn") & (X.index % 3 == 0))
    X["plan"] = X["plan"].mask(X.index % 7 == 0)
    explanation = fitted(name, X, y)[0].explain(X)
    for row in range(60):
        reasons = explanation.reasons(row)
        gaps = X.columns[X.iloc[row].isna()]
        for feature, conditions, text in reasons[["feature", "conditions", "reason"]].to_numpy():
            assert all(condition.missing == (feature in gaps) for condition in conditions)
            assert "or missing" not in text
            assert set(re.findall(r"(plan|charge) is missing", text)) <= set(gaps)


@pytest.mark.parametrize("Model", [AWEBoostRegressor, AWETableRegressor])
def test_a_band_that_points_the_other_way_gets_its_condition(Model, rng):
    X = pd.DataFrame({"drug": rng.choice(["A", "B"], 4000), "child": rng.random(4000) < 0.2})
    y = (X.drug == "A") * np.where(X.child, -6, 4) - 20 * X.child + rng.normal(size=4000)
    rows = pd.DataFrame({"drug": "A", "child": [True, False]})
    explanation = Model().fit(X, y).explain(rows)
    means = y[X.child & (X.drug == "A")].mean(), y[X.child].mean()
    cause = "but where child is True it lowers the prediction ({:.4g}, against {:.4g} there), -"
    assert cause.format(*means) in sentence(explanation, 0, "drug")
    assert "but" not in sentence(explanation, 1, "drug")


@pytest.mark.parametrize("Model", [AWEBoostClassifier, AWETableClassifier])
def test_a_band_that_other_features_account_for_says_so(Model, rng):
    ill = rng.integers(0, 5, 8000)
    X = pd.DataFrame({"ill": ill, "treated": rng.random(8000) < 0.1 + 0.2 * ill})
    died = 1.2 * ill - 1.2 * X.treated - 2 + rng.logistic(size=8000) > 0
    row = pd.DataFrame({"ill": [2], "treated": True})
    explanation = Model().fit(X, died.rename("died")).explain(row, method="shapley")
    assert died[X.treated].mean() > died.mean()
    text = sentence(explanation, 0, "treated", label=True)
    cause = r"but (given the other features|where .*ill.*) it lowers the chance( \(.+ there\))?, -"
    assert re.search(cause, text)


def test_no_reasons_leave_all_to_the_rest(base):
    explanation = AWETableClassifier().fit(*base).explain(base[0])
    output, reasons = explanation.output(0), explanation.reasons(0, top=0)
    assert reasons.empty
    assert reasons.rest == pytest.approx(
        explanation.predictions[0, output] - explanation.base_values[output]
    )
    with pytest.raises(ValueError, match="top"):
        explanation.reasons(0, top=-1)


def test_the_score_of_one_of_many_classes_stands_beside_its_rival(base):
    X, y = base
    model = AWETableClassifier().fit(X, y.mask(X["tenure"] > 55, "left"))
    scores = pd.Series(model.decision_function(X[:1])[0], model.classes_).sort_values()
    rival = f", and status = {scores.index[1]} scores {scores.iloc[1]:+.2f})"
    assert model.explain(X).summary(0).endswith(rival)


def test_small_numbers_are_written_in_full(rng):
    X = pd.DataFrame({"dose": rng.integers(1, 60, 3000) / 1e6})
    explanation = AWETableRegressor().fit(X, X.dose * 1e6).explain(pd.DataFrame({"dose": [3e-05]}))
    text = sentence(explanation, 0, "dose")
    assert re.match(r"dose is 0\.00003: .* over 0\.0000\d+ and up to 0\.0000\d+, ", text)


@classifiers
def test_the_rates_of_a_named_condition_are_true(Model, rng):
    X = pd.DataFrame({"age": rng.integers(18, 80, 9000), "dose": rng.integers(0, 40, 9000)})
    odds = np.where(X.age > 30, 0.12, -0.2) * (X.dose - 20) + 2 * (X.age <= 30)
    y = odds + rng.logistic(size=9000) > 0
    explanation = Model().fit(X, y).explain(X[X.age <= 30][:40])
    pattern = (
        r"where (age <= \d+) it \w+ the chance \((\d+%) with values (.+), against (\d+%) there"
    )
    texts = [sentence(explanation, row, "dose", label=True) for row in range(40)]
    causes = [found.groups() for text in texts if (found := re.search(pattern, text))]
    assert len(causes) > 3
    for condition, rate, extent, around in causes:
        ends = [int(end) for end in re.findall(r"\d+", extent)]
        low, high = ([0] * ("up to" in extent) + ends + [99])[:2]
        there = X.eval(condition)
        assert around == f"{y[there].mean():.0%}"
        assert rate == f"{y[there & X.dose.between(low, high)].mean():.0%}"


def test_summed_weights_are_not_called_rows(base):
    X, y = base
    model = AWETableClassifier().fit(X, y, np.full(500, 0.01))
    monthly = X.plan == "monthly"
    text = sentence(model.explain(X[monthly]), 0, "plan", label="churn")
    share = (y[monthly] == "churn").mean()
    assert f"of rows with that value (weighing {monthly.sum() / 100:g}), {share:.0%} have" in text


def test_a_moved_cut_off_and_a_class_that_is_a_number_are_named(base):
    X, y = base
    model = AWETableClassifier(decision_threshold=0.2).fit(X, (y == "churn").to_numpy(int))
    for label, cut_off in ((1, "20%"), (0, "80%")):
        pattern = rf"class {label} has a probability of [\d.]+%, against a cut-off of {cut_off} "
        assert re.match(pattern, model.explain(X).summary(0, label))
    assert "against a cut-off of" in str(model.counterfactuals(X[:1]))
