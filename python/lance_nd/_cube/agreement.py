"""What one variable must have in common in all rows, and what it keeps in the cube."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from .. import _native
from .._typing import Dtype
from .._values.to_numpy import same_values
from .._views.fields import Field
from . import time_fields
from .arrays import LazyArray, common_dtype
from .misfit import Misfit

# One variable in several kinds of rows, each with the number of a row.
Column: TypeAlias = Sequence[tuple[int, Field]]

# Numbers that are not decoded mean the same only if these attributes are equal.
_MEANING = ("scale_factor", "add_offset", "_FillValue", "missing_value", "_Unsigned", "calendar")
# These keys of `.encoding` only make sense together.
_PACKING = (*_MEANING[:-1], "dtype", "units")


def _same(a: Any, b: Any) -> bool:
    if isinstance(a, np.ndarray | np.number | float) or isinstance(b, np.ndarray | np.number):
        return same_values(np.asarray(a), np.asarray(b))
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(_same(a[key], b[key]) for key in a)
    if isinstance(a, list | tuple) and isinstance(b, list | tuple):
        return len(a) == len(b) and all(map(_same, a, b))
    return type(a) is type(b) and bool(a == b)


def without_conflicts(mappings: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """What all have, with the same value."""
    return {
        key: value
        for key, value in mappings[0].items()
        if all(key in other and _same(value, other[key]) for other in mappings[1:])
    }


def _nature(field: Field) -> str:
    if field.decoder.item == "cftime":
        return f"{_native.calendar_name(field.decoder.calendar)} dates"
    return "undecoded" if field.is_encoded else ""


def with_times_alike(column: Column) -> Column:
    fields = time_fields.of_one_kind([field for _, field in column])
    return [(row, field) for (row, _), field in zip(column, fields, strict=True)]


def agreed_dtype(column: Column) -> Dtype:
    first_row, first = column[0]
    dtype: Dtype = first.data.dtype
    for row, field in column[1:]:
        common = common_dtype(dtype, field.data.dtype)
        if common is None or _nature(field) != _nature(first):
            natures = [_nature(one) or one.data.dtype for one in (first, field)]
            difference = f"{first.name!r} is {natures[0]} and {natures[1]}"
            raise Misfit.of_variable((first_row, row), first.name, difference)
        dtype = common
    return dtype


def _with_units_alike(column: Column) -> Column:
    """Refuses units that differ. Those that mean the same get the first row's spelling."""
    spellings: dict[tuple[tuple[str, str], ...], int] = {}
    for row, field in column:
        found = [(key, field.attrs.get(key)) for key in ("units", "standard_name", "long_name")]
        spellings.setdefault(
            tuple((key, text) for key, text in found if isinstance(text, str)), row
        )
    name, described = column[0][1].name, [(row, dict(texts)) for texts, row in spellings.items()]
    if len({texts.get("units") for _, texts in described}) == 1:
        return column
    are_same = True
    for (row, texts), (other_row, other) in itertools.combinations(described, 2):
        units = [one.get("units", "") for one in (texts, other)]
        is_same = _native.are_same_units(name, texts, other)
        difference = f"{name!r} has the units {units[0]!r} and {units[1]!r}"
        # Numbers that count time from two dates do not compare either.
        if units[0] != units[1] and any(map(_native.are_time_units, units)):
            raise Misfit((row, other_row), difference, "let decode_times=True make times of them")
        if is_same is False:
            raise Misfit.of_variable((row, other_row), name, difference)
        are_same &= bool(is_same)
    if not are_same:
        return column
    spelling = {"units": column[0][1].attrs.get("units", "")}
    return [(row, replace(field, attrs=field.attrs | spelling)) for row, field in column]


def _meaning(field: Field, key: str) -> Any:
    if key != "calendar":
        return field.attrs.get(key)
    is_time = time_fields.has_time_units(field)
    return _native.calendar_name(str(field.attrs.get(key, "standard"))) if is_time else None


def _require_same_meaning(column: Column) -> None:
    first_row, first = column[0]
    for (row, field), key in itertools.product(column[1:], _MEANING):
        if not _same(ours := _meaning(first, key), theirs := _meaning(field, key)):
            difference = f"the stored numbers of {first.name!r} have the {key} {ours} and {theirs}"
            if key == "calendar" or first.is_encoded:
                raise Misfit.of_variable((first_row, row), first.name, difference)
            raise Misfit((first_row, row), difference, "let mask_and_scale=True decode them")


def made_alike(column: Column) -> tuple[Column, Dtype]:
    """The fields in one spelling of their units and one kind of time, and the dtype for all."""
    if len(column) > 1:
        column = with_times_alike(_with_units_alike(column))
    dtype = agreed_dtype(column)
    _require_same_meaning(column)
    return column, dtype


def merged(column: Column, dims: tuple[str, ...], data: LazyArray, has_gaps: bool = False) -> Field:
    fields = [field for _, field in column]
    encoding = without_conflicts([field.encoding for field in fields])
    # One row's packing would round or overflow the values of another when the cube is saved.
    differs = any(key in one.encoding and key not in encoding for one in fields for key in _PACKING)
    if differs or (has_gaps and not encoding.keys() & {"_FillValue", "missing_value"}):
        encoding = {key: value for key, value in encoding.items() if key not in _PACKING}
    attrs = without_conflicts([field.attrs for field in fields])
    is_coord = any(field.is_coord for field in fields)
    return replace(
        fields[0], dims=dims, data=data, attrs=attrs, encoding=encoding, is_coord=is_coord
    )
