"""Plots of a fitted `AWESearchCV`."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from awe_automl.data import show_few
from awe_automl.drawing import DOWN, GREY, UP, axes_for, draw_bars, plain

_MARKER_SIZE = 4  # in points; smaller than Matplotlib's, as trials crowd near the best score
_LONGEST_TICK = 16  # in characters, so that the values fit side by side
_MOST_NAMES_SHOWN = 20  # a message lists the parameters to choose from, within a few lines


def _completed(search: Any) -> pd.DataFrame:
    trials = pd.DataFrame(search.cv_results_)
    return trials[trials["state"] == "COMPLETE"]


def plot_history(search: Any, ax: Any = None) -> Any:
    """The score of each completed trial, and the best so far."""
    trials, ax = _completed(search), axes_for(ax)
    for (family, of_family), colour in zip(
        trials.groupby("family"), (DOWN, UP, GREY, "black"), strict=False
    ):
        ax.plot(
            of_family["number"],
            of_family["mean_test_score"],
            "o",
            color=colour,
            markersize=_MARKER_SIZE,
            label=plain(family),
        )
    ax.step(
        trials["number"],
        trials["mean_test_score"].cummax(),
        where="post",
        color=GREY,
        label="best so far",
    )
    ax.locator_params(axis="x", integer=True)
    ax.set(xlabel="trial", ylabel=plain(search.scoring_))
    ax.set_title("History", loc="left")
    ax.legend(frameon=False, fontsize="small")
    return ax


def plot_parameter_importances(search: Any, ax: Any = None) -> Any:
    """Which parameters set the best trials apart."""
    importances = search.parameter_importances()
    if not importances:
        raise ValueError("Parameter importances need at least four sampled trials. Raise n_trials.")
    ax = draw_bars(ax, list(importances), list(importances.values()), "importance")
    ax.set_title("Parameters", loc="left")
    return ax


def plot_fit_chart(search: Any, parameter: str, ax: Any = None) -> Any:
    """The training and validation score of each trial, against one parameter."""
    trials = _completed(search)
    known = [name.removeprefix("param_") for name in trials if str(name).startswith("param_")]  # type: ignore[attr-defined]
    if parameter not in known:
        remedy = "Search for longer, so that trials beyond the defaults finish"
        if known:
            remedy = f"Name one of {show_few(known, _MOST_NAMES_SHOWN)}"
        raise ValueError(f"No trial set {parameter!r}. {remedy}.")
    trials = trials[[parameter in tried for tried in trials["params"]]]
    values = [tried[parameter] for tried in trials["params"]]
    numeric = all(isinstance(value, Real) and not isinstance(value, bool) for value in values)
    positions = np.array(values if numeric else [plain(value, _LONGEST_TICK) for value in values])
    order, ax = np.argsort(positions, kind="stable"), axes_for(ax)
    # Lines would mislead where other parameters vary too.
    style = "o-" if numeric and len(known) == 1 else "o"
    for column, name, colour in (
        ("mean_train_score", "training", UP),
        ("mean_test_score", "validation", DOWN),
    ):
        ax.plot(
            positions[order],
            trials[column].to_numpy()[order],
            style,
            color=colour,
            markersize=_MARKER_SIZE,
            label=name,
        )
    ax.set(xlabel=plain(parameter), ylabel=plain(search.scoring_))
    ax.set_title("Fit chart", loc="left")
    ax.legend(frameon=False, fontsize="small")
    return ax
