"""Backups, releases and repairs. pylance reads every version that a copy has."""

import json
import os
import shutil
import subprocess
import sys

import lance
import numpy as np
import pyarrow as pa
import pytest
import xarray as xr

import lance_nd
from programs import cli, fail, run, succeed
from tables import (
    assert_lance_agrees,
    files_in,
    flip_a_bit_in,
    lance_ids,
    make_table,
    our_ids,
    values_of,
    write_file,
)

ID = "__global_attrs__.id"
PLAIN = ("--compression", "none")


def table_files(table):
    """Without leases, and without what only a copy has."""
    passing = (".lease", ".txt")
    return {name: data for name, data in files_in(table).items() if name.suffix not in passing}


def versions_of(table):
    return [entry["version"] for entry in cli("versions", table)]


def holds(table, secret):
    return any(secret in content for content in files_in(table).values())


def holds_row(table, number):
    return holds(table, values_of(number, 2).tobytes()) or holds(table, b"%04d.nc" % number)


def append(table, number, **contents):
    cli("append", write_file(table.parent / f"in/{number:04}.nc", number, **contents), table)


def newest_data_file(table):
    return table / "data" / lance.dataset(table).get_fragments()[-1].data_files()[0].path


@pytest.fixture
def table(tmp_path):
    return make_table(tmp_path, [3, 2], *PLAIN)


@pytest.fixture
def backup(tmp_path):
    return tmp_path / "backups/t.lance"


def test_a_copy_has_the_same_bytes_and_a_second_sends_only_the_new_ones(table, backup):
    cli("delete", table, f"{ID} = 1")
    cli("tag", table, "v1", 1)
    plan = cli("copy", table, backup, "--dry-run")
    assert not backup.parent.exists()
    assert cli("copy", table, backup) == plan
    before = table_files(table)
    assert table_files(backup) == before
    assert (plan["version"], plan["files_copied"]) == (3, len(before))
    assert plan["bytes_copied"] == sum(map(len, before.values()))
    assert cli("copy", table, backup)["files_copied"] == 0

    append(table, 5)
    inodes = {name: (backup / name).stat().st_ino for name in before}
    new = [data for name, data in table_files(table).items() if name not in before]
    second = lance_nd.open(table).copy(backup)
    assert (second["files_copied"], second["bytes_copied"]) == (3, sum(map(len, new)))
    assert inodes == {name: (backup / name).stat().st_ino for name in before}
    assert_lance_agrees(backup)
    assert cli("sync", table.parent / "in", backup)["withheld"] == 1


def test_the_file_of_what_stays_away_and_lances_work_are_copied(table, backup):
    first = write_file(table.parent / "many/0.nc", 50)
    for number in range(1, 1100):
        os.link(first, first.with_name(f"{number}.nc"))
    cli("append", first.parent, table)
    cli("delete", table, f"{ID} = 50")
    theirs = lance.dataset(table)
    theirs.insert(theirs.to_table())
    theirs.delete(f"{ID} = 2")
    theirs.create_scalar_index(ID, "BTREE")
    cli("copy", table, backup)
    missing = set(table_files(table)) - set(table_files(backup))
    assert {name.name for name in missing} <= {"latest_version_hint.json"}
    assert any((backup / "_nd/withheld").iterdir())
    assert lance.dataset(backup).count_rows(f"{ID} = 3") == 2
    assert cli("verify", backup, "--all-versions")["ok"]


def test_a_copy_keeps_what_the_source_has_cleaned_up_and_still_knows_its_source(table, backup):
    cli("tag", table, "moves", 1)
    cli("tag", table, "goes", 1)
    cli("copy", table, backup)
    source = lance_nd.open(table)
    for number in range(20):
        source.set_column_defaults({"compression": ("lz4", "zstd")[number % 2]})
    source.compact()
    source.tag("goes", delete=True)
    source.tag("moves", delete=True)
    source.tag("moves")
    source.cleanup_old_versions(keep=1)
    cli("copy", table, backup)
    assert versions_of(backup) == [1, 2, 23]
    assert cli("tag", backup) == {"goes": 1, "moves": 23}
    assert_lance_agrees(backup)

    other = lance_nd.open(make_table(table.parent / "other", [1]))
    for number in range(45):
        other.set_column_defaults({"compression": ("lz4", "zstd")[number % 2]})
    other.cleanup_old_versions(keep=1)
    with pytest.raises(lance_nd.InvalidArgumentError, match="history of its own"):
        other.copy(backup)


def test_a_destination_that_is_not_its_copy_is_refused_and_left_alone(table, backup, tmp_path):
    other = make_table(tmp_path / "other", [1])
    (tmp_path / "link").symlink_to(table)
    (tmp_path / "thesis/data").mkdir(parents=True)
    (tmp_path / "thesis/data/results.csv").write_text("1")
    cli("copy", table, backup)
    cli("copy", table, tmp_path / "tagged")
    cli("copy", table, tmp_path / "release", "--at", 1)
    cli("delete", backup, f"{ID} = 0")
    cli("tag", tmp_path / "tagged", "v", 1)
    cli("tag", table, "v", 2)
    for has_moved_on in (False, True):
        if has_moved_on:
            append(table, 5)
        before = files_in(tmp_path)
        for destination, message in [
            (backup, "history of its own"),
            (other, "history of its own"),
            (tmp_path / "release", "history of its own"),
            (tmp_path / "tagged", "a tag 'v' of its own"),
            (tmp_path / "in", "not empty"),
            (tmp_path / "thesis", "results.csv"),
            (tmp_path / "in/0000.nc", "Not a directory"),
            (f"{table}/", "the table itself"),
            (tmp_path / "link", "the table itself"),
            (tmp_path / "link/data/copy", "inside"),
        ]:
            assert message in fail("copy", table, destination)
        assert "history of its own" in fail("copy", table, tmp_path / "tagged", "--at", 2)
        assert files_in(tmp_path) == before


@pytest.mark.parametrize("folder", ["data", "_deletions", "_transactions", "_versions"])
@pytest.mark.parametrize("options", [(), ("--at", 3)])
def test_damage_is_never_copied(table, backup, folder, options):
    cli("delete", table, f"{ID} = 4")
    cli("delete", table, f"{ID} = 3")
    victim = {
        "data": lambda: (
            table / "data" / lance.dataset(table, 3).get_fragments()[1].data_files()[0].path
        ),
        "_deletions": lambda: next((table / folder).iterdir()),
        "_transactions": lambda: next((table / folder).glob("2-*")),
        "_versions": lambda: sorted((table / folder).iterdir())[1],
    }[folder]()
    sound = victim.read_bytes()
    if folder == "data":
        flip_a_bit_in(victim)
    else:
        victim.write_bytes(sound[:40] + bytes([sound[40] ^ 1]) + sound[41:])
    if options and folder == "_transactions":
        cli("copy", table, backup, *options)
    else:
        assert victim.name in fail("copy", table, backup, *options)
        assert not (backup / folder / victim.name).exists()
    if not options:
        assert versions_of(backup) == ([1, 4] if folder == "data" else [1, 2, 4])
        assert cli("verify", backup, "--all-versions")["ok"]
    victim.write_bytes(sound)
    cli("copy", table, backup, *options)
    assert versions_of(backup) == ([3] if options else [1, 2, 3, 4])


def test_a_copy_mends_what_an_interruption_or_an_accident_has_left(table, backup):
    shutil.copytree(table / "data", backup / "data")
    cut, spoiled = sorted((backup / "data").iterdir())
    cut.write_bytes(cut.read_bytes()[:100])
    flip_a_bit_in(spoiled)
    (backup / "data/.0000.draft").write_text("half")
    cli("copy", table, backup)
    assert table_files(backup) == table_files(table)
    cut.unlink()
    max((backup / "_versions").iterdir()).write_bytes(b"")
    assert cli("copy", table, backup)["files_copied"] == 2
    assert table_files(backup) == table_files(table)


@pytest.mark.parametrize("first", [(), ("--at", 2)])
def test_a_release_keeps_nothing_of_another_copy_that_was_interrupted(table, backup, first):
    cli("copy", table, backup, *first)
    shutil.rmtree(backup / "_versions")
    cli("delete", table, f"{ID} = 1")
    if first:
        cli("copy", table, backup, "--at", 3)
        assert not holds_row(backup, 1)
    else:
        assert "a copy of all versions was begun" in fail("copy", table, backup, "--at", 3)


def test_the_copy_of_a_private_table_is_private(table, backup):
    table.chmod(0o700)
    cli("copy", table, backup)
    assert backup.stat().st_mode & 0o777 == 0o700


CHURN = """
import datetime, sys, lance_nd
table = lance_nd.open(sys.argv[1])
for number in range(40):
    table.delete(f"__global_attrs__.id = {number}")
    table.compact(deleted_fraction=0)
    table.cleanup_old_versions(datetime.timedelta(0))
"""


@pytest.mark.parametrize("can_pin", [True, False])
def test_a_copy_is_sound_beside_writers_and_cleanups(tmp_path, backup, can_pin):
    source = table = make_table(tmp_path, [25, 25], length=2000)
    if not can_pin:
        # The same table, seen from where no lease can be made.
        source = tmp_path / "view"
        source.mkdir()
        (table / "_deletions").mkdir()
        for name in ("data", "_versions", "_deletions", "_transactions"):
            (source / name).symlink_to(table / name)
        (source / "_nd").touch()
    with subprocess.Popen([sys.executable, "-c", CHURN, table]) as churn:
        while churn.poll() is None:
            assert lance_nd.open(source).copy(backup)["version"] == lance_nd.open(backup).version
    assert churn.returncode == 0
    cli("copy", source, backup)
    assert lance_ids(backup) == list(range(40, 50))
    assert cli("verify", backup, "--all-versions")["ok"]


def test_a_purge_reaches_the_copy_which_names_what_it_cannot_judge(table, backup):
    """The source has forgotten versions 1 to 3, and the row 0, by the time of the purge."""
    cli("tag", table, "release", 2)
    cli("delete", table, f"{ID} = 0")
    cli("compact", table)
    cli("copy", table, backup)
    cli("tag", table, "release", "--delete")
    cli("cleanup", table, "--keep", 1)
    cli("purge", table, f"{ID} IN (0, 3)", "--yes")
    plan = cli("copy", table, backup, "--dry-run")
    assert holds_row(backup, 3)
    result = run("copy", table, backup, "--json")
    report = json.loads(result.stdout)
    assert report == plan
    assert (report["purged_versions"], report["tags_removed"]) == ([2, 3, 4], ["release"])
    assert report["unjudged_versions"] == [1] and "cannot judge version 1" in result.stderr
    assert holds_row(backup, 0) and not holds_row(backup, 3)

    cli("purge", backup, f"{ID} IN (0, 3)", "--yes")
    assert cli("copy", table, backup)["files_copied"] == 0
    append(table, 5)
    assert cli("copy", table, backup)["warnings"] == []
    assert cli("versions", backup) == cli("versions", table)
    assert not holds_row(backup, 0)
    assert cli("verify", backup, "--all-versions")["ok"]
    assert_lance_agrees(backup)


def test_versions_that_an_interrupted_purge_has_left_are_not_copied(table, tmp_path):
    shutil.copytree(table, tmp_path / "before")
    cli("purge", table, f"{ID} = 4", "--yes")
    shutil.copytree(tmp_path / "before", table, dirs_exist_ok=True)
    assert versions_of(table) == [1, 2, 3]
    cli("copy", table, tmp_path / "copy")
    assert versions_of(tmp_path / "copy") == [1, 3]
    assert holds_row(tmp_path / "copy", 3) and not holds_row(tmp_path / "copy", 4)


def test_a_purge_of_rows_without_files_reaches_the_copy_unless_its_own_tag_holds_them(backup):
    path = backup.parent / "source"
    with lance_nd.create(path, column_defaults={"compression": "none"}) as writer:
        for text in ("harmless", "WITHDRAWN"):
            writer.write(xr.Dataset({"note": text}))
    source = lance_nd.open(path)
    source.copy(backup)
    cli("tag", backup, "mine")
    source.purge("nd_any(note = 'WITHDRAWN')")
    source.restore(source.version)
    assert "the tag 'mine' holds version 1" in fail("copy", path, backup)
    cli("tag", backup, "mine", "--delete")
    assert source.copy(backup)["purged_versions"] == [1]
    assert not holds(backup, b"WITHDRAWN")


@pytest.mark.parametrize("purges", [1, 2])
def test_rows_purged_from_the_copy_alone_return_with_a_warning(table, backup, purges):
    cli("copy", table, backup)
    for number in range(purges):
        cli("purge", backup, f"{ID} = {number}", "--yes")
    assert cli("copy", table, backup)["files_copied"] == 0
    assert not holds_row(backup, 0)
    append(table, 5)
    with pytest.warns(UserWarning, match="they are back"):
        lance_nd.open(table).copy(backup)
    assert (versions_of(backup), lance_ids(backup)) == ([3], list(range(6)))
    append(table, 6)
    assert cli("copy", table, backup)["files_copied"] == 3
    assert cli("verify", backup, "--all-versions")["ok"]


def test_one_version_holds_nothing_that_was_deleted(table, backup):
    append(table, 5, names=("temp", "embargoed"))
    append(table, 6)
    cli("append", write_file(table.parent / "in/0007.nc", 7, length=64), table, "--split-size", 64)
    cli("delete", table, f"{ID} IN (1, 5)", "-m", "WITHDRAWN")
    theirs = lance.dataset(table)
    theirs.update_metadata({"lance_nd:rule.0": "WITHDRAWN", "licence": "CC-BY"})
    theirs.create_scalar_index("__global_attrs__.source_file", "BTREE")
    cli("tag", table, "v1", "-m", "First release")
    version = versions_of(table)[-1]
    append(table, 8)
    plan = cli("copy", table, backup, "--at", "v1", "--dry-run")
    report = cli("copy", table, backup, "--at", "v1", "-m", "For the paper")
    assert (report["version"], report["files_copied"]) == (version, plan["files_copied"])
    assert report["bytes_copied"] == sum(map(len, table_files(backup).values()))
    assert our_ids(backup) == lance_ids(backup) == [0, 2, 3, 4, 6, 7]
    assert cli("scan", backup, "--values") == cli("scan", table, "--values", "--at", "v1")
    assert not any(holds_row(backup, number) for number in (1, 5, 8))
    assert not holds(backup, b"embargoed") and not holds(backup, b"WITHDRAWN")
    assert lance.dataset(backup).metadata["licence"] == "CC-BY"
    (entry,) = cli("versions", backup)
    assert (entry["operation"], entry["message"], entry["tags"]) == (
        "copy",
        "For the paper",
        ["v1"],
    )
    assert cli("tag", backup, "--details") == cli("tag", table, "--details")
    assert cli("verify", backup)["ok"]
    assert lance_nd.open(table, at="v1").copy(backup)["files_copied"] == 0

    assert "later version" in fail("copy", table, backup, "--at", 1)
    lance_nd.open(table).copy(backup, at=version + 1)
    assert_lance_agrees(backup)
    cli("tag", table, "v1", "--delete")
    purged = cli("purge", table, f"{ID} = 6", "--yes")["version"]
    cli("copy", table, backup, "--at", purged)
    assert (versions_of(backup), holds_row(backup, 6)) == ([purged], False)


@pytest.mark.parametrize("change", ["update_columns", "drop_columns", "move"])
def test_one_version_holds_no_value_that_was_replaced(tmp_path, backup, change):
    table = make_table(tmp_path, [2, 1], *PLAIN, names=("temp", "salt"))
    with lance_nd.append(table) as writer:
        writer.write(xr.Dataset({"temp": ("level", np.ones(2, "f4")), "code": 0x5EC2E75EC2E7}))
    theirs = lance.dataset(table)
    secret = np.int64(0x5EC2E75EC2E7).tobytes()
    if change == "drop_columns":
        theirs.drop_columns(["code"])
    elif change == "move":
        secret = b"0000.nc"
        (tmp_path / "in/0000.nc").rename(tmp_path / "in/renamed.nc")
        cli("sync", tmp_path / "in", table, "--no-compact")
    else:
        fragment = theirs.get_fragments()[-1]
        rows = fragment.to_table(["code"], with_row_id=True)
        cells = [cell | {"values": [7]} for cell in rows["code"].to_pylist()]
        rows = rows.set_column(0, rows.schema[0], pa.array(cells, rows.schema[0].type))
        updated, fields = fragment.update_columns(rows)
        update = lance.LanceOperation.Update(updated_fragments=[updated], fields_modified=fields)
        lance.LanceDataset.commit(table, update, read_version=theirs.version)
    source = lance_nd.open(table)
    assert holds(table, secret)
    source.copy(backup, source.version)
    assert not holds(backup, secret)
    assert cli("scan", backup, "--values") == cli("scan", table, "--values")
    assert cli("verify", backup)["ok"]
    assert len(lance.dataset(backup).to_table()) == 4
    if change == "update_columns":
        assert lance.dataset(backup).to_table()["__stats__:code"][3].as_py() == {"min": 7, "max": 7}


def test_verify_restores_every_kind_of_file_from_a_copy(table, backup):
    cli("delete", table, f"{ID} = 1")
    cli("tag", table, "v1", 1)
    append(table, 5)
    cli("copy", table, backup)
    sound = table_files(table)
    flip_a_bit_in(newest_data_file(table))
    lost, cut, *_ = sorted((table / "_versions").iterdir())
    lost.unlink()
    cut.write_bytes(cut.read_bytes()[:-9])
    next((table / "_deletions").iterdir()).unlink()
    next((table / "_transactions").glob("1-*")).write_bytes(b"")
    (table / "_refs/tags/v1.json").write_text("{")
    damaged = files_in(table)
    assert "would be restored" in run("verify", table, "--repair-from", backup, "--dry-run").stdout
    assert files_in(table) == damaged
    report = lance_nd.verify(table, repair_from=backup, all_versions=True)
    assert (report["ok"], report["repaired"], len(report["files_restored"])) == (True, True, 6)
    assert table_files(table) == sound


def test_verify_takes_nothing_damaged_or_foreign_from_a_copy(table, backup, tmp_path):
    cli("copy", table, backup)
    victim, other = newest_data_file(table), make_table(tmp_path / "other", [1, 1, 1])
    (backup / "data" / victim.name).write_bytes(bytes(victim.stat().st_size))
    flip_a_bit_in(victim)
    max((table / "_versions").iterdir()).write_bytes(b"")
    damaged = files_in(table)
    assert "no table" in fail("verify", table, "--repair-from", tmp_path / "nowhere")
    result = run("verify", table, "--repair-from", other)
    assert (result.returncode, files_in(table)) == (1, damaged)
    assert "the copy lacks it" in result.stdout and "is another" in result.stdout
    result = run("verify", table, "--repair-from", backup)
    assert result.returncode == 1 and "1 file restored" in result.stdout
    assert "the copy's is damaged too" in result.stdout
    assert victim.read_bytes() == damaged[victim.relative_to(table)]
    assert "is sound" in succeed("verify", table, "--repair-from", backup, "--drop-damaged")
