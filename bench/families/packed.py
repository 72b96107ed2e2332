"""A year of a daily product as archives have it: packed, with a land mask, and deflated."""

import multiprocessing
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import netCDF4
import numpy as np

from clock import CORES, LANCE_ND, Clock, flush, require, run_command
from jobs import OURS, Bench, Contender, Goal, Job, faster
from workloads import PACKED_FILL, PACKED_OFFSET, PACKED_SCALE, bytes_in, packed_day

from .cubes import PEERS, opener, repository

Shape = tuple[int, int]


def _stored(path: Path) -> np.ndarray:
    with netCDF4.Dataset(path) as file:
        file.set_auto_maskandscale(False)
        return np.asarray(file["sst"][0])


def _unpacked(day: int, shape: Shape) -> np.ndarray:
    packed = packed_day(day, shape)
    return np.where(packed == PACKED_FILL, np.nan, packed * PACKED_SCALE + PACKED_OFFSET)


def _write_store(name: str, folder: Path, shape: Shape, out: Path) -> None:
    """Processes inflate the files, while Zarr's threads compress a month of them."""
    files, zarr = sorted(folder.iterdir()), import_module("zarr")
    with multiprocessing.get_context("fork").Pool(CORES) as pool:
        days = pool.imap(_stored, files, chunksize=4)
        session = None if name == "Zarr" else repository(out, True).writable_session("main")
        array = zarr.open_group(session.store if session else out).create_array(
            "sst",
            shape=(len(files), *shape),
            dtype="i2",
            chunks=(1, *shape),
            compressors=zarr.codecs.BloscCodec(cname="zstd", clevel=1, shuffle="shuffle"),
            dimension_names=("time", "lat", "lon"),
            attributes={
                "scale_factor": float(PACKED_SCALE),
                "add_offset": float(PACKED_OFFSET),
                "_FillValue": int(PACKED_FILL),
            },
            config={"write_empty_chunks": True},
        )
        for first in range(0, len(files), 30):
            array[first : first + 30] = np.stack([next(days) for _ in files[first : first + 30]])
    if session:
        session.commit("Write the days")
    flush(out)


def _require_days(cube: Any, count: int, shape: Shape) -> None:
    days = range(0, count, max(1, count // 5))
    are_close = (np.allclose(cube[day], _unpacked(day, shape), equal_nan=True) for day in days)
    require(len(cube) == count and all(are_close), "the days have the files' values")


def ingest(clock: Clock, folder: Path, out: Path, name: str, count: int, shape: Shape) -> None:
    open_cube = opener(name)
    if name == OURS:
        clock.command(LANCE_ND, "create", folder, out)
    else:
        with clock:
            _write_store(name, folder, shape, out)
    clock.figures = {"size": bytes_in(out) / bytes_in(folder)}
    _require_days(open_cube(out)["sst"], count, shape)


def compress_with_pcodec(clock: Clock, folder: Path, out: Path) -> int:
    """Lance has this codec only in its unstable file version, so its size is our limit."""
    pcodec = import_module("pcodec")
    days = [_stored(path).ravel() for path in sorted(folder.iterdir())]
    with clock:
        packed = [pcodec.standalone.simple_compress(day, pcodec.ChunkConfig()) for day in days]
    are_equal = map(np.array_equal, map(pcodec.standalone.simple_decompress, packed), days)
    require(all(are_equal), "the days come back")
    return sum(map(len, packed))


def read(clock: Clock, path: Path, out: Path, name: str, count: int, shape: Shape) -> None:
    open_cube = opener(name)
    with clock:
        found = open_cube(path)["sst"].values
    _require_days(found, count, shape)


def _write_mean(count: int, shape: Shape, out: Path) -> None:
    np.save(out, sum(_unpacked(day, shape).astype("f8") for day in range(count)) / count)


def mean(clock: Clock, path: Path, out: Path, name: str, answer: Path) -> None:
    open_cube = opener(name)
    with clock:
        found = open_cube(path, chunks={})["sst"].mean("time").values
    expected = np.load(answer)
    require(np.allclose(found, expected, 0, 0.01, equal_nan=True), "it is the mean of all days")


def jobs(bench: Bench) -> Iterator[Job]:
    count, shape = bench.count(365, 4), (720, 1440) if bench.scale >= 0.05 else (36, 72)
    files = partial(bench.inputs.packed_days, count, shape)

    answer = bench.inputs.folder / f"packed-mean-{count}x{shape[0]}.npy"

    def store(name: str) -> Path:
        bench.store(answer.name, partial(_write_mean, count, shape))
        if name == OURS:
            return bench.table(files().name, partial(run_command, "create", files()))
        return bench.peer_store(
            f"{files().name}-{name}", partial(_write_store, name, files(), shape)
        )

    def job(key: str, verb: str, function: Callable[..., None], *goals: Goal) -> Job:
        contenders = [
            Contender(
                name,
                function,
                files if function is ingest else partial(store, name),
                (name, answer) if function is mean else (name, count, shape),
            )
            for name in (OURS, *PEERS)
        ]
        speed = faster(3, "Zarr and Icechunk", *PEERS)
        return Job(f"packed-{key}", f"{verb} {count} packed days", contenders, [speed, *goals])

    ingestion = job(
        "ingest",
        "Ingest",
        ingest,
        Goal("at most 1.05 × the deflated files' size", (), 1.05, figure="size"),
        Goal("for scale: their size", PEERS, None, metric="disk_bytes"),
        Goal("against its limit: the size with Pcodec", ("Pcodec",), None, metric="disk_bytes"),
    )
    ingestion.contenders.append(Contender("Pcodec", compress_with_pcodec, files))
    yield ingestion
    yield job("read", "Read", read)
    yield job("mean", "Dask mean of", mean)
