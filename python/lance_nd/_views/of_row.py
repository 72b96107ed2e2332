"""Chooses how to read a row, by its encoding record."""

import math
import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager

from .. import _native, _record
from .._errors import InvalidArgumentError, LanceNdError
from . import from_file, from_xarray
from .fields import Field, View, plain_view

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
    text, path = row.record, "".join(f"{part}/" for part in (group or "").split("/") if part)
    dropped = {path + name for name in drop}
    variables = [variable for variable in row.variables if variable.name not in dropped]
    section = _record.xarray_section(text)
    if path and (section is not None or not text):
        raise InvalidArgumentError(f"the row has no group {group!r}")
    if not text:
        return plain_view(variables, row.attrs)
    with _reading_record():
        if section is not None:
            view = from_xarray.view(section, variables, row.attrs)
        else:
            view = from_file.load(text).view(row, variables, group)
        _check_fits(view.fields.values())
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
