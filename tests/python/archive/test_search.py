"""Which files a search of a folder takes, and how it counts the others."""

import bz2

import pytest

import lance_nd
from archive.syncing import news, paths, sync
from netcdf_compare import assert_same_netcdf
from programs import cli, fail, succeed
from tables import write_file


def test_hdf5_and_bzip2_names_are_taken_in_any_case(tmp_path):
    folder, table = tmp_path / "in", tmp_path / "t.lance"
    names = ["a.h5", "b.H5", "c.he5", "d.He5", "e.nc.bz2", "f.NC.BZ2"]
    for number, name in enumerate(names):
        plain = write_file(tmp_path / f"{number}.nc", number, file_format="NETCDF4").read_bytes()
        folder.mkdir(exist_ok=True)
        (folder / name).write_bytes(bz2.compress(plain) if name.endswith("2") else plain)
    assert news(sync(folder, table)) == {"added": 6}
    assert paths(table, folder) == {name: number for number, name in enumerate(names)}
    cli("export", table, tmp_path / "out")
    for number, name in enumerate([*names[:4], "e.nc", "f.NC"]):
        assert_same_netcdf(tmp_path / f"{number}.nc", tmp_path / "out" / name)


@pytest.fixture
def mixed(tmp_path):
    """Two files to take, and four to pass over if `old*` is excluded."""
    folder = tmp_path / "mixed"
    taken, counted = ["a.nc", "sub/b.nc"], ["notes.txt", "sub/c.tar.bz2", ".d.nc", "old.nc"]
    for number, name in enumerate([*taken, *counted, ".trash/e.nc", "older/f.nc"]):
        write_file(folder / name, number)
    return folder


def test_each_summary_counts_the_files_passed_over(mixed, tmp_path):
    table, exclude = tmp_path / "t.lance", ["--exclude", "old*"]
    assert "4 files passed over" in succeed("create", mixed, table, *exclude)
    assert "4 files passed over" in succeed("sync", mixed, table, *exclude)
    assert cli("append", mixed, table, *exclude)["files_passed_over"] == 4
    assert sync(mixed, table, *exclude)["passed_over"] == 4
    assert lance_nd.ingest(mixed, table, "append", exclude="old*")["files_passed_over"] == 4
    assert lance_nd.sync(mixed, table, exclude="old*")["passed_over"] == 4
    assert "passed over" not in succeed("sync", mixed / "a.nc", table)


def test_a_file_counts_once_and_not_if_another_source_takes_it(mixed, tmp_path):
    result = cli("create", mixed, mixed / "sub", mixed / "notes.txt", tmp_path / "t.lance")
    assert (result["files_written"], result["files_passed_over"]) == (5, 2)


def test_a_folder_without_sources_gets_the_names_that_are_taken(tmp_path):
    write_file(tmp_path / "in/a.grib", 0)
    message = fail("create", tmp_path / "in", tmp_path / "t.lance")
    assert all(word in message for word in (".he5", ".bz2", "--engine"))
