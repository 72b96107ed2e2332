"""NumPy arrays as Arrow values."""

import math
import sys
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from .._record import Json
from .._typing import NumpyArray
from . import calendars, literals

_TIME_UNITS = ("s", "ms", "us", "ns")


@dataclass
class Stored:
    values: pa.Array
    # What the record must say to bring the array back.
    facts: Json = field(default_factory=dict)
    # Not in physical units, so kept apart from the values that are.
    raw: bool = False
    # What explains raw values to other readers.
    attrs: dict[str, str] = field(default_factory=dict)


def _one_piece(values: pa.Array | pa.ChunkedArray) -> pa.Array:
    if isinstance(values, pa.ChunkedArray):
        raise ValueError("it has over 2 GiB of text; write it in smaller chunks, with chunks=")
    return values


def _text(values: NumpyArray, gaps: NumpyArray | None = None) -> pa.Array:
    try:
        # pyarrow would end a fixed-width string at its first NUL.
        return _one_piece(pa.array(values.astype(object), pa.string(), mask=gaps))
    except UnicodeEncodeError as error:
        raise ValueError(f"its text is not valid Unicode ({error.reason})") from None


def _bytes(values: NumpyArray, gaps: NumpyArray | None = None) -> Stored:
    binary = _one_piece(pa.array(values.astype(object), pa.binary(), mask=gaps))
    try:
        return Stored(binary.cast(pa.string()))
    except pa.ArrowInvalid:
        return Stored(binary, raw=True)


def _records(values: NumpyArray) -> pa.Array:
    names, children = values.dtype.names or (), []
    for name in names:
        member = values.dtype[name]
        if member.base.hasobject:
            raise TypeError(f"its member {name!r} holds objects")
        child = store(values[name].reshape(-1)).values
        if member.shape:
            offsets = np.arange(len(values) + 1) * math.prod(member.shape)
            child = pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), child)
        children.append(child)
    return pa.StructArray.from_arrays(children, names=names)


def _dates(dates: NumpyArray, gaps: NumpyArray) -> Stored:
    kinds = {(date.calendar, date.has_year_zero) for date in dates}
    calendar, has_year_zero = next(iter(kinds))
    if len(kinds) > 1 or not calendar:
        raise ValueError("its dates must all have the same calendar")
    facts = {"item": "cftime", "calendar": calendar, "year_zero": has_year_zero}
    timestamps, numbers = calendars.to_timestamps(dates), np.zeros(len(gaps), np.int64)
    if timestamps is not None:
        numbers[~gaps] = timestamps
        return Stored(pa.array(numbers, pa.timestamp("us"), mask=gaps), facts)
    numbers[~gaps] = calendars.to_ticks(dates)
    attrs = {"units": calendars.tick_units(calendar), "calendar": calendar}
    return Stored(pa.array(numbers, mask=gaps), facts, raw=True, attrs=attrs)


def _ragged(values: NumpyArray) -> pa.Array:
    if any(item.ndim != 1 or item.dtype != values[0].dtype for item in values):
        raise TypeError("its arrays must have one dimension and the same type")
    if values[0].dtype.kind not in "iuf":
        raise TypeError("its arrays must hold numbers")
    offsets = pa.array(np.cumsum([0, *map(len, values)]), pa.int32())
    return pa.ListArray.from_arrays(offsets, store(np.concatenate(list(values))).values)


def _is_gap(item: object) -> bool:
    return item is None or (isinstance(item, float | np.floating) and math.isnan(item))


def _objects(values: NumpyArray) -> Stored:
    gaps = np.fromiter(map(_is_gap, values), bool, len(values))
    present = values[~gaps]
    classes = set(map(type, present))

    def all_are(base: Any) -> bool:
        return all(issubclass(one, base) for one in classes)

    if all_are(str):
        stored = Stored(_text(values, gaps), {"item": "str"})
    elif all_are(bytes):
        stored = _bytes(values, gaps)
        stored.facts["item"] = "bytes"
    elif "cftime" in sys.modules and all_are(sys.modules["cftime"].datetime):
        stored = _dates(present, gaps)
    elif all_are(np.ndarray) and not gaps.any():
        stored = Stored(_ragged(values))
    elif classes == {int} and min(present) >= -(2**63) and max(present) < 2**64:
        kind = pa.int64() if max(present) < 2**63 else pa.uint64()
        stored = Stored(pa.array(values, kind, mask=gaps), {"item": "int"})
    else:
        names = ", ".join(sorted(one.__name__ for one in classes))
        raise TypeError(f"objects of type {names} cannot be stored; convert them with astype()")
    if gaps.any() and all(item is None for item in values[gaps]):
        stored.facts["none"] = True
    return stored


def store(values: NumpyArray) -> Stored:
    """`values` is flat. Contiguous numbers are not copied."""
    if not values.dtype.isnative:
        values = values.astype(values.dtype.newbyteorder("="))
    dtype = values.dtype
    is_time = dtype.kind in "Mm" and np.datetime_data(dtype) in [(unit, 1) for unit in _TIME_UNITS]
    if is_time or (dtype.kind in "biuf" and dtype.itemsize <= 8):
        stored = Stored(pa.array(np.require(values, requirements=["C", "A"])))
    elif dtype.kind == "c" and dtype.itemsize <= 16:
        parts = [pa.array(np.ascontiguousarray(part)) for part in (values.real, values.imag)]
        stored = Stored(pa.StructArray.from_arrays(parts, names=["r", "i"]))
    elif dtype.kind == "U":
        stored = Stored(_text(values))
    elif dtype.kind == "S":
        stored = _bytes(values)
    elif dtype.kind in "OT":
        stored = _objects(values.astype(object, copy=False))
    elif dtype.names:
        stored = Stored(_records(values))
    elif dtype.kind == "V" and dtype.itemsize:
        stored = Stored(pa.array(values.tolist(), pa.binary(dtype.itemsize)))
    else:
        raise TypeError(f"values of type {dtype} cannot be stored; convert them with astype()")
    stored.facts["dtype"] = literals.dump_dtype(dtype)
    return stored
