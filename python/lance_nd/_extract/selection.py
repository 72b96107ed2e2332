"""Cuts a lazy cube down to some ranges and variables."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from .. import _native
from .._errors import InvalidArgumentError
from .._typing import NumpyArray
from .labels import labels_of
from .longitudes import longitudes_within
from .ranges import Range

BOUNDS = ("bounds", "climatology")
# The variables that these attributes name are needed to say where a value lies.
_PLACING = (*BOUNDS, "grid_mapping", "formula_terms", "geometry", "node_coordinates", "node_count")
# A range on a dimension of such a name is meant in degrees or metres, and not in positions.
MEASURED_DIMS = ("lat", "latitude", "lon", "longitude", "depth")
LIMITS = ("valid_min", "valid_max", "valid_range")


def linked_names(attrs: Mapping[Any, Any], keys: Iterable[str] = _PLACING) -> set[str]:
    texts = [text for key in keys if isinstance(text := attrs.get(key), str)]
    return {word.removesuffix(":") for text in texts for word in text.split()}


def find_name(name: str, known: Collection[str]) -> str | None:
    """The case of its letters matters only if several names fit."""
    alike = [one for one in known if one.lower() == name.strip().lower()]
    return name if name in known else alike[0] if len(alike) == 1 else None


def indexed_dims(dims: Iterable[str], attrs: Mapping[Any, Any]) -> set[str]:
    """Those whose positions a variable counts or points at, and which therefore cannot be cut."""
    own = dims if "sample_dimension" in attrs else ()
    return {*own, *linked_names(attrs, ["sample_dimension", "instance_dimension", "compress"])}


def _positions_as_labels(cube: xr.Dataset, dim: str, wanted: Range) -> xr.Variable:
    if dim.lower() in MEASURED_DIMS:
        along = [str(name) for name, variable in cube.variables.items() if variable.dims == (dim,)]
        ranges = " or ".join(str(replace(wanted, name=name)) for name in along[:3])
        way_out = f"write {ranges}" if along else "have query give the points"
        raise wanted.refusal(f"the dimension {dim} has no coordinate of its own; {way_out}")
    return xr.Variable(dim, np.arange(cube.sizes[dim]))


def _coordinate_for(cube: xr.Dataset, wanted: Range) -> tuple[str, xr.Variable]:
    dims = [str(dim) for dim in cube.dims]
    name = find_name(wanted.name, {*dims, *map(str, cube.variables)})
    if name is None:
        near = _native.did_you_mean(wanted.name, dims) or "".join(
            [f"; did you mean {dim}?" for dim in dims if _is_short_for(dim, wanted.name)][:1]
        )
        raise wanted.refusal(f"the dimensions are {', '.join(dims) or 'none'}{near}")
    if name in cube.dims and getattr(cube.variables.get(name), "dims", None) != (name,):
        return name, _positions_as_labels(cube, name, wanted)
    coordinate = cube.variables[name]
    if coordinate.ndim > 1:
        raise wanted.refusal(
            f"{name} varies along {' and '.join(map(str, coordinate.dims))}; select along those, "
            "or have query give the points"
        )
    return name, coordinate


def _is_short_for(first: str, second: str) -> bool:
    return first.lower().startswith(second.lower()) or second.lower().startswith(first.lower())


def _positions(
    name: str, coordinate: xr.Variable, wanted: Range
) -> tuple[NumpyArray, NumpyArray | None]:
    labels = labels_of(coordinate)
    if wanted.is_slice and None in (wanted.low, wanted.high) and labels.descends():
        wanted = wanted.turned()
    texts = {str(key): text for key, text in coordinate.attrs.items() if isinstance(text, str)}
    if coordinate.dtype.kind in "iuf" and _native.is_longitude(name, texts):
        return longitudes_within(labels, wanted)
    return labels.within(wanted), None


def _with_shifted(cube: xr.Dataset, name: str, shifts: NumpyArray) -> xr.Dataset:
    """Moves a coordinate and its bounds by whole turns."""
    cube, axis = cube.copy(), cube.variables[name]
    for one in {name, *linked_names(axis.attrs, BOUNDS)} & cube.variables.keys():
        old = cube.variables[one]
        dtype = old.dtype if old.dtype.kind == "f" else np.promote_types(old.dtype, np.int16)
        moved = (old + xr.Variable(axis.dims, shifts)).astype(dtype)
        attrs = {key: value for key, value in old.attrs.items() if key not in LIMITS}
        cube[one] = xr.Variable(moved.dims, moved.values, attrs)
    return cube


def _check_may_cut(coordinate: xr.Variable, indexed: Mapping[str, str], wanted: Range) -> None:
    for dim in map(str, coordinate.dims):
        if dim in indexed:
            raise wanted.refusal(
                f"{indexed[dim]} ties other values to their positions along {dim}, as in a ragged "
                "array; save the points that you want with query -o FILE.nc"
            )


def _as_index(positions: NumpyArray) -> slice | NumpyArray:
    is_run = (np.diff(positions) == 1).all()
    return slice(int(positions[0]), int(positions[-1]) + 1) if is_run else positions


def within_ranges(cube: xr.Dataset, ranges: list[Range], indexed: Mapping[str, str]) -> xr.Dataset:
    """Every dimension stays, also if one value is left of it.

    `indexed` has the dimensions that cannot be cut, each with the variable that is the cause.
    """
    chosen: dict[Any, NumpyArray] = {}
    seen: dict[str, Range] = {}
    for wanted in ranges:
        name, coordinate = _coordinate_for(cube, wanted)
        if seen.setdefault(name, wanted) is not wanted:
            raise wanted.refusal(f"there is {seen[name]} too; give one range for {name}")
        _check_may_cut(coordinate, indexed, wanted)
        if name in cube.variables:
            positions, shifts = _positions(name, coordinate, wanted)
        else:
            positions, shifts = labels_of(coordinate).within(wanted), None
        if shifts is not None:
            cube = _with_shifted(cube, name, shifts)
        for dim in coordinate.dims:
            first, second = chosen.get(dim, positions), positions
            if shifts is not None:
                first, second = second, first
            chosen[dim] = first[np.isin(first, second)]
            if not chosen[dim].size:
                raise wanted.refusal(
                    f"along {dim}, nothing lies both there and in the other ranges"
                )
    return cube.isel({dim: _as_index(positions) for dim, positions in chosen.items()})


def variables_named(names: list[str], known: Collection[str]) -> list[str]:
    if not names:
        raise InvalidArgumentError("name at least one variable to extract")
    found = []
    for name in names:
        if (exact := find_name(name, known)) is None:
            near = _native.did_you_mean(name, sorted(known))
            raise InvalidArgumentError(f"the rows have no variable {name!r}{near}")
        found.append(exact)
    return found


def with_variables(cube: xr.Dataset, names: list[str]) -> xr.Dataset:
    """With their coordinates, and what else it takes to place them."""
    kept: set[Any] = set()
    more: set[Any] = {*names}
    while more := (more & cube.variables.keys()) - kept:
        kept |= more
        dims = {dim for name in kept for dim in cube.variables[name].dims}
        more = {link for name in more for link in linked_names(cube.variables[name].attrs)}
        more |= {name for name in cube.coords if dims.issuperset(cube.variables[name].dims)}
    return cube.drop_vars(cube.variables.keys() - kept)
