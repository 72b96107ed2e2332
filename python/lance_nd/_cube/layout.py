"""All dimensions of a cube, and how rows fill them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .. import _native
from .axes import Axis
from .kinds import Kind


class Coverage(NamedTuple):
    is_complete: bool
    # The numbers of two rows that share a point.
    overlap: tuple[int, int] | None


class Layout:
    def __init__(self, axes: dict[str, Axis]) -> None:
        self.axes = axes
        self._coverages: dict[tuple[tuple[Kind, ...], frozenset[str]], Coverage] = {}

    def dims_of(self, kinds: Sequence[Kind]) -> list[str]:
        """Those along which all these kinds have a place."""
        return [dim for dim, axis in self.axes.items() if all(one in axis.places for one in kinds)]

    def varying_dims(self, kinds: Sequence[Kind]) -> list[str]:
        return [dim for dim in self.dims_of(kinds) if self.axes[dim].varies_among(kinds)]

    def coverage(self, kinds: Sequence[Kind], dims: Sequence[str]) -> Coverage:
        if not all(self.axes[dim].size for dim in dims):
            return Coverage(True, None)
        cut = [
            dim
            for dim in dict.fromkeys(dims)
            if any(self.axes[dim].places[kind].length < self.axes[dim].size for kind in kinds)
        ]
        key = (tuple(kinds), frozenset(cut))
        if key not in self._coverages:
            self._coverages[key] = self._find_coverage(kinds, cut)
        return self._coverages[key]

    def _find_coverage(self, kinds: Sequence[Kind], dims: list[str]) -> Coverage:
        rows = np.concatenate([kind.rows for kind in kinds])
        firsts = np.cumsum([0, *(len(kind.rows) for kind in kinds[:-1])])
        axes = []
        for axis in map(self.axes.__getitem__, dims):
            owners, begins, ends = zip(*(axis.places[kind].runs() for kind in kinds), strict=True)
            shifted = [some + first for some, first in zip(owners, firsts, strict=True)]
            axes.append(
                (axis.size, np.concatenate(shifted), np.concatenate(begins), np.concatenate(ends))
            )
        found = _native.find_coverage(len(rows), axes)
        if found.overlap is None:
            return Coverage(found.is_complete, None)
        low, high = sorted(int(rows[member]) for member in found.overlap)
        return Coverage(found.is_complete, (low, high))

    def positions_of(self, row: int, dim: str) -> range | list[int]:
        for kind, place in self.axes[dim].places.items():
            for member in np.flatnonzero(kind.rows == row):
                index = place.index_of(int(member))
                return range(index.start, index.stop) if isinstance(index, slice) else sorted(index)
        return []

    def shared_positions(self, rows: tuple[int, int], dim: str) -> range | list[int]:
        a, b = (self.positions_of(row, dim) for row in rows)
        if isinstance(a, range) and isinstance(b, range):
            return range(max(a.start, b.start), min(a.stop, b.stop))
        return sorted({*a} & {*b})
