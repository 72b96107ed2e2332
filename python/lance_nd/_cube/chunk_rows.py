"""Joins the rows that `Writer.write(chunks=)` has cut from one dataset."""

from __future__ import annotations

import itertools
import json
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from .. import _native
from .._errors import InvalidArgumentError
from .._typing import NumpyArray
from . import axes
from .kinds import Kind, MatchingRows
from .layout import Layout
from .misfit import Misfit
from .placement import Runs
from .variables import JoinedVariable

# No dimension has this name.
_ROW = ""


def _starts(records: pa.Array, kind: Kind) -> NumpyArray:
    """A line for each row, with a column for each chunk dimension."""
    assert kind.view.chunk is not None
    dims = list(kind.view.chunk.starts)
    if len(kind.rows) == 1:
        return np.array([list(kind.view.chunk.starts.values())], np.int64)
    import pyarrow.compute as pc

    found = pc.extract_regex(records.take(kind.rows), r',"starts":(?P<starts>\{.*\})\}\}\}$')
    lines = json.loads(f"[{','.join(found.field('starts').to_pylist())}]")
    return np.array([[line[dim] for dim in dims] for line in lines], np.int64)


def _axis(dim: str, starts: dict[Kind, NumpyArray]) -> axes.Axis:
    """Chunks that the filter has left out leave no gap."""
    distinct = np.unique(np.concatenate(list(starts.values())))
    ranks = {kind: np.searchsorted(distinct, own) for kind, own in starts.items()}
    lengths = np.zeros(len(distinct), np.int64)
    for kind, own in ranks.items():
        lengths[own] = kind.sizes[dim]
    edges = np.cumsum(lengths) - lengths
    return axes.Axis(
        int(lengths.sum()),
        {kind: Runs(edges[own], kind.sizes[dim]) for kind, own in ranks.items()},
    )


def _require_full_grid(
    rows: MatchingRows, numbers: NumpyArray, dims: list[str], starts: NumpyArray
) -> None:
    corners, firsts, inverse = np.unique(starts, True, True, axis=0)
    for repeat in np.flatnonzero(firsts[inverse.reshape(-1)] != np.arange(len(starts))):
        pair = numbers[(starts == starts[repeat]).all(axis=1)][:2].tolist()
        raise Misfit(
            pair, f"both are the chunk at {dict(zip(dims, starts[repeat].tolist(), strict=True))}"
        )
    lines = [np.unique(column).tolist() for column in starts.T]
    if len(corners) < math.prod(map(len, lines)):
        present = set(map(tuple, corners.tolist()))
        gap = next(corner for corner in itertools.product(*lines) if corner not in present)
        first, last = (rows.names(int(numbers[firsts[end]])) for end in (0, -1))
        raise InvalidArgumentError(
            f"{first} to {last} are chunks of one dataset, but its chunk at "
            f"{dict(zip(dims, gap, strict=True))} is deleted or does not match the filter"
        )


def _joined(rows: MatchingRows, starts: dict[Kind, NumpyArray]) -> Kind:
    # The first chunk has the most variables.
    kinds = sorted(starts, key=lambda kind: min(starts[kind].tolist()))
    view, numbers = kinds[0].view, np.concatenate([kind.rows for kind in starts])
    assert view.chunk is not None
    dims = list(view.chunk.starts)
    _require_full_grid(rows, numbers, dims, np.concatenate(list(starts.values())))
    planned = {_ROW: axes.Axis(1, {kind: Runs.at_origin(len(kind.rows), 1) for kind in kinds})}
    for dim in kinds[0].sizes:
        holders = [kind for kind in kinds if dim in kind.sizes]
        if dim in dims:
            planned[dim] = _axis(dim, {kind: starts[kind][:, dims.index(dim)] for kind in holders})
        else:
            planned[dim] = axes.by_position(dim, holders, pad=False)
    fields, layout = {}, Layout(planned)
    for name, field in view.fields.items():
        whole = JoinedVariable(name, kinds, layout, ()).trusting([_ROW])
        fields[name] = replace(whole, dims=field.dims)
    edges = {dim: planned[dim].edges() for dim in dims if dim in planned}
    return Kind(replace(view, fields=fields, chunk=None), numbers.min(keepdims=True), edges)


def with_chunks_joined(rows: MatchingRows, kinds: Sequence[Kind]) -> list[Kind]:
    """Each dataset that was written in chunks becomes a kind with one row."""
    whole = [kind for kind in kinds if kind.view.chunk is None]
    if len(whole) == len(kinds):
        return whole
    records = rows.attribute(_native.ENCODING_ATTRIBUTE)[0]
    datasets: dict[str, dict[Kind, NumpyArray]] = {}
    for kind in kinds:
        if kind.view.chunk is not None:
            datasets.setdefault(kind.view.chunk.dataset, {})[kind] = _starts(records, kind)
    return whole + [_joined(rows, starts) for starts in datasets.values()]
