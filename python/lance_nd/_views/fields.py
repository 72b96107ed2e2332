"""What xarray is to see of a row, before any of its values is read."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from .. import _native
from .._values.to_numpy import Decoder, attributes


@dataclass
class Field:
    """One variable."""

    stored: _native.Variable
    name: str
    dims: tuple[str, ...]
    attrs: dict[str, Any]
    encoding: dict[str, Any] = field(default_factory=dict)
    decoder: Decoder = field(default_factory=Decoder)
    is_coord: bool = False
    # Its values and attributes are as in a NetCDF file, and xarray has yet to decode them.
    is_encoded: bool = False
    # A `LazyArray`. Until rows are put together, it has a first axis for them.
    data: Any = None


@dataclass(frozen=True)
class ChunkPosition:
    """Where a row lies in a dataset that was written in chunks."""

    dataset: str
    starts: dict[str, int]


@dataclass
class View:
    """One dataset."""

    fields: dict[str, Field]
    attrs: dict[str, Any]
    encoding: dict[str, Any] = field(default_factory=dict)
    # No variable is decoded, since the table is raw.
    is_raw: bool = False
    # Otherwise the coordinates come last, as when xarray opens a file.
    keeps_order: bool = False
    chunk: ChunkPosition | None = None
    # The global attribute `coordinates`, which xarray does not show.
    listed_coords: str = ""
    # The fields that are coordinates of the groups above.
    inherited: frozenset[str] = frozenset()

    def mark_coords(self, names: str) -> None:
        """`names` is a `coordinates` attribute. Those that were projected away are passed over."""
        for name in names.split():
            if name in self.fields:
                self.fields[name].is_coord = True


def path_of(group: str | None) -> str:
    """As it comes before the names of the group's variables in a row."""
    return "".join(f"{part}/" for part in (group or "").split("/") if part)


def plain_field(variable: _native.Variable) -> Field:
    """For a variable that no record describes."""
    return Field(variable, variable.name, tuple(variable.dims), attributes(variable.attrs))


def plain_view(variables: list[_native.Variable], attrs: dict[str, Any]) -> View:
    """For a row without a record, such as one that the Rust project wrote."""
    view = View({one.name: plain_field(one) for one in variables}, attributes(attrs))
    for owner in [view.attrs, *(one.attrs for one in view.fields.values())]:
        if isinstance(owner.get("coordinates"), str):
            view.mark_coords(owner.pop("coordinates"))
    return view
