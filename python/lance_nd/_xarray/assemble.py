"""Fields as xarray's variables, and views as its datasets."""

from __future__ import annotations

from typing import Any

import numpy as np
import xarray as xr
from xarray.backends import BackendArray
from xarray.core import indexing

from .._cube.arrays import HeldArray, Key, LazyArray, Positions
from .._cube.misfit import Misfit, RowNames
from .._errors import InvalidArgumentError
from .._typing import NumpyArray
from .._views.fields import Field, View

# Without a record, only the values tell whether integers have nulls. So few are read at once.
_MAX_READ_AT_OPEN = 1 << 16


def _read(array: LazyArray, key: Key, names: RowNames | None) -> NumpyArray:
    try:
        return array.read(key)
    except Misfit as misfit:
        assert names is not None
        raise misfit.to_error(names) from None


class _BackendArray(BackendArray):
    def __init__(self, array: LazyArray, names: RowNames | None) -> None:
        self.names = names
        self.array, self.shape, self.dtype = array, array.shape, array.dtype

    def __getitem__(self, key: indexing.ExplicitIndexer) -> Any:
        # xarray's adapter fails on an empty slice with a negative step.
        if not isinstance(key, indexing.VectorizedIndexer):
            return self._read(key.tuple)
        return indexing.explicit_indexing_adapter(
            key, self.shape, indexing.IndexingSupport.OUTER, self._read
        )

    def _read(self, key: tuple[Any, ...]) -> NumpyArray:
        wanted: list[Positions] = []
        flipped: list[int] = []
        repeats = {}
        for axis, (item, size) in enumerate(zip(key, self.shape, strict=True)):
            if isinstance(item, slice):
                span = range(size)[item]
                wanted.append(span if span.step > 0 else span[::-1])
                flipped += [axis] * (span.step < 0)
                continue
            positions = np.atleast_1d(item)
            if ((positions < -size) | (positions >= size)).any():
                raise IndexError(f"index {item} is out of bounds for axis {axis} of size {size}")
            unique, order = np.unique(positions % max(size, 1), return_inverse=True)
            wanted.append(unique)
            if not np.array_equal(unique, positions):
                repeats[axis] = order
        values = _read(self.array, wanted, self.names)
        if values.dtype != self.dtype:
            raise InvalidArgumentError(
                f"values that were opened as {self.dtype} turn out to need {values.dtype}, as they "
                "do if some are null; read these rows with Table.read() or Table.scan()"
            )
        if flipped:
            values = np.flip(values, tuple(flipped))
        for axis, order in repeats.items():
            values = values.take(order, axis)
        dropped = [axis for axis, item in enumerate(key) if isinstance(item, int | np.integer)]
        return values.squeeze(tuple(dropped))


def as_variable(field: Field, dims: tuple[str, ...], names: RowNames | None = None) -> xr.Variable:
    """`names` is for rows that turn out to differ when they are read."""
    data = field.data
    if isinstance(data, HeldArray) and isinstance(data.values, np.ndarray):
        data = data.values
    elif data.is_provisional and (data.dtype.kind in "SU" or data.size <= _MAX_READ_AT_OPEN):
        data = _read(data, [range(size) for size in data.shape], names)
    else:
        data = indexing.LazilyIndexedArray(_BackendArray(data, names))
    encoding, stored = field.encoding, field.encoding.get("dtype")
    if data.dtype.kind == "U" and isinstance(stored, np.dtype) and stored == np.dtype("U"):
        encoding = encoding | {"dtype": data.dtype}
    # The fast path keeps pandas from guessing another type for objects.
    return xr.Variable(dims, data, field.attrs, encoding, fastpath=data.ndim > 0)


def assemble(view: View, with_indexes: bool, names: RowNames | None = None) -> xr.Dataset:
    variables = {name: as_variable(field, field.dims, names) for name, field in view.fields.items()}
    coords = {
        name: variables[name]
        for name, field in view.fields.items()
        if field.is_coord or field.dims == (name,)
    }
    data_vars = {name: variable for name, variable in variables.items() if name not in coords}
    if with_indexes:
        dataset = xr.Dataset(data_vars, coords, view.attrs)
    else:  # The constructor would copy and align each variable, which slows down opening a file.
        dataset = xr.Dataset._construct_direct(data_vars | coords, {*coords}, attrs={**view.attrs})
    if view.keeps_order and list(dataset.variables) != list(variables):
        dataset = dataset._replace({name: dataset.variables[name] for name in variables})
    dataset.encoding = view.encoding
    return dataset
