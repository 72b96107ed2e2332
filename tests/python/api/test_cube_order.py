"""A cube follows its coordinates, and has the times and units that its files mean."""

import cftime
import numpy as np
import pytest
import xarray as xr

import lance_nd
from small_files import UNWRITTEN, times, write


@pytest.fixture
def cube_of(tmp_path):
    """Appends the files one by one, so that the rows are in the order that they are given in."""

    def make(files, dim="time", raw=False, **options):
        for number, (name, variables) in enumerate(files.items()):
            file = write(tmp_path / f"{name}.nc", **variables)
            mode = {"mode": "append"} if number else {"mode": "overwrite", "raw": raw}
            lance_nd.ingest(file, tmp_path / "t.lance", jobs=1, **mode)
        return xr.open_dataset(tmp_path / "t.lance", engine="lance_nd", concat_dim=dim, **options)

    return make


def along(*values):
    return {"time": times(values), "v": ("time", np.float32(values))}


@pytest.mark.parametrize(
    "rows, expected",
    [
        ([(5, 6), (1, 2), (3,)], [1, 2, 3, 5, 6]),
        ([(2, 1), (6, 5), (3,)], [6, 5, 3, 2, 1]),
        ([(2, 4, 6), (1, 3, 7)], [1, 2, 3, 4, 6, 7]),
        ([(9, 3, 5), (1, 4)], [1, 4, 9, 3, 5]),
    ],
)
def test_the_coordinate_gives_the_order(cube_of, rows, expected):
    files = {f"f{number}": along(*values) for number, values in enumerate(rows)}
    cube = cube_of(files)
    assert cube.v.values.tolist() == (cube.time.dt.day - 1).values.tolist() == expected
    assert cube.v[[-1, 0]].values.tolist() == [expected[-1], expected[0]]
    without = cube_of(files, drop_variables="time", chunks={})
    assert (list(without.variables), without.v.values.tolist()) == (["v"], expected)


def test_without_a_coordinate_the_paths_do(cube_of):
    cube = cube_of({name: {"v": ("x", [ord(name)])} for name in "cab"}, "member")
    assert cube.v[:, 0].values.tolist() == [97, 98, 99]
    assert [file[-4] for file in cube.source_file.values] == ["a", "b", "c"]


@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize("calendar", ["360_day", "all_leap"])
def test_daily_model_data_has_its_dates_and_bounds(cube_of, tmp_path, calendar, raw):
    def month(first):
        days = first + np.arange(30.0)
        axis = times(days + 0.5, "days since 2001-01-01", calendar=calendar, bounds="edges")
        return {"time": axis, "edges": ("time two", np.stack([days, days + 1], 1))}

    cube = cube_of({"c": month(60), "a": month(0), "b": month(30)}, raw=raw)
    dates = cftime.num2date(np.arange(91), "days since 2001-01-01", calendar)
    np.testing.assert_array_equal(cube.edges, np.stack([dates[:-1], dates[1:]], 1))
    assert cube.sel(time="2001-02").sizes["time"] == (30 if calendar == "360_day" else 29)
    if not raw:
        edges = lance_nd.open(tmp_path / "t.lance").read("edges", order_by="time")
        np.testing.assert_array_equal(edges.reshape(90, 2), cube.edges)


@pytest.mark.parametrize("raw", [False, True])
def test_years_on_both_sides_of_2262_join(cube_of, raw):
    cube = cube_of(
        {str(year): {"time": times([0], f"days since {year}-01-01")} for year in (2300, 2200)},
        raw=raw,
    )
    assert cube.time.dt.year.values.tolist() == [2200, 2300]


@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize("dtype", ["f8", "i4"])
def test_an_unwritten_step_is_no_time(cube_of, dtype, raw):
    units = "seconds since 2000-01-01"
    cube = cube_of(
        {
            "b": {"time": times([2, UNWRITTEN[dtype]], units, dtype)},
            "a": {"time": times([1], units)},
        },
        raw=raw,
    )
    expected = np.array(["2000-01-01T00:00:01", "2000-01-01T00:00:02", "NaT"], "M8[ns]")
    np.testing.assert_array_equal(cube.time, expected)


@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize(
    "units",
    [
        "hours since 2000-01-08 05:00:00 0:00",
        "weeks since 2000-01-01_06:00",
        "Days Since 2000/01/07 6:0",
    ],
)
def test_xarray_gets_no_time_that_it_misreads(cube_of, tmp_path, units, raw):
    cube = cube_of({"a": {"time": times([1], units)}}, raw=raw)
    assert cube.time.values[0] == np.datetime64("2000-01-08T06:00")
    cube.to_netcdf(tmp_path / "saved.nc")
    lance_nd.ingest(tmp_path / "saved.nc", tmp_path / "saved.lance")
    assert (
        lance_nd.open(tmp_path / "saved.lance").count_rows("nd_all(time = '2000-01-08 06:00')") == 1
    )


@pytest.mark.parametrize("raw", [False, True])
def test_a_time_of_uncertain_meaning_stays_a_number(cube_of, raw):
    cube = cube_of({"a": {"time": times([1], "days since 02/03/2000")}}, raw=raw)
    assert (cube.time.values.tolist(), cube.time.units) == ([1], "days since 02/03/2000")


def test_units_must_mean_the_same(cube_of):
    def file(day, units):
        return {"time": times([day]), "v": ("time", [1.0], {"units": units})}

    assert cube_of({"a": file(1, "degC"), "b": file(2, "degree_Celsius")}).v.units == "degC"
    with pytest.raises(lance_nd.InvalidArgumentError, match="units 'degC' and 'K'"):
        cube_of({"a": file(1, "warmth"), "b": file(2, "degC"), "c": file(3, "K")})
