"""The engine's options that say how rows are put together."""

from __future__ import annotations

import datetime
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from .. import _options
from .._errors import InvalidArgumentError

Distance: TypeAlias = float | np.timedelta64


def _distance(value: Any) -> Distance:
    distance: Distance
    if isinstance(value, datetime.timedelta | np.timedelta64 | str):
        import pandas as pd

        distance = pd.Timedelta(value).to_timedelta64()
    elif isinstance(value, Real):
        distance = float(value)
    else:
        raise TypeError(f"a tolerance is a number or a duration, not {value!r}")
    if not distance >= 0 * distance:
        raise InvalidArgumentError(f"a tolerance must be finite and not negative, not {value!r}")
    return distance


@dataclass(frozen=True)
class CubeOptions:
    concat_dim: tuple[str, ...] = ()
    join: str = "exact"
    compat: str = "equals"
    pad: bool = False
    # By the name of a coordinate, or None for all.
    tolerances: tuple[tuple[str | None, Distance], ...] = ()
    # Coordinates that give the order, but are not wanted.
    hidden: frozenset[str] = frozenset()
    # Rows may repeat each other if nothing tells them apart, as in one group of many.
    allows_copies: bool = False

    @staticmethod
    def checked(concat_dim: Any, join: str, compat: str, pad: bool, tolerance: Any) -> CubeOptions:
        _options.require_one_of("join", join, ("exact", "override", "outer"))
        _options.require_one_of("compat", compat, ("equals", "override"))
        dims = tuple(_options.names(concat_dim or None) or ())
        if len(set(dims)) < len(dims):
            raise InvalidArgumentError(f"concat_dim names a dimension twice: {list(dims)}")
        by_name = tolerance if isinstance(tolerance, Mapping) else {None: tolerance}
        tolerances = [(name, _distance(one)) for name, one in by_name.items() if one is not None]
        return CubeOptions(dims, join, compat, bool(pad), tuple(tolerances))

    def tolerance(self, name: str, is_time: bool) -> Distance | None:
        for key, distance in self.tolerances:
            if key in (None, name) and isinstance(distance, np.timedelta64) == is_time:
                return distance
            if key == name:
                wanted = "a duration" if is_time else "a number"
                raise InvalidArgumentError(f"the tolerance of {name!r} must be {wanted}")
        return None
