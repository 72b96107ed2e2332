"""Deletion files of both kinds, each after the header that its fuzzer describes."""

import struct
import tempfile
from pathlib import Path

import lance
import numpy as np
import pyarrow as pa

IS_BITMAP, IS_OURS = 1, 2

# Lance writes a bitmap for many rows, and Roaring has a container for sparse and dense ones.
DELETIONS = [
    (10, "n = 3"),
    (300, "n % 3 = 0"),
    (70_000, "n < 9000 OR n % 7000 = 1"),
    (200_000, "n % 38 = 0"),
]


def runs_bitmap(runs: list[tuple[int, int]]) -> bytes:
    """One container of runs (start, length), which Lance reads but does not write."""
    count = sum(length for _, length in runs)
    words = [word for start, length in runs for word in (start, length - 1)]
    return struct.pack(f"<IBHHH{len(words)}H", 12347, 1, 0, count - 1, len(runs), *words)


def plain_arrow_file(rows: list[int]) -> bytes:
    """Like ours, which are not compressed."""
    table = pa.table({"row_id": pa.array(rows, pa.uint32())})
    sink = pa.BufferOutputStream()
    with pa.ipc.new_file(sink, table.schema) as writer:
        writer.write_table(table, max_chunksize=3)
    return bytes(sink.getvalue())


def write(folder: Path) -> None:
    seeds = [
        (IS_BITMAP, 5000, 1003, runs_bitmap([(2, 3), (70, 1000)])),
        (IS_OURS, 50, 5, plain_arrow_file([1, 2, 3, 9, 49])),
    ]
    for rows, predicate in DELETIONS:
        with tempfile.TemporaryDirectory() as scratch:
            dataset = lance.write_dataset(pa.table({"n": np.arange(rows)}), scratch)
            dataset.delete(predicate)
            (path,) = Path(scratch, "_deletions").iterdir()
            flags = IS_BITMAP if path.suffix == ".bin" else 0
            seeds.append((flags, rows, rows - dataset.count_rows(), path.read_bytes()))
    for number, (flags, rows, deleted, content) in enumerate(seeds):
        (folder / str(number)).write_bytes(struct.pack("<BII", flags, rows, deleted) + content)
