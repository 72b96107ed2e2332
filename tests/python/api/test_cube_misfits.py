"""Files combine by their coordinates, or the error names two of them and an option that works."""

import re

import netCDF4
import numpy as np
import pytest
import xarray as xr
from api_support import open_rows

import lance_nd
from lance_nd._cube import variables
from lance_nd.engine import LanceNdBackend
from small_files import times, write

X = np.array([0.1, 0.2, 0.3])
NAN = np.nan


@pytest.fixture
def table_of(tmp_path):
    """The files are named a, b and so on, and come into the table in the opposite order."""

    def make(*files):
        paths = [
            write(tmp_path / f"{name}.nc", **file)
            for name, file in zip("abcdef", files, strict=False)
        ]
        for number, path in enumerate(reversed(paths)):
            lance_nd.ingest(path, tmp_path / "t", jobs=1, mode="append" if number else "overwrite")
        return tmp_path / "t"

    return make


def day(number, x=X, name="v", **more):
    values = np.full((1, len(x)), number, np.int16)
    return {"time": times([number]), "x": ("x", x), name: ("time x", values), **more}


def open_as_advised(table, difference, **options):
    """Gives the options that the error names, and the cube that they open."""
    with pytest.raises(lance_nd.InvalidArgumentError, match=difference) as caught:
        open_rows(table, **options)
    message = str(caught.value)
    assert len(set(re.findall(r"row \d+ \((\S+\.nc)\)", message))) == 2
    advised = eval(f"dict({re.search(r'Give (.*?), or ', message)[1]})")
    return advised, open_rows(table, **options | advised)


def test_files_with_different_variables(table_of):
    static = {"x": ("x", X), "land": ("x", np.int8([0, 1, 0]))}
    table = table_of(day(1), day(2), day(2, name="w"), day(3, name="w"), static)
    for options in ({}, {"concat_dim": "time"}):
        cube = open_rows(table, **options)
        np.testing.assert_array_equal(cube.v[:, 0], np.float32([1, 2, NAN]), strict=True)
        np.testing.assert_array_equal(cube.w[:, 0], np.float32([NAN, 2, 3]), strict=True)
        np.testing.assert_array_equal(cube.land, np.int8([0, 1, 0]), strict=True)


def test_a_file_without_steps_adds_none(table_of):
    empty = {"time": times([]), "x": ("x", X), "v": ("time x", np.zeros((0, 3), "i2"))}
    table = table_of(day(2), empty, day(1))
    for options in ({}, {"concat_dim": "time"}):
        assert open_rows(table, chunks={}, **options).v[:, 0].values.tolist() == [1, 2]


def test_a_cube_with_gaps_can_be_saved(table_of, tmp_path):
    open_rows(table_of(day(1), day(2, name="w"))).to_netcdf(tmp_path / "saved.nc")
    np.testing.assert_array_equal(xr.load_dataset(tmp_path / "saved.nc").v[:, 0], [1, NAN])


def test_large_integers_are_not_rounded_to_make_room_for_gaps(table_of):
    cube = open_rows(table_of(day(1, id=("time", [2**53 + 1])), day(2)))
    with pytest.raises(lance_nd.InvalidArgumentError, match="beyond 2"):
        cube.id.load()


def test_an_overlap_names_the_place_and_a_label(table_of):
    runs = [
        day(number) | {"attrs": {"run": run, "history": f"{run}{number}"}}
        for run, number in [(10, 1), (10, 2), (9, 2)]
    ]
    advised, cube = open_as_advised(
        table_of(*runs), r"b.nc.*c.nc.*both have 'v' at time=2000-01-03"
    )
    assert advised == {"concat_dim": "run"}
    assert cube.run.values.tolist() == [9, 10]
    np.testing.assert_array_equal(cube.v[..., 0], [[NAN, 2], [1, 2]])


def test_several_labels(table_of):
    files = [day(1) | {"attrs": {"model": model, "run": run}} for model, run in ["b1", "a2", "a1"]]
    table = table_of(*files)
    assert sorted(open_as_advised(table, "both have")[0]["concat_dim"]) == ["model", "run"]
    cube = open_rows(table, concat_dim=["model", "run"])
    assert cube.v.dims == ("model", "run", "time", "x")
    assert cube.v.sel(model="b", run="2").isnull().all()
    assert cube.v.count() == 9
    with pytest.raises(ValueError, match=r"a.nc.*b.nc.*only the first has the attribute 'run'"):
        open_rows(table_of(files[0], day(2)), concat_dim="run")


def test_a_scalar_coordinate_labels_files_that_are_cut_by_time_too(table_of):
    def file(member, number):
        return day(number, member=("", member), attrs={"coordinates": "member"})

    table = table_of(file(1, 1), file(0, 2), file(0, 1), file(1, 2))
    advised, cube = open_as_advised(table, "both have 'v'")
    assert advised == {"concat_dim": "member"}
    assert cube.v[..., 0].values.tolist() == [[1, 2], [1, 2]]


@pytest.mark.parametrize("options", [{}, {"concat_dim": "time"}])
@pytest.mark.parametrize("other", ["v", "w"])
def test_noise_in_a_coordinate(table_of, options, other):
    def file(number, x, name):
        bounds = ("x two", np.stack([x - 0.05, x + 0.05], 1))
        return day(number, name=name) | {"x": ("x", x, {"bounds": "edges"}), "edges": bounds}

    table = table_of(file(1, X, "v"), file(2, X + 1e-5, other))
    advised, overridden = open_as_advised(table, "'x' differ a little.*tolerance=", **options)
    assert advised == {"join": "override"}
    for cube in (overridden, open_rows(table, tolerance=1e-4, **options)):
        assert cube.x.values.tolist() == X.tolist()
        assert cube.edges.dims == (("time", "x", "two") if options else ("x", "two"))
    with pytest.raises(ValueError, match="differ a little"):
        open_rows(table, tolerance={"x": 1e-6}, **options)


def test_noise_in_times(table_of):
    table = table_of(day(1), day(2), day(2 + 1e-6, name="w"))
    _, overridden = open_as_advised(table, "'time' differ a little.*tolerance=\"87ms")
    for cube in (overridden, open_rows(table, tolerance="1s")):
        assert cube.time.dt.day.values.tolist() == [2, 3]
    with pytest.raises(ValueError, match="'time' must be a duration"):
        open_rows(table, tolerance={"time": 1})


def test_other_grids_are_not_mixed_unasked(table_of):
    advised, cube = open_as_advised(
        table_of(day(1), day(2, X + 0.05, ice=("time", [1]))), "'x' differ"
    )
    assert advised == {"join": "outer"}
    np.testing.assert_array_equal(cube.v, [[1, NAN] * 3, [NAN, 2] * 3])


def test_a_grid_that_runs_the_other_way_is_turned(table_of):
    turned = day(2, X[::-1]) | {"v": ("time x", np.int16([[3, 2, 1]]))}
    for options in ({}, {"concat_dim": "time", "join": "override"}):
        assert open_rows(table_of(day(1), turned), **options).v[1].values.tolist() == [1, 2, 3]


def test_a_variable_without_time_must_be_static(table_of):
    table = table_of(*(day(number, orbit=("", number)) for number in (1, 2)))
    advised, cube = open_as_advised(table, "the values of 'orbit' differ")
    assert (advised, cube.orbit.values.tolist()) == ({"concat_dim": "time"}, [1, 2])
    assert open_rows(table, compat="override").orbit.values.tolist() == 1


def test_a_coordinate_that_changes_gains_the_dimension(table_of):
    def file(number):
        return day(number, start=("", number), level=("", 2), attrs={"coordinates": "start level"})

    cube = open_rows(table_of(file(1), file(2)))
    assert (cube.start.values.tolist(), cube.level.values.tolist()) == ([1, 2], 2)


@pytest.mark.parametrize("compared_at_open", [2, 1000])
def test_a_reprocessed_file_beside_the_old_one_is_refused(table_of, monkeypatch, compared_at_open):
    monkeypatch.setattr(variables, "MAX_COMPARED_AT_OPEN", compared_at_open)
    again = day(2, ice=("time", [0.5])) | {"v": ("time x", np.int16([[7, 7, 7]]))}
    with pytest.raises(ValueError, match=r"b.nc.*c.nc.*the values of 'v' differ"):
        open_rows(table_of(day(1), day(2), again))


def test_profiles_are_padded(table_of):
    def profile(number, *levels):
        return {"time": times([number]), "p": ("time level", [levels])}

    advised, cube = open_as_advised(
        table_of(profile(2, 5, 6), profile(1, 1, 2, 3)), "sizes 2 and 3"
    )
    assert advised == {"pad": True}
    np.testing.assert_array_equal(cube.p, [[1, 2, 3], [5, 6, NAN]])


def test_padded_profiles_keep_their_own_levels(table_of):
    alike = open_rows(table_of(day(1), day(2, X[:2])), concat_dim="time", pad=True)
    assert alike.x.values.tolist() == X.tolist()
    own = open_rows(table_of(day(1), day(2, X[1:])), concat_dim="time", pad=True)
    np.testing.assert_array_equal(own.x, [X, [0.2, 0.3, NAN]])
    np.testing.assert_array_equal(own.v, [[1, 1, 1], [2, 2, NAN]])


def test_stored_numbers_join_only_if_they_mean_the_same(table_of):
    def file(number, scale, epoch):
        packed = (
            "time x",
            np.int16([[1, 2, -1]]),
            {"scale_factor": scale, "_FillValue": np.int16(-1)},
        )
        return day(number) | {"v": packed, "time": times([number], f"days since {epoch}-01-01")}

    alike = open_rows(table_of(file(1, 0.5, 2000), file(2, 0.5, 2000)), decode_cf=False)
    assert (alike.time.values.tolist(), alike.v.values.tolist()) == ([1, 2], [[1, 2, -1]] * 2)
    table = table_of(file(1, 0.5, 2000), file(2, 2.0, 2001))
    with pytest.raises(ValueError, match=r"a.nc.*b.nc.*scale_factor 0.5 and 2.0.*mask_and_scale"):
        open_rows(table, mask_and_scale=False)
    with pytest.raises(ValueError, match=r"a.nc.*b.nc.*since 2000.*since 2001.*decode_times"):
        open_rows(table, decode_times=False)
    assert [date.year for date in open_rows(table, use_cftime=True).time.values] == [2000, 2001]


@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize("options", [{}, {"concat_dim": "time"}])
def test_groups_follow_the_coordinates_above_them(tmp_path, options, raw):
    for name, number in {"a": 3, "b": 1, "c": 2}.items():
        with netCDF4.Dataset(write(tmp_path / f"{name}.nc", time=times([number])), "a") as file:
            file.createGroup("about").createVariable("band", "i4")[...] = 7
            if number > 1:
                file.createGroup("data").createVariable("v", "f4", ("time",))[:] = number
    lance_nd.ingest(tmp_path / "*.nc", tmp_path / "t", raw=raw)
    tree = xr.open_datatree(tmp_path / "t", engine=LanceNdBackend, chunks={}, **options)
    assert tree["data/v"].time.dt.day.values.tolist() == [2, 3, 4]
    np.testing.assert_array_equal(tree["data/v"], [NAN, 2, 3])
    assert tree["about/band"].values.tolist() == ([7] * 3 if options else 7)
    xr.testing.assert_equal(open_rows(tmp_path / "t", group="data", **options).v, tree["data/v"])


SERIES = {
    "mrsos": "mrsos_*",
    "zostoga": "zostoga_*",
    "a file for each variable": "*_HadGEM2-ES_historical_*",
    "one member": "*r6i2p1f1*",
}


@pytest.fixture
def case_files(shared_data):
    return shared_data.parent / "cases" / "files"


def as_xarray_combines(paths):
    rules = {"data_vars": "minimal", "coords": "different", "compat": "equals", "join": "outer"}
    dates = xr.coders.CFDatetimeCoder(use_cftime="zostoga" in paths[0].name or None)
    return xr.open_mfdataset(paths, decode_times=dates, **rules).load()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("series", SERIES)
def test_real_series_equal_open_mfdataset(case_files, tmp_path, series):
    paths = sorted(case_files.glob(SERIES[series]))
    lance_nd.ingest(paths[::-1], tmp_path / "t")
    xr.testing.assert_equal(open_rows(tmp_path / "t"), as_xarray_combines(paths))


def test_a_real_series_with_thirty_february_gives_its_stored_times(case_files, tmp_path):
    paths = sorted(case_files.glob("mrsos_*"))[-2:]
    lance_nd.ingest(paths, tmp_path / "t")
    files = [xr.load_dataset(path, decode_times=False) for path in paths]
    expected = xr.concat(files, "time", data_vars="minimal")
    xr.testing.assert_equal(open_rows(tmp_path / "t", decode_times=False), expected)


def test_a_real_ensemble_opens_as_its_error_says(case_files, tmp_path):
    lance_nd.ingest(sorted(case_files.glob("*EC-Earth3*")), tmp_path / "t")
    advised, cube = open_as_advised(tmp_path / "t", "do not fit")
    assert advised["concat_dim"] == "variant_label"
    for label in ("r2i1p1f1", "r6i2p1f1"):
        member = as_xarray_combines(sorted(case_files.glob(f"*{label}*")))
        ours = cube.tas.sel(variant_label=label).dropna("time", how="all")
        np.testing.assert_array_equal(ours, member.tas)
        np.testing.assert_array_equal(ours.time, member.time)
