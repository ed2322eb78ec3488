import shutil

import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.axes import Axes

from awe_automl import AWEBoostClassifier, AWEClassifier, AWESearchCV, drift, report
from tests.support import COUNTED, fitted, make_base, need


@pytest.mark.filterwarnings("error::UserWarning")
def test_every_plot_returns_axes(base):
    X, y = base
    search = AWESearchCV(AWEBoostClassifier(), "boost", n_trials=16, cv=2).fit(X, y)
    on_rows = (
        report.plot_roc,
        report.plot_precision_recall,
        report.plot_reliability,
        report.plot_confusion_matrix,
    )
    drawn = [
        *(plot(search, X, y) for plot in on_rows),
        search.explain(X).plot(0),
        report.plot_importances(search),
        report.plot_feature_effect(search, "plan"),
        report.plot_lattice(search, round=1),
        report.plot_history(search),
        report.plot_fit_chart(search, "max_depth"),
        drift(search, X).plot(),
    ]
    assert all(isinstance(ax, Axes) and (ax.has_data() or ax.texts) for ax in drawn)
    assert "lattice, defaults" not in search.report()
    assert "boost, defaults" in search.report()
    pyplot.close("all")


@pytest.mark.parametrize("name", COUNTED)
def test_a_report_names_no_rare_value(name, base):
    X, y = base
    X.loc[(y == "churn").to_numpy().nonzero()[0][:9], "plan"] = "secret"
    model, X, y = fitted(name, X.assign(email=[f"who{i}@x" for i in range(500)]), y)
    page = model.report(X=X, y=y)
    assert "monthly" in page
    assert "secret" not in page
    assert "who1" not in page


def test_a_model_with_nothing_to_say_still_reports():
    assert "constant" in AWEClassifier().fit(np.zeros((30, 2)), np.arange(30) % 2).report(
        explain=[[0, 0]]
    )


def test_the_report_is_silent_and_safe_in_a_browser(tmp_path):
    from playwright.sync_api import sync_playwright

    need(browser_path := shutil.which("chromium"), "Chromium")
    X, y = make_base()
    X = X.rename(columns={"tenure": "<script>", "charge": "$x^$"})
    X["plan"] = X["plan"].replace({"monthly": "$y^$", "yearly": "</svg><b>"})
    AWEClassifier().fit(X, y.replace("stay", "<img src=x>")).report(
        tmp_path / "r.html", explain=X[:2]
    )
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=browser_path)
        page, messages, requests = browser.new_page(), [], []
        page.on("console", lambda message: messages.append(message.text))
        page.on("pageerror", messages.append)
        page.on("request", lambda request: requests.append(request.url))
        page.goto((tmp_path / "r.html").as_uri())
        assert (messages, requests) == ([], [(tmp_path / "r.html").as_uri()])
        assert page.locator("script, img, b").count() == 0
        for place in ("td, h3", "svg text"):
            assert {"<script>", "$x^$", "$y^$", "</svg><b>"} <= set(
                page.locator(place).all_text_contents()
            )
        browser.close()
