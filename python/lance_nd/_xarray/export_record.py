"""The part of a record that lets export write an xarray dataset as NetCDF-4."""

from __future__ import annotations

import itertools
import struct
from collections.abc import Container, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import xarray as xr

from .. import _native
from .._record import DEFLATE, FLETCHER32, SHUFFLE, ZSTD, Json
from .._typing import Dtype, NumpyArray
from .._values import literals
from .._values.from_numpy import Stored
from .._values.stored_attrs import StoredAttrs
from .export_coding import NUMBER_TYPES, Coding, for_numbers, for_times, number_type

_VLEN_SIZE = 16


def unused_name(wanted: str, taken: Container[object]) -> str:
    numbered = (f"{wanted}_{number}" for number in itertools.count(2))
    return next(name for name in itertools.chain([wanted], numbered) if name not in taken)


def _text(value: bytes) -> Any:
    try:
        return value.decode()
    except UnicodeDecodeError:
        return {"hex": value.hex()}


def _packed_strings(strings: list[bytes]) -> str:
    return b"".join(struct.pack("<I", len(string)) + string for string in strings).hex()


def _literal(name: str, value: Any) -> Json:
    """An attribute whose value is in the record. What NetCDF has no type for becomes text."""
    is_sequence = isinstance(value, list | tuple)
    if isinstance(value, np.ndarray | np.generic | int | float) or (is_sequence and not value):
        array = np.asarray(value)
        if array.ndim <= 1 and (kind := number_type(array.dtype)) in NUMBER_TYPES:
            return {"name": name, "type": kind, "value": array.astype(kind).tobytes().hex()}
    if isinstance(value, np.ndarray):
        value = value.tolist()
    content = value if isinstance(value, bytes) else str(value).encode(errors="backslashreplace")
    return {"name": name, "value": _text(content)}


def _attributes(attrs: Mapping[Any, Any], stored: StoredAttrs, overrides: list[Json]) -> list[Any]:
    replaced = {entry["name"] for entry in overrides}
    entries: list[Any] = []
    for (name, value), entry in zip(attrs.items(), stored.entries, strict=True):
        if name in replaced or not name or not literals.is_utf8(name):
            continue
        held, kind = stored.held.get(name), "" if isinstance(entry, str) else entry[1]
        if isinstance(held, str):
            entries.append(name)
        elif isinstance(held, pa.ListArray) and held.type.value_type == pa.string():
            entries.append({"name": name, "type": "string"})
        elif kind and kind[1:] in NUMBER_TYPES:
            entries.append({"name": name, "type": kind[1:]})
        else:
            entries.append(_literal(name, value.as_py() if isinstance(value, pa.Scalar) else value))
    return entries + overrides


def _storage(variable: xr.Variable) -> Json:
    encoding, storage = variable.encoding, {}
    level = encoding.get("complevel", 4)
    level = int(level) if isinstance(level, int | np.integer) and level > 0 else 0
    methods = {"zlib": [DEFLATE, min(level, 9)], "zstd": [ZSTD, level]}
    filters = [
        method
        for name, method in methods.items()
        if level and (encoding.get(name) or encoding.get("compression") == name)
    ][:1]
    if filters and encoding.get("shuffle", True):
        filters.insert(0, [SHUFFLE])
    if encoding.get("fletcher32"):
        filters.insert(0, [FLETCHER32])
    sizes = encoding.get("chunksizes")
    if not variable.ndim or not variable.size:
        return {}
    if isinstance(sizes, list | tuple) and len(sizes) == variable.ndim:
        storage["chunks"] = [
            max(1, min(int(a), b)) for a, b in zip(sizes, variable.shape, strict=True)
        ]
    return storage | ({"filters": filters} if filters else {})


class ExportRecord:
    def __init__(self, dataset: xr.Dataset, attrs: StoredAttrs, listing: dict[str, str]) -> None:
        unlimited = dataset.encoding.get("unlimited_dims") or ()
        unlimited = [unlimited] if isinstance(unlimited, str) else unlimited
        self._dims: dict[Any, Json] = {
            dim: {"name": dim} | ({"unlimited": True} if dim in unlimited or not size else {})
            for dim, size in dataset.sizes.items()
        }
        self._names = set(dataset.variables)
        numbers = (one for one in dataset.variables.values() if one.dtype.kind in "biufMm")
        self._dims_of_numbers = {dim for variable in numbers for dim in variable.dims}
        self._types: list[Json] = []
        self._forms: list[Json] = []
        self._variables: list[Any] = []
        self._attrs = _attributes(dataset.attrs, attrs, [{"name": name} for name in listing])

    def add(
        self,
        name: str,
        variable: xr.Variable,
        values: NumpyArray,
        stored: Stored,
        attrs: StoredAttrs,
        listing: dict[str, str],
    ) -> None:
        """A variable that NetCDF has no type for is left out, and export then refuses it."""
        dims, item = list(variable.dims), stored.facts.get("item")
        if values.dtype.kind in "biuf":
            coding = for_numbers(values, stored, variable.encoding)
        elif values.dtype.kind in "Mm" or item == "cftime":
            coding = for_times(values, stored, variable.encoding)
        elif values.dtype.kind in "SU" or item in ("str", "bytes"):
            coding = self._for_text(
                variable, stored, values.dtype.kind == "S" or item == "bytes", dims
            )
        elif (
            kind := self._user_type(values[0] if values.dtype == object else values, item)
        ) is None:
            return
        else:
            coding = Coding({"type": kind})
        form = coding.form
        if form["type"] in NUMBER_TYPES:
            form = form | _storage(variable)
        overrides = [_literal(key, value) for key, value in coding.attrs.items()]
        fill = coding.attrs.get("_FillValue", variable.attrs.get("_FillValue"))
        if fill is not None:
            overrides = [entry for entry in overrides if entry["name"] != "_FillValue"]
            overrides += self._fill(fill, form["type"])
        overrides += [{"name": key} for key in listing]
        places = list(self._dims)
        self._variables.append([name, [places.index(dim) for dim in dims], len(self._forms)])
        self._forms.append(form | {"attrs": _attributes(variable.attrs, attrs, overrides)})

    def finish(self) -> Json:
        return {
            "v": _native.RECORD_VERSION,
            "format": "netcdf4",
            "attrs": self._attrs,
            "dims": list(self._dims.values()),
            "types": self._types,
            "forms": self._forms,
            "vars": self._variables,
        }

    @staticmethod
    def _fill(value: Any, kind: str | int) -> list[Json]:
        """NetCDF wants a fill value in the type of its variable."""
        if kind == "string":
            packed = _packed_strings([str(value).encode(errors="replace")])
            return [{"name": "_FillValue", "type": kind, "value": packed}]
        if kind in NUMBER_TYPES and isinstance(value, int | float | np.number):
            with np.errstate(all="ignore"):
                value = np.asarray(value).astype(str(kind))
        return [_literal("_FillValue", value)]

    def _for_text(
        self, variable: xr.Variable, stored: Stored, is_bytes: bool, dims: list[Any]
    ) -> Coding:
        """Appends the dimension of the chars to `dims` if there is one."""
        used = set(stored.values.drop_null().unique().cast(pa.binary()).to_pylist())
        coding = Coding({"type": "char"})
        # NetCDF's strings end at a NUL.
        if not is_bytes and not any(b"\0" in text for text in used):
            coding.form["type"] = "string"
        elif not is_bytes:
            coding.attrs["_Encoding"] = "utf-8"
        wished = variable.encoding.get("_FillValue")
        wished = wished.encode(errors="replace") if isinstance(wished, str) else wished
        fills = [wished] if isinstance(wished, bytes) and (len(wished) == 1 or not is_bytes) else []
        if stored.values.null_count:
            fills += [bytes([code]) for code in range(1, 128)]
        if (fill := next((one for one in fills if one not in used), None)) is not None:
            coding.form["missing"] = fill.hex()
            key = "missing_value" if "_Encoding" in coding.attrs else "_FillValue"
            coding.attrs[key] = fill if is_bytes else fill.decode(errors="replace")
        if coding.form["type"] == "char":
            longest = max([1, *map(len, used), *map(len, fills[:1])])
            if char_dim := self._char_dim(variable, longest):
                coding.form["joined"] = True
                dims.append(char_dim)
        return coding

    def _char_dim(self, variable: xr.Variable, longest: int) -> str | None:
        width = max(longest, variable.dtype.itemsize if variable.dtype.kind == "S" else 1)
        wished, shape = (
            variable.encoding.get("char_dim_name"),
            variable.encoding.get("original_shape"),
        )
        if wished and shape and len(shape) == variable.ndim + 1:
            width = max(width, int(shape[-1]))
        elif width == 1 and not wished and not self._would_be_joined(variable):
            return None
        name = str(wished or f"string{width}")
        taken = {dim for dim, entry in self._dims.items() if entry.get("size") != width}
        name = unused_name(name, taken | self._names)
        self._dims[name] = {"name": name, "size": width}
        return name

    def _would_be_joined(self, variable: xr.Variable) -> bool:
        """Whether xarray might take the last dimension for the characters of strings."""
        return variable.ndim > 0 and variable.dims[-1] not in self._dims_of_numbers

    def _user_type(self, sample: Any, item: str | None) -> str | int | None:
        if item:
            return None
        if sample.dtype.kind in "iuf":
            vlen = {"class": "vlen", "size": _VLEN_SIZE, "type": number_type(sample.dtype)}
            return self._declare("vlen", vlen)
        return self._fixed_type(sample.dtype)[0]

    def _fixed_type(self, dtype: Dtype) -> tuple[str | int | None, Dtype]:
        """The type in the record, and how it lies in memory."""
        if dtype.kind in "biuf":
            return number_type(dtype), np.dtype(number_type(dtype))
        name = f"complex{dtype.itemsize * 8}" if dtype.kind == "c" else "compound"
        if dtype.kind == "c":
            dtype = np.dtype([(part, f"f{dtype.itemsize // 2}") for part in "ri"])
        if dtype.kind != "V":
            return None, dtype
        if dtype.names is None:
            return self._declare("opaque", {"class": "opaque", "size": dtype.itemsize}), dtype
        members, layout = [], []
        for member in dtype.names:
            base, shape = dtype[member].base, dtype[member].shape
            kind, base = self._fixed_type(base)
            if base.kind == "S" and not shape:
                kind, base, shape = "char", np.dtype("S1"), (base.itemsize,)
            if kind is None:
                return None, dtype
            members.append({"name": member, "type": kind, "shape": shape})
            layout.append((member, base, shape))
        aligned = np.dtype(layout, align=True)
        for entry, place in zip(members, (aligned.fields or {}).values(), strict=True):
            entry["offset"] = place[1]
        compound = {"class": "compound", "size": aligned.itemsize, "members": members}
        return self._declare(name, compound), aligned

    def _declare(self, name: str, user_type: Json) -> int:
        for index, known in enumerate(self._types):
            if known == user_type | {"name": known["name"]}:
                return index
        taken = {known["name"] for known in self._types} | {*self._dims, *self._names}
        self._types.append({"name": unused_name(name, taken)} | user_type)
        return len(self._types) - 1
