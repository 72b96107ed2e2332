"""One version of a table, for reads that go on after its `Table` has moved, or in a worker."""

from __future__ import annotations

import functools
import itertools
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from . import _native
from ._errors import VersionNotFoundError
from ._location import Location


@dataclass(frozen=True)
class Snapshot:
    native: _native.Table
    location: Location

    def rows_without_values(
        self, project: list[str] | None, filter: str, order_by: Sequence[str] = ()
    ) -> Iterator[tuple[tuple[int, int], _native.Row, str]]:
        """The matching rows, each with its address and a name for messages."""
        stream = self.native.scan(project, filter, "", None, False, None, None, list(order_by))
        rows = itertools.chain.from_iterable(iter(stream.next_rows, []))
        for number, (address, row) in enumerate(rows):
            source = row.attrs.get("source_file")
            yield (
                address,
                row,
                f"row {number}" + (f" ({source})" if isinstance(source, str) else ""),
            )

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopen, (self.location, self.native.version, self.native.timestamp_ns)


@functools.lru_cache(maxsize=8)
def _reopen(location: Location, version: int, timestamp_ns: int) -> Snapshot:
    """Cached, since a Dask worker unpickles the same table for task after task."""
    native = _native.Table.open(os.fsencode(location.uri), dict(location.storage), version)
    if native.timestamp_ns != timestamp_ns:
        raise VersionNotFoundError(f"{location.uri} is no longer the table that was pickled")
    return Snapshot(native, location)
