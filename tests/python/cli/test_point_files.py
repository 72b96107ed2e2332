"""`query -o FILE.nc` writes a CF file of points."""

import os

import netCDF4
import numpy as np
import xarray as xr

import lance_nd
from programs import cli, fail


def table_of(folder, *datasets):
    with lance_nd.create(folder / "t.lance") as writer:
        for dataset in datasets:
            writer.write(dataset)
    return writer.table


def test_real_profiles_are_points_with_coordinates_and_units(shared_data, tmp_path):
    files = sorted((shared_data / "argo").glob("*13857_00*.nc"))
    table, out = tmp_path / "argo.lance", tmp_path / "warm.nc"
    lance_nd.ingest(files, table)
    select = "JULD,LATITUDE,LONGITUDE,PRES,TEMP,TEMP_QC,PLATFORM_NUMBER,CYCLE_NUMBER"
    report = cli("query", table, "--select", select, "--where", "TEMP > 20", "-o", out)

    sources = [xr.load_dataset(file)[select.split(",")].to_dataframe() for file in files]
    found = xr.load_dataset(out)
    assert set(found.coords) == {"JULD", "LATITUDE", "LONGITUDE"}
    assert report["rows"] == found.sizes["obs"] > 0
    for name in select.split(","):
        expected = np.concatenate([one[name][one["TEMP"] > 20] for one in sources])
        if name == "JULD":
            assert abs(found[name].values - expected).max() <= np.timedelta64(1, "us")
        else:
            items = [one.decode().strip() if isinstance(one, bytes) else one for one in expected]
            assert found[name].values.tolist() == items
    with netCDF4.Dataset(out) as file, netCDF4.Dataset(files[0]) as source:
        assert (file.featureType, file.Conventions) == ("point", "CF-1.11")
        assert f"{table}, version 1" in file.history and "TEMP > 20" in file.history
        for name in ("TEMP", "LATITUDE"):
            assert (file[name].units, file[name].long_name) == (
                source[name].units,
                source[name].long_name,
            )


def test_missing_values_of_each_type_are_masked(tmp_path):
    count = 1_100_000  # More than one block.
    full = xr.Dataset(
        {
            "obs": ("x", np.arange(count, dtype="f8")),
            "small": ("x", np.resize(np.int8([-127, 5]), count)),
            "count": ("x", np.arange(count, dtype="i4")),
            "time": np.datetime64("2024-03-01T00:00:00.25", "ns"),
        },
        attrs={"name": "Côte"},
    )
    table = table_of(tmp_path, full, xr.Dataset({"obs": ("x", [np.nan, -1])}))
    select = "obs,small,count,time,name,count > 0 AS later"
    cli("query", table.uri, "--select", select, "-o", tmp_path / "p.NC")
    with netCDF4.Dataset(tmp_path / "p.NC") as file:
        assert file["obs"][-3:].tolist() == [count - 1, None, -1]
        assert file["small"][-4:].tolist() == [-127, 5, None, None]
        assert file["later"][[0, 1, -1]].tolist() == [0, 1, None]
        assert file["name"][-3:].tolist() == ["Côte", "", ""]
        np.testing.assert_array_equal(file["count"][:-2], np.arange(count))
        assert file["time"].units.startswith("milliseconds since")
    with xr.open_dataset(tmp_path / "p.NC") as found:
        assert found["time"][0] == full["time"] and found["time"][-1].isnull()


def test_no_points_give_an_empty_file_and_refusals_leave_none(tmp_path):
    table = table_of(tmp_path, xr.Dataset({"a": ("x", [1.0])}, attrs={"id": "p", "list": [1, 2]}))
    query = ["query", table.uri, "-o", tmp_path / "p.nc", "--select"]
    assert "save it as .parquet" in fail(*query, "a,list")
    assert os.listdir(tmp_path) == ["t.lance"]
    assert cli(*query, "a,id", "--where", "a > 1") == {"rows": 0}
    assert "already exists" in fail(*query, "a")
    assert xr.load_dataset(tmp_path / "p.nc").sizes == {"obs": 0}
