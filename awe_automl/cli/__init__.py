"""The `awe` command. It parses, calls the library and prints; heavy imports wait for a command."""

import atexit
import gc
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from awe_automl import __version__
from awe_automl.cli.notes import taking_notes
lazy from awe_automl.cli import applying, profiling, training

Command = Callable[..., Any]
_FILE = click.Path(dir_okay=False, path_type=Path)
_DATA = click.Path(allow_dash=True, path_type=Path)
_TASK = click.option(
    "--task",
    type=click.Choice(["classification", "regression"]),
    help="Needed if the target has many whole numbers.",
)
_TARGET = click.option("--target", required=True, metavar="COL", help="The column to predict.")
_DROP = click.option(
    "--drop", multiple=True, metavar="COL", help="A column to leave out. Repeatable."
)


def _one_character(_: click.Context, __: click.Parameter, text: str | None) -> str | None:
    text = "\t" if text in ("\\t", "tab") else text
    if text is not None and (len(text) != 1 or text in '"\r\n'):
        raise click.BadParameter(f"it must be one character, such as ';' or '\\t'; got {text!r}.")
    return text


def _known_codec(_: click.Context, __: click.Parameter, name: str | None) -> str | None:
    try:
        "a".encode(name or "utf-8")
    except LookupError:
        raise click.BadParameter(f"{name!r} is no text encoding. Try cp1252 or utf-16.") from None
    return name


def _layout_options(command: Command) -> Command:
    options = (
        click.option(
            "--decimal", type=click.Choice([".", ","]), help="The decimal mark, if it is ambiguous."
        ),
        click.option(
            "--date-order", type=click.Choice(["dmy", "mdy"]), help="How to read 01/02/2024."
        ),
        click.option(
            "--delimiter", metavar="CHAR", callback=_one_character, help="What separates cells."
        ),
        click.option(
            "--header/--no-header", default=None, help="Whether the first line names the columns."
        ),
        click.option("--skip", type=click.IntRange(0), metavar="N", help="Lines above the header."),
        click.option(
            "--encoding",
            metavar="CODEC",
            callback=_known_codec,
            help="Such as cp1252 or utf-16. The default is detected.",
        ),
        click.option(
            "--sheet", metavar="NAME", help="A workbook's sheet, by name or number from 1."
        ),
    )
    for option in reversed(options):
        command = option(command)
    return command


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__)
def awe() -> None:
    """Explainable machine learning on tables.

    FILE is CSV or other delimited text, JSON Lines, an .xlsx workbook, Parquet or a folder of
    Parquet files; "-" is standard input. MODEL is a model file or an MLflow URI.
    """


@awe.command()
@click.argument("file", type=_DATA)
@_TARGET
@_TASK
@_DROP
@click.option(
    "--time-budget",
    type=click.FloatRange(0, min_open=True),
    metavar="S",
    help="Seconds for tuning.",
)
@click.option(
    "--trials",
    type=click.IntRange(0),
    metavar="N",
    help="Trials; 0 does not tune. With no limit given: 8, within 60 seconds.",
)
@click.option(
    "--space",
    default="auto",
    show_default=True,
    metavar="NAME",
    help="A search space, such as tables, scorecard, lattice or boost; or a TOML file.",
)
@click.option(
    "--increasing",
    multiple=True,
    metavar="COL",
    help="Guarantee that predictions never fall with it.",
)
@click.option(
    "--decreasing",
    multiple=True,
    metavar="COL",
    help="Guarantee that predictions never rise with it.",
)
@click.option("--test", type=_DATA, help="Score on this file, and hold no rows out.")
@click.option("--out", type=_FILE, help="Write the model file.")
@click.option("--report", type=_FILE, help="Write the HTML report.")
@click.option("--register", metavar="NAME", help="Register the model in MLflow.")
@click.option(
    "--alias",
    metavar="A",
    help="Set this alias. One in use moves only to a model that is better on --test.",
)
@click.option("--force", is_flag=True, help="Move the alias regardless.")
@click.option(
    "--include-training-rows", is_flag=True, help="Allow logging a match model, which holds them."
)
@click.option("--no-track", is_flag=True, help="Log nothing to MLflow.")
@_layout_options
def train(**options: Any) -> None:
    """Tune, score beside a baseline, refit on all rows, log and register."""
    training.train(**options)


@awe.command()
@click.argument("model")
@click.argument("file", type=_DATA)
@click.option("--out", type=_FILE, help="Write here, not to standard output.")
@click.option(
    "--keep", multiple=True, metavar="COL", help="A column to copy to the output. Repeatable."
)
@click.option(
    "--reasons",
    type=click.IntRange(1),
    metavar="N",
    help="Add the N columns that pushed each row most toward its class, or pushed its number up.",
)
@click.option(
    "--label", metavar="CLASS", help="Give the reasons toward this class, whatever is predicted."
)
@_layout_options
def predict(**options: Any) -> None:
    """Write a CSV of predictions and probabilities, a line for each row."""
    applying.predict(**options)


@awe.command()
@click.argument("model")
@click.argument("file", type=_DATA)
@click.option(
    "--row",
    "rows",
    multiple=True,
    type=click.IntRange(0),
    metavar="I",
    help="A row, from 0. Repeatable. The default is the first five.",
)
@click.option(
    "--top", default=5, show_default=True, type=click.IntRange(1), help="Reasons for each row."
)
@click.option(
    "--to", metavar="LABEL", help="Also propose changes that reach this class, or this number."
)
@click.option(
    "--change",
    multiple=True,
    metavar="COL[:up|down]",
    help="A column that --to may change. Repeatable. The default is all.",
)
@click.option("--report", type=_FILE, help="Write an HTML report with these rows.")
@_layout_options
def explain(**options: Any) -> None:
    """Give the reasons for predictions, and what would change them."""
    applying.explain(**options)


@awe.command()
@click.argument("model")
def describe(model: str) -> None:
    """Print what a model is. A table model is printed whole."""
    applying.describe(model)


@awe.command()
@click.argument("file", type=_DATA)
@_TARGET
@_TASK
@_DROP
@_layout_options
def profile(**options: Any) -> None:
    """Show how predictable a column is, and from what."""
    profiling.profile(**options)


@awe.command()
@click.argument("model")
@click.argument("file", type=_DATA)
@click.option("--plot", type=_FILE, help="Write a PNG, SVG or PDF plot.")
@click.option("--track", is_flag=True, help="Log the figures to MLflow.")
@_layout_options
def drift(**options: Any) -> None:
    """Show which features moved since training."""
    applying.drift(**options)


def _is_mistake(error: Exception) -> bool:
    from_mlflow = type(error).__module__.startswith("mlflow.")
    return from_mlflow or isinstance(
        error, (click.ClickException, MemoryError, OSError, ValueError)
    )


def main() -> None:
    """Run `awe`. A user's mistake gets one line, and exit status 2."""
    os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "ERROR")
    os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
    os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
    # Collecting the libraries' objects on the way out is a sixth of a short command's time.
    atexit.register(gc.freeze)
    try:
        with taking_notes():
            awe.main(sys.argv[1:] or ["--help"], "awe", standalone_mode=False)
    except click.Abort:
        sys.exit(130)
    except Exception as error:
        if not _is_mistake(error):
            raise
        text = error.format_message() if isinstance(error, click.ClickException) else str(error)
        text = getattr(error, "for_command_line", text)
        if isinstance(error, MemoryError):
            text = "Out of memory. Use fewer rows or columns."
        click.echo(f"Error: {' '.join(text.split())}", err=True)
        sys.exit(2)
