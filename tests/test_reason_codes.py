import numpy as np
import pandas as pd
import pytest

from awe_automl import AWEBoostClassifier, AWEBoostRegressor, AWETableClassifier
from tests.support import COUNTED, fitted, make_base


@pytest.fixture(scope="module")
def model():
    return AWEBoostClassifier().fit(*make_base())


def pushes(explanation, output=0):
    return pd.DataFrame(explanation.contributions[:, :, output], columns=explanation.feature_names)


def assert_codes(codes, expected):
    """Each row has the largest of its `expected` numbers above 0, and then gaps."""
    top = codes.shape[1] // 2
    assert len(codes) == len(expected)
    for (_, line), (_, terms) in zip(codes.iterrows(), expected.iterrows(), strict=True):
        against = terms[terms > 1e-12].sort_values(ascending=False, kind="stable")[:top]
        n = 2 * len(against)
        assert line.iloc[:n:2].tolist() == against.index.tolist()
        assert line.iloc[1:n:2].tolist() == pytest.approx(against.tolist())
        assert line.iloc[n:].isna().all()


@pytest.mark.parametrize("name", COUNTED)
def test_only_what_pushed_that_way_is_given_largest_first(name, base):
    model, X, _ = fitted(name, *base)
    explanation = model.explain(X[:50])
    codes = explanation.reason_codes(3, label=None if "Regressor" in name else "churn")
    assert codes.columns[:3].tolist() == ["reason_1", "contribution_1", "reason_2"]
    assert_codes(codes, pushes(explanation))


def test_without_a_label_each_row_gets_those_of_its_own_class(model, base):
    X = base[0][:60]
    explanation, churns = model.explain(X), model.predict(X) == "churn"
    assert_codes(explanation.reason_codes(6), pushes(explanation).mul(2 * churns - 1, axis=0))


def test_the_index_is_kept_and_the_explanation_unchanged(model, base):
    X = base[0][:4].set_axis(pd.Index(["d", "b", "b", "a"], name="applicant"))
    explanation = model.explain(X)
    before = explanation.contributions.copy()
    codes = explanation.reason_codes(reference=model.explain(base[0]))
    pd.testing.assert_index_equal(codes.index, X.index)
    assert np.array_equal(explanation.contributions, before)


def test_groups_count_as_one_in_the_users_words(model, base):
    explanation = model.explain(base[0][:80])
    terms = pushes(explanation)
    expected = pd.DataFrame(
        {"Too dear": terms.charge + terms.plan, "New": terms.tenure, "paperless": terms.paperless}
    )
    text = {"price": "Too dear", "tenure": "New"}
    grouped = explanation.reason_codes(2, "churn", {"price": ["charge", "plan"]}, text)
    assert_codes(grouped, expected)
    same_words = {"charge": "Too dear", "plan": "Too dear", "tenure": "New"}
    assert_codes(explanation.reason_codes(2, "churn", text=same_words), expected)


def test_a_reference_moves_the_point_that_they_are_measured_from(model, base):
    X, _ = base
    explanation, reference = model.explain(X[:50]), model.explain(X[X.plan == "yearly"])
    codes = explanation.reason_codes(label="churn", reference=reference)
    assert_codes(codes, pushes(explanation) - pushes(reference).mean())
    itself = model.explain(X[:1])
    assert itself.reason_codes(reference=itself).isna().all(axis=None)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"top": 0}, "top"),
        ({"label": "leave"}, "'leave'"),
        ({"groups": {"a": ["height"]}}, r"groups\['a'\].*'height'"),
        ({"groups": {"a": ["plan"], "b": ["plan"]}}, "'plan' in both 'a' and 'b'"),
        ({"groups": {"plan": ["charge"]}}, "name of a column that is not in it"),
        ({"groups": ["plan"]}, "groups must be a mapping"),
        ({"text": {"height": "Tall"}}, "text names the unknown column 'height'"),
        ({"text": {"plan": None}}, r"text\['plan'\] must be text"),
        ({"reference": pd.DataFrame()}, r"model\.explain\(rows\)"),
    ],
)
def test_bad_options_are_named(options, cause, model, base):
    with pytest.raises((ValueError, TypeError), match=cause):
        model.explain(base[0][:2]).reason_codes(**options)


def test_a_reference_must_be_explained_in_the_same_way(model, base):
    X, y = base
    for other in (AWETableClassifier().fit(X, y).explain(X), model.explain(X, method="shapley")):
        with pytest.raises(ValueError, match="another model, or another method"):
            model.explain(X).reason_codes(reference=other)


def test_an_array_is_worded_by_position_and_a_number_has_no_label(rng):
    X = rng.normal(size=(300, 3))
    explanation = AWEBoostRegressor().fit(X, X[:, 1]).explain([[0, 2, 0]])
    assert explanation.reason_codes(1, text={1: "High"})["reason_1"].tolist() == ["High"]
    with pytest.raises(ValueError, match="Leave out the label"):
        explanation.reason_codes(label="high")
