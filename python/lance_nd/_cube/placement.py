"""Where some rows of one length lie along one dimension of a cube."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from .._typing import NumpyArray
from .arrays import Positions

# The rows that runs belong to, their first positions, and their ends.
RowRuns: TypeAlias = tuple[NumpyArray, NumpyArray, NumpyArray]


def is_constant(values: NumpyArray) -> bool:
    return len(values) < 2 or bool((values == values[0]).all())


def number_combinations(count: int, columns: Iterable[NumpyArray]) -> NumpyArray:
    """For each of `count` rows, a number that it shares with those equal in all columns."""
    numbers = np.zeros(count, np.int64)
    for column in columns:
        if not is_constant(column):
            ranks = np.unique(column, return_inverse=True)[1]
            numbers = np.unique(numbers * count + ranks, return_inverse=True)[1]
    return numbers


def members_by_number(numbers: NumpyArray) -> list[NumpyArray]:
    """For each number that occurs, the ascending positions that have it."""
    if is_constant(numbers):
        return [np.arange(len(numbers))]
    order = np.argsort(numbers, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1)


def _count_before(wanted: Positions, edges: NumpyArray) -> NumpyArray:
    if not isinstance(wanted, range):
        return np.searchsorted(wanted, edges)
    counts = edges - wanted.start
    if wanted.step != 1 and len(wanted) > 1:
        counts = -(-counts // wanted.step)
    return np.minimum(np.maximum(counts, 0), len(wanted))  # type: ignore[no-any-return]


@dataclass(frozen=True, eq=False)
class Runs:
    """Each row has `length` positions, from its start on."""

    starts: NumpyArray
    length: int

    @staticmethod
    def at_origin(rows: int, length: int) -> Runs:
        return Runs(np.zeros(rows, np.int64), length)

    @property
    def numbers(self) -> NumpyArray:
        """Equal for rows in the same place."""
        return self.starts

    def take(self, rows: NumpyArray) -> Runs:
        return Runs(self.starts[rows], self.length)

    def extent(self) -> tuple[int, int]:
        return int(self.starts.min()), int(self.starts.max()) + self.length

    def runs(self) -> RowRuns:
        return np.arange(len(self.starts)), self.starts, self.starts + self.length

    def index_of(self, row: int) -> slice:
        start = int(self.starts[row])
        return slice(start, start + self.length)

    def positions(self) -> NumpyArray:
        return self.starts[:, None] + np.arange(self.length)

    def _span(self, wanted: Positions) -> tuple[NumpyArray, NumpyArray]:
        first = _count_before(wanted, self.starts)
        return first, _count_before(wanted, self.starts + self.length) - first

    def touches(self, wanted: Positions) -> NumpyArray:
        return self._span(wanted)[1] > 0

    def slice_marks(self, wanted: Positions) -> list[NumpyArray]:
        """Columns that are equal for rows of which the same part is wanted. All must be touched."""
        if self.length == 1 or is_constant(self.starts):
            return []
        first, count = self._span(wanted)
        if isinstance(wanted, range):
            return [count, wanted.start + first * (wanted.step * (len(wanted) > 1)) - self.starts]
        is_plain = (count == 1) | (count == self.length)
        return [count, wanted[first] - self.starts, np.where(is_plain, -1, self.starts)]

    def select(self, wanted: Positions) -> tuple[Positions, Runs]:
        """For rows with equal marks: the part that is wanted, and where it lies among `wanted`."""
        first, count = self._span(wanted)
        part, start = wanted[first[0] : first[0] + count[0]], int(self.starts[0])
        if isinstance(part, range):
            return range(part.start - start, part.stop - start, part.step), Runs(first, len(part))
        return part - start, Runs(first, len(part))


@dataclass(frozen=True, eq=False)
class Scattered:
    """Each row has the positions in one line of `patterns`. The members are as those of `Runs`."""

    patterns: NumpyArray
    numbers: NumpyArray

    @property
    def length(self) -> int:
        return int(self.patterns.shape[1])

    def take(self, rows: NumpyArray) -> Scattered:
        used, numbers = np.unique(self.numbers[rows], return_inverse=True)
        return Scattered(self.patterns[used], numbers)

    def extent(self) -> tuple[int, int]:
        return int(self.patterns.min()), int(self.patterns.max()) + 1

    def runs(self) -> RowRuns:
        ordered = np.sort(self.patterns, axis=1)
        edges = np.pad(np.diff(ordered, axis=1) != 1, [(0, 0), (1, 1)], constant_values=True)
        begins, ends = ordered[edges[:, :-1]], ordered[edges[:, 1:]] + 1
        counts = edges[:, 1:].sum(axis=1)
        picks = gather_ranges((np.cumsum(counts) - counts)[self.numbers], counts[self.numbers])
        return np.arange(len(self.numbers)).repeat(counts[self.numbers]), begins[picks], ends[picks]

    def index_of(self, row: int) -> NumpyArray:
        return self.patterns[self.numbers[row], :]

    def positions(self) -> NumpyArray:
        return self.patterns[self.numbers]

    def _hits(self, wanted: Positions) -> NumpyArray:
        return _count_before(wanted, self.patterns) < _count_before(wanted, self.patterns + 1)

    def touches(self, wanted: Positions) -> NumpyArray:
        return np.asarray(self._hits(wanted).any(axis=1))[self.numbers]

    def slice_marks(self, wanted: Positions) -> list[NumpyArray]:
        hits = np.packbits(self._hits(wanted), axis=1)
        marks = np.ascontiguousarray(hits).view(f"V{hits.shape[1]}")[:, 0]
        return [np.unique(marks, return_inverse=True)[1][self.numbers]]

    def select(self, wanted: Positions) -> tuple[Positions, Placement]:
        part = np.flatnonzero(self._hits(wanted)[self.numbers[0]])
        return part, placement_of(_count_before(wanted, self.patterns[:, part]), self.numbers)


Placement: TypeAlias = Runs | Scattered


def placement_of(patterns: NumpyArray, numbers: NumpyArray) -> Placement:
    length = patterns.shape[1]
    if length == 0:
        return Runs.at_origin(len(numbers), 0)
    if length == 1 or (np.diff(patterns, axis=1) == 1).all():
        return Runs(patterns[numbers, 0], length)
    return Scattered(patterns, numbers)


def gather_ranges(starts: NumpyArray, lengths: NumpyArray) -> NumpyArray:
    """The numbers in these ranges, one range after the other."""
    shifts: NumpyArray = (starts - np.cumsum(lengths) + lengths).repeat(lengths)
    return shifts + np.arange(len(shifts))
