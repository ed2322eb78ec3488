"""Scores on held-out rows, with enough sums to draw their curves and none of the rows."""

from dataclasses import dataclass

from awe_automl.data import Floats, LockedArrays


@dataclass(frozen=True, eq=False)
class Validation(LockedArrays):
    """Scores beside those of a constant baseline.

    `curve` has a line for each band of predictions: its weight, the sum of the predictions and the
    sum of the outcomes. These are for the second of two classes, for the likeliest of more, or
    for the target. `confusion` is (true class, predicted class). `method` says what the `n_rows`
    were, and `beats_constant` whether predictions and outcomes agree by more than chance.
    """

    scores: dict[str, float]
    baseline: dict[str, float]
    n_rows: int
    curve: Floats
    confusion: Floats | None = None
    method: str = "held-out rows"
    beats_constant: bool = True

    @property
    def heading(self) -> str:
        """How the scores were made, in words."""
        return f"On {self.n_rows:,} {self.method}"

    @property
    def loss_ratio(self) -> float:
        """The log loss or RMSE over the baseline's."""
        name = "log_loss" if "log_loss" in self.scores else "rmse"
        return self.scores[name] / (self.baseline[name] or 1)
