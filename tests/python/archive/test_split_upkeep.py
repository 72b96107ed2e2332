"""A file in parts is removed, replaced and repaired as one."""

import lance
import numpy as np
import pyarrow as pa
import pytest
import xarray as xr

import lance_nd
from grid_files import SPLIT_BYTES, part_labels, remove_part, write_grid
from netcdf_compare import assert_same_netcdf
from programs import cli, run
from tables import flip_a_bit_in, lance_ids, our_ids, write_file

OPTIONS = {"split_bytes": SPLIT_BYTES, "column_defaults": {"compression": "none"}}


@pytest.fixture
def folder(tmp_path):
    for number in range(3):
        write_grid(tmp_path / f"in/{number}.nc", number)
    write_file(tmp_path / "in/3.nc", 3)
    return tmp_path / "in"


@pytest.fixture(params=["as written", "compacted"])
def table(request, folder, tmp_path):
    lance_nd.sync(folder, tmp_path / "t", compact=False, target_fragment_bytes=20_000, **OPTIONS)
    opened = lance_nd.open(tmp_path / "t")
    if request.param == "compacted":
        opened.compact(2**27)
    return opened


def sync(folder, table):
    result = lance_nd.sync(folder, table.uri, split_bytes=SPLIT_BYTES)
    table.refresh()
    return result


def holds_bytes_of(number, table, tmp_path):
    depth = xr.load_dataset(tmp_path / f"in/{number}.nc")["depth"].values[-1, -1].tobytes()
    return any(depth in path.read_bytes() for path in (tmp_path / "t/data").iterdir())


def test_a_delete_takes_all_parts(table, folder):
    assert table.delete("nd_any(sst = 101.5)") == 1
    assert our_ids(table.uri) == lance_ids(table.uri) == [0, 2, 3]
    assert table.history()[-1]["rows_removed"] == 1
    assert len(table.diff(1)["removed"]) == 1
    assert sync(folder, table)["withheld"] == 1
    table.restore(1)
    assert table.read("sst", (-1, -1, -1), "id = 1") == [101.5]


@pytest.mark.parametrize("before", ["nothing", "delete", "delete and cleanup"])
def test_a_purge_takes_all_parts(table, tmp_path, before):
    if "delete" in before:
        table.delete("id = 1")
    if "cleanup" in before:
        table.cleanup_old_versions(keep=1)
    assert "cleanup" in before or holds_bytes_of(1, table, tmp_path)
    predicate = "id = 1" if "cleanup" in before else "nd_any(sst = 101.5)"
    assert table.purge(predicate)["rows_deleted"] == (before == "nothing")
    assert not holds_bytes_of(1, table, tmp_path)
    assert not any(b"in/1.nc" in path.read_bytes() for path in (tmp_path / "t/data").iterdir())
    table.export(tmp_path / "out")
    assert our_ids(table.uri) == [0, 2, 3]
    assert_same_netcdf(tmp_path / "in/2.nc", tmp_path / "out/2.nc")


def test_a_sync_replaces_follows_and_removes_all_parts(table, folder, tmp_path):
    write_grid(folder / "0.nc", 7)
    (folder / "1.nc").rename(folder / "renamed.nc")
    (folder / "2.nc").unlink()
    result = sync(folder, table)
    assert [result[key] for key in ("changed", "moved", "deleted", "unchanged")] == [1, 1, 1, 1]
    assert sorted(lance_ids(table.uri)) == [1, 3, 7]
    parts = lance.dataset(table.uri).to_table(["__global_attrs__"]).column(0).to_pylist()
    assert {row["source_uri"] for row in parts} == {str(path) for path in folder.iterdir()}
    assert sync(folder, table)["unchanged"] == 3
    assert lance_nd.ingest(folder, table.uri, "append")["files_present"] == 3
    table.export(tmp_path / "out")
    for file in folder.iterdir():
        assert_same_netcdf(file, tmp_path / "out" / file.name)


@pytest.mark.parametrize("number", [0, 5])
def test_a_file_that_lacks_a_part_is_never_given_as_whole(table, folder, tmp_path, number):
    remove_part(table.uri, 1, number)
    table.refresh()
    for ask in (
        lambda: list(table.scan()),
        lambda: table.read("sst", (0, 0, 0), "id < 3"),
        lambda: table.query(["sst"]).read_all(),
        lambda: table.count_rows("nd_any(sst > 100)"),
        lambda: table.export(tmp_path / "out"),
        lambda: xr.load_dataset(table, engine="lance_nd", filter="id = 1"),
    ):
        with pytest.raises(lance_nd.CorruptError, match=r"1\.nc.* parts, but lacks 1 of them"):
            ask()
    assert table.count_rows() == 4
    assert table.read("sst", (-1, -1, -1), "id = 2") == [102.5]
    assert "lacks 1 of them" in str(table.verify())

    assert sync(folder, table)["changed"] == 1
    assert table.verify()["ok"]
    assert table.read("sst", (-1, -1, -1), "id = 1") == [101.5]


@pytest.mark.parametrize("number", [0, 5])
def test_the_rest_of_a_file_can_be_deleted(table, number):
    remove_part(table.uri, 1, number)
    table.refresh()
    assert table.delete("id = 1") == 1
    assert sorted(lance_ids(table.uri)) == [0, 2, 3]


def test_a_repair_drops_the_whole_of_a_damaged_file(folder, tmp_path):
    lance_nd.ingest(folder / "[03].nc", tmp_path / "t", **OPTIONS)
    flip_a_bit_in(max((tmp_path / "t/data").iterdir(), key=lambda path: path.stat().st_size))
    assert cli("verify", tmp_path / "t", "--drop-damaged")["rows_dropped"] == 1
    assert lance_ids(tmp_path / "t") == [3]


@pytest.mark.parametrize("on_cluster", [False, True])
def test_a_file_that_fails_midway_leaves_nothing(folder, tmp_path, request, on_cluster):
    bad = write_grid(folder / "1.nc", 1, fletcher32=True, chunksizes=(1, 13, 17))
    bad.write_bytes(bad.read_bytes().replace(np.float32(101.5).tobytes(), b"oops"))
    client = request.getfixturevalue("client") if on_cluster else None
    with pytest.warns(UserWarning, match=r"1\.nc: .*sst"):
        lance_nd.sync(bad, tmp_path / "t", client=client, **OPTIONS)
    with pytest.warns(UserWarning, match=r"1\.nc: .*sst"):
        result = lance_nd.sync(folder, tmp_path / "t", client=client, compact=False, **OPTIONS)
    assert (result["added"], result["failed"]) == (3, 1)
    assert sorted(lance_ids(tmp_path / "t")) == [0, 2, 3]
    files = sum(len(one.data_files()) for one in lance.dataset(tmp_path / "t").get_fragments())
    assert len(list((tmp_path / "t/data").iterdir())) == files


def test_widening_covers_all_parts(table, folder, tmp_path):
    table.widen("sst", pa.float64())
    assert table.read("sst", (-1, -1, -1), "id < 3").tolist() == [100.5, 101.5, 102.5]
    assert table.count_rows("nd_max(sst) > 101") == 2
    table.export(tmp_path / "out")
    assert_same_netcdf(folder / "1.nc", tmp_path / "out/1.nc")


def test_a_part_cannot_be_written_alone(table, tmp_path):
    assert any(part_labels(table.uri))
    with pytest.raises(lance_nd.InvalidArgumentError, match="one part of a split file"):
        lance_nd.create(tmp_path / "other").write(lance.dataset(table.uri).to_table())


def test_a_small_memory_limit_splits_sooner(folder, tmp_path):
    result = run("create", folder, tmp_path / "t", "--memory-limit", "60kB", "--jobs", 16)
    assert result.returncode == 0, result.stderr
    assert our_ids(tmp_path / "t") == [0, 1, 2, 3]
    assert any(part_labels(tmp_path / "t"))
