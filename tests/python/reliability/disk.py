"""Runs the command with its system calls watched, and works out what a power loss could leave."""

import itertools
import os
import random
from dataclasses import dataclass, field
from pathlib import Path

from programs import BIN, run

# What the Nth call of a kind suffers.
FAULTS = (
    "error",  # It fails with EIO.
    "short",  # A read or write moves half its bytes.
    "full",  # A write moves half its bytes, and from then on nothing that takes space succeeds.
    "lost",  # A change is made, and reported as EIO.
    "taken",  # A link is made, and reported as EEXIST, as by a server that got it twice.
    "kill",  # The process ends instead.
)


def run_watched(arguments, root, fault=None):
    """The finished process, and its changes below `root` as (call, path, detail)."""
    log = root.with_suffix(".log")
    log.unlink(missing_ok=True)
    environment = os.environ | {
        "LD_PRELOAD": str(BIN.parent / "lib" / "libdisk_shim.so"),
        "DISK_ROOT": str(root),
        "DISK_LOG": str(log),
        # With one thread for the work, the Nth call is much the same one in each run.
        "OMP_NUM_THREADS": "1",
    }
    if fault:
        environment["DISK_FAULT"] = "{} {}".format(*fault)
    result = run(*arguments, env=environment, timeout=120)
    events = [line.split("\t") for line in log.read_text().splitlines()]
    return result, [(call, Path(path), detail) for call, path, detail in events]


@dataclass(eq=False)
class File:
    content: bytes = b""
    flushed: int = 0


@dataclass(eq=False)
class Folder:
    """`unflushed` lists changes to `flushed`: each maps names to their new entry, or to None."""

    entries: dict = field(default_factory=dict)
    flushed: dict = field(default_factory=dict)
    unflushed: list = field(default_factory=list)

    def change(self, names):
        self.unflushed.append(names)
        self.entries = _changed(self.entries, [names])


def _changed(entries, changes):
    for names in changes:
        entries = entries | names
    return {name: entry for name, entry in entries.items() if entry is not None}


def _load(path):
    if path.is_file():
        return File(path.read_bytes(), path.stat().st_size)
    entries = {child.name: _load(child) for child in path.iterdir()}
    return Folder(entries, entries)


class Disk:
    """Promises only what POSIX does: a file's bytes last once the file is flushed, and a name once
    its folder is. Until then each change may be kept or lost, whatever happens to the others."""

    def __init__(self, root):
        self.root = root
        self.top = _load(root)
        self.folders = [self.top]
        for folder in self.folders:
            self.folders += [
                entry for entry in folder.entries.values() if isinstance(entry, Folder)
            ]

    def _find(self, path):
        entry = self.top
        for name in path.relative_to(self.root).parts:
            entry = entry.entries[name]
        return entry

    def apply(self, call, path, detail):
        if call == "write":
            self._find(path).content += bytes.fromhex(detail)
        elif call == "flush":
            entry = self._find(path)
            if isinstance(entry, File):
                entry.flushed = len(entry.content)
            else:
                entry.flushed, entry.unflushed = entry.entries, []
        elif call == "create":
            self._find(path.parent).change({path.name: File()})
        elif call == "mkdir":
            self.folders.append(Folder())
            self._find(path.parent).change({path.name: self.folders[-1]})
        elif call == "remove":
            self._find(path.parent).change({path.name: None})
        elif call == "link":
            self._find(Path(detail).parent).change({Path(detail).name: self._find(path)})
        elif call == "rename":
            assert Path(detail).parent == path.parent
            self._find(path.parent).change({path.name: None, Path(detail).name: self._find(path)})

    def _tree(self, kept, tear):
        """Maps each path to its bytes, or to None for a folder."""
        tree, stack = {}, [(Path(), self.top)]
        for path, folder in stack:
            changes = [names for names in folder.unflushed if id(names) in kept]
            for name, entry in _changed(folder.flushed, changes).items():
                if isinstance(entry, Folder):
                    tree[path / name] = None
                    stack.append((path / name, entry))
                else:
                    safe, unsafe = entry.content[: entry.flushed], entry.content[entry.flushed :]
                    tree[path / name] = safe + tear(unsafe)
        return tree

    def _unflushed(self):
        return [id(names) for folder in self.folders for names in folder.unflushed]

    def as_it_is(self):
        return self._tree(set(self._unflushed()), lambda tail: tail)

    def after_power_loss(self, rng: random.Random, mixes):
        """Trees that may be found: with all unflushed names lost, all kept, and some mixes."""
        changes = self._unflushed()
        choices = [(), changes, *([c for c in changes if rng.random() < 0.5] for _ in range(mixes))]
        tears = itertools.cycle(
            [lambda tail: b"", lambda tail: bytes(len(tail)), lambda tail: tail[: len(tail) // 2]]
        )
        return [self._tree(set(kept), tear) for kept, tear in zip(choices, tears, strict=False)]


def tree_of(root):
    return Disk(root).as_it_is()


def write_tree(tree, root):
    root.mkdir()
    for path, content in sorted(tree.items()):
        if content is None:
            (root / path).mkdir()
        else:
            (root / path).write_bytes(content)
