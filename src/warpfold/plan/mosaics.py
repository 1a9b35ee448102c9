"""Moving the maps that follow a mosaic into its pieces, so that its canvas is never built."""

import math

from ..steps import Map, Mix, Piece, Step, Steps, named
from ..steps.matrix import axis_aligned, scales_and_shifts


def folded(steps: Steps) -> Steps:
    """Return the steps, with the maps that directly follow a Mix moved into its pieces where that is possible.

    The maps must keep the axes, so that the pieces stay rectangles. Each output pixel goes to the piece at its centre.
    """
    result: list[Step] = []
    for step in steps:
        last = result[-1] if result else None
        if type(last) is Mix and type(step) is Map and (both := _through(last, step)):
            result[-1] = both
        else:
            result.append(step)
    return result


def _size(piece: Piece) -> tuple[int, ...] | None:
    """Return the canvas of the piece's last map, or None if it has no map."""
    return next((step.canvas for step in reversed(piece.steps) if type(step) is Map), None)


def _through(mix: Mix, step: Map) -> Mix | None:
    """Return one Mix that does what the Mix and then the map do, or None if there is none."""
    parts = scales_and_shifts(step.matrix)
    sizes = list(map(_size, mix.pieces))
    if not parts or step.warp or step.legacy_nearest or len(step.canvas) != 2 or None in sizes:
        return None
    if all(piece.sample is None for piece in mix.pieces) or not all(piece.drawn for piece in mix.pieces):
        return None
    scales, shifts = parts
    fills = mix.fill, mix.fill_mask
    if not all(1e-3 < abs(scale) < 1e3 for scale in scales) or not all(abs(shift) < 1e9 for shift in shifts):
        return None

    def span(axis: int, start: int, length: int) -> range:
        """Return the output pixels whose centres the map takes into this range of the Mix's canvas."""
        shift = shifts[axis]
        scale = scales[axis]
        side = step.canvas[axis]
        low, high = sorted(
            [math.ceil((start - shift) / scale - 0.5), math.ceil((start + length - shift) / scale - 0.5)]
        )
        return range(side)[max(low, 0) : max(high, 0)]

    if any(len(span(axis, 0, side)) < step.canvas[axis] for axis, side in enumerate(mix.canvas)):
        bare = sum(math.prod(size or ()) for size in sizes) < math.prod(mix.canvas)
        if step.border != "constant" or (bare and fills != (step.fill, step.fill_mask)):
            return None
        fills = step.fill, step.fill_mask
    pieces = []
    for piece, size in zip(mix.pieces, sizes):
        spans = [span(axis, start, length) for axis, (start, length) in enumerate(zip(piece.corner, size or ()))]
        if all(spans):
            corner = tuple([pixels.start for pixels in spans])
            moved = [scale * new + shift - old for scale, new, shift, old in zip(scales, corner, shifts, piece.corner)]
            border = "replicate" if step.kernel else None
            part = Map(axis_aligned(scales, moved), tuple(map(len, spans)), step.kernel, step.mask_kernel, border)
            pieces.append(piece._replace(corner=corner, steps=[*piece.steps, part]))
    return named([Mix(step.canvas, pieces, *fills)], mix.by)[0]
