"""The tables that each release wrote open whole, and can be kept up."""

import collections
import functools
import shutil
import subprocess
from pathlib import Path

import lance
import pyarrow as pa
import pytest
import xarray as xr
from releases import ARCHIVE, RELEASES, contents_of, sources_in_place

import lance_nd
from netcdf_compare import assert_same_netcdf

CONTENTS = {release: contents_of(release) for release in RELEASES}
TABLES = [(release, name) for release in RELEASES for name in CONTENTS[release].VERSIONS]
each_table = pytest.mark.parametrize(
    ("release", "name"), TABLES, ids=[f"{release.name}-{name}" for release, name in TABLES]
)

# Of a version with thousands of like rows, all are named, and this many compared in full.
MOST_ROWS_IN_FULL = 32


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    @functools.cache
    def unpack(release):
        folder = tmp_path_factory.mktemp(release.name)
        subprocess.run(["tar", "-xf", release / ARCHIVE, "-C", folder], check=True)
        return folder

    return unpack


def check_datasets(table, expected):
    for row, dataset in zip(table.scan(), expected, strict=True):
        found = row.to_xarray()
        xr.testing.assert_identical(found, dataset)
        assert list(found.dtypes.items()) == list(dataset.dtypes.items())


def check_files(table, expected, sources, out):
    names = [Path(row.attrs["source_file"]).name for row in table.scan(project=[])]
    order = sorted if isinstance(expected, set) else list
    assert order(names) == [file.rpartition("/")[2] for file in order(expected)]
    chosen = {Path(file).name: file for file in order(expected)[-MOST_ROWS_IN_FULL:]}
    filter = " OR ".join(f"__global_attrs__.source_file LIKE '%/{name}'" for name in chosen)
    assert table.export(out, filter)["files_written"] == len(chosen)
    for name, file in chosen.items():
        assert_same_netcdf(sources / file, out / name)


def as_text(values):
    """Unlike Arrow's equality, this takes NaN for NaN."""
    return values.to_string(
        window=len(values), container_window=len(values), element_size_limit=10**6
    )


def check_against_pylance(table):
    stored = lance.dataset(table.uri, version=table.version).to_table()
    assert stored.num_rows == table.count_rows()
    columns = {
        field.name: field.metadata.get(b"lance_nd:name", field.name.encode()).decode()
        for field in stored.schema
        if pa.types.is_struct(field.type) and field.type.get_field_index("dim_sizes") >= 0
    }
    for position, row in enumerate(table.scan(limit=MOST_ROWS_IN_FULL)):
        cells = ((name, stored[column][position]) for column, name in columns.items())
        theirs = {name: cell for name, cell in cells if cell.is_valid}
        assert sorted(theirs) == sorted(row.keys())
        for name, cell in theirs.items():
            assert tuple(cell["dim_sizes"].as_py()) == row[name].shape
            ours, values = row[name].values, cell["values"].values
            assert ours.equals(values) or as_text(ours) == as_text(values), name


def check_rows(table, expected, contents, sources, out):
    if set(expected) <= set(contents.DATASETS):
        check_datasets(table, [contents.DATASETS[key] for key in expected])
    else:
        check_files(table, expected, sources, out)
    check_against_pylance(table)
    described = table.describe()
    names = collections.Counter(name for row in table.scan() for name in row.keys())  # noqa: SIM118
    assert described["rows"] == table.count_rows()
    assert {name: one["rows"] for name, one in described["variables"].items()} == names


@each_table
def test_every_version_holds_what_was_written(release, name, unpacked, tmp_path):
    contents, sources = CONTENTS[release], unpacked(release)
    versions = contents.VERSIONS[name]
    table = lance_nd.open(shutil.copytree(sources / name, tmp_path / name))
    assert [(entry["version"], entry["operation"], entry["rows"]) for entry in table.history()] == [
        (version, operation, len(rows)) for version, (operation, rows) in versions.items()
    ]
    assert table.tags() == contents.TAGS.get(name, {})
    report = table.verify(all_versions=True)
    assert (report["problems"], report["files_without_checksums"]) == ([], 0)
    for version, (_, rows) in versions.items():
        check_rows(table.checkout(version), rows, contents, sources, tmp_path / str(version))


@pytest.mark.filterwarnings("ignore:overflow encountered")  # xarray's, on extreme packing.
@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)
def test_the_records_still_lead_to_the_same_datasets(release, unpacked, tmp_path):
    contents, sources = CONTENTS[release], unpacked(release)
    for name, files in contents.AS_IN_XARRAY.items():
        for file in files:
            filter = f"__global_attrs__.source_file = '{file}'"
            found = xr.load_dataset(sources / name, engine="lance_nd", filter=filter)
            found.attrs = {k: v for k, v in found.attrs.items() if not k.startswith("source_")}
            xr.testing.assert_identical(found, xr.load_dataset(sources / file))
    for name, (filter, dataset) in contents.EXPORTED.items():
        lance_nd.open(sources / name).export(tmp_path / name, filter)
        xr.testing.assert_identical(xr.load_dataset(*(tmp_path / name).iterdir()), dataset)
    for name, (filter, whole) in contents.JOINED.items():
        xr.testing.assert_identical(
            xr.load_dataset(sources / name, engine="lance_nd", filter=filter), whole
        )


@each_table
def test_the_table_can_be_kept_up(release, name, unpacked, tmp_path):
    contents, sources = CONTENTS[release], unpacked(release)
    versions, tags = contents.VERSIONS[name], contents.TAGS.get(name, {})
    path = shutil.copytree(sources / name, tmp_path / name)
    new = xr.Dataset({"TEMP": ("level", [4.5]), "newcomer": ("level", [1])})
    for file in ("a.nc", "b.nc"):
        new.to_netcdf(tmp_path / file)
    lance_nd.ingest(tmp_path / "*.nc", path, mode="append")
    table = lance_nd.open(path)
    assert table.delete("__global_attrs__.source_file LIKE '%/a.nc'") == 1
    assert table.compact()["fragments_removed"] > 1
    assert table.read("newcomer", filter="newcomer IS NOT NULL").tolist() == [[1]]
    assert table.delete("newcomer IS NOT NULL") == 1
    table.cleanup_old_versions(keep=1)

    assert [version for version, _ in table.versions()] == [*sorted(tags.values()), table.version]
    assert table.verify(all_versions=True)["problems"] == []
    check_rows(table, versions[max(versions)][1], contents, sources, tmp_path / "latest")
    for tag, version in tags.items():
        check_rows(table.checkout(tag), versions[version][1], contents, sources, tmp_path / tag)


@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)
def test_a_sync_knows_the_sources_and_those_withheld(release):
    contents = CONTENTS[release]
    with sources_in_place(release) as folder:
        for name, (files, *counts) in contents.SYNCS.items():
            plan = lance_nd.sync(folder / files, folder / name, dry_run=True)
            assert [plan[key] for key in ("unchanged", "withheld", "added")] == counts, name
            assert plan["changed"] == plan["deleted"] == 0
