"""Flips, warps and crops, in voxels."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from ...arguments import Parser, dataclass, integer, number, one_of, optional, pair, sequence
from ...steps import Canvas, Math, Matrix, Measure, Pixel, Statistic, Steps, Value, formula, volumetric
from ...steps.matrix import IDENTITY, dot, invert, multiply, rows
from ...steps.scalars import DEGREE, clamped, cos, greater, sin, sqrt, tan
from .. import reading
from ..fields import Pair, Probability, UnitRange, fixed
from ..frame import Frame
from ..intensity.base import in_own_units
from ..intensity.scanner import Axes
from ..rng import Rng
from ..volumes.base import VolumeTransform
from ..volumes.maps import Style, about_centres, rearrange, window
from ..volumes.turns import read_flipped
from ..volumes.windows import centred, named_corner
from .base import Batched


def _named_size(rng: Rng, canvas: Canvas, size: Canvas) -> Canvas:
    """Name the size of a window inside the volume, as (depth, height, width)."""

    def read(value: Any) -> Canvas:
        return tuple(reading.array((3,), 1, canvas[::-1], int)(value).tolist())

    return rng.named("size", size[::-1], read=read)[::-1]


@dataclass(kw_only=True)
class RandomFlipTransformGPU(Batched):
    """Reverse each of some axes with a probability of a half. If none was reversed, one of them is.

    Args:
        flip_axis: The axes, of which 0 is the depth.
    """

    flip_axis: Axes = (0,)

    def _draw(self, rng: Rng, canvas: Canvas, frame: Frame) -> Steps:
        if not self.flip_axis:
            return []
        flipped = [axis for axis in self.flip_axis if rng.random() < 0.5] or [rng.choice(self.flip_axis)]
        return rearrange(canvas, flipped=rng.named("flipped_axes", flipped, read=read_flipped))


def _ranges(count: int, symmetric: bool) -> Parser:
    """A parser of one range for all, or of one for each: as pairs, as limits, or as all their ends in a row."""
    one = pair(number(), (lambda limit: (-limit, limit)) if symmetric else fixed)

    def parse(value: Any) -> tuple[Pair, ...]:
        if not isinstance(value, list | tuple) or len(value) == 2:
            return (one(value),) * count
        return sequence(one, count)(value if len(value) == count else list(zip(value[::2], value[1::2], strict=True)))

    return parse


def _shears(value: Any) -> Any:
    """Parse the ranges of the six shears. Six plain numbers are six limits either way, whatever their signs."""
    in_a_row = isinstance(value, list | tuple) and len(value) == 6 and not isinstance(value[0], list | tuple)
    return _ranges(6, True)([abs(limit) for limit in sequence(number(), 6)(value)] if in_a_row else value)


def _about(vector: Sequence[float]) -> Matrix:
    """The 3x3 matrix of the rotation about this vector, by its length in radians (Rodrigues' formula)."""
    angle = sqrt(dot(vector, vector))
    x, y, z = (component / greater(angle, 1e-300) for component in vector)
    cross = 0.0, -z, y, z, 0.0, -x, -y, x, 0.0
    sine, versine = sin(angle), 1 - cos(angle)
    entries = zip(IDENTITY[2], cross, multiply(cross, cross))
    return tuple([one + sine * once + versine * twice for one, once, twice in entries])


@dataclass(kw_only=True)
class RandomAffineGPU(Batched):
    """Shear, scale, rotate and shift about the centre.

    Args:
        degrees: The three angles in degrees, which form one axis-angle vector: a range or a limit either way, for all
            three or for each.
        translate: The largest shift either way, as shares of the (width, height, depth).
        scale: The factor of each axis: one range for all, a range for each, or None.
        shears: The six angles of the shear, in degrees: a range or a limit either way, for all six or for each, or
            None.
        resample: How the volume is sampled. Masks are sampled nearest.
    """

    degrees: Annotated[Any, _ranges(3, True)] = 10
    translate: Annotated[Any, optional(sequence(number(0, 1), 3))] = (0.1, 0.1, 0.1)
    scale: Annotated[Any, optional(_ranges(3, False))] = (0.9, 1.1)
    shears: Annotated[Any, optional(_shears)] = 10
    resample: Annotated[
        Literal["bilinear", "nearest", "BILINEAR", "NEAREST"],
        one_of("bilinear", "nearest", aliases={"BILINEAR": "bilinear", "NEAREST": "nearest"}),
    ] = "bilinear"
    p: Probability = 0.5

    def _check(self) -> None:
        if self.scale and min(low for low, _ in self.scale) <= 0:
            raise ValueError(f"scale must be above 0, not {self.scale}")

    def _draw(self, rng: Rng, canvas: Canvas, frame: Frame) -> Steps:
        def drawn(name: str, ranges: Sequence[Pair] | None, neutral: list[float]) -> list[float]:
            return rng.named(name, [rng.uniform(*limits) for limits in ranges]) if ranges else neutral

        turn = _about([angle * -DEGREE for angle in drawn("degrees", self.degrees, [])])
        scales = drawn("scale", self.scale, [1.0] * 3)
        xy, xz, yx, yz, zx, zy = (tan(angle * DEGREE) for angle in drawn("shears", self.shears, [0.0] * 6))
        shear = 1.0, -yx, -zx, -xy, xy * yx + 1, -xy * zx - zy, -xz, -xz * yx - yz, xz * zx + yz * zy + 1
        scaled = tuple([entry * scale for entry, scale in zip(turn, scales * 3)])
        back = rows(invert(multiply(scaled, shear))[::-1])
        shape = canvas[::-1]
        shares = drawn("translate", [(-limit, limit) for limit in self.translate or ()], [0.0] * 3)
        shift = [share * side for share, side in zip(shares[::-1], shape)]
        style = Style("linear" if self.resample == "bilinear" else "nearest", "nearest", "constant")
        return [about_centres(back, [-dot(row, shift) for row in back], shape, shape, style)]


@formula("stepped", clamps=False, positional=True, replaces=True)
def _outside(xp: Math, value: Value, fill: Value, *box: Value) -> Value:
    """Fill all that lies outside a box, which is given as its centre and then half its sides."""
    x, y, z = (abs(at - middle) < half for at, middle, half in zip(xp.position, box[:3], box[3:]))
    return xp.where(x & y & z, value, fill)


def _pad_value(value: Any) -> Any:
    return one_of("min")(value) if isinstance(value, str) else number()(value)


@dataclass(kw_only=True)
class RandomCropTransformGPU(Batched):
    """Keep a random box of the volume, and fill the rest. The size stays, and masks are filled with 0.

    Args:
        crop: The box's sides, as a share of the volume's.
        pos: The box's centre, as a share of each side.
        pad_value: A number in the volume's own units, or "min" for its least value.
    """

    crop: UnitRange = (1.0, 1.0)
    pos: UnitRange = (0.0, 1.0)
    pad_value: Annotated[float | str, _pad_value] = "min"

    def _draw(self, rng: Rng, canvas: Canvas, frame: Frame) -> Steps:
        size = tuple([greater(1, round(rng.uniform(*self.crop) * side)) for side in canvas])
        size = _named_size(rng, canvas, size)
        centres = [rng.uniform(*self.pos) * side for side in canvas]
        corner = [clamped(round(at - new / 2), 0, old - new) for at, new, old in zip(centres, size, canvas)]
        corner = named_corner(rng, canvas, size, corner)
        fill: Any = Statistic("min") if self.pad_value == "min" else self.pad_value
        maps = [*window(canvas, corner, size), *window(size, [-start for start in corner], canvas)]
        box = [start + side / 2 for start, side in zip(corner, size)] + [side / 2 for side in size]
        measuring = [Measure(fill)] if self.pad_value == "min" else []
        steps = volumetric([*measuring, *maps, Pixel(_outside, fill, *box)])
        return in_own_units(steps, frame.encoding) if maps else []


@dataclass(kw_only=True)
class ShapeTransform(VolumeTransform):
    """Keep a random number of the middle voxels on each axis.

    Args:
        shape_min: The least number that is kept.
        ignore_axes: The axes that stay whole, of which 0 is the depth.
    """

    shape_min: Annotated[int, integer(1)] = 1
    ignore_axes: Axes = ()
    p: Probability = 1.0

    def _draw(self, rng: Rng, canvas: Canvas, frame: Frame) -> Steps:
        sides = enumerate(canvas[::-1])
        shape = [
            side if axis in self.ignore_axes else rng.integer(min(self.shape_min, side), side) for axis, side in sides
        ]
        size = _named_size(rng, canvas, tuple(shape[::-1]))
        return window(canvas, centred(canvas, size), size)
