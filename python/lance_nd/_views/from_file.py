"""From a row that came from a NetCDF file, what `xarray.open_dataset` makes of that file."""

from __future__ import annotations

import functools
import math
import struct
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from .. import _native, _record
from .._errors import InvalidArgumentError
from .._record import Json
from .._typing import Dtype
from .._values.to_numpy import Decoder, attribute, typed_attribute
from .fields import Field, View, plain_field

_NULL_POINTER = 0xFFFFFFFF
_DEFLATE, _SHUFFLE, _FLETCHER32, _SZIP, _BZIP2, _ZSTD = 1, 2, 3, 4, 307, 32015
_ATOMIC_TYPES = {"char": np.dtype("S1"), "string": np.dtype("U")} | {
    name: np.dtype(name) for name in ("i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8")
}
# As in docs/limits.md.
_MAX_GROUP_DEPTH, _MAX_PATH, _MAX_MEMBERS, _MAX_VALUES = 64, 32_769, 1_000_000, 2**31 - 1

Item = TypeVar("Item")


def _bytes(text: Any) -> bytes:
    return text.encode() if isinstance(text, str) else bytes.fromhex(text["hex"])


def _text(text: Any) -> str:
    return text if isinstance(text, str) else _bytes(text).decode(errors="replace")


def _entry(json: Any) -> Json:
    """An attribute or dimension with nothing else to say is just its name."""
    return json if isinstance(json, dict) and "name" in json else {"name": json}


def _unnamed(entries: list[Any], held: Json) -> Json:
    """The attributes that another writer has added or renamed."""
    named = {"coordinates"} | {
        entry.get("as", _text(entry["name"])) for entry in map(_entry, entries)
    }
    return {name: attribute(held[name]) for name in held if name not in named}


def _unpack_strings(packed: bytes) -> list[str]:
    strings, position = [], 0
    while position < len(packed):
        (size,) = struct.unpack_from("<I", packed, position)
        start = position + 4
        position = start + (0 if size == _NULL_POINTER else size)
        strings.append(packed[start:position].decode(errors="replace"))
    return strings


def _storage(form: Json) -> dict[str, Any]:
    filters = {number: parameters for number, *parameters in form.get("filters", [])}
    levels = [filters[number] for number in (_DEFLATE, _ZSTD, _BZIP2) if filters.get(number)]
    return {
        "zlib": _DEFLATE in filters,
        "szip": False,
        "zstd": _ZSTD in filters,
        "bzip2": _BZIP2 in filters,
        "blosc": False,
        "shuffle": _SHUFFLE in filters,
        "complevel": levels[0][0] if levels else 0,
        "fletcher32": _FLETCHER32 in filters,
        "contiguous": "chunks" not in form,
        "chunksizes": tuple(form["chunks"]) if "chunks" in form else None,
    }


def _at(items: Sequence[Item], index: int) -> Item:
    if index < 0:  # Python would count from the end.
        raise IndexError(f"the index {index} is negative")
    return items[index]


def _check_types(types: list[Json]) -> None:
    """Types share their parts, so a few lines can define one with billions of members."""
    sizes: list[int] = []
    for user_type in types:
        parts = [one["type"] for one in [user_type, *user_type.get("members", [])] if "type" in one]
        sizes.append(sum(1 if isinstance(part, str) else 1 + _at(sizes, part) for part in parts))
        if sizes[-1] > _MAX_MEMBERS:
            raise ValueError(f"a type has more than {_MAX_MEMBERS} members")


class FileRecord:
    def __init__(self, text: str) -> None:
        self._text = text
        self._record = record = _record.parse(text)
        self._groups = [record, *record.get("groups", [])]
        self._paths = [""]
        for group in self._groups[1:]:
            self._paths.append(f"{_at(self._paths, group.get('group', 0))}{_text(group['name'])}/")
            if len(self._paths[-1]) > _MAX_PATH or self._paths[-1].count("/") > _MAX_GROUP_DEPTH:
                raise ValueError("the path of a group is past the limits")
        _check_types(record.get("types", []))
        self._dims = [_entry(dim) for dim in record.get("dims", [])]
        # By the name in the row: the place in the file, the name, the dimensions and the form.
        self._variables: dict[str, tuple[int, str, list[Json], Json]] = {}
        self._names: list[str] = []
        for place, (name, dims, form_index, *_) in enumerate(record.get("vars", [])):
            form = _at(record["forms"], form_index)
            in_row = form.get("as", _at(self._paths, form.get("group", 0)) + _text(name))
            own_dims = [_at(self._dims, dim) for dim in dims]
            self._variables[in_row] = place, _text(name), own_dims, form
            self._names.append(in_row)

    def view(self, row: _native.Row, variables: list[_native.Variable], group: str | None) -> View:
        """Of those of the row's variables."""
        index, attrs = self._group_index(group), row.attrs
        places = self._variables
        known = sorted(
            (one for one in variables if one.name in places), key=lambda v: places[v.name][0]
        )
        fields = [
            self.field(row, one) for one in known if places[one.name][3].get("group", 0) == index
        ]
        for name in [one.stored.name for one in fields if self._is_unsupported(one.stored.name)]:
            message = f"xarray has no type for {name!r}; get it with Table.read() or row[name]"
            warnings.warn(message, stacklevel=2)
            fields = [one for one in fields if one.stored.name != name]
        entries = self._groups[index].get("attrs", [])
        shown, _, hidden = self._attributes(entries, attrs, self._paths[index])
        if index == 0:
            fields += [plain_field(one) for one in variables if one.name not in places]
            added = {key: value for key, value in attrs.items() if key not in self._named_attrs}
            shown |= {key: attribute(added[key]) for key in added if key not in shown}
        own_dims = [dim for dim in self._dims if dim.get("group", 0) == index]
        unlimited = {_text(dim["name"]) for dim in own_dims if dim.get("unlimited")}
        view = View({one.name: one for one in fields}, shown, {"unlimited_dims": unlimited})
        view.is_raw = bool(self._record.get("raw"))
        for owner in [hidden, *(one.encoding for one in fields)]:
            if isinstance(owner.get("coordinates"), str):
                view.mark_coords(owner["coordinates"])
        return view

    def field(self, row: _native.Row, variable: _native.Variable) -> Field:
        if variable.name not in self._variables:
            return plain_field(variable)
        _, name, dims, form = self._variables[variable.name]
        held = variable.attrs
        attrs, encoding, _ = self._attributes(form.get("attrs", []), held, "")
        if held.keys() - attrs.keys() - {"coordinates"}:
            attrs |= _unnamed(form.get("attrs", []), held)
        is_encoded = bool(form.get("raw") or self._record.get("raw"))
        if "bounds_of" in form:
            self._inherit_time_units(row, variable.name, attrs if is_encoded else encoding)
        if "least_significant_digit" in attrs:
            encoding["least_significant_digit"] = attrs.pop("least_significant_digit")
        stored = self._stored_dtype(form["type"])
        is_swapped = form.get("big_endian") and isinstance(form["type"], str)
        encoding.setdefault("dtype", stored.newbyteorder(">") if is_swapped else stored)
        if self._record["format"].startswith("netcdf4") and form["type"] != "string":
            encoding |= _storage(form)
        names, shape, width = [_text(dim["name"]) for dim in dims], variable.shape, 1
        if form.get("joined"):
            encoding["char_dim_name"], width = names.pop(), dims[-1]["size"]
            shape.append(width)
            if math.prod(shape) > _MAX_VALUES:
                raise ValueError(f"{name!r} would have more than {_MAX_VALUES} chars")
        encoding["original_shape"] = tuple(shape)
        decoder = self._decoder(form, max(width, 1), encoding)
        if "epoch" in form and stored.kind in "iu" and variable.values.type.startswith("timestamp"):
            decoder = replace(
                decoder, unwritten=tuple(_native.unwritten_times(variable, self._text))
            )
        return Field(variable, name, tuple(names), attrs, encoding, decoder, is_encoded=is_encoded)

    @functools.cached_property
    def _named_attrs(self) -> set[str]:
        """The row's global attributes that stand for something in the file."""
        return {"coordinates"} | {
            entry.get("as", path + _text(entry["name"]))
            for path, group in zip(self._paths, self._groups, strict=True)
            for entry in map(_entry, group.get("attrs", []))
        }

    def _is_unsupported(self, name: str) -> bool:
        """Whether netCDF4, and so xarray, passes over the variable."""
        kind = self._variables[name][3]["type"]
        if isinstance(kind, str):
            return False
        user_type = self._record["types"][kind]
        if user_type["class"] == "vlen":
            return not isinstance(user_type["type"], str)
        return user_type["class"] == "opaque" or self._dtype(kind).hasobject

    def _group_index(self, group: str | None) -> int:
        path = "".join(f"{part}/" for part in (group or "").split("/") if part)
        if path not in self._paths:
            groups = ", ".join(f"/{path[:-1]}" for path in self._paths)
            raise InvalidArgumentError(f"the row has no group {group!r}, only {groups}")
        return self._paths.index(path)

    def axis_of(self, bounds: str) -> str | None:
        """The time axis whose units these bounds share."""
        place = self._variables[bounds][3].get("bounds_of") if bounds in self._variables else None
        return None if place is None else _at(self._names, place)

    def _inherit_time_units(self, row: _native.Row, bounds: str, target: dict[str, Any]) -> None:
        axis = self.axis_of(bounds) or ""
        form = self._variables[axis][3]
        for entry in map(_entry, form.get("attrs", [])):
            if entry["name"] in ("units", "calendar") and "value" in entry:
                target.setdefault(entry["name"], self._literal(entry))
        # An axis that is stored as numbers has its attributes in the row.
        for held in (
            (one.attrs for one in row.variables if one.name == axis) if form.get("raw") else ()
        ):
            for key in held.keys() & {"units", "calendar"}:
                target.setdefault(key, attribute(held[key]))

    def _dtype(self, kind: str | int) -> Dtype:
        if isinstance(kind, str):
            return _ATOMIC_TYPES[kind]
        user_type = _at(self._record["types"], kind)
        if user_type["class"] == "enum":
            return self._dtype(user_type["type"])
        if user_type["class"] == "opaque":
            return np.dtype(f"V{user_type['size']}")
        if user_type["class"] == "vlen":
            return np.dtype(object)
        members = []
        for member in user_type["members"]:
            dtype = np.dtype(object) if member["type"] == "string" else self._dtype(member["type"])
            members.append((_text(member["name"]), dtype, tuple(member.get("shape", ()))))
        return np.dtype(members, align=True)

    def _stored_dtype(self, kind: str | int) -> Dtype:
        user_type = self._record["types"][kind] if isinstance(kind, int) else {}
        if user_type.get("class") == "vlen":
            return self._dtype(user_type["type"])
        dtype = self._dtype(kind)
        if user_type.get("class") != "enum":
            return dtype
        members = {
            _text(member["name"]): np.frombuffer(bytes.fromhex(member["value"]), dtype).item()
            for member in user_type["members"]
        }
        return np.dtype(dtype, metadata={"enum": members, "enum_name": _text(user_type["name"])})

    def _decoder(self, form: Json, width: int, encoding: dict[str, Any]) -> Decoder:
        decoded = form.get("dtype")
        if decoded == "cftime":
            calendar = _native.calendar_name(str(encoding.get("calendar", "standard")))
            return Decoder(np.dtype(object), "cftime", calendar)
        if decoded in ("object:str", "object:bytes"):
            return Decoder(np.dtype(object), decoded.removeprefix("object:"))
        if form["type"] == "char":
            return Decoder(np.dtype(f"S{width}"))
        return Decoder(np.dtype(decoded) if decoded else self._dtype(form["type"]))

    def _attributes(self, entries: list[Any], held: Json, path: str) -> tuple[Json, Json, Json]:
        """Those that xarray shows, those that it moves to `.encoding`, and those it discards."""
        shown: Json = {}
        places: dict[str, Json] = {"encoding": {}, "hidden": {}}
        for json in entries:
            if isinstance(json, str) and json != "_FillValue" and path + json in held:
                shown[json] = attribute(held[path + json])
                continue
            entry = _entry(json)
            name = _text(entry["name"])
            value = None if "in" in entry else held.get(entry.get("as", path + name))
            if value is not None:
                shown[name] = self._held(entry, value)
            elif "value" in entry:
                places.get(entry.get("in", ""), shown)[name] = self._literal(entry)
        return shown, places["encoding"], places["hidden"]

    def _held(self, entry: Json, value: Any) -> Any:
        kind = entry.get("type", "char")
        if kind == "char" and entry["name"] == "_FillValue":
            return self._literal({"value": value + "\0" * entry.get("pad", 0)} | entry)
        if kind in ("char", "string"):
            text = attribute(value)
            return text.tolist() if isinstance(text, np.ndarray) else text
        return typed_attribute(value, self._dtype(kind))

    def _literal(self, entry: Json) -> Any:
        """The value as netCDF4 reads it."""
        kind = entry.get("type", "char")
        if kind == "char":
            if entry["name"] == "_FillValue":
                return np.bytes_(_bytes(entry["value"]))
            return _text(entry["value"]).replace("\0", "")
        packed = bytearray.fromhex(entry["value"])
        items: Any
        if kind == "string":
            items = _unpack_strings(bytes(packed))
        else:
            from numpy.lib.recfunctions import repack_fields

            dtype = repack_fields(self._dtype(kind), recurse=True)
            items = np.frombuffer(packed, np.uint8 if dtype.hasobject else dtype)
        return items[0] if len(items) == 1 else items


@functools.lru_cache(maxsize=32)
def load(text: str) -> FileRecord:
    return FileRecord(text)
