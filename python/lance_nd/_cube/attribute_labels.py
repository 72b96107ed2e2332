"""Global attributes as the labels of a new dimension."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from .. import _native
from .._errors import InvalidArgumentError
from .._typing import NumpyArray
from .._values.to_numpy import attribute, natural, same_values
from .._views.fields import Field
from .arrays import HeldArray, common_dtype, concatenate
from .kinds import Kind, MatchingRows
from .misfit import Misfit

_ABOUT_THE_FILE = re.compile(
    r"^source_(file|uri|size|mtime|checksum)|history|creat|modif|tracking|uuid|url"
)
_USUAL_LABELS = re.compile(r"^(variant_label|realization|member|member_id|ensemble_member)$")


def new_coordinate(name: str, dims: tuple[str, ...], values: NumpyArray) -> Field:
    """One that no row stores."""
    unstored = _native.Variable("", [], [0], pa.array([], pa.int8()), {}, False)
    return Field(unstored, name, dims, {}, is_coord=True, data=HeldArray(values))


def _values(name: str, fields: list[pa.Array]) -> NumpyArray:
    if any(pa.types.is_nested(field.type) for field in fields):
        raise InvalidArgumentError(f"the attribute {name!r} is a list, and cannot be a label")
    holders = [np.flatnonzero(field.is_valid().to_numpy(zero_copy_only=False)) for field in fields]
    parts = [natural(field.drop_null()) for field in fields]
    for rows, part in zip(holders, parts, strict=True):
        if common_dtype(parts[0].dtype, part.dtype) is None and (
            {parts[0].dtype.kind, part.dtype.kind} - set("iuf")
        ):
            difference = f"the attribute {name!r} is {parts[0].dtype} and {part.dtype}"
            raise Misfit((holders[0][0], rows[0]), difference)
    order = np.concatenate(holders)
    for lacking in np.setdiff1d(np.arange(len(fields[0])), order)[:1]:
        raise Misfit((order[0], lacking), f"only the first has the attribute {name!r}")
    return concatenate(parts, parts[0].dtype)[np.unique(order, return_index=True)[1]]


def with_label(rows: MatchingRows, kinds: Sequence[Kind], name: str) -> list[Kind] | None:
    """With the attribute as a scalar coordinate. None if no row has it."""
    fields = rows.attribute(name)
    if not fields:
        return None
    values = _values(name, fields)
    labelled = []
    for kind in kinds:
        label = {name: new_coordinate(name, (), values[kind.rows])}
        labelled.append(replace(kind, view=replace(kind.view, fields=kind.view.fields | label)))
    return labelled


def telling_apart(rows: MatchingRows, pair: tuple[int, int]) -> list[str]:
    """The attributes in which two rows differ. Those that look most like labels come first."""
    first, second = rows.attributes_of(list(pair))
    names = [
        name
        for name in first.keys() & second.keys()
        if not _ABOUT_THE_FILE.search(name)
        and np.ndim(attribute(first[name])) == 0
        and not same_values(np.asarray(attribute(first[name])), np.asarray(attribute(second[name])))
    ]

    def rank(name: str) -> tuple[bool, int, int, str]:
        fields = [one for one in rows.attribute(name) if not pa.types.is_nested(one.type)]
        count = sum(len(field.unique()) for field in fields)
        return not _USUAL_LABELS.match(name), count, len(name), name

    return sorted(names, key=rank)
