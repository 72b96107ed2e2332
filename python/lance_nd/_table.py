"""A handle on one version of a table."""

from __future__ import annotations

import functools
import os
import threading
from collections import deque
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta, timezone
from typing import Any

import pyarrow as pa

from . import _display, _native, _options
from ._errors import InvalidArgumentError, VersionNotFoundError
from ._rows import NdRecordBatch
from ._typing import At, NumpyArray, PathLike

_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
_DEFAULT_AGE = timedelta(days=14)


def _moment(nanoseconds: int) -> datetime:
    # Rounded up, so that opening the table at this time gives this version.
    return _EPOCH + timedelta(microseconds=-(-nanoseconds // 1000))


class Scanner:
    """One pass over the rows of a scan."""

    def __init__(self, stream: _native.RowStream) -> None:
        self._stream = stream
        self._ready: deque[_native.Row] = deque()
        self._lock = threading.Lock()

    def __iter__(self) -> Scanner:
        return self

    def __next__(self) -> NdRecordBatch:
        with self._lock:
            if not self._ready:
                self._ready.extend(row for _, row in self._stream.next_rows())
            if not self._ready:
                raise StopIteration
            return NdRecordBatch(self._ready.popleft())


class Table:
    """One version of a table. A change makes a new version and moves this handle to it.

    Threads may share a handle. A pickled one comes back at the same version.
    """

    def __init__(self, native: _native.Table, location: str) -> None:
        self._native = native
        # Unlike `uri`, this holds in a process with another working directory.
        self._location = location
        self._changing = threading.Lock()

    @staticmethod
    def open(
        uri: PathLike, storage_options: Mapping[str, str] | None = None, at: At | None = None
    ) -> Table:
        """Opens the latest version, or read-only the one `at` a number, a tag or a time.

        A time without a zone is in UTC.
        """
        _options.require_local(storage_options)
        version = None if at is None else _options.version_ref(at)
        return Table(_native.Table.open(os.fsencode(uri), version), locate(uri))

    @property
    def uri(self) -> str:
        return os.fsdecode(self._native.uri)

    @property
    def version(self) -> int:
        return self._native.version

    @property
    def timestamp(self) -> datetime:
        """When this version was committed."""
        return _moment(self._native.timestamp_ns)

    @property
    def has_stats(self) -> bool:
        return self._native.has_stats

    @property
    def is_raw(self) -> bool:
        """Whether values are stored as they lie in their NetCDF files, not CF-decoded."""
        return self._native.is_raw

    @property
    def num_fragments(self) -> int:
        return self._native.num_fragments

    def count_rows(self, filter: str | None = None, prune: str | None = None) -> int:
        if filter is None and prune is None:
            return self._native.num_rows
        return self._native.count_rows(_options.condition(filter), _options.condition(prune))

    def variables(self) -> list[str]:
        """The names of the variables, in column order."""
        return self._native.variables()

    def info(self) -> dict[str, Any]:
        """What `lance-nd info --json` reports."""
        facts = {"timestamp": self.timestamp, "stats": self.has_stats, "raw": self.is_raw}
        return self._native.info() | facts

    def scan(
        self,
        project: Iterable[str] | None = None,
        filter: str | None = None,
        prune: str | None = None,
        limit: int | None = None,
        batch_size: int | None = None,
        batch_size_bytes: int | None = None,
    ) -> Scanner:
        """Reads rows in order.

        `project` names the variables to read. `filter` is exact, while `prune` is tested against
        the stats and may keep rows that do not match. The batch sizes only bound memory.
        """
        return Scanner(
            self._native.scan(
                _options.names(project),
                _options.condition(filter),
                _options.condition(prune),
                _options.optional_count("limit", limit),
                True,
                _options.optional_count("batch_size", batch_size),
                _options.optional_count("batch_size_bytes", batch_size_bytes),
            )
        )

    def read(self, variable: str, index: object = (), filter: str | None = None) -> NumpyArray:
        """`variable[index]` of each matching row, stacked along a new first axis.

        `index` holds integers, slices, `...` and `None`, as in NumPy. Only those values are read.
        """
        from ._read import read

        return read(self._fixed(), variable, index, _options.condition(filter))

    def query(
        self, select: Iterable[str], where: str | None = None, filter: str | None = None
    ) -> pa.RecordBatchReader:
        """The points of the matching rows at which `where` holds, as a flat table.

        `select` names variables, which broadcast by dimension name, and global attributes.
        """
        points = _native.PointStream(
            self._native,
            _options.names(select) or [],
            _options.condition(where),
            _options.condition(filter),
        )
        return pa.RecordBatchReader.from_batches(
            pa.record_batch(points.empty_batch()).schema,
            map(pa.record_batch, iter(points.next_batch, None)),
        )

    def export(
        self,
        folder: PathLike,
        filter: str | None = None,
        project: Iterable[str] | None = None,
        jobs: int | None = None,
    ) -> dict[str, int]:
        """Writes each matching row as a NetCDF file below `folder`. Never overwrites."""
        written = self._native.export(
            os.fsencode(folder),
            _options.condition(filter),
            _options.names(project),
            _options.count("jobs", jobs or 0),
        )
        return {"files_written": written}

    def widen(self, variable: str, to: pa.DataType) -> None:
        """Changes a variable's column to a type that holds all its values."""
        if not hasattr(to, "__arrow_c_schema__"):
            raise TypeError(f"`to` must be a pyarrow type, not {to!r}")
        with self._changing:
            self._native = self._native.widen(variable, to)

    def add_stats(self) -> None:
        """Computes the stats of all rows. Later appends keep them up."""
        with self._changing:
            self._native = self._native.add_stats()

    def delete(self, predicate: str) -> int:
        """Removes the rows for which the predicate is true, and returns their number."""
        with self._changing:
            self._native, rows = self._native.delete(predicate)
        return rows

    def compact(
        self,
        target_fragment_bytes: int | None = None,
        deleted_fraction: float | None = None,
        cluster: bool = False,
        memory_limit: int | None = None,
    ) -> dict[str, int]:
        """Rewrites fragments that are too small, too large or full of deleted rows.

        Rows keep their order, unless `cluster` merges fragments by their variables instead.
        """
        memory = _options.optional_count("memory_limit", memory_limit)
        target = _options.optional_count("target_fragment_bytes", target_fragment_bytes)
        with self._changing:
            self._native, *counts = self._native.compact(
                target, deleted_fraction, bool(cluster), memory
            )
        keys = ("fragments_removed", "fragments_added", "files_removed", "files_added")
        return dict(zip(keys, counts, strict=True))

    def cleanup_old_versions(
        self, older_than: timedelta | None = None, keep: int | None = None
    ) -> dict[str, int]:
        """Removes old versions, and the files that only they need, for good.

        A version goes if it was replaced more than `older_than` ago and is not among the newest
        `keep`. The age is 14 days by default, or zero if only `keep` is given.
        """
        if older_than is None:
            older_than = _DEFAULT_AGE if keep is None else timedelta(0)
        if older_than < timedelta(0):
            raise InvalidArgumentError("older_than must not be negative")
        nanoseconds = min(older_than // timedelta(microseconds=1) * 1000, 2**63 - 1)
        newest = 1 if keep is None else _options.count("keep", keep)
        versions, size = self._native.cleanup(nanoseconds, newest)
        return {"bytes_removed": size, "old_versions": versions}

    def versions(self) -> list[tuple[int, datetime]]:
        """The number and commit time of each version, oldest first."""
        return [(entry["version"], entry["timestamp"]) for entry in self.history()]

    def history(self) -> list[dict[str, Any]]:
        """What `lance-nd versions --json` reports."""
        return [
            {
                "version": version,
                "timestamp": _moment(nanoseconds),
                "operation": operation,
                "rows": rows,
                "tags": tags,
            }
            for version, nanoseconds, operation, rows, tags in self._native.history()
        ]

    def checkout(self, version: At) -> Table:
        """A read-only handle on another version."""
        return Table(self._native.checkout(_options.version_ref(version)), self._location)

    def restore(self, version: At) -> None:
        """Commits the content of an earlier version as a new one."""
        with self._changing:
            self._native = self._native.restore(_options.version_ref(version))

    def refresh(self) -> None:
        """Moves this handle to the latest version."""
        with self._changing:
            self._native = self._native.latest()

    def _fixed(self) -> Table:
        """A handle that stays at this version whatever happens to this one."""
        return Table(self._native, self._location)

    def __reduce__(self) -> tuple[Any, ...]:
        native = self._native
        return _reopen, (self._location, native.version, native.timestamp_ns, native.is_checked_out)

    def __repr__(self) -> str:
        return _display.as_text(self)

    def _repr_html_(self) -> str:
        return _display.as_html(self)


def locate(uri: PathLike) -> str:
    path = os.fsdecode(uri)
    return path if "://" in path else os.path.join(os.getcwd(), path)


@functools.lru_cache(maxsize=8)
def _open_version(location: str, version: int, timestamp_ns: int) -> _native.Table:
    """Cached, since a Dask worker unpickles the same table for task after task."""
    native = _native.Table.open(os.fsencode(location), version)
    if native.timestamp_ns != timestamp_ns:
        raise VersionNotFoundError(f"{location} is no longer the table that was pickled")
    return native


def _reopen(location: str, version: int, timestamp_ns: int, is_checked_out: bool) -> Table:
    native = _open_version(location, version, timestamp_ns)
    return Table(native if is_checked_out else native.changeable(), location)
