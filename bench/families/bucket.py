"""Tables on an S3 server, behind a proxy that adds the delay of a real one."""

import atexit
import contextlib
import functools
import importlib
import json
import os
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import engines
import layout
import tables
from clock import CORES, ROOT, Clock, require
from grid_stores import VARIABLE, Settings, Zarr
from jobs import OURS, Bench, Contender, Goal, Job, faster

# Whichever process loads these jobs asks no metadata service for keys.
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"

DELAY_SECONDS = 0.03
GRIDS_PER_FRAGMENT = 4
# pylance overlaps the reads of several batches, so it is at its best with all of them under way.
PYLANCE_SCAN = {"batch_size": 1, "batch_readahead": 64, "fragment_readahead": 16}

# With a request for each tile, smaller ones gain nothing and make Icechunk's manifest larger.
TILE_SIDE = 128
# Zarr's default is 10. From 64 on, the cores are busy.
ZARR_REQUESTS = 128


@functools.cache
def _server() -> tuple[Any, Any]:
    """The tests' server, directly and through their proxy. Both run until this process ends."""
    sys.path += [str(ROOT / "tests/python"), str(ROOT / "tests/python/support")]
    running = contextlib.ExitStack()
    atexit.register(running.close)
    direct = running.enter_context(importlib.import_module("cloud.servers").s3())
    proxy = importlib.import_module("cloud.proxy").Proxy(direct.port, delay=DELAY_SECONDS)
    return direct, direct.at_port(running.enter_context(proxy).port)


@functools.cache
def _upload(bench: Bench, count: int, side: int) -> Path:
    """Writes grids in small fragments, deletes every tenth, and gives a file that says where."""
    direct, delayed = _server()
    lance_nd, uri = engines.lance_nd(), direct.fresh().uri
    grids = np.load(bench.inputs.grids(count, side, True), mmap_mode="r")
    for first in range(0, count, GRIDS_PER_FRAGMENT):
        start = lance_nd.append if first else lance_nd.create
        with start(uri, storage_options=direct.options) as writer:
            for number in range(first, min(count, first + GRIDS_PER_FRAGMENT)):
                writer.write(tables.row(number, {VARIABLE: grids[number]}))
    writer.table.delete("__global_attrs__.number % 10 = 0")
    place = bench.table_path("bucket.json")
    place.write_text(json.dumps([uri, direct.options, delayed.options, writer.table.version]))
    return place


def _start(place: Path) -> tuple[str, dict[str, str], dict[str, str]]:
    """Takes the table back to how it was uploaded."""
    uri, direct, delayed, version = json.loads(place.read_text())
    engines.lance_nd().open(uri, direct).restore(version)
    return uri, direct, delayed


def _read_with_pylance(uri: str, options: dict[str, str], index: tuple[int, ...]) -> list[Any]:
    dataset = engines.pylance().dataset(uri, storage_options=options)
    batches = dataset.to_batches({"values": f"{VARIABLE}.`values`"}, **PYLANCE_SCAN)
    planes = (layout.values(batch["values"]) for batch in batches if batch.num_rows)
    return [plane.reshape(round(plane.size**0.5), -1)[index] for plane in planes]


def _require_live(found: Any, grids: Path, index: tuple[int, ...]) -> None:
    expected = [grid[index] for n, grid in enumerate(np.load(grids, mmap_mode="r")) if n % 10]
    require(np.array_equal(found, expected), "the values are the live grids'")


def read(clock: Clock, place: Path, out: Path, name: str, grids: Path, *index: int) -> int:
    uri, direct, delayed = _start(place)
    lance_nd, _ = engines.lance_nd(), engines.pylance()
    with clock:
        if name == OURS:
            found = lance_nd.open(uri, delayed).read(VARIABLE, index)
        else:
            found = _read_with_pylance(uri, delayed, index)
    _require_live(found, grids, index)
    return int(lance_nd.open(uri, direct).info()["bytes"])


def compact(clock: Clock, place: Path, out: Path, name: str, grids: Path) -> int:
    uri, direct, delayed = _start(place)
    lance_nd, lance = engines.lance_nd(), engines.pylance()
    with clock:
        if name == OURS:
            lance_nd.open(uri, delayed).compact()
        else:
            lance.dataset(uri, storage_options=delayed).optimize.compact_files(
                batch_size=1, num_threads=CORES, compaction_mode="try_binary_copy"
            )
    info = lance_nd.open(uri, direct).info()
    require([part["deleted_rows"] for part in info["fragments"]] == [0], "one fragment is left")
    _require_live(_read_with_pylance(uri, direct, ()), grids, ())
    return int(info["bytes"])


def _repository(uri: str, options: dict[str, str], is_new: bool = False) -> Any:
    icechunk = importlib.import_module("icechunk")
    icechunk.set_logs_filter("error")
    importlib.import_module("zarr").config.set({"async.concurrency": ZARR_REQUESTS})
    bucket, _, prefix = uri.removeprefix("s3://").partition("/")
    storage = icechunk.s3_storage(
        bucket=bucket,
        prefix=prefix,
        endpoint_url=options["endpoint"],
        region=options["region"],
        access_key_id=options["access_key_id"],
        secret_access_key=options["secret_access_key"],
        allow_http=True,
        force_path_style=True,
    )
    return (icechunk.Repository.create if is_new else icechunk.Repository.open)(storage)


def _write_tiles(grids: Path, uri: str, options: dict[str, str]) -> None:
    session = _repository(uri, options, is_new=True).writable_session("main")
    settings = Settings("blosc_lz4", shuffle=True, chunks=(1, TILE_SIDE, TILE_SIDE))
    Zarr(Path(), settings).fill(session.store, np.load(grids))
    session.commit("Write the grids")


def _upload_series(bench: Bench, name: str, count: int, side: int) -> Path:
    direct, delayed = _server()
    grids, uri = bench.inputs.grids(count, side, True), direct.fresh().uri
    if name == OURS:
        with engines.lance_nd().create(uri, storage_options=direct.options) as writer:
            for number, grid in enumerate(np.load(grids, mmap_mode="r")):
                writer.write(tables.row(number, {VARIABLE: grid}))
    else:
        bench.peers.call(_write_tiles, grids, uri, direct.options)
    place = bench.table_path(f"bucket-{name}.json")
    place.write_text(json.dumps([uri, delayed.options]))
    return place


def series(clock: Clock, place: Path, out: Path, name: str, grids: Path, *index: int) -> int:
    uri, delayed = json.loads(place.read_text())
    if name == OURS:
        lance_nd = engines.lance_nd()
        with clock:
            found = lance_nd.open(uri, delayed).read(VARIABLE, index)
    else:
        zarr, _ = map(importlib.import_module, ("zarr", "icechunk"))
        with clock:
            store = _repository(uri, delayed).readonly_session("main").store
            found = zarr.open_array(store, path=VARIABLE, mode="r")[:, *index]
    expected = np.load(grids, mmap_mode="r")[:, *index]
    require(np.array_equal(found, expected), "the values are the grids'")
    if name == OURS:
        return int(lance_nd.open(uri, delayed).info()["bytes"])
    return int(_repository(uri, delayed).chunk_storage_stats().native_bytes)


def _series_job(bench: Bench) -> Job:
    count, side = bench.count(1000, 20), 512 if bench.scale >= 0.05 else 64
    arguments = bench.inputs.grids_path(count, side, True), side // 3, side * 2 // 3
    return Job(
        "bucket-series",
        f"S3 with {1000 * DELAY_SECONDS:g} ms a request: one point through {count:,} grids",
        [
            Contender(
                one, series, partial(_upload_series, bench, one, count, side), (one, *arguments)
            )
            for one in (OURS, "Icechunk")
        ],
        [faster(2, "Icechunk in tiles", "Icechunk")],
    )


def jobs(bench: Bench) -> Iterator[Job]:
    count, side = bench.count(40, 20), 1024 if bench.scale >= 0.05 else 64
    grids, source = bench.inputs.grids_path(count, side, True), partial(_upload, bench, count, side)
    kinds: list[tuple[str, str, Callable[..., int], tuple[int, ...]]] = [
        ("scan", "scan", read, ()),
        ("point", "one point through", read, (side // 3, side * 2 // 3)),
        ("compact", "compact", compact, ()),
    ]
    for name, verb, function, index in kinds:
        yield Job(
            f"bucket-{name}",
            f"S3 with {1000 * DELAY_SECONDS:g} ms a request: {verb} {count} grids",
            [Contender(one, function, source, (one, grids, *index)) for one in (OURS, "pylance")],
            [Goal("at least as fast as pylance", ("pylance",), 1)],
        )
    yield _series_job(bench)
