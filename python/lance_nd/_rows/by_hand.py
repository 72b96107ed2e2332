"""Checks the parts of arrays and rows that the caller builds. Such rows have no encoding record."""

import math
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from .. import _native, _options
from .._errors import InvalidArgumentError
from .._typing import Attrs, NumpyArray, Sizes
from .._values import literals
from .._values.from_numpy import store
from .._values.stored_attrs import store_attrs

_USE_XARRAY = "write it as part of an xarray.Dataset"


def name(what: str, text: object) -> str:
    if not isinstance(text, str):
        raise TypeError(f"the name of {what} must be a str, not {text!r}")
    if not text or not literals.is_utf8(text):
        raise InvalidArgumentError(f"{text!r} cannot be the name of {what}")
    return text


def sizes(dims: Sizes) -> dict[str, int]:
    checked: dict[str, int] = {}
    for pair in dims.items() if isinstance(dims, Mapping) else dims:
        if isinstance(pair, str) or len(pair) != 2:
            raise TypeError(f"dimensions are a dict of sizes, or (name, size) pairs, not {dims!r}")
        dim, size = pair
        if name("a dimension", dim) in checked:
            raise InvalidArgumentError(f"the dimension {dim!r} is given twice")
        checked[dim] = _options.count(f"the size of {dim!r}", size)
    return checked


def _is_empty_list(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return bool(value.shape == (0,))
    return isinstance(value, list | tuple) and not value


def attributes(attrs: Attrs | None) -> dict[str, Any]:
    """As the native module wants them."""
    if not isinstance(attrs, Mapping | None):
        raise TypeError(f"attributes are a dict, not a {type(attrs).__name__}")
    held: dict[str, Any] = {}
    for key, value in (attrs or {}).items():
        if name("an attribute", key) == _native.ENCODING_ATTRIBUTE:
            raise InvalidArgumentError(f"the attribute {key!r} is reserved; rename it")
        if _is_empty_list(value):
            warnings.warn(f"the attribute {key!r} is empty, and is left out", stacklevel=3)
            continue
        own = store_attrs({key: value.copy() if isinstance(value, np.ndarray) else value}, ()).held
        if not own:
            raise TypeError(f"attribute {key!r}: a column cannot hold {value!r:.60}; {_USE_XARRAY}")
        held |= own
    return held


def flat_values(array: NumpyArray) -> pa.Array:
    """A copy, in which what was masked is null."""
    mask = np.ma.getmaskarray(array).reshape(-1) if np.ma.isMaskedArray(array) else None
    if mask is not None and mask.dtype.names:
        raise TypeError("masked values of a structured type cannot be stored")
    values = np.asarray(array).flatten()
    try:
        stored = store(values if mask is None else values[~mask])
    except ValueError as error:
        raise InvalidArgumentError(f"the array cannot be stored: {error}") from None
    if stored.raw or stored.facts.get("item") == "cftime" or values.dtype.kind == "c":
        raise TypeError(
            f"an NdArray would not give these {values.dtype} values back; {_USE_XARRAY}"
        )
    if mask is None or not mask.any():
        return stored.values
    return stored.values.take(pa.array(np.cumsum(~mask) - 1, mask=mask))


def variable(values: object, dims: Sizes, attrs: dict[str, Any], raw: bool) -> _native.Variable:
    if not hasattr(values, "__arrow_c_array__"):
        raise TypeError(f"a {type(values).__name__} is no Arrow array; use NdArray.from_numpy()")
    array, shape = pa.array(values), sizes(dims)
    if len(array) != (wanted := math.prod(shape.values())):
        raise InvalidArgumentError(f"{shape} calls for {wanted} values, but there are {len(array)}")
    return _native.Variable("", list(shape), list(shape.values()), array, attrs, raw)


def named_axes(dims: Iterable[str], shape: Sequence[int]) -> Sizes:
    names = _options.names(dims) or []
    if len(names) != len(shape):
        raise InvalidArgumentError(f"{len(names)} dimension names for {len(shape)} axes")
    return list(zip(names, shape, strict=True))


def check_broadcast(variables: Iterable[_native.Variable], grid: Mapping[str, int]) -> None:
    for one in variables:
        for dim, size in zip(one.dims, one.shape, strict=True):
            if dim not in grid or size not in (1, grid[dim]):
                raise InvalidArgumentError(
                    f"variable {one.name!r}: {dim!r} has the size {size}, and the grid is {grid}"
                )
