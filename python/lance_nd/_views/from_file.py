"""From a row that came from a NetCDF file, what `xarray.open_dataset` makes of that file."""

from __future__ import annotations

import functools
import math
import warnings
from collections.abc import Collection
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .. import _native, _record
from .._errors import InvalidArgumentError
from .._native import FileAttribute, FileVariable
from .._record import BZIP2, DEFLATE, FLETCHER32, SHUFFLE, ZSTD
from .._typing import Dtype
from .._values.to_numpy import Decoder, attribute, typed_attribute
from .fields import Field, View, path_of, plain_field

_TEXT_TYPES: dict[str, Dtype] = {"char": np.dtype("S1"), "string": np.dtype("U")}
_TIME_KEYS = ("units", "calendar")

Attributes = dict[str, Any]


class _Template(NamedTuple):
    """What a variable has in every row with this record."""

    name: str
    dims: tuple[str, ...]
    attrs: list[str | FileAttribute]
    encoding: Attributes
    decoder: Decoder
    is_encoded: bool
    axis: str | None
    # The length of its strings, if they were joined from chars.
    width: int | None
    has_integer_times: bool


class InFile(NamedTuple):
    """A variable before decoding, which uses some of its attributes up."""

    type: str
    attrs: Attributes
    has_fixes: bool


def _name_in_row(attr: str | FileAttribute, path: str) -> str:
    return path + attr if isinstance(attr, str) else attr.name_in_row(path)


def _storage(variable: FileVariable) -> dict[str, Any]:
    filters, chunks = variable.filters, tuple(variable.chunks)
    levels = [filters[number] for number in (DEFLATE, ZSTD, BZIP2) if filters.get(number)]
    return {
        "zlib": DEFLATE in filters,
        "szip": False,
        "zstd": ZSTD in filters,
        "bzip2": BZIP2 in filters,
        "blosc": False,
        "shuffle": SHUFFLE in filters,
        "complevel": levels[0][0] if levels else 0,
        "fletcher32": FLETCHER32 in filters,
        "contiguous": not chunks,
        "chunksizes": chunks or None,
    }


class FileRecord:
    def __init__(self, text: str) -> None:
        self._text = text
        self._file = file = _record.described_file(text)
        # The native module makes these lists anew whenever it is asked.
        self._groups, self._dims, self._types = file.groups, file.dims, file.types
        self._names = file.names_in_row()
        self._paths = [file.group_path(index) for index in range(len(self._groups))]
        self._places = {name: place for place, name in enumerate(self._names)}
        self._templates: dict[str, _Template] = {}

    def view(self, row: _native.Row, variables: list[_native.Variable], group: str | None) -> View:
        """Of those of the row's variables."""
        index, attrs, places = self._group_index(group), row.attrs, self._places
        known = sorted(
            (one for one in variables if one.name in places), key=lambda v: places[v.name]
        )
        fields = [self.field(row, one) for one in known if self._variable(one.name).group == index]
        for name in [one.stored.name for one in fields if self._is_unsupported(one.stored.name)]:
            message = f"xarray has no type for {name!r}; get it with Table.read() or row[name]"
            warnings.warn(message, stacklevel=2)
            fields = [one for one in fields if one.stored.name != name]
        shown, _, hidden = self._attributes(self._groups[index].attrs, attrs, self._paths[index])
        if index == 0:
            fields += [plain_field(one) for one in variables if one.name not in places]
            added = {key: value for key, value in attrs.items() if key not in self._named_attrs}
            shown |= {key: attribute(added[key]) for key in added if key not in shown}
        unlimited = {dim.name for dim in self._dims if dim.unlimited and dim.group == index}
        view = View({one.name: one for one in fields}, shown, {"unlimited_dims": unlimited})
        view.is_raw = self._file.raw
        if isinstance(hidden.get("coordinates"), str):
            view.listed_coords = hidden["coordinates"]
        for owner in [hidden, *(one.encoding for one in fields)]:
            if isinstance(owner.get("coordinates"), str):
                view.mark_coords(owner["coordinates"])
        return view

    @property
    def group_paths(self) -> list[str]:
        return list(self._paths)

    def inherited_coords(
        self,
        row: _native.Row,
        variables: list[_native.Variable],
        path: str,
        scalars: Collection[str],
    ) -> dict[str, Field]:
        """The coordinates of dimensions, and these scalars, that the groups above `path` have."""
        above = [index for index, own in enumerate(self._paths) if path.startswith(own)]
        # A dimension hides those of its name further up.
        owners = {dim.name: index for index in above for dim in self._dims if dim.group == index}
        found: dict[str, Field] = {}
        for index in above:
            for one in variables:
                if one.name not in self._places or self._variable(one.name).group != index:
                    continue
                name, dims = self._template(one.name)[:2]
                is_index = dims == (name,) and owners.get(name, index) <= index
                if self._paths[index] != path and (is_index or (not dims and name in scalars)):
                    found[name] = self.field(row, one)
        return found

    def as_in_file(self, variable: _native.Variable) -> InFile | None:
        """None if the record does not have it, or has it in a type that is no text or number."""
        if variable.name not in self._places:
            return None
        in_file = self._variable(variable.name)
        kind = in_file.type
        if not isinstance(kind, str) and self._types[kind].kind == "enum":
            kind = self._types[kind].base
        shown, encoding, hidden = self._attributes(in_file.attrs, variable.attrs, "")
        attrs = shown | encoding | hidden
        return InFile(kind, attrs, in_file.coding.has_fixes) if isinstance(kind, str) else None

    def _variable(self, name_in_row: str) -> FileVariable:
        return self._file.variable(self._places[name_in_row])

    def field(self, row: _native.Row, variable: _native.Variable) -> Field:
        if variable.name not in self._places:
            return plain_field(variable)
        template, held = self._template(variable.name), variable.attrs
        name, decoder, is_encoded = template.name, template.decoder, template.is_encoded
        attrs, encoding, _ = self._attributes(template.attrs, held, "")
        if held.keys() - attrs.keys() - {"coordinates"}:  # Another writer added or renamed some.
            named = {"coordinates", *(_name_in_row(attr, "") for attr in template.attrs)}
            attrs |= {key: attribute(held[key]) for key in held if key not in named}
        if template.axis:
            self._inherit_time_units(row, template.axis, attrs if is_encoded else encoding)
        if "least_significant_digit" in attrs:
            encoding["least_significant_digit"] = attrs.pop("least_significant_digit")
        encoding |= template.encoding | (
            {"dtype": encoding["dtype"]} if "dtype" in encoding else {}
        )
        shape = variable.shape
        if template.width is not None:
            shape.append(template.width)
            if math.prod(shape) > _native.MAX_VALUES:
                raise ValueError(f"{name!r} would have more than {_native.MAX_VALUES} chars")
        encoding["original_shape"] = tuple(shape)
        if decoder.item == "cftime":
            calendar = _native.calendar_name(str(encoding.get("calendar", "standard")))
            decoder = replace(decoder, calendar=calendar)
        if template.has_integer_times and variable.values.type.startswith("timestamp"):
            unwritten = _native.unwritten_times(variable, self._text)
            decoder = replace(decoder, unwritten=tuple(unwritten))
        return Field(variable, name, template.dims, attrs, encoding, decoder, is_encoded=is_encoded)

    def _template(self, name_in_row: str) -> _Template:
        if known := self._templates.get(name_in_row):
            return known
        variable = self._variable(name_in_row)
        kind, coding = variable.type, variable.coding
        stored, is_swapped = self._stored_dtype(kind), variable.big_endian and isinstance(kind, str)
        encoding: Attributes = {"dtype": stored.newbyteorder(">") if is_swapped else stored}
        if self._file.is_hdf5 and kind != "string":
            encoding |= _storage(variable)
        dims, width = [self._dims[place] for place in variable.dims], None
        if coding.joined:
            chars = dims.pop()
            encoding["char_dim_name"], width = chars.name, chars.size
        template = self._templates[name_in_row] = _Template(
            variable.name,
            tuple(dim.name for dim in dims),
            variable.attrs,
            encoding,
            self._decoder(kind, coding.dtype, width or 1),
            is_encoded=coding.raw or self._file.raw,
            axis=self.axis_of(name_in_row),
            width=width,
            has_integer_times=coding.is_time and stored.kind in "iu",
        )
        return template

    def axis_of(self, bounds: str) -> str | None:
        """The time axis whose units these bounds share."""
        place = self._variable(bounds).coding.bounds_of if bounds in self._places else None
        return None if place is None else self._names[place]

    @functools.cached_property
    def _named_attrs(self) -> set[str]:
        """The row's global attributes that stand for something in the file."""
        return {"coordinates"} | {
            _name_in_row(attr, path)
            for path, group in zip(self._paths, self._groups, strict=True)
            for attr in group.attrs
        }

    def _is_unsupported(self, name: str) -> bool:
        """Whether netCDF4, and so xarray, passes over the variable."""
        kind = self._variable(name).type
        if isinstance(kind, str):
            return False
        user_type = self._types[kind]
        if user_type.kind == "vlen":
            return not isinstance(user_type.base, str)
        return user_type.kind == "opaque" or self._dtype(kind).hasobject

    def _group_index(self, group: str | None) -> int:
        path = path_of(group)
        if path not in self._paths:
            groups = ", ".join(f"/{path[:-1]}" for path in self._paths)
            raise InvalidArgumentError(f"the row has no group {path[:-1]!r}, only {groups}")
        return self._paths.index(path)

    def _inherit_time_units(self, row: _native.Row, axis: str, target: Attributes) -> None:
        in_file = self._variable(axis)
        for attr in in_file.attrs:
            if not isinstance(attr, str) and attr.name in _TIME_KEYS and attr.is_literal:
                target.setdefault(attr.name, self._literal(attr))
        # An axis that is stored as numbers has its attributes in the row.
        if in_file.coding.raw:
            for held in (one.attrs for one in row.variables if one.name == axis):
                for key in held.keys() & _TIME_KEYS:
                    target.setdefault(key, attribute(held[key]))

    def _dtype(self, kind: str | int) -> Dtype:
        if isinstance(kind, str):
            return _TEXT_TYPES[kind] if kind in _TEXT_TYPES else np.dtype(kind)
        user_type = self._types[kind]
        if user_type.kind == "enum":
            return self._dtype(user_type.base)
        if user_type.kind == "opaque":
            return np.dtype(f"V{user_type.size}")
        if user_type.kind == "vlen":
            return np.dtype(object)
        members = [
            (one.name, object if one.type == "string" else self._dtype(one.type), tuple(one.shape))
            for one in user_type.members
        ]
        return np.dtype(members, align=True)

    def _stored_dtype(self, kind: str | int) -> Dtype:
        if isinstance(kind, str):
            return self._dtype(kind)
        user_type = self._types[kind]
        dtype = self._dtype(user_type.base if user_type.kind == "vlen" else kind)
        if user_type.kind != "enum":
            return dtype
        members = {one.name: np.frombuffer(one.value, dtype).item() for one in user_type.members}
        return np.dtype(dtype, metadata={"enum": members, "enum_name": user_type.name})

    def _decoder(self, kind: str | int, decoded: str, width: int) -> Decoder:
        if decoded == "cftime":
            return Decoder(np.dtype(object), "cftime")
        if decoded.startswith("object:"):
            return Decoder(np.dtype(object), "str" if decoded == "object:str" else "bytes")
        if kind == "char":
            return Decoder(np.dtype(f"S{width}"))
        return Decoder(np.dtype(decoded) if decoded else self._dtype(kind))

    def _attributes(
        self, attrs: list[str | FileAttribute], held: Attributes, path: str
    ) -> tuple[Attributes, Attributes, Attributes]:
        """Those that xarray shows, those that it moves to `.encoding`, and those it discards."""
        shown: Attributes = {}
        places: dict[str, Attributes] = {"encoding": {}, "hidden": {}}
        for attr in attrs:
            if isinstance(attr, str):
                if path + attr in held:
                    shown[attr] = attribute(held[path + attr])
                continue
            value = held.get(attr.name_in_row(path)) if attr.place == "row" else None
            if value is not None:
                shown[attr.name] = self._held(attr, value)
            elif attr.is_literal:
                places.get(attr.place, shown)[attr.name] = self._literal(attr)
        return shown, places["encoding"], places["hidden"]

    def _held(self, attr: FileAttribute, value: Any) -> Any:
        kind = attr.type
        if kind == "char" and attr.name == "_FillValue":
            return np.bytes_(
                attr.packed if attr.is_literal else value.encode() + bytes(attr.padding)
            )
        if kind not in _TEXT_TYPES:
            return typed_attribute(value, self._dtype(kind))
        text = attribute(value)
        return text.tolist() if isinstance(text, np.ndarray) else text

    def _literal(self, attr: FileAttribute) -> Any:
        """The value as netCDF4 reads it."""
        if attr.type == "char":
            if attr.name == "_FillValue":
                return np.bytes_(attr.packed)
            return attr.packed.decode(errors="replace").replace("\0", "")
        items: Any
        if attr.type == "string":
            items = attr.strings()
        else:
            from numpy.lib.recfunctions import repack_fields

            dtype = repack_fields(self._dtype(attr.type), recurse=True)
            items = np.frombuffer(bytearray(attr.packed), np.uint8 if dtype.hasobject else dtype)
        return items[0] if len(items) == 1 else items


@functools.lru_cache(maxsize=32)
def load(text: str) -> FileRecord:
    return FileRecord(text)
