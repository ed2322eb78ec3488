"""What a command skipped or reinterpreted. Notes wait, so that a mistake gets its line alone."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import click

# Each note, and whether it has been shown.
_notes: dict[str, bool] = {}


def note(sentence: str) -> None:
    _notes.setdefault(sentence, False)


def show_notes() -> None:
    """Write the waiting notes to standard error."""
    for sentence, shown in list(_notes.items()):
        if not shown:
            click.echo(sentence, err=True)
            _notes[sentence] = True


@contextmanager
def taking_notes() -> Iterator[None]:
    """Warnings become notes too. All are shown at the end, unless the command fails."""
    _notes.clear()
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: note(f"Warning: {message}")
        yield
    show_notes()
