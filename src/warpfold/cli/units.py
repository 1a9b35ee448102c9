"""Recipes that end in a network's input, changed to end in a picture.

A step after ToFloat or Normalize works in their units, as a fill of 0.5 does, so they can't just be left out. They run
as written and note how to undo themselves. Only those that no step can follow are left out.
"""

import copy
import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..compose import Compose
from ..steps import Steps
from ..transforms.base import Transform
from ..transforms.colour import FromFloat, Normalize, ToFloat, ToTensorV2
from ..transforms.containers import Container, OneOf, OneOrOther, RandomOrder, leaves
from ..transforms.frame import Frame
from ..transforms.functions import NoOp
from ..transforms.rng import Rng
from ..transforms.selective import SelectiveChannelTransform
from ..transforms.volumes import ToTensor3D

_KEY = "unit_changes"
"""The key of a call's result that lists the changes to undo, in the order in which they were made."""


class _Change(NamedTuple):
    """`before = after * factor + offset`, with one number or one for each channel."""

    factor: NDArray[np.float64]
    offset: NDArray[np.float64]
    dtype: np.dtype[Any]
    """Of the image before the change."""


def _factor_and_offset(transform: Normalize | ToFloat, frame: Frame) -> tuple[Any, Any]:
    if isinstance(transform, ToFloat):
        return (transform.max_value or frame.encoding.span) if frame.encoding.integer else 1, 0
    if transform.normalization == "standard":
        white = transform.max_pixel_value
        return np.multiply(transform.std, white), np.multiply(transform.mean, white)
    pixels = frame.pixels().astype(np.float64)
    axes = (0, 1) if transform.normalization.endswith("per_channel") else None
    if transform.normalization.startswith("min_max"):
        least = np.nanmin(pixels, axes)
        return np.nanmax(pixels, axes) - least, least
    return np.nanstd(pixels, axes) + 1e-4, np.nanmean(pixels, axes)


class _Undoable(Transform):
    """Applies a change of units, and notes it in the call's result. FromFloat's units are final, so it clears those."""

    def __init__(self, transform: Normalize | ToFloat | FromFloat) -> None:
        self.transform = transform
        self.p = transform.p
        self._name = type(transform).__name__

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        if isinstance(self.transform, FromFloat):
            frame.data[_KEY] = ()
        else:
            factor, offset = (np.array(own, np.float64) for own in _factor_and_offset(self.transform, frame))
            frame.data[_KEY] = (*frame.data.get(_KEY, ()), _Change(factor, offset, frame.encoding.dtype))
        return self.transform.draw(rng, frame)


def _only_prepares_input(transform: Transform) -> bool:
    kinds = Normalize | ToFloat | ToTensorV2 | ToTensor3D
    return all(isinstance(leaf, kinds) or type(leaf) is NoOp for leaf in leaves(transform))


def _followers(container: Container, place: int) -> list[Transform]:
    """The members that may fire after this one."""
    if isinstance(container, OneOf | OneOrOther):
        return []
    return container[:] if isinstance(container, RandomOrder) else container[place + 1 :]


def _rewritten(transform: Any, is_last: bool) -> Transform:
    """Every member keeps its place and its probability, since the draws of the others depend on those."""
    if isinstance(transform, ToTensorV2 | ToTensor3D) or (is_last and isinstance(transform, Normalize | ToFloat)):
        return NoOp(p=transform.p)
    if isinstance(transform, Normalize | ToFloat | FromFloat):
        return _Undoable(transform)
    # What the chosen channels go through is put back as it is, so it changes no units.
    if not isinstance(transform, Container) or isinstance(transform, SelectiveChannelTransform):
        return transform
    members = []
    for place, member in enumerate(transform):
        stays_last = is_last and all(map(_only_prepares_input, _followers(transform, place)))
        members.append(_rewritten(member, stays_last))
    twin = copy.copy(transform)
    twin.transforms = members
    return twin


def for_pictures(pipeline: Compose) -> Compose:
    """A plain Compose with the same draws, whose results are for `picture_in`. It keeps no record of them."""
    arguments = {field.name: getattr(pipeline, field.name) for field in dataclasses.fields(Compose)}
    rewritten = _rewritten(Compose(**{**arguments, "save_applied_params": False, "strict": False}), is_last=True)
    assert isinstance(rewritten, Compose)
    return rewritten


def states_white(pipeline: Compose) -> bool:
    """Whether it says which number is white, as a recipe for 12 bits does, and so expects the stored numbers."""
    return any(isinstance(leaf, ToFloat | FromFloat) and leaf.max_value for leaf in leaves(pipeline))


def stored_as(values: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    """Integers are rounded and saturated."""
    if dtype.kind in "iu":
        values = np.rint(values).clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
    return values.astype(dtype, copy=False)


def picture_in(result: Mapping[str, Any]) -> NDArray[Any]:
    """The result's image, in the units and type that the recipe was given, or else in those of its last FromFloat."""
    if not (changes := result.get(_KEY)):
        return result["image"]
    values = np.atleast_3d(result["image"])
    for factor, offset, _ in reversed(changes):
        # A later step may have merged the channels.
        factor, offset = (own if own.size == values.shape[2] else own.mean() for own in (factor, offset))
        values = values * factor + offset
    return stored_as(values, changes[0].dtype).reshape(result["image"].shape)
