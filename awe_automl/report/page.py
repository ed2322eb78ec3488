"""The HTML report: one file, with no scripts and nothing to fetch."""

import io
import os
import threading
import warnings
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
lazy import matplotlib
lazy from matplotlib.figure import Figure

from awe_automl import __version__
from awe_automl.data import LEAST_ROWS
from awe_automl.data.writing import replacing
from awe_automl.drawing import bars_height
from awe_automl.evaluation.honesty import most_honest
from awe_automl.explanation.explanation import Explanation
from awe_automl.explanation.overview import Overview
from awe_automl.explanation.table_overview import TableOverview
from awe_automl.explanation.violations import violation_table, was_advised
from awe_automl.model.fitted import Batch, FittedModel
from awe_automl.model.sources import batch_for, estimator_of
from awe_automl.model.validation import Validation
from awe_automl.report import facts, model_plots, search_plots, tables, validation_plots
from awe_automl.report.lattice_diagram import plot_lattice
from awe_automl.report.table_plots import TablePlotter
from awe_automl.report.table_text import TableText

# These keep the page short enough to read, and to open in MLflow's viewer.
MOST_EXPLAINED = 50
_MOST_EFFECTS, _MOST_BIN_TABLES, _MOST_VIOLATIONS = 6, 100, 15
_N_REASONS = 5  # and as many bars, so that the rest is the same in both
_MOST_LISTED_VALUES = 260  # in one table; enough for any of one number
_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "awe",
    "text.usetex": False,
    "text.parse_math": True,
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.titleweight": "bold",
}
# matplotlib's settings are global.
_drawing = threading.Lock()


@cache
def _templates() -> Environment:
    loader = PackageLoader("awe_automl.report")
    return Environment(
        loader=loader,
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def render(template: str, **values: Any) -> str:
    return _templates().get_template(template).render(values)


def figure_bytes(plot: Callable[..., Any], width: float, height: float, format: str) -> bytes:
    """Draw a plot on a figure of its own, which pyplot never sees."""
    with _drawing, matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser's fonts draw the text
        figure, stream = Figure((width, height), dpi=130), io.BytesIO()
        plot(ax=figure.add_subplot())
        figure.tight_layout(pad=0.6)
        figure.set_layout_engine(None)
        metadata = dict.fromkeys(("Creator", "Date", "Format", "Type")) if format == "svg" else None
        figure.savefig(stream, format=format, metadata=metadata)
    return stream.getvalue()


def _svg(plot: Callable[..., Any], *arguments: Any, width: float, height: float) -> Markup:
    text = figure_bytes(partial(plot, *arguments), width, height, "svg").decode()
    return Markup(text[text.index("<svg") :])


def _validation_plots(model: FittedModel, validation: Validation) -> list[Markup]:
    plots = [validation_plots.plot_reliability]
    if "roc_auc" in validation.scores:
        plots += [validation_plots.plot_roc, validation_plots.plot_precision_recall]
    drawn = [_svg(plot, model, validation, width=3.1, height=3.1) for plot in plots]
    if validation.confusion is not None:
        side = (
            3.1
            if len(validation.confusion) <= 3
            else 4.4
            if len(validation.confusion) <= 8
            else 5.8
        )
        drawn.append(
            _svg(validation_plots.plot_confusion_matrix, model, validation, width=side, height=side)
        )
    return drawn


def _table_sections(overview: TableOverview) -> dict[str, Any]:
    whole, sections = TableText(overview), []
    for index, term in enumerate(overview.tables.terms):
        plot = TablePlotter(overview, term).plot()
        width, height = plot.chart.size
        sections.append(
            {
                "heading": whole.heading(index),
                "size": whole.size(index),
                "remark": plot.remark,
                "plot": _svg(plot.draw, width=width, height=height),
                "width": width,
                "cells": whole.cells(term) if term.values.size <= _MOST_LISTED_VALUES else None,
            }
        )
    return {"whole": whole, "terms": sections}


def _lattice_sections(overview: Overview) -> dict[str, Any]:
    features = overview.model.binning.features
    order = np.argsort(-overview.importances(), kind="stable").tolist()
    used = [j for j in order if not features[j].ignored]
    return {
        "whole": None,
        "effects": [
            _svg(model_plots.plot_feature_effect, overview, features[j].name, width=4.2, height=2.8)
            for j in used[:_MOST_EFFECTS]
        ],
        "diagram": _svg(plot_lattice, overview, width=9.5, height=5.2),
        "bin_tables": [
            (features[j].name, tables.bin_table(overview, j)) for j in used[:_MOST_BIN_TABLES]
        ],
        "n_untabled": max(0, len(used) - _MOST_BIN_TABLES),
    }


def _feature_sections(overview: Overview) -> dict[str, Any]:
    height = bars_height(min(15, len(overview.names)))
    shared = {
        "importances": _svg(model_plots.plot_importances, overview, width=5.2, height=height),
        "pairs": tables.pair_table(overview, 8),
        "combinations": tables.combination_sentences(overview, 10),
    }
    if isinstance(overview, TableOverview):
        return shared | _table_sections(overview)
    return shared | _lattice_sections(overview)


def search_figures(search: Any) -> dict[str, Callable[..., Any]]:
    """The plots that this search has enough trials for."""
    figures: dict[str, Callable[..., Any]] = {"history": partial(search_plots.plot_history, search)}
    importances = search.parameter_importances()
    if importances:
        figures["parameters"] = partial(search_plots.plot_parameter_importances, search)
    results = search.cv_results_
    tried = [
        name
        for parameters, state in zip(results["params"], results["state"], strict=True)
        if state == "COMPLETE"
        for name in parameters
    ]
    if tried:
        parameter = next(iter(importances), max(tried, key=tried.count))
        figures["fit_chart"] = partial(search_plots.plot_fit_chart, search, parameter)
    return figures


def _explained_rows(overview: Overview, batch: Batch, names: Any) -> list[dict[str, Any]]:
    if len(batch) > MOST_EXPLAINED:
        raise ValueError(
            f"A report explains at most {MOST_EXPLAINED} rows; got {len(batch):,}. Pass fewer."
        )
    explanation = Explanation(overview.model, batch, overview.evidence.least_named)
    height = bars_height(min(len(overview.names), _N_REASONS + 1) + 3)
    return [
        {
            "heading": f"Row {name}: {explanation.summary(row)}",
            "reasons": explanation.reasons(row, _N_REASONS),
            "waterfall": _svg(
                model_plots.plot_waterfall,
                explanation,
                row,
                None,
                _N_REASONS,
                width=7.5,
                height=height,
            ),
        }
        for row, name in enumerate(names or range(len(batch)))
    ]


def html_report(
    model: Any,
    path: str | os.PathLike[str] | None = None,
    *,
    X: Any = None,
    y: Any = None,
    explain: Any = None,
    row_names: Any = None,
) -> str:
    """Return the report of a lattice or table model, or a search, and write it to `path` if given.

    Parameters
    ----------
    X, y : optional
        Rows that the model was not trained on, to score it. The default is its `validation_`,
        which also stands in if these are the training rows, or score like them.
    explain : rows, optional
        Up to 50 rows to explain. No other row of data appears in the report.
    row_names : list, optional
        What to call those rows. The default is their positions.
    """
    overview = model_plots.overview_of(model)
    fitted, searched = overview.model, estimator_of(model) is not model
    validation = fitted.validation if X is None else most_honest(fitted, batch_for(model, X), y)
    violations = violation_table(fitted) if was_advised(fitted) else None
    page = render(
        "report.html",
        version=__version__,
        title=f"Model of {fitted.target.name}" if fitted.target.name else "Model report",
        facts=facts.facts(model),
        staleness=facts.staleness(fitted),
        units=fitted.link.units,
        validation=validation,
        warning=tables.warning_of(validation),
        scores=validation and tables.score_table(validation),
        validation_plots=_validation_plots(fitted, validation) if validation else [],
        rows=[]
        if explain is None
        else _explained_rows(overview, batch_for(model, explain), row_names),
        n_violations=0 if violations is None else len(violations),
        violations=None
        if violations is None
        else tables.violation_table(violations, _MOST_VIOLATIONS, fitted.row_weights.least_shown),
        leaderboard=tables.leaderboard_table(model.leaderboard_) if searched else None,
        scoring=model.scoring_ if searched else None,
        search_plots=[_svg(plot, width=4.2, height=2.9) for plot in search_figures(model).values()]
        if searched
        else [],
        least_rows=LEAST_ROWS,
        **_feature_sections(overview),
    )
    if path is not None:
        with replacing(path) as stream:
            stream.write(page.encode())
    return page
