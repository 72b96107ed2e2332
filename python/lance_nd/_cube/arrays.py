"""Arrays that are read only when asked for."""

from __future__ import annotations

import abc
import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from .._typing import Dtype, NumpyArray
from .._values.to_numpy import cast_if_exact

# Positions along one axis, ascending.
Positions: TypeAlias = range | NumpyArray
Key: TypeAlias = Sequence[Positions]

# What is read at once, beside the result.
MAX_VALUES_PER_CALL = 1 << 23


def as_index(positions: Positions) -> slice | NumpyArray:
    if isinstance(positions, range):
        return slice(positions.start, positions.stop, positions.step)
    return positions


def common_dtype(a: Dtype, b: Dtype) -> Dtype | None:
    """One that holds all values of both, if there is one."""
    kinds = {a.kind, b.kind}
    if a == b:
        return a
    if "O" in kinds and kinds <= set("OSU"):
        return np.dtype(object)
    if kinds <= set("biufc"):
        common = np.result_type(a, b)
        has_wide_integers = any(one.kind in "iu" and one.itemsize == 8 for one in (a, b))
        return None if has_wide_integers and common.kind in "fc" else common
    return np.result_type(a, b) if len(kinds) == 1 and a.kind in "SUMm" else None


def with_room_for(result: NumpyArray, values: NumpyArray) -> NumpyArray:
    """`result`, in a wider dtype if these values need one."""
    dtype = common_dtype(result.dtype, values.dtype)
    if dtype is None:
        double = np.dtype(np.float64)
        fits = result.dtype != object and all(
            cast_if_exact(part, double).dtype == double for part in (result, values)
        )
        dtype = double if fits else np.dtype(object)
    return result.astype(dtype, copy=False)


def concatenate(parts: Sequence[NumpyArray], dtype: Dtype) -> NumpyArray:
    """Along the first axis, in this dtype or a wider one."""
    result, start = np.zeros((sum(map(len, parts)), *parts[0].shape[1:]), dtype), 0
    for part in parts:
        result = with_room_for(result, part)
        result[start : start + len(part)] = part
        start += len(part)
    return result


class LazyArray(abc.ABC):
    shape: tuple[int, ...]
    dtype: Dtype
    # The values may well need a wider dtype: longer text, or room for missing values.
    is_provisional = False

    @abc.abstractmethod
    def read(self, key: Key) -> NumpyArray:
        """The values at every combination of the positions, in an array that is the caller's."""

    def load(self) -> NumpyArray:
        return self.read([range(size) for size in self.shape])

    @property
    def size(self) -> int:
        return math.prod(self.shape)


class HeldArray(LazyArray):
    """A NumPy array, or an `xarray.Variable`."""

    def __init__(self, values: Any) -> None:
        self.values, self.shape, self.dtype = values, values.shape, values.dtype

    def read(self, key: Key) -> NumpyArray:
        values = self.values
        for axis, positions in enumerate(key):
            values = values[(*[slice(None)] * axis, as_index(positions))]
        return np.array(values)


class OnlyRow(LazyArray):
    """An array without its first axis, which has one position."""

    def __init__(self, cells: LazyArray) -> None:
        self.cells, self.shape, self.dtype = cells, cells.shape[1:], cells.dtype
        self.is_provisional = cells.is_provisional

    def read(self, key: Key) -> NumpyArray:
        return self.cells.read([range(1), *key])[0, ...]


def only_row(cells: LazyArray) -> LazyArray:
    is_in_memory = isinstance(cells, HeldArray) and isinstance(cells.values, np.ndarray)
    return HeldArray(cells.values[0, ...]) if is_in_memory else OnlyRow(cells)  # type: ignore[attr-defined]
