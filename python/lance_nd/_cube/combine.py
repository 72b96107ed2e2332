"""Puts kinds of rows together as one dataset."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from .._errors import InvalidArgumentError
from .._typing import NumpyArray
from .._views.fields import Field, View
from . import agreement, attribute_labels, axes
from .arrays import only_row
from .chunk_rows import with_chunks_joined
from .dask_chunks import set_preferred_chunks
from .kinds import Kind, MatchingRows
from .labels import Labels
from .layout import Layout
from .misfit import Misfit, Remedy
from .options import CubeOptions
from .placement import Runs, Scattered, is_constant
from .tiled_array import Comparison
from .variables import JoinedVariable

# The share of its magnitude by which `join="override"` lets a coordinate without an index differ.
_NOISE_TO_OVERRIDE = 1e-5
_MAX_REMEDIES_TRIED = 8


def _coordinates_of_bounds(kinds: Sequence[Kind]) -> dict[str, str]:
    return {
        bounds: name
        for kind in kinds
        for name, field in kind.view.fields.items()
        for key in ("bounds", "climatology")
        if isinstance(bounds := field.attrs.get(key, field.encoding.get(key)), str)
    }


class _Cube:
    """`stacked` is the one dimension along which all rows differ. Without it, any may."""

    def __init__(
        self, rows: MatchingRows, kinds: list[Kind], options: CubeOptions, stacked: str | None
    ) -> None:
        self._rows, self._kinds, self._options, self._stacked = rows, kinds, options, stacked
        self._bounds = _coordinates_of_bounds(kinds)
        self._by_variables: dict[frozenset[str], list[Kind]] = {}
        for kind in kinds:
            self._by_variables.setdefault(self._data_variables(kind), []).append(kind)
        self._extras: dict[str, Field] = {}
        dims = dict.fromkeys([*options.concat_dim, *(dim for one in kinds for dim in one.sizes)])
        self._layout = Layout({dim: self._axis(dim) for dim in dims})

    def _data_variables(self, kind: Kind) -> frozenset[str]:
        return frozenset(
            name
            for name, field in kind.view.fields.items()
            if not (field.is_coord or field.dims == (name,) or name in self._bounds)
        ) - {*self._options.concat_dim}

    def _axis(self, dim: str) -> axes.Axis:
        options, is_named = self._options, dim in self._options.concat_dim
        fields = {kind: kind.view.fields.get(dim) for kind in self._kinds}
        labelled = [
            kind
            for kind, field in fields.items()
            if field and (field.dims == (dim,) or (is_named and not field.dims))
        ]
        unlabelled = [kind for kind in self._kinds if dim in kind.sizes and kind not in labelled]
        if is_named:
            try:
                return self._named_axis(dim, labelled, unlabelled)
            except Misfit:
                if dim not in options.hidden:
                    raise
                return self._named_axis(dim, [], [])
        if not labelled:
            return axes.by_position(dim, unlabelled, options.pad)
        labels = Labels(dim, labelled, self._rows)
        axis = axes.shared(labels, options) if self._stacked else self._merged(labels)
        for kind in unlabelled:
            if axis.varies_among(labelled) or kind.sizes[dim] != axis.size:
                raise _lacks_coordinate(dim, labelled[0], kind)
            axis.places[kind] = Runs.at_origin(len(kind.rows), axis.size)
        return axis

    def _merged(self, labels: Labels) -> axes.Axis:
        return axes.merged(labels, self._options, list(self._by_variables.values()))

    def _named_axis(self, dim: str, labelled: list[Kind], unlabelled: list[Kind]) -> axes.Axis:
        for kind in self._kinds:
            for field in kind.view.fields.values():
                if field.dims.count(dim) > 1:
                    raise InvalidArgumentError(f"{field.name!r} has the dimension {dim!r} twice")
        if not labelled:
            axis, lengths = axes.by_source(dim, self._kinds, self._rows.count)
            if (files := self._rows.source_files()) is not None:
                label = attribute_labels.new_coordinate(
                    "source_file", (dim,), files.repeat(lengths)
                )
                self._extras[label.name] = label
            return axis
        # A row that has nothing of the dimension holds static variables, unless others have them.
        varying = set().union(*map(self._data_variables, labelled))
        for kind in self._kinds:
            if kind in unlabelled or (
                kind not in labelled and self._data_variables(kind) & varying
            ):
                raise _lacks_coordinate(dim, labelled[0], kind)
        if self._stacked and len(set(map(self._data_variables, labelled))) == 1:
            return axes.concatenated(Labels(dim, labelled, None))
        return self._merged(Labels(dim, labelled, self._rows))

    def _require_no_overlap(self, names: frozenset[str], kinds: list[Kind]) -> None:
        layout = self._layout
        dims = layout.dims_of(kinds)
        pair = layout.coverage(kinds, dims).overlap
        if (
            pair is None
            or not names
            or (self._options.allows_copies and not layout.varying_dims(kinds))
        ):
            return
        places = [
            f"{dim}={label.data.values[layout.shared_positions(pair, dim)[0]]}"
            for dim in layout.varying_dims(kinds)
            if (label := layout.axes[dim].coordinate) is not None
        ]
        where = f"at {', '.join(places)}" if places else "at the same coordinates"
        raise Misfit(
            pair, f"both have {min(names)!r} {where}", remedies=lambda: self._new_dims(kinds, pair)
        )

    def _new_dims(self, kinds: list[Kind], pair: tuple[int, int]) -> list[Remedy]:
        """Dimensions along which two rows that overlap would lie apart."""
        scalars = [
            name
            for name, field in kinds[0].view.fields.items()
            if not field.dims
            and (field.is_coord or name == "time")
            and name not in self._options.concat_dim
            and not self._is_same_in(name, kinds, pair)
        ]
        names = [*scalars, *attribute_labels.telling_apart(self._rows, pair)[:2]]
        return [
            *({"concat_dim": (name, *self._options.concat_dim)} for name in names),
            {"concat_dim": ("file",)},
        ]

    @staticmethod
    def _is_same_in(name: str, kinds: list[Kind], pair: tuple[int, int]) -> bool:
        values = [
            str(kind.view.fields[name].data.read([member]))
            for kind in kinds
            for row in pair
            if name in kind.view.fields and not kind.view.fields[name].dims
            if len(member := np.flatnonzero(kind.rows == row))
        ]
        return len(values) < 2 or values[0] == values[1]

    def _require_one_grid(self, kinds: list[Kind]) -> None:
        """Rows on different grids would give a cube that is mostly gaps."""
        layout = self._layout
        dims = layout.varying_dims(kinds)
        if not any(
            isinstance(layout.axes[dim].places[kind], Scattered) for dim in dims for kind in kinds
        ):
            return
        on_these_dims = [kind for kind in self._kinds if {*dims} <= {*layout.dims_of([kind])}]
        if len(dims) < 2 or layout.coverage(on_these_dims, dims).is_complete:
            return
        for dim in dims:
            places = [layout.axes[dim].places[kind] for kind in kinds]
            for kind, place in zip(kinds, places, strict=True):
                if isinstance(place, Scattered) and (
                    pair := _interleaved(kinds, places, kind, place)
                ):
                    difference = f"the values of the coordinate {dim!r} differ, and interleave"
                    raise Misfit(pair, difference, remedies=[{"join": "outer"}].copy)

    def _comparison(self, variable: JoinedVariable) -> Comparison:
        name = variable.name
        if not variable.is_coord and name not in self._bounds:
            return Comparison(name)
        coordinate = self._bounds.get(name, name)
        field = variable.kinds[0].view.fields[name]
        is_time = field.data.dtype.kind in "mM" or field.decoder.item == "cftime"
        given = self._options.tolerance(coordinate, is_time)
        if self._options.join != "override":
            return Comparison(name, given)
        axis = self._layout.axes.get(coordinate)
        spread = 2 * axis.spread if axis and axis.spread else None
        return Comparison(name, spread if given is None else given, _NOISE_TO_OVERRIDE)

    def _added_dims(self, variable: JoinedVariable) -> Iterator[list[str]]:
        """The dimensions that a variable may gain, from the fewest to the most."""
        free = [dim for dim in self._layout.dims_of(variable.kinds) if dim not in variable.dims]
        named = [dim for dim in self._options.concat_dim if dim in free]
        is_bounds = variable.name in self._bounds and not self._stacked
        if variable.is_coord or is_bounds:
            varying = [dim for dim in self._layout.varying_dims(variable.kinds) if dim in free]
            for count in range(len(varying) + 1):
                yield from map(list, itertools.combinations(varying, count))
            return
        new = [dim for dim in named if not any(dim in kind.sizes for kind in variable.kinds)]
        if new != named and not self._stacked:
            yield new
        yield named

    def _field(self, name: str) -> Field:
        if name in self._layout.axes and (coordinate := self._layout.axes[name].coordinate):
            return coordinate
        variable = JoinedVariable(name, self._kinds, self._layout, self._options.concat_dim)
        comparison, trusts = self._comparison(variable), self._options.compat == "override"
        for added in self._added_dims(variable):
            try:
                return variable.compared(added, self._rows, comparison, trusts)
            except Misfit as error:
                misfit = error
        named, varying = self._options.concat_dim, self._layout.varying_dims(variable.kinds)
        remedies: list[Remedy] = [
            {"concat_dim": tuple(dict.fromkeys([*named, *dims]))}
            for dims in ([dim for dim in varying if dim not in variable.dims], varying)
            if {*dims} - {*named, *variable.dims}
        ]
        misfit.remedies = remedies.copy
        misfit.advice += ', or take it from the first file with compat="override"'
        raise misfit

    def view(self) -> View:
        for names, kinds in self._by_variables.items():
            self._require_no_overlap(names, kinds)
        if self._options.join != "outer":
            holders = [
                tuple(kind for kind in self._kinds if name in kind.view.fields)
                for name in sorted(set().union(*self._by_variables))
            ]
            for some in dict.fromkeys(holders):
                self._require_one_grid(list(some))
        views = [kind.view for kind in self._kinds]
        names_in_order = dict.fromkeys(name for view in views for name in view.fields)
        fields = {
            one: self._field(one) for one in names_in_order if one not in self._options.hidden
        }
        if fields:
            fields |= {name: one for name, one in self._extras.items() if name not in fields}
        return replace(
            views[0],
            fields=fields,
            attrs=agreement.without_conflicts([view.attrs for view in views]),
            encoding=agreement.without_conflicts([view.encoding for view in views]),
        )

    def edges(self) -> dict[str, NumpyArray]:
        return {dim: axis.edges() for dim, axis in self._layout.axes.items()}


def _lacks_coordinate(dim: str, labelled: Kind, other: Kind) -> Misfit:
    difference = f"only the first has the coordinate {dim!r}"
    return Misfit.of_variable((labelled.first, other.first), dim, difference)


def _interleaved(
    kinds: list[Kind], places: list[Runs | Scattered], kind: Kind, place: Scattered
) -> tuple[int, int] | None:
    """A row of this kind, and another with a position between two of its own that it lacks."""
    rows = np.concatenate(
        [one.rows[place.runs()[0]] for one, place in zip(kinds, places, strict=True)]
    )
    begins, ends = (np.concatenate([one.runs()[part] for one in places]) for part in (1, 2))
    members, own_begins, own_ends = place.runs()
    order = np.argsort(begins)
    # The rows that begin before a gap ends must all have ended when it begins.
    reach = np.maximum.accumulate(ends[order])[np.searchsorted(begins[order], own_begins[1:]) - 1]
    for run in np.flatnonzero((np.diff(members) == 0) & (reach > own_ends[:-1]))[:1]:
        other = rows[(begins < own_begins[run + 1]) & (ends > own_ends[run])].min()
        low, high = sorted((int(kind.rows[members[run]]), int(other)))
        return low, high
    return None


def _has_repeated_scalar(kinds: list[Kind], name: str) -> bool:
    if not all(name in one.view.fields and not one.view.fields[name].dims for one in kinds):
        return False
    keys = Labels(name, kinds, None).keys
    return len(np.unique(keys)) < len(keys) and not is_constant(keys)


def _combined(rows: MatchingRows, kinds: list[Kind], options: CubeOptions) -> View:
    names = options.concat_dim
    if not names and len(kinds) == 1 and len(kinds[0].rows) == 1:
        view, written = kinds[0].view, kinds[0].chunk_edges or {}
        fields = {name: replace(one, data=only_row(one.data)) for name, one in view.fields.items()}
        set_preferred_chunks(fields.values(), written, written)
        return replace(view, fields=fields)
    stacked = names[0] if len(names) == 1 else None
    for name in names:
        is_known = any(name in kind.sizes or name in kind.view.fields for kind in kinds)
        if not is_known and (labelled := attribute_labels.with_label(rows, kinds, name)):
            kinds, stacked = labelled, None
    try:
        cube = _Cube(rows, kinds, options, stacked)
    except Misfit:
        # A scalar such as a member's number, in files that are also cut along other dimensions.
        if not stacked or not _has_repeated_scalar(kinds, stacked):
            raise
        cube = _Cube(rows, kinds, options, None)
    view = cube.view()
    set_preferred_chunks(view.fields.values(), cube.edges(), ())
    return view


def _working_remedy(
    rows: MatchingRows, kinds: list[Kind], options: CubeOptions, misfit: Misfit
) -> tuple[Remedy | None, bool]:
    """Options with which the rows do combine, found by trying those that each misfit suggests.

    If none is found, it gives what was suggested first, and False.
    """
    suggested = misfit.remedies()
    waiting, tried = list(suggested), [options]
    while waiting and len(tried) <= _MAX_REMEDIES_TRIED:
        remedy = waiting.pop(0)
        if (changed := replace(options, **remedy)) in tried:
            continue
        tried.append(changed)
        try:
            _combined(rows, kinds, changed)
        except Misfit as further:
            waiting[:0] = [remedy | more for more in further.remedies()]
        except InvalidArgumentError:
            continue
        else:
            return remedy, True
    return next((one for one in suggested if replace(options, **one) != options), None), False


def combine(rows: MatchingRows, kinds: Sequence[Kind], options: CubeOptions) -> View:
    try:
        kinds = sorted(with_chunks_joined(rows, kinds), key=lambda kind: kind.first)
    except Misfit as misfit:
        raise misfit.to_error(rows.names) from None
    try:
        return _combined(rows, kinds, options)
    except Misfit as misfit:
        raise misfit.to_error(rows.names, *_working_remedy(rows, kinds, options, misfit)) from None
