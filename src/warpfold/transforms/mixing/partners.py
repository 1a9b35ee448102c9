"""Blending or pasting a second sample into this one, with its labels."""

import math
from copy import copy
from dataclasses import field
from typing import Annotated, Any, ClassVar, Literal

import numpy as np

from ...arguments import dataclass, number
from ...steps import Canvas, Erase, Layer, Mix, Piece, Pixel, Step, Steps
from ...targets.annotations.box_formats import to_corners
from ...targets.annotations.outlines import Outlines
from .. import reading
from ..base import Transform
from ..container_base import Transforms
from ..fields import Key, Probability
from ..frame import Array, Frame
from ..geometry.crops import crop
from ..geometry.flips import HorizontalFlip
from ..geometry.resizes import Resize
from ..interface import DualTransform
from ..layers import towards
from ..rng import Rng
from .metadata import Item, blaming, items, raster
from .overlay import pasted

Concentration = Annotated[float, number(0, above=True)]


def _augmented(rng: Rng, frame: Frame, item: Item, transforms: list[Transform]) -> dict[str, Any]:
    """Take another sample through `transforms`, in a copy of this call's pipeline that has the same label formats."""
    pipeline = copy(frame.pipeline.root)
    pipeline.transforms = transforms
    pipeline.p = 1
    pipeline.strict = False
    return pipeline(**{"epoch": frame.data.get("epoch"), **item}, key=rng.seed())


def _picture(other: Item, frame: Frame) -> Layer:
    """Return the other sample's image as a layer. It must have the type and the channels of this one."""
    image = raster(other, "image")
    if (image.form.channels, image.form.encoding.dtype) != (frame.channels, frame.encoding.dtype):
        raise ValueError(
            f"the other image is {image.form.encoding.dtype} with {image.form.channels} channels, but this one is "
            f"{frame.encoding.dtype} with {frame.channels} here"
        )
    return Layer(image.on_host(), encoding=frame.encoding)


def _joining(other: Item, canvas: Canvas, corner: Canvas = (0, 0), size: Canvas | None = None) -> Mix:
    """Return the step that adds the other sample's objects to this one's, and changes no pixel.

    Only what lies in the box of this `corner` and `size` is added. By default that is the whole canvas.
    """
    guest = Piece(corner, [crop(corner[0], corner[1], *size or canvas)], other, drawn=False)
    return Mix(canvas, [Piece((0, 0), [crop(0, 0, *canvas)]), guest])


def _pasting(other: Item, frame: Frame, region: Array) -> list[Step]:
    """Return the steps that paste the other sample's image and mask within `region`, and hide the objects below."""
    steps: list[Step] = [Pixel(pasted, _picture(other, frame), Layer(region.view(np.uint8)[..., None]))]
    steps.append(Erase((0, 0), frame.canvas, None, 0, lambda: region))
    if frame.data.get("mask") is not None:
        ids = raster(other, "mask").on_host()
        for label in np.unique(ids[region], axis=0):
            labelled = region & (ids == label).all(axis=-1)
            steps.append(Erase((0, 0), frame.canvas, None, tuple(label.tolist()), labelled.view, hides=False))
    return steps


@dataclass
class _WithPartner(DualTransform):
    """The base of the transforms that mix one other sample in.

    Args:
        pre_transforms: A list of the transforms that the other sample goes through first. It is then stretched to this
            one's size.
        metadata_key: The call's key that holds the samples to choose the other from, as a list of dicts with the same
            keys as its own.
    """

    pre_transforms: Transforms = field(default_factory=list)
    metadata_key: Key = "partner_metadata"
    p: Probability = 0.5

    _partners = 1
    _mixed: ClassVar[tuple[str, ...]] = "image", "mask"
    """The kinds of target into which it mixes the other sample's."""

    def _refuse_further_targets(self, frame: Frame) -> None:
        """All targets of a kind take the same steps, which hold only the other sample's `image` or `mask`."""
        for name, role in frame.pipeline.roles().items():
            if role in self._mixed and name != role and frame.data.get(name) is not None:
                raise ValueError(f"it mixes only the other sample's {role} in, so it can't take the target {name!r}")

    def _partner(self, rng: Rng, frame: Frame) -> dict[str, Any] | None:
        """Choose one of the offered samples, if there is any. Return it after `pre_transforms`, at this one's size."""
        if not (offered := items(frame, self.metadata_key)):
            return None
        index = rng.named("partner", rng.integer(0, len(offered) - 1), read=reading.index(len(offered)))
        with blaming(self.metadata_key, index):
            return _augmented(
                rng, frame, offered[index], [*self.pre_transforms, Resize(frame.canvas[1], frame.canvas[0])]
            )


@dataclass
class SampleMixUp(_WithPartner):
    """Blend another sample in, and join its objects to this one's. The `mask` stays.

    Args:
        alpha: The other sample's share is drawn from Beta(alpha, alpha). A larger alpha keeps it nearer to a half.
    """

    alpha: Concentration = 32

    _mixed = ("image",)

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        self._refuse_further_targets(frame)
        if not (other := self._partner(rng, frame)):
            return []
        share = rng.named("share", float(rng.numpy().beta(self.alpha, self.alpha)), read=reading.SHARE)
        return [Pixel(towards, _picture(other, frame), share), _joining(other, frame.canvas)]


@dataclass
class SampleCutMix(_WithPartner):
    """Replace a box with that of another sample, labels included.

    Args:
        alpha: The box's share of the area is drawn from Beta(alpha, alpha).
    """

    alpha: Concentration = 1

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        self._refuse_further_targets(frame)
        if not (other := self._partner(rng, frame)):
            return []
        root = math.sqrt(rng.named("share", rng.numpy().beta(self.alpha, self.alpha), read=reading.SHARE))
        width, height = size = tuple([max(1, int(side * root)) for side in frame.canvas])
        room = [full - side for full, side in zip(frame.canvas, size)]
        x, y = rng.named("corner", tuple(rng.integer(0, spare) for spare in room), read=reading.corner(room))
        region = np.zeros(frame.canvas[::-1], bool)
        region[y : y + height, x : x + width] = True
        return [*_pasting(other, frame, region), _joining(other, frame.canvas, (x, y), size)]


@dataclass
class CopyPaste(_WithPartner):
    """Paste objects of another sample, or of this one's mirror image, at the places that they have there.

    The boxes need `polygons` or `masks` among their label fields.

    Args:
        source: Where the objects come from.
        share: The share of the qualifying objects that are pasted.
        max_overlap: An object qualifies if its box covers at most this share of each box here.
    """

    source: Literal["partner", "mirror"] = "partner"
    share: Probability = 0.5
    max_overlap: Probability = 0.3

    @property
    def _partners(self) -> int:  # type: ignore[override]
        return int(self.source == "partner")

    def _check(self) -> None:
        if self.source == "mirror" and self.pre_transforms:
            raise ValueError("pre_transforms are for a partner, not for the mirror image")

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        self._refuse_further_targets(frame)
        params = frame.pipeline.bbox_params
        fields = list(params.label_fields or ()) if params else []
        if not (shapes := next((name for name in ("masks", "polygons") if name in fields), None)):
            raise ValueError("needs 'polygons' or 'masks' among the label_fields of bbox_params")
        other = self._partner(rng, frame) if self._partners else self._mirrored(rng, frame)
        if not other or not len(other["bboxes"]):
            return []
        candidates = to_corners(np.array([row[:4] for row in other["bboxes"]], float), params.format, frame.canvas)
        qualifying = self._qualifying(candidates, frame.boxes())
        rows = sorted(rng.shuffled(qualifying)[: math.ceil(self.share * len(qualifying))])
        if not (rows := rng.named("objects", rows, read=reading.each(reading.index(len(candidates))))):
            return []
        chosen = {name: _rows(other[name], rows) for name in ("bboxes", *fields)}
        masks = np.asarray(chosen[shapes] if shapes == "masks" else Outlines(chosen[shapes], frame.canvas))
        region = np.logical_or.reduce(masks.reshape(len(rows), *frame.canvas[::-1]) != 0)
        return [*_pasting(other, frame, region), _joining({**chosen, "image": other["image"]}, frame.canvas)]

    def _mirrored(self, rng: Rng, frame: Frame) -> dict[str, Any]:
        """Return this sample as it stands, flipped from left to right."""
        sample = {"image": frame.pixels(), "mask": frame.mask(), **frame.contents.open().sample.objects_now()}
        return _augmented(rng, frame, sample, [HorizontalFlip(p=1)])

    def _qualifying(self, candidates: Array, present: Array | None) -> list[int]:
        """Return the indices of the candidate boxes that cover at most `max_overlap` of each box that is present."""
        present = np.empty((0, 4)) if present is None else present
        sides = np.minimum(candidates[:, None, 2:], present[:, 2:]) - np.maximum(
            candidates[:, None, :2], present[:, :2]
        )
        fits = sides.clip(0).prod(axis=-1) <= self.max_overlap * (present[:, 2:] - present[:, :2]).prod(axis=-1)
        return np.flatnonzero(fits.all(axis=1)).tolist()


def _rows(column: Any, rows: list[int]) -> Any:
    """Select these rows of a list, a tuple or an array."""
    return [column[row] for row in rows] if isinstance(column, list | tuple) else column[rows]
