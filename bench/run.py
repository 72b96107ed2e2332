"""Measures lance-nd beside its peers, in one run. See docs/performance.md for the method."""

import argparse
import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import lance
import netCDF4
import numpy as np

from measure import Run, bytes_in, describe, median, ours, peak_mib, peer

ROOT = Path(__file__).resolve().parents[1]
GRID_SIDE = 1024
GRIDS_PER_FRAGMENT = 4
TABLE_BYTES = 2**30

Row = tuple[str, str, str, str, str]


def verdict(goal: str, is_met: bool) -> str:
    return f"{goal}: {'met' if is_met else 'MISSED'}"


def speed_row(job: str, own: list[Run], name: str, other: list[Run], goal: int) -> Row:
    ratio = median(other) / median(own)
    return (
        job,
        describe(own),
        f"{name} {describe(other)}",
        f"{ratio:.1f} x",
        verdict(f"{goal} x", ratio >= goal),
    )


def profiles(folder: Path, scratch: Path, runs: int) -> Iterator[Row]:
    files = list(folder.rglob("*.nc"))
    table = scratch / "profiles.lance"
    own, other = [], []
    for _ in range(runs):
        shutil.rmtree(table, ignore_errors=True)
        own.append(ours("create", folder, table))
        other.append(peer("load", folder))
    if lance.dataset(table).to_table().num_rows != len(files):
        raise SystemExit("the table does not have a row for each file")
    yield speed_row(f"Ingest {len(files)} profiles", own, "xarray, only loading:", other, 15)
    stored, original = bytes_in(table), sum(file.stat().st_size for file in files)
    yield (
        "Their size",
        f"{stored / 1e6:.2f} MB",
        f"the files: {original / 1e6:.2f} MB",
        f"1/{original / stored:.1f}",
        verdict("1/5", 5 * stored <= original),
    )


def write_grid(path: Path, number: int) -> None:
    """A smooth field with noise, unrounded."""
    axis = np.linspace(0, 6, GRID_SIDE, dtype="f4")
    noise = np.random.default_rng(number).standard_normal((GRID_SIDE, GRID_SIDE), dtype="f4")
    with netCDF4.Dataset(path, "w", format="NETCDF3_64BIT_OFFSET") as file:
        file.number = np.int32(number)
        file.createDimension("y", GRID_SIDE)
        file.createDimension("x", GRID_SIDE)
        field = 15 + 10 * np.outer(np.sin(axis + number / 50), np.cos(axis)) + noise / 10
        file.createVariable("sst", "f4", ("y", "x"))[:] = field


def make_grid_table(table: Path, scratch: Path) -> None:
    """Appends small fragments until they add up to 1 GiB on disk."""
    files = [scratch / f"grid-{i}.nc" for i in range(GRIDS_PER_FRAGMENT)]
    number = 0
    while number == 0 or bytes_in(table / "data") < TABLE_BYTES:
        for offset, file in enumerate(files):
            write_grid(file, number + offset)
        ours("append" if number else "create", *files, table)
        number += len(files)


def grid_digests(table: Path) -> list[bytes]:
    batches = lance.dataset(table).to_batches(["sst"], batch_size=1, batch_readahead=2)
    return [
        hashlib.sha1(batch[0].field("values").flatten().to_numpy().data).digest()
        for batch in batches
    ]


def compaction(job: str, table: Path, scratch: Path, runs: int) -> Iterator[Row]:
    expected = grid_digests(table)
    fragments = len(lance.dataset(table).get_fragments())
    measured: dict[str, list[Run]] = {"ours": [], "reencode": [], "copy": []}
    for run in range(runs):
        for name, results in measured.items():
            copy = shutil.copytree(table, scratch / "copy.lance", copy_function=os.link)
            results.append(ours("compact", copy) if name == "ours" else peer(name, copy))
            if len(lance.dataset(copy).get_fragments()) > fragments / 4:
                raise SystemExit(f"{name} did not compact the table")
            if run == 0:
                found = grid_digests(copy)
                # Lance may move the rows that it rewrites.
                if found != expected if name == "ours" else sorted(found) != sorted(expected):
                    raise SystemExit(f"{name} changed the rows")
            shutil.rmtree(copy)
    own = measured.pop("ours")
    mode, other = min(measured.items(), key=lambda entry: median(entry[1]))
    yield speed_row(job, own, f"pylance ({mode}):", other, 2)
    yield (
        "  its peak memory",
        f"{peak_mib(own):.0f} MiB",
        f"pylance: {peak_mib(other):.0f} MiB",
        "",
        verdict("400 MiB", peak_mib(own) < 400),
    )


def grids(scratch: Path, runs: int) -> Iterator[Row]:
    table = scratch / "grids.lance"
    make_grid_table(table, scratch)
    fragments = len(lance.dataset(table).get_fragments())
    size = bytes_in(table / "data") / 2**30
    yield from compaction(
        f"Compact {size:.2f} GiB of grids, {fragments} fragments", table, scratch, runs
    )
    ours("delete", table, "__global_attrs__.number % 10 = 0")
    yield from compaction("The same with a tenth deleted", table, scratch, runs)


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument(
        "--profiles",
        type=Path,
        default=ROOT.parent / "shared/data/argo",
        metavar="DIR",
        help="a folder of Argo profile files",
    )
    parser.add_argument("--runs", type=int, default=3, help="of each job (default 3)")
    parser.add_argument("--only", choices=["profiles", "grids"])
    options = parser.parse_args()
    rows: list[Row] = [("Job", "lance-nd", "Peer", "Ratio", "Goal")]
    # In the build folder, since the system's temporary folder may be in memory.
    with tempfile.TemporaryDirectory(prefix="bench-", dir=ROOT / "build") as scratch:
        if options.only != "grids" and not options.profiles.is_dir():
            print(f"Skipping the profiles: there is no {options.profiles}; give --profiles DIR.")
        elif options.only != "grids":
            print("Measuring the profiles; xarray takes a while.", flush=True)
            rows += profiles(options.profiles, Path(scratch), options.runs)
        if options.only != "profiles":
            print("Measuring the grids; this needs 3 GiB of disk.", flush=True)
            rows += grids(Path(scratch), options.runs)
    print(
        f"\n{os.cpu_count()} cores, pylance {lance.__version__}; medians of {options.runs} runs\n"
    )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print(
            "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()
        )


if __name__ == "__main__":
    main()
