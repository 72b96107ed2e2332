"""`Table.points`: points as a dataset of pyarrow's, which is how DuckDB and Polars push down."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds

from .. import _native
from .._snapshot import Snapshot


class PointScan:
    """Some columns of the points that pass a filter. Each call reads them anew."""

    def __init__(
        self, points: _native.PointSet, schema: pa.Schema, columns: list[str], filter: pc.Expression
    ) -> None:
        self._points, self._columns, self._filter = points, columns, filter
        self.dataset_schema = schema

    @property
    def projected_schema(self) -> pa.Schema:
        return pa.schema(
            map(self.dataset_schema.field, self._columns), self.dataset_schema.metadata
        )

    def _batches(self, columns: list[str]) -> Iterator[pa.RecordBatch]:
        _, (serialised,) = self._filter.__reduce__()
        stream = self._points.read(columns, serialised.to_pybytes())
        return map(pa.record_batch, iter(stream.next_batch, None))

    def to_batches(self) -> Iterator[pa.RecordBatch]:
        return self._batches(self._columns)

    def to_reader(self) -> pa.RecordBatchReader:
        batches = self.to_batches()  # First, since it says best which name is wrong.
        return pa.RecordBatchReader.from_batches(self.projected_schema, batches)

    def to_table(self) -> pa.Table:
        return self.to_reader().read_all()

    def count_rows(self) -> int:
        return sum(batch.num_rows for batch in self._batches([]))

    def head(self, num_rows: int) -> pa.Table:
        batches = []
        for batch in self.to_batches():
            batches.append(batch.slice(0, max(num_rows, 0)))
            if (num_rows := num_rows - batch.num_rows) <= 0:
                break
        return pa.Table.from_batches(batches, self.projected_schema)

    def take(self, indices: Any) -> pa.Table:
        return self.to_table().take(indices)


class Points(ds.UnionDataset):  # type: ignore[misc]
    """The points of a query on one version of a table, to be read any number of times.

    DuckDB finds it by the name of its variable. Polars takes it in `scan_pyarrow_dataset`.
    """

    def __init__(self, snapshot: Snapshot, select: list[str], where: str, filter: str) -> None:
        self._arguments = (snapshot, select, where, filter)
        self._native = _native.PointSet.open(snapshot.native, select, where, filter)
        self._filter = pc.scalar(True)
        schema = pa.record_batch(self._native.empty_batch()).schema
        schema = schema.with_metadata(dict(self._native.metadata()))
        # Arrow's own engine looks past `scanner`. It must fail on this rather than find no points.
        format = ds.IpcFileFormat()
        unreadable = ds.FileSystemDataset([format.make_fragment(pa.py_buffer(b""))], schema, format)
        super().__init__(schema, [unreadable])

    def scanner(
        self,
        columns: Sequence[str] | None = None,
        filter: pc.Expression | None = None,
        *_tuning: Any,
        **_named_tuning: Any,
    ) -> PointScan:
        """Options such as `batch_size` change nothing."""
        if not isinstance(columns, list | tuple | None):
            raise TypeError(f"columns must be a list of names, not {type(columns).__name__}")
        names = self.schema.names if columns is None else list(columns)
        return PointScan(self._native, self.schema, names, self._narrowed(filter))

    def _narrowed(self, filter: pc.Expression | None) -> pc.Expression:
        if not isinstance(filter, pc.Expression | None):
            raise TypeError("this filter is an expression of pyarrow's; SQL goes to Table.points")
        return self._filter if filter is None else self._filter & filter

    def filter(self, expression: pc.Expression) -> Points:
        narrower = copy.copy(self)
        narrower._filter = self._narrowed(expression)
        return narrower

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.scanner().to_reader().__arrow_c_stream__(requested_schema)

    def __reduce__(self) -> tuple[Any, ...]:
        return Points, self._arguments, (self._filter,)

    def __setstate__(self, state: tuple[pc.Expression]) -> None:
        (self._filter,) = state

    def __repr__(self) -> str:
        columns = ", ".join(f"{field.name}: {field.type}" for field in self.schema)
        return f"<lance_nd points of version {self._arguments[0].native.version}: {columns}>"
