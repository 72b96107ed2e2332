"""Joins one variable of all rows, once they have their places."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._typing import Dtype, NumpyArray
from .._views.fields import Field
from . import agreement
from .arrays import HeldArray, LazyArray
from .kinds import Kind, MatchingRows
from .layout import Layout
from .misfit import Misfit
from .placement import Runs, number_combinations
from .stored_cells import StoredCells
from .tiled_array import Block, Comparison, TiledArray

# A variable that rows repeat, with more values than this in all, is compared only when it is read.
MAX_COMPARED_AT_OPEN = 1 << 23


def _room_for_gaps(field: Field, dtype: Dtype) -> tuple[Dtype, Any]:
    """As in xarray, except that numbers which are not masked keep their own mark."""
    for key in ("_FillValue", "missing_value"):
        if dtype.kind in "iuf" and isinstance(mark := field.attrs.get(key), np.number):
            return dtype, mark
    if dtype.kind in "mM":
        return dtype, dtype.type("NaT")
    if dtype.kind in "iu":
        return np.dtype(np.float32 if dtype.itemsize <= 2 else np.float64), np.nan
    return dtype if dtype.kind in "fc" else np.dtype(object), np.nan


def _place_marks(blocks: list[Block], axis: int) -> list[NumpyArray]:
    """Columns that are equal for rows in the same place, in whichever block they are."""
    patterns: dict[bytes, int] = {}
    marks = []
    for place in (block.places[axis] for block in blocks):
        if isinstance(place, Runs):
            marks.append(place.starts)
        else:
            known = [patterns.setdefault(line.tobytes(), ~len(patterns)) for line in place.patterns]
            marks.append(np.array(known)[place.numbers])
    lengths = [block.places[axis].length for block in blocks]
    return [np.concatenate(marks), np.repeat(lengths, list(map(len, marks)))]


def _number_places(
    blocks: list[Block], contents: list[NumpyArray]
) -> tuple[NumpyArray, NumpyArray]:
    """The rows, and numbers that are equal for those in one place and equal in these columns."""
    rows = np.concatenate([block.rows for block in blocks])
    marks = [mark for axis in range(len(blocks[0].axes)) for mark in _place_marks(blocks, axis)]
    return rows, number_combinations(len(rows), [*marks, *contents])


def _without_repeats(blocks: list[Block], contents: list[NumpyArray]) -> list[Block]:
    """Keeps the first of the rows that are in one place and equal in these columns."""
    rows, numbers = _number_places(blocks, contents)
    firsts = np.full(numbers.max() + 1, rows.max())
    np.minimum.at(firsts, numbers, rows)
    stays = np.split(rows == firsts[numbers], np.cumsum([len(one.rows) for one in blocks[:-1]]))
    return [block.take(np.flatnonzero(some)) for block, some in zip(blocks, stays, strict=True)]


class JoinedVariable:
    def __init__(
        self, name: str, kinds: Sequence[Kind], layout: Layout, may_lack: Sequence[str]
    ) -> None:
        """In some rows the variable `may_lack` dimensions that it has in others."""
        self.name, self._layout = name, layout
        self.kinds = [kind for kind in kinds if name in kind.view.fields]
        column = [(kind.first, kind.view.fields[name]) for kind in self.kinds]
        widest_row, widest = max(column, key=lambda pair: len(pair[1].dims))
        self.dims = widest.dims
        for kind, (row, field) in zip(self.kinds, column, strict=True):
            added = [
                dim
                for dim in may_lack
                if dim in self.dims and dim not in field.dims and kind in layout.axes[dim].places
            ]
            dims = {*field.dims, *added}
            if field.dims != self.dims and (dims != {*self.dims} or len(dims) < len(self.dims)):
                difference = f"{name!r} has the dimensions {self.dims} and {field.dims}"
                raise Misfit.of_variable((widest_row, row), name, difference)
        self._column, self._dtype = agreement.made_alike(column)
        self.is_coord = self.dims == (name,) or any(field.is_coord for _, field in column)

    def _blocks(self, dims: tuple[str, ...]) -> list[Block]:
        blocks = []
        for kind, (_, field) in zip(self.kinds, self._column, strict=True):
            added = len(dims) - len(field.dims)
            axes = tuple(field.dims.index(dim) if dim in field.dims else None for dim in dims)
            if field.dims == dims[added:]:  # It may have a dimension twice.
                axes = (*[None] * added, *range(len(field.dims)))
            places = tuple(self._layout.axes[dim].places[kind] for dim in dims)
            blocks.append(Block(field.data, np.arange(len(kind.rows)), kind.rows, places, axes))
        return blocks

    def _tiled(
        self, dims: tuple[str, ...], blocks: list[Block], comparison: Comparison | None
    ) -> TiledArray:
        dtype, gap = self._dtype, None
        if not self._layout.coverage(self.kinds, dims).is_complete:
            dtype, gap = _room_for_gaps(self._column[0][1], dtype)
        shape = tuple(self._layout.axes[dim].size for dim in dims)
        return TiledArray(shape, dtype, blocks, gap, comparison)

    def _field(self, dims: tuple[str, ...], data: LazyArray) -> Field:
        has_gaps = not self._layout.coverage(self.kinds, dims).is_complete
        return agreement.merged(self._column, dims, data, has_gaps)

    def trusting(self, added: Sequence[str]) -> Field:
        """For rows that overlap only where they lie in one place. The first of those counts."""
        dims = (*added, *self.dims)
        return self._field(dims, self._tiled(dims, _without_repeats(self._blocks(dims), []), None))

    def compared(
        self, added: Sequence[str], rows: MatchingRows, comparison: Comparison, trusts_repeats: bool
    ) -> Field:
        """With these dimensions before its own. Rows that share a point must agree on it."""
        dims = (*added, *self.dims)
        blocks, overlap = self._blocks(dims), self._layout.coverage(self.kinds, dims).overlap
        if overlap is None:
            return self._field(dims, self._tiled(dims, blocks, None))
        if trusts_repeats:
            blocks = _without_repeats(blocks, [])
        elif sum(block.cells.size for block in blocks) <= MAX_COMPARED_AT_OPEN:
            blocks = _without_repeats(blocks, self._contents(rows))
        count = sum(len(block.rows) for block in blocks)
        array = self._tiled(dims, blocks, comparison if count > 1 else None)
        if count == 1:
            return self._field(dims, array)
        held = sum(len(block.rows) * math.prod(block.cells.shape[1:]) for block in blocks)
        if max(held, array.size) <= MAX_COMPARED_AT_OPEN:
            return self._field(dims, HeldArray(array.load()))
        self._probe(array, dims, overlap)
        return self._field(dims, array)

    def _contents(self, rows: MatchingRows) -> list[NumpyArray]:
        """Columns that are equal only for rows with the same values."""
        readings: dict[object, int] = {}
        classes, numbers = [], []
        for kind, (_, field) in zip(self.kinds, self._column, strict=True):
            # The numbers of a single row say nothing of other kinds, nor do those of coded values.
            is_plain = (
                isinstance(field.data, StoredCells) and not field.data.record and len(kind.rows) > 1
            )
            reading = (field.decoder, field.dims) if is_plain else kind
            classes.append(readings.setdefault(reading, len(readings)))
            numbers.append(rows.number_cells(kind, field))
        return [np.repeat(classes, list(map(len, numbers))), np.concatenate(numbers)]

    def _probe(self, array: TiledArray, dims: tuple[str, ...], overlap: tuple[int, int]) -> None:
        """Compares a part of two rows that overlap.

        Whether a coordinate gains a dimension follows from this, so it must not go by row order.
        """
        rows, numbers = _number_places(array.blocks, [])
        alike = rows[numbers == numbers[rows.argmin()]]
        if len(alike) > 1:
            overlap = int(alike.min()), int(alike.max())
        blocks = [one.take(np.flatnonzero(np.isin(one.rows, overlap))) for one in array.blocks]
        key: list[Any] = []
        room = MAX_COMPARED_AT_OPEN
        for dim in reversed(dims):
            positions = self._layout.shared_positions(overlap, dim)[:room]
            key.insert(0, positions if isinstance(positions, range) else np.array(positions))
            room //= len(positions)
        replace(array, blocks=blocks).read(key)
