"""One dimension of a cube: its size, its labels, and where the rows lie along it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .. import _native
from .._typing import NumpyArray
from .._views.fields import Field
from .kinds import Kind
from .labels import Labels
from .misfit import Misfit, Remedy
from .options import CubeOptions, Distance
from .placement import Placement, Runs, is_constant

# Labels that are nearer than this share of a step, but not equal, are taken to differ by noise.
_NOISE_IN_NUMBERS, _NOISE_IN_TIMES, _NOISE_TO_OVERRIDE = 0.01, 0.001, 0.25


@dataclass
class Axis:
    size: int
    # For the kinds that have the dimension.
    places: dict[Kind, Placement]
    coordinate: Field | None = None
    # How far apart the labels are that count as one.
    spread: Distance = 0

    def varies_among(self, kinds: Sequence[Kind]) -> bool:
        return any(self.places[kind].length < self.size for kind in kinds) and (
            len({(self.places[kind].length, self.places[kind].extent()) for kind in kinds}) > 1
            or not all(is_constant(self.places[kind].numbers) for kind in kinds)
        )

    def edges(self) -> NumpyArray:
        """Where rows begin or end."""
        runs = [
            one for one in self.places.values() if isinstance(one, Runs) and one.length < self.size
        ]
        ends = [edges for one in runs for edges in (one.starts, one.starts + one.length)]
        edges = np.sort(np.concatenate([[0, self.size], *ends]), kind="stable")
        return edges[np.diff(edges, prepend=-1) > 0]


def by_position(dim: str, kinds: Sequence[Kind], pad: bool) -> Axis:
    """All rows begin at its start."""
    first = kinds[0]
    for kind in kinds:
        if kind.sizes[dim] != first.sizes[dim] and not pad:
            difference = (
                f"the dimension {dim!r} has the sizes {first.sizes[dim]} and {kind.sizes[dim]}"
            )
            remedies: list[Remedy] = [{"pad": True}, {"concat_dim": (dim,)}]
            raise Misfit((first.first, kind.first), difference, remedies=remedies.copy)
    places: dict[Kind, Placement] = {
        kind: Runs.at_origin(len(kind.rows), kind.sizes[dim]) for kind in kinds
    }
    return Axis(max(place.length for place in places.values()), places)


def by_source(dim: str, kinds: Sequence[Kind], count: int) -> tuple[Axis, NumpyArray]:
    """The rows follow each other. Also gives the length of each of the `count` rows."""
    lengths = np.zeros(count, np.int64)
    for kind in kinds:
        lengths[kind.rows] = kind.sizes.get(dim, 1)
    starts = np.cumsum(lengths) - lengths
    places: dict[Kind, Placement] = {
        kind: Runs(starts[kind.rows], kind.sizes.get(dim, 1)) for kind in kinds
    }
    return Axis(int(lengths.sum()), places), lengths


def _planned(labels: Labels, plan: _native.AxisPlan) -> Axis:
    chosen = plan.labels
    spread = plan.spread * labels.tick
    return Axis(len(chosen), labels.places(plan.positions), labels.coordinate(chosen), spread)


def _as_first_list(labels: Labels) -> Axis:
    chosen = np.arange(labels.lengths[0])
    places = labels.places(np.tile(chosen, len(labels.lengths)))
    return Axis(len(chosen), places, labels.coordinate(chosen))


def concatenated(labels: Labels) -> Axis:
    """Each label of each row has a position of its own."""
    return _planned(labels, _native.concatenate_labels(labels.keys, labels.lengths))


def _suggested_tolerance(labels: Labels, spread: float) -> str:
    if labels.is_time:
        return f'"{math.ceil(spread * (labels.tick / np.timedelta64(1, "ms")))}ms"'
    return f"{10.0 ** math.ceil(math.log10(spread)):g}"


def merged(labels: Labels, options: CubeOptions, series: Sequence[Sequence[Kind]] = ()) -> Axis:
    """Equal labels share a position. Each of the `series` has the same variables in all rows."""
    if len(labels.lengths) == 1:
        return _as_first_list(labels)
    given = options.tolerance(labels.name, labels.is_time) if labels.has_distances else None
    allowed, of_step, of_magnitude = 0.0 if given is None else float(given / labels.tick), 0.0, 0.0
    if options.join != "outer" and (labels.is_time or labels.epsilon):
        of_step = _NOISE_IN_TIMES if labels.is_time else _NOISE_IN_NUMBERS
        of_step = _NOISE_TO_OVERRIDE if options.join == "override" else of_step
        of_magnitude = 2 * labels.epsilon
    near = allowed
    if of_step and len(series) > 1 and labels.lengths.max() == 1:
        near = max(near, of_step * labels.least_step_within(series))
    plan = _native.merge_labels(labels.keys, labels.lengths, (near, of_step, of_magnitude))
    if plan.spread > (plan.tolerance if options.join == "override" else allowed):
        a, b = (labels.values[label] for label in plan.farthest)
        remedies: list[Remedy] = [{"join": "override"}, {"join": "outer"}]
        raise Misfit(
            list(map(labels.row_of, plan.farthest)),
            f"the values of the coordinate {labels.name!r} differ a little, as {a} and {b} do "
            f"(they are within tolerance={_suggested_tolerance(labels, plan.spread)})",
            remedies=remedies.copy,
        )
    return _planned(labels, plan)


def _run_the_same_way(labels: Labels) -> bool:
    lists = labels.keys.reshape(len(labels.lengths), -1)
    return not lists.size or is_constant(lists[:, 0] < lists[:, -1])


def shared(labels: Labels, options: CubeOptions) -> Axis:
    """For a dimension along which all rows are to have the same labels."""
    if options.join == "override" and is_constant(labels.lengths) and _run_the_same_way(labels):
        return _as_first_list(labels)
    if options.pad and options.join != "outer":
        try:
            axis = merged(labels, options)
        except Misfit:
            return by_position(labels.name, labels.kinds, pad=True)
        if all(isinstance(one, Runs) and not one.starts.any() for one in axis.places.values()):
            return axis
        return by_position(labels.name, labels.kinds, pad=True)
    axis = merged(labels, options)
    if options.join != "outer" and (labels.lengths < axis.size).any():
        raise _differing(labels)
    return axis


def _differing(labels: Labels) -> Misfit:
    name, lengths = labels.name, labels.lengths
    remedies: list[Remedy] = [{"concat_dim": ()}, {"join": "outer"}]
    if not is_constant(lengths):
        other = int(np.argmax(lengths != lengths[0]))
        difference = f"the dimension {name!r} has the sizes {lengths[0]} and {lengths[other]}"
        return Misfit(
            labels.rows[[0, other]].tolist(), difference, 'join="outer"', [{"pad": True}].copy
        )
    lists = labels.keys.reshape(len(lengths), -1)
    distances = np.nan_to_num(np.abs(lists - lists[0]).astype(float))
    other, at = map(int, np.unravel_index(distances.argmax(), lists.shape))
    a, b = labels.values[[at, other * lists.shape[1] + at]]
    return Misfit(
        labels.rows[[0, other]].tolist(),
        f"the values of the coordinate {name!r} differ, as {a} and {b} do",
        'take those of the first with join="override"',
        remedies.copy,
    )
