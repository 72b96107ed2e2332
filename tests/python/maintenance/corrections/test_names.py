"""`rename`, `drop` and `replace`."""

from pathlib import Path

import netCDF4
import numpy as np
import pytest
import xarray as xr

import lance_nd
from corrections import content, dataset, exported, profiles, table_of, write_profile
from netcdf_compare import assert_same_netcdf
from programs import cli, fail
from small_files import points, selected, times, write
from tables import files_in


def write_linked(path, time="time", bounds="time_bnds", lat="lat", qc="qc"):
    """A file whose variables refer to each other. None leaves one out."""
    links = {"coordinates": lat, "cell_methods": f"{time}: mean"}
    axis = times([0.5, 1.5], **{"bounds": bounds} if bounds else {})
    variables = {
        time: (time, *axis[1:]),
        bounds: (f"{time} nv", [[0.0, 1.0], [1.0, 2.0]]),
        lat: (time, [50.0, 51.0], {"units": "degrees_north"}),
        "sst": (time, [7.0, 8.0], links | {"ancillary_variables": f"{qc or ''} error".strip()}),
        qc: (time, np.array([1, 4], "i1")),
        "error": (time, [0.1, 0.2]),
    }
    variables.pop(None, None)
    return write(path, **variables)


@pytest.mark.parametrize("options", [(), ("--raw",)])
@pytest.mark.parametrize("name", ["time", "bounds", "lat", "qc"])
def test_references_follow_a_rename_in_rows_and_in_later_files(tmp_path, name, options):
    write_linked(tmp_path / "in/a.nc")
    table = table_of(tmp_path, *options)
    table.rename("time_bnds" if name == "bounds" else name, "fresh")
    write_linked(tmp_path / "in/b.nc")
    table = table_of(tmp_path)
    wanted, out = write_linked(tmp_path / "wanted.nc", **{name: "fresh"}), exported(table)
    for file in ("a.nc", "b.nc"):
        assert_same_netcdf(out / file, wanted)
    if not options:
        assert set(dataset(table, 0).coords) == set(xr.load_dataset(wanted).coords)


@pytest.mark.parametrize("options", [(), ("--raw",)])
def test_a_drop_takes_its_mentions_along(tmp_path, options):
    write_linked(tmp_path / "in/a.nc")
    table_of(tmp_path, *options).drop("qc")
    write_linked(tmp_path / "in/b.nc")
    table = table_of(tmp_path)
    assert "qc" not in table.variables()
    for file in exported(table).iterdir():
        assert_same_netcdf(file, write_linked(tmp_path / "wanted.nc", qc=None))


def test_a_rename_merges_two_spellings(tmp_path):
    write(tmp_path / "in/a.nc", {"Title": "a"}, TEMP=("x", np.array([1, 2], "f4"), {"unit": "K"}))
    write(tmp_path / "in/b.nc", {"title": "b"}, temp=("x", [3.0], {"units": "K"}))
    write(tmp_path / "in/c.nc", {"title": "c"}, temp=("x", np.array([4], "f4"), {"units": "K"}))
    table = table_of(tmp_path)
    for old, new in [("TEMP", "temp"), ("temp.attrs.unit", "units"), ("Title", "title")]:
        assert table.rename(old, new)["rows_updated"] == 1
    for _ in range(2):
        assert points(table, "title", "temp") == [("a", 1), ("a", 2), ("b", 3), ("c", 4)]
        assert selected(table, "temp.attrs.units = 'K' AND nd_any(temp < 2)") == ["a"]
        assert content(exported(table) / "a.nc", "temp") == ("f4", [1, 2], {"units": "K"})
        table.update("temp = temp + 1")
        table.update("temp = temp - 1")
        table.compact()
    assert table.variables() == ["temp"]


def test_a_name_can_be_used_again(tmp_path):
    table = profiles(tmp_path, 2)
    table.rename("temp", "old")
    table.update("temp = old * 2")
    table.drop("old")
    assert points(table, "temp", filter="platform = 'p1'") == [5, 7, 9]
    write_profile(tmp_path / "in/2.nc", 2, [1, 2])
    assert dataset(table_of(tmp_path), 2).data_vars == {}
    assert len(cli("diff", table.uri, 1, 2)["changed"]) == 2


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("rename", "qc", "error"), ["a.nc", "both qc and error", "drop one"]),
        (("rename", "time", "nv"), ["a.nc", "dimension nv"]),
        (("rename", "sts", "x"), ["sts", "sst"]),
        (("rename", "sst", "__global_attrs__"), ["kept by lance-nd"]),
        (("rename", "sst", "a/b"), ["group"]),
        (("drop", "time"), ["a.nc", "coordinate", "too"]),
        (("drop", "lat"), ["a.nc", "needs lat"]),
        (("drop", "qc", "sst.attrs.nothing"), ["nothing"]),
        (("drop", "time.attrs.units"), ["units"]),
    ],
)
def test_bad_names_are_explained_and_change_nothing(tmp_path, arguments, words):
    write_linked(tmp_path / "in/a.nc")
    uri = Path(table_of(tmp_path).uri)
    before = files_in(uri)
    message = fail(arguments[0], uri, *arguments[1:])
    assert all(word in message for word in words), message
    assert files_in(uri) == before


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
