"""A table of very many fragments, each with one small row, or with a few hundred to sort."""

import contextlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

import engines
import tables
from clock import CORES, LANCE_ND, Clock, require, run_command
from jobs import OURS, Bench, Contender, Goal, Job, at_two_sizes


def _write_fragments(count: int, out: Path) -> None:
    with engines.lance_nd().create(out, target_fragment_bytes=1) as writer:
        for number in range(count):
            writer.write(tables.small_row(number))
    require(writer.table.num_fragments == count, "each row has a fragment")


def _write_shuffled(count: int, rows: int, out: Path) -> None:
    """Sorted by `number`, the rows of each fragment spread over the whole table."""
    lance_nd, random = engines.lance_nd(), np.random.default_rng(0)
    for index, numbers in enumerate(random.permutation(count * rows).reshape(count, rows).tolist()):
        with (lance_nd.append if index else lance_nd.create)(out) as writer:
            writer.write([tables.row(one, {"value": random.random((8, 8))}) for one in numbers])


def sort(clock: Clock, table: Path, out: Path, count: int, rows: int) -> None:
    """The fragments keep their size, and so about their number."""
    target = tables.live_bytes(table) // count
    tables.copy(table, out)
    clock.command(LANCE_ND, "compact", out, "--sort-by", "number", "--target-size", target)
    require(tables.attribute(out, "number") == list(range(count * rows)), "the rows are sorted")


def scan(clock: Clock, table: Path, out: Path, count: int) -> None:
    lance_nd = engines.lance_nd()
    with clock:
        rows = list(lance_nd.open(table).scan())
    expected = [tables.small_plane(number) for number in range(count)]
    require(np.array_equal([row["value"].to_numpy() for row in rows], expected), "rows are whole")


def find_one(clock: Clock, table: Path, out: Path, count: int) -> None:
    lance_nd, number = engines.lance_nd(), count // 2
    with clock:
        rows = list(lance_nd.open(table).scan(filter=f"number = {number}"))
    found = [row["value"].to_numpy() for row in rows]
    require(np.array_equal(found, [tables.small_plane(number)]), "it is that row")


def append(clock: Clock, table: Path, out: Path, count: int) -> None:
    lance_nd, row = engines.lance_nd(), tables.small_row(count)
    tables.copy(table, out)
    with clock, lance_nd.append(out) as writer:
        writer.write(row)
    last = engines.pylance().dataset(out).take([count], ["__global_attrs__"])
    require(last[0][0]["number"].as_py() == count, "the row is added")


def compact(clock: Clock, table: Path, out: Path, count: int) -> int:
    tables.copy(table, out)
    clock.command(LANCE_ND, "compact", out, "--target-size", tables.TARGET_FRAGMENT_BYTES)
    require(len(engines.pylance().dataset(out).get_fragments()) == 1, "one fragment is left")
    require(tables.attribute(out, "number") == list(range(count)), "the rows are in order")
    return tables.live_bytes(out)


def verify(clock: Clock, table: Path, out: Path, count: int, on_dask: bool) -> None:
    """Each fragment is a task with next to no work, so on Dask this times the tasks themselves."""
    from distributed import Client

    lance_nd = engines.lance_nd()
    with contextlib.ExitStack() as running:
        client = None
        if on_dask:
            local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
            client = running.enter_context(Client(n_workers=CORES, threads_per_worker=1, **local))
            client.run(exec, "import lance_nd")
        with clock:
            result = lance_nd.verify(table, client=client)
    require(result["ok"] and result["files_checked"] == count + 2, "each file is checked")


def jobs(bench: Bench) -> Iterator[Job]:
    least, rows = bench.count(1000, 2), bench.count(300, 4)

    def small(count: int) -> Path:
        return bench.store(f"fragments-{count}", partial(_write_fragments, count))

    def on_small(function: Callable[..., int | None], name: str, count: int) -> Contender:
        return Contender(name, function, partial(small, count), (count,))

    def sorter(name: str, count: int) -> Contender:
        write = partial(_write_shuffled, count, rows)
        table = partial(bench.store, f"shuffled-{count}x{rows}", write)
        return Contender(name, sort, table, (count, rows))

    def write_sorted(out: Path) -> None:
        tables.copy(small(10 * least), out)
        run_command("compact", out, "--sort-by", "number", "--target-size", 1)

    for function in (scan, append, compact):
        name, title = f"scale-fragments-{function.__name__}", f"fragments: {function.__name__}"
        yield at_two_sizes(name, title, least, partial(on_small, function))
    title = f"fragments of {rows} rows: `compact --sort-by`"
    yield at_two_sizes("scale-fragments-sort", title, bench.count(30, 2), sorter)
    in_order, unsorted = partial(bench.table, "sorted-fragments", write_sorted), f"{OURS}, unsorted"
    yield Job(
        "fragments-filter",
        f"One row out of {10 * least:,} sorted fragments",
        [
            Contender(OURS, find_one, in_order, (10 * least,)),
            on_small(find_one, unsorted, 10 * least),
        ],
        [Goal("for scale: before the sort, when all are opened", (unsorted,), None)],
    )
    source = partial(small, least)
    alone = f"{OURS} without Dask"
    yield Job(
        "dask-tasks",
        f"Verify {least:,} one-row fragments on Dask, a task each",
        [Contender(name, verify, source, (least, name == OURS)) for name in (OURS, alone)],
        [Goal("for scale: in one process", (alone,), None)],
    )
