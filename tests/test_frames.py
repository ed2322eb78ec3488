import datetime as dt
import re
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import awe_automl
from awe_automl import AWEClassifier, AWETableClassifier, Binner
from awe_automl.data.table import type_table
from tests.support import (
    COUNTED,
    COUNTED_CLASSIFIERS,
    ESTIMATORS,
    HOLDING_OUT,
    HOLDING_OUT_CLASSIFIERS,
    MODELS,
    SELECTORS,
    boosted_classifiers,
    fitted,
    make,
    make_base,
    make_numbers,
    outputs,
    task_for,
)

FORMS = {
    "nullable": lambda X: X.convert_dtypes(),
    "arrow types": lambda X: X.convert_dtypes(dtype_backend="pyarrow"),
    "objects": lambda X: X.astype(object),
    "categories": lambda X: X.astype(dict.fromkeys(X.select_dtypes("str"), "category")),
    "polars": pl.from_pandas,
    "arrow": pa.Table.from_pandas,
    "array": lambda X: X.to_numpy(),
    "lists": lambda X: X.to_numpy().tolist(),
}


@pytest.mark.parametrize("name", ESTIMATORS)
@settings(max_examples=3)
@given(seed=st.integers(0, 10**6))
def test_form_batch_threads_order_and_saving_change_nothing(name, seed, tmp_path_factory):
    random = np.random.default_rng(seed)
    X, y = make_base(150, seed)
    if name not in SELECTORS:
        X[["charge", "plan"]] = X[["charge", "plan"]].mask(random.random((150, 2)) < 0.1)
    model, X, y = fitted(name, X, y)
    untouched, expected = X.copy(), outputs(model, X)
    for form in FORMS.values():
        assert np.array_equal(outputs(make(name).fit(form(X), y), form(X)), expected)
        assert np.array_equal(outputs(model, form(X)), expected)
        assert np.array_equal(outputs(model, form(X[7:8])), expected[7:8])
    rows = random.permutation(150)
    assert np.array_equal(
        outputs(model, X.iloc[rows[:40], ::-1].assign(extra="x")), expected[rows[:40]]
    )
    if "n_jobs" in model.get_params():
        assert np.array_equal(outputs(make(name, n_jobs=1).fit(X, y), X), expected)
    if name in COUNTED:
        assert np.array_equal(outputs(make(name).fit(X.iloc[rows], y.iloc[rows]), X), expected)
    if name in HOLDING_OUT:
        assert np.array_equal(outputs(make(name).fit(X.iloc[:, ::-1], y), X), expected)
    path = tmp_path_factory.mktemp("saved") / "model.awe"
    model.save(path)
    assert np.array_equal(outputs(awe_automl.load(path), X), expected)
    pd.testing.assert_frame_equal(X, untouched)


@pytest.mark.parametrize("name", MODELS)
def test_threads_change_nothing_where_they_run(name):
    X, y = task_for(name, *make_base(70_000))
    options = {"n_estimators": 5, "n_members": 1} if "Boost" in name else {}
    one, three = (
        outputs(make(name, n_jobs=n, **options).fit(X, y), X[: 200 if "Match" in name else 3000])
        for n in (1, 3)
    )
    assert np.array_equal(one, three)


@pytest.mark.parametrize("name", ["AWEClassifier", "AWETableClassifier"])
def test_columns_that_rank_rows_alike_may_come_in_any_order(name, rng):
    X = pd.DataFrame({"price": rng.uniform(1, 99, 200), "noise": rng.normal(size=200)})
    X["log_price"], y = np.log(X["price"]), X["price"] + 30 * rng.normal(size=200) > 50
    one, other = (make(name).fit(frame[:60], y[:60]) for frame in (X, X.iloc[:, ::-1]))
    assert np.array_equal(one.predict_proba(X), other.predict_proba(X))


def test_all_missing_values_share_a_bin_apart_from_the_text_nan():
    column = pd.Series(["a", "nan", None, np.nan, pd.NA, pd.NaT], dtype=object)
    assert Binner().fit_transform(column.to_frame("x")).ravel().tolist() == [0, 1, 2, 2, 2, 2]


def test_a_category_survives_a_change_of_type():
    binner = Binner(categorical_features=["n"]).fit(
        pd.DataFrame({"n": [1, 2, 3], "zip": ["01234", "1234", "10001"], "on": [True, False, True]})
    )
    changed = pd.DataFrame(
        {"n": [1.0, "2", np.nan], "zip": ["01234", 1234, 10001.0], "on": ["TRUE", 0, 1.0]}
    )
    assert binner.transform(changed).tolist() == [[0, 0, 1], [1, 2, 0], [-1, 1, 1]]
    assert Binner().fit([["0123"], ["0456"]]).transform([["123"], [123]]).tolist() == [[-1], [0]]
    assert Binner().fit(pd.DataFrame({"n": pd.Categorical([5, 7])})).categorical_bin_list_ == [
        (0, {0: "5", 1: "7"})
    ]


def test_a_category_survives_retyping():
    binner = Binner().fit([["Z\u00fcrich"], ["AA"], ["Aa"]])
    assert binner.transform([["zu\u0308rich "], ["Aa"], ["aa"]]).ravel().tolist() == [2, 1, -1]


def test_long_codes_stay_distinct():
    codes = pd.DataFrame({"card": [2**62, 2**62 + 1]})
    assert Binner(categorical_features=["card"]).fit_transform(codes).ravel().tolist() == [0, 1]


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_lost_or_repeated_column_is_named(name, base):
    model, X, _ = fitted(name, *base)
    for wrong in (
        X.rename(columns={"charge": "cost"}),
        X.drop(columns="charge"),
        pd.concat([X, X["charge"]], axis=1),
    ):
        with pytest.raises(ValueError, match="'charge'"):
            outputs(model, wrong)


@pytest.mark.parametrize("name", [*COUNTED_CLASSIFIERS, "MatchClassifier"])
@pytest.mark.parametrize(
    "labels",
    [
        ["a", "b"],
        [-1, 1],
        [3, 7],
        [False, True],
        pd.array([3, 7], dtype="Int64"),
        pd.Categorical(["x", "y"]),
    ],
)
def test_labels_keep_their_kind(name, labels, base, tmp_path):
    X, churn = base
    y = pd.Series(labels).take((churn == "churn").astype(int))
    make(name).fit(X, y).save(tmp_path / "m.awe")
    predicted = awe_automl.load(tmp_path / "m.awe").predict(X).tolist()
    assert {(type(label), label) for label in predicted} == {
        (type(label), label) for label in y.tolist()
    }


def test_bad_targets_say_why(base):
    X, y = base
    for labels, cause in [
        (X["charge"], "continuous"),
        (y.mask(X["tenure"] > 70), "missing"),
        (y[:9], "500 rows, but y has 9"),
        (["a", 1] * 250, "mixes"),
        (["a"] * 500, "one class"),
    ]:
        with pytest.raises(ValueError, match=cause):
            AWEClassifier().fit(X, labels)


@pytest.mark.parametrize("name", COUNTED_CLASSIFIERS)
def test_dates_are_ordered_in_every_form(name):
    days = pd.Series(pd.date_range("2021-01-01", periods=400)).mask(np.arange(400) % 50 == 0)
    model = make(name).fit(days.to_frame("day"), days > "2021-07-01")
    reasons = model.explain(days.to_frame("day")).reasons(390)
    assert re.search(r"day is 2022-01-26: .* values (of|from) 202\d-\d\d-\d\d ", str(reasons))
    forms = [
        pd.Timestamp("2030-01-01"),
        "2030-01-01",
        "2030-01-01T00:00:00.000Z",
        dt.date(2030, 1, 1),
        "1 Jan 2030",
    ]
    expected = model.predict_proba(days.tail(1).to_frame("day"))
    for form in forms:
        assert np.array_equal(model.predict_proba(pd.DataFrame({"day": [form]})), expected)
    assert np.array_equal(
        outputs(model, days.astype("datetime64[ns]").to_frame("day")),
        outputs(model, days.astype(str).to_frame("day")),
    )
    with pytest.raises(ValueError, match=r"'day' held dates.*numbers"):
        model.predict(pd.DataFrame({"day": [5]}))


@pytest.mark.parametrize("Model", [AWEClassifier, AWETableClassifier])
def test_durations_are_ordered_and_printed_as_such(
    Model,
):
    waits = pd.DataFrame({"wait": pd.to_timedelta(np.arange(200) // 4, "D")})
    model = Model().fit(waits, waits["wait"] > pd.Timedelta(days=20))
    assert re.search(
        r"wait is 49 days: .* of \d\d days or more", str(model.explain(waits).reasons(199))
    )
    assert model.predict(pd.DataFrame({"wait": ["P30DT0H0M0S", "1 days 00:00:00"]})).tolist() == [
        True,
        False,
    ]


def test_infinities_go_to_the_outer_bins():
    binner = Binner(nbins=4).fit([[v] for v in [*range(100), np.inf, -np.inf]])
    assert binner.transform([[-np.inf], [0], [99], [np.inf]]).ravel().tolist() == [0, 0, 3, 3]


@pytest.mark.parametrize(
    "values",
    [
        np.linspace(0.01001, 0.01009, 90),
        1e15 + np.arange(90),
        np.arange(90) * 1e-300,
        np.arange(-45, 45) * 3e306,
    ],
)
def test_close_values_get_distinct_exact_edges(values):
    model = AWEClassifier().fit(values[:, None], np.arange(90) > 40)
    [(_, edges)] = model.numeric_bin_list_
    assert np.array_equal(np.searchsorted(edges, values) - 1, np.arange(90))
    labels = model.feature_effects(0)["bin"]
    assert [float(label.split()[-1]) for label in labels[:-1]] == edges[1:-1].tolist()


@pytest.mark.parametrize("name", HOLDING_OUT_CLASSIFIERS)
def test_useless_columns_do_no_harm_and_are_reported(name, base):
    X, y = base
    junk = X.assign(
        email=[f"u{i}@x" for i in range(500)],
        customer_id=np.argsort(np.argsort(y)),
        same=1,
        blank=None,
    )
    model = make(name).fit(junk, y)
    assert model.ignored_features_ == {
        "email": "identifier",
        "customer_id": "identifier",
        "same": "constant",
        "blank": "empty",
    }
    assert np.array_equal(model.predict_proba(junk), make(name).fit(X, y).predict_proba(X))


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["2,6", "1,234", "7"], [2.6, 1.234, 7]),
        (["1,234.5", "1,234"], [1234.5, 1234]),
        (["1.234,5", "1.234"], [1234.5, 1234]),
        (["1.234", " 5 ", "NA", "-"], [1.234, 5, np.nan, np.nan]),
        (["$1,200.00", "(3)", "45%", "\u22122", "1 000"], [1200, -3, 45, -2, 1000]),
        (["$(4,533.75)", " $-  ", "1,23,456.5", "12.5-"], [-4533.75, 0, 123456.5, -12.5]),
        (["3 kg", "4.5kg", "6 KG", "7"], [3, 4.5, 6, 7]),
        ([Decimal("1.5"), np.int8(2), np.float32(0.5)], [1.5, 2, 0.5]),
    ],
)
def test_numbers_as_people_write_them(cells, numbers):
    np.testing.assert_array_equal(
        type_table([[cell] for cell in cells]).columns[0].numbers, numbers
    )


def test_ambiguous_text_is_refused():
    for cells, option in [
        (["1,234", "5,678"], "pandas.read_csv"),
        (["01/02/2024", "03/04/2024"], "pandas.to_datetime"),
    ]:
        with pytest.raises(ValueError, match=f"'x'.*{option}") as caught:
            type_table(pd.DataFrame({"x": cells}))
        assert "--" not in str(caught.value)
    with pytest.raises(ValueError, match=r"'y'.*decimal="):
        type_table(pd.DataFrame({"x": ["2,6", "3,1"], "y": ["1.234", "999"]}))
    with pytest.raises(ValueError, match=r"'1\.234'.*decimal="):
        Binner().fit([["2,6"], ["3,1"]]).transform([["1.234"]])


def test_a_few_words_leave_a_number_column_a_number_column():
    binner = Binner().fit([[cell] for cell in [*map(str, range(30)), *["refused"] * 4]])
    assert binner.transform([["3"], [3.2], ["refused"], ["other word"]]).ravel().tolist() == [
        3,
        4,
        30,
        -1,
    ]
    with pytest.raises(ValueError, match="'x0' should hold numbers, but has 'abc'"):
        Binner().fit([[1], [2]]).transform([["abc"]])


def test_input_past_a_limit_is_refused():
    with pytest.raises(ValueError, match="limit is 30,000"):
        AWEClassifier().fit(np.broadcast_to(0.0, (10**6, 10**6)), [0])
    with pytest.raises(ValueError, match="limit is 1,000"):
        AWEClassifier().fit(np.zeros((2000, 1)), np.arange(2000))


def test_whole_number_column_labels_are_labels(rng):
    X, y = make_numbers(rng, 500)
    X.columns = [0, 1, 2]
    model = AWEClassifier().fit(X, y)
    np.testing.assert_array_equal(model.predict_proba(X[[2, 1, 0]]), model.predict_proba(X))


@boosted_classifiers
def test_number_labels_are_labels_everywhere(Model, rng):
    X, y = make_numbers(rng, 400)
    X.columns = [2, 0, 1]
    model = Model(monotonic_cst={2: 1}).fit(X, y)
    assert np.array_equal(model.predict_proba(X[[0, 1, 2]]), model.predict_proba(X))
    assert model.feature_effects(2).equals(model.feature_effects("2"))
    assert model.score(X, y) > 0.78
    with pytest.raises(ValueError, match="lacks the column"):
        AWEClassifier().fit(X[[0, 1, 2]], y).predict(X.set_axis([0, 1, 5], axis=1))
    from_array = AWEClassifier().fit(X.to_numpy(), y)
    assert np.array_equal(from_array.predict(X), from_array.predict(X.to_numpy()))
