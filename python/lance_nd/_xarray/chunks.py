"""Cuts a dataset into a row for each Dask chunk."""

import itertools
import math
import uuid
from collections.abc import Iterator

import xarray as xr

from .. import _native
from .._errors import InvalidArgumentError
from .encode import encode, require_fits


def _chunk_sizes(dataset: xr.Dataset, dim: str) -> tuple[int, ...]:
    found = set()
    for name, variable in dataset.variables.items():
        if variable.dims.count(dim) > 1:
            raise InvalidArgumentError(f"variable {name!r} has the dimension {dim!r} twice")
        if dim in variable.chunksizes:
            found.add(variable.chunksizes[dim])
    if not found:
        raise InvalidArgumentError(
            f"{dim!r} is not a dimension with Dask chunks; use dataset.chunk() first"
        )
    if len(found) > 1:
        raise InvalidArgumentError(f"the chunks along {dim!r} differ; use dataset.unify_chunks()")
    return tuple(size for size in found.pop() if size) or (0,)


class ChunkedDataset:
    """Checks at once, and computes one chunk at a time."""

    def __init__(self, dataset: xr.Dataset, dims: list[str]) -> None:
        if len(set(dims)) < len(dims):
            raise InvalidArgumentError(f"chunks names a dimension twice: {dims}")
        self._dataset = dataset
        self._sizes = {dim: _chunk_sizes(dataset, dim) for dim in dims}
        largest = dict(dataset.sizes) | {dim: max(sizes) for dim, sizes in self._sizes.items()}
        for name, variable in dataset.variables.items():
            require_fits(name, variable.dims, math.prod(largest[dim] for dim in variable.dims))

    def rows(self) -> Iterator[_native.Row]:
        identity = uuid.uuid4().hex
        edges = [itertools.accumulate(sizes, initial=0) for sizes in self._sizes.values()]
        for spans in itertools.product(*map(itertools.pairwise, edges)):
            box = {dim: slice(*span) for dim, span in zip(self._sizes, spans, strict=True)}
            starts = {dim: span.start for dim, span in box.items()}
            chunk = self._dataset.drop_vars(self._stored_earlier(starts)).isel(
                box, missing_dims="ignore"
            )
            yield encode(chunk, {"of": identity, "starts": starts})

    def _stored_earlier(self, starts: dict[str, int]) -> list[str]:
        """Coordinates and variables within the chunk dimensions are repeated; others go in once."""
        return [
            str(name)
            for name in self._dataset.data_vars
            if not (dims := set(self._dataset.variables[name].dims)) <= starts.keys()
            and any(start and dim not in dims for dim, start in starts.items())
        ]
