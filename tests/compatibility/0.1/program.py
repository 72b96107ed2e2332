"""Uses the Python API of release 0.1, in an empty folder. Results may gain keys, and lose none."""

import pickle
from datetime import datetime, timedelta, timezone
from pathlib import Path

import numpy as np
import pyarrow as pa
import xarray as xr

import lance_nd
from lance_nd import ArrowData, Casting, ColumnOptions, Mode, OnDrop  # noqa: F401

ID = "__global_attrs__.id"


def expect(result, *keys, **values):
    assert set(keys) <= set(result), result
    assert {key: result[key] for key in values} == values, result


def refused(error, call, *arguments, **options):
    assert issubclass(error, lance_nd.LanceNdError)
    try:
        call(*arguments, **options)
    except error:
        return
    raise AssertionError(f"{call} raised no {error}")


def profile(number, dtype="f4"):
    temp = np.array([10 + number, 5, np.nan], dtype)
    return xr.Dataset(
        {"TEMP": ("level", temp, {"units": "degC"}), "PRES": ("level", [0, 50, 100])},
        coords={"level": [1, 2, 3]},
        attrs={"id": number},
    )


def ids(rows):
    return [row.attrs["id"] for row in rows]


def write_datasets():
    column: ColumnOptions = {
        "compression": "zstd",
        "compression_level": 3,
        "byte_stream_split": "auto",
        "rle_threshold": 0.5,
        "structural_encoding": "miniblock",
    }
    writer = lance_nd.create(
        "t.lance",
        "create",
        {"compression": "lz4"},
        {"TEMP": column},
        False,
        2**20,
        2,
        "no",
        None,
        False,
        False,
        None,
    )
    assert isinstance(writer, lance_nd.Writer) and writer.table is None
    writer.write([profile(0), profile(1)], None, "warn")
    refused(lance_nd.SchemaMismatchError, writer.write, profile(2, "f8"))
    assert writer.finish().version == writer.table.version == 1
    refused(lance_nd.LanceNdError, writer.write, profile(2))
    refused(lance_nd.TableExistsError, lambda: lance_nd.create("t.lance").finish())
    lance_nd.append("t.lance", None, None, None, "safe", None, False, False, None).abort()
    with lance_nd.append(
        uri=Path("t.lance"),
        column_options=None,
        target_fragment_bytes=2**20,
        write_parallelism=1,
        casting="promote",
        storage_options={},
        defer_promotion=False,
        group_variables=True,
        group_memory_bytes=2**26,
    ) as writer:
        writer.write(data=lance_nd.NdRecordBatch.from_xarray(profile(2, "f8")))
        writer.write(lance_nd.NdRecordBatch.from_xarray(profile(3)).to_arrow())
    with lance_nd.create(
        uri="cube.lance", mode="overwrite", column_defaults={}, stats=True, casting="auto"
    ) as writer:
        writer.write(profile(0).chunk(level=1), chunks=["level"], on_drop="raise")
    assert writer.table.count_rows() == 3
    xr.testing.assert_identical(xr.load_dataset("cube.lance", engine="lance_nd"), profile(0))


def read_rows():
    table = lance_nd.Table.open("t.lance", None)
    assert (table.uri, table.version, table.num_fragments) == ("t.lance", 2, 2)
    assert not table.has_stats and not table.is_raw
    assert table.timestamp <= datetime.now(timezone.utc)
    assert table.variables() == ["TEMP", "PRES", "level"]
    assert pickle.loads(pickle.dumps(table)).count_rows() == 4
    table.add_stats()
    table.widen(variable="level", to=pa.int64())
    assert table.count_rows(filter="nd_max(TEMP) > 11", prune="TEMP.values > 11") == 2
    assert ids(table.scan(["TEMP"], f"{ID} > 0", None, 2, 16, 2**20)) == [1, 2]
    scanner = table.scan(
        project=None, filter=f"{ID} = 1", prune=None, limit=1, batch_size=1, batch_size_bytes=1
    )
    assert isinstance(scanner, lance_nd.Scanner)
    (row,) = scanner
    assert (row.keys(), len(row), row.target) == (["TEMP", "PRES", "level"], 3, {"level": 3})
    xr.testing.assert_identical(row.to_xarray(group=None), profile(1))
    assert ids(lance_nd.NdRecordBatch.from_arrow(pa.table(row))) == [1]
    cell = row["TEMP"]
    assert isinstance(cell, lance_nd.NdArray)
    assert (cell.dims, cell.shape, cell.sizes, cell.ndim) == (("level",), (3,), {"level": 3}, 1)
    assert (cell.dtype, cell.attrs, cell.values[0].as_py()) == ("double", {"units": "degC"}, 11)
    assert cell.to_numpy()[1] == cell.to_xarray(name="t")[1] == 5

    assert table.read(variable="TEMP", index=(0,), filter=f"{ID} < 2").tolist() == [10, 11]
    assert table.read("PRES", (slice(1, None),)).tolist() == [[50, 100]] * 4
    points = table.query(select=["id", "PRES"], where="TEMP > 11", filter=f"{ID} < 3", prune=None)
    assert points.read_all().to_pydict() == {"id": [2], "PRES": [0]}
    cube = xr.open_dataset(
        "t.lance",
        engine="lance_nd",
        filter="TEMP IS NOT NULL",
        concat_dim="cast",
        at=1,
        group=None,
        drop_variables=["PRES"],
        storage_options={},
        chunks={},
    )
    assert list(cube) == ["TEMP"] and cube["TEMP"][:, 0].values.tolist() == [10, 11]
    refused(lance_nd.TableNotFoundError, lance_nd.open, "missing.lance")
    refused(lance_nd.VersionNotFoundError, table.checkout, version=99)
    refused(lance_nd.InvalidArgumentError, table.count_rows, "TEMP >")
    assert issubclass(lance_nd.InvalidArgumentError, ValueError)
    for kind in ("InvalidTable", "CommitConflict", "CommitUnknown", "Corrupt"):
        assert issubclass(getattr(lance_nd, f"{kind}Error"), lance_nd.LanceNdError)


def load_files():
    Path("in").mkdir()
    for number in range(6):
        profile(number).to_netcdf(f"in/{number}.nc")
    options = {
        "raw": False,
        "stats": True,
        "casting": "auto",
        "file_attribute": "source_file",
        "jobs": 1,
        "column_defaults": None,
        "column_options": None,
        "target_fragment_bytes": 2**20,
        "group_variables": False,
        "group_memory_bytes": None,
        "storage_options": None,
        "client": None,
    }
    result = lance_nd.ingest(files="in/[01].nc", uri="f.lance", skip_errors=True, **options)
    expect(result, version=1, files_written=2, files_skipped=0, skipped=[], siblings=[])
    expect(lance_nd.ingest([Path("in/2.nc")], "f.lance", mode="append"), version=2)
    options |= {
        "min_age": timedelta(0),
        "commit_every": 10,
        "force_removal": False,
        "bring_back": False,
    }
    expect(lance_nd.sync("in", "f.lance", dry_run=True, **options), added=3)
    result = lance_nd.sync(files="in", uri="f.lance", compact=False)
    expect(result, version=3, added=3, changed=0, deleted=0, failed=0, unchanged=3, withheld=0)
    expect(result, waiting=0, fragments_compacted=0)
    expect(result["files"], added=["in/3.nc", "in/4.nc", "in/5.nc"], changed=[], failed=[])


def maintain():
    table = lance_nd.open(uri="f.lance", storage_options=None, at=None)
    assert table.tag(name="first", version=1) == table.tags() == {"first": 1}
    expect(table.preview_delete(predicate=f"{ID} = 1"), rows_deleted=1, source_files=["in/1.nc"])
    assert table.delete(predicate=f"{ID} = 1", dry_run=True) == table.delete(f"{ID} = 1") == 1
    info = table.info(target_fragment_bytes=2**20)
    expect(info, "bytes", "reclaimable_bytes", "advice", version=4, rows=5, stats=True, raw=False)
    expect(info["fragments"][0], "bytes", id=0, rows=1, deleted_rows=1, needs_compaction=True)
    plan = table.compact(2**20, 0.1, False, 2**30, small_fraction=0.5, large_factor=2, dry_run=True)
    expect(plan, "files_removed", "files_added", fragments_removed=3)
    result = table.compact(
        target_fragment_bytes=None,
        deleted_fraction=None,
        cluster=False,
        memory_limit=None,
        sort_by=["id"],
        client=None,
    )
    expect(result, fragments_removed=3, fragments_added=1)
    assert ids(table.scan()) == [0, 2, 3, 4, 5]

    expect(
        table.diff(from_version="first", to_version=2, key="id"), added=[2], removed=[], changed=[]
    )
    expect(table.diff(3), removed=["in/1.nc"])
    expect(table.restore(version=3, dry_run=True), version=6, restored_version=3, rows=6)
    assert table.restore(3) is None and table.version == 6
    assert [number for number, time in table.versions() if time.tzinfo] == [1, 2, 3, 4, 5, 6]
    expect(
        table.history()[-1],
        "timestamp",
        "rows_added",
        "rows_removed",
        operation="restore",
        rows=6,
        tags=[],
    )
    for at in (1, "first", table.versions()[0][1]):
        assert lance_nd.open("f.lance", at=at).count_rows() == 2

    with table.checkout(2).pin(ttl=timedelta(minutes=1)) as pin:
        assert isinstance(pin, lance_nd.Pin) and pin.is_held and pin.version == 2
        expect(table.cleanup_old_versions(), old_versions=0, bytes_removed=0)
        expect(table.cleanup_old_versions(keep=2, dry_run=True), old_versions=2)
        expect(
            table.cleanup_old_versions(older_than=timedelta(0)),
            old_versions=3,
            held_versions=[1, 2],
        )
    table.pin(60, latest=True).release()
    assert table.tag("first", delete=True) == {}

    other = lance_nd.open("f.lance")
    expect(table.purge(predicate=f"{ID} = 0", dry_run=True), source_files=["in/0.nc"])
    result = table.purge(f"{ID} = 0", confirm=lambda plan: plan["rows_deleted"] == 1)
    expect(result, "bytes_removed", rows_deleted=1, old_versions=3, removed_versions=[1, 2, 6])
    other.refresh()
    assert other.version == 7
    expect(table.verify(all_versions=True, drop_damaged=False, client=None), ok=True, problems=[])
    expect(
        lance_nd.verify(
            uri="f.lance", all_versions=False, drop_damaged=False, storage_options=None, client=None
        ),
        ok=True,
    )
    result = table.export(folder="out", filter=f"{ID} > 3", project=None, jobs=1, client=None)
    expect(result, files_written=2)
    xr.testing.assert_identical(xr.load_dataset("out/4.nc"), profile(4))


assert isinstance(lance_nd.__version__, str)
write_datasets()
read_rows()
load_files()
maintain()
print("done")
