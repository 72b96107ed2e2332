"""The chunks that `chunks={}` gives: neither a task for each tiny row, nor one for a huge row."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable

import numpy as np

from .._typing import NumpyArray
from .._views.fields import Field

# Rows are gathered up to the first size, and cut if they exceed the second.
GATHERED_BYTES = 16 << 20
LARGEST_BYTES = 128 << 20


def _gathered(edges: NumpyArray, length: int) -> NumpyArray:
    """Some of the edges, about `length` apart where they are nearer than that."""
    count = -(-int(edges[-1]) // length)
    if count >= len(edges):
        return edges
    wanted = np.arange(count + 1) * int(edges[-1]) // max(count, 1)
    return np.unique(edges[np.searchsorted(edges, wanted)])


def _cut(edges: NumpyArray, length: int) -> NumpyArray:
    sizes = np.diff(edges)
    counts = -(-sizes // length)
    within = np.arange(counts.sum()) - (np.cumsum(counts) - counts).repeat(counts)
    starts = edges[:-1].repeat(counts) + within * sizes.repeat(counts) // counts.repeat(counts)
    return np.append(starts, edges[-1])


def _bytes_of(field: Field) -> int:
    return int(field.data.size * max(field.data.dtype.itemsize, 1))


def set_preferred_chunks(
    fields: Iterable[Field], row_edges: dict[str, NumpyArray], written: Collection[str]
) -> None:
    """Each dimension is cut in one way, which suits its largest variable.

    Along the `written` dimensions, the edges are those of the chunks that the user has written.
    """
    edges, settled = dict(row_edges), set(written)
    sizes: dict[str, int | tuple[int, ...]] = {}

    def longest(dim: str) -> int:
        return int(np.diff(edges[dim]).max(initial=1))

    for field in sorted(fields, key=lambda one: (-_bytes_of(one), one.name)):
        for dim, size in zip(field.dims, field.data.shape, strict=True):
            edges.setdefault(dim, np.array([0, size]))

        def chunk_bytes(field: Field = field) -> int:
            return int(max(field.data.dtype.itemsize, 1)) * math.prod(map(longest, field.dims))

        free = [dim for dim in field.dims if dim not in settled and edges[dim][-1]]
        is_huge = bool(free) and chunk_bytes() > LARGEST_BYTES
        # Values along the last dimension lie side by side, so that one is kept whole longest.
        for dim in free if is_huge else reversed(free):
            length = max(1, GATHERED_BYTES * longest(dim) // chunk_bytes())
            edges[dim] = (_cut if is_huge else _gathered)(edges[dim], length)
        settled.update(free)
        for dim in field.dims:
            if dim not in sizes:
                along = tuple(np.diff(edges[dim]).tolist())
                sizes[dim] = along if len(along) > 1 else max(int(edges[dim][-1]), 1)
        field.encoding = field.encoding | {
            "preferred_chunks": {dim: sizes[dim] for dim in field.dims}
        }
