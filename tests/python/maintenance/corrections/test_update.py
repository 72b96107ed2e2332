"""What `update` does to values and attributes, as the exported files show it."""

from pathlib import Path

import lance
import netCDF4
import numpy as np
import pytest
import xarray as xr

import lance_nd
from corrections import content, data_bytes, dataset, exported, profiles, table_of, write_profile
from netcdf_compare import assert_same_netcdf
from netcdf_kinds import write_kinds
from programs import cli, fail, succeed
from small_files import chars, points, selected, times, write
from tables import files_in

PACKED = {"scale_factor": np.float32(0.5), "add_offset": np.float32(10), "_FillValue": np.int16(-1)}


def test_one_value_changes_and_all_else_stays(tmp_path):
    table = profiles(tmp_path)
    result = table.update("temp = 9", filter="platform = 'p1'", where="depth = 10")
    assert (result["version"], result["rows_updated"], result["points_updated"]) == (2, 1, 1)
    out = exported(table)
    assert_same_netcdf(out / "1.nc", write_profile(tmp_path / "wanted.nc", 1, [2.5, 9, 4.5]))
    for name in ("0.nc", "2.nc"):
        assert_same_netcdf(out / name, tmp_path / "in" / name)
    cells = lance.dataset(table.uri).to_table()["temp"].to_pylist()
    assert cells[1]["values"] == [2.5, 9, 4.5]
    assert selected(table, "nd_any(temp > 8)") == ["1"]
    assert table.history()[-1]["operation"] == "update"


def test_a_dry_run_shows_samples_and_writes_nothing(tmp_path):
    uri = Path(profiles(tmp_path).uri)
    before = files_in(uri)
    update = ("update", uri, "--set", "temp = temp * 2", "--where", "temp > 4", "--dry-run")
    plan = cli(*update)
    assert (plan["rows_updated"], plan["points_updated"]) == (2, 3)
    first = plan["samples"][0]
    assert (first["index"], first["before"], first["after"]) == ([2], "4.5", "9")
    assert "1.nc: temp[2]: 4.5 -> 9" in succeed(*update)
    assert files_in(uri) == before
    assert cli(*update[:-1])["samples"] == plan["samples"]


def test_what_changes_nothing_makes_no_version(tmp_path):
    table = profiles(tmp_path)
    assert table.update(["temp = temp", "temp.attrs.units = 'degC'"])["rows_updated"] == 0
    assert table.version == 1


def test_all_expressions_see_the_row_as_it_was(tmp_path):
    write(tmp_path / "in/a.nc", u=("x", [1.0, 2.0]), v=("x", [3.0, 4.0]))
    table = table_of(tmp_path)
    table.update({"u": "v", "v": "u", "__global_attrs__.most": "nd_max(u)"})
    assert points(table, "u", "v", "most") == [(3, 1, 2), (4, 2, 2)]


def test_attributes_are_set_added_and_removed(tmp_path):
    table = profiles(tmp_path)
    table.update(
        [
            "temp.attrs.units = 'K'",
            "temp.attrs.valid_max = 400",
            "temp.attrs.long_name = NULL",
            "__global_attrs__.licence = 'CC-BY ' || platform",
            "__global_attrs__.edition = 2",
        ],
        filter="platform <> 'p0'",
    )
    out = exported(table)
    _, values, attrs = content(out / "1.nc", "temp")
    assert (values, attrs) == ([2.5, 3.5, 4.5], {"units": "K", "valid_max": 400})
    assert attrs["valid_max"].dtype == "f4"
    with netCDF4.Dataset(out / "2.nc") as file:
        assert file.__dict__ == {"platform": "p2", "licence": "CC-BY p2", "edition": 2}
    assert_same_netcdf(out / "0.nc", tmp_path / "in/0.nc")


PLAIN_CASES = [
    ("i1", {}, "v * 2", "i1", [2, 4, 6]),
    ("i1", {}, "v * 100", "i2", [100, 200, 300]),
    ("u1", {}, "v - 2", "i2", [-1, 0, 1]),
    ("i4", {}, "v + 0.5", "f8", [1.5, 2.5, 3.5]),
    ("i4", {}, "CASE WHEN v <> 2 THEN v END", "i4", [1, None, 3]),
    ("f4", {}, "0.1", "f4", [np.float32(0.1)] * 3),
    ("f4", {}, "1 / 3", "f4", [np.float32(1 / 3)] * 3),
    ("f4", {}, "20240301", "f8", [20240301] * 3),
    ("f4", {}, "1e300", "f8", [1e300] * 3),
    ("f4", {}, "CAST(v AS double) / 10", "f8", [0.1, 0.2, 0.3]),
    ("i2", PACKED, "NULL", "i2", [None] * 3),
]
PACKED_CASES = [
    ("i2", PACKED, "v + 1.5", "i2", [12, 12.5, 13]),
    ("i2", PACKED, "v + 0.25", "f4", [10.75, 11.25, 11.75]),
    ("i2", PACKED, "v * 10000", "f4", [105_000, 110_000, 115_000]),
    ("i2", PACKED, "v - 1", "f4", [9.5, 10, 10.5]),  # 9.5 would be stored as the fill value.
]


@pytest.mark.parametrize(
    ("options", "dtype", "attrs", "expression", "wanted_type", "wanted"),
    [((), *case) for case in PLAIN_CASES + PACKED_CASES]
    + [(("--raw",), *case) for case in PLAIN_CASES],
)
def test_storage_stays_where_it_holds_the_values(
    tmp_path, options, dtype, attrs, expression, wanted_type, wanted
):
    for name in "ab":
        write(tmp_path / f"in/{name}.nc", {"id": name}, v=("x", np.array([1, 2, 3], dtype), attrs))
    table = table_of(tmp_path, *options)
    table.update(f"v = {expression}", filter="id = 'a'")
    out = exported(table)
    assert content(out / "a.nc", "v")[:2] == (wanted_type, wanted)
    assert points(table, "v", filter="id = 'a'") == wanted
    assert_same_netcdf(out / "b.nc", tmp_path / "in/b.nc")


def test_xarray_sees_the_fill_value_that_an_update_adds(tmp_path):
    write(tmp_path / "in/a.nc", v=("x", np.array([2, 4], "i4"), {"scale_factor": np.float32(0.5)}))
    table = table_of(tmp_path)
    table.update("v = NULL", where="v = 2")
    np.testing.assert_equal(xr.load_dataset(exported(table) / "a.nc")["v"].values, [1, np.nan])


def test_a_conversion_sets_the_units_and_the_limits(tmp_path):
    limits = {"units": "K", "valid_range": np.array([200, 400], "f8")}
    write(tmp_path / "in/k.nc", sst=("x", [273.15, 283.15], limits))
    write(tmp_path / "in/c.nc", sst=("x", [5.0], {"units": "degC"}))
    table = table_of(tmp_path)
    assert table.update("sst = in_units(sst, 'degC')")["rows_updated"] == 1
    _, values, attrs = content(exported(table) / "k.nc", "sst")
    assert values == pytest.approx([0, 10])
    assert attrs["units"] == "degC"
    assert attrs["valid_range"] == pytest.approx([-73.15, 126.85])


@pytest.mark.parametrize("options", [(), ("--raw",)])
@pytest.mark.parametrize("year", [1500, 2001])
@pytest.mark.parametrize("calendar", ["standard", "julian", "360_day", "noleap"])
@pytest.mark.parametrize(("shift", "dtype", "days"), [("1 day", "i4", 1), ("6 hours", "f8", 0.25)])
def test_times_move_in_their_own_calendar(tmp_path, options, year, calendar, shift, dtype, days):
    """Day 59 is 30 February in one calendar, so that file stays undecoded."""
    attrs = {"units": f"days since {year}-01-01", "calendar": calendar, "bounds": "edges"}
    starts = {"a": np.array([0, 40], "i4"), "b": np.array([59, 70], "i4")}
    for name, start in starts.items():
        edges = ("time side", np.stack([start, start + 1], 1))
        write(tmp_path / f"in/{name}.nc", time=("time", start, attrs), edges=edges)
    table = table_of(tmp_path, *options)
    table.update([f"{name} = {name} + INTERVAL '{shift}'" for name in ("time", "edges")])
    out = exported(table)
    for name, start in starts.items():
        assert content(out / f"{name}.nc", "time") == (dtype, list(start + days), attrs)
        assert content(out / f"{name}.nc", "edges")[1] == [[n, n + 1] for n in start + days]


@pytest.mark.parametrize("options", [(), ("--raw",)])
def test_a_time_is_set_from_a_date(tmp_path, options):
    write(tmp_path / "in/a.nc", time=times([0, 1], dtype="i4", calendar="noleap"))
    table = table_of(tmp_path, *options)
    table.update("time = '2000-03-01'", where="time > '2000-01-01'")
    assert content(exported(table) / "a.nc", "time")[:2] == ("i4", [0, 59])


def test_a_date_that_the_row_cannot_hold_is_refused(tmp_path):
    write(tmp_path / "in/a.nc", time=times([57], "days since 2001-01-01", calendar="360_day"))
    with pytest.raises(lance_nd.InvalidArgumentError, match=r"2001-02-30.*a\.nc"):
        table_of(tmp_path).update("time = time + INTERVAL '2 days'")


def test_texts_and_flags_are_set(tmp_path):
    flags = ("depth", np.frombuffer(b"111", "S1"))
    write_profile(tmp_path / "in/a.nc", 0, qc=flags, pi=chars("Smith   "))
    table = table_of(tmp_path)
    table.update("qc = '4'", where="temp > 2")
    table.update("pi = 'A much longer name'")
    with netCDF4.Dataset(exported(table) / "a.nc") as file:
        assert file["qc"][:].tobytes() == b"144"
        assert file["pi"][:].tobytes().strip(b" \0") == b"A much longer name"


def test_a_new_variable_takes_the_shape_of_its_inputs(tmp_path):
    write(tmp_path / "in/a.nc", u=("y x", [[3.0, 6.0]]), v=("x", [4.0, 8.0]))
    write(tmp_path / "in/b.nc", w=("x", [1.0]))
    table = table_of(tmp_path)
    table.update(["speed = sqrt(u * u + v * v)", "speed.attrs.units = 'm s-1'"])
    out = exported(table)
    assert content(out / "a.nc", "speed") == ("f8", [[5, 10]], {"units": "m s-1"})
    assert_same_netcdf(out / "b.nc", tmp_path / "in/b.nc")
    assert dataset(table, 0)["speed"].dims == ("y", "x")


def test_a_single_value_adds_a_scalar_but_never_stands_in_for_an_array(tmp_path):
    table = profiles(tmp_path, 2)
    table.update("top = nd_max(temp)", filter="platform = 'p0'")
    write(tmp_path / "in/wind.nc", {"platform": "buoy"}, wind=("x", [1.0]))
    table = table_of(tmp_path)
    assert table.update("top = nd_max(temp)")["rows_updated"] == 1
    assert table.update("temp = 0")["rows_updated"] == 2
    assert points(table, "top", filter="temp IS NOT NULL") == [3.5, 4.5]
    assert_same_netcdf(exported(table) / "wind.nc", tmp_path / "in/wind.nc")


def test_rows_from_xarray_keep_their_encoding(tmp_path):
    row = xr.Dataset({"v": ("x", [1.0, 2.0], {"units": "m"})}, {"x": [5, 6]}, {"id": 1})
    row["v"].encoding = {"dtype": "i2", "scale_factor": 0.5, "_FillValue": -1}
    with lance_nd.create(tmp_path / "t.lance") as writer:
        writer.write(row)
    table = lance_nd.open(tmp_path / "t.lance")
    table.update(["v = v + 0.5", "v.attrs.count = 2", "w = v * x"])
    back = dataset(table, 0)
    assert (back["v"].values.tolist(), back["w"].values.tolist()) == ([1.5, 2.5], [5, 12])
    assert (back["v"].encoding["scale_factor"], back["v"].attrs["count"]) == (0.5, 2)
    table.update("v = v + 0.125")
    dataset(table, 0).to_netcdf(tmp_path / "saved.nc")
    assert content(tmp_path / "saved.nc", "v")[1] == [1.625, 2.625]


@pytest.mark.parametrize("options", [(), ("--raw",)])
def test_every_kind_of_file_comes_back_after_a_change_and_its_undoing(tmp_path, options):
    files = write_kinds(tmp_path / "in")
    table = table_of(tmp_path, *options)
    assert table.update("__global_attrs__.checked = 1")["rows_updated"] == len(files)
    table.rename("checked", "seen")
    for path in exported(table).rglob("*.nc"):
        with netCDF4.Dataset(path) as file:
            assert file.seen == 1
    table.drop("seen")
    out = exported(table)
    for path in files:
        assert_same_netcdf(out / path.name.removesuffix(".gz"), path)


def test_real_profiles_agree_with_netcdf4(tmp_path, shared_data):
    files = sorted((shared_data / "argo").rglob("*.nc"))[::12]
    cli("create", *files, tmp_path / "t.lance")
    table = lance_nd.open(tmp_path / "t.lance")
    table.update(["TEMP = NULL", "TEMP_QC = '9'"], where="PRES > 500")
    out = exported(table)
    for path in files:
        wanted = tmp_path / "wanted.nc"
        wanted.write_bytes(path.read_bytes())
        with netCDF4.Dataset(wanted, "a") as file:
            file.set_auto_maskandscale(False)
            if "TEMP" in file.variables:
                pressure = file["PRES"][:]
                deep = (pressure > 500) & (pressure != file["PRES"]._FillValue)
                file["TEMP"][:] = np.where(deep, file["TEMP"]._FillValue, file["TEMP"][:])
                file["TEMP_QC"][:] = np.where(deep, b"9", file["TEMP_QC"][:])
        assert_same_netcdf(next(out.rglob(path.name)), wanted)


def test_cost_follows_the_change_and_upkeep_reclaims_it(tmp_path):
    noise = np.random.default_rng(0).random
    for number in range(4):
        grids = {name: ("x", noise(50_000), {"units": "m"}) for name in "abcd"}
        write(tmp_path / f"in/{number}.nc", {"id": number}, **grids)
    table = table_of(tmp_path, "--target-size", "1")
    whole = data_bytes(table)
    table.update("a.attrs.units = 'km'")
    table.rename("b", "e")
    assert data_bytes(table) - whole < whole / 100
    table.update("d = -d", filter="id = 1")
    assert data_bytes(table) - whole == pytest.approx(whole / 16, rel=0.2)
    table.drop("c")
    table.compact()
    table.cleanup_old_versions(keep=1)
    assert data_bytes(table) == pytest.approx(whole * 3 / 4, rel=0.02)
    assert selected(table, "nd_any(d < 0)") == ["1"]


@pytest.mark.parametrize("value", ["'new'", "'a'", "7", "NULL", "['x', 'y']"])
@pytest.mark.parametrize("from_files", [False, True])
def test_long_stretches_of_equal_attributes_change_like_single_rows(tmp_path, value, from_files):
    """An expression that uses a name is worked out row by row."""
    notes = ["a"] * 40 + ["b"] * 30 + [None] * 20 + [3] * 25 + ["a"] * 3 + ["b"] * 300
    plane = lance_nd.NdArray.from_numpy
    for number, note in enumerate(notes[:120] if from_files else []):
        attrs = {"note": note} if note else {}
        write(tmp_path / f"in/{number:03}.nc", {"id": number, "kind": "k"}, v=("x", [1.0], attrs))
    results = []
    for name, expression in (("quick", value), ("slow", f"CASE WHEN id >= 0 THEN {value} END")):
        if from_files:
            lance_nd.ingest(tmp_path / "in", tmp_path / name)
        else:
            with lance_nd.create(tmp_path / name, casting="auto") as writer:
                for number, note in enumerate(notes):
                    cell = plane(np.ones(1), ["x"], {"note": note} if note else {})
                    writer.write(lance_nd.NdRecordBatch({"v": cell}, {"id": number, "kind": "k"}))
        table = lance_nd.open(tmp_path / name)
        table.delete("id = 20")
        report = table.update({"v.attrs.note": expression, "kind": "'mended'"}, filter="id <> 60")
        assert table.verify()["ok"]
        rows = lance.dataset(table.uri).to_table().to_pylist()
        results.append((report, rows, points(table, "id", filter="kind = 'k'")))
    assert results[0] == results[1]
    assert results[0][2] == [60]


def test_stats_stay_true_where_the_rewritten_columns_outgrow_the_memory(tmp_path):
    names = [f"v{number}" for number in range(40)]
    with lance_nd.create(tmp_path / "t", stats=True) as writer:
        for number in range(600):
            cell = lance_nd.NdArray.from_numpy(np.array([f"{number:04}" * 250]), ["x"])
            writer.write(lance_nd.NdRecordBatch(dict.fromkeys(names, cell), {"id": number}))
    writer.table.update({name: f"'z' || {name}" for name in names}, filter="id % 10 = 9")
    rows = lance.dataset(tmp_path / "t").to_table()
    for name in names:
        texts = [cell["values"][0] for cell in rows[name].to_pylist()]
        assert [text.startswith("z") for text in texts] == [n % 10 == 9 for n in range(600)]
        assert rows[f"__stats__:{name}"].to_pylist() == [{"min": t, "max": t} for t in texts]


def test_stretches_of_many_thousand_rows_end_where_the_attribute_changes(tmp_path):
    notes = ["old"] * 8191 + ["new"] * 8191 + ["old"] * 2 + ["new"] * 20 + ["old"] * 9000
    cell = lance_nd.NdArray.from_numpy(np.ones(1), ["x"])
    rows = {note: lance_nd.NdRecordBatch({"v": cell}, {"note": note}) for note in set(notes)}
    with lance_nd.create(tmp_path / "t") as writer:
        writer.write([rows[note] for note in notes])
    assert writer.table.update("note = 'new'")["rows_updated"] == notes.count("old")
    stored = lance.dataset(tmp_path / "t").to_table({"note": "__global_attrs__.note"})
    assert stored["note"].to_pylist() == ["new"] * len(notes)


def test_diff_shows_it_and_restore_undoes_it(tmp_path):
    table = profiles(tmp_path)
    table.update("temp = 0", filter="platform = 'p2'", standing=True)
    assert [Path(name).name for name in cli("diff", table.uri, 1, 2)["changed"]] == ["2.nc"]
    table.update("__global_attrs__.edition = 2")
    assert table.diff(2)["changes"][0]["attributes"] == ["edition"]
    table.restore(1)
    assert table.rules() == []
    assert_same_netcdf(exported(table) / "2.nc", tmp_path / "in/2.nc")


def test_it_follows_a_rivals_commit(tmp_path):
    stale = profiles(tmp_path)
    cli("append", write_profile(tmp_path / "in/3.nc", 3, salt=("depth", [1, 2, 3])), stale.uri)
    cli("delete", stale.uri, "platform = 'p0'")
    assert stale.update("temp = 0")["rows_updated"] == 3
    assert set(points(stale, "temp")) == {0}


def test_it_runs_on_dask(tmp_path, client):
    table = profiles(tmp_path, 4, "--target-size", "1")
    assert table.update(["temp = -temp", "twice = temp * 2"], client=client)["rows_updated"] == 4
    table.rename("depth", "z", client=client)
    table.drop("temp.attrs.long_name", client=client)
    assert points(table, "z", "temp", "twice", filter="platform = 'p3'")[1] == (10, -5.5, 11)
    assert content(exported(table) / "3.nc", "temp")[2] == {"units": "degC"}
    with pytest.raises(lance_nd.InvalidArgumentError, match=r"\d\.nc"):
        table.update("z.attrs.scale_factor = 2", client=client)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("--set", "temp"), ["TARGET = EXPRESSION"]),
        (("--set", "temp = 1, depth = 2"), ["by itself"]),
        (("--set", "temp:units = 'K'"), ["VARIABLE.attrs.NAME"]),
        (("--set", "temp = temp * 1e38", "--filter", "platform = 'p0'"), ["a.nc", "AS double"]),
        (("--set", "temp = tmep + 1"), ["tmep", "temp"]),
        (("--set", "Temp = 1"), ["has temp and not Temp"]),
        (("--set", "tmep.attrs.units = 'K'"), ["tmep", "temp"]),
        (("--set", "temp = 'warm'"), ["temp is float", "CAST"]),
        (("--set", "temp = grid"), ["a.nc", "(depth=3)", "nd_max"]),
        (("--set", "temp.attrs.top = temp"), ["whole array", "nd_"]),
        (("--set", "temp = 1", "--set", "temp = 2"), ["set twice"]),
        (("--set", "source_file = 'x'"), ["source_file"]),
        (("--set", "licence = 'x'", "--where", "temp > 1"), ["nd_any(temp > 1)"]),
        (("--set", "grid.attrs.scale_factor = 2"), ["a.nc", "grid = grid * 10"]),
        (("--set", "temp = NULL", "--where", "temp > 30"), ["degC", "K", "in_units"]),
    ],
)
def test_bad_input_is_explained_and_changes_nothing(tmp_path, arguments, words):
    write_profile(tmp_path / "in/a.nc", 0, grid=("y depth", np.ones((2, 3))))
    write_profile(tmp_path / "in/b.nc", 1, units="K")
    uri = Path(table_of(tmp_path).uri)
    before = files_in(uri)
    message = fail("update", uri, *arguments)
    assert all(word in message for word in words), message
    assert files_in(uri) == before
