"""cftime dates as timestamps, and back.

A real calendar keeps the instant. A model calendar keeps the date and clock fields, so that a
predicate on 2001-03-01 finds the model's 1 March.
"""

from typing import Any

import numpy as np

from .._typing import NumpyArray

MODEL_CALENDARS = {
    "noleap": "noleap",
    "365_day": "noleap",
    "all_leap": "all_leap",
    "366_day": "all_leap",
    "360_day": "360_day",
}
_MICROS_PER_DAY = 86_400_000_000


def tick_units(calendar: str) -> str:
    """The units of ticks. In every real calendar they count from the same instant."""
    return f"microseconds since {'1969-12-19' if calendar == 'julian' else '1970-01-01'}"


def to_ticks(dates: NumpyArray) -> NumpyArray:
    """There must be at least one date, and all of one calendar."""
    import cftime

    calendar, has_year_zero = dates[0].calendar, dates[0].has_year_zero
    ticks = cftime.date2num(dates, tick_units(calendar), calendar, has_year_zero)
    return np.asarray(ticks, np.int64)


def from_ticks(ticks: NumpyArray, calendar: str, has_year_zero: bool | None) -> NumpyArray:
    import cftime

    if ticks.size == 0:
        return np.empty(0, object)
    dates = cftime.num2date(ticks, tick_units(calendar), calendar, has_year_zero=has_year_zero)
    return np.asarray(dates, object)


def to_timestamps(dates: NumpyArray) -> NumpyArray | None:
    """Microseconds since 1970. None if a date has no Gregorian twin."""
    if dates[0].calendar not in MODEL_CALENDARS:
        return to_ticks(dates)
    fields = [
        (date.year, date.month, date.day, date.hour, date.minute, date.second, date.microsecond)
        for date in dates
    ]
    year, month, day, hour, minute, second, micros = np.array(fields, np.int64).T
    months = ((year - 1970) * 12 + month - 1).astype("M8[M]")
    days = months.astype("M8[D]") + (day - 1).astype("m8[D]")
    if (days.astype("M8[M]") != months).any():
        return None
    clock = ((hour * 60 + minute) * 60 + second) * 1_000_000 + micros
    return np.asarray(days.astype(np.int64) * _MICROS_PER_DAY + clock)


def from_timestamps(times: NumpyArray, calendar: str, has_year_zero: bool | None) -> NumpyArray:
    times = times.astype("M8[us]")
    if calendar not in MODEL_CALENDARS:
        return from_ticks(times.astype(np.int64), calendar, has_year_zero)
    months, days = times.astype("M8[M]"), times.astype("M8[D]")
    years, month = np.divmod(months.astype(np.int64), 12)
    lengths: Any = [31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31]
    if MODEL_CALENDARS[calendar] == "all_leap":
        lengths[1] = 29
    elif calendar == "360_day":
        lengths = [30] * 12
    starts = np.cumsum([0, *lengths])
    model_days = years * starts[12] + starts[month] + (days - months).astype(np.int64)
    ticks = model_days * _MICROS_PER_DAY + (times - days).astype(np.int64)
    return from_ticks(ticks, calendar, has_year_zero)
