"""Convolutions, and losses of resolution."""

import math
from collections.abc import Sequence
from copy import copy
from typing import Annotated, Any

from ...arguments import dataclass, integer, number, one_of, sequence
from ...steps import (
    Canvas,
    Computed,
    Dense,
    Filter,
    Keep,
    Layer,
    Math,
    Pixel,
    Steps,
    TableMath,
    Tabulate,
    Value,
    formula,
)
from ...steps.noise import normal
from ...steps.scalars import greater
from .. import reading
from ..fields import Flag
from ..filters.blur import gaussian
from ..frame import Frame
from ..intensity.scanner import SCALES, Scales, low_resolution_steps, separable
from ..layers import towards
from ..rng import Rng
from .base import Batched, ByChannel, Mixing

Amount = Annotated[float, number(0)]


def blurred(sigmas: Sequence[float]) -> Steps:
    """The filters of a Gaussian blur that reaches three sigmas. The sigmas are for x, y and z."""
    x, y, z = (gaussian(sigma, math.ceil(3 * sigma)) for sigma in sigmas)
    return separable(x, y, z)


def _blur(rng: Rng, sigma: float) -> Filter:
    """A Gaussian of three taps, with a sigma for each axis that is drawn from 0 to this."""
    sigmas = rng.named("sigmas", [rng.random() * sigma for _ in range(3)])
    return Filter([gaussian(greater(drawn, 1e-3), 1) for drawn in sigmas])


@dataclass(kw_only=True)
class RandomGaussianBlurGPU(Mixing):
    """Blur with a Gaussian of three taps on each axis.

    Args:
        sigma: Each axis's standard deviation is drawn from 0 to this, in voxels.
    """

    sigma: Amount = 1.0

    def _curve(self, rng: Rng, sample_rng: Rng, canvas: Canvas, frame: Frame) -> Steps:
        return [_blur(rng, self.sigma)]


@dataclass(kw_only=True)
class RandomUnsharpMaskGPU(Mixing):
    """`in + amount * (in - blurred)`, with RandomGaussianBlurGPU's blur.

    Args:
        sigma: Each axis's standard deviation is drawn from 0 to this, in voxels.
        unsharp_amount: The amount is drawn from 0 to this.
    """

    sigma: Amount = 1.0
    unsharp_amount: Amount = 1.5

    def _curve(self, rng: Rng, sample_rng: Rng, canvas: Canvas, frame: Frame) -> Steps:
        kept = Keep("unfiltered")
        return [
            kept,
            _blur(rng, self.sigma),
            Pixel(towards, Layer(kept), 1 + rng.named("amount", rng.random() * self.unsharp_amount)),
        ]


@formula("linear", clamps=False)
def _laplace(xp: Math, box: Value, centre: Value) -> Value:
    return centre * 27.0 - box


@dataclass(kw_only=True)
class RandomLaplaceGPU(Mixing):
    """27 times each voxel, less the sum of the 3x3x3 box around it."""

    def _curve(self, rng: Rng, sample_rng: Rng, canvas: Canvas, frame: Frame) -> Steps:
        kept = Keep("unfiltered")
        return [kept, Filter([(1.0,) * 3] * 3), Pixel(_laplace, Layer(kept))]


@formula(clamps=False)
def _gradients(xp: Math, x: Value, y: Value, z: Value, absolute: Value) -> Value:
    return xp.where(absolute > 0.0, abs(x) + abs(y) + abs(z), x + y + z)


@dataclass(kw_only=True)
class RandomScharrGPU(Mixing):
    """Replace each voxel with the sum of Scharr's three derivatives.

    Args:
        absolute: Sum their magnitudes.
    """

    absolute: Flag = True
    retain_stats: Flag = True

    def _curve(self, rng: Rng, sample_rng: Rng, canvas: Canvas, frame: Frame) -> Steps:
        x, y, z = (
            Filter([(-1.0, 0.0, 1.0) if other == axis else (3.0, 10.0, 3.0) for other in range(3)]) for axis in range(3)
        )
        kept = Keep("unfiltered")
        return [kept, x, Pixel(_gradients, Layer(kept, [y]), Layer(kept, [z]), float(self.absolute))]


def _normal_weights(xp: TableMath, std: Value) -> Value:
    return normal(xp, [xp.index], shared=True) * std


@dataclass(kw_only=True)
class RandomRandConvGPU(Mixing):
    """Correlate with a cube of random normal weights.

    Args:
        kernel_sizes: The odd sides to choose from, in voxels.
    """

    kernel_sizes: Annotated[tuple[int, ...] | Any, sequence(integer(1, 31))] = (1, 3, 5, 7)

    def _check(self) -> None:
        if not self.kernel_sizes or not all(size % 2 for size in self.kernel_sizes):
            raise ValueError(f"kernel_sizes: expected odd sizes, not {self.kernel_sizes}")

    def _curve(self, rng: Rng, sample_rng: Rng, canvas: Canvas, frame: Frame) -> Steps:
        side = rng.named(
            "kernel_size",
            rng.choice(self.kernel_sizes),
            read=lambda value: one_of(*self.kernel_sizes)(integer()(value)),
        )
        if frame.record_version == 1:
            return [Dense(rng.numpy().normal(0, side**-1.5, (side,) * 3))]
        weights = Computed("weights", side**3)
        return [Tabulate(weights, _normal_weights, side**-1.5, seed=rng.seed()), Dense.computed(weights, (side,) * 3)]


@dataclass(kw_only=True)
class RandomLowResTransformGPU(Batched):
    """Shrink every channel, and enlarge it again, both linearly.

    Args:
        scale: The factor by which an axis shrinks. Each axis draws its own.
    """

    scale: Scales = (0.3, 1.0)

    def _change(self, rng: Rng, canvas: Canvas, frame: Frame) -> Steps:
        scales = rng.named("scales", [rng.uniform(*self.scale) for _ in canvas], read=SCALES)
        return low_resolution_steps([scales], canvas, "linear")


@dataclass(kw_only=True)
class RandomAcqTransformGPU(ByChannel):
    """Shrink one random axis, and enlarge it again, as thick slices would.

    Args:
        scale: The factor by which the axis shrinks.
    """

    scale: Scales = (0.3, 1.0)

    def _channel(self, rng: Rng, sample_rng: Rng, canvas: Canvas, frame: Frame) -> Steps:
        shared = copy(rng)  # the channels were acquired together
        axis = shared.named("axis", shared.integer(0, 2), read=reading.index(3))
        scale = shared.named("scale", shared.uniform(*self.scale), read=reading.SHARE)
        return low_resolution_steps([[scale if other == axis else 1.0 for other in range(3)]], canvas, "linear")
