"""Writes a lazy cube as a NetCDF-4 file that follows CF."""

from __future__ import annotations

import re
import warnings
from typing import Any

import numpy as np
import pyarrow as pa
import xarray as xr

from .. import _native
from .._errors import InvalidArgumentError
from .._location import native_path
from .._typing import PathLike
from .._values.from_numpy import store
from .._values.stored_attrs import store_attrs
from .selection import BOUNDS, linked_names
from .stored import DoesNotFit, Stored, stored_plainly, stored_times
from .times import calendar_of

# These describe a source file as a whole, and not a part of it.
_OF_A_SOURCE = re.compile(r"source_(file|uri|mtime|size|checksum)|lance_nd_.*|_ChunkSizes")
_OF_AN_EXTENT = re.compile(
    r"actual_range|time_coverage_(start|end|duration)|(start|stop)_(time|date)|geospatial_bounds"
    r"|geospatial_(lat|lon|vertical)_(min|max)|(north|south|east|west)ernmost_(lat|long)itude",
    re.IGNORECASE,
)
_MAY_DANGLE = (*BOUNDS, "grid_mapping", "cell_measures", "formula_terms")


class _CubeFile:
    def __init__(self, cube: xr.Dataset, is_cut: bool) -> None:
        self._cube, self._is_cut = cube, is_cut
        self._variables = {str(name): variable for name, variable in cube.variables.items()}
        self._names = list(self._variables)
        self._owners = {
            bounds: name
            for name, variable in self._variables.items()
            for bounds in linked_names(variable.attrs, BOUNDS) & self._variables.keys()
        }
        self._auxiliary = [str(name) for name in cube.coords if name not in cube.dims]
        self._stored: dict[str, Stored | None] = {}
        for name in self._names:
            if name not in self._stored:
                self._choose_form(name, like_sources=True)

    def _choose_form(self, name: str, like_sources: bool) -> None:
        variable = self._variables[name]
        if variable.dtype.kind != "m" and not calendar_of(variable):
            may_lack = name not in self._cube.dims and name not in self._owners
            self._stored[name] = stored_plainly(variable, may_lack, like_sources)
            return
        owner = self._owners.get(name, name)
        family = [owner, *(one for one in self._owners if self._owners[one] == owner)]
        family = [one for one in family if self._variables[one].dtype.kind == variable.dtype.kind]
        form = stored_times([self._variables[one] for one in family], like_sources)
        self._stored |= dict.fromkeys(family, form)

    def _kept(self, attrs: dict[Any, Any]) -> dict[str, Any]:
        kept = {
            key: value
            for key, value in attrs.items()
            if value is not None
            and not _OF_A_SOURCE.fullmatch(key)
            and not (self._is_cut and _OF_AN_EXTENT.fullmatch(key))
        }
        return store_attrs(kept, ()).held

    def _coordinates_of(self, name: str) -> list[str]:
        variable = self._variables[name]
        if name in self._cube.coords or name in self._owners:
            return []
        listed = str(variable.encoding.get("coordinates", "")).split()
        fitting = [
            one for one in self._auxiliary if {*self._variables[one].dims} <= {*variable.dims}
        ]
        # A label that the cube has added is in no file's list.
        added = [
            one for one in fitting if "dtype" not in self._variables[one].encoding or not listed
        ]
        return list(dict.fromkeys([*(one for one in listed if one in self._variables), *added]))

    def _links_of(self, name: str) -> dict[str, str | None]:
        """Attributes name only variables that the file has."""
        attrs, names = self._variables[name].attrs, self._variables.keys()
        links: dict[str, str | None] = {
            key: None for key in _MAY_DANGLE if not linked_names(attrs, [key]) & names
        }
        ancillary = [
            one for one in str(attrs.get("ancillary_variables", "")).split() if one in names
        ]
        links["ancillary_variables"] = " ".join(ancillary) or None
        links["coordinates"] = " ".join(self._coordinates_of(name)) or None
        return links

    def _header_of(self, number: int, name: str) -> _native.Variable:
        variable, stored = self._variables[name], self._stored[name]
        attrs = variable.attrs | self._links_of(name) | (stored.attrs if stored else {})
        if stored and (variable.ndim or pa.types.is_fixed_size_binary(stored.type)):
            values = pa.array([], stored.type)
        elif stored:
            values = self.read(number, [], [])
        else:
            try:
                values = store(variable.values.reshape(-1)).values
            except (TypeError, ValueError) as error:
                raise InvalidArgumentError(f"cannot write {name!r}: {error}") from None
        dims = [str(dim) for dim in variable.dims]
        return _native.Variable(name, dims, list(variable.shape), values, self._kept(attrs), False)

    def _global_attrs(self, history: str) -> dict[str, Any]:
        attrs = self._cube.attrs
        conventions = str(attrs.get("Conventions", ""))
        if "CF" not in conventions:
            conventions = f"CF-1.11{', ' if ',' in conventions else ' '}{conventions}".strip()
        listed = {one for name in self._names for one in self._coordinates_of(name)}
        return self._kept(
            attrs
            | {
                "Conventions": conventions,
                "history": "\n".join([history, *map(str, np.ravel(attrs.get("history") or []))]),
                "coordinates": " ".join(one for one in self._auxiliary if one not in listed)
                or None,
            }
        )

    def header(self, history: str) -> _native.Row:
        variables = [self._header_of(*numbered) for numbered in enumerate(self._names)]
        return _native.Row(self._global_attrs(history), variables, "")

    def read(self, number: int, start: list[int], count: list[int]) -> pa.Array:
        name = self._names[number]
        block = tuple(slice(first, first + size) for first, size in zip(start, count, strict=True))
        stored = self._stored[name]
        assert stored is not None
        try:
            return pa.array(stored.convert(self._variables[name][block].values.reshape(-1)))
        except DoesNotFit:
            self._choose_form(name, like_sources=False)
            raise


def write_cube(
    cube: xr.Dataset, history: str, is_cut: bool, path: PathLike, storage: dict[str, str]
) -> None:
    """With `is_cut`, what the sources say of their extent no longer holds."""
    file = _CubeFile(cube, is_cut)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # xarray's are about trials of ours.
        while True:
            try:
                return _native.save_netcdf(
                    file.header(history), file.read, native_path(path), storage
                )
            except DoesNotFit:
                continue  # That variable now has a form which holds all values.
