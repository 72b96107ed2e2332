"""An untouched variable keeps its packing in an export, however decoding has rounded its values."""

import itertools

import netCDF4
import numpy as np
import pytest

import lance_nd
from netcdf_compare import assert_same_netcdf
from small_files import write

NUMBERS = {
    "i2": [1, -7, 32767],
    "i4": [1, 12345, 2**24 + 1],
    "f4": [1e-44, 1.3e-40, 2e-38, 0.1, 1e7],
    "f8": [3.5e-323, 1.3e-310, 1e-44, 0.1],
}
SCALES = [np.float32(0.3), 0.3, 1 / 3, np.float32(1.7e-5), 1.37e-8, np.float32(1e-42), -3.3]
OFFSETS = [{}, {"add_offset": np.float32(0.7)}, {"add_offset": -1e-3}]
MEANINGS = {
    "numbers": {},
    "numbers with a fill value": {"_FillValue": np.nan},
    "times": {"units": "seconds since 2000-01-01"},
    "a model's times": {"units": "seconds since 2000-01-01", "calendar": "noleap"},
    "durations": {"units": "seconds", "dtype": "timedelta64[ns]"},
}


@pytest.mark.parametrize("meaning", MEANINGS)
def test_each_packed_number_comes_back_packed(tmp_path, meaning):
    # One number each, since a variable with any inexact one is not checked for changes.
    variables = {}
    for (dtype, numbers), scale, offset in itertools.product(NUMBERS.items(), SCALES, OFFSETS):
        attrs = {"scale_factor": scale} | offset | MEANINGS[meaning]
        if "_FillValue" in attrs:
            attrs["_FillValue"] = np.array(np.nan if dtype[0] == "f" else -99, dtype)
        for number in numbers:
            variables[f"v{len(variables)}"] = ("x", np.array([number], dtype), attrs)
    path = write(tmp_path / "a.nc", **variables)
    lance_nd.ingest(path, tmp_path / "t.lance")
    lance_nd.open(tmp_path / "t.lance").export(tmp_path / "out")
    with netCDF4.Dataset(tmp_path / "out/a.nc") as file:
        unpacked = [name for name in variables if "scale_factor" not in file[name].ncattrs()]
    assert [variables[name][1:] for name in unpacked] == []
    assert_same_netcdf(tmp_path / "out/a.nc", path)
