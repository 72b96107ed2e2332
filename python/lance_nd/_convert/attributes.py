"""Attributes of any type and name, as NetCDF can hold them."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from typing import Any

import netCDF4
import numpy as np


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)


def _stored(value: Any) -> Any:
    """Text, numbers and flat lists of either stay so. All else becomes its JSON."""
    if isinstance(value, str | bytes):
        return value
    items = value if isinstance(value, list | tuple) else np.asarray(value, object).tolist()
    items = items if isinstance(items, list | tuple) else [items]
    if items and all(isinstance(item, str) for item in items):
        return list(items)
    if items and all(isinstance(item, int | float | np.number | np.bool_) for item in items):
        numbers = np.asarray(value)
        if numbers.dtype.kind in "biuf":
            return numbers.astype(
                {"b1": "i1", "f2": "f4"}.get(numbers.dtype.str[1:], numbers.dtype)
            )
    return json.dumps(value, default=_plain, ensure_ascii=False)


def put_attributes(
    owner: netCDF4.Dataset | netCDF4.Variable[Any], attrs: Mapping[Any, Any]
) -> None:
    for key, value in attrs.items():
        name, stored = str(key), _stored(value)
        try:
            owner.setncattr(name, stored)
        except AttributeError:  # NetCDF forbids or reserves the name.
            name = "_" + re.sub(r"[/\x00-\x1f\x7f]| $", "_", name)
            while name in attrs or name in owner.ncattrs():
                name += "_"
            owner.setncattr(name, stored)
