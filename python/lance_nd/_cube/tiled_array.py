"""An array whose parts lie in several rows, and are read only when asked for."""

from __future__ import annotations

import functools
import itertools
import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .. import _native
from .._errors import InvalidArgumentError
from .._snapshot import Snapshot
from .._typing import Dtype, NumpyArray
from .._values.to_numpy import Decoder, cast_if_exact
from .._views.fields import Field

# Positions along one axis, ascending.
Positions: TypeAlias = range | NumpyArray
# Start, count and step.
Run: TypeAlias = tuple[int, int, int]

_MAX_READS_PER_TILE = 1024
_MAX_VALUES_PER_CALL = 1 << 23


class StoredVariable(NamedTuple):
    """A variable in one row."""

    address: tuple[int, int]
    name: str
    decoder: Decoder


class Tile(NamedTuple):
    origin: tuple[int, ...]
    shape: tuple[int, ...]
    # A `StoredVariable`, or anything that takes a tuple of slices.
    source: Any
    # The source lacks this many leading axes, and is the same all along them.
    added_axes: int = 0


class _Stretch(NamedTuple):
    """A run along one axis of a tile, where it goes in the result, and which of it is wanted."""

    run: Run
    target: slice
    picks: NumpyArray | None = None


_Box: TypeAlias = tuple[_Stretch, ...]


def _stretches(positions: Positions, origin: int, size: int, budget: int) -> list[_Stretch]:
    first, end = bisect_left(positions, origin), bisect_left(positions, origin + size)
    whole = slice(first, end)
    start = int(positions[first]) - origin
    if isinstance(positions, range):
        return [_Stretch((start, end - first, positions.step if end - first > 1 else 1), whole)]
    local = positions[whole] - origin
    steps = np.diff(local)
    if len(local) == 1 or (steps == steps[0]).all():
        return [_Stretch((start, len(local), int(steps[0]) if len(steps) else 1), whole)]
    edges = [0, *(np.flatnonzero(steps != 1) + 1).tolist(), len(local)]
    if len(edges) - 1 > budget:
        return [_Stretch((start, int(local[-1]) - start + 1, 1), whole, local - start)]
    return [
        _Stretch((int(local[low]), high - low, 1), slice(first + low, first + high))
        for low, high in itertools.pairwise(edges)
    ]


def _boxes(tile: Tile, key: Sequence[Positions]) -> Iterator[_Box]:
    axes, budget = [], _MAX_READS_PER_TILE
    for positions, origin, size in zip(key, tile.origin, tile.shape, strict=True):
        axes.append(_stretches(positions, origin, size, budget))
        budget //= len(axes[-1])
    return itertools.product(*axes)


def _picked(values: NumpyArray, box: _Box) -> NumpyArray:
    for axis, stretch in enumerate(box):
        if stretch.picks is not None:
            values = values.take(stretch.picks, axis)
    return values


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


@dataclass(eq=False)
class TiledArray:
    snapshot: Snapshot
    shape: tuple[int, ...]
    dtype: Dtype
    tiles: list[Tile]
    # The values may turn out to need a wider dtype: longer text, or room for missing values.
    is_provisional: bool = False

    @staticmethod
    def of_variable(snapshot: Snapshot, address: tuple[int, int], field: Field) -> TiledArray:
        shape, source = (
            tuple(field.stored.shape),
            StoredVariable(address, field.stored.name, field.decoder),
        )
        dtype, is_provisional = field.decoder.expected_dtype(field.stored.values)
        return TiledArray(
            snapshot, shape, dtype, [Tile((0,) * len(shape), shape, source)], is_provisional
        )

    @staticmethod
    def of_array(snapshot: Snapshot, array: Any) -> TiledArray:
        return TiledArray(
            snapshot, array.shape, array.dtype, [Tile((0,) * array.ndim, array.shape, array)]
        )

    @staticmethod
    def join(
        parts: Sequence[tuple[tuple[int, ...], TiledArray]], shape: tuple[int, ...], dtype: Dtype
    ) -> TiledArray:
        """`parts` are origins and what lies there."""
        tiles = [
            tile._replace(origin=tuple(a + b for a, b in zip(origin, tile.origin, strict=True)))
            for origin, part in parts
            for tile in part.tiles
        ]
        is_provisional = any(part.is_provisional for _, part in parts)
        return TiledArray(parts[0][1].snapshot, shape, dtype, tiles, is_provisional)

    @staticmethod
    def concatenate(parts: Sequence[TiledArray], axis: int, dtype: Dtype) -> TiledArray:
        before, after = parts[0].shape[:axis], parts[0].shape[axis + 1 :]
        *starts, length = itertools.accumulate((part.shape[axis] for part in parts), initial=0)
        origins = [(0,) * len(before) + (start,) + (0,) * len(after) for start in starts]
        return TiledArray.join(
            list(zip(origins, parts, strict=True)), (*before, length, *after), dtype
        )

    def repeated(self, length: int) -> TiledArray:
        """Along a new first axis."""
        tiles = [
            Tile((0, *origin), (length, *shape), source, added_axes + 1)
            for origin, shape, source, added_axes in self.tiles
        ]
        return TiledArray(
            self.snapshot, (length, *self.shape), self.dtype, tiles, self.is_provisional
        )

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def tile_sizes(self, axis: int) -> tuple[int, ...]:
        edges = sorted({0, self.shape[axis], *(tile.origin[axis] for tile in self.tiles)})
        return tuple(high - low for low, high in itertools.pairwise(edges)) or (0,)

    def load(self) -> NumpyArray:
        return self.read([range(size) for size in self.shape])

    def read(self, key: Sequence[Positions]) -> NumpyArray:
        """The values at every combination of the positions."""
        shape = tuple(len(positions) for positions in key)
        result: NumpyArray | None = None
        for box, values in self._parts(key) if math.prod(shape) else ():
            dtype = self._room_for(np.empty(0, self.dtype) if result is None else result, values)
            if values.dtype == dtype and values.size == math.prod(shape):
                return values.reshape(shape)
            result = np.zeros(shape, dtype) if result is None else result.astype(dtype, copy=False)
            result[tuple(stretch.target for stretch in box) or ...] = values
        return np.zeros(shape, self.dtype) if result is None else result

    def _room_for(self, earlier: NumpyArray, values: NumpyArray) -> Dtype:
        dtype, found = earlier.dtype, values.dtype
        common = common_dtype(dtype, found)
        if common is None and dtype.kind == "O":
            return dtype
        if self.is_provisional and common is None:
            double = np.dtype(np.float64)
            fits = all(cast_if_exact(part, double).dtype == double for part in (earlier, values))
            return double if fits else np.dtype(object)
        if self.is_provisional and common is not None:
            return common
        if common is None or common != dtype:
            raise InvalidArgumentError(
                f"values that were opened as {dtype} turn out to need {found}, as they do if some "
                "are null; read these rows with Table.read() or Table.scan()"
            )
        return dtype

    @functools.cached_property
    def _bounds(self) -> tuple[NumpyArray, NumpyArray]:
        origins = np.array([tile.origin for tile in self.tiles], np.int64)
        return origins, origins + np.array([tile.shape for tile in self.tiles], np.int64)

    def _touched(self, key: Sequence[Positions]) -> list[Tile]:
        if len(self.tiles) == 1:
            return self.tiles
        origins, ends = self._bounds
        is_touched = np.ones(len(self.tiles), bool)
        for axis, positions in enumerate(key):
            if isinstance(positions, range):
                start, step = positions.start, min(positions.step, self.shape[axis])
                before = [
                    np.clip(-((start - edge[:, axis]) // step), 0, len(positions))
                    for edge in (origins, ends)
                ]
            else:
                before = [np.searchsorted(positions, edge[:, axis]) for edge in (origins, ends)]
            is_touched &= before[0] < before[1]
        return [self.tiles[index] for index in np.flatnonzero(is_touched)]

    def _parts(self, key: Sequence[Positions]) -> Iterator[tuple[_Box, NumpyArray]]:
        # The same slice of many rows is one call, which reads them on all cores.
        requests: dict[tuple[str, tuple[Run, ...]], list[tuple[Tile, _Box]]]
        requests = defaultdict(list)
        for tile in self._touched(key):
            for box in _boxes(tile, key):
                own = box[tile.added_axes :]
                runs = tuple(stretch.run for stretch in own)
                if isinstance(tile.source, StoredVariable):
                    requests[tile.source.name, runs].append((tile, box))
                else:
                    slices = [
                        slice(start, start + count * step, step) for start, count, step in runs
                    ]
                    yield box, _picked(np.array(tile.source[(*slices, ...)]), own)
        for (name, runs), wanted in requests.items():
            arrays = self._read_stored([tile.source for tile, _ in wanted], name, runs)
            shape = [count for _, count, _ in runs]
            for (tile, box), array in zip(wanted, arrays, strict=True):
                values = tile.source.decoder(array).reshape(shape)
                yield box, _picked(values, box[tile.added_axes :])

    def _read_stored(
        self, variables: list[StoredVariable], name: str, runs: tuple[Run, ...]
    ) -> Iterator[_native.Array]:
        at_once = max(1, _MAX_VALUES_PER_CALL // math.prod(count for _, count, _ in runs))
        for first in range(0, len(variables), at_once):
            addresses = [one.address for one in variables[first : first + at_once]]
            yield from self.snapshot.native.read_slices(addresses, name, runs)
