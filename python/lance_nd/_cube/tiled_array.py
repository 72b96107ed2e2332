"""An array whose parts lie in many rows."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from .._errors import InvalidArgumentError
from .._typing import Dtype, NumpyArray
from .._values.to_numpy import same_values
from .arrays import MAX_VALUES_PER_CALL, Key, LazyArray, with_room_for
from .misfit import Misfit
from .options import Distance
from .placement import Placement, Runs, is_constant, members_by_number, number_combinations

# Rows with fewer values are put in their places all at once, though that is slower for each value.
_FEW_VALUES = 256


class _Piece(NamedTuple):
    """Values, their index in the result, and the rows that they are from."""

    target: tuple[Any, ...]
    values: NumpyArray
    rows: Any


@dataclass(frozen=True, eq=False)
class Block:
    """Rows that hold a variable alike."""

    # Its first axis is that of the rows.
    cells: LazyArray
    # Which of those are used, ascending, and their numbers for a `Misfit`.
    members: NumpyArray
    rows: NumpyArray
    # For each axis of the whole: where the rows lie, and their own axis. Without one, the values
    # are the same all along it.
    places: tuple[Placement, ...]
    axes: tuple[int | None, ...]

    def take(self, some: NumpyArray) -> Block:
        if len(some) == len(self.rows):
            return self
        places = tuple(place.take(some) for place in self.places)
        return replace(self, members=self.members[some], rows=self.rows[some], places=places)

    def pieces(self, key: Key, may_overlap: bool) -> Iterator[_Piece]:
        is_touched = np.ones(len(self.rows), bool)
        for place, wanted in zip(self.places, key, strict=True):
            if not (isinstance(wanted, range) and wanted.step == 1 and _holds(wanted, place)):
                is_touched &= place.touches(wanted)
        block = self.take(np.flatnonzero(is_touched))
        if not len(block.rows):
            return
        marks = (
            mark
            for place, wanted in zip(block.places, key, strict=True)
            for mark in place.slice_marks(wanted)
        )
        for alike in members_by_number(number_combinations(len(block.rows), marks)):
            yield from block.take(alike)._pieces_of_one_slice(key, may_overlap)

    def _pieces_of_one_slice(self, key: Key, may_overlap: bool) -> Iterator[_Piece]:
        selected = [place.select(wanted) for place, wanted in zip(self.places, key, strict=True)]
        own = [axis for axis in self.axes if axis is not None]
        parts = [selected[self.axes.index(axis)][0] for axis in sorted(own)]
        added = tuple(axis for axis, source in enumerate(self.axes, 1) if source is None)
        at_once = max(1, MAX_VALUES_PER_CALL // math.prod(map(len, parts)))
        for first in range(0, len(self.rows), at_once):
            some = np.arange(first, min(first + at_once, len(self.rows)))
            values = self.cells.read([self.members[some], *parts])
            values = np.expand_dims(values.transpose(0, *(axis + 1 for axis in own)), added)
            targets = [target.take(some) for _, target in selected]
            yield from _scatter(values, targets, self.rows[some], may_overlap)


def _holds(wanted: range, place: Placement) -> bool:
    low, high = place.extent()
    return wanted.start <= low and high <= wanted.stop


def _outer(index: Sequence[slice | NumpyArray]) -> tuple[Any, ...]:
    if sum(isinstance(item, np.ndarray) for item in index) < 2:
        return (*index, ...)
    return np.ix_(*(np.r_[item] for item in index))


def _scatter(
    values: NumpyArray, targets: list[Placement], rows: NumpyArray, may_overlap: bool
) -> Iterator[_Piece]:
    """The first axis of `values` is that of the rows."""
    varying = [axis for axis, target in enumerate(targets) if not is_constant(target.numbers)]
    along = targets[varying[0]] if len(varying) == 1 else None
    if isinstance(along, Runs) and (np.diff(along.starts) == along.length).all():
        axis, index = varying[0], [target.index_of(0) for target in targets]
        index[axis] = slice(*along.extent())
        if values.shape[axis + 1] != along.length:
            values = values.repeat(along.length, axis + 1)
        shape = list(values.shape[1:])
        shape[axis] *= len(rows)
        owners = rows.repeat(along.length).reshape(-1, *[1] * (len(shape) - axis - 1))
        yield _Piece(_outer(index), np.moveaxis(values, 0, axis).reshape(shape), owners)
    elif may_overlap or len(rows) == 1 or math.prod(one.length for one in targets) > _FEW_VALUES:
        for row, number in enumerate(rows):
            yield _Piece(_outer([one.index_of(row) for one in targets]), values[row, ...], number)
    else:
        others = [tuple({*range(1, values.ndim)} - {axis}) for axis in range(1, values.ndim)]
        positions = (target.positions() for target in targets)
        yield _Piece(tuple(map(np.expand_dims, positions, others)), values, None)


@dataclass(frozen=True)
class Comparison:
    """How to compare the values of a variable that several rows have for one point."""

    name: str
    absolute: Distance | None = None
    # A share of the greatest magnitude.
    relative: float = 0

    def differ(self, a: NumpyArray, b: NumpyArray) -> NumpyArray:
        """For flat arrays."""
        if same_values(a, b):
            return np.zeros(len(a), bool)
        if a.dtype.kind == "f":
            magnitude = np.abs(a[np.isfinite(a)]).max(initial=0)
            return ~np.isclose(a, b, 0, max(self.absolute or 0, self.relative * magnitude), True)
        if a.dtype.kind in "OV":
            differs = ~np.array([same_values(a[i : i + 1], b[i : i + 1]) for i in range(len(a))])
        else:
            differs = np.asarray((a != b) & ((a == a) | (b == b)))
        if isinstance(self.absolute, np.timedelta64):
            both = differs & (a == a) & (b == b)
            differs[both] = np.abs(a[both] - b[both]).astype("m8[ns]") > self.absolute
        return differs

    def misfit(self, rows: Sequence[int]) -> Misfit:
        return Misfit.of_variable(rows, self.name, f"the values of {self.name!r} differ")


@dataclass(eq=False)
class TiledArray(LazyArray):
    shape: tuple[int, ...]
    dtype: Dtype
    blocks: list[Block]
    # What stands where no row lies. None if there is no such place.
    gap: Any = None
    # Given if rows overlap. Reading then raises a `Misfit` where they differ.
    comparison: Comparison | None = None

    def __post_init__(self) -> None:
        self.blocks = [one for one in self.blocks if len(one.rows) and one.cells.size]
        self.is_provisional = any(block.cells.is_provisional for block in self.blocks)

    def read(self, key: Key) -> NumpyArray:
        shape = tuple(map(len, key))
        result = np.zeros(shape, self.dtype)
        if not result.size:
            return result
        if self.gap is not None:
            result[...] = self.gap
        owners = np.full(shape, -1) if self.comparison else None
        for block in self._near(key):
            for piece in block.pieces(key, owners is not None):
                values = self._converted(piece.values)
                is_all = values.shape == shape and values.dtype == self.dtype and owners is None
                if is_all and not any(isinstance(item, np.ndarray) for item in piece.target):
                    return values
                result = with_room_for(result, values)
                if owners is not None:
                    values = self._agreed(result, owners, piece)
                result[piece.target] = values
        return result

    def _converted(self, values: NumpyArray) -> NumpyArray:
        """Integers become floats to make room for gaps."""
        if self.gap is None or self.dtype.kind != "f" or values.dtype.kind not in "iu":
            return values
        floats = values.astype(self.dtype)
        if values.itemsize == 8 and (np.abs(floats) >= 2**53).any():
            raise InvalidArgumentError(
                "integers beyond 2**53 do not fit in the floats of a variable that some rows lack; "
                "choose the rows that have it with filter="
            )
        return floats

    def _agreed(self, result: NumpyArray, owners: NumpyArray, piece: _Piece) -> NumpyArray:
        """Of values that count as equal, those of the first row are kept."""
        assert self.comparison is not None
        earlier, earlier_rows = result[piece.target], owners[piece.target]
        values = np.broadcast_to(piece.values.astype(result.dtype, copy=False), earlier.shape)
        rows, is_taken = np.broadcast_to(piece.rows, earlier.shape), earlier_rows >= 0
        differs = np.flatnonzero(self.comparison.differ(earlier[is_taken], values[is_taken]))
        if len(differs):
            pair = [int(one[is_taken][differs[0]]) for one in (earlier_rows, rows)]
            raise self.comparison.misfit(sorted(pair))
        stays = is_taken & (earlier_rows < rows)
        owners[piece.target] = np.where(stays, earlier_rows, rows)
        return np.where(stays, earlier, values)

    @functools.cached_property
    def _extents(self) -> NumpyArray:
        extents = [[place.extent() for place in block.places] for block in self.blocks]
        return np.array(extents, np.int64).reshape(len(self.blocks), len(self.shape), 2)

    def _near(self, key: Key) -> list[Block]:
        if len(self.blocks) < 2:
            return self.blocks
        first, last = ([positions[end] for positions in key] for end in (0, -1))
        is_near = ((self._extents[..., 0] <= last) & (self._extents[..., 1] > first)).all(axis=1)
        return [self.blocks[index] for index in np.flatnonzero(is_near)]
