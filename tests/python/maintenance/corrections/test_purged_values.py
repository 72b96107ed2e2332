"""A purge finds a value that a correction has replaced."""

import numpy as np
import pytest

from corrections import exported, holds_bytes, table_of
from programs import cli
from small_files import points, write

SECRET = b"Jane Secret"


@pytest.fixture
def table(tmp_path):
    for number, name in enumerate(["Ann", SECRET.decode(), "Bob"]):
        write(tmp_path / f"in/{number}.nc", {"pi": name}, v=("x", np.array([number], "i2")))
    return table_of(tmp_path, "--compression", "none")


@pytest.mark.parametrize("is_cleaned", [False, True])
@pytest.mark.parametrize("name", ["pi", "owner"])
def test_the_old_value_goes_and_the_mended_row_stays(table, is_cleaned, name):
    table.update("pi = 'withheld'", filter="nd_any(v = 1)")
    if name != "pi":
        table.rename("pi", name)
    if is_cleaned:
        table.cleanup_old_versions(keep=1)
    assert holds_bytes(table, SECRET)
    result = cli("purge", table.uri, f"{name} = '{SECRET.decode()}'", "--yes")
    assert result["rows_deleted"] == 0
    assert not holds_bytes(table, SECRET)
    assert points(table.checkout(result["version"]), name) == ["Ann", "withheld", "Bob"]
    assert len(list(exported(table).iterdir())) == 3


def test_each_replaced_layer_is_searched_in_its_own_type(table, tmp_path):
    wider = write(tmp_path / "wide.nc", {"pi": "Cy"}, v=("x", np.array([3], "i4")))
    cli("append", wider, table.uri, "--casting", "promote")
    table.update(["v = v + 10", "pi = pi || '!'"])
    table.update("v = v + 10")
    table.cleanup_old_versions(keep=1)
    planned = {
        old: cli("purge", table.uri, f"nd_any(v = {old})", "--dry-run")["removed_versions"]
        for old in (1, 11, 7)
    }
    assert planned == {1: [table.version], 11: [table.version], 7: []}


def test_rules_that_may_quote_the_value_are_listed(table):
    table.delete(f"pi = '{SECRET.decode()}'", standing=True, message="asked by mail")
    (rule,) = cli("purge", table.uri, "nd_any(v = 1)", "--yes")["rules"]
    assert SECRET.decode() in rule
    assert "asked by mail" in rule


def test_a_release_holds_no_replaced_value(table, tmp_path):
    table.update("pi = 'withheld'", filter="nd_any(v = 1)")
    table.copy(tmp_path / "release", at=table.version)
    assert not any(SECRET in p.read_bytes() for p in (tmp_path / "release").glob("*/*.*"))
