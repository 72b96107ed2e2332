"""An extract is what xarray selects from the source files."""

import os
import random
import sys

import netCDF4
import numpy as np
import pytest
import xarray as xr
from api_support import write

import lance_nd
from programs import cli, fail

LATITUDES = np.float32(np.arange(-3, 4) / 10)


def write_month(path, month, calendar="standard", south_first=True, west=0, own_coding=False):
    """With `own_coding`, each file has its own packing and counts time from its own start."""
    chance = np.random.default_rng(month)
    lat, lon = LATITUDES[:: 1 if south_first else -1], np.arange(west, west + 360, 30.0)
    hours = np.arange(6) * 36.0 + (0 if own_coding else 720 * month)
    with netCDF4.Dataset(path, "w") as file:
        file.setncatts({"title": "Test", "history": "made", "geospatial_lat_max": 0.3})

        def add(name, dtype, dims, values, fill=None, **attrs):
            for dim, size in zip(dims, np.shape(values), strict=True):
                if dim not in file.dimensions:
                    file.createDimension(dim, size)
            variable = file.createVariable(name, dtype, dims, fill_value=fill)
            variable.setncatts(attrs)
            variable.set_auto_maskandscale(False)
            variable[...] = values

        units = f"hours since 2000-{1 + month * own_coding:02}-01"
        add("time", "f8", ["time"], hours, units=units, calendar=calendar, bounds="time_bnds")
        add("time_bnds", "f8", ["time", "nv"], hours[:, None] + [0, 1.5])
        add("lat", "f4", ["lat"], lat, units="degrees_north")
        add("lon", "f8", ["lon"], lon, units="degrees_east", bounds="lon_bnds")
        add("lon_bnds", "f8", ["lon", "nv"], lon[:, None] + [-15, 15])
        add("crs", "i4", [], 0, grid_mapping_name="latitude_longitude")
        add("height", "f8", [], 2, units="m")
        dims, shape = ["time", "lat", "lon"], (6, len(lat), len(lon))
        packing = {
            "scale_factor": np.float32(0.01),
            "add_offset": np.float32(280 + month * own_coding),
        }
        links = {"grid_mapping": "crs", "coordinates": "height", "ancillary_variables": "flag"}
        packed = chance.integers(-5, 50, shape)
        add("sst", "i2", dims, packed, -5, valid_max=np.int16(50), units="K", **packing, **links)
        add("flag", "i1", dims, chance.integers(-128, 128, shape), -1, _Unsigned="true")
        add(
            "wind",
            "f4",
            dims,
            chance.choice([1.5, 2.5, 1e20], shape),
            missing_value=np.float32(1e20),
        )
    return path


def make_archive(folder, ingest=None, **variety):
    files = [write_month(folder / f"{month}.nc", month, **variety) for month in range(3)]
    lance_nd.ingest(files[::-1], folder / "t.lance", **ingest or {})
    options = {"data_vars": "minimal", "coords": "minimal", "compat": "override", "join": "exact"}
    return lance_nd.open(folder / "t.lance"), xr.concat(
        map(xr.load_dataset, files), "time", **options
    )


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    return make_archive(tmp_path_factory.mktemp("cube"))


@pytest.fixture(autouse=True)
def python(monkeypatch):
    monkeypatch.setenv("LANCE_ND_PYTHON", sys.executable)


def extracted(table, folder, **options):
    path = folder / f"out-{len(os.listdir(folder))}.nc"
    table.extract(path, **options)
    return xr.load_dataset(path)


@pytest.mark.parametrize(
    ("variety", "ingest"),
    [
        ({}, {}),
        ({"south_first": False, "west": -180, "own_coding": True}, {}),
        ({"calendar": "360_day"}, {"split_bytes": 512}),
        ({"calendar": "noleap", "own_coding": True}, {"raw": True}),
    ],
    ids=str,
)
def test_generated_extracts_are_what_xarray_selects(tmp_path, variety, ingest):
    table, cube = make_archive(tmp_path, ingest, **variety)
    chance, west = random.Random(str(variety)), variety.get("west", 0)
    starts = [None, "2000", "2000-01-04", "2000-01-05T12", "2000-02"]
    ends = [None, "2000-02", "2000-02-02", "2000-03-02T12:00", "2000"]
    for _ in range(6):
        lat = [chance.choice([None, -0.25, -0.05]), chance.choice([None, 0.05, 0.25])]
        sel = {
            "time": slice(chance.choice(starts), chance.choice(ends)),
            "lat": slice(*lat[:: 1 if variety.get("south_first", True) else -1]),
            "lon": slice(west + chance.randint(0, 150), west + chance.randint(180, 360)),
        }
        sel = dict(chance.sample(sorted(sel.items()), chance.randint(1, 3)))
        xr.testing.assert_equal(extracted(table, tmp_path, sel=sel), cube.sel(sel))
    # netCDF4 applies valid_max, so packed limits must not stay beside unpacked values.
    table.extract(tmp_path / "whole.nc")
    with netCDF4.Dataset(tmp_path / "whole.nc") as file:
        np.testing.assert_allclose(file["sst"][:].filled(np.nan), cube["sst"], rtol=1e-6)
        assert file["sst"].dtype == ("f4" if variety.get("own_coding") else "i2")


def test_the_command_writes_a_cf_file_with_what_the_variables_need(archive, tmp_path):
    table, cube = archive
    ranges = ["--sel", " TIME = 2 Jan 2000 .. 2000/1/5", "--sel", "lat=0.1"]
    report = cli("extract", table.uri, tmp_path / "box.nc", "--project", "SST", *ranges)
    assert report["sizes"] == {"time": 3, "nv": 2, "lat": 1, "lon": 12}
    expected = cube.drop_vars(["flag", "wind"]).isel(time=[1, 2, 3], lat=[4])
    xr.testing.assert_equal(xr.load_dataset(tmp_path / "box.nc"), expected)
    with netCDF4.Dataset(tmp_path / "box.nc") as file:
        assert file.data_model == "NETCDF4"
        assert set(file.ncattrs()) == {"title", "history", "Conventions"}
        ours, older = file.history.splitlines()
        assert f"{table.uri}, version 1" in ours and "lat=0.1" in ours and older == "made"
        assert file["time"].units == "hours since 2000-01-01"
        assert (file["sst"].grid_mapping, file["sst"].coordinates) == ("crs", "height")
        assert "ancillary_variables" not in file["sst"].ncattrs()
    before = (tmp_path / "box.nc").read_bytes()
    assert "already exists" in fail("extract", table.uri, tmp_path / "box.nc")
    assert (tmp_path / "box.nc").read_bytes() == before
    assert os.listdir(tmp_path) == ["box.nc"]


@pytest.mark.parametrize(
    ("west", "text", "labels"),
    [
        (0, "-60..30", [-60, -30, 0, 30]),
        (0, "300..30", [-60, -30, 0, 30]),
        (0, "-90..-60", [270, 300]),
        (0, "150..-150", [150, 180, 210]),
        (0, "-30", [330]),
        (0, "-60..", [300, 330]),
        (0, "-180..180", list(range(-180, 180, 30))),
        (-180, "150..-150", [150, 180, 210]),
        (-180, "150..210", [150, 180, 210]),
        (-180, "120..180", [120, 150]),
        (-180, "270..330", [-90, -60, -30]),
    ],
)
def test_longitudes_go_round(tmp_path, west, text, labels):
    table, cube = make_archive(tmp_path, west=west)
    found = extracted(table, tmp_path, sel={"lon": text})
    assert found["lon"].values.tolist() == labels
    np.testing.assert_array_equal(found["lon_bnds"].mean("nv"), labels)
    np.testing.assert_array_equal(
        found["sst"], cube["sst"].sel(lon=(np.array(labels) - west) % 360 + west)
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sel": "latitude=0..1"}, "dimensions are time, nv, lon, lat; did you mean lat"),
        ({"sel": "lat=5..6"}, "lat runs from -0.3 to 0.3, and the nearest is lat=0.3"),
        ({"sel": "lat=0.2..-0.2"}, "as in lat=-0.2..0.2"),
        ({"sel": "lat=0:1"}, "write a range as lat=0..1"),
        ({"sel": "lat"}, "DIM=LOW..HIGH"),
        ({"sel": "time=1999"}, "the nearest is time=2000-01-01"),
        ({"sel": "time=03/01/2000"}, "day or the month first"),
        ({"sel": "time=2000-02-30"}, "calendar has no '2000-02-30'"),
        ({"sel": "sst=1..2"}, "varies along time and lat and lon"),
        ({"sel": ["lat=0..1", "LAT=0"]}, "one range for lat"),
        ({"project": ["sts"]}, "did you mean sst"),
        ({"filter": "title = 'none'"}, "no row matches"),
    ],
    ids=str,
)
def test_a_wrong_request_gets_the_nearest_valid_form(archive, tmp_path, options, message):
    with pytest.raises(lance_nd.InvalidArgumentError) as error:
        archive[0].extract(tmp_path / "out.nc", **options)
    assert message in str(error.value)
    assert not os.listdir(tmp_path)


def test_other_types_and_values_that_their_packing_would_round(tmp_path):
    dataset = xr.Dataset(
        {
            "fine": ("station", [0.123456, 2.0, np.nan]),
            "ok": ("station", [True, False, True]),
            "code": ("station", np.array([b"ab", b"", b"xyz"])),
            "seen": ("station", np.array(["2000-01-01T00:00:00.5", "NaT", "2001"], "M8[ns]")),
            "long": (("station", "x"), np.arange(3_600_000.0).reshape(3, -1)),
        },
        {"station": ["a", "b", "é"], "lead": np.array([1, 6, 12], "m8[h]").astype("m8[ns]")},
    )
    dataset["fine"].encoding = {"dtype": "int16", "scale_factor": 0.1, "_FillValue": -1}
    table = write(tmp_path / "t.lance", dataset)
    found = extracted(table, tmp_path, sel=["lead=6h..", "x=1.."])
    xr.testing.assert_equal(found, dataset.isel(lead=[1, 2], x=slice(1, None)))
    found = extracted(table, tmp_path, project=["ok"], sel={"station": "é"})
    xr.testing.assert_equal(found, dataset[["ok"]].isel(station=[2]))


def test_the_flags_and_names_of_real_profiles_stay_chars(shared_data, tmp_path):
    path = shared_data / "mixed" / "2902696_prof.nc"
    lance_nd.ingest(path, tmp_path / "t.lance")
    found = extracted(lance_nd.open(tmp_path / "t.lance"), tmp_path, sel={"N_PROF": "3..9"})
    expected = xr.load_dataset(path).isel(N_PROF=slice(3, 10))
    assert expected["TEMP_QC"].isnull().any() and (expected["TEMP_QC"] == b"1").any()
    xr.testing.assert_equal(found, expected)


@pytest.mark.parametrize("project", [None, ["temp"]])
@pytest.mark.parametrize(
    ("link", "refused"),
    [
        (("cast", [1, 3], {"sample_dimension": "obs"}), ["lat=5..", "obs=1.."]),
        (("obs", [0, 1, 1, 0], {"instance_dimension": "cast"}), ["lat=5.."]),
        (("obs", [0, 1, 2, 3], {"compress": "cast side"}), ["lat=5.."]),
    ],
)
def test_values_never_part_from_their_profile(tmp_path, link, refused, project):
    ragged = xr.Dataset({"link": link, "lat": ("cast", [1.0, 9]), "temp": ("obs", [1.0, 2, 3, 4])})
    table = write(tmp_path / "t.lance", ragged)
    for sel in refused:
        with pytest.raises(lance_nd.InvalidArgumentError, match=r"link ties.*query -o FILE\.nc"):
            table.extract(tmp_path / "out.nc", sel=sel, project=project)
    if "obs=1.." not in refused:
        found = extracted(table, tmp_path, sel="obs=1..", project=project)
        assert found["temp"].values.tolist() == [2, 3, 4]


@pytest.mark.parametrize("project", [None, ["sst"]])
def test_degrees_are_never_taken_for_positions(tmp_path, project):
    sst = (("lat", "lon"), np.arange(6.0).reshape(3, 2))
    grid = xr.Dataset({"sst": sst, "latitude": ("lat", [-5.0, 1, 5])})
    table = write(tmp_path / "t.lance", grid)
    for sel, way_out in {"lat=0..1": r"write latitude=0\.\.1", "lon=0..1": "have query"}.items():
        with pytest.raises(lance_nd.InvalidArgumentError, match=way_out):
            table.extract(tmp_path / "out.nc", sel=sel, project=project)
    found = extracted(table, tmp_path, sel="latitude=0..1", project=project)
    assert found["sst"].values.tolist() == [[2, 3]]


def test_lists_of_varying_length_are_refused_by_name(tmp_path):
    with netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
        file.createDimension("n", 1)
        file.createVariable("ragged", file.createVLType("i4", "ints"), "n")[0] = np.int32([1, 2])
    lance_nd.ingest(tmp_path / "a.nc", tmp_path / "t.lance")
    with pytest.raises(lance_nd.InvalidArgumentError, match="ragged"):
        lance_nd.open(tmp_path / "t.lance").extract(tmp_path / "out.nc")


def test_files_that_do_not_fit_name_an_option_of_the_command(tmp_path):
    rows = [
        xr.Dataset({"a": ("x", [1.0, 2.0])}, {"x": [0.0, 1.0], "time": time}) for time in (1, 2)
    ]
    table = write(tmp_path / "t.lance", *rows, xr.Dataset({"b": ("x", [3.0])}, {"x": [0.5]}))
    arguments = ["extract", table.uri, tmp_path / "a.nc", "--project", "a"]
    assert "--concat-dim time" in fail(*arguments)
    assert cli(*arguments, "--concat-dim", "time")["sizes"] == {"time": 2, "x": 2}


def test_only_the_selected_values_are_read_and_a_failure_leaves_no_file(tmp_path):
    uri, values = tmp_path / "t.lance", np.random.default_rng(0).random((1, 100_000))
    for day in range(2):
        with (lance_nd.append if day else lance_nd.create)(uri) as writer:
            writer.write(xr.Dataset({"a": (("day", "x"), values)}, {"day": [day]}))
        if not day:
            (first,) = (uri / "data").iterdir()
    damaged = bytearray(first.read_bytes())
    damaged[len(damaged) // 2] ^= 0xFF
    first.write_bytes(damaged)
    with pytest.raises(lance_nd.CorruptError):
        lance_nd.open(uri).extract(tmp_path / "all.nc")
    assert os.listdir(tmp_path) == ["t.lance"]
    np.testing.assert_array_equal(
        extracted(lance_nd.open(uri), tmp_path, sel={"day": 1})["a"], values
    )


@pytest.mark.parametrize("program", ["/nowhere/python", "false"])
def test_the_command_says_that_it_needs_python(archive, tmp_path, monkeypatch, program):
    monkeypatch.setenv("LANCE_ND_PYTHON", program)
    assert "LANCE_ND_PYTHON can name" in fail("extract", archive[0].uri, tmp_path / "out.nc")
