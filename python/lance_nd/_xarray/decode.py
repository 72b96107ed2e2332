"""Decodes what a table holds as in the files, for all rows of a kind at once."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr
from xarray import conventions

from .. import _native
from .._cube import time_fields
from .._cube.arrays import HeldArray, only_row
from .._values.to_numpy import Decoder
from .._views.fields import Field, View
from .._views.of_row import view_of
from .assemble import as_variable, assemble

# The dimension of the rows that are decoded together. No file has a name with a slash.
_ROWS = "/rows"
# Attributes that name other variables.
_LINKS = ("coordinates", *conventions.CF_RELATED_DATA)


def _variable(field: Field) -> xr.Variable:
    return as_variable(field, (_ROWS, *field.dims))


def _with_variable(field: Field, variable: xr.Variable) -> Field:
    decoder, is_time = Decoder(), " since " in str(variable.encoding.get("units"))
    # xarray tells the dtype of lazy times from the first and the last, which may be of other rows.
    is_in_memory = isinstance(field.data, HeldArray) and isinstance(field.data.values, np.ndarray)
    values = variable.values if is_in_memory or (is_time and len(variable) > 1) else variable
    if values.dtype == object and is_time:
        calendar = _native.calendar_name(variable.encoding.get("calendar", "standard"))
        decoder = Decoder(item="cftime", calendar=calendar)
    return replace(
        field,
        dims=tuple(map(str, variable.dims[1:])),
        attrs=dict(variable.attrs),
        encoding=dict(variable.encoding),
        decoder=decoder,
        is_encoded=False,
        data=HeldArray(values),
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


def option_for(options: dict[str, Any], key: str, name: str) -> Any:
    value = options.get(key)
    return value.get(name) if isinstance(value, Mapping) else value


def _decoded_here(field: Field, options: dict[str, Any]) -> Field | None:
    """The times of a raw row, unless xarray gets them right or is not to decode them."""
    wanted = option_for(options, "decode_times", field.name)
    if wanted is False or not field.is_encoded or not time_fields.has_time_units(field):
        return None
    times = time_fields.decoded(field)
    if times is None:
        return field
    calendar = str(field.attrs.get("calendar", "standard"))
    is_complete = time_fields.sortable(time_fields.values_of(times))[1].all()
    if is_complete and time_fields.xarray_reads(field.attrs["units"], calendar):
        return None
    use_cftime = getattr(wanted, "use_cftime", None) or option_for(
        options, "use_cftime", field.name
    )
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


def _links_of(field: Field) -> xr.Variable:
    """Stands in for a field that is decoded, but may make coordinates of others."""
    links = {key: field.attrs[key] for key in _LINKS if key in field.attrs}
    return xr.Variable((_ROWS, *field.dims), np.broadcast_to(0, field.data.shape), links)


def _with_links(field: Field, links: xr.Variable) -> Field:
    moved = {key: links.encoding[key] for key in _LINKS if key in links.encoding}
    attrs = {key: value for key, value in field.attrs.items() if key not in moved}
    return replace(field, attrs=attrs, encoding=field.encoding | moved)


def _decode_raw(view: View, options: dict[str, Any]) -> View:
    own = {
        name: times
        for name, field in _with_units_of_axes(view.fields).items()
        if (times := _decoded_here(field, options)) is not None
    }
    encoded = {
        name: _variable(field) if field.is_encoded else _links_of(field)
        for name, field in view.fields.items()
    }
    # xarray is to see what these say of other variables, and not to decode them.
    if own:
        wanted = {name: option_for(options, "decode_times", name) for name in encoded}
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
    encoded[_ROWS] = xr.Variable((), 0)  # Or xarray would join a scalar char along the rows.
    variables, attrs, coords = conventions.decode_cf_variables(encoded, view.attrs, **options)
    decoded = {
        name: replace(
            (_with_variable if field.is_encoded else _with_links)(field, variables[name]),
            is_coord=name in coords,
        )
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


def to_dataset(row: _native.Row, group: str | None) -> xr.Dataset:
    view = view_of(row, group)
    for field in view.fields.values():
        field.data = HeldArray(field.decoder(field.stored.values).reshape(1, *field.stored.shape))
    view = decode(view)
    for field in view.fields.values():
        field.data = only_row(field.data)
    return assemble(view, with_indexes=True)
