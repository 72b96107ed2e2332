"""Eight processes, two of them pylance, change one table at once.

LANCE_ND_COMMITS sets how many commits they make together.
"""

import json
import os
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import lance
import pyarrow as pa

from programs import cli, run
from tables import lance_ids, make_table, our_ids, write_file

COMMITS = int(os.environ.get("LANCE_ND_COMMITS", "160"))
WRITERS = 8


class Ours:
    def __init__(self, table, folder):
        self.table, self.folder = table, folder

    def append(self, numbers):
        # Each writer brings variables of its own, and new ones as it goes.
        names = ("temp", f"v{numbers[0] // 100_000}_{numbers[0] % 100_000 // 40}")
        files = [write_file(self.folder / f"{n}.nc", n, names=names) for n in numbers]
        cli("append", *files, self.table)
        return True

    def delete(self, number):
        assert cli("delete", self.table, f"__global_attrs__.id = {number}")["rows_deleted"] == 1
        return True

    def compact(self):
        return cli("compact", self.table, "--target-size", "64k")["fragments_removed"] > 0


class Pylance:
    """Lance gives up on some races, and says so; such a change is then not acknowledged."""

    def __init__(self, table):
        self.table = table

    def append(self, numbers):
        kind = pa.struct([("id", pa.int32())])
        field = lance.dataset(self.table).schema.field("__global_attrs__").with_type(kind)
        rows = pa.table([pa.array([{"id": n} for n in numbers], kind)], pa.schema([field]))
        return self._try(lambda dataset: dataset.insert(rows))

    def delete(self, number):
        return self._try(lambda dataset: dataset.delete(f"__global_attrs__.id = {number}"))

    def compact(self):
        before = lance.dataset(self.table).version
        results = []
        done = self._try(lambda dataset: results.append(dataset.optimize.compact_files()))
        return (
            done and results[0].fragments_removed > 0 and lance.dataset(self.table).version > before
        )

    def _try(self, change):
        try:
            change(lance.dataset(self.table))
        except (OSError, RuntimeError) as error:
            if not any(
                word in str(error).lower() for word in ("conflict", "contention", "concurrent")
            ):
                raise
            return False
        return True


def work(table, folder, writer_number):
    """Makes this writer's share of the commits, and returns the ids that it must have left."""
    writer = Pylance(table) if writer_number <= 2 else Ours(table, folder)
    rng = random.Random(writer_number)
    live, commits, next_id = [], 0, writer_number * 100_000
    while commits < COMMITS // WRITERS:
        choice = rng.random()
        if choice < 0.5 or not live:
            numbers = list(range(next_id, next_id + 3))
            next_id += 3
            done = writer.append(numbers)
            live += numbers if done else []
        elif choice < 0.85:
            number = rng.choice(live)
            done = writer.delete(number)
            live = [n for n in live if not (done and n == number)]
        else:
            done = writer.compact()
        commits += done
    return live


def test_every_acknowledged_change_is_there_exactly_once(tmp_path):
    table = make_table(tmp_path, [1])

    def start(number):
        command = [sys.executable, __file__, table, tmp_path, str(number)]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
        return json.loads(subprocess.check_output(command, env=environment))

    with ThreadPoolExecutor(WRITERS) as pool:
        expected = [0, *(n for live in pool.map(start, range(1, WRITERS + 1)) for n in live)]
    found = our_ids(table)
    assert sorted(found) == sorted(expected)
    assert lance_ids(table) == found
    assert len(cli("versions", table)) > COMMITS
    assert run("cleanup", table, "--keep", 1).returncode == 0
    assert lance_ids(table) == found


if __name__ == "__main__":
    print(json.dumps(work(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]))))
