"""Checks the caller's arguments and puts them as the native module wants them."""

import operator
from collections.abc import Iterable, Mapping
from datetime import UTC, date, datetime, time, timedelta
from numbers import Real
from typing import SupportsIndex

import numpy as np

from . import _native
from ._errors import InvalidArgumentError
from ._location import storage_texts
from ._typing import At, ColumnOptions


def require_one_of(what: str, value: object, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise InvalidArgumentError(f"{what} must be one of {', '.join(choices)}, not {value!r}")


def count(what: str, value: SupportsIndex) -> int:
    if not isinstance(value, SupportsIndex):
        raise TypeError(f"{what} must be an integer, not {value!r}")
    number = operator.index(value)
    if not 0 <= number < 2**63:
        raise InvalidArgumentError(f"{what} must be from 0 to 2**63 - 1, not {number}")
    return number


def optional_count(what: str, value: SupportsIndex | None) -> int | None:
    return None if value is None else count(what, value)


def optional_number(what: str, value: float | None) -> float | None:
    if not isinstance(value, Real | None):
        raise TypeError(f"{what} must be a number, not {value!r}")
    return None if value is None else float(value)


def text(what: str, value: str) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{what} must be text, not {type(value).__name__}")
    return value


def assignments(set: str | Iterable[str] | Mapping[str, str]) -> list[str]:
    if isinstance(set, Mapping):
        return [f"{text('a target', key)} = {text('an expression', set[key])}" for key in set]
    return [text("an assignment", one) for one in ([set] if isinstance(set, str) else set)]


def note(message: str | None, author: str | None) -> _native.Note:
    """The `message=` and `author=` of every change. The library judges their text."""

    def encoded(what: str, value: str | None) -> bytes:
        return b"" if value is None else text(what, value).encode(errors="surrogatepass")

    return _native.Note(encoded("message", message), encoded("author", author))


def nanoseconds(what: str, value: timedelta | float | str) -> int:
    """Of a duration, a number of seconds, or an age such as "7d"."""
    if isinstance(value, str):
        return _native.parse_age(value)
    if not isinstance(value, timedelta | Real):
        raise TypeError(f"{what} must be a timedelta, seconds or an age like '7d', not {value!r}")
    seconds = value.total_seconds() if isinstance(value, timedelta) else float(value)
    if not seconds >= 0:
        raise InvalidArgumentError(f"{what} must not be negative")
    return round(min(seconds * 1e9, 9e18))


def names(value: str | Iterable[str] | None) -> list[str] | None:
    if value is None:
        return None
    return [value] if isinstance(value, str) else list(value)


def condition(sql: str | None) -> str:
    """The library takes no text for "all rows"."""
    return "" if sql is None else text("a condition", sql)


def version_ref(at: At) -> int | str:
    if isinstance(at, str):
        return at
    if isinstance(at, np.datetime64):
        return str(at.astype("datetime64[ns]"))
    if not isinstance(at, date):
        return count("a version", at)
    moment = at if isinstance(at, datetime) else datetime.combine(at, time())
    if moment.tzinfo is not None:
        moment = moment.astimezone(UTC).replace(tzinfo=None)
    return moment.isoformat()


def column(options: ColumnOptions) -> _native.ColumnOptions:
    if not isinstance(options, Mapping):
        raise TypeError(
            f"column options are a dict such as {{'compression': 'zstd'}}, not {options!r}"
        )
    native = _native.ColumnOptions()
    for key, value in options.items():
        require_one_of("a column option", key, tuple(ColumnOptions.__annotations__))
        try:
            setattr(native, key, value)
        except TypeError:
            raise InvalidArgumentError(f"{value!r} is no value for {key}") from None
    return native


def write_options(
    *,
    mode: str = "append",
    casting: str,
    column_defaults: ColumnOptions | None = None,
    column_options: Mapping[str, ColumnOptions] | None,
    target_fragment_bytes: int | None,
    group_variables: bool,
    group_memory_bytes: int | None,
    storage_options: Mapping[str, str] | None,
    message: str | None,
    author: str | None,
    **_others: object,
) -> _native.WriteOptions:
    """Takes the `locals()` of a function that writes, so that none lists its arguments again."""
    options = _native.WriteOptions(mode, str(casting))
    options.note = note(message, author)
    options.storage = storage_texts(storage_options)
    options.column_defaults = column(column_defaults or {})
    options.column_options = {name: column(one) for name, one in (column_options or {}).items()}
    if target_fragment_bytes is not None:
        options.target_fragment_bytes = count("target_fragment_bytes", target_fragment_bytes)
    options.group_variables = bool(group_variables)
    if group_memory_bytes is not None:
        options.group_memory_bytes = count("group_memory_bytes", group_memory_bytes)
    return options
