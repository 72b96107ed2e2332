"""Tables to correct, and what their exports and pylance say afterwards."""

import tempfile
from pathlib import Path

import lance
import netCDF4
import numpy as np

import lance_nd
from programs import cli
from small_files import write


def write_profile(path, number, temp=(1.5, 2.5, 3.5), units="degC", **more):
    return write(
        path,
        {"platform": f"p{number}", "licence": "none"},
        depth=("depth", np.arange(len(temp), dtype="f4") * 10, {"units": "m"}),
        temp=("depth", np.array(temp, "f4"), {"units": units, "long_name": "temperature"}),
        **more,
    )


def table_of(folder, *options):
    """From the files in `folder`/in."""
    cli("sync", folder / "in", folder / "t.lance", *options)
    return lance_nd.open(folder / "t.lance")


def profiles(folder, count=3, *options):
    for number in range(count):
        write_profile(folder / f"in/{number}.nc", number, np.array([1.5, 2.5, 3.5]) + number)
    return table_of(folder, *options)


def exported(table):
    """The folder with the files of the latest version. Each version must be sound for pylance."""
    uri = Path(table.uri)
    assert cli("verify", uri, "--all-versions")["problems"] == []
    for entry in lance.dataset(uri).versions():
        theirs = lance.dataset(uri, version=entry["version"])
        theirs.validate()
        assert theirs.to_table().num_rows == theirs.count_rows()
    folder = Path(tempfile.mkdtemp(dir=uri.parent))
    cli("export", uri, folder)
    return folder


def content(path, name):
    """The type, the values as netCDF4 decodes them, and the attributes."""
    with netCDF4.Dataset(path) as file:
        variable = file[name]
        return variable.dtype, variable[...].tolist(), variable.__dict__


def dataset(table, position):
    return list(table.scan())[position].to_xarray()


def data_bytes(table):
    return sum(path.stat().st_size for path in Path(table.uri).glob("data/*"))


def holds_bytes(table, secret):
    return any(secret in p.read_bytes() for p in Path(table.uri).rglob("*") if p.is_file())
