"""Chooses how export stores the numbers and times of a variable that came from xarray.

It follows the variable's `.encoding` if xarray would read the same values from the result.
Otherwise the values are stored as they are.
"""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import xarray as xr
from xarray import conventions

from .. import _native
from .._errors import CorruptError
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
class Form:
    """How a variable is stored, and the attributes that tell a reader the same."""

    type: str | int
    attrs: dict[str, Any] = field(default_factory=dict)
    coding: _native.Coding = field(default_factory=_native.Coding)


def number_type(dtype: Dtype) -> str:
    return {"b1": "i1", "f2": "f4"}.get(dtype.str[1:], dtype.str[1:])


def _requested(encoding: Mapping[Any, Any], default: Dtype) -> Form:
    stored = np.dtype(number_type(np.dtype(encoding.get("dtype", default))))
    if number_type(stored) not in NUMBER_TYPES:
        raise TypeError(stored)
    keys = (*_FILLS, "scale_factor", "add_offset", "_Unsigned")
    attrs = {key: encoding[key] for key in keys if encoding.get(key) is not None}
    if "_FillValue" in attrs:
        attrs["_FillValue"] = np.asarray(attrs["_FillValue"]).astype(stored).reshape(())[()]
    form = Form(number_type(stored), attrs)
    fills = [attrs[key] for key in _FILLS if key in attrs and not isinstance(attrs[key], str)]
    if fills:
        form.coding.set_missing(np.ravel(fills[0])[:1].astype(stored).tobytes())
    if "scale_factor" in attrs or "add_offset" in attrs:
        packing = float(attrs.get("scale_factor", 1)), float(attrs.get("add_offset", 0))
        if not np.isfinite(packing).all():
            raise ValueError(packing)
        form.coding.set_packing(*packing)
    return form


def _survives(values: NumpyArray, stored: Stored, form: Form) -> bool:
    """Whether xarray reads the same values from the numbers that export will write."""
    file = _native.File([], [], [], [_native.FileVariable("", form.type, form.coding, [])])
    # Export gets the form from the record's reader, which may refuse it.
    variable = _native.read_record(_native.write_record(file)).variable(0)
    times = xr.coders.CFDatetimeCoder(use_cftime=True if values.dtype == object else None)
    for start in range(0, len(values), _BLOCK):
        block = slice(start, start + _BLOCK)
        numbers = Decoder()(_native.restore_numbers(stored.values[block], variable))
        packed = xr.Variable("n", numbers, dict(form.attrs))
        decoded = conventions.decode_cf_variable("", packed, decode_times=times).values
        if not same_values(decoded, values[block]):
            return False
    return True


def _attempt(choose: Callable[[], Form | None]) -> Form | None:
    """An encoding is the user's, and may be anything."""
    try:
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")
            return choose()
    except (TypeError, ValueError, OverflowError, LookupError, AttributeError, CorruptError):
        return None


def for_numbers(values: NumpyArray, stored: Stored, encoding: Mapping[Any, Any]) -> Form:
    plain = Form(number_type(values.dtype))
    if values.dtype == bool:
        return Form(plain.type, {"dtype": "bool"})

    def choose() -> Form | None:
        form = _requested(encoding, values.dtype)
        if form.type == plain.type and form.attrs.keys() <= set(_FILLS):
            # Nothing is converted, so only a value that equals a fill value could be misread.
            fills = [fill for one in form.attrs.values() for fill in np.ravel(one)]
            return None if any((values == fill).any() for fill in fills if fill == fill) else form
        return form if _survives(values, stored, form) else None

    return (_attempt(choose) if encoding else None) or plain


def _unit_of(times: NumpyArray) -> str:
    return "us" if times.dtype == object else np.datetime_data(times.dtype)[0]


def _nanoseconds(times: NumpyArray) -> list[int]:
    ticks = calendars.to_ticks(times) if times.dtype == object else times.astype(np.int64)
    return [int(tick) * _UNITS[_unit_of(times)][1] for tick in ticks]


def for_times(values: NumpyArray, stored: Stored, encoding: Mapping[Any, Any]) -> Form:
    unit, has_gaps = _unit_of(values), stored.values.null_count > 0
    unit_name, unit_nanos = _UNITS[unit]
    calendar = stored.facts.get("calendar", "proleptic_gregorian")
    if values.dtype.kind == "m":
        attrs = {"units": unit_name, "dtype": f"timedelta64[{unit}]"}
    else:
        units = calendars.tick_units(calendar).replace("microseconds", unit_name)
        attrs = {"units": units, "calendar": calendar}

    def choose() -> Form | None:
        form = _requested(encoding, np.dtype(np.int64))
        own = {key: encoding[key] for key in ("units", "calendar") if key in encoding}
        if "calendar" not in own and values.dtype == object:
            own["calendar"] = calendar
        if values.dtype.kind == "m":
            own["dtype"] = attrs["dtype"]
        form.attrs |= own
        probe = conventions.decode_cf_variable("", xr.Variable("n", [0, 1], own)).values
        epoch, after_one = _nanoseconds(probe)
        step = after_one - epoch
        coding, dtype = form.coding, np.dtype(str(form.type))
        if not 0 < step < 2**63 or (stored.raw and coding.is_packed):
            return None
        if has_gaps and not coding.has_missing:
            nothing = np.nan if dtype.kind == "f" or coding.is_packed else LEAST_INT64
            coding.set_missing(np.array(nothing).astype(dtype).tobytes())
        if stored.raw:  # The row holds ticks, which are plain numbers to export.
            coding.set_packing(step / unit_nanos, epoch / unit_nanos)
        else:
            coding.set_time(step, *divmod(epoch, _NANOS_PER_DAY), calendar)
        return form if _survives(values, stored, form) else None

    if "units" in encoding and (chosen := _attempt(choose)):
        return chosen
    missing = np.int64(LEAST_INT64)
    form = Form("i8", attrs | ({"_FillValue": missing} if has_gaps else {}))
    form.coding.set_missing(missing.tobytes())
    if not stored.raw:
        form.coding.set_time(unit_nanos, 0, 0, calendar)
    return form
