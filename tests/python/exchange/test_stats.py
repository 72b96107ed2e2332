"""Lance changes variables and leaves their stats as they were."""

import lance
import pytest

from exchange.casts import ID, assert_sound, count, make_casts, rename, write_cast
from programs import cli

HOT = "nd_any(temp > 900)"


def update(table):
    lance.dataset(table).update({"temp": "salt"}, where=f"{ID} = 1")


def swapped_row(dataset):
    row = dataset.to_table(filter=f"{ID} = 1")
    position = row.schema.get_field_index("temp")
    return row.set_column(position, row.schema.field("temp"), row["salt"])


def merge_whole_rows(table):
    lance.dataset(table).add_columns({"key": ID})
    dataset = lance.dataset(table)
    dataset.merge_insert("key").when_matched_update_all().execute(swapped_row(dataset))


def merge_one_column(table):
    lance.dataset(table).add_columns({"key": ID})
    dataset = lance.dataset(table)
    row = swapped_row(dataset).select(["temp", "key"])
    dataset.merge_insert("key").when_matched_update_all().execute(row)


def drop_and_rename(table):
    lance.dataset(table).drop_columns(["temp"])
    rename(table, "salt", "temp")


def swap_names(table):
    for old, new in [("temp", "spare"), ("salt", "temp"), ("spare", "salt")]:
        rename(table, old, new)


CHANGES = {update: 1, merge_whole_rows: 1, merge_one_column: 1, drop_and_rename: 4, swap_names: 4}


@pytest.mark.parametrize("renewal", ["compact", "add-stats"])
@pytest.mark.parametrize("change", CHANGES, ids=lambda change: change.__name__)
def test_stale_stats_are_not_trusted_and_are_renewed(tmp_path, change, renewal):
    table = make_casts(tmp_path)
    change(table)
    assert count(table, HOT) == CHANGES[change]
    assert_sound(table)

    cli(renewal, table)
    assert count(table, HOT) == CHANGES[change]
    assert cli("count", table, "--prune", "temp.values > 900")["rows"] == CHANGES[change]
    for row in lance.dataset(table).to_table().to_pylist():
        assert [row["__stats__:temp"]["max"]] == row["temp"]["values"]
    assert_sound(table)
    version = lance.dataset(table).version
    assert cli(renewal, table)["version"] == version


def test_a_compaction_by_lance_does_not_pass_stale_stats_off_as_true(tmp_path):
    table = make_casts(tmp_path)
    update(table)
    lance.dataset(table).optimize.compact_files()
    cli("append", write_cast(tmp_path, 4), table)
    assert count(table, HOT) == 1
    cli("compact", table, "--order-by", "id")
    assert count(table, HOT) == 1
    assert_sound(table)
