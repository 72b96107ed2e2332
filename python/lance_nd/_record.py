"""Parses the encoding record: docs/encoding-record.md."""

import functools
import json
import struct
from typing import Any, TypeAlias

from ._errors import CorruptError, InvalidTableError

ATTRIBUTE = "lance_nd_encoding"
VERSION = 1

Json: TypeAlias = dict[str, Any]

# What Python, NumPy and Arrow raise when they are given the wrong thing from a record.
FAULTS = (
    *(ArithmeticError, AttributeError, LookupError, NotImplementedError, RecursionError),
    *(SyntaxError, TypeError, ValueError, struct.error),
)


def misfit(error: Exception) -> CorruptError:
    return CorruptError(f"a row does not fit its encoding record: {error!r:.300}")


@functools.lru_cache(maxsize=32)
def parse(text: str) -> Json:
    """Rows of one structure share the result, so it must not be changed."""
    try:
        record: Json = json.loads(text)
        is_newer = record["v"] > VERSION
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise CorruptError(f"a row's encoding record is damaged: {error}") from None
    if is_newer:
        raise InvalidTableError(
            f"a row's encoding record has version {record['v']}; upgrade lance-nd to read it"
        )
    return record


def is_raw(text: str) -> bool:
    return '"raw"' in text and bool(parse(text).get("raw"))
