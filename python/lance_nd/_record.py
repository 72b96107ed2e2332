"""Parses the encoding record: docs/encoding-record.md."""

import functools
import json
from typing import Any, TypeAlias

from ._errors import CorruptError, InvalidTableError

ATTRIBUTE = "lance_nd_encoding"
VERSION = 1

Json: TypeAlias = dict[str, Any]


@functools.lru_cache(maxsize=32)
def parse(text: str) -> Json:
    """Rows of one structure share the result, so it must not be changed."""
    try:
        record: Json = json.loads(text)
        is_newer = record["v"] > VERSION
    except (ValueError, LookupError, TypeError) as error:
        raise CorruptError(f"a row's encoding record is damaged: {error}") from None
    if is_newer:
        raise InvalidTableError(
            f"a row's encoding record has version {record['v']}; upgrade lance-nd to read it"
        )
    return record


def is_raw(text: str) -> bool:
    return '"raw"' in text and bool(parse(text).get("raw"))
