"""Rasters that have a Target: checking them, and rewriting a draw's steps for them."""

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from ..plan import mask_steps
from ..plan.restyling import restyled
from ..plan.vectors import Units, unit_length, with_rule
from ..steps import Map, Pixel, Step, Steps, named
from ..steps.sampling import SELECTING
from ..targets import Raster
from ..targets.arrays.grids import Grid, on_positions, read_grid
from ..targets.kinds import FIELDS, SPARSE_CHANNELS, Target, affine_key
from ..transforms.frame import Frame
from ..transforms.manners import Manner
from ..transforms.volumes.maps import snapped


def admit_targets(rasters: list[Raster], targets: Mapping[str, Target]) -> None:
    """Give the rasters their targets, check them, and put first one that the draw can be made for."""
    for raster in rasters:
        raster.target = targets.get(raster.name)
        if raster.target and raster.target.kind in FIELDS:
            _check_field(raster, raster.target)
    first = next((raster for raster in rasters if not (raster.target and raster.target.follows_another)), None)
    if first is None:
        raise ValueError(f"{rasters[0].name}: scale and regrid refer to another target, which has neither; pass one")
    if first.target and first.target.separate:
        raise ValueError(f"{first.name}: the first target has the shared draw, so give `separate` to the others")
    rasters.sort(key=lambda raster: raster is not first)
    for raster in rasters:
        if raster.target and raster.target.scale is not None:
            _check_scale(raster, raster.target.scale, first)


def _check_field(raster: Raster, target: Target) -> None:
    if raster.several and not len(raster.pixels):
        raise ValueError(f"{raster.name}: it has no frames")
    _, channels, encoding = raster.form
    if channels not in FIELDS[target.kind]:
        counts = " or ".join(map(str, FIELDS[target.kind]))
        where = "first in a tensor" if raster.library == "torch" else "last in an array"
        raise ValueError(f"{raster.name}: {target.kind!r} has {counts} channels, which come {where}, not {channels}")
    if target.depends_on_map and encoding.integer:
        raise TypeError(f"{raster.name}: a map changes these values, so they must be floats, not {encoding.dtype}")
    if channels == SPARSE_CHANNELS.get(target.kind) and target.interpolation not in SELECTING:
        raise ValueError(f"{raster.name}: its last channel marks the valid pixels, which can't be blended with others")


def _sides(raster: Raster) -> tuple[int, ...]:
    """Return the sides in the array's order."""
    return (raster.depth, *raster.form.canvas[::-1]) if raster.depth else raster.form.canvas[::-1]


def _check_scale(raster: Raster, scale: float, first: Raster) -> None:
    if bool(raster.depth) != bool(first.depth):
        raise ValueError(f"{raster.name}: its scale refers to {first.name}, so both or neither must be volumes")
    if any(abs(side - full * scale) > 1e-6 for side, full in zip(_sides(raster), _sides(first))):
        sizes = f"its size is {_sides(raster)}, but {first.name}'s is {_sides(first)}"
        raise ValueError(f"{raster.name}: {sizes}, and its scale is {scale:g}")


def manner_of(raster: Raster) -> Manner | None:
    """Return how the raster's draws differ from those of other rasters, or None if they don't."""
    target = raster.target
    if not target or (target.holes and target.scale is None and not target.separate):
        return None
    return Manner(target.holes, target.scale, target.separate, raster.name if target.separate else "")


def stride_of(rasters: Sequence[Raster]) -> int:
    """Return the fewest pixels of the first raster that are a whole number of pixels in each."""
    scales = [raster.target.scale for raster in rasters if raster.target and raster.target.scale]
    return math.lcm(*[Fraction(scale).limit_denominator(1024).denominator for scale in scales])


def admit_other_grids(rasters: Sequence[Raster], frame: Frame, data: Mapping[str, Any]) -> None:
    """Give each volume on another grid its affine, and the map onto the grid of this frame as its `lead`."""
    for raster in rasters:
        if not (raster.target and raster.target.regrid):
            continue
        key = affine_key(raster.name)
        if not (frame.first_grid and frame.first_grid.oriented and frame.depth):
            raise ValueError(f"{raster.name}: regrid needs another volume or mask3d, and the call's `affine`")
        try:
            grid = read_grid({"affine": raster.affine if data.get(key) is None else data[key]})
        except (TypeError, ValueError) as error:
            raise type(error)(f"{raster.name}_{error}") from None
        if not grid:
            raise ValueError(f"{raster.name}: regrid needs its affine; pass that as {key}=, or the volume as a scan")
        raster.affine = grid.affine
        onto = np.linalg.solve(grid.affine, frame.first_grid.affine)
        matrix = snapped(on_positions(onto[:3, :3].tolist(), onto[:3, 3].tolist()))
        lead = Map(matrix, (*frame.canvas, frame.depth), "linear", "nearest", "constant", sharp=True)
        raster.lead = named([lead], "regrid")


def rewritten(raster: Raster, steps: Steps, grid: Grid | None = None) -> list[Step]:
    """Return the steps that a raster with a Target takes in place of these. They are to be planned as an image's.

    `grid` is that of the call's volume before the steps.
    """
    target = raster.target
    assert target
    measures = target.kind in FIELDS
    kernel = target.interpolation or ("nearest" if measures else None)
    fill = 0 if measures and target.fill is None else target.fill
    if measures and fill and raster.form.channels == SPARSE_CHANNELS.get(target.kind):
        fill = (*(math.nan,) * (raster.form.channels - 1), 0)
    if raster.lead and target.regrid:
        steps = [_like_next(steps[0], steps[1:]), *steps[1:]]
        grid = Grid(raster.affine) if raster.affine is not None else grid
    result = restyled(steps, kernel, fill, measures)
    if raster.is_mask:
        result = mask_steps(result, raster.form.encoding)
    if not target.depends_on_map:
        return result
    blends = kernel not in SELECTING and any(getattr(step, "kernel", True) for step in result)
    form = raster.form._replace(canvas=_sides(raster)[::-1])
    result = with_rule(result, form, target.kind, _units(target, grid or Grid()))
    if target.kind == "normals" and blends:
        result += named([Pixel(unit_length)], "normals")
    return result


def _like_next(lead: Step, later: Steps) -> Step:
    """Return the map onto the call's grid with the kernels of the next resampling, so that the two merge."""
    following = next((step for step in later if type(step) is Map and step.kernel), None)
    if following and type(lead) is Map and lead.kernel:
        return lead.restyled(following.kernel, following.mask_kernel, lead.fill)
    return lead


def _units(target: Target, grid: Grid) -> Units:
    if target.kind != "vectors3d":
        return lambda _: (-1.0 if target.y_up else 1.0,)

    def spacings(step: Map) -> tuple[float, ...]:
        nonlocal grid
        before = grid.spacing
        grid = grid.after([step])
        return *before[::-1].tolist(), *grid.spacing[::-1].tolist()

    return spacings
