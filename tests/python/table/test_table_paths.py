"""No name inside a table's metadata makes us read, write or remove anything outside the table."""

import contextlib
import ctypes
import os
import select
import shutil
import struct
import urllib.parse

import pytest

import forge
from forge import put, serialize
from programs import cli, run
from tables import files_in, make_table, our_ids

# From a folder of the table, `up` leads to the folder that holds the table.
SPELLINGS = {
    "dots": lambda up, target: f"{up}outside/{target.name}",
    "dots within": lambda up, target: f"sub/../{up}outside/{target.name}",
    "absolute": lambda up, target: str(target),
    "percent-coded": lambda up, target: f"{up}outside/{target.name}".replace("..", "%2e%2e"),
    "all coded": lambda up, target: urllib.parse.quote(f"{up}outside/{target.name}", safe=""),
    "backslash": lambda up, target: f"{up}outside/{target.name}".replace("/", "\\"),
    "url": lambda up, target: target.as_uri(),
}

COMMANDS = [
    ["scan"],
    ["versions"],
    ["info"],
    ["verify", "--all-versions"],
    ["compact"],
    ["restore", "3"],
    ["delete", "__global_attrs__.id = 3"],
    ["verify", "--drop-damaged"],
    ["purge", "__global_attrs__.id IN (0, 2)", "--yes"],
    ["cleanup", "--older-than", "0s"],
    ["purge", "__global_attrs__.id IN (0, 2)", "--yes"],
]


@pytest.fixture(scope="module")
def sound_table(tmp_path_factory):
    table = make_table(tmp_path_factory.mktemp("sound"), [2, 2])
    cli("delete", table, "__global_attrs__.id = 1")
    cli("tag", table, "kept", 1)
    return table


@pytest.fixture
def table(sound_table, tmp_path):
    table = shutil.copytree(sound_table, tmp_path / "t.lance")
    for folder in ("data", "_transactions", "_nd/withheld", "_indices"):
        (table / folder / "sub").mkdir(parents=True)
    return table


@pytest.fixture
def outside(table):
    """Sentinels that would pass for the table's own files."""
    folder = table.parent / "outside"
    folder.mkdir()
    fragment = forge.get(forge.message_of(forge.manifests(table)[0]), 2)
    shutil.copy(table / "data" / forge.get(forge.get(fragment, 2), 1).decode(), folder / "x.lance")
    shutil.copy(next((table / "_transactions").glob("*.txn")), folder / "x.txn")
    (folder / "x.ids").write_bytes(bytes(8))
    (folder / "x.json").write_text('{"version": 1}')
    for path in folder.iterdir():
        os.utime(path, (0, 0))  # Old enough for any cleanup.
    return folder


@contextlib.contextmanager
def watching(folder):
    """Yields a function that returns inotify's events: any open, read, change or removal."""
    all_events = 0xFFF
    libc = ctypes.CDLL(None)
    with open(libc.inotify_init(), "rb", buffering=0) as queue:
        assert libc.inotify_add_watch(queue.fileno(), bytes(folder), all_events) >= 0
        yield lambda: queue.read(4096) if select.select([queue], [], [], 0)[0] else b""


def run_all(table, outside):
    """The outcome of each command. The kernel tells of any access to the sentinels."""
    before = files_in(outside)
    with watching(outside) as events:
        outcomes = [run(command[0], table, *command[1:]) for command in COMMANDS]
        assert events() == b""
    assert {outcome.returncode for outcome in outcomes} <= {0, 1}
    assert files_in(outside) == before
    assert sorted(path.name for path in table.parent.iterdir()) == ["outside", "t.lance"]
    return outcomes


def edit_all(table, change, **options):
    for path in forge.manifests(table):
        forge.edit_manifest(path, change, **options)


def test_the_watch_notices_a_read(outside):
    with watching(outside) as events:
        (outside / "x.ids").read_bytes()
        assert b"x.ids" in events()


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_data_file_outside(table, outside, spelling):
    name = SPELLINGS[spelling]("../../", outside / "x.lance")
    edit_all(table, lambda message: put(message, [2, 2, 1], name.encode()))
    cli("tag", table, "kept", "--delete")
    scan, *_ = run_all(table, outside)
    assert scan.returncode == 1
    assert ("lacks a file" if "coded" in spelling else "leads outside the table") in scan.stderr
    assert our_ids(table) == [3]


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_transaction_and_withheld_ids_outside(table, outside, spelling):
    transaction = SPELLINGS[spelling]("../../", outside / "x.txn").encode()
    withheld = SPELLINGS[spelling]("../../../", outside / "x.ids").encode()
    metadata = serialize([19, serialize([1, b"lance_nd:withheld_file"], [2, withheld])])
    edit_all(table, lambda message: put(message, [12], transaction) + metadata)
    cli("tag", table, "kept", "--delete")
    outcomes = run_all(table, outside)
    assert outcomes[0].returncode == 0
    # A coded name is that of a file which is missing, as it is from a clone that Lance has made.
    report = outcomes[COMMANDS.index(["verify", "--all-versions"])].stdout
    assert ("no damage" if "coded" in spelling else "x.ids") in report


@pytest.mark.parametrize("is_flagged", [True, False])
def test_base_paths_are_never_followed(table, outside, is_flagged):
    def change(message):
        message = put(put(message, [2, 2, 1], b"x.lance"), [2, 2, 7], 1)
        message += serialize([18, serialize([1, 1], [4, str(outside).encode()])])
        return put(message, [9], 17) if is_flagged else message

    edit_all(table, change)
    scan, *_ = run_all(table, outside)
    assert "files in other places" in scan.stderr


def test_an_index_and_a_tag_that_point_outside(table, outside):
    index = serialize(
        [1, serialize([1, serialize([1, b"../../outside/.."])], [3, b"../../outside"])]
    )
    edit_all(
        table, lambda message: put(message, [6], 0), before=struct.pack("<I", len(index)) + index
    )
    (table / "_refs" / "tags" / "kept.json").write_text('{"version": 1, "branch": "../../outside"}')
    with watching(outside) as events:
        for name in ("../../../outside/x", str(outside / "x")):
            assert run("scan", table, "--at", name).returncode == 1
            assert run("tag", table, name, "--delete").returncode == 1
            assert run("tag", table, f"{name}2", "1").returncode == 1
        assert events() == b""
    assert run_all(table, outside)[-2].returncode == 0
