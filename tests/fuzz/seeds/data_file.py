"""Small data files of one column, in each layout and encoding that we or pylance write."""

import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import lance.file
import numpy as np
import pyarrow as pa

from programs import succeed
from random_columns import OPTIONS, PATTERNS, VALUE_TYPES, offsets, values

LARGEST_SEED = 12_000


def column(name: str, array: pa.Array, keys: dict[str, str]) -> pa.Table:
    metadata = {f"lance-encoding:{key}": value for key, value in keys.items()}
    kind = array.type
    if pa.types.is_list(kind):
        kind = pa.list_(kind.value_field.with_metadata(metadata))
    return pa.table([array.cast(kind)], pa.schema([pa.field(name, kind, metadata=metadata)]))


def in_rows(items: pa.Array, rows: int) -> pa.Array:
    return pa.ListArray.from_arrays(offsets([len(items) // rows] * rows), items)


def columns_for_both() -> Iterator[pa.Table]:
    rng = np.random.default_rng(0)
    options = list(OPTIONS.values())
    for number, kind in enumerate(VALUE_TYPES):
        keys = {} if kind == pa.bool_() else options[number % len(options)]
        shape = kind if number % 3 == 0 else pa.list_(kind)
        yield column("v", values(rng, shape, 310, PATTERNS[number % 4]).slice(0, 40), keys)
    # Long enough for several chunks.
    for keys in options[:5]:
        yield column("v", in_rows(values(rng, pa.int16(), 4500, "runs"), 3), keys)
    yield column("v", in_rows(pa.array(np.arange(70_000, dtype="f4") // 900), 1), {})
    yield column("v", in_rows(pa.array(np.arange(3000, dtype="u4") % 7), 100), {})
    yield column("v", in_rows(pa.nulls(600, pa.int8()), 4), {})
    for constant in ("same", 1.5, True):
        yield column("v", pa.array([constant] * 9), {})


def columns_for_pylance() -> Iterator[pa.Table]:
    words = pa.array([f"station {n % 37} of the cruise {n}" for n in range(150)])
    yield column("v", words, {"compression": "fsst"})
    yield column("v", words, {"compression": "zstd", "structural-encoding": "fullzip"})
    yield column("v", pa.array(["a", None, "b"] * 9).dictionary_encode(), {})
    yield column("v", pa.array([[1, None], None, [2, 3]], pa.list_(pa.float32(), 2)), {})
    yield column("v", pa.array([[1.5] * 70] * 3, pa.list_(pa.float32(), 70)), {})
    yield column("v", pa.array([[1], None, []] * 900, pa.large_list(pa.int8())), {})
    yield column("v", pa.array([["x", "x"], None, ["x"]]), {})
    yield column("v", pa.nulls(3), {})


def write_with_ours(table: pa.Table, version: str, path: Path) -> None:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        with pa.ipc.new_file(scratch / "in.arrow", table.schema) as source:
            source.write_table(table, max_chunksize=60)
        succeed("write", scratch / "in.arrow", scratch / "t", version, program="table_driver")
        shutil.move(next((scratch / "t" / "data").iterdir()), path)


def write_with_pylance(table: pa.Table, version: str, path: Path) -> None:
    with lance.file.LanceFileWriter(str(path), table.schema, version=version) as writer:
        writer.write_batch(table)


def write(folder: Path) -> None:
    for number, table in enumerate(columns_for_both()):
        version = "2.1" if number % 5 == 4 else "2.2"
        write_with_ours(table, version, folder / f"ours-{number}")
        write_with_pylance(table, version, folder / f"lance-{number}")
    for number, table in enumerate(columns_for_pylance()):
        write_with_pylance(table, "2.2", folder / f"only-lance-{number}")
    for path in folder.iterdir():
        if path.stat().st_size > LARGEST_SEED:
            path.unlink()
