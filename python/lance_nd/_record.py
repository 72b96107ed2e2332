"""The two parts of an encoding record: docs/encoding-record.md.

The native module reads and writes the part that describes a file. The key `xarray` is this
package's own.
"""

import functools
import json
from typing import Any, TypeAlias

from . import _native
from ._errors import CorruptError, InvalidTableError, LanceNdError

Json: TypeAlias = dict[str, Any]

# HDF5's numbers for its filters.
DEFLATE, SHUFFLE, FLETCHER32, BZIP2, ZSTD = 1, 2, 3, 307, 32015

# What Python, NumPy and Arrow raise when they are given the wrong thing from a record.
FAULTS = (
    *(ArithmeticError, AttributeError, LookupError, NotImplementedError, RecursionError),
    *(SyntaxError, TypeError, ValueError),
)


def misfit(error: Exception) -> CorruptError:
    return CorruptError(f"a row does not fit its encoding record: {error!r:.300}")


@functools.lru_cache(maxsize=32)
def _as_json(text: str) -> Json:
    try:
        record: Json = json.loads(text)
        is_newer = record["v"] > _native.RECORD_VERSION
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise CorruptError(f"a row's encoding record is damaged: {error}") from None
    if is_newer:
        raise InvalidTableError(
            f"a row's encoding record has version {record['v']}; upgrade lance-nd to read it"
        )
    return record


def xarray_section(text: str) -> Json | None:
    """Rows of one structure share the result, so it must not be changed."""
    return _as_json(text).get("xarray") if '"xarray"' in text else None


def write(file: _native.File, xarray: Json) -> str:
    section = json.dumps(xarray, separators=(",", ":"), ensure_ascii=False, allow_nan=False)
    return _native.write_record(file).removesuffix("}") + ',"xarray":' + section + "}"


def described_file(text: str) -> _native.File:
    try:
        return _native.read_record(text)
    except LanceNdError as error:
        _as_json(text)  # A record of a later release is not damaged.
        raise CorruptError(f"a row cannot be read: {error}") from None
