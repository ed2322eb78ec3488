"""A quick look at how predictable a target is, and from what."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.metrics import r2_score
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from awe_automl.data import AnyArray
from awe_automl.data.table import Table
from awe_automl.estimators.averaged.estimators import AWEClassifier, AWERegressor
from awe_automl.estimators.match.estimators import MatchClassifier, MatchRegressor
from awe_automl.tuning.baselines import Coordinates, nearest_neighbours
from awe_automl.tuning.splits import Splitter

# These keep a profile of any table to seconds.
_MOST_ROWS, _LEAST_ROWS, _MOST_CELLS, _MOST_COLUMNS_ALONE = 6000, 500, 600_000, 40
# In fewer rows, a measurement may well differ in each.
_ROWS_TO_SUSPECT = 20
# One column that leaves less than this share of the baseline's shortfall is too good to be true.
_LEAKING = 0.03
_LEAST_ROWS_A_COLUMN = 5
_BIN_COUNTS = (2, 3, 5, 10)


@dataclass
class Profile:
    metric: str
    n_rows: int
    scores: pd.DataFrame
    columns: pd.DataFrame
    suspects: dict[str, str]
    binning: pd.DataFrame | None


def _suspects(
    table: Table, ignored: dict[str, str], alone: pd.Series[float], baseline: float
) -> dict[str, str]:
    texts = {
        "identifier": "looks like an identifier, and is not used",
        "constant": "is constant",
        "empty": "is empty",
    }
    suspects = {name: texts[reason] for name, reason in ignored.items()}
    for column in table.columns:
        numbers = column.numbers
        if numbers is None or column.type.kind != "number" or len(numbers) < _ROWS_TO_SUSPECT:
            continue
        if (numbers == np.floor(numbers)).all() and len(np.unique(numbers)) == len(numbers):
            suspects.setdefault(
                column.name,
                "has a different whole number in every row; if it is an identifier, drop it",
            )
    for name, score in alone.items():
        if 1 - score <= _LEAKING * (1 - baseline):
            suspects[str(name)] = f"scores {score:.3f} alone, so it may leak the target"
    if len(table.columns) > table.n_rows / _LEAST_ROWS_A_COLUMN:
        suspects["(all)"] = "there are few rows for so many columns, so these scores are unsteady"
    return suspects


def profile_table(table: Table, y: AnyArray, classify: bool) -> Profile:
    """Scores are accuracy or R², over three folds of a bounded sample."""
    random = np.random.default_rng(0)
    rows = np.sort(
        random.permutation(len(y))[
            : min(_MOST_ROWS, max(_LEAST_ROWS, _MOST_CELLS // len(table.columns)))
        ]
    )
    table, y = table.take(rows), y[rows]
    splits = [(fold.training, fold.parts[0]) for fold in Splitter(table, y, classify).folds(3)]
    held_out = np.concatenate([test for _, test in splits])

    def score(estimator: Any, data: Table = table, labels: AnyArray = y) -> float:
        # The fit on all the rows gives each warning once, with the right row.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            predicted = np.concatenate(
                [
                    clone(estimator).fit(data.take(train), labels[train]).predict(data.take(test))
                    for train, test in splits
                ]
            )
        return float(
            np.mean(predicted == y[held_out]) if classify else r2_score(y[held_out], predicted)
        )

    lattice, match = (
        (AWEClassifier, MatchClassifier) if classify else (AWERegressor, MatchRegressor)
    )
    model = lattice().fit(table, y)
    names = pd.Series(model.feature_importances_, table.names).drop(list(model.ignored_features_))
    names = names.sort_values(ascending=False, kind="stable")
    by_name = {column.name: column for column in table.columns}
    used = replace(
        table, source=None, columns=[by_name[name] for name in names.index] or table.columns
    )
    tree = (DecisionTreeClassifier if classify else DecisionTreeRegressor)(random_state=0)
    constant = score(DummyClassifier() if classify else DummyRegressor())
    scores = {
        lattice.__name__: score(lattice()),
        match.__name__: score(match(), used),
        "nearest neighbours, scaled": score(
            nearest_neighbours(classify, min(5, len(splits[0][0]))), used
        ),
        "decision tree": score(make_pipeline(Coordinates(), tree), used),
        f"{lattice.__name__} on shuffled labels": score(lattice(), labels=random.permutation(y)),
        "constant": constant,
    }
    small = lattice(n_branches=4, cuts="best", n_min_to_add_leaf=2, n_jobs=1)
    alone = pd.Series(
        {
            name: score(small, replace(table, source=None, columns=[by_name[name]]))
            for name in names.index[:_MOST_COLUMNS_ALONE]
        },
        dtype=float,
    )
    binning = None
    if any(column.numbers is not None for column in used.columns):
        by_kind = {
            f"equal {label}": [
                score(match("exact", nbins=count, binning=kind), used) for count in _BIN_COUNTS
            ]
            for kind, label in (("width", "width"), ("quantile", "count"))
        }
        binning = pd.DataFrame(by_kind, [f"{count} bins" for count in _BIN_COUNTS])
    metric = "accuracy" if classify else "R²"
    columns = pd.DataFrame({"importance": names, "alone": alone}).loc[names.index]
    suspects = _suspects(table, model.ignored_features_, alone, constant)
    return Profile(metric, len(y), pd.Series(scores).to_frame(metric), columns, suspects, binning)
