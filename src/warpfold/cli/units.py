"""Recipes that end in a network's input, changed to end in a picture.

A step after ToFloat or Normalize works in their units, as a fill of 0.5 does, so they can't just be left out. They run
as written and note how to undo themselves. Only those that no step can follow are left out.
"""

import copy
import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..compose import Compose
from ..steps import Steps
from ..transforms.base import Transform
from ..transforms.colour import FromFloat, Normalize, ToFloat, ToTensorV2
from ..transforms.container_base import Container, leaves
from ..transforms.containers import OneOf, OneOrOther, RandomOrder
from ..transforms.frame import Frame
from ..transforms.functions import NoOp
from ..transforms.rng import Rng
from ..transforms.selective import SelectiveChannelTransform
from ..transforms.volumes import ToTensor3D

_KEY = "unit_changes"
"""The key of a call's result that lists the changes to undo, in the order in which they were made."""


class _Change(NamedTuple):
    """A change of units, which `before = after * factor + offset` undoes. Each is one number, or one a channel."""

    factor: NDArray[np.float64]
    offset: NDArray[np.float64]
    dtype: np.dtype
    """The image's type before the change."""


def _factor_and_offset(transform: Normalize | ToFloat, frame: Frame) -> tuple[ArrayLike, ArrayLike]:
    """Return the factor and the offset that undo this transform on the frame's image."""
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
    """Applies a change of units, and notes it in the call's result. FromFloat is final, and clears the notes."""

    def __init__(self, transform: Normalize | ToFloat | FromFloat) -> None:
        self.transform = transform
        self.p = transform.p
        self._name = type(transform).__name__

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        if isinstance(self.transform, FromFloat):
            frame.data[_KEY] = ()
        else:
            factor, offset = (np.array(numbers, np.float64) for numbers in _factor_and_offset(self.transform, frame))
            frame.data[_KEY] = (*frame.data.get(_KEY, ()), _Change(factor, offset, frame.encoding.dtype))
        return self.transform.draw(rng, frame)


def _only_prepares_input(transform: Transform) -> bool:
    """Return whether the transform does nothing but change units or make a tensor."""
    kinds = Normalize | ToFloat | ToTensorV2 | ToTensor3D
    return all(isinstance(leaf, kinds) or type(leaf) is NoOp for leaf in leaves(transform))


def _followers(container: Container, index: int) -> list[Transform]:
    """Return the members that may fire after the one at this index."""
    if isinstance(container, OneOf | OneOrOther):
        return []
    return container[:] if isinstance(container, RandomOrder) else container[index + 1 :]


def _rewritten(transform: Transform, is_last: bool) -> Transform:
    """Return the transform with its changes of units made undoable, or left out if no step can follow (`is_last`).

    Every member keeps its index and its probability, since the draws of the others depend on those.
    """
    if isinstance(transform, ToTensorV2 | ToTensor3D) or (is_last and isinstance(transform, Normalize | ToFloat)):
        return NoOp(p=transform.p)
    if isinstance(transform, Normalize | ToFloat | FromFloat):
        return _Undoable(transform)
    # What the chosen channels go through is put back as it is, so it changes no units.
    if not isinstance(transform, Container) or isinstance(transform, SelectiveChannelTransform):
        return transform
    members = []
    for index, member in enumerate(transform):
        stays_last = is_last and all(map(_only_prepares_input, _followers(transform, index)))
        members.append(_rewritten(member, stays_last))
    copied = copy.copy(transform)
    copied.transforms = members
    return copied


def for_pictures(pipeline: Compose) -> Compose:
    """Return a plain Compose with the same draws, whose results are for `picture_in`. It saves no applied params."""
    arguments = {field.name: getattr(pipeline, field.name) for field in dataclasses.fields(Compose)}
    rewritten = _rewritten(Compose(**{**arguments, "save_applied_params": False, "strict": False}), is_last=True)
    assert isinstance(rewritten, Compose)
    return rewritten


def states_white(pipeline: Compose) -> bool:
    """Return whether the pipeline names its white, as one for 12 bits does, and so expects the stored numbers."""
    return any(isinstance(leaf, ToFloat | FromFloat) and leaf.max_value for leaf in leaves(pipeline))


def stored_as(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Convert values to a type. For integers, they are rounded and saturated."""
    if dtype.kind in "iu":
        values = np.rint(values).clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
    return values.astype(dtype, copy=False)


def picture_in(result: Mapping[str, Any]) -> np.ndarray:
    """Return the result's image, in the units and type of the recipe's input, or else of its last FromFloat."""
    if not (changes := result.get(_KEY)):
        return result["image"]
    values = np.atleast_3d(result["image"])
    for factor, offset, _ in reversed(changes):
        # A later step may have merged the channels.
        factor, offset = (
            numbers if numbers.size == values.shape[2] else numbers.mean() for numbers in (factor, offset)
        )
        values = values * factor + offset
    return stored_as(values, changes[0].dtype).reshape(result["image"].shape)
