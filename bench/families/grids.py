"""A stack of large grids: few rows, and all the bytes in one variable."""

import hashlib
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import netCDF4
import numpy as np

import engines
import layout
import tables
from clock import LANCE_ND, Clock, flush, require, run_command
from grid_stores import (
    VARIABLE,
    Icechunk,
    Index,
    LanceNd,
    NetCdf4,
    Planes,
    Pylance,
    Raw,
    Settings,
    Store,
    TileDb,
    Zarr,
)
from jobs import OURS, TENTH, Bench, Contender, Goal, Job, faster, scaling

GRIDS_PER_FRAGMENT = 4
ALL: Index = (slice(None),)
Engine = tuple[type[Store], Settings]

# The winners among zstd 1 to 3 and Blosc's LZ4 and zstd, with and without shuffle, in chunks of a
# quarter of a grid to four grids. Shuffled LZ4 writes and reads fastest in every engine, and on
# unrounded grids no candidate is smaller. Lossy filters are not candidates.
_LZ4 = Settings("blosc_lz4", shuffle=True)
FAST: dict[str, Engine] = {
    "Zarr": (Zarr, _LZ4),
    "Icechunk": (Icechunk, _LZ4),
    "TileDB": (TileDb, replace(_LZ4, codec="lz4", chunks=(1, 128, 1024))),
    "netCDF4": (NetCdf4, replace(_LZ4, chunks=(1, 256, 1024))),
}
# Only zstd 3 without shuffle, Zarr's default, finds the repeats in rounded values: 40% against 75%.
SMALL: dict[str, Engine] = {"Zarr, zstd 3": (Zarr, Settings("zstd", level=3))}
# Faster to write and read than its default, LZ4 or zstd. A row a batch beats four.
PYLANCE: dict[str, Engine] = {"pylance": (Pylance, Settings(options={"compression": "none"}))}
DEFAULTS: dict[str, Engine] = {OURS: (LanceNd, Settings())}


def _rechunked(suffix: str, chunks: dict[str, tuple[int, int, int]]) -> dict[str, Engine]:
    return {
        f"{name}, {suffix}": (store, replace(settings, chunks=chunks[name]))
        for name, (store, settings) in FAST.items()
    }


# A whole series in one chunk. Narrower ones read no faster. Adding a grid rewrites every chunk.
SERIES = _rechunked("series", dict.fromkeys(FAST, (256, 32, 32)))
# The best that can grow a grid at a time, as a table does. Zarr's shards only slow this down.
TILES = _rechunked("tiles", dict.fromkeys(FAST, (1, 64, 64)))


def _require_equal(found: Planes, grids: Path, index: Index) -> None:
    expected = np.load(grids, mmap_mode="r")[index]
    is_equal = len(found) == len(expected) and all(map(np.array_equal, found, expected))
    require(is_equal, "the values are the grids'")


def _write_store(engine: Engine, grids: Path, out: Path) -> None:
    engine[0](out, engine[1]).write(np.load(grids))


def write(clock: Clock, grids: Path, out: Path, engine: Engine) -> None:
    store, values = engine[0](out, engine[1]), np.load(grids)
    with clock:
        store.write(values)
    del values
    _require_equal(store.read(ALL), grids, ALL)


def read(clock: Clock, path: Path, out: Path, engine: Engine, grids: Path, index: Index) -> None:
    store = engine[0](path, engine[1])
    if index == ALL:
        # A virtual machine hands idle memory back to its host, and takes long to get it again.
        np.ones(2 * grids.stat().st_size, "u1")
    with clock:
        found = store.read(index)
    _require_equal(found, grids, index)


def _require_rows(table: Path, grids: Path, numbers: list[int], is_ordered: bool = True) -> None:
    """pylance finds these grids in the table."""
    expected, found = np.load(grids, mmap_mode="r"), []
    columns = {"values": f"{VARIABLE}.`values`", "number": "__global_attrs__.number"}
    for batch in engines.pylance().dataset(table).to_batches(columns, batch_size=1):
        found.append(batch["number"][0].as_py())
        is_equal = np.array_equal(layout.values(batch["values"]), expected[found[-1]].ravel())
        require(is_equal, f"grid {found[-1]} has its values")
    require((found if is_ordered else sorted(found)) == numbers, "the rows are the expected ones")


def compact(clock: Clock, table: Path, out: Path, grids: Path, count: int, name: str) -> int:
    lance = engines.pylance()
    tables.copy(table, out)
    if name == "pylance":
        options = tables.pylance_compaction(out, batch_size=1)
        with clock:
            lance.dataset(out).optimize.compact_files(**options)
            flush(out)
    else:
        clock.command(LANCE_ND, "compact", out)
    fragments = lance.dataset(out).get_fragments()
    require(not any(fragment.num_deletions for fragment in fragments), "no deleted row is left")
    require(len(fragments) <= max(1, count / 16), "the fragments are merged")
    _require_rows(out, grids, [n for n in range(count) if n % 10], is_ordered=name != "pylance")
    return tables.live_bytes(out)


def copy(clock: Clock, table: Path, out: Path) -> None:
    clock.command("sh", "-c", 'cp -r --reflink=never "$0" "$1" && sync -f "$1"', table, out)
    require(subprocess.call(["diff", "-rq", table, out]) == 0, "the copy is equal")


def ingest(clock: Clock, folder: Path, out: Path, grids: Path, count: int) -> None:
    clock.command(LANCE_ND, "create", folder, out)
    _require_rows(out, grids, list(range(count)))


def scan(clock: Clock, table: Path, out: Path, grids: Path, count: int) -> None:
    lance_nd = engines.lance_nd()
    with clock:
        rows = lance_nd.open(table).scan()
        diagonals = [row[VARIABLE].to_numpy().diagonal().copy() for row in rows]
    expected = np.load(grids, mmap_mode="r")[:count].diagonal(axis1=1, axis2=2)
    require(np.array_equal(diagonals, expected), "the diagonals are the grids'")


def export(clock: Clock, table: Path, out: Path, grids: Path, count: int) -> None:
    clock.command(LANCE_ND, "export", table, out)
    found = []
    for path in sorted(out.iterdir()):
        with netCDF4.Dataset(path) as file:
            file.set_auto_maskandscale(False)
            found.append(file[VARIABLE][:])
    _require_equal(found, grids, (slice(count),))


@dataclass(frozen=True)
class _Stack:
    bench: Bench
    count: int
    side: int
    rounded: bool

    @property
    def kind(self) -> str:
        return "rounded" if self.rounded else "unrounded"

    @property
    def path(self) -> Path:
        return self.bench.inputs.grids_path(self.count, self.side, self.rounded)

    def grids(self) -> Path:
        return self.bench.inputs.grids(self.count, self.side, self.rounded)

    def store(self, engine: Engine) -> Path:
        kind, settings = engine
        grids = self.grids()
        if kind is Raw:
            return grids
        keep = self.bench.peer_store if issubclass(kind, Zarr | TileDb) else self.bench.store
        keep = self.bench.table if kind is LanceNd else keep
        digest = hashlib.sha1(repr(settings).encode()).hexdigest()[:8]
        name = f"{grids.stem}-{kind.__name__}-{digest}"
        return keep(name, partial(_write_store, engine, grids))

    def readers(self, by_name: dict[str, Engine], index: Index) -> list[Contender]:
        return [
            Contender(name, read, partial(self.store, engine), (engine, self.path, index))
            for name, engine in by_name.items()
        ]

    def fragmented(self, count: int) -> Path:
        """The first grids in small fragments, with every tenth deleted."""
        grids = np.load(self.grids(), mmap_mode="r")

        def make(out: Path) -> None:
            lance_nd = engines.lance_nd()
            for first in range(0, count, GRIDS_PER_FRAGMENT):
                with (lance_nd.append if first else lance_nd.create)(out) as writer:
                    for number in range(first, min(count, first + GRIDS_PER_FRAGMENT)):
                        writer.write(tables.row(number, {VARIABLE: grids[number]}))
            run_command("delete", out, "__global_attrs__.number % 10 = 0")

        return self.bench.table(f"{self.path.stem}-fragmented-{count}", make)

    def compactor(self, name: str, count: int) -> Contender:
        return Contender(name, compact, partial(self.fragmented, count), (self.path, count, name))

    def files(self, count: int) -> Path:
        self.grids()
        return self.bench.inputs.grid_files(count, self.side)

    def table_of_files(self, count: int) -> Path:
        files = self.files(count)
        return self.bench.table(files.name, lambda out: run_command("create", files, out))


def _against_peers(stack: _Stack) -> Iterator[Job]:
    grids, small = f"{stack.count} {stack.kind} grids", SMALL if stack.rounded else {}
    everyone = DEFAULTS | FAST | small | PYLANCE
    zarrs = ("Zarr", "Icechunk", *small)
    yield Job(
        f"grids-write-{stack.kind}",
        f"Write {grids}",
        [Contender(name, write, stack.grids, (engine,)) for name, engine in everyone.items()],
        [
            Goal("2 × any peer that is no larger", (*FAST, *small), 2, needs_no_larger=True),
            Goal("for scale: Zarr and Icechunk at their fastest", zarrs, None),
            Goal("no larger than they are", zarrs, 1, "within", "disk_bytes"),
        ],
    )
    yield Job(
        f"grids-read-{stack.kind}",
        f"Read {grids}",
        stack.readers(everyone, ALL),
        [faster(2, "the fastest compressed peer", *FAST, *small)],
    )
    point = (slice(None), stack.side // 3, stack.side * 2 // 3)
    # The others take minutes to write in tiles, and lose by far on rounded grids.
    tiles = TILES if stack.rounded else {name: TILES[name] for name in ("netCDF4, tiles",)}
    yield Job(
        f"grids-point-{stack.kind}",
        f"One point through {grids}",
        stack.readers(DEFAULTS | SERIES | tiles | {"Zarr": FAST["Zarr"]} | PYLANCE, point),
        [
            Goal("against its limit: one read, from a store chunked by series", (*SERIES,), None),
            faster(20, "the fastest compressed peer, in tiles of one grid", *tiles),
            Goal("for scale: Zarr as chunked for writing and reading", ("Zarr",), None),
            faster(50, "pylance"),
        ],
    )
    fragments = -(-stack.count // GRIDS_PER_FRAGMENT)
    yield Job(
        f"grids-compact-{stack.kind}",
        f"Compact {grids}, {fragments} fragments, 10% deleted",
        [
            stack.compactor(OURS, stack.count),
            Contender("cp and sync", copy, partial(stack.fragmented, stack.count)),
            stack.compactor("pylance", stack.count),
        ],
        [
            Goal("within 1.3 × a flushed copy", ("cp and sync",), 1.3, "within"),
            faster(5, "pylance"),
            Goal("under 256 MiB", (), 256 * 2**20, metric="peak_bytes"),
        ],
    )


def _scaling(stack: _Stack) -> Iterator[Job]:
    counts = {TENTH: stack.count // 10, OURS: stack.count // 10 * 10}
    sizes = f"{counts[TENTH]}, then {counts[OURS]} grids"
    for function, source in (
        (ingest, stack.files),
        (scan, stack.table_of_files),
        (export, stack.table_of_files),
    ):
        tenth, whole = (
            Contender(name, function, partial(source, count), (stack.path, count))
            for name, count in counts.items()
        )
        verb = function.__name__
        yield scaling(f"scale-grids-{verb}", f"{verb.title()} {sizes}", tenth, whole, True)
    tenth, whole = (stack.compactor(name, count) for name, count in counts.items())
    yield scaling("scale-grids-compact", f"Compact {sizes}", tenth, whole, True)


def jobs(bench: Bench) -> Iterator[Job]:
    count, side = bench.count(256, 20), 1024 if bench.scale >= 0.05 else 64
    rounded, unrounded = (_Stack(bench, count, side, kind) for kind in (True, False))
    yield from _against_peers(rounded)
    yield from _against_peers(unrounded)
    uncompressed: dict[str, Engine] = {
        OURS: (LanceNd, Settings(options={"compression": "none"})),
        "raw read": (Raw, Settings()),
    }
    yield Job(
        "grids-read-uncompressed",
        f'Read {count} grids, `compression="none"`',
        unrounded.readers(uncompressed, ALL),
        [Goal("within 1.3 × a raw read", ("raw read",), 1.3, "within")],
    )
    series = {name: SERIES[name] for name in ("Zarr, series", "netCDF4, series")}
    yield Job(
        "grids-read-one",
        "Read one rounded grid",
        rounded.readers(DEFAULTS | series | {"Zarr": FAST["Zarr"]}, (count // 2,)),
        [Goal("for scale: what chunking by series costs", tuple(series), None)],
    )
    yield from _scaling(rounded)
