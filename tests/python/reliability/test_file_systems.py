"""Of two writers that want one name, one gets it: on models of SMB, NFS, FAT and FUSE."""

import errno
import os
import subprocess
import time

import pytest

from programs import BIN, cli, fail, succeed
from tables import files_in, lance_ids, make_table, our_ids, write_file

# What the shim can be told:
#   TYPE              The magic number that statfs gives.
#   LINK_ERROR        A link fails with this.
#   ERROR_AFTER_LINK  A link is made, and reported as this.
#   RENAME_ERROR      RENAME_NOREPLACE fails with this.
#   RENAME_REPLACES   It looks the name up, and then replaces whatever has appeared since.
#   NUMBERS_NAMES     Two names of one file have different inode numbers.
#   CHMOD_ERROR       A change of mode fails with this.
SMB = {"TYPE": 0xFE534D42, "RENAME_REPLACES": 1}
NFS = {"TYPE": 0x6969, "RENAME_ERROR": errno.EINVAL}
FUSE = {"TYPE": 0x65735546}
FAT = {"TYPE": 0x4D44, "LINK_ERROR": errno.EPERM, "CHMOD_ERROR": errno.EPERM}

SAFE = {
    "smb": SMB,
    "smb_replays": SMB | {"ERROR_AFTER_LINK": errno.EEXIST, "NUMBERS_NAMES": 1},
    "smb_loses_the_answer": SMB | {"ERROR_AFTER_LINK": errno.EOPNOTSUPP},
    "nfs_retransmits": NFS | {"ERROR_AFTER_LINK": errno.EEXIST},
    "fuse_with_links": FUSE | {"RENAME_ERROR": errno.EOPNOTSUPP},
    "fat": FAT,
    "exfat": FAT | {"TYPE": 0x2011BAB0},
}
UNSAFE = {
    "smb_without_links": SMB | {"LINK_ERROR": errno.EOPNOTSUPP},
    "smb_forbids_links": SMB | {"LINK_ERROR": errno.EPERM},
    "nfs_without_links": NFS | {"LINK_ERROR": errno.EINVAL},
    "fuse_without_links": FUSE | {"LINK_ERROR": errno.EPERM, "RENAME_REPLACES": 1},
    "fuse_on_an_old_kernel": FUSE | {"LINK_ERROR": errno.ENOSYS, "RENAME_REPLACES": 1},
    "fat_without_rename_flags": FAT | {"RENAME_ERROR": errno.ENOSYS},
}


def mounted(settings):
    variables = {f"MOUNT_{name}": str(value) for name, value in settings.items()}
    return os.environ | variables | {"LD_PRELOAD": str(BIN.parent / "lib" / "libmount_shim.so")}


def race(settings, gate, *commands, meanwhile=lambda: None):
    """Holds each command just before it takes its name. Gives their exit codes and messages."""
    gate.mkdir()
    processes = [
        subprocess.Popen(
            [BIN / "lance-nd", *map(str, command)],
            env=mounted(settings | {"GATE": gate}),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        )
        for command in commands
    ]
    try:
        while len(os.listdir(gate)) < len(commands):
            for process in processes:
                assert process.poll() is None, process.stderr.read()
            time.sleep(0.005)
        meanwhile()
    finally:
        (gate / "open").touch()
        messages = [process.communicate()[1] for process in processes]
    return [process.returncode for process in processes], "".join(messages)


@pytest.mark.parametrize("name", SAFE)
def test_rivals_never_both_get_a_version_or_a_tag(name, tmp_path):
    table = tmp_path / "t.lance"
    files = [write_file(tmp_path / f"{number}.nc", number) for number in range(4)]

    creates = [["create", file, table] for file in files[:2]]
    codes, messages = race(SAFE[name], tmp_path / "create", *creates)
    assert sorted(codes) == [0, 1] and "there is a table" in messages
    first = codes.index(0)

    appends = [["append", file, table] for file in files[2:]]
    codes, messages = race(SAFE[name], tmp_path / "append", *appends)
    assert codes == [0, 0], messages
    assert sorted(our_ids(table)) == sorted(lance_ids(table)) == [first, 2, 3]

    tags = [["tag", table, "best", version] for version in (1, 2)]
    codes, messages = race(SAFE[name], tmp_path / "tag", *tags)
    assert sorted(codes) == [0, 1] and "has a tag 'best' already" in messages
    assert len(our_ids(table, "--at", "best")) == codes.index(0) + 1
    assert not list(table.rglob("*.draft"))


@pytest.mark.parametrize("name", SAFE)
def test_export_spares_a_file_that_appears_at_the_last_moment(name, tmp_path):
    table = make_table(tmp_path, [1])
    succeed("export", table, tmp_path / "calm", env=mounted(SAFE[name]))
    (exported,) = files_in(tmp_path / "calm")

    codes, message = race(
        SAFE[name],
        tmp_path / "gate",
        ["export", table, tmp_path / "out"],
        meanwhile=lambda: (tmp_path / "out" / exported).write_bytes(b"mine"),
    )
    assert codes == [1] and "never overwrites" in message
    assert files_in(tmp_path / "out") == {exported: b"mine"}


@pytest.mark.parametrize("name", UNSAFE)
def test_a_file_system_that_cannot_tell_the_winner_is_only_read(name, tmp_path):
    table, mount = make_table(tmp_path, [2]), mounted(UNSAFE[name])
    file = write_file(tmp_path / "new.nc", 7)
    before = files_in(tmp_path)
    for command in (
        ["create", file, tmp_path / "new.lance"],
        ["append", file, table],
        ["delete", table, "id = 0"],
        ["tag", table, "best", 1],
        ["export", table, tmp_path / "out", "--skip-errors"],
    ):
        message = fail(*command, env=mount)
        assert "has no hard links" in message and "cannot tell" not in message, command
        assert files_in(tmp_path) == before, command
    assert cli("count", table, env=mount)["rows"] == 2


def test_a_mount_with_fixed_modes_takes_writes_under_any_umask(tmp_path):
    table = make_table(tmp_path, [2])
    succeed("delete", table, "id = 0", env=mounted(FAT), umask=0o077)
    assert our_ids(table) == [1]
