"""Datasets written from xarray come back as they were, and export as NetCDF."""

import tempfile
from datetime import datetime
from pathlib import Path

import cftime
import dask.array as da
import hypothesis.extra.numpy as arrays
import hypothesis.strategies as st
import lance
import netCDF4
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import xarray as xr
from api_support import assert_same_dataset, assert_same_items, open_rows, profile, write
from hypothesis import given, settings

import lance_nd
from netcdf_kinds import write_kinds

pytestmark = pytest.mark.filterwarnings(
    "ignore:Duplicate dimension", "ignore:Unable to decode time"
)

TEXT = st.text(st.characters(codec="utf-8"), max_size=5)
NAMES = st.text("ab.`@ /é%_", min_size=1, max_size=3)
NUMBER_TYPES = ["?", "i1", "u1", ">i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", ">f8", "c8"]
OTHER_TYPES = ["M8[s]", "M8[ns]", "m8[ms]", "S3", "U3", "O"]
ATTRIBUTES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXT | st.binary(max_size=3),
    lambda inner: st.dictionaries(TEXT, inner.filter(lambda one: one == one), max_size=2),
    max_leaves=3,
) | arrays.arrays(st.sampled_from(["i2", "f4", "?"]), arrays.array_shapes(min_side=0, max_dims=2))


@st.composite
def datasets(draw):
    sizes = draw(st.dictionaries(st.sampled_from("xyz"), st.integers(0, 3), min_size=1))
    variables = {}
    for name in draw(st.lists(NAMES, max_size=4, unique=True)):
        dims = draw(st.lists(st.sampled_from(sorted(sizes)), unique=True))
        dtype = np.dtype(draw(st.sampled_from(NUMBER_TYPES + OTHER_TYPES)))
        elements = {"O": TEXT | st.just(np.nan), "U": TEXT.map(lambda text: text[:3].strip("\0"))}
        shape = [sizes[dim] for dim in dims]
        values = draw(arrays.arrays(dtype, tuple(shape), elements=elements.get(dtype.kind)))
        variables[name] = xr.Variable(
            dims, values, draw(st.dictionaries(TEXT, ATTRIBUTES, max_size=2))
        )
    dataset = xr.Dataset(variables, attrs=draw(st.dictionaries(TEXT, ATTRIBUTES, max_size=2)))
    return dataset.set_coords([name for name in variables if draw(st.booleans())])


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(st.lists(datasets(), min_size=1, max_size=3))
def test_generated_datasets_share_a_table(written):
    written = [dataset.assign_attrs(number=number) for number, dataset in enumerate(written)]
    with tempfile.TemporaryDirectory() as folder:
        table = write(Path(folder) / "t", *written, casting="auto")
        for dataset, row in zip(written, table.scan(), strict=True):
            lazy = open_rows(table, filter=f"__global_attrs__.number = {dataset.number}")
            for ours in (row.to_xarray(), lazy):
                assert_same_dataset(ours, dataset)
                assert_same_items(ours.attrs, dataset.attrs, "global")


def dates(calendar, *fields):
    return np.array([cftime.datetime(*one, calendar=calendar) for one in fields])


VALUES = {
    "bool": np.array([True, False]),
    "half": np.array([0.1, np.nan], "f2"),
    "large": np.array([2**64 - 1, 2**53 + 1], "u8"),
    "times": np.array(["2001-02-03T04:05:06.000000007", "NaT"], "M8[ns]"),
    "durations": np.array([5, "NaT"], "m8[s]"),
    "text": np.array(["é", "a\0b"]),
    "text_with_gaps": np.array(["", np.nan], object),
    "bytes": np.array([b"ab", b""]),
    "not_utf8": np.array([b"\xff", b"a"]),
    "bytes_with_gaps": np.array([b"a", np.nan], object),
    "noleap": dates("noleap", (1, 3, 1), (2004, 12, 31, 23, 59, 59, 1)),
    "all_leap": dates("all_leap", (2000, 2, 29), (2001, 3, 1)),
    "thirty_february": dates("360_day", (2001, 2, 30), (2001, 3, 1, 12)),
    "julian": dates("julian", (1973, 2, 25), (1000, 2, 29)),
    "medieval": dates("standard", (1582, 10, 4), (1582, 10, 15)),
    "complex": np.array([1 + 2j, -3j], "c8"),
    "structured": np.array(
        [(1, [2.5, 3]), (4, [5, 6])], np.dtype([("a", "i2"), ("b.c", "f8", (2,))], align=True)
    ),
    "ragged": np.array([np.arange(2), np.arange(3)], object),
    "none_for_gaps": np.array(["a", None], object),
    "integers_with_gaps": np.array([2**60 + 1, np.nan], object),
    "variable_width": np.array(["a", "bc"], np.dtypes.StringDType()),
    "opaque": np.array([b"\0\1", b"ab"], "V2"),
}
NOT_READ_BACK_BY_XARRAY = {"none_for_gaps", "integers_with_gaps", "opaque", "ragged", "structured"}


@pytest.mark.parametrize("kind", VALUES)
def test_values(tmp_path, kind):
    dataset = xr.Dataset({"v": xr.Variable("n", VALUES[kind], fastpath=True)})
    table = write(tmp_path / "t", dataset)
    assert_same_dataset(next(table.scan()).to_xarray(), dataset)
    assert_same_dataset(open_rows(table), dataset)
    np.testing.assert_equal(table.read("v", 1)[0], VALUES[kind][1])
    if kind not in NOT_READ_BACK_BY_XARRAY:
        table.export(tmp_path / "out")
        exported = xr.load_dataset(tmp_path / "out" / "row-000000.nc", auto_complex=True)
        xr.testing.assert_identical(exported, dataset)


def test_user_types_export(tmp_path):
    dataset = xr.Dataset({kind: ("n", VALUES[kind]) for kind in ("ragged", "structured", "opaque")})
    write(tmp_path / "t", dataset).export(tmp_path / "out")
    with pytest.warns(UserWarning, match="opaque"):
        file = netCDF4.Dataset(tmp_path / "out" / "row-000000.nc")
    with file:
        np.testing.assert_equal(file["ragged"][1], [0, 1, 2])
        np.testing.assert_equal(file["structured"][:]["b.c"], [[2.5, 3], [5, 6]])


def test_attributes_of_every_type(tmp_path):
    attrs = {
        "text": "é", "empty": "", "flag": True, "count": 3, "ratio": 0.5, "single": np.float32(0.1),
        "shorts": np.array([1], "i2"), "none": None, "nothing": [], "bytes": b"ab",
        "binary": b"\xff",
        "grid": np.eye(2), "nested": {"a": (1, None), 2: {"b"}}, "mixed": [1, "a"], "huge": 2**70,
        "rounded": [2**60 + 1, 0.5], "complex": 1j, "when": datetime(2001, 2, 3),
        "day": np.datetime64("2001-02-03"), "second": np.datetime64(5, "s"), "a.b": 1, "": 2,
        "file": "caf\udce9", "coordinates": "elsewhere", "lance_nd_encoding": "mine",
    }  # fmt: skip
    dataset = xr.Dataset({"v": ("n", [1], attrs)}, {"label": ("n", [2])}, attrs)
    table = write(tmp_path / "t", dataset)
    ours = next(table.scan()).to_xarray()
    assert_same_items(ours.attrs, attrs, "global")
    assert_same_items(ours["v"].attrs, attrs, "v")
    assert list(ours.coords) == ["label"]
    assert table.export(tmp_path / "out") == {"files_written": 1}
    exported = xr.load_dataset(tmp_path / "out" / "row-000000.nc")["v"].attrs
    assert (exported["single"], exported["none"], exported["flag"]) == (np.float32(0.1), "None", 1)


def test_lists_and_arrow_scalars_become_numpy_values(tmp_path):
    attrs = {"numbers": [1, 2.5], "words": ("a", "bc"), "short": pa.scalar(3, pa.int16())}
    (row,) = write(tmp_path / "t", xr.Dataset(attrs=attrs)).scan()
    expected = {"numbers": np.array([1, 2.5]), "words": np.array(["a", "bc"]), "short": np.int16(3)}
    assert_same_items(row.attrs, expected, "row")
    assert_same_items(row.to_xarray().attrs, expected, "dataset")


def test_odd_names_and_dimensions(tmp_path):
    dataset = xr.Dataset(
        {"a.b": (("k", "k"), np.eye(2)), "__global_attrs__": ("k_2", [1, 2, 3]), "g/v": 1},
        {"with space": ("k", [5, 6])},
    )
    table = write(tmp_path / "t", dataset, casting="auto")
    assert_same_dataset(open_rows(table), dataset)
    assert next(table.scan(project=["a.b"])).to_xarray()["a.b"].dims == ("k", "k")
    table.export(tmp_path / "out")
    with netCDF4.Dataset(tmp_path / "out" / "row-000000.nc") as file:
        assert file["a.b"].dimensions == ("k", "k")


def test_what_lance_sees(tmp_path):
    dataset = profile("a").assign(
        when=("depth", VALUES["julian"]),
        model=("depth", VALUES["noleap"]),
        qc=("depth", [b"1", b"4"]),
    )
    dataset = dataset.assign_coords(pressure=("depth", [1.5, 2.5]), station=("s", [7]))
    write(tmp_path / "t", dataset)
    (row,) = lance.dataset(tmp_path / "t").to_table().to_pylist()
    assert row["temp"] == {
        "values": [1.0, 2.0],
        "dim_names": ["depth"],
        "dim_sizes": [2],
        "attrs": {"units": "K", "coordinates": "pressure"},
    }
    assert row["__global_attrs__"]["coordinates"] == "station"
    assert row["when"]["values"][0] == datetime(1973, 3, 10)
    assert row["model"]["values"][0] == datetime(1, 3, 1)
    assert row["qc"]["values"] == ["1", "4"]


@pytest.mark.filterwarnings("ignore")
def test_opened_files_keep_their_encoding_and_export_with_it(tmp_path):
    skipped = {"broken_packing", "broken_times", "compound", "vlen", "gzipped.nc", "names"}
    keep_packing = {"packed", "calendars", "thirtieth_of_february", "storage"}
    paths = [path for path in write_kinds(tmp_path / "in") if path.stem not in skipped]
    written = [xr.load_dataset(path).assign_attrs(source_file=path.name) for path in paths]
    table = write(tmp_path / "t", *written, casting="auto")
    table.export(tmp_path / "out")
    for path, dataset, row in zip(paths, written, table.scan(), strict=True):
        ours, exported = row.to_xarray(), xr.load_dataset(tmp_path / "out" / path.name)
        assert_same_dataset(ours, dataset)
        assert_same_items(ours.encoding, dataset.encoding, path)
        xr.testing.assert_identical(exported, dataset)
        for name, variable in dataset.variables.items():
            assert_same_items(ours[name].encoding, variable.encoding, name)
            # Decoding has rounded `rounded` to a value that its packing does not hold.
            if path.stem in keep_packing and name != "rounded":
                for key in ("scale_factor", "add_offset", "units", "calendar", "zlib"):
                    wanted = variable.encoding.get(key) or None
                    assert (exported[name].encoding.get(key) or None) == wanted, (name, key)
                stored = (np.dtype(one.encoding["dtype"]) for one in (exported[name], variable))
                assert len({dtype.char for dtype in stored}) == 1, name


def test_export_does_not_pack_values_that_packing_would_round(tmp_path):
    packing = {"dtype": "int16", "scale_factor": 0.5, "_FillValue": -1}
    dataset = xr.Dataset(
        {
            "fits": xr.Variable("n", [1.5, np.nan], encoding=packing),
            "rounds": xr.Variable("n", [1.3, np.nan], encoding=packing),
            "collides": xr.Variable("n", [-1.0, 2.0], encoding={"_FillValue": -1}),
        }
    )
    write(tmp_path / "t", dataset).export(tmp_path / "out")
    exported = xr.load_dataset(tmp_path / "out" / "row-000000.nc")
    xr.testing.assert_identical(exported, dataset)
    assert [one.encoding["dtype"] for one in exported.values()] == ["i2", "f8", "f8"]


def test_a_dataset_from_zarr_can_go_back(tmp_path):
    profile("a").to_zarr(tmp_path / "a.zarr", consolidated=False)
    table = write(tmp_path / "t", xr.open_zarr(tmp_path / "a.zarr", consolidated=False))
    next(table.scan()).to_xarray().to_zarr(tmp_path / "b.zarr", consolidated=False)
    xr.testing.assert_identical(xr.open_zarr(tmp_path / "b.zarr", consolidated=False), profile("a"))


REFUSED = {
    "objects": (xr.Dataset({"v": ("n", np.array([{}, 1]))}), TypeError, "'v'.*dict, int"),
    "long double": (xr.Dataset({"v": ("n", np.ones(1, "g"))}), TypeError, "'v'.*float128"),
    "categories": (xr.Dataset({"v": ("n", pd.Categorical(["a"]))}), TypeError, "'v'.*category"),
    "attribute": (xr.Dataset({"v": ((), 1, {"f": print})}), TypeError, "'v': attribute 'f'"),
    "name": (xr.Dataset({1: 1}), TypeError, "1 is not a str"),
    "surrogate": (xr.Dataset({"v": "\udce9"}), ValueError, "'v'.*Unicode"),
    "multi-index": (profile("a").stack(z=["depth"]), TypeError, "reset_index"),
    "calendars": (
        xr.Dataset({"v": ("n", [VALUES["julian"][0], VALUES["noleap"][0]])}),
        ValueError,
        "'v'.*same calendar",
    ),
    "size": (
        xr.Dataset({"v": (("t", "x"), da.zeros((2**16, 2**20), chunks=2**16))}),
        ValueError,
        r"'v' has 68719476736 values.*chunks=\['t'\]",
    ),
}


@pytest.mark.parametrize("case", REFUSED)
def test_what_cannot_be_stored_is_refused_whole(tmp_path, case):
    dataset, error, message = REFUSED[case]
    with lance_nd.create(tmp_path / "t") as writer:
        with pytest.raises(error, match=message):
            writer.write([profile("lost"), dataset])
        writer.write(profile("kept"))
    assert [row.attrs["id"] for row in writer.table.scan()] == ["kept"]
