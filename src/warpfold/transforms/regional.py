"""Transforming a part of the picture only: what a mask or the boxes cover, or the rest."""

from functools import partial
from typing import Annotated, Any, Literal

import numpy as np

from ..arguments import dataclass, integer, optional, sequence
from ..steps import (
    BoxFilter,
    Call,
    Encoding,
    Erase,
    Filter,
    Keep,
    Layer,
    Map,
    Math,
    Mix,
    Pixel,
    Step,
    Steps,
    Value,
    formula,
    is_volumetric,
    volumetric,
)
from . import upcalls
from .base import Transform, fire_in_turn
from .container_base import Container, Transforms, leaves
from .fields import Flag, Probability
from .frame import Array, Frame
from .functions import NoOp
from .interface import DualTransform, Transform3D
from .layers import stretched
from .rng import Rng

_MOVES = "{} moves pixels or changes labels, so it can't apply to a part of the picture"


@formula("stepped", clamps=False, replaces=True)
def _within(xp: Math, value: Value, changed: Value, region: Value) -> Value:
    return xp.where(region > 0.0, changed, value)


def _id(value: object) -> int | str:
    return value if isinstance(value, str) else integer()(value)


def _is_for_labels(leaf: Transform) -> bool:
    """Whether its class says that it acts on masks or objects. For the others, only the steps of a draw can tell."""
    if isinstance(leaf, NoOp):
        return any(getattr(leaf, target, None) for target in ("mask", "bboxes", "keypoints"))
    return isinstance(leaf, DualTransform) and (leaf._opaque or not isinstance(leaf, Transform3D))


def _touches_labels(step: Step) -> bool:
    if isinstance(step, Erase):
        return step.hides or step.fill_mask is not None
    return isinstance(step, Map | Mix | BoxFilter) or (isinstance(step, Filter) and bool(step.for_mask()))


class _Copy:
    """A copy of the picture, as the contents of the frame `inner`. Its labels are those of the outer frame."""

    def __init__(self, outer: Frame) -> None:
        self.outer = outer
        contents: Any = self
        self.inner = Frame(outer.form, contents, outer.pipeline)
        self.inner.depth = outer.depth
        self.inner.first_grid = outer.first_grid and outer.grid
        self.inner.batch_seed = outer.batch_seed
        self.inner.record_version = outer.record_version

    def __getattr__(self, name: str) -> Any:
        return getattr(self.outer.contents, name)

    def image(self) -> Array:
        return self.compute(self.outer.pixels_in_form(), self.outer.form, self.inner.steps)

    def voxels(self, role: str) -> Array:
        if role == "volume" and self.inner.steps:
            raise ValueError("looks at the volume, so it must be the container's first member")
        return self.outer.voxels(role)


@dataclass
class SelectiveRegionTransform(Container):
    """Apply the transforms only inside or outside a mask or the boxes. They must move no pixel and change no label.

    The members see the whole picture, so a blur reads across the region's edge, and a mean is that of all pixels.

    Args:
        region: The target that marks the region, as it stands at this point of the pipeline. A mask marks its pixels
            that are not 0, and a box those whose centres it covers.
        inside: If False, the members apply to all pixels that are not in the region.
        ids: A list of the only values of the mask, or labels of the boxes, that belong to the region. A box's label is
            its fifth column, or else its first label field.
    """

    transforms: Transforms
    region: Literal["mask", "masks", "mask3d", "bboxes"] = "mask"
    inside: Flag = True
    ids: Annotated[tuple[int | str, ...] | Any, optional(sequence(_id))] = None
    p: Probability = 1.0

    def _check(self) -> None:
        if self.region != "bboxes" and any(isinstance(given, str) for given in self.ids or ()):
            raise ValueError(f"ids: the values of a mask are numbers, not {self.ids}")
        for leaf in filter(_is_for_labels, leaves(self)):
            raise ValueError(_MOVES.format(type(leaf).__name__))

    def _fire_members(self, rng: Rng, frame: Frame) -> None:
        Transform._fire(self, rng, frame)

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        steps = self._members_steps(rng, frame)
        if not steps:
            return []
        region = (self._covered(frame) == self.inside).view(np.uint8)[..., None]
        kept = Keep("all pixels")
        by_slice = [step for step in steps if not is_volumetric(step)]
        if not by_slice and frame.depth:
            if region.shape[-2:-4:-1] != frame.canvas or region.shape[:-3] not in ((), (frame.depth,)):
                raise ValueError(f"{self.region} and the volume differ in size")
            region = np.broadcast_to(region, (frame.depth, *region.shape[-3:]))
            return volumetric([kept, Pixel(_within, Layer(kept, steps), Layer(region))])
        if region.ndim == 4 or len(by_slice) < len(steps):
            raise ValueError(f"{by_slice[0].by} works slice by slice, so it can't be used with mask3d or 3D members")
        fitted = stretched(region.shape[1::-1], frame.canvas, "nearest")
        return [kept, Pixel(_within, Layer(kept, steps), Layer(region, fitted))]

    def _members_steps(self, rng: Rng, frame: Frame) -> Steps:
        if opaque := [leaf for leaf in leaves(self) if leaf._opaque and not getattr(leaf, "_idle", False)]:
            self._check()
            call = Call(partial(self._on_host, frame.encoding, rng.seed()))
            call.by = type(opaque[0]).__name__
            return [call]
        copy = _Copy(frame)
        inner = copy.inner
        fire_in_turn(self.transforms, rng, inner)
        for step in filter(_touches_labels, inner.steps):
            raise ValueError(_MOVES.format(step.by))
        if inner.tensor_output or inner.pyramid:
            raise ValueError("a member changes how the results are handed back; put it after the container")
        if inner.form != frame.form:
            changers = [step.by for step in inner.steps if getattr(step, "encoding", 0) or getattr(step, "channels", 0)]
            raise ValueError(
                f"{changers[-1]} changes the picture's type, range or channels, which all of its parts must share"
            )
        return inner.steps

    def _on_host(self, encoding: Encoding, key: int, image: Array) -> Array:
        """Run the members as a pipeline of their own, since one of them is the user's code."""
        limits = (encoding.low, encoding.low + encoding.span) if encoding.bounded else None
        pipeline = upcalls.alone().Compose(self.transforms, value_range="auto" if encoding.integer else limits)
        changed = pipeline(image=image, key=key)["image"]
        return changed[..., None] if changed.ndim == 2 else changed

    def _covered(self, frame: Frame) -> Array:
        """Flag the pixels of the region, on the canvas of the target that marks it."""
        if self.region == "bboxes":
            return self._in_boxes(frame)
        if self.region == "mask3d":
            return self._marked(frame.voxels("mask3d"))
        masks = [frame.mask()] if self.region == "mask" else frame.masks()
        if masks is None or any(mask is None for mask in masks):
            raise ValueError(f"needs `{self.region}`")
        covered = np.zeros(frame.canvas[::-1], bool)
        for place, mask in enumerate(masks):
            covered = self._marked(mask) | covered if place else self._marked(mask)
        return covered

    def _marked(self, mask: Any) -> Array:
        marked: Any = mask != 0 if self.ids is None else np.isin(mask, self.ids)
        return marked.any(axis=-1) if marked.shape[-1] > 1 else marked[..., 0]

    def _in_boxes(self, frame: Frame) -> Array:
        if (boxes := frame.boxes()) is None:
            raise ValueError("needs `bboxes`")
        if self.ids is not None and len(boxes):
            if (labels := frame.box_labels()) is None:
                raise ValueError("ids needs boxes with labels: a fifth column, or label_fields")
            boxes = boxes[[label in self.ids for label in labels]]
        # Boxes lie on the call's first picture, and `frame` may be that of another size.
        covered = np.zeros(getattr(frame.contents, "frame", frame).canvas[::-1], bool)
        for left, top, right, bottom in np.ceil(boxes - 0.5).astype(int).tolist():
            covered[top:bottom, left:right] = True
        return covered
