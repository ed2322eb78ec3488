"""People stay out of models, and out of what models say."""

import pickle
import re

import mlflow
import numpy as np
import pandas as pd
import pytest

from awe_automl import (
    AWEClassifier,
    AWERegressor,
    AWESearchCV,
    AWETableClassifier,
    AWETableRegressor,
    Binner,
)
from awe_automl.data.table import type_table
from awe_automl.mlflow import save_model
from awe_automl.tuning.splits import Splitter
from tests.reference import meeting
from tests.support import (
    COUNTED,
    ESTIMATORS,
    HOLDING_OUT_CLASSIFIERS,
    boosted_classifiers,
    fitted,
    make,
    make_numbers,
    outputs,
    task_for,
)


@pytest.mark.parametrize("name", ["customerid", "account_no"])
def test_a_row_counter_is_no_feature(name, rng):
    X = pd.DataFrame({name: np.arange(1000, 1500), "x": rng.normal(size=500)})
    assert AWEClassifier().fit(X, np.arange(500) < 250).validation_.scores["accuracy"] < 0.6


def test_repeated_personal_identifiers_are_neither_used_nor_stored(rng, tmp_path):
    who = np.repeat(np.arange(300), 12)
    X = pd.DataFrame(
        {"email": [f"p{i}@example.com" for i in who], "customer_id": who + 100_000}
    ).assign(amount=rng.normal(size=len(who)))
    model = AWEClassifier().fit(X, rng.integers(0, 2, 300)[who])
    model.save(tmp_path / "m.awe")
    assert set(model.ignored_features_) == {"email", "customer_id"}
    assert b"example.com" not in (tmp_path / "m.awe").read_bytes() + model.report().encode()


def test_an_ignored_column_is_not_needed_to_predict(rng):
    X, y = make_numbers(rng, 200)
    model = AWEClassifier().fit(X.assign(name=[f"n{i}" for i in range(200)]), y)
    assert len(model.predict(X)) == 200


N = 600
WHO = np.arange(N) // 6
COLUMNS = {
    "identifiers": {
        "CustomerID": WHO + 5000,
        "patient_nbr": WHO * 7919 + 10**6,
        "Account #": [f"A-{who}" for who in WHO],
        "id": WHO,
        "user": [f"u{who}" for who in WHO],
        "last_name": [f"Name{who % 12}" for who in WHO],
        "contact": [f"p{who % 5}@example.org" for who in WHO],
        "tel": [f"+44 20 7946 0{who:03}" for who in WHO],
        "order_no": np.arange(N) // 2 + 70_000,
        "customer_id_x": [f"C{who}" for who in WHO],
        "nhs_number": WHO + 10**9,
        "token": [f"{int(who) * 7919**9:032x}" for who in WHO],
        "Unnamed: 0": np.arange(N) % 400,
        "seq": np.random.default_rng(0).permutation(800)[:N],
        "code": [f"c{row // 2}" for row in range(N)],
    },
    "features": {
        "product_id": WHO + 5000,
        "MGR_ID": [f"c{who}" for who in WHO],
        "PULocationID": WHO,
        "customer_type_id": WHO % 7,
        "zip": [f"z{who}" for who in WHO],
        "year": np.arange(N) + 1400,
        "income": np.random.default_rng(0).permutation(100_000)[:N],
        "claim_no": WHO % 4,
        "account_num": np.random.default_rng(0).geometric(0.3, N) - 1,
        **dict.fromkeys(
            ["days_since_last_login", "months_at_address", "tax", "people", "visitor_num"], WHO
        ),
        "product_family_name": [f"f{who % 4}" for who in WHO],
        "tax_code": [f"t{who % 12}" for who in WHO],
        "bus_line_id": WHO % 4,
        "own_telephone": WHO % 2 == 0,
        "subject": [f"s{who % 8}" for who in WHO],
        "torque": [f"{who}Nm@4000rpm" for who in WHO],
    },
}


@pytest.mark.parametrize(
    ("kind", "name"), [(kind, name) for kind in COLUMNS for name in COLUMNS[kind]]
)
def test_which_columns_are_identifiers(kind, name, rng):
    X = pd.DataFrame({name: COLUMNS[kind][name], "x": rng.normal(size=N)})
    assert Binner().fit(X).ignored_features_ == (
        {name: "identifier"} if kind == "identifiers" else {}
    )
    assert not Binner(categorical_features=[name]).fit(X).ignored_features_


@boosted_classifiers
def test_a_rule_or_edges_make_a_counter_a_feature(Model, rng):
    X = pd.DataFrame({"seq": np.arange(300), "x": rng.normal(size=300)})
    for settings in ({"monotonic_cst": {"seq": 1}}, {"bin_edges": {"seq": [100, 200]}}):
        assert Model(**settings).fit(X, X.seq > 200).score(X, X.seq > 200) > 0.98


@pytest.mark.parametrize("n", [300, 2000])
@pytest.mark.parametrize("name", ["who", "town"])
@pytest.mark.parametrize("Model", [AWEClassifier, AWETableClassifier])
def test_survey_weights_do_not_make_a_key_of_what_never_repeats(Model, n, name, rng):
    X = pd.DataFrame({name: [f"w{row}" for row in range(n)], "sex": rng.choice(["m", "f"], n)})
    model = Model().fit(X, rng.integers(0, 2, n), rng.integers(500, 2000, n))
    assert model.ignored_features_ == ({"who": "identifier"} if name == "who" else {})
    assert model.validation_.scores["roc_auc"] < 0.6


@pytest.mark.parametrize("name", ESTIMATORS)
def test_no_estimator_stores_or_needs_an_identifier(name, base, tmp_path):
    X, y = task_for(name, *base)
    marked = X.assign(
        customerid=np.argsort(np.argsort(y)), mail=[f"p{row // 4}@x.org" for row in range(500)]
    )
    model = make(name).fit(marked.iloc[:, ::-1], y)
    model.save(tmp_path / "m.awe")
    assert b"x.org" not in (tmp_path / "m.awe").read_bytes() + pickle.dumps(model)
    assert np.array_equal(outputs(model, X), outputs(model, marked))


@pytest.mark.parametrize("name", HOLDING_OUT_CLASSIFIERS)
def test_a_repeated_identifier_serves_as_the_groups(name, rng):
    X = pd.DataFrame(
        {"height": rng.normal(size=100)[WHO], "x": rng.normal(size=N), "patient_id": WHO}
    )
    y = rng.integers(0, 2, 100)[WHO]
    validation = make(name).fit(X, y).validation_
    assert validation.scores["roc_auc"] < 0.65
    assert validation.method.endswith("whole groups of patient_id")
    assert (
        AWESearchCV(make(name), n_trials=1, cv=3, scoring="roc_auc")
        .fit(X.sample(frac=1, random_state=0), pd.Series(y).sample(frac=1, random_state=0))
        .best_score_
        < 0.65
    )


def test_two_identifiers_are_both_kept_whole(rng):
    household = np.arange(N) // 12
    X = pd.DataFrame({"user_id": WHO, "household_id": household, "x": rng.normal(size=N)})
    for training, (held_out,), _ in Splitter(type_table(X), WHO % 2, True).folds(5):
        assert not set(household[training]) & set(household[held_out])


@pytest.mark.parametrize("name", COUNTED)
def test_a_stray_word_among_numbers_is_not_stored(name, base, tmp_path):
    X, y = base
    X["charge"] = (
        X["charge"].astype(object).mask(X.index < 2, "ask Ms Doe").mask(X.index > 470, "refused")
    )
    model, X, _ = fitted(name, X, y)
    model.save(tmp_path / "m.awe")
    content = (tmp_path / "m.awe").read_bytes()
    assert b"Doe" not in content
    assert b"refused" in content
    assert len(model.predict(X)) == 500


def payroll(rng):
    X = pd.DataFrame(
        {"title": rng.choice(["clerk", "analyst"], 300), "age": rng.integers(20, 65, 300)}
    )
    X.loc[0, "title"] = "CEO"
    return X, (1000.0 * X.age + 60_000 * (X.title == "CEO")).rename("salary")


@pytest.mark.parametrize("name", COUNTED)
@pytest.mark.parametrize("weight", [1, 700])
def test_no_sentence_is_about_fewer_than_ten_rows(name, weight, rng):
    X, y = payroll(rng)
    weights = {} if name == "AWE_ML" else {"sample_weight": weight * (1 + (X.index % 3 == 0))}
    model = make(name).fit(X, y if "Regressor" in name else y > 50_000, **weights)
    explanation = model.explain(X)
    for reasons in [
        model.top_combinations(20),
        *(explanation.reasons(row, 20) for row in range(8)),
    ]:
        assert min(meeting(X, conditions).sum() for conditions in reasons["conditions"]) >= 10
        assert "CEO" not in "".join(reasons["reason"])
    assert "CEO" not in model.report(explain=X[1:3]) + str(model.describe())


@pytest.mark.parametrize("name", ["AWERegressor", "AWETableRegressor", "AWE_ML"])
def test_nothing_served_or_logged_is_about_fewer_than_ten_rows(name, rng, tmp_path):
    X, y = payroll(rng)
    model = make(name).fit(X, y if "Regressor" in name else y > 50_000)
    save_model(model, tmp_path / "m", explain=X[:3])
    for path in (tmp_path / "m" / "explanations").glob("*.csv"):
        table = pd.read_csv(path)
        counts = table.filter(regex=r"^(n|#\d)$")
        assert counts.empty or counts.sum(axis=1).min() >= 10
        assert "CEO" not in table.to_string() or path.name == "row_0_contributions.csv"
    served = mlflow.pyfunc.load_model(str(tmp_path / "m")).predict(X[:3], {"output": "explanation"})
    sizes = re.findall(r"([\d,]+) rows? (?:with|where) ", str(served["reasons"].tolist()))
    assert min(int(size.replace(",", "")) for size in sizes) >= 10


@pytest.mark.parametrize("marked", [False, True])
@pytest.mark.parametrize("Model", [AWERegressor, AWETableRegressor])
def test_one_person_with_many_rows_is_not_shown(Model, marked, rng):
    X, y = payroll(rng)
    X["pay_grade"] = rng.normal(size=300)
    months = np.repeat(X.index, 12)
    rows = (
        X.loc[months].assign(employee_id=months, month=np.arange(3600) % 12)
        if marked
        else X.loc[months]
    )
    model = Model().fit(rows, y[months])
    assert model.explain(rows).reasons(0, 20)["n"].min() >= 120
    assert "CEO" not in model.report()


def test_an_input_example_is_logged_without_its_identifiers(base, tmp_path):
    X, y = base
    X["email"] = [f"p{row}@x.org" for row in range(500)]
    save_model(AWEClassifier().fit(X, y), tmp_path / "m", input_example=X[:3])
    assert "x.org" not in "".join(path.read_text() for path in (tmp_path / "m").glob("*.json"))
