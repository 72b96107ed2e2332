"""One large deflated file goes in and comes out, beside nccopy."""

import zlib
from collections.abc import Iterator
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Final

import netCDF4
import numpy as np

from clock import LANCE_ND, Clock, flush, require, run_command
from jobs import OURS, Bench, Contender, Goal, Job
from workloads import bytes_in, cached, grid

SIDE = 1024
DISTINCT_GRIDS = 23
LEVEL: Final = 1
NAMES = {"sst": "f4", "wind": "f4", "flag": "i1"}
STEP_BYTES = 9 * SIDE**2
LARGE_STEPS = 80
HUGE_STEPS = 2120  # Each variable then has more than 2^31 values.


def _values(name: str, step: int) -> np.ndarray:
    field = grid(step % DISTINCT_GRIDS + 100 * list(NAMES).index(name), SIDE, rounded=True)
    return field.astype(NAMES[name])


def _write(steps: int, path: Path) -> None:
    with netCDF4.Dataset(path, "w") as file:
        for dim, size in {"time": steps, "y": SIDE, "x": SIDE}.items():
            file.createVariable(dim, "i4", file.createDimension(dim, size))[:] = np.arange(size)
        for name, dtype in NAMES.items():
            dims, one_grid = ("time", "y", "x"), (1, SIDE, SIDE)
            file.createVariable(name, dtype, dims, "zlib", complevel=LEVEL, chunksizes=one_grid)
    # A few grids take turns, so that each is deflated only once.
    with import_module("h5py").File(path, "r+") as stored:
        for name in NAMES:
            for first in range(min(steps, DISTINCT_GRIDS)):
                shuffled = _values(name, first).reshape(-1, 1).view("u1").T.tobytes()
                chunk = zlib.compress(shuffled, LEVEL)
                for step in range(first, steps, DISTINCT_GRIDS):
                    stored[name].id.write_direct_chunk((step, 0, 0), chunk)


def _require_values(path: Path, steps: int) -> None:
    with netCDF4.Dataset(path) as file:
        file.set_auto_maskandscale(False)
        for name in NAMES:
            require(file[name].shape == (steps, SIDE, SIDE), f"{name} has its shape")
            for first in range(min(steps, DISTINCT_GRIDS)):
                expected = _values(name, first)
                for step in range(first, steps, DISTINCT_GRIDS):
                    require(np.array_equal(file[name][step], expected), f"{name} is equal")


def ingest(clock: Clock, file: Path, out: Path) -> None:
    clock.command_with_workers(LANCE_ND, "create", file, out)
    run_command("verify", out)


def export(clock: Clock, table: Path, out: Path, steps: int) -> None:
    clock.command_with_workers(LANCE_ND, "export", table, out)
    _require_values(next(out.glob("*.nc")), steps)


def nccopy(clock: Clock, file: Path, out: Path, *options: str) -> None:
    out.mkdir()
    clock.command_with_workers("nccopy", *options, file, out / "copy.nc", then=partial(flush, out))


def round_trip(clock: Clock, file: Path, out: Path, steps: int) -> int:
    clock.command_with_workers(LANCE_ND, "create", file, out / "table")
    seconds, peak_bytes = clock.seconds, clock.peak_bytes
    export(clock, out / "table", out / "files", steps)
    clock.figures = {"ingest seconds": seconds, "export seconds": clock.seconds}
    clock.seconds, clock.peak_bytes = seconds + clock.seconds, max(peak_bytes, clock.peak_bytes)
    return bytes_in(out / "table")


def jobs(bench: Bench) -> Iterator[Job]:
    def deflated(steps: int) -> Path:
        return cached(bench.inputs.folder / f"deflated-{steps}.nc", partial(_write, steps))

    def title(steps: int) -> str:
        return f"deflated file with {steps * STEP_BYTES / 1e9:.3g} GB of values"

    def inflated() -> Path:
        def make(path: Path) -> None:
            Clock(0).command("nccopy", "-d0", deflated(steps), path)

        return bench.store(f"inflated-{steps}.nc", make)

    def table() -> Path:
        return bench.table(f"large-{steps}", partial(run_command, "create", deflated(steps)))

    steps, huge = bench.count(LARGE_STEPS, 1), bench.count(HUGE_STEPS, 1)
    source = partial(deflated, steps)
    contenders = [Contender(OURS, ingest, source), Contender("nccopy", nccopy, source, ("-d0",))]
    goal = Goal("at least as fast as `nccopy -d0`", ("nccopy",), 1)
    yield Job("large-ingest", f"Ingest a {title(steps)}", contenders, [goal])

    contenders = [
        Contender(OURS, export, table, (steps,)),
        Contender("nccopy", nccopy, inflated, (f"-d{LEVEL}", "-s")),
    ]
    goal = Goal("at least as fast as `nccopy` deflates it", ("nccopy",), 1)
    yield Job("large-export", f"Export a {title(steps)}", contenders, [goal])

    contenders = [Contender(OURS, round_trip, partial(deflated, huge), (huge,))]
    goal = Goal("under 1 GiB for all processes", (), 2**30, metric="peak_bytes")
    yield Job("large-round-trip", f"Ingest and export a {title(huge)}", contenders, [goal])
