"""`Table.extract`: opens the cube, cuts it down, and has it written."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from typing import Any

import xarray as xr

from .. import _native
from .._cube.options import CubeOptions
from .._errors import InvalidArgumentError
from .._snapshot import Snapshot
from .._typing import PathLike
from .._views.fields import View, path_of
from .._xarray.opening import OpenedRows
from .._xarray.undecode import DEFAULTS
from .cf_file import write_cube
from .ranges import Range
from .selection import (
    MEASURED_DIMS,
    find_name,
    indexed_dims,
    linked_names,
    variables_named,
    with_variables,
    within_ranges,
)


@dataclass(frozen=True)
class Request:
    filter: str
    project: list[str] | None
    drop: list[str]
    ranges: list[Range]
    group: str | None
    options: CubeOptions

    def __str__(self) -> str:
        parts = {
            "filter": self.filter,
            "group": self.group,
            "project": ", ".join(self.project or ()),
            "sel": ", ".join(map(str, self.ranges)),
        }
        return "; ".join(f"{name} {text}" for name, text in parts.items() if text)


def _unneeded(views: list[View], wanted: set[str]) -> set[str]:
    """The variables that neither are wanted nor may help to place those."""
    fields = [field for view in views for field in view.fields.values()]
    kept = wanted | {one.name for one in fields if one.is_coord or one.dims == (one.name,)}
    kept |= {name for view in views for name in linked_names(view.attrs, ["coordinates"])}
    while True:
        linked = [one.attrs for one in fields if one.name in kept]
        more = {
            name
            for one in linked
            for name in linked_names(one) | linked_names(one, ["coordinates"])
        }
        if more <= kept:
            return {one.name for one in fields} - kept
        kept |= more


def _having_any(request: Request, names: list[str]) -> Request:
    spelt = (_native.sql_name(path_of(request.group) + name) for name in names)
    having = " OR ".join(f"{name} IS NOT NULL" for name in spelt)
    return replace(request, filter=f"({request.filter.strip() or 'true'}\n) AND ({having})")


def _open_cube(snapshot: Snapshot, request: Request, may_narrow: bool = True) -> xr.Dataset:
    """In its ranges, and with its variables."""
    rows = OpenedRows(snapshot, request.filter, request.drop, request.options, DEFAULTS)
    views = rows.sample_views(request.group)
    known = {name for view in views for name in view.fields}
    if not known:
        groups = ", ".join(path.rstrip("/") for path in rows.group_paths() if path)
        way_out = f"; choose one of {groups} with group=" if groups else ""
        raise InvalidArgumentError(f"there are no variables to extract{way_out}")
    fields = [field for view in views for field in view.fields.values()]
    indexed = {dim: one.name for one in fields for dim in indexed_dims(one.dims, one.attrs)}
    if request.project is None:
        return within_ranges(rows.dataset(request.group), request.ranges, indexed)
    names = variables_named(request.project, known - {*request.drop})
    selecting = {find_name(one.name, known) or "" for one in request.ranges}
    # These may stand in for a coordinate that is lacking, so a refusal names them.
    bare = {one.name for one in request.ranges if one.name.lower() in MEASURED_DIMS} - known
    selecting |= {one.name for one in fields if len(one.dims) == 1 and one.dims[0] in bare}
    rows.leave_out(_unneeded(views, {*names, *selecting, *request.options.concat_dim}))
    try:
        cube = rows.dataset(request.group)
    except InvalidArgumentError:
        # Files of other variables may have other grids.
        if not may_narrow or all(view.fields.keys() & names for view in views):
            raise
        return _open_cube(snapshot, _having_any(request, names), may_narrow=False)
    return with_variables(within_ranges(cube, request.ranges, indexed), names)


def extract(snapshot: Snapshot, request: Request, path: PathLike) -> dict[str, Any]:
    cube, table = _open_cube(snapshot, request), snapshot.native
    uri = os.fsdecode(table.uri).encode(errors="replace").decode()
    history = _native.history_line("extract", uri, str(table.version), str(request))
    write_cube(cube, history, bool(request.ranges), path, dict(snapshot.location.storage))
    return {
        "version": table.version,
        "variables": [str(name) for name in cube.variables],
        "sizes": {str(dim): size for dim, size in cube.sizes.items()},
    }
