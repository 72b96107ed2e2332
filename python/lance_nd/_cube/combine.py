"""Puts kinds of rows together as one dataset."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from .._errors import InvalidArgumentError
from .._typing import NumpyArray
from .._views.fields import Field, View
from . import agreement, attribute_labels, axes, overlaps
from .arrays import only_row
from .chunk_rows import with_chunks_joined
from .dask_chunks import set_preferred_chunks
from .kinds import Kind, MatchingRows
from .labels import Labels
from .layout import Layout
from .misfit import Misfit, Remedy
from .options import CubeOptions
from .placement import Runs, is_constant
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
        labelled: list[Kind] = []
        others: list[Kind] = []
        for kind in self._kinds:
            field = kind.view.fields.get(dim)
            is_labelled = field and (field.dims == (dim,) or (is_named and not field.dims))
            (labelled if is_labelled else others).append(kind)
        if is_named:
            try:
                return self._named_axis(dim, labelled, others)
            except Misfit:
                if dim not in options.hidden:
                    raise
                return self._named_axis(dim, [], [])
        unlabelled = [kind for kind in others if dim in kind.sizes]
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

    def _named_axis(self, dim: str, labelled: list[Kind], others: list[Kind]) -> axes.Axis:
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
        for kind in others:
            if dim in kind.sizes or self._data_variables(kind) & varying:
                raise _lacks_coordinate(dim, labelled[0], kind)
        if self._stacked and len(set(map(self._data_variables, labelled))) == 1:
            return axes.concatenated(Labels(dim, labelled, None))
        return self._merged(Labels(dim, labelled, self._rows))

    def _require_rows_apart(self) -> None:
        options, layout = self._options, self._layout
        for names, kinds in self._by_variables.items():
            if names and not (options.allows_copies and not layout.varying_dims(kinds)):
                overlaps.require_no_overlap(
                    self._rows, layout, kinds, min(names), options.concat_dim
                )
        if options.join == "outer":
            return
        holders = [
            tuple(kind for kind in self._kinds if name in kind.view.fields)
            for name in sorted(set().union(*self._by_variables))
        ]
        for some in dict.fromkeys(holders):
            overlaps.require_one_grid(layout, some, self._kinds)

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
        self._require_rows_apart()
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
