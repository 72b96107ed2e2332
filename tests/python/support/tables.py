"""Small NetCDF files, and ways to look at a table through pylance."""

import lance
import netCDF4
import numpy as np

from programs import cli


def values_of(number, length):
    return np.random.default_rng(number).integers(2**30, size=length, dtype="i4").view("f4")


def write_file(path, number, *, file_format="NETCDF3_CLASSIC", length=5, names=("temp",)):
    """A file with the global attribute `id`, whose values do not compress."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with netCDF4.Dataset(path, "w", format=file_format) as file:
        file.id = np.int32(number)
        file.createDimension("level", length)
        for name in names:
            variable = file.createVariable(name, "f4", ("level",))
            variable.units = "K"
            variable[:] = values_of(number, length)
    return path


def make_table(folder, counts, *options, **contents):
    """A table with one fragment for each count, and rows numbered from 0."""
    table = folder / "t.lance"
    first = 0
    for count in counts:
        files = [
            write_file(folder / f"in/{n:04}.nc", n, **contents) for n in range(first, first + count)
        ]
        cli("append" if first else "create", *files, table, *options)
        first += count
    return table


def our_ids(table, *options):
    return [row["attrs"]["id"] for row in cli("scan", table, "--project", "", *options)]


def ids_of_files(all_attrs):
    """From the global attributes of Lance's rows. A split file must have all its parts."""
    labels = [attrs.get("lance_nd_part") or [0, 0, 1] for attrs in all_attrs]
    found = {tuple(label) for label in labels}
    assert found == {(group, n, count) for group, _, count in found for n in range(count)}
    return [attrs["id"] for attrs, label in zip(all_attrs, labels, strict=True) if label[1] == 0]


def lance_ids(table, version=None):
    """Also has pylance validate the version and read all of it."""
    dataset = lance.dataset(table, version=version)
    dataset.validate()
    return ids_of_files(dataset.to_table()["__global_attrs__"].to_pylist())


def assert_lance_agrees(table):
    """In every version, pylance sees our rows in our order."""
    versions = [entry["version"] for entry in cli("versions", table)]
    assert [entry["version"] for entry in lance.dataset(table).versions()] == versions
    for version in versions:
        assert lance_ids(table, version) == our_ids(table, "--at", version)


def files_in(folder):
    return {
        path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }


def flip_a_bit_in(data_file):
    """In the first row's values, wherever those lie: pages are written as they are finished."""
    pages = lance.file.LanceFileReader(str(data_file)).metadata().columns[0].pages
    content = bytearray(data_file.read_bytes())
    content[pages[0].buffers[1].position] ^= 1
    data_file.write_bytes(content)
