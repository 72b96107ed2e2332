"""No answer depends on whether a file is stored in parts, or on where those lie."""

import bz2
import gzip
import shutil

import lance
import numpy as np
import pytest
import xarray as xr

import lance_nd
from grid_files import SPLIT_BYTES, part_labels, write_grid
from netcdf_compare import assert_same_netcdf
from netcdf_kinds import write_kinds
from programs import cli, succeed
from small_files import selected

STORAGE = [
    {"file_format": "NETCDF3_CLASSIC"},
    {"zlib": True, "shuffle": True, "chunksizes": (2, 5, 6)},
    {"zlib": True, "shuffle": False, "fletcher32": True, "chunksizes": (1, 13, 17)},
    {"file_format": "NETCDF3_64BIT_DATA"},
    {"zlib": True, "chunksizes": (6, 4, 4)},
]

REARRANGEMENTS = {
    "as written": lambda uri: None,
    "raw": lambda uri: None,
    "with stats added later": lambda uri: cli("add-stats", uri),
    "clustered": lambda uri: cli("compact", uri, "--cluster", "--target-size", "30kB"),
    "sorted": lambda uri: cli("compact", uri, "--sort-by", "nd_max(sst)"),
    "compacted by Lance": lambda uri: lance.dataset(uri).optimize.compact_files(),
}

PREDICATES = [
    "id = 2",
    "nd_max(sst) > 102",
    "nd_any(sst > 103)",
    "nd_all(sst < 102)",
    "NOT nd_any(sst = 101.5)",
    "nd_count(sst IS NULL) % 2 = 0",
    "nd_count(ice > 1.2 AND flag = 1 AND lat > 0) % 3 = 0",
    "nd_any(sst > 100 AND depth > 2500)",
    "nd_min(ice) < 0.52 AND nd_min(seen) > '2000-01-10'",
    "nd_any(seen > '2000-01-20' AND time < '2000-01-21')",
    "array_has(sst.values, 102.5)",
    "sst IS NOT NULL AND sst.attrs.units = 'degC' AND id > 2",
]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("grids")
    return [write_grid(folder / f"{n}.nc", n, **storage) for n, storage in enumerate(STORAGE)]


@pytest.fixture(scope="module", params=REARRANGEMENTS)
def split(request, files, tmp_path_factory):
    uri, name = tmp_path_factory.mktemp("split") / "t", request.param
    lance_nd.ingest(
        files, uri, raw=name == "raw", stats="stats" not in name, split_bytes=SPLIT_BYTES
    )
    REARRANGEMENTS[name](uri)
    assert min(count for _, _, count in part_labels(uri)) > 10
    return lance_nd.open(uri)


@pytest.fixture(scope="module")
def whole(split, files, tmp_path_factory):
    uri = tmp_path_factory.mktemp("whole") / "t"
    lance_nd.ingest(files, uri, raw=split.is_raw)
    assert part_labels(uri) == [None] * len(files)
    return lance_nd.open(uri)


def test_a_file_counts_once(whole, split, files):
    assert split.variables() == whole.variables()
    assert split.count_rows() == split.info()["rows"] == len(files)
    assert split.history()[-1]["rows"] == len(files)
    assert split.verify()["ok"]


def test_predicates_find_the_same_files(whole, split, request):
    for predicate in PREDICATES:
        expected = selected(whole, predicate)
        assert 0 < len(expected) < len(STORAGE), predicate
        assert selected(split, predicate) == expected, predicate
    # Stats that Lance has rewritten are not trusted, and prune nothing.
    kept = 5 if "Lance" in request.node.name else 3
    assert split.count_rows(prune="sst.values > 102") == kept
    by_heat = split.query(["id"], order_by="sst.max DESC").read_all()
    assert by_heat["id"].to_pylist() == [4, 3, 2, 1, 0]


@pytest.mark.parametrize(
    ("select", "where"),
    [
        (["time", "lat", "lon", "sst", "id"], "sst > 29"),
        (["depth", "ice", "seen"], "flag = 3 AND depth < 500"),
        (["sst", "flag"], None),
        (["depth", "lat"], None),
    ],
)
def test_queries_give_the_same_points(whole, split, select, where):
    expected, found = (t.query(select, where, order_by="id").read_all() for t in (whole, split))
    assert len(expected) > 0
    assert found.equals(expected)


@pytest.mark.parametrize(
    "index", [..., (5, 12, 16), np.s_[1:5, ::4, 3:15:5], np.s_[:, 6, 8], np.s_[::-2, 0:0]]
)
def test_slices_are_the_same(whole, split, index):
    for name in ("sst", "ice", "seen"):
        expected, found = (t.read(name, index, order_by="id") for t in (whole, split))
        np.testing.assert_array_equal(found, expected, strict=True)


def test_rows_are_the_same(whole, split):
    for expected, found in zip(*(t.scan(order_by="id") for t in (whole, split)), strict=True):
        xr.testing.assert_identical(found.to_xarray(), expected.to_xarray())
    expected, found = (cli("scan", t.uri, "--order-by", "id") for t in (whole, split))
    assert found == expected
    expected, found = (xr.open_dataset(t, engine="lance_nd", filter="id=1") for t in (whole, split))
    xr.testing.assert_identical(found, expected)


def test_export_gives_the_files_back(split, files, tmp_path):
    assert split.export(tmp_path)["files_written"] == len(files)
    for file in files:
        assert_same_netcdf(file, tmp_path / file.name)


def test_a_scanned_row_can_be_written_elsewhere(split, files, tmp_path):
    lance_nd.ingest(files[0], tmp_path / "t", raw=split.is_raw)
    with lance_nd.append(tmp_path / "t") as writer:
        writer.write(list(split.scan(filter="id = 1")))
    writer.table.export(tmp_path / "out")
    assert_same_netcdf(files[1], tmp_path / "out/1.nc")


def test_another_split_is_no_difference(files, tmp_path):
    lance_nd.ingest(files, tmp_path / "t")
    for size in (SPLIT_BYTES, 3 * SPLIT_BYTES):
        lance_nd.ingest(files, tmp_path / "t", "overwrite", split_bytes=size)
        difference = lance_nd.open(tmp_path / "t").diff(1)
        assert (difference["added"], difference["removed"], difference["changed"]) == ([], [], [])


@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize("size", [1, 200])
def test_every_kind_of_file_survives_a_split(tmp_path, raw, size):
    kinds = write_kinds(tmp_path / "in")
    for name, split_bytes in (("whole", None), ("split", size)):
        lance_nd.ingest(kinds, tmp_path / name, raw=raw, split_bytes=split_bytes)
    assert sum(label is not None for label in part_labels(tmp_path / "split")) > len(kinds)
    assert succeed("scan", tmp_path / "split", "--json") == succeed(
        "scan", tmp_path / "whole", "--json"
    )
    lance_nd.open(tmp_path / "split").export(tmp_path / "out")
    for file in kinds:
        if file.suffix == ".nc":
            assert_same_netcdf(file, tmp_path / "out" / file.name)


def test_real_files_survive_a_split(shared_data, tmp_path):
    real = sorted(shared_data.rglob("*.nc"), key=lambda path: path.stat().st_size)[::-25][:12]
    (tmp_path / "in").mkdir()
    files = [shutil.copy(path, tmp_path / f"in/{n}.nc") for n, path in enumerate(real)]
    lance_nd.ingest(files, tmp_path / "t", split_bytes=65536)
    assert any(part_labels(tmp_path / "t"))
    lance_nd.open(tmp_path / "t").export(tmp_path / "out")
    for file in files:
        assert_same_netcdf(file, tmp_path / "out" / file.name)


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress])
def test_a_compressed_file_is_split_too(files, tmp_path, compress):
    for number in (0, 1):
        (tmp_path / f"{number}.nc").write_bytes(compress(files[number].read_bytes()))
    cli("create", tmp_path / "*.nc", tmp_path / "t", "--split-size", SPLIT_BYTES)
    assert all(part_labels(tmp_path / "t"))
    cli("export", tmp_path / "t", tmp_path / "out")
    for file in files[:2]:
        assert_same_netcdf(file, tmp_path / "out" / file.name)


def test_one_file_spreads_over_a_cluster(client, files, tmp_path):
    lance_nd.ingest(files[1], tmp_path / "t", split_bytes=SPLIT_BYTES, client=client)
    assert lance_nd.open(tmp_path / "t").num_fragments > 3
    lance_nd.sync(files, tmp_path / "t", split_bytes=SPLIT_BYTES, client=client)
    table = lance_nd.open(tmp_path / "t")
    table.compact(30_000, client=client)
    assert table.verify(client=client)["ok"]
    table.export(tmp_path / "out", "nd_any(sst > 101)", client=client)
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == [f.name for f in files[1:]]
    for file in files[1:]:
        assert_same_netcdf(file, tmp_path / "out" / file.name)


def test_lance_sees_parts_with_their_coordinates(files, tmp_path):
    lance_nd.ingest(files[1], tmp_path / "t", split_bytes=SPLIT_BYTES)
    rows = lance.dataset(tmp_path / "t").to_table(["sst", "lat", "lon"]).to_pylist()
    expected = xr.load_dataset(files[1])["sst"]
    tiles = [row for row in rows[1:] if row["sst"]]
    assert sum(len(row["sst"]["values"]) for row in tiles) == expected.size
    for row in tiles:
        start, sizes = row["sst"]["attrs"]["lance_nd_part"], row["sst"]["dim_sizes"]
        part = expected[tuple(slice(at, at + n) for at, n in zip(start, sizes, strict=True))]
        np.testing.assert_array_equal(np.array(row["sst"]["values"], "f4"), part.values.ravel())
        assert row["lon"]["values"] == part["lon"].values.tolist()
