"""The compression filters work without HDF5's plugins, and agree with them."""

import os

import h5py
import hdf5plugin
import netCDF4
import numpy as np
import pytest
import xarray as xr

from filtered_files import FILTERS, VALUES, assert_same_filtered, write_filtered
from netcdf_compare import assert_same_netcdf
from programs import cli, fail

# Importing netCDF4 sets that variable.
AS_FROM_A_SHELL = {"env": {k: v for k, v in os.environ.items() if k != "HDF5_PLUGIN_PATH"}}


def round_trip(source):
    table, folder = source.with_suffix(".lance"), source.parent / "out"
    cli("create", source, table, **AS_FROM_A_SHELL)
    cli("export", table, folder, **AS_FROM_A_SHELL)
    return xr.load_dataset(table, engine="lance_nd"), folder / source.name


def test_files_of_h5py_go_in_and_come_out(tmp_path):
    source = write_filtered(tmp_path / "a.h5")
    row, exported = round_trip(source)
    for name in FILTERS:
        np.testing.assert_array_equal(row[name], VALUES, name)
    assert_same_filtered(source, exported)


def test_files_of_netcdf4_go_in_and_come_out(tmp_path):
    names = ["bzip2", "zstd", "blosc_lz", "blosc_lz4", "blosc_lz4hc", "blosc_zlib", "blosc_zstd"]
    with netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
        file.createDimension("y", None)
        file.createDimension("x", 50)
        for name in names:
            variable = file.createVariable(name, "f8", ["y", "x"], name, chunksizes=[16, 50])
            variable[:] = VALUES[:30]
    row, exported = round_trip(tmp_path / "a.nc")
    assert_same_netcdf(tmp_path / "a.nc", exported)
    with netCDF4.Dataset(tmp_path / "a.nc") as before, netCDF4.Dataset(exported) as after:
        for name in names:
            np.testing.assert_array_equal(row[name], VALUES[:30], name)
            assert before[name].filters()[name.partition("_")[0]]
            assert after[name].filters() == before[name].filters()


@pytest.mark.parametrize("name", ["bzip2", "lzf", "lz4", "blosc_lz4", "zstd"])
@pytest.mark.parametrize("damage", ["cut", "too few values"])
def test_a_damaged_chunk_fails_its_file(tmp_path, name, damage):
    source = write_filtered(tmp_path / "a.h5", [name])
    with h5py.File(source, "r+") as file:
        chunk = file[name].id.read_direct_chunk((0, 0))[1][:-9]
        if damage == "too few values":
            small = file.create_dataset("s", data=VALUES[:16], chunks=(16, 32), **FILTERS[name])
            file.flush()
            chunk = small.id.read_direct_chunk((0, 0))[1]
        file[name].id.write_direct_chunk((0, 0), chunk)
    message = fail("create", source, tmp_path / "t", **AS_FROM_A_SHELL)
    assert "a.h5" in message and "damaged" in message


def test_another_filter_needs_its_plugin(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("v", data=VALUES, **hdf5plugin.Bitshuffle())
    assert "HDF5_PLUGIN_PATH" in fail(
        "create", tmp_path / "a.h5", tmp_path / "t", **AS_FROM_A_SHELL
    )
