"""A backup: the first copy of a table, and the next one after an append."""

import os
import subprocess
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import engines
import tables
from clock import Clock, flush, require, run_command
from jobs import OURS, Bench, Contender, Goal, Job
from workloads import files_in


def _sizes(table: Path) -> dict[str, int]:
    """Without the files that only a copy has."""
    names = (name for name in files_in(table) if not name.endswith((".txt", ".lease")))
    return {os.path.relpath(name, table): os.path.getsize(name) for name in names}


def first_copy(clock: Clock, table: Path, out: Path) -> None:
    lance_nd = engines.lance_nd()
    with clock:
        lance_nd.open(table).copy(out)
    require(_sizes(out) == _sizes(table), "the copy has all files")
    require(lance_nd.verify(out)["ok"], "the copy is sound")


def copy_with_cp(clock: Clock, table: Path, out: Path) -> None:
    with clock:
        # A backup that shares its blocks with the table is none.
        subprocess.run(["cp", "-r", "--reflink=never", table, out], check=True)
        flush(out)
    require(_sizes(out) == _sizes(table), "the copy has all files")


def second_copy(clock: Clock, table: Path, out: Path) -> int:
    lance_nd, source, backup = engines.lance_nd(), out / "table", out / "backup"
    tables.copy(table, source)
    lance_nd.open(source).copy(backup)
    before = _sizes(source)
    with lance_nd.append(source, casting="auto") as writer:
        writer.write(tables.small_row(0))
    new = sum(size for name, size in _sizes(source).items() if name not in before)
    with clock:
        sent: int = lance_nd.open(source).copy(backup)["bytes_copied"]
    require(_sizes(backup) == _sizes(source), "the copy has all files")
    clock.figures = {"sent": sent / new}
    return sent


def sample_tables(bench: Bench) -> Iterator[tuple[str, int, Callable[[], Path]]]:
    """A large table of grids and one of profiles, each with its name and its number of rows."""

    def ingested(folder: Callable[[], Path]) -> Path:
        files = folder()
        return bench.table(f"ingested-{files.name}", partial(run_command, "create", files))

    grids, profiles = bench.count(256, 4), bench.count(100_000, 5)
    side = 1024 if bench.scale >= 0.05 else 64
    yield "grids", grids, partial(ingested, partial(bench.inputs.grid_files, grids, side))
    yield "profiles", profiles, partial(ingested, partial(bench.inputs.profiles, profiles))


def jobs(bench: Bench) -> Iterator[Job]:
    for name, count, table in sample_tables(bench):
        yield Job(
            f"copy-first-{name}",
            f"First copy of a table of {count:,} {name}",
            [Contender(OURS, first_copy, table), Contender("cp", copy_with_cp, table)],
            [Goal("within 1.3 × a flushed `cp -r`", ("cp",), 1.3, "within")],
        )
        yield Job(
            f"copy-second-{name}",
            f"Second copy of {count:,} {name}, after one append",
            [Contender(OURS, second_copy, table)],
            [Goal("sends at most 1 × the new files", (), 1, figure="sent")],
        )
