"""Maps of volumes, from numbers that list the axes as arrays do: depth, height, width."""

import math
from collections.abc import Iterable, Sequence
from typing import Annotated, Any, Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...arguments import integer, one_of
from ...steps import Canvas, Fill, Map, Math, Pixel, Steps, Table, Value, formula
from ...steps.matrix import IDENTITY, axis_aligned, dot
from ...targets.arrays.grids import on_positions
from ..fields import Kernel, MaskFill, label_interpolation
from ..geometry.flips import reorder

Floats = NDArray[np.float64]
Rows = Sequence[Sequence[float]]
Triple = tuple[int, int, int] | Any

LabelInterpolation = Annotated[
    Kernel | Literal["best_class"] | Any,
    'How masks are sampled between voxels. "best_class" picks the id with the most weight. '
    'All but that and "nearest" blend neighbouring ids.',
    label_interpolation,
]


class Style(NamedTuple):
    """How a volume and its masks are resampled."""

    interpolation: str = "linear"
    mask_interpolation: str = "nearest"
    border_mode: str = "replicate"
    fill: Fill = 0
    fill_mask: MaskFill = 0


class _HasStyle(Protocol):
    """A transform that has the attributes of a Style."""

    interpolation: str
    mask_interpolation: str
    border_mode: str
    fill: Fill
    fill_mask: MaskFill


def _map_arguments(style: Style | _HasStyle) -> tuple[str, str, str, Fill, Fill]:
    return str(style.interpolation), str(style.mask_interpolation), str(style.border_mode), style.fill, style.fill_mask


def resample(
    linear: ArrayLike, shift: ArrayLike, shape: Sequence[int], style: Style | _HasStyle, warp: Pixel | None = None
) -> Map:
    """The map onto a volume of this shape, whose voxel i is the old one's at the indices `linear @ i + shift`."""
    return _resample(np.asarray(linear, float).tolist(), np.full(3, shift, float).tolist(), shape, style, warp)


def snapped(matrix: Iterable[float]) -> tuple[float, ...]:
    """Round the entries that are whole but for rounding errors, so that quarter turns and whole shifts are lossless."""
    return tuple([whole if abs(entry - (whole := round(entry) + 0.0)) < 1e-12 else entry for entry in matrix])


def _resample(
    rows: Rows, shift: Sequence[float], shape: Sequence[int], style: Style | _HasStyle, warp: Pixel | None
) -> Map:
    matrix = snapped(on_positions(rows, shift))
    return Map(matrix, tuple(map(math.floor, shape))[::-1], *_map_arguments(style), warp=warp)


def about_centres(
    linear: Floats | Rows,
    shift: Floats | list[float] | float,
    old: Sequence[int],
    new: Sequence[int],
    style: Style | _HasStyle,
    warp: Pixel | None = None,
) -> Map:
    """As `resample`, with indices counted from the middle of each shape."""
    rows = linear.tolist() if isinstance(linear, np.ndarray) else linear
    middle = [(side - 1) / 2 for side in new]
    shifts = shift if isinstance(shift, list) else np.full(3, shift, float).tolist()
    moved = [(side - 1) / 2 + offset - dot(row, middle) for side, offset, row in zip(old, shifts, rows)]
    return _resample(rows, moved, new, style, warp)


def resize(canvas: Canvas, shape: Sequence[int], style: Style | _HasStyle) -> Map:
    """The map that stretches a volume to this shape. Its outer faces stay where they are."""
    size = tuple(shape)[::-1]
    return Map(axis_aligned([old / new for old, new in zip(canvas, size)], (0.0,) * 3), size, *_map_arguments(style))


def scaled_shape(shape: Sequence[int], scales: Sequence[float]) -> list[int]:
    return [max(1, round(side * scale)) for side, scale in zip(shape, scales)]


@formula(mixes=True)
def _listed(xp: Math, position: Value, table: Value) -> Value:
    """The position of the voxel that row x of the table lists as (depth, height, width)."""
    return [table[xp.floor(position[0]) * 3.0 + (2.0 - axis)] + 0.5 for axis in range(3)]


def probe(indices: NDArray[Any], kernel: str = "nearest") -> Map:
    """The map onto one row that holds the voxels at these indices.

    Given the `kernel` of the maps before it, it merges with them, and only those voxels are computed.
    """
    return Map(IDENTITY[3], (len(indices), 1, 1), kernel, kernel, "replicate", warp=Pixel(_listed, Table(indices)))


def bend(warp: Pixel, canvas: Canvas, style: Style | _HasStyle) -> Map:
    """The map that moves positions by a formula, and keeps the canvas."""
    return Map(IDENTITY[3], canvas, *_map_arguments(style), warp=warp)


def window(
    canvas: Canvas, corner: Sequence[int], size: Canvas, fill: Fill = 0, fill_mask: Fill = 0, border: str = "constant"
) -> list[Map]:
    """The map that cuts out a box, which may stick out of the volume. There is none if the box is the whole volume.

    Unlike the other arguments in this module, `corner` and `size` list x first.
    """
    x, y, z = corner
    width, height, depth = size
    matrix = 1.0, 0.0, 0.0, x, 0.0, 1.0, 0.0, y, 0.0, 0.0, 1.0, z, 0.0, 0.0, 0.0, 1.0
    if 0 <= x <= canvas[0] - width and 0 <= y <= canvas[1] - height and 0 <= z <= canvas[2] - depth:
        return [] if size == canvas else [Map(matrix, size)]
    return [Map(matrix, size, None, None, border, fill, fill_mask)]


def rearrange(canvas: Canvas, order: Sequence[int] = (0, 1, 2), flipped: Sequence[int] = ()) -> Steps:
    """`np.flip(volume.transpose(order), flipped)`, for a canvas of any number of axes."""
    last = len(canvas) - 1
    x_first = tuple([last - axis for axis in order[last::-1]])
    if not flipped and x_first == tuple(range(last + 1)):
        return []
    return [reorder(canvas, x_first, tuple([last - axis for axis in flipped]))]


def quarter_turns(canvas: Canvas, turns: int, axes: Sequence[int]) -> Steps:
    """`np.rot90(volume, turns, axes)`."""
    first, second = axes
    order = list(range(len(canvas)))
    if turns % 2:
        order[first], order[second] = second, first
    return rearrange(canvas, order, ((), (first,), (first, second), (second,))[turns % 4])


def rotation(first: int, second: int, radians: float) -> Floats:
    """The 3x3 matrix that turns the first axis towards the second."""
    matrix = np.eye(3)
    cos = math.cos(radians)
    sin = math.sin(radians)
    matrix[first, first] = matrix[second, second] = cos
    matrix[second, first], matrix[first, second] = sin, -sin
    return matrix


def axis(value: Any) -> int | str:
    """Parse an axis of the array, or a direction in the body."""
    return one_of(*"LRPAIS")(value) if isinstance(value, str) else int(integer(0, 2)(value))
