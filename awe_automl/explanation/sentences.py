"""Frames that print as sentences."""

from collections.abc import Sequence

import pandas as pd


class Sentences(pd.DataFrame):
    """Prints as its `text`. Any part that is taken from it is a plain frame."""

    def text(self) -> str:
        raise NotImplementedError

    def __repr__(self) -> str:
        return self.text()

    def _repr_html_(self) -> None:
        """Makes a notebook show the sentences too."""


class Reasons(Sentences):
    """A frame that prints as its `reason` column.

    For one row, `rest` is all of its prediction's move from the base that no line lists.
    """

    _metadata = ["heading", "rest", "last_line", "notes"]  # noqa: RUF012
    heading = last_line = ""
    rest = 0.0
    notes: Sequence[str] = ()

    def text(self) -> str:
        if "reason" not in self:
            return repr(pd.DataFrame(self))
        lines = [f"{rank}. {reason}" for rank, reason in enumerate(self["reason"], 1)]
        lines += [self.last_line, *(f"Note: {note}" for note in self.notes)]
        return "\n".join(filter(None, [self.heading, *(f"  {line}" for line in lines if line)]))
