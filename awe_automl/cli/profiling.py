"""`awe profile`."""

from pathlib import Path
from typing import Any

import click
import pandas as pd

from awe_automl.cli.inputs import table_file
from awe_automl.cli.labelled import read_labelled
from awe_automl.tuning.profile import profile_table


def _show(heading: str, table: pd.DataFrame) -> None:
    click.echo(f"\n{heading}\n{table.to_string(float_format='{:.3f}'.format, na_rep='')}")


def profile(
    file: Path, target: str, task: str | None, drop: tuple[str, ...], **layout: Any
) -> None:
    source = table_file(file, **layout)
    data = read_labelled(source, target, task, drop)
    found = profile_table(data.typed(source), data.y, data.classify)
    sample = f" (a sample of {len(data.y):,})" * (found.n_rows < len(data.y))
    click.echo(f"{target}: {found.n_rows:,} rows{sample}, {data.frame.shape[1]:,} other columns.")
    _show(f"How predictable it is ({found.metric} on held-out rows):", found.scores)
    _show(
        f"From which columns (importance, and {found.metric} from the column alone):",
        found.columns.head(15),
    )
    click.echo("\nColumns to check:")
    for name, why in found.suspects.items():
        click.echo(f"  {name}: {why}")
    if not found.suspects:
        click.echo("  none looks like an identifier or a leak")
    if found.binning is not None:
        _show(f"How bins change the {found.metric} of exact match counting:", found.binning)
