"""The command line as people and scripts use it, with good input and bad."""

import contextlib
import csv
import gzip
import os
import pty
import re
import resource
import signal
import subprocess
import time

import netCDF4
import numpy as np
import pytest

from programs import BIN, cli, fail, run, succeed
from tables import assert_lance_agrees, files_in, make_table, our_ids, write_file

ID = "__global_attrs__.id"


def test_the_main_job(tmp_path):
    table = make_table(tmp_path, [3, 2])
    files = [f"{tmp_path}/in/0001.nc"]
    assert cli("delete", table, f"{ID} = 1") == {
        "version": 3,
        "rows_deleted": 1,
        "source_files": files,
    }
    info = cli("info", table)
    assert (info["version"], info["rows"], info["variables"]) == (3, 4, ["temp"])
    assert [(f["id"], f["rows"], f["deleted_rows"]) for f in info["fragments"]] == [
        (0, 2, 1),
        (1, 2, 0),
    ]
    assert info["bytes"] == sum(path.stat().st_size for path in (table / "data").iterdir())
    assert cli("compact", table) == {
        "version": 4,
        "fragments_removed": 2,
        "fragments_added": 1,
        "files_removed": 3,
        "files_added": 1,
        "replaced": [0, 1],
        "rows_unindexed": 0,
    }
    assert cli("restore", table, 2)["version"] == 5
    versions = cli("versions", table)
    assert [(v["operation"], v["rows"]) for v in versions] == [
        ("create", 3),
        ("append", 5),
        ("delete", 4),
        ("compact", 4),
        ("restore", 5),
    ]
    assert cli("count", table, "--at", versions[2]["timestamp"]) == {"rows": 4}
    assert_lance_agrees(table)

    assert cli("cleanup", table)["old_versions"] == 0
    assert cli("cleanup", table, "--keep", 2, "--older-than", "1h")["old_versions"] == 0
    assert cli("cleanup", table, "--keep", 2)["old_versions"] == 3
    assert "removed by a cleanup; the oldest version left is 4" in fail("scan", table, "--at", 2)
    assert our_ids(table) == [0, 1, 2, 3, 4]
    assert_lance_agrees(table)


def test_scan_shows_attributes_shapes_and_values(tmp_path):
    source = tmp_path / "a.nc"
    with netCDF4.Dataset(source, "w") as file:
        file.title = "red \x1b[31m\nline"
        file.createDimension("time", 3)
        file.createVariable("time", "i4", ("time",)).units = "days since 2026-01-01"
        file["time"][:] = [0, 1, 2]
        file.createVariable("v", "f4", ("time",))[:] = [0.1, np.nan, -2]
    cli("create", source, tmp_path / "t")
    (row,) = cli("scan", tmp_path / "t", "--values")
    assert re.fullmatch("[0-9a-f]{32}", row["attrs"].pop("source_checksum"))
    assert row["attrs"] == {
        "title": "red \x1b[31m\nline",
        "source_file": str(source),
        "source_uri": str(source),
        "source_mtime": source.stat().st_mtime_ns,
        "source_size": source.stat().st_size,
    }
    assert row["variables"]["v"] == {
        "dims": ["time"],
        "shape": [3],
        "dtype": "float",
        "attrs": {},
        "values": [0.1, None, -2],
    }
    assert row["variables"]["time"]["values"][1].startswith("2026-01-02T00:00:00")
    text = succeed("scan", tmp_path / "t", "--values")
    assert "title = red \\x1b[31m\\nline\n" in text
    assert "float v (time: 3): 0.1, nan, -2\n" in text
    assert re.search(r"0  \S+a.nc +2  time\[3\], v\[3\]", succeed("scan", tmp_path / "t"))


def test_files_are_found_once_and_sorted(tmp_path):
    names = ["a/2 é'.NC", "a/deep/1.cdf", "b/[0].nc", "b/3.nc4"]
    for number, name in enumerate(names):
        write_file(tmp_path / name, number)
    (tmp_path / "b/4.nc.gz").write_bytes(gzip.compress(write_file(tmp_path / "x", 4).read_bytes()))
    (tmp_path / "b/notes.txt").write_text("not data")
    (tmp_path / "a/deep/loop").symlink_to(tmp_path / "a")
    sources = ["b/*.nc4", "a/", "b/[0].nc", "**/*.gz", "b/../b/3.nc4"]
    assert cli("create", *sources, "t", cwd=tmp_path)["files_written"] == 5
    rows = cli("scan", tmp_path / "t")
    assert [row["attrs"]["source_file"] for row in rows] == [
        *names[:2],
        "b/../b/3.nc4",
        "b/4.nc.gz",
        "b/[0].nc",
    ]
    assert rows[2]["attrs"]["source_uri"] == str(tmp_path / "b/3.nc4")
    assert "no file matches c/*.nc" in fail("append", "c/*.nc", "t", cwd=tmp_path)


def damage(kind, bad):
    if kind == "html":
        bad.write_text("<!DOCTYPE html><html><body>404 Not Found</body></html>")
    elif kind == "empty":
        bad.touch()
    elif kind == "unreadable":
        bad.symlink_to(bad.with_name("gone"))
    else:
        write_file(bad, 9, file_format=kind, length=100)
        bad.write_bytes(bad.read_bytes()[:-4])


@pytest.mark.parametrize(
    ("kind", "reason"),
    [
        ("html", "HTML"),
        ("empty", "empty"),
        ("unreadable", "no such file"),
        ("NETCDF3_CLASSIC", "truncated"),
        ("NETCDF3_64BIT_DATA", "truncated"),
        ("NETCDF4", "truncated"),
    ],
)
def test_a_bad_file_stops_the_write_or_is_skipped(tmp_path, kind, reason):
    table = make_table(tmp_path, [1])
    before = files_in(table)
    bad = tmp_path / "new" / "b.nc"
    write_file(tmp_path / "new" / "a.nc", 1)
    write_file(tmp_path / "new" / "c.nc", 2)
    damage(kind, bad)
    assert re.search(f"{bad}.*({reason})", fail("append", bad.parent, table, "--target-size", 1))
    assert files_in(table) == before
    fail("create", bad.parent, tmp_path / "fresh", "--target-size", 1)
    fail("create", bad, tmp_path / "fresh", "--skip-errors")
    assert not (tmp_path / "fresh").exists()

    result = cli("append", bad.parent, table, "--skip-errors")
    assert (result["files_written"], result["files_skipped"]) == (2, 1)
    assert result["skipped"][0]["file"] == str(bad)
    assert our_ids(table) == [0, 1, 2]


def test_bad_predicates_and_names_change_nothing(tmp_path):
    table = make_table(tmp_path, [2])
    before = files_in(table)
    assert re.search(r"tmep(.|\n)*temp", fail("delete", table, "tmep IS NULL"))
    assert "^" in fail("delete", table, f"{ID} = = 1")
    assert "nd_any" in fail("count", table, "--filter", "temp.values > 5")
    assert "no variable 'salt'" in fail("scan", table, "--project", "salt")
    assert "no version 7" in fail("restore", table, 7)
    assert "already" in fail("create", tmp_path / "in", table)
    assert "decoded" in fail("append", tmp_path / "in", table, "--raw")
    assert "set when a table is created" in fail(
        "append", tmp_path / "in", table, "--compression", "lz4"
    )
    assert files_in(table) == before


@pytest.mark.parametrize("content", ["thesis.txt", "data/a.nc"])
def test_a_folder_that_is_no_table_is_never_harmed(tmp_path, content):
    folder = tmp_path / "mine"
    source = write_file(tmp_path / "a.nc", 0)
    write_file(folder / content, 1)
    before = files_in(tmp_path)
    for command in (
        ["info"],
        ["delete", "true"],
        ["compact"],
        ["cleanup", "--keep", 1],
        ["versions"],
    ):
        assert f"no table at {folder}" in fail(command[0], folder, *command[1:])
    assert "no table" in fail("append", source, folder)
    assert "not a table" in fail("create", source, folder, "--overwrite")
    assert str(folder / content) in fail("create", source, folder / content, "--overwrite")
    assert files_in(tmp_path) == before


def test_a_full_disk_leaves_the_table_as_it_was(tmp_path):
    table = make_table(tmp_path, [2, 2], length=5000)
    before = files_in(table)

    def small_files_only():
        resource.setrlimit(resource.RLIMIT_FSIZE, (300, 300))

    for command in (
        ["append", write_file(tmp_path / "new.nc", 9), table, "--skip-errors"],
        ["compact", table],
        ["delete", table, f"{ID} = 0"],
        ["restore", table, 1],
    ):
        assert f"cannot write {table}/" in fail(*command, preexec_fn=small_files_only)
        assert files_in(table) == before
    with open("/dev/full", "w") as full:
        assert (
            subprocess.run([BIN / "lance-nd", "info", table], stdout=full, check=False).returncode
            == 1
        )


def start_stalled_append(tmp_path, table, **options):
    """An append that has written a fragment and then waits for its log to be read."""
    folder = tmp_path / ("long name " * 20)
    first = write_file(folder / "0.nc", 0)
    for number in range(1, 900):
        os.link(first, folder / f"{number}.nc")
    command = [BIN / "lance-nd", "append", folder, table, "--target-size", "8k", "-v"]
    return subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True, **options)


def test_ctrl_c_leaves_the_table_as_it_was(tmp_path):
    table = make_table(tmp_path, [1])
    before = files_in(table)
    process = start_stalled_append(tmp_path, table, stderr=subprocess.PIPE)
    while len(list((table / "data").iterdir())) < 2:
        assert process.poll() is None
        time.sleep(0.01)
    os.killpg(process.pid, signal.SIGINT)
    _, log = process.communicate()
    assert process.returncode == 130
    assert b"the table is as it was" in log
    assert files_in(table) == before


def test_progress_shows_on_a_terminal(tmp_path):
    table = make_table(tmp_path, [1])
    ours, theirs = pty.openpty()
    process = start_stalled_append(tmp_path, table, stderr=theirs)
    os.close(theirs)
    shown = os.read(ours, 1)
    time.sleep(0.3)  # The bar appears only on work that takes a moment.
    with contextlib.suppress(OSError):  # That is how a terminal ends.
        while True:
            shown += os.read(ours, 65536)
    os.close(ours)
    assert re.search(rb"Files \[#* *\] +\d+% \d+/900", shown)
    assert process.communicate()[0].startswith(b"900 files written, 0 files skipped")


def test_options_of_the_rust_command_line(tmp_path):
    source = write_file(tmp_path / "a.nc", 0)
    log = tmp_path / "log"
    quiet = run(
        "create",
        source,
        tmp_path / "t",
        "--file-attribute",
        "path",
        "--stats",
        "--casting",
        "no",
        "--skip-attributes",
        "--skip-variables",
        "-q",
        "--log-file",
        log,
    )
    assert (quiet.returncode, quiet.stderr) == (0, "")
    assert re.match(rf"\d{{4}}-\S+ DEBUG read {source}\n\S+ INFO 1 file written", log.read_text())
    assert cli("scan", tmp_path / "t")[0]["attrs"]["path"] == str(source)
    assert (
        cli("create", source, tmp_path / "t", "--overwrite", "--no-file-attribute")["version"] == 2
    )
    assert cli("scan", tmp_path / "t")[0]["attrs"] == {"id": 0}


def test_export_stays_in_its_folder_and_never_overwrites(tmp_path):
    first = write_file(tmp_path / "in/a/x.nc", 0)
    hostile = write_file(tmp_path / "hostile.nc", 1)
    with netCDF4.Dataset(hostile, "a") as file:
        file.source_file = "../../escaped.nc"
    table = tmp_path / "t"
    cli("create", first, write_file(tmp_path / "in/b/x.nc", 2), table)
    cli("append", write_file(first, 3), table)
    assert cli("export", table, tmp_path / "out") == {"files_written": 3}
    assert sorted(map(str, files_in(tmp_path / "out"))) == ["a/x-2.nc", "a/x.nc", "b/x.nc"]
    assert "never overwrites" in fail("export", table, tmp_path / "out")

    cli("create", hostile, table, "--overwrite", "--no-file-attribute")
    cli("export", table, tmp_path / "deep/er/out")
    assert list(map(str, files_in(tmp_path / "deep"))) == ["er/out/escaped.nc"]


def test_query_keeps_text_as_text_in_a_csv(tmp_path):
    with netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
        file.createDimension("n", 4)
        file.createVariable("note", str, ("n",))[:] = np.array(
            ["=1+1", 'a,"b"', "-x", "skip"], object
        )
        file.createVariable("v", "i4", ("n",))[:] = [-1, 2, 3, 9]
    table, out = tmp_path / "t", tmp_path / "points.csv"
    cli("create", tmp_path / "a.nc", table)
    query = ["query", table, "--select", "note,v", "--where", "v < 9"]
    assert cli(*query, "-o", out) == {"rows": 3}
    assert cli("query", table, "--select", "__global_attrs__.source_file,v")["rows"] >= 3
    with out.open(newline="") as lines:
        assert list(csv.reader(lines)) == [
            ["note", "v"],
            ["'=1+1", "-1"],
            ['a,"b"', "2"],
            ["'-x", "3"],
        ]
    assert "exists" in fail(*query, "-o", out)
    assert cli(*query)["points"][0] == {"note": "=1+1", "v": -1}
    assert succeed(*query).splitlines() == ["note    v", "=1+1   -1", 'a,"b"   2', "-x      3"]


def test_similar_rows_can_be_put_together(tmp_path):
    families = [tuple(f"{letter}{i}" for i in range(40)) for letter in "abcdefghij"]
    files = [write_file(tmp_path / f"in/{n:02}.nc", n, names=families[n % 10]) for n in range(20)]
    cli("create", *files, tmp_path / "grouped", "--group-variables")
    assert our_ids(tmp_path / "grouped") == [n + half for n in range(10) for half in (0, 10)]

    table = tmp_path / "clustered"
    cli("create", *files, table, "--target-size", 1)
    options = ["--cluster", "--memory-limit", "8MiB", "--target-size", "128MiB"]
    assert cli("compact", table, *options)["fragments_added"] == 3
    ids = our_ids(table)
    assert sorted(ids) == list(range(20)) != ids
    assert_lance_agrees(table)
