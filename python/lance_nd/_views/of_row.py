"""Chooses how to read a row, by its encoding record."""

import math
import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager

from .. import _native, _record
from .._errors import InvalidArgumentError, LanceNdError
from . import from_file, from_xarray
from .fields import Field, View, path_of, plain_view

_WIDEST_NUMBER = 16


@contextmanager
def _reading_record() -> Iterator[None]:
    try:
        yield
    except LanceNdError:
        raise
    except _record.FAULTS as error:
        raise _record.misfit(error) from error


def _check_fits(fields: Iterable[Field]) -> None:
    """So that xarray is not the one to find out, and blames the caller."""
    sizes: dict[str, int] = {}
    for field in fields:
        shape = field.stored.shape
        for dim, size in zip(field.dims, shape, strict=True):
            if not isinstance(dim, str) or sizes.setdefault(dim, size) != size:
                raise ValueError(f"{field.name!r} cannot have the dimension {dim!r}")
        if not isinstance(field.encoding, dict):
            raise TypeError(f"the encoding of {field.name!r} is not a mapping")
        dtype = field.decoder.dtype
        if dtype is not None and dtype.itemsize > _WIDEST_NUMBER:
            needed = dtype.itemsize * math.prod(shape)
            if needed > os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"):
                raise ValueError(f"{field.name!r} would take {needed} bytes, more than all memory")


def view_of(row: _native.Row, group: str | None = None, drop: Collection[str] = ()) -> View:
    text, path = row.record, path_of(group)
    dropped = {path + name for name in drop}
    variables = [variable for variable in row.variables if variable.name not in dropped]
    section = _record.xarray_section(text)
    if path and (section is not None or not text):
        raise InvalidArgumentError(f"the row has no group {path[:-1]!r}")
    if not text:
        return plain_view(variables, row.attrs)
    with _reading_record():
        if section is not None:
            view = from_xarray.view(section, variables, row.attrs)
        else:
            view = from_file.load(text).view(row, variables, group)
        _check_fits(view.fields.values())
        return view


def file_record(row: _native.Row) -> from_file.FileRecord | None:
    """None unless the row came from a file."""
    if not row.record or _record.xarray_section(row.record) is not None:
        return None
    with _reading_record():
        return from_file.load(row.record)


def groups_of(row: _native.Row) -> list[str]:
    record = file_record(row)
    return record.group_paths if record else [""]


def view_with_coords_above(
    row: _native.Row, path: str, drop: Collection[str], scalars: Collection[str]
) -> View:
    """A group's place in a cube follows from those. The row need not have the group."""
    record = file_record(row)
    view = view_of(row, path, drop) if path in groups_of(row) else View({}, {})
    if record is None:
        return view
    with _reading_record():
        found = record.inherited_coords(row, row.variables, path, scalars)
    view.inherited = frozenset(found.keys() - view.fields.keys() - {*drop})
    view.fields |= {name: field for name, field in found.items() if name in view.inherited}
    view.is_raw = _native.is_raw_record(row.record)
    return view


def axis_of(row: _native.Row, variable: _native.Variable) -> str | None:
    """The variable without which these undecoded bounds cannot be read as times."""
    if not variable.raw or not row.record or "units" in variable.attrs:
        return None
    with _reading_record():
        is_from_file = _record.xarray_section(row.record) is None
        return from_file.load(row.record).axis_of(variable.name) if is_from_file else None


def field_of(row: _native.Row, variable: _native.Variable) -> Field:
    """One of the row's variables, in whichever group it is."""
    text = row.record
    if not text:
        return plain_view([variable], {}).fields[variable.name]
    with _reading_record():
        if section := _record.xarray_section(text):
            field = from_xarray.view(section, [variable], {}).fields[variable.name]
        else:
            field = from_file.load(text).field(row, variable)
        _check_fits([field])
        return field
