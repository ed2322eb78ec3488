"""Plots, which return matplotlib axes, and the HTML report."""

from awe_automl.report.description import Description
from awe_automl.report.lattice_diagram import plot_lattice
from awe_automl.report.model_plots import (
    plot_drift,
    plot_feature_effect,
    plot_importances,
    plot_waterfall,
)
from awe_automl.report.page import html_report
from awe_automl.report.search_plots import plot_fit_chart, plot_history, plot_parameter_importances
from awe_automl.report.table_plots import plot_table
from awe_automl.report.validation_plots import (
    plot_confusion_matrix,
    plot_precision_recall,
    plot_reliability,
    plot_roc,
)

__all__ = [
    "Description",
    "html_report",
    "plot_confusion_matrix",
    "plot_drift",
    "plot_feature_effect",
    "plot_fit_chart",
    "plot_history",
    "plot_importances",
    "plot_lattice",
    "plot_parameter_importances",
    "plot_precision_recall",
    "plot_reliability",
    "plot_roc",
    "plot_table",
    "plot_waterfall",
]
