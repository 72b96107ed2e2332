"""A row of a table, and one of its arrays."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from .. import _display, _native, _record
from .._errors import InvalidArgumentError
from .._typing import ArrowArray, ArrowData, Attrs, NumpyArray, Sizes
from .._values.to_numpy import Decoder, attributes, masked, same_arrays, same_values
from . import by_hand, nd_arrow

if TYPE_CHECKING:
    import numpy.typing as npt
    import xarray as xr


class NdArray:
    """One variable of a row, in the type of its column."""

    def __init__(self, values: ArrowArray, dims: Sizes, attrs: Attrs | None = None) -> None:
        """`values` is flat, with the last dimension varying fastest. `dims` gives their sizes."""
        self._variable = by_hand.variable(values, dims, by_hand.attributes(attrs), raw=False)
        # The encoding record of the row that it came from.
        self._row_record = ""

    @staticmethod
    def _of(variable: _native.Variable, row_record: str) -> NdArray:
        array = NdArray.__new__(NdArray)
        array._variable, array._row_record = variable, row_record
        return array

    @staticmethod
    def from_numpy(arr: npt.ArrayLike, dims: Iterable[str], attrs: Attrs | None = None) -> NdArray:
        """A copy of the values, with a name for each axis. Masked values and NaT become null."""
        if hasattr(arr, "magnitude"):
            raise TypeError("the array is a quantity; move its units to an attribute")
        array = np.asanyarray(arr)
        return NdArray(by_hand.flat_values(array), by_hand.named_axes(dims, array.shape), attrs)

    @staticmethod
    def from_xarray(data_array: xr.DataArray) -> NdArray:
        """Its values, dimensions and attributes, without its coordinates."""
        import xarray as xr

        if not isinstance(data_array, xr.DataArray):
            raise TypeError(f"a {type(data_array).__name__} is not an xarray.DataArray")
        dims = [by_hand.name("a dimension", dim) for dim in data_array.dims]
        return NdArray.from_numpy(data_array.data, dims, data_array.attrs)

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
        """A copy. Assign to this, or use `set_attr`, to change them."""
        return attributes(self._variable.attrs)

    @attrs.setter
    def attrs(self, attrs: Attrs | None) -> None:
        self._variable = self._changed(self.sizes, by_hand.attributes(attrs))

    @property
    def values(self) -> pa.Array:
        """Flat, with the last dimension varying fastest."""
        return pa.array(self._variable.values)

    @property
    def dtype(self) -> str:
        """Arrow's name of the type, such as "double"."""
        return self._variable.values.type

    def set_attr(self, name: str, value: Any) -> None:
        others = {key: held for key, held in self._variable.attrs.items() if key != name}
        self._variable = self._changed(self.sizes, others | by_hand.attributes({name: value}))

    def del_attr(self, name: str) -> None:
        held = self._variable.attrs
        del held[name]
        self._variable = self._changed(self.sizes, held)

    def with_attrs(self, attrs: Attrs | None) -> NdArray:
        """The same values with other attributes."""
        return NdArray._of(self._changed(self.sizes, by_hand.attributes(attrs)), self._row_record)

    def reshape(self, dims: Sizes) -> NdArray:
        """The same values along other dimensions."""
        return NdArray._of(self._changed(dims, self._variable.attrs), self._row_record)

    def to_numpy(self) -> NumpyArray:
        """The values in their shape, masked if there are nulls. Numbers are not copied."""
        return masked(self.values).reshape(self.shape)

    def to_xarray(self, name: str | None = None) -> xr.DataArray:
        import xarray as xr

        data = Decoder()(self._variable.values).reshape(self.shape)
        return xr.DataArray(data, dims=self.dims, attrs=self.attrs, name=name)

    def __arrow_c_array__(self, requested_schema: object = None) -> tuple[object, object]:
        """One row of an nd-arrow column."""
        field, cell = nd_arrow.as_column(self._variable)
        return field.__arrow_c_schema__(), cell.__arrow_c_array__()[1]

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, NdArray):
            return NotImplemented
        ours, theirs = self.attrs, other.attrs
        return (
            (self.dims, self.shape, ours.keys()) == (other.dims, other.shape, theirs.keys())
            and all(same_values(np.asarray(ours[k]), np.asarray(theirs[k])) for k in ours)
            and same_arrays(self.values, other.values)
        )

    __hash__ = None  # type: ignore[assignment]

    def __repr__(self) -> str:
        sizes = ", ".join(f"{dim}: {size}" for dim, size in self.sizes.items())
        return f"<lance_nd.NdArray ({sizes}) {self.dtype}>"

    def _changed(self, dims: Sizes, held: dict[str, Any]) -> _native.Variable:
        return by_hand.variable(self._variable.values, dims, held, self._variable.raw)


def _as_variable(name: str, array: NdArray) -> _native.Variable:
    by_hand.name("a variable", name)
    if not isinstance(array, NdArray):
        raise TypeError(f"variable {name!r} must be an NdArray, not a {type(array).__name__}")
    if _native.is_raw_record(array._row_record):
        raise InvalidArgumentError(
            f"variable {name!r} comes from a raw table, and only its row can decode it; "
            "use row.to_xarray()"
        )
    own = array._variable
    return _native.Variable(name, own.dims, own.shape, own.values, own.attrs, own.raw)


class NdRecordBatch:
    """One row: a dataset, or a chunk of one. It maps names to arrays."""

    def __init__(
        self,
        columns: Mapping[str, NdArray] | _native.Row,
        attrs: Attrs | None = None,
        target: Sizes | None = None,
    ) -> None:
        """The arrays must broadcast against each other, or against the grid `target`.

        A table does not store `target`.
        """
        self._target = None if target is None else by_hand.sizes(target)
        if isinstance(columns, _native.Row):
            self._row = columns
            return
        if not isinstance(columns, Mapping):
            raise TypeError(f"the columns are a dict of NdArray, not a {type(columns).__name__}")
        variables = [_as_variable(name, array) for name, array in columns.items()]
        self._row = _native.Row(by_hand.attributes(attrs), variables, "")
        by_hand.check_broadcast(variables, self.target)

    @staticmethod
    def from_xarray(dataset: xr.Dataset | xr.DataArray) -> NdRecordBatch:
        """A `DataArray` must have a name."""
        import xarray as xr

        from .._xarray.encode import encode

        if isinstance(dataset, xr.DataArray):
            dataset = dataset.to_dataset()
        return NdRecordBatch(encode(dataset))

    @staticmethod
    def from_arrow(data: ArrowData) -> list[NdRecordBatch]:
        """One item for each row of nd-arrow data."""
        return [
            NdRecordBatch(row)
            for batch in nd_arrow.batches(data)
            for row in nd_arrow.to_rows(batch)
        ]

    @property
    def attrs(self) -> dict[str, Any]:
        """A copy of the global attributes, as predicates see them. Assign to replace them all."""
        return attributes(self._row.attrs)

    @attrs.setter
    def attrs(self, attrs: Attrs | None) -> None:
        if not self._row.record:
            self._row = _native.Row(by_hand.attributes(attrs), self._row.variables, "")
            return
        # The record lists the attributes too, so it must be made anew.
        section = _record.xarray_section(self._row.record)
        if section is None:
            raise InvalidArgumentError(
                "this row stands for a NetCDF file; change and write row.to_xarray() instead"
            )
        from .._xarray.encode import encode

        dataset, wanted = self.to_xarray(), dict(attrs or {})
        if "coordinates" in self._row.attrs:
            wanted.pop("coordinates", None)  # `encode` lists those again.
        dataset.attrs = wanted
        self._row = encode(dataset, section.get("chunk"))
        vars(self).pop("_variables", None)

    @property
    def target(self) -> dict[str, int]:
        """The grid on which all the variables broadcast."""
        if self._target is not None:
            return dict(self._target)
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
        from .._xarray.decode import to_dataset

        return to_dataset(self._row, group)

    def to_arrow(self) -> pa.RecordBatch:
        """One row of nd-arrow data."""
        return nd_arrow.from_row(self._row)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.to_arrow().__arrow_c_stream__(requested_schema)

    def __arrow_c_schema__(self) -> object:
        return self.to_arrow().schema.__arrow_c_schema__()

    def __getitem__(self, name: str) -> NdArray:
        return NdArray._of(self._variables[name], self._record_text)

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
    def _record_text(self) -> str:
        return self._row.record

    @functools.cached_property
    def _variables(self) -> dict[str, _native.Variable]:
        return {variable.name: variable for variable in self._row.variables}


def _unpickle(batch: pa.RecordBatch) -> NdRecordBatch:
    return NdRecordBatch(nd_arrow.to_rows(batch)[0])
