"""Arrays and rows that are built without xarray, and the other calls of the Rust project."""

import cftime
import lance
import netCDF4
import numpy as np
import pyarrow as pa
import pytest
import xarray as xr
from api_support import ids, open_rows, profile, write

import lance_nd
from lance_nd import InvalidArgumentError, NdArray, NdRecordBatch

GRID = np.arange(6.0).reshape(2, 3)
ARRAYS = {
    "floats": np.array([[1.5, np.nan]], "f4"),
    "fortran": np.asfortranarray(GRID),
    "big_endian": np.arange(3, dtype=">i2"),
    "scalar": np.float64(3),
    "empty": np.zeros((0, 2), "u1"),
    "flags": np.array([True, False]),
    "text": np.array(["a", "é"]),
    "times": np.array(["2020-01-01", "2021-01-01"], "M8[ns]"),
    "masked": np.ma.masked_equal([[2**62 + 1, 0], [0, 4]], 0),
    "all_masked": np.ma.masked_all(2, "f4"),
    "masked_text": np.ma.masked_array(["a", "b"], [True, False]),
}


@pytest.mark.parametrize("name", ARRAYS)
def test_an_array_comes_back_from_a_table(name, tmp_path):
    values = ARRAYS[name]
    array = NdArray.from_numpy(values, ["y", "x"][: values.ndim], {"units": "K"})
    table = write(tmp_path / "t.lance", NdRecordBatch({"v": array}, attrs={"id": 7}), stats=True)
    (row,) = table.scan(filter="id = 7 AND v.attrs.units = 'K'")
    assert row["v"] == array
    found = row["v"].to_numpy()
    assert found.shape == values.shape
    np.testing.assert_equal(found.tolist(), values.tolist())
    assert lance.dataset(table.uri).to_table()["v"][0]["dim_sizes"].as_py() == list(values.shape)


def test_a_row_is_queried_opened_and_exported_like_any_other(tmp_path):
    source = GRID.copy()
    columns = {
        "sst": NdArray.from_numpy(source, ("y", "x"), attrs={"range": [0, 9], "k": np.float32(2)}),
        "x": NdArray(pa.array([10, 20, 30]), {"x": 3}),
    }
    source[:] = -1
    row = NdRecordBatch(columns, attrs={"id": "a", "ok": True})
    assert (row.keys(), row.target) == (["sst", "x"], {"y": 2, "x": 3})
    table = write(tmp_path / "t.lance", [row, NdRecordBatch({}, {"id": "b", "ok": False})])
    assert ids(table) == ["a", "b"]
    assert table.query(["x"], where="sst > 4").read_all()["x"].to_pylist() == [30]
    attrs = {"range": np.array([0, 9]), "k": np.float32(2)}
    expected = xr.Dataset({"sst": (("y", "x"), GRID, attrs)}, {"x": [10, 20, 30]}, row.attrs)
    xr.testing.assert_identical(open_rows(table, filter="id = 'a'"), expected)
    table.export(tmp_path / "out", filter="id = 'a'")
    (exported,) = (tmp_path / "out").iterdir()
    xr.testing.assert_equal(xr.load_dataset(exported), expected)


def test_attributes_and_shapes_change():
    array = NdArray.from_xarray(xr.DataArray(GRID, dims=("y", "x"), attrs={"a": 1}))
    other = array.with_attrs({"b": "text"})
    array.set_attr("c", np.int16(2))
    array.del_attr("a")
    assert (array.attrs, other.attrs) == ({"c": 2}, {"b": "text"})
    assert type(array.attrs["c"]) is np.int16 and array != other
    other.attrs = {"c": np.int16(2)}
    assert array == other
    flat = array.reshape([("n", 6)])
    assert flat != array and flat.attrs == {"c": 2} and flat.to_numpy().tolist() == [*range(6)]
    with pytest.raises(KeyError):
        array.del_attr("a")
    assert pa.array(flat)[0]["dim_names"].as_py() == ["n"]

    row = NdRecordBatch({"v": array}, {"a": 1}, target={"t": 4, "y": 2, "x": 3})
    row.attrs = {"b": 2}
    assert (row.attrs, row.target) == ({"b": 2}, {"t": 4, "y": 2, "x": 3})
    assert pa.schema(row).names == ["v", "__global_attrs__"]


def test_new_attributes_reach_the_record_of_a_dataset(tmp_path):
    dataset = profile("old").assign_attrs(gone=None).assign_coords(far=("other", [1]))
    row = NdRecordBatch.from_xarray(dataset)
    row.attrs = row.attrs | {"id": "new"}
    table = write(tmp_path / "t.lance", row)
    dataset.attrs = {"id": "new"}
    xr.testing.assert_identical(next(table.scan()).to_xarray(), dataset)
    assert NdRecordBatch.from_xarray(dataset["temp"]).keys() == ["depth", "temp"]


def test_what_only_its_file_explains_is_not_taken_apart(tmp_path):
    with netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
        file.createVariable("packed", "i2").scale_factor = 0.5
    lance_nd.ingest(tmp_path / "a.nc", tmp_path / "t.lance", raw=True)
    (row,) = lance_nd.open(tmp_path / "t.lance").scan()
    with pytest.raises(InvalidArgumentError, match="raw table"):
        NdRecordBatch({"packed": row["packed"].reshape({"x": 1})})
    with pytest.raises(InvalidArgumentError, match="stands for a NetCDF file"):
        row.attrs = {}


def vector(length, **attrs):
    return NdArray.from_numpy(np.zeros(length), "x", attrs)


@pytest.mark.parametrize(
    ("build", "error", "message"),
    [
        (lambda: NdArray.from_numpy(GRID, ["x"]), ValueError, "1 dimension names for 2 axes"),
        (lambda: NdArray.from_numpy(GRID, ["x", "x"]), ValueError, "given twice"),
        (lambda: NdArray.from_numpy(GRID, ["x", ""]), ValueError, "cannot be the name"),
        (lambda: NdArray.from_numpy(GRID, [0, 1]), TypeError, "must be a str"),
        (lambda: NdArray.from_numpy([1j], "x"), TypeError, "xarray.Dataset"),
        (lambda: NdArray.from_numpy([b"\xff"], "x"), TypeError, "xarray.Dataset"),
        (lambda: NdArray.from_numpy(cftime.Datetime360Day(1, 1, 1), []), TypeError, "xarray"),
        (lambda: NdArray.from_numpy([{}], "x"), TypeError, "cannot be stored"),
        (lambda: NdArray.from_xarray(GRID), TypeError, "not an xarray.DataArray"),
        (lambda: NdArray(GRID, {"x": 6}), TypeError, "from_numpy"),
        (lambda: NdArray(pa.array([1]), ["x"]), TypeError, "dict of sizes"),
        (lambda: NdArray(pa.array([1]), {"x": -1}), ValueError, "the size of 'x'"),
        (lambda: vector(6).reshape({"x": 4}), ValueError, "calls for 4 values"),
        (lambda: vector(1, a=None), TypeError, "attribute 'a'"),
        (lambda: vector(1, a=[1, "b"]), TypeError, "attribute 'a'"),
        (lambda: NdRecordBatch({"a": vector(2), "b": vector(3)}), ValueError, "the grid"),
        (lambda: NdRecordBatch({"a": vector(1)}, target={"y": 1}), ValueError, "the grid"),
        (lambda: NdRecordBatch({"a": GRID}), TypeError, "must be an NdArray"),
        (lambda: NdRecordBatch([vector(1)]), TypeError, "a dict of NdArray"),
        (lambda: NdRecordBatch({}, {"lance_nd_encoding": "{}"}), ValueError, "reserved"),
    ],
)
def test_bad_parts_are_refused(build, error, message):
    with pytest.raises(error, match=message):
        build()


def test_an_empty_attribute_is_left_out_with_a_warning():
    with pytest.warns(UserWarning, match="'a' is empty"):
        assert vector(1, a=[], b=1).attrs == {"b": 1}


def test_column_defaults_are_replaced_for_new_columns(tmp_path):
    table = write(tmp_path / "t.lance", profile(0), column_defaults={"compression": "lz4"})
    wanted = {"compression": "zstd", "compression_level": 5}
    table.set_column_defaults(wanted)
    assert (table.version, lance_nd.open(table.uri).column_defaults()) == (2, wanted)
    assert table.checkout(1).column_defaults() == {"compression": "lz4"}
    with lance_nd.append(table.uri) as writer:
        writer.write(profile(1).assign(salt=1.0))
    theirs = lance.dataset(table.uri)
    theirs.validate()
    assert theirs.to_table().num_rows == 2
    for name, compression in {"temp": b"lz4", "salt": b"zstd"}.items():
        leaf = theirs.schema.field(name).type["values"].type.value_field
        assert leaf.metadata[b"lance-encoding:compression"] == compression
    with pytest.raises(InvalidArgumentError, match="needs the compression zstd"):
        table.set_column_defaults({"compression_level": 5})


@pytest.mark.parametrize("parallelism", [0, 1, 3, 2**40])
def test_rows_keep_their_order_at_any_write_parallelism(parallelism, tmp_path):
    rows = map(profile, range(8))
    options = {"target_fragment_bytes": 1, "write_parallelism": parallelism}
    table = write(tmp_path / "t.lance", *rows, **options)
    assert (ids(table), table.num_fragments) == ([*range(8)], 8)
    assert table.verify()["problems"] == []
