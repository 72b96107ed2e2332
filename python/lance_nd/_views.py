"""Chooses how to read a row, by its encoding record."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

from . import _file_record, _native, _record, _xarray_record
from ._errors import CorruptError, InvalidArgumentError, LanceNdError
from ._fields import Field, View, plain_view


@contextmanager
def _reading_record() -> Iterator[None]:
    try:
        yield
    except LanceNdError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise CorruptError(f"a row does not fit its encoding record: {error!r}") from error


def view_of(row: _native.Row, group: str | None = None, drop: Collection[str] = ()) -> View:
    text, path = row.record, "".join(f"{part}/" for part in (group or "").split("/") if part)
    dropped = {path + name for name in drop}
    variables = [variable for variable in row.variables if variable.name not in dropped]
    section = _record.parse(text).get("xarray") if text else None
    if path and (section is not None or not text):
        raise InvalidArgumentError(f"the row has no group {group!r}")
    if not text:
        return plain_view(variables, row.attrs)
    with _reading_record():
        if section is not None:
            return _xarray_record.view(section, variables, row.attrs)
        return _file_record.load(text).view(variables, row.attrs, group)


def field_of(row: _native.Row, variable: _native.Variable) -> Field:
    """One of the row's variables, in whichever group it is."""
    text = row.record
    if not text:
        return plain_view([variable], {}).fields[variable.name]
    with _reading_record():
        if section := _record.parse(text).get("xarray"):
            return _xarray_record.view(section, [variable], {}).fields[variable.name]
        return _file_record.load(text).field(variable)
