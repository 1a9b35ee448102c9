"""The crops, resizes and warps that AlbumentationsX draws otherwise than 2.0.8 does."""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Annotated, Any

import numpy as np

from ...arguments import accepting, dataclass, integer, number, optional, pair, per_axis, sequence
from ...steps import Canvas, Pixel, Steps
from ...steps.form import MAX_SIDE
from ...transforms.distortion import ElasticTransform, ThinPlateSpline
from ...transforms.distortion.base import bend
from ...transforms.distortion.control_points import _spline_system
from ...transforms.distortion.displacement import TOLERANCE, Grid, displacement
from ...transforms.fields import IntegerPair, Pair, UnitRange
from ...transforms.frame import Array, Frame
from ...transforms.geometry import CropAndPad, RandomResizedCrop, RandomScale
from ...transforms.geometry.affine import Ranges
from ...transforms.geometry.crops import crop
from ...transforms.geometry.resizes import resize
from ...transforms.rng import Rng
from ...transforms.volumes import Affine3D, ElasticTransform3D, maps
from ...transforms.volumes.splines import MOST_NODES, _basis, field_warp
from ...transforms.volumes.ties import balanced
from .inheriting import refuse_unread, with_values

ControlGrid = Annotated[
    IntegerPair,
    "The (rows, columns) of control points. The outermost lie beyond the edge.",
    sequence(integer(4, 64), 2),
]


@dataclass
class CropAndPadX(CropAndPad):
    """Crop or pad each side by one of a list of amounts.

    Args:
        px_choices: The amounts to choose from, in pixels. A negative one crops.
        percent_choices: The same as shares of each side, in place of `px_choices`.
    """

    px_choices: Annotated[Sequence[int] | None, optional(sequence(integer(-MAX_SIDE, MAX_SIDE)))] = None
    percent_choices: Annotated[Sequence[float] | None, optional(sequence(number(-1, 1)))] = None

    def _check(self) -> None:
        refuse_unread(self, "px percent", "px_choices or percent_choices")
        if bool(self.px_choices) == bool(self.percent_choices):
            raise ValueError("give either px_choices or percent_choices, with at least one amount")

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        choices = self.px_choices or self.percent_choices or ()
        sides = [rng.choice(choices) for _ in range(4)] if self.sample_independently else [rng.choice(choices)] * 4
        return CropAndPad.draw(with_values(self, **{"px" if self.px_choices else "percent": tuple(sides)}), rng, frame)


@accepting("a dict with a range (low, high) for 'x' and one for 'y', each end a number of at least -1")
def _both_axes(value: Any) -> Any:
    if not isinstance(value, Mapping) or value.keys() != {"x", "y"}:
        raise ValueError(f"expected a dict with the keys 'x' and 'y', not {value!r}")
    return per_axis(0.0)({axis: pair(number(-1))(value[axis]) for axis in "xy"})


@dataclass
class RandomScaleX(RandomScale):
    """Stretch each side by a random factor of its own.

    Args:
        scale_limit: The factor of each axis is 1 plus this.
    """

    scale_limit: Annotated[Ranges, _both_axes]

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        scales = [rng.named(f"scale_{axis}", 1 + rng.uniform(*self.scale_limit[axis])) for axis in "xy"]
        width, height = (max(1, math.trunc(side * scale)) for side, scale in zip(frame.canvas, scales))
        if max(width, height) > MAX_SIDE:
            raise ValueError(f"scales of {scales} make a side of over {MAX_SIDE} pixels")
        return [resize(frame.canvas, width, height, self)]


@dataclass
class RandomResizedCropX(RandomResizedCrop):
    """The box's area is uniform among those that fit the image, and its shape is then drawn among those that fit."""

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        full_width, full_height = frame.canvas
        narrowest, widest = self.ratio
        least, most = (share * full_width * full_height for share in self.scale)
        most = min(most, full_width**2 / narrowest, full_height**2 * widest)
        if least > most or not most:  # no box fits, and the base class then takes the largest central one
            return super().draw(rng, frame)
        area = max(rng.uniform(least, most), 1.0)
        low, high = max(narrowest, area / full_height**2), min(widest, full_width**2 / area)
        ratio = low * (high / low) ** rng.random()
        width = min(max(round(math.sqrt(area * ratio)), 1), full_width)
        height = min(max(round(math.sqrt(area / ratio)), 1), full_height)
        x, y = rng.integer(0, full_width - width), rng.integer(0, full_height - height)
        left, top, right, bottom = rng.named("crop_coords", (x, y, x + width, y + height))
        box = crop(left, top, right - left, bottom - top)
        return [box, resize(box.canvas, self.size[1], self.size[0], self)]


@lru_cache(maxsize=8)
def _refitting(per_side: int) -> Array:
    """Return the matrix from the points' moves to those for which ThinPlateSpline's own fit gives the true spline."""
    points = _spline_system(per_side)[0]
    squares = np.square(points[:, None] - points).sum(axis=-1)
    plates = squares * np.log(squares + 1e-6)
    plane = np.column_stack([np.ones(len(points)), points])
    terms = np.linalg.inv(np.block([[plates, plane], [plane.T, np.zeros((3, 3))]]))[:, :-3]
    refitting: Array = np.hstack([plates * squares, plane]) @ terms
    return refitting


@dataclass
class ThinPlateSplineX(ThinPlateSpline):
    """The spline goes through the moved points, so it bends several times less than that of 2.0.8."""

    def _warp(self, frame: Frame, moves: Array) -> Pixel:
        return super()._warp(frame, np.einsum("ij,jk", _refitting(self.num_control_points), moves))


def _refuse_folds(displacement_range: Pair, control_grid_shape: IntegerPair) -> None:
    rows, columns = control_grid_shape
    limit = 0.375 / math.hypot(rows - 3, columns - 3)
    if displacement_range[1] >= limit:
        raise ValueError(
            f"displacement_range: must stay below {limit:.4g} for {rows}x{columns} control points, lest it fold"
        )


def _radius(rng: Rng, displacement_range: Pair, canvas: Canvas) -> float:
    """Draw the furthest that a control point moves, in pixels."""
    share = rng.named("displacement_magnitude", rng.uniform(*displacement_range))
    return share * min((side - 1 for side in canvas if side > 1), default=0)


def _moves_in_disc(rng: Rng, name: str, shape: IntegerPair, radius: float) -> Array:
    """Draw a move for each control point, uniformly within the radius. The result is (rows, columns, 2)."""
    lengths, turns = rng.numpy().random((2, *shape))
    moves = radius * np.sqrt(lengths) * [np.cos(turns * math.tau), np.sin(turns * math.tau)]
    return rng.named(name, np.moveaxis(moves, 0, -1), np.ndarray.tolist, np.array)


def _cells(count: int, radius: float) -> int:
    """Return how many straight pieces follow a B-spline of `count` control points to within the tolerance."""
    # A second difference is at most 4 radii, and a chord over a share s of a cell strays by s ** 2 / 8 of that.
    return (count - 3) * math.ceil(math.sqrt(radius / (2 * TOLERANCE)))


def _spline_at_nodes(moves: Array, rows: int, columns: int) -> Array:
    """Evaluate the cubic B-spline of the moves at evenly spaced nodes, from the first pixel to the last."""
    down, across = (
        _basis(np.linspace(1, count - 2, nodes), count) for count, nodes in zip(moves.shape, (rows, columns))
    )
    field: Array = np.einsum("yr,rxd->yxd", down, np.einsum("xc,rcd->rxd", across, moves))
    return field


@dataclass
class ElasticTransformX(ElasticTransform):
    """Displace pixels by a cubic B-spline, whose control points move at random.

    Args:
        displacement_range: The furthest that a control point moves, as a share of the shorter side.
    """

    displacement_range: UnitRange = (0.02, 0.05)
    control_grid_shape: ControlGrid = (7, 7)

    def _check(self) -> None:
        unread = "alpha sigma approximate same_dxdy noise_distribution"
        refuse_unread(self, unread, "displacement_range or control_grid_shape")
        _refuse_folds(self.displacement_range, self.control_grid_shape)

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        canvas = frame.canvas
        if not (radius := _radius(rng, self.displacement_range, canvas)):
            return []
        moves = _moves_in_disc(rng, "control_coefficients", self.control_grid_shape, radius)
        counts = self.control_grid_shape[::-1]
        grid = Grid.over(canvas, [(side - 1) / _cells(count, radius) for side, count in zip(canvas, counts)])
        field = _spline_at_nodes(moves, grid.nodes[1], grid.nodes[0]) * np.greater(canvas, 1)
        return [bend(displacement(field[..., 0], field[..., 1], grid), canvas, self)]


@dataclass
class ElasticTransform3DX(ElasticTransform3D):
    """Bend a volume by the mean of three cubic B-splines, one in each of its planes. Lengths are in voxels.

    Args:
        displacement_range: The furthest that a control point moves, as a share of the shortest side.
    """

    displacement_range: UnitRange = (0.02, 0.05)
    control_grid_shape: ControlGrid = (7, 7)

    def _check(self) -> None:
        unread = "num_control_points max_displacement locked_borders"
        refuse_unread(self, unread, "displacement_range or control_grid_shape")
        _refuse_folds(self.displacement_range, self.control_grid_shape)

    def _draw(self, rng: Rng, canvas: Canvas, frame: Frame) -> Steps:
        if not (radius := _radius(rng, self.displacement_range, canvas)):
            return []
        shape = canvas[::-1]
        nodes = [min(_cells(max(self.control_grid_shape), radius) + 1, side, MOST_NODES) for side in shape]
        field = np.zeros((*nodes, 3))
        for name, (rows, columns, normal) in {"xy": (1, 2, 0), "xz": (0, 2, 1), "yz": (0, 1, 2)}.items():
            moves = _moves_in_disc(rng, f"control_coefficients_{name}", self.control_grid_shape, radius)
            plane = _spline_at_nodes(moves, nodes[rows], nodes[columns]) / 3
            field[..., [columns, rows]] += np.expand_dims(plane, normal)
        return [maps.bend(field_warp(field * np.greater(shape, 1), canvas), canvas, self)]


@dataclass
class Affine3DX(Affine3D):
    """Scale, rotate and translate a volume about its centre, in voxels, whatever their spacing.

    Args:
        rotate: The angles in degrees about x, then y, then z, each in the direction of `np.rot90`.
        translate_percent: The shift, as a share of each side.
    """

    translate_percent: Annotated[Ranges, per_axis(0.0, "xyz")] = (0.0, 0.0)

    def _check(self) -> None:
        refuse_unread(self, "translate keep_ratio in_plane", "rotate_range, scale_range or translate_percent_range")
        super()._check()

    def _draw(self, rng: Rng, canvas: Canvas, frame: Frame) -> Steps:
        def drawn(name: str) -> list[float]:
            """Draw the argument of this name for depth, height and width."""
            values = rng.named(name, {axis: rng.uniform(*getattr(self, name)[axis]) for axis in "xyz"})
            return [values[axis] for axis in "zyx"]

        shape = canvas[::-1]
        back = np.diag(np.reciprocal(drawn("scale"), dtype=float))
        for plane, angle in zip(((0, 1), (0, 2), (1, 2)), reversed(drawn("rotate"))):
            back = back @ maps.rotation(*plane, -math.radians(angle))
        shift = np.multiply(drawn("translate_percent"), shape)
        return [balanced(maps.about_centres(back, -back @ shift, shape, shape, self))]
