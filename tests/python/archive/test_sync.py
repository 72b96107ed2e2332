"""`sync` keeps a table in step with folders of files."""

import contextlib
import json
import os
import shutil
import signal
import time

import lance
import pytest

from archive.syncing import ID, counts, started, sync
from programs import cli, fail, run, succeed
from tables import assert_lance_agrees, files_in, lance_ids, our_ids, write_file


@pytest.mark.parametrize("names", [("temp",), ("temp", "new")])
def test_adds_replaces_and_removes_in_one_version(folder, table, names):
    write_file(folder / "sub/6.nc", 6, names=names)
    write_file(folder / "1.nc", 11)
    (folder / "2.nc").unlink()
    result = sync(folder, table, "--no-compact")
    assert (counts(result), result["version"], result["unchanged"]) == ((1, 1, 1, 0), 2, 4)
    assert result["files"]["deleted"] == [str(folder / "2.nc")]
    assert our_ids(table) == [0, 3, 4, 5, 11, 6]
    last = cli("versions", table)[-1]
    assert (last["operation"], last["rows_added"], last["rows_removed"]) == ("sync", 2, 2)
    assert_lance_agrees(table)
    operation = lance.dataset(table).read_transaction(2).operation
    assert type(operation).__name__ == ("Merge" if "new" in names else "Update")


def test_compacts_only_when_there_is_something_to_do(folder, table):
    assert sync(folder, table)["version"] == 1
    write_file(folder / "6.nc", 6)
    assert sync(folder, table, "--target-size", "100")["fragments_compacted"] > 0
    (folder / "6.nc").unlink()
    assert sync(folder, table, "--target-size", "100")["fragments_compacted"] == 0
    write_file(folder / "7.nc", 7)
    assert sync(folder, table, "--target-size", "1g")["fragments_compacted"] == 7
    operations = [entry["operation"] for entry in cli("versions", table)]
    assert operations == ["sync", "sync", "compact", "sync", "sync", "compact"]


def test_a_folder_is_the_same_however_it_is_spelled(tmp_path, table):
    (tmp_path / "link").symlink_to("in")
    for spelling in ["in", "./in/", "in/../in//", "link", "in/*.nc", "**/?.nc"]:
        result = sync(spelling, table, cwd=tmp_path)
        assert (result["version"], result["unchanged"]) == (1, 6), spelling
    (tmp_path / "in/0.nc").unlink()
    assert counts(sync(".", table, cwd=tmp_path / "link")) == (0, 0, 1, 0)


def test_touches_only_rows_from_the_paths_given(tmp_path, folder, table):
    others = [write_file(tmp_path / "in2/7.nc", 7), write_file(folder / "8.data", 8)]
    cli("append", *others, table)
    cli("append", write_file(tmp_path / "9.nc", 9), table, "--no-file-attribute")
    shutil.rmtree(tmp_path / "in2")
    for name in ("0.nc", "5.nc"):
        (folder / name).unlink()
    assert counts(sync(folder / "[0-3].nc", table)) == (0, 0, 1, 0)
    assert sorted(our_ids(table)) == [1, 2, 3, 4, 5, 7, 8, 9]
    assert counts(sync(folder, table)) == (0, 0, 1, 0)
    assert sorted(our_ids(table)) == [1, 2, 3, 4, 7, 8, 9]


def test_stops_before_removing_more_than_half(tmp_path, folder, table):
    before = files_in(table)
    folder.rename(tmp_path / "unmounted")
    assert "6 of the 6 rows" in fail("sync", folder, table)
    folder.mkdir()
    assert "--force-removal" in fail("sync", folder, table, "--dry-run")
    for number in (0, 1):
        shutil.copy2(tmp_path / f"unmounted/{number}.nc", folder)
    write_file(folder / "new.nc", 9)
    assert "4 of the 6 rows" in fail("sync", folder, table)
    assert files_in(table) == before
    shutil.copy2(tmp_path / "unmounted/2.nc", folder)
    assert counts(sync(folder, table)) == (1, 0, 3, 0)
    shutil.rmtree(folder)
    assert counts(sync(folder, table, "--force-removal")) == (0, 0, 4, 0)
    assert counts(sync(tmp_path / "unmounted", table)) == (6, 0, 0, 0)


def test_deleted_and_purged_rows_stay_away_while_their_files_are_unchanged(folder, table):
    cli("delete", table, f"{ID} IN (0, 1)")
    cli("purge", table, f"{ID} = 2", "--yes")
    cli("compact", table)
    lance.dataset(table).delete(f"{ID} = 99")
    cli("cleanup", table, "--keep", 1)
    assert (sync(folder, table)["withheld"], our_ids(table)) == (3, [3, 4, 5])
    assert "3 files left out" in succeed("sync", folder, table)
    write_file(folder / "0.nc", 10)
    assert counts(sync(folder, table)) == (1, 0, 0, 0)
    assert counts(sync(folder, table, "--bring-back")) == (2, 0, 0, 0)
    assert (sync(folder, table)["withheld"], our_ids(table)) == (0, [3, 4, 5, 10, 1, 2])


def test_a_file_that_comes_back_gets_its_row_back(tmp_path, folder, table):
    (folder / "0.nc").rename(tmp_path / "0.nc")
    sync(folder, table)
    (tmp_path / "0.nc").rename(folder / "0.nc")
    assert counts(sync(folder, table)) == (1, 0, 0, 0)


def test_a_file_that_fails_keeps_its_row_and_is_tried_again(tmp_path, folder, table):
    (folder / "0.nc").write_bytes(b"half written")
    write_file(folder / "6.nc", 6)
    result = run("sync", folder, tmp_path / "typo.nc", table, "--json")
    assert (result.returncode, counts(json.loads(result.stdout))) == (1, (1, 0, 0, 2))
    assert "0.nc" in result.stderr
    assert our_ids(table) == list(range(7))
    write_file(folder / "0.nc", 10)
    assert counts(sync(folder, table)) == (0, 1, 0, 0)


def test_young_files_wait(folder, table):
    write_file(folder / "0.nc", 10)
    os.utime(write_file(folder / "6.nc", 6), (0, time.time() - 600))
    result = sync(folder, table, "--min-age", "300")
    assert (counts(result), result["waiting"]) == ((1, 0, 0, 0), 1)
    assert our_ids(table) == list(range(7))


def test_no_files_make_no_table(tmp_path):
    (tmp_path / "empty").mkdir()
    result = run("sync", tmp_path / "empty", tmp_path / "t.lance")
    assert (result.returncode, "no NetCDF file" in result.stderr) == (0, True)
    assert not (tmp_path / "t.lance").exists()


def test_knows_the_rows_of_the_rust_project(tmp_path, folder):
    """They have no `source_uri`, and may lie outdated beside a current one."""
    table = tmp_path / "t.lance"
    cli("create", "in", table, cwd=tmp_path)
    cli("append", write_file(folder / "0.nc", 10).relative_to(tmp_path), table, cwd=tmp_path)
    lance.dataset(table).drop_columns(["__global_attrs__.source_uri"])
    cli("delete", table, f"{ID} = 1")
    result = sync("./in", table, cwd=tmp_path)
    assert (counts(result), result["withheld"]) == ((0, 1, 0, 0), 1)
    assert our_ids(table) == [2, 3, 4, 5, 10]


def test_a_killed_first_load_resumes(tmp_path):
    for number in range(300):
        write_file(tmp_path / f"in/{number:03}.nc", number)
    table = tmp_path / "t.lance"
    with started("sync", tmp_path / "in", table, "--commit-every", 4, "-v") as process:
        for _ in range(10):
            process.stderr.readline()
    done = cli("count", table)["rows"]
    assert done >= 8
    result = sync(tmp_path / "in", table, "--commit-every", 100)
    assert (result["unchanged"], result["added"]) == (done, 300 - done)
    assert lance_ids(table) == list(range(300))


def test_rival_syncs_never_show_a_file_twice_or_not_at_all(tmp_path, folder):
    table = tmp_path / "t.lance"
    for generation in range(5):
        with contextlib.ExitStack() as stack:
            rivals = [stack.enter_context(started("sync", folder, table)) for _ in range(3)]
            assert [(one.stderr.read(), one.wait()) for one in rivals] == [("", 0)] * 3
        write_file(folder / f"{generation}.nc", 6 + generation)
    for entry in cli("versions", table):
        assert sorted(n % 6 for n in our_ids(table, "--at", entry["version"])) == list(range(6))


def test_with_an_interval_it_goes_on_until_interrupted(folder, table):
    with started("sync", folder, table, "--interval", "0.02", "--json") as process:
        for number in (6, 7):
            write_file(folder / "new.tmp", number).rename(folder / f"{number}.nc")
            assert "1 file added" in process.stderr.readline()
        process.send_signal(signal.SIGINT)
        assert (json.loads(process.stdout.read())["added"], process.wait()) == (2, 0)
    assert "above 0" in fail("sync", folder, table, "--interval", 0, code=2)
