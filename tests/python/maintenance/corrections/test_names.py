"""`rename` and `drop`."""

from pathlib import Path

import numpy as np
import pytest
import xarray as xr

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
