"""The inputs of one call, which are taken apart for translated transforms and put together again for native ones."""

from typing import Any

import numpy as np
import torch
from torchvision import tv_tensors
from torchvision.transforms.v2.functional import convert_bounding_box_format

from ....backends import Runner
from ....steps import Canvas, Steps
from ....transforms.frame import Array, Frame
from ....transforms.rng import Rng
from ...fusing.libraries import Foreign
from ...fusing.releases import announce
from ...fusing.rules import Params
from ...fusing.seeding import call_seeded
from .pictures import Picture, Pillow, to_array
from .shapes import HOLDERS, XYXY, Boxes, Shapes
from .structure import Structure, find, rebuilt

_IMAGES = tv_tensors.Image, tv_tensors.Video
_BARE = frozenset([torch.Tensor, Pillow, *_IMAGES])


def is_plain(leaf: Any) -> bool:
    """Whether the leaf is a tensor but no TVTensor."""
    return isinstance(leaf, torch.Tensor) and not isinstance(leaf, tv_tensors.TVTensor)


class Sample(Frame):
    """The inputs of a call. Transforms draw for it as for a Frame, and a ValueError makes the transform run natively.

    A sample is *closed* while `value` holds the inputs in the user's own structure. `open` takes that apart: `leaves`
    then lists its tensors and images as they were, and `now` has the Picture, the Shapes or the new value of each.
    `images`, `label_maps` (the masks) and `shapes` list those holders by their role.
    """

    seeded = False
    """Whether `fuse` was given a seed, which must then also fix the draws of native transforms."""
    structure: Structure | None = None
    """Where the leaves lie in `value`. It is None while the sample is closed, and 0 for a lone leaf."""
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
        self.runner = runner
        self.strict = strict
        self.notes = notes

    def open(self) -> None:
        """Find the leaves of `value`, and give each image, mask and table a holder."""
        if type(self.value) in _BARE:
            self.leaves = [self.value]
            self.now = [self.picture(self.value)]
            self.label_maps = []
            self.shapes = []
            self.images = self.now[:]
            self.structure = 0
            return
        leaves = self.leaves = []
        structure = find(self.value, leaves)
        self.now = leaves[:]
        self.images = []
        self.label_maps = []
        self.shapes = []
        first_plain = None
        for place, leaf in enumerate(leaves):
            kind = type(leaf)
            if kind is torch.Tensor:
                first_plain = place if first_plain is None else first_plain
            elif kind in HOLDERS:
                self.now[place] = HOLDERS[kind](leaf)
                self.shapes.append(self.now[place])
            elif kind in _IMAGES or kind is tv_tensors.Mask or isinstance(leaf, Pillow):
                self.now[place] = self.picture(leaf)
                (self.label_maps if kind is tv_tensors.Mask else self.images).append(self.now[place])
            elif not isinstance(leaf, np.ndarray):
                raise ValueError(f"the input holds a {kind.__name__}, which may have kernels of its own")
        # torchvision takes the first plain tensor for the image, unless something else is declared to be one.
        if first_plain is not None and not self.images:
            self.now[first_plain] = self.picture(leaves[first_plain])
            self.images.append(self.now[first_plain])
        self.structure = structure

    def picture(self, given: Any) -> Picture:
        return Picture(given, self.runner, self.notes)

    def replace(self, holder: Picture | Shapes, value: Any) -> None:
        """Put a plain value in a holder's place. The sample must then be closed before any holder is used again."""
        self.now = [value if leaf is holder else leaf for leaf in self.now]

    def close(self) -> Any:
        """Compute every holder's result, put the results back into the user's structure, and return that."""
        if self.structure == 0 and type(only := self.now[0]) is Picture:
            self.value = only.value()
            self.structure = None
        elif self.structure is not None:
            values = [leaf.value() if isinstance(leaf, (Picture, Shapes)) else leaf for leaf in self.now]
            self.value = rebuilt(self.value, self.structure, values)
            self.structure = None
        return self.value

    def recast(self) -> None:
        """Close the sample if an image became a plain tensor, and torchvision would take another leaf for it."""
        if len(self.now) > 1 and any(image.kind is torch.Tensor for image in self.images):
            first = next(leaf for leaf in self.now if leaf is self.images[0] or is_plain(leaf))
            if len(self.images) > 1 or first is not self.images[0]:
                self.close()

    def call(self, native: Foreign, reason: str, rng: Rng) -> None:
        """Run a transform natively on the whole sample."""
        if self.notes is None:
            announce(native, reason, self.strict)
        value = self.close()
        self.note(f"{type(native).__name__} runs natively: {reason}")
        result = call_seeded(rng.seed() if self.seeded else None, native, *(value if self.unpacks else [value]))
        self.value = result
        self.unpacks = self.unpacks and isinstance(result, tuple | list)

    def delegate(self, holder: Picture | Shapes, native: Foreign, params: Params) -> None:
        """Move one target with the original transform's own kernel, using our parameters."""
        self.note(f"{holder.kind.__name__}: through {type(native).__name__}'s own kernel")
        holder.load(native.transform(holder.value(), params))

    def note(self, line: str) -> None:
        if self.notes is not None:
            self.notes.append(line)

    def places_of(self, leaf: object) -> list[int]:
        """Return the indices in `leaves` of this very object."""
        return [place for place, each in enumerate(self.leaves) if each is leaf]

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
        """Return the first table of this kind."""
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
        """Take an array that a transform made through these steps now."""
        picture = Picture(source, self.runner, None)
        picture.add(steps, "an array of its own")
        picture.settle()
        return picture.source[0]
