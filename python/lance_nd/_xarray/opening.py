"""From the matching rows to datasets: the work of the engine."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import xarray as xr

from .._cube.combine import combine
from .._cube.kinds import Kind, MatchingRows
from .._cube.options import CubeOptions
from .._snapshot import Snapshot
from .._views.fields import View, path_of
from .._views.of_row import groups_of, view_of, view_with_coords_above
from . import undecode
from .assemble import assemble
from .decode import decode


class OpenedRows:
    def __init__(
        self,
        snapshot: Snapshot,
        filter: str,
        drop: list[str],
        options: CubeOptions,
        decoding: dict[str, Any],
    ) -> None:
        self._decoding, self._drop = decoding, drop
        self._rows = MatchingRows(snapshot, filter, undecode.needs_stored_values(decoding))
        # The coordinate gives the order even if it is not wanted.
        self._options = replace(options, hidden=frozenset(drop) & {*options.concat_dim})
        self._unread = [name for name in drop if name not in options.concat_dim]

    def sample_views(self, group: str | None) -> list[View]:
        """What each kind of row has in that group."""
        path, samples = path_of(group), self._rows.samples
        having = [sample for sample in samples if path in groups_of(sample)]
        return [view_of(sample, path) for sample in having or samples]

    def group_paths(self) -> list[str]:
        return list(dict.fromkeys(path for one in self._rows.samples for path in groups_of(one)))

    def leave_out(self, names: set[str]) -> None:
        """These variables then need not fit together."""
        self._unread = [*self._unread, *names]

    def _kinds(self, path: str) -> list[Kind]:
        rows, named = self._rows, self._options.concat_dim
        is_cube = bool(path) and (rows.count > 1 or bool(named))
        have_group = [not is_cube or path in groups_of(sample) for sample in rows.samples]
        if not any(have_group):
            view_of(rows.samples[0], path)  # It says which groups there are.
        kinds = []
        for sample, numbers, addresses in rows.kinds():
            if is_cube:
                view = view_with_coords_above(sample, path, self._unread, named)
            else:
                view = view_of(sample, path, self._unread)
            decoding = self._decoding if view.is_raw else undecode.as_at_ingest(self._decoding)
            view = undecode.as_options_need(rows.attach(view, addresses), sample, self._decoding)
            kinds.append(Kind(decode(view, **decoding), numbers))
        # A row without the group has no say in its attributes.
        model = kinds[have_group.index(True)].view
        for kind, has_group in zip(kinds, have_group, strict=True):
            if not has_group:
                kind.view.attrs, kind.view.encoding = model.attrs, model.encoding
        return kinds

    def _dataset(
        self, kinds: list[Kind], options: CubeOptions, keeps_inherited: bool
    ) -> xr.Dataset:
        view: View = combine(self._rows, kinds, options)
        own = {name for one in kinds for name in one.view.fields.keys() - one.view.inherited}
        unwanted = {name for one in kinds for name in one.view.inherited} - own
        if keeps_inherited:
            unwanted -= {dim for name in own & view.fields.keys() for dim in view.fields[name].dims}
        unwanted.update(self._drop)
        view.fields = {name: one for name, one in view.fields.items() if name not in unwanted}
        return assemble(view, with_indexes=False, names=self._rows.names)

    def dataset(self, group: str | None) -> xr.Dataset:
        return self._dataset(self._kinds(path_of(group)), self._options, keeps_inherited=True)

    def groups(self, top: str | None) -> dict[str, xr.Dataset]:
        root = path_of(top)
        paths = [root, *self.group_paths()]
        by_path = {
            path: self._kinds(path) for path in dict.fromkeys(paths) if path.startswith(root)
        }
        names_by_path = {
            path: {name for kind in kinds for name in (*kind.sizes, *kind.view.fields)}
            for path, kinds in by_path.items()
        }
        everywhere = set().union(*names_by_path.values())
        datasets = {}
        for path, kinds in by_path.items():
            # A dimension that only other groups have is not a new one.
            named = [
                dim
                for dim in self._options.concat_dim
                if dim in names_by_path[path] or dim not in everywhere
            ]
            options = replace(
                self._options, concat_dim=tuple(named), allows_copies=len(by_path) > 1
            )
            relative = path.removeprefix(root).rstrip("/")
            name = (relative or ".") if root else f"/{relative}"
            datasets[name] = self._dataset(kinds, options, keeps_inherited=path == root)
        return datasets
