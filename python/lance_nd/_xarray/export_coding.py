"""Chooses how export stores the numbers and times of a variable that came from xarray.

It follows the variable's `.encoding` if xarray would read the same values from the result.
Otherwise the values are stored as they are.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import xarray as xr
from xarray import conventions

from .._record import Json
from .._typing import Dtype, NumpyArray
from .._values import calendars
from .._values.from_numpy import Stored
from .._values.to_numpy import LEAST_INT64, same_values

NUMBER_TYPES = ("i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8")

_UNITS = {
    "s": ("seconds", 10**9),
    "ms": ("milliseconds", 10**6),
    "us": ("microseconds", 10**3),
    "ns": ("nanoseconds", 1),
}
_NANOS_PER_DAY = 86_400 * 10**9
_BLOCK = 1 << 18
_FILLS = ("_FillValue", "missing_value")


@dataclass
class Coding:
    """Keys of a form in the record, and the attributes that tell a reader the same."""

    form: Json
    attrs: dict[str, Any] = field(default_factory=dict)


def number_type(dtype: Dtype) -> str:
    return {"b1": "i1", "f2": "f4"}.get(dtype.str[1:], dtype.str[1:])


def _requested(encoding: Mapping[Any, Any], default: Dtype) -> Coding:
    stored = np.dtype(number_type(np.dtype(encoding.get("dtype", default))))
    if number_type(stored) not in NUMBER_TYPES:
        raise TypeError(stored)
    keys = (*_FILLS, "scale_factor", "add_offset", "_Unsigned")
    attrs = {key: encoding[key] for key in keys if encoding.get(key) is not None}
    if "_FillValue" in attrs:
        attrs["_FillValue"] = np.asarray(attrs["_FillValue"]).astype(stored).reshape(())[()]
    form: Json = {"type": number_type(stored)}
    fills = [attrs[key] for key in _FILLS if key in attrs and not isinstance(attrs[key], str)]
    if fills:
        form["missing"] = np.ravel(fills[0])[:1].astype(stored).tobytes().hex()
    if "scale_factor" in attrs or "add_offset" in attrs:
        form["scale"] = float(attrs.get("scale_factor", 1))
        form["offset"] = float(attrs.get("add_offset", 0))
        if not np.isfinite([form["scale"], form["offset"]]).all():
            raise ValueError(form)
    return Coding(form, attrs)


def _way_back(numbers: NumpyArray, gaps: NumpyArray, form: Json) -> NumpyArray:
    """Steps 2 to 4 of the way back in docs/encoding-record.md."""
    stored = np.dtype(form["type"])
    if "scale" in form:
        numbers = (numbers.astype(np.float64) - form["offset"]) / form["scale"]
    if numbers.dtype.kind == "f" and stored.kind != "f":
        numbers = np.rint(numbers).astype(np.int64)
    numbers = numbers.astype(stored)
    if "missing" in form:
        numbers[gaps] = np.frombuffer(bytes.fromhex(form["missing"]), stored)[0]
    return numbers


def _survives(values: NumpyArray, coding: Coding, pack: Callable[[slice], NumpyArray]) -> bool:
    times = xr.coders.CFDatetimeCoder(use_cftime=True if values.dtype == object else None)
    for start in range(0, len(values), _BLOCK):
        block = slice(start, start + _BLOCK)
        packed = xr.Variable("n", pack(block), dict(coding.attrs))
        decoded = conventions.decode_cf_variable("", packed, decode_times=times).values
        if not same_values(decoded, values[block]):
            return False
    return True


def _attempt(choose: Callable[[], Coding | None]) -> Coding | None:
    """An encoding is the user's, and may be anything."""
    try:
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")
            return choose()
    except (TypeError, ValueError, OverflowError, LookupError, AttributeError):
        return None


def for_numbers(values: NumpyArray, encoding: Mapping[Any, Any]) -> Coding:
    plain = Coding({"type": number_type(values.dtype)})
    if values.dtype == bool:
        return Coding(plain.form, {"dtype": "bool"})

    def choose() -> Coding | None:
        coding = _requested(encoding, values.dtype)
        if coding.form["type"] == plain.form["type"] and coding.attrs.keys() <= set(_FILLS):
            # Nothing is converted, so only a value that equals a fill value could be misread.
            fills = [fill for one in coding.attrs.values() for fill in np.ravel(one)]
            return None if any((values == fill).any() for fill in fills if fill == fill) else coding

        def pack(block: slice) -> NumpyArray:
            return _way_back(values[block], np.isnan(values[block]), coding.form)

        return coding if _survives(values, coding, pack) else None

    return (_attempt(choose) if encoding else None) or plain


def _ticks(times: NumpyArray) -> tuple[NumpyArray, NumpyArray, str]:
    """The times as counts of a unit, where they are missing, and that unit."""
    if times.dtype != object:
        gaps = np.isnat(times)
        return np.where(gaps, 0, times.astype(np.int64)), gaps, np.datetime_data(times.dtype)[0]
    gaps = np.array([not hasattr(time, "calendar") for time in times])
    ticks = np.zeros(len(times), np.int64)
    ticks[~gaps] = calendars.to_ticks(times[~gaps])
    return ticks, gaps, "us"


def _steps(nanos: NumpyArray, step: int, as_integers: bool) -> NumpyArray:
    """Step 1 of the way back."""
    if as_integers:
        return np.asarray((nanos + step // 2) // step, np.int64)
    quotient = np.where(nanos < 0, -(-nanos // step), nanos // step)
    far = quotient.astype(np.float64) + (nanos - quotient * step).astype(np.float64) / step
    return np.where(abs(nanos) < 2**53, nanos.astype(np.float64) / step, far)


def for_times(values: NumpyArray, stored: Stored, encoding: Mapping[Any, Any]) -> Coding:
    ticks, gaps, unit = _ticks(values)
    unit_name, unit_nanos = _UNITS[unit]
    calendar = stored.facts.get("calendar", "proleptic_gregorian")
    if values.dtype.kind == "m":
        attrs = {"units": unit_name, "dtype": f"timedelta64[{unit}]"}
    else:
        units = calendars.tick_units(calendar).replace("microseconds", unit_name)
        attrs = {"units": units, "calendar": calendar}

    def scale(step: int, epoch: int) -> Json:
        if stored.raw:  # The row holds ticks, which are plain numbers to export.
            return {"scale": step / unit_nanos, "offset": epoch / unit_nanos}
        counted_in = calendars.MODEL_CALENDARS.get(calendar, "proleptic_gregorian")
        return {"step": step, "epoch": divmod(epoch, _NANOS_PER_DAY), "calendar": counted_in}

    def choose() -> Coding | None:
        coding = _requested(encoding, np.dtype(np.int64))
        own = {key: encoding[key] for key in ("units", "calendar") if key in encoding}
        if "calendar" not in own and values.dtype == object:
            own["calendar"] = calendar
        if values.dtype.kind == "m":
            own["dtype"] = attrs["dtype"]
        coding.attrs |= own
        probe = conventions.decode_cf_variable("", xr.Variable("n", [0, 1], own)).values
        probe_ticks, _, probe_unit = _ticks(probe)
        epoch, after_one = (int(tick) * _UNITS[probe_unit][1] for tick in probe_ticks)
        step = after_one - epoch
        if not 0 < step < 2**63 or (stored.raw and "scale" in coding.form):
            return None
        as_integers = coding.form["type"][0] != "f" and "scale" not in coding.form
        coding.form |= scale(step, epoch)
        if gaps.any() and "missing" not in coding.form:
            nothing = np.array(LEAST_INT64 if as_integers else np.nan).astype(coding.form["type"])
            coding.form["missing"] = nothing.tobytes().hex()

        def pack(block: slice) -> NumpyArray:
            numbers = ticks[block]
            if not stored.raw:
                is_far = int(np.abs(numbers).max()) * unit_nanos + abs(epoch) + step >= 2**63
                nanos = numbers.astype(object if is_far else np.int64) * unit_nanos - epoch
                numbers = _steps(nanos, step, as_integers)
            return _way_back(numbers, gaps[block], coding.form)

        return coding if _survives(values, coding, pack) else None

    if "units" in encoding and (chosen := _attempt(choose)):
        return chosen
    missing = np.int64(LEAST_INT64)
    form = {"type": "i8", "missing": missing.tobytes().hex()}
    form |= {} if stored.raw else scale(unit_nanos, 0)
    return Coding(form, attrs | ({"_FillValue": missing} if gaps.any() else {}))
