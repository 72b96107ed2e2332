"""Arrow values as NumPy arrays."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from .. import _native, _record
from .._typing import Dtype, NumpyArray
from . import calendars

LEAST_INT64 = -(2**63)

_NUMBERS = [
    f"{kind}{width}" for kind in "iuf" for width in (1, 2, 4, 8) if (kind, width) != ("f", 1)
]
_TIMES = [f"{kind}8[{unit}]" for kind in "Mm" for unit in ("s", "ms", "us", "ns")]
# By Arrow's name of the type.
_PLAIN: dict[str, Dtype] = {
    str(pa.from_numpy_dtype(dtype)): dtype for dtype in map(np.dtype, _NUMBERS + _TIMES)
}


def _is_text(arrow_type: pa.DataType) -> bool:
    return arrow_type in (pa.string(), pa.large_string(), pa.string_view())


def _is_bytes(arrow_type: pa.DataType) -> bool:
    return arrow_type in (pa.binary(), pa.large_binary(), pa.binary_view())


def _null_mask(array: pa.Array) -> NumpyArray:
    return np.asarray(array.is_null().to_numpy(zero_copy_only=False))


def _objects(array: pa.Array) -> NumpyArray:
    objects: NumpyArray = array.to_numpy(zero_copy_only=False, writable=True)
    if array.null_count:
        objects[_null_mask(array)] = np.nan
    return objects


def _strings(array: pa.Array) -> NumpyArray:
    objects = _objects(array)
    if array.null_count:
        return objects
    fixed = objects.astype("U" if _is_text(array.type) else "S")
    # A fixed-width string cannot end in a NUL.
    return fixed if np.char.str_len(fixed).sum() == sum(map(len, objects)) else objects


def _integers_with_gaps(array: pa.Array) -> NumpyArray:
    integers = array.fill_null(False if array.type == pa.bool_() else 0).to_numpy(False)
    large = integers[np.abs(integers.astype(np.float64)) >= 2**53].tolist()
    is_exact = all(float(number) == number for number in large)
    values: NumpyArray = integers.astype(np.float64 if is_exact else object)
    values[_null_mask(array)] = np.nan
    return values


def _records(array: pa.StructArray, dtype: Dtype | None) -> NumpyArray:
    children = array.flatten()
    if dtype is None or len(dtype.names or ()) != len(children):
        members = [natural(child) for child in children]
        names = [field.name for field in array.type]
        layout = [(name, member.dtype) for name, member in zip(names, members, strict=True)]
        return np.asarray(np.rec.fromarrays(members, np.dtype(layout)))
    records = np.zeros(len(array), dtype)
    for name, child in zip(dtype.names or (), children, strict=True):
        member = dtype[name]
        if member.shape and pa.types.is_list(child.type):
            values = Decoder(member.base).convert(child.flatten())
        elif member.shape:  # NetCDF's array of chars, stored as one string.
            values = Decoder(np.dtype(f"S{member.itemsize}")).convert(child).view("S1")
        else:
            values = Decoder(member).convert(child)
        records[name] = values.reshape(len(array), *member.shape)
    return records


def natural(array: pa.Array) -> NumpyArray:
    """The values when nothing is known but their Arrow type. A null becomes NaN or NaT."""
    kind = array.type
    if pa.types.is_dictionary(kind):
        return natural(array.dictionary_decode())
    if _is_text(kind) or _is_bytes(kind):
        return _strings(array)
    if array.null_count and (pa.types.is_integer(kind) or pa.types.is_boolean(kind)):
        return _integers_with_gaps(array)
    if pa.types.is_struct(kind) and not array.null_count:
        return _records(array, None)
    if pa.types.is_fixed_size_binary(kind) and not array.null_count:
        return np.array(array.to_pylist(), f"V{kind.byte_width}")
    if pa.types.is_date(kind):
        array = array.cast(pa.timestamp("s"))
    return np.asarray(array.to_numpy(zero_copy_only=False))


def masked(array: pa.Array) -> NumpyArray:
    """The values in their own type, with nulls masked."""
    if not array.null_count:
        return natural(array)
    present, mask = natural(array.drop_null()), _null_mask(array)
    values = np.zeros(len(array), present.dtype)
    values[~mask] = present
    return np.ma.masked_array(values, mask)


def same_values(a: NumpyArray, b: NumpyArray) -> bool:
    """Whether two arrays are equal, with missing values in the same places."""
    if a.shape != b.shape:
        return False
    if a.dtype.kind == "V" or b.dtype.kind == "V":
        names = a.dtype.names
        if names is None or names != b.dtype.names:
            return a.tobytes() == b.tobytes()
        return all(same_values(a[name], b[name]) for name in names)
    if a.dtype == object and a.size and isinstance(a.flat[0], np.ndarray):
        return all(map(same_values, map(np.asarray, a.flat), map(np.asarray, b.flat)))
    return bool(((a == b) | ((a != a) & (b != b))).all())


def same_arrays(a: pa.Array, b: pa.Array) -> bool:
    """Unlike pyarrow, this takes a NaN for equal to another."""
    if a.type != b.type or not a.is_null().equals(b.is_null()):
        return False
    return a.equals(b) or same_values(natural(a.drop_null()), natural(b.drop_null()))


def cast_if_exact(values: NumpyArray, dtype: Dtype) -> NumpyArray:
    """Undoes a promotion. Values that another writer has changed since keep their type."""
    kinds = {values.dtype.kind, dtype.kind}
    if values.dtype == dtype or not (len(kinds) == 1 or kinds <= set("biuf")):
        return values
    if dtype.kind in "SU":
        return values.astype(dtype) if values.itemsize <= dtype.itemsize else values
    with np.errstate(all="ignore"):
        cast = values.astype(dtype)
        return cast if same_values(cast.astype(values.dtype), values) else values


@dataclass(frozen=True)
class Decoder:
    """Turns a column's values into the array that a row was written from."""

    # None if no record says.
    dtype: Dtype | None = None
    # What an object array holds.
    item: Literal["", "str", "bytes", "cftime"] = ""
    calendar: str = "standard"
    has_year_zero: bool | None = None
    # What stands for a null among objects.
    gap: float | None = math.nan
    # Timestamps that stand for a step which was never written.
    unwritten: tuple[int, ...] = ()

    def __call__(self, values: _native.Array) -> NumpyArray:
        try:
            return self._decode(values)
        except _record.FAULTS as error:
            if self.dtype is None:
                raise
            raise _record.misfit(error) from error

    def _decode(self, values: _native.Array) -> NumpyArray:
        plain = _PLAIN.get(values.type)
        memory = None if plain is None or self.item or self.unwritten else values.writable_bytes()
        if plain is None or memory is None:
            result = self.convert(pa.array(values))
            return result if result.flags.writeable else result.copy()
        result = memory.view(plain)
        return result if self.dtype is None else cast_if_exact(result, self.dtype)

    def expected_dtype(self, values: _native.Array) -> tuple[Dtype, bool]:
        """The dtype for values of this type, and whether it may yet depend on them."""
        if self.dtype is not None:
            return self.dtype, self.dtype.itemsize == 0
        dtype = _PLAIN.get(values.type)
        if dtype is None:
            dtype = natural(pa.array(values)[:0]).dtype
        return dtype, dtype.kind not in "fMm"

    def convert(self, array: pa.Array) -> NumpyArray:
        dtype, kind = self.dtype, array.type
        if dtype is None:
            return natural(array)
        if self.unwritten and pa.types.is_timestamp(kind):
            times = natural(array)
            array = pa.array(
                times, kind, np.isin(times.view(np.int64), self.unwritten) | np.isnat(times)
            )
        if self.item == "cftime" and (pa.types.is_timestamp(kind) or kind == pa.int64()):
            return self._dates(array)
        if _is_text(kind) or _is_bytes(kind):
            return self._text(array, dtype)
        if pa.types.is_struct(kind) and dtype.kind == "c":
            part = f"f{dtype.itemsize // 2}"
            return _records(array, np.dtype([("r", part), ("i", part)])).view(dtype)
        if pa.types.is_struct(kind):
            return _records(array, dtype)
        if array.null_count and dtype == np.int64:
            # xarray's stand-in for a missing count of days, seconds and the like.
            integers = cast_if_exact(natural(array.fill_null(0)), dtype)
            if integers.dtype == dtype:
                return np.where(_null_mask(array), LEAST_INT64, integers)
        return cast_if_exact(natural(array), dtype)

    def _text(self, array: pa.Array, dtype: Dtype) -> NumpyArray:
        if dtype.kind == "S" or self.item == "bytes":
            array = array.cast(pa.binary() if array.type == pa.string() else pa.large_binary())
        if dtype.kind in "SU" and not array.null_count:
            return cast_if_exact(_objects(array).astype(dtype.kind), dtype)
        objects = _objects(array)
        if self.gap is None and array.null_count:
            objects[_null_mask(array)] = None
        return objects.astype(dtype) if dtype.kind == "T" else objects

    def _dates(self, array: pa.Array) -> NumpyArray:
        is_ticks = array.type == pa.int64()
        to_dates = calendars.from_ticks if is_ticks else calendars.from_timestamps
        dates = np.full(len(array), self.gap, object)
        present = array.drop_null().to_numpy()
        dates[~_null_mask(array)] = to_dates(present, self.calendar, self.has_year_zero)
        return dates


def attribute(value: Any) -> Any:
    """An attribute of the native module as a Python value, a NumPy scalar or a NumPy array."""
    if not isinstance(value, _native.Array):
        return value
    if value.type in _PLAIN:
        return Decoder()(value)[0]
    array = pa.array(value)
    if pa.types.is_list(array.type):
        return natural(array.flatten()).copy()
    return array[0].as_py()


def attributes(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: attribute(value) for name, value in values.items()}


def typed_attribute(value: Any, dtype: Dtype) -> Any:
    """An attribute in the type that it had before its column was promoted."""
    if not isinstance(value, _native.Array):
        return cast_if_exact(np.array([value]), dtype)[0]
    if value.type in _PLAIN:
        return Decoder(dtype)(value)[0]
    array = pa.array(value)
    if pa.types.is_list(array.type):
        return Decoder(dtype).convert(array.flatten()).copy()
    return Decoder(dtype).convert(array)[0]
