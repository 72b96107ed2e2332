"""`Table.read`: the same NumPy index applied to a variable in many rows."""

import operator
from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from .. import _native
from .._cube import time_fields
from .._cube.combine import agreed_dtype, with_times_alike
from .._cube.tiled_array import TiledArray
from .._errors import InvalidArgumentError
from .._snapshot import Snapshot
from .._typing import Dtype, NumpyArray
from .._values.to_numpy import Decoder
from .._views.fields import Field
from .._views.of_row import axis_of, field_of


class Selection(NamedTuple):
    snapshot: Snapshot
    filter: str
    order_by: list[str]


def _items(index: object) -> list[Any]:
    items = list(index) if isinstance(index, tuple) else [index]
    for place, item in enumerate(items):
        if item is None or item is ... or isinstance(item, slice):
            continue
        if not isinstance(item, int | np.integer) or isinstance(item, bool):
            raise TypeError(f"an index holds integers, slices, ... and None, not {item!r}")
        items[place] = operator.index(item)
    return items if any(item is ... for item in items) else [*items, ...]


def _plan(items: list[Any], shape: tuple[int, ...]) -> tuple[list[range], list[Any]]:
    """The ascending positions to read on each axis, and the index that finishes the job."""
    np.broadcast_to(0, shape)[tuple(items)]  # NumPy says best what is wrong with an index.
    spare = len(shape) - sum(item is not None and item is not ... for item in items)
    gap = items.index(...)
    key: list[range] = []
    finish: list[Any] = []
    for item in [*items[:gap], *[slice(None)] * spare, *items[gap + 1 :]]:
        if item is None:
            finish.append(None)
        elif isinstance(item, slice):
            positions = range(shape[len(key)])[item]
            direction = -1 if positions.step < 0 else 1
            key.append(positions[::direction])
            finish.append(slice(None, None, direction))
        else:
            position = item % shape[len(key)]
            key.append(range(position, position + 1))
            finish.append(0)
    return key, finish


def _fields(rows: Selection, variable: str) -> list[tuple[str, Field]]:
    snapshot, fields = rows.snapshot, []
    found = list(snapshot.rows_without_values([variable], rows.filter, rows.order_by))
    stored = [row.variables[:1] for _, row, _ in found]
    axes = {
        axis_of(row, one) for (_, row, _), own in zip(found, stored, strict=True) for one in own
    }
    if others := [
        axis for axis in axes if axis is not None and axis in snapshot.native.variables()
    ]:
        found = list(snapshot.rows_without_values([variable, *others], rows.filter, rows.order_by))
    for (address, row, label), own in zip(found, stored, strict=True):
        if not own:
            name = _native.sql_name(variable)
            raise InvalidArgumentError(
                f"{label} has no variable {variable!r}; add {name} IS NOT NULL to the filter"
            )
        field = field_of(row, own[0])
        field.data = TiledArray.of_variable(snapshot, address, field)
        if field.is_encoded and not snapshot.native.is_raw and time_fields.has_time_units(field):
            field = time_fields.decoded(field) or field
        elif field.is_encoded and not snapshot.native.is_raw:
            from .._xarray.decode import decode_field

            field = decode_field(field)
        fields.append((label, field))
    return fields


def _plain_dtype(snapshot: Snapshot, samples: list[_native.Row]) -> Dtype | None:
    """That of the column, if it holds numbers and every row wants them just so."""
    dtype, _ = Decoder().expected_dtype(samples[0].variables[0].values)
    if dtype.kind not in "iuf":
        return None
    for row in samples:
        field = field_of(row, row.variables[0])
        wanted, _ = field.decoder.expected_dtype(field.stored.values)
        if wanted != dtype or (field.is_encoded and not snapshot.native.is_raw):
            return None
    return dtype


def _read_plain(rows: Selection, variable: str, items: list[Any]) -> NumpyArray | None:
    """The usual case, without work in Python for each row. None for any other, or for a misfit."""
    stack = _native.Stack.open(rows.snapshot.native, variable, rows.filter, rows.order_by)
    dtype = _plain_dtype(rows.snapshot, stack.samples) if stack.is_uniform and stack.rows else None
    if dtype is None:
        return None
    try:
        (key, finish), *others = (_plan(items, tuple(shape)) for shape in stack.shapes)
    except IndexError:
        return None
    if any(other != (key, finish) for other in others):
        return None
    result = np.empty((stack.rows, *map(len, key)), dtype)
    runs = [(span.start, len(span), span.step if len(span) > 1 else 1) for span in key]
    is_complete = not result.size or stack.read_into(runs, result.reshape(-1).view(np.uint8))
    return result[(slice(None), *finish)] if is_complete else None


def read(rows: Selection, variable: str, index: object) -> NumpyArray:
    items = _items(index)
    plain = _read_plain(rows, variable, items)
    return _read_any(rows, variable, items) if plain is None else plain


def _read_any(matching: Selection, variable: str, items: list[Any]) -> NumpyArray:
    snapshot, fields = matching.snapshot, with_times_alike(_fields(matching, variable))
    if not fields:
        return np.empty(0)
    dtype = agreed_dtype(fields)
    rows_by_shape = defaultdict(list)
    for number, (_, field) in enumerate(fields):
        rows_by_shape[field.data.shape].append(number)
    parts: list[NumpyArray] = []
    for shape, rows in rows_by_shape.items():
        label = fields[rows[0]][0]
        try:
            key, finish = _plan(items, shape)
        except IndexError as error:
            raise IndexError(f"{variable!r} has the shape {shape} in {label}: {error}") from None
        stack = TiledArray.concatenate([fields[row][1].data.repeated(1) for row in rows], 0, dtype)
        parts.append(stack.read([range(len(rows)), *key])[(slice(None), *finish)])
        if parts[-1].shape[1:] != parts[0].shape[1:]:
            raise InvalidArgumentError(
                f"the slice of {variable!r} has the shape {parts[0].shape[1:]} in {fields[0][0]} "
                f"but {parts[-1].shape[1:]} in {label}; narrow the index or the filter"
            )
    if len(parts) == 1:
        return parts[0]
    order = np.argsort(np.concatenate(list(rows_by_shape.values())))
    stacked = TiledArray.concatenate(
        [TiledArray.of_array(snapshot, part) for part in parts], 0, dtype
    )
    stacked.is_provisional = True
    return stacked.load()[order]
