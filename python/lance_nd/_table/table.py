"""A handle on one version of a table."""

from __future__ import annotations

import contextlib
import json
import math
import os
import threading
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any, cast

import pyarrow as pa

from .. import _dask, _display, _native, _options
from .._errors import InvalidArgumentError, LanceNdError
from .._location import Location, native_path
from .._rows.replacement import replacement
from .._rows.rows import NdRecordBatch
from .._snapshot import Snapshot
from .._typing import At, ColumnOptions, NumpyArray, PathLike
from .description import Description
from .pin import Pin

if TYPE_CHECKING:
    import xarray as xr
    from distributed import Client

    from .points import Points

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def _moment(nanoseconds: int) -> datetime:
    # Rounded up, so that opening the table at this time gives this version.
    return _EPOCH + timedelta(microseconds=-(-nanoseconds // 1000))


def _parse(report: str) -> dict[str, Any]:
    result: dict[str, Any] = json.loads(report)
    return result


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

    `lance_nd.open` gives one. Threads may share it. A pickled one comes back at the same version.
    """

    def __init__(self, native: _native.Table, location: Location) -> None:
        self._native = native
        self._location = location
        self._changing = threading.RLock()

    @staticmethod
    def open(
        uri: PathLike, storage_options: Mapping[str, str] | None = None, at: At | None = None
    ) -> Table:
        """Opens the latest version, or read-only the one `at` a number, a tag or a time.

        A time without a zone is in UTC.
        """
        location = Location.of(uri, storage_options)
        version = None if at is None else _options.version_ref(at)
        return Table(
            _native.Table.open(native_path(uri), dict(location.storage), version), location
        )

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
        """Whether each row has the minimum and maximum of its variables."""
        return self._native.has_stats

    @property
    def is_raw(self) -> bool:
        """Whether values are stored as they lie in their NetCDF files, not CF-decoded."""
        return self._native.is_raw

    @property
    def num_fragments(self) -> int:
        return self._native.num_fragments

    def count_rows(self, filter: str | None = None, prune: str | None = None) -> int:
        """The number of rows, or of those that a scan with `filter` and `prune` would give."""
        if filter is None and prune is None:
            return self._native.num_rows
        return self._native.count_rows(_options.condition(filter), _options.condition(prune))

    def variables(self) -> list[str]:
        """The names of the variables, in column order."""
        return self._native.variables()

    def info(self, target_fragment_bytes: int | None = None) -> dict[str, Any]:
        """What `lance-nd info --json` reports."""
        native = self._native
        target = _options.optional_count("target_fragment_bytes", target_fragment_bytes)
        return _parse(native.info(target)) | {"timestamp": _moment(native.timestamp_ns)}

    def describe(self, filter: str | None = None, *, html: PathLike | None = None) -> Description:
        """The variables, attributes, period and area of the matching rows, and what is odd.

        It works from stats and attributes. `html` names a file for a page with a map and more.
        """
        described = _native.Description(self._native, _options.condition(filter))
        if html is not None:
            described.save_page(os.fsencode(html))
        return Description(described)

    def scan(
        self,
        project: Iterable[str] | None = None,
        filter: str | None = None,
        prune: str | None = None,
        limit: int | None = None,
        batch_size: int | None = None,
        batch_size_bytes: int | None = None,
        *,
        order_by: str | Iterable[str] | None = None,
    ) -> Scanner:
        """Reads rows in row order, or by the keys in `order_by`, such as "time" or "id DESC".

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
                _options.names(order_by) or [],
            )
        )

    def read(
        self,
        variable: str,
        index: object = (),
        filter: str | None = None,
        *,
        order_by: str | Iterable[str] | None = None,
    ) -> NumpyArray:
        """`variable[index]` of each matching row, stacked along a new first axis.

        `index` holds integers, slices, `...` and `None`, as in NumPy. Only those values are read.
        `order_by` is as in `scan`.
        """
        from .read import Selection, read

        rows = Selection(
            self._snapshot(), _options.condition(filter), _options.names(order_by) or []
        )
        return read(rows, _options.text("variable", variable), index)

    def query(
        self,
        select: str | Iterable[str],
        where: str | None = None,
        filter: str | None = None,
        prune: str | None = None,
        *,
        group_by: str | Iterable[str] | None = None,
        order_by: str | Iterable[str] | None = None,
        limit: int | None = None,
    ) -> pa.RecordBatchReader:
        """The points of the matching rows at which `where` holds, as a flat table.

        `select` names variables, which broadcast by dimension name, attributes, and expressions of
        those. With `group_by`, or with an aggregate such as `avg(TEMP)`, each line is a group of
        points. `order_by` sorts the lines, which takes memory for all up to the `limit`.
        """
        points = _native.PointStream(
            self._native,
            _options.names(select) or [],
            _options.condition(where),
            _options.condition(filter),
            _options.condition(prune),
            _options.names(order_by) or [],
            _options.names(group_by) or [],
            _options.optional_count("limit", limit),
        )
        metadata = dict(points.metadata())

        def as_batch(structs: _native.Array) -> pa.RecordBatch:
            return pa.record_batch(structs).replace_schema_metadata(metadata)

        return pa.RecordBatchReader.from_batches(
            as_batch(points.empty_batch()).schema, map(as_batch, iter(points.next_batch, None))
        )

    def points(
        self, select: str | Iterable[str], filter: str | None = None, *, where: str | None = None
    ) -> Points:
        """The points that `query` would give, as a table for DuckDB and Polars to query.

        It stays at this version. Each of their queries reads only the variables that it uses, and
        skips the rows that its conditions rule out.
        """
        from .points import Points

        names = _options.names(select) or []
        return Points(
            self._snapshot(), names, _options.condition(where), _options.condition(filter)
        )

    def extract(
        self,
        path: PathLike,
        filter: str | None = None,
        project: Iterable[str] | None = None,
        sel: Mapping[str, Any] | Iterable[str] | None = None,
        *,
        drop_variables: str | Iterable[str] | None = None,
        group: str | None = None,
        concat_dim: str | Iterable[str] | None = None,
        join: str = "exact",
        compat: str = "equals",
        tolerance: Any = None,
        pad: bool = False,
    ) -> dict[str, Any]:
        """Writes a part of the cube of the matching rows as one NetCDF file. Never overwrites.

        `sel` gives dimensions a range with both its ends, as in `{"lat": slice(-10, 10), "time":
        "2024-03"}`. The keywords put the rows together, as they do in the xarray engine.
        """
        from .._cube.options import CubeOptions
        from .._extract.extract import Request, extract
        from .._extract.ranges import parse_ranges

        request = Request(
            _options.condition(filter),
            _options.names(project),
            _options.names(drop_variables) or [],
            parse_ranges(sel),
            group,
            CubeOptions.checked(concat_dim, join, compat, pad, tolerance),
        )
        return extract(self._snapshot(), request, path)

    def export(
        self,
        folder: PathLike,
        filter: str | None = None,
        project: Iterable[str] | None = None,
        *,
        jobs: int | None = None,
        skip_errors: bool = False,
        client: Client | None = None,
    ) -> dict[str, Any]:
        """Writes each matching row as a NetCDF file below `folder`. Never overwrites.

        After a failure, the same call goes on where it stopped.
        """
        report = self._native.export(
            native_path(folder),
            _options.condition(filter),
            _options.names(project),
            _options.count("jobs", jobs or 0),
            dict(self._location.storage),
            _dask.runner(client, self._location),
            bool(skip_errors),
        )
        result = _parse(report)
        for file in result.get("skipped", ()):
            warnings.warn(f"skipped {file['file']}: {file['reason']}", stacklevel=2)
        return result

    def widen(
        self,
        variable: str,
        to: pa.DataType,
        *,
        message: str | None = None,
        author: str | None = None,
    ) -> None:
        """Changes a variable's column to a type that holds all its values."""
        if not hasattr(to, "__arrow_c_schema__"):
            raise TypeError(f"`to` must be a pyarrow type, not {to!r}")
        note = _options.note(message, author)
        with self._changing:
            self._native = self._native.widen(_options.text("variable", variable), to, note)

    def column_defaults(self) -> ColumnOptions:
        """The encoding that new columns get."""
        stored = self._native.column_defaults()
        values = {key: getattr(stored, key) for key in ColumnOptions.__annotations__}
        return cast(ColumnOptions, {key: one for key, one in values.items() if one is not None})

    def set_column_defaults(
        self, defaults: ColumnOptions, *, message: str | None = None, author: str | None = None
    ) -> None:
        """Replaces those in a new version. Existing columns keep their encoding."""
        options = _options.column(defaults)
        with self._changing:
            self._native = self._native.set_column_defaults(options, _options.note(message, author))

    def add_stats(
        self, *, dry_run: bool = False, message: str | None = None, author: str | None = None
    ) -> dict[str, Any] | None:
        """Computes the stats of all rows. Later appends keep them up.

        A dry run returns what `lance-nd add-stats --dry-run --json` reports.
        """
        note = _options.note(message, author)
        if dry_run:
            return {"version": self._native.preview_add_stats()}
        with self._changing:
            self._native = self._native.add_stats(note)
        return None

    def delete(
        self,
        predicate: str,
        dry_run: bool = False,
        *,
        standing: bool = False,
        message: str | None = None,
        author: str | None = None,
    ) -> int:
        """Removes the rows for which the predicate is true, and returns their number.

        With `standing`, it also keeps away every later file for which it is true.
        """
        sql = _options.text("predicate", predicate)
        note = _options.note(message, author)
        result = self._change(
            lambda native: native.delete(sql, bool(dry_run), False, note, bool(standing))
        )
        return int(result["rows_deleted"])

    def preview_delete(self, predicate: str) -> dict[str, Any]:
        """What `lance-nd delete --dry-run --json` reports: also the rows' source files."""
        sql = _options.text("predicate", predicate)
        return _parse(self._native.delete(sql, True, True, _options.note(None, None), False)[1])

    def update(
        self,
        set: str | Iterable[str] | Mapping[str, str],
        filter: str | None = None,
        where: str | None = None,
        standing: bool = False,
        *,
        dry_run: bool = False,
        client: Client | None = None,
        message: str | None = None,
        author: str | None = None,
    ) -> dict[str, Any]:
        """Sets variables or attributes, like `lance-nd update`.

        `set` is one or more "TARGET = EXPRESSION", or maps targets to expressions. `filter` picks
        rows and `where` points. With `standing`, every later file is changed too on its way in.
        """
        texts = _options.assignments(set), _options.condition(filter), _options.condition(where)
        how = bool(dry_run), _options.note(message, author), _dask.runner(client, self._location)
        return self._change(lambda native: native.update(*texts, bool(standing), *how))

    def rename(
        self,
        old: str,
        new: str,
        *,
        dry_run: bool = False,
        client: Client | None = None,
        message: str | None = None,
        author: str | None = None,
    ) -> dict[str, Any]:
        """Renames a variable or an attribute, in later files too."""
        old, new = _options.text("old", old), _options.text("new", new)
        how = bool(dry_run), _options.note(message, author), _dask.runner(client, self._location)
        return self._change(lambda native: native.rename(old, new, *how))

    def drop(
        self,
        names: str | Iterable[str],
        *more: str,
        dry_run: bool = False,
        client: Client | None = None,
        message: str | None = None,
        author: str | None = None,
    ) -> dict[str, Any]:
        """Removes variables or attributes, from later files too."""
        dropped = [
            _options.text("a name", name) for name in [*(_options.names(names) or []), *more]
        ]
        how = bool(dry_run), _options.note(message, author), _dask.runner(client, self._location)
        return self._change(lambda native: native.drop(dropped, *how))

    def replace(
        self,
        filter: str,
        dataset: xr.Dataset | NdRecordBatch,
        *,
        dry_run: bool = False,
        message: str | None = None,
        author: str | None = None,
    ) -> dict[str, Any]:
        """Puts the dataset in the place of the one row that `filter` picks.

        The row keeps its source file, so a sync leaves it alone until that file changes.
        """
        sql = _options.text("filter", filter)
        latest = Table(self._native.changeable().latest(), self._location)
        row = replacement(dataset, next(latest.scan(filter=sql, limit=1), None))
        note = _options.note(message, author)
        return self._change(lambda native: native.replace(sql, row, bool(dry_run), note))

    def rules(self) -> list[dict[str, Any]]:
        """The standing rules, in the order in which a new file passes them."""
        rules: list[dict[str, Any]] = json.loads(self._native.rules())
        return rules

    def delete_rule(
        self,
        id: int,
        *,
        dry_run: bool = False,
        message: str | None = None,
        author: str | None = None,
    ) -> dict[str, Any]:
        """Rows stay as the rule has made them. The next sync adds the files that it kept away."""
        number, note = _options.count("id", id), _options.note(message, author)
        return self._change(lambda native: native.delete_rule(number, bool(dry_run), note))

    def compact(
        self,
        target_fragment_bytes: int | None = None,
        deleted_fraction: float | None = None,
        cluster: bool = False,
        memory_limit: int | None = None,
        *,
        small_fraction: float | None = None,
        large_factor: float | None = None,
        sort_by: str | Iterable[str] | None = None,
        order_by: str | Iterable[str] | None = None,
        dry_run: bool = False,
        client: Client | None = None,
        message: str | None = None,
        author: str | None = None,
    ) -> dict[str, int]:
        """Rewrites fragments that are too small, too large or full of deleted rows.

        Rows keep their order, unless `order_by` or `sort_by` orders them by keys, or `cluster`
        merges fragments by their variables. The table remembers the keys until `sort_by=[]`. Sizes
        are in bytes, and what is not given is as in `lance-nd compact --help`. If rows are left
        outside an index of Lance's, the result counts them as `rows_unindexed`.
        """
        memory = _options.optional_count("memory_limit", memory_limit)
        target = _options.optional_count("target_fragment_bytes", target_fragment_bytes)
        runner = _dask.runner(client, self._location)
        keys = _options.names(sort_by), _options.names(order_by) or []
        deleted = _options.optional_number("deleted_fraction", deleted_fraction)
        small = _options.optional_number("small_fraction", small_fraction)
        large = _options.optional_number("large_factor", large_factor)
        note = _options.note(message, author)
        result = self._change(
            lambda native: native.compact(
                target,
                deleted,
                small,
                large,
                bool(cluster),
                memory,
                *keys,
                bool(dry_run),
                runner,
                note,
            )
        )
        counts = ("fragments_removed", "fragments_added", "files_removed", "files_added")
        unindexed = ("rows_unindexed",) if result["rows_unindexed"] else ()
        return {key: result[key] for key in (*counts, *unindexed)}

    def cleanup_old_versions(
        self,
        older_than: timedelta | str | None = None,
        keep: int | None = None,
        dry_run: bool = False,
    ) -> dict[str, Any]:
        """Removes old versions, and the files that only they need, for good.

        A version goes if it was replaced more than `older_than` ago and is not among the newest
        `keep`. The age is 14 days by default, or zero if only `keep` is given. If tags, pins or
        branches spared any, the result lists them as `held_versions`.
        """
        if not isinstance(older_than, timedelta | str | None):
            raise TypeError(f"older_than must be a timedelta or like '7d', not {older_than!r}")
        age = None if older_than is None else _options.nanoseconds("older_than", older_than)
        newest = _options.optional_count("keep", keep)
        result = _parse(self._native.cleanup(age, newest, bool(dry_run)))
        return {key: value for key, value in result.items() if value != []}

    def purge(
        self,
        predicate: str,
        *,
        dry_run: bool = False,
        confirm: Callable[[dict[str, Any]], bool] | None = None,
        message: str | None = None,
        author: str | None = None,
    ) -> dict[str, Any]:
        """Removes the matching rows for good, with every version that holds them.

        This cannot be undone. If a version holds such a row, `confirm` is asked first, with what a
        dry run reports. `messages` and `rules` list the texts that stay, and may quote the rows.
        """
        sql = _options.text("predicate", predicate)
        ask = None if confirm is None else lambda plan: bool(confirm(_parse(plan)))
        note = _options.note(message, author)
        result = self._change(lambda native: native.purge(sql, bool(dry_run), ask, note))
        if result["unchecked_files"]:
            unread = _display.listed(result["unchecked_files"], 5)
            warning = f"not read or removed, since a writer may be running: {unread}"
            warnings.warn(warning, stacklevel=2)
        return result

    def verify(
        self,
        *,
        all_versions: bool = False,
        drop_damaged: bool = False,
        repair_from: PathLike | None = None,
        copy_options: Mapping[str, str] | None = None,
        client: Client | None = None,
        dry_run: bool = False,
        message: str | None = None,
        author: str | None = None,
    ) -> dict[str, Any]:
        """Checks every byte of this version, and reports like `lance-nd verify --json`.

        `repair_from` names a copy, from which damaged and missing files are restored first.
        `drop_damaged` commits a version without the damaged rows, which a sync then brings back.
        """
        runner = _dask.runner(client, self._location)
        options = bool(all_versions), bool(drop_damaged), runner, bool(dry_run)
        note, copy = (
            _options.note(message, author),
            self._location.of_copy(repair_from, copy_options),
        )
        return self._change(lambda native: native.verify(*options, note, *copy))

    def copy(
        self,
        dest: PathLike,
        at: At | None = None,
        *,
        storage_options: Mapping[str, str] | None = None,
        dry_run: bool = False,
        message: str | None = None,
        author: str | None = None,
    ) -> dict[str, Any]:
        """Makes `dest` a checked copy of all versions and tags, and sends only what it lacks.

        With `at`, or from a handle that is checked out, it copies that version alone, without
        deleted rows or replaced values. `storage_options` are for `dest`, and by default the
        table's own. The result is what `lance-nd copy --json` reports.
        """
        path, storage = self._location.of_copy(os.fspath(dest), storage_options)
        version = None if at is None else _options.version_ref(at)
        note = _options.note(message, author)
        result = _parse(self._native.copy(path, version, storage, bool(dry_run), note))
        for warning in result["warnings"]:
            warnings.warn(warning, stacklevel=2)
        return result

    def versions(self) -> list[tuple[int, datetime]]:
        """The number and commit time of each version, oldest first."""
        return [(entry["version"], entry["timestamp"]) for entry in self.history()]

    def history(self) -> list[dict[str, Any]]:
        """What `lance-nd versions --json` reports."""
        entries = self._native.history()
        for entry in entries:
            entry["timestamp"] = _moment(entry["timestamp"])
        return entries

    def tags(self) -> dict[str, int]:
        """The version of each tag."""
        return {name: tag["version"] for name, tag in self.tag_details().items()}

    def tag_details(self) -> dict[str, dict[str, Any]]:
        """The `version`, `message` and `author` of each tag."""
        return _parse(self._native.tags())

    def tag(
        self,
        name: str,
        version: At | None = None,
        *,
        delete: bool = False,
        dry_run: bool = False,
        message: str | None = None,
        author: str | None = None,
    ) -> dict[str, int]:
        """Names this version, or another, and keeps it from cleanups. Returns all tags."""
        _options.text("name", name)
        if delete and version is not None:
            raise InvalidArgumentError("a tag is deleted by its name alone")
        tagged = self if version is None else self.checkout(version)
        if delete:
            self._native.delete_tag(name, bool(dry_run))
        else:
            tagged._native.create_tag(name, bool(dry_run), _options.note(message, author))
        try:
            tags = self.tags()
        except LanceNdError as error:
            done = f"the tag {name!r} is {'deleted' if delete else 'made'}"
            warnings.warn(f"{done}, but the tags cannot be listed: {error}", stacklevel=2)
            tags = {}
        tags[name] = tagged.version
        if delete:
            del tags[name]
        return tags

    def diff(
        self, from_version: At, to_version: At | None = None, key: str = "source_file"
    ) -> dict[str, Any]:
        """The rows added, removed and changed between two versions, by default up to this one."""
        later = self if to_version is None else self.checkout(to_version)
        return _parse(
            self.checkout(from_version)._native.diff(later._native, _options.text("key", key))
        )

    def pin(self, ttl: timedelta | float | str = 60, *, latest: bool = False) -> Pin:
        """Holds this version against cleanups in any process: `with table.pin(): ...`.

        The pin is renewed while this process lives, and expires `ttl` (a duration, or seconds)
        after its death. With `latest`, the handle first moves to the latest version, so that no
        cleanup can get in between. Whoever cannot write to the table gets a warning, and no hold.
        """
        seconds = math.ceil(_options.nanoseconds("ttl", ttl) / 1e9)
        with self._changing:
            self._native, native = self._native.pin(seconds, bool(latest))
            pin = Pin(native, self.version)
        if native.problem:
            warnings.warn(native.problem.decode(errors="replace"), stacklevel=2)
        return pin

    def checkout(self, version: At) -> Table:
        """A read-only handle on another version."""
        return Table(self._native.checkout(_options.version_ref(version)), self._location)

    def restore(
        self,
        version: At,
        dry_run: bool = False,
        *,
        message: str | None = None,
        author: str | None = None,
    ) -> dict[str, Any] | None:
        """Commits the content of an earlier version as a new one.

        A dry run returns what `lance-nd restore --dry-run --json` reports.
        """
        source = _options.version_ref(version)
        note = _options.note(message, author)
        result = self._change(lambda native: native.restore(source, bool(dry_run), note))
        return result if dry_run else None

    def refresh(self) -> None:
        """Moves this handle to the latest version."""
        with self._changing:
            self._native = self._native.latest()

    def _change(self, call: Callable[[_native.Table], tuple[_native.Table, str]]) -> dict[str, Any]:
        with self._changing:
            self._native, report = call(self._native)
        return _parse(report)

    def _snapshot(self) -> Snapshot:
        return Snapshot(self._native, self._location)

    def _facts(self, most_variables: int) -> dict[str, str]:
        variables = self.variables()
        return {
            "version": f"{self.version}, of {self.timestamp:%Y-%m-%d %H:%M:%S} UTC",
            "rows": str(self.count_rows()),
            "fragments": str(self.num_fragments),
            "values": "raw" if self.is_raw else "CF-decoded",
            "stats": "yes" if self.has_stats else "no",
            "variables": f"({len(variables)}) {_display.listed(variables, most_variables)}",
        }

    def __reduce__(self) -> tuple[Any, ...]:
        snapshot = self._snapshot()
        return _unpickle, (snapshot, snapshot.native.is_checked_out)

    def __repr__(self) -> str:
        return _display.as_text(self.uri, self._facts(most_variables=12))

    def _repr_html_(self) -> str:
        # Showing a table must be quick, and must not fail.
        if (
            self.count_rows() <= 100_000
            and self.num_fragments <= 100
            and len(self.variables()) <= 2000
        ):
            with contextlib.suppress(LanceNdError, OSError):
                return self.describe()._repr_html_()
        return _display.as_html(self.uri, self._facts(most_variables=200))


def verify(
    uri: PathLike,
    *,
    all_versions: bool = False,
    drop_damaged: bool = False,
    repair_from: PathLike | None = None,
    copy_options: Mapping[str, str] | None = None,
    storage_options: Mapping[str, str] | None = None,
    client: Client | None = None,
    dry_run: bool = False,
    message: str | None = None,
    author: str | None = None,
) -> dict[str, Any]:
    """`Table.verify` for the latest version, even if that is too damaged to open."""
    location = Location.of(uri, storage_options)
    storage, runner = dict(location.storage), _dask.runner(client, location)
    options = bool(all_versions), bool(drop_damaged), runner, bool(dry_run)
    note, copy = _options.note(message, author), location.of_copy(repair_from, copy_options)
    return _parse(_native.verify(native_path(uri), storage, *options, note, *copy))


def _unpickle(snapshot: Snapshot, is_checked_out: bool) -> Table:
    native = snapshot.native
    return Table(native if is_checked_out else native.changeable(), snapshot.location)
