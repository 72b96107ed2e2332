"""The peers' side of the benchmark: peers.py JOB PATH prints the seconds that the job took."""

import os
import sys
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import lance
import netCDF4  # noqa: F401 - xarray would import it on the clock.
import xarray as xr

TARGET_BYTES = 128 * 2**20


def load_with_xarray(folder: Path) -> None:
    warnings.simplefilter("ignore")
    for path in sorted(folder.rglob("*.nc")):
        xr.load_dataset(path)


def compact_with_pylance(table: Path, mode: str) -> None:
    before = set(table.rglob("*"))
    dataset = lance.dataset(table)
    stored = sum(path.stat().st_size for path in (table / "data").iterdir())
    rows = sum(fragment.physical_rows for fragment in dataset.get_fragments())
    dataset.optimize.compact_files(
        target_rows_per_fragment=round(TARGET_BYTES / (stored / rows)),
        batch_size=4,
        num_threads=os.cpu_count(),
        compaction_mode=mode,
    )
    # Lance does not flush what it writes, and we do.
    new = set(table.rglob("*")) - before
    for path in new | {path.parent for path in new}:
        descriptor = os.open(path, os.O_RDONLY)
        os.fsync(descriptor)
        os.close(descriptor)


JOBS: dict[str, Callable[[Path], None]] = {
    "load": load_with_xarray,
    "reencode": partial(compact_with_pylance, mode="reencode"),
    "copy": partial(compact_with_pylance, mode="try_binary_copy"),
}

if __name__ == "__main__":
    start = time.perf_counter()
    JOBS[sys.argv[1]](Path(sys.argv[2]))
    print(time.perf_counter() - start)
