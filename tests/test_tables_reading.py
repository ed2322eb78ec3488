"""What a table model shows of itself: its cells, explanations, description and report."""

import re
import shutil
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

from awe_automl import AWEClassifier, AWETableClassifier, AWETableRegressor, report
from awe_automl.explanation.table_lines import table_frame
from awe_automl.model.grids import Axis, Grid, core_grids
from awe_automl.model.tables import Term
from tests.support import fitted, need

N = 600
TASKS = ["two", "three", "number"]
TERMS = [("age",), ("plan",), ("fee",), ("day", "plan"), ("age", "fee", "plan"), ("shop", "town")]


def make_rows():
    """Numbers with gaps, words among numbers, dates, and categories with rare levels."""
    random = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "age": np.where(random.random(N) < 0.1, np.nan, random.integers(18, 80, N)),
            "plan": random.choice(["basic", "plus", "<b>$gold$</b>", None], N),
            "fee": pd.Series(random.integers(0, 50, N), dtype=object).mask(
                random.random(N) < 0.1, "waived"
            ),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 99, N), "D"),
            "shop": [f"s{level}" for level in random.geometric(0.08, N)],
            "town": [f"t{level}" for level in random.integers(0, 6, N)],
        }
    )
    X.loc[:2, "plan"] = "secret"
    return X, X.age.fillna(50) / 20 + (X.plan == "plus") + random.normal(size=N)


def coarse_axis(binning, name, size):
    feature = binning.names.index(name)
    bins = binning.features[feature]
    if not bins.n_ordered:
        return Axis.of(feature, np.arange(bins.n_codes) % (4 * size))
    runs = np.arange(bins.n_ordered) * size // bins.n_ordered
    return Axis.of(feature, np.append(runs, size + np.arange(bins.n_codes - bins.n_ordered)))


@cache
def made(task, **parameters):
    """A model with random tables of every kind, whatever a fit would choose, and its rows."""
    X, score = make_rows()
    y = {
        "two": pd.cut(score, [-99, 3, 99], labels=["good", "bad"]).astype(str),
        "three": pd.qcut(score, 3, labels=["a", "b", "c"]).astype(str),
        "number": 1000 + 10 * score,
    }[task].rename("outcome")
    Model = AWETableRegressor if task == "number" else AWETableClassifier
    estimator = Model(max_order=1, n_jobs=1, **parameters).fit(X, y)
    model, random, terms = estimator.model_, np.random.default_rng(1), []
    codes, values = model.read(X).codes, model.target.values_of(y, N)
    for names in TERMS:
        grid = Grid(tuple(coarse_axis(model.binning, name, 6 - len(names)) for name in names))
        if "shop" in names:
            grid = replace(grid, listed=np.arange(0, grid.n_cells, 3, dtype=np.int32))
        (sums,) = core_grids([grid]).count(codes, values, None, model.target.n_classes, 1)
        cells = random.normal(size=(grid.n_cells, len(model.predictor.intercept))) / len(names)
        terms.append(Term(grid, cells, cells - 0.1, cells + 0.2, model.target.counts(sums)))
    terms.sort(key=lambda term: -term.strength)
    estimator._fitted = replace(model, predictor=replace(model.predictor, terms=tuple(terms)))
    return estimator, X, y


def meeting(X, conditions):
    met = [condition.matches(X[condition.feature]) for condition in conditions]
    return np.all([np.ones(len(X), dtype=bool), *met], axis=0)


def scores_of(estimator, X):
    """Of the last class, or the number."""
    return estimator.model_.outputs(estimator.model_.read(X))[:, -1]


@pytest.mark.parametrize("task", TASKS)
def test_the_lines_of_the_tables_count_their_rows_and_sum_to_the_score(task):
    estimator, X, y = made(task)
    model, total, met_by = estimator.model_, np.zeros(N), {}
    for term in model.predictor.terms:
        for line in table_frame(model, term).to_dict("records"):
            for condition in line["conditions"]:
                if condition not in met_by:
                    met_by[condition] = meeting(X, [condition])
            met = np.all([met_by[condition] for condition in line["conditions"]], axis=0)
            outcomes = y[met] if task == "number" else y[met] == estimator.classes_[-1]
            assert line["n"] == met.sum()
            assert line.get("mean", line.get("frequency")) == pytest.approx(
                outcomes.mean(), nan_ok=True
            )
            total[met] += line["value"]
    assert np.ptp(scores_of(estimator, X) - total) < 1e-9


def test_a_label_picks_the_class_of_a_table():
    model = made("two")[0].model_
    good, bad = (table_frame(model, model.predictor.terms[0], label) for label in (None, "bad"))
    assert np.allclose(bad[["value", "low", "high"]], -good[["value", "high", "low"]])
    model = made("three")[0].model_
    frame = table_frame(model, model.predictor.terms[0], "b")
    assert frame["value"].equals(frame["value_b"])
    assert np.allclose(frame["high"] - frame["value"], 0.2)


@pytest.mark.parametrize("task", TASKS)
def test_the_cells_of_a_row_sum_to_its_contributions(task):
    estimator, X, _ = made(task)
    rows = X[:6].assign(town=["t0", "t1", "t2", "t3", "t4", "unseen"])
    explanation = estimator.explain(rows, method="shapley")
    for row in range(len(rows)):
        lines, output = explanation.combinations(row), explanation.output(row)
        assert lines["contribution"].sum() == pytest.approx(
            explanation.contributions[row, :, output].sum()
        )
        assert len(lines) == len(TERMS)
        assert lines["weight"].sum() == pytest.approx(1)
        for conditions, n in zip(lines["conditions"], lines["n"], strict=True):
            assert meeting(rows, conditions)[row]
            assert meeting(X, conditions).sum() == n
        reasons = explanation.reasons(row, top=3)
        for conditions, n in zip(reasons["conditions"], reasons["n"], strict=True):
            assert meeting(rows, conditions)[row]
            assert meeting(X, conditions).sum() == n >= 10
        assert "secret" not in str(reasons)
    assert "unseen in training" in " ".join(explanation.notes(5))


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize(("name", "value"), [("plan", "plus"), ("town", "t3"), ("fee", "waived")])
def test_an_effect_is_the_partial_dependence(task, name, value):
    estimator, X, _ = made(task)
    moved = scores_of(estimator, X.assign(**{name: value})).mean() - scores_of(estimator, X).mean()
    assert estimator.feature_effects(name).set_index("bin")["effect"][value] == pytest.approx(moved)


def test_summaries_share_out_the_variance_of_each_table():
    estimator, X, _ = made("number")
    tables, variances = estimator.model_.predictor, {}
    for term, cells in zip(tables.terms, tables.cells(estimator.model_.read(X).codes), strict=True):
        variances[tuple(X.columns[list(term.grid.features)])] = np.append(term.values, 0)[
            cells
        ].var()
    total = sum(variances.values())
    shares = [sum(v / len(t) for t, v in variances.items() if name in t) / total for name in X]
    assert estimator.feature_importances_ == pytest.approx(shares)
    pairs = estimator.feature_pairs().set_index(["first", "second"])["strength"]
    assert len(pairs) == 5
    assert pairs["plan", "day"] == pytest.approx(variances["day", "plan"] / total)
    assert estimator.n_nodes_ == sum(len(term.values) for term in tables.terms)
    top = estimator.top_combinations(8)
    assert top["influence"].is_monotonic_decreasing
    assert top["n"].tolist() == [meeting(X, conditions).sum() for conditions in top["conditions"]]
    assert top["influence"].tolist() == pytest.approx(top["contribution"].abs() * top["n"] / N)


def printed_tables(text):
    """Each table of a description: its features, its lines as cells, and its groups."""
    for block in text.split("\n\n"):
        if heading := re.match(r"\d+\. (.*) \((\d+) (?:cell|listed pair)", block):
            lines = block.replace("\n      ", " ").splitlines()
            header, *cells = (re.split(r" {2,}", line.strip()) for line in lines[1:])
            n_cells = int(heading[2])
            groups = dict(line.strip().split(": ") for line in lines[2 + n_cells :])
            yield heading[1].split(" x "), header, cells[:n_cells], groups


def is_in(value, label):
    if label.startswith(("<= ", "> ")):
        if pd.isna(value) or isinstance(value, str):
            return False
        read = pd.Timestamp if isinstance(value, pd.Timestamp) else float
        bounds = (bound.split() for bound in label.split(" and "))
        return all((value > read(edge)) == (sign == ">") for sign, edge in bounds)
    return ("(missing)" if pd.isna(value) else value) in label.split(", ")


@pytest.mark.parametrize("task", TASKS)
def test_a_prediction_can_be_worked_out_from_the_print(task):
    estimator, X, _ = made(task, **({} if task == "number" else {"class_weight": "balanced"}))
    text, model = str(estimator.describe()), estimator.model_
    tables = list(printed_tables(text))
    assert [tuple(names) for names, *_ in tables] == estimator.terms_
    assert sum(len(cells) for _, _, cells, _ in tables) == estimator.n_nodes_
    intercept = re.search(r"^(?:Intercept:|c) +([-+][\d,.]*\d)", text, re.MULTILINE)[1]
    rows = X[(X.groupby("shop")["shop"].transform("size") >= 10) & (X["plan"] != "secret")][:40]
    for row, score in zip(rows.to_dict("records"), scores_of(estimator, rows), strict=True):
        total = float(intercept.replace(",", ""))
        for names, _, cells, groups in tables:
            for cell in cells:
                labels = zip(names, cell, strict=False)
                if all(is_in(row[name], groups.get(f"{name} {at}", at)) for name, at in labels):
                    total += float(cell[-1 if model.target.n_classes > 2 else -3])
        assert total == pytest.approx(score, abs=0.0005 * (len(tables) + 1))


def test_a_long_list_of_categories_is_spelled_out_below_its_table(rng):
    towns = [f"town number {level}" for level in range(60)]
    X = pd.DataFrame({"town": np.repeat(towns, 12)})
    model = AWETableClassifier(max_lines=2).fit(X, np.arange(720) < 360)
    ((_, _, cells, groups),) = printed_tables(str(model.describe()))
    assert [cell[0] for cell in cells] == ["(group 1)", "(group 2)"]
    assert {frozenset(text.split(", ")) for text in groups.values()} == {
        frozenset(towns[:30]),
        frozenset(towns[30:]),
    }


@pytest.mark.parametrize("task", TASKS)
def test_every_cell_is_shown_but_no_small_group(task):
    estimator, X, _ = made(task)
    description, page = estimator.describe(), estimator.report(explain=X[3:4])
    rare = [name for name, n in X["shop"].value_counts().items() if n < 10]
    for text in (str(description), description._repr_html_(), page):
        assert not re.search(rf"\b({'|'.join(['secret', *rare])})\b", text)
    for names, header, cells, _ in printed_tables(str(description)):
        for cell, n in zip(cells, estimator.table(tuple(names))["n"], strict=True):
            assert cell[len(names)] == (f"{n:.0f}" if n >= 10 or not n else "few")
            assert (len(cell) < len(header)) == (n < 10)
    drawn = re.findall(r"<h3>\d+\. ([^<]*)</h3>\s*<p>[^<]*</p>\s*<svg", page)
    assert drawn == [" x ".join(term) for term in estimator.terms_]
    assert "<b>" not in page + description._repr_html_()


def test_edits_and_rules_are_shown_and_scores_are_cleared(base):
    X, y = base
    model = AWETableClassifier(max_order=1, monotonic_cst={"tenure": 1}).fit(X, y)
    edited = model.with_effect("plan", "family", 0.25, note="<i>agreed</i>\x1b[2J")
    assert "stale" not in str(model.describe())
    text, pages = str(edited.describe()), [edited.describe()._repr_html_(), edited.report()]
    for shown in (text, *pages):
        assert "the probability of status = stay never falls with tenure" in shown
        assert edited.edits_[0].change in shown
        assert "cleared as stale" in " ".join(shown.split())
    assert r"Note: <i>agreed</i>\x1b[2J" in text
    assert re.search(r"family .* \+0\.250", text)
    assert all("&lt;i&gt;agreed" in page for page in pages)


@pytest.mark.parametrize("Model", [AWETableClassifier, AWETableRegressor])
def test_a_model_of_no_tables_is_its_intercept(Model):
    X = np.zeros((30, 2))
    model = Model().fit(X, np.arange(30) % 3 == 0)
    assert f"Intercept: {model.intercept_:+.3f}"[:-1] in str(model.describe())
    assert "Intercept" in model.report(explain=X[:1])
    assert model.explain(X).combinations(0)[["n", "contribution"]].values.tolist() == [[30, 0]]
    assert model.top_combinations().empty
    assert model.feature_pairs().empty
    assert not model.feature_importances_.any()


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_plot_draws_the_values_of_its_table():
    estimator, _, _ = made("two")
    values = {term: estimator.table(term, "bad")["value"].to_numpy() for term in TERMS}
    steps, bars, pair, triple, listed = (
        report.plot_table(estimator, term, "bad")
        for term in ("age", "plan", ("plan", "day"), TERMS[4], TERMS[5])
    )
    heights = np.concatenate([line.get_ydata()[::2] for line in steps.lines[:2]])
    assert heights.tolist() == values["age",].tolist()
    assert steps.get_xticklabels()[-1].get_text() == "(missing)"
    assert [bar.get_width() for bar in bars.patches] == sorted(values["plan",], reverse=True)
    red, _, blue = np.moveaxis(pair.images[0].get_array(), -1, 0)
    assert np.array_equal(red > blue, values["day", "plan"].reshape(4, 5).T[::-1] > 0)
    assert pair.get_yticklabels()[0].get_text() == "(missing)"
    assert len(triple.images) == 4 + 1  # and the key
    assert {bar.get_width() for bar in listed.patches} < set(values["shop", "town"])
    pyplot.close("all")


def test_plots_say_which_models_they_need(base):
    estimator, _, _ = made("two")
    with pytest.raises(TypeError, match=r"no lattice.*plot_table"):
        report.plot_lattice(estimator)
    with pytest.raises(TypeError, match="needs a table model"):
        report.plot_table(AWEClassifier().fit(*base), "plan")
    with pytest.raises(ValueError, match=r"no table of 'town'.*\('age',\)"):
        report.plot_table(estimator, "town")


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("AWETableClassifier", "Intercept: "),
        ("AWEClassifier", "Most influential combinations"),
        ("MatchClassifier", "2 classes: churn, stay"),
        ("MatchRegressor", "a number"),
        ("LinearSubsetSelector", "the best is"),
        ("Binner", "4 columns: tenure, charge, plan, paperless"),
    ],
)
def test_the_command_describes_any_model(name, expected, base, awe):
    model, _, _ = fitted(name, *base)
    model.save("m.awe")
    printed = awe("describe", "m.awe")
    assert printed.startswith(f"Model:      {name}\n")
    assert expected in printed
    assert printed == f"{report.Description(model)}\n"


def test_the_tables_are_safe_in_a_browser(tmp_path):
    from playwright.sync_api import sync_playwright

    need(browser_path := shutil.which("chromium"), "Chromium")
    made("two")[0].report(tmp_path / "r.html")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=browser_path)
        page, messages = browser.new_page(), []
        page.on("console", lambda message: messages.append(message.text))
        page.goto((tmp_path / "r.html").as_uri())
        assert not messages
        assert page.locator("script, img, b").count() == 0
        assert "<b>$gold$</b>" in page.locator("svg text").all_text_contents()
        browser.close()
