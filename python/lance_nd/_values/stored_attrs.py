"""Sorts attributes into those that the row holds and those that only its record can."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from .._typing import NumpyArray
from . import literals
from .from_numpy import store


@dataclass
class StoredAttrs:
    held: dict[str, Any] = field(default_factory=dict)
    # For the record, in order: a name, `[name, type]` or `[name, null, value]`.
    entries: list[Any] = field(default_factory=list)


def _as_array(value: list[Any] | tuple[Any, ...]) -> NumpyArray | None:
    """None unless the items are all text or all numbers, and NumPy changes none of them."""
    kinds = (str, bytes, int | float | np.number | np.bool_)
    if not any(all(isinstance(item, kind) for item in value) for kind in kinds):
        return None
    array = np.array(value)
    items = [item.item() if isinstance(item, np.generic) else item for item in value]
    is_exact = all(a == b or a != a for a, b in zip(items, array.tolist(), strict=True))
    return array if is_exact else None


def _for_row(value: Any) -> tuple[Any, str] | None:
    """The value for the native module and its type for the record, if a row can hold it."""
    if isinstance(value, str):
        return (str(value), "") if literals.is_utf8(value) else None
    if type(value) in (bool, float) or (type(value) is int and -(2**63) <= value < 2**63):
        return value, {bool: "|b1", int: "<i8", float: "<f8"}[type(value)]
    is_list = isinstance(value, list | tuple) or type(value) is np.ndarray
    array = value if type(value) is np.ndarray else None
    if isinstance(value, list | tuple):
        array = _as_array(value)
    elif isinstance(value, np.generic | bytes):
        array = _as_array([value]) if isinstance(value, bytes) else np.array([value])
    if array is None or array.ndim != 1 or array.size == 0 or array.dtype.kind not in "biufSUMm":
        return None
    try:
        stored = store(array)
    except (TypeError, ValueError):
        return None
    if stored.raw or stored.values.null_count:
        return None
    kind = {"S": "bytes", "U": ""}.get(array.dtype.kind, str(stored.facts["dtype"]))
    offsets = pa.array([0, array.size], pa.int32())
    return pa.ListArray.from_arrays(offsets, stored.values) if is_list else stored.values, kind


def store_attrs(attrs: Mapping[Any, Any], reserved: Collection[str]) -> StoredAttrs:
    """In the row, the names in `reserved` have another use."""
    stored = StoredAttrs()
    for name, value in attrs.items():
        if not isinstance(name, str):
            raise TypeError(f"the name of attribute {name!r} is not a str")
        is_usable = name and name not in reserved and literals.is_utf8(name)
        if is_usable and isinstance(value, pa.Scalar) and value.is_valid:
            stored.held[name] = pa.repeat(value, 1)
            stored.entries.append(name)
        elif is_usable and (held := _for_row(value)):
            stored.held[name], kind = held
            stored.entries.append([name, kind] if kind else name)
        else:
            try:
                stored.entries.append([literals.dump(name), None, literals.dump(value)])
            except TypeError as error:
                raise TypeError(f"attribute {name!r}: {error}") from None
    return stored
