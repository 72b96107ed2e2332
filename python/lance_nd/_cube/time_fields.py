"""Times as predicates read them, where a table or xarray has them otherwise."""

from __future__ import annotations

import functools
import re
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from .. import _native
from .._typing import NumpyArray
from .._values import calendars
from .._values.to_numpy import Decoder, cast_if_exact
from .._views.fields import Field
from .arrays import HeldArray

# With these, `.encoding` says how to turn times back into numbers.
CODING = (
    "units",
    "calendar",
    "_FillValue",
    "missing_value",
    "scale_factor",
    "add_offset",
    "_Unsigned",
)

_GREGORIAN = ("standard", "proleptic_gregorian")
_USUAL_UNITS = re.compile(
    r"(days|hours|minutes|seconds) since \d{4}-\d\d-\d\d([ T]\d\d:\d\d:\d\d)?", re.ASCII
)


def values_of(field: Field) -> NumpyArray:
    return np.asarray(field.data.load())


def with_values(field: Field, values: NumpyArray, decoder: Decoder) -> Field:
    return replace(field, data=HeldArray(values), decoder=decoder)


def has_time_units(field: Field) -> bool:
    units = field.attrs.get("units")
    return isinstance(units, str) and _native.are_time_units(units)


def _dates(calendar: str) -> Decoder:
    return Decoder(np.dtype(object), "cftime", calendar)


def _decode(
    stored: _native.Variable, attrs: dict[str, Any], numbers: NumpyArray
) -> tuple[NumpyArray, Decoder] | None:
    texts = {key: attrs[key] for key in ("units", "calendar") if isinstance(attrs.get(key), str)}
    if numbers.dtype.kind not in "iuf":
        return None
    found = _native.decode_times(stored, texts, pa.array(numbers.reshape(-1)))
    if found is None:
        return None
    ticks, calendar = found
    decoder = _dates(calendar) if ticks.type == "int64" else Decoder(np.dtype("M8[ns]"))
    return decoder(ticks).reshape(numbers.shape), decoder


def decoded(field: Field) -> Field | None:
    """From the numbers of a file. None if their meaning is not certain."""
    found = _decode(field.stored, field.attrs, values_of(field))
    if found is None:
        return None
    return replace(
        with_values(field, *found),
        attrs={key: value for key, value in field.attrs.items() if key not in CODING},
        encoding=field.encoding | {key: field.attrs[key] for key in CODING if key in field.attrs},
        is_encoded=False,
    )


def as_dates(field: Field, calendar: str) -> Field:
    """From `datetime64` to cftime."""
    times = values_of(field)
    is_missing = np.isnat(times).reshape(-1)
    # Half a microsecond more, since NumPy cuts.
    micros = (times + np.timedelta64(500, "ns") if times.dtype == "M8[ns]" else times).astype(
        "M8[us]"
    )
    ticks = pa.array(micros.reshape(-1).view(np.int64), mask=is_missing)
    return with_values(
        field, _dates(calendar).convert(ticks).reshape(times.shape), _dates(calendar)
    )


def of_one_kind(fields: Sequence[Field]) -> Sequence[Field]:
    """Gives the times of several rows one dtype, where some are too far for that of the others."""
    dtypes = {field.data.dtype for field in fields if field.data.dtype.kind == "M"}
    names = {field.decoder.calendar for field in fields if field.decoder.item == "cftime"}
    if dtypes and len(names) == 1 and (calendar := names.pop()) in _GREGORIAN:
        return [as_dates(one, calendar) if one.data.dtype.kind == "M" else one for one in fields]
    if len(dtypes) < 2:
        return fields
    finest = np.result_type(*dtypes)
    times = [field for field in fields if field.data.dtype in dtypes - {finest}]
    if all(cast_if_exact(values_of(field), finest).dtype == finest for field in times):
        return fields
    micros = np.dtype("M8[us]")
    return [
        with_values(one, values_of(one).astype(micros), Decoder(micros))
        if one.data.dtype in dtypes
        else one
        for one in fields
    ]


def sortable(times: NumpyArray) -> tuple[NumpyArray, NumpyArray]:
    """Values of any kind as ones that NumPy orders, and which of them are present."""
    is_present = np.asarray((times == times) & (times != None), bool)  # noqa: E711
    present = times[is_present]
    if present.dtype == object and present.size and hasattr(present[0], "calendar"):
        return calendars.to_ticks(present), is_present
    return (np.array(present.tolist()) if present.dtype == object else present), is_present


@functools.lru_cache(maxsize=256)
def xarray_reads(units: str, calendar: str) -> bool:
    """Whether xarray takes these for the times that they are."""
    from xarray.coding.times import decode_cf_datetime

    if _USUAL_UNITS.fullmatch(units) and calendar in (*_GREGORIAN, *calendars.MODEL_CALENDARS):
        return True
    steps = np.array([0, 1])
    sample = _native.Variable("", [], [], pa.array(steps), {}, False)
    ours = _decode(sample, {"units": units, "calendar": calendar}, steps)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            theirs = decode_cf_datetime(steps, units, calendar)
        except (ValueError, TypeError, OverflowError, LookupError):
            return False
    return ours is not None and ours[0].dtype == theirs.dtype and bool((ours[0] == theirs).all())


def fit_to_save(field: Field) -> Field:
    """Takes units out of `.encoding` that xarray would misread when it saves the times."""
    units, calendar = field.encoding.get("units"), field.encoding.get("calendar", "standard")
    is_time = field.data.dtype.kind == "M" or field.decoder.item == "cftime"
    if not is_time or not isinstance(units, str) or not isinstance(calendar, str):
        return field
    if xarray_reads(units, calendar):
        return field
    name = _native.calendar_name(calendar)
    encoding = field.encoding | ({"calendar": name} if "calendar" in field.encoding else {})
    if not xarray_reads(units, name):
        gone = {*CODING, "dtype"} - {"calendar"}
        encoding = {key: value for key, value in encoding.items() if key not in gone}
    return replace(field, encoding=encoding)
