"""Sources that xarray opens, through `--engine`."""

import json
import os
import shutil
import sys
import textwrap

import lance
import netCDF4
import numcodecs
import numpy as np
import pytest
import xarray as xr
import zarr

import lance_nd
from archive.syncing import news
from engine_sources import assert_row_is_source, grib_message, save_zarr, write_grib, write_zarr
from programs import cli, fail, run
from tables import files_in

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(autouse=True)
def this_python(monkeypatch):
    monkeypatch.setenv("LANCE_ND_PYTHON", sys.executable)


def failures(result):
    return {os.path.basename(one["file"]): one["reason"] for one in result["files"]["failed"]}


def many_kinds():
    times = np.array(["2024-02-29T12", "NaT", "2024-03-02"], "M8[ns]")
    packed = {"dtype": "i2", "scale_factor": 0.25, "add_offset": 270.0, "_FillValue": -1}
    sst = np.array([[271.5, np.nan], [280.25, 290], [300, 260]])
    return xr.Dataset(
        {
            "sst": xr.Variable(("time", "x"), sst, {"units": "K", "range": [1.5, 2.5]}, packed),
            "single": ("x", np.array([1.1, np.nan], "f4")),
            "counts": ("x", np.array([0, 2**64 - 3], "u8")),
            "is_land": ("x", [True, False]),
            "name": ("x", np.array(["Ærø", "b"], object)),
            "code": ("x", np.array(["ab", "c"])),
            "key": ("x", np.array([b"abc", b"d"])),
            "seen": ("time", times),
            "lead": ("x", np.array([1, 90], "m8[m]").astype("m8[ns]")),
            "crs": ((), 0, {"names": ["a", "b"], "empty": ""}),
            "nothing": (("none", "x"), np.zeros((0, 2))),
        },
        {
            "time": xr.date_range("2000-02-27", periods=3, calendar="noleap", use_cftime=True),
            "lon": ("x", [3.5, 4.5]),
            "height": 2.0,
        },
        {"title": "Ünïcode", "id": 7, "scale": 0.1},
    )


def test_zarr_stores_equal_what_xarray_reads(tmp_path, monkeypatch):
    monkeypatch.delenv("LANCE_ND_PYTHON")
    stores = [save_zarr(many_kinds(), tmp_path / f"in/v{n}.zarr", zarr_format=n) for n in (2, 3)]
    # This one is known by its metadata, and has types that xarray would not write.
    native = zarr.open_group(tmp_path / "in/native", mode="w")
    for name, values in {
        "when": np.array(["2024-01-01", "NaT"], "M8[ns]"),
        "span": np.array([5, "NaT"], "m8[ns]"),
        "flag": np.array([True, False]),
    }.items():
        native.create_array(name, data=values, dimension_names=["x"])
    before = files_in(tmp_path / "in")
    result = lance_nd.ingest(tmp_path / "in", tmp_path / "t", engine="zarr")
    assert (result["files_written"], result["files_passed_over"]) == (3, 0)
    assert files_in(tmp_path / "in") == before
    for store in [*stores, tmp_path / "in/native"]:
        assert_row_is_source(tmp_path / "t", store, "zarr")
    cli("export", tmp_path / "t", tmp_path / "out")
    with netCDF4.Dataset(tmp_path / "out/v2.nc") as exported:
        assert (exported["sst"].dtype, exported["sst"].scale_factor) == ("i2", 0.25)
    assert sorted(os.listdir(tmp_path / "out")) == ["native", "v2.nc", "v3.nc"]
    xr.testing.assert_identical(xr.load_dataset(tmp_path / "out/v3.nc"), many_kinds())


def test_groups_and_what_netcdf_lacks(tmp_path):
    attrs = {"map": {"a": [1]}, "none": None, "mixed": [1, "a"], "yes": True, "@a/b": 1, "NAME": 2}
    tree = {
        "/": xr.Dataset(
            {"wave": ("x", [1 + 2j, 3j]), "half": ("x", np.ones(2, "f2"))}, attrs=attrs
        ),
        "/a/b": xr.Dataset({"v": (("x", "y"), [[1], [2]])}),
    }
    store = save_zarr(xr.DataTree.from_dict(tree), tmp_path / "a.zarr")
    cli("create", f"{store}/", tmp_path / "t", "--engine", "zarr", "--no-file-attribute")
    (row,) = cli("scan", tmp_path / "t", "--values")
    row["attrs"].pop("lance_nd_encoding", None)
    as_json = {key: json.dumps(attrs[key]) for key in ("map", "none", "mixed")}
    assert row["attrs"] == as_json | {"yes": 1, "_@a_b": 1, "_NAME": 2}
    variables = row["variables"]
    assert (variables["a/b/v"]["dims"], variables["a/b/v"]["values"]) == (["x", "a/b/y"], [1, 2])
    assert variables["wave"]["values"] == [{"r": 1, "i": 2}, {"r": 0, "i": 3}]
    assert variables["half"]["dtype"] == "float"


def test_grib_files_equal_what_xarray_reads(tmp_path):
    sources = [
        write_grib(tmp_path / "in/a.GRIB2", 0),
        write_grib(tmp_path / "in/b.grb", 1, "regular_ll_pl_grib1"),
    ]
    (tmp_path / "in/notes.txt").touch()
    before = files_in(tmp_path / "in")
    result = cli("create", tmp_path / "in", tmp_path / "t", "--engine", "cfgrib")
    assert (result["files_written"], result["files_passed_over"]) == (2, 1)
    assert files_in(tmp_path / "in") == before
    for source in sources:
        assert_row_is_source(tmp_path / "t", source, "cfgrib")
    assert (
        cli("append", tmp_path / "in", tmp_path / "t", "--engine", "cfgrib")["files_present"] == 2
    )


def test_grib_messages_are_never_dropped_unasked(tmp_path):
    source, table = tmp_path / "mixed.grib", tmp_path / "t"
    fields = [("t", 500), ("u", 850)]
    source.write_bytes(b"".join(grib_message(0, shortName=n, level=at) for n, at in fields))
    create = ["create", source, table, "--engine", "cfgrib"]
    assert "filter_by_keys" in fail(*create)
    cli(*create, "--engine-option", 'filter_by_keys={"level": 850}')
    assert_row_is_source(table, source, "cfgrib", filter_by_keys={"level": 850})


def break_zarr(store):
    (store / "t/c/1/0").write_bytes(b"damaged")


def break_grib(path):
    path.write_bytes(path.read_bytes()[:-20])


@pytest.mark.parametrize(
    ("engine", "ending", "write", "damage"),
    [("zarr", "zarr", write_zarr, break_zarr), ("cfgrib", "grib", write_grib, break_grib)],
)
def test_a_sync_follows_its_sources(tmp_path, monkeypatch, engine, ending, write, damage):
    folder, table = tmp_path / "in", tmp_path / "t"
    touched, changed, moved, gone, withheld, broken, added = (
        folder / f"{number}.{ending}" for number in range(7)
    )
    for number, path in enumerate([touched, changed, moved, gone, withheld, broken]):
        write(path, number)
    assert news(lance_nd.sync(folder, table, engine=engine)) == {"added": 6}

    cli("delete", table, f"source_uri = '{withheld}'")
    for path in [touched, *touched.glob("**/*")]:
        os.utime(path, (1e9, 1e9))
    write(changed, 10)
    moved = moved.rename(folder / f"moved.{ending}")
    withheld.rename(folder / f"withheld.{ending}")
    gone.rename(tmp_path / "elsewhere")
    sound = broken.rename(tmp_path / "sound")
    (shutil.copytree if sound.is_dir() else shutil.copy)(sound, broken)
    damage(broken)
    write(added, 11)
    before = files_in(folder)
    result = lance_nd.sync(folder, table, engine=engine)
    kinds = ("added", "changed", "deleted", "failed", "moved", "withheld")
    assert (news(result), result["unchanged"]) == (dict.fromkeys(kinds, 1), 1)
    assert str(broken) in failures(result)[broken.name]
    assert files_in(folder) == before
    for path in (touched, changed, moved, added):
        assert_row_is_source(table, path, engine)
    assert lance_nd.open(table).count_rows() == 5

    # With nothing to convert, no Python is started.
    broken.rename(tmp_path / "broken")
    sound.rename(broken)
    monkeypatch.setenv("LANCE_ND_PYTHON", "/nowhere")
    result = cli("sync", folder, table, "--engine", engine)
    assert (news(result), result["unchanged"]) == ({"withheld": 1}, 5)
    assert cli("sync", folder, table)["deleted"] == 0


def test_bad_stores_fail_alone_and_names_stay_text(tmp_path):
    folder = tmp_path / "in"
    odd = folder / os.fsdecode(b"-a::b $(touch x); '\"{0}\n\xff.zarr")
    write_zarr(folder / "a.zarr", 0).rename(odd)
    (folder / "empty.zarr").mkdir()
    pickled = zarr.open_group(folder / "pickled.zarr", mode="w", zarr_format=2).create_array(
        "v", data=np.ones(2), filters=[numcodecs.Pickle()], compressors=None
    )
    pickled.attrs["_ARRAY_DIMENSIONS"] = ["x"]
    huge = zarr.open_group(folder / "huge.zarr", mode="w")
    huge.create_array("v", shape=(2**30, 2**28), dtype="f8", dimension_names=["y", "x"])
    (folder / "xarray.py").write_text("raise SystemExit('imported from the archive')")
    ended = run("sync", ".", tmp_path / "t", "--engine", "zarr", "--json", cwd=folder)
    result = json.loads(ended.stdout)
    assert (ended.returncode, news(result)) == (1, {"added": 1, "failed": 3})
    assert "pickle" in failures(result)["pickled.zarr"]
    assert "TMPDIR" in failures(result)["huge.zarr"]
    assert not (folder / "x").exists()


def test_a_missing_python_or_engine_is_named(tmp_path, monkeypatch):
    store, table = write_zarr(tmp_path / "in/a.zarr", 0), tmp_path / "t"
    name = "zar'); print(1) #"
    message = fail("sync", store.parent, table, "--engine", name)
    assert f"xarray has no engine {name!r}" in message and "cfgrib" in message
    assert "no engine" in fail("create", store, table, "--engine-option", "a=1")
    for python in (tmp_path / "python", shutil.which("false")):
        monkeypatch.setenv("LANCE_ND_PYTHON", str(python))
        message = fail("create", store, table, "--engine", "zarr", "--skip-errors")
        assert "LANCE_ND_PYTHON" in message and str(python) in message
    assert not table.exists()


# Its source holds a number of rows, and it makes up the values.
RAMP_ENGINE = """
    import os, pathlib
    import numpy as np, xarray as xr
    from xarray.core import indexing

    class Ramp(xr.backends.BackendArray):
        def __init__(self, rows, log):
            self.shape, self.dtype, self.log = (rows, 1000), np.dtype("f8"), log

        def __getitem__(self, key):
            support = indexing.IndexingSupport.BASIC
            return indexing.explicit_indexing_adapter(key, self.shape, support, self.read)

        def read(self, key):
            values = np.add.outer(np.arange(self.shape[0])[key[0]] * 1e3, np.arange(1000)[key[1]])
            with open(self.log, "a") as log:
                print(values.nbytes, file=log)
            return values

    class Engine(xr.backends.BackendEntrypoint):
        def open_dataset(self, filename_or_obj, *, drop_variables=None, log=None):
            rows = int(pathlib.Path(filename_or_obj).read_text())
            if rows < 0:
                os._exit(3)
            values = indexing.LazilyIndexedArray(Ramp(rows, log))
            return xr.Dataset({"v": (("y", "x"), values)}, {"run": rows})
"""


def test_another_engine_is_read_in_slabs_and_may_crash(tmp_path, monkeypatch):
    (tmp_path / "ramp.py").write_text(textwrap.dedent(RAMP_ENGINE))
    (metadata := tmp_path / "ramp-1.dist-info").mkdir()
    (metadata / "METADATA").write_text("Name: ramp\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text("[xarray.backends]\nramp = ramp:Engine\n")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    (tmp_path / "a.ramp").write_text("-1")
    (tmp_path / "b.ramp").write_text("5000")
    log, table = tmp_path / "log", tmp_path / "t"
    result = lance_nd.sync(
        tmp_path / "*.ramp",
        table,
        engine="ramp",
        engine_options={"log": str(log)},
        split_bytes=4 << 20,
    )
    assert news(result) == {"added": 1, "failed": 1}
    assert "crashed" in failures(result)["a.ramp"]
    reads = list(map(int, log.read_text().split()))
    assert sum(reads) == 40_000_000 and max(reads) <= 16 << 20
    assert lance.dataset(table).count_rows() > lance_nd.open(table).count_rows() == 1
    row = xr.load_dataset(table, engine="lance_nd")
    np.testing.assert_array_equal(row["v"].values.ravel(), np.arange(5e6))
    assert row.coords["run"] == 5000


def test_workers_of_dask_run_the_engine(tmp_path, client):
    dataset = xr.Dataset(
        {"t": ("y", np.ones(50)), "u": (("y", "x"), np.arange(5e3).reshape(50, -1))}
    )
    store = save_zarr(dataset, tmp_path / "in/a.zarr")
    options = {"engine": "zarr", "engine_options": {"drop_variables": ["t"]}, "client": client}
    result = lance_nd.sync(store.parent, tmp_path / "t", split_bytes=10_000, **options)
    assert news(result) == {"added": 1}
    assert lance.dataset(tmp_path / "t").count_rows() > 1
    assert_row_is_source(tmp_path / "t", store, "zarr", drop_variables=["t"])
    store.rename(tmp_path / "in/b.zarr")
    assert news(lance_nd.sync(store.parent, tmp_path / "t", **options)) == {"moved": 1}
