"""`Table.read`: the same NumPy index applied to a variable in many rows."""

import operator
from typing import Any, NamedTuple

import numpy as np

from .. import _native
from .._cube import time_fields
from .._cube.agreement import agreed_dtype, with_times_alike
from .._cube.arrays import concatenate
from .._cube.misfit import Misfit
from .._cube.stored_cells import StoredCells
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


class _Rows(NamedTuple):
    """Rows that hold the variable alike, and their places in the result."""

    field: Field
    numbers: list[int]


def _decoded(field: Field) -> Field:
    if time_fields.has_time_units(field):
        return time_fields.decoded(field) or field
    from .._xarray.decode import decode_field

    return decode_field(field)


def _alike_rows(rows: Selection, variable: str) -> tuple[list[_Rows], list[str]]:
    """Also gives the name of each row."""
    snapshot = rows.snapshot
    found = list(snapshot.rows_without_values([variable], rows.filter, rows.order_by))
    stored = [row.variables[:1] for _, row, _ in found]
    axes = {
        axis_of(row, one) for (_, row, _), own in zip(found, stored, strict=True) for one in own
    }
    if others := [
        axis for axis in axes if axis is not None and axis in snapshot.native.variables()
    ]:
        found = list(snapshot.rows_without_values([variable, *others], rows.filter, rows.order_by))
    groups: dict[object, _Rows] = {}
    for number, ((_, row, label), own) in enumerate(zip(found, stored, strict=True)):
        if not own:
            name = _native.sql_name(variable)
            raise InvalidArgumentError(
                f"{label} has no variable {variable!r}; add {name} IS NOT NULL to the filter"
            )
        field = field_of(row, own[0])
        field.is_encoded &= not snapshot.native.is_raw
        likeness = (
            number if field.is_encoded else (field.decoder, own[0].values.type, *own[0].shape)
        )
        groups.setdefault(likeness, _Rows(field, [])).numbers.append(number)
    addresses = np.array([fragment << _native.ROW_BITS | row for (fragment, row), _, _ in found])
    alike = []
    for field, numbers in groups.values():
        numbers.sort(key=addresses.__getitem__)
        field.data = StoredCells(snapshot, addresses[numbers], field)
        alike.append(_Rows(_decoded(field) if field.is_encoded else field, numbers))
    return alike, [label for _, _, label in found]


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
    groups, labels = _alike_rows(matching, variable)
    if not groups:
        return np.empty(0)
    column = with_times_alike([(min(numbers), field) for field, numbers in groups])
    try:
        dtype = agreed_dtype(column)
    except Misfit as misfit:
        raise Misfit(misfit.rows, misfit.difference).to_error(labels.__getitem__) from None
    parts: list[NumpyArray] = []
    for first, field in column:
        count, shape = field.data.shape[0], field.data.shape[1:]
        try:
            key, finish = _plan(items, shape)
        except IndexError as error:
            message = f"{variable!r} has the shape {shape} in {labels[first]}: {error}"
            raise IndexError(message) from None
        parts.append(field.data.read([range(count), *key])[(slice(None), *finish)])
        if parts[-1].shape[1:] != parts[0].shape[1:]:
            raise InvalidArgumentError(
                f"the slice of {variable!r} has the shape {parts[0].shape[1:]} in {labels[0]} "
                f"but {parts[-1].shape[1:]} in {labels[first]}; narrow the index or the filter"
            )
    values = parts[0] if len(parts) == 1 else concatenate(parts, dtype)
    numbers = np.concatenate([numbers for _, numbers in groups])
    return values if (np.diff(numbers) > 0).all() else values[np.argsort(numbers)]
