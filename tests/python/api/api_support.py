"""What the tests of the Python package share."""

import numpy as np
import xarray as xr

import lance_nd
from lance_nd.engine import LanceNdBackend


def write(uri, *datasets, **options):
    with lance_nd.create(uri, **options) as writer:
        for dataset in datasets:
            writer.write(dataset)
    return writer.table


def open_rows(source, **options):
    return xr.open_dataset(source, engine=LanceNdBackend, **options)


def profile(name, temp=(1.0, 2.0), dtype="f8"):
    variables = {"temp": ("depth", np.array(temp, dtype), {"units": "K"})}
    return xr.Dataset(variables, {"depth": np.arange(len(temp))}, {"id": name})


def ids(table, **options):
    return [row.attrs["id"] for row in table.scan(**options)]


def assert_same_items(ours, theirs, where):
    """Unlike xarray's comparison, this also looks at order and types."""
    assert list(ours) == list(theirs), where
    for key, value in theirs.items():
        assert type(ours[key]) is type(value), (where, key, ours[key], value)
        assert getattr(ours[key], "dtype", 0) == getattr(value, "dtype", 0), (where, key)
        if not (np.isscalar(value) and ours[key] == value):
            np.testing.assert_equal(ours[key], value, err_msg=f"{where} {key}")


def assert_same_dataset(ours, theirs):
    ours, theirs = ours.compute(), theirs.compute()
    assert list(ours.variables) == list(theirs.variables)
    opaque = []
    for name, variable in theirs.variables.items():
        own = ours.variables[name]
        native = variable.dtype if variable.dtype.isnative else variable.dtype.newbyteorder("=")
        assert own.dtype in (variable.dtype, native), (name, own.dtype, variable.dtype)
        # xarray cannot compare arrays of arrays.
        if variable.size and isinstance(variable.values.flat[0], np.ndarray):
            np.testing.assert_equal(own.values.tolist(), variable.values.tolist())
            opaque.append(name)
    xr.testing.assert_identical(ours.drop_vars(opaque), theirs.drop_vars(opaque))
