"""Ranges of longitudes, which go round."""

from __future__ import annotations

import math

import numpy as np

from .._typing import NumpyArray
from .labels import Labels
from .ranges import Range


def _seam(values: NumpyArray) -> float:
    """The longitude from which these count."""
    least, greatest = float(np.nanmin(values)), float(np.nanmax(values))
    return next((at for at in (0, -180) if at <= least and greatest <= at + 360), least)


def _is_monotonic(values: NumpyArray) -> bool:
    return bool((values[1:] > values[:-1]).all() or (values[1:] < values[:-1]).all())


def _eastwards(labels: Labels, west: float, east: float) -> tuple[NumpyArray, NumpyArray]:
    """The positions from west to east, and the degrees that put each label into that range."""
    shifts = np.full(len(labels.keys), np.nan)
    first = math.floor((west - float(np.nanmax(labels.keys))) / 360)
    for shift in range(360 * first, 360 * (first + 4), 360):
        # Rounded, since 360 - 0.1 has digits that nobody wrote.
        is_inside = labels.between(round(west - shift, 10), round(east - shift, 10))
        shifts[is_inside & np.isnan(shifts)] = shift
    positions = np.flatnonzero(~np.isnan(shifts))
    return positions[np.argsort(labels.keys[positions] + shifts[positions], kind="stable")], shifts


def longitudes_within(labels: Labels, wanted: Range) -> tuple[NumpyArray, NumpyArray | None]:
    """The positions. If they cross the seam, also what to add to each label to keep the order."""
    west, east = labels.ends(wanted)
    if not labels.is_present.any() or not all(map(math.isfinite, (west or 0, east or 0))):
        return labels.within(wanted), None
    seam = _seam(labels.keys)
    if west is None or east is None:
        # An open range stops at the seam. Its one end may count from elsewhere.
        end = east if west is None else west
        if seam <= end <= seam + 360:
            return labels.within(wanted), None
        end = seam + (end - seam) % 360
        west, east = (seam, end) if west is None else (end, seam + 360)
    is_turned = west > east
    if is_turned and labels.descends():
        west, east, is_turned = east, west, False
    if not is_turned and seam <= west and east <= seam + 360:
        found = np.flatnonzero(labels.between(west, east))
        if found.size:
            return found, None
    if is_turned:
        east += 360 * math.ceil((west - east) / 360)
    if east - west > 360:
        return np.flatnonzero(labels.is_present), None
    positions, shifts = _eastwards(labels, west, east)
    if not positions.size:
        return labels.within(wanted), None
    if np.ptp(shifts[positions]) == 0 or not _is_monotonic(labels.keys):
        return np.sort(positions), None
    return _across_seam(labels, positions, shifts, wanted if is_turned else None)


def _across_seam(
    labels: Labels, positions: NumpyArray, shifts: NumpyArray, turned: Range | None
) -> tuple[NumpyArray, NumpyArray]:
    # A grid may have the seam's meridian at both its ends.
    shifted, firsts = np.unique(labels.keys[positions] + shifts[positions], return_index=True)
    widest_step = np.abs(np.diff(labels.keys.astype(float))).max()
    if turned and np.diff(shifted).max(initial=0) > max(2 * widest_step, 180):
        raise turned.refusal(
            "eastwards from the first end, this leaves the grid and comes back; the west comes "
            f"first, as in {turned.turned()}"
        )
    order = positions[firsts][:: -1 if labels.descends() else 1]
    return order, np.nan_to_num(shifts) - (360 if shifted[-1] > 360 else 0)
