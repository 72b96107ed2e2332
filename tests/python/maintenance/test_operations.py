"""Dry runs, tags, diff, pins, verify and purge, as an operator uses them, and beside pylance."""

import datetime
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import lance
import numpy as np
import pytest
import xarray as xr

import lance_nd
from programs import BIN, ROOT, cli, fail, run, succeed
from tables import (
    assert_lance_agrees,
    files_in,
    flip_a_bit_in,
    lance_ids,
    make_table,
    our_ids,
    write_file,
)

ID = "__global_attrs__.id"
NOW = datetime.timedelta(0)


def test_each_dry_run_prints_what_the_real_run_does(tmp_path):
    table = make_table(tmp_path, [3, 2, 2])
    assert f"- {tmp_path}/in/0001.nc\n" in succeed("delete", table, f"{ID} = 1", "--dry-run")
    for command, *rest in [
        ("delete", f"{ID} IN (1, 6)"),
        ("compact",),
        ("restore", 3),
        ("purge", f"{ID} = 5", "--yes"),
        ("cleanup", "--keep", 1),
    ]:
        before = files_in(table)
        plan = cli(command, table, *rest, "--dry-run")
        assert "would be" in succeed(command, table, *rest, "--dry-run")
        assert files_in(table) == before
        assert cli(command, table, *rest) == plan
        assert files_in(table) != before
        assert_lance_agrees(table)


def test_info_draws_the_fragments_and_its_advice_can_be_run(tmp_path):
    table = make_table(tmp_path, [4, 1, 1], length=25_000).rename(tmp_path / "it's $(t).lance")
    cli("delete", table, f"{ID} = 0")
    text = succeed("info", table, "--target-size", "400000")
    assert re.search(r" #{15}x{5}\| +to compact\n", text), text
    assert re.search(r" #{5,6}\.+\| +to compact\n", text), text
    ran = []
    while advice := cli("info", table)["advice"]:
        program, *arguments = shlex.split(advice[0]["command"])
        succeed(*arguments, program=program)
        ran.append(arguments[0])
    assert ran == ["compact", "cleanup"]
    assert "No maintenance is needed" in succeed("info", table)


def test_pylance_sees_our_tags_and_its_cleanup_spares_them(tmp_path):
    table = make_table(tmp_path, [1, 1, 1])
    assert cli("tag", table, "v1.0", 1) == {"v1.0": 1}
    assert cli("tag", table, "again", "v1.0") == {"again": 1, "v1.0": 1}
    assert lance_ids(table, "v1.0") == [0]
    theirs = lance.dataset(table)
    theirs.tags.update("again", 3)
    theirs.cleanup_old_versions(NOW, error_if_tagged_old_versions=False)
    assert [(v["version"], v["tags"]) for v in cli("versions", table)] == [
        (1, ["v1.0"]),
        (3, ["again"]),
    ]
    assert cli("restore", table, "v1.0")["rows"] == 1
    assert cli("tag", table, "again", "--delete") == {"v1.0": 1}
    assert list(lance.dataset(table).tags.list()) == ["v1.0"]
    assert "no tag" in fail("tag", table, "again", "--delete")


def test_pylance_finds_the_latest_version_across_a_gap(tmp_path):
    """Its hint at the latest version is then one that a tag has kept."""
    table = make_table(tmp_path, [2])
    lance.dataset(table).delete(f"{ID} = 0")
    cli("tag", table, "kept")
    for number in (2, 3, 4):
        cli("append", write_file(tmp_path / f"{number}.nc", number), table)
    assert "kept for a tag, pin or branch: 2" in succeed("cleanup", table, "--keep", 1)
    assert lance_ids(table) == [1, 2, 3, 4]


def test_cleanup_removes_the_files_of_dropped_indices_only(tmp_path):
    table = make_table(tmp_path, [3])
    theirs = lance.dataset(table)
    theirs.create_scalar_index(ID, "BTREE", name="dropped")
    dropped = set(files_in(table / "_indices"))
    theirs.drop_index("dropped")
    theirs.create_scalar_index(ID, "BITMAP")
    kept = set(files_in(table / "_indices")) - dropped
    cli("cleanup", table, "--keep", 1)
    assert set(files_in(table / "_indices")) == kept
    assert lance.dataset(table).count_rows(f"{ID} = 1") == 1


def test_diff_goes_by_the_source_however_it_was_spelled(tmp_path):
    table = make_table(tmp_path, [3], names=("temp", "salt"))
    old = f"{tmp_path}/in/0000.nc"
    os.remove(old)
    write_file(tmp_path / "in/0001.nc", 1, names=("temp", "oxygen"))
    write_file(tmp_path / "in/new.nc", 3)
    cli("sync", "in", table, cwd=tmp_path)
    diff = cli("diff", table, 1)
    assert (diff["added"], diff["removed"], diff["changed"]) == (
        ["in/new.nc"],
        [old],
        ["in/0001.nc"],
    )
    assert diff["changes"][0]["variables"] == ["oxygen", "salt"]
    assert cli("diff", table, 3, 1, "--key", "id")["added"] == [0]
    assert succeed("diff", table, 2, 3).endswith("0 rows added, 0 removed, 0 changed\n")


def test_sorting_real_profiles_changes_only_their_order(tmp_path, shared_data):
    table = tmp_path / "t.lance"
    cli("create", *sorted((shared_data / "argo").rglob("*.nc"))[::6], table)
    options = ("--sort-by", "LATITUDE,LONGITUDE,JULD", "--target-size", "300k")
    assert cli("compact", table, *options)["fragments_added"] > 1
    assert cli("compact", table, *options)["fragments_removed"] == 0
    diff = cli("diff", table, 1)
    assert diff["added"] == diff["removed"] == diff["changed"] == []
    assert cli("verify", table)["ok"]
    cli("compact", table, "--sort-by", "JULD")
    stats = lance.dataset(table).to_table(columns=["__stats__:JULD"])[0].combine_chunks()
    times = stats.field("min").drop_null().to_numpy()
    assert len(times) > 100
    assert (np.diff(times) >= np.timedelta64(0)).all()


@pytest.mark.parametrize("options", [(), ("--sort-by", "order")])
def test_the_memory_limit_holds_for_a_fragment_far_above_it(tmp_path, options):
    rng = np.random.default_rng(0)
    with lance_nd.create(tmp_path / "t.lance", target_fragment_bytes=2**40) as writer:
        for number in range(2000):
            values = rng.integers(2**62, size=20_000, dtype="i8")
            writer.write(xr.Dataset({"v": ("x", values)}, attrs={"id": number, "order": -number}))
    writer.table.delete(f"{ID} % 5 = 0")

    def peak_mib(*arguments):
        command = ["/usr/bin/time", "-f", "%M", BIN / "lance-nd", *arguments]
        result = subprocess.run(command, capture_output=True, text=True, check=True)
        return int(result.stderr.split()[-1]) / 1024

    idle = peak_mib("count", tmp_path / "t.lance")
    limit = ("--memory-limit", "64MiB", "--target-size", "1g")
    assert peak_mib("compact", tmp_path / "t.lance", *limit, *options) - idle < 64
    assert [fragment["rows"] for fragment in cli("info", tmp_path / "t.lance")["fragments"]] == [
        1600
    ]


CHURN = """
import datetime, sys, lance_nd
table = lance_nd.open(sys.argv[1])
for number in range(int(sys.argv[2])):
    table.delete(f"__global_attrs__.id = {number}")
    table.compact(deleted_fraction=0)
    table.cleanup_old_versions(datetime.timedelta(0))
"""


def test_pinned_readers_never_fail_beside_delete_compact_and_cleanup(tmp_path):
    path = make_table(tmp_path, [60, 60, 60], length=2000)
    table = lance_nd.open(path)
    versions = set()
    with subprocess.Popen([sys.executable, "-c", CHURN, path, "150"]) as churn:
        while churn.poll() is None:
            with table.pin(latest=True):
                for _ in range(2):
                    found = [row.attrs["id"] for row in table.scan()]
                    assert found == list(range(180 - table.count_rows(), 180))
                    assert table.checkout(table.version).count_rows() == len(found)
            versions.add(table.version)
            found = our_ids(path, "--pin")
            assert found == list(range(180 - len(found), 180))
    assert (churn.returncode, len(versions) > 1) == (0, True)


def test_a_restore_that_races_a_cleanup_succeeds_whole_or_fails_clean(tmp_path):
    sources = [write_file(tmp_path / f"{number}.nc", number) for number in range(2)]
    path = tmp_path / "t.lance"
    for attempt in range(40):
        old = lance_nd.ingest(sources[0], path, "overwrite")["version"]
        lance_nd.ingest(sources[1], path, "overwrite")
        table = lance_nd.open(path)
        cleanup = threading.Timer(attempt / 20_000, lance_nd.open(path).cleanup_old_versions, [NOW])
        cleanup.start()
        time.sleep(0.001)
        try:
            table.restore(old)
            expected = [0]
        except lance_nd.VersionNotFoundError:
            expected = [1]
        cleanup.join()
        assert lance_ids(path) == expected
        assert lance_nd.verify(path, all_versions=True)["ok"]


def test_a_pin_is_renewed_while_its_holder_lives_and_expires_after(tmp_path):
    path = make_table(tmp_path, [1, 1])
    holder = "import sys, lance_nd; pin = lance_nd.open(sys.argv[1], at=1).pin(2); input('held\\n')"
    with subprocess.Popen(
        [sys.executable, "-c", holder, path], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as process:
        process.stdout.readline()
        time.sleep(2.5)
        assert cli("cleanup", path, "--keep", 1)["held_versions"] == [1]
        process.kill()
    time.sleep(2.1)
    assert cli("cleanup", path, "--keep", 1)["old_versions"] == 1
    assert not files_in(path / "_nd")


@pytest.mark.skipif(not shutil.which("setpriv") and os.getuid() == 0, reason="root writes anywhere")
def test_a_read_only_user_can_read_export_and_verify():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        table = make_table(folder, [2, 1])
        subprocess.run(["chmod", "-R", "a-w", table], check=True)
        # Root obeys permissions once it has no capabilities.
        plain = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.getuid() == 0 else []

        def attempt(command, *rest):
            arguments = [*plain, BIN / "lance-nd", command, table, *rest]
            return subprocess.run(arguments, capture_output=True, text=True, check=False)

        assert "Permission denied" in attempt("tag", "v1").stderr
        assert "not pinned" in attempt("count", "--pin").stderr
        for command in [("export", folder / "out"), ("verify",), ("diff", "1"), ("info",)]:
            assert attempt(*command).returncode == 0, command
        assert len(files_in(folder / "out")) == 3


def test_verify_names_the_damage_and_a_sync_mends_it(tmp_path):
    table = make_table(tmp_path, [1, 4], length=100_000)
    assert cli("verify", table)["problems"] == []
    victim = max((table / "data").iterdir(), key=lambda path: path.stat().st_size)
    flip_a_bit_in(victim)
    result = run("verify", table, "--json")
    report = json.loads(result.stdout)
    (problem,) = report["problems"]
    assert (result.returncode, report["ok"], report["newest_sound_version"]) == (1, False, 1)
    assert (problem["file"], problem["rows"]) == (f"data/{victim.name}", 1)
    assert problem["source_files"][0] in run("verify", table).stdout
    assert "checksum" in fail("export", table, tmp_path / "out")
    assert cli("verify", table, "--drop-damaged")["rows_dropped"] == 1
    assert cli("sync", tmp_path / "in", table)["files"]["added"] == problem["source_files"]
    assert (cli("verify", table)["ok"], sorted(lance_ids(table))) == (True, list(range(5)))


def test_verify_checks_what_pylance_has_changed(tmp_path):
    table = make_table(tmp_path, [3])
    theirs = lance.dataset(table)
    theirs.insert(theirs.to_table())
    theirs.delete(f"{ID} = 1")
    report = cli("verify", table, "--all-versions")
    assert (report["ok"], report["files_without_checksums"]) == (True, 1)


def test_purge_asks_first_and_leaves_the_marker_in_no_file(tmp_path):
    marker = "WITHDRAWN-7f3a"
    table = make_table(tmp_path, [2], "--compression", "none")
    cli("append", write_file(tmp_path / f"in/{marker}.nc", 2), table)
    predicate = f"__global_attrs__.source_file LIKE '%{marker}%'"
    lance.dataset(table).delete(predicate)  # Lance keeps the predicate's text.
    before = files_in(table)
    for answer in ("", "no\n"):
        assert "not confirmed" in fail("purge", table, predicate, input=answer)
    assert files_in(table) == before
    assert sum(marker.encode() in content for content in before.values()) >= 2
    assert cli("purge", table, predicate, input="yes\n")["removed_versions"] == [2, 3]
    assert not any(marker.encode() in content for content in files_in(table).values())
    assert cli("sync", tmp_path / "in", table)["withheld"] == 1
    assert_lance_agrees(table)


def test_purge_finds_a_value_in_a_column_that_pylance_has_dropped(tmp_path):
    table = tmp_path / "t.lance"
    with lance_nd.create(table, column_defaults={"compression": "none"}) as writer:
        writer.write(xr.Dataset({"a": 1, "b": "WITHDRAWN"}, attrs={"id": 0}))
    lance.dataset(table).drop_columns(["b"])
    assert any(b"WITHDRAWN" in content for content in files_in(table).values())
    assert cli("purge", table, "b IS NOT NULL", "--yes")["removed_versions"] == [1, 2]
    assert not any(b"WITHDRAWN" in content for content in files_in(table).values())
    assert lance_ids(table) == [0]


def test_python_has_the_same_calls_with_the_same_keys(tmp_path):
    path = make_table(tmp_path, [2, 2])
    table = lance_nd.open(path)
    before = files_in(path)
    assert table.delete(f"{ID} < 3", dry_run=True) == 3
    assert table.preview_delete(f"{ID} = 0") == cli("delete", path, f"{ID} = 0", "--dry-run")
    assert table.compact(dry_run=True)["fragments_removed"] == 2
    assert table.cleanup_old_versions(keep=1, dry_run=True)["old_versions"] == 1
    assert table.restore(1, dry_run=True) == cli("restore", path, 1, "--dry-run")
    assert table.purge(f"{ID} = 3", dry_run=True) == cli("purge", path, f"{ID} = 3", "--dry-run")
    assert lance_nd.sync(tmp_path / "in", path, dry_run=True) == cli("sync", tmp_path / "in", path)
    assert table.diff(1) == cli("diff", path, 1)
    assert table.verify() == lance_nd.verify(path) == cli("verify", path)
    assert table.info()["advice"] == cli("info", path)["advice"]
    assert [list(entry) for entry in table.history()] == [list(v) for v in cli("versions", path)]
    with pytest.raises(lance_nd.LanceNdError, match="not confirmed"):
        table.purge(f"{ID} = 3", confirm=lambda plan: plan["rows_deleted"] == 0)

    def press_ctrl_c(plan):
        assert plan == table.purge(f"{ID} = 3", dry_run=True)
        assert threading.current_thread() is threading.main_thread()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        table.purge(f"{ID} = 3", confirm=press_ctrl_c)
    assert table.purge(f"{ID} = -1", confirm=press_ctrl_c)["old_versions"] == 0
    assert (files_in(path), table.version) == (before, 2)

    assert table.tag("first", 1) == table.tags() == {"first": 1}
    with table.pin(datetime.timedelta(minutes=1)) as pin:
        table.compact(sort_by="id")
        assert table.cleanup_old_versions(NOW)["held_versions"] == [1, 2]
    assert not pin.is_held
    assert table.tag("first", delete=True) == {}
    assert table.purge(f"{ID} = 0")["removed_versions"] == [1, 2, 3]
    assert lance_nd.sync(tmp_path / "in", path, bring_back=True)["added"] == 1


def test_the_operations_page_runs_and_prints_what_it_shows(tmp_path):
    for number in range(12):
        write_file(tmp_path / f"archive/{number // 4}/{number:02}.nc", number, length=100_000)
    events = {
        "a corrected file arrives": lambda: write_file(tmp_path / "archive/2/11.nc", 11, length=9),
        "a new file arrives": lambda: write_file(tmp_path / "archive/3/12.nc", 12, length=100_000),
        "a grey-listed file arrives": lambda: write_file(tmp_path / "archive/3/13.nc", 13),
        "a data file is lost": lambda: first_data_file(tmp_path / "ocean.lance").unlink(),
        "a disk flips a bit": lambda: flip_a_bit_in(first_data_file(tmp_path / "ocean.lance")),
    }
    page = (ROOT / "docs/operations.md").read_text()
    steps = re.findall(r"^<!-- (.*) -->$|^\$ (.*)\n((?:[^$`].*\n)*)", page, re.MULTILINE)
    assert len(steps) > 12
    environment = os.environ | {"PATH": f"{BIN}:{os.environ['PATH']}"}
    for event, command, shown in steps:
        if event:
            events.pop(event)()
            continue
        printed = run("-c", command, program="/bin/bash", cwd=tmp_path, env=environment).stdout
        # Times, sizes and random names differ from run to run, and "..." stands for anything.
        varying = r"\d+-\d+-\d+ [\d:]+|[\d.]+ [KM]iB|\w{16}-\w{16}|(?<=archive/)\d/\d+"
        pattern = ".*".join(map(re.escape, re.split(r"\.{3,}", re.sub(varying, "...", shown))))
        assert re.fullmatch(pattern, printed, re.DOTALL), (command, printed)
    assert not events


def first_data_file(table):
    return table / "data" / lance.dataset(table).get_fragments()[0].data_files()[0].path
