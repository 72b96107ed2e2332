"""Writes lazy datasets as the groups of a NetCDF-4 file, a slab at a time."""

from __future__ import annotations

import itertools
import math
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePosixPath
from typing import Any

import netCDF4
import xarray as xr

from .attributes import put_attributes
from .stored_forms import stored_form

_SLAB_BYTES = 16 << 20
_BYTES_OF_AN_OBJECT = 128


def _slabs(shape: Sequence[int], chunks: Sequence[int], most: int) -> Iterator[tuple[slice, ...]]:
    """Each is of whole chunks, so that none is unpacked twice: one, or up to `most` values."""
    steps = [max(1, min(chunk, size)) for chunk, size in zip(chunks, shape, strict=True)]
    for axis in reversed(range(len(shape))):
        steps[axis] = max(1, min(shape[axis], steps[axis] * max(1, most // math.prod(steps))))
    return itertools.product(
        *(
            [slice(start, min(start + step, size)) for start in range(0, size, step)]
            for size, step in zip(shape, steps, strict=True)
        )
    )


def _inherited_size(group: netCDF4.Dataset, dim: str) -> int | None:
    while group.parent is not None:
        group = group.parent
        if dim in group.dimensions:
            return len(group.dimensions[dim])
    return None


def _copy_variable(group: netCDF4.Dataset, name: str, variable: xr.Variable) -> None:
    form = stored_form(variable)
    dims = [str(dim) for dim in variable.dims]
    if form.characters is not None:
        dims.append(f"string{form.characters}")
        if dims[-1] not in group.dimensions:
            group.createDimension(dims[-1], form.characters)
    stored_type: Any = form.type
    if getattr(stored_type, "names", None):
        stored_type = group.createCompoundType(stored_type, f"{name}_type")
    attrs = {str(key): value for key, value in variable.attrs.items()} | form.attrs
    fill = form.fill_value(attrs.pop("_FillValue", None))
    target = group.createVariable(name, stored_type, dims, fill_value=fill)
    target.set_auto_maskandscale(False)

    preferred = variable.encoding.get("preferred_chunks", {})
    chunks = [preferred.get(dim, 1) for dim in variable.dims]
    # An engine may list the sizes of uneven chunks.
    chunks = [max(chunk, default=1) if isinstance(chunk, tuple) else chunk for chunk in chunks]
    width = _BYTES_OF_AN_OBJECT if variable.dtype.kind in "OT" else variable.dtype.itemsize
    for slab in _slabs(variable.shape, chunks, _SLAB_BYTES // max(width, 1)):
        target[(*slab, ...)] = form.convert(variable[slab].values)
    put_attributes(target, attrs)  # Last, since netCDF4 would change the values by some of them.


def _copy_group(group: netCDF4.Dataset, dataset: xr.Dataset) -> None:
    for dim, size in dataset.sizes.items():
        if dim in dataset.variables or _inherited_size(group, str(dim)) != size:
            group.createDimension(str(dim), size)
    attrs = dict(dataset.attrs)
    # An engine that builds its dataset by hand marks these by no attribute.
    if extras := [str(name) for name in dataset.coords if name not in dataset.dims]:
        attrs["coordinates"] = " ".join([*str(attrs.get("coordinates", "")).split(), *extras])
    put_attributes(group, attrs)
    for name, variable in dataset.variables.items():
        try:
            _copy_variable(group, str(name), variable)
        except Exception as error:
            error.add_note(f"variable {name!r}")
            raise


def _require_room(groups: Mapping[str, xr.Dataset], folder: str) -> None:
    """Chunks that were never written take no space, so a small source can declare any size."""
    needed = sum(dataset.nbytes for dataset in groups.values())
    free = shutil.disk_usage(folder).free
    if needed > free:
        raise OSError(
            f"its {needed:,} bytes of values pass through a temporary file, but only {free:,} are "
            "free; point TMPDIR to a larger disk"
        )


def write_copy(groups: Mapping[str, xr.Dataset], path: str) -> None:
    _require_room(groups, os.path.dirname(path))
    by_path = {PurePosixPath("/", name).parts[1:]: dataset for name, dataset in groups.items()}
    with netCDF4.Dataset(path, "w") as file:
        for names in sorted(by_path):
            _copy_group(file.createGroup("/".join(names)) if names else file, by_path[names])
