"""Rows of 0.1 gain checksums at their first sync, and none is doubled or brought back."""

import os
import shutil
from pathlib import Path

import lance
import pytest
from releases import RELEASES, sources_in_place

from archive.syncing import news, opened_files, paths, sync, touch_all
from programs import cli, fail
from tables import assert_lance_agrees, our_ids, write_file

LIVE = {f"{n:02}.nc": n for n in (0, 2, 3, 4, *range(6, 19))}


@pytest.fixture
def old():
    """A folder, and its table from which file 1 was deleted and file 5 purged."""
    with sources_in_place(RELEASES[0]) as root:
        yield root / "profiles", root / "history"


def cli_sync(*arguments):
    return news(cli("sync", *arguments))


@pytest.mark.parametrize("moves", [False, True])
def test_the_old_fingerprints_are_found(old, tmp_path, moves):
    folder, table = old
    if moves:
        folder = Path(shutil.move(folder, tmp_path / "elsewhere"))
    assert cli_sync(folder, table) == {"withheld": 2} | ({"moved": 17} if moves else {})
    with opened_files(folder) as names:
        cli_sync(folder, table)
    assert names == []
    touch_all(folder)
    (folder / "01.nc").rename(folder / "renamed.nc")
    write_file(folder / "05.nc", 50)
    assert cli_sync(folder, table) == {"withheld": 2}
    assert paths(table, folder) == LIVE
    assert cli("diff", table, 21)["changed"] == []
    assert_lance_agrees(table)
    assert cli("verify", table)["ok"]


@pytest.mark.parametrize("moves", [False, True])
def test_with_other_times_it_asks(old, tmp_path, moves):
    folder, table = old
    if moves:
        folder = Path(shutil.move(folder, tmp_path / "elsewhere"))
    touch_all(folder)
    write_file(folder / "new.nc", 50)
    assert fail("sync", folder, table).split()[-3:] == [
        str(folder / n) for n in ("01.nc", "05.nc", "new.nc")
    ]
    assert "05.nc" in fail("create", folder, table, "--overwrite")
    assert "new.nc" in fail("sync", folder, table, "--exclude", "0[15].nc")
    assert cli_sync(folder, table, "--exclude", "05.nc", "--bring-back")["added"] == 2
    assert cli_sync(folder, table) == {"withheld": 1}
    assert paths(table, folder) == LIVE | {"01.nc": 1, "new.nc": 50}


def test_withdrawn_files_that_are_gone_stop_nothing(old):
    folder, table = old
    (folder / "05.nc").unlink()
    write_file(folder / "new.nc", 50)
    assert cli_sync(folder, table) == {"added": 1, "withheld": 1}


def test_duplicates_merge(tmp_path):
    folder, table = tmp_path / "in", tmp_path / "t.lance"
    files = [write_file(folder / f"{number}.nc", number) for number in range(2)]
    (folder / "latest.nc").symlink_to("1.nc")
    hidden = [
        shutil.copy2(file, write_file(folder / f".snapshot/{n}/{file.name}", 0))
        for file in files
        for n in range(2)
    ]
    cli("create", *files, *hidden, write_file(folder / ".Trash/7.nc", 7), table)
    cli("create", folder / "latest.nc", *files[:1], tmp_path / "more")
    lance.write_dataset(lance.dataset(tmp_path / "more").to_table(), table, mode="append")
    lance.dataset(table).drop_columns(["__global_attrs__.source_checksum", "__stats__stamp"])
    os.remove(hidden[0])
    assert news(sync(folder, table, "--no-compact")) == {"merged": 6}
    assert paths(table, folder) == {"0.nc": 0, "1.nc": 1, ".Trash/7.nc": 7}
    assert news(sync(folder, table)) == {}
    assert sorted(our_ids(table)) == [0, 1, 7]
