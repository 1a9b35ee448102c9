"""The classes that 1.x had and 2.0.8 lacks. `p` is keyword-only here, since `always_apply` stood in its place."""

from dataclasses import KW_ONLY
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from ...arguments import dataclass, integer, number, optional, pair
from ...steps import Erase, Layer, Math, Pixel, Steps, Value, formula
from ...steps.scalars import greater, lesser
from ...transforms import colour, filters, geometry, reading
from ...transforms.base import Transform
from ...transforms.colour.holders import HoldsArrays
from ...transforms.dropout.holes import Hole, named_holes
from ...transforms.fields import Fill, Pair, Probability, Side, Symmetric, fixed
from ...transforms.frame import Frame
from ...transforms.interface import BasicTransform, DualTransform, ImageOnlyTransform
from ...transforms.rng import Rng


class Succeeded(BasicTransform):
    """Draws as its successor does."""

    _assumes_range = property(lambda self: self._successor()._assumes_range)

    def _successor(self) -> Transform:
        raise NotImplementedError

    def _check(self) -> None:
        self._draws = self._successor()

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        return self._draws.draw(rng, frame)


@dataclass
class RandomBrightness(Succeeded, ImageOnlyTransform):
    """1.x only: RandomBrightnessContrast without the contrast.

    Args:
        limit: What is added to each value, as a share of white.
    """

    limit: Symmetric = 0.2
    _: KW_ONLY
    p: Probability = 0.5

    def _successor(self) -> Transform:
        return colour.RandomBrightnessContrast(self.limit, 0)


@dataclass
class RandomContrast(Succeeded, ImageOnlyTransform):
    """1.x only: RandomBrightnessContrast without the brightness.

    Args:
        limit: Each value is multiplied by 1 plus this.
    """

    limit: Symmetric = 0.2
    _: KW_ONLY
    p: Probability = 0.5

    def _successor(self) -> Transform:
        return colour.RandomBrightnessContrast(0, self.limit)


@dataclass
class JpegCompression(Succeeded, ImageOnlyTransform):
    """1.x only: ImageCompression as JPEG.

    Args:
        quality_lower: The lowest JPEG quality that is drawn.
        quality_upper: The highest JPEG quality that is drawn.
    """

    quality_lower: Annotated[int, integer(0, 100)] = 99
    quality_upper: Annotated[int, integer(0, 100)] = 100
    _: KW_ONLY
    p: Probability = 0.5

    def _successor(self) -> Transform:
        return filters.ImageCompression(quality_range=(max(self.quality_lower, 1), max(self.quality_upper, 1)))


_FLIP_CODE = integer(-1, 1)
_ACROSS, _DOWN = geometry.HorizontalFlip(), geometry.VerticalFlip()


@dataclass
class Flip(DualTransform):
    """1.x only: flip horizontally, vertically or both ways, each as often."""

    _: KW_ONLY
    p: Probability = 0.5

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        # The values of `d` are the codes of cv2.flip.
        code = rng.named("d", 1 - rng.integer(0, 2), read=_FLIP_CODE)
        flips: tuple[Transform, ...] = ((_ACROSS,), (_DOWN,), (_ACROSS, _DOWN))[1 - code]
        return [step for flip in flips for step in flip.draw(rng, frame)]


@dataclass
class Cutout(ImageOnlyTransform):
    """1.x only: fill boxes of one size around random centres. Masks and objects are left alone.

    Args:
        num_holes: The number of boxes.
        max_h_size: The height of each box, in pixels.
        max_w_size: The width of each box, in pixels.
        fill_value: The value of the boxes, in the image's own units: one for all channels, or one for each.
    """

    num_holes: Annotated[int, integer(0, 100_000)] = 8
    max_h_size: Side = 8
    max_w_size: Side = 8
    fill_value: Fill = 0
    _: KW_ONLY
    p: Probability = 0.5

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        width, height = frame.canvas
        holes: list[Hole] = []
        for _ in range(self.num_holes):
            x = greater(rng.integer(0, width) - self.max_w_size // 2, 0)
            y = greater(rng.integer(0, height) - self.max_h_size // 2, 0)
            size = lesser(self.max_w_size, width - x), lesser(self.max_h_size, height - y)
            if lesser(*size):
                holes.append(((x, y), size))
        return [Erase(*hole, self.fill_value, None, hides=False) for hole in named_holes(rng, frame.canvas, holes)]


def _templates(value: Any) -> tuple[NDArray[Any], ...]:
    templates = tuple(value) if isinstance(value, list | tuple) else (value,)
    if not templates or not all(isinstance(each, np.ndarray) and each.ndim in (2, 3) for each in templates):
        raise TypeError("expected an image or a list of them, as arrays")
    return templates


def _transform(value: Any) -> Transform:
    if not isinstance(value, Transform):
        raise TypeError(f"expected a warpfold transform, not {value!r}")
    return value


@formula("stepped")
def _blend(xp: Math, value: Value, template: Value, weight: Value, template_weight: Value) -> Value:
    return value * weight + template * template_weight


@dataclass(eq=False)
class TemplateTransform(HoldsArrays):
    """1.x only: add one of the templates, which have the image's size after `template_transform`.

    Args:
        templates: An array, or a list of arrays to choose from.
        img_weight: The factor of the image in the sum.
        template_weight: The factor of the template in the sum.
        template_transform: A transform that the template goes through first, or None.
        name: A string that is saved with the transform, or None.
    """

    templates: Annotated[Any, _templates]
    img_weight: Annotated[Pair, pair(number(), fixed)] = 0.5
    template_weight: Annotated[Pair, pair(number(), fixed)] = 0.5
    template_transform: Annotated[Any, optional(_transform)] = None
    name: str | None = None
    _: KW_ONLY
    p: Probability = 0.5

    _assumes_range = True

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        count = len(self.templates)
        template = self.templates[rng.named("template_index", rng.integer(0, count - 1), read=reading.index(count))]
        if self.template_transform is not None:
            template = self.template_transform(image=template, key=rng.seed())["image"]
        template = np.atleast_3d(template)
        if template.shape[1::-1] != frame.canvas or template.shape[2] not in (1, frame.channels):
            raise ValueError(f"a template of shape {template.shape} doesn't have the image's size and channels")
        weight = rng.named("img_weight", rng.uniform(*self.img_weight))
        return [
            Pixel(_blend, Layer(template), weight, rng.named("template_weight", rng.uniform(*self.template_weight)))
        ]
