"""The objects of the JSON document: their tags and optional fields."""

from collections.abc import Mapping
from typing import Any

from awe_automl.persistence.records import NeedsNewerRelease

Fields = dict[str, Any]


def known[T](choices: Mapping[str, T], tag: str, what: str) -> T:
    if tag not in choices:
        raise NeedsNewerRelease(f"a {what} of the kind {tag!r}")
    return choices[tag]


def optional(**fields: Any) -> Fields:
    """Those that are worth writing. A reader takes an absent one as None, or false."""
    return {
        name: value for name, value in fields.items() if value is not None and value is not False
    }


def pair_of(ends: list[float] | None) -> tuple[float, float] | None:
    if ends is None:
        return None
    low, high = ends
    return float(low), float(high)
