"""The row that takes the place of another."""

from __future__ import annotations

import json
import pickle
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from .. import _native
from .._errors import InvalidArgumentError
from .._values.to_numpy import attributes, same_arrays
from .rows import NdRecordBatch

if TYPE_CHECKING:
    import xarray as xr

_STORAGE_KEYS = ("dtype", "scale_factor", "add_offset", "_FillValue", "units", "calendar")


def replacement(data: xr.Dataset | NdRecordBatch, old: NdRecordBatch | None) -> _native.Row:
    """`old` is the row to replace, unless the filter picks none."""
    if isinstance(data, NdRecordBatch):
        return data._row
    import xarray as xr

    if not isinstance(data, xr.Dataset):
        raise TypeError(f"a {type(data).__name__} is not an xarray.Dataset or an NdRecordBatch")
    # The row keeps its own, and an export must not take these for attributes of the file.
    own = _without_source(data)
    new = NdRecordBatch.from_xarray(own)._row
    if old is None or not old._row.record or "xarray" in json.loads(old._row.record):
        return new
    if edited := _in_the_same_file(old, own, new):
        return edited
    if grouped := [variable.name for variable in old._row.variables if "/" in variable.name]:
        raise InvalidArgumentError(
            f"the row has groups, and this dataset would take the place of {grouped[0]} too; "
            "change only values and attributes, or use update, rename and drop"
        )
    return new


def _without_source(dataset: xr.Dataset) -> xr.Dataset:
    own = dataset.copy()
    own.attrs = {k: v for k, v in dataset.attrs.items() if k not in _native.SOURCE_ATTRIBUTES}
    return own


def _structure(dataset: xr.Dataset) -> tuple[object, ...]:
    """All that a row's values and attributes do not tell."""

    def unusual(attrs: dict[Any, Any]) -> str:
        plain = (str, int, float, np.number, np.ndarray)
        return repr({k: v for k, v in attrs.items() if type(v) is bool or not isinstance(v, plain)})

    return unusual(dataset.attrs), {
        name: (
            (variable.dims, variable.shape, variable.dtype, name in dataset.coords),
            unusual(variable.attrs),
            type(variable.values.flat[0]) if variable.size else None,  # Tells the calendar.
        )
        for name, variable in dataset.variables.items()
    }


def _asks_for_other_storage(old: xr.Variable, new: xr.Variable) -> bool:
    """Arithmetic in xarray clears `.encoding`, which asks for nothing."""
    given = (key for key in _STORAGE_KEYS if key in new.encoding)
    return any(str(new.encoding[key]) != str(old.encoding.get(key)) for key in given)


def _in_the_same_file(
    old: NdRecordBatch, dataset: xr.Dataset, new: _native.Row
) -> _native.Row | None:
    """The old row with the dataset's changes, if its file can take them. It keeps its record."""
    shown = _without_source(old.to_xarray())
    dropped = [name for name in shown.data_vars if name not in dataset.variables]
    kept = shown.drop_vars(dropped)
    if _structure(kept) != _structure(dataset) or any(
        _asks_for_other_storage(kept.variables[name], variable)
        for name, variable in dataset.variables.items()
    ):
        return None
    unedited = NdRecordBatch.from_xarray(kept)._row
    before, after = ({one.name: one for one in row.variables} for row in (unedited, new))
    variables = []
    for stored in old._row.variables:
        if stored.name in dropped:
            continue
        values, attrs = stored.values, stored.attrs
        if edited := after.get(stored.name):
            attrs = _with_changes(attrs, before[stored.name].attrs, edited.attrs)
            if not same_arrays(pa.array(before[stored.name].values), pa.array(edited.values)):
                values = edited.values
                if stored.raw or edited.values.type != stored.values.type:
                    return None
        variables.append(
            _native.Variable(stored.name, stored.dims, stored.shape, values, attrs, stored.raw)
        )
    attrs = _with_changes(old._row.attrs, unedited.attrs, new.attrs)
    return _native.Row(attrs, variables, old._row.record)


def _with_changes(
    stored: dict[str, Any], before: dict[str, Any], after: dict[str, Any]
) -> dict[str, Any]:
    kept = {key: value for key, value in stored.items() if key in after or key not in before}
    old, new = attributes(before), attributes(after)
    return kept | {
        key: after[key] for key in after if pickle.dumps(new[key]) != pickle.dumps(old.get(key))
    }
