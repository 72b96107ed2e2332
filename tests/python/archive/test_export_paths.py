"""Whatever a row says of its source, export writes only whole, new files inside its folder."""

import os
import random
import signal
import subprocess

import netCDF4
import numpy as np
import pytest
import xarray as xr

import lance_nd
from programs import BIN, cli, fail
from tables import files_in, make_table


def table_from(path, sources, attribute="source_file"):
    with lance_nd.create(path) as writer:
        for number, source in enumerate(sources):
            writer.write(xr.Dataset({"v": ((), np.int32(number))}, attrs={attribute: source}))
    return path


def numbers_in(folder):
    """By the name of each exported file, the row that it came from."""
    numbers = {}
    for name, content in files_in(folder).items():
        with netCDF4.Dataset("memory", memory=content) as file:
            numbers[str(name)] = int(file["v"][...])
    return numbers


@pytest.fixture
def outside(tmp_path):
    """A folder around the export folder, `a/b/out`, in which nothing else may change."""
    root = tmp_path / "outside"
    (root / "a/b").mkdir(parents=True)
    for folder in (root, root / "a", root / "a/b"):
        (folder / "sentinel.nc").write_text("precious")
    before = sorted(root.rglob("*")), files_in(root)
    yield root
    (root / "a/b/out").rename(tmp_path / "exported")
    assert (sorted(root.rglob("*")), files_in(root)) == before


@pytest.mark.parametrize("attribute", ["source_file", "source_uri"])
def test_any_source_gives_a_file_of_its_own_inside_the_folder(tmp_path, outside, attribute):
    expected = {
        "../sentinel.nc": "sentinel.nc",
        "x/../../../sentinel.nc": "sentinel-2.nc",
        f"{outside}/sentinel.nc": f"{outside}/sentinel.nc"[1:],
        "s3://bucket/%2e%2e%2F%2E%2E%2f..%2F../new.nc": "new.nc",
        "%2e%2e/local.nc": "%2e%2e/local.nc",
        "s3://bucket/a%00b.nc": "s3:/bucket/a_b.nc",
        "..\0/nul.nc": ".._/nul.nc",
        "file:///../url.nc#mode=nczarr,file": "url.nc#mode=nczarr,file",
        "..": "row-000008.nc",
        "...gz": "...gz",
        "both": "both-2",
        "both/inner.nc.GZ": "both/inner.nc",
        "é" * 200 + ".nc": "é" * 126 + ".nc",
        "é" * 201 + ".nc": "é" * 125 + "-2.nc",
        "d/" * 200_000 + "deep.nc": "deep.nc",
    }
    cli("export", table_from(tmp_path / "t", expected, attribute), outside / "a/b/out")
    names = expected.values()
    assert numbers_in(outside / "a/b/out") == {name: row for row, name in enumerate(names)}


def test_no_mix_of_awkward_pieces_loses_a_row(tmp_path, outside):
    pieces = ["..", ".", "/", "/", "a", "-2", ".gz", ".nc", "%2e", "%2F", "\0", "\\", "n" * 250]
    chance = random.Random(0)
    sources = [
        chance.choice(["", "/", "s3://b/"]) + "".join(chance.choices(pieces, k=chance.randrange(8)))
        for _ in range(150)
    ]
    cli("export", table_from(tmp_path / "t", sources), outside / "a/b/out")
    assert sorted(numbers_in(outside / "a/b/out").values()) == list(range(len(sources)))


@pytest.mark.parametrize(
    ("link", "target"),
    [("sub", ".."), ("sub", "../absent"), ("top.nc", "../sentinel.nc"), ("top.nc", "../absent")],
)
def test_a_link_in_the_folder_is_not_followed(tmp_path, outside, link, target):
    out = outside / "a/b/out"
    out.mkdir()
    (out / link).symlink_to(target)
    table = table_from(tmp_path / "t", ["first.nc", "sub/new.nc", "top.nc"])
    assert f"{out / link} is in the way" in fail("export", table, out)
    assert os.listdir(out) == [link]


def test_a_killed_export_leaves_only_whole_files_under_their_names(tmp_path):
    table = make_table(tmp_path, [6], length=2_000_000)
    cut_short = 0
    for attempt in range(20):
        out = tmp_path / f"out{attempt}"
        out.mkdir()
        command = [BIN / "lance-nd", "export", table, out, "--jobs", "2"]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, start_new_session=True) as export:
            while len(os.listdir(out)) <= attempt % 4 and export.poll() is None:
                pass
            if export.returncode is None:
                os.killpg(export.pid, signal.SIGKILL)
        for path in out.glob("[!.]*"):
            assert path.read_bytes() == (tmp_path / "in" / path.name).read_bytes()
        cut_short += any(out.glob(".*.part"))
        if cut_short == 3:
            return
    assert cut_short, "no kill came while a file was being written"
