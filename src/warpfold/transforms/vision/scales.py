"""Changing how large the objects are against the canvas."""

from dataclasses import KW_ONLY
from math import trunc
from typing import Annotated, ClassVar

from ...arguments import dataclass, flag, integer, number, pair, sequence
from ...steps import Steps
from ...steps.form import MAX_SIDE
from ...steps.scalars import greater, lesser
from .. import reading
from ..fields import Fill, IntegerPair, MaskFill, Pair, Probability, side
from ..frame import Frame
from ..interface import DualTransform
from ..rng import Rng
from . import geometry_ops as geometry
from .fields import Parametrised, Params, ResizeInterpolation


@dataclass
class RandomZoomOut(Parametrised, DualTransform):
    """Put the picture anywhere on a larger canvas.

    Args:
        side_range: The canvas's sides, as a multiple of the picture's.
    """

    fill: Fill = 0
    side_range: Annotated[Pair, pair(number(1))] = (1.0, 4.0)
    p: Probability = 0.5
    _: KW_ONLY
    fill_mask: MaskFill = 0

    _readers: ClassVar = {"padding": reading.each(integer(0, MAX_SIDE), 4)}

    def make_params(self, rng: Rng, frame: Frame) -> Params:
        width, height = frame.canvas
        factor = rng.uniform(*self.side_range)
        wider, taller = trunc(width * factor) - width, trunc(height * factor) - height
        left, top = trunc(wider * rng.random()), trunc(taller * rng.random())
        return {"padding": [left, top, wider - left, taller - top]}

    def steps(self, params: Params, frame: Frame, pil: bool = False) -> Steps:
        return geometry.pad(frame, params["padding"], "constant", self.fill, self.fill_mask)


@dataclass
class ScaleJitter(Parametrised, DualTransform):
    """Resize to fit a size, times a random factor. The picture keeps its aspect ratio.

    Args:
        target_size: The size to fit, as (width, height) in pixels.
        scale_range: The factor.
        antialias: Whether the kernel widens by as much as the picture shrinks. None counts as False.
    """

    target_size: Annotated[IntegerPair, sequence(side, 2)]
    scale_range: Annotated[Pair, pair(number(0, above=True))] = (0.1, 2.0)
    interpolation: ResizeInterpolation = "linear"
    antialias: Annotated[bool | None, lambda value: flag(value or False)] = True
    p: Probability = 1.0

    _states_size = True

    def _check(self) -> None:
        if self.interpolation == "lanczos" and not self.antialias:
            raise ValueError("the interpolation 'lanczos' needs antialias=True")

    _readers: ClassVar = {"size": sequence(side, 2)}

    def make_params(self, rng: Rng, frame: Frame) -> Params:
        width, height = frame.canvas
        factor = lesser(self.target_size[0] / width, self.target_size[1] / height) * rng.uniform(*self.scale_range)
        return {"size": (greater(trunc(height * factor), 1), greater(trunc(width * factor), 1))}

    def steps(self, params: Params, frame: Frame, pil: bool = False) -> Steps:
        height, width = params["size"]
        # torch's legacy nearest sampling would shift masks against the picture and the objects.
        return geometry.resize_from(
            frame.canvas, width, height, self.interpolation, bool(self.antialias), pil, legacy_nearest=False
        )
