"""A year of cron: new files arrive each night, a sync follows, and then a cleanup."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import engines
import tables
from clock import Clock, require
from jobs import OURS, Bench, Contender, Goal, Job
from workloads import files_in

WINDOW_NIGHTS = 14
FIRST_MONTH = 31
FEW_PROFILES_A_NIGHT = 27
MANY_PROFILES_A_YEAR = 100_000


def _sizes(table: Path) -> dict[str, int]:
    return {name: os.path.getsize(name) for name in files_in(table)}


def year(clock: Clock, folder: Path, out: Path, nights: int) -> int:
    lance_nd, files = engines.lance_nd(), sorted(folder.rglob("*.nc"))
    archive, uri, each = out / "archive", out / "table", len(files) // nights
    archive.mkdir(parents=True)
    written: dict[str, int] = {}
    versions, most_held = [0] * WINDOW_NIGHTS, 0.0
    with clock:
        for night in range(nights):
            for number in range(night * each, (night + 1) * each):
                os.link(files[number], archive / f"{number:06}.nc")
            versions.append(lance_nd.sync(archive, uri)["version"])
            table, held = lance_nd.open(uri), _sizes(uri)
            written |= held
            live = table.info()["bytes"]
            if night >= min(FIRST_MONTH, nights - 1):
                most_held = max(most_held, sum(held.values()) / live)
            # The nights pass in seconds, so the window is counted in versions.
            table.cleanup_old_versions(keep=versions[-1] - versions[-1 - WINDOW_NIGHTS] + 1)
    sources = [str(archive / f"{number:06}.nc") for number in range(nights * each)]
    require(tables.attribute(uri, "source_file") == sources, "the rows are the files")
    require(table.verify()["ok"], "the table is sound")
    clock.figures = {
        "written": sum(written.values()) / live,
        "held": most_held,
        "fragments": table.num_fragments,
    }
    return int(live)


def jobs(bench: Bench) -> Iterator[Job]:
    nights = bench.count(365, 9)
    goals = [
        Goal("writes at most 6 × the live data", (), 6, figure="written"),
        Goal("holds at most 2.5 × after the first month", (), 2.5, figure="held"),
        Goal("ends with at most 40 fragments", (), 40, figure="fragments"),
    ]
    few, many = bench.count(FEW_PROFILES_A_NIGHT, 1), bench.count(MANY_PROFILES_A_YEAR, nights)
    arrivals: dict[str, tuple[str, Callable[[], Path]]] = {
        "small-grids": ("a grid of 256 × 256", partial(bench.inputs.grid_files, nights, 256)),
        "grids": ("a grid of 1024 × 1024", partial(bench.inputs.grid_files, nights, 1024)),
        "profiles": (f"{many // nights} profiles", partial(bench.inputs.profiles, many)),
        "few-profiles": (f"{few} profiles", partial(bench.inputs.profiles, nights * few)),
    }
    for name, (what, folder) in arrivals.items():
        contender = Contender(OURS, year, folder, (nights,))
        yield Job(f"nights-{name}", f"{nights} nightly syncs of {what}", [contender], goals)
