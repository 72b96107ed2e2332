"""The xarray engine: `xarray.open_dataset(uri, engine="lance_nd")`."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import Any

import xarray as xr
from xarray.backends import BackendEntrypoint

from . import _options
from ._cube import combine
from ._cube.tiled_array import TiledArray
from ._errors import InvalidArgumentError
from ._snapshot import Snapshot
from ._table.table import Table
from ._typing import At
from ._views.fields import View, source_of
from ._views.of_row import view_of
from ._xarray.decode import assemble, decode


def _datasets(
    snapshot: Snapshot,
    filter: str,
    group: str | None,
    drop: list[str],
    only_one: bool,
    decoding: Any,
) -> list[View]:
    """The matching rows, with chunks joined into the datasets that they were cut from."""
    pieces: dict[object, list[View]] = {}
    for address, row, label in snapshot.rows_without_values(None, filter):
        view = view_of(row, group, drop)
        view.label, view.source = label, source_of(row.attrs)
        pieces_of_dataset = pieces.setdefault(view.chunk.dataset if view.chunk else address, [])
        if only_one and len(pieces) > 1:
            raise InvalidArgumentError(
                f"{snapshot.native.count_rows(filter, '')} rows match; choose one with filter=, "
                "or put them together with concat_dim="
            )
        for field in view.fields.values():
            field.data = TiledArray.of_variable(snapshot, address, field)
        pieces_of_dataset.append(decode(view, **decoding))
    if not pieces:
        reason = f"no row matches {filter!r}" if filter else "there are no rows"
        raise InvalidArgumentError(f"{os.fsdecode(snapshot.native.uri)}: {reason}")
    return [combine.join_chunks(views) if views[0].chunk else views[0] for views in pieces.values()]


class LanceNdBackend(BackendEntrypoint):
    """Opens rows of a table lazily. Only the values that are used are read."""

    description = "Open rows of a lance-nd table"
    open_dataset_parameters = (
        *("filename_or_obj", "drop_variables", "filter", "concat_dim", "at", "group"),
        *("mask_and_scale", "decode_times", "decode_timedelta", "concat_characters"),
        *("use_cftime", "decode_coords", "storage_options"),
    )

    def guess_can_open(self, filename_or_obj: object) -> bool:
        if isinstance(filename_or_obj, str | os.PathLike):
            return os.fsdecode(filename_or_obj).rstrip("/").endswith(".lance")
        return isinstance(filename_or_obj, Table)

    def open_dataset(
        self,
        filename_or_obj: Any,
        *,
        drop_variables: str | Iterable[str] | None = None,
        filter: str | None = None,
        concat_dim: str | None = None,
        at: At | None = None,
        group: str | None = None,
        mask_and_scale: Any = True,
        decode_times: Any = True,
        decode_timedelta: Any = None,
        concat_characters: Any = True,
        use_cftime: Any = None,
        decode_coords: Any = True,
        storage_options: Mapping[str, str] | None = None,
    ) -> xr.Dataset:
        """Opens the one dataset that matches `filter`, or all of them along `concat_dim`.

        The source is a path or a `Table`. The decoding options need a raw table.
        """
        if isinstance(filename_or_obj, Table):
            table = filename_or_obj if at is None else filename_or_obj.checkout(at)
        else:
            table = Table.open(filename_or_obj, storage_options, at)
        decoding = {
            "mask_and_scale": mask_and_scale,
            "decode_times": decode_times,
            "concat_characters": concat_characters,
            "decode_coords": decode_coords,
        }
        changed = [name for name, value in decoding.items() if value is not True]
        for name, value in {"decode_timedelta": decode_timedelta, "use_cftime": use_cftime}.items():
            decoding[name] = value
            changed += [name] * (value is not None)
        if changed and not table.is_raw:
            raise InvalidArgumentError(
                f"{', '.join(changed)}: {table.uri} holds decoded values; ingest the files with "
                "raw=True to choose the decoding when reading"
            )
        drop = _options.names(drop_variables) or []
        # The coordinate gives the order even if it is not wanted.
        unread = [name for name in drop if name != concat_dim]
        views = _datasets(
            table._snapshot(), _options.condition(filter), group, unread, not concat_dim, decoding
        )
        view = (
            combine.concatenate(views, concat_dim, concat_dim in drop) if concat_dim else views[0]
        )
        if "source_file" in drop:
            view.fields.pop("source_file", None)
        for field in view.fields.values():
            sizes = [field.data.tile_sizes(axis) for axis in range(len(field.dims))]
            field.encoding["preferred_chunks"] = {
                dim: along if len(along) > 1 else max(along[0], 1)
                for dim, along in zip(field.dims, sizes, strict=True)
            }
        return assemble(view, with_indexes=False)
