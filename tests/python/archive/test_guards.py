"""What a sync passes over, and when it stops."""

import json
import os
import shutil
import signal
import time

import pytest

import lance_nd
from archive.syncing import news, paths, started, sync, without_privileges
from programs import cli, fail, run
from tables import files_in, our_ids, write_file


def test_a_source_that_is_missing_or_empty_stops_it(tmp_path, folder, table):
    second = write_file(tmp_path / "second/7.nc", 7).parent
    cli("sync", folder, second, table)
    write_file(folder / "8.nc", 8)
    before = files_in(table)
    second.rename(tmp_path / "unmounted")
    for options in ((), ("--keep-missing",)):
        assert f"from {second} are gone" in fail("sync", folder, second, table, *options)
    assert "--force-removal" in fail("sync", folder, second / "7.nc", table)
    second.mkdir()
    assert "--force-removal" in fail("sync", folder, second / "*.nc", table)
    assert files_in(table) == before
    (tmp_path / "unmounted/7.nc").rename(folder / "7.nc")
    assert news(sync(folder, second, table)) == {"added": 1, "moved": 1}


def test_so_does_a_linked_folder(tmp_path, folder, table):
    disk = write_file(tmp_path / "disk/7.nc", 7).parent
    (folder / "more").symlink_to(disk)
    cli("sync", folder, table)
    shutil.rmtree(disk)
    assert "the linked folder" in fail("sync", folder, table)
    disk.mkdir()
    assert "the linked folder" in fail("sync", folder, table)
    assert news(sync(folder, table, "--force-removal")) == {"deleted": 1}


def test_a_folder_that_cannot_be_listed_fails_alone(folder, table):
    locked = write_file(folder / "locked/7.nc", 7).parent
    (folder / "lost+found").mkdir(mode=0)
    cli("sync", folder, table, **without_privileges())
    write_file(folder / "8.nc", 8)
    locked.chmod(0)
    result = run("sync", folder, table, "--json", **without_privileges())
    locked.chmod(0o700)
    report = json.loads(result.stdout)
    assert (result.returncode, news(report)) == (1, {"added": 1, "failed": 1})
    assert report["files"]["failed"][0]["file"] == str(locked)
    assert our_ids(table) == [0, 1, 2, 3, 4, 5, 7, 8]


@pytest.mark.parametrize("name", [".snapshot/1/7.nc", "a/.7.nc", "lost+found/7.nc"])
def test_hidden_names_are_passed_over_unless_named(folder, table, name):
    hidden = write_file(folder / name, 7)
    assert news(sync(folder, table)) == news(sync(folder / "**/*.nc", table)) == {}
    assert news(sync(hidden, table)) == {"added": 1}
    hidden.unlink()
    assert news(sync(folder, table)) == {}


@pytest.mark.parametrize(
    "glob", ["tmp", "tmp/", "*mp/**", "7.*", "in/tmp/*.nc", "./in/tmp", "**/tmp/7.nc", "{}/in/t*"]
)
def test_excluded_files_are_passed_over_and_keep_their_rows(tmp_path, folder, table, glob):
    file = write_file(folder / "tmp/7.nc", 7)
    exclusion = ("--exclude", glob.format(tmp_path))
    result = sync(folder, table, *exclusion)
    assert (news(result), result["unchanged"]) == ({}, 6)
    assert cli("create", folder, tmp_path / "other", *exclusion)["files_written"] == 6
    cli("sync", folder, table)
    file.unlink()
    assert news(lance_nd.sync(folder, table, exclude=exclusion[1])) == {}


@pytest.mark.parametrize("glob", ["data", "data/**", "**/data/**"])
def test_the_folders_above_a_source_exclude_nothing(tmp_path, glob):
    file = write_file(tmp_path / "data/archive/0.nc", 0)
    for number, source in enumerate([file.parent, "0.nc"]):
        result = cli("sync", source, tmp_path / f"{number}", "--exclude", glob, cwd=file.parent)
        assert news(result) == {"added": 1}


def test_a_rolling_window_keeps_its_rows(folder, table):
    shutil.rmtree(folder)
    folder.mkdir()
    assert news(sync(folder, table, "--keep-missing")) == {}
    write_file(folder / "0.nc", 10)
    write_file(folder / "6.nc", 6)
    assert news(lance_nd.sync(folder, table, keep_missing=True)) == {"added": 1, "changed": 1}
    assert sorted(paths(table, folder).values()) == [1, 2, 3, 4, 5, 6, 10]


def test_a_file_dated_in_the_future_is_not_too_young(folder, table):
    for number, ahead in [(6, 3600), (7, 10**9), (8, 0)]:
        os.utime(write_file(folder / f"{number}.nc", number), (0, time.time() + ahead))
    assert news(lance_nd.sync(folder, table, min_age="10m")) == {"added": 2, "waiting": 1}


def test_an_interval_ends_on_a_permanent_error(folder, table):
    assert "not a table" in fail("sync", folder, folder, "--interval", 0.01, timeout=60)
    assert "raw is chosen" in fail("sync", folder, table, "--raw", "--interval", 0.01, timeout=60)


def test_an_interval_waits_for_a_disk_and_remembers_the_failure(tmp_path, folder, table):
    write_file(folder / "6.nc", 6)
    with started("sync", folder, table, "--interval", "0.02") as process:
        assert "1 file added" in process.stderr.readline()
        away = folder.rename(tmp_path / "away")
        assert any("are gone" in line for line in process.stderr)
        write_file(away / "7.nc", 7)
        away.rename(folder)
        assert any("1 file added" in line for line in process.stderr)
        process.send_signal(signal.SIGINT)
        assert "there were failures" in process.stderr.read()
        assert process.wait() == 1
