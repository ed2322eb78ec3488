"""What a model predicts: one of some classes, or a number."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from awe_automl.data import AnyArray, Floats, LockedArrays, show_few
from awe_automl.data.targets import as_vector, positions_among, read_numbers
from awe_automl.model.counts import ClassCounts, Counts, NumberCounts


@dataclass(frozen=True, eq=False, kw_only=True)
class Target(ABC):
    """A model has K outputs: one for each class, or one for a number."""

    name: str | None = None
    # A number is summed as its distance from this, so that squares keep their precision.
    centre: float = 0.0

    @property
    def n_classes(self) -> int:
        """0 for a number."""
        return 0

    @property
    def n_outputs(self) -> int:
        return max(self.n_classes, 1)

    @property
    def n_scores(self) -> int:
        """Those that trees and tables keep: of two classes, only the second's."""
        return self.n_classes if self.n_classes > 2 else 1

    @abstractmethod
    def values_of(self, y: Any, n_rows: int) -> Floats:
        """y as it is counted: class positions, or numbers less `centre`."""

    @abstractmethod
    def counts(self, sums: Floats) -> Counts:
        """Sums of such values, with their meaning."""

    @abstractmethod
    def output_of(self, label: Any, default: int) -> int:
        """The position of the class named, or `default` if `label` is None."""

    @abstractmethod
    def output_name(self, output: int) -> str:
        """What a sentence calls one of the outputs."""

    def for_each_class(self, values: Floats, total: float = 0) -> Floats:
        """Trees score only the second of two classes. Add the first, for a sum of `total`."""
        if self.n_classes == 2 and values.shape[-1] == 1:
            return np.concatenate([total - values, values], axis=-1)
        return values


@dataclass(frozen=True, eq=False)
class Classes(Target, LockedArrays):
    """Of two classes, the second is chosen where its probability exceeds `threshold`, if set."""

    labels: AnyArray
    threshold: float | None = None

    @property
    def n_classes(self) -> int:
        return len(self.labels)

    def values_of(self, y: Any, n_rows: int) -> Floats:
        return positions_among(self.labels, as_vector(y, n_rows)).astype(np.float64)

    def counts(self, sums: Floats) -> ClassCounts:
        return ClassCounts(sums)

    def output_of(self, label: Any, default: int) -> int:
        if label is None:
            return default
        labels = self.labels.tolist()
        texts = [str(known) for known in labels]
        if label not in labels and str(label) not in texts:
            raise ValueError(f"{label!r} is not a class. Name one of {show_few(labels)}.")
        return int(labels.index(label) if label in labels else texts.index(str(label)))

    def output_name(self, output: int) -> str:
        label = str(self.labels[output])
        if self.name:
            return f"{self.name} = {label}"
        return f"class {label}" if self.labels.dtype.kind in "biuf" else label

    def probability_columns(self, probabilities: Floats) -> dict[str, Floats]:
        """`probability_<label>` for each class."""
        names = (f"probability_{label}" for label in self.labels)
        return dict(zip(names, probabilities.T, strict=True))

    def choose(self, probabilities: Floats) -> AnyArray:
        """The position of the class that each row is given."""
        if self.threshold is None or self.n_classes != 2:
            return np.asarray(probabilities.argmax(axis=1))
        return (probabilities[:, 1] > self.threshold).astype(np.intp)


@dataclass(frozen=True, eq=False)
class Number(Target):
    """An amount, such as a price."""

    def values_of(self, y: Any, n_rows: int) -> Floats:
        return read_numbers(as_vector(y, n_rows)) - self.centre

    def counts(self, sums: Floats) -> NumberCounts:
        return NumberCounts(sums, self.centre)

    def output_of(self, label: Any, default: int) -> int:
        return 0

    def output_name(self, output: int) -> str:
        return self.name or "target"
