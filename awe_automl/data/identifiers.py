"""Finds the columns that identify a person or a row, which no model may use or store."""

import re
from collections.abc import Collection
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from awe_automl.data import AnyArray, Floats, Word
from awe_automl.data.columns import IGNORED, Column
from awe_automl.data.table import Table
from awe_automl.data.targets import are_counts

# Products, shops, managers and the like describe a row, and are left out of these lists.
_PERSON = (
    "customer|cust|client|user|usr|member|patient|person|individual|employee|emp|student|pupil"
    "|applicant|borrower|respondent|interviewee|participant|subscriber|visitor|guest|passenger"
    "|candidate|donor|buyer|shopper|voter|citizen|tenant|policy_?holder|claimant|card_?holder"
    "|owner|author|reviewer|salesperson|player|driver|subj"
)
# What a person has a number in. Under any other ending, these are features: "tax_code".
_REGISTER = (
    "household|hh|account|acct|policy|card|cc|device|subject|host|lead|contact|insured|resident"
    "|national|tax|nhs|social_security|passport"
)
_CASE = (
    "order|transaction|txn|invoice|claim|case|record|row|session|ticket|loan|application"
    "|booking|reservation|contract|encounter|visit|admission|sample|serial|response"
)
_ID, _NO, _NUMBER = "id|uuid|guid|identifier|key|ref|reference|hash", "no|nr|nbr", "num|number"
_WHOSE = f"(({_PERSON}|contact|home|work|billing|shipping|street|ip|cell|mobile|e_?mail)_?)?"
_PERSONAL = "(first|last|full|given|family|user)_?name|surname|forename|ssn|mrn|nino|iban|passport"
_CONTACT = "e_?mail|phone|telephone|tel|mobile|msisdn|imei|address|login"
# What a join or an anonymizer adds to a name.
_DECORATION = re.compile(
    r"(?<=.)(_(x|y|left|right|hashed|anon|\d+))+$|(?<=id)_hash$|^(hashed|anon)_"
)


class _NameRule(NamedTuple):
    """The distinct values that must back a name up. A vague name needs more of them."""

    pattern: str
    least_values: int
    least_share: float = 0.0  # of the rows
    least_number: float = -np.inf  # of the median: small numbers under this name are counts


# The distinct values that a name needs, by how sure a sign it is. With fewer, it may be a category.
_IF_CERTAIN, _IF_LIKELY, _IF_VAGUE = 3, 10, 20
# Under a name that may also mean "number of", smaller numbers are counts. A telephone number has
# seven digits or more.
_LEAST_SERIAL, _LEAST_TELEPHONE = 1000, 10**6
# Distinct values as a share of the rows. A case's id may span 200 rows, but its number only 10:
# "visit_no" may as well count each patient's visits.
_CASE_ID_SHARE, _CASE_NUMBER_SHARE = 0.005, 0.1
# At this share, values hardly repeat. It leaves room for stray duplicates.
_NEARLY_ALL = 0.9
_NAME_RULES = [
    _NameRule(rf"(.*_)?({_PERSON}|{_REGISTER})_?({_ID})|id_?({_PERSON}|{_REGISTER})", _IF_CERTAIN),
    _NameRule(rf"{_WHOSE}({_PERSONAL})(_?({_ID}|{_NO}|{_NUMBER}))?", _IF_CERTAIN),
    _NameRule(rf"(.*_)?(({_PERSON}|{_REGISTER})_?({_NO})|({_PERSON})_?(name|code))", _IF_LIKELY),
    _NameRule(r"id|pid|uid|uuid|guid|unnamed", _IF_LIKELY),
    _NameRule(
        rf"(.*_)?({_PERSON}|{_REGISTER})_?({_NUMBER})", _IF_LIKELY, least_number=_LEAST_SERIAL
    ),
    _NameRule(
        rf"{_WHOSE}({_CONTACT})(_?({_ID}|{_NO}|{_NUMBER}))?",
        _IF_VAGUE,
        least_number=_LEAST_TELEPHONE,
    ),
    _NameRule(rf"{_PERSON}|subject|account|name", _IF_VAGUE),
    _NameRule(rf"(.*_)?({_CASE})_?({_ID})|id_?({_CASE})", _IF_VAGUE, _CASE_ID_SHARE),
    _NameRule(
        rf"(.*_)?({_CASE})_?({_NO}|{_NUMBER}|code)|index|idx|row|ref|reference",
        _IF_VAGUE,
        _CASE_NUMBER_SHARE,
    ),
    _NameRule(
        r"(.*_)?(id|index|idx|key|row|uuid)|(.*_)?id_.*|seq|sequence|counter|s_?no",
        _IF_VAGUE,
        _NEARLY_ALL,
    ),
]
# Keys of things. They may be opaque, or have one row each in a summary, and still are features.
_THING = re.compile(
    r"(^|_)(product|item|sku|article|brand|model|category|segment|type|class|group|store|shop"
    r"|branch|site|region|area|district|county|state|country|city|town|zip|zipcode|postcode"
    r"|location|campaign|channel|department|occupation|industry)(_|id|$)"
)
_OPAQUE_VALUE = re.compile(r"[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}|[\da-f]{32,}", re.IGNORECASE)
_PERSONAL_VALUE = re.compile(
    r"(.*<)?[^@\s]+@[^\W\d][\w.-]*>?"  # an e-mail address
    r"|\d{3}-\d\d-\d{4}|[A-Z]{2}\d\d( ?[A-Z\d]{4}){3,7}( ?[A-Z\d]{1,3})?"  # an SSN, an IBAN
    r"|\+\d[\d ().-]{8,}|\(?\d{3}\)?[ .-]\d{3}[ .-]\d{4}|0\d{2,4} \d{3,4} ?\d{3,4}"  # a phone
)
# Evenly spaced values under these names are a measurement, not a counter.
_MEASURE = re.compile(
    r"\b([txyz]\d*|(year|yr|quarter|month|week|day|date|hour|minute|second|time|timestamp|period"
    r"|step|cycle|epoch|trend|age|tenure|duration|rank|position|level|dose|size|length|height"
    r"|depth|distance|area|weight|temp|temperature|speed|price|cost|amount|income|salary|score"
    r"|count|quantity|value|percent|percentile|unit|sale|volume|mile|km|sqft|rpm)s?)\b"
)
# Fewer values can all differ by chance, so it takes a name or a pattern to make them identifiers.
_LEAST_VALUES = 20
# Every column is looked at, so patterns are tried on only so many of its values; and on fewer
# still where nothing else speaks for an identifier.
_N_SAMPLED, _N_GLANCED_AT = 32, 3
# A count, such as the number of accounts, is up to 3 in most rows. That says something only of a
# column with over 10 values: a few people can be numbered 1, 2, 3 too.
_SMALL_COUNT, _FEW_NUMBERS = 3, 10
# No measurement fills half of its range without one repeat. A sample of a counter still does.
_LEAST_RANGE_FILLED = 0.5


@lru_cache(maxsize=4096)
def _words_of(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name.replace("#", "_no"))
    return "_".join(re.findall(r"[^\W_]+", spaced.lower()))


@lru_cache(maxsize=4096)
def _rule_for(name: str) -> _NameRule | None:
    words = _DECORATION.sub("", _words_of(name))
    return next((rule for rule in _NAME_RULES if re.fullmatch(rule.pattern, words)), None)


def _name_fits(name: str, sizes: AnyArray) -> bool:
    rule = _rule_for(name)
    return rule is not None and len(sizes) >= max(rule.least_values, rule.least_share * sizes.sum())


def _mostly_match(pattern: re.Pattern[str], words: list[Word]) -> bool:
    return 2 * sum(bool(pattern.fullmatch(str(word).strip())) for word in words) > len(words)


def _identifies_by_words(column: Column, is_summary_key: bool) -> bool:
    if column.ids is None or len(column.words) < 2:
        return False
    rule = _rule_for(column.name)
    if len(column.words) < _LEAST_VALUES and not (
        rule or _mostly_match(_PERSONAL_VALUE, column.words[:_N_GLANCED_AT])
    ):
        return False
    sizes = np.bincount(column.ids + 1)[1:]
    sample = [column.words[word] for word in np.flatnonzero(sizes)[:_N_SAMPLED]]
    if _mostly_match(_PERSONAL_VALUE, sample):
        return True
    if is_summary_key and (rule is None or rule.least_share > 0):
        return False
    sizes = sizes[sizes > 0]
    at_most_pairs = len(sizes) > _N_SAMPLED and sizes.max() <= 2
    hardly_repeats = len(sizes) > _NEARLY_ALL * sizes.sum() or at_most_pairs
    is_opaque = _mostly_match(_OPAQUE_VALUE, sample) and not _THING.search(_words_of(column.name))
    if len(sizes) >= _LEAST_VALUES and (hardly_repeats or is_opaque):
        return True
    return _name_fits(column.name, sizes)


def _starts_like_a_counter(numbers: Floats) -> bool:
    """Whether the first numbers, leaving out NaN, are whole and all differ."""
    head = [number for number in numbers[:_N_SAMPLED].tolist() if number == number]
    return all(map(float.is_integer, head)) and len(set(head)) == len(head)


def _identifies_by_numbers(column: Column, may_be_counter: bool) -> bool:
    assert column.numbers is not None
    rule = _rule_for(column.name)
    if rule is None and not (may_be_counter and _starts_like_a_counter(column.numbers)):
        return False
    numbers = column.numbers[np.isfinite(column.numbers)]
    if not len(numbers) or (numbers != np.floor(numbers)).any():
        return False
    ids, distinct = pd.factorize(numbers)
    sizes = np.bincount(ids)
    mostly_small = sizes[distinct <= _SMALL_COUNT].sum() > len(numbers) / 2
    is_count = (len(distinct) > _FEW_NUMBERS and mostly_small) or (
        rule is not None and np.median(numbers) < rule.least_number
    )
    if _name_fits(column.name, sizes) and not is_count:
        return True
    return bool(
        may_be_counter
        and len(distinct) == len(numbers)
        and len(numbers) >= max(_LEAST_VALUES, _LEAST_RANGE_FILLED * np.ptp(numbers))
        and (column.name == "X" or not _MEASURE.search(_words_of(column.name).replace("_", " ")))
    )


def is_key(table: Table, column: Column) -> bool:
    """Whether a table with counts for weights may be a summary by this column."""
    return len(table.columns) == 1 or _THING.search(_words_of(column.name)) is not None


def without_identifiers(
    table: Table, weights: Floats | None = None, wanted: Collection[int] = ()
) -> tuple[Table, list[Column]]:
    """The table with its identifiers emptied, and those columns.

    A column is a feature whatever it looks like if its position is `wanted`, or if the user
    declared it categorical.
    """
    is_counted, columns, found = are_counts(weights), list(table.columns), []
    for position, column in enumerate(table.columns):
        if position in wanted or column.is_declared_feature:
            continue
        if column.type.kind == "category":
            identifies = _identifies_by_words(column, is_counted and is_key(table, column))
        elif column.type.kind == "number" and column.numbers is not None and table.named:
            identifies = _identifies_by_numbers(column, len(columns) > 1)
        else:
            continue
        if identifies:
            columns[position] = Column(column.name, IGNORED, None, None, [])
            found.append(column)
    return (replace(table, columns=columns, source=None) if found else table), found
