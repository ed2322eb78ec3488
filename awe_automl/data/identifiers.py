"""Finds the columns that identify a person or a row, which no model may use or store."""

import re
from collections.abc import Collection
from dataclasses import replace
from functools import lru_cache

import numpy as np
import pandas as pd

from awe_automl.data import AnyArray, Floats
from awe_automl.data.columns import IGNORED, Column
from awe_automl.data.table import Table
from awe_automl.data.targets import are_counts

# The subjects of a prediction. Products, shops, managers and the like describe a row instead.
_PERSON = (
    "customer|cust|client|user|usr|member|patient|person|people|individual|employee|emp|student"
    "|pupil|applicant|borrower|respondent|participant|subject|subscriber|visitor|guest|passenger"
    "|candidate|donor|buyer|shopper|voter|citizen|resident|tenant|insured|policy_?holder|claimant"
    "|card_?holder|household|account|acct|policy|card|player|driver|lead|contact|national|tax"
)
_CASE = (
    "order|transaction|txn|invoice|claim|case|record|row|line|session|ticket|loan|application"
    "|booking|reservation|contract|encounter|visit|admission|sample|serial|response|event"
)
_ID, _NUMBERED = "id|uuid|guid|identifier|key|ref|reference", "no|nr|nbr|num|number|code|name"
_PERSONAL = "(first|last|full|given|family|user)_?name|surname|forename|ssn|mrn|nino|iban|passport"
_CONTACT = "e_?mail|mail|phone|telephone|mobile|address|login|social_security"

# A pattern of names, then the distinct values that must back it up: a number, and a share of rows.
# A vague name needs more, since "claim_no" may be a count and "subject" a school subject.
_NAME_RULES = [
    (rf"(.*_)?({_PERSON}|{_CASE})_?({_ID})|id_?({_PERSON}|{_CASE})", 3, 0.0),
    (rf"(.*_)?({_PERSONAL})(_?({_ID}|{_NUMBERED}))?", 3, 0.0),
    (rf"(.*_)?({_PERSON})_?({_NUMBERED})|id|uid|uuid|guid|unnamed_\d+", 10, 0.0),
    (rf"(.*_)?({_CONTACT})(_?({_ID}|{_NUMBERED}))?|{_PERSON}|name", 20, 0.0),
    (rf"(.*_)?({_CASE})_?({_NUMBERED})|index|idx|row|ref|reference", 20, 0.1),
    (r"(.*_)?(id|index|idx|key|row|uuid)|id_.*", 20, 0.9),
]
_PERSONAL_VALUE = re.compile(
    r"(.*<)?[^@\s]+@[^\W\d][\w.-]*>?"  # an e-mail address
    r"|\d{3}-\d\d-\d{4}|[A-Z]{2}\d\d( ?[A-Z\d]{4}){3,7}( ?[A-Z\d]{1,3})?"  # an SSN, an IBAN
    r"|\+\d[\d ().-]{8,}|\(?\d{3}\)?[ .-]\d{3}[ .-]\d{4}"  # a telephone number
)
# Evenly spaced values under these names are a measurement, not a counter.
_MEASURE = re.compile(
    r"\b([txyz]\d*|(year|yr|quarter|month|week|day|date|hour|minute|second|time|timestamp|period"
    r"|step|cycle|epoch|trend|age|tenure|duration|rank|position|level|dose|size|length|height"
    r"|depth|distance|area|weight|temp|temperature|speed|price|cost|amount|income|salary|score"
    r"|count|quantity|value|percent|percentile)s?)\b"
)
_LEAST_VALUES = 20
_SAMPLE = 32
# A table this short, or of so few categories alone, may be a summary with counts for weights.
_LONGEST_SUMMARY, _MOST_KEYS = 500, 3


@lru_cache(maxsize=4096)
def _words_of(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name.replace("#", "_no"))
    return "_".join(re.findall(r"[^\W_]+", spaced.lower()))


@lru_cache(maxsize=4096)
def _values_needed(name: str) -> tuple[int, float] | None:
    """What would make a column of this name an identifier."""
    words = _words_of(name)
    return next(((n, share) for rule, n, share in _NAME_RULES if re.fullmatch(rule, words)), None)


def _name_fits(name: str, sizes: AnyArray) -> bool:
    needed = _values_needed(name)
    return needed is not None and len(sizes) >= max(needed[0], needed[1] * sizes.sum())


def _identifies_by_words(column: Column, may_be_key: bool) -> bool:
    if column.ids is None or len(column.words) < 2:
        return False
    looks_personal = any(_PERSONAL_VALUE.fullmatch(str(word).strip()) for word in column.words[:4])
    if len(column.words) < _LEAST_VALUES and not (looks_personal or _values_needed(column.name)):
        return False
    sizes = np.bincount(column.ids + 1)[1:]
    sample = [str(column.words[word]).strip() for word in np.flatnonzero(sizes)[:_SAMPLE]]
    if sum(bool(_PERSONAL_VALUE.fullmatch(word)) for word in sample) > len(sample) / 2:
        return True
    sizes = sizes[sizes > 0]
    needed = _values_needed(column.name)
    if may_be_key and (needed is None or needed[1] > 0):
        return False
    hardly_repeats = len(sizes) > 0.9 * sizes.sum() or (len(sizes) > _SAMPLE and sizes.max() <= 2)
    return (len(sizes) >= _LEAST_VALUES and hardly_repeats) or _name_fits(column.name, sizes)


def _identifies_by_numbers(column: Column, may_be_counter: bool) -> bool:
    assert column.numbers is not None
    if _values_needed(column.name) is None:
        head = [number for number in column.numbers[:_SAMPLE].tolist() if number == number]
        if not (
            may_be_counter and all(map(float.is_integer, head)) and len(set(head)) == len(head)
        ):
            return False
    numbers = column.numbers[np.isfinite(column.numbers)]
    if not len(numbers) or (numbers != np.floor(numbers)).any():
        return False
    ids, distinct = pd.factorize(numbers)
    sizes = np.bincount(ids)
    # A count, such as the number of accounts, has a few small values in most rows.
    is_count = len(distinct) > 10 and sizes[distinct <= 3].sum() > len(numbers) / 2
    if _name_fits(column.name, sizes) and not is_count:
        return True
    # No measurement fills half of its range without one repeat. A sample of a counter still does.
    return bool(
        may_be_counter
        and len(distinct) == len(numbers) >= max(_LEAST_VALUES, np.ptp(numbers) / 2)
        and (column.name == "X" or not _MEASURE.search(_words_of(column.name).replace("_", " ")))
    )


def may_be_summary(table: Table, weights: Floats | None) -> bool:
    """Whether each row may stand for many, so that a value in one row is not rare."""
    only_keys = len(table.columns) <= _MOST_KEYS and all(
        column.type.kind == "category" for column in table.columns
    )
    return are_counts(weights) and (only_keys or table.n_rows <= _LONGEST_SUMMARY)


def without_identifiers(
    table: Table, weights: Floats | None = None, wanted: Collection[int] = ()
) -> tuple[Table, list[Column]]:
    """The table with its identifiers emptied, and those columns.

    A column is a feature whatever it looks like if its position is `wanted`, or if the user
    declared it categorical.
    """
    is_summary, columns, found = may_be_summary(table, weights), list(table.columns), []
    for position, column in enumerate(table.columns):
        if position in wanted or column.is_declared_feature:
            continue
        if column.type.kind == "category":
            identifies = _identifies_by_words(column, is_summary)
        elif column.type.kind == "number" and column.numbers is not None and table.named:
            identifies = _identifies_by_numbers(column, len(columns) > 1)
        else:
            continue
        if identifies:
            columns[position] = Column(column.name, IGNORED, None, None, [])
            found.append(column)
    return (replace(table, columns=columns, source=None) if found else table), found
