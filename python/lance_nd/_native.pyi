from collections.abc import Callable, Sequence
from typing import Any, Final, Literal, Protocol

from ._typing import NumpyArray

__version__: str
MAX_VALUES: int
GLOBAL_ATTRS: str
STATS_PREFIX: str
ENCODING_ATTRIBUTE: str
CELL_PARTS: tuple[str, str, str, str]
NAME_KEY: bytes
RAW_KEY: bytes
EXTENSION_NAME_KEY: bytes
VARIABLE_EXTENSION: bytes
GLOBAL_ATTRS_EXTENSION: bytes
EXTENSION_METADATA_KEY: bytes
EXTENSION_METADATA: bytes
RECORD_VERSION: int
SOURCE_ATTRIBUTES: list[str]

class Runner(Protocol):
    slots: int
    def run(self, task: bytes, is_stopped: Callable[[], bool]) -> tuple[bool, bytes]: ...

class Array:
    type: Final[str]
    def writable_bytes(self) -> NumpyArray | None: ...
    def __arrow_c_array__(self, requested_schema: object = None) -> tuple[object, object]: ...

class Variable:
    def __init__(
        self,
        name: str,
        dims: Sequence[str],
        shape: Sequence[int],
        values: object,
        attrs: dict[str, Any],
        raw: bool,
        /,
    ) -> None: ...
    name: Final[str]
    dims: Final[list[str]]
    shape: Final[list[int]]
    raw: Final[bool]
    values: Final[Array]
    attrs: Final[dict[str, Any]]

class Row:
    def __init__(
        self, attrs: dict[str, Any], variables: Sequence[Variable], record: str, /
    ) -> None: ...
    attrs: Final[dict[str, Any]]
    variables: Final[list[Variable]]
    record: Final[str]

# The encoding record. A type is the name of an atomic one, or a place in `File.types`.
# An attribute that is just a name is text, which the row holds.
class FileAttribute:
    name: str
    type: str | int
    place: Literal["row", "encoding", "record", "hidden"]
    padding: int
    is_literal: bool
    packed: bytes
    # Without a value, the row holds it. The value of a "string" is that one string.
    def __init__(self, name: str, type: str | int, value: bytes | None = None, /) -> None: ...
    def strings(self) -> list[str]: ...
    def name_in_row(self, path: str, /) -> str: ...

class Group:
    attrs: list[str | FileAttribute]

class Dimension:
    name: str
    group: int
    size: int
    unlimited: bool
    def __init__(self, name: str, group: int, size: int, unlimited: bool, /) -> None: ...

class Member:
    name: str
    type: str | int
    value: bytes
    shape: list[int]
    def __init__(
        self, name: str, type: str | int, offset: int, shape: Sequence[int], /
    ) -> None: ...

class UserType:
    name: str
    kind: Literal["enum", "opaque", "vlen", "compound"]
    base: str | int
    size: int
    members: list[Member]
    # With a base it is a vlen, with members a compound, and with neither opaque.
    def __init__(
        self, name: str, size: int, base: str | None, members: list[Member], /
    ) -> None: ...

class Coding:
    dtype: str
    bounds_of: int | None
    raw: bool
    joined: bool
    is_time: bool
    is_packed: bool
    has_missing: bool
    has_fixes: bool
    def set_time(
        self, step_ns: int, epoch_day: int, ns_into_day: int, calendar: str, /
    ) -> None: ...
    def set_packing(self, scale: float, offset: float, /) -> None: ...
    def set_missing(self, value: bytes, /) -> None: ...

class FileVariable:
    name: str
    type: str | int
    group: int
    dims: list[int]
    attrs: list[str | FileAttribute]
    coding: Coding
    chunks: list[int]
    big_endian: bool
    filters: dict[int, list[int]]
    def __init__(
        self, name: str, type: str | int, coding: Coding, attrs: list[FileAttribute], /
    ) -> None: ...
    def set_storage(self, chunks: list[int], filters: list[tuple[int, list[int]]], /) -> None: ...

class File:
    is_hdf5: bool
    raw: bool
    groups: list[Group]
    dims: list[Dimension]
    types: list[UserType]
    def __init__(
        self,
        attrs: list[FileAttribute],
        dims: list[Dimension],
        types: list[UserType],
        variables: list[FileVariable],
        /,
    ) -> None: ...
    def variable(self, place: int, /) -> FileVariable: ...
    def group_path(self, group: int, /) -> str: ...
    def names_in_row(self) -> list[str]: ...

def read_record(text: str, /) -> File: ...
def write_record(file: File, /) -> str: ...
def is_raw_record(text: str, /) -> bool: ...
def restore_numbers(values: object, variable: FileVariable, /) -> Array: ...
def are_same_units(
    variable: str, first: dict[str, str], second: dict[str, str], /
) -> bool | None: ...
def are_time_units(units: str, /) -> bool: ...
def calendar_name(spelling: str, /) -> str: ...
def decode_times(
    variable: Variable, texts: dict[str, str], values: object, /
) -> tuple[Array, str] | None: ...
def unwritten_times(variable: Variable, record: str, /) -> list[int]: ...

class RowStream:
    def next_rows(self) -> list[tuple[tuple[int, int], Row]]: ...

class Note:
    def __init__(self, message: bytes, author: bytes, /) -> None: ...

class Pin:
    problem: Final[bytes]

class Table:
    @staticmethod
    def open(uri: bytes, storage: dict[str, str], at: int | str | None, /) -> Table: ...
    uri: Final[bytes]
    version: Final[int]
    timestamp_ns: Final[int]
    num_fragments: Final[int]
    num_rows: Final[int]
    has_stats: Final[bool]
    is_raw: Final[bool]
    is_checked_out: Final[bool]
    def variables(self) -> list[str]: ...
    def changeable(self) -> Table: ...
    def checkout(self, at: int | str, /) -> Table: ...
    def latest(self) -> Table: ...
    def count_rows(self, filter: str, prune: str, /) -> int: ...
    def scan(
        self,
        project: list[str] | None,
        filter: str,
        prune: str,
        limit: int | None,
        values: bool,
        batch_size: int | None,
        batch_size_bytes: int | None,
        order_by: list[str],
        /,
    ) -> RowStream: ...
    def info(self, target: int | None, /) -> str: ...
    def history(self) -> list[dict[str, Any]]: ...
    def export(
        self,
        folder: bytes,
        filter: str,
        project: list[str] | None,
        jobs: int,
        storage: dict[str, str],
        runner: Runner | None,
        skip_errors: bool,
        /,
    ) -> str: ...
    def delete(
        self, predicate: str, dry_run: bool, list_source_files: bool, note: Note, standing: bool, /
    ) -> tuple[Table, str]: ...
    def update(
        self,
        set: list[str],
        filter: str,
        where: str,
        standing: bool,
        dry_run: bool,
        note: Note,
        runner: Runner | None,
        /,
    ) -> tuple[Table, str]: ...
    def rename(
        self, old: str, new: str, dry_run: bool, note: Note, runner: Runner | None, /
    ) -> tuple[Table, str]: ...
    def drop(
        self, names: list[str], dry_run: bool, note: Note, runner: Runner | None, /
    ) -> tuple[Table, str]: ...
    def replace(self, filter: str, row: Row, dry_run: bool, note: Note, /) -> tuple[Table, str]: ...
    def delete_rule(self, id: int, dry_run: bool, note: Note, /) -> tuple[Table, str]: ...
    def rules(self) -> str: ...
    def purge(
        self, predicate: str, dry_run: bool, confirm: Callable[[str], bool] | None, note: Note, /
    ) -> tuple[Table, str]: ...
    def widen(self, variable: str, to: object, note: Note, /) -> Table: ...
    def add_stats(self, note: Note, /) -> Table: ...
    def preview_add_stats(self) -> int: ...
    def column_defaults(self) -> ColumnOptions: ...
    def set_column_defaults(self, defaults: ColumnOptions, note: Note, /) -> Table: ...
    def restore(self, at: int | str, dry_run: bool, note: Note, /) -> tuple[Table, str]: ...
    def compact(
        self,
        target_fragment_bytes: int | None,
        deleted_fraction: float | None,
        small_fraction: float | None,
        large_factor: float | None,
        cluster: bool,
        memory_limit: int | None,
        sort_by: list[str] | None,
        order_by: list[str],
        dry_run: bool,
        runner: Runner | None,
        note: Note,
        /,
    ) -> tuple[Table, str]: ...
    def cleanup(self, older_than_ns: int | None, keep: int | None, dry_run: bool, /) -> str: ...
    def verify(
        self,
        all_versions: bool,
        drop_damaged: bool,
        runner: Runner | None,
        dry_run: bool,
        note: Note,
        repair_from: bytes,
        repair_storage: dict[str, str],
        /,
    ) -> tuple[Table, str]: ...
    def copy(
        self,
        destination: bytes,
        at: int | str | None,
        storage: dict[str, str],
        dry_run: bool,
        note: Note,
        /,
    ) -> str: ...
    def pin(self, ttl_seconds: int, latest: bool, /) -> tuple[Table, Pin]: ...
    def tags(self) -> str: ...
    def create_tag(self, name: str, dry_run: bool, note: Note, /) -> None: ...
    def delete_tag(self, name: str, dry_run: bool, /) -> None: ...
    def diff(self, to: Table, key: str, /) -> str: ...

def verify(
    uri: bytes,
    storage: dict[str, str],
    all_versions: bool,
    drop_damaged: bool,
    runner: Runner | None,
    dry_run: bool,
    note: Note,
    repair_from: bytes,
    repair_storage: dict[str, str],
    /,
) -> str: ...

class Description:
    def __init__(self, table: Table, filter: str, /) -> None: ...
    def json(self) -> str: ...
    def page(self) -> str: ...
    def save_page(self, path: bytes, /) -> None: ...

class Stack:
    @staticmethod
    def open(table: Table, variable: str, filter: str, order_by: list[str], /) -> Stack: ...
    rows: Final[int]
    is_uniform: Final[bool]
    samples: Final[list[Row]]
    shapes: Final[list[list[int]]]
    def read_into(self, runs: Sequence[tuple[int, int, int]], out: NumpyArray, /) -> bool: ...

# The steps that plan a cube: include/lance_nd/cube.h. An address is a row's number in its fragment,
# plus that of the fragment shifted by ROW_BITS.
ROW_BITS: int

class RowKinds:
    @staticmethod
    def open(table: Table, filter: str, same_records: bool, /) -> RowKinds: ...
    @property
    def addresses(self) -> NumpyArray: ...
    @property
    def kinds(self) -> NumpyArray: ...
    @property
    def by_source(self) -> NumpyArray: ...
    @property
    def samples(self) -> list[Row]: ...
    def read_attribute(self, name: str, /) -> list[Array]: ...
    def number_cells(self, variable: str, /) -> NumpyArray: ...

class AxisPlan:
    positions: NumpyArray
    labels: NumpyArray
    tolerance: float
    spread: float
    farthest: tuple[int, int]

class Coverage:
    is_complete: bool
    overlap: tuple[int, int] | None

def read_joined_slices(
    table: Table,
    addresses: NumpyArray,
    variable: str,
    shape: Sequence[int],
    runs: Sequence[tuple[int, int, int]],
    record: str,
    /,
) -> list[Array]: ...
def merge_labels(
    labels: NumpyArray, lengths: NumpyArray, tolerance: tuple[float, float, float], /
) -> AxisPlan: ...
def concatenate_labels(labels: NumpyArray, lengths: NumpyArray, /) -> AxisPlan: ...
def find_coverage(
    rows: int, axes: Sequence[tuple[int, NumpyArray, NumpyArray, NumpyArray]], /
) -> Coverage: ...
def save_netcdf(
    header: Row,
    read: Callable[[int, list[int], list[int]], Any],
    path: bytes,
    storage: dict[str, str],
    /,
) -> None: ...
def history_line(command: str, table: str, version: str, request: str, /) -> str: ...
def period_of(text: str, calendar: str, /) -> tuple[tuple[int, int], tuple[int, int]]: ...
def is_longitude(name: str, attrs: dict[str, str], /) -> bool: ...
def did_you_mean(name: str, names: list[str], /) -> str: ...

class PointSet:
    @staticmethod
    def open(table: Table, select: list[str], where: str, filter: str, /) -> PointSet: ...
    def empty_batch(self) -> Array: ...
    def metadata(self) -> list[tuple[str, str]]: ...
    def read(self, columns: list[str], filter: bytes, /) -> PointStream: ...

class PointStream:
    def __init__(
        self,
        table: Table,
        select: list[str],
        where: str,
        filter: str,
        prune: str,
        order_by: list[str],
        group_by: list[str],
        limit: int | None,
        /,
    ) -> None: ...
    def metadata(self) -> list[tuple[str, str]]: ...
    def empty_batch(self) -> Array: ...
    def next_batch(self) -> Array | None: ...

class ColumnOptions:
    compression: str | None
    compression_level: int | None
    byte_stream_split: str | None
    rle_threshold: float | None
    structural_encoding: str | None

class WriteOptions:
    stats: bool
    raw: bool
    storage: dict[str, str]
    group_variables: bool
    group_memory_bytes: int
    column_defaults: ColumnOptions
    column_options: dict[str, ColumnOptions]
    target_fragment_bytes: int
    write_parallelism: int
    note: Note
    def __init__(self, mode: str, casting: str, /) -> None: ...

class RowSink:
    def __init__(self, uri: bytes, options: WriteOptions, /) -> None: ...
    is_raw: Final[bool]
    def write(self, rows: Sequence[Row], /) -> None: ...
    def finish(self) -> Table: ...
    def abort(self) -> None: ...

class LoadOptions:
    write: WriteOptions
    engine: str
    engine_options: dict[str, str]
    require: str
    skip_errors: bool
    min_age_ns: int
    commit_every: int
    memory_limit: int
    split_bytes: int
    force_removal: bool
    bring_back: bool
    bring_back_purged: bool
    keep_missing: bool
    compact: bool
    dry_run: bool
    def __init__(self, write: WriteOptions, jobs: int, file_attribute: str, /) -> None: ...
    def exclude(self, glob: bytes, /) -> None: ...

def sql_name(name: str, /) -> str: ...
def parse_age(text: str, /) -> int: ...
def use_python(program: bytes, /) -> None: ...
def ingest(
    files: Sequence[bytes], uri: bytes, options: LoadOptions, runner: Runner | None, /
) -> tuple[str, list[bytes]]: ...
def sync(
    files: Sequence[bytes], uri: bytes, options: LoadOptions, runner: Runner | None, /
) -> tuple[str, list[bytes]]: ...
def with_source_options(table: dict[str, str], sources: dict[str, str], /) -> dict[str, str]: ...
def tie_options_to_cloud(storage: dict[str, str], uri: bytes, /) -> dict[str, str]: ...
def run_task(task: bytes, uri: bytes, storage: dict[str, str], /) -> bytes: ...
