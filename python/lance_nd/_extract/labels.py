"""Which labels of a coordinate lie in a range."""

from __future__ import annotations

import datetime
import math
from typing import Any

import numpy as np
import xarray as xr

from .. import _native
from .._errors import InvalidArgumentError
from .._typing import NumpyArray
from .ranges import Range
from .times import calendar_of, ticks_of

_NANOS_PER_DAY = 86_400 * 10**9


class Labels:
    """Numbers. The other kinds of labels differ in their keys, and in how they read an end."""

    def __init__(self, values: NumpyArray) -> None:
        self.values = self.keys = values
        self.is_present = np.asarray(values == values)

    def ends_of(self, value: Any) -> tuple[Any, Any]:
        """The least and the greatest key that a value stands for."""
        text = str(value).replace("−", "-")
        try:
            number = int(text) if text.lstrip("+-").isdigit() else float(text)
        except ValueError:
            number = math.nan
        if number != number:
            raise InvalidArgumentError(f"{text!r} is not a number")
        return number, number

    def ends(self, wanted: Range) -> tuple[Any, Any]:
        try:
            low = None if wanted.low is None else self.ends_of(wanted.low)[0]
            return low, None if wanted.high is None else self.ends_of(wanted.high)[1]
        except ValueError as error:
            raise wanted.misspelt(error) from None

    def between(self, low: Any, high: Any) -> NumpyArray:
        """NumPy gives a number of Python's the type of the labels, so 0.1 finds a float32."""
        with np.errstate(over="ignore"):
            is_above = True if low is None else self.keys >= low
            is_below = True if high is None else self.keys <= high
        return np.asarray(self.is_present & is_above & is_below)

    def descends(self) -> bool:
        keys = self.keys[self.is_present]
        return len(keys) > 1 and bool((keys[1:] < keys[:-1]).all())

    def show(self, position: int) -> str:
        return str(self.values[position])

    def _nearest(self, key: Any, positions: NumpyArray) -> int | None:
        return int(positions[np.abs(self.keys[positions].astype(float) - float(key)).argmin()])

    def _why_empty(self, wanted: Range) -> str:
        positions = np.flatnonzero(self.is_present)
        if not positions.size:
            return f"{wanted.name} has no values"
        least, greatest = positions[self.keys[positions].argsort()[[0, -1]]]
        extent = f"from {self.show(least)} to {self.show(greatest)}"
        cause = f"nothing lies there; {wanted.name} runs {extent}"
        low, high = self.ends(wanted)
        nearest = self._nearest(high if low is None else low, positions)
        return (
            cause
            if nearest is None
            else f"{cause}, and the nearest is {wanted.name}={self.show(nearest)}"
        )

    def within(self, wanted: Range) -> NumpyArray:
        """The positions, of which there is at least one."""
        found = self.between(*self.ends(wanted))
        turned = wanted.turned()
        if not found.any() and None not in (wanted.low, wanted.high):
            found = self.between(*self.ends(turned))
            # xarray has people write a range in the order of its labels.
            if found.any() and not (self.descends() or len(self.keys) == 1):
                raise wanted.refusal(f"the low end comes first, as in {turned}")
        if not found.any():
            raise wanted.refusal(self._why_empty(wanted))
        return np.flatnonzero(found)


class _Texts(Labels):
    def __init__(self, values: NumpyArray) -> None:
        super().__init__(values)
        self.keys = np.array([self.ends_of(value)[0] for value in values], object)

    def ends_of(self, value: Any) -> tuple[Any, Any]:
        text = (value.decode(errors="replace") if isinstance(value, bytes) else str(value)).strip()
        return text, text

    def show(self, position: int) -> str:
        return str(self.keys[position])

    def _nearest(self, key: Any, positions: NumpyArray) -> int | None:
        return None


class _Durations(Labels):
    def __init__(self, values: NumpyArray) -> None:
        counts, self._nanos, self.is_present = ticks_of(values)
        self.values, self.keys = values, np.zeros(len(values), np.int64)
        self.keys[self.is_present] = counts

    def _period(self, value: Any) -> tuple[int, int]:
        """In nanoseconds, without its end."""
        import pandas as pd

        if isinstance(value, str | int | float) and not any(map(str.isalpha, str(value))):
            raise InvalidArgumentError(f"{value!r} needs a unit, as in 6h")
        start = pd.Timedelta(value).as_unit("ns").value
        return start, start + 1

    def ends_of(self, value: Any) -> tuple[Any, Any]:
        start, end = self._period(value)
        return -(-start // self._nanos), (end - 1) // self._nanos


class _Dates(_Durations):
    def __init__(self, values: NumpyArray, calendar: str) -> None:
        super().__init__(values)
        self._calendar = calendar

    def _period(self, value: Any) -> tuple[int, int]:
        """As in xarray, a text is its whole year, month, day or minute, and an object a moment."""
        is_moment = isinstance(value, np.datetime64 | datetime.datetime) or hasattr(
            value, "calendar"
        )
        text = value.isoformat() if hasattr(value, "isoformat") else str(value)
        period = _native.period_of(text, self._calendar)
        start, end = (day * _NANOS_PER_DAY + nanos for day, nanos in period)
        return start, min(start + 1, end) if is_moment else end

    def show(self, position: int) -> str:
        value = self.values[position]
        if isinstance(value, np.datetime64):
            return str(np.datetime_as_string(value, "auto"))
        return str(value.isoformat()).removesuffix("T00:00:00")


def labels_of(coordinate: xr.Variable) -> Labels:
    values = coordinate.values.reshape(-1)
    if calendar := calendar_of(coordinate):
        return _Dates(values, calendar)
    if values.dtype.kind == "m":
        return _Durations(values)
    return Labels(values) if values.dtype.kind in "biuf" else _Texts(values)
