"""The values of a coordinate in all rows, as the native module merges them."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._typing import NumpyArray
from .._values.to_numpy import LEAST_INT64
from .._views.fields import Field
from . import agreement, time_fields
from .arrays import HeldArray, concatenate
from .kinds import Kind, MatchingRows
from .placement import Placement, gather_ranges, is_constant, placement_of

# Shorter lists are read from all rows sooner than the equal ones are found.
_SHORT_LIST = 4


def _distinct(numbers: NumpyArray, rows: NumpyArray) -> tuple[NumpyArray, NumpyArray]:
    """The member with the first row for each number, ascending, and for each member that one."""
    if is_constant(numbers):
        return np.array([rows.argmin()]), np.zeros(len(rows), np.int64)
    order = np.argsort(rows)
    _, firsts, inverse = np.unique(numbers[order], return_index=True, return_inverse=True)
    leaders = np.empty(len(rows), np.int64)
    leaders[order] = order[firsts][inverse]
    return np.unique(leaders, return_inverse=True)


class Labels:
    """A list of labels for each row, one after the other in the order of the rows."""

    def __init__(
        self, name: str, kinds: Sequence[Kind], skip_repeats_in: MatchingRows | None
    ) -> None:
        """With `skip_repeats_in`, rows that store the same labels may share one list."""
        self.name, self.kinds = name, kinds
        column, dtype = agreement.made_alike([(one.first, one.view.fields[name]) for one in kinds])
        self._column, self._list_of_row = column, []
        parts, owners = [], []
        for kind, (_, field) in zip(kinds, column, strict=True):
            members = list_of_row = np.arange(len(kind.rows))
            if skip_repeats_in and field.data.size > _SHORT_LIST * len(members):
                members, list_of_row = _distinct(
                    skip_repeats_in.number_cells(kind, field), kind.rows
                )
            values = field.data.read([members, *map(range, field.data.shape[1:])])
            parts.append(values.reshape(len(members), kind.sizes[name] if field.dims else 1))
            owners.append(kind.rows[members])
            self._list_of_row.append(list_of_row)
        self._shapes = [part.shape for part in parts]
        self.rows = np.concatenate(owners)
        self.lengths = np.repeat([part.shape[1] for part in parts], list(map(len, parts)))
        self.values = concatenate([part.reshape(-1) for part in parts], dtype)
        # Where each label was before the lists were put in order.
        self._origins = None
        if (np.diff(self.rows) < 0).any():
            order, starts = np.argsort(self.rows), np.cumsum(self.lengths) - self.lengths
            self.rows, self.lengths = self.rows[order], self.lengths[order]
            self._origins = gather_ranges(starts[order], self.lengths)
            self.values = self.values[self._origins]

    @property
    def is_time(self) -> bool:
        return self.values.dtype.kind in "mM" or self._column[0][1].decoder.item == "cftime"

    @property
    def tick(self) -> Any:
        """What a key of 1 stands for."""
        if not self.is_time:
            return 1
        unit = "us" if self.values.dtype == object else np.datetime_data(self.values.dtype)[0]
        return np.ones((), f"m8[{unit}]")[()]

    @property
    def epsilon(self) -> float:
        """The precision of the coarsest floats among the rows' labels."""
        dtypes = [field.data.dtype for _, field in self._column]
        return max((float(np.finfo(one).eps) for one in dtypes if one.kind == "f"), default=0)

    @property
    def has_distances(self) -> bool:
        return self.is_time or self.values.dtype.kind in "if" or self._is_small_unsigned

    @property
    def _is_small_unsigned(self) -> bool:
        return self.values.dtype.kind == "u" and self.values.itemsize < 8

    @functools.cached_property
    def keys(self) -> NumpyArray:
        """Doubles or integers that order the labels."""
        kind = self.values.dtype.kind
        if kind in "mM":
            return self.values.view(np.int64)
        if kind in "if" or self._is_small_unsigned:
            return self.values.astype(np.float64 if kind == "f" else np.int64)
        present, is_present = time_fields.sortable(self.values)
        if not self.is_time:
            present = present.astype(str) if present.dtype == object else present
            present = np.unique(present, return_inverse=True)[1]
        keys = np.full(len(self.values), LEAST_INT64)
        keys[is_present] = present
        return keys

    def least_step_within(self, series: Sequence[Sequence[Kind]]) -> float:
        """Between the labels of the rows of one series. It is 0 if none has two labels."""
        owners, steps = self.rows.repeat(self.lengths), []
        is_present = self.keys > (LEAST_INT64 if self.keys.dtype.kind == "i" else -np.inf)
        for kinds in series:
            is_own = np.isin(owners, np.concatenate([kind.rows for kind in kinds]))
            steps.append(np.diff(np.unique(self.keys[is_own & is_present])))
        return min((float(some.min()) for some in steps if len(some)), default=0)

    def row_of(self, label: int) -> int:
        return int(self.rows[np.searchsorted(np.cumsum(self.lengths), label, "right")])

    def places(self, positions: NumpyArray) -> dict[Kind, Placement]:
        """From the position of each label."""
        if self._origins is not None:
            positions, ordered = np.empty_like(positions), positions
            positions[self._origins] = ordered
        places, start = {}, 0
        for kind, (count, length), lists in zip(
            self.kinds, self._shapes, self._list_of_row, strict=True
        ):
            patterns = positions[start : start + count * length].reshape(count, length)
            places[kind], start = placement_of(patterns, lists), start + patterns.size
        return places

    def coordinate(self, chosen: NumpyArray) -> Field:
        return agreement.merged(self._column, (self.name,), HeldArray(self.values[chosen]))
