"""Dates and durations, as seconds: read from text, and printed."""

import re
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from awe_automl.data import Floats
from awe_automl.data.errors import CellError

DAY = 86_400  # in seconds
_MICROS_A_SECOND = 1e6
_LAST_MONTH = 12  # a larger number can only be a day
_TIME = r"(?:[ T]+(\d{1,2}:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AaPp][Mm])?))?"
_ISO = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d\S*( ?[+-]\d\d:?\d\d)?)?")
_YEAR_FIRST = re.compile(r"\d{4}([-/.])\d{1,2}\1\d{1,2}" + _TIME)
_YEAR_LAST = re.compile(r"(\d{1,2})([-/.])(\d{1,2})\2(\d{4}|(?<!\.)\d\d)" + _TIME)
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_NAMED_MONTH = re.compile(
    rf"(?:\d{{1,2}}[ -]{_MONTH}[ -]|{_MONTH} \d{{1,2}},? )(?:\d{{4}}|\d\d)" + _TIME, re.IGNORECASE
)
_DURATION = re.compile(r"(-?\d+ days? \+?)?\d{1,2}:\d\d(:\d\d(\.\d+)?)?|-?P\d+DT[\d.HMS]+")


def looks_like_date(text: str) -> bool:
    patterns = (_ISO, _YEAR_FIRST, _YEAR_LAST, _NAMED_MONTH)
    return any(pattern.fullmatch(text.strip()) for pattern in patterns)


def looks_like_duration(text: str) -> bool:
    return _DURATION.fullmatch(text.strip()) is not None


def date_order_in(texts: list[str]) -> str | None:
    """ "dmy" or "mdy" if dates such as 25/12/2024 settle it."""
    parts = [found for text in texts if (found := _YEAR_LAST.fullmatch(text.strip()))]
    day_first = any(int(found[1]) > _LAST_MONTH for found in parts)
    month_first = any(int(found[3]) > _LAST_MONTH for found in parts)
    return None if day_first == month_first else "dmy" if day_first else "mdy"


def to_seconds(times: Any) -> Floats:
    """Seconds since 1970 (UTC), or of a duration. Every unit gives the same bits."""
    if getattr(times, "tz", None) is not None:
        times = times.tz_convert(None)
    micros = np.asarray(times.as_unit("us"))
    return np.where(np.isnat(micros), np.nan, micros.view(np.int64) / _MICROS_A_SECOND)


def read_dates(values: list[Any], order: str | None, column: str) -> Floats:
    """Seconds for each date or text, and NaN for any that is not a date."""
    by_formats: dict[tuple[str, ...], dict[int, Any]] = {}
    for position, value in enumerate(values):
        formats, spelled = (
            _formats_of(value.strip(), order, column)
            if isinstance(value, str)
            else (("ISO8601",), value)
        )
        by_formats.setdefault(formats, {})[position] = spelled
    seconds = np.full(len(values), np.nan)
    for formats, by_position in by_formats.items():
        positions = np.array(list(by_position))
        spelled = np.array(list(by_position.values()), dtype=object)
        for pattern in formats:
            if (unread := np.isnan(seconds[positions])).any():
                dates = pd.to_datetime(spelled[unread], format=pattern, utc=True, errors="coerce")
                seconds[positions[unread]] = to_seconds(dates)
    return seconds


def _formats_of(text: str, order: str | None, column: str) -> tuple[tuple[str, ...], str]:
    """The formats with which pandas should try a text.

    Left to guess, it would swap a day and a month that do not fit the column's order, and read a
    two-digit year by today's date.
    """
    if _ISO.fullmatch(text):
        return ("ISO8601",), text
    if not (found := _YEAR_LAST.fullmatch(text)):
        return ("mixed",) * looks_like_date(text), text
    first, second = int(found[1]), int(found[3])
    if order is None and first != second and max(first, second) <= _LAST_MONTH:
        raise CellError(
            f"Column {column!r} has dates such as {text!r}, which can be read day first or "
            "month first.",
            column,
            text,
            in_python="Convert the column with pandas.to_datetime, and set its dayfirst.",
            on_command_line="Pass --date-order dmy or --date-order mdy.",
        )
    month_first = order == "mdy" or (order is None and second > _LAST_MONTH)
    spelled = f"{first}/{second}/{found[4]} {(found[5] or '0:00').replace(' ', '')}"
    return _year_last_formats(month_first, len(found[4]) == 4), spelled


@cache
def _year_last_formats(month_first: bool, has_century: bool) -> tuple[str, ...]:
    day = f"{'%m/%d' if month_first else '%d/%m'}/{'%Y' if has_century else '%y'}"
    clocks, endings = ("%H:%M{}", "%I:%M{}%p"), ("", ":%S", ":%S.%f")
    return tuple(f"{day} {clock.format(seconds)}" for clock in clocks for seconds in endings)


def _as_duration(value: Any) -> Any:
    """A value as pandas can read it, which takes hours and minutes only with seconds."""
    if not isinstance(value, str) and hasattr(value, "total_seconds"):
        return value
    text = str(value).strip()
    if not looks_like_duration(text):
        return None
    return text + ":00" if text.count(":") == 1 else text


def read_durations(values: list[Any]) -> Floats:
    """Seconds for each duration, time of day or text, and NaN for any that is none of them."""
    spelled = np.array(list(map(_as_duration, values)), dtype=object)
    return to_seconds(pd.to_timedelta(spelled, errors="coerce"))


def from_seconds(seconds: float, kind: str, utc: bool) -> pd.Timestamp | pd.Timedelta:
    micros = round(seconds * _MICROS_A_SECOND)
    if kind == "duration":
        return pd.Timedelta(np.timedelta64(micros, "us"))
    return pd.Timestamp(np.datetime64(micros, "us"), tz="UTC" if utc else None)
