"""Dates of any calendar, and durations, as counts of a tick."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import xarray as xr

from .._cube.time_fields import sortable
from .._typing import NumpyArray

NANOS = {"seconds": 10**9, "milliseconds": 10**6, "microseconds": 10**3, "nanoseconds": 1}


class Ticks(NamedTuple):
    """Dates count from their calendar's day 0."""

    counts: NumpyArray
    """Of the values that are present."""
    nanos: int
    is_present: NumpyArray


def calendar_of(variable: xr.Variable) -> str | None:
    """None unless it holds dates."""
    if variable.dtype.kind == "M":
        return "proleptic_gregorian"
    if variable.dtype != object or not variable.size:
        return None
    first = variable[(0,) * variable.ndim].values.item()
    is_missing = first is None or (isinstance(first, float) and first != first)
    calendar = variable.encoding.get("calendar") if is_missing else getattr(first, "calendar", None)
    return None if calendar is None else str(calendar)


def ticks_of(times: NumpyArray) -> Ticks:
    """`times` is flat."""
    present, is_present = sortable(times)
    unit = "us" if times.dtype == object else np.datetime_data(times.dtype)[0]
    nanos = int(np.timedelta64(1, unit) // np.timedelta64(1, "ns"))  # type: ignore[call-overload]
    return Ticks(present.astype(np.int64), nanos, is_present)
