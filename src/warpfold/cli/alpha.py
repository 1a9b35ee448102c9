"""A recipe's geometry without its colour, for a picture's alpha channel.

With the same key and labels, this pipeline moves alpha exactly as the recipe moves the colours.
"""

import copy
from typing import Any, TypeVar

from ..steps import BoxFilter, Encoding, Erase, Fill, Map, Mix, Pixel, Step, Steps, form_after, line
from ..transforms.base import Transform
from ..transforms.colour.grey import first_channel
from ..transforms.container_base import Container
from ..transforms.frame import Frame
from ..transforms.functions import NoOp
from ..transforms.rng import Rng
from ..transforms.selective import SelectiveChannelTransform

_Transform = TypeVar("_Transform", bound=Transform)


def _fill(fill: Fill) -> float:
    """Return the alpha outside the picture: transparent, unless the fill is (red, green, blue, alpha)."""
    return fill[3] if isinstance(fill, tuple) and len(fill) == 4 else 0


def _without_colour(steps: Steps) -> list[Step]:
    """Return the steps that move pixels or labels.

    Holes and box filters change no alpha. They stay because a later crop may depend on the labels that they hide.
    """
    kept: list[Step] = []
    for step in steps:
        if isinstance(step, Map):
            kept.append(step.restyled(step.kernel, step.mask_kernel, _fill(step.fill)))
        elif isinstance(step, Mix):
            pieces = [piece._replace(steps=_without_colour(piece.steps)) for piece in step.pieces]
            kept.append(Mix(step.canvas, pieces, _fill(step.fill), step.fill_mask))
        elif isinstance(step, Erase):
            kept.append(Erase(step.corner, step.size, None, step.fill_mask, step.region, step.hides))
        elif isinstance(step, BoxFilter):
            kept.append(step)
    return kept


class _GeometryOf(Transform):
    """Draws as another transform does, and keeps only the steps that move pixels or labels."""

    def __init__(self, transform: Any) -> None:
        self.transform = transform
        self.p = transform.p
        self._name = transform._name or type(transform).__name__

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        steps = self.transform.draw(rng, frame)
        kept = _without_colour(steps)
        # Later transforms must find the channels and the type that they find in the recipe.
        _, channels, encoding = form_after(steps, frame.form)
        if channels != frame.channels:
            kept.append(Pixel(first_channel, channels=channels))
        if encoding.dtype != frame.encoding.dtype:
            kept.append(Pixel(line, 1.0, 0.0, encoding=Encoding.of(encoding.dtype)))
        return kept


def _geometry_member(transform: Any) -> Transform:
    """Return a member's replacement, which has the same probability and changes no colour."""
    if isinstance(transform, NoOp | SelectiveChannelTransform):
        return NoOp(p=transform.p)
    if isinstance(transform, Container):
        return geometry_of(transform, "transforms")
    if hasattr(transform, "pre_transforms"):  # it pastes or blends another sample, and alpha goes along
        return geometry_of(transform, "pre_transforms")
    return _GeometryOf(transform)


def geometry_of(holder: _Transform, field: str = "transforms") -> _Transform:
    """Return a copy of `holder` in which the transforms that its attribute `field` lists only move pixels."""
    copied = copy.copy(holder)
    setattr(copied, field, list(map(_geometry_member, getattr(holder, field))))
    return copied
