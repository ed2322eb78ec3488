"""Moves an alias only to a model that has earned it."""

from typing import Any

import numpy as np
from mlflow import MlflowClient

from awe_automl.data.targets import as_vector
from awe_automl.mlflow.flavor import load_model
from awe_automl.tuning.scoring import Metric


def _loss(uri: str, X: Any, y: Any) -> tuple[str, float]:
    model, y = load_model(uri), as_vector(y)
    classes = getattr(model, "classes_", None)
    if classes is not None:
        # Labels read from a file are text or numbers, whatever they were in training.
        known = {str(label): label for label in classes.tolist()}
        y = np.array([known.get(str(label), label) for label in y.tolist()], dtype=object)
        if not np.isin(y, classes.astype(object)).any():
            raise ValueError("it knows none of the test labels")
    metric = Metric(None, y, classes, False)
    return "RMSE" if classes is None else "log loss", -float(metric(model, X, y, None)[0])


def promote(
    name: str, version: int | str, alias: str, X: Any = None, y: Any = None, force: bool = False
) -> str:
    """Point `alias` at a version of a registered model, and return a sentence on what was done.

    A new alias is set at once. An existing one moves only with `force`, or if this version has the
    lower log loss (or RMSE) on the rows X and y.
    """
    return move_alias(name, version, alias, X, y, force, ("test rows X and y", "force=True"))


def move_alias(
    name: str,
    version: int | str,
    alias: str,
    X: Any,
    y: Any,
    force: bool,
    remedies: tuple[str, str],
) -> str:
    """`promote`, with the caller's own words for passing test rows and for forcing it."""
    client = MlflowClient()
    holder = client.get_registered_model(name).aliases.get(alias)
    moves, why = True, "forced" if holder else "it was not set"
    if holder is not None and not force:
        moves, why = (
            False,
            f"to move it, pass {remedies[0]} on which the new model does better, or {remedies[1]}",
        )
        if X is not None:
            metric, new = _loss(f"models:/{name}/{version}", X, y)
            try:
                old = _loss(f"models:/{name}/{holder}", X, y)[1]
                moves = new < old
                why = f"the test {metric} is {new:.5g}, against {old:.5g} for version {holder}"
            except ValueError as error:
                why = f"it fails on the test rows: {str(error).rstrip('.')}. Pass {remedies[1]}"
    if not moves:
        return f"Alias {alias!r} stays on version {holder}: {why}."
    client.set_registered_model_alias(name, alias, str(version))
    return f"Alias {alias!r} now points to version {version}: {why}."
