"""A row of a table, and one of its arrays."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from . import _arrow, _display, _native, _values
from ._typing import ArrowData, NumpyArray

if TYPE_CHECKING:
    import xarray as xr


class NdArray:
    """One variable of a row, in the type of its column."""

    def __init__(self, variable: _native.Variable) -> None:
        self._variable = variable

    @property
    def dims(self) -> tuple[str, ...]:
        return tuple(self._variable.dims)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._variable.shape)

    @property
    def sizes(self) -> dict[str, int]:
        return dict(zip(self.dims, self.shape, strict=True))

    @property
    def ndim(self) -> int:
        return len(self.dims)

    @property
    def attrs(self) -> dict[str, Any]:
        return _values.attributes(self._variable.attrs)

    @property
    def values(self) -> pa.Array:
        """Flat, with the last dimension varying fastest."""
        return pa.array(self._variable.values)

    @property
    def dtype(self) -> str:
        """Arrow's name of the type, such as "double"."""
        return self._variable.values.type

    def to_numpy(self) -> NumpyArray:
        """The values in their shape, masked if there are nulls. Numbers are not copied."""
        return _values.masked(self.values).reshape(self.shape)

    def to_xarray(self, name: str | None = None) -> xr.DataArray:
        import xarray as xr

        data = _values.Decoder()(self._variable.values).reshape(self.shape)
        return xr.DataArray(data, dims=self.dims, attrs=self.attrs, name=name)

    def __repr__(self) -> str:
        sizes = ", ".join(f"{dim}: {size}" for dim, size in self.sizes.items())
        return f"<lance_nd.NdArray ({sizes}) {self.dtype}>"


class NdRecordBatch:
    """One row: a dataset, or a chunk of one. It maps names to arrays."""

    def __init__(self, row: _native.Row) -> None:
        self._row = row

    @staticmethod
    def from_xarray(dataset: xr.Dataset) -> NdRecordBatch:
        from ._encode import encode

        return NdRecordBatch(encode(dataset))

    @staticmethod
    def from_arrow(data: ArrowData) -> list[NdRecordBatch]:
        """One item for each row of nd-arrow data."""
        return [
            NdRecordBatch(row) for batch in _arrow.batches(data) for row in _arrow.to_rows(batch)
        ]

    @property
    def attrs(self) -> dict[str, Any]:
        """The global attributes, as predicates see them."""
        return _values.attributes(self._row.attrs)

    @property
    def target(self) -> dict[str, int]:
        """The grid on which all the variables broadcast."""
        variables = self._row.variables
        widest = max(reversed(variables), key=lambda variable: len(variable.dims), default=None)
        grid: dict[str, int] = {}
        for variable in [] if widest is None else [widest, *variables]:
            for dim, size in zip(variable.dims, variable.shape, strict=True):
                if grid.get(dim, 1) == 1:
                    grid[dim] = size
        return grid

    def keys(self) -> list[str]:
        return list(self._variables)

    def to_xarray(self, group: str | None = None) -> xr.Dataset:
        """The dataset as it was written, or as xarray opens the row's source file.

        `group` is a NetCDF group of that file. Numbers share their memory with this row.
        """
        from ._decode import to_dataset

        return to_dataset(self._row, group)

    def to_arrow(self) -> pa.RecordBatch:
        """One row of nd-arrow data."""
        return _arrow.from_row(self._row)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.to_arrow().__arrow_c_stream__(requested_schema)

    def __getitem__(self, name: str) -> NdArray:
        return NdArray(self._variables[name])

    def __contains__(self, name: object) -> bool:
        return name in self._variables

    def __iter__(self) -> Iterator[str]:
        return iter(self._variables)

    def __len__(self) -> int:
        return len(self._variables)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self.to_arrow(),)

    def __repr__(self) -> str:
        sizes = ", ".join(f"{dim}: {size}" for dim, size in self.target.items())
        return f"<lance_nd.NdRecordBatch ({sizes}) {_display.listed(self.keys(), 12)}>"

    @functools.cached_property
    def _variables(self) -> dict[str, _native.Variable]:
        return {variable.name: variable for variable in self._row.variables}


def _unpickle(batch: pa.RecordBatch) -> NdRecordBatch:
    return NdRecordBatch(_arrow.to_rows(batch)[0])
