"""The part of a record that lets export write an xarray dataset as NetCDF-4."""

import itertools
from collections.abc import Container, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import xarray as xr

from .. import _native
from .._native import Dimension, FileAttribute, FileVariable, Member, UserType
from .._record import DEFLATE, FLETCHER32, SHUFFLE, ZSTD
from .._typing import Dtype, NumpyArray
from .._values import literals
from .._values.from_numpy import Stored
from .._values.stored_attrs import StoredAttrs
from .export_coding import NUMBER_TYPES, Form, for_numbers, for_times, number_type

_VLEN_SIZE = 16


def unused_name(wanted: str, taken: Container[object]) -> str:
    numbered = (f"{wanted}_{number}" for number in itertools.count(2))
    return next(name for name in itertools.chain([wanted], numbered) if name not in taken)


def _literal(name: str, value: Any) -> FileAttribute:
    """An attribute whose value is in the record. What NetCDF has no type for becomes text."""
    is_sequence = isinstance(value, list | tuple)
    if isinstance(value, np.ndarray | np.generic | int | float) or (is_sequence and not value):
        array = np.asarray(value)
        if array.ndim <= 1 and (kind := number_type(array.dtype)) in NUMBER_TYPES:
            return FileAttribute(name, kind, array.astype(kind).tobytes())
    if isinstance(value, np.ndarray):
        value = value.tolist()
    content = value if isinstance(value, bytes) else str(value).encode(errors="backslashreplace")
    return FileAttribute(name, "char", content)


def _fill(value: Any, kind: str | int) -> FileAttribute:
    """NetCDF wants a fill value in the type of its variable."""
    if kind == "string":
        return FileAttribute("_FillValue", kind, str(value).encode(errors="replace"))
    if kind in NUMBER_TYPES and isinstance(value, int | float | np.number):
        with np.errstate(all="ignore"):
            value = np.asarray(value).astype(str(kind))
    return _literal("_FillValue", value)


def _attributes(
    attrs: Mapping[Any, Any],
    stored: StoredAttrs,
    overrides: list[FileAttribute],
    listing: dict[str, str],
) -> list[FileAttribute]:
    overrides = overrides + [FileAttribute(name, "char") for name in listing]
    replaced = {attr.name for attr in overrides}
    entries = []
    for (name, value), entry in zip(attrs.items(), stored.entries, strict=True):
        if name in replaced or not name or not literals.is_utf8(name):
            continue
        held, kind = stored.held.get(name), "" if isinstance(entry, str) else entry[1]
        if isinstance(held, str):
            entries.append(FileAttribute(name, "char"))
        elif isinstance(held, pa.ListArray) and held.type.value_type == pa.string():
            entries.append(FileAttribute(name, "string"))
        elif kind and kind[1:] in NUMBER_TYPES:
            entries.append(FileAttribute(name, kind[1:]))
        else:
            entries.append(_literal(name, value.as_py() if isinstance(value, pa.Scalar) else value))
    return entries + overrides


def _chunks(variable: xr.Variable) -> list[int]:
    sizes = variable.encoding.get("chunksizes")
    if not isinstance(sizes, list | tuple) or len(sizes) != variable.ndim:
        return []
    return [max(1, min(int(a), b)) for a, b in zip(sizes, variable.shape, strict=True)]


def _filters(encoding: Mapping[Any, Any]) -> list[tuple[int, list[int]]]:
    level = encoding.get("complevel", 4)
    level = int(level) if isinstance(level, int | np.integer) and level > 0 else 0
    methods = {"zlib": (DEFLATE, [min(level, 9)]), "zstd": (ZSTD, [min(level, 2**32 - 1)])}
    filters = [
        method
        for name, method in methods.items()
        if level and (encoding.get(name) or encoding.get("compression") == name)
    ][:1]
    if filters and encoding.get("shuffle", True):
        filters.insert(0, (SHUFFLE, []))
    if encoding.get("fletcher32"):
        filters.insert(0, (FLETCHER32, []))
    return filters


class ExportRecord:
    def __init__(self, dataset: xr.Dataset, attrs: StoredAttrs, listing: dict[str, str]) -> None:
        unlimited = dataset.encoding.get("unlimited_dims") or ()
        unlimited = [unlimited] if isinstance(unlimited, str) else unlimited
        self._dims = {
            dim: Dimension(str(dim), 0, size, dim in unlimited or not size)
            for dim, size in dataset.sizes.items()
        }
        self._names = {*dataset.variables, *dataset.sizes}
        numbers = (one for one in dataset.variables.values() if one.dtype.kind in "biufMm")
        self._dims_of_numbers = {dim for variable in numbers for dim in variable.dims}
        # By how a value lies in memory, or for a vlen one of its items.
        self._types: dict[Dtype, UserType] = {}
        self._variables: list[tuple[FileVariable, list[Any]]] = []
        self._attrs = _attributes(dataset.attrs, attrs, [], listing)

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
            form = for_numbers(values, stored, variable.encoding)
        elif values.dtype.kind in "Mm" or item == "cftime":
            form = for_times(values, stored, variable.encoding)
        elif values.dtype.kind in "SU" or item in ("str", "bytes"):
            form = self._for_text(
                variable, stored, values.dtype.kind == "S" or item == "bytes", dims
            )
        elif item or (kind := self._user_type(values)) is None:
            return
        else:
            form = Form(kind)
        overrides = [_literal(key, one) for key, one in form.attrs.items() if key != "_FillValue"]
        fill = form.attrs.get("_FillValue", variable.attrs.get("_FillValue"))
        if fill is not None:
            overrides.append(_fill(fill, form.type))
        in_file = FileVariable(
            name, form.type, form.coding, _attributes(variable.attrs, attrs, overrides, listing)
        )
        if form.type in NUMBER_TYPES and variable.ndim and variable.size:
            in_file.set_storage(_chunks(variable), _filters(variable.encoding))
        self._variables.append((in_file, dims))

    def finish(self) -> _native.File:
        # The record would fix the size of any other dimension, and export would always write it.
        used = {dim for _, dims in self._variables for dim in dims}
        names = [dim for dim in self._dims if dim in used]
        for in_file, dims in self._variables:
            in_file.dims = [names.index(dim) for dim in dims]
        variables = [in_file for in_file, _ in self._variables]
        types = list(self._types.values())
        return _native.File(self._attrs, [self._dims[dim] for dim in names], types, variables)

    def _for_text(
        self, variable: xr.Variable, stored: Stored, is_bytes: bool, dims: list[Any]
    ) -> Form:
        """Appends the dimension of the chars to `dims` if there is one."""
        used = set(stored.values.drop_null().unique().cast(pa.binary()).to_pylist())
        form = Form("char")
        # NetCDF's strings end at a NUL.
        if not is_bytes and not any(b"\0" in text for text in used):
            form.type = "string"
        elif not is_bytes:
            form.attrs["_Encoding"] = "utf-8"
        wished = variable.encoding.get("_FillValue")
        wished = wished.encode(errors="replace") if isinstance(wished, str) else wished
        fills = [wished] if isinstance(wished, bytes) and (len(wished) == 1 or not is_bytes) else []
        if stored.values.null_count:
            fills += [bytes([code]) for code in range(1, 128)]
        if (fill := next((one for one in fills if one not in used), None)) is not None:
            form.coding.set_missing(fill)
            key = "missing_value" if "_Encoding" in form.attrs else "_FillValue"
            form.attrs[key] = fill if is_bytes else fill.decode(errors="replace")
        if form.type == "char":
            longest = max([1, *map(len, used), *map(len, fills[:1])])
            if char_dim := self._char_dim(variable, longest):
                form.coding.joined = True
                dims.append(char_dim)
        return form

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
        taken = {dim for dim, known in self._dims.items() if known.size != width}
        name = unused_name(name, taken | self._names)
        self._dims[name] = Dimension(name, 0, width, False)
        return name

    def _would_be_joined(self, variable: xr.Variable) -> bool:
        """Whether xarray might take the last dimension for the characters of strings."""
        return variable.ndim > 0 and variable.dims[-1] not in self._dims_of_numbers

    def _user_type(self, values: NumpyArray) -> str | int | None:
        if values.dtype == object:
            return self._declare("vlen", np.dtype(number_type(values[0].dtype)))
        return self._fixed_type(values.dtype)[0]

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
            return self._declare("opaque", dtype), dtype
        kinds, layout = [], []
        for member in dtype.names:
            base, shape = dtype[member].base, dtype[member].shape
            kind, base = self._fixed_type(base)
            if base.kind == "S" and not shape:
                kind, base, shape = "char", np.dtype("S1"), (base.itemsize,)
            if kind is None:
                return None, dtype
            kinds.append(kind)
            layout.append((member, base, shape))
        aligned = np.dtype(layout, align=True)
        members = [
            Member(member, kind, offset, part.shape)
            for kind, (member, (part, offset, *_)) in zip(
                kinds, (aligned.fields or {}).items(), strict=True
            )
        ]
        return self._declare(name, aligned, members), aligned

    def _declare(self, name: str, layout: Dtype, members: Sequence[Member] = ()) -> int:
        if layout not in self._types:
            taken = {known.name for known in self._types.values()} | {*self._dims, *self._names}
            size, base = (
                (_VLEN_SIZE, number_type(layout)) if name == "vlen" else (layout.itemsize, None)
            )
            self._types[layout] = UserType(unused_name(name, taken), size, base, list(members))
        return list(self._types).index(layout)
