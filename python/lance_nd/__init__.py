"""Archives of NetCDF files as one versioned Lance table."""

# The native module needs Arrow's libraries, which pyarrow loads.
import pyarrow  # noqa: F401

from ._errors import (
    CommitConflictError,
    CommitUnknownError,
    CorruptError,
    InvalidArgumentError,
    InvalidTableError,
    LanceNdError,
    SchemaMismatchError,
    TableExistsError,
    TableNotFoundError,
    VersionNotFoundError,
)
from ._native import __version__
from ._rows.rows import NdArray, NdRecordBatch
from ._table.ingest import ingest, sync
from ._table.pin import Pin
from ._table.table import Scanner, Table, verify
from ._table.writer import Writer, append, create
from ._typing import ArrowData, Casting, ColumnOptions, Mode, OnDrop

open = Table.open

__all__ = [
    "ArrowData",
    "Casting",
    "ColumnOptions",
    "CommitConflictError",
    "CommitUnknownError",
    "CorruptError",
    "InvalidArgumentError",
    "InvalidTableError",
    "LanceNdError",
    "Mode",
    "NdArray",
    "NdRecordBatch",
    "OnDrop",
    "Pin",
    "Scanner",
    "SchemaMismatchError",
    "Table",
    "TableExistsError",
    "TableNotFoundError",
    "VersionNotFoundError",
    "Writer",
    "__version__",
    "append",
    "create",
    "ingest",
    "open",
    "sync",
    "verify",
]
