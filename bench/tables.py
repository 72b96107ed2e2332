"""What several families do to a Lance table."""

import os
import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa

import engines
from clock import CORES, flush

TARGET_FRAGMENT_BYTES = 128 * 2**20


def copy(table: Path, out: Path, link: bool = True) -> None:
    """A flushed copy to change. Links will do unless files are to be removed."""
    shutil.copytree(table, out, copy_function=os.link if link else shutil.copy2)
    flush(out)


def live_bytes(table: Path) -> int:
    """The size of the latest version's data files."""
    fragments = engines.pylance().dataset(table).get_fragments()
    files = (file for fragment in fragments for file in fragment.data_files())
    return sum((table / "data" / file.path).stat().st_size for file in files)


def attribute(table: Path, name: str) -> list[object]:
    """A global attribute of each row, as pylance reads it."""
    column = engines.pylance().dataset(table).to_table({"value": f"__global_attrs__.{name}"})
    return list(column["value"].to_pylist())


def pylance_compaction(table: Path, batch_size: int | None) -> dict[str, object]:
    """The options that aim pylance at fragments of our size, on all cores."""
    fragments = engines.pylance().dataset(table).get_fragments()
    rows = sum(fragment.physical_rows for fragment in fragments)
    return {
        "target_rows_per_fragment": round(TARGET_FRAGMENT_BYTES / (live_bytes(table) / rows)),
        "batch_size": batch_size,
        "num_threads": CORES,
        "compaction_mode": "try_binary_copy",
    }


def row(number: int, planes: dict[str, np.ndarray], attrs: dict[str, str] | None = None) -> object:
    """A row for our writer. Making it from an xarray dataset would take most of the run."""
    lance_nd = engines.lance_nd()
    variables = [
        lance_nd._native.Variable(name, ("y", "x"), plane.shape, pa.array(plane.ravel()), {}, False)
        for name, plane in planes.items()
    ]
    return lance_nd.NdRecordBatch(
        lance_nd._native.Row({"number": number} | (attrs or {}), variables, "")
    )


def small_plane(number: int) -> np.ndarray:
    return np.arange(64.0).reshape(8, 8) + number


def small_row(number: int) -> object:
    return row(number, {"value": small_plane(number)})
