"""How the file stores each variable: as its sources do, if they agree and that holds its values."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import xarray as xr
from xarray.coding.times import encode_cf_datetime

from .._typing import Dtype, NumpyArray
from .._values.calendars import tick_units
from .selection import LIMITS
from .times import NANOS, calendar_of, ticks_of

_PACKING = ("scale_factor", "add_offset", "_Unsigned")
_SURVEYED_AT_ONCE = 1 << 20
_MISSING_TICKS = np.int64(-9223372036854775806)


class DoesNotFit(Exception):
    """The packing of the sources would change a value."""


@dataclass
class Stored:
    type: pa.DataType
    convert: Callable[[NumpyArray], NumpyArray | pa.Array]
    """Takes flat values."""
    attrs: dict[str, Any] = field(default_factory=dict)
    """Those that are None go."""


def _marks(encoding: dict[Any, Any], dtype: Dtype) -> dict[str, Any]:
    """The attributes that say which stored numbers are missing."""
    marks: dict[str, Any] = {}
    for key in ("_FillValue", "missing_value"):
        given = np.ravel(encoding.get(key, []))
        if given.size and given.dtype.kind in "iuf":
            with np.errstate(invalid="ignore", over="ignore"):
                cast = given.astype(dtype)
            marks.setdefault("_FillValue", cast[0])
            marks[key] = cast if key == "missing_value" and cast.size > 1 else cast[0]
    return marks


def _packed(values: NumpyArray, dtype: Dtype, attrs: dict[str, Any]) -> NumpyArray:
    numbers, gaps = values, values != values
    if "scale_factor" in attrs or "add_offset" in attrs:
        numbers = values.astype(np.float64) - attrs.get("add_offset", 0)
        numbers /= attrs.get("scale_factor", 1)
    if dtype.kind in "iu" and numbers.dtype.kind == "f":
        numbers = np.where(gaps, 0, numbers).round().astype(np.int64)
    numbers = numbers.astype(dtype)
    if "_FillValue" in attrs:
        numbers[gaps] = attrs["_FillValue"]
    return numbers


def _as_in_sources(variable: xr.Variable, dtype: Dtype) -> Stored:
    encoding = variable.encoding
    attrs = {key: encoding[key] for key in _PACKING if key in encoding} | _marks(encoding, dtype)

    def convert(values: NumpyArray) -> NumpyArray:
        with np.errstate(invalid="ignore", over="ignore"):
            numbers = _packed(values, dtype, attrs)
        stored = xr.Variable("values", numbers, attrs)
        again = xr.conventions.decode_cf_variable(
            "", stored, decode_times=False, decode_timedelta=False
        ).values
        if not np.array_equal(again, values, equal_nan=True):
            raise DoesNotFit
        return numbers

    return Stored(pa.from_numpy_dtype(dtype), convert, attrs)


def _as_they_are(variable: xr.Variable, may_lack: bool) -> Stored:
    dtype = (
        np.dtype(np.float32) if variable.dtype == np.float16 else variable.dtype.newbyteorder("=")
    )
    attrs = _marks(variable.attrs, dtype)
    if dtype.kind == "f":
        # Limits in integers are those of packed numbers, and would hide the values.
        attrs |= {
            key: None for key in LIMITS if np.asarray(variable.attrs.get(key)).dtype.kind in "iu"
        }
        if may_lack:
            attrs.setdefault("_FillValue", dtype.type(np.nan))
    return Stored(
        pa.from_numpy_dtype(dtype), lambda values: values.astype(dtype, copy=False), attrs
    )


def _blocks(variable: xr.Variable) -> Iterator[NumpyArray]:
    if variable.size <= _SURVEYED_AT_ONCE:
        yield variable.values.reshape(-1)
        return
    step = _SURVEYED_AT_ONCE // math.prod(variable.shape[1:])
    for start in range(0, variable.shape[0], max(step, 1)):
        yield from _blocks(variable[start : start + step] if step else variable[start])


def _as_chars(variable: xr.Variable) -> Stored | None:
    """Chars that have a fill value come as objects: bytes, and NaN where they are missing."""
    width, has_gaps = 1, False
    for block in _blocks(variable):
        texts = [value for value in block if isinstance(value, bytes)]
        gaps = sum(isinstance(value, float) for value in block)
        if len(texts) + gaps < len(block):
            return None
        width, has_gaps = max(width, max(map(len, texts), default=0)), has_gaps or gaps > 0
    fill = variable.encoding.get("_FillValue", b"" if has_gaps else None)
    if fill is not None and not (isinstance(fill, bytes) and fill.isascii() and len(fill) <= 1):
        return None
    return Stored(
        pa.binary(width),
        lambda values: pa.array(values, pa.binary(), from_pandas=True).fill_null(
            bytes(fill or b"")
        ),
        {"_FillValue": None if fill is None else fill.decode() or "\0"},
    )


def stored_plainly(variable: xr.Variable, may_lack: bool, keeps_packing: bool) -> Stored | None:
    """For all but times. None for a variable that cannot be written in blocks."""
    dtype = variable.dtype
    if dtype.kind == "b":
        return Stored(pa.int8(), lambda values: values.astype(np.int8), {"dtype": "bool"})
    if dtype.kind == "S" and dtype.itemsize:
        return Stored(
            pa.binary(dtype.itemsize),
            lambda values: pa.array(values.astype(object), pa.binary()),
            {"_FillValue": None},
        )
    if dtype.kind == "O" and variable.encoding.get("dtype") == np.dtype("S1"):
        return _as_chars(variable)
    if dtype.kind not in "iuf":
        return None
    source = variable.encoding.get("dtype")
    is_usable = keeps_packing and source is not None and "_FillValue" not in variable.attrs
    if is_usable and np.dtype(source).kind in "iuf" and np.dtype(source) != np.float16:
        return _as_in_sources(variable, np.dtype(np.dtype(source).name))
    return _as_they_are(variable, may_lack)


def _survey_times(variables: list[xr.Variable]) -> tuple[str, bool]:
    """The coarsest unit that counts all exactly, and whether some are missing."""
    units, has_gaps = list(NANOS), False
    for block in (block for variable in variables for block in _blocks(variable)):
        counts, nanos, is_present = ticks_of(block)
        has_gaps |= not is_present.all()
        while NANOS[units[0]] > nanos and (counts % (NANOS[units[0]] // nanos)).any():
            units.pop(0)
    return units[0], has_gaps


def _times_afresh(unit: str, calendar: str | None, has_gaps: bool) -> Stored:
    def convert(times: NumpyArray) -> NumpyArray:
        counts, nanos, is_present = ticks_of(times)
        numbers = np.full(len(times), _MISSING_TICKS)
        step = NANOS[unit]
        numbers[is_present] = (
            counts // (step // nanos) if step > nanos else counts * (nanos // step)
        )
        return numbers

    attrs: dict[str, Any] = {"units": unit, "dtype": "timedelta64[ns]"}
    if calendar:
        attrs = {"units": tick_units(calendar).replace("microseconds", unit), "calendar": calendar}
    attrs |= dict.fromkeys(LIMITS) | {"_FillValue": _MISSING_TICKS if has_gaps else None}
    return Stored(pa.int64(), convert, attrs)


def _times_as_in_sources(encoding: dict[Any, Any], has_gaps: bool) -> Stored:
    attrs = {key: encoding[key] for key in ("units", "calendar") if key in encoding}
    is_whole = np.dtype(encoding["dtype"]).kind in "iu"
    dtype = np.dtype(np.int64 if is_whole else np.float64)
    fill = _MISSING_TICKS if is_whole else np.float64(np.nan)

    def convert(times: NumpyArray) -> NumpyArray:
        is_present = ticks_of(times).is_present
        numbers = np.full(len(times), fill)
        if is_present.any():
            calendar = attrs.get("calendar", "standard")
            counts, units, _ = encode_cf_datetime(
                times[is_present], attrs["units"], calendar, dtype
            )
            # xarray takes a finer unit for times that it cannot count in this one.
            if units.split()[0].lower().rstrip("s") != attrs["units"].split()[0].lower().rstrip(
                "s"
            ):
                raise DoesNotFit
            numbers[is_present] = counts
        return numbers

    marks = {"_FillValue": fill if has_gaps else None}
    return Stored(pa.from_numpy_dtype(dtype), convert, attrs | marks)


def stored_times(variables: list[xr.Variable], keeps_units: bool) -> Stored:
    """For dates or durations, and then their bounds, which must count alike."""
    unit, has_gaps = _survey_times(variables)
    encoding, calendar = variables[0].encoding, calendar_of(variables[0])
    if calendar and keeps_units and {"units", "dtype"} <= encoding.keys():
        return _times_as_in_sources(encoding, has_gaps)
    return _times_afresh(unit, calendar, has_gaps)
