"""`describe` against what the files themselves say, and its page."""

import collections
import html.parser
import pickle
import shutil

import lance
import netCDF4
import numpy as np
import pytest
import xarray as xr

import lance_nd
from programs import cli, fail, succeed
from tables import flip_a_bit_in, make_table

DAYS = {"units": "days since 2020-01-01"}
NORTH, EAST = {"units": "degrees_north"}, {"units": "degrees_east"}


def write(path, variables, **attrs):
    """Each variable is its dimensions, its values as they are stored, and its attributes."""
    path.parent.mkdir(exist_ok=True)
    with netCDF4.Dataset(path, "w") as file:
        file.setncatts(attrs)
        for name, (dims, given, own) in variables.items():
            values = np.asarray(given)
            for dim, size in zip(dims, values.shape, strict=True):
                if dim not in file.dimensions:
                    file.createDimension(dim, size)
            fill = own.get("_FillValue")
            variable = file.createVariable(name, values.dtype, tuple(dims), fill_value=fill)
            variable.setncatts({key: value for key, value in own.items() if key != "_FillValue"})
            variable.set_auto_maskandscale(False)
            variable[...] = values


def track(days, lons=(0.0,), lats=(0.0,), **others):
    time = ("t", np.array(days, float), DAYS)
    return {"t": time, "y": ("y", lats, NORTH), "x": ("x", lons, EAST)} | others


def describe(folder, *files, options=()):
    for number, variables in enumerate(files):
        write(folder / f"in/{number}.nc", variables, number=number)
    cli("create", folder / "in", folder / "t.lance", *options)
    return cli("describe", folder / "t.lance")


def warnings(described):
    return {(one["kind"], one["variable"]): one["rows"] for one in described["warnings"]}


def test_real_profiles_are_described_as_their_files_are(shared_data, tmp_path):
    files = sorted((shared_data / "argo").glob("*.nc"))[::40]
    lance_nd.ingest(files, tmp_path / "t")
    values, units = collections.defaultdict(list), collections.defaultdict(collections.Counter)
    for path in files:
        with netCDF4.Dataset(path) as file:
            file.set_auto_mask(False)
            for name, variable in file.variables.items():
                stored = variable[...]
                is_number = stored.dtype.kind in "fi"
                values[name].append(stored[stored != variable._FillValue] if is_number else [])
                if "since" not in getattr(variable, "units", "since"):
                    units[name][variable.units.strip()] += 1
    described = lance_nd.open(tmp_path / "t").describe()
    assert described == cli("describe", tmp_path / "t") == pickle.loads(pickle.dumps(described))
    assert (described["rows"], set(described["variables"])) == (len(files), set(values))
    for name, variable in described["variables"].items():
        assert (variable["rows"], variable["units"]) == (len(values[name]), units[name]), name
        found = np.concatenate(values[name])
        if found.size and not name.startswith("JULD"):
            expected = [np.nanmin(found), np.nanmax(found)]
            assert [variable["min"], variable["max"]] == pytest.approx(expected), name
    days = np.concatenate(values["JULD"])
    ends = netCDF4.num2date([days.min(), days.max()], "days since 1950-01-01")
    assert [end[:16] for end in described["time"]] == [end.isoformat()[:16] for end in ends]
    latitudes = np.concatenate(values["LATITUDE"])
    assert described["bbox"][1::2] == [latitudes.min(), latitudes.max()]


@pytest.mark.parametrize(
    ("rows", "west", "east"),
    [
        ([[170.0], [-175.0], [179.0]], 170, -175),
        ([[170.0, 179.0, -179.0, -160.0]], 170, -160),
        ([[170.0, 200.0]], 170, -160),
        ([[350.1, 359.0, 5.0]], -9.9, 5),
        ([[-20.0], [350.0], [10.0]], -20, 10),
        ([[180.0, 270.0]], -180, -90),
        ([[90.0, 180.0]], 90, 180),
        ([np.arange(0.5, 360)], -179.5, 179.5),
        ([np.arange(-180.0, 181, 30)], -180, 180),
        ([np.arange(100.0, 291)], 100, -70),
    ],
)
def test_the_box_goes_the_short_way_round(tmp_path, rows, west, east):
    with lance_nd.create(tmp_path / "t", stats=True) as writer:
        writer.write([xr.Dataset(track([0], lons=list(lons), lats=[1.0])) for lons in rows])
    assert lance_nd.open(tmp_path / "t").describe()["bbox"] == [west, 1, east, 1]


@pytest.mark.parametrize("options", [(), ("--raw",), ("--no-stats",), ("--split-size", "1k")])
def test_axes_are_found_by_their_attributes_and_missing_values_never_count(tmp_path, options):
    values = np.tile(np.float32([1.5, -999, 2.1, netCDF4.default_fillvals["f4"]]), (200, 1))
    packed = {"scale_factor": 0.5, "_FillValue": np.int16(-1), "units": " Degrees_N "}
    described = describe(
        tmp_path,
        {
            "made": ("", 9000.0, DAYS),
            "when": ("n", [0.0, 59.0, -1, 3], DAYS | {"calendar": "360_day", "_FillValue": -1.0}),
            "lat": ("n", [1.0, 2, 3, 4], {"standard_name": "grid_latitude", "units": "degrees"}),
            "a": ("n", np.int16([20, 41, -1, 30]), packed),
            "b": ("n", [7.0, 8, -999, 7], {"standard_name": "longitude"}),
            "v": ("zn", values, {"missing_value": "-999", "coordinates": "when a b"}),
        },
        options=options,
    )
    assert described["rows"] == 1
    assert described["time"] == ["2020-01-01T00:00:00", "2020-02-30T00:00:00"]
    assert described["bbox"] == [7, 10, 8, 20.5]
    assert warnings(described) == {("positions", None): 1}
    variable = described["variables"]["v"]
    assert [variable[key] for key in ("rows", "dims", "min", "max")] == [1, ["z", "n"], 1.5, 2.1]


def test_a_time_axis_without_units_is_pointed_out(tmp_path):
    bare = {"time": ("n", [1.0, 2.0], {}), "v": ("n", [3.0, 4.0], {"coordinates": "time"})}
    no_axis = {"time": ("n", [5.0], {"units": "s"})}
    described = describe(tmp_path, bare, no_axis, track([0], **bare))
    assert warnings(described) == {("undecoded", "time"): 1}
    assert described["time"] == ["2020-01-01T00:00:00"] * 2


def test_units_types_and_times_that_do_not_fit_are_pointed_out(tmp_path):
    def row(day, kind, units, speed):
        return track([day], sst=("t", [kind(day)], {"units": units}), u=("t", [1.0], speed))

    odd = row(9, float, "degC", {"units": "m s-1"})
    odd["t"] = ("t", [9.0], {"units": "days since the launch"})
    speed = {"units": "m/s"}
    described = describe(tmp_path, row(1, np.float32, "K", speed), row(2, float, "K", speed), odd)
    sst = described["variables"]["sst"]
    assert (sst["units"], sst["dtypes"]) == ({"K": 2, "degC": 1}, ["float64", "float32"])
    assert (sst["rows"], sst["min"], described["variables"]["u"]["min"]) == (3, None, 1)
    assert set(warnings(described)) == {
        ("units", "sst"),
        ("types", "sst"),
        ("types", "t"),
        ("undecoded", "t"),
    }
    assert described["time"] == ["2020-01-02T00:00:00", "2020-01-03T00:00:00"]
    kelvin = cli("describe", tmp_path / "t.lance", "--filter", "sst.attrs.units = 'K'")
    assert (kelvin["variables"]["sst"]["min"], kelvin["variables"]["sst"]["max"]) == (1, 2)


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([[0], [31], [60], [91]], {}),
        ([[0], [1], [3]], {"gaps": 1}),
        ([[0, 1, 2], [5, 6, 7]], {"gaps": 1}),
        ([[0, 1, 2], [2, 3, 4], [5, 6, 7]], {"overlaps": 1}),
        ([[0, 1], [0, 1], [2, 3]], {"duplicates": 1}),
    ],
)
def test_a_series_is_checked_in_time(tmp_path, rows, expected):
    described = describe(tmp_path, *map(track, rows))
    assert {kind: count for (kind, _), count in warnings(described).items()} == expected


def test_a_series_may_gain_a_variable_or_run_beside_another(tmp_path):
    a, b = {"a": ("t", [1], {})}, {"b": ("t", [1], {})}
    gains = [track([0], **a), track([1], **a), track([2], **a, **b), track([3], **a)]
    assert warnings(describe(tmp_path, *gains)) == {}
    beside = [track([day], **a) for day in range(4)] + [track([day], **b) for day in (0, 1, 3)]
    (tmp_path / "other").mkdir()
    assert warnings(describe(tmp_path / "other", *beside)) == {("gaps", None): 1}


def test_only_live_rows_count_whoever_wrote_them(tmp_path):
    rows = [track([day], lons=[day * 1.0], v=("t", [day * 10], {})) for day in (1, 2, 3)]
    describe(tmp_path, *rows)
    uri = tmp_path / "t.lance"
    cli("delete", uri, "number = 2")
    cli("append", shutil.copy(tmp_path / "in/0.nc", tmp_path / "copy.nc"), uri)
    described = cli("describe", uri)
    number = {"rows": 3, "common": [0, 1], "common_rows": [2, 1], "distinct": 2}
    assert (described["attributes"]["number"], described["bbox"]) == (number, [1, 0, 2, 0])
    assert "same bytes" in described["warnings"][0]["message"]
    assert "lance_nd_encoding" not in described["attributes"]

    row = lance.dataset(uri).to_table(limit=1)
    (cells,) = row.to_pylist()
    cells["v"]["values"] = [-5]
    lance.write_dataset(row.from_pylist([cells], row.schema), uri, mode="append")
    variable = cli("describe", uri)["variables"]["v"]
    assert (variable["rows"], variable["min"], variable["max"]) == (4, -5, 20)
    nothing = cli("describe", uri, "--filter", "number = 9")
    assert [nothing[key] for key in ("rows", "variables", "time", "bbox")] == [0, {}, None, None]


def test_no_array_is_read(tmp_path):
    table = make_table(tmp_path, [2], length=5000)
    before = cli("describe", table)
    flip_a_bit_in(next((table / "data").iterdir()))
    assert "checksum" in fail("scan", table, "--values")
    assert cli("describe", table) == before


class Page(html.parser.HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), ""
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attrs}

    def handle_data(self, data):
        self.text += data


def test_the_page_loads_nothing_and_names_stay_text(tmp_path):
    evil = '</td><script>alert(1)</script><img src="x">$'
    name = "a<img src=x>"
    described = {"units": evil, "long_name": evil + "\x1b"}
    write(tmp_path / "in/a.nc", track([0, 1], **{name: ("t", [1, 2], described)}), title=evil)
    uri, path = tmp_path / "<i>.lance", tmp_path / "page.html"
    cli("create", tmp_path / "in", uri, "-m", evil)
    assert "\x1b" not in succeed("describe", uri)
    for _ in range(2):
        succeed("describe", uri, "--html", path)
    table = lance_nd.open(uri)
    assert table._repr_html_() == table.describe(html=tmp_path / "b.html")._repr_html_()
    assert table._repr_html_() in path.read_text() == (tmp_path / "b.html").read_text()
    page = Page(path.read_text())
    assert (page.tags.count("script"), page.text.count(evil)) == (1, 4)
    assert name in page.text and "svg" in page.tags and not {"img", "i", "link"} & set(page.tags)
    assert not {"src", "href"} & page.attributes and "://" not in path.read_text().replace(
        "file://", ""
    )
    assert "choose another name" in fail("describe", uri, "--html", tmp_path / "in/a.nc")
    assert "No such file" in fail("describe", uri, "--html", tmp_path / "no/page.html")
