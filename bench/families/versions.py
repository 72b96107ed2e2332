"""A long history. Each version replaces the one row of the last, or else appends a row."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from functools import partial
from pathlib import Path

import engines
import tables
from clock import Clock, flush, require
from jobs import OURS, Bench, Contender, Goal, Job, at_two_sizes, faster
from workloads import files_in

UNLINK_THREADS = 64


def _write_history(count: int, out: Path) -> None:
    for number in range(count):
        with engines.lance_nd().create(out, "overwrite" if number else "create") as writer:
            writer.write(tables.small_row(number))


def _write_appends(count: int, out: Path) -> None:
    """Each manifest lists one more fragment, so together they grow with the square of `count`."""
    lance_nd = engines.lance_nd()
    for number in range(count):
        with (lance_nd.append if number else lance_nd.create)(out) as writer:
            writer.write(tables.small_row(number))


def info(clock: Clock, table: Path, out: Path, count: int) -> None:
    lance_nd = engines.lance_nd()
    with clock:
        found = lance_nd.open(table).info()
    freed = lance_nd.open(table).cleanup_old_versions(timedelta(0), dry_run=True)["bytes_removed"]
    require(found["reclaimable_bytes"] == freed > 0, "it knows what a cleanup would free")


def purge(clock: Clock, table: Path, out: Path, count: int) -> None:
    """Of the newest row, so that the time is that of the search, and not of `unlink`."""
    lance_nd = engines.lance_nd()
    tables.copy(table, out)
    with clock:
        result = lance_nd.open(out).purge(f"number = {count - 1}")
    require(result["removed_versions"] == [count], "only the newest version held the row")
    kept = tables.attribute(table, "number")[:-1]
    # A purge of the only row takes its names away too.
    left = tables.attribute(out, "number") if engines.pylance().dataset(out).count_rows() else []
    require(left == kept, "the other rows are left")


def versions(clock: Clock, table: Path, out: Path, count: int, with_pylance: bool) -> None:
    engine = engines.pylance() if with_pylance else engines.lance_nd()
    with clock:
        found = engine.dataset(table).versions() if with_pylance else engine.open(table).history()
    numbers = [entry["version"] for entry in found if entry["timestamp"]]
    require(numbers == list(range(1, count + 1)), "all versions are listed, with their times")


def cleanup(clock: Clock, table: Path, out: Path, count: int, with_pylance: bool) -> None:
    engine = engines.pylance() if with_pylance else engines.lance_nd()
    tables.copy(table, out, link=False)
    with clock:
        (engine.dataset if with_pylance else engine.open)(out).cleanup_old_versions(timedelta(0))
        if with_pylance:
            flush(out)
    require(len(engines.pylance().dataset(out).versions()) == 1, "one version is left")
    require(len(list((out / "data").iterdir())) == 1, "one data file is left")
    require(tables.attribute(out, "number") == [count - 1], "the last row is left")


def unlink(clock: Clock, table: Path, out: Path) -> None:
    """Only removes as many files, on as many threads as we do. No cleanup can do with less."""
    tables.copy(table, out, link=False)
    files = list(files_in(out))
    with clock, ThreadPoolExecutor(UNLINK_THREADS) as pool:
        shares = (files[first::UNLINK_THREADS] for first in range(UNLINK_THREADS))
        list(pool.map(lambda share: list(map(os.unlink, share)), shares))
    require(not list(files_in(out)), "no file is left")


def append(clock: Clock, table: Path, out: Path, count: int, with_pylance: bool) -> None:
    lance_nd, row = engines.lance_nd(), tables.small_row(count)
    tables.copy(table, out)
    with clock, lance_nd.append(out) as writer:
        writer.write(row)
    require(tables.attribute(out, "number") == [count - 1, count], "the row is added")


def jobs(bench: Bench) -> Iterator[Job]:
    tenth = bench.count(1000, 2)
    whole = 10 * tenth

    def contender(function: Callable[..., None], name: str, count: int) -> Contender:
        source = partial(bench.store, f"versions-{count}", partial(_write_history, count))
        return Contender(name, function, source, (count, name == "pylance"))

    for function in (versions, cleanup):
        contenders = [contender(function, name, whole) for name in (OURS, "pylance")]
        goals = [faster(3, "pylance")]
        if function is cleanup:
            contenders.append(Contender("unlink alone", unlink, contenders[0].source))
            goals = [
                Goal("against its limit: only removing the files", ("unlink alone",), None),
                Goal("for scale: pylance", ("pylance",), None),
            ]
        yield Job(
            function.__name__, f"`{function.__name__}`, {whole:,} versions", contenders, goals
        )
    for name, function in (("list", versions), ("cleanup", cleanup), ("append", append)):
        title = f"versions: {name}"
        yield at_two_sizes(f"scale-versions-{name}", title, tenth, partial(contender, function))

    def on_history(job: Callable[..., None], kind: str, name: str, count: int) -> Contender:
        write = partial(_write_history if kind == "versions" else _write_appends, count)
        return Contender(name, job, partial(bench.store, f"{kind}-{count}", write), (count,))

    for kind, least in (("versions", tenth), ("appends", bench.count(300, 2))):
        for job in (info, purge):
            name, title = f"scale-{kind}-{job.__name__}", f"{kind}: {job.__name__}"
            yield at_two_sizes(name, title, least, partial(on_history, job, kind))
