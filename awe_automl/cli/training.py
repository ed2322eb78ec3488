"""`awe train`."""

import io
import re
import shlex
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, redirect_stderr
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import numpy as np

import awe_automl
from awe_automl.cli.inputs import check_paths, table_file, typed_as
from awe_automl.cli.labelled import Labelled, read_labelled
from awe_automl.cli.notes import show_notes
from awe_automl.data import AnyArray, show_few
from awe_automl.data.files import Wanted
from awe_automl.data.identifiers import without_identifiers
from awe_automl.data.table import Table
from awe_automl.estimators.boosted.advice import directions_of
from awe_automl.estimators.counting import LatticeModel
from awe_automl.evaluation.scores import Validation, validate_classes, validate_numbers
from awe_automl.report.tables import facts, score_table, warning_of
from awe_automl.tuning import AWESearchCV
from awe_automl.tuning.families import families_for
from awe_automl.tuning.splits import Splitter

_DEFAULT_TRIALS, _DEFAULT_SECONDS = 8, 60


def _check_options(register: str | None, alias: str | None, no_track: bool) -> None:
    """Mistakes that would otherwise show only after the fit."""
    if alias and not register:
        raise ValueError("--alias needs --register NAME.")
    if register and no_track:
        raise ValueError("--register needs tracking. Leave out --no-track.")
    if register and re.search("[/:@]", register):
        raise ValueError(f"--register {register!r} must not contain '/', ':' or '@'.")
    if alias and (
        not re.fullmatch(r"[\w-]+", alias, re.ASCII)
        or re.fullmatch(r"latest|v\d+", alias, re.IGNORECASE)
    ):
        raise ValueError(
            f"--alias {alias!r} must be letters, digits, '_' or '-', and neither "
            "'latest' nor like 'v1'."
        )


def _estimator(
    data: Labelled, table: Table, increasing: tuple[str, ...], decreasing: tuple[str, ...]
) -> Any:
    if both := set(increasing) & set(decreasing):
        raise ValueError(f"{show_few(both)} is both --increasing and --decreasing. Pick one.")
    constraints = dict.fromkeys(increasing, 1) | dict.fromkeys(decreasing, -1)
    if not constraints:
        return awe_automl.AWEClassifier() if data.classify else awe_automl.AWERegressor()
    directions_of(
        constraints, "--increasing or --decreasing", table, len(set(data.y)) * data.classify
    )
    kind = awe_automl.AWEBoostClassifier if data.classify else awe_automl.AWEBoostRegressor
    return kind(monotonic_cst=constraints)


def _validate(model: Any, table: Table, y: AnyArray, training_y: AnyArray) -> Validation:
    if isinstance(model, LatticeModel):
        return model.validate(table, y)
    weights = np.ones(len(y))
    if not hasattr(model, "classes_"):
        return validate_numbers(model.predict(table), y, weights, training_y.mean(), "")
    predicted, labels, trained = (
        np.searchsorted(model.classes_, own) for own in (model.predict(table), y, training_y)
    )
    return validate_classes(
        model.predict_proba(table),
        predicted,
        labels,
        weights,
        np.bincount(trained) / len(trained),
        "",
    )


@contextmanager
def _tracked_run(name: str) -> Iterator[Any]:
    import mlflow

    from awe_automl.mlflow.tracking import TrialTracker

    with mlflow.start_run(run_name=name):
        tracker = TrialTracker()
        try:
            yield tracker
        finally:
            tracker.finish()


def _log(fitted: Any, table: Table, y: AnyArray, run_id: str, **options: Any) -> Any:
    import mlflow

    from awe_automl.mlflow import log_model, tracking

    tracking.log_fit(run_id, fitted)
    tracking.log_dataset(run_id, table, y)
    with redirect_stderr(io.StringIO()):  # MLflow announces a registration there
        info = log_model(fitted, name="model", **options)
    uri = mlflow.get_tracking_uri()
    view = (
        f"mlflow ui --backend-store-uri {shlex.quote(uri)}"
        if uri.startswith("sqlite")
        else "your MLflow server"
    )
    click.echo(f"Logged {info.model_uri}. See it with: {view}")
    return info.registered_model_version


def train(
    file: Path,
    target: str,
    task: str | None,
    drop: tuple[str, ...],
    time_budget: float | None,
    trials: int | None,
    space: str,
    increasing: tuple[str, ...],
    decreasing: tuple[str, ...],
    test: Path | None,
    out: Path | None,
    report: Path | None,
    register: str | None,
    alias: str | None,
    force: bool,
    include_training_rows: bool,
    no_track: bool,
    **layout: Any,
) -> None:
    _check_options(register, alias, no_track)
    inputs = {
        "the training file": file,
        "the test file": test,
        "the search space": space * Path(space).is_file(),
    }
    check_paths(inputs, {"--out": out, "--report": report})
    source = table_file(file, **layout)
    data = read_labelled(source, target, task, drop)
    table, y = data.typed(source), data.y
    estimator = _estimator(data, table, increasing, decreasing)
    family = families_for(estimator, space, weighted=False)[0]
    if family.name == "match" and (report or not (no_track or include_training_rows)):
        raise ValueError(
            "A match model is its training rows: it has no --report, and needs "
            "--no-track or --include-training-rows."
        )
    test_frame = None
    if test:
        test_source, method = table_file(test, **layout), f"rows of the test file {test.name}"
        schema, task = (
            without_identifiers(table)[0].schema,
            "classification" if data.classify else "regression",
        )
        tested = read_labelled(test_source, target, task, features=Wanted(schema.needed))
        test_frame, test_y = tested.frame, tested.y
        if data.classify and (unknown := set(test_y.tolist()) - set(y.tolist())):
            raise ValueError(
                f"--test has the label {show_few(unknown)}, which is not in the training file."
            )
        fit_table, fit_y, test_table = table, y, typed_as(schema, test_frame, test_source)
    else:
        splitter = Splitter(table, y, data.classify)
        kept, (held_out,), _ = splitter.fifth()
        method = splitter.design.method
        fit_table, fit_y, test_table, test_y = (
            table.take(kept),
            y[kept],
            table.take(held_out),
            y[held_out],
        )
    del data
    show_notes()
    if trials is None and time_budget is None:
        trials, time_budget = _DEFAULT_TRIALS, _DEFAULT_SECONDS

    with nullcontext() if no_track else _tracked_run(f"train {file.name}") as tracker:
        if trials == 0:
            fitted = model = family.build(family.unsettled(family.space.defaults)).fit(
                fit_table, fit_y
            )
        else:
            fitted = AWESearchCV(estimator, space, time_budget=time_budget, n_trials=trials)
            model = fitted.fit(
                fit_table, fit_y, callbacks=[tracker] if tracker else []
            ).best_estimator_
            click.echo(f"Ran {len(fitted.cv_results_['number'])} trials.")
        validation = replace(_validate(model, test_table, test_y, fit_y), method=method)
        if not test:
            model.fit(table, y)
        model.validation_, model.target_name_ = validation, target
        if isinstance(model, LatticeModel):
            click.echo("\n".join(f"{name + ':':<12}{text}" for name, text in facts(model).items()))
        click.echo(f"\n{validation.heading}:")
        click.echo(score_table(validation).to_string(index=False) + "\n")
        if warning := warning_of(validation):
            click.echo(warning + "\n")
        if out:
            model.save(out)
            click.echo(f"Wrote the model to {out}.")
        if report:
            fitted.report(report)
            click.echo(f"Wrote the report to {report}.")
        if tracker:
            options = {
                "registered_model_name": register,
                "include_training_rows": include_training_rows,
            }
            version = _log(fitted, table, y, tracker.run_id, **options)
        elif not out:
            click.echo("The model was not kept. Pass --out FILE, or leave out --no-track.")
    if register:
        click.echo(f"Registered models:/{register}/{version}.")
    if register and alias:
        from awe_automl.mlflow.registry import move_alias

        remedies = "a --test file", "--force"
        click.echo(move_alias(register, version, alias, test_frame, test_y, force, remedies))
