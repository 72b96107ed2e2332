"""Takes variables of a decoded table back to what the files store, for other ways of decoding."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from xarray.coders import CFTimedeltaCoder

from .. import _native
from .._cube import time_fields
from .._cube.arrays import HeldArray
from .._errors import InvalidArgumentError
from .._values.to_numpy import Decoder
from .._views import from_file
from .._views.fields import Field, View
from .._views.of_row import file_record
from .decode import option_for

DEFAULTS = {
    "mask_and_scale": True,
    "decode_times": True,
    "decode_timedelta": None,
    "use_cftime": None,
    "concat_characters": True,
    "decode_coords": True,
}
_MASKING = ("_FillValue", "missing_value", "scale_factor", "add_offset", "_Unsigned")
# `.encoding` has these from attributes, or from decoding.
_FROM_DECODING = (*_MASKING, "units", "calendar", "coordinates", "_Encoding", "char_dim_name")


def _changed(options: dict[str, Any], name: str) -> set[str]:
    return {
        key
        for key, default in DEFAULTS.items()
        if (value := option_for(options, key, name)) is not default and value is not None
    }


def needs_stored_values(options: dict[str, Any]) -> bool:
    return any(options[key] is not DEFAULTS[key] for key in DEFAULTS.keys() - {"decode_coords"})


def as_at_ingest(options: dict[str, Any]) -> dict[str, Any]:
    """Older releases of xarray would take any variable in days or seconds for a duration."""
    if options["decode_timedelta"] is not None or options["decode_times"] is not True:
        return options
    return options | {"decode_timedelta": CFTimedeltaCoder(decode_via_units=False)}


def _options_that_matter(field: Field) -> set[str]:
    kind = field.data.dtype.kind
    # Decoding discards a fill value that the type cannot hold.
    is_masked = field.encoding.keys() & _MASKING or (
        kind in "iu" and "original_shape" in field.encoding
    )
    keys = {"mask_and_scale"} if is_masked else set()
    if kind == "M" or field.decoder.item == "cftime":
        return keys | {"decode_times", "use_cftime"}
    if kind == "m":
        return keys | {"decode_times", "decode_timedelta"}
    if kind in "iuf" and "units" in field.attrs:
        # Masked counts of days and the like stay integers only if xarray may decode times.
        return keys | {"decode_timedelta", *["decode_times"] * (kind == "i" and bool(keys))}
    return keys | (
        {"concat_characters"} if field.encoding.keys() & {"char_dim_name", "_Encoding"} else set()
    )


def _stored_text(field: Field, is_chars: bool, attrs: dict[str, Any]) -> Field:
    values, dims = field.data.load(), field.dims
    fill = attrs.get("_FillValue", attrs.get("missing_value", ""))
    items = [
        item if isinstance(item, str | bytes) else fill for item in values.reshape(-1).tolist()
    ]
    if not is_chars:
        return replace(field, data=HeldArray(np.array(items, str).reshape(values.shape)))
    codec, shape = attrs.get("_Encoding", "utf-8"), values.shape
    width = 1
    if "char_dim_name" in field.encoding:
        width = field.encoding["original_shape"][-1]
        dims, shape = (*dims, field.encoding["char_dim_name"]), (*shape, width)
    packed = [item.encode(codec) if isinstance(item, str) else item for item in items]
    chars = np.array(packed, f"S{width}").view("S1") if width else np.empty(0, "S1")
    return replace(field, dims=dims, data=HeldArray(chars.reshape(shape)))


def _as_stored(field: Field, row: _native.Row, keys: set[str]) -> Field:
    found = from_file.load(row.record).as_in_file(field.stored) if row.record else None
    is_text = found is not None and found.type in ("char", "string")
    if is_text and file_record(row) is None:
        return field  # It was written as it is, and never was chars.
    if found is None or (is_text and found.has_fixes):
        raise InvalidArgumentError(
            f"{', '.join(sorted(keys))}: the table cannot give {field.name!r} as a file stores it; "
            f'leave it out with drop_variables="{field.name}", or ingest the files with raw=True'
        )
    attrs = found.attrs
    attrs.pop("least_significant_digit", None)
    if is_text:
        field = _stored_text(field, found.type == "char", attrs)
    else:
        field = replace(field, data=field.data.as_stored(row.record, np.dtype(found.type)))
    encoding = {key: one for key, one in field.encoding.items() if key not in _FROM_DECODING}
    if "dtype" in attrs:
        encoding["dtype"] = field.data.dtype
    return replace(field, attrs=attrs, encoding=encoding, decoder=Decoder(), is_encoded=True)


def _as_dates(field: Field) -> Field:
    """For times that never were in a file, and so have no units that cftime is sure to take."""
    calendar = _native.calendar_name(str(field.encoding.get("calendar", "proleptic_gregorian")))
    return time_fields.as_dates(field, calendar) if field.data.dtype.kind == "M" else field


def _for_options(field: Field, row: _native.Row, options: dict[str, Any]) -> Field:
    changed, record = _changed(options, field.name), file_record(row)
    keys, times = (
        changed & _options_that_matter(field),
        option_for(options, "decode_times", field.name),
    )
    use_cftime = getattr(times, "use_cftime", None) or option_for(options, "use_cftime", field.name)
    wants_dates = use_cftime and times is not False
    if field.is_encoded:
        if times is False and record and (found := record.as_in_file(field.stored)):
            field = replace(field, attrs=found.attrs)  # Bounds do not take their axis's units.
        keys &= {"concat_characters"} if "char_dim_name" in field.encoding else set()
    elif record is None and wants_dates and "use_cftime" in _options_that_matter(field):
        return _as_dates(field)
    return _as_stored(field, row, keys) if keys else field


def _with_coordinates_listed(field: Field, is_from_file: bool) -> Field:
    listed = (field.encoding if is_from_file else field.stored.attrs).get("coordinates")
    if not isinstance(listed, str):
        return field
    encoding = {key: value for key, value in field.encoding.items() if key != "coordinates"}
    return replace(field, attrs=field.attrs | {"coordinates": listed}, encoding=encoding)


def as_options_need(view: View, row: _native.Row, options: dict[str, Any]) -> View:
    """The view as a raw one, in which the variables that the options bear on are yet to decode."""
    if view.is_raw or all(options[key] is default for key, default in DEFAULTS.items()):
        return view
    fields, is_from_file = {}, file_record(row) is not None
    for name, field in view.fields.items():
        fields[name] = _for_options(field, row, options)
        if "coordinates" not in fields[name].attrs:
            fields[name] = _with_coordinates_listed(fields[name], is_from_file)
    listed = view.listed_coords if is_from_file else row.attrs.get("coordinates")
    attrs = view.attrs | ({"coordinates": listed} if isinstance(listed, str) and listed else {})
    return replace(view, fields=fields, attrs=attrs, is_raw=True)
