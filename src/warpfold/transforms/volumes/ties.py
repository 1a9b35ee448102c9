"""Ties of nearest sampling: voxels that lie exactly between two of the source's.

Spacings in a simple ratio make whole planes of them. By default a tie takes the later voxel, which shifts the labels.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from ...steps import Map, Math, Pixel, Table, Value, formula
from ...steps.matrix import is_projective, rows, scales_and_shifts

_LONGEST_PERIOD = 16
"""In voxels. Ties that are further apart shift the labels by under 1/32 of a voxel, and are left alone."""
_TOLERANCE = 1e-4
"""A position within this many voxels of a tie counts as one. A spacing stored as float32 misses by less."""
_NUDGE = 0.01
"""How far a position is moved to break its tie, in voxels of the source."""

Chooser = Callable[[int, int, NDArray[np.float64]], NDArray[np.floating | np.integer]]
"""`choose(axis, source_axis, indices)` gives the source's voxel for each fractional index along an array's axis.

Where the rows of one plane choose differently, as those of an oblique volume do, it gives their mean.
"""


def _period(scale: float, shift: float, side: int) -> int:
    """The number of voxels from one tie to the next along an axis, or 0 if its ties should stay as they are."""
    positions = (np.arange(min(side, 2 * _LONGEST_PERIOD)) + 0.5) * scale + shift
    ties = np.flatnonzero(abs(positions - positions.round()) < _TOLERANCE)
    period = int(ties[1] - ties[0]) if len(ties) > 1 else 0
    # Under a mere shift by half a voxel, taking turns would drop every other slice.
    return 0 if period == 1 and abs(scale) < 1.5 else period


def balanced(step: Map) -> Map:
    """The same map, whose ties go to the later and the earlier voxel in turn, so that labels stay in place."""
    aligned = scales_and_shifts(step.matrix) if step.kernel and not step.warp else None
    if aligned is None:
        return step
    periods = [_period(float(scale), float(shift), int(side)) for scale, shift, side in zip(*aligned, step.canvas)]
    if not any(periods):
        return step
    style = step.kernel, step.mask_kernel, step.border, step.fill, step.fill_mask
    return Map(step.matrix, step.canvas, *style, tie_periods=tuple(periods))


@formula(mixes=True)
def _nudged(xp: Math, position: Value, nudges: Value, starts: Value) -> Value:
    """Move each coordinate by its entry in the table, where the entries of each axis begin at its start."""
    return [at + nudges[xp.floor(at) + start] for at, start in zip(position, starts)]


def with_ties_of(step: Map, choose: Chooser) -> Map:
    """The same nearest map, with its ties broken as another library does. `choose` is asked only if there are any.

    A map that turns the volume by other than quarters has no planes of ties, and is returned as it is.
    """
    matrix = np.array(rows(step.matrix))[:3]
    along = abs(matrix[:, :3]) * step.canvas > _TOLERANCE
    if not step.kernel or step.warp or is_projective(step.matrix) or (along.sum(axis=0) != 1).any():
        return step
    nudges = []
    needed = False
    for axis, (source_axis, side) in enumerate(zip(along.argmax(axis=0).tolist(), step.canvas)):
        scale, shift = matrix[source_axis, [axis, 3]]
        positions = (np.arange(side) + 0.5) * scale + shift
        ties = abs(positions - positions.round()) < _TOLERANCE
        nudges.append(np.zeros(side))
        if ties.any():
            tied = positions[ties]
            shares = choose(2 - axis, 2 - source_axis, positions - 0.5)[ties] - (tied.round() - 1)
            # A whole plane goes one way here, so the planes take turns in the same proportion.
            later = np.diff(np.floor(np.cumsum(shares) + 0.5), prepend=0) > 0
            nudges[-1][ties] = np.where(later, _NUDGE, -_NUDGE) / scale
            needed |= not (later & (tied > tied.round() - 1e-9)).all()
    if not needed:
        return step
    starts = 0.0, float(step.canvas[0]), float(step.canvas[0] + step.canvas[1])
    style = step.kernel, step.mask_kernel, step.border, step.fill, step.fill_mask
    return Map(step.matrix, step.canvas, *style, warp=Pixel(_nudged, Table(np.concatenate(nudges)), starts))
