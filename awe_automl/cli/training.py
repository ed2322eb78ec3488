"""`awe train`."""

import io
import re
import shlex
from contextlib import nullcontext, redirect_stderr
from pathlib import Path
from typing import Any

import click
lazy import mlflow

from awe_automl.cli.inputs import check_paths, table_file, typed_as
from awe_automl.cli.labelled import read_labelled
from awe_automl.cli.notes import show_notes
from awe_automl.data import show_few
from awe_automl.data.files import TableFile, Wanted
from awe_automl.data.identifiers import without_identifiers
from awe_automl.estimators.directions import directions_of
from awe_automl.model.sources import estimator_of, has_counts
from awe_automl.report.facts import facts
from awe_automl.report.tables import leaderboard_table, score_table, warning_of
from awe_automl.tuning.families import families_for
from awe_automl.tuning.training import Examples, HeldOutSplit, default_estimator, fit_and_test
lazy from awe_automl.mlflow import log_model, tracking
lazy from awe_automl.mlflow.registry import move_alias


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


def _monotonic_rules(
    increasing: tuple[str, ...], decreasing: tuple[str, ...], rows: Examples, classify: bool
) -> dict[str, int]:
    if both := set(increasing) & set(decreasing):
        raise ValueError(f"{show_few(both)} is both --increasing and --decreasing. Pick one.")
    rules = dict.fromkeys(increasing, 1) | dict.fromkeys(decreasing, -1)
    if rules:
        n_classes = len(set(rows.y)) if classify else 0
        directions_of(rules, "--increasing or --decreasing", rows.table, n_classes)
    return rules


def _read_test_file(
    source: TableFile, target: str, rows: Examples, classify: bool
) -> tuple[Any, Examples]:
    """Its features as they were read, for a model of other types, and as the training rows'."""
    schema = without_identifiers(rows.table)[0].schema
    task = "classification" if classify else "regression"
    tested = read_labelled(source, target, task, features=Wanted(schema.needed))
    if classify and (unknown := set(tested.y.tolist()) - set(rows.y.tolist())):
        raise ValueError(
            f"--test has the label {show_few(unknown)}, which is not in the training file."
        )
    return tested.frame, Examples(typed_as(schema, tested.frame, source), tested.y)


def _show_search(search: Any) -> None:
    n_trials = len(search.cv_results_["number"])
    click.echo(f"Ran {n_trials} trials. Cross-validated {search.scoring_}, best first:")
    leaderboard = leaderboard_table(search.leaderboard_).drop(columns="settings")
    click.echo(leaderboard.to_string(index=False) + "\n")


def _show_results(fitted: Any) -> None:
    model = estimator_of(fitted)
    if model is not fitted:
        _show_search(fitted)
    if has_counts(model):
        click.echo("\n".join(f"{name + ':':<12}{text}" for name, text in facts(model).items()))
    click.echo(f"\n{model.validation_.heading}:")
    click.echo(score_table(model.validation_).to_string(index=False) + "\n")
    if warning := warning_of(model.validation_):
        click.echo(warning + "\n")


def _log(fitted: Any, rows: Examples, run_id: str, **options: Any) -> Any:
    tracking.log_fit(run_id, fitted)
    tracking.log_dataset(run_id, *rows)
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
        "the search space": space if Path(space).is_file() else None,
    }
    check_paths(inputs, {"--out": out, "--report": report})
    source = table_file(file, **layout)
    data = read_labelled(source, target, task, drop)
    rows, classify = Examples(data.typed(source), data.y), data.classify
    del data
    estimator = default_estimator(
        classify, _monotonic_rules(increasing, decreasing, rows, classify)
    )
    family = families_for(estimator, space, weighted=False)[0]
    if family.name == "match" and (report or not (no_track or include_training_rows)):
        raise ValueError(
            "A match model is its training rows: it has no --report, and needs "
            "--no-track or --include-training-rows."
        )
    if test:
        test_frame, test_rows = _read_test_file(table_file(test, **layout), target, rows, classify)
        split = HeldOutSplit(rows, test_rows, f"rows of the test file {test.name}")
    else:
        test_frame, split = None, HeldOutSplit.of_a_fifth(rows, classify)
    show_notes()

    with nullcontext() if no_track else tracking.tracked_run(f"train {file.name}") as tracker:
        callbacks = [tracker] if tracker else []
        fitted = fit_and_test(estimator, space, split, target, trials, time_budget, callbacks)
        _show_results(fitted)
        if out:
            fitted.save(out)
            click.echo(f"Wrote the model to {out}.")
        if report:
            fitted.report(report)
            click.echo(f"Wrote the report to {report}.")
        if tracker:
            assert tracker.run_id is not None  # `tracked_run` started it
            options = {
                "registered_model_name": register,
                "include_training_rows": include_training_rows,
            }
            version = _log(fitted, rows, tracker.run_id, **options)
        elif not out:
            click.echo("The model was not kept. Pass --out FILE, or leave out --no-track.")
    if register:
        click.echo(f"Registered models:/{register}/{version}.")
    if register and alias:
        remedies = "a --test file", "--force"
        click.echo(move_alias(register, version, alias, test_frame, split.test.y, force, remedies))
