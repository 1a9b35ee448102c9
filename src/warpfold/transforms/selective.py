"""Transforming some channels only."""

from functools import cache, partial
from typing import Annotated, Any

from ..arguments import dataclass, integer, sequence
from ..steps import Call, Formula, Keep, Layer, Math, Pixel, Steps, Value, formula
from .base import Transform, fire_in_turn
from .container_base import Container, Transforms, leaves
from .containers import Sequential
from .fields import Probability
from .frame import Array, Frame
from .rng import Rng


@cache
def _formulas(chosen: tuple[int, ...]) -> tuple[Formula, Formula]:
    @formula("linear", mixes=True, clamps=False)
    def take(xp: Math, channels: Value) -> Value:
        return [channels[c] for c in chosen]

    @formula("linear", mixes=True, clamps=False)
    def put(xp: Math, channels: Value, changed: Value) -> Value:
        return [dict(zip(chosen, changed)).get(c, value) for c, value in enumerate(channels)]

    return take, put


class _Branch:
    """The chosen channels, as the contents of a frame. They are an image without labels."""

    def __init__(self, outer: Frame, selection: Pixel) -> None:
        self.outer, self.compute = outer, outer.contents.compute
        self.frame = Frame(outer.form, self, outer.pipeline)
        self.frame.record_version = outer.record_version
        self.frame.add([selection], "SelectiveChannelTransform")

    @property
    def data(self) -> Any:
        return self.outer.data

    def image(self) -> Array:
        return self.compute(self.outer.pixels_in_form(), self.outer.form, self.frame.steps)

    def voxels(self, role: str) -> Array:
        raise ValueError("can't look at a volume from inside SelectiveChannelTransform")

    def mask(self) -> None:
        return None

    labels = masks = boxes = box_labels = keypoints = open = mask


@dataclass
class SelectiveChannelTransform(Container):
    """Apply the transforms to these channels of the image only. They must keep its size and type, and move no label.

    Args:
        channels: The indices of the channels to change. Negative ones count from the end.
    """

    transforms: Transforms
    channels: Annotated[tuple[int, ...] | Any, sequence(integer())] = (0, 1, 2)
    p: Probability = 1.0

    def _fire_members(self, rng: Rng, frame: Frame) -> None:
        Transform._fire(self, rng, frame)

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        if not self.channels or not all(-frame.channels <= c < frame.channels for c in self.channels):
            raise ValueError(f"an image of {frame.channels} channels has no channels {self.channels}")
        chosen = tuple(c % frame.channels for c in self.channels)
        if any(leaf._opaque for leaf in leaves(self)):
            return [Call(partial(self._on_host, list(chosen), rng.seed()))]
        take, put = _formulas(chosen)
        branch = _Branch(frame, Pixel(take, channels=len(chosen)))
        fire_in_turn(self.transforms, rng, branch.frame)
        canvas, channels, encoding = branch.frame.form
        if (canvas, encoding.dtype) != (frame.canvas, frame.encoding.dtype) or channels < len(chosen):
            raise ValueError("its transforms changed the size, the type or the channels of what must be put back")
        if len(branch.frame.steps) == 1:
            return []
        return [kept := Keep("all channels"), Pixel(put, Layer(kept, branch.frame.steps))]

    def _on_host(self, chosen: list[int], key: int, image: Array) -> Array:
        result, changed = image.copy(), Sequential(self.transforms, 1)(image=image[..., chosen], key=key)["image"]
        if changed.shape[:2] != image.shape[:2] or changed.dtype != image.dtype:
            raise ValueError("SelectiveChannelTransform: its transforms changed the image's size or type")
        result[..., chosen] = changed.reshape(*image.shape[:2], -1)[..., : len(chosen)]
        return result
