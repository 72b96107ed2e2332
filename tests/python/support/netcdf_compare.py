"""Compares NetCDF files as libnetcdf reads them, with no decoding.

netCDF4's classes skip opaque variables, drop NULs from text and replace what is not UTF-8, so this
calls the libnetcdf that netCDF4 has loaded directly.
"""

from __future__ import annotations

import ctypes
import gzip
import math
import os
import tempfile
from collections.abc import Iterator
from ctypes import byref, c_char_p, c_int, c_size_t, c_void_p, create_string_buffer
from dataclasses import dataclass
from pathlib import Path

from netCDF4 import _netCDF4

LIBNETCDF = ctypes.CDLL(_netCDF4.__file__)
LIBNETCDF.nc_strerror.restype = c_char_p

GLOBAL = -1
STRING, VLEN, OPAQUE, ENUM, COMPOUND = range(12, 17)
NAME_BYTES = 257
MAX_RANK = 1024


def nc(function: str, *arguments: object) -> None:
    """Calls `nc_<function>` and raises if it fails."""
    code = getattr(LIBNETCDF, f"nc_{function}")(*arguments)
    if code != 0:
        raise OSError(f"nc_{function}: {LIBNETCDF.nc_strerror(code).decode()}")


def _ids(function: str, group: int, *more: int) -> list[int]:
    count = c_int()
    nc(function, group, byref(count), None, *more)
    ids = (c_int * count.value)()
    nc(function, group, byref(count), ids, *more)
    return list(ids)


@dataclass(frozen=True)
class _Type:
    name: bytes
    kind: int
    size: int
    base: _Type | None = None
    members: tuple = ()

    @staticmethod
    def of(group: int, type_id: int) -> _Type:
        name, size = create_string_buffer(NAME_BYTES), c_size_t()
        if type_id <= STRING:
            nc("inq_type", group, type_id, name, byref(size))
            return _Type(name.value, type_id, size.value)
        base, count, kind = c_int(), c_size_t(), c_int()
        nc("inq_user_type", group, type_id, name, *map(byref, (size, base, count, kind)))
        member = _enum_member if kind.value == ENUM else _compound_member
        return _Type(
            name.value,
            kind.value,
            size.value,
            _Type.of(group, base.value) if kind.value in (ENUM, VLEN) else None,
            tuple(member(group, type_id, index) for index in range(count.value)),
        )

    def values(self, address: int, count: int) -> object:
        """What lies at `address`, without pointers and padding."""
        if self.kind not in (STRING, VLEN, COMPOUND):
            return ctypes.string_at(address, count * self.size) if count else b""
        return [self._value(address + index * self.size) for index in range(count)]

    def _value(self, address: int) -> object:
        if self.kind == STRING:
            return c_char_p.from_address(address).value
        if self.kind == VLEN:
            count, items = (c_size_t * 2).from_address(address)
            return self.base.values(items, count)
        return [
            member_type.values(address + offset, math.prod(shape))
            for _, member_type, offset, shape in self.members
        ]


def _enum_member(group: int, type_id: int, index: int) -> tuple:
    name, value = create_string_buffer(NAME_BYTES), ctypes.c_uint64()
    nc("inq_enum_member", group, type_id, index, name, byref(value))
    return name.value, value.value


def _compound_member(group: int, type_id: int, index: int) -> tuple:
    name, shape = create_string_buffer(NAME_BYTES), (c_int * MAX_RANK)()
    offset, member_type, rank = c_size_t(), c_int(), c_int()
    outputs = map(byref, (offset, member_type, rank))
    nc("inq_compound_field", group, type_id, index, name, *outputs, shape)
    return name.value, _Type.of(group, member_type.value), offset.value, tuple(shape[: rank.value])


def _read(function: str, value_type: _Type, count: int, *where: object) -> object:
    memory = create_string_buffer(count * value_type.size)
    if count:
        nc(function, *where, c_void_p(ctypes.addressof(memory)))
    return value_type.values(ctypes.addressof(memory), count)


def _attribute_facts(group: int, variable: int, owner: str) -> Iterator[tuple[str, object]]:
    count = c_int()
    nc("inq_varnatts", group, variable, byref(count))
    for index in range(count.value):
        name, type_id, length = create_string_buffer(NAME_BYTES), c_int(), c_size_t()
        nc("inq_attname", group, variable, index, name)
        nc("inq_att", group, variable, name, byref(type_id), byref(length))
        value_type = _Type.of(group, type_id.value)
        values = _read("get_att", value_type, length.value, group, variable, name)
        yield f"attribute {name.value!r} of {owner}", (value_type, values)


def _group_facts(group: int, path: str, dims: dict[int, tuple]) -> Iterator[tuple[str, object]]:
    name, size = create_string_buffer(NAME_BYTES), c_size_t()
    unlimited = _ids("inq_unlimdims", group)
    for dim in _ids("inq_dimids", group, 0):
        nc("inq_dim", group, dim, name, byref(size))
        dims[dim] = (path, name.value, size.value)
        yield f"dimension {name.value!r} of {path}", (size.value, dim in unlimited)
    yield f"types of {path}", [_Type.of(group, type_id) for type_id in _ids("inq_typeids", group)]
    yield from _attribute_facts(group, GLOBAL, path)

    for variable in _ids("inq_varids", group):
        type_id, rank, dim_ids = c_int(), c_int(), (c_int * MAX_RANK)()
        nc("inq_var", group, variable, name, byref(type_id), byref(rank), dim_ids, None)
        owner = f"variable {name.value!r} of {path}"
        value_type = _Type.of(group, type_id.value)
        shape = [dims[dim] for dim in dim_ids[: rank.value]]
        yield owner, (value_type, shape)
        yield from _attribute_facts(group, variable, owner)
        count = math.prod(size for _, _, size in shape)
        yield f"values of {owner}", _read("get_var", value_type, count, group, variable)

    for child in _ids("inq_grps", group):
        nc("inq_grpname", child, name)
        yield from _group_facts(child, f"{path}{name.value.decode(errors='replace')}/", dims)


def _facts(path: str | os.PathLike[str]) -> list[tuple[str, object]]:
    content = Path(path).read_bytes()
    # A copy under a plain name: libnetcdf reads neither gzip nor every path.
    with tempfile.NamedTemporaryFile(suffix=".nc") as copy:
        copy.write(gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content)
        copy.flush()
        root, file_format = c_int(), c_int()
        nc("open", os.fsencode(copy.name), 0, byref(root))
        try:
            nc("inq_format", root, byref(file_format))
            return [("format", file_format.value), *_group_facts(root.value, "/", {}), ("end", 0)]
        finally:
            nc("close", root)


def assert_same_netcdf(path_a: str | os.PathLike[str], path_b: str | os.PathLike[str]) -> None:
    """Fails unless format, groups, dimensions, types, attributes, order and value bits are equal.

    Either file may be gzip-compressed.
    """
    for (what_a, a), (what_b, b) in zip(_facts(path_a), _facts(path_b), strict=True):
        if what_a != what_b:
            raise AssertionError(f"{path_a} has {what_a} where {path_b} has {what_b}")
        if a != b:
            raise AssertionError(
                f"{path_a} and {path_b} differ in {what_a}: {a!r:.300} != {b!r:.300}"
            )
