"""How NetCDF holds each type of NumPy, so that decoding gives the same values again."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import cftime
import numpy as np
import xarray as xr

from .._typing import Dtype, NumpyArray

_UNITS = {"s": "seconds", "ms": "milliseconds", "us": "microseconds", "ns": "nanoseconds"}
_NOT_A_TIME = np.iinfo(np.int64).min


@dataclass(frozen=True)
class StoredForm:
    type: Dtype | type[str]
    convert: Callable[[NumpyArray], NumpyArray]
    attrs: dict[str, Any] = field(default_factory=dict)
    # The size of the dimension that strings of bytes gain.
    characters: int | None = None

    def fill_value(self, declared: Any) -> Any:
        """What netCDF4 takes for this `_FillValue`. With False it fills nothing in advance."""
        if not isinstance(self.type, np.dtype):
            return declared if isinstance(declared, str) else None
        if declared is None or self.type.kind not in "iuf":
            return False
        with np.errstate(invalid="ignore"):
            fill = np.asarray(declared).astype(self.type).reshape(())
        # No value can equal one that the type does not hold.
        return fill if self.type.kind == "f" or fill == declared else False


def _cast_to(dtype: Any, /, **attrs: Any) -> StoredForm:
    return StoredForm(np.dtype(dtype), lambda values: values.astype(dtype, copy=False), attrs)


def _for_times(dtype: Dtype) -> StoredForm:
    unit = np.datetime_data(dtype)[0]
    unit = unit if unit in _UNITS else "s"
    if dtype.kind == "m":
        attrs = {"units": _UNITS[unit], "dtype": f"timedelta64[{unit}]"}
    else:
        attrs = {"units": f"{_UNITS[unit]} since 1970-01-01", "calendar": "proleptic_gregorian"}
    return StoredForm(
        np.dtype(np.int64),
        lambda values: values.astype(f"{dtype.kind}8[{unit}]").view(np.int64),
        attrs | {"_FillValue": _NOT_A_TIME},
    )


def _for_dates(calendar: str) -> StoredForm:
    units = "microseconds since 1970-01-01"
    return StoredForm(
        np.dtype(np.int64),
        lambda values: np.asarray(cftime.date2num(values, units, calendar), np.int64),
        {"units": units, "calendar": calendar},
    )


def _as_texts(values: NumpyArray) -> NumpyArray:
    texts = values.astype(object)
    for text in texts.flat:
        if not isinstance(text, str):
            raise TypeError(f"NetCDF has no type for a {type(text).__name__}")
        if "\0" in text:
            raise ValueError("NetCDF cannot hold a string with a NUL in it")
    return texts


def _for_bytes(length: int) -> StoredForm:
    return StoredForm(
        np.dtype("S1"),
        lambda values: values.reshape(-1).view("S1").reshape(*values.shape, length),
        characters=length,
    )


def _for_complex(dtype: Dtype) -> StoredForm:
    part = np.finfo(dtype).dtype
    pair = np.dtype([("r", part), ("i", part)])
    return StoredForm(pair, lambda values: values.astype(dtype, order="C").view(pair))


def stored_form(variable: xr.Variable) -> StoredForm:
    dtype = variable.dtype
    if not isinstance(dtype, np.dtype) or dtype.kind in "OTU":
        first = variable[(0,) * variable.ndim].values.item() if variable.size else ""
        if isinstance(first, cftime.datetime):
            return _for_dates(first.calendar)
        return StoredForm(str, _as_texts)
    native = dtype.newbyteorder("=")
    if dtype.kind == "b":
        return _cast_to(np.int8, dtype="bool", _FillValue=None)
    if dtype.kind in "mM":
        return _for_times(native)
    if dtype.kind == "S" and dtype.itemsize > 1:
        return _for_bytes(dtype.itemsize)
    if dtype.kind == "c":
        return _for_complex(native)
    return _cast_to(np.float32 if native == np.float16 else native)
