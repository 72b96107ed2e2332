"""Messages, authors and dry runs of all changes, and what pylance makes of them."""

import os

import lance
import pyarrow as pa
import pytest
import xarray as xr

import lance_nd
from programs import cli, fail, succeed
from tables import files_in, flip_a_bit_in, make_table, write_file


def notes(table):
    return [(entry["message"], entry["author"]) for entry in cli("versions", table)]


def note_in_pylance(table, version):
    properties = lance.dataset(table).read_transaction(version).transaction_properties or {}
    return properties.get("__lance_commit_message"), properties.get("author")


def test_each_command_has_a_dry_run_and_a_note_that_pylance_shows(tmp_path):
    table = tmp_path / "t.lance"
    files = [write_file(tmp_path / f"in/{n}.nc", n) for n in range(4)]
    for version, command in enumerate(
        [
            ("create", *files[:2], table, "--no-stats"),
            ("append", files[2], table),
            ("sync", tmp_path / "in", table, "--no-compact"),
            ("add-stats", table),
            ("delete", table, "id = 1"),
            ("compact", table),
            ("restore", table, 5),
            ("purge", table, "id = 2", "--yes"),
        ],
        start=1,
    ):
        note = f"Grund für {command[0]}" + " and more" * 20 * version, "A. Manager"
        arguments = *command, "-m", note[0], "--author", note[1]
        before = files_in(tmp_path)
        plan = cli(*arguments, "--dry-run")
        assert files_in(tmp_path) == before
        assert table.exists() == (version > 1)
        assert cli(*arguments) == plan
        assert plan["version"] == version
        assert notes(table)[-1] == note_in_pylance(table, version) == note
        assert cli("verify", table)["ok"]


def test_a_repair_has_a_dry_run_and_a_note(tmp_path):
    table = make_table(tmp_path, [2, 3])
    flip_a_bit_in(table / "data" / lance.dataset(table).get_fragments()[1].data_files()[0].path)
    before = files_in(table)
    plan = lance_nd.verify(table, drop_damaged=True, dry_run=True)
    assert (files_in(table), plan["repaired"]) == (before, False)
    done = cli("verify", table, "--drop-damaged", "--message", "disk fault")
    assert plan["rows_dropped"] == done["rows_dropped"] == 3
    assert notes(table)[-1] == ("disk fault", None)


def test_a_note_is_not_inherited_and_those_of_pylance_are_shown(tmp_path):
    table = make_table(tmp_path, [3], "-m", "first")
    lance.dataset(table).delete("__global_attrs__.id = 0")
    cli("restore", table, 1, env=os.environ | {"LANCE_ND_AUTHOR": "cron"})
    cli("delete", table, "id = 1")
    nothing = pa.Table.from_batches([], lance.dataset(table).schema)
    lance.write_dataset(
        nothing, table, mode="append", commit_message="hi", transaction_properties={"author": "x"}
    )
    expected = [("first", None), (None, None), (None, "cron"), (None, None), ("hi", "x")]
    assert notes(table) == [note_in_pylance(table, v) for v in range(1, 6)] == expected


def test_python_takes_a_note_for_each_change(tmp_path):
    uri, row = (
        tmp_path / "t.lance",
        xr.Dataset({"a": ("x", pa.array([1], pa.int8()))}, {}, {"id": 7}),
    )
    file = write_file(tmp_path / "in/0.nc", 0)
    with lance_nd.create(uri, message="1", author="me") as writer:
        writer.write(row)
    assert lance_nd.ingest(file, uri, "append", dry_run=True)["files_written"] == 1
    lance_nd.ingest(file, uri, "append", message="2", author="me")
    lance_nd.sync(write_file(tmp_path / "in/1.nc", 1), uri, compact=False, message="3", author="me")
    table = lance_nd.open(uri)
    table.widen("a", pa.int32(), message="4", author="me")
    assert table.add_stats(dry_run=True) == {"version": 5}
    table.add_stats(message="5", author="me")
    table.set_column_defaults({"compression": "lz4"}, message="6", author="me")
    table.delete("id = 7", message="7", author="me")
    table.compact(message="8", author="me")
    table.restore(7, message="9", author="me")
    found = [(entry["message"], entry["author"]) for entry in table.history()]
    assert found == [(str(version), "me") for version in range(1, 10)]
    with pytest.raises(TypeError, match="message must be text"):
        table.delete("id = 0", message=3)
    with pytest.raises(lance_nd.InvalidArgumentError, match="not valid UTF-8"):
        table.delete("id = 0", author="\udcff")


def test_tags_share_their_notes_with_pylance(tmp_path):
    table = make_table(tmp_path, [1, 1])
    before = files_in(table)
    assert cli("tag", table, "v1", 1, "--dry-run") == {"v1": 1}
    assert "cannot be a tag" in fail("tag", table, "a b", "--dry-run")
    assert files_in(table) == before
    cli("tag", table, "v1", 1, "-m", "for the paper", "--author", "me")
    assert "without this message" in fail("tag", table, "v1", 1, "-m", "another")
    assert "on version 1" in fail("tag", table, "v1", 2, "--dry-run")
    assert lance_nd.open(table).tag("v1", delete=True, dry_run=True) == {}
    tags = lance.dataset(table).tags
    assert tags.list()["v1"]["metadata"] == {"message": "for the paper", "author": "me"}
    tags.create("v2", 2)
    tags.replace_metadata("v2", {"message": "theirs"})
    assert (
        cli("tag", table, "--details")
        == lance_nd.open(table).tag_details()
        == {
            "v1": {"version": 1, "message": "for the paper", "author": "me"},
            "v2": {"version": 2, "message": "theirs", "author": None},
        }
    )
    assert "me      for the paper" in succeed("tag", table)


def test_a_note_stays_text_and_a_bad_one_changes_nothing(tmp_path):
    text = "red\x1b[31m\nline\u202e"
    table = make_table(tmp_path, [2], "-m", text, "--author", text)
    cli("tag", table, "t", "-m", text)
    assert notes(table) == [(text, text)]
    for command in [("versions",), ("tag",), ("purge", "id = 9", "--dry-run")]:
        printed = succeed(command[0], table, *command[1:])
        assert "red" in printed
        assert not any(part in printed for part in ("\x1b", "\nline", "\u202e"))
    before = files_in(table)
    assert "not valid UTF-8" in fail("delete", table, "id = 0", "-m", b"\xff")
    assert "limit is 65536" in fail("delete", table, "id = 0", "-m", "x" * 65537)
    assert files_in(table) == before


def test_a_purge_lists_the_messages_that_stay(tmp_path):
    table = make_table(tmp_path, [1], "-m", "load")
    cli("tag", table, "early", "-m", "before float 1")
    cli("append", write_file(tmp_path / "in/1.nc", 1), table, "-m", "goes with its version")
    plan = cli("purge", table, "id = 1", "-m", "remove float 1", "--dry-run")
    done = lance_nd.open(table).purge("id = 1", message="remove float 1")
    assert plan["messages"] == done["messages"]
    assert done["messages"] == [
        {"version": 1, "tag": None, "message": "load"},
        {"version": 3, "tag": None, "message": "remove float 1"},
        {"version": 1, "tag": "early", "message": "before float 1"},
    ]
    assert "Tag early: before float 1" in succeed("purge", table, "id = 1", "--yes")
    assert not any(b"goes with" in content for content in files_in(table).values())
