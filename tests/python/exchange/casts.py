"""A small table of casts, for pylance to change."""

import os

import lance
import numpy as np

from programs import cli
from small_files import write

ID = "__global_attrs__.id"
SHIP = "__global_attrs__.ship"


def write_cast(folder, number):
    """Its `temp` is its number, and its `salt` is 1,000 more."""
    return write(
        folder / f"in/{number:04}.nc",
        {"id": np.int32(number), "ship": f"ship-{number}"},
        temp=("z", np.float32([number]), {"long_name": "warmth"}),
        salt=("z", np.float32([1000 + number]), {"long_name": "saltiness"}),
    )


def make_casts(folder, *options):
    """Casts 0 to 2 in one fragment and version, and cast 3 in a second."""
    table = folder / "t.lance"
    cli("create", *(write_cast(folder, number) for number in range(3)), table, *options)
    cli("append", write_cast(folder, 3), table)
    return table


def count(table, predicate):
    """What a filter finds. A delete, which never uses stats, must find the same."""
    rows = cli("count", table, "--filter", predicate)["rows"]
    assert cli("delete", table, predicate, "--dry-run")["rows_deleted"] == rows, predicate
    return rows


def assert_sound(table):
    assert cli("verify", table, "--all-versions")["problems"] == []
    lance.dataset(table).validate()


def rename(table, old, new):
    lance.dataset(table).alter_columns({"path": old, "name": new})


def commit_detached(table, rows):
    dataset = lance.dataset(table)
    append = lance.LanceOperation.Append(lance.fragment.write_fragments(rows, dataset))
    return lance.LanceDataset.commit(
        table, append, read_version=dataset.version, detached=True
    ).version


def make_old(table):
    """So that no file is spared as the work of a running writer."""
    for path in table.rglob("*"):
        os.utime(path, (1.7e9, 1.7e9))
