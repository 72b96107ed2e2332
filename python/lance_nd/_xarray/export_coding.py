"""Chooses how export stores the numbers and times of a variable that came from xarray.

It follows the variable's `.encoding` if xarray would read the same values from the result.
Otherwise the values are stored as they are.
"""

from __future__ import annotations

import json
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import xarray as xr
from xarray import conventions

from .. import _native
from .._errors import CorruptError
from .._record import Json
from .._typing import Dtype, NumpyArray
from .._values import calendars
from .._values.from_numpy import Stored
from .._values.to_numpy import LEAST_INT64, Decoder, same_values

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


def _survives(values: NumpyArray, stored: Stored, coding: Coding) -> bool:
    """Whether xarray reads the same values from the numbers that export will write."""
    record = {"format": "netcdf4", "forms": [coding.form], "vars": [["", [], 0]]}
    (variable,) = _native.read_record(json.dumps(record | {"v": _native.RECORD_VERSION})).variables
    times = xr.coders.CFDatetimeCoder(use_cftime=True if values.dtype == object else None)
    for start in range(0, len(values), _BLOCK):
        block = slice(start, start + _BLOCK)
        numbers = Decoder()(_native.restore_numbers(stored.values[block], variable))
        packed = xr.Variable("n", numbers, dict(coding.attrs))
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
    except (TypeError, ValueError, OverflowError, LookupError, AttributeError, CorruptError):
        return None


def for_numbers(values: NumpyArray, stored: Stored, encoding: Mapping[Any, Any]) -> Coding:
    plain = Coding({"type": number_type(values.dtype)})
    if values.dtype == bool:
        return Coding(plain.form, {"dtype": "bool"})

    def choose() -> Coding | None:
        coding = _requested(encoding, values.dtype)
        if coding.form["type"] == plain.form["type"] and coding.attrs.keys() <= set(_FILLS):
            # Nothing is converted, so only a value that equals a fill value could be misread.
            fills = [fill for one in coding.attrs.values() for fill in np.ravel(one)]
            return None if any((values == fill).any() for fill in fills if fill == fill) else coding
        return coding if _survives(values, stored, coding) else None

    return (_attempt(choose) if encoding else None) or plain


def _unit_of(times: NumpyArray) -> str:
    return "us" if times.dtype == object else np.datetime_data(times.dtype)[0]


def _nanoseconds(times: NumpyArray) -> list[int]:
    ticks = calendars.to_ticks(times) if times.dtype == object else times.astype(np.int64)
    return [int(tick) * _UNITS[_unit_of(times)][1] for tick in ticks]


def for_times(values: NumpyArray, stored: Stored, encoding: Mapping[Any, Any]) -> Coding:
    unit, has_gaps = _unit_of(values), stored.values.null_count > 0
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
        epoch, after_one = _nanoseconds(probe)
        step = after_one - epoch
        if not 0 < step < 2**63 or (stored.raw and "scale" in coding.form):
            return None
        as_integers = coding.form["type"][0] != "f" and "scale" not in coding.form
        coding.form |= scale(step, epoch)
        if has_gaps and "missing" not in coding.form:
            nothing = np.array(LEAST_INT64 if as_integers else np.nan).astype(coding.form["type"])
            coding.form["missing"] = nothing.tobytes().hex()
        return coding if _survives(values, stored, coding) else None

    if "units" in encoding and (chosen := _attempt(choose)):
        return chosen
    missing = np.int64(LEAST_INT64)
    form = {"type": "i8", "missing": missing.tobytes().hex()}
    form |= {} if stored.raw else scale(unit_nanos, 0)
    return Coding(form, attrs | ({"_FillValue": missing} if has_gaps else {}))
