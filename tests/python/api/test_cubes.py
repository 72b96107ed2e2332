"""Several rows as one dataset: concatenation, chunked writes and Dask."""

import pickle

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from api_support import assert_same_dataset, ids, open_rows, profile, write

import lance_nd
from lance_nd import _native
from lance_nd._cube import dask_chunks, variables


def grid(day):
    sst = np.random.default_rng(day).uniform(270, 300, (1, 4, 5))
    sst[0, 0, 0] = np.nan
    time = pd.Timestamp("2020-01-01") + pd.Timedelta(days=day)
    dataset = xr.Dataset(
        {"sst": (("time", "lat", "lon"), sst, {"units": "K"}), "orbit": day},
        {"time": [time], "lat": np.arange(4.0), "lon": np.arange(5.0), "height": 2.0},
        {"title": "daily", "day": day},
    )
    packing = {"scale_factor": 0.01 * (day + 1), "add_offset": 280.0 + day, "_FillValue": -32768}
    dataset["sst"].encoding = {"dtype": "int16", **packing}
    dataset["time"].encoding = {"units": f"hours since 2020-01-{day + 1:02}"}
    return dataset


@pytest.fixture(scope="module")
def daily_files(tmp_path_factory):
    paths = [tmp_path_factory.mktemp("daily") / f"{day}.nc" for day in range(5)]
    for day, path in enumerate(paths):
        grid(day).to_netcdf(path)
    return paths


def concat(datasets, dim):
    rules = {"data_vars": "all", "coords": "different", "compat": "equals", "join": "exact"}
    return xr.concat(datasets, dim, combine_attrs="drop_conflicts", **rules)


@pytest.mark.parametrize("raw", [False, True])
def test_each_row_keeps_its_packing_and_time_units(daily_files, tmp_path, raw):
    lance_nd.ingest(daily_files, tmp_path / "t", raw=raw, file_attribute=None)
    expected = concat([xr.load_dataset(path) for path in daily_files], "time")
    cube = open_rows(tmp_path / "t", concat_dim="time")
    xr.testing.assert_identical(cube, expected)
    cube.to_netcdf(tmp_path / "cube.nc")
    xr.testing.assert_identical(xr.load_dataset(tmp_path / "cube.nc"), expected)


def test_a_pickled_cube_keeps_its_version(daily_files, tmp_path):
    lance_nd.ingest(daily_files, tmp_path / "t")
    cube = open_rows(tmp_path / "t", concat_dim="time", chunks={}, filter="nd_any(orbit > 1)")
    pickled = pickle.dumps(cube)
    lance_nd.open(tmp_path / "t").delete("true")
    expected = concat([xr.load_dataset(path) for path in daily_files[2:]], "time")
    xr.testing.assert_equal(pickle.loads(pickled).compute(), expected)
    assert open_rows(tmp_path / "t", concat_dim="time", at=1).sizes["time"] == 5


@pytest.mark.parametrize(
    "gathered, expected",
    [
        (1 << 20, ((5,), (4,), (5,))),
        (480, ((2, 3), (4,), (5,))),
        (100, ((1,) * 5, (4,), (5,))),
        (80, ((1,) * 5, (2, 2), (5,))),
        (24, ((1,) * 5, (1,) * 4, (2, 3))),
    ],
)
def test_dask_chunks_gather_small_rows_and_cut_large_ones(
    daily_files, tmp_path, monkeypatch, gathered, expected
):
    monkeypatch.setattr(dask_chunks, "GATHERED_BYTES", gathered)
    monkeypatch.setattr(dask_chunks, "LARGEST_BYTES", gathered * 1.75)
    lance_nd.ingest(daily_files, tmp_path / "t")
    cube = open_rows(tmp_path / "t", concat_dim="time", chunks={})
    assert cube["sst"].chunks == expected
    assert cube.chunks["time"] == cube["orbit"].chunks[0]
    xr.testing.assert_equal(cube, concat(list(map(xr.load_dataset, daily_files)), "time"))


# The timestamp that stands for an unwritten int32 depends on the reference date.
@pytest.mark.parametrize("time_type, kinds", [("float64", 2), ("int64", 2), ("int32", 12)])
def test_files_with_their_own_packing_are_of_few_kinds(tmp_path, time_type, kinds):
    """The time of opening goes by the number of kinds."""
    for day in range(12):
        dataset = grid(day)
        dataset["time"].encoding["dtype"] = time_type
        dataset.to_netcdf(tmp_path / f"{day}.nc")
    lance_nd.ingest(tmp_path / "*.nc", tmp_path / "t")
    table = lance_nd.open(tmp_path / "t")._snapshot().native
    counts = [len(_native.RowKinds.open(table, "", same).samples) for same in (False, True)]
    assert counts == [kinds, 12]


def test_a_new_dimension(tmp_path):
    rows = [grid(day).isel(time=0).assign_coords(depth=("lat", [day] * 4)) for day in range(3)]
    table = write(tmp_path / "t", *rows)
    for dim in ("time", "member"):
        xr.testing.assert_identical(open_rows(table, concat_dim=dim), concat(rows, dim))


def test_model_calendar_with_and_without_thirty_february(tmp_path):
    days = xr.date_range("2001-02-27", periods=6, calendar="360_day", use_cftime=True)
    whole = xr.Dataset({"v": ("time", np.arange(6))}, {"time": days})
    for day in range(6):
        whole.isel(time=[day]).to_netcdf(tmp_path / f"{day}.nc")
    lance_nd.ingest(tmp_path / "*.nc", tmp_path / "t", file_attribute=None)
    xr.testing.assert_identical(open_rows(tmp_path / "t", concat_dim="time"), whole)
    assert lance_nd.open(tmp_path / "t").read("time", 0).tolist() == list(days)


MISFITS = {
    "size": (lambda one: one.isel(lat=[0, 1]), "'lat' has the sizes 4 and 2.*pad=True"),
    "labels": (lambda one: one.assign_coords(lon=one.lon + 1), "coordinate 'lon' differ"),
    "dims": (
        lambda one: one.assign(sst=one.sst[0, :, 0].drop_vars(["time", "lon"])),
        "'sst' has the dim",
    ),
    "type": (lambda one: one.assign(orbit="first"), "'orbit' is int64 and <U5"),
    "units": (lambda one: one.assign(sst=one.sst.assign_attrs(units="C")), "units 'K' and 'C'"),
}


@pytest.mark.parametrize("case", MISFITS)
def test_rows_that_do_not_fit_are_named(tmp_path, case):
    change, difference = MISFITS[case]
    rows = [grid(0), grid(1), change(grid(2))]
    rows = [row.assign_attrs(source_file=f"{day}.nc") for day, row in enumerate(rows)]
    table = write(tmp_path / "t", *rows, casting="auto")
    with pytest.raises(ValueError, match=rf"row 0 \(0.nc\) and row 2 \(2.nc\).*{difference}"):
        open_rows(table, concat_dim="time")


def test_a_large_coordinate_is_checked_when_read(tmp_path, monkeypatch):
    monkeypatch.setattr(variables, "MAX_COMPARED_AT_OPEN", 8)
    rows = [grid(day).assign_coords(depth=("lat", [1, 2, 3, 4 + day % 2])) for day in range(3)]
    depth = open_rows(write(tmp_path / "t", *rows), concat_dim="time")["depth"]
    assert depth[:3].values.tolist() == [1, 2, 3]
    with pytest.raises(ValueError, match=r"row 0 and row 1.*'depth' differ"):
        depth.load()


def test_the_filter_must_give_one_dataset(tmp_path):
    table = write(tmp_path / "t", profile("a"), profile("b"))
    with pytest.raises(ValueError, match=r"row 0 and row 1.*both have 'temp'.*concat_dim=.id"):
        open_rows(table)
    with pytest.raises(ValueError, match="no row matches"):
        open_rows(table, filter="false")


def ocean():
    temp = np.arange(60.0).reshape(4, 3, 5)
    dataset = xr.Dataset(
        {
            "temp": (("time", "depth", "x"), temp, {"units": "C"}),
            "surface": (("x", "time"), temp[:, 0].T),
            "flag": 1,
            "station": ("s", ["a", "bc"]),
        },
        {
            "time": xr.date_range("2001-02-27", periods=4, calendar="360_day", use_cftime=True),
            "depth": [0.0, 10.0, 20.0],
            "x": np.arange(5),
        },
        {"id": "ocean"},
    )
    dataset["temp"].encoding = {"dtype": "int16", "scale_factor": 0.5}
    return dataset.chunk(time=2, depth=2)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("on_drop", ["warn", "raise", "ignore"])
def test_chunks_reassemble_with_all_their_variables(tmp_path, on_drop):
    with lance_nd.create(tmp_path / "t") as writer:
        writer.write(ocean(), ["time", "depth"], on_drop)
    rows = list(writer.table.scan())
    assert [row["temp"].shape for row in rows] == [(2, 2, 5), (2, 1, 5)] * 2
    assert [("surface" in row, "station" in row) for row in rows] == [
        (True, True), (False, False), (True, False), (False, False),
    ]  # fmt: skip
    whole = open_rows(writer.table, chunks={})
    assert whole["temp"].chunks == ocean()["temp"].chunks
    assert whole["temp"].encoding["scale_factor"] == 0.5
    assert_same_dataset(whole, ocean())


def test_decoding_options_apply_to_written_datasets(tmp_path):
    table = write(tmp_path / "t", grid(1).drop_encoding(), grid(0).drop_encoding())
    dates = xr.coders.CFDatetimeCoder(use_cftime=True)
    cube = open_rows(table, concat_dim="time", decode_times=dates)
    assert [date.dayofyr for date in cube.time.values] == [1, 2]
    assert "height" in open_rows(table, concat_dim="time", decode_coords=False).data_vars
    packed = open_rows(write(tmp_path / "p", ocean()), mask_and_scale=False).temp
    assert (packed.dtype, packed.values[0, 0, 1], packed.scale_factor) == ("int16", 2, 0.5)


def test_a_chunk_exports_as_a_file(tmp_path):
    with lance_nd.create(tmp_path / "t") as writer:
        writer.write(ocean(), chunks=["time"])
    assert writer.table.export(tmp_path / "out") == {"files_written": 2}
    last = xr.load_dataset(tmp_path / "out" / "row-000001.nc")
    xr.testing.assert_identical(last, ocean().isel(time=[2, 3]).drop_vars("station"))


def test_some_of_the_chunks(tmp_path):
    with lance_nd.create(tmp_path / "t") as writer:
        writer.write(ocean(), chunks=["time", "depth"])
    deep = open_rows(writer.table, filter="nd_any(depth > 15)")
    assert_same_dataset(deep, ocean().isel(depth=[2]).drop_vars(["surface", "station"]))
    writer.table.delete("nd_any(temp = 59)")
    with pytest.raises(ValueError, match=r"chunk at \{'time': 2, 'depth': 2\} is deleted"):
        open_rows(writer.table)


def test_bad_chunks_are_refused_before_any_is_computed(tmp_path):
    huge = xr.Dataset({"v": (("t", "x"), da.zeros((2, 2**32), chunks=(1, 2**32)))})
    with lance_nd.create(tmp_path / "t") as writer:
        for data, options, error in [
            (ocean(), {"chunks": ["height"]}, "'height' is not a dimension with Dask chunks"),
            (ocean(), {"chunks": ["time"], "on_drop": "maybe"}, "on_drop"),
            ([ocean().rename(time="t"), huge], {"chunks": ["t"]}, "4294967296 values for one row"),
        ]:
            with pytest.raises(ValueError, match=error):
                writer.write(data, **options)
        with pytest.raises(TypeError, match="needs xarray"):
            writer.write(lance_nd.NdRecordBatch.from_xarray(profile("a")), chunks=["depth"])
        writer.write(profile("kept"))
    assert ids(writer.table) == ["kept"]


def test_half_a_chunked_dataset_is_never_committed(tmp_path):
    computed = []

    def fail_later(block):
        computed.append(block[0])
        if block[0] == 1:
            raise OSError("the source is gone")
        return block

    values = da.arange(3, chunks=1).map_blocks(fail_later, meta=np.empty(0, int))
    with (
        pytest.raises(lance_nd.LanceNdError, match="ended partway"),
        lance_nd.create(tmp_path / "t") as writer,
        pytest.raises(OSError, match="gone"),
    ):
        writer.write(xr.Dataset({"v": ("n", values)}), chunks=["n"])
    assert computed == [0, 1]
    with pytest.raises(lance_nd.TableNotFoundError):
        lance_nd.open(tmp_path / "t")
