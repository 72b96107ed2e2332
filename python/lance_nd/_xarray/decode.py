"""Views of rows as xarray datasets."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr
from xarray import conventions
from xarray.backends import BackendArray
from xarray.core import indexing

from .. import _native
from .._cube import time_fields
from .._cube.tiled_array import Positions, TiledArray
from .._typing import NumpyArray
from .._values.to_numpy import Decoder
from .._views.fields import Field, View
from .._views.of_row import view_of

# Without a record, only the values tell whether integers have nulls. So few are read at once.
_MAX_READ_AT_OPEN = 1 << 16


class _LazyArray(BackendArray):
    def __init__(self, array: TiledArray) -> None:
        self.array, self.shape, self.dtype = array, array.shape, array.dtype

    def __getitem__(self, key: indexing.ExplicitIndexer) -> Any:
        # xarray's adapter fails on an empty slice with a negative step.
        if not isinstance(key, indexing.VectorizedIndexer):
            return self._read(key.tuple)
        return indexing.explicit_indexing_adapter(
            key, self.shape, indexing.IndexingSupport.OUTER, self._read
        )

    def _read(self, key: tuple[Any, ...]) -> NumpyArray:
        wanted: list[Positions] = []
        flipped: list[int] = []
        repeats = {}
        for axis, (item, size) in enumerate(zip(key, self.shape, strict=True)):
            if isinstance(item, slice):
                span = range(size)[item]
                wanted.append(span if span.step > 0 else span[::-1])
                flipped += [axis] * (span.step < 0)
                continue
            positions = np.atleast_1d(item)
            if ((positions < -size) | (positions >= size)).any():
                raise IndexError(f"index {item} is out of bounds for axis {axis} of size {size}")
            unique, order = np.unique(positions % max(size, 1), return_inverse=True)
            wanted.append(unique)
            if not np.array_equal(unique, positions):
                repeats[axis] = order
        values = self.array.read(wanted)
        if flipped:
            values = np.flip(values, tuple(flipped))
        for axis, order in repeats.items():
            values = values.take(order, axis)
        dropped = [axis for axis, item in enumerate(key) if isinstance(item, int | np.integer)]
        return values.squeeze(tuple(dropped))


def _variable(field: Field) -> xr.Variable:
    data = field.data
    if isinstance(data, TiledArray):
        if data.is_provisional and (data.dtype.kind in "SU" or data.size <= _MAX_READ_AT_OPEN):
            data = data.load()
        else:
            data = indexing.LazilyIndexedArray(_LazyArray(replace(data, is_provisional=False)))
    encoding, stored = field.encoding, field.encoding.get("dtype")
    if data.dtype.kind == "U" and isinstance(stored, np.dtype) and stored == np.dtype("U"):
        encoding = encoding | {"dtype": data.dtype}
    # The fast path keeps pandas from guessing another type for objects.
    return xr.Variable(field.dims, data, field.attrs, encoding, fastpath=data.ndim > 0)


def _with_variable(field: Field, variable: xr.Variable) -> Field:
    is_lazy = isinstance(field.data, TiledArray)
    decoder = Decoder()
    if variable.dtype == object and " since " in str(variable.encoding.get("units")):
        calendar = _native.calendar_name(variable.encoding.get("calendar", "standard"))
        decoder = Decoder(item="cftime", calendar=calendar)
    return replace(
        field,
        dims=tuple(map(str, variable.dims)),
        attrs=dict(variable.attrs),
        encoding=dict(variable.encoding),
        decoder=decoder,
        is_encoded=False,
        data=TiledArray.of_array(field.data.snapshot, variable) if is_lazy else variable.values,
    )


def decode_field(field: Field) -> Field:
    """Lets xarray decode what the table could not. If it cannot either, the field stays as is."""
    try:
        decoded = conventions.decode_cf_variable(
            field.name, _variable(field), decode_times=False, stack_char_dim=False
        )
        if decoded.size:
            decoded[(slice(1),) * decoded.ndim].load()
        return _with_variable(field, decoded)
    except (ValueError, TypeError, OverflowError, LookupError):
        return field


def _option(options: dict[str, Any], key: str, name: str) -> Any:
    value = options.get(key)
    return value.get(name) if isinstance(value, Mapping) else value


def _decoded_here(field: Field, options: dict[str, Any]) -> Field | None:
    """The times of a raw row, unless xarray gets them right or is not to decode them."""
    wanted = _option(options, "decode_times", field.name)
    if wanted is False or not time_fields.has_time_units(field):
        return None
    times = time_fields.decoded(field)
    if times is None:
        return field
    calendar = str(field.attrs.get("calendar", "standard"))
    is_complete = time_fields.sortable(time_fields.values_of(times))[1].all()
    if is_complete and time_fields.xarray_reads(field.attrs["units"], calendar):
        return None
    use_cftime = getattr(wanted, "use_cftime", None) or _option(options, "use_cftime", field.name)
    if use_cftime and times.data.dtype.kind == "M":
        return time_fields.as_dates(times, _native.calendar_name(calendar))
    return times


def _with_units_of_axes(fields: dict[str, Field]) -> dict[str, Field]:
    fields = dict(fields)
    for axis in list(filter(time_fields.has_time_units, fields.values())):
        name = axis.attrs.get("bounds")
        if isinstance(name, str) and name in fields:
            shared = {key: axis.attrs[key] for key in ("units", "calendar") if key in axis.attrs}
            fields[name] = replace(fields[name], attrs=shared | fields[name].attrs)
    return fields


def _decode_stored(field: Field) -> Field:
    if not field.is_encoded:
        return field
    return (
        (time_fields.decoded(field) or field)
        if time_fields.has_time_units(field)
        else decode_field(field)
    )


def decode(view: View, **options: Any) -> View:
    """`options` are those of `xarray.decode_cf`, and apply to a raw row."""
    if view.is_raw:
        view = _decode_raw(view, options)
    else:
        view = replace(
            view, fields={name: _decode_stored(one) for name, one in view.fields.items()}
        )
    return replace(
        view, fields={name: time_fields.fit_to_save(one) for name, one in view.fields.items()}
    )


def _decode_raw(view: View, options: dict[str, Any]) -> View:
    own = {
        name: times
        for name, field in _with_units_of_axes(view.fields).items()
        if (times := _decoded_here(field, options)) is not None
    }
    encoded = {name: _variable(field) for name, field in view.fields.items()}
    # xarray is to see what these say of other variables, and not to decode them.
    if own:
        wanted = {name: _option(options, "decode_times", name) for name in encoded}
        options = options | {
            "decode_times": {
                name: name not in own and (True if how is None else how)
                for name, how in wanted.items()
            }
        }
    # Decoding fails on arrays of arrays, so zeros stand in for their values.
    ragged = [name for name, variable in encoded.items() if variable.dtype == object]
    for name in ragged:
        encoded[name] = encoded[name].copy(data=np.broadcast_to(0, encoded[name].shape))
    variables, attrs, coords = conventions.decode_cf_variables(encoded, view.attrs, **options)
    decoded = {
        name: replace(_with_variable(field, variables[name]), is_coord=name in coords)
        for name, field in view.fields.items()
    }
    for name in ragged:
        decoded[name].data = view.fields[name].data
    for name, times in own.items():
        shown = {
            key: value
            for key, value in times.attrs.items()
            if key not in decoded[name].encoding or key in time_fields.CODING
        }
        moved = {key: value for key, value in decoded[name].encoding.items() if key not in shown}
        decoded[name] = replace(
            times, attrs=shown, encoding=moved | times.encoding, is_coord=name in coords
        )
    return replace(view, fields=decoded, attrs=dict(attrs), is_raw=False)


def assemble(view: View, with_indexes: bool) -> xr.Dataset:
    variables = {name: _variable(field) for name, field in view.fields.items()}
    coords = {
        name: variables[name]
        for name, field in view.fields.items()
        if field.is_coord or field.dims == (name,)
    }
    data_vars = {name: variable for name, variable in variables.items() if name not in coords}
    if with_indexes:
        dataset = xr.Dataset(data_vars, coords, view.attrs)
    else:  # The constructor would copy and align each variable, which slows down opening a file.
        dataset = xr.Dataset._construct_direct(data_vars | coords, {*coords}, attrs={**view.attrs})
    if view.keeps_order and list(dataset.variables) != list(variables):
        dataset = dataset._replace({name: dataset.variables[name] for name in variables})
    dataset.encoding = view.encoding
    return dataset


def to_dataset(row: _native.Row, group: str | None) -> xr.Dataset:
    view = view_of(row, group)
    for field in view.fields.values():
        field.data = field.decoder(field.stored.values).reshape(field.stored.shape)
    return assemble(decode(view), with_indexes=True)
