"""A model's combinations, as tables and sentences in the user's names and units."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from awe_automl.binning.conditions import Condition, condition_of, condition_text, rare_categories
from awe_automl.data import Floats, Word
from awe_automl.explanation.sentences import Reasons
from awe_automl.explanation.wording import count_text, mean_text, step_text
from awe_automl.model.counts import Counts
from awe_automl.model.fitted import FittedModel
from awe_automl.model.lattice import Combination
from awe_automl.model.tables import Tables
from awe_automl.model.target import Classes

# A table with fewer rows has nothing to say without small groups.
_TINY_TABLE = 100


def least_in_reasons(model: FittedModel) -> float:
    """The weight that a group needs to be a reason."""
    n_rows = model.totals.sizes / model.row_weights.usual
    return model.row_weights.least_shown if n_rows >= _TINY_TABLE - 1e-6 else 0.0


@dataclass(frozen=True)
class Evidence:
    """Sentences do not name a category that has less weight than `least_named`."""

    model: FittedModel
    least_named: float = 0.0
    _hidden: dict[int, frozenset[Word]] = field(default_factory=dict, init=False, compare=False)

    def hidden_in(self, feature: int) -> frozenset[Word]:
        """The categories of a feature that are not named."""
        if feature not in self._hidden:
            bins, sizes = (
                self.model.binning.features[feature],
                self.model.code_counts(feature).sizes,
            )
            self._hidden[feature] = rare_categories(bins, sizes[1:], self.least_named)
        return self._hidden[feature]

    def conditions(self, combination: Combination) -> tuple[Condition, ...]:
        features = self.model.binning.features
        return tuple(condition_of(features[j], codes) for j, codes in combination.items())

    def text(self, combination: Combination) -> str:
        parts = [
            condition_text(self.model.binning.features[j], condition, self.hidden_in(j))
            for j, condition in zip(combination, self.conditions(combination), strict=True)
        ]
        if len(parts) > 1:
            parts = [f"({part})" if " or " in part else part for part in parts]
        return " and ".join(parts) or "all rows"

    def findings(self, counts: Counts, output: int) -> dict[str, Any]:
        """Each group's rows, and its frequency or mean."""
        target, means = self.model.target, counts.means[:, output]
        if isinstance(self.model.predictor, Tables):  # a grid has cells that no row is in
            means = np.where(counts.sizes > 0, means, np.nan)
        if isinstance(target, Classes):
            by_class = zip(target.labels, counts.tallies.T, strict=True)
            columns = {**{f"n_{label}": tally for label, tally in by_class}, "frequency": means}
        else:
            columns = {"mean": means}
        return {"n": counts.sizes, **columns}

    def statistics(self, counts: Counts, output: int) -> dict[str, Any]:
        """The findings, with the 95% interval of the frequency or mean."""
        low, high = counts.interval(output)
        return {**self.findings(counts, output), "low": low, "high": high}

    def lines(
        self, combinations: Sequence[Combination], counts: Counts, output: int, **columns: Floats
    ) -> dict[str, Any]:
        """The columns of a table with a line for each combination."""
        conditions = np.empty(len(combinations), dtype=object)
        for line, combination in enumerate(combinations):
            conditions[line] = self.conditions(combination)
        return {"conditions": conditions, **self.statistics(counts, output), **columns}

    def reasons(
        self,
        combinations: Sequence[Combination],
        counts: Counts,
        wider: Counts | None,
        output: int,
        **columns: Floats,
    ) -> Reasons:
        """The same table, with each line as a sentence.

        `wider` has a group that each combination refines, and is None for the cells of tables.
        """
        lines = self.lines(combinations, counts, output, **columns)
        target, overall = self.model.target, self.model.totals.means[output]
        means, name = counts.means[:, output], target.output_name(output)
        wider_means = None if wider is None else wider.means[:, output]
        sentences = []
        for line, combination in enumerate(combinations):
            n, low, high, moved = (lines[key][line] for key in ("n", "low", "high", "contribution"))
            mean, shown = means[line], mean_text(target, means[line])
            context = f"against {mean_text(target, overall)} overall"
            # A combination can be above the average and still lower the prediction.
            if (mean - overall) * moved < 0:
                if wider_means is None:
                    context += ", which other tables account for"
                elif (mean - wider_means[line]) * moved > 0:
                    context += f" but {mean_text(target, wider_means[line])} in the wider group"
            if not np.isnan(low):
                context += f"; 95% interval {mean_text(target, low)} to {mean_text(target, high)}"
            if isinstance(target, Classes):
                count, verb = (
                    count_text(counts.tallies[line, output]),
                    "have" if target.name else "are",
                )
                finding = f"{count} of {count_text(n)} {verb} {name} ({shown}, {context})"
            else:
                finding = f"{count_text(n)} rows have a mean {name} of {shown} ({context})"
            sentences.append(f"{self.text(combination)}: {finding}, {step_text(target, moved)}")
        return Reasons({**lines, "reason": np.array(sentences, dtype=object)})
