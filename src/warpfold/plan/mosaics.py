"""Moving the maps that follow a mosaic into its pieces, so that its canvas is never built."""

import math

from ..steps import Canvas, Map, Mix, Piece, Step, Steps, named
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


def _size(piece: Piece) -> Canvas | None:
    """Return the canvas of the piece's last map, or None if it has no map."""
    for step in reversed(piece.steps):
        if type(step) is Map:
            return step.canvas
    return None


def _span(start: int, length: int, scale: float, shift: float, side: int) -> tuple[int, int]:
    """Along one axis of a map, return the first and the count of the pixels whose centres it takes into a range."""
    low = math.ceil((start - shift) / scale - 0.5)
    high = math.ceil((start + length - shift) / scale - 0.5)
    if scale < 0:
        low, high = high, low
    first = low if low > 0 else 0
    return first, (high if high < side else side) - first


def _through(mix: Mix, step: Map) -> Mix | None:
    """Return one Mix that does what the Mix and then the map do, or None if there is none."""
    parts = scales_and_shifts(step.matrix)
    sizes = [size for size in map(_size, mix.pieces) if size]
    if not parts or step.warp or step.legacy_nearest or len(step.canvas) != 2 or len(sizes) < len(mix.pieces):
        return None
    if all(piece.sample is None for piece in mix.pieces) or not all(piece.drawn for piece in mix.pieces):
        return None
    (scale_x, scale_y), (shift_x, shift_y) = parts
    if not (1e-3 < abs(scale_x) < 1e3 and 1e-3 < abs(scale_y) < 1e3 and abs(shift_x) < 1e9 and abs(shift_y) < 1e9):
        return None
    along_x = scale_x, shift_x, step.canvas[0]
    along_y = scale_y, shift_y, step.canvas[1]
    fills = mix.fill, mix.fill_mask
    if _span(0, mix.canvas[0], *along_x)[1] < step.canvas[0] or _span(0, mix.canvas[1], *along_y)[1] < step.canvas[1]:
        bare = sum(map(math.prod, sizes)) < math.prod(mix.canvas)
        if step.border != "constant" or (bare and fills != (step.fill, step.fill_mask)):
            return None
        fills = step.fill, step.fill_mask
    border = "replicate" if step.kernel else None
    pieces = []
    for piece, size in zip(mix.pieces, sizes):
        left, top = piece.corner
        x, width = _span(left, size[0], *along_x)
        y, height = _span(top, size[1], *along_y)
        if width > 0 and height > 0:
            matrix = axis_aligned(parts[0], (scale_x * x + shift_x - left, scale_y * y + shift_y - top))
            part = Map(matrix, (width, height), step.kernel, step.mask_kernel, border)
            pieces.append(Piece((x, y), [*piece.steps, part], piece.sample, piece.pixels))
    return named([Mix(step.canvas, pieces, *fills)], mix.by)[0]
