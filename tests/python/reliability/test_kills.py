"""Kills real commands at random moments, beside readers, and compares each version with a model."""

import collections
import contextlib
import random
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

import lance

import lance_nd
from programs import BIN, cli, succeed
from reliability.states import IS_SOAK, ids_in, let_leases_expire, read_ids, read_with_lance
from tables import write_file

COMMANDS = (
    "append",
    "sync",
    "delete",
    "compact",
    "cleanup",
    "restore",
    "purge",
    "copy",
    "defaults",
    "update",
    "rename",
    "drop",
    "replace",
)
KILLS_OF_EACH = 300 if IS_SOAK else 8

# No command does these. The first line of output says that Python has finished starting.
SCRIPTS = {
    "defaults": """
import os, sys, lance_nd
table = lance_nd.open(sys.argv[1])
print(flush=True)
table.set_column_defaults({"compression": sys.argv[2]})
os._exit(0)
""",
    "replace": """
import os, sys, lance_nd
_, path, picked, name, mark = sys.argv
table = lance_nd.open(path)
row = next(table.scan(filter=picked)).to_xarray().assign({name: int(mark)})
print(flush=True)
table.replace(picked, row)
os._exit(0)
""",
}


@dataclass(frozen=True)
class Content:
    ids: tuple = ()
    deleted: frozenset = frozenset()
    purged: frozenset = frozenset()
    # Corrections give some rows a variable of this name. These are its values, by the rows' ids.
    variable: str = "mark"
    marks: dict = field(default_factory=dict)

    def without(self, ids):
        return replace(
            self,
            ids=tuple(number for number in self.ids if number not in ids),
            marks={number: mark for number, mark in self.marks.items() if number not in ids},
        )


def marks_in(table, variable):
    """No other variable may start like the marks."""
    return {
        (row.attrs["id"], name == variable): row[name].values[0].as_py()
        for row in table.scan()
        for name in row.keys()  # noqa: SIM118
        if name.startswith("mark")
    }


def stored_ids(path, version):
    """With those of deleted rows that the data files still have."""
    rows = lance.dataset(path, version).scanner(
        {"id": "__global_attrs__.id"}, with_row_id=True, include_deleted_rows=True
    )
    return set(rows.to_table()["id"].to_pylist())


class Archive:
    """A table and its model. Each plan gives a command, and the content that it must leave."""

    def __init__(self, folder, rng):
        self.folder, self.rng = folder, rng
        self.table = folder / "t.lance"
        self.next_id = 0
        self.name_of, self.files = {}, {}
        self.names = [f"{slot:02}.nc" for slot in range(12)]
        first = self.new_files(3)
        cli("create", *first.values(), self.table)
        self.contents = {1: Content(tuple(first))}
        self.listed = [1]

    @property
    def latest(self):
        return self.contents[max(self.contents)]

    def new_files(self, count):
        numbers = range(self.next_id, self.next_id + count)
        self.next_id += count
        names = ("temp", f"v{self.rng.randrange(6)}")
        return {n: write_file(self.folder / f"appended/{n:06}.nc", n, names=names) for n in numbers}

    def some_ids(self, share):
        ids = self.latest.ids
        return set(self.rng.sample(ids, min(len(ids), 1 + int(len(ids) * share)))) or {-1}

    def plan_append(self):
        files = self.new_files(self.rng.randint(1, 4))
        after = replace(self.latest, ids=self.latest.ids + tuple(files))
        return [*files.values(), self.table, "--target-size", "2k"], after

    def retire(self, name):
        """No later file takes the name, since the model does not know which places are banned."""
        self.names = [f"{self.next_id}-{one}" if one == name else one for one in self.names]

    def rename_a_file(self):
        old = self.rng.choice(sorted(self.files))
        number, new = self.files.pop(old), f"renamed{self.next_id}.nc"
        (self.folder / "synced" / old).rename(self.folder / "synced" / new)
        self.files[new], self.name_of[number] = number, new
        self.retire(old)

    def plan_sync(self):
        for number, path in self.new_files(2).items():
            name = self.rng.choice(self.names)
            (self.folder / "synced").mkdir(exist_ok=True)
            path.replace(self.folder / "synced" / name)
            self.files[name] = number
            self.name_of[number] = name
        if len(self.files) > 6:
            name = self.rng.choice(sorted(self.files))
            (self.folder / "synced" / name).unlink()
            del self.files[name]
        self.rename_a_file()
        withheld = self.latest.deleted | self.latest.purged
        # A file that is left out replaces nothing, not even a row that a restore has brought back.
        kept = self.latest.without(
            {
                n
                for n, name in self.name_of.items()
                if name not in self.files or self.files[name] not in {n, *withheld}
            }
        )
        known = {*kept.ids, *withheld}
        added = tuple(number for _, number in sorted(self.files.items()) if number not in known)
        arguments = [self.folder / "synced", self.table, "--force-removal"]
        return arguments, replace(kept, ids=kept.ids + added)

    def plan_delete(self):
        ids = self.some_ids(0.15)
        after = replace(self.latest.without(ids), deleted=self.latest.deleted | ids)
        return [self.table, f"__global_attrs__.id IN ({str(ids)[1:-1]})"], after

    def plan_compact(self):
        return [self.table, "--target-size", self.rng.choice(["4k", "16k", "1m"])], self.latest

    def plan_cleanup(self):
        return [self.table, "--keep", self.rng.randint(1, 3)], self.latest

    def plan_defaults(self):
        return [self.table, self.rng.choice(["zstd", "lz4", "none"])], self.latest

    def fresh_number(self):
        self.next_id += 1
        return self.next_id

    def plan_update(self):
        ids, mark = self.some_ids(0.4), self.fresh_number()
        after = replace(self.latest, marks=self.latest.marks | dict.fromkeys(ids, mark))
        value = f"{after.variable} = {mark}"
        return [self.table, "--set", value, "--filter", f"id IN ({str(ids)[1:-1]})"], after

    def plan_replace(self):
        number, mark = self.rng.choice(self.latest.ids), self.fresh_number()
        after = replace(self.latest, marks=self.latest.marks | {number: mark})
        return [self.table, f"id = {number}", after.variable, mark], after

    def plan_rename(self):
        after = replace(self.latest, variable=f"mark{self.fresh_number()}")
        return [self.table, self.latest.variable, after.variable], after

    def plan_drop(self):
        return [self.table, self.latest.variable], replace(self.latest, marks={})

    def choose_command(self):
        # Without rows or marks, the table may have lost the names that the commands use.
        command = self.rng.choice(COMMANDS) if self.latest.ids else "append"
        return "update" if command in ("rename", "drop") and not self.latest.marks else command

    def plan_copy(self):
        return [self.table, self.folder / "copy.lance"], self.latest

    def check_copy(self, is_acknowledged):
        """After a kill too, each version of the copy is the source's of that number."""
        path = self.folder / "copy.lance"
        if not is_acknowledged and not any(path.glob("_versions/*.manifest")):
            return
        let_leases_expire(path)
        copy = lance_nd.open(path)
        listed = [entry["version"] for entry in copy.history()]
        for version in set(self.listed) - set(listed) if is_acknowledged else ():
            # A purge that was killed has left this version, and a copy must not spread its rows.
            assert self.latest.purged & stored_ids(self.table, version)
        for version in {copy.version, self.rng.choice(listed)}:
            assert ids_in(read_with_lance(path, version)) == list(self.contents[version].ids)
        assert copy.verify(all_versions=True)["problems"] == []

    def plan_restore(self):
        version = self.rng.choice(self.listed)
        source = self.contents[version]
        return [self.table, version], replace(source, purged=source.purged | self.latest.purged)

    def plan_purge(self):
        current = [n for n in self.latest.ids if self.files.get(self.name_of.get(n), n) == n]
        number = self.rng.choice(current or [-1])
        self.retire(self.name_of.get(number))
        after = replace(self.latest.without({number}), purged=self.latest.purged | {number})
        return [self.table, f"__global_attrs__.id = {number}", "--yes"], after

    def check(self, command, after, is_acknowledged):
        """Returns whether the command has changed the list of versions."""
        table = lance_nd.open(self.table)
        listed = [entry["version"] for entry in table.history()]
        made = range(max(self.contents) + 1, table.version + 1)
        assert table.version >= max(self.contents)
        assert len(made) <= (2 if command in ("sync", "purge") else 1)
        assert command in ("cleanup", "purge") or listed == [*self.listed, *made]
        self.contents |= dict.fromkeys(made, after)
        assert not is_acknowledged or self.latest.ids == after.ids
        assert not is_acknowledged or self.latest.marks == after.marks
        for version in {*set(made).intersection(listed), table.version, self.rng.choice(listed)}:
            expected = list(self.contents[version].ids)
            assert read_ids(table.checkout(version)) == expected
            assert ids_in(read_with_lance(self.table, version)) == expected
            content = self.contents[version]
            marks = {(number, True): mark for number, mark in content.marks.items()}
            assert marks_in(table.checkout(version), content.variable) == marks
        if is_acknowledged and command == "purge":
            purged = after.purged - self.contents[self.listed[-1]].purged
            assert not any(purged & set(self.contents[version].ids) for version in listed)
        assert table.verify(all_versions=True)["problems"] == []
        if command == "copy":
            self.check_copy(is_acknowledged)
        has_changed, self.listed = listed != self.listed, listed
        return has_changed


def keep_reading(path, stop, is_pinned):
    """Returns each (version, ids) that it saw. Only without a pin may a version vanish."""
    seen = set()
    while not stop.wait(0.03):
        table = lance_nd.open(path)
        if is_pinned:
            with table.pin(latest=True):
                seen.add((table.version, tuple(read_ids(table))))
        else:
            with contextlib.suppress(lance_nd.VersionNotFoundError):
                seen.add((table.version, tuple(read_ids(table))))
    return seen


def run_and_kill(command, arguments, delay):
    """Returns only when the command's workers have gone too, since they share its stderr."""
    is_python = command in SCRIPTS
    program = [sys.executable, "-c", SCRIPTS[command]] if is_python else [BIN / "lance-nd", command]
    with subprocess.Popen(
        [*program, *map(str, arguments)], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        if is_python:
            process.stdout.readline()
        time.sleep(delay)
        process.kill()
        message = process.communicate(timeout=60)[1].decode()
    return process.returncode, message


def test_killed_commands_lose_nothing(tmp_path, record_property):
    rng = random.Random(1)
    archive = Archive(tmp_path, rng)
    start = time.monotonic()
    succeed("--version")
    start_up = time.monotonic() - start
    spans = dict.fromkeys(COMMANDS, 4 * start_up) | dict.fromkeys(SCRIPTS, 0.005)
    kills, late_kills = collections.Counter(), 0
    stop = threading.Event()
    with ThreadPoolExecutor(2) as pool:
        readers = [pool.submit(keep_reading, archive.table, stop, pins) for pins in (False, True)]
        try:
            while min(kills[command] for command in COMMANDS) < KILLS_OF_EACH:
                command = archive.choose_command()
                arguments, after = getattr(archive, f"plan_{command}")()
                delay = rng.uniform(0.3, 1) * spans[command]
                code, message = run_and_kill(command, arguments, delay)
                is_killed = code == -signal.SIGKILL
                assert is_killed or code == 0 or "holds version" in message, message
                # This settles where about a third of the commands finish.
                spans[command] *= 1.05 if is_killed else 0.9
                for kind in ("writer", "cleanup", "restore"):  # The pins are the readers'.
                    let_leases_expire(archive.table, f"{kind}-*")
                has_changed = archive.check(command, after, is_acknowledged=code == 0)
                kills[command] += is_killed
                late_kills += is_killed and has_changed
        finally:
            stop.set()
    for reader in readers:
        assert reader.result()
        for version, ids in reader.result():
            assert ids == archive.contents[version].ids
    record_property("kills", kills.total())
    record_property("kills_after_a_change", late_kills)
