"""Dates and durations, as seconds: read from text, and printed."""

import re
from typing import Any

import numpy as np
import pandas as pd

from awe_automl.data import Floats
from awe_automl.data.errors import FixableError

DAY = 86_400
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
    day_first = any(int(found[1]) > 12 for found in parts)
    month_first = any(int(found[3]) > 12 for found in parts)
    return None if day_first == month_first else "dmy" if day_first else "mdy"


def to_seconds(times: Any) -> Floats:
    """Seconds since 1970 (UTC), or of a duration. Every unit gives the same bits."""
    if getattr(times, "tz", None) is not None:
        times = times.tz_convert(None)
    micros = np.asarray(times.as_unit("us"))
    return np.where(np.isnat(micros), np.nan, micros.view(np.int64) / 1e6)


def read_dates(values: list[Any], order: str | None, column: str) -> Floats:
    """Seconds for each date or text, and NaN for any that is not a date."""
    spelled = [_spell_as_iso(value, order, column) for value in values]
    return to_seconds(pd.to_datetime(spelled, format="ISO8601", utc=True, errors="coerce"))


def _spell_as_iso(value: Any, order: str | None, column: str) -> Any:
    if not isinstance(value, str):
        return value
    text = value.strip()
    if _ISO.fullmatch(text):
        return text
    if found := _YEAR_LAST.fullmatch(text):
        day, month = int(found[1]), int(found[3])
        if order is None and day != month and max(day, month) <= 12:
            raise FixableError(
                f"Column {column!r} has dates such as {text!r}, which can be read day first or "
                "month first.",
                in_python="Convert the column with pandas.to_datetime, and set its dayfirst.",
                on_command_line="Pass --date-order dmy or --date-order mdy.",
            )
        if order == "mdy" or (order is None and month > 12):
            day, month = month, day
        year = int(found[4])
        if year < 100:
            year += 2000 if year < 69 else 1900
        text = f"{year}-{month:02}-{day:02} {found[5] or ''}"
    elif not looks_like_date(text):
        return None
    try:
        return pd.Timestamp(text)
    except ValueError:
        return None


def read_durations(values: list[Any]) -> Floats:
    """Seconds for each duration, time of day or text, and NaN for any that is none of them."""
    texts = [str(value).strip() for value in values]
    spelled = [
        value
        if not isinstance(value, str) and hasattr(value, "total_seconds")
        else (text + ":00" if text.count(":") == 1 else text)
        if looks_like_duration(text)
        else None
        for value, text in zip(values, texts, strict=True)
    ]
    return to_seconds(pd.to_timedelta(np.array(spelled, dtype=object), errors="coerce"))


def from_seconds(seconds: float, kind: str, utc: bool) -> pd.Timestamp | pd.Timedelta:
    micros = round(seconds * 1e6)
    if kind == "duration":
        return pd.Timedelta(np.timedelta64(micros, "us"))
    return pd.Timestamp(np.datetime64(micros, "us"), tz="UTC" if utc else None)
