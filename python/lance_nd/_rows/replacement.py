"""The row that takes the place of another."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .. import _native
from .rows import NdRecordBatch

if TYPE_CHECKING:
    import xarray as xr


def replacement(data: xr.Dataset | NdRecordBatch) -> _native.Row:
    if isinstance(data, NdRecordBatch):
        return data._row
    import xarray as xr

    if not isinstance(data, xr.Dataset):
        raise TypeError(f"a {type(data).__name__} is not an xarray.Dataset or an NdRecordBatch")
    # The row keeps its own, and an export must not take these for attributes of the file.
    own = data.copy()
    own.attrs = {key: data.attrs[key] for key in data.attrs if key not in _native.SOURCE_ATTRIBUTES}
    return NdRecordBatch.from_xarray(own)._row
