"""Checks the caller's arguments and puts them as the native module wants them."""

import operator
from collections.abc import Iterable, Mapping
from datetime import date, datetime, time, timedelta, timezone
from typing import SupportsIndex

from . import _native
from ._errors import InvalidArgumentError
from ._location import storage_texts
from ._typing import At, ColumnOptions


def require_one_of(what: str, value: object, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise InvalidArgumentError(f"{what} must be one of {', '.join(choices)}, not {value!r}")


def count(what: str, value: SupportsIndex) -> int:
    number = operator.index(value)
    if not 0 <= number < 2**63:
        raise InvalidArgumentError(f"{what} must be from 0 to 2**63 - 1, not {number}")
    return number


def optional_count(what: str, value: SupportsIndex | None) -> int | None:
    return None if value is None else count(what, value)


def nanoseconds(what: str, value: timedelta | float) -> int:
    """Of a duration, or a number of seconds."""
    seconds = value.total_seconds() if isinstance(value, timedelta) else float(value)
    if not seconds >= 0:
        raise InvalidArgumentError(f"{what} must not be negative")
    return round(min(seconds * 1e9, 9e18))


def names(value: str | Iterable[str] | None) -> list[str] | None:
    if value is None:
        return None
    return [value] if isinstance(value, str) else list(value)


def condition(text: str | None) -> str:
    """The library takes no text for "all rows"."""
    if text is not None and not isinstance(text, str):
        raise TypeError(f"a condition is SQL text, not {type(text).__name__}")
    return text or ""


def version_ref(at: At) -> int | str:
    if isinstance(at, str):
        return at
    if not isinstance(at, date):
        return count("a version", at)
    moment = at if isinstance(at, datetime) else datetime.combine(at, time())
    if moment.tzinfo is not None:
        moment = moment.astimezone(timezone.utc).replace(tzinfo=None)
    return moment.isoformat()


def _column(options: ColumnOptions) -> _native.ColumnOptions:
    column = _native.ColumnOptions()
    for key, value in options.items():
        require_one_of("a column option", key, tuple(ColumnOptions.__annotations__))
        try:
            setattr(column, key, value)
        except TypeError:
            raise InvalidArgumentError(f"{value!r} is no value for {key}") from None
    return column


def write_options(
    mode: str,
    casting: str,
    column_defaults: ColumnOptions | None,
    column_options: Mapping[str, ColumnOptions] | None,
    target_fragment_bytes: int | None,
    group_variables: bool,
    group_memory_bytes: int | None,
    storage_options: Mapping[str, str] | None,
) -> _native.WriteOptions:
    options = _native.WriteOptions(_native.WriteMode[mode], str(casting))
    options.storage = storage_texts(storage_options)
    options.column_defaults = _column(column_defaults or {})
    options.column_options = {name: _column(one) for name, one in (column_options or {}).items()}
    if target_fragment_bytes is not None:
        options.target_fragment_bytes = count("target_fragment_bytes", target_fragment_bytes)
    options.group_variables = bool(group_variables)
    if group_memory_bytes is not None:
        options.group_memory_bytes = count("group_memory_bytes", group_memory_bytes)
    return options
