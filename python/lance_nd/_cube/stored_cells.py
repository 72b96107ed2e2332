"""A variable in rows of a table that have it in one shape and type."""

from __future__ import annotations

import copy
import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .. import _native
from .._snapshot import Snapshot
from .._typing import Dtype, NumpyArray
from .._values.to_numpy import Decoder
from .._views.fields import Field
from .arrays import MAX_VALUES_PER_CALL, Key, LazyArray, Positions, as_index, with_room_for

_MAX_READS_PER_ROW = 1024


class _Stretch(NamedTuple):
    """A run along one axis of a cell, where it goes in the result, and which of it is wanted."""

    # Start, count and step.
    run: tuple[int, int, int]
    target: slice = slice(None)
    picks: NumpyArray | None = None


def _stretches(positions: Positions, budget: int) -> list[_Stretch]:
    start, count = int(positions[0]), len(positions)
    if isinstance(positions, range) or count == 1:
        return [_Stretch((start, count, int(positions[1]) - start if count > 1 else 1))]
    steps = np.diff(positions)
    if (steps == steps[0]).all():
        return [_Stretch((start, count, int(steps[0])))]
    edges = [0, *(np.flatnonzero(steps != 1) + 1).tolist(), count]
    if len(edges) - 1 > budget:
        return [_Stretch((start, int(positions[-1]) - start + 1, 1), picks=positions - start)]
    return [
        _Stretch((int(positions[low]), high - low, 1), slice(low, high))
        for low, high in itertools.pairwise(edges)
    ]


def _boxes(key: Key) -> Iterator[tuple[_Stretch, ...]]:
    axes, budget = [], _MAX_READS_PER_ROW
    for positions in key:
        axes.append(_stretches(positions, budget))
        budget //= len(axes[-1])
    return itertools.product(*axes)


class StoredCells(LazyArray):
    """The first axis is that of the rows, whose addresses must ascend."""

    # If given, the rows' encoding record, by which the values are turned back into stored numbers.
    record = ""

    def __init__(self, snapshot: Snapshot, addresses: NumpyArray, field: Field) -> None:
        self.snapshot, self.addresses = snapshot, addresses
        self.name, self.decoder = field.stored.name, field.decoder
        self.shape = (len(addresses), *field.stored.shape)
        self.dtype, self.is_provisional = field.decoder.expected_dtype(field.stored.values)

    def as_stored(self, record: str, dtype: Dtype) -> StoredCells:
        stored = copy.copy(self)
        stored.record, stored.decoder, stored.dtype, stored.is_provisional = (
            record,
            Decoder(),
            dtype,
            False,
        )
        return stored

    def read(self, key: Key) -> NumpyArray:
        shape = tuple(map(len, key))
        result = np.zeros(shape, self.dtype)
        for box in _boxes(key[1:]) if result.size else ():
            first = 0
            for values in self._read_box(self.addresses[as_index(key[0])], box):
                if values.shape == shape and values.dtype == self.dtype:
                    return values
                result = with_room_for(result, values)
                result[(slice(first, first + len(values)), *(one.target for one in box))] = values
                first += len(values)
        return result

    def _read_box(self, addresses: NumpyArray, box: tuple[_Stretch, ...]) -> Iterator[NumpyArray]:
        runs, counts = [one.run for one in box], [one.run[1] for one in box]
        at_once = max(1, MAX_VALUES_PER_CALL // math.prod(counts))
        for first in range(0, len(addresses), at_once):
            some = np.ascontiguousarray(addresses[first : first + at_once])
            table = self.snapshot.native
            for part in _native.read_joined_slices(
                table, some, self.name, self.shape[1:], runs, self.record
            ):
                values = self.decoder(part).reshape(-1, *counts)
                for axis, stretch in enumerate(box, 1):
                    if stretch.picks is not None:
                        values = values.take(stretch.picks, axis)
                yield values
