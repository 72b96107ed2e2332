"""The matching rows, sorted into kinds. All work in Python is for each kind, not for each row."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from .. import _native
from .._snapshot import Snapshot
from .._typing import NumpyArray
from .._values.to_numpy import natural
from .._views.fields import Field, View
from .misfit import RowNames
from .placement import members_by_number
from .stored_cells import StoredCells


@dataclass(eq=False)
class Kind:
    """Rows with the same variables in the same shapes. They are the first axis of each field."""

    view: View
    # A row's number is its place in the order of the source paths. So whatever goes by the first
    # row does not depend on the history of the table.
    rows: NumpyArray
    # For a dataset that was written in chunks, their edges along each dimension.
    chunk_edges: dict[str, NumpyArray] | None = None

    @functools.cached_property
    def first(self) -> int:
        return int(self.rows.min())

    @functools.cached_property
    def sizes(self) -> dict[str, int]:
        return {
            dim: size
            for field in self.view.fields.values()
            for dim, size in zip(field.dims, field.data.shape[1:], strict=True)
        }


class MatchingRows:
    def __init__(self, snapshot: Snapshot, filter: str, same_records: bool) -> None:
        """With `same_records`, the rows of a kind are also packed alike."""
        self.snapshot, self.names = snapshot, RowNames(snapshot, filter)
        self._native = _native.RowKinds.open(snapshot.native, filter, same_records)
        self._by_source = self._native.by_source
        self.count = len(self._by_source)
        if not self.count:
            raise self.names.none_match()
        self.samples = self._native.samples
        self._cell_numbers: dict[str, NumpyArray] = {}

    def kinds(self) -> Iterator[tuple[_native.Row, NumpyArray, NumpyArray]]:
        """For each kind: a sample, and the numbers and addresses of its rows."""
        numbers, addresses = np.empty(self.count, np.int64), self._native.addresses
        numbers[self._by_source] = np.arange(self.count)
        for sample, members in zip(
            self.samples, members_by_number(self._native.kinds), strict=True
        ):
            yield sample, numbers[members], addresses[members]

    def number_cells(self, kind: Kind, field: Field) -> NumpyArray:
        """For each row, a number that it shares only with rows of its kind with the same values."""
        name = field.stored.name
        if len(kind.rows) == 1 or not name:
            return np.arange(len(kind.rows))
        if name not in self._cell_numbers:
            self._cell_numbers[name] = self._native.number_cells(name)[self._by_source]
        return self._cell_numbers[name][kind.rows]

    def attribute(self, name: str) -> list[pa.Array]:
        """A global attribute by the rows' numbers: an array for each type that it has."""
        fields = map(pa.array, self._native.read_attribute(name))
        return [one.take(self._by_source) for one in fields if one.null_count < len(one)]

    def source_files(self) -> NumpyArray | None:
        for name in ("source_file", "source_uri"):
            for files in self.attribute(name):
                if files.type == pa.string():
                    return natural(files.fill_null("")).astype(object)
        return None

    def attributes_of(self, numbers: list[int]) -> list[dict[str, Any]]:
        """The global attributes of a few rows. This reads those of all rows before them."""
        wanted, found = self._by_source[numbers].tolist(), []
        for position, (_, row, _) in enumerate(
            self.snapshot.rows_without_values([], self.names.filter)
        ):
            found += [row.attrs] * wanted.count(position)
            if len(found) == len(wanted):
                break
        return found

    def attach(self, view: View, addresses: NumpyArray) -> View:
        """Gives the view of a sample the values of all rows of its kind."""
        for field in view.fields.values():
            field.data = StoredCells(self.snapshot, addresses, field)
        return view
