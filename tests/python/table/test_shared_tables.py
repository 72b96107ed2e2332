"""New files and folders follow the table, not the umask of whoever writes them."""

import os
import shutil
import stat
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from programs import BIN, cli, fail, succeed
from reliability.disk import run_watched
from tables import lance_ids, make_table, our_ids, write_file

TEAM = 61000


def user(number, umask, groups=(TEAM,)):
    """Arguments for `subprocess`. Each user's primary group is their own."""
    return {"user": TEAM + number, "group": TEAM + number, "extra_groups": groups, "umask": umask}


ANN, BOB, CAT = user(1, 0o077), user(2, 0o022), user(3, 0o027)
STRANGER = user(9, 0o022, groups=())


@pytest.fixture
def folder():
    """One that other users can reach, which pytest's own are not."""
    if os.geteuid() != 0:
        pytest.skip("only root can act as other users")
    try:
        subprocess.run([BIN / "lance-nd", "--version"], capture_output=True, check=True, **ANN)
    except (OSError, subprocess.CalledProcessError) as error:
        pytest.skip(f"other users cannot run this build: {error}")
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        for number in range(8):
            write_file(Path(name) / f"in/{number}.nc", number)
        subprocess.run(["chmod", "-R", "a+rX", name], check=True)
        yield Path(name)


def modes_in(table):
    """Those of its folders, and those of its files."""
    paths = list(table.rglob("*"))
    return tuple(
        {stat.S_IMODE(path.stat().st_mode) & 0o777 for path in paths if path.is_dir() == is_folder}
        for is_folder in (True, False)
    )


def maintain(table, files, first, second, third):
    """Each finds folders and files of the others. The table has the file 0."""
    succeed("append", files / "1.nc", files / "2.nc", table, **first)
    succeed("append", files / "3.nc", files / "4.nc", table, **second)
    succeed("delete", table, "id = 1", **first)
    succeed("delete", table, "id = 3", **second)
    succeed("tag", table, "old", 2, **first)
    succeed("tag", table, "new", 3, **third)
    succeed("tag", table, "old", "--delete", **second)
    succeed("tag", table, "new", "--delete", **first)
    succeed("compact", table, **third)
    succeed("sync", files, table, **first)
    succeed("purge", table, "id = 2", "--yes", **second)
    succeed("append", files / "1.nc", table, **third)
    succeed("cleanup", table, "--keep", 1, **first)
    for member in (first, second, third):
        assert cli("verify", table, **member)["problems"] == []
    assert len(cli("versions", table)) == 1
    assert sorted(our_ids(table)) == sorted(lance_ids(table)) == [0, 1, 4, 5, 6, 7]


def make_folder(path, owner, group, mode):
    path.mkdir()
    os.chown(path, owner, group)
    path.chmod(mode)
    return path


@pytest.mark.parametrize("mode", [0o2770, 0o770, 0o3770], ids=oct)
def test_a_group_maintains_a_table_that_is_made_in_its_folder(folder, mode):
    table = make_folder(folder / "t.lance", 0, TEAM, mode)
    succeed("create", folder / "in/0.nc", table, **ANN)
    maintain(table, folder / "in", BOB, ANN, CAT)
    assert modes_in(table) == ({0o770}, {0o660})
    assert {path.stat().st_gid for path in table.rglob("*")} == {TEAM}
    assert "Permission denied" in fail("count", table, **STRANGER)


def test_a_table_that_is_shared_later_stays_shared_and_public(folder):
    table = make_folder(folder / "bob", BOB["user"], BOB["group"], 0o755) / "t.lance"
    succeed("create", folder / "in/0.nc", table, **BOB)
    assert "Permission denied" in fail("append", folder / "in/1.nc", table, **ANN)
    subprocess.run(["chgrp", "-R", str(TEAM), table], check=True)
    subprocess.run(["chmod", "-R", "g+rwX", table], check=True)
    maintain(table, folder / "in", ANN, CAT, BOB)
    assert modes_in(table) == ({0o775}, {0o664})
    assert cli("verify", table, **STRANGER)["problems"] == []
    assert "Permission denied" in fail("delete", table, "id = 0", **STRANGER)


def test_a_member_respects_and_clears_the_pin_of_another(folder):
    table = make_folder(folder / "t.lance", 0, TEAM, 0o2770)
    succeed("create", folder / "in/0.nc", table, **BOB)
    shutil.rmtree(table / "_nd")
    # It loads what it needs as root, since the interpreter may lie out of reach.
    script = f"""
import os, sys, lance_nd
table = lance_nd.open(sys.argv[1])
os.setgroups([{TEAM}]); os.setgid({ANN["group"]}); os.setuid({ANN["user"]}); os.umask(0o077)
pin = table.pin()
os._exit(0 if pin.is_held else 1)
"""
    subprocess.run([sys.executable, "-c", script, table], check=True)
    succeed("append", folder / "in/1.nc", table, **BOB)
    assert cli("cleanup", table, "--keep", 1, **CAT)["old_versions"] == 0
    (lease,) = table.glob("_nd/leases/*")
    os.utime(lease, (0, 0))
    assert cli("cleanup", table, "--keep", 1, **CAT)["old_versions"] == 1
    assert not lease.exists()


def test_root_leaves_a_private_table_to_its_owner(folder):
    table = make_folder(folder / "ann", ANN["user"], ANN["group"], 0o755) / "t.lance"
    succeed("create", folder / "in/0.nc", table, **ANN)
    maintain(table, folder / "in", {"umask": 0o022}, ANN, {"umask": 0})
    assert modes_in(table) == ({0o700}, {0o600})
    assert {path.stat().st_uid for path in table.rglob("*")} == {ANN["user"]}


def test_an_owner_outside_the_group_gives_their_own_group_nothing(folder):
    table = make_folder(folder / "t.lance", ANN["user"], TEAM, 0o770)
    succeed("create", folder / "in/0.nc", table, **user(1, 0o077, groups=()))
    assert modes_in(table) == ({0o700}, {0o600})


@pytest.mark.parametrize(
    ("root", "first", "later", "folders", "files"),
    [
        (None, 0o077, 0o000, 0o700, 0o600),
        (None, 0o022, 0o077, 0o755, 0o644),
        (None, 0o022, 0o002, 0o755, 0o644),
        (None, 0o027, 0o077, 0o750, 0o640),
        (None, 0o002, 0o077, 0o775, 0o664),
        (0o755, 0o077, 0o022, 0o700, 0o600),
        (0o775, 0o077, 0o022, 0o770, 0o660),
    ],
    ids=lambda number: oct(number) if number is not None else "new",
)
def test_a_table_stays_as_open_as_it_was_made(tmp_path, root, first, later, folders, files):
    tmp_path.chmod(0o2777)  # What lies above the table counts for nothing.
    table = tmp_path / "t.lance"
    if root is not None:
        make_folder(table, -1, -1, root)
    sources = [write_file(tmp_path / f"{number}.nc", number) for number in range(3)]
    succeed("create", *sources[:2], table, umask=first)
    succeed("append", sources[2], table, umask=later)
    succeed("delete", table, "id = 0", umask=later)
    succeed("tag", table, "old", 1, umask=later)
    assert modes_in(table) == ({folders}, {files})


def test_a_closed_root_leaves_new_files_to_the_umask(tmp_path):
    table = make_table(tmp_path, [2])
    table.chmod(0o700)
    succeed("delete", table, "id = 0", umask=0o077)
    assert modes_in(table / "_deletions") == (set(), {0o600})


def test_what_is_taken_out_of_a_shared_table_follows_the_umask(tmp_path):
    table, out = make_table(tmp_path, [1]), make_folder(tmp_path / "out", -1, -1, 0o2770)
    subprocess.run(["chmod", "-R", "g+rwX", table], check=True)
    succeed("export", table, out, umask=0o077)
    succeed("query", table, "--select", "temp", "--output", out / "points.csv", umask=0o077)
    assert len(os.listdir(out)) == 2 and modes_in(out) == (set(), {0o600})


def test_a_shared_folder_is_never_seen_without_its_rights(tmp_path):
    table = make_folder(tmp_path / "t.lance", -1, -1, 0o770)
    create = ["create", write_file(tmp_path / "0.nc", 0), table]
    # A writer that died left a folder that had no name yet.
    (table / ".00000000-0000-0000-0000-000000000000.draft").mkdir()
    result, events = run_watched(create, table)
    assert result.returncode == 0, result.stderr
    assert {path.suffix for call, path, _ in events if call == "mkdir"} == {".draft"}
    named = {Path(target).name for call, _, target in events if call == "rename"}
    assert named >= {"data", "_versions", "_transactions", "leases"}
