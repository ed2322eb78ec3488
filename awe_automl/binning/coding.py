"""Fitted bins: what each code of each feature stands for, and the coding of rows."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import Any, Self

import numpy as np

from awe_automl import _core
from awe_automl.data import Codes, Floats, Word, read_only
from awe_automl.data.columns import BOOLEANS, IGNORED, Column, ColumnType
from awe_automl.data.number_text import Marks, folded, is_code, read_numeral
from awe_automl.data.table import Schema, Table

MAX_CODES = 32_767
_NO_EDGES = np.empty(0)
# No code is this long, and Python refuses to convert thousands of digits.
_MOST_EXACT_DIGITS = 100
# Spares most words the reading of numerals: only a currency, or infinity, starts with a letter.
_NO_NUMERAL = re.compile(r"(?!inf|kr)[a-z]", re.ASCII)


@dataclass(frozen=True, eq=False)
class FeatureBins:
    """One feature's codes: its number bins, its categories, then "other" and "missing".

    Bins are closed on the right. A value with no bin gets -1, which meets no condition.
    """

    name: str
    type: ColumnType
    edges: Floats | None = None  # the inner ones; None if there are no number bins
    categories: tuple[Word, ...] = ()
    has_other: bool = False  # for rare and unseen words
    has_missing: bool = False
    ignored: str | None = None  # "identifier", "constant" or "empty"
    limits: tuple[float, float] | None = None  # given outer edges, beyond which there is no bin
    labels: tuple[str, ...] | None = None  # for input that came as codes
    span: tuple[float, float] | None = None  # about the least and greatest training number
    top: float | None = None  # a round number in the bin of the greatest, and not above it
    is_whole: bool = False  # if the training numbers were known to be whole, or whole days

    def __post_init__(self) -> None:
        if self.edges is not None:
            read_only(self.edges)
        if self.n_codes > MAX_CODES:
            raise ValueError(
                f"Column {self.name!r} needs {self.n_codes:,} bins, and the limit is "
                f"{MAX_CODES:,}. Group its rare values, or drop it."
            )

    @property
    def n_number_bins(self) -> int:
        return 0 if self.edges is None else len(self.edges) + 1

    @property
    def n_known(self) -> int:
        """The number of codes before "other" and "missing"."""
        return self.n_number_bins + len(self.categories)

    @property
    def other_code(self) -> int:
        return self.n_known if self.has_other else -1

    @property
    def missing_code(self) -> int:
        return self.n_codes - 1 if self.has_missing else -1

    @property
    def n_codes(self) -> int:
        return self.n_number_bins + len(self.categories) + self.has_other + self.has_missing

    @property
    def n_ordered(self) -> int:
        return len(self.categories) if self.type.ordered else self.n_number_bins

    @cached_property
    def _code_of(self) -> dict[Word, int]:
        return {word: code for code, word in enumerate(self.categories, self.n_number_bins)}

    @cached_property
    def _code_of_alias(self) -> dict[Any, int]:
        """Categories by the value that they spell, where only one spells it."""
        aliases: dict[Any, int] = {}
        for word, code in self._code_of.items():
            alias = _spelled_value(word)
            aliases[alias] = self.other_code if alias in aliases else code
        return aliases

    def code_of(self, word: Word) -> int:
        """A word's code, also when a file or a web service changed its type, case or padding."""
        code = self._code_of.get(word)
        if code is not None:
            return code
        if isinstance(word, str):
            code = self._code_of.get(word.strip())
            # "1234" is not the code "01234", though the number 1234 may be what is left of it.
            match = self._code_of_alias.get(_spelled_value(word), -1) - self.n_number_bins
            if code is None and 0 <= match < len(self.categories):
                known = str(self.categories[match]).strip()
                if known == word.strip() or not (is_code(known) or is_code(word)):
                    code = match + self.n_number_bins
        else:
            code = self._code_of.get(str(word), self._code_of_alias.get(word))
        return self.other_code if code is None else code

    def coder(self, column: Column, exact: bool) -> tuple[Any, Any, list[int], Floats, int]:
        """The arguments with which the core codes this column."""
        if self.ignored:
            return None, None, [], _NO_EDGES, self.missing_code
        numbers, edges = column.numbers, self.edges
        if edges is None:
            column, numbers, edges = column.as_categories(), None, _NO_EDGES
        elif self.limits and numbers is not None:
            inside = (numbers >= self.limits[0]) & (numbers <= self.limits[1])
            numbers = np.where(inside, numbers, np.nan)
        if not column.words:
            word_codes = []
        elif exact:
            other = self.other_code
            word_codes = [self._code_of.get(word, other) for word in column.words]
        else:
            word_codes = [self.code_of(word) for word in column.words]
        return numbers, column.ids, word_codes, edges, self.missing_code


def _spelled_value(word: Word) -> Any:
    if not isinstance(word, str):
        return word
    numeral = None if _NO_NUMERAL.match(word) else read_numeral(word)
    value = numeral.resolve(Marks()) if numeral and not numeral.unit else None
    if value is not None:
        return int(word) if word.isdigit() and len(word) < _MOST_EXACT_DIGITS else value
    text = folded(word)
    return BOOLEANS.get(text, text)


def ignored_feature(name: str, reason: str, has_bin: bool) -> FeatureBins:
    """A feature that no condition uses, and whose values are not kept."""
    return FeatureBins(name, IGNORED, has_missing=has_bin, ignored=reason)


@dataclass(frozen=True, eq=False)
class Binning:
    """The bins of all features, and the columns that they are read from."""

    features: tuple[FeatureBins, ...]
    schema: Schema

    @classmethod
    def for_table(cls, table: Table, features: Iterable[FeatureBins]) -> Self:
        features = tuple(features)
        return cls(features, table.schema._replace(types=tuple(bins.type for bins in features)))

    def renamed(self, names: Sequence[str]) -> Self:
        """The same bins, which explanations call by other names than their columns'."""
        pairs = zip(self.features, names, strict=True)
        return replace(self, features=tuple(replace(bins, name=name) for bins, name in pairs))

    @property
    def names(self) -> list[str]:
        return [bins.name for bins in self.features]

    @property
    def ignored(self) -> dict[str, str]:
        """The features that are not used, and why."""
        return {bins.name: bins.ignored for bins in self.features if bins.ignored}

    @cached_property
    def n_codes(self) -> tuple[int, ...]:
        return tuple(bins.n_codes for bins in self.features)

    @property
    def shapes(self) -> list[tuple[int, int]]:
        return [(bins.n_codes, bins.n_ordered) for bins in self.features]

    def encode(self, table: Table, n_threads: int = 1, exact: bool = False) -> Codes:
        """Codes (rows, features). If `exact`, a word stands only for itself, as it was typed."""
        pairs = zip(self.features, table.columns, strict=True)
        coders = [bins.coder(column, exact) for bins, column in pairs]
        return _core.encode(coders, table.n_rows, n_threads)

    def count(self, codes: Codes, values: Floats, weights: Floats | None, n_classes: int) -> Floats:
        """For each feature in turn, a node's sums for code -1 and then for each bin."""
        return _core.count_codes(codes, self.n_codes, values, weights, n_classes)

    def lines_of(self, feature: int) -> slice:
        """Where a feature is in what `count` returned."""
        return slice(*self._first_lines[feature : feature + 2])

    @cached_property
    def _first_lines(self) -> list[int]:
        return [0, *accumulate(n_codes + 1 for n_codes in self.n_codes)]
