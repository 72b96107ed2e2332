"""Years of small daily grids, opened in xarray as one cube."""

import warnings
from collections.abc import Iterator
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import netCDF4
import numpy as np

import engines
from clock import Clock, flush, require, run_command
from jobs import OURS, Bench, Contender, Goal, Job, faster

SHAPE = (32, 64)
FIRST_DAY = np.datetime64("1800-01-01", "ns")
PEERS = ("Zarr", "Icechunk")
# A store that grows day by day has a chunk for each. One that is written at once can do better.
YEARLY = ", yearly"
_BASE = np.random.default_rng(0).normal(15, 5, SHAPE).astype("f4")


def _coordinates() -> dict[str, np.ndarray]:
    return {"lat": np.linspace(-87, 87, SHAPE[0]), "lon": np.linspace(0, 354, SHAPE[1])}


def _grid(day: int) -> np.ndarray:
    noise = np.random.default_rng(day).standard_normal(SHAPE, "f4")
    return np.asarray((_BASE + noise).round(2))


def _write_files(count: int, has_own_epochs: bool, folder: Path) -> None:
    """libnetcdf writes the first. The others are that one with other bytes in place."""
    folder.mkdir()
    template = folder / "template"
    with netCDF4.Dataset(template, "w", format="NETCDF3_64BIT_OFFSET") as file:
        file.setncatts(
            {"title": "Daily temperatures", "Conventions": "CF-1.8", "date": "yyyy-mm-dd"}
        )
        for name, values in _coordinates().items():
            file.createDimension(name, len(values))
            file.createVariable(name, "f8", (name,))[:] = values
        file.createDimension("time", 1)
        file.createVariable("time", "f8", ("time",)).units = "days since 1800-01-01"
        file.createVariable("sst", "f4", ("time", "lat", "lon")).units = "degC"
        file["time"][:], file["sst"][:] = 0, _BASE
    header = template.read_bytes()[: -8 - _BASE.nbytes]
    template.unlink()
    for day in range(count):
        date = str(FIRST_DAY.astype("M8[D]") + day).encode()
        own = header.replace(b"1800-01-01", date) if has_own_epochs else header
        time = np.array(0 if has_own_epochs else day, ">f8")
        data = time.tobytes() + _grid(day).astype(">f4").tobytes()
        (folder / f"{date.decode()}.nc").write_bytes(own.replace(b"yyyy-mm-dd", date) + data)


def repository(path: Path, is_new: bool = False) -> Any:
    icechunk = import_module("icechunk")
    icechunk.set_logs_filter("error")
    storage = icechunk.local_filesystem_storage(str(path))
    return (icechunk.Repository.create if is_new else icechunk.Repository.open)(storage)


def _write_store(name: str, count: int, path: Path) -> None:
    times = FIRST_DAY + np.arange(count).astype("m8[D]")
    sst = (("time", "lat", "lon"), np.stack(list(map(_grid, range(count)))), {"units": "degC"})
    cube = engines.xarray().Dataset({"sst": sst}, {"time": times, **_coordinates()})
    lz4 = import_module("zarr").codecs.BloscCodec(cname="lz4", clevel=1, shuffle="shuffle")
    encoding = {
        "sst": {"chunks": (365 if name.endswith(YEARLY) else 1, *SHAPE), "compressors": lz4},
        "time": {"chunks": (count,)},
    }
    if name.startswith("Zarr"):
        with warnings.catch_warnings(action="ignore"):  # Consolidated metadata is not standard.
            cube.to_zarr(path, encoding=encoding)
    else:
        session = repository(path, is_new=True).writable_session("main")
        cube.to_zarr(session.store, encoding=encoding, consolidated=False)
        session.commit("Write the days")
    flush(path)


def opener(name: str) -> Any:
    """Imports the engine, off the clock."""
    xarray = engines.xarray()
    import_module("dask.array").ones(1).sum().compute()  # The first one imports more.
    if name.startswith(OURS):
        engines.lance_nd()
        return partial(xarray.open_dataset, engine=import_module("lance_nd.engine").LanceNdBackend)
    import_module("zarr")
    if name.startswith("Zarr"):
        return partial(xarray.open_dataset, engine="zarr")
    import_module("icechunk")

    def open_repository(path: Path, **options: Any) -> Any:
        store = repository(path).readonly_session("main").store
        return xarray.open_dataset(store, engine="zarr", consolidated=False, **options)

    return open_repository


def read_day(clock: Clock, path: Path, out: Path, name: str, count: int) -> None:
    open_cube, day = opener(name), count // 2
    with clock:
        cube = open_cube(path)
        found = cube["sst"].sel(time=FIRST_DAY + np.timedelta64(day, "D")).values
    require(cube.sizes["time"] == count and np.array_equal(found, _grid(day)), "it is that day")


def mean(clock: Clock, path: Path, out: Path, name: str, count: int) -> None:
    open_cube = opener(name)
    with clock:
        found = open_cube(path, chunks={})["sst"].mean("time").values
    expected = sum(_grid(day).astype("f8") for day in range(count)) / count
    require(np.allclose(found, expected, 0, 0.01), "it is the mean of all days")


def _source(bench: Bench, name: str, count: int) -> Path:
    if not name.startswith(OURS):
        return bench.peer_store(
            f"days-{count}-{name.replace(', ', '-')}", partial(_write_store, name, count)
        )
    has_own_epochs = name != OURS
    files = bench.store(
        f"days-{count}{'-own-epochs' * has_own_epochs}",
        partial(_write_files, count, has_own_epochs),
    )
    return bench.table(files.name, lambda out: run_command("create", files, out))


def jobs(bench: Bench) -> Iterator[Job]:
    def contenders(function: Any, count: int, *names: str) -> list[Contender]:
        return [
            Contender(name, function, partial(_source, bench, name, count), (name, count))
            for name in names
        ]

    count, own_epochs = bench.count(10_000, 20), f"{OURS}, a reference date for each file"
    yield Job(
        "cube-open",
        f"Open a cube of {count:,} days and read one",
        contenders(read_day, count, OURS, own_epochs, *PEERS),
        [Goal("within 2 × Zarr and Icechunk", PEERS, 2, "within")],
    )
    yield Job(
        "cube-open-long",
        f"Open a cube of {10 * count:,} days and read one",
        [*contenders(read_day, 10 * count, OURS), *contenders(read_day, count, *PEERS)],
        [Goal("within 12 × Zarr and Icechunk at a tenth of the days", PEERS, 12, "within")],
    )
    yearly = tuple(name + YEARLY for name in PEERS)
    yield Job(
        "cube-mean",
        f"Mean of a cube of {count:,} days, `chunks={{}}`",
        contenders(mean, count, OURS, *PEERS, *yearly),
        [
            faster(2, "Zarr and Icechunk, a chunk for each day", *PEERS),
            Goal("for scale: the same, a chunk for each year", yearly, None),
        ],
    )
