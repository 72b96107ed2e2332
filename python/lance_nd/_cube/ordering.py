"""The order of a cube: by its coordinate, or else by the paths of its files."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._typing import NumpyArray
from .._views.fields import View
from . import time_fields
from .tiled_array import TiledArray


def by_source(views: Sequence[View]) -> list[View]:
    """Rows without a source come last, and keep their order."""
    return sorted(views, key=lambda view: (view.source is None, view.source and view.source.uri))


def by_coordinate(
    values: NumpyArray, lengths: Sequence[int]
) -> tuple[list[int], NumpyArray | None]:
    """`values` are those of all rows, one after the other.

    Returns the order of the rows and, if rows then overlap, that of the positions in them. The
    direction is the one that the rows have. Rows that are not in order themselves stay whole.
    """
    keys, is_present = time_fields.sortable(values)
    if keys.dtype.kind not in "biufmMSU":
        return list(range(len(lengths))), None
    ranks = np.zeros(len(values), np.int64)
    ranks[is_present] = np.unique(keys, return_inverse=True)[1]
    rows = np.repeat(np.arange(len(lengths)), lengths)
    steps = np.diff(ranks[is_present])[np.diff(rows[is_present]) == 0]
    if (steps < 0).any() and not (steps > 0).any():
        ranks = ranks.max() - ranks
    ranks[~is_present] = len(values)
    starts = np.full(len(lengths), len(values))
    np.minimum.at(starts, rows, ranks)
    ends = np.zeros(len(lengths), np.int64)
    np.maximum.at(ends, rows[is_present], ranks[is_present])
    row_order = np.lexsort((ends, starts))
    ranks = ranks[np.argsort(np.argsort(row_order)[rows], kind="stable")]
    is_sorted = (np.diff(ranks[ranks < len(values)]) >= 0).all()
    if is_sorted or ((steps < 0).any() and (steps > 0).any()):
        return row_order.tolist(), None
    return row_order.tolist(), np.argsort(ranks, kind="stable")


@dataclass
class _Picked:
    """Some positions along one axis of an array, in any order."""

    whole: TiledArray
    axis: int
    positions: NumpyArray

    def __post_init__(self) -> None:
        shape = list(self.whole.shape)
        shape[self.axis] = len(self.positions)
        self.shape, self.ndim, self.dtype = tuple(shape), len(shape), self.whole.dtype

    def __getitem__(self, slices: tuple[Any, ...]) -> NumpyArray:
        key: list[Any] = [range(size)[part] for size, part in zip(self.shape, slices, strict=False)]
        key[self.axis], order = np.unique(self.positions[slices[self.axis]], return_inverse=True)
        return self.whole.read(key).take(order, self.axis)


def rearranged(data: TiledArray, axis: int, order: NumpyArray) -> TiledArray:
    """Its tiles are as long as before, so that Dask's chunks are too."""
    edges = itertools.accumulate(data.tile_sizes(axis), initial=0)
    parts = [
        TiledArray.of_array(data.snapshot, _Picked(data, axis, order[low:high]))
        for low, high in itertools.pairwise(edges)
    ]
    return replace(
        TiledArray.concatenate(parts, axis, data.dtype), is_provisional=data.is_provisional
    )
