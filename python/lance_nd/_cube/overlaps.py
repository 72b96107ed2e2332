"""Refuses rows that lie on top of each other, or between each other's labels."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from . import attribute_labels
from .kinds import Kind, MatchingRows
from .layout import Layout
from .misfit import Misfit, Remedy
from .placement import Placement, Scattered


def _scalars_that_differ(kinds: Sequence[Kind], pair: tuple[int, int]) -> list[str]:
    first, second = (
        {
            name: str(field.data.read([member]))
            for kind in kinds
            if len(member := np.flatnonzero(kind.rows == row))
            for name, field in kind.view.fields.items()
            if not field.dims and (field.is_coord or name == "time")
        }
        for row in pair
    )
    return [name for name, value in first.items() if second.get(name, value) != value]


def require_no_overlap(
    rows: MatchingRows, layout: Layout, kinds: Sequence[Kind], variable: str, named: Sequence[str]
) -> None:
    """For rows that have the same variables. `named` are the dimensions that the user has given."""
    pair = layout.coverage(kinds, layout.dims_of(kinds)).overlap
    if pair is None:
        return

    def new_dims() -> list[Remedy]:
        attributes = attribute_labels.telling_apart(rows, pair)
        names = [*_scalars_that_differ(kinds, pair), *attributes[:2]]
        labelled: list[Remedy] = [
            {"concat_dim": (one, *named)} for one in names if one not in named
        ]
        return [*labelled, {"concat_dim": ("file",)}]

    places = [
        f"{dim}={label.data.values[layout.shared_positions(pair, dim)[0]]}"
        for dim in layout.varying_dims(kinds)
        if (label := layout.axes[dim].coordinate) is not None
    ]
    where = ", ".join(places) or "the same coordinates"
    raise Misfit(pair, f"both have {variable!r} at {where}", remedies=new_dims)


def _interleaved(kinds: Sequence[Kind], places: list[Placement]) -> list[int]:
    """A row, and another with a position between two of its own that it lacks. Or nothing."""
    members, *edges = zip(*(place.runs() for place in places), strict=True)
    rows = np.concatenate([kind.rows[own] for kind, own in zip(kinds, members, strict=True)])
    begins, ends = map(np.concatenate, edges)
    gaps = np.flatnonzero(np.diff(rows) == 0)
    # The runs that begin before a gap ends must all have ended when it begins.
    order = np.argsort(begins)
    reach = np.maximum.accumulate(ends[order])[np.searchsorted(begins[order], begins[gaps + 1]) - 1]
    for gap in gaps[reach > ends[gaps]][:1]:
        other = rows[(begins < begins[gap + 1]) & (ends > ends[gap])].min()
        return sorted((int(rows[gap]), int(other)))
    return []


def require_one_grid(layout: Layout, holders: Sequence[Kind], all_kinds: Sequence[Kind]) -> None:
    """A variable on different grids would give a cube that is mostly gaps."""
    dims = layout.varying_dims(holders)
    places = {dim: [layout.axes[dim].places[kind] for kind in holders] for dim in dims}
    scattered = [dim for dim in dims if any(isinstance(one, Scattered) for one in places[dim])]
    if len(dims) < 2 or not scattered:
        return
    on_these_dims = [kind for kind in all_kinds if {*dims} <= {*layout.dims_of([kind])}]
    if layout.coverage(on_these_dims, dims).is_complete:
        return
    for dim in scattered:
        if pair := _interleaved(holders, places[dim]):
            difference = f"the values of the coordinate {dim!r} differ, and interleave"
            raise Misfit(pair, difference, remedies=[{"join": "outer"}].copy)
