"""Writers, scans, maintenance and errors."""

import json
import pickle
import subprocess
import sys
from datetime import timedelta, timezone

import lance
import numpy as np
import pyarrow as pa
import pytest
import xarray as xr
from api_support import ids, open_rows, profile, write

import lance_nd
from lance_nd import NdRecordBatch


@pytest.fixture
def uri(tmp_path):
    return tmp_path / "it's é.lance"


def append(uri, *datasets, **options):
    with lance_nd.append(uri, **options) as writer:
        writer.write(datasets)
    return writer.table


def test_create_append_and_overwrite(uri):
    table = write(uri, profile("a"), [profile("b"), profile("c")])
    assert (table.uri, table.version, table.num_fragments) == (str(uri), 1, 1)
    assert (table.variables(), table.has_stats) == (["temp", "depth"], False)
    assert ids(append(uri, profile("d").assign(salt=1))) == list("abcd")
    assert table.count_rows() == 3
    table.refresh()
    assert (table.version, table.count_rows(), lance.dataset(uri).count_rows()) == (2, 4, 4)
    assert ids(write(uri, profile("e"), mode="overwrite")) == ["e"]


def test_a_writer_closes(uri):
    with pytest.raises(RuntimeError), lance_nd.create(uri) as writer:
        writer.write(profile("a"))
        raise RuntimeError
    assert writer.table is None
    for call in (writer.finish, writer.abort, lambda: writer.write(profile("a"))):
        with pytest.raises(lance_nd.LanceNdError, match="writer is closed"):
            call()
    with lance_nd.create(uri) as writer:
        writer.write(profile("a"))
        assert writer.finish() is writer.table
    assert append(uri).version == 1


def test_each_kind_of_error_has_its_class(uri, tmp_path):
    with pytest.raises(lance_nd.TableNotFoundError):
        lance_nd.append(uri)
    stale = write(uri, profile("a"))
    with pytest.raises(lance_nd.TableExistsError):
        lance_nd.create(uri)
    with pytest.raises(lance_nd.VersionNotFoundError):
        lance_nd.open(uri, at=7)
    with pytest.raises(lance_nd.SchemaMismatchError, match="temp"):
        append(uri, profile("b", dtype="f4"))
    with pytest.raises(lance_nd.InvalidArgumentError, match="nope"):
        stale.delete("nope = 1")
    lance.write_dataset(pa.table({"x": [1]}), tmp_path / "plain")
    with pytest.raises(lance_nd.InvalidTableError):
        lance_nd.open(tmp_path / "plain")
    latest = write(uri, profile("b"), mode="overwrite")
    with pytest.raises(lance_nd.CommitConflictError):
        stale.delete("true")
    for path in (uri / "data").iterdir():
        path.write_bytes(bytes(path.stat().st_size))
    with pytest.raises(lance_nd.CorruptError):
        list(latest.scan())


@pytest.mark.parametrize(
    "options",
    [
        {"mode": "append"},
        {"casting": "unsafe"},
        {"column_defaults": {"colour": "red"}},
        {"column_defaults": {"compression": "gzip"}},
        {"column_defaults": {"rle_threshold": "high"}},
        {"column_options": {"temp": {"compression_level": 3}}},
        {"group_memory_bytes": -1},
        {"target_fragment_bytes": -1},
    ],
)
def test_bad_options(uri, options):
    with pytest.raises(ValueError):
        lance_nd.create(uri, **options)
    assert not uri.exists()


def test_options_reach_the_table(uri):
    with pytest.warns(UserWarning, match="defer_promotion"):
        writer = lance_nd.create(
            uri, "create", {"compression": "zstd"}, {"temp": {"compression": "lz4"}}, True, 1, 2,
            "no", {}, True,
        )  # fmt: skip
    with writer:
        writer.write(profile("a"))
        writer.write([profile("b"), profile("c")])
    assert (writer.table.num_fragments, writer.table.has_stats) == (2, True)
    schema = lance.dataset(uri).schema
    for name, compression in {"temp": b"lz4", "depth": b"zstd"}.items():
        leaf = schema.field(name).type["values"].type.value_field
        assert leaf.metadata[b"lance-encoding:compression"] == compression


@pytest.mark.parametrize("data", [42, "text", [42], profile("a")["temp"], iter([profile("a")])])
def test_other_data_is_a_type_error(uri, data):
    with pytest.raises(TypeError, match="cannot write"), lance_nd.create(uri) as writer:
        writer.write(data)


@pytest.mark.parametrize(
    ("casting", "first", "second", "column"),
    [
        ("safe", "f8", "f4", "double"),
        ("same_kind", "f4", "f8", "float"),
        ("promote", "i2", "f4", "float"),
    ],
)
def test_casting(uri, casting, first, second, column):
    write(uri, profile("a", dtype=first))
    table = append(uri, profile("b", dtype=second), casting=casting)
    assert table.version == 2
    assert [row["temp"].dtype for row in table.scan()] == [column, column]
    assert [row.to_xarray()["temp"].dtype for row in table.scan()] == [first, second]


def test_auto_keeps_clashing_types_apart(uri):
    table = write(uri, profile("a"), profile(7, ("x", "y"), "U1"), casting="auto")
    assert ids(table) == ["a", 7]
    assert sorted(sibling["name"].split(".")[-1] for sibling in table.info()["siblings"]) == [
        "id",
        "temp",
    ]


def test_widen_and_add_stats(uri):
    table = write(uri, profile("a", dtype="f4"), profile("b", (8, 9), "f4"))
    table.widen("temp", pa.float64())
    table.add_stats()
    assert (table.version, table.has_stats, next(table.scan())["temp"].dtype) == (3, True, "double")
    assert ids(table, prune="temp.values > 5") == ["b"]
    with pytest.raises(lance_nd.LanceNdError):
        table.widen("temp", pa.int8())


def test_scan_options(uri):
    table = write(uri, [profile(str(n), (n, n + 0.5)) for n in range(600)], stats=True)
    assert ids(table, batch_size=7, batch_size_bytes=0) == [str(n) for n in range(600)]
    assert ids(table, filter="nd_any(temp > 3)", prune="temp.values < 6", limit=2) == ["3", "4"]
    assert table.count_rows("nd_any(temp > 598)") == 2
    assert next(table.scan(project=[])).keys() == []
    with pytest.raises(lance_nd.LanceNdError, match="salt"):
        table.scan(["salt"])


def test_a_scanned_row(uri):
    dataset = profile("a").assign(grid=(("x", "depth"), np.ones((3, 2), "f4")))
    table = write(uri, dataset.assign_coords(label=("depth", ["u", "v"])))
    (row,) = table.scan(project=["temp", "grid"])
    assert (row.keys(), len(row), row.attrs) == (["temp", "grid"], 2, {"id": "a"})
    assert list(row.target.items()) == [("x", 3), ("depth", 2)]
    grid = row["grid"]
    assert (grid.dims, grid.shape, grid.ndim, grid.dtype) == (("x", "depth"), (3, 2), 2, "float")
    assert grid.sizes == {"x": 3, "depth": 2}
    assert grid.to_xarray("g").name == "g"
    xr.testing.assert_identical(row.to_xarray(), dataset.drop_vars("depth"))
    assert repr(row) == "<lance_nd.NdRecordBatch (x: 3, depth: 2) temp, grid>"
    xr.testing.assert_identical(pickle.loads(pickle.dumps(row)).to_xarray(), row.to_xarray())


def test_numbers_cross_without_a_copy(uri):
    dataset = profile("a", range(1000))
    written = NdRecordBatch.from_xarray(dataset)
    assert np.shares_memory(written["temp"].to_numpy(), dataset["temp"].values)
    (row,) = write(uri, written).scan()
    values = row.to_xarray()["temp"].values
    assert np.shares_memory(values, row["temp"].to_numpy())
    assert values.flags.writeable


def test_arrow_data(uri, tmp_path):
    batch = NdRecordBatch.from_xarray(profile("a")).to_arrow()
    assert batch.schema.field("temp").metadata[b"ARROW:extension:name"] == b"nd_arrow.array"
    both = pa.Table.from_batches([batch, batch])
    assert len(NdRecordBatch.from_arrow(both)) == 2
    write(uri, batch, both, profile("b").assign({"a.b": 1}), stats=True)
    copy = write(tmp_path / "copy", lance.dataset(uri).scanner().to_reader())
    assert [row.keys() for row in copy.scan()][2:] == [["temp", "depth"], ["temp", "depth", "a.b"]]
    xr.testing.assert_identical(next(copy.scan()).to_xarray(), profile("a"))
    with pytest.raises(lance_nd.SchemaMismatchError, match="'x' is not an nd-arrow"):
        write(tmp_path / "plain", pa.table({"x": [1]}))


def test_rows_without_a_record(uri):
    def column(name, values, attrs):
        cell = {"values": values, "dim_names": ["n"], "dim_sizes": [2], "attrs": attrs}
        array = pa.array([cell])
        field = pa.field(name, array.type, metadata={"ARROW:extension:name": "nd_arrow.array"})
        return field, array

    fields, columns = zip(
        column("small", [1, None], {"coordinates": "label absent"}),
        column("large", [2**60 + 1, None], {"range": [1, 2]}),
        column("label", ["a", "bc"], {"units": "1"}),
        strict=True,
    )
    table = write(uri, pa.record_batch(list(columns), schema=pa.schema(fields)))
    (row,) = table.scan()
    assert row["large"].to_numpy().tolist() == [2**60 + 1, None]
    for dataset in (row.to_xarray(), open_rows(table)):
        np.testing.assert_array_equal(dataset["small"].values, [1.0, np.nan], strict=True)
        assert dataset["large"].values[0] == 2**60 + 1
        assert (list(dataset.coords), dataset["label"].dtype) == (["label"], "U2")


def test_query(uri):
    table = write(uri, profile("a", (1, 5)), profile("b", (7, 2, 9)))
    points = table.query(["id", "depth", "temp"], where="temp > 4")
    assert isinstance(points, pa.RecordBatchReader)
    expected = {"id": ["a", "b", "b"], "depth": [1, 0, 2], "temp": [5, 7, 9]}
    assert points.read_all().to_pydict() == expected
    assert table.query("temp", filter="__global_attrs__.id = 'c'").read_pandas().shape == (0, 1)
    with pytest.raises(lance_nd.InvalidArgumentError, match="salt"):
        table.query(["salt"])


def test_maintenance_and_history(uri):
    table = write(uri, *map(profile, "abcd"), target_fragment_bytes=1)
    assert table.delete("__global_attrs__.id = 'a'") == 1
    assert table.delete("__global_attrs__.id = 'a'") == 0
    counts = {"fragments_removed": 3, "fragments_added": 1, "files_removed": 3, "files_added": 1}
    assert table.compact(2**27) == counts
    first = table.checkout(1)
    with pytest.raises(lance_nd.LanceNdError, match="version 1"):
        first.delete("true")
    table.restore(1)
    assert (ids(first), ids(table)) == (list("abcd"), list("abcd"))
    operations = [(entry["operation"], entry["rows"]) for entry in table.history()]
    assert operations == [("create", 4), ("delete", 3), ("compact", 3), ("restore", 4)]
    for version, moment in table.versions():
        elsewhere = moment.astimezone(timezone(timedelta(hours=-3)))
        assert lance_nd.open(uri, at=elsewhere).version == version
    assert table.cleanup_old_versions() == {"bytes_removed": 0, "old_versions": 0}
    assert table.cleanup_old_versions(keep=3)["old_versions"] == 1
    assert table.cleanup_old_versions(timedelta(0))["bytes_removed"] > 0
    assert [version for version, _ in table.versions()] == [4]


def test_grouping_and_clustering_put_like_rows_together(uri, tmp_path):
    def wide(family):
        return xr.Dataset({f"{family}{n}": n for n in range(300)}, attrs={"id": family})

    rows = [wide(family) for family in "abcdefabcdef"]
    grouped = write(uri, *rows, group_variables=True, group_memory_bytes=2**28)
    assert ids(grouped) != list("abcdefabcdef") and sorted(ids(grouped)) == list("aabbccddeeff")
    table = write(tmp_path / "t", *rows, target_fragment_bytes=1)
    assert table.compact(2**27, cluster=True, memory_limit=2**28)["fragments_removed"] == 12
    assert ids(table) != list("abcdefabcdef") and sorted(ids(table)) == list("aabbccddeeff")


def test_ingest_info_and_export_mirror_the_command(uri, tmp_path):
    (tmp_path / "in").mkdir()
    for name in "ab":
        profile(name).to_netcdf(tmp_path / "in" / f"{name}.nc")
    (tmp_path / "in" / "c.nc").write_text("not NetCDF")
    with pytest.raises(lance_nd.LanceNdError, match=r"c\.nc"):
        lance_nd.ingest(tmp_path / "in", uri)
    with pytest.warns(UserWarning, match=r"c\.nc"):
        result = lance_nd.ingest(tmp_path / "in", uri, skip_errors=True)
    assert (result["version"], result["files_written"], result["files_skipped"]) == (1, 2, 1)
    profile("d").to_netcdf(tmp_path / "in" / "d.nc")
    result = lance_nd.ingest([str(tmp_path / "in" / "[ad]*")], uri, "append")
    assert (result["version"], result["files_written"], result["files_present"]) == (2, 1, 1)
    table = lance_nd.open(uri)
    command = [sys.executable, "-m", "lance_nd", "info", "--json", uri]
    printed = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
    assert table.info() | {"timestamp": 0} == printed | {"timestamp": 0}
    assert table.export(tmp_path / "out", "__global_attrs__.id = 'b'") == {"files_written": 1}
    xr.testing.assert_identical(xr.load_dataset(tmp_path / "out" / "b.nc"), profile("b"))


def test_raw_and_decoded_rows_do_not_mix(uri, tmp_path):
    profile("a").to_netcdf(tmp_path / "a.nc")
    lance_nd.ingest(tmp_path / "a.nc", uri, raw=True)
    with pytest.raises(lance_nd.SchemaMismatchError, match="raw"):
        append(uri, profile("b"))
    with pytest.raises(lance_nd.SchemaMismatchError, match="raw"):
        write(tmp_path / "t", next(lance_nd.open(uri).scan()))


def test_a_pickled_table_keeps_its_version_and_place(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = write("relative", profile("a"), profile("b"))
    pickled = pickle.dumps(table)
    append("relative", profile("c"))
    monkeypatch.chdir("/")
    copy = pickle.loads(pickled)
    assert (copy.version, ids(copy)) == (1, ["a", "b"])
    assert copy.delete("__global_attrs__.id = 'a'") == 1


def test_repr_escapes_the_users_text(tmp_path):
    table = write(tmp_path / "<b>", xr.Dataset({"<script>": 1, "\x1b[2J": 2}))
    assert "rows:      1" in repr(table) and "\x1b" not in repr(table)
    html = table._repr_html_()
    assert "&lt;script&gt;" in html and "<script>" not in html and "<b>" not in html


def test_import_is_light():
    code = "import lance_nd, sys; print({'xarray', 'pandas', 'dask'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_an_argument_of_the_wrong_type_is_named(tmp_path):
    with lance_nd.create(tmp_path / "t") as writer:
        writer.write(xr.Dataset({"v": 1}))
    table = writer.table
    calls = {
        "predicate": lambda: table.delete(None),
        "variable": lambda: table.read(["v"]),
        "target_fragment_bytes": lambda: table.compact("128MiB"),
        "small_fraction": lambda: table.compact(small_fraction="half"),
        "ttl": lambda: table.pin([1]),
        "storage_options": lambda: lance_nd.open(table.uri, 1),
    }
    for name, call in calls.items():
        with pytest.raises(TypeError, match=f"^{name} must be"):
            call()
    assert table.checkout(np.datetime64("2200-01-01")).version == 1
