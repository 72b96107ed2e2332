"""A fill value is found among the stored numbers, whatever type they decode to."""

import numpy as np
import pytest
import xarray as xr

import lance_nd
from netcdf_compare import assert_same_netcdf
from small_files import points, write


@pytest.mark.parametrize(
    ("dtype", "fill", "neighbour"),
    [
        ("i4", -2147483647, -2147483646),
        ("i4", -2147483648, -2147483647),
        ("u4", 4294967295, 4294967294),
        ("i8", -9223372036854775806, -9223372036854775805),
        ("f8", 1e20, 1.000000001e20),
    ],
)
def test_a_float32_scale_hides_no_fill_value(tmp_path, dtype, fill, neighbour):
    attrs = {"scale_factor": np.float32(0.5), "_FillValue": np.array(fill, dtype)}
    path = write(tmp_path / "a.nc", v=("x", np.array([2, fill, neighbour], dtype), attrs))
    lance_nd.ingest(path, tmp_path / "t.lance")
    table = lance_nd.open(tmp_path / "t.lance")
    assert points(table, "v") == [1, None, pytest.approx(neighbour / 2)]
    for row in (next(table.scan()).to_xarray(), xr.load_dataset(table.uri, engine="lance_nd")):
        assert row["v"].isnull().values.tolist() == [False, True, False]
    table.export(tmp_path / "out")
    assert_same_netcdf(tmp_path / "out/a.nc", path)
