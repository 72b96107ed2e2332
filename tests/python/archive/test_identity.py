"""A file is known by its bytes, wherever it lies and whatever its time."""

import os
import shutil

import lance
import pytest

import lance_nd
from archive.syncing import ID, news, opened_files, paths, sync, touch_all
from programs import cli, fail, succeed
from tables import assert_lance_agrees, our_ids, write_file


@pytest.fixture
def withdrawn(table):
    cli("purge", table, f"{ID} = 0", "--yes")
    cli("delete", table, f"{ID} = 1")
    return table


def rename(folder, target):
    return folder.rename(target)


def copy_without_times(folder, target):
    shutil.copytree(folder, target, copy_function=shutil.copy)
    shutil.rmtree(folder)
    return target


def touch(folder, _):
    touch_all(folder)
    return folder


@pytest.mark.parametrize("change", [rename, copy_without_times, touch])
def test_a_moved_or_touched_archive_writes_no_values_and_is_read_once(tmp_path, change):
    folder, table = tmp_path / "in", tmp_path / "t.lance"
    for number in range(6):
        write_file(folder / f"{number}.nc", number, length=50_000)
    cli("sync", folder, table)
    cli("purge", table, f"{ID} = 0", "--yes")
    cli("delete", table, f"{ID} = 1")
    before = cli("info", table)
    folder = change(folder, tmp_path / "elsewhere")
    assert news(sync(folder, table)) == {"withheld": 2} | ({} if change is touch else {"moved": 4})
    assert cli("info", table)["bytes"] - before["bytes"] < 3000
    assert paths(table, folder) == {f"{number}.nc": number for number in range(2, 6)}
    for row in lance.dataset(table).to_table()["__global_attrs__"].to_pylist():
        assert row["source_mtime"] == os.stat(row["source_file"]).st_mtime_ns
    with opened_files(folder) as names:
        again = cli("sync", folder, table)
    assert (names, again["version"], again["unchanged"]) == ([], before["version"] + 1, 4)
    difference = cli("diff", table, before["version"])
    assert difference["added"] == difference["removed"] == difference["changed"] == []
    assert len(difference["moved"]) == (0 if change is touch else 4)
    assert_lance_agrees(table)
    assert cli("verify", table)["ok"]


def test_a_change_that_keeps_the_size_and_time_is_noticed(folder, table):
    before = (folder / "2.nc").stat()
    os.utime(write_file(folder / "2.nc", 12), ns=(before.st_atime_ns, before.st_mtime_ns))
    with opened_files(folder) as names:
        assert news(sync(folder, table)) == {"changed": 1}
    assert set(names) == {"2.nc"}


def test_what_else_happened_in_a_moved_folder_happens_to_its_rows(tmp_path, folder, withdrawn):
    (folder / "0.nc").unlink()
    folder = folder.rename(tmp_path / "elsewhere")
    write_file(folder / "2.nc", 12)
    (folder / "3.nc").unlink()
    assert news(sync(folder, withdrawn)) == {"moved": 2, "changed": 1, "deleted": 1, "withheld": 1}
    write_file(folder / "0.nc", 10)
    write_file(folder / "1.nc", 11)
    assert sync(folder, withdrawn)["files"]["withheld"] == [str(folder / "0.nc")]
    assert paths(withdrawn, folder) == {"1.nc": 11, "2.nc": 12, "4.nc": 4, "5.nc": 5}


def test_an_empty_place_follows_one_move_after_another(tmp_path):
    root, table = tmp_path / "first", tmp_path / "t.lance"
    for number in range(4):
        write_file(root / f"{'ab'[number % 2]}/{number}.nc", number)
    cli("sync", root, table)
    cli("purge", table, f"{ID} = 1", "--yes")
    (root / "b/1.nc").unlink()
    root = root.rename(tmp_path / "second")
    cli("sync", root, table)
    (root / "b").rename(root / "c")
    cli("sync", root, table)
    write_file(root / "c/1.nc", 10)
    assert news(sync(root, table)) == {"withheld": 1}


def test_one_file_in_common_does_not_make_another_folder_the_same(tmp_path, folder, table):
    for number in range(6):
        write_file(tmp_path / f"second/{number}.nc", number and 10 + number)
    shutil.rmtree(folder)
    assert news(sync(tmp_path / "second", table)) == {"moved": 1, "added": 5}
    assert len(our_ids(table)) == 11


def test_rows_follow_files_that_swap_or_shift_their_names(folder, table):
    for old, new in [(5, 6), (4, 5), (0, "x"), (1, 0), ("x", 1)]:
        (folder / f"{old}.nc").rename(folder / f"{new}.nc")
    write_file(folder / "4.nc", 14)
    (folder / "3.nc").replace(folder / "2.nc")
    assert news(sync(folder, table)) == {"moved": 5, "added": 1, "deleted": 1}
    expected = {"0.nc": 1, "1.nc": 0, "2.nc": 3, "4.nc": 14, "5.nc": 4, "6.nc": 5}
    assert paths(table, folder) == expected
    difference = cli("diff", table, 1)
    assert [len(difference[key]) for key in ("added", "removed", "changed", "moved")] == [
        1,
        1,
        0,
        5,
    ]


def test_purged_means_gone_until_it_is_brought_back(tmp_path, folder, withdrawn):
    (folder / "0.nc").rename(folder / "renamed.nc")
    shutil.copy(folder / "renamed.nc", folder / "copy.nc")
    write_file(folder / "0.nc", 10)
    cli("restore", withdrawn, 2)
    assert news(sync(folder, withdrawn)) == {"withheld": 3}
    assert cli("create", folder, withdrawn, "--overwrite")["files_withheld"] == 3
    with pytest.warns(UserWarning, match="left out.* as purged.*copy.nc"):
        assert lance_nd.ingest(folder / "copy.nc", withdrawn, "append")["files_written"] == 0
    assert our_ids(withdrawn) == [1, 2, 3, 4, 5]
    assert news(sync(folder / "copy.nc", withdrawn, "--bring-back")) == {"added": 1}
    touch_all(folder)
    assert news(sync(folder, withdrawn)) == {"withheld": 2}
    assert cli("append", folder, withdrawn, "--bring-back")["files_written"] == 2
    (folder / "0.nc").rename(tmp_path / "0.nc")
    assert news(sync(folder, withdrawn)) == {"deleted": 1}
    (tmp_path / "0.nc").rename(folder / "0.nc")
    assert news(sync(folder, withdrawn)) == {"added": 1}


def test_a_ban_never_removes_a_live_row(folder, withdrawn):
    shutil.copy(folder / "0.nc", folder / "2.nc")
    assert news(sync(folder, withdrawn)) == {"withheld": 3}
    assert our_ids(withdrawn) == [2, 3, 4, 5]
    write_file(folder / "2.nc", 12)
    assert news(sync(folder, withdrawn)) == {"withheld": 2, "changed": 1}


def test_a_purge_of_an_old_state_spares_the_correction(folder, table):
    old = write_file(folder / "2.nc", 2).read_bytes()
    write_file(folder / "2.nc", 12)
    cli("sync", folder, table)
    cli("purge", table, f"{ID} = 2", "--yes")
    write_file(folder / "2.nc", 22)
    (folder / "again.nc").write_bytes(old)
    assert news(sync(folder, table)) == {"changed": 1, "withheld": 1}


@pytest.mark.parametrize("removal", [("delete",), ("purge", "--yes")])
def test_removing_one_of_two_equal_files_withholds_only_its_place(tmp_path, folder, table, removal):
    shutil.copy(folder / "0.nc", folder / "twin.nc")
    assert news(sync(folder, table)) == {"added": 1}
    cli(removal[0], table, "source_file LIKE '%twin.nc'", *removal[1:])
    shutil.copy(folder / "0.nc", folder / "third.nc")
    folder = folder.rename(tmp_path / "elsewhere")
    assert news(sync(folder, table)) == {"moved": 6, "added": 1, "withheld": 1}
    assert "twin.nc" not in paths(table, folder)


def test_links_to_one_file_are_one_row(tmp_path, folder, table):
    (folder / "a_latest.nc").symlink_to("5.nc")
    (folder / "current").symlink_to(".")
    outside = write_file(tmp_path / "outside.nc", 7)
    for name in ("x.nc", "y.nc"):
        (folder / name).symlink_to(outside)
    assert news(sync(folder, table)) == {"added": 1}
    assert cli("append", folder / "a_latest.nc", outside, table)["files_present"] == 2
    (folder / "x.nc").unlink()
    assert news(sync(folder, table)) == {"moved": 1}
    assert our_ids(table) == [0, 1, 2, 3, 4, 5, 7]


def test_append_leaves_out_what_the_table_has(folder, table):
    touch_all(folder)
    result = cli("append", folder, table)
    assert (result["version"], result["files_written"], result["files_present"]) == (1, 0, 6)
    write_file(folder / "0.nc", 10)
    shutil.copy(folder / "1.nc", folder / "copy.nc")
    assert "5 files left out" in succeed("append", folder, table)
    assert our_ids(table) == [0, 1, 2, 3, 4, 5, 10, 1]
    assert news(sync(folder, table)) == {"changed": 1}


def test_the_record_holds_no_name(tmp_path, folder, table):
    write_file(folder / "secret/confidential.nc", 7)
    cli("sync", folder, table)
    cli("purge", table, f"{ID} = 7", "--yes")
    cli("sync", folder.rename(tmp_path / "elsewhere"), table)
    for path in table.rglob("*.*"):
        assert not any(word in path.read_bytes() for word in (b"secret", b"confidential"))


@pytest.mark.parametrize("way_past", [("verify", "--drop-damaged"), ("restore", 2)])
def test_a_damaged_record_is_not_forgotten(folder, table, way_past):
    cli("purge", table, f"{ID} = 0", "--yes")
    for number in range(1100):
        os.link(folder / "1.nc", folder / f"many{number}.nc")
    cli("sync", folder, table, "--no-compact")
    cli("purge", table, "source_file LIKE '%many%'", "--yes")
    (record,) = table.glob("_nd/withheld/*")
    record.write_bytes(record.read_bytes()[::-1])
    for command in (("sync", folder, table), ("append", folder, table), ("cleanup", table)):
        assert "does not match its checksum" in fail(*command)
    cli(way_past[0], table, *way_past[1:])
    write_file(folder / "new.nc", 7)
    message = fail("sync", folder, table)
    assert "lost to damage" in message and "many1099.nc" in message and "new.nc" in message
    cli("sync", folder, table, "--exclude", "many*", "--exclude", "0.nc", "--bring-back")
    assert news(sync(folder, table)) == {"withheld": 1101}
    assert our_ids(table) == [1, 2, 3, 4, 5, 7]


def test_workers_read_the_checksums(tmp_path, folder, withdrawn, client):
    folder = copy_without_times(folder, tmp_path / "elsewhere")
    write_file(folder / "6.nc", 6)
    result = lance_nd.sync(folder, withdrawn, client=client)
    assert news(result) == {"moved": 4, "withheld": 2, "added": 1}
    with opened_files(folder) as names:
        assert lance_nd.sync(folder, withdrawn, client=client)["version"] == result["version"]
    assert names == []


def test_an_idle_sync_opens_no_file_whatever_the_order_of_the_rows(folder, table):
    cli("compact", table, "--order-by", f"{ID} DESC")
    assert our_ids(table) != sorted(our_ids(table))
    with opened_files(folder) as opened:
        result = sync(folder, table)
    assert (news(result), result["unchanged"], opened) == ({}, len(our_ids(table)), [])


def test_as_many_files_as_rows_are_not_taken_for_no_change(folder, table):
    first, second, *_ = sorted(folder.rglob("*.nc"))
    first.unlink()
    os.link(second, folder / "twin.nc")
    assert news(sync(folder, table)) == {"added": 1, "deleted": 1}
