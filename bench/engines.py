"""Imports an engine with all that it would otherwise import later, on the clock."""

import functools
import importlib
import pkgutil
from typing import Any


@functools.cache
def xarray() -> Any:
    import xarray

    # The first array makes xarray look for Dask and the like, and the first file for its engines.
    xarray.Dataset({"a": ("x", [0.0])}, {"x": [0]})
    xarray.backends.list_engines()
    return xarray


def _arrow() -> None:
    for name in ("numpy.ma", "pyarrow.compute", "pyarrow.dataset"):
        importlib.import_module(name)
    importlib.import_module("pyarrow").array([0]).to_numpy()  # Imports pandas.


@functools.cache
def lance_nd() -> Any:
    import lance_nd

    _arrow()
    for module in pkgutil.walk_packages(lance_nd.__path__, "lance_nd."):
        if not module.name.endswith("__main__"):
            importlib.import_module(module.name)
    return lance_nd


@functools.cache
def pylance() -> Any:
    import lance

    _arrow()
    return lance
