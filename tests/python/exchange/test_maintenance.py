"""Compaction, cleanup and purge beside Lance's indices, branches and restores."""

import lance
import lance.file
import pytest

from exchange.casts import (
    ID,
    SHIP,
    assert_sound,
    commit_detached,
    count,
    make_casts,
    make_old,
    rename,
    write_cast,
)
from programs import cli, fail, run
from tables import files_in, our_ids


def ids_by_index(table, predicate, *, is_used=True):
    """Lance does not use an index that covers no row."""
    scanner = lance.dataset(table).scanner(filter=predicate, columns={"id": ID})
    assert ("ScalarIndexQuery" in scanner.explain_plan()) == is_used
    return sorted(scanner.to_table()["id"].to_pylist())


def text_of_indices(table):
    pages = [lance.file.LanceFileReader(str(path)) for path in table.glob("_indices/*/*.lance")]
    return str([page.read_all().to_table().to_pylist() for page in pages])


@pytest.mark.parametrize("kind", ["BTREE", "BITMAP"])
def test_an_index_stays_true_through_compaction(tmp_path, kind):
    table = make_casts(tmp_path)
    lance.dataset(table).create_scalar_index(ID, kind)
    cli("delete", table, f"{ID} = 1")
    cli("append", write_cast(tmp_path, 4), table)
    assert cli("compact", table, "--order-by", "-id", "--dry-run")["rows_unindexed"] == 4
    assert cli("compact", table, "--order-by", "-id")["rows_unindexed"] == 4
    cli("cleanup", table, "--keep", 1)
    assert ids_by_index(table, f"{ID} IN (0, 1, 4)", is_used=False) == [0, 4]

    lance.dataset(table).optimize.optimize_indices()
    assert ids_by_index(table, f"{ID} IN (0, 1, 4)") == [0, 4]
    assert cli("compact", table)["rows_unindexed"] == 0
    assert_sound(table)


def test_a_sync_says_when_its_compaction_leaves_rows_unindexed(tmp_path):
    table = make_casts(tmp_path)
    lance.dataset(table).create_scalar_index(ID, "BTREE")
    (tmp_path / "in/0001.nc").unlink()
    assert "left unindexed" in run("sync", tmp_path / "in", table).stderr
    assert ids_by_index(table, f"{ID} < 9", is_used=False) == [0, 2, 3]


def test_an_index_of_paths_follows_a_moved_file(tmp_path):
    table = make_casts(tmp_path)
    path = "__global_attrs__.source_file"
    lance.dataset(table).create_scalar_index(path, "BTREE")
    old = tmp_path / "in/0001.nc"
    new = old.rename(tmp_path / "in/moved.nc")
    assert cli("sync", tmp_path / "in", table, "--no-compact")["moved"] == 1
    assert ids_by_index(table, f"{path} = '{new}'") == [1]
    assert ids_by_index(table, f"{path} = '{old}'") == []


def test_purge_takes_the_indices_that_know_the_value(tmp_path):
    table = make_casts(tmp_path)
    lance.dataset(table).create_scalar_index(SHIP, "BTREE", name="ships")
    assert "ship-3" in text_of_indices(table)
    assert cli("purge", table, f"{ID} = 3", "--dry-run")["indices_dropped"] == ["ships"]
    assert cli("purge", table, f"{ID} = 3", "--yes")["indices_dropped"] == ["ships"]
    assert "ship-3" not in text_of_indices(table)
    assert lance.dataset(table).count_rows(f"{SHIP} = 'ship-1'") == 1
    assert_sound(table)


def test_purge_spares_an_index_from_before_the_row(tmp_path):
    table = make_casts(tmp_path)
    lance.dataset(table).create_scalar_index(SHIP, "BTREE")
    cli("append", write_cast(tmp_path, 4), table)
    assert cli("purge", table, f"{ID} = 4", "--yes")["indices_dropped"] == []
    assert ids_by_index(table, f"{SHIP} >= 'ship-3'") == [3]


def test_purge_reports_no_success_while_only_an_index_has_the_value(tmp_path):
    table = make_casts(tmp_path)
    lance.dataset(table).create_scalar_index(SHIP, "BTREE", name="ships")
    cli("delete", table, f"{ID} = 3")
    cli("cleanup", table, "--keep", 1)
    assert "index 'ships'" in fail("purge", table, f"{ID} = 3", "--yes")


@pytest.mark.parametrize(
    ("column", "name", "predicate"),
    [
        ("temp", "theta", "nd_any(theta = 3)"),
        ("temp", "theta", "nd_any(temp = 3)"),
        (SHIP, "vessel", "vessel = 'ship-3'"),
    ],
)
def test_purge_finds_a_value_under_each_name_of_its_column(tmp_path, column, name, predicate):
    table = make_casts(tmp_path)
    cli("compact", table)
    rename(table, column, name)
    cli("purge", table, predicate, "--yes")
    for entry in cli("versions", table):
        assert 3 not in our_ids(table, "--at", entry["version"])
    assert our_ids(table) == [0, 1, 2]


def test_purge_changes_nothing_while_a_branch_has_the_row(tmp_path):
    table = make_casts(tmp_path)
    lance.dataset(table).create_branch("trial")
    before = files_in(table)
    assert "branch 'trial'" in fail("purge", table, f"{ID} = 3", "--yes")
    assert files_in(table) == before
    lance.dataset(table).branches.delete("trial")
    assert cli("purge", table, f"{ID} = 3", "--yes")["rows_deleted"] == 1


def test_purge_works_beside_a_branch_without_the_row(tmp_path):
    table = make_casts(tmp_path)
    branch = lance.dataset(table).create_branch("trial", 1)
    assert cli("purge", table, f"{ID} = 3", "--yes")["rows_deleted"] == 1
    assert branch.to_table().num_rows == 3


def test_purge_changes_nothing_while_a_detached_version_has_the_row(tmp_path):
    table = make_casts(tmp_path)
    commit_detached(table, lance.dataset(table).to_table(limit=1))
    before = files_in(table)
    assert "detached version" in fail("purge", table, f"{ID} = 3", "--yes")
    assert files_in(table) == before


def test_a_purge_outlasts_a_restore_by_lance(tmp_path):
    table = make_casts(tmp_path)
    cli("purge", table, f"{ID} = 3", "--yes")
    for _ in range(2):
        lance.dataset(table, version=1).restore()
        assert cli("sync", tmp_path / "in", table)["withheld"] == 1
        assert count(table, f"{ID} = 3") == 0
    assert cli("sync", tmp_path / "in", table, "--bring-back")["added"] == 1
    lance.dataset(table).delete(f"{ID} = 3")
    assert cli("sync", tmp_path / "in", table)["added"] == 1


def test_cleanup_spares_what_branches_and_detached_versions_need(tmp_path):
    table = make_casts(tmp_path)
    row = lance.dataset(table).to_table(limit=1)
    branch = lance.dataset(table).create_branch("trial", 1)
    branch.insert(row)
    detached = commit_detached(table, row)
    cli("append", write_cast(tmp_path, 4), table)
    unshared = set(table.glob("data/*"))
    cli("compact", table)
    make_old(table)

    result = cli("cleanup", table, "--keep", 1)
    assert (result["old_versions"], result["held_versions"]) == (2, [1])
    assert len(unshared - set(table.glob("data/*"))) == 1
    assert lance.dataset(table).checkout_version(("trial", None)).to_table().num_rows == 4
    assert lance.dataset(table, version=detached).to_table().num_rows == 5
    assert_sound(table)
