"""Standing rules, `--require`, and what a sync does to corrected rows."""

import json
import os
from pathlib import Path

import lance
import pytest

import lance_nd
from corrections import content, exported, profiles, table_of, write_profile
from programs import cli, fail, run, succeed
from small_files import points, selected, write


def sync(folder, *options):
    """The answer, also if some files fail."""
    return json.loads(run("sync", folder / "in", folder / "t.lance", "--json", *options).stdout)


def first_temps(folder):
    table = lance_nd.open(folder / "t.lance")
    return dict(points(table, "platform", "temp", where="depth = 0"))


def test_each_file_passes_a_rule_exactly_once(tmp_path):
    profiles(tmp_path, 2).update("temp = temp + 100", standing=True, message="offset")
    write_profile(tmp_path / "in/2.nc", 2, [3.5])
    sync(tmp_path)
    wanted = {"p0": 101.5, "p1": 102.5, "p2": 103.5}
    assert first_temps(tmp_path) == wanted

    (tmp_path / "in/0.nc").rename(tmp_path / "in/moved.nc")
    os.utime(tmp_path / "in/1.nc", (1e9, 1e9))
    write_profile(tmp_path / "in/2.nc", 2, [7, 8])
    assert sync(tmp_path)["files"]["corrections_lost"] == []
    cli("compact", tmp_path / "t.lance")
    cli("append", write_profile(tmp_path / "other.nc", 3, [0]), tmp_path / "t.lance")
    assert first_temps(tmp_path) == wanted | {"p2": 107, "p3": 100}
    (rule,) = cli("rules", tmp_path / "t.lance")
    assert (rule["id"], rule["message"]) == (1, "offset")
    assert "temp = temp + 100" in rule["rule"]


def test_rules_apply_in_order_and_pass_over_files_without_their_names(tmp_path):
    table = profiles(tmp_path, 1)
    table.update("temp = temp * 2", standing=True)
    table.rename("temp", "sst")
    table.update(["sst = sst + 1", "sst.attrs.comment = 'mended'"], where="sst > 4", standing=True)
    write_profile(tmp_path / "in/1.nc", 1, [1, 3])
    write(tmp_path / "in/other.nc", wind=("x", [1.0]))
    out = exported(table_of(tmp_path))
    _, values, attrs = content(out / "1.nc", "sst")
    assert (values, attrs["comment"]) == ([2, 7], "mended")
    assert content(out / "other.nc", "wind") == ("f8", [1], {})


def test_a_grey_list_keeps_files_away_until_its_rule_goes(tmp_path):
    uri = profiles(tmp_path, 2).uri
    assert cli("delete", uri, "platform IN ('p1', 'p7')", "--standing")["rule"] == 1
    write_profile(tmp_path / "in/7.nc", 7)
    write_profile(tmp_path / "in/8.nc", 8)
    assert [Path(name).name for name in sync(tmp_path)["files"]["added"]] == ["8.nc"]
    version = sync(tmp_path)["version"]
    assert sync(tmp_path)["version"] == version
    write_profile(tmp_path / "in/7.nc", 7, [1])
    cli("append", tmp_path / "in/7.nc", uri)
    sync(tmp_path)
    assert set(first_temps(tmp_path)) == {"p0", "p8"}

    assert "the table has 1" in fail("rules", uri, "--delete", 5)
    cli("rules", uri, "--delete", 1)
    sync(tmp_path)
    assert set(first_temps(tmp_path)) == {"p0", "p1", "p7", "p8"}
    assert len(cli("rules", uri, "--at", 2)) == 1


def test_a_file_that_a_rule_does_not_fit_fails_alone(tmp_path):
    profiles(tmp_path, 1).update("temp = NULL", where="temp > 40", standing=True)
    write_profile(tmp_path / "in/kelvin.nc", 1, [290], units="K")
    write_profile(tmp_path / "in/spelled.nc", 2, [20, 50], units="degree_Celsius")
    result = run("sync", tmp_path / "in", tmp_path / "t.lance")
    assert result.returncode != 0
    assert all(word in result.stderr for word in ("kelvin.nc", "rule 1", "'K'", "in_units"))
    table = lance_nd.open(tmp_path / "t.lance")
    assert points(table, "temp", filter="platform <> 'p0'") == [20, None]


def test_a_standing_conversion_takes_any_units(tmp_path):
    table = profiles(tmp_path, 1)
    table.update("temp = in_units(temp, 'degC')", standing=True)
    write_profile(tmp_path / "in/1.nc", 1, [283.15], units="K")
    _, values, attrs = content(exported(table_of(tmp_path)) / "1.nc", "temp")
    assert (values, attrs["units"]) == (pytest.approx([10], abs=1e-4), "degC")


def test_a_one_off_correction_lasts_while_its_file_does(tmp_path):
    profiles(tmp_path).update("temp = 0", filter="platform <> 'p2'")
    (tmp_path / "in/0.nc").rename(tmp_path / "in/moved.nc")
    os.utime(tmp_path / "in/1.nc", (1e9, 1e9))
    assert sync(tmp_path)["files"]["corrections_lost"] == []
    cli("compact", tmp_path / "t.lance")
    assert first_temps(tmp_path) == {"p0": 0, "p1": 0, "p2": 3.5}

    for number in (1, 2):
        write_profile(tmp_path / f"in/{number}.nc", number, [8])
    assert "1.nc" in succeed("sync", tmp_path / "in", tmp_path / "t.lance", "--dry-run")
    assert [Path(name).name for name in sync(tmp_path)["files"]["corrections_lost"]] == ["1.nc"]
    assert first_temps(tmp_path) == {"p0": 0, "p1": 8, "p2": 8}


@pytest.mark.parametrize("command", ["create", "append", "sync"])
def test_a_file_that_misses_the_requirement_fails_like_an_unreadable_one(tmp_path, command):
    uri = tmp_path / "t.lance"
    if command == "append":
        cli("create", write_profile(tmp_path / "first.nc", 0), uri)
    write_profile(tmp_path / "in/good.nc", 1)
    write_profile(tmp_path / "in/hot.nc", 2, [99])
    write(tmp_path / "in/other.nc", wind=("x", [1.0]))
    arguments = (command, tmp_path / "in", uri, "--require", "nd_max(temp) < 40")
    result = run(*arguments, *([] if command == "sync" else ["--skip-errors"]))
    assert all(word in result.stderr for word in ("hot.nc", "other.nc", "nd_max(temp) < 40"))
    assert "in this file there is no variable or global attribute temp" in result.stderr
    assert selected(lance_nd.open(uri), "platform <> 'p0'") == ["good"]
    assert "the requirement" in fail("sync", *arguments[1:-1], "temp <", "--dry-run")


def test_rules_hold_on_dask_and_in_a_copy(tmp_path, client):
    table = profiles(tmp_path, 1)
    table.update("temp = -temp", standing=True)
    table.delete("platform = 'p2'", standing=True)
    for number in (1, 2):
        write_profile(tmp_path / f"in/{number}.nc", number, [number])
    lance_nd.sync(tmp_path / "in", table.uri, client=client, require="licence = 'none'")
    assert first_temps(tmp_path) == {"p0": -1.5, "p1": -1}
    table.copy(tmp_path / "copy")
    assert lance_nd.open(tmp_path / "copy").rules() == table.rules()


def test_rules_outlive_a_commit_by_lance_and_damaged_ones_stop_an_ingest(tmp_path):
    table = profiles(tmp_path, 2)
    table.drop("licence")
    lance.dataset(table.uri).delete("__global_attrs__.platform = 'p0'")
    assert len(cli("rules", table.uri)) == 1
    for damaged in ('{"rules": 3}', '{"last_id": 1e300, "rules": []}'):
        lance.dataset(table.uri).update_metadata({"lance_nd:rules": damaged})
        assert "rules are damaged" in fail("append", write_profile(tmp_path / "a.nc", 5), table.uri)
