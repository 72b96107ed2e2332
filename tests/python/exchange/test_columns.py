"""Columns that Lance adds or renames, and the other ways in which it leaves a table."""

import lance
import netCDF4
import numpy as np
import pyarrow as pa
import pytest
import xarray as xr

import lance_nd
from exchange.casts import ID, SHIP, assert_sound, count, make_casts, rename, write_cast
from programs import cli
from small_files import write
from tables import assert_lance_agrees, our_ids


def add_copy_of_salt(table):
    dataset = lance.dataset(table)
    field = dataset.schema.field("salt").with_name("copy")
    dataset.add_columns(pa.table([dataset.to_table()["salt"]], pa.schema([field])).to_reader())


def test_a_plain_column_is_carried_through_every_change(tmp_path):
    table = make_casts(tmp_path)
    lance.dataset(table).add_columns({"score": f"{ID} * 10", "checked": "true"})
    cli("append", write_cast(tmp_path, 4), table)
    cli("delete", table, f"{ID} = 0")
    cli("compact", table, "--order-by", "-id")
    cli("purge", table, f"{ID} = 2", "--yes")
    assert lance.dataset(table).to_table(["score", "checked"]).to_pydict() == {
        "score": [None, 30, 10],
        "checked": [None, True, True],
    }
    assert cli("info", table)["variables"] == ["temp", "salt"]
    assert cli("export", table, tmp_path / "out")["files_written"] == 3
    assert_sound(table)


def test_a_write_in_file_version_2_1(tmp_path):
    table = make_casts(tmp_path)
    row = lance.dataset(table).to_table(limit=1)
    lance.write_dataset(row, table, mode="append", data_storage_version="2.1")
    cli("append", write_cast(tmp_path, 4), table)
    cli("compact", table)
    assert our_ids(table) == [0, 1, 2, 3, 0, 4]
    assert_lance_agrees(table)
    assert_sound(table)


def test_a_base_path_that_no_file_uses(tmp_path):
    table = make_casts(tmp_path)
    lance.dataset(table).add_bases([lance.DatasetBasePath(str(tmp_path / "cold"), name="cold")])
    cli("delete", table, f"{ID} = 1")
    cli("compact", table)
    cli("cleanup", table, "--keep", 2)
    assert our_ids(table) == [0, 2, 3]
    assert [base.name for base in lance.dataset(table).base_paths().values()] == ["cold"]
    assert_lance_agrees(table)


@pytest.mark.parametrize("upkeep", [[], ["compact"]])
def test_a_renamed_variable_keeps_its_packing_and_meaning(tmp_path, upkeep):
    table = tmp_path / "t.lance"
    packing = {"scale_factor": np.float32(0.5), "_FillValue": np.int16(-1), "units": "K"}
    for number in range(2):
        packed = ("z", np.int16([number, -1]), packing)
        cli("sync", write(tmp_path / f"in/{number}.nc", temp=packed).parent, table, "--no-compact")
    rename(table, "temp", "theta")
    for command in upkeep:
        cli(command, table)

    assert count(table, "theta.attrs.scale_factor = 0.5 AND nd_any(theta = 0.5)") == 1
    cli("export", table, tmp_path / "out")
    with netCDF4.Dataset(tmp_path / "out/1.nc") as file:
        file.set_auto_maskandscale(False)
        assert list(file.variables) == ["theta"]
        assert (file["theta"].dtype, file["theta"][:].tolist()) == (np.int16, [1, -1])
    opened = xr.open_dataset(table, engine="lance_nd", filter="nd_any(theta = 0.5)")
    assert opened["theta"].encoding["scale_factor"] == 0.5


def test_a_renamed_attribute(tmp_path):
    table = make_casts(tmp_path)
    rename(table, SHIP, "vessel")
    rename(table, "temp.attrs.long_name", "title")
    assert count(table, "vessel = 'ship-1' AND temp.attrs.title = 'warmth'") == 1
    opened = xr.open_dataset(table, engine="lance_nd", filter=f"{ID} = 1")
    assert (opened.attrs["vessel"], opened["temp"].attrs) == ("ship-1", {"title": "warmth"})
    cli("export", table, tmp_path / "out")
    with netCDF4.Dataset(tmp_path / "out/0001.nc") as file:
        assert (file.vessel, file["temp"].ncattrs()) == ("ship-1", ["title"])
        assert "ship" not in file.ncattrs()


def test_a_variable_that_lance_adds_is_exported(tmp_path):
    table = make_casts(tmp_path)
    add_copy_of_salt(table)
    cli("export", table, tmp_path / "out")
    with netCDF4.Dataset(tmp_path / "out/0002.nc") as file:
        assert file["copy"][:].tolist() == [1002]


def test_the_blanks_that_lance_adds_for_deleted_rows_are_no_damage(tmp_path):
    table = make_casts(tmp_path)
    cli("delete", table, f"{ID} = 1")
    add_copy_of_salt(table)
    assert_sound(table)
    cli("add-stats", table)
    assert cli("count", table, "--prune", "copy.values = 1002")["rows"] == 1
    assert_sound(table)
    assert cli("purge", table, "NOT nd_any(copy > 0)", "--yes")["old_versions"] == 0
    assert cli("purge", table, "nd_any(copy = 1002)", "--yes")["rows_deleted"] == 1
    assert our_ids(table) == [0, 3]


HALVES = {"scale_factor": np.float32(0.5), "valid_max": np.int16(9)}
DAYS = {"units": "days since 2000-01-01"}


@pytest.mark.parametrize(
    ("stored", "attrs", "value", "exported"),
    [
        ("i2", HALVES, np.float32(2.5), "i2"),
        ("i2", HALVES, np.float32(0.3), "f4"),
        ("i2", HALVES, np.float32(1e6), "f4"),
        ("i2", {"_FillValue": np.int16(-1)}, np.float32(40000), "f4"),
        ("i2", {"_FillValue": np.int16(-1), "_Unsigned": "true"}, np.float32(40000), "i2"),
        ("i2", DAYS, np.datetime64("2000-02-01", "ns"), "i2"),
        ("i2", DAYS, np.datetime64("2000-02-01T06", "ns"), "f8"),
        ("i2", DAYS, np.datetime64("2200-02-01", "ns"), "f8"),
    ],
)
def test_a_value_that_lance_changes_is_exported_exactly(tmp_path, stored, attrs, value, exported):
    table = tmp_path / "t.lance"
    cli("create", write(tmp_path / "in/a.nc", v=("z", np.ones(1, stored), attrs)), table)
    dataset = lance.dataset(table)
    row = dataset.to_table()
    field = row.schema.field("v")
    values = pa.array([value]).cast(field.type["values"].type.value_type).to_pylist()
    cell = pa.array([{**row["v"][0].as_py(), "values": values}], field.type)
    dataset.insert(row.set_column(0, field, cell), mode="overwrite")

    cli("export", table, tmp_path / "out")
    with xr.open_dataset(tmp_path / "out/a.nc") as file:
        assert (file["v"].values[0], file["v"].encoding["dtype"]) == (value, exported)
        assert file["v"].attrs.get("valid_max") == (
            None if attrs is not HALVES else 9 if exported == stored else 4.5
        )


def test_a_deep_clone_is_sound_without_our_own_files(tmp_path):
    table = tmp_path / "t.lance"
    with lance_nd.create(table) as writer:
        for number in range(1100):
            source = {"source_file": f"/in/{number}.nc", "source_mtime": 1, "source_size": 1}
            writer.write(xr.Dataset({"v": 1.0}, attrs={"id": number, **source}))
    cli("delete", table, f"{ID} > 1")
    assert list((table / "_nd/withheld").iterdir())
    clone = tmp_path / "clone.lance"
    lance.dataset(table).deep_clone(clone, lance.dataset(table).version)
    assert not (clone / "_nd").exists()

    assert_sound(clone)
    cli("delete", clone, f"{ID} = 0")
    cli("compact", clone)
    cli("cleanup", clone, "--keep", 1)
    assert our_ids(clone) == [1]
    assert_sound(clone)
