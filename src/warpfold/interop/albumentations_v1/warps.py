"""The warps that 1.x drew otherwise than 2.0.8 does. An old spelling turns a transform into its variant here."""

import math
from typing import Annotated

import numpy as np

from ...arguments import dataclass, number
from ...steps import Canvas, Filter, Math, Matrix, Pixel, Steps, Value, blank, formula
from ...steps.matrix import axis_aligned, invert, multiply, translation
from ...steps.noise import uniform
from ...transforms.distortion import ElasticTransform, OpticalDistortion, PiecewiseAffine
from ...transforms.distortion.base import bend
from ...transforms.distortion.displacement import Grid, displacement, finest_spacing
from ...transforms.fields import Symmetric
from ...transforms.filters.blur import gaussian
from ...transforms.frame import Frame
from ...transforms.geometry import Affine, Perspective, ShiftScaleRotate
from ...transforms.geometry.affine import Vector, about_centre, fitted_output, named_matrix, named_output, warp
from ...transforms.geometry.perspective import Quad, flat_size, rectangle_to_quad
from ...transforms.rng import Rng


def sheared_first(canvas: Canvas, degrees: float, scale: Vector, shear: Vector, shift: Vector) -> Matrix:
    """Source to output, in imgaug's order: shear along y, scale, shear along x, turn anticlockwise, and shift."""
    first = multiply(about_centre(canvas, 0, scale, (-shear[0], 0)), about_centre(canvas, 0, shear=(0, shear[1])))
    return multiply(about_centre(canvas, degrees, shift=shift), first)


@dataclass
class AffineV1(Affine):
    """The shears come before the turn, and that along x leans the other way."""

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        scale, shear, degrees = self._angles_and_scale(rng)
        canvas = frame.canvas
        forward = sheared_first(canvas, degrees, scale, shear, self._shift(rng, canvas))
        if self.fit_output:
            forward, canvas = fitted_output(forward, canvas)
        return [warp(named_matrix(rng, invert(forward)), named_output(rng, canvas), self, self.rotate_method)]


@dataclass
class ShiftScaleRotateV1(ShiftScaleRotate):
    """One scale for both axes, and shifts by parts of a pixel."""

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        scale = rng.named("scale", 1 + rng.uniform(*self.scale_limit))
        x = rng.named("dx", rng.uniform(*self.shift_limit_x or self.shift_limit))
        y = rng.named("dy", rng.uniform(*self.shift_limit_y or self.shift_limit))
        degrees = rng.named("angle", rng.uniform(*self.rotate_limit))
        canvas = frame.canvas
        forward = about_centre(canvas, degrees, (scale, scale), shift=(x * canvas[0], y * canvas[1]))
        return [warp(named_matrix(rng, invert(forward)), named_output(rng, canvas), self, self.rotate_method)]


@dataclass
class PerspectiveV1(Perspective):
    """The moved corners become those of the output. 2.0.8 enlarges the picture further, and cuts some of it off."""

    def _flatten(self, source: Canvas, quad: Quad) -> Steps:
        if self.fit_output:
            return super()._flatten(source, quad)
        flat = flat_size(quad)
        canvas = source if self.keep_size else flat
        to_indices = axis_aligned((flat[0] / canvas[0], flat[1] / canvas[1]), (-0.5, -0.5))
        matrix = multiply(translation((0.5, 0.5)), multiply(rectangle_to_quad(flat, quad), to_indices))
        return [warp(matrix, canvas, self)]


@formula("noise", mixes=True)
def _uniform_cells(xp: Math, _: Value, gain: Value) -> Value:
    return (uniform(xp, xp.position, shared=True) * 2.0 - 1.0) * gain


def _onto_triangle(a: Vector, b: Vector, c: Vector) -> Matrix:
    return (b[0] - a[0], c[0] - a[0], a[0], b[1] - a[1], c[1] - a[1], a[1], 0.0, 0.0, 1.0)


@dataclass
class ElasticTransformV1(ElasticTransform):
    """First an affine map, which moves three corners of a central square by up to `alpha_affine` pixels.

    The noise is mirrored at the edges before it is blurred, so they move about as much as the middle does.
    """

    alpha_affine: Annotated[float, number(0)] = 50

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        jolt = (
            [warp(named_matrix(rng, self._jolt(rng, *frame.canvas)), frame.canvas, self)] if self.alpha_affine else []
        )
        return [*jolt, *super().draw(rng, frame)]

    def _jolt(self, rng: Rng, width: int, height: int) -> Matrix:
        x, y = height // 2 + 0.5, width // 2 + 0.5  # 1.x swapped the two
        half = max(min(width, height) // 3, 1)
        corners = [(x + half, y + half), (x + half, y - half), (x - half, y - half)]
        reach = -self.alpha_affine, self.alpha_affine
        moved = [(x + rng.uniform(*reach), y + rng.uniform(*reach)) for x, y in corners]
        return multiply(_onto_triangle(*corners), invert(_onto_triangle(*moved)))

    def _warp(self, rng: Rng, frame: Frame) -> Pixel:
        if self.noise_distribution != "uniform":
            return super()._warp(rng, frame)
        spacing = max(self._spacing(), finest_spacing(frame.canvas))
        nodes = tuple(math.ceil(side / spacing) for side in frame.canvas)
        steps = tuple(side / count for side, count in zip(frame.canvas, nodes))
        radii = [8 if self.approximate else min(round(4 * self.sigma / s), 2 * n) for s, n in zip(steps, nodes)]
        blur = Filter([gaussian(self.sigma / step, radius) for step, radius in zip(steps, radii)], "reflect")
        gain = self.alpha / math.sqrt(math.prod(steps))  # each cell holds the mean of its pixels' noise
        fields = [
            frame.compute(blank(nodes), [Pixel(_uniform_cells, gain, seed=rng.seed()), blur])
            for _ in range(1 if self.same_dxdy else 2)
        ]
        return displacement(fields[0], fields[-1], Grid(nodes, steps, tuple(step / 2 for step in steps)))


@dataclass
class OpticalDistortionV1(OpticalDistortion):
    """The lens is off centre by `shift_limit`, in whole pixels."""

    shift_limit: Symmetric = (0, 0)

    def _aim(self, rng: Rng, canvas: Canvas) -> Vector:
        x, y = super()._aim(rng, canvas)
        dx, dy = (rng.named(name, round(rng.uniform(*self.shift_limit))) for name in ("dx", "dy"))
        return x + dx, y + dy


@dataclass
class PiecewiseAffineV1(PiecewiseAffine):
    """`scale` is the whole deviation of each point, as a share of each side, and shifts are linear between points."""

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        rows, columns, scale = self._settings(rng)
        width, height = frame.canvas
        places = np.stack(np.meshgrid(np.linspace(0, width, columns), np.linspace(0, height, rows)))
        sides = np.reshape(frame.canvas, (2, 1, 1))
        jitter = rng.named("moves", rng.numpy().normal(0, scale, places.shape)) * (1 if self.absolute_scale else sides)
        dx, dy = np.clip(places + jitter, 0, sides - 1) - places
        grid = Grid((columns, rows), (width / (columns - 1), height / (rows - 1)), (0.5, 0.5))
        return [bend(displacement(dx, dy, grid), frame.canvas, self)] if scale else []
