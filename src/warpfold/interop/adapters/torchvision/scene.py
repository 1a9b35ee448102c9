"""One call's inputs: taken apart when a translated transform needs them, and put together for any other."""

from typing import Any

import numpy as np
import torch
from torchvision import tv_tensors
from torchvision.transforms.v2.functional import convert_bounding_box_format

from ....backends import Runner
from ....steps import Canvas, Steps
from ....transforms.frame import Array, Frame
from ....transforms.rng import Rng
from ...fusing.releases import announce
from ...fusing.seeding import call_seeded
from .pictures import Picture, Pillow, to_array
from .shapes import HOLDERS, XYXY, Boxes, Shapes
from .structure import Route, find, rebuilt

_IMAGES = tv_tensors.Image, tv_tensors.Video
_BARE = frozenset([torch.Tensor, Pillow, *_IMAGES])


def is_plain(leaf: Any) -> bool:
    return isinstance(leaf, torch.Tensor) and not isinstance(leaf, tv_tensors.TVTensor)


class Scene(Frame):
    """It stands in for the frame when a transform draws. A ValueError means that the transform must run natively.

    While it is open, `leaves` are those of `value`, and `now` has for each its Picture, its Shapes or its new value.
    """

    seeded = False
    """Whether `fuse` was given a seed, which what runs natively must then follow too."""
    route: Route | None = None
    leaves: list[Any]
    now: list[Any]
    images: list[Picture]
    label_maps: list[Picture]
    shapes: list[Shapes]

    def __init__(
        self, inputs: tuple[Any, ...], runner: Runner, strict: bool = False, notes: list[str] | None = None
    ) -> None:
        self.unpacks = len(inputs) > 1
        self.value = inputs if self.unpacks else inputs[0]
        self.runner, self.strict, self.notes = runner, strict, notes

    def open(self) -> None:
        if type(self.value) in _BARE:
            self.leaves, self.now, self.label_maps, self.shapes = [self.value], [self.picture(self.value)], [], []
            self.images, self.route = self.now[:], 0
            return
        leaves = self.leaves = []
        route = find(self.value, leaves)
        self.now, self.images, self.label_maps, self.shapes = leaves[:], [], [], []
        now, images, masks, shapes = self.now, self.images, self.label_maps, self.shapes
        first_plain = None
        for place, leaf in enumerate(leaves):
            kind = type(leaf)
            if kind is torch.Tensor:
                first_plain = place if first_plain is None else first_plain
            elif kind in HOLDERS:
                now[place] = HOLDERS[kind](leaf)
                shapes.append(now[place])
            elif kind in _IMAGES or kind is tv_tensors.Mask or isinstance(leaf, Pillow):
                now[place] = self.picture(leaf)
                (masks if kind is tv_tensors.Mask else images).append(now[place])
            elif not isinstance(leaf, np.ndarray):
                raise ValueError(f"the input holds a {kind.__name__}, which may have kernels of its own")
        # torchvision takes the first plain tensor for the image, unless something else is declared to be one.
        if first_plain is not None and not images:
            now[first_plain] = self.picture(leaves[first_plain])
            images.append(now[first_plain])
        self.route = route

    def picture(self, given: Any) -> Picture:
        return Picture(given, self.runner, self.notes)

    def replace(self, holder: Picture | Shapes, value: Any) -> None:
        """The scene must be closed before its holders are used again."""
        self.now = [value if leaf is holder else leaf for leaf in self.now]

    def close(self) -> Any:
        if self.route == 0 and type(only := self.now[0]) is Picture:
            self.value, self.route = only.value(), None
        elif self.route is not None:
            values = [leaf.value() if isinstance(leaf, (Picture, Shapes)) else leaf for leaf in self.now]
            self.value, self.route = rebuilt(self.value, self.route, values), None
        return self.value

    def recast(self) -> None:
        """After an image became a plain tensor, torchvision may take another one for the image."""
        if len(self.now) > 1 and any(image.kind is torch.Tensor for image in self.images):
            first = next(leaf for leaf in self.now if leaf is self.images[0] or is_plain(leaf))
            if len(self.images) > 1 or first is not self.images[0]:
                self.close()

    def call(self, native: Any, reason: str, rng: Rng) -> None:
        if self.notes is None:
            announce(native, reason, self.strict)
        value = self.close()
        self.note(f"{type(native).__name__} runs natively: {reason}")
        result = call_seeded(rng.seed() if self.seeded else None, native, *(value if self.unpacks else [value]))
        self.value, self.unpacks = result, self.unpacks and isinstance(result, tuple | list)

    def delegate(self, holder: Picture | Shapes, native: Any, params: Any) -> None:
        """Give one label to the transform's own kernel, with our draw."""
        self.note(f"{holder.kind.__name__}: through {type(native).__name__}'s own kernel")
        holder.load(native.transform(holder.value(), params))

    def note(self, line: str) -> None:
        if self.notes is not None:
            self.notes.append(line)

    def places_of(self, leaf: Any) -> list[int]:
        """The places of an object that `value` holds."""
        return [place for place, own in enumerate(self.leaves) if own is leaf]

    @property
    def canvas(self) -> Canvas:  # type: ignore[override]
        if len(self.now) == 1 and self.images:
            return self.images[0].canvas
        holders: tuple[Picture | Shapes, ...] = (*self.images, *self.label_maps, *self.shapes)
        sizes = {holder.canvas for holder in holders}
        if len(sizes) != 1:
            raise ValueError("the inputs don't have one size")
        return sizes.pop()

    @property
    def channels(self) -> int:  # type: ignore[override]
        if len({(image.channels, image.canvas) for image in self.images}) != 1:
            raise ValueError("the images don't have one shape")
        return self.images[0].channels

    def first(self, kind: type) -> Any:
        for holder in self.shapes:
            if type(holder) is kind:
                return holder
        raise ValueError(f"the input has no {kind.__name__}")

    def boxes(self) -> Array:
        boxes = self.first(Boxes)
        if boxes.points is None:
            return to_array(convert_bounding_box_format(boxes.value(), new_format=XYXY))
        return boxes.points.reshape(-1, 4)

    def compute(self, source: Array, steps: Steps) -> Array:
        own = Picture(source, self.runner, None)
        own.add(steps, "an array of its own")
        own.settle()
        return own.source[0]
