"""The xarray engine: `xarray.open_dataset(uri, engine="lance_nd")`."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import Any

import xarray as xr
from xarray.backends import BackendEntrypoint

from . import _options
from ._cube.options import CubeOptions
from ._table.table import Table
from ._typing import At
from ._xarray.opening import OpenedRows


def _open(
    source: Any,
    *,
    drop_variables: str | Iterable[str] | None = None,
    filter: str | None = None,
    concat_dim: str | Iterable[str] | None = None,
    join: str = "exact",
    compat: str = "equals",
    tolerance: Any = None,
    pad: bool = False,
    at: At | None = None,
    mask_and_scale: Any = True,
    decode_times: Any = True,
    decode_timedelta: Any = None,
    concat_characters: Any = True,
    use_cftime: Any = None,
    decode_coords: Any = True,
    storage_options: Mapping[str, str] | None = None,
) -> OpenedRows:
    options = CubeOptions.checked(concat_dim, join, compat, pad, tolerance)
    if isinstance(source, Table):
        table = source if at is None else source.checkout(at)
    else:
        table = Table.open(source, storage_options, at)
    decoding = {
        "mask_and_scale": mask_and_scale,
        "decode_times": decode_times,
        "decode_timedelta": decode_timedelta,
        "concat_characters": concat_characters,
        "use_cftime": use_cftime,
        "decode_coords": decode_coords,
    }
    drop = _options.names(drop_variables) or []
    return OpenedRows(table._snapshot(), _options.condition(filter), drop, options, decoding)


class LanceNdBackend(BackendEntrypoint):
    """Opens rows of a table lazily. Only the values that are used are read."""

    description = "Open rows of a lance-nd table"
    supports_groups = True
    open_dataset_parameters = (
        *("filename_or_obj", "drop_variables", "filter", "at", "group", "storage_options"),
        *("concat_dim", "join", "compat", "tolerance", "pad"),
        *("mask_and_scale", "decode_times", "decode_timedelta", "concat_characters"),
        *("use_cftime", "decode_coords"),
    )

    def guess_can_open(self, filename_or_obj: object) -> bool:
        if isinstance(filename_or_obj, str | os.PathLike):
            return os.fsdecode(filename_or_obj).rstrip("/").endswith(".lance")
        return isinstance(filename_or_obj, Table)

    def open_dataset(
        self, filename_or_obj: Any, *, group: str | None = None, **options: Any
    ) -> xr.Dataset:
        """Opens the rows that match `filter` as one dataset. The source is a path or a `Table`.

        They are combined by their coordinates, or along `concat_dim`.
        """
        return _open(filename_or_obj, **options).dataset(group)

    def open_groups_as_dict(
        self, filename_or_obj: Any, *, group: str | None = None, **options: Any
    ) -> dict[str, xr.Dataset]:
        """As `open_dataset`, for `group` and each group below it."""
        return _open(filename_or_obj, **options).groups(group)

    def open_datatree(self, filename_or_obj: Any, **options: Any) -> xr.DataTree:
        groups = self.open_groups_as_dict(filename_or_obj, **options)
        return xr.DataTree.from_dict(groups)
