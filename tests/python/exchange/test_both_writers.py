"""One table, changed by us and by pylance in turn."""

import datetime
import shutil

import lance
import netCDF4
import numpy as np
import pyarrow as pa
import pytest

from programs import cli, fail, run, succeed
from random_columns import (
    OPTIONS,
    VALUE_TYPES,
    assert_same_table,
    make_schema,
    variable,
    variable_field,
)
from tables import assert_lance_agrees, files_in, lance_ids, make_table, our_ids, write_file

ID = "__global_attrs__.id"


def lance_append(table, number):
    """Has pylance append a row that has only this id."""
    dataset = lance.dataset(table)
    field = dataset.schema.field("__global_attrs__")
    dataset.insert(pa.table([pa.array([{"id": number}], field.type)], pa.schema([field])))


def test_pylance_deletes_from_our_table(tmp_path):
    table = make_table(tmp_path, [4, 3])
    cli("delete", table, f"{ID} = 0")
    lance.dataset(table).delete(f"{ID} IN (1, 5)")
    assert our_ids(table) == [2, 3, 4, 6]
    cli("delete", table, f"{ID} = 3")
    cli("compact", table)
    assert our_ids(table) == [2, 4, 6]
    assert [entry["operation"] for entry in cli("versions", table)][2:] == ["delete"] * 3 + [
        "compact"
    ]
    assert_lance_agrees(table)


def test_order_holds_when_only_the_first_fragment_is_rewritten(tmp_path):
    table = make_table(tmp_path, [20, 20, 20], length=2500)
    cli("delete", table, f"{ID} IN (0, 1, 2, 45)")
    untouched = [
        fragment.data_files()[0].path for fragment in lance.dataset(table).get_fragments()
    ][1:]
    result = cli("compact", table, "--target-size", "200k")
    assert (result["fragments_removed"], result["fragments_added"]) == (1, 1)
    assert [f.data_files()[0].path for f in lance.dataset(table).get_fragments()][1:] == untouched

    expected = [n for n in range(3, 60) if n != 45]
    assert lance_ids(table) == expected
    lance_append(table, 60)
    lance.dataset(table).delete(f"{ID} = 30")
    expected = [n for n in [*expected, 60] if n != 30]
    assert lance_ids(table) == our_ids(table) == expected
    assert_lance_agrees(table)
    lance.dataset(table).cleanup_old_versions(datetime.timedelta(0), delete_unverified=True)
    assert our_ids(table) == expected


def test_pylance_filters_on_attributes_that_some_fragments_lack(tmp_path):
    table = make_table(tmp_path, [2])
    other = write_file(tmp_path / "other.nc", 2, names=("temp", "salt"))
    with netCDF4.Dataset(other, "a") as file:
        file["temp"].comment = "late"
    cli("append", other, table)
    for _ in range(2):
        dataset = lance.dataset(table)
        assert dataset.count_rows("temp.attrs.comment = 'late'") == 1
        assert dataset.count_rows("salt.attrs.units IS NULL") == 2
        assert dataset.to_table(["temp.attrs.comment"])[0].to_pylist() == [None, None, "late"]
        cli("compact", table)


def test_a_stale_pylance_writer_sees_new_fields_as_a_change_of_schema(tmp_path):
    table = make_table(tmp_path, [2])
    stale = lance.dataset(table)
    cli("append", write_file(tmp_path / "new.nc", 2, names=("salt",)), table)
    assert isinstance(
        lance.dataset(table).read_transaction(2).operation, lance.LanceOperation.Merge
    )
    with pytest.raises(Exception, match=r"(?i)conflict"):
        stale.add_columns({"__stats__extra": "1"})
    stale = lance.dataset(table, version=1)
    stale.delete(f"{ID} = 0")
    assert our_ids(table) == [1, 2]
    assert_lance_agrees(table)


def test_tags_of_pylance_hold_and_name_versions(tmp_path):
    table = make_table(tmp_path, [1, 1, 1])
    lance.dataset(table).tags.create("release", 1)
    cli("compact", table)
    result = cli("cleanup", table, "--older-than", "0s")
    assert (result["old_versions"], result["held_versions"]) == (2, [1])
    assert [entry["tags"] for entry in cli("versions", table)] == [["release"], []]
    assert our_ids(table, "--at", "release") == lance_ids(table, "release") == [0]


def test_reads_do_not_trust_stats_that_another_writer_left_out(tmp_path):
    table = make_table(tmp_path, [1])
    dataset = lance.dataset(table)
    dataset.insert(dataset.to_table(["temp"]))
    assert cli("count", table, "--filter", "nd_any(temp >= 0)") == {"rows": 2}


def test_stats_that_another_writer_made_up_change_no_answer(tmp_path):
    table = make_table(tmp_path, [1])
    dataset = lance.dataset(table)
    field = dataset.schema.field("__stats__:temp")
    wrong = pa.array([{"min": -2, "max": -1}], field.type)
    dataset.insert(dataset.to_table(["temp"]).append_column(field, wrong))
    assert cli("count", table, "--filter", "nd_any(temp >= 0)") == {"rows": 2}
    assert cli("delete", table, "nd_any(temp >= 0)")["rows_deleted"] == 2


def test_stats_can_be_added_later(tmp_path):
    (tmp_path / "with").mkdir()
    expected = lance.dataset(make_table(tmp_path / "with", [2, 2])).to_table(["`__stats__:temp`"])
    table = make_table(tmp_path, [2, 1], "--no-stats")
    assert cli("count", table, "--prune", "temp.values < 0") == {"rows": 3}
    assert cli("add-stats", table) == cli("add-stats", table) == {"version": 3}
    cli("append", write_file(tmp_path / "last.nc", 3), table)
    assert cli("count", table, "--prune", "temp.values < 0") == {"rows": 0}
    assert lance.dataset(table).to_table(["`__stats__:temp`"]).equals(expected)
    assert_lance_agrees(table)


def foreign_rows(rng, schema, first, shape):
    ids = pa.StructArray.from_arrays([pa.array(range(first, first + shape[0]), pa.int32())], ["id"])
    columns = [variable(rng, field, *shape) for field in schema]
    extension = {"ARROW:extension:name": "nd_arrow.global_attributes"}
    fields = [*schema, pa.field("__global_attrs__", ids.type, metadata=extension)]
    return pa.table([*columns, ids], schema=pa.schema(fields, {"lance_nd:format": "1"}))


def write_foreign(table, options="default", columns=2, shapes=((9, 5, 0.3),) * 2, **arguments):
    rng = np.random.default_rng(list(OPTIONS).index(options))
    schema = make_schema(rng, options, columns)
    parts = []
    for shape in shapes:
        parts.append(foreign_rows(rng, schema, sum(map(len, parts)), shape))
        arguments.setdefault("data_storage_version", "2.2")
        lance.write_dataset(parts[-1], table, mode="append", **arguments)
    return pa.concat_tables(parts)


@pytest.mark.parametrize("version", ["2.1", "2.2"])
@pytest.mark.parametrize("options", OPTIONS)
def test_tables_of_pylance_survive_our_maintenance(tmp_path, options, version):
    table = tmp_path / "t"
    columns = len(VALUE_TYPES) if (options, version) == ("default", "2.2") else 5
    shapes = [(40, 30, 0), (2, 70000, 0), (200, 9, 0.5)]
    rows = write_foreign(
        table,
        options,
        columns,
        shapes,
        data_storage_version=version,
        enable_v2_manifest_paths=version == "2.2",
    )
    assert our_ids(table) == list(range(242))
    cli("delete", table, f"{ID} % 3 = 0")
    kept = rows.filter(np.arange(242) % 3 != 0)
    assert cli("compact", table)["fragments_removed"] == 3
    assert_same_table(lance.dataset(table).to_table(), kept)
    cli("restore", table, 3)
    cli("cleanup", table, "--keep", 2)
    lance.dataset(table).validate()
    assert_same_table(lance.dataset(table).to_table(), rows)
    assert_same_table(lance.dataset(table, version=5).to_table(), kept)
    cli("append", write_file(tmp_path / "new.nc", 242), table)
    assert_lance_agrees(table)


def test_reads_bitmap_deletion_files(tmp_path):
    table = tmp_path / "t"
    write_foreign(table, shapes=[(20000, 1, 0.99)])
    lance.dataset(table).delete(f"{ID} % 2 = 0")
    assert [path.suffix for path in (table / "_deletions").iterdir()] == [".bin"]
    assert cli("delete", table, f"{ID} > 6")["rows_deleted"] == 9997
    assert our_ids(table) == lance_ids(table) == [1, 3, 5]


def test_stable_row_ids_are_read_but_never_changed(tmp_path):
    table = tmp_path / "t"
    write_foreign(table, enable_stable_row_ids=True)
    before = files_in(table)
    assert our_ids(table) == list(range(18))
    assert cli("info", table)["reclaimable_bytes"] == 0
    for command in (["delete", "true"], ["compact"], ["cleanup", "--keep", 1], ["restore", 1]):
        assert "stable row ids" in fail(command[0], table, *command[1:])
    assert files_in(table) == before


def test_a_shallow_clone_is_refused_by_name(tmp_path):
    table = make_table(tmp_path, [1, 1])
    lance.dataset(table).shallow_clone(tmp_path / "clone", 1)
    assert "shallow clone" in fail("count", tmp_path / "clone")


def test_other_lance_tables_are_left_alone(tmp_path):
    plain = tmp_path / "plain"
    lance.write_dataset(pa.table({"x": [1]}), plain)
    before = files_in(plain)
    assert "not a lance-nd one" in fail("info", plain)
    assert "not a lance-nd one" in fail(
        "create", write_file(tmp_path / "a.nc", 0), plain, "--overwrite"
    )
    assert files_in(plain) == before


def test_a_moved_table_still_opens(tmp_path):
    table = make_table(tmp_path, [2])
    shutil.move(table, tmp_path / "elsewhere")
    assert succeed("count", tmp_path / "elsewhere") == "2\n"


@pytest.mark.parametrize(
    "values",
    [
        pa.array(["a", "b", None, "a"] * 50).dictionary_encode(),
        pa.array([1, 2, None, 1] * 50)
        .dictionary_encode()
        .cast(pa.dictionary(pa.int8(), pa.int64())),
        pa.nulls(200),
        pa.array([[1, 2], None, [3, None], [4, 5]] * 50, pa.list_(pa.float32(), 2)),
        pa.array([[1, 2, 3]] * 200, pa.list_(pa.int16(), 3)),
        pa.array([list(range(i, i + 99)) for i in range(200)], pa.list_(pa.int64(), 99)),
        pa.array([[1], []] * 100, pa.large_list(pa.int8())),
    ],
    ids=lambda values: str(values.type),
)
def test_types_that_only_pylance_writes_survive_compaction(tmp_path, values):
    field = variable_field("v", values.type)
    children = list(field.type)[:3]
    arrays = [
        pa.ListArray.from_arrays([0, 120, 120, 200], values),
        pa.array([["n"], [], ["n"]], children[1].type),
        pa.array([[120], [], [80]], children[2].type),
    ]
    column = pa.StructArray.from_arrays(
        arrays, fields=children, mask=pa.array([False, True, False])
    )
    rows = pa.table([column], pa.schema([field.with_type(column.type)], {"lance_nd:format": "1"}))
    table = tmp_path / "t"
    for _ in range(2):
        lance.write_dataset(rows, table, mode="append", data_storage_version="2.2")
    for _ in range(2):
        cells = [
            row["variables"].get("v", {}).get("values", [])
            for row in cli("scan", table, "--values")
        ]
        assert [value for cell in cells for value in cell] == values.to_pylist() * 2
        cli("compact", table)
    assert lance.dataset(table).version == 3
    assert lance.dataset(table).to_table().to_pylist() == rows.to_pylist() * 2


def test_columns_that_pylance_adds_and_drops(tmp_path):
    table = make_table(tmp_path, [2, 3], names=("temp", "salt"))
    dataset = lance.dataset(table)
    copied = dataset.to_table(["temp"]).rename_columns(["copy"])
    field = dataset.schema.field("temp").with_name("copy")
    dataset.add_columns(pa.table(copied.columns, pa.schema([field])).to_reader())
    dataset.drop_columns(["salt"])
    assert [len(fragment.data_files()) for fragment in dataset.get_fragments()] == [2, 2]
    cli("delete", table, f"{ID} = 3")
    columns = ["temp", "copy", "__global_attrs__"]
    expected = lance.dataset(table).to_table(columns)
    for _ in range(2):
        rows = [row["variables"] for row in cli("scan", table, "--values")]
        assert [list(row) for row in rows] == [["temp", "copy"]] * 4
        assert all(row["copy"] == row["temp"] for row in rows)
        cli("compact", table)
    assert lance.dataset(table).to_table(columns).equals(expected)
    cli("append", write_file(tmp_path / "new.nc", 5, names=("salt",)), table)
    assert lance.dataset(table).count_rows("salt IS NOT NULL") == 1
    assert_lance_agrees(table)


@pytest.mark.parametrize(("tag", "can_read"), [(b"\x48", False), (b"\x50", True)])
def test_unknown_feature_flags_are_refused(tmp_path, tag, can_read):
    """The tags are those of the flags for readers and for writers."""
    table = tmp_path / "t"
    write_foreign(table)
    manifest = min((table / "_versions").glob("*.manifest"))
    content = manifest.read_bytes()
    start = int.from_bytes(content[-16:-8], "little")
    message = content[start + 4 : -16] + tag + b"\x80\x80\x80\x80\x80\x01"
    manifest.write_bytes(
        content[:start] + len(message).to_bytes(4, "little") + message + content[-16:]
    )
    before = files_in(table)
    assert (run("count", table).returncode == 0) == can_read
    for command in (["delete", "true"], ["compact"], ["cleanup", "--keep", 1], ["restore", 1]):
        assert f"unknown feature flag {2**35}" in fail(command[0], table, *command[1:])
    assert files_in(table) == before


def test_a_stale_pylance_writer_cannot_append_to_a_column_that_was_widened(tmp_path):
    table = make_table(tmp_path, [1])
    stale = lance.dataset(table)
    with netCDF4.Dataset(tmp_path / "wide.nc", "w") as file:
        file.id = np.int32(1)
        file.createVariable("temp", "f8")[...] = 0.1
    cli("append", tmp_path / "wide.nc", table)
    with pytest.raises(Exception, match=r"(?i)conflict|incompatible"):
        stale.insert(stale.to_table(["temp", "__global_attrs__"]))
    assert our_ids(table) == [0, 1]
    assert_lance_agrees(table)
