"""`Table.replace` puts an edited dataset in a row's place."""

import netCDF4
import numpy as np
import pytest
import xarray as xr

import lance_nd
from corrections import content, dataset, exported, profiles, table_of
from netcdf_compare import assert_same_netcdf
from netcdf_kinds import write_kinds
from programs import cli
from small_files import selected, times, write


def test_a_row_is_replaced_by_its_edited_dataset(tmp_path):
    table = profiles(tmp_path)
    row = dataset(table, 1).isel(depth=[0, 2])
    row["temp"][1] = -1
    row["salt"] = ("depth", [35.0, 36.0])
    assert table.replace("platform = 'p1'", row, dry_run=True)["version"] == 2
    assert table.version == 1
    table.replace("platform = 'p1'", row, message="by hand")
    xr.testing.assert_identical(dataset(table, 1), row)
    assert cli("sync", tmp_path / "in", table.uri)["version"] == 2
    out = exported(table)
    assert content(out / "1.nc", "temp")[:2] == ("f4", [2.5, -1])
    assert_same_netcdf(out / "2.nc", tmp_path / "in/2.nc")
    assert selected(table, "nd_any(temp < 0)") == ["1"]


def test_a_replaced_row_is_not_rounded_to_its_old_packing(tmp_path):
    write(tmp_path / "in/a.nc", {"id": 1}, v=("x", np.array([1, 2], "i2"), {"scale_factor": 0.5}))
    table = table_of(tmp_path)
    row = dataset(table, 0)
    row["v"][:] = [0.123, 1e6]
    table.replace("id = 1", row)
    with netCDF4.Dataset(exported(table) / "a.nc") as file:
        assert file["v"][:].tolist() == [0.123, 1e6]


@pytest.mark.parametrize(("picked", "words"), [("true", "picks 3"), ("false", "picks none")])
def test_replace_takes_exactly_one_row(tmp_path, picked, words):
    table = profiles(tmp_path)
    with pytest.raises(lance_nd.InvalidArgumentError, match=words):
        table.replace(picked, dataset(table, 0))


def test_an_unedited_dataset_gives_every_kind_of_file_back(tmp_path, shared_data):
    files = [*write_kinds(tmp_path / "kinds"), *(shared_data / "mixed").glob("*.nc")]
    for number, path in enumerate(files):
        lance_nd.ingest(path, tmp_path / f"{number}.lance")
        table = lance_nd.open(tmp_path / f"{number}.lance")
        table.replace("true", dataset(table, 0))
        table.export(tmp_path / f"{number}")
        assert_same_netcdf(next((tmp_path / f"{number}").iterdir()), path)


def test_edited_values_and_attributes_go_into_the_same_file(tmp_path):
    def write_file(path, packed, note=None, spare=True):
        attrs = {"scale_factor": 0.5, "_FillValue": np.int16(-1)} | ({"note": note} if note else {})
        more = {"spare": ("time", [1, 2, 3])} if spare else {}
        write(
            path,
            {"id": 1},
            v=("time", np.array(packed, "i2"), attrs),
            time=times([0, 1, 2]),
            **more,
        )
        with netCDF4.Dataset(path, "a") as file:
            file.createGroup("inner").createVariable("depth", "f4")[...] = 5
        return path

    write_file(tmp_path / "in/a.nc", [1, 2, 3])
    table = table_of(tmp_path)
    row = dataset(table, 0).drop_vars("spare")
    row["v"] = (row["v"] + 1).where(row["v"] < 1.5).assign_attrs(note="mended")
    table.replace("id = 1", row)
    wanted = write_file(tmp_path / "wanted.nc", [3, 4, -1], "mended", spare=False)
    assert_same_netcdf(exported(table) / "a.nc", wanted)
    with pytest.raises(lance_nd.InvalidArgumentError, match=r"groups.*inner/depth"):
        table.replace("id = 1", row.isel(time=[0]))


def test_another_calendar_or_packing_is_followed(tmp_path):
    write(tmp_path / "in/a.nc", time=times([0, 1], calendar="noleap"), v=("time", [1.0, 2.0]))
    table = table_of(tmp_path)
    row = dataset(table, 0)
    row["v"].encoding = {"dtype": "i2", "scale_factor": 0.5, "_FillValue": -1}
    table.replace("true", row)
    assert content(exported(table) / "a.nc", "v")[:2] == ("i2", [1, 2])
    table.restore(1)
    table.replace("true", dataset(table, 0).convert_calendar("all_leap"))
    assert dataset(table, 0)["time"].dt.calendar == "all_leap"
