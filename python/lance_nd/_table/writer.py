"""Adds rows to a table."""

from __future__ import annotations

import contextlib
import sys
import threading
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, TypeGuard

from .. import _native, _options
from .._errors import LanceNdError, SchemaMismatchError, TableNotFoundError
from .._location import Location, native_path
from .._rows import nd_arrow
from .._rows.rows import NdArray, NdRecordBatch
from .._typing import ArrowData, Casting, ColumnOptions, Mode, OnDrop, PathLike
from .table import Table

if TYPE_CHECKING:
    import xarray as xr


def _is_xarray(data: object, class_name: str) -> bool:
    # Whoever has such an object has imported xarray.
    return "xarray" in sys.modules and isinstance(data, getattr(sys.modules["xarray"], class_name))


def _is_dataset(data: object) -> TypeGuard[xr.Dataset]:
    return _is_xarray(data, "Dataset")


def _items(data: object) -> Sequence[object]:
    is_list = isinstance(data, Sequence) and not isinstance(data, str | bytes)
    return data if is_list else [data]  # type: ignore[return-value]


def _row(item: object) -> _native.Row:
    if _is_dataset(item):
        item = NdRecordBatch.from_xarray(item)
    if isinstance(item, NdRecordBatch):
        return item._row
    raise TypeError(
        f"cannot write a {type(item).__name__}; give an xarray.Dataset, an NdRecordBatch, a "
        "sequence of those, or nd-arrow data"
    )


def _groups(data: object, chunks: list[str] | None) -> Iterator[list[_native.Row]]:
    """The rows of one `write`, in the groups that are held in memory at once."""
    if chunks is not None:
        datasets = [item for item in _items(data) if _is_dataset(item)]
        if len(datasets) != len(_items(data)):
            raise TypeError("chunks= needs xarray datasets")
        from .._xarray.chunks import ChunkedDataset

        checked = [ChunkedDataset(dataset, chunks) for dataset in datasets]
        return ([row] for dataset in checked for row in dataset.rows())
    # xarray's classes offer Arrow data too, but as plain columns.
    is_xarray = _is_xarray(data, "DataArray") or _is_dataset(data)
    if nd_arrow.is_arrow(data) and not is_xarray and not isinstance(data, NdRecordBatch | NdArray):
        return map(nd_arrow.to_rows, nd_arrow.batches(data))
    return iter([[_row(item) for item in _items(data)]])


class Writer:
    """Adds rows in one new version. Nobody sees them before `finish`.

    As a context manager it finishes on success and aborts on an exception.
    """

    def __init__(self, uri: PathLike, options: _native.WriteOptions) -> None:
        self.table: Table | None = None
        self._location = Location.of(uri, options.storage)
        self._sink: _native.RowSink | None = _native.RowSink(native_path(uri), options)
        self._lock = threading.RLock()
        self._gave_up = False

    def write(
        self,
        data: xr.Dataset | NdRecordBatch | Sequence[xr.Dataset | NdRecordBatch] | ArrowData,
        chunks: Iterable[str] | None = None,
        on_drop: OnDrop = "warn",
    ) -> None:
        """Adds a row for each dataset, or for each Dask chunk along the dimensions in `chunks`.

        Data that is refused adds no row, and the writer carries on. If a chunked dataset or an
        Arrow stream fails after its first rows, or on Ctrl+C, the writer aborts. `on_drop` has no
        effect, since no variable is dropped.
        """
        _options.require_one_of("on_drop", on_drop, ("warn", "raise", "ignore"))
        self._open_sink()
        has_written = False
        try:
            for rows in _groups(data, _options.names(chunks)):
                self._write_rows(rows)
                has_written = True
        except BaseException as error:
            with self._lock:
                if self._sink is not None and (has_written or not isinstance(error, Exception)):
                    self._gave_up = True
                    self.abort()
            raise

    def finish(self) -> Table:
        """Commits the rows and closes the writer."""
        with self._lock:
            sink, self._sink = self._open_sink(), None
            try:
                self.table = Table(sink.finish(), self._location)
            finally:
                sink.abort()
            return self.table

    def abort(self) -> None:
        """Closes the writer and leaves the table as it was."""
        with self._lock:
            sink, self._sink = self._open_sink(), None
            sink.abort()

    def __enter__(self) -> Writer:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *details: object) -> None:
        if error_type is not None:
            if self._sink is not None:
                self.abort()
        elif self._sink is not None or self._gave_up:
            self.finish()

    def _open_sink(self) -> _native.RowSink:
        sink = self._sink
        if sink is None:
            reason = ": a write ended partway, so nothing was committed" if self._gave_up else ""
            raise LanceNdError(f"writer is closed{reason}")
        return sink

    def _write_rows(self, rows: list[_native.Row]) -> None:
        with self._lock:
            sink = self._open_sink()
            if any(_native.is_raw_record(row.record) != sink.is_raw for row in rows):
                raise SchemaMismatchError(
                    "a table holds raw NetCDF values or decoded ones, never both; "
                    + ("add files with ingest()" if sink.is_raw else "write row.to_xarray()")
                )
            sink.write(rows)


def _parallelism(wanted: int | None) -> int:
    """The library takes 0 for "not given". A caller's 0 acts as 1."""
    if wanted is None:
        return 0
    return min(max(_options.count("write_parallelism", wanted), 1), 2**31 - 1)


def _check_unused(defer_promotion: bool) -> None:
    if defer_promotion:
        message = "defer_promotion has no effect: widening is always part of the write's one commit"
        warnings.warn(message, UserWarning, stacklevel=3)


def create(
    uri: PathLike,
    mode: Mode = "create",
    column_defaults: ColumnOptions | None = None,
    column_options: Mapping[str, ColumnOptions] | None = None,
    stats: bool | None = None,
    target_fragment_bytes: int | None = None,
    write_parallelism: int | None = None,
    casting: Casting = "no",
    storage_options: Mapping[str, str] | None = None,
    defer_promotion: bool = False,
    group_variables: bool = False,
    group_memory_bytes: int | None = None,
    *,
    message: str | None = None,
    author: str | None = None,
) -> Writer:
    """Starts a new table, or with `mode="overwrite"` a version that replaces all rows.

    `stats` are off in a new table, and an overwrite keeps them as they are.
    """
    _options.require_one_of("mode", mode, ("create", "overwrite"))
    _check_unused(defer_promotion)
    options = _options.write_options(**locals())
    if stats is None and mode == "overwrite":
        with contextlib.suppress(TableNotFoundError):
            stats = Table.open(uri, storage_options).has_stats
    options.stats = bool(stats)
    options.write_parallelism = _parallelism(write_parallelism)
    return Writer(uri, options)


def append(
    uri: PathLike,
    column_options: Mapping[str, ColumnOptions] | None = None,
    target_fragment_bytes: int | None = None,
    write_parallelism: int | None = None,
    casting: Casting = "no",
    storage_options: Mapping[str, str] | None = None,
    defer_promotion: bool = False,
    group_variables: bool = False,
    group_memory_bytes: int | None = None,
    *,
    message: str | None = None,
    author: str | None = None,
) -> Writer:
    """Starts adding rows to a table."""
    _check_unused(defer_promotion)
    options = _options.write_options(**locals())
    options.write_parallelism = _parallelism(write_parallelism)
    return Writer(uri, options)
