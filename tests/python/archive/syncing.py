"""Ways to run a sync, and to see what it did."""

import contextlib
import ctypes
import os
import struct
import subprocess
from pathlib import Path

import pytest

from programs import BIN, cli
from tables import files_in

ID = "__global_attrs__.id"


def counts(result):
    return tuple(result[key] for key in ("added", "changed", "deleted", "failed"))


def news(result):
    """The counts that are not zero."""
    keys = ("added", "changed", "deleted", "failed", "moved", "merged", "withheld", "waiting")
    return {key: result[key] for key in keys if result[key]}


def sync(*arguments, **options):
    """Syncs, after a dry run that must change nothing and predict the result."""
    table = next(argument for argument in arguments if str(argument).endswith(".lance"))
    before = files_in(table)
    plan = cli("sync", *arguments, "--dry-run", **options)
    assert files_in(table) == before
    assert cli("sync", *arguments, **options) == plan
    return plan


def paths(table, root):
    """The id of each row, by the path of its file below `root`."""
    rows = [row["attrs"] for row in cli("scan", table, "--project", "")]
    found = {str(Path(row["source_uri"]).relative_to(root)): row["id"] for row in rows}
    assert len(found) == len(rows)
    return found


def touch_all(folder):
    for path in folder.rglob("*.nc"):
        os.utime(path, (1e9, 1e9))


@contextlib.contextmanager
def opened_files(folder):
    """Gives a list that has, afterwards, the names of the files in `folder` that anyone opened."""

    libc, in_open, names = ctypes.CDLL(None), 0x20, []
    watch = libc.inotify_init1(os.O_NONBLOCK)
    if watch < 0 or libc.inotify_add_watch(watch, os.fsencode(folder), in_open) < 0:
        pytest.skip("this system cannot watch a folder")
    yield names
    events = os.read(watch, 1 << 20)
    os.close(watch)
    while events:
        (length,) = struct.unpack_from("I", events, 12)
        names += [events[16 : 16 + length].rstrip(b"\0").decode()] * (length > 0)
        events = events[16 + length :]


def without_privileges():
    """Options for a run in which permissions hold, even for root."""

    def drop():
        drop_from_bounding_set, override_permissions, read_and_search = 24, 1, 2
        for capability in (override_permissions, read_and_search):
            ctypes.CDLL(None).prctl(drop_from_bounding_set, capability, 0, 0, 0)

    return {"preexec_fn": drop}


@contextlib.contextmanager
def started(*arguments):
    command = [BIN / "lance-nd", *map(str, arguments)]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as one:
        try:
            yield one
        finally:
            one.kill()
