"""Puts rows together: chunks into their dataset, and datasets into a cube."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .. import _native
from .._errors import InvalidArgumentError
from .._typing import Dtype, NumpyArray
from .._values.to_numpy import same_values
from .._views.fields import Field, View
from . import ordering, time_fields
from .tiled_array import TiledArray, common_dtype

# One variable in each of several rows, with the rows' labels.
Column = Sequence[tuple[str, Field]]

# Coordinates with more values than this in all rows together are compared only when read.
_MAX_COMPARED_AT_OPEN = 1 << 23
# These keys of `.encoding` only make sense together.
_PACKING = (
    *("dtype", "scale_factor", "add_offset", "_FillValue", "missing_value", "_Unsigned"),
    "units",
)


def _misfit(first: str, second: str, difference: str) -> InvalidArgumentError:
    return InvalidArgumentError(
        f"{first} and {second} do not fit together: {difference}. Narrow the filter, or leave the "
        "variable out with drop_variables"
    )


def _same(a: Any, b: Any) -> bool:
    if isinstance(a, np.ndarray | np.number | float) or isinstance(b, np.ndarray | np.number):
        return same_values(np.asarray(a), np.asarray(b))
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(_same(a[key], b[key]) for key in a)
    if isinstance(a, list | tuple) and isinstance(b, list | tuple):
        return len(a) == len(b) and all(map(_same, a, b))
    return type(a) is type(b) and bool(a == b)


def _without_conflicts(mappings: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """What all have, with the same value."""
    return {
        key: value
        for key, value in mappings[0].items()
        if all(key in other and _same(value, other[key]) for other in mappings[1:])
    }


def _kind(field: Field) -> str:
    if field.decoder.item == "cftime":
        return f"{_native.calendar_name(field.decoder.calendar)} dates"
    return "undecoded" if field.is_encoded else ""


def with_times_alike(column: Column) -> Column:
    fields = time_fields.of_one_kind([field for _, field in column])
    return [(label, field) for (label, _), field in zip(column, fields, strict=True)]


def agreed_dtype(column: Column) -> Dtype:
    first_label, first = column[0]
    dtype: Dtype = first.data.dtype
    for label, field in column[1:]:
        common = common_dtype(dtype, field.data.dtype)
        if common is None or _kind(field) != _kind(first):
            kinds = [_kind(one) or one.data.dtype for one in (first, field)]
            raise _misfit(first_label, label, f"{first.name!r} is {kinds[0]} and {kinds[1]}")
        dtype = common
    return dtype


def _merged(column: Column, dims: tuple[str, ...], data: TiledArray) -> Field:
    fields = [field for _, field in column]
    encoding = _without_conflicts([field.encoding for field in fields])
    # One row's packing would round or overflow the values of another when the cube is saved.
    if any(key in field.encoding and key not in encoding for field in fields for key in _PACKING):
        encoding = {key: value for key, value in encoding.items() if key not in _PACKING}
    attrs = _without_conflicts([field.attrs for field in fields])
    is_coord = any(field.is_coord for field in fields)
    return replace(
        fields[0], dims=dims, data=data, attrs=attrs, encoding=encoding, is_coord=is_coord
    )


def join_chunks(views: Sequence[View]) -> View:
    """The rows may be any part of the dataset that is a whole number of slabs on each dimension."""
    placed = sorted(
        ((view.chunk.starts, view) for view in views if view.chunk),
        key=lambda pair: tuple(pair[0].values()),
    )
    _require_full_grid(placed)
    first = placed[0][1]
    fields = {}
    for name, field in first.fields.items():
        holders = {
            tuple(starts.get(dim, 0) for dim in field.dims): (view.label, view.fields[name])
            for starts, view in reversed(placed)
            if name in view.fields
        }
        # Chunks that the filter left out leave no gap.
        offsets = []
        for axis in range(len(field.dims)):
            sizes = {start[axis]: held.data.shape[axis] for start, (_, held) in holders.items()}
            starts = sorted(sizes)
            edges = itertools.accumulate((sizes[start] for start in starts), initial=0)
            offsets.append(dict(zip([*starts, -1], edges, strict=True)))
        parts = [
            (tuple(axis[at] for axis, at in zip(offsets, start, strict=True)), held.data)
            for start, (_, held) in holders.items()
        ]
        shape = tuple(axis[-1] for axis in offsets)
        dtypes = {part.dtype for _, part in parts}
        dtype = dtypes.pop() if len(dtypes) == 1 else agreed_dtype(list(holders.values()))
        fields[name] = replace(field, data=TiledArray.join(parts, shape, dtype))
    return replace(first, fields=fields, chunk=None)


def _require_full_grid(placed: list[tuple[dict[str, int], View]]) -> None:
    for (starts, view), (next_starts, next_view) in itertools.pairwise(placed):
        if starts == next_starts:
            raise _misfit(view.label, next_view.label, f"both are the chunk at {starts}")
    present = {tuple(starts.values()) for starts, _ in placed}
    axes = [sorted(set(axis)) for axis in zip(*present, strict=True)]
    if len(present) < math.prod(map(len, axes)):
        gap = next(corner for corner in itertools.product(*axes) if corner not in present)
        starts = dict(zip(placed[0][0], gap, strict=True))
        raise InvalidArgumentError(
            f"{placed[0][1].label} to {placed[-1][1].label} are chunks of one dataset, but its "
            f"chunk at {starts} is deleted or does not match the filter"
        )


@dataclass
class _SameInEveryRow:
    """A large coordinate that is taken from the first row, and checked as far as it is read."""

    name: str
    labels: list[str]
    stack: TiledArray

    def __post_init__(self) -> None:
        self.shape, self.dtype = self.stack.shape[1:], self.stack.dtype
        self.ndim = len(self.shape)

    def __getitem__(self, slices: tuple[Any, ...]) -> NumpyArray:
        key = [range(size)[part] for size, part in zip(self.shape, slices, strict=False)]
        first, row = _first_difference(self.stack, key, range(len(self.labels)))
        if row is not None:
            raise _misfit(self.labels[0], self.labels[row], f"the values of {self.name!r} differ")
        return first


def _first_difference(
    stack: TiledArray, key: list[range], rows: range
) -> tuple[NumpyArray, int | None]:
    """The first row's values, and the first of the other rows that differs from them."""
    at_once = max(1, _MAX_COMPARED_AT_OPEN // max(1, math.prod(map(len, key))))
    first = stack.read([rows[:1], *key])[0, ...]
    for start in range(1, len(rows), at_once):
        some = rows[start : start + at_once]
        values = stack.read([some, *key])
        for index, row in enumerate(some):
            if not same_values(first, values[index, ...]):
                return first, row
    return first, None


def _require_same_layout(column: Column, dim: str) -> None:
    first_label, first = column[0]
    for label, field in column[1:]:
        if field.dims != first.dims:
            difference = f"{first.name!r} has the dimensions {first.dims} and {field.dims}"
            raise _misfit(first_label, label, difference)
        for name, a, b in zip(first.dims, first.data.shape, field.data.shape, strict=True):
            if name != dim and a != b:
                difference = f"the dimension {name!r} of {first.name!r} has the sizes {a} and {b}"
                raise _misfit(first_label, label, difference)


def _with_units_alike(column: Column) -> Column:
    """Refuses units that differ. Those that mean the same get the first row's spelling."""
    kinds: dict[tuple[tuple[str, str], ...], str] = {}
    for label, field in column:
        found = [(key, field.attrs.get(key)) for key in ("units", "standard_name", "long_name")]
        kinds.setdefault(tuple((key, text) for key, text in found if isinstance(text, str)), label)
    name, described = column[0][1].name, [(label, dict(texts)) for texts, label in kinds.items()]
    if len({texts.get("units") for _, texts in described}) == 1:
        return column
    are_same = True
    for (label, texts), (other_label, other) in itertools.combinations(described, 2):
        units = [one.get("units", "") for one in (texts, other)]
        is_same = _native.are_same_units(name, texts, other)
        # Numbers that count time from two dates do not compare either.
        if is_same is False or (units[0] != units[1] and any(map(_native.are_time_units, units))):
            raise _misfit(
                label, other_label, f"{name!r} has the units {units[0]!r} and {units[1]!r}"
            )
        are_same &= bool(is_same)
    if not are_same:
        return column
    spelling = {"units": column[0][1].attrs.get("units", "")}
    return [(label, replace(field, attrs=field.attrs | spelling)) for label, field in column]


def _shared(column: Column, dtype: Dtype) -> TiledArray | None:
    """The one value of a coordinate, or None if it differs between the rows."""
    labels, first = [label for label, _ in column], column[0][1]
    stack = TiledArray.concatenate([field.data.repeated(1) for _, field in column], 0, dtype)
    is_index = first.dims == (first.name,)
    check_all = is_index or stack.is_provisional or stack.size <= _MAX_COMPARED_AT_OPEN
    rows = range(0, len(labels), 1 if check_all else max(1, len(labels) - 1))
    values, row = _first_difference(stack, [range(size) for size in first.data.shape], rows)
    if row is None:
        source = values if check_all else _SameInEveryRow(first.name, labels, stack)
        return TiledArray.of_array(stack.snapshot, source)
    if is_index:
        raise _misfit(labels[0], labels[row], f"the values of the coordinate {first.name!r} differ")
    return None


def _along(column: Column, dim: str, lengths: list[int]) -> Field:
    _require_same_layout(column, dim)
    column = with_times_alike(_with_units_alike(column))
    first, dtype = column[0][1], agreed_dtype(column)
    parts = [field.data for _, field in column]
    if dim in first.dims:
        return _merged(
            column, first.dims, TiledArray.concatenate(parts, first.dims.index(dim), dtype)
        )
    is_coord = first.name != dim and (first.is_coord or first.dims == (first.name,))
    if is_coord and (shared := _shared(column, dtype)) is not None:
        return _merged(column, first.dims, shared)
    parts = [part.repeated(length) for part, length in zip(parts, lengths, strict=True)]
    return _merged(column, (dim, *first.dims), TiledArray.concatenate(parts, 0, dtype))


def _length(view: View, dim: str) -> int:
    for field in view.fields.values():
        if field.dims.count(dim) > 1:
            raise InvalidArgumentError(f"{field.name!r} has the dimension {dim!r} twice")
    holders = (field for field in view.fields.values() if dim in field.dims)
    return next((field.data.shape[field.dims.index(dim)] for field in holders), 1)


def _coordinate(views: Sequence[View], dim: str, is_dropped: bool) -> NumpyArray | None:
    """Its values in all rows, one after the other."""
    if not all(dim in view.fields and view.fields[dim].dims in ((), (dim,)) for view in views):
        return None
    column = [(view.label, view.fields[dim]) for view in views]
    try:
        return time_fields.values_of(_along(column, dim, [_length(view, dim) for view in views]))
    except InvalidArgumentError:
        if is_dropped:
            return None
        raise


def _source_labels(views: Sequence[View], dim: str, lengths: list[int], like: Field) -> Field:
    files = np.array([view.source.file if view.source else "" for view in views], object)
    data = TiledArray.of_array(like.data.snapshot, files.repeat(lengths))
    return Field(like.stored, "source_file", (dim,), {}, is_coord=True, data=data)


def concatenate(views: Sequence[View], dim: str, drops_coordinate: bool) -> View:
    """As `xarray.concat` with `data_vars="all"`, `coords="different"` and `join="exact"`, in the
    order of the coordinate."""
    views, order = ordering.by_source(views), None
    coordinate = _coordinate(views, dim, drops_coordinate)
    if coordinate is not None:
        rows, order = ordering.by_coordinate(coordinate, [_length(view, dim) for view in views])
        views = [views[row] for row in rows]
    lengths = [_length(view, dim) for view in views]
    names = [view.fields.keys() - ({dim} if drops_coordinate else set()) for view in views]
    first = views[0]
    for view, own in zip(views, names, strict=True):
        if odd := sorted(names[0] ^ own):
            raise _misfit(first.label, view.label, f"only one has {', '.join(map(repr, odd))}")
    fields = {
        name: _along([(view.label, view.fields[name]) for view in views], dim, lengths)
        for name in first.fields
        if name in names[0]
    }
    for field in fields.values():
        if order is not None and dim in field.dims:
            field.data = ordering.rearranged(field.data, field.dims.index(dim), order)
    if coordinate is None and first.source and fields and "source_file" not in fields:
        fields["source_file"] = _source_labels(views, dim, lengths, next(iter(fields.values())))
    attrs = _without_conflicts([view.attrs for view in views])
    encoding = _without_conflicts([view.encoding for view in views])
    return replace(first, fields=fields, attrs=attrs, encoding=encoding)
