"""Tables are about as small as deflated files."""

import subprocess

import lance
import netCDF4
import numpy as np
import pytest
import xarray as xr

import lance_nd
from tables import files_in


def table_bytes(source, uri):
    lance_nd.ingest(source, uri)
    return sum(map(len, files_in(uri).values()))


@pytest.mark.parametrize("offset", [273.15, -14])
@pytest.mark.parametrize(("dtype", "most"), [("f4", 1.05), ("f8", 1.06)])
def test_packed_grids_take_the_space_of_their_files(tmp_path, dtype, most, offset):
    y, x = np.meshgrid(np.linspace(0, 3, 720), np.linspace(0, 3, 1440), indexing="ij")
    noise = 5 * np.random.default_rng(0).standard_normal(y.shape)
    packed = (2800 * np.sin(y) ** 2 + 200 * np.sin(8 * x) + noise).round().astype("i2")
    packed[np.sin(5 * x + 1) * np.sin(3 * y) > 0.3] = -32768
    with netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
        dims = [file.createDimension(*dim) for dim in zip("yx", packed.shape, strict=True)]
        sst = file.createVariable("sst", "i2", dims, "zlib", fill_value=-32768)
        sst[:] = packed
        sst.scale_factor, sst.add_offset = np.array([0.01, offset], dtype)
    uri = tmp_path / "t.lance"
    assert table_bytes(tmp_path / "a.nc", uri) < most * (tmp_path / "a.nc").stat().st_size
    theirs = lance.dataset(uri).to_table()["sst"][0]["values"].values.to_numpy()
    wanted = np.where(packed == -32768, np.nan, packed * 0.01 + offset)
    np.testing.assert_allclose(theirs, wanted.ravel(), atol=1e-4)
    np.testing.assert_equal(lance_nd.open(uri).read("sst", (..., 9))[0], theirs[9::1440])


@pytest.mark.parametrize(
    ("pattern", "most"),
    [("nemo_*", 1), ("SS_AMSR2*", 1.1), ("SS_MODIS*", 1.1), ("IMOS_OceanCurrent*", 1.2)],
)
def test_real_grids_are_about_as_small_as_a_deflated_copy(tmp_path, shared_data, pattern, most):
    (path,) = (shared_data / "mixed").glob(pattern)
    subprocess.run(["nccopy", "-d4", "-s", path, tmp_path / "copy.nc"], check=True)
    smaller = min(file.stat().st_size for file in (path, tmp_path / "copy.nc"))
    assert table_bytes(path, tmp_path / "t.lance") < most * smaller


@pytest.mark.parametrize(("rows", "is_plain"), [(1000, True), (150, False)])
def test_a_long_dictionary_is_compressed_only_where_that_gains_much(tmp_path, rows, is_plain):
    values = (np.random.default_rng(0).integers(1000, 21_000, (rows, 900)) / 1000).astype("f4")
    uri = tmp_path / "t.lance"
    with lance_nd.create(uri) as writer:
        for row in values:
            writer.write(xr.Dataset({"temp": ("z", row)}))
    entries = np.unique(values)[:1000].tobytes()
    assert any(entries in data for data in files_in(uri).values()) == is_plain
    theirs = lance.dataset(uri).to_table()["temp"].combine_chunks().field("values")
    np.testing.assert_equal(theirs.flatten().to_numpy(), values.ravel())
