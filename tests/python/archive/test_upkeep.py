"""A table that is left to cron stays small, sorted and safe."""

import os
import random
import subprocess
import sys

import lance
import numpy as np
import pytest
import xarray as xr

import lance_nd
from archive.syncing import ID, started
from programs import BIN, cli, fail
from small_files import write
from tables import (
    assert_lance_agrees,
    files_in,
    flip_a_bit_in,
    lance_ids,
    make_table,
    our_ids,
    write_file,
)


def nights(tmp_path, numbers, **options):
    """Syncs one more file each night. Returns the bytes written, and the table."""
    table, written = tmp_path / "t.lance", {}
    for number in numbers:
        write_file(tmp_path / f"in/{number:03}.nc", number, length=12_000)
        lance_nd.sync(tmp_path / "in", table, jobs=1, **options)
        written |= {path.name: path.stat().st_size for path in table.glob("data/*")}
    return sum(written.values()), lance_nd.open(table)


def test_nightly_syncs_merge_in_tiers(tmp_path):
    written, table = nights(tmp_path, range(100))
    assert written < 3 * table.info()["bytes"]
    assert table.num_fragments <= 16
    assert lance_ids(table.uri) == list(range(100))
    assert table.compact()["fragments_added"] == table.num_fragments == 1


def test_the_target_size_is_remembered(tmp_path):
    nights(tmp_path, [0], target_fragment_bytes=200_000)
    _, table = nights(tmp_path, range(1, 30))
    table.compact()
    assert table.num_fragments > 4
    assert all(fragment["bytes"] < 400_000 for fragment in table.info()["fragments"])
    table.compact(2**30)
    version = cli("compact", table.uri, "--target-size", "1GB")["version"]
    assert (version, cli("info", table.uri)["target_fragment_bytes"]) == (table.version + 1, 10**9)


def test_syncs_sort_what_they_merge_and_a_compaction_sorts_all(tmp_path):
    numbers = random.Random(1).sample(range(40), 40)
    nights(tmp_path, numbers[:1])[1].compact(order_by="id DESC")
    written, table = nights(tmp_path, numbers[1:])
    assert written < 4 * table.info()["bytes"]
    fragments = [
        one.to_table()["__global_attrs__"] for one in lance.dataset(table.uri).get_fragments()
    ]
    for ids in ([row["id"] for row in rows.to_pylist()] for rows in fragments):
        assert ids == sorted(ids, reverse=True)
    assert max(map(len, fragments)) > 6
    table.compact()
    assert our_ids(table.uri) == sorted(numbers, reverse=True)
    table.compact(sort_by=[])
    nights(tmp_path, [40])[1].compact()
    assert our_ids(table.uri)[-1] == 40


def test_several_keys_order_one_after_the_other(tmp_path):
    pairs = [(a, b) for b in range(4) for a in "zyx"]
    for number, (a, b) in enumerate(pairs):
        write(tmp_path / f"in/{number:02}.nc", {"a": a, "b": b})
    table = tmp_path / "t.lance"
    cli("create", tmp_path / "in", table)
    cli("compact", table, "--order-by", "a,b")
    write(tmp_path / "in/late.nc", {"a": "y", "b": -1})
    cli("sync", tmp_path / "in", table)
    found = [(row["attrs"]["a"], row["attrs"]["b"]) for row in cli("scan", table)]
    assert found == sorted([*pairs, ("y", -1)])
    assert cli("info", table)["order_by"] == ["a", "b"]


@pytest.mark.parametrize("is_alone", [False, True])
@pytest.mark.parametrize("removal", ["purge", "compact"])
def test_names_that_no_row_has_leave_the_table(tmp_path, removal, is_alone):
    table, many = tmp_path / "t.lance", {f"stray{n}": ("x", [n], {"note": "n"}) for n in range(200)}
    write(tmp_path / "in/b.nc", {"id": 1}, v=("x", [1.0]))
    if is_alone:
        cli("sync", tmp_path / "in", table)
    write(tmp_path / "in/a.nc", {"id": 0, "stray_key": 1}, v=("x", [0.0], {"stray_too": 1}), **many)
    cli("sync", tmp_path / "in", table)
    if removal == "purge":
        cli("purge", table, "stray0 IS NOT NULL", "--yes")
    else:
        cli("compact", table, "--sort-by", "stray_key")
        cli("delete", table, "stray0 IS NOT NULL")
        plan = cli("compact", table, "--dry-run")
        assert cli("compact", table) == plan
        cli("cleanup", table, "--keep", 1)
    assert cli("info", table)["variables"] == ["v"]
    assert not any(
        b"stray" in content.replace(b"stray_key", b"") for content in files_in(table).values()
    )
    assert "stray" not in str(lance.dataset(table).schema)
    write(
        tmp_path / "in/c.nc", {"id": 2}, v=("x", [2.0], {"stray_too": "back"}), stray0=("x", [0.5])
    )
    cli("sync", tmp_path / "in", table)
    assert cli(
        "count", table, "--filter", "nd_any(stray0 = 0.5) AND v.attrs.stray_too = 'back'"
    ) == {"rows": 1}
    assert sorted(lance_ids(table)) == [1, 2]
    assert_lance_agrees(table)


def shorten(path):
    os.truncate(path, path.stat().st_size - 1)


@pytest.mark.parametrize(
    "harm, files", [(os.remove, "data"), (shorten, "data"), (os.remove, "_deletions")]
)
def test_cleanup_keeps_the_last_sound_version(tmp_path, harm, files):
    table = make_table(tmp_path, [2, 2])
    old = set(table.glob("*/*"))
    cli("create", tmp_path / "in", table, "--overwrite")
    cli("delete", table, f"{ID} = 0")
    harm(*(set(table.glob(f"{files}/*")) - old))
    before, sound = files_in(table), 2 if files == "data" else 3
    for options in (("--keep", 1), ("--older-than", "0s", "--dry-run")):
        assert f"'restore TABLE {sound}'" in fail("cleanup", table, *options)
    assert files_in(table) == before
    cli("restore", table, sound)
    assert "Version 5 is sound" in fail("cleanup", table)
    assert cli("cleanup", table, "--keep", 1)["old_versions"] == 4


@pytest.mark.parametrize(
    "streams", [">/dev/full", ">&-", "-v 2>&-", "-v >&- 2>&- <&-", "-v 2>/dev/full"]
)
def test_a_change_that_landed_is_no_failure(folder, table, streams):
    write_file(folder / "6.nc", 6)
    command = ["sh", "-c", f'"$@" {streams}', "-", BIN / "lance-nd"]
    assert subprocess.run([*command, "sync", folder, table], check=False).returncode == 0
    assert (our_ids(table), cli("verify", table)["ok"]) == (list(range(7)), True)
    if not streams.startswith("-v 2"):
        assert subprocess.run([*command, "count", table], check=False).returncode == 1


def test_nor_is_one_whose_reader_has_gone(folder, table):
    write_file(folder / "6.nc", 6)
    with started("sync", folder, table, "-v") as process:
        process.stdout.close()
        process.stderr.close()
        assert (process.wait(), len(our_ids(table))) == (0, 7)


def test_a_forked_child_leaves_the_writer_alone(tmp_path):
    program = """if True:
        import os, sys, lance_nd, numpy, xarray
        row = xarray.Dataset({"v": ("x", numpy.random.rand(100_000))})
        with lance_nd.create(sys.argv[1], target_fragment_bytes=10**6) as writer:
            for _ in range(3):
                writer.write(row)
            if os.fork() == 0:
                try:
                    writer.write(row)
                except lance_nd.InvalidArgumentError:
                    sys.exit(0)
                os._exit(1)
            assert os.wait()[1] == 0
    """
    subprocess.run([sys.executable, "-c", program, tmp_path / "t"], check=True, timeout=120)
    assert (cli("count", tmp_path / "t"), cli("verify", tmp_path / "t")["ok"]) == (
        {"rows": 3},
        True,
    )


@pytest.mark.parametrize("on_dask", [False, True])
def test_an_export_goes_on_after_a_failure_or_past_it(tmp_path, on_dask, request):
    table, out = make_table(tmp_path, [2, 1, 2], "--compression", "none"), tmp_path / "out"
    damaged = sorted(table.glob("data/*"), key=lambda path: path.stat().st_mtime_ns)[1]
    sound = damaged.read_bytes()
    flip_a_bit_in(damaged)
    options = {"client": request.getfixturevalue("client")} if on_dask else {"jobs": 1}
    with pytest.raises(lance_nd.CorruptError):
        lance_nd.open(table).export(out, **options)
    with pytest.warns(UserWarning, match="skipped 0002.nc"):
        result = lance_nd.open(table).export(tmp_path / "most", skip_errors=True, **options)
    assert (result["files_written"], len(files_in(tmp_path / "most"))) == (4, 4)
    damaged.write_bytes(sound)
    assert lance_nd.open(table).export(out, **options) == {"files_written": 5}
    assert files_in(out) == files_in(tmp_path / "in")
    assert "in the way" in fail("export", table, out)


def test_export_skips_a_row_that_has_no_form_as_a_file(tmp_path):
    table = make_table(tmp_path, [2])
    rows = lance.dataset(table).to_table().to_pylist()
    rows[0]["__global_attrs__"] |= {
        "lance_nd_encoding": "{",
        "source_uri": str(tmp_path / "in/bad.nc"),
    }
    lance.write_dataset(rows[:1], table, schema=lance.dataset(table).schema, mode="append")
    assert "bad.nc" in fail("export", table, tmp_path / "out", "--jobs", 1)
    result = cli("export", table, tmp_path / "out", "--skip-errors")
    assert (result["files_written"], result["skipped"][0]["file"]) == (2, "bad.nc")
    assert files_in(tmp_path / "out") == files_in(tmp_path / "in")


def test_a_coordinate_with_a_second_name_comes_back(tmp_path, shared_data):
    file = shared_data.parent / "cases/files/air_linked.nc"
    cli("create", file, tmp_path / "t")
    cli("export", tmp_path / "t", tmp_path / "out")
    xr.testing.assert_identical(
        xr.load_dataset(tmp_path / "out" / file.name), xr.load_dataset(file)
    )


def test_python_takes_paths_and_ages_as_a_shell_does(tmp_path, folder, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(folder)
    lance_nd.sync("~/in", "~/t.lance", exclude="~/in/5.nc")
    table = lance_nd.open("~/t.lance")
    assert table.export("~/out") == {"files_written": 5}
    with lance_nd.create("~/t.lance", mode="overwrite") as writer:
        writer.write(xr.Dataset({"v": ("x", np.ones(2))}))
    assert writer.table.has_stats
    assert xr.open_dataset("~/t.lance", engine="lance_nd").sizes == {"x": 2}
    assert [table.cleanup_old_versions(age)["old_versions"] for age in ("7d", "0s")] == [0, 1]
    with pytest.raises(lance_nd.InvalidArgumentError, match="no age"):
        table.cleanup_old_versions("6M")
    assert not (folder / "~").exists()
