"""A cube does not depend on whether its files are stored in parts."""

import numpy as np
import pytest
import xarray as xr
from api_support import open_rows

import lance_nd
from grid_files import SPLIT_BYTES, part_labels, write_grid
from small_files import times, write


def tables(folder, files, split_bytes):
    lance_nd.ingest(files, folder / "whole")
    lance_nd.ingest(files[::-1], folder / "split", split_bytes=split_bytes)
    assert len(part_labels(folder / "split")) > 2 * len(files)
    return folder / "whole", folder / "split"


@pytest.fixture(scope="module")
def grids(tmp_path_factory):
    folder = tmp_path_factory.mktemp("grids")
    files = [write_grid(folder / f"{number}.nc", number) for number in range(3)]
    return files, *tables(folder, files, SPLIT_BYTES)


@pytest.mark.parametrize("options", [{}, {"decode_cf": False}, {"mask_and_scale": False}], ids=str)
def test_split_variables(grids, options):
    files, *uris = grids
    loaded = [xr.load_dataset(file, **options) for file in files]
    expected = xr.concat(loaded, "time", data_vars="all")
    index = {"time": slice(3, None, 4), "lat": [0, 3, 4, 12], "lon": slice(3, 15)}
    for uri in uris:
        cube = open_rows(uri, concat_dim="time", cache=False, **options)
        xr.testing.assert_equal(cube, expected)
        xr.testing.assert_equal(cube.isel(index), expected.isel(index))


def test_a_split_static_variable_is_compared(grids):
    for uri in grids[1:]:
        with pytest.raises(ValueError, match=r"0.nc.*1.nc.*the values of 'depth' differ"):
            open_rows(uri)


def test_split_coordinates(tmp_path):
    def file(day, first, count):
        x = first + np.arange(float(count))
        variables = {"x": ("x", x), "land": ("x", x % 3), "v": ("time x", [x + day])}
        return write(tmp_path / f"{day}-{first}.nc", time=times([day]), **variables)

    files = [file(day, *tile) for day in (1, 2) for tile in [(0, 200), (200, 200), (400, 300)]]
    for uri in tables(tmp_path, files, 2048):
        cube, x = open_rows(uri), np.arange(700.0)
        np.testing.assert_array_equal(cube.x, x)
        np.testing.assert_array_equal(cube.land, x % 3)
        np.testing.assert_array_equal(cube.v, [x + 1, x + 2])
