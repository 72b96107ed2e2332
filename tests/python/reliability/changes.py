"""Each command that changes a table, on a small table on which it has work to do."""

import os
import shutil
from dataclasses import dataclass

import netCDF4
import numpy as np

from programs import cli, run
from reliability.states import LENGTH, State, ids_in, let_leases_expire
from tables import flip_a_bit_in, make_table, values_of, write_file

ROWS = [0, 2, 3, 4, 5, 6]


@dataclass
class Change:
    """In `command`, TABLE and IN stand for the table and a folder of files."""

    command: list
    ids_after: list
    prepare: object = None
    # It commits or removes in several steps, each of which is whole.
    has_steps: bool = False
    can_repeat: bool = True


def no_table(table, files):
    shutil.rmtree(table)


def add_files(table, files):
    write_file(files / "0007.nc", 7, names=("temp", "salt"))
    write_file(files / "0008.nc", 8)


def add_wider_file(table, files):
    with netCDF4.Dataset(files / "0007.nc", "w") as file:
        file.id = np.int32(7)
        file.createDimension("level", LENGTH)
        file.createVariable("temp", "f8", ("level",))[:] = values_of(7, LENGTH)


def change_files(table, files):
    add_files(table, files)
    write_file(files / "0000.nc", 9)
    (files / "0005.nc").unlink()


def rename_files(table, files):
    for number in (0, 1, 3):
        (files / f"{number:04}.nc").rename(files / f"renamed{number}.nc")


def add_thousands(table, files):
    """More than a manifest lists as withheld."""
    first = write_file(files / "many/0.nc", 50)
    for number in range(1, 1100):
        os.link(first, first.with_name(f"{number}.nc"))
    cli("append", first.parent, table)


def add_deleted_file(table, files):
    cli("append", files / "0001.nc", table)


def split_a_file(table, files):
    cli("delete", table, "__global_attrs__.id = 3")
    cli("append", files / "0003.nc", table, "--split-size", 16)


def add_tag(table, files):
    cli("tag", table, "old", 2)


def compact(table, files):
    cli("compact", table)


def damage(table, files):
    flip_a_bit_in(max(table.glob("data/*"), key=lambda path: path.stat().st_mtime_ns))


def make_source(table, files):
    """A table for `table` to follow, which is two versions ahead."""
    source = table.rename(files.parent / "source")
    cli("copy", source, table)
    cli("append", write_file(files / "0007.nc", 7), source)
    cli("delete", source, "__global_attrs__.id = 2")
    return source


def make_source_alone(table, files):
    make_source(table, files)
    shutil.rmtree(table)


def purge_source(table, files):
    cli("purge", make_source(table, files), "__global_attrs__.id = 3", "--yes")


def back_up_and_damage(table, files):
    cli("copy", table, files.parent / "source")
    damage(table, files)


def add_rule(table, files):
    cli("delete", table, "__global_attrs__.id = 6", "--standing")


def add_rules_and_files(table, files):
    cli("update", table, "--set", "twice = temp * 2", "--standing")
    cli("delete", table, "__global_attrs__.id = 8", "--standing")
    add_files(table, files)


def add_salt(table, files):
    add_files(table, files)
    cli("append", files / "0007.nc", table)


UPDATE = ["update", "TABLE", "--set", "warm = temp + 1", "--set", "temp.attrs.comment = 'mended'"]
COPY = ["copy", "IN/../source", "TABLE"]
COPIED_ROWS = [0, 3, 4, 5, 6, 7]

CHANGES = {
    "create": Change(["create", "IN", "TABLE"], [0, 1, *ROWS[1:]], no_table, can_repeat=False),
    "overwrite": Change(["create", "--overwrite", "IN/0003.nc", "TABLE"], [3]),
    "append": Change(
        ["append", "IN/000[78].nc", "TABLE", "--target-size", "1"],
        [*ROWS, 7, 8],
        add_files,
    ),
    "widen": Change(
        ["append", "IN/0007.nc", "TABLE", "--casting", "promote"], [*ROWS, 7], add_wider_file
    ),
    "sync": Change(["sync", "IN", "TABLE"], [2, 3, 4, 6, 9, 7, 8], change_files, has_steps=True),
    "moved_sync": Change(["sync", "IN", "TABLE"], ROWS, rename_files, has_steps=True),
    "first_sync": Change(
        ["sync", "IN", "TABLE", "--commit-every", 4], [0, 1, *ROWS[1:]], no_table, has_steps=True
    ),
    "split_append": Change(
        ["append", "IN/0007.nc", "TABLE", "--split-size", 32], [*ROWS, 7], add_files
    ),
    "split_purge": Change(
        ["purge", "TABLE", "id = 3", "--yes"], [0, 2, 4, 5, 6], split_a_file, has_steps=True
    ),
    "delete": Change(["delete", "TABLE", "__global_attrs__.id IN (2, 3, 4, 6)"], [0, 5]),
    "large_delete": Change(["delete", "TABLE", "__global_attrs__.id = 50"], ROWS, add_thousands),
    "update": Change([*UPDATE, "--filter", "id > 2"], ROWS),
    "split_update": Change(UPDATE, [0, 2, 4, 5, 6, 3], split_a_file),
    "rename": Change(["rename", "TABLE", "salt", "psal"], [*ROWS, 7], add_salt, can_repeat=False),
    "drop": Change(["drop", "TABLE", "salt"], [*ROWS, 7], add_salt, can_repeat=False),
    "standing_delete": Change(["delete", "TABLE", "id = 6", "--standing"], ROWS[:-1]),
    "delete_rule": Change(["rules", "TABLE", "--delete", 1], ROWS[:-1], add_rule, can_repeat=False),
    "ruled_sync": Change(["sync", "IN", "TABLE"], [*ROWS, 7], add_rules_and_files, has_steps=True),
    "compact": Change(["compact", "TABLE"], ROWS),
    "sort": Change(["compact", "TABLE", "--sort-by", "id"], [0, 1, *ROWS[1:]], add_deleted_file),
    "add_stats": Change(["add-stats", "TABLE"], ROWS),
    "restore": Change(["restore", "TABLE", 2], [0, 1, 2, 3, 4]),
    "tag": Change(["tag", "TABLE", "old", 2], ROWS),
    "untag": Change(["tag", "TABLE", "old", "--delete"], ROWS, add_tag, can_repeat=False),
    "cleanup": Change(["cleanup", "TABLE", "--keep", 1], ROWS, compact, has_steps=True),
    "purge": Change(
        ["purge", "TABLE", "__global_attrs__.id = 3", "--yes"], [0, 2, 4, 5, 6], has_steps=True
    ),
    "first_copy": Change(COPY, COPIED_ROWS, make_source_alone, has_steps=True),
    "next_copy": Change(COPY, COPIED_ROWS, make_source, has_steps=True),
    "copy_at": Change([*COPY, "--at", 6], COPIED_ROWS, make_source_alone, has_steps=True),
    "copy_purge": Change(COPY, [0, 4, 5, 6, 7], purge_source, has_steps=True),
    "repair_from": Change(
        ["verify", "TABLE", "--repair-from", "IN/../source"], ROWS, back_up_and_damage, True
    ),
    "repair": Change(["verify", "TABLE", "--drop-damaged"], [0, 2, 3, 4], damage),
}


class Trial:
    """One change, with the states before it and after an undisturbed run."""

    def __init__(self, name, folder):
        self.name, self.change = name, CHANGES[name]
        self.root, self._original = folder / "disk", folder / "original"
        self.table = self.root / "tables" / "t.lance"
        table = make_table(folder, [3, 2, 2], "--compression", "none", "--no-stats")
        cli("delete", table, "__global_attrs__.id = 1")
        if self.change.prepare:
            self.change.prepare(table, folder / "in")
        self._original.mkdir()
        if table.exists():
            shutil.copytree(table, self._original / self.table.relative_to(self.root))
        places = {"TABLE": self.table, "IN": folder / "in"}
        self.arguments = [
            places[first] / rest if first in places else word
            for word in self.change.command
            for first, _, rest in [str(word).partition("/")]
        ]

        self.reset()
        self.before = State.of(self.table)
        assert "purge" not in name or self.holds_purged_bytes()
        cli(*self.arguments)
        self.after = State.of(self.table)
        assert self.before != self.after
        assert ids_in(self.after.latest) == self.change.ids_after

    def reset(self):
        shutil.rmtree(self.root, ignore_errors=True)
        shutil.copytree(self._original, self.root)

    def holds_purged_bytes(self):
        secret = values_of(3, 1).tobytes()
        return any(secret in path.read_bytes() for path in self.table.glob("data/*"))

    def check_is_whole(self):
        """Returns the state, which must be before, after, or between two steps."""
        let_leases_expire(self.table)
        state, before, after = State.of(self.table), self.before, self.after
        if state in (before, after):
            return state
        assert self.change.has_steps, f"{state} is neither {before} nor {after}"
        known = before.versions | after.versions
        assert all(rows == known[number] for number, rows in state.versions.items())
        assert set(before.versions) & set(after.versions) <= set(state.versions)
        assert max(state.versions, default=0) >= max(before.versions, default=0)
        assert (state.tags, state.damaged_files) == (before.tags, set())
        return state

    def command_to_finish(self, state):
        """What a user would run next. None if the change is there, and must not be made twice."""
        return self.arguments if self.change.can_repeat or state != self.after else None

    def check_is_done(self):
        state = State.of(self.table)
        assert ids_in(state.latest) == self.change.ids_after
        assert state.latest == self.after.latest
        assert (state.tags, state.damaged_files) == (self.after.tags, self.after.damaged_files)
        if self.name == "cleanup" or "purge" in self.name:
            assert not set(state.versions) & (set(self.before.versions) - set(self.after.versions))
        assert "purge" not in self.name or not self.holds_purged_bytes()

    def check_can_finish(self, state):
        if command := self.command_to_finish(state):
            result = run(*command, timeout=120)
            assert result.returncode == 0, result.stderr
        self.check_is_done()
